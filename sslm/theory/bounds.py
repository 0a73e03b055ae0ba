"""Zhang's bounds as formulas. Both are 2·exp(−n·rate(ρ)), for a ρ of their own. Nothing is fitted here."""

import numpy as np
from numpy.typing import ArrayLike

from sslm.solvers.interface import Floats


def rate(ratio: ArrayLike) -> Floats:
    """ρ²/(8·(4 + ρ)): ρ is λδ/M in the bound on the distance, and λγ/M² in the bound on the error."""
    ratio = np.maximum(ratio, 0.0)
    return ratio**2 / (8 * (4 + ratio))


def tail(n: ArrayLike, ratio: ArrayLike) -> Floats:
    """The bound, or 1 where it says nothing."""
    return np.minimum(2 * np.exp(-np.asarray(n, float) * rate(ratio)), 1.0)


def mean_ratio(n: int) -> float:
    """The integral of `tail` over ρ, which bounds the mean of λ·‖w_n(λ) − w*(λ)‖/M."""
    exponents = np.linspace(np.log(2), 50, 4001)
    # The ρ at which n·rate(ρ) reaches each exponent.
    ratios = 4 * (exponents + np.sqrt(exponents * (exponents + 2 * n))) / n
    return float(ratios[0] + np.trapezoid(2 * np.exp(-exponents), ratios))
