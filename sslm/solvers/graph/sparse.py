"""The graph of many rows: each distinct row is tied to its nearest few, and they to it.

A tie's weight is exp(−(d − nearest)/σ²), where d is the squared distance and `nearest` the greater of the two
ends' least d. So the graph is symmetric, yet every row has a tie of weight 1, as a walk's steps sum to 1.

Nearest neighbours alone often leave the graph in parts, between which the full graph's walk would still find
its way. So the parts are joined by bridges, whose weights follow the same rule.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sslm.progress import Progress
from sslm.solvers import memory
from sslm.solvers.blocks import row_blocks
from sslm.solvers.distances import is_sparse, nearby_origin, shifted, squared_distances
from sslm.solvers.graph import neighbours
from sslm.solvers.graph.full import LEAST_EXPONENT
from sslm.solvers.graph.laplace import Laplacian
from sslm.solvers.graph.neighbours import FAR
from sslm.solvers.interface import Floats, Integers, Matrix

NEIGHBOURS = 10
LEAST_WEIGHT = 1e-10
"""A weaker tie is cut, as the full graph's walk would be lost before it took it."""
# Each round at least halves the number of parts among the nodes that it looks at.
_BRIDGING_ROUNDS, _BRIDGED_NODES = 8, 600


class SparseGraph:
    """Its nodes are the distinct rows, so that copies of a row cannot take up all of its ties."""

    def __init__(self, features: Matrix, seed: int, progress: Progress) -> None:
        n_rows, self.progress = features.shape[0], progress
        memory.require(
            32.0 * features.size + 1500.0 * n_rows,
            f"The graph of {n_rows:,} rows",
            "Use a sample of the rows.",
        )
        # In the order of their fingerprints, so that the order of the rows cannot sway the search.
        _, first_copies, distinct_of = np.unique(
            _fingerprints(features), return_index=True, return_inverse=True
        )
        distinct = features[first_copies].astype(float, copy=False)
        order, self.index = neighbours.build_index(distinct, seed, progress)
        self.rows = distinct[order]
        self.node_of = np.argsort(order)[distinct_of]
        # A node finds itself too.
        self.found, self.distances = self.index.nearest(self.rows, self.rows, NEIGHBOURS + 1, progress)
        self._excess = _excess_distances(self.rows, self.found, self.distances)

    def weights(self, sigma: float) -> Matrix:
        weights = self._excess.copy()
        weights.data = _weights(weights.data, sigma)
        weights.data[weights.data < LEAST_WEIGHT] = 0.0
        return weights.maximum(weights.T)

    def reach(self, sigma: float, positive: Floats) -> Floats:
        """For each labelling, the chances that each node's walk ends at a positive and a negative label."""
        weights, labeled = self.weights(sigma), self.node_of[: positive.shape[1]]
        copies = np.bincount(labeled, minlength=weights.shape[0])
        _, parts = connected_components(weights, connection="strong")
        reached = np.isin(parts, parts[labeled])
        free = np.flatnonzero(reached & (copies == 0))
        ties = weights[free]
        laplacian = Laplacian(ties[:, free], ties @ (copies > 0))
        reach = np.empty((len(positive), 2, len(copies)))
        for labels, (chance, rest) in zip(positive, reach, strict=True):
            chance[:] = np.bincount(labeled, labels, len(copies)) / np.maximum(copies, 1)
            chance[free] = laplacian.solve(ties @ chance, labels.mean(), self.progress).clip(0, 1)
            rest[:] = reached - chance
        return reach


def _excess_distances(rows: Matrix, found: Integers, distances: Floats) -> Matrix:
    """d − nearest, for the ties from each node to the others that it found, and for the bridges."""
    n_nodes = len(found)
    is_tie = (found != np.arange(n_nodes)[:, None]) & (distances < FAR)
    least = np.where(is_tie, distances, FAR).min(axis=1)
    starts, ends, lengths = np.nonzero(is_tie)[0], found[is_tie], distances[is_tie]
    for _ in range(_BRIDGING_ROUNDS):
        ties = sparse.csr_matrix((np.ones(len(starts)), (starts, ends)), (n_nodes, n_nodes))
        n_parts, parts = connected_components(ties, directed=False)
        if n_parts == 1:
            break
        bridge_starts, bridge_ends, bridge_lengths = _bridges(rows, parts)
        starts = np.append(starts, bridge_starts)
        ends = np.append(ends, bridge_ends)
        lengths = np.append(lengths, bridge_lengths)
    excess = lengths - np.maximum(least[starts], least[ends])
    return sparse.csr_matrix((np.maximum(excess, 0.0), (starts, ends)), (n_nodes, n_nodes))


def _bridges(rows: Matrix, parts: Integers) -> tuple[Integers, Integers, Floats]:
    """From some nodes of each part to the nearest of those in another: the two ends, and d."""
    nodes = _sample_of_each(parts)
    distances = squared_distances(rows[nodes], rows[nodes])
    distances[parts[nodes, None] == parts[nodes]] = FAR
    lengths = distances.min(axis=1)
    is_nearest = distances <= (1 + neighbours.TIE_SHARE) * lengths[:, None]
    return nodes, nodes[is_nearest.argmax(axis=1)], lengths


def _sample_of_each(parts: Integers) -> np.ndarray:
    """Nodes to build bridges from. Each part has the same chance, however small it is."""
    if len(parts) <= _BRIDGED_NODES:
        return np.arange(len(parts))
    chances = 1 / np.bincount(parts)[parts]
    return np.random.default_rng(0).choice(
        len(parts), _BRIDGED_NODES, replace=False, p=chances / chances.sum()
    )


def _fingerprints(features: Matrix) -> Floats:
    """A number for each row, which two rows share only if no distance could tell them apart."""
    mix = np.random.default_rng(0).normal(size=features.shape[1])
    origin = nearby_origin(features)
    if is_sparse(features):
        return np.asarray(shifted(features, origin) @ mix)
    # A product by BLAS could round two copies of a row differently.
    blocks = row_blocks(*features.shape)
    return np.concatenate([((features[block] - origin) * mix).sum(axis=1) for block in blocks])


def weighted_means(found: Integers, distances: Floats, sigmas: Floats, reach: Floats) -> Floats:
    """The mean of `reach`, which is (σ, 2, nodes), over each row's neighbours."""
    means = np.empty((len(sigmas), 2, len(found)))
    excess = distances - distances[:, :1]
    for point, sigma in enumerate(sigmas):
        weights = _weights(excess, sigma)
        totals = weights.sum(axis=1)
        for side in range(2):
            means[point, side] = np.einsum("ij,ij->i", weights, reach[point, side][found]) / totals
    return means


def _weights(excess: Floats, sigma: float) -> Floats:
    return np.exp(np.clip(excess, 0, -LEAST_EXPONENT * sigma**2) / -(sigma**2))
