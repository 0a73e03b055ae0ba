"""What a fit on a graph keeps, to score new rows by P(+1) − P(−1). Each array's first axis runs over σ."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from sslm.solvers.blocks import row_blocks
from sslm.solvers.distances import squared_distances
from sslm.solvers.graph import full
from sslm.solvers.interface import Floats, Matrix

if TYPE_CHECKING:
    from sslm.solvers.graph.neighbours import NeighbourIndex

# A search has a cost for each bucket, which only many queries at once repay.
_NEIGHBOURS_AT_ONCE = 1 << 22
# Log odds past this grow only as their logarithm. Otherwise several classes could round to the same score.
_STEEP_LOG_ODDS = 2.0
_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class GraphModel:
    rows: Matrix
    sigmas: Floats
    reach: Floats
    """(σ, 2, rows): the chance that a walk from each row ends at a positive, and a negative, label."""
    class_weights: Floats
    """(σ, 2): a factor for each of those two chances."""
    share: float
    """The positive class's."""
    index: NeighbourIndex | None = None
    """With this, a row is scored from its nearest `n_neighbours` alone."""
    n_neighbours: int = 0
    calibration: Floats | None = None
    """(σ, 2): the slope and intercept of the log odds, as a line in the chance of a positive label."""

    def scores(self, features: Matrix) -> Floats:
        reach = np.empty((len(self.sigmas), 2, features.shape[0]))
        if self.index is None:
            for block in row_blocks(features.shape[0], self.rows.shape[0]):
                distances = squared_distances(features[block], self.rows)
                reach[:, :, block] = full.weighted_means(distances, self.sigmas, self.reach)
            return self.scores_from(reach)
        from sslm.solvers.graph import sparse  # A fit to few rows never loads scipy's graphs.

        for block in row_blocks(features.shape[0], self.n_neighbours, _NEIGHBOURS_AT_ONCE):
            nearest = self.index.nearest(self.rows, features[block], self.n_neighbours)
            reach[:, :, block] = sparse.weighted_means(*nearest, self.sigmas, self.reach)
        return self.scores_from(reach)

    def scores_from(self, reach: Floats) -> Floats:
        """Weigh the two classes' chances; a walk that reaches no label counts as the class shares."""
        found = reach.sum(axis=1).clip(0, 1)
        positive, negative = (reach * self.class_weights[:, :, None]).transpose(1, 0, 2)
        total = np.maximum(positive + negative, _TINY)
        if self.calibration is None:
            contrast = (positive - negative) / total
        else:
            slopes, intercepts = self.calibration.T[:, :, None]
            log_odds = slopes * (positive / total) + intercepts
            contrast = np.tanh(_STEEP_LOG_ODDS * np.arcsinh(log_odds / _STEEP_LOG_ODDS) / 2)
        return found * contrast + (1 - found) * (2 * self.share - 1)

    def select(self, point: int) -> GraphModel:
        keep = [point]
        return replace(
            self,
            sigmas=self.sigmas[keep],
            reach=self.reach[keep],
            class_weights=self.class_weights[keep],
            calibration=None if self.calibration is None else self.calibration[keep],
        )


@dataclass(frozen=True)
class BlendedModel:
    """A weighted mean of the full graph's scores and the neighbour graph's."""

    full: GraphModel
    neighbours: GraphModel
    weight: float
    """The neighbour graph's."""

    def scores(self, features: Matrix) -> Floats:
        return self.blend(self.full.scores(features), self.neighbours.scores(features))

    def blend(self, full_scores: Floats, neighbour_scores: Floats) -> Floats:
        return (1 - self.weight) * full_scores + self.weight * neighbour_scores

    def select(self, point: int) -> BlendedModel:
        return BlendedModel(self.full.select(point), self.neighbours.select(point), self.weight)
