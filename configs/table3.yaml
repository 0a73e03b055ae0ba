# Wang and Shen's Table 3: all five data sets, tuned without test labels
seed: 0
replications: 100
tuning: ge
kernels: [linear, gaussian]
datasets: [example1, example2, wbc, mushroom, spambase]
methods: [svm, tsvm, graph, ssvm, spsi, svm_complete]
