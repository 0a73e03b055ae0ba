# Ten more labels on the suite: the rows that auto suggests against random rows
seed: 0
replications: 100
preprocessing: {categories: onehot}
datasets: [wbc, mushroom, spambase, wdbc, digits_3v8, digits_low_high, votes, ionosphere, dna, satellite, vehicle]
methods:
  - {name: baseline, estimator: sklearn.svm.SVC, takes_unlabeled: false, params: {kernel: linear, C: 1}}
  - {name: auto, queries: {count: 10, pick: suggested}}
  - {name: auto, queries: {count: 10, pick: random}}
