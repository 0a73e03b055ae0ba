"""The experts made of trees: a random forest and gradient boosting.

Both grow scikit-learn's regression trees with an output for each class, and keep only their arrays. Its
own forest spends most of a small fit on overhead, and its boosted trees are not open to be stored.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sklearn
from sklearn.tree import DecisionTreeRegressor

from sslm.auto import constants
from sslm.auto.experts import Expert, held_out_folds
from sslm.auto.geometry import softmax
from sslm.auto.model import Trees
from sslm.solvers.interface import Floats


def forest(
    points: Floats, targets: Floats, rng: np.random.Generator, progress: Callable[[str], None]
) -> Expert:
    """A row's held-out score is from the trees whose bootstrap sample lacks it."""
    points = np.ascontiguousarray(points, np.float32)
    state = np.random.RandomState(rng.integers(1 << 32))
    centred = targets - targets.mean(axis=0)
    first = points[: constants.HELD_OUT_ROWS]
    sums, n_votes = np.zeros((len(first), targets.shape[1])), np.zeros(len(first))
    trees, values = [], []
    for number in range(constants.FOREST_TREES):
        progress(f"Growing the forest: tree {number + 1} of {constants.FOREST_TREES}")
        drawn = rng.integers(len(points), size=min(len(points), _most_rows(targets)))
        counts = np.bincount(drawn, minlength=len(points)).astype(float)
        tree = _grow(points, centred, counts, state)
        unseen = counts[: len(first)] == 0
        sums[unseen] += tree.value[tree.apply(first[unseen]), :, 0]
        n_votes += unseen
        trees.append(tree)
        values.append((tree.value[:, :, 0] / constants.FOREST_TREES).astype(np.float32))
    return Expert(_joined(trees, values), sums / n_votes.clip(1)[:, None])


def boosting(
    points: Floats, targets: Floats, rng: np.random.Generator, progress: Callable[[str], None]
) -> Expert:
    """Stochastic gradient boosting of the log loss (Friedman 2002), averaged over the folds."""
    points = np.ascontiguousarray(points, np.float32)
    state = np.random.RandomState(rng.integers(1 << 32))
    folds = held_out_folds(targets.argmax(axis=1))
    n_drawn = min(len(points) // 2, _most_rows(targets))
    n_leaves = int(np.clip(n_drawn // constants.ROWS_PER_BOOSTED_LEAF, 2, constants.MOST_BOOSTED_LEAVES))
    start = np.log(targets.mean(axis=0))
    scale = constants.LOGITS_PER_PROBABILITY
    held_out, values = np.zeros_like(targets), []
    trees: list[Any] = []
    for out in folds:
        logits = np.tile(start, (len(points), 1))
        for _ in range(constants.BOOSTING_ROUNDS):
            progress(f"Boosting: tree {len(trees) + 1} of {constants.BOOSTING_ROUNDS * len(folds)}")
            drawn = rng.choice(np.flatnonzero(~out), n_drawn, replace=False)
            chances = softmax(logits[drawn])
            residuals = targets[drawn] - chances
            tree = _grow(points[drawn], residuals, None, state, n_leaves)
            leaves = tree.apply(points)
            steps = _newton_steps(leaves[drawn], residuals, chances, tree.node_count)
            logits += steps[leaves]
            trees.append(tree)
            values.append(steps / scale / len(folds))
        held_out[out] = (logits[out] - start) / scale
    return Expert(_joined(trees, values), held_out[: constants.HELD_OUT_ROWS])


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
