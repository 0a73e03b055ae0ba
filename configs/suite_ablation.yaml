# How much of auto's gain on the suite comes from preprocessing, or needs no unlabelled row
seed: 0
replications: 100
preprocessing: {categories: onehot}
datasets: [wbc, mushroom, spambase, wdbc, digits_3v8, digits_low_high, votes, ionosphere, dna, satellite, vehicle]
methods:
  - {name: baseline, estimator: sklearn.svm.SVC, takes_unlabeled: false, params: {kernel: linear, C: 1}}
  - {name: preprocessing_only, estimator: sslm.estimators.ablation.PreprocessedSVC, takes_unlabeled: true}
  - {name: labels_only, estimator: sslm.AutoClassifier, takes_unlabeled: false}
