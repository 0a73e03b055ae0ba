# Zhang's bounds: distributions with one margin and different shares of outliers, and one that is not separable
seed: 0
replications: 100000
block: 25000
datasets:
  # Errors are rare events, which need many small samples. Each list expects 1.6 to 9.6 outliers in a sample.
  - {name: outliers, q: 0.4, labeled: [4, 8, 12, 16, 20, 24]}
  - {name: outliers, q: 0.2, labeled: [8, 16, 24, 32, 40, 48]}
  - {name: outliers, q: 0.1, labeled: [16, 32, 48, 64, 80, 96]}
  - {name: outliers, q: 0.05, labeled: [32, 64, 96, 128, 160, 192]}
  # The distance to w*(lambda) needs a few large ones.
  - {name: outliers, q: [0.4, 0.2, 0.1, 0.05], labeled: [256, 1024, 4096, 16384], max_replications: 250}
  - {name: outliers, q: 0.4, noise: 0.05, labeled: [4, 8, 16, 32, 64], max_replications: 25000}
  - {name: outliers, q: 0.4, noise: 0.05, labeled: [256, 1024, 4096, 16384], max_replications: 250}
methods:
  - {name: svm_lambda, label: lam=0.003, grid: {lam: 0.003}}
  - {name: svm_lambda, label: lam=0.01, grid: {lam: 0.01}}
  - {name: svm_lambda, label: lam=0.03, grid: {lam: 0.03}}
