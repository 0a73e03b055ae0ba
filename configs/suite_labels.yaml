# The suite with 30 and 100 labels
seed: 0
replications: 100
preprocessing: {categories: onehot}
datasets:
  - {name: wbc, labeled: [30, 100]}
  - {name: mushroom, labeled: [30, 100]}
  - {name: spambase, labeled: [30, 100]}
  - {name: wdbc, labeled: [30, 100]}
  - {name: digits_3v8, labeled: [30, 100]}
  - {name: digits_low_high, labeled: [30, 100]}
  - {name: votes, labeled: [30, 100]}
  - {name: ionosphere, labeled: [30, 100]}
  - {name: dna, labeled: [30, 100]}
  - {name: satellite, labeled: [30, 100]}
  - {name: vehicle, labeled: [30, 100]}
methods:
  - {name: baseline, estimator: sklearn.svm.SVC, takes_unlabeled: false, params: {kernel: linear, C: 1}}
  - {name: logistic, estimator: sklearn.linear_model.LogisticRegression, takes_unlabeled: false}
  - auto
