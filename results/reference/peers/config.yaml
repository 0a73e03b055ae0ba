name: peers
seed: 0
replications: 20
tuning: ge
ge: {tau: 0.5, draws: null}
cv: {folds: 5}
kernels: [linear]
sigma2: null
backend: numba
tol: null
strategy: auto
preprocessing: {categories: null, standardize: null}
datasets:
- name: wbc
  labeled: [10]
  unlabeled: [190]
  preprocessing: {categories: codes, standardize: true}
- name: mushroom
  labeled: [10]
  unlabeled: [190]
  preprocessing: {categories: codes, standardize: true}
- name: spambase
  labeled: [20]
  unlabeled: [580]
  preprocessing: {categories: codes, standardize: true}
methods:
- name: svm
  grid:
    C: [0.01, 0.03162277660168379, 0.1, 0.31622776601683794, 1.0, 3.1622776601683795, 10.0, 31.622776601683793,
      100.0, 316.22776601683796, 1000.0]
- name: ssvm
  grid:
    C1: [0.01, 0.1, 1.0, 10.0, 100.0]
    C2: [0.01, 1.0, 100.0]
    C3: [0.01, 0.01778279410038923, 0.03162277660168379, 0.05623413251903491, 0.1, 0.1778279410038923, 0.31622776601683794,
      0.5623413251903491, 1.0, 1.7782794100389228, 3.1622776601683795, 5.623413251903491, 10.0, 17.78279410038923,
      31.622776601683793, 56.23413251903491, 100.0, 177.82794100389228, 316.22776601683796, 562.341325190349, 1000.0]
  start: centered
- name: label_spreading
  estimator: sklearn.semi_supervised.LabelSpreading
  takes_unlabeled: true
  params: {kernel: knn, max_iter: 200}
  grid:
    n_neighbors: [7, 20]
    alpha: [0.2, 0.8]
- name: self_training
  estimator: sklearn.semi_supervised.SelfTrainingClassifier
  takes_unlabeled: true
  params:
    estimator:
      estimator: sklearn.linear_model.LogisticRegression
      params: {max_iter: 1000}
  grid:
    threshold: [0.75, 0.9]
    estimator__alpha: [10, 1]
