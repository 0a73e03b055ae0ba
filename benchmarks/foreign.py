"""Fits a peer inside its own environment, where sslm is absent: foreign.py PEER GIVEN.npz RESULT.npz."""

import random
import sys
import time

import numpy as np


def qn_s3vm(features, labels, test, regularization, width):
    from semisupervised import QN_S3VM

    labeled, unlabeled = features[: len(labels)].tolist(), features[len(labels) :].tolist()
    options = {"lam": float(regularization), "lamU": 1.0, "kernel_type": "RBF", "sigma": float(width)}
    start = time.process_time()
    model = QN_S3VM(labeled, labels.astype(int).tolist(), unlabeled, random.Random(0), **options)
    model.train()
    return time.process_time() - start, model.getPredictions(test.tolist())


def laplace(features, labels, test):
    """The test rows are the unlabelled ones. The first, small fit loads what the library needs."""
    import graphlearning

    def fit(rows):
        model = graphlearning.ssl.laplace(graphlearning.weightmatrix.knn(rows, 10))
        return model.fit_predict(np.arange(len(labels)), (labels > 0).astype(int))

    fit(features[: len(labels) + 100])
    start = time.process_time()
    classes = fit(features)
    return time.process_time() - start, classes[len(labels) :]


if __name__ == "__main__":
    peer, given, result = sys.argv[1:]
    seconds, scores = {"qn_s3vm": qn_s3vm, "laplace": laplace}[peer](**np.load(given))
    np.savez(result, seconds=seconds, scores=scores)
