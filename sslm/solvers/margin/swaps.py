"""The TSVM's pseudo-labels: the first ones, and the swaps that improve them.

Only the few worst rows of each class are swapped, so they come off a heap, which is quicker than a sort.
"""

import numpy as np

from sslm.solvers.compiling import inner, larger, lean
from sslm.solvers.interface import Floats, Integers

# Scores closer than this tie, so that rounding cannot choose between duplicates or along a flat function.
_TIE = 1e-7


def top_share(scores: Floats, share: float) -> Floats:
    """Label this share of the rows +1: those with the highest scores, and the first on a tie."""
    labels = np.full(len(scores), -1.0)
    labels[np.argsort(np.rint(-scores / _TIE), kind="stable")[: round(share * len(scores))]] = 1.0
    return labels


@inner
def _ahead(row: int, other: int, ranks: Floats) -> bool:
    return (ranks[row] > ranks[other]) | ((ranks[row] == ranks[other]) & (row < other))


@inner
def _sift(heap: Integers, size: int, place: int | np.int64, ranks: Floats) -> None:
    """Move the row at `place` down the heap, until no row below it is ahead of it."""
    row = heap[place]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _ahead(heap[child + 1], heap[child], ranks):
            child += 1
        if _ahead(row, heap[child], ranks):
            break
        heap[place] = heap[child]
        place = child
    heap[place] = row


@inner
def _heap_of(
    label: float, labels: Floats, values: Floats, least: float, ranks: Floats, heap: Integers
) -> int:
    """Heap the rows with this label and more than the least slack, worst first; return how many."""
    size = 0
    for row in range(len(labels)):
        slack = 1.0 - label * values[row]
        if (labels[row] == label) & (slack > least):
            heap[size] = row
            ranks[row] = np.rint(slack / _TIE)
            size += 1
    for place in range(size // 2 - 1, -1, -1):
        _sift(heap, size, place, ranks)
    return size


@inner
def _pop(heap: Integers, size: int, ranks: Floats) -> None:
    """Move the top of a heap of this size to its last place, and make a heap of the rest."""
    heap[0], heap[size - 1] = heap[size - 1], heap[0]
    _sift(heap, size - 1, np.int64(0), ranks)


@lean
def swap_labels(labels: Floats, values: Floats, least_gain: float, ranks: Floats, heaps: Integers) -> bool:
    """Pair the worst positives with the worst negatives, while both are in the margin and slacks sum past 2.

    Swap the pairs, and say so, if those sums pass 2 by more than `least_gain` in all. `ranks` and `heaps` are
    scratch arrays, with a place for each row.
    """
    worst_positive = worst_negative = 0.0
    for row in range(len(labels)):
        worst_positive = larger(worst_positive, 1.0 - values[row] if labels[row] > 0.0 else 0.0)
        worst_negative = larger(worst_negative, 1.0 + values[row] if labels[row] < 0.0 else 0.0)
    if worst_positive + worst_negative <= 2.0 + _TIE:
        return False

    n_positive = _heap_of(1.0, labels, values, max(2.0 - worst_negative, 0.0) + _TIE, ranks, heaps)
    positives, negatives = heaps[:n_positive], heaps[n_positive:]
    n_negative = _heap_of(-1.0, labels, values, max(2.0 - worst_positive, 0.0) + _TIE, ranks, negatives)
    gain = 0.0
    n_pairs = 0
    while n_pairs < min(n_positive, n_negative):
        excess = values[negatives[0]] - values[positives[0]]  # the sum of the two slacks, less 2
        if excess <= -2 * _TIE:
            break
        gain += max(excess, 0.0)
        _pop(positives, n_positive - n_pairs, ranks)
        _pop(negatives, n_negative - n_pairs, ranks)
        n_pairs += 1
    if gain <= least_gain:
        return False

    swapped = False
    for pair in range(n_pairs):
        positive = positives[n_positive - 1 - pair]
        negative = negatives[n_negative - 1 - pair]
        if values[negative] - values[positive] > _TIE:
            labels[positive] = -1.0
            labels[negative] = 1.0
            swapped = True
    return swapped
