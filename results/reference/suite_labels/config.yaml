name: suite_labels
seed: 0
replications: 100
tuning: ge
ge: {tau: 0.5, draws: null}
kernels: [linear, gaussian]
sigma2: null
backend: numba
tol: null
strategy: auto
preprocessing: {categories: onehot, standardize: null}
datasets:
- name: wbc
  labeled: [30, 100]
  unlabeled: [190]
  preprocessing: {categories: onehot, standardize: true}
- name: mushroom
  labeled: [30, 100]
  unlabeled: [190]
  preprocessing: {categories: onehot, standardize: true}
- name: spambase
  labeled: [30, 100]
  unlabeled: [580]
  preprocessing: {categories: onehot, standardize: true}
- name: wdbc
  labeled: [30, 100]
  unlabeled: [190]
  preprocessing: {categories: onehot, standardize: true}
- name: digits_3v8
  labeled: [30, 100]
  unlabeled: [190]
  preprocessing: {categories: onehot, standardize: true}
- name: digits_low_high
  labeled: [30, 100]
  unlabeled: [190]
  preprocessing: {categories: onehot, standardize: true}
- name: votes
  labeled: [30, 100]
  unlabeled: [190]
  preprocessing: {categories: onehot, standardize: true}
- name: ionosphere
  labeled: [30, 100]
  unlabeled: [190]
  preprocessing: {categories: onehot, standardize: true}
- name: dna
  labeled: [30, 100]
  unlabeled: [190]
  preprocessing: {categories: onehot, standardize: true}
- name: satellite
  labeled: [30, 100]
  unlabeled: [190]
  preprocessing: {categories: onehot, standardize: true}
- name: vehicle
  labeled: [30, 100]
  unlabeled: [190]
  preprocessing: {categories: onehot, standardize: true}
methods:
- name: baseline
  estimator: sklearn.svm.SVC
  takes_unlabeled: false
  params: {kernel: linear, C: 1}
- {name: logistic, estimator: sklearn.linear_model.LogisticRegression, takes_unlabeled: false}
- {name: auto}
