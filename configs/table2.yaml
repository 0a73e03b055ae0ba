# Wang and Shen's Table 2: real data, tuned on the test error (an oracle)
seed: 0
replications: 100
tuning: test
kernels: [linear, gaussian]
datasets: [wbc, mushroom, spambase]
methods: [svm, tsvm, graph, ssvm, spsi, svm_complete]
