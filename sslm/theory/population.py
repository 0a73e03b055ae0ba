"""w*(λ) of a finite distribution, and what Zhang's bounds make of it."""

import functools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sslm.solvers.interface import Floats, Matrix, Settings
from sslm.theory import bounds
from sslm.theory.distributions import Clusters

type Gamma = float | Literal["best"] | None
TOL = 1e-8
# Margins are found to about this, so a row on a kink must not fall to either side of it.
_DECIMALS = 9


@dataclass(frozen=True)
class Solution:
    lam: float
    weights: Floats
    margins: Floats
    """y·⟨w*(λ), x⟩ for each row."""
    probabilities: Floats
    radius: float

    @classmethod
    def of(
        cls, features: Matrix, labels: Floats, probabilities: Floats, lam: float, settings: Settings
    ) -> Solution:
        """Every probability must be above 0. With λ = 0 this is the hard margin, w*."""
        from sslm.solvers.margin import zhang

        if lam:
            weights = zhang.soft_margin(features, labels, probabilities / lam, settings)
        else:
            weights = zhang.hard_margin(features, labels, settings)
        margins, radius = labels * (features @ weights), zhang.radius(features) or 1.0
        unit = float(np.abs(margins).max()) or 1.0
        margins[np.abs(margins) < 10.0**-_DECIMALS * unit] = 0.0
        return cls(
            lam, weights, margins.round(_DECIMALS - math.ceil(math.log10(unit))), probabilities, radius
        )

    @property
    def gamma(self) -> float:
        return float(self.margins.min())

    @property
    def robustness(self) -> float:
        return self.lam * self.gamma / self.radius**2

    @property
    def useful_gamma(self) -> Gamma:
        """The separable bound where it applies, and otherwise the general one."""
        return None if self.gamma > 0 else "best"

    def distance_bound(self, n: float, delta: float) -> float:
        return float(bounds.tail(n, self.lam * delta / self.radius))

    def mean_distance_bound(self, n: int) -> float:
        return bounds.mean_ratio(n) * self.radius / self.lam

    def error_bound(self, n: float, gamma: Gamma = None) -> float:
        ratios, floors = self._choices(gamma)
        return float(np.min(bounds.tail(n, ratios) + floors, initial=1.0))

    def sample_size(self, error: float, gamma: Gamma = None) -> int | float:
        ratios, floors = self._choices(gamma)
        usable = (ratios > 0) & (floors < error)
        sizes = np.log(2 / (error - floors[usable])) / bounds.rate(ratios[usable])
        return math.ceil(sizes.min()) if usable.any() else math.inf

    @functools.cached_property
    def _steps(self) -> tuple[Floats, Floats]:
        """Between two margins a greater γ is better, so the least bound is the limit just below one."""
        gammas, position = np.unique(self.margins, return_inverse=True)
        return gammas, np.append(0.0, np.bincount(position, self.probabilities).cumsum()[:-1])

    def _choices(self, gamma: Gamma) -> tuple[Floats, Floats]:
        """λγ/M² and P(y·⟨w*(λ), x⟩ ≤ γ), for each γ that is worth trying."""
        if gamma is None:
            gammas, floors = np.array([self.gamma]), np.zeros(1)
        elif isinstance(gamma, str):
            gammas, floors = self._steps
        else:
            gammas, floors = np.array([gamma]), self.probabilities[self.margins <= gamma].sum(keepdims=True)
        return self.lam * gammas / self.radius**2, floors


@functools.cache
def of_clusters(clusters: Clusters, lam: float) -> Solution:
    products, probabilities = clusters.support()
    return Solution.of(
        products, np.ones(len(products)), probabilities, lam, Settings(strategy="exact", tol=TOL)
    )


def behind_bounds(clusters: Clusters, lam: float) -> Solution:
    """The solution whose bounds hold for w_n(λ). λ = 0 is for Zhang's example only: there the hard margin
    errs only where every w_n(λ) errs at least as much, so it shares the best of their bounds."""
    return of_clusters(clusters, lam or clusters.greatest_hard_lambda)
