# Scikit-learn's semi-supervised classifiers beside the SVM and SSVM, all tuned without test labels
seed: 0
replications: 20
tuning: ge
kernels: [linear]
datasets: [wbc, mushroom, spambase]
methods:
  - svm
  - ssvm
  - name: label_spreading
    estimator: sklearn.semi_supervised.LabelSpreading
    takes_unlabeled: true
    params: {kernel: knn, max_iter: 200}
    grid: {n_neighbors: [7, 20], alpha: [0.2, 0.8]}
  - name: self_training
    estimator: sklearn.semi_supervised.SelfTrainingClassifier
    takes_unlabeled: true
    params:
      estimator: {estimator: sklearn.linear_model.LogisticRegression, params: {max_iter: 1000}}
    grid: {threshold: [0.75, 0.9], estimator__alpha: [10, 1]}
