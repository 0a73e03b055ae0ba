name: zhang
seed: 0
replications: 1000000
block: 50000
tuning: ge
ge: {tau: 0.5, draws: null}
kernels: [linear, gaussian]
sigma2: null
backend: numba
tol: null
strategy: auto
preprocessing: {categories: null, standardize: null}
datasets:
- name: zhang_example
  q: [0.3]
  labeled: [1, 2, 4, 8, 12, 16, 20, 24, 28]
  unlabeled: [0]
- name: zhang_example
  q: [0.1]
  labeled: [1, 4, 8, 16, 32, 48, 64, 80, 96]
  unlabeled: [0]
- name: zhang_example
  q: [0.03]
  labeled: [1, 4, 16, 32, 64, 128, 192, 256, 320]
  unlabeled: [0]
- name: zhang_example
  q: [1/n]
  labeled: [2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096]
  unlabeled: [0]
  max_replications: 100000
methods:
- {name: hard_margin}
