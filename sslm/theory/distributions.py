"""The distributions of the convergence experiments, on which a model's error needs no test sample.

Each makes a row from a fixed number of uniform numbers, so that any replication's rows can be found by
jumping ahead in one random stream, and many replications can be drawn at once.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sslm.datasets.simulators import Examples

Floats = NDArray[np.float64]

_CENTRES = np.array([[1.0, 0.0], [-1.0, 1.0], [-1.0, 0.0], [1.0, -1.0]])
"""y·x for an ordinary row and an outlier, then for each with its label flipped."""
_SUPPORT_NODES = 97
_LINES = 32
# Scores this far below the weights' size are ties that rounding has tipped.
_TIE = 1e-10


class Distribution(ABC):
    """Two features, and two equally likely classes; `noise` is the chance that a label is flipped."""

    noise: float

    @property
    def separable(self) -> bool:
        return not self.noise

    @property
    @abstractmethod
    def width(self) -> int:
        """How many uniform numbers a row takes."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Examples: ...

    @property
    @abstractmethod
    def nodes(self) -> Floats:
        """The points at which `errors` needs a model's scores."""

    @abstractmethod
    def errors(self, scores: Floats) -> Floats:
        """Each model's probability of error, from its scores as (models, nodes)."""

    def linear_errors(self, weights: Floats, intercepts: Floats) -> Floats:
        """The same for the models ⟨w, x⟩ + b."""
        return self.errors(weights @ self.nodes.T + intercepts[:, None])


@dataclass(frozen=True)
class Clusters(Distribution):
    """y·x is (1, 0) or, with probability q, (−1, 1); each coordinate then moves by up to ±spread.

    Without spread or noise this is Zhang's example. Below a spread of 1/3, w* = (1, 2)/(1 − 3·spread).
    """

    q: float
    spread: float = 0.0
    noise: float = 0.0

    @property
    def width(self) -> int:
        return 3 if self.spread else 1

    @property
    def separable(self) -> bool:
        return not self.noise and self.spread < 1 / 3

    @cached_property
    def _shares(self) -> Floats:
        return np.outer([1 - self.noise, self.noise], [1 - self.q, self.q]).ravel()

    def draw(self, count: int, rng: np.random.Generator) -> Examples:
        uniform = rng.random((count, self.width))
        # The last of the first number's 53 bits is as good as independent of the cluster that it picks.
        classes = (uniform[:, 0] * 2.0**53).astype(np.int64) & 1
        return self._products(uniform) * (2.0 * classes - 1)[:, None], classes

    def draw_products(self, count: int, rng: np.random.Generator) -> Floats:
        """y·x for the rows that `draw` would give, which is all that a fit without an intercept needs."""
        return self._products(rng.random((count, self.width)))

    def _products(self, uniform: Floats) -> Floats:
        cluster = np.zeros(len(uniform), np.int8)
        for edge in self._shares.cumsum()[: 3 if self.noise else 1]:
            cluster += uniform[:, 0] >= edge
        products = (_CENTRES - self.spread).take(cluster, axis=0)
        for axis in range(2 if self.spread else 0):
            products[:, axis] += 2 * self.spread * uniform[:, 1 + axis]
        return products

    def support(self) -> tuple[Floats, Floats]:
        """Values of y·x and their probabilities: the trapezoid rule on each square, corners included."""
        # The steps shrink toward the corners, which alone have a hinge loss when λ is small.
        steps = np.sin(np.linspace(-np.pi / 2, np.pi / 2, _SUPPORT_NODES)) if self.spread else np.zeros(1)
        shares = np.convolve(np.diff(steps), [1, 1]) if self.spread else np.ones(1)
        offsets = self.spread * _lines(steps, steps)
        probabilities = np.outer(self._shares, np.outer(shares, shares) / shares.sum() ** 2).ravel()
        points = (_CENTRES[:, None] + offsets).reshape(-1, 2)
        return points[probabilities > 0], probabilities[probabilities > 0]

    @cached_property
    def nodes(self) -> Floats:
        """For each centre, lines across its square."""
        along = np.linspace(-self.spread, self.spread, 9 if self.spread else 2)
        across = self.spread * _midpoints(_LINES if self.spread else 1)
        return (_CENTRES[:, None] + _lines(along, across)).reshape(-1, 2)

    def errors(self, scores: Floats) -> Floats:
        lines = scores.reshape(len(scores), len(_CENTRES), _LINES if self.spread else 1, -1)
        return self._errors_from(_positive_parts(lines).mean(axis=(2, 3)))

    def linear_errors(self, weights: Floats, intercepts: Floats) -> Floats:
        """Over a square the score is a sum of two uniform variables, whose density is a trapezoid."""
        sizes = np.abs(weights.T)
        wide, narrow = np.maximum(*sizes), np.minimum(*sizes)
        middles = _CENTRES @ weights.T + intercepts
        if not self.spread:
            return self._errors_from((middles > _TIE * wide).T)
        wide, narrow = (np.maximum(self.spread * half, 1e-100) for half in (wide, narrow))
        depth = np.maximum(wide + narrow - np.abs(middles), 0)
        corner = np.minimum(depth, 2 * narrow)
        other_side = corner**2 / (8 * wide * narrow) + (depth - corner) / (2 * wide)
        other_side *= weights.any(axis=1)
        return self._errors_from(np.where(middles > 0, 1 - other_side, other_side).T)

    def _errors_from(self, positive: Floats) -> Floats:
        """From the share of each centre's square that is predicted +1. Centres 2 and 3 mirror 0 and 1."""
        mirrored = positive[:, [2, 3, 0, 1]]
        return ((1.0 - positive) + mirrored) @ (self._shares / 2)

    @property
    def greatest_hard_lambda(self) -> float:
        """In Zhang's example, w*(λ) = w* up to this λ, which is also the most robust."""
        return min(self.q / 2, (1 - self.q) / 3)

    def hard_margin_error(self, n: float | Floats) -> Floats:
        """In Zhang's example, the expected error from n rows: it errs only on a point that it never saw."""
        q = self.q
        return np.asarray(q * (1 - q) * (q ** (n - 1) + (1 - q) ** (n - 1)))


