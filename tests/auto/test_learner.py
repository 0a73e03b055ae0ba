"""The experts against independent answers, and what the blend must do with rare classes and few labels."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestNeighbors

from sslm.auto import constants, experts, trees
from sslm.auto.embedding import fit_spectrum
from sslm.auto.fit import fit_auto
from sslm.auto.geometry import nearest, one_hot
from sslm.auto.relevance import relevant_axes
from sslm.auto.rows import TrainingRows


def quiet(message):
    pass


def fit(X, truth, n_labeled, **options):
    classes = np.where(np.arange(len(truth)) < n_labeled, truth, -1)
    return fit_auto(TrainingRows(X.__getitem__, classes, np.zeros(X.shape[1], bool)), 0, quiet, **options)


def overlapping(n_rows, share, seed=0):
    """Two Gaussians 1.5 standard deviations apart, the second of which has this share."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(n_rows) < share).astype(int)
    return rng.standard_normal((n_rows, 4)) + 0.75 * truth[:, None], truth


def test_stored_trees_predict_as_scikit_learns_do():
    rng = np.random.default_rng(0)
    points, new = (rng.integers(5, size=(200, 6)).astype(np.float32) / part for part in (1, 2))
    targets = one_hot(rng.integers(3, size=200), 3)
    grown = [trees._grow(points, targets, None, np.random.RandomState(0), size) for size in (None, 2, 9)]
    stored = trees._joined(grown, [tree.value[:, :, 0] for tree in grown])
    assert stored.scores(new) == pytest.approx(sum(tree.predict(new)[..., 0] for tree in grown), abs=1e-6)
    with pytest.raises(ValueError, match="leads back"):
        replace(stored, children=np.zeros_like(stored.children)).scores(new)


def test_a_kernel_ridge_holds_out_as_a_refit_would():
    points = np.random.default_rng(0).standard_normal((25, 3)) / 3
    targets = one_hot(np.arange(25) % 2, 2)
    held_out = experts.kernel_ridge(points, targets, points, (1, 1, 0.5, 0), quiet).held_out
    kernel = points @ points.T + rbf_kernel(points, gamma=1) + rbf_kernel(points, gamma=4) / 2
    kernel += constants.INTERCEPT_VARIANCE
    for row, rest in enumerate(~np.eye(25, dtype=bool)):
        model = KernelRidge(alpha=constants.KERNEL_RIDGE, kernel="precomputed")
        model.fit(kernel[rest][:, rest], (targets - targets.mean(axis=0))[rest])
        assert held_out[row] == pytest.approx(model.predict(kernel[[row]][:, rest])[0], abs=1e-3)


@pytest.mark.parametrize("n_others", [100, 2000, 2371])
def test_nearest_agrees_with_scikit_learn(n_others):
    points, others = np.split(np.random.default_rng(0).standard_normal((100 + n_others, 5)), [100])
    distances, positions = NearestNeighbors().fit(others).kneighbors(points, 4)
    found, squares = nearest(points, others, 4)
    assert np.array_equal(found, positions)
    assert squares == pytest.approx(distances**2)


@pytest.mark.parametrize("n_rows", [40, 12_000])
def test_every_fold_keeps_a_row_of_every_class(n_rows):
    classes = np.zeros(n_rows, int)
    classes[:3] = 1, 2, 2
    for out in experts.held_out_folds(classes):
        assert out.any() and set(classes[~out]) == {0, 1, 2}


