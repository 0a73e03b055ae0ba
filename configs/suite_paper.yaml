# auto on the five data sets of Wang and Shen's Table 3, with table3's splits
seed: 0
replications: 100
datasets: [example1, example2, wbc, mushroom, spambase]
methods: [auto]
