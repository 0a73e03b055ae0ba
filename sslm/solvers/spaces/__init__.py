"""Training rows under a kernel. A space picks the QP solver that suits its rows, and turns θ into models.

docs/scale.md lists the choices.
"""

from sslm.solvers.interface import Matrix, Settings
from sslm.solvers.spaces.base import DEFAULT_TOL, Costs, Space
from sslm.solvers.spaces.gaussian import gaussian_space
from sslm.solvers.spaces.linear import LinearSpace

__all__ = ["DEFAULT_TOL", "Costs", "Space", "space_for"]


def space_for(
    features: Matrix, settings: Settings, n_fitted: int | None = None, costs: Costs | None = None
) -> Space:
    """`n_fitted` is given by a supervised method: its QPs cover only that many rows.

    `costs` tell what can be simplified without harm. Given none, nothing is.
    """
    build = LinearSpace if settings.kernel == "linear" else gaussian_space
    return build(features, settings, n_fitted, costs)