@pytest.mark.parametrize("n_labeled", [20, 200])
def test_held_out_probabilities_cannot_predict_random_labels(n_labeled):
    hits = []
    for seed in range(600 // n_labeled // 3):
        X, truth = np.random.default_rng(seed).standard_normal((200, 30)), np.arange(200) % 2
        found = fit(X, truth, n_labeled)
        hits.append(found.held_out.argmax(axis=1) == truth[found.held_out_rows])
    assert np.mean(hits) < 0.6


@pytest.mark.parametrize("counts", [(198, 2), (10, 10)])
def test_a_rare_cluster_is_found(counts):
    truth = np.concatenate([np.repeat([0, 1], counts), np.arange(3000) % 100 == 0])
    X = np.random.default_rng(0).standard_normal((len(truth), 10))
    X[:, 0] += 7 * truth
    predicted = fit(X, truth, sum(counts)).model.probabilities(X).argmax(axis=1)
    assert predicted[truth == 1].mean() >= 0.9
    assert (predicted != truth).mean() < 0.01


def test_balanced_weights_bring_out_a_rare_class():
    X, truth = overlapping(3000, 0.05)
    plain, balanced = (
        balanced_accuracy_score(truth, fit(X, truth, 300, class_weight=weight).model.scores(X).argmax(axis=1))
        for weight in (None, "balanced")
    )
    # The best possible is Φ(0.75) = 0.77.
    assert plain < 0.65 < 0.72 < balanced


@pytest.mark.parametrize("n_unlabeled", [0, 500])
def test_stated_shares_correct_evenly_chosen_labels(n_unlabeled):
    (even, even_truth), (X, truth) = overlapping(80, 0.5), overlapping(2000, 0.1, seed=1)
    rows, classes = np.vstack([even, X[:n_unlabeled]]), np.append(even_truth, truth[:n_unlabeled])
    chances = fit(rows, classes, 80, class_shares=np.array([0.9, 0.1])).model.probabilities(X)
    assert chances[:, 1].mean() == pytest.approx(0.1, abs=0.03)
    assert (chances.argmax(axis=1) != truth).mean() < 0.12


def test_trees_learn_a_rule_among_idle_columns():
    X = np.random.default_rng(0).standard_normal((3200, 12))
    truth = ((X[:, 0] > 0.5) & (X[:, 1] < 0) | (X[:, 2] > 1.5)).astype(int)
    model = fit(X[:1200], truth[:1200], 1200).model
    assert (model.scores(X[1200:]).argmax(axis=1) != truth[1200:]).mean() < 0.01


def test_boosting_learns_that_rule_alone():
    X = np.random.default_rng(0).standard_normal((1000, 3))
    truth = ((X[:, 0] > 0) & (X[:, 1] < 0.5)).astype(int)
    expert = trees.boosting(X, one_hot(truth, 2), np.random.default_rng(0), quiet)
    for scores in expert.held_out, expert.part.scores(X):
        assert (scores.argmax(axis=1) != truth).mean() < 0.02


@pytest.mark.parametrize("n_labeled", [49, 80, 139])
def test_one_more_label_changes_little(n_labeled):
    """Of 200 rows, pseudo-labels start to fade at 80 labels and are gone at 140."""
    X, truth = overlapping(200, 0.5)
    X += truth[:, None]
    before, after = (fit(X, truth, count).model.probabilities(X) for count in (n_labeled, n_labeled + 1))
    assert np.abs(before - after).mean() < 0.03


def test_many_sparse_labels_with_a_lone_class(monkeypatch):
    for name, value in {"HELD_OUT_ROWS": 50, "MOST_ROWS_TO_REFIT": 100, "MOST_VALUES": 1}.items():
        monkeypatch.setattr(constants, name, value)
    truth = np.append(np.arange(400) % 2, 2)
    X = sparse.csr_matrix(one_hot(truth, 600))
    found = fit(X, truth, len(truth))
    assert np.array_equal(found.model.scores(X).argmax(axis=1)[:400], truth[:400])
    assert found.held_out.shape[1] == 3


def test_many_classes_with_three_labels_each_are_not_too_unsure():
    rng, truth = np.random.default_rng(0), np.arange(900) % 30
    X = 0.9 * rng.standard_normal((30, 20))[truth] + rng.standard_normal((900, 20))
    chances = fit(X[:500], truth[:500], 90).model.probabilities(X[500:])
    assert chances.max(axis=1).mean() == pytest.approx(
        np.mean(chances.argmax(axis=1) == truth[500:]), abs=0.1
    )


def test_relevant_axes_are_the_gaussian_process_that_they_claim():
    """The prior is written out in full here, from the rows' covariance."""
    rng = np.random.default_rng(0)
    points = rng.standard_normal((300, 5)) @ rng.standard_normal((5, 5)) / 7
    known, targets = points[:16], one_hot((points[:16, 0] > 0).astype(int), 2)
    part = relevant_axes(known, targets, fit_spectrum(points, rng)).part
    covariance = np.cov(points.T, bias=True)
    relevance = np.corrcoef(known.T, targets[:, 1])[-1, :-1] ** 2 + constants.RELEVANCE_FLOOR / 4
    scales = np.sqrt(relevance / (2 * relevance @ covariance.diagonal()))
    scaled = covariance * np.outer(scales, scales)
    prior = constants.AXES_VARIANCE * scaled / (scaled**2).sum() + constants.COLUMNS_VARIANCE * np.eye(5)
    kernel = (points * scales) @ prior @ (known * scales).T + constants.INTERCEPT_VARIANCE
    model = KernelRidge(alpha=1, kernel="precomputed").fit(kernel[:16], targets - targets.mean(axis=0))
    assert points @ part.point + part.intercept == pytest.approx(model.predict(kernel), abs=1e-6)
