"""The experts made of trees: a random forest and gradient boosting.

Both grow scikit-learn's regression trees with an output for each class, and keep only their arrays. Its
own forest spends most of a small fit on overhead, and its boosted trees are not open to be stored.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import sklearn
from sklearn.tree import DecisionTreeRegressor

from sslm.auto import constants
from sslm.auto.experts import Expert, held_out_folds
from sslm.auto.geometry import softmax
from sslm.auto.model import Trees
from sslm.auto.threads import parallel_map
from sslm.solvers.interface import Floats, Integers

# With fewer values in the points, a tree takes a few milliseconds, and threads save little.
_LEAST_THREADED_VALUES = 100_000


def forest(
    points: Floats, targets: Floats, rng: np.random.Generator, progress: Callable[[str], None]
) -> Expert:
    """A row's held-out score is from the trees whose bootstrap sample lacks it."""
    points = np.ascontiguousarray(points, np.float32)
    is_large = points.size >= _LEAST_THREADED_VALUES
    state = np.random.RandomState(rng.integers(1 << 32))
    centred = targets - targets.mean(axis=0)
    first = points[: constants.HELD_OUT_ROWS]

    def grow(drawn: Integers, state: np.random.RandomState) -> tuple[Any, np.ndarray]:
        counts = np.bincount(drawn, minlength=len(points)).astype(float)
        return _grow(points, centred, counts, state), counts[: len(first)] == 0

    n_drawn, numbers = min(len(points), _most_rows(targets)), range(constants.FOREST_TREES)
    samples = (rng.integers(len(points), size=n_drawn) for _ in numbers)
    states = (_split_off(state, 1) if is_large else state for _ in numbers)
    sums, n_votes = np.zeros((len(first), targets.shape[1])), np.zeros(len(first))
    trees, values = [], []
    with parallel_map(is_large) as each:
        for tree, unseen in each(grow, samples, states):
            sums[unseen] += tree.value[tree.apply(first[unseen]), :, 0]
            n_votes += unseen
            trees.append(tree)
            values.append((tree.value[:, :, 0] / constants.FOREST_TREES).astype(np.float32))
            progress(f"Growing the forest: tree {len(trees)} of {constants.FOREST_TREES}")
    return Expert(_joined(trees, values), sums / n_votes.clip(1)[:, None])


def boosting(
    points: Floats, targets: Floats, rng: np.random.Generator, progress: Callable[[str], None]
) -> Expert:
    """Stochastic gradient boosting of the log loss (Friedman 2002), averaged over the folds."""
    points = np.ascontiguousarray(points, np.float32)
    state = np.random.RandomState(rng.integers(1 << 32))
    folds, n_rounds = held_out_folds(targets.argmax(axis=1)), constants.BOOSTING_ROUNDS
    n_drawn = min(len(points) // 2, _most_rows(targets))
    start = np.log(targets.mean(axis=0))
    logits = np.tile(start, (len(folds), len(points), 1))
    boosters = []
    for out, fold_logits in zip(folds, logits, strict=True):
        samples = [rng.choice(np.flatnonzero(~out), n_drawn, replace=False) for _ in range(n_rounds)]
        boosters.append(_boost(points, targets, fold_logits, samples, _split_off(state, n_rounds)))

    # A tree needs those before it, so it is the folds that run side by side.
    rounds = []
    with parallel_map(points.size >= _LEAST_THREADED_VALUES) as each:
        for number in range(n_rounds):
            progress(f"Boosting: round {number + 1} of {n_rounds}")
            rounds.append(list(each(next, boosters)))

    scale = constants.LOGITS_PER_PROBABILITY
    held_out = np.zeros_like(targets)
    for out, fold_logits in zip(folds, logits, strict=True):
        held_out[out] = (fold_logits[out] - start) / scale
    grown = [pair for fold in zip(*rounds, strict=True) for pair in fold]
    trees = _joined([tree for tree, _ in grown], [steps / scale / len(folds) for _, steps in grown])
    return Expert(trees, held_out[: constants.HELD_OUT_ROWS])


def _boost(
    points: Floats, targets: Floats, logits: Floats, samples: list[Integers], state: np.random.RandomState
) -> Iterator[tuple[Any, Floats]]:
    """A tree for each sample of rows, with its leaves' steps, which are added to `logits` as it goes."""
    for drawn in samples:
        n_leaves = np.clip(len(drawn) // constants.ROWS_PER_BOOSTED_LEAF, 2, constants.MOST_BOOSTED_LEAVES)
        chances = softmax(logits[drawn])
        residuals = targets[drawn] - chances
        tree = _grow(points[drawn], residuals, None, state, int(n_leaves))
        leaves = tree.apply(points)
        steps = _newton_steps(leaves[drawn], residuals, chances, tree.node_count)
        logits += steps[leaves]
        yield tree, steps


def _split_off(state: np.random.RandomState, n_trees: int) -> np.random.RandomState:
    """A state of their own for the next trees, so that the threads' order is of no account.

    A tree draws one seed from its state.
    """
    own = copy.deepcopy(state)
    state.randint(np.iinfo(np.int32).max, size=n_trees)
    return own


def _newton_steps(leaves: np.ndarray, residuals: Floats, chances: Floats, n_nodes: int) -> Floats:
    """Each leaf's step in the logits. The curvature starts at 1, which keeps a pure leaf's step finite."""
    n_classes = residuals.shape[1]
    slopes, curvatures = np.zeros((n_nodes, n_classes)), np.ones((n_nodes, n_classes))
    np.add.at(slopes, leaves, residuals)
    np.add.at(curvatures, leaves, chances * (1 - chances))
    return constants.BOOSTING_RATE * (1 - 1 / n_classes) * slopes / curvatures


def _most_rows(targets: Floats) -> int:
    return min(constants.TREE_ROWS, constants.TREE_VALUES // targets.shape[1])


def _grow(
    points: Floats,
    targets: Floats,
    counts: Floats | None,
    state: np.random.RandomState,
    n_leaves: int | None = None,
) -> Any:
    n_columns = points.shape[1]
    n_tried = min(constants.SPLIT_COLUMN_SHARE * n_columns, constants.MOST_SPLIT_COLUMNS)
    tree = DecisionTreeRegressor(
        max_features=int(max(n_tried, n_columns**0.5)), max_leaf_nodes=n_leaves, random_state=state
    )
    with sklearn.config_context(skip_parameter_validation=True, assume_finite=True):
        return tree.fit(points, targets, counts, check_input=False).tree_


def _joined(trees: Sequence[Any], values: Sequence[Floats]) -> Trees:
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = [
        np.column_stack([tree.children_left, tree.children_right]) + root
        for tree, root in zip(trees, roots, strict=True)
    ]
    return Trees(
        roots.astype(np.int32),
        np.concatenate([tree.feature for tree in trees]).clip(-1).astype(np.int32),
        np.concatenate([tree.threshold for tree in trees]),
        np.concatenate(children).astype(np.int32),
        np.concatenate(values).astype(np.float32),
    )
