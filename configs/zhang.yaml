# Zhang's two-point example: the hard margin's error falls exponentially for a fixed q, but as 1/(e n) for q = 1/n
seed: 0
replications: 1000000
block: 50000
datasets:
  # Each list stops where a million samples would still hold some tens that lack a point.
  - {name: zhang_example, q: 0.3, labeled: [1, 2, 4, 8, 12, 16, 20, 24, 28]}
  - {name: zhang_example, q: 0.1, labeled: [1, 4, 8, 16, 32, 48, 64, 80, 96]}
  - {name: zhang_example, q: 0.03, labeled: [1, 4, 16, 32, 64, 128, 192, 256, 320]}
  # Here over a third of the samples lack the rare point, so fewer will do.
  - {name: zhang_example, q: 1/n, labeled: [2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096], max_replications: 100000}
methods: [hard_margin]
