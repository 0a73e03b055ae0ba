"""The quick routes to one SVM, held to cvxopt, LIBSVM and the general route."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.svm import SVC
from solver_samples import blobs, fit, weighted_svm

from sslm import SVM
from sslm.solvers.margin import one_svm
from sslm.solvers.qp import class_pairs, program
from sslm.solvers.qp.linear import pairs
from sslm.solvers.qp.narrow import solver as narrow


@pytest.fixture(autouse=True)
def compiled():
    program.never_postpone_compiling()


def clusters(n_rows, n_columns, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    classes = np.r_[
        np.arange(n_classes), rng.choice(n_classes, n_rows - n_classes, p=rng.dirichlet([4] * n_classes))
    ]
    return rng.normal(size=(n_classes, n_columns))[classes] + rng.normal(size=(n_rows, n_columns)), classes


def narrow_fit(rows, labels, cost, fit_intercept=True):
    point = np.zeros(rows.shape[1] + 1)
    sides = np.flatnonzero(labels < 0), np.flatnonzero(labels > 0)
    return narrow.solve(rows, *sides, cost, fit_intercept, 1e-6, point), point


def general_fit(estimator, rows, classes):
    with mock.patch.object(one_svm, "fit_pairs", return_value=None):
        return estimator.fit(rows, classes)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    n_rows=st.integers(4, 120),
    n_columns=st.integers(1, 6),
    cost=st.sampled_from([0.001, 0.1, 1.0, 100.0]),
    gap=st.sampled_from([0, 1, 5]),
    rounded=st.booleans(),
)
def test_the_narrow_solver_reaches_cvxopts_minimum(seed, n_rows, n_columns, cost, gap, rounded):
    rows, labels = blobs(seed, n_rows, 0, n_columns, gap)
    rows = rows.round() + 3 if rounded else rows
    objective, point = narrow_fit(rows, labels, cost)
    least, _ = weighted_svm(rows, "linear", cost * (labels > 0), cost * (labels < 0))
    losses = np.maximum(1 - labels * (rows @ point[:-1] + point[-1]), 0)
    assert objective == pytest.approx(point[:-1] @ point[:-1] / 2 + cost * losses.sum(), rel=1e-9, abs=1e-9)
    assert objective == pytest.approx(least, abs=2e-6 * cost * n_rows)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("n_rare", "gap"), [(9000, 1), (3, 8), (3000, 0)])
@pytest.mark.filterwarnings("ignore::sslm.estimators.checks.OneClassWarning")
def test_a_start_from_samples_ends_at_the_general_routes_fit(n_rare, gap, fit_intercept):
    """A sample misses the three rare rows, and with no gap the best fit is a constant."""
    labels = np.where(np.arange(20_000) < n_rare, 1, 0)
    rows = np.random.default_rng(0).normal(size=(len(labels), 4)) + gap * labels[:, None]
    objective, point = narrow_fit(rows, 2.0 * labels - 1, 1.0, fit_intercept)
    expected = general_fit(SVM(fit_intercept=fit_intercept, strategy="exact"), rows, labels)
    assert objective == pytest.approx(expected.objective_, rel=1e-6)
    assert point == pytest.approx(np.append(expected.coef_, expected.intercept_), abs=1e-3)


@pytest.mark.parametrize(
    ("kernel", "form", "shape", "cost", "route"),
    [
        ("linear", np.asarray, (700, 3, 2), 1, "_by_narrow_solver"),
        ("linear", np.asfortranarray, (400, 4, 7), 10, "_by_narrow_solver"),
        ("linear", np.asarray, (200, 40, 7), 1, "_by_shared_kernel"),
        ("linear", sparse.csr_matrix, (200, 40, 7), 1, "_by_shared_kernel"),
        ("gaussian", np.asarray, (900, 5, 12), 1, "_by_shared_kernel"),
        ("gaussian", sparse.csr_matrix, (200, 5, 5), 0.01, "_by_shared_kernel"),
    ],
)
def test_each_route_agrees_with_libsvm(kernel, form, shape, cost, route):
    rows, classes = clusters(*shape)
    with mock.patch.object(one_svm, route, wraps=getattr(one_svm, route)) as taken:
        ours = SVM(cost, kernel=kernel).fit(form(rows), classes)
    assert taken.call_count == 1
    theirs = SVC(C=cost, kernel={"gaussian": "rbf"}.get(kernel, kernel), gamma="auto", tol=1e-8)
    expected = theirs.set_params(decision_function_shape="ovo").fit(rows, classes).decision_function(rows)
    (model,) = ours.model_.models
    # With more than two classes, LIBSVM's positive class is a pair's first.
    np.testing.assert_allclose(
        model.scores(form(rows)), expected[None] if shape[2] == 2 else -expected.T, atol=2e-3
    )
    assert ours.objective_ == pytest.approx(
        general_fit(SVM(cost, kernel=kernel), rows, classes).objective_, abs=1e-3 * cost
    )


def texts(n_rows, n_classes):
    rng, classes = np.random.default_rng(0), np.arange(n_rows) % n_classes
    words = (
        rng.random((n_rows, 20)) ** 3 * 2000 + 7 * classes[:, None] * rng.integers(2, size=(n_rows, 20))
    ).astype(int)
    starts = 20 * np.arange(n_rows + 1)
    # A row may list a word twice.
    return sparse.csr_matrix((np.full(words.size, 0.2), words.ravel(), starts), (n_rows, 2100)), classes


@pytest.mark.parametrize("passes", [pairs._PASSES, 0], ids=["in one call", "stalled"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("n_classes", "cost"), [(2, 0.05), (2, 10), (4, 1)])
@pytest.mark.filterwarnings("ignore::sslm.estimators.checks.OneClassWarning")
def test_descent_ends_near_the_exact_fit(monkeypatch, n_classes, cost, fit_intercept, passes):
    rows, classes = texts(301, n_classes)
    # Compiled code would keep the constant that it was compiled with.
    monkeypatch.setattr(pairs, "_PASSES", passes)
    monkeypatch.setattr(pairs, "_solve", pairs._solve if passes else pairs._solve.python)
    by_rounds = pairs.PairSolver._solve_by_rounds
    with mock.patch.object(
        pairs.PairSolver, "_solve_by_rounds", autospec=True, side_effect=by_rounds
    ) as stalled:
        found = SVM(cost, fit_intercept=fit_intercept).fit(rows, classes)
    assert stalled.called == (not passes)
    exact = SVM(cost, fit_intercept=fit_intercept, strategy="exact").fit(rows.toarray(), classes)
    assert exact.objective_ - 1e-3 <= found.objective_ <= exact.objective_ * 1.0003
    np.testing.assert_allclose(
        rows @ found.coef_.T + found.intercept_, rows @ exact.coef_.T + exact.intercept_, atol=0.03
    )


def test_pairs_that_crawl_are_finished():
    rows, classes = clusters(400, 2, 5)
    estimator = SVM(1000, kernel="gaussian")
    with mock.patch.object(
        class_pairs, "_solve_by_active_set", wraps=class_pairs._solve_by_active_set
    ) as finish:
        found = estimator.fit(rows, classes).decision_function(rows)
    assert finish.called
    np.testing.assert_allclose(
        found, general_fit(estimator, rows, classes).decision_function(rows), atol=1e-3
    )


def test_what_the_narrow_solver_leaves_unsolved_takes_the_general_route(monkeypatch):
    rows, classes = clusters(700, 3, 3)
    expected = SVM().fit(rows, classes).coef_
    monkeypatch.setattr(narrow, "solve", lambda *_: narrow.UNSOLVED)
    np.testing.assert_allclose(SVM().fit(rows, classes).coef_, expected, atol=1e-4)


def test_unlabelled_rows_are_only_scored():
    rows, classes = clusters(2000, 3, 2)
    hidden = np.where(np.arange(2000) % 2, classes, -1)
    model = SVM().fit(rows, hidden)
    np.testing.assert_allclose(model.coef_, SVM().fit(rows[1::2], classes[1::2]).coef_)
    assert np.array_equal(model.transduction_[::2], model.predict(rows[::2]))


@pytest.mark.parametrize("label", [-1.0, 1.0])
def test_labels_of_one_class_give_a_constant(label):
    """Tuning by estimated error may draw such a labelling."""
    found = fit("svm", texts(200, 2)[0], np.full(200, label), {"C": 1})
    assert found.training_scores == pytest.approx(label, abs=0.01)


def test_the_narrow_solver_gives_up_a_tolerance_that_rounding_forbids():
    rows, labels = blobs(0, 1000, 0)
    sides = np.flatnonzero(labels < 0), np.flatnonzero(labels > 0)
    assert narrow.solve(rows, *sides, 100.0, True, 1e-18, np.zeros(4)) == narrow.UNSOLVED


@pytest.mark.filterwarnings("ignore::sslm.estimators.checks.OneClassWarning")
def test_the_objective_counts_the_losses_of_rows_that_repeat():
    rows, classes = clusters(300, 40, 4)
    rows = rows[np.random.default_rng(0).integers(5, size=300)]
    estimator = SVM(0.001)
    assert estimator.fit(rows, classes).objective_ == pytest.approx(
        general_fit(SVM(0.001), rows, classes).objective_
    )
