"""The linear solver for many rows, against the duality gap, the small solver, LIBSVM and LIBLINEAR."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.svm import SVC, LinearSVC
from solver_samples import assert_solves, blobs, fit

from sslm.errors import ConvergenceError
from sslm.solvers.qp.levels import hinge_levels
from sslm.solvers.qp.linear import directions, newton
from sslm.solvers.qp.linear import program as linear
from sslm.solvers.qp.linear.design import Design
from sslm.solvers.qp.linear.program import LinearProgram

GRIDS = {
    "svm": {"C": [0.01, 10]},
    "tsvm": {"C": 1, "C_unlabeled": [0.01, 0.5]},
    "ssvm": {"C1": 1, "C2": [0.01, 1], "C3": [0.1, 10]},
    "spsi": {"C1": 1, "C2": [0.01, 1], "C3": [0.1, 10]},
    "espsi": {"C": 10},
}
LEVELS = np.array([[1, 1, 0], [0, -1, -1], [0, 0, -1], [1, 0, 0], [2, 1, 0], [0, -1, -2], [1, 0.3, -0.5]])


def silent(message):
    pass


def sparse_sample(n_rows, n_labeled, n_columns=400):
    rng = np.random.default_rng(0)
    rows = sparse.random(n_rows, n_columns, 12 / n_columns, "csr", random_state=rng) / 2
    scores = rows[:n_labeled] @ rng.normal(size=n_columns) + 0.3 * rng.normal(size=n_labeled)
    return rows, np.where(scores > np.median(scores), 1.0, -1.0)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.integers(0, 10**6),
    st.integers(2, 60),
    st.sampled_from([1, 4, 300]),
    st.sampled_from(["plain", "sparse", "duplicates", "shifted", "unscaled"]),
    st.booleans(),
)
def test_a_run_of_unrelated_qps_is_solved(seed, n_rows, n_columns, kind, fit_intercept):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n_rows, n_columns)) / n_columns**0.5
    rows = {
        "sparse": rows * (rng.random(rows.shape) < 0.3),
        "duplicates": rows[rng.integers(2, size=n_rows)],
        "shifted": rows + 3 / n_columns**0.5,
        "unscaled": rows * 10 ** rng.uniform(-2, 1.5, n_columns),
    }.get(kind, rows)
    n_coupled, kernel = n_rows // 4, rows @ rows.T
    given = sparse.csr_matrix(rows) if kind == "sparse" else rows
    program = LinearProgram(given, n_rows, n_coupled, fit_intercept, 1e-6, silent)
    for _ in range(3):
        levels = LEVELS[rng.integers(len(LEVELS), size=n_rows)].T.copy() * 10 ** rng.uniform(-2, 1, n_rows)
        coupling = 10 ** rng.uniform(-2, 1)
        assert_solves(program, kernel, levels, n_coupled, coupling, 0, fit_intercept, most_gap=2e-6)


@pytest.mark.parametrize("method", GRIDS)
@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_the_large_path_minimises_the_small_paths_objective(method, form):
    rows, labels = blobs(1, 12, 60) if form == "dense" else sparse_sample(72, 12)
    small = fit(method, rows, labels, GRIDS[method])
    large = fit(method, rows, labels, GRIDS[method], strategy="scalable", tol=1e-8)
    np.testing.assert_allclose(large.objectives, small.objectives, rtol=1e-5)
    np.testing.assert_allclose(large.model.scores(rows), small.training_scores, atol=1e-3)


@pytest.mark.parametrize("cost", [1e-4, 1, 100])
@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_the_default_tolerance_bounds_the_objective_and_ranks_the_rows(cost, form):
    rows, labels = blobs(2, 500, 0, 8) if form == "dense" else sparse_sample(500, 500)
    small, large = (fit("svm", rows, labels, {"C": cost}, strategy=name) for name in ("exact", "scalable"))
    assert large.objectives[0] == pytest.approx(small.objectives[0], rel=2e-4)
    assert np.corrcoef(small.training_scores[0], large.training_scores[0])[0, 1] > 0.99


def test_it_agrees_with_libsvm_and_liblinear():
    rows, labels = sparse_sample(800, 800, 1200)
    libsvm = SVC(kernel="linear", tol=1e-7).fit(rows, labels)
    liblinear = LinearSVC(loss="hinge", fit_intercept=False, tol=1e-8, max_iter=10**5).fit(rows, labels)
    for peer, fit_intercept in ((libsvm, True), (liblinear, False)):
        ours = fit("svm", rows, labels, {"C": 1}, tol=1e-7, fit_intercept=fit_intercept)
        np.testing.assert_allclose(ours.model.scores(rows)[0], peer.decision_function(rows), atol=1e-4)


def test_single_precision_and_repeated_entries_give_the_same_fit():
    rows, labels = sparse_sample(100, 100)
    rows = rows.astype(np.float32)
    halves = sparse.csr_matrix(
        (np.repeat(rows.data / 2, 2), np.repeat(rows.indices, 2), 2 * rows.indptr), rows.shape
    )
    found = [
        fit("svm", given, labels, {"C": 1}, strategy="scalable", tol=1e-7).objectives[0]
        for given in (rows.astype(float), rows, rows.toarray(), halves.astype(float))
    ]
    np.testing.assert_allclose(found, found[0], rtol=1e-6)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_three_ways_to_a_newton_direction_agree(fit_intercept):
    rng = np.random.default_rng(0)
    design = Design(rng.normal(size=(30, 12)) + 1, 30, 9, fit_intercept, lambda: None)
    design.recouple(0.7)
    rows, rates, downhill = np.arange(0, 30, 2), rng.uniform(1, 9, 15), rng.normal(size=(2, 13))
    downhill[0, -1] = fit_intercept
    system = directions.NewtonSystem(design, rows, rates)
    # The second set of rows is reached by updating the first one's sum.
    for curved in (np.arange(15) < 13, np.arange(15) > 1):
        for direction in (
            system.by_rows(curved, downhill),
            system.by_columns(curved, downhill),
            system.by_gradients(curved, downhill, 500, 1e-12)[0],
        ):
            image = system.ridge * direction + design.curvature_product(
                rows[curved], rates[curved], direction
            )
            np.testing.assert_allclose(image, downhill, atol=1e-8)


@pytest.mark.parametrize("method", GRIDS)
def test_one_class_gives_that_constant(method):
    rows, _ = blobs(0)
    assert (fit(method, rows, np.ones(8), GRIDS[method], strategy="scalable").training_scores > 0).all()


def test_an_unfinished_qp_is_an_error(monkeypatch):
    monkeypatch.setattr(newton, "_STAGES", 1)
    monkeypatch.setattr(linear, "_ROUND_LIMIT", 1)
    rows, labels = blobs(0, 200, 0)
    with pytest.raises(ConvergenceError, match="200 rows stopped at a violation"):
        LinearProgram(rows, 200, 0, True, None, silent).solve(
            hinge_levels(labels, 1), 0, 0, *np.empty((2, 200))
        )


@pytest.mark.parametrize("positive_share", [0.5, 0.001])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_start_from_a_sample_ends_at_the_same_solution(monkeypatch, fit_intercept, positive_share):
    rows, _ = blobs(0, 12_000, 0)
    noisy = rows[:, 0] + np.random.default_rng(0).normal(0, 0.3, len(rows))
    labels = np.where(noisy > np.quantile(noisy, 1 - positive_share), 1.0, -1.0)
    options = {"strategy": "scalable", "tol": 1e-7, "fit_intercept": fit_intercept}
    sampled = fit("svm", rows + 1, labels, {"C": 1}, **options)
    monkeypatch.setattr(linear, "_LEAST_ROWS_TO_SAMPLE", np.inf)
    direct = fit("svm", rows + 1, labels, {"C": 1}, **options)
    np.testing.assert_allclose(sampled.model.scores(rows + 1), direct.training_scores, atol=1e-5)


def test_the_active_set_solver_takes_over_an_exact_grid_where_newton_steps_stall(monkeypatch):
    rows, labels = blobs(0, 9000, 0, columns=8)
    expected = fit("svm", rows, labels, {"C": [0.1, 1]})
    stalled = []

    def stall(*_):
        stalled.append(True)
        raise ConvergenceError

    monkeypatch.setattr(LinearProgram, "solve", stall)
    assert fit("svm", rows, labels, {"C": [0.1, 1]}).objectives == pytest.approx(expected.objectives)
    assert len(stalled) == 1