@dataclass(frozen=True)
class Valley(Distribution):
    """x1 and x2 are independent with density ½(θ + 1)·|z|^θ on [−1, 1], and y is the sign of x1."""

    theta: float
    noise: float

    @property
    def width(self) -> int:
        return 3

    def draw(self, count: int, rng: np.random.Generator) -> Examples:
        uniform = rng.random((count, self.width))
        features = self._quantile(2 * uniform[:, :2] - 1)
        return features, ((features[:, 0] > 0) != (uniform[:, 2] < self.noise)).astype(np.int64)

    def _quantile(self, signed_share: Floats) -> Floats:
        return np.sign(signed_share) * np.abs(signed_share) ** (1 / (self.theta + 1))

    def _mass(self, z: Floats) -> Floats:
        """The probability between 0 and z, with the sign of z."""
        return np.sign(z) * np.abs(z) ** (self.theta + 1) / 2

    def _rule(self, half_count: int) -> tuple[Floats, Floats]:
        """Gauss's nodes and weights for x2, on each side of 0."""
        from scipy.special import roots_sh_jacobi

        nodes, weights = roots_sh_jacobi(half_count, self.theta + 1, self.theta + 1)
        return np.concatenate([-nodes, nodes]), np.tile(weights / weights.sum() / 2, 2)

    @cached_property
    def _curved(self) -> tuple[Floats, Floats, Floats]:
        # The steps in x1 shrink toward 0, where a good model's boundary lies.
        along = np.linspace(-1, 1, 33)
        return along * np.abs(along), *self._rule(12)

    @cached_property
    def _straight(self) -> tuple[Floats, Floats, Floats]:
        return np.array([-1.0, 0.0, 1.0]), *self._rule(64)

    @cached_property
    def nodes(self) -> Floats:
        return _lines(*self._curved[:2])

    def errors(self, scores: Floats) -> Floats:
        return self._integrate(scores, self._curved)

    def linear_errors(self, weights: Floats, intercepts: Floats) -> Floats:
        return self._integrate(weights @ _lines(*self._straight[:2]).T + intercepts[:, None], self._straight)

    def _integrate(self, scores: Floats, rule: tuple[Floats, Floats, Floats]) -> Floats:
        along, across, shares = rule
        lines = scores.reshape(len(scores), len(across), len(along))
        left, steps = along[:-1], np.diff(along)
        wrong = np.diff(self._mass(along)) * ((lines[..., :-1] > 0) != (left >= 0))
        # Only the few steps in which the sign changes need the zero found.
        at = np.nonzero((lines[..., :-1] > 0) != (lines[..., 1:] > 0))
        before, after, step = lines[..., :-1][at], lines[..., 1:][at], at[2]
        zero = self._mass(left[step] + steps[step] * before / (before - after))
        wrong[at] = np.where(
            (before > 0) != (left[step] >= 0),
            zero - self._mass(left[step]),
            self._mass(along[step + 1]) - zero,
        )
        return self.noise + (1 - 2 * self.noise) * (wrong.sum(axis=2) @ shares)


def _midpoints(count: int) -> Floats:
    return (2 * np.arange(count) + 1) / count - 1


def _lines(along: Floats, across: Floats) -> Floats:
    """The points (x1, x2) of a grid, with x1 varying fastest."""
    return np.stack(np.meshgrid(along, across), axis=-1).reshape(-1, 2)


def _positive_parts(lines: Floats) -> Floats:
    """The share of each step along the last axis in which the score, taken as linear there, is above 0."""
    before, after = lines[..., :-1], lines[..., 1:]
    total = np.abs(before) + np.abs(after)
    return (np.maximum(before, 0) + np.maximum(after, 0)) / np.where(total > 0, total, 1)
