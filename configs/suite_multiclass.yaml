# auto on 3 to 10 classes, with five labels a class
seed: 0
replications: 100
preprocessing: {categories: onehot}
datasets: [dna3, vehicle4, satellite6, digits10]
methods:
  - {name: baseline, estimator: sklearn.svm.SVC, takes_unlabeled: false, params: {kernel: linear, C: 1}}
  - {name: logistic, estimator: sklearn.linear_model.LogisticRegression, takes_unlabeled: false}
  - auto
