"""Which texts or vectors are alike: by their topics, and by their nearest neighbours. No label is used."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sslm.auto.text_model import nearness
from sslm.features.sentences import Vectors
from sslm.solvers.blocks import row_blocks
from sslm.solvers.distances import is_sparse, products, unit_rows
from sslm.solvers.interface import Integers

_NEIGHBOURS = 15
_NEIGHBOUR_TOPICS = 128
"""Among words, fainter topics add more noise than meaning to who is a neighbour."""
_SPREAD_STEPS, _SPREAD_DECAY = 15, 0.9
_RIDGE_A_ROW = {"words": 0.001, "vectors": 0.003}
_GRAPH_WEIGHT = {"words": 0.2, "vectors": 0.5}
"""Neighbours mean more among an encoder's vectors than among bags of words."""
_TINY = 1e-9


class Kernel(NamedTuple):
    among: Vectors
    """Between the chosen rows."""
    sums: Callable[[Vectors], Vectors]
    """From weights of the chosen rows to each row's weighted sum of its likeness to them."""


class Geometry:
    """Values on the rows are arrays of (anything, rows), so that many labellings go through one product."""

    def __init__(self, rows: Any, topics: Vectors) -> None:
        self.rows, self.n_rows = rows, rows.shape[0]
        kind = "words" if is_sparse(rows) else "vectors"
        points = unit_rows(topics)
        variances, axes = np.linalg.eigh(points.T @ points)
        variances, principal = variances.clip(0), points @ axes
        self._broad = unit_rows(principal * np.sqrt(variances))
        self._basis = principal / np.sqrt(variances + _RIDGE_A_ROW[kind] * self.n_rows)
        self._leverage = np.vecdot(self._basis, self._basis)
        links = _links(unit_rows(topics[:, :_NEIGHBOUR_TOPICS]) if kind == "words" else points)
        degrees = np.asarray(links.sum(axis=1)).ravel() + _TINY
        self._averaging = sparse.diags(1 / degrees) @ links
        self._spreading = sparse.diags(degrees**-0.5) @ links @ sparse.diags(degrees**-0.5)
        self._graph_weight = _GRAPH_WEIGHT[kind]

    def kernel(self, positions: Integers) -> Kernel:
        """How alike some rows are to the others, in all their words or numbers."""
        if is_sparse(self.rows):
            chosen = self.rows[positions]
            among = products(chosen, chosen).astype(np.float32)
            return Kernel(among, lambda weights: (self.rows @ (chosen.T @ weights.T)).T)
        points = unit_rows(self.rows - self.rows.mean(axis=0))
        to_all = nearness(points[positions], points)
        return Kernel(to_all[:, positions], lambda weights: weights @ to_all)

    def by_topics(self, values: Vectors) -> Vectors:
        """Each row's sum of the values of the rows that share its leading topics."""
        return (values @ self._broad) @ self._broad.T

    def spread(self, values: Vectors) -> Vectors:
        """Let values flow from neighbour to neighbour, fading as they go."""
        sources = flow = np.ascontiguousarray(values.T)
        for _ in range(_SPREAD_STEPS):
            flow = sources + _SPREAD_DECAY * (self._spreading @ flow)
        return np.ascontiguousarray((self._spreading @ flow).T)

    def from_others(self, values: Vectors) -> Vectors:
        """Predict each row's value from the other rows', by ridge regression and by its neighbours."""
        flat = values.reshape(-1, self.n_rows)
        flat = flat - flat.mean(axis=1, keepdims=True)
        regression = ((flat @ self._basis) @ self._basis.T - self._leverage * flat) / (1 - self._leverage)
        predicted = (1 - self._graph_weight) * standardized(regression)
        predicted += self._graph_weight * standardized((self._averaging @ flat.T).T)
        return standardized(predicted).reshape(values.shape)


def standardized(values: Vectors) -> Vectors:
    """With mean 0 and variance 1 over the rows."""
    centred = np.subtract(values, values.mean(axis=-1, keepdims=True), order="C")
    centred /= np.sqrt(np.vecdot(centred, centred)[..., None] / values.shape[-1]) + _TINY
    return centred


def _links(points: Vectors) -> Any:
    """A symmetric graph that joins each row to its nearest neighbours, more strongly the nearer they are."""
    n_rows = len(points)
    count = min(_NEIGHBOURS, n_rows // 4 + 1, n_rows - 1)
    neighbours, cosines = np.empty((n_rows, count), np.intp), np.empty((n_rows, count), np.float32)
    for block in row_blocks(n_rows, n_rows):
        alike = points[block] @ points.T
        np.fill_diagonal(alike[:, block], -np.inf)
        neighbours[block] = np.argpartition(alike, -count, axis=1)[:, -count:]
        cosines[block] = np.take_along_axis(alike, neighbours[block], axis=1)
    starts = np.arange(n_rows + 1) * count
    links = sparse.csr_matrix((cosines.clip(0).ravel() ** 2, neighbours.ravel(), starts), (n_rows, n_rows))
    return links + links.T
