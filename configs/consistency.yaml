# Wang and Shen's Theorem 2: does GE tuning close in on the best grid point as labels grow?
seed: 0
replications: 100
tuning: ge
kernels: [linear]
datasets:
  - {name: example1, labeled: [10, 20, 40, 80], unlabeled: 190}
  - {name: wbc, labeled: [10, 20, 40, 80], unlabeled: 190}
methods:
  - spsi
  - {name: spsi, label: spsi oracle, tuning: test}
