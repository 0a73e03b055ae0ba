"""What `auto` keeps of a fit, and how that predicts. In every array of scores, classes are the last axis."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sslm.auto.embedding import Embedding
from sslm.auto.geometry import edge_weights, gaussians, isolation, nearest, softmax
from sslm.solvers.blocks import row_blocks
from sslm.solvers.distances import squared_distances
from sslm.solvers.interface import Floats, Matrix

_EMBEDDED_VALUES = 1 << 21
_CACHED_VALUES = 1 << 16


@dataclass(frozen=True)
class Weights:
    """Scores that are linear in a row, its embedding and its nearness to the landmarks.

    A part that is None counts for nothing.
    """

    intercept: Floats
    row: Floats | None = None
    """For the encoded columns."""
    point: Floats | None = None
    """For the embedded coordinates."""
    kernel: Floats | None = None
    """For the Gaussian weights, as (widths, landmarks, classes)."""
    isolation: Floats | None = None


@dataclass(frozen=True)
class Trees:
    """Decision trees on embedded rows, whose scores add up. The nodes of all trees are numbered as one."""

    roots: NDArray[np.int32]
    columns: NDArray[np.int32]
    """The column that each node tests, or -1 at a leaf."""
    thresholds: Floats
    children: NDArray[np.int32]
    """Where a value at or below the threshold goes, and where one above it goes."""
    values: NDArray[np.float32]

    def scores(self, points: Floats) -> Floats:
        scores = np.empty((len(points), self.values.shape[1]))
        for block in row_blocks(len(points), len(self.roots), _CACHED_VALUES, least_rows=1):
            # The trees were grown on single precision.
            leaves = self._leaves(np.ascontiguousarray(points[block], np.float32))
            scores[block] = self.values.take(leaves, axis=0).sum(axis=0, dtype=float)
        return scores

    def _leaves(self, points: NDArray[np.float32]) -> NDArray[np.intp]:
        """Walk every row down every tree at once. The result is (trees, rows)."""
        leaves = np.repeat(self.roots.astype(np.intp), len(points))
        row_starts = np.tile(np.arange(len(points)) * points.shape[1], len(self.roots))
        walking = np.flatnonzero(self.columns[leaves] >= 0)
        while len(walking):
            nodes = leaves[walking]
            above = points.take(row_starts[walking] + self.columns[nodes]) > self.thresholds[nodes]
            children = self.children.take(2 * nodes + above).astype(np.intp)
            if (children <= nodes).any():
                raise ValueError("a tree leads back to an earlier node")
            leaves[walking] = children
            walking = walking[self.columns[children] >= 0]
        return leaves.reshape(len(self.roots), -1)


@dataclass(frozen=True)
class Neighbours:
    """Scores that are a weighted mean over the nearest nodes of a graph."""

    projection: Floats
    """From embedded rows to the space of the nodes."""
    nodes: Floats
    values: Floats
    count: int
    sharpness: float

    def scores(self, points: Floats) -> Floats:
        positions, squares = nearest(points @ self.projection, self.nodes, self.count)
        return np.einsum("ij,ijk->ik", edge_weights(squares, self.sharpness), self.values[positions])


@dataclass(frozen=True)
class AutoModel:
    """A softmax of the summed scores of its parts."""

    embedding: Embedding
    landmarks: Floats
    isolation_floor: float
    weights: Weights
    parts: tuple[Trees | Neighbours, ...] = ()

    def probabilities(self, rows: Matrix) -> Floats:
        """Each encoded row's probability of each class."""
        return softmax(self.scores(rows))

    def scores(self, rows: Matrix) -> Floats:
        scores = np.tile(self.weights.intercept, (rows.shape[0], 1))
        if self.weights.row is not None:
            scores += rows @ self.weights.row
        width = self.landmarks.shape[1] + scores.shape[1]
        for block in row_blocks(len(scores), width, _EMBEDDED_VALUES):
            points = self.embedding.points(rows[block])
            self._add_weighted(points, scores[block])
            for part in self.parts:
                scores[block] += part.scores(points)
        return scores

    def _add_weighted(self, points: Floats, scores: Floats) -> None:
        weights = self.weights
        if weights.point is not None:
            scores += points @ weights.point
        if weights.kernel is None:
            return
        for block in row_blocks(len(points), len(self.landmarks), _CACHED_VALUES, least_rows=128):
            squares = squared_distances(points[block], self.landmarks)
            if weights.isolation is not None:
                scores[block] += isolation(squares, self.isolation_floor)[:, None] * weights.isolation
            for coefficients, kernel in zip(weights.kernel, gaussians(squares), strict=False):
                scores[block] += kernel @ coefficients
