"""The expert that spreads labels along a graph of nearest neighbours.

It is a Gaussian process whose kernel is the squared inverse of the graph's Laplacian (Zhou and Belkin
2011). Only the labelled rows' columns of that kernel are computed, so the graph can be large.
"""

import numpy as np
from scipy import sparse

from sslm.auto import constants
from sslm.auto.embedding import Spectrum
from sslm.auto.experts import Expert
from sslm.auto.geometry import edge_weights, nearest
from sslm.auto.model import Neighbours
from sslm.auto.views import inverse
from sslm.solvers.blocks import row_blocks
from sslm.solvers.interface import Floats


def diffusion(points: Floats, targets: Floats, spectrum: Spectrum) -> Expert:
    """`targets` holds the first points' labels, one-hot."""
    variances = spectrum.variances.clip(1e-3 * spectrum.variances[0])
    projection = spectrum.axes * (variances / variances[0]) ** -constants.GRAPH_WHITENING
    nodes = points @ projection
    count = min(constants.GRAPH_NEIGHBOURS, len(nodes) - 1)
    edges = _edges(nodes, count)
    scale = edges.sum(axis=1) ** -0.5
    adjacency = sparse.csr_array(edges * scale * scale[:, None], dtype=np.float32)

    # The constant function would swamp the kernel, so it is left to the intercept.
    constant = 1 / scale / np.linalg.norm(1 / scale)
    sources = np.eye(len(nodes), len(targets)) - np.outer(constant, constant[: len(targets)])
    features = _spread(adjacency, sources * scale[: len(targets)])
    kernel = features.T @ features
    variance = kernel.diagonal().mean()
    precision = inverse(kernel / variance + constants.INTERCEPT_VARIANCE, constants.GRAPH_RIDGE)
    centred = targets - targets.mean(axis=0)
    coefficients = precision @ centred
    values = scale[:, None] * _spread(adjacency, features @ coefficients / variance)
    values += constants.INTERCEPT_VARIANCE * coefficients.sum(axis=0)
    held_out = centred - coefficients / precision.diagonal()[:, None]
    return Expert(Neighbours(projection, nodes, values, count, constants.GRAPH_SHARPNESS), held_out)


def _edges(nodes: Floats, count: int) -> sparse.csr_array:
    # A node's nearest is itself, or a copy that serves as well.
    positions, squares = nearest(nodes, nodes, count + 1)
    weights = edge_weights(squares[:, 1:], constants.GRAPH_SHARPNESS)
    starts = np.arange(len(nodes) + 1) * count
    edges = sparse.csr_array((weights.ravel(), positions[:, 1:].ravel(), starts), (len(nodes), len(nodes)))
    return edges + edges.T


def _spread(adjacency: sparse.csr_array, sources: Floats) -> Floats:
    """Nearly ((1 + decay) · I − adjacency)⁻¹ @ sources, by Polyak's heavy-ball steps.

    A fixed number of steps is a symmetric linear map, so the kernel is valid however far they get.
    """
    low, high = constants.GRAPH_DECAY**0.5, (2 + constants.GRAPH_DECAY) ** 0.5
    rate, momentum = 4 / (high + low) ** 2, ((high - low) / (high + low)) ** 2
    laplacian = (1 + constants.GRAPH_DECAY) * sparse.eye_array(len(sources), dtype=np.float32) - adjacency
    result = np.empty(sources.shape)
    for columns in row_blocks(sources.shape[1], len(sources), least_rows=32):
        wanted = np.ascontiguousarray(sources[:, columns], np.float32)
        solution, velocity = np.zeros_like(wanted), np.zeros_like(wanted)
        for _ in range(constants.GRAPH_STEPS):
            velocity *= momentum
            velocity += rate * (wanted - laplacian @ solution)
            solution += velocity
        result[:, columns] = solution
    return result
