"""Chooses the rows to label next: some at random, some to settle doubt, some to find new classes."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sslm.solvers.distances import squared_distances
from sslm.solvers.interface import Floats, Integers

_POOL_ROWS = 5000
"""Rows are chosen from a sample, since the most doubtful few of a million would all be freaks."""
_CANDIDATES = 500
_MOST_TAKEN = 1000
_MOST_PLANNED = 100
"""Beyond this many picks the plan says little, and rows go by their doubt alone."""
_NARROWNESS = 2
"""Of the Gaussian kernel, for points whose mean squared distance is 1."""
_NOISE = 0.3
_LEAST_EXPLORING = 0.1
_RANDOM_SHARES = (0.25, 0.6)
_RANDOM_SHARE_PER_VARIANCE = 2.6
"""With this share of 120 labels, times error * (1 - error), a 90% interval is a little under 0.2 wide."""


@dataclass(frozen=True)
class Queue:
    """Distinct rows without a label, by their positions in the table."""

    shuffled: Integers
    by_doubt: Integers
    doubts: Floats
    """Of the first rows of `by_doubt`."""
    doubtful_points: Floats
    remote: Integers
    """A sample of the rows that favours those far from every taken row, as k-means++ does."""
    remote_points: Floats
    remote_weights: Floats
    taken_points: Floats
    exploring: float
    """The share of the picks that look for new classes."""

    def batch(self, count: int, n_random: int) -> tuple[Integers, NDArray[np.bool_]]:
        """Some rows, and which of them were drawn at random."""
        drawn = self.shuffled[:n_random]
        picks = self.first(count)
        rows = np.concatenate([drawn, picks[~np.isin(picks, drawn)]])[:count]
        return rows, np.arange(len(rows)) < len(drawn)

    def first(self, count: int) -> Integers:
        """The rows most worth labelling, best first."""
        planned = min(count, _MOST_PLANNED)
        n_exploring = round(self.exploring * planned)
        exploring = self.remote[
            _covering(self.remote_points, self.remote_weights, self.taken_points, n_exploring)
        ]
        n_settling = planned - n_exploring
        settling = self.by_doubt[_settling(self.doubtful_points, self.doubts, self.taken_points, n_settling)]
        # The two kinds take turns, so that any first part of the list holds its share of each.
        turns = np.concatenate(
            [np.linspace(0, 1, len(settling)), np.linspace(1, 0, len(exploring), False)[::-1]]
        )
        picks = np.concatenate([settling, exploring])[np.argsort(turns, kind="stable")]
        ranked = dict.fromkeys([*picks.tolist(), *self.by_doubt[:count].tolist()])
        return np.array(list(ranked)[:count], np.int64)


def make_queue(
    points: Callable[[Integers], Floats],
    classes: Integers,
    doubts: Floats | None,
    seed: int,
    listed: Integers | None = None,
    least_rows: int = 0,
) -> Queue:
    """`doubts` are the rows' chances of being wrong, if there is a model yet. `listed` rows await a label."""
    taken = classes >= 0
    if listed is not None:
        taken[listed] = True
    rng = np.random.default_rng([seed, int(taken.sum())])
    pool = rng.permutation(np.flatnonzero(~taken))[: max(_POOL_ROWS, 2 * least_rows)]
    known = rng.permutation(np.flatnonzero(taken))[:_MOST_TAKEN]
    taken_points, pool_points = np.split(points(np.concatenate([known, pool])), [len(known)])
    distinct = _first_copies(taken_points, pool_points)
    pool, pool_points = pool[distinct], pool_points[distinct]

    pool_doubts = np.ones(len(pool)) if doubts is None else doubts[pool]
    by_doubt = np.argsort(-pool_doubts, kind="stable")
    doubtful = by_doubt[:_CANDIDATES]
    # Squared once more, so that a small cluster far away outweighs the gaps in a large one.
    remote, remote_weights = _weighted_sample(_nearest(pool_points, taken_points) ** 2, rng)
    return Queue(
        shuffled=pool,
        by_doubt=pool[by_doubt],
        doubts=pool_doubts[doubtful],
        doubtful_points=pool_points[doubtful],
        remote=pool[remote],
        remote_points=pool_points[remote],
        remote_weights=remote_weights,
        taken_points=taken_points.copy(),
        exploring=1.0 if doubts is None else max(_LEAST_EXPLORING, _unseen_share(classes)),
    )


