"""The working-set solver's short cuts, held to the duality gap and to LIBSVM."""

from unittest import mock

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from solver_samples import assert_solves, blobs, fit, gram

from sslm.errors import ConvergenceError
from sslm.solvers.kernels import GaussianKernel
from sslm.solvers.qp.levels import hinge_levels
from sslm.solvers.qp.working_set import block, cache, program


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("n_coupled", "fit_intercept"), [(0, True), (200, True), (200, False)])
def test_rows_that_are_set_aside_or_forgotten_end_optimal(monkeypatch, n_coupled, fit_intercept, form):
    monkeypatch.setattr(program, "_SHRINKING_ROWS", 700)
    monkeypatch.setattr(cache, "_SMALL_BYTES", 0)
    monkeypatch.setattr(cache, "CACHE_BYTES", 1 << 20)
    rows, labels = blobs(0, 1000, 0, gap=1.8)
    solver = program.WorkingSetProgram(GaussianKernel(form(rows), 3), n_coupled, fit_intercept, 1e-6)
    for cost, coupling in [(1, 0.5), (5, 2.0)]:
        levels = hinge_levels(labels, cost)
        assert_solves(solver, gram(rows, rows, "gaussian"), levels, n_coupled, coupling, 0, fit_intercept)


@pytest.mark.parametrize("cost", [0.1, 1000])
def test_steps_over_all_rows_agree_with_libsvm_even_where_they_crawl(cost):
    rows, labels = blobs(1, 400, 0, columns=2)
    expected = SVC(C=cost, gamma=0.5, tol=1e-7).fit(rows, labels).decision_function(rows)
    found = fit("svm", rows, labels, {"C": cost}, kernel="gaussian")
    # LIBSVM keeps its kernel in single precision.
    np.testing.assert_allclose(found.model.scores(rows)[0], expected, atol=2e-5 * max(cost, 1))


def test_far_more_kink_rows_than_the_kernels_rank_are_solved_exactly():
    rng = np.random.default_rng(0)
    rows, labels = 10 * rng.normal(size=(1500, 1)), np.where(rng.random(1500) < 0.12, 1.0, -1.0)
    solver = program.WorkingSetProgram(GaussianKernel(rows, 1), 0, True, 1e-6, crowded_tol=1e-3)
    assert_solves(solver, rbf_kernel(rows, gamma=1), hinge_levels(labels, 1), 0, 0.0, 0, True)
    assert not solver.block.has_stalled


@pytest.mark.parametrize("stalls", [False, True])
def test_rows_that_nearly_coincide_are_solved_even_if_the_active_set_method_stalls(monkeypatch, stalls):
    stall = mock.Mock(side_effect=ConvergenceError)
    if stalls:
        monkeypatch.setattr(block, "_solve_near", stall)
    rng = np.random.default_rng(6)
    rows, labels = 30 * rng.normal(size=(6000, 1)), np.where(rng.random(6000) < 0.02, 1.0, -1.0)
    expected = SVC(gamma=1, tol=1e-5).fit(rows, labels).decision_function(rows)
    found = fit("svm", rows, labels, {"C": 1}, kernel="gaussian")
    np.testing.assert_allclose(found.training_scores[0], expected, atol=0.01)
    assert stall.call_count == stalls


@pytest.mark.parametrize(("gap", "is_whole"), [(0.2, True), (6.0, False)])
def test_wide_rows_get_the_whole_matrix_only_if_many_are_support_vectors(gap, is_whole):
    rng = np.random.default_rng(0)
    labels = rng.choice([-1.0, 1.0], 1000)
    hidden = rng.normal(size=(1000, 3)) + gap * labels[:, None]
    rows = hidden @ rng.normal(size=(3, 100)) / hidden.std()
    solver = program.WorkingSetProgram(GaussianKernel(rows, 300), 0, True, 1e-6)
    assert_solves(solver, rbf_kernel(rows, gamma=1 / 300), hinge_levels(labels, 1), 0, 0.0, 0, True)
    assert solver.cache.size == 1000 if is_whole else solver.cache.size < 300
