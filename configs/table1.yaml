# Wang and Shen's Table 1: simulated data, tuned on the test error (an oracle)
seed: 0
replications: 100
tuning: test
kernels: [linear, gaussian]
datasets: [example1, example2]
methods: [svm, tsvm, graph, ssvm, spsi, svm_complete]
