"""Picks a point of a grid."""

import numpy as np

from sslm.solvers.interface import Floats

# Estimates that are equal but for the order of a sum must tie.
_TIE_DECIMALS = 10


def best_point(estimates: Floats) -> int:
    """The point with the least estimated error; the first in grid order on a tie."""
    return int(np.argmin(estimates.round(_TIE_DECIMALS)))
