"""Minimises a convex, piecewise quadratic function that falls at 0, by Newton's rule in a bracket."""

from sslm.solvers.compiling import inner

LINE_STEPS = 40


@inner
def next_length(
    low: float, high: float, length: float, slope: float, curvature: float
) -> tuple[float, float, float]:
    """From the derivatives at `length`: the bracket's new ends, and the length to try. An open end is 0."""
    if slope < 0.0:
        low = length
    else:
        high = length
    if curvature > 0.0:
        following = length - slope / curvature
        if low < following < 16.0 * length and (high == 0.0 or following < high):
            return low, high, following
    if high == 0.0:
        return low, high, 4.0 * low
    return low, high, (low * high) ** 0.5 if low else high / 8.0