def random_count(count: int, n_listed: int, n_drawn: int, error: float | None) -> int:
    """How many of the next `count` rows to draw at random, when `n_drawn` of the `n_listed` so far were.

    A high error takes more rows to measure, and gains less from picking them.
    """
    least, most = _RANDOM_SHARES
    share = 1 / 3 if error is None else _RANDOM_SHARE_PER_VARIANCE * min(error, 0.5) * (1 - min(error, 0.5))
    lacking = round(min(max(share, least), most) * (n_listed + count)) - n_drawn
    return min(max(lacking, count // 10), math.ceil(0.8 * count))


def _unseen_share(classes: Integers) -> float:
    """Good and Turing's estimate of how many rows are of a class that has no label yet."""
    counts = np.bincount(classes[classes >= 0])
    return float((counts == 1).sum() / counts.sum())


def _first_copies(taken: Floats, pool: Floats) -> Integers:
    """The pool's rows that are the same as no taken row, and as no earlier row of the pool."""
    direction = np.random.default_rng(0).standard_normal(pool.shape[1])
    marks = (np.vstack([taken, pool]) * direction).sum(axis=1)
    firsts = np.sort(np.unique(marks.round(9), return_index=True)[1]) - len(taken)
    return firsts[firsts >= 0]


def _nearest(points: Floats, taken: Floats) -> Floats:
    """Each point's squared distance from the nearest taken one. With none, that between distant rows."""
    if not len(taken) or not len(points):
        return np.full(len(points), 2.0)
    return squared_distances(points, taken).min(axis=1).clip(1e-12)


def _weighted_sample(weights: Floats, rng: np.random.Generator) -> tuple[Integers, Floats]:
    """Priority sampling (Duffield, Lund and Thorup 2007): some positions, and the weight each stands for."""
    priorities = weights / (1 - rng.random(len(weights)))
    order = np.argsort(-priorities)
    sample, rest = order[:_CANDIDATES], order[_CANDIDATES:]
    return sample, np.maximum(weights[sample], priorities[rest].max(initial=0))


def _covering(points: Floats, weights: Floats, taken: Floats, count: int) -> list[int]:
    """Pick each point to bring the most others much nearer to a taken point than they were."""
    if not count or not len(points):
        return []
    shares = squared_distances(points, points) / _nearest(points, taken)
    left, picked = np.ones(len(points)), list[int]()
    for _ in range(min(count, len(points))):
        picked.append(best := _best((left - shares).clip(0) @ weights, picked))
        left = np.minimum(left, shares[best])
    return picked


def _settling(points: Floats, doubts: Floats, taken: Floats, count: int) -> list[int]:
    """Pick each point to remove the most doubt from the points like it, given the picks before it.

    The model's errors are taken for a Gaussian process that is as large as the model's doubt.
    """
    if not count or not len(points):
        return []
    both, n_taken = np.vstack([taken, points]), len(taken)
    kernel = np.exp(-_NARROWNESS * squared_distances(both, both))
    across, among_taken = kernel[:n_taken, n_taken:], kernel[:n_taken, :n_taken] + _NOISE * np.eye(n_taken)
    covariance = kernel[n_taken:, n_taken:] - across.T @ np.linalg.solve(among_taken, across)
    picked: list[int] = []
    for _ in range(min(count, len(points))):
        variances = covariance.diagonal() + _NOISE
        picked.append(best := _best(doubts * (covariance**2 @ doubts) / variances, picked))
        covariance = covariance - np.outer(covariance[best], covariance[best] / variances[best])
    return picked


def _best(gains: Floats, picked: list[int]) -> int:
    gains = gains / max(gains.max(), 1e-300)
    gains[picked] = -np.inf
    # Rounded, so that the first of several equal points wins on every machine.
    return int(gains.round(9).argmax())
