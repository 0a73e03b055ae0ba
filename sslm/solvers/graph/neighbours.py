"""Approximate nearest neighbours: rows are grouped into buckets, and a query reads the nearest few buckets.

With about √n buckets of √n rows, a search from every row takes time in n^1.5, whatever the number of columns.
This is the "inverted file" index of the literature.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sslm.solvers.blocks import row_blocks
from sslm.solvers.compiling import larger, lean, span
from sslm.solvers.distances import is_sparse, nearby_origin, products, shifted, squared_norms
from sslm.solvers.interface import Floats, Integers, Matrix

PROBES = 10
FAR = 1e300
"""Stands for infinity, which compiled code must not see."""

_LEAST_BUCKET = 64
_SAMPLE_ROWS_A_BUCKET = 16
# Rounding must not choose between rows that are equally near, as it would differently for shifted columns.
TIE_SHARE = 1e-6
# Rows with fewer nonzero entries than this share, such as counts of words, are mostly far apart.
_MOSTLY_ZERO = 0.1
# A block of queries has this many distances, which stay in the cache, and takes at most so many products.
_BLOCK_PAIRS, _BLOCK_PRODUCTS = 1 << 17, 1 << 30
# So many rows are ruled out at a time.
_STRIDE = 32


@dataclass(frozen=True)
class NeighbourIndex:
    """Bucket b holds rows `starts[b]` to `starts[b + 1]`, which lie around `centers[b]`."""

    centers: Matrix
    starts: Integers
    probes: int
    """How many buckets a query reads."""
    tie_share: float = 0.0
    """Of two rows whose distances differ by less than this share, the first counts as the nearer."""

    def nearest(
        self, rows: Matrix, queries: Matrix, k: int, progress: Callable[[str], None] | None = None
    ) -> tuple[Integers, Floats]:
        """For each query, the k nearest of `rows` that the search finds, and their squared distances.

        The nearest comes first. A place that stays empty holds row 0, at a distance of FAR.
        """
        n_buckets = len(self.starts) - 1
        probed = _nearest_of(self.centers, queries, self.probes, self.tie_share).ravel()
        # numpy sorts 16-bit numbers in linear time.
        by_bucket = np.argsort(probed.astype(np.uint16), kind="stable") // self.probes
        ends = np.cumsum(np.bincount(probed, minlength=n_buckets))
        search = _Search(queries, k, self.tie_share)
        for bucket, asking in enumerate(np.split(by_bucket, ends[:-1])):
            if progress:
                progress(f"finding neighbours in bucket {bucket + 1:,} of {n_buckets:,}")
            if len(asking):
                start, stop = self.starts[bucket : bucket + 2]
                search.offer(rows[start:stop], start, asking)
        return search.found, search.distances


def build_index(
    features: Matrix, seed: int, progress: Callable[[str], None]
) -> tuple[Integers, NeighbourIndex]:
    """An order of the rows, and the index of the rows in that order: two steps of k-means."""
    n_rows, rng = features.shape[0], np.random.default_rng(seed)
    size = max(math.isqrt(n_rows), _LEAST_BUCKET)
    count = max(n_rows // size, 1)
    progress(f"grouping {n_rows:,} rows")
    sample = features[rng.choice(n_rows, min(_SAMPLE_ROWS_A_BUCKET * count, n_rows), replace=False)]
    mostly_zero = (sample != 0).sum() < _MOSTLY_ZERO * math.prod(sample.shape)
    _, groups = np.unique(_nearest_of(sample[:count], sample, 1)[:, 0], return_inverse=True)
    nearest, second = _nearest_of(_centers(sample, groups, mostly_zero), features, 2).T
    # A large bucket is cut up, and sorting by the next nearest centre keeps each piece together.
    order = np.argsort(nearest * count + second, kind="stable")
    sizes = np.bincount(nearest)
    pieces = [
        np.linspace(end - own_size, end, 1 + own_size // (2 * size), endpoint=False)
        for own_size, end in zip(sizes, np.cumsum(sizes), strict=True)
        if own_size
    ]
    starts = np.append(np.concatenate(pieces).astype(np.int64), n_rows)
    n_buckets = len(starts) - 1
    bucket_of = np.empty(n_rows, np.int64)
    bucket_of[order] = np.repeat(np.arange(n_buckets), np.diff(starts))
    probes = min(PROBES, features.shape[1] + 2, n_buckets)
    return order, NeighbourIndex(_centers(features, bucket_of, mostly_zero), starts, probes, TIE_SHARE)


def _centers(features: Matrix, groups: Integers, mostly_zero: bool) -> Matrix:
    averaging = sparse.csr_matrix((1 / np.bincount(groups)[groups], (groups, np.arange(len(groups)))))
    if is_sparse(features):
        blocks = row_blocks(averaging.shape[0], len(groups), least_rows=32)
        means = sparse.vstack([averaging[block] @ features for block in blocks], format="csr")
    else:
        means = averaging.tocsc() @ features
    if not mostly_zero:
        return means
    # The mean of many such rows is short, and so would be the nearest centre to everything.
    stretches = averaging @ _squared_norms(features) / np.maximum(_squared_norms(means), 1 / FAR)
    return sparse.diags(np.sqrt(stretches), format="csr") @ means


def _squared_norms(features: Matrix) -> Floats:
    """In blocks, which saves a copy of all the sparse rows."""
    return np.concatenate([squared_norms(features[block]) for block in row_blocks(features.shape[0], 16)])


def _nearest_of(rows: Matrix, queries: Matrix, k: int, tie_share: float = TIE_SHARE) -> Integers:
    search = _Search(queries, k, tie_share)
    search.offer(rows, 0, np.arange(queries.shape[0]))
    return search.found


class _Search:
    """The k nearest rows that each query has been offered so far."""

    def __init__(self, queries: Matrix, k: int, tie_share: float) -> None:
        self.queries, self.tie_share = queries, tie_share
        self.found = np.zeros((queries.shape[0], k), np.int64)
        self.distances = np.full((queries.shape[0], k), FAR)

    def offer(self, rows: Matrix, first: int, asking: Integers) -> None:
        """Let these rows, numbered from `first`, compete for places among the asking queries' nearest."""
        origin = nearby_origin(rows)
        rows = shifted(rows, origin)
        norms = squared_norms(rows)
        block_pairs = min(_BLOCK_PAIRS, _BLOCK_PRODUCTS * len(norms) // max(rows.size, 1))
        if is_sparse(rows):
            rows = rows.tocsc()  # Each product would convert them again.
        for block in row_blocks(len(asking), len(norms), block_pairs, least_rows=16):
            numbers = asking[block]
            queries = shifted(self.queries[numbers], origin)
            # `squared_distances` would write out every distance, of which nearly all are never needed.
            terms = products(queries, rows), squared_norms(queries), norms
            _keep_nearest(*terms, numbers, first, 1 - self.tie_share, self.found, self.distances)


@lean
def _keep_nearest(
    products: Floats,
    query_norms: Floats,
    norms: Floats,
    asking: Integers,
    first: int,
    to_beat: float,
    found: Integers,
    distances: Floats,
) -> None:
    """A row takes another's place if its distance is under `to_beat` times the other's."""
    for i in range(len(asking)):
        row, best, places = products[i], distances[asking[i]], found[asking[i]]
        for start in range(0, len(norms), _STRIDE):
            # Most strides hold no row that is near enough, which vector instructions find out quickly.
            stop = min(start + _STRIDE, len(norms))
            closeness = -FAR
            for j in span(start, stop):
                closeness = larger(closeness, 2.0 * row[j] - norms[j])
            if query_norms[i] - closeness >= best[-1]:
                continue
            for j in span(start, stop):
                distance = max(query_norms[i] + norms[j] - 2.0 * row[j], 0.0)
                place = len(best) - 1
                if distance < to_beat * best[place]:
                    while place and distance < to_beat * best[place - 1]:
                        best[place], places[place] = best[place - 1], places[place - 1]
                        place -= 1
                    best[place], places[place] = distance, first + np.int64(j)
