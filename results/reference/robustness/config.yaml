name: robustness
seed: 0
replications: 100000
block: 25000
tuning: ge
ge: {tau: 0.5, draws: null}
kernels: [linear, gaussian]
sigma2: null
backend: numba
tol: null
strategy: auto
preprocessing: {categories: null, standardize: null}
datasets:
- name: outliers
  q: [0.4]
  spread: [0.2]
  noise: [0]
  labeled: [4, 8, 12, 16, 20, 24]
  unlabeled: [0]
- name: outliers
  q: [0.2]
  spread: [0.2]
  noise: [0]
  labeled: [8, 16, 24, 32, 40, 48]
  unlabeled: [0]
- name: outliers
  q: [0.1]
  spread: [0.2]
  noise: [0]
  labeled: [16, 32, 48, 64, 80, 96]
  unlabeled: [0]
- name: outliers
  q: [0.05]
  spread: [0.2]
  noise: [0]
  labeled: [32, 64, 96, 128, 160, 192]
  unlabeled: [0]
- name: outliers
  q: [0.4, 0.2, 0.1, 0.05]
  spread: [0.2]
  noise: [0]
  labeled: [256, 1024, 4096, 16384]
  unlabeled: [0]
  max_replications: 250
- name: outliers
  q: [0.4]
  spread: [0.2]
  noise: [0.05]
  labeled: [4, 8, 16, 32, 64]
  unlabeled: [0]
  max_replications: 25000
- name: outliers
  q: [0.4]
  spread: [0.2]
  noise: [0.05]
  labeled: [256, 1024, 4096, 16384]
  unlabeled: [0]
  max_replications: 250
methods:
- name: svm_lambda
  label: lam=0.003
  grid:
    lam: [0.003]
- name: svm_lambda
  label: lam=0.01
  grid:
    lam: [0.01]
- name: svm_lambda
  label: lam=0.03
  grid:
    lam: [0.03]
