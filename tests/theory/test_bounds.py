"""The bounds, against values worked out by hand.

In the example with q = 0.1, M² = 2. At λ = 0.05, w* = (1, 2) and γ = 1. At λ = 0.08 the rare point's θ is at
its limit q/λ = 1.25, so w = (1, 1.25) and γ = 0.25. At λ = 0.2, w = (1, 0.5) and γ = −0.5.
"""

import math

import numpy as np
import pytest
from scipy.integrate import quad

from sslm import theory
from sslm.errors import InputError
from sslm.theory import bounds

X, Y, P = theory.zhang_example(0.1)


@pytest.mark.parametrize(
    ("lam", "weights", "gamma", "robustness"),
    [
        (0.05, [1, 2], 1, 0.025),
        (0.08, [1, 1.25], 0.25, 0.01),
        (0.2, [1, 0.5], -0.5, -0.05),
        (0.1, [1, 1], 0, 0),
    ],
)
def test_weights_gamma_and_robustness(lam, weights, gamma, robustness):
    assert theory.weights(X, Y, lam, probabilities=P) == pytest.approx(weights)
    assert theory.gamma(X, Y, lam, probabilities=P) == gamma
    assert theory.robustness(X, Y, lam, probabilities=P) == pytest.approx(robustness)


def test_the_error_bound():
    # (100000/8)·0.0025/(16 + 0.1) = 1.940994
    assert theory.error_bound(X, Y, 0.05, 100_000, probabilities=P) == pytest.approx(0.287122, rel=1e-5)
    # (1000000/8)·0.0004/(16 + 0.04) = 3.117207
    assert theory.error_bound(X, Y, 0.08, 10**6, probabilities=P) == pytest.approx(0.0885613, rel=1e-5)
    assert theory.error_bound(X, Y, 0.05, 1000, probabilities=P) == 1


@pytest.mark.parametrize("lam", [0.1, 0.2])
def test_without_a_positive_gamma_the_bound_is_one(lam):
    assert theory.error_bound(X, Y, lam, 10**30, probabilities=P) == 1
    assert theory.sample_size(X, Y, lam, 0.5, probabilities=P) == math.inf


def test_the_general_bound():
    # (100000/8)·0.01/(16 + 0.2) = 7.716049, and the rare point lies below γ.
    assert theory.error_bound(X, Y, 0.2, 100_000, gamma=0.5, probabilities=P) == pytest.approx(
        0.1008912, rel=1e-6
    )
    assert theory.error_bound(X, Y, 0.2, 100_000, gamma=1, probabilities=P) == 1
    # Just below γ = 1: (10000/8)·0.04/(16 + 0.4) = 3.048780
    assert theory.error_bound(X, Y, 0.2, 10_000, gamma="best", probabilities=P) == pytest.approx(
        0.194833, rel=1e-5
    )
    assert theory.sample_size(X, Y, 0.2, 0.1, gamma="best", probabilities=P) == math.inf


def test_the_distance_bound():
    # (100000/8)·0.01/(8 + 0.1·√2) = 15.35358
    assert theory.distance_bound(X, Y, 0.05, 100_000, 2, probabilities=P) == pytest.approx(
        4.2959e-7, rel=1e-4
    )


@pytest.mark.parametrize("n", [1, 100, 10**6])
def test_the_bound_on_the_mean_is_the_integral_of_the_tail(n):
    expected = quad(lambda log: bounds.tail(n, math.exp(log)) * math.exp(log), -25, 8, limit=200)[0]
    assert bounds.mean_ratio(n) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("lam", "gamma", "error"), [(0.05, None, 0.01), (0.08, None, 0.9), (0.2, "best", 0.15)]
)
def test_the_sample_size_is_the_least_that_meets_the_error(lam, gamma, error):
    n = theory.sample_size(X, Y, lam, error, gamma=gamma, probabilities=P)
    before, at = (theory.error_bound(X, Y, lam, size, gamma=gamma, probabilities=P) for size in (n - 1, n))
    assert at <= error < before


def test_a_sample_is_the_distribution_of_its_rows():
    rows = [0] * 9 + [1]
    assert theory.robustness(X[rows], np.array(["yes", "no"])[rows], 0.08) == pytest.approx(0.01)
    assert theory.weights([[-1, 1]], [-1], 0) == pytest.approx([0.5, -0.5])
    # A row that never occurs sets neither M nor γ.
    assert theory.robustness([*X, [9, 9]], [*Y, -1], 0.08, probabilities=[9, 1, 0]) == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"lam": -1}, "lam"),
        ({"lam": math.nan}, "lam"),
        ({"n": 0}, "n must"),
        ({"gamma": 0}, "gamma"),
        ({"gamma": "least"}, "gamma"),
        ({"probabilities": [1]}, "2 numbers"),
        ({"probabilities": [2, -1]}, "none negative"),
        ({"y": [0, 0]}, "y must"),
    ],
)
def test_bad_input(change, cause):
    with pytest.raises(InputError, match=cause):
        theory.error_bound(**{"X": X, "y": Y, "lam": 0.1, "n": 10} | change)
