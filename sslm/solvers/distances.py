"""Inner products and distances between rows, dense or sparse. Importing this loads no numba."""

import functools
import operator
from collections.abc import Sequence

import numpy as np

from sslm.solvers.interface import Floats, Integers, Matrix

# Multiplications in one BLAS call, during which Ctrl-C is not heard.
_LONGEST_CALL = 1 << 33
# A column is far from zero if its median, in a sample of rows, is this many standard deviations away.
_FAR_SPREADS = 4
_SAMPLE_ROWS = 256
# Squares of smaller entries round to well within any tolerance.
_HARMLESS_ENTRY = 100.0
_TINY = 1e-12


def is_sparse(features: Matrix) -> bool:
    return not isinstance(features, np.ndarray)


def is_wide(features: Matrix) -> bool:
    """Given one array on both sides, numpy computes half of a product and mirrors it. Is that a gain?"""
    return bool(features.shape[0] < 12 * features.shape[1])


def dense(features: Matrix) -> Floats:
    return np.asarray(features.toarray() if is_sparse(features) else features, float)


def row_range(features: Matrix, rows: slice) -> Matrix:
    """features[rows], without a copy. scipy's own slicing takes four times as long as a product does."""
    if not is_sparse(features):
        return features[rows]
    if rows.stop - rows.start == features.shape[0]:
        return features
    starts = features.indptr[rows.start : rows.stop + 1]
    entries = slice(starts[0], starts[-1])
    shape = len(starts) - 1, features.shape[1]
    return type(features)((features.data[entries], features.indices[entries], starts - starts[0]), shape)


def stacked(parts: Sequence[Matrix]) -> Matrix:
    """The parts' rows, one part after another. They are sparse if the first part is."""
    if not is_sparse(parts[0]):
        return np.vstack(parts)
    from scipy import sparse

    return sparse.vstack([sparse.csr_matrix(part) for part in parts], format="csr")


def distinct_rows(rows: Matrix) -> tuple[Integers, Integers]:
    """Where each distinct row first stands, and each row's place among those, quicker than np.unique."""
    if is_sparse(rows):
        spans = map(slice, rows.indptr[:-1], rows.indptr[1:], strict=True)
        keys = [rows.indices[span].tobytes() + rows.data[span].tobytes() for span in spans]
    else:
        keys = np.ascontiguousarray(rows).view(f"V{rows[:1].nbytes}").ravel().tolist()
    place_of = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    places = np.fromiter(map(place_of.get, keys), np.int64, len(keys))
    # Places are handed out in order, so a row is new where its place is the greatest yet.
    return np.maximum.accumulate(places).searchsorted(np.arange(len(place_of))), places


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Dense rows scaled to length 1. Zeros stay zeros."""
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + _TINY)


def squared_norms(features: Matrix) -> Floats:
    if is_sparse(features):
        return np.asarray(features.multiply(features).sum(axis=1), float).ravel()
    return np.einsum("ij,ij->i", features, features)


def products(rows: Matrix, columns: Matrix) -> Floats:
    """The linear kernel, as a dense (rows, columns) array."""
    width = rows.shape[1]
    step = max(_LONGEST_CALL // max(rows.shape[0] * columns.shape[0], 1), 256)
    if width > step and not (is_sparse(rows) or is_sparse(columns)):
        parts = (slice(start, start + step) for start in range(0, width, step))
        return functools.reduce(operator.iadd, (products(rows[:, part], columns[:, part]) for part in parts))
    return np.ascontiguousarray(dense(rows @ columns.T))


def far_origin(features: Matrix) -> Floats:
    """A typical value of each column that lies far from zero for its spread, and 0 for the others."""
    sample = features[:: features.shape[0] // _SAMPLE_ROWS + 1]
    columns = np.arange(features.shape[1])
    if is_sparse(sample):
        columns = np.flatnonzero(2 * sample.getnnz(axis=0) > sample.shape[0])
        sample = dense(sample[:, columns])
    # Unlike the mean, the median of a constant column is exactly that constant.
    middles = np.median(sample, axis=0)
    origin = np.zeros(features.shape[1])
    origin[columns] = np.where(np.abs(middles) > _FAR_SPREADS * (sample - middles).std(axis=0), middles, 0.0)
    return origin


def shifted(features: Matrix, origin: Floats) -> Matrix:
    """features − origin. Sparse rows stay sparse, where the origin is."""
    if not origin.any():
        return features
    if not is_sparse(features):
        return features - origin
    columns = np.flatnonzero(origin)
    n_rows = features.shape[0]
    entries = np.tile(origin[columns], n_rows), np.tile(columns, n_rows), np.arange(n_rows + 1) * len(columns)
    return features - type(features)(entries, features.shape)


def nearby_origin(features: Matrix) -> Floats:
    """Where to measure distances from, since ‖s‖² − 2⟨s,t⟩ + ‖t‖² loses its digits far from the origin."""
    if not is_sparse(features):
        return np.asarray(features[0], float)
    if np.abs(features.data).max(initial=0) < _HARMLESS_ENTRY:
        return np.zeros(features.shape[1])
    return far_origin(features)


def near_origin(rows: Matrix, columns: Matrix) -> tuple[Matrix, Matrix]:
    """Both sets of rows, measured from the second's `nearby_origin`."""
    if not columns.shape[0]:
        return rows, columns
    would_fill_rows = is_sparse(rows) and not is_sparse(columns)
    origin = far_origin(columns) if would_fill_rows else nearby_origin(columns)
    moved = shifted(columns, origin)
    if rows is columns and is_wide(rows):
        return moved, moved
    return shifted(rows, origin), moved


def squared_distances(rows: Matrix, columns: Matrix) -> Floats:
    rows, columns = near_origin(rows, columns)
    distances = products(rows * -2.0, columns)
    distances += squared_norms(rows)[:, None]
    distances += squared_norms(columns)
    return np.maximum(distances, 0.0, out=distances)
