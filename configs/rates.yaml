# Wang and Shen's density example: how SPSI's regret falls with the unlabelled rows, at the best costs (an oracle)
seed: 0
replications: 100
tuning: test
kernels: [linear, gaussian]
strategy: exact
datasets:
  - {name: density_example, theta: [1, 2, 4], noise: 0.1, labeled: 20, unlabeled: [50, 200, 800, 3200]}
methods:
  - svm
  # The paper's grid, with C3 at whole decades only: 90 points instead of 315.
  - {name: spsi, grid: {C3: [0.01, 0.1, 1, 10, 100, 1000]}}
