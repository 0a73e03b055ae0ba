# The suite with the smaller class thinned to a fifth, where 300 rows remain
seed: 0
replications: 100
preprocessing: {categories: onehot}
datasets:
  - {name: wbc, minority_share: 0.2}
  - {name: mushroom, minority_share: 0.2}
  - {name: spambase, minority_share: 0.2}
  - {name: wdbc, minority_share: 0.2}
  - {name: digits_low_high, minority_share: 0.2}
  - {name: votes, minority_share: 0.2}
  - {name: dna, minority_share: 0.2}
  - {name: satellite, minority_share: 0.2}
  - {name: vehicle, minority_share: 0.2}
methods:
  - {name: baseline, estimator: sklearn.svm.SVC, takes_unlabeled: false, params: {kernel: linear, C: 1}}
  - {name: logistic, estimator: sklearn.linear_model.LogisticRegression, takes_unlabeled: false}
  - auto
