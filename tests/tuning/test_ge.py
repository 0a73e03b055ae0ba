"""GE against a slow, literal version of its formula."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from solver_samples import blobs, fit

from sslm.registry import METHODS
from sslm.solvers.interface import Settings, grid_points
from sslm.solvers.logistic import positive_probabilities
from sslm.tuning.classes import Sample
from sslm.tuning.ge import estimate_errors, perturb
from sslm.tuning.points import best_point

COUPLED = {"C1": [0.1, 10], "C2": [0.01, 1], "C3": [0.1, 10]}
GRIDS = {
    "svm": {"C": [0.01, 1, 100]},
    "svm_complete": {"C": [0.01, 1, 100]},
    "tsvm": {"C": [0.1, 10], "C_unlabeled": [0.01, 1]},
    "graph": {"sigma": [0.3, 1, 10]},
    "ssvm": COUPLED,
    "spsi": COUPLED,
    "espsi": {"C": [3, 100]},
}


def logistic(rows, labels):
    return LogisticRegression(alpha=1, tol=1e-12, solver="newton-cholesky").fit(rows[: len(labels)], labels)


def literal(method, point, rows, y, draws, tau, settings):
    n, n_draws = len(y), len(draws)
    p = logistic(rows, y).predict_proba(rows)[:, 1].clip(0.001, 0.999)

    def predictions(labels):
        return np.where(fit(method, rows, labels, point, **settings).model.scores(rows)[0] > 0, 1, -1)

    refits = [predictions(labels) for labels in draws]
    estimate = np.mean(predictions(y)[:n] != y)
    for i in range(n):
        k = tau + tau * (1 - tau) * ((y[i] + 1) / 2 - p[i]) ** 2 / (p[i] * (1 - p[i]))
        products = [refits[d][i] * (draws[d, i] - draws[:, i].mean()) for d in range(n_draws)]
        estimate += sum(products) / (k * (n_draws - 1)) / (2 * n)
    if not method.startswith("svm"):
        squares = [(2 * p - 1 - refit) ** 2 for refit in refits]
        estimate += sum(square[n:].mean() - square[:n].mean() for square in squares) / (n_draws - 1) / 4
    return estimate


@pytest.mark.parametrize("method", GRIDS)
@pytest.mark.parametrize(("kernel", "labeled", "tau"), [("linear", 9, 0.5), ("gaussian", 4, 0.8)])
def test_it_equals_the_literal_formula(method, kernel, labeled, tau):
    rows, y = blobs(2, labeled, 30)
    settings = {"kernel": kernel, "seed": 5, "start_parameters": {"C1": 1.0, "C2": 0.01, "C3": 1.0}}
    p = logistic(rows, y).predict_proba(rows[:labeled])[:, 1].clip(0.001, 0.999)
    draws = perturb(y, p, tau, 20 if method == "svm_complete" else labeled, 5)
    sample = Sample(rows, (y > 0).astype(int))
    result = estimate_errors(METHODS[method], sample, GRIDS[method], Settings(**settings), tau)
    expected = [literal(method, point, rows, y, draws, tau, settings) for point in grid_points(GRIDS[method])]
    np.testing.assert_allclose(result.estimates, expected, atol=1e-6)
    plain = fit(method, rows, y, GRIDS[method], **settings)
    np.testing.assert_allclose(result.fits[0].model.scores(rows), plain.model.scores(rows), atol=1e-6)


def test_a_label_is_redrawn_with_probability_tau():
    draws = perturb(np.array([1.0, -1.0]), np.array([0.2, 0.9]), 0.3, 100_000, 0)
    np.testing.assert_allclose((draws > 0).mean(axis=0), [0.7 + 0.3 * 0.2, 0.3 * 0.9], atol=0.005)


def test_the_first_point_wins_a_tie():
    assert best_point(np.array([0.4, 0.1 + 0.2, 0.3])) == 1


def test_three_classes_average_the_estimates_of_their_two_class_fits():
    rows, classes = blobs(0, 12)[0], np.arange(12) % 3

    def estimates(method, sample):
        return estimate_errors(METHODS[method], sample, GRIDS[method], Settings()).estimates

    against_rest = [estimates("graph", Sample(rows, (classes == code).astype(int))) for code in range(3)]
    np.testing.assert_allclose(estimates("graph", Sample(rows, classes, 3)), np.mean(against_rest, axis=0))
    by_pair = []
    for pair in (0, 1), (0, 2), (1, 2):
        own = np.flatnonzero(np.isin(classes, pair))
        by_pair.append(estimates("svm", Sample(rows[own], (classes[own] == pair[1]).astype(int))))
    np.testing.assert_allclose(estimates("svm", Sample(rows, classes, 3)), np.mean(by_pair, axis=0))


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_matrix])
def test_the_rough_probabilities_are_ridge_logistic_regressions(stored):
    rows, y = blobs(0, 12)
    expected = logistic(rows, y).predict_proba(rows)[:, 1]
    np.testing.assert_allclose(positive_probabilities(stored(rows), y), expected, atol=1e-5)
