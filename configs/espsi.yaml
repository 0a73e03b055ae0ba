# ESPSI beside its published errors (Wang, Shen and Pan 2009), tuned on the test error (an oracle)
seed: 0
replications: 100
tuning: test
kernels: [linear, gaussian]
datasets: [example1, example2, wbc, mushroom, {name: spambase, labeled: 20, unlabeled: 380}]
methods: [svm, spsi, espsi]
