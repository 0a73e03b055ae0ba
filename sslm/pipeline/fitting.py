"""Fits a method to a user's table."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sslm.auto.learning import Learned, Learner
from sslm.errors import InputError
from sslm.features.blocks import encode_features
from sslm.features.targets import read_shares
from sslm.features.training import TrainingData
from sslm.pipeline.saved import SavedModel
from sslm.registry import METHODS
from sslm.solvers.interface import Floats, Integers
from sslm.tuning.ge import default_draws

# Rows times fits. At a few microseconds each, this is about an hour.
_MOST_TUNING_WORK = 1e9


@dataclass(frozen=True)
class Learning:
    """What the user asks of a fit."""

    method: str = "auto"
    parameters: dict[str, Any] = field(default_factory=dict)
    """Those of the method's parameters that the user has fixed."""
    tune: bool = False
    """Whether to search a grid even for costs that the method can set from the rows."""
    seed: int = 0
    embed: str | None = None
    balanced: bool = False
    class_shares: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class TableFit:
    model: SavedModel
    classes: Integers
    """Each row's class. A labelled row keeps its own."""
    doubts: Floats
    """Higher for a row of which the model is less sure. For `auto`, the chance that it is wrong."""
    refit: Callable[[Integers], Integers]
    """Each row's class when learning from other labels, with the same encoding and tuned parameters."""
    held_out: Floats | None = None
    """For `auto`: the labelled rows' probabilities without the use of their own labels."""
    points: Callable[[Integers], Floats] | None = None
    """For `auto`: from positions to points that are near where rows are alike."""


def learn_table(
    table: TrainingData,
    learning: Learning,
    progress: Callable[[str], None],
    picked: NDArray[np.bool_] | None = None,
) -> TableFit:
    """Fit a method. `picked` tells which rows were chosen for labelling, rather than drawn at random."""
    shares = None
    if learning.class_shares:
        shares = read_shares(learning.class_shares, table.class_names, table.classes)
    if not METHODS[learning.method].takes_raw_table:
        return _learn_by_estimator(table, learning, shares, progress)
    learner = Learner(table.features, table.classes, learning.seed, progress, learning.embed)

    def learn(classes: Integers) -> Learned:
        return learner.learn(classes, picked, learning.balanced, None if shares is None else np.array(shares))

    learned = learn(table.classes)
    model = SavedModel("auto", {}, table.class_names, table.layout, learner.encoder, learned.model)
    return TableFit(
        model,
        learned.predicted,
        learned.doubts,
        refit=lambda classes: learn(classes).predicted,
        held_out=learned.held_out,
        points=learner.points(learned.model),
    )


def points_of(
    table: TrainingData, learning: Learning, progress: Callable[[str], None]
) -> Callable[[Integers], Floats]:
    """From positions to points that are near where rows are alike. It needs no label."""
    return Learner(table.features, table.classes, learning.seed, progress, learning.embed).points()


def _learn_by_estimator(
    table: TrainingData, learning: Learning, shares: list[float] | None, progress: Callable[[str], None]
) -> TableFit:
    from sslm.estimators.catalog import estimator_class  # `auto` can do without these.

    method, parameters = METHODS[learning.method], learning.parameters
    if learning.balanced:
        raise InputError(f"{method.name} takes no --balanced. Use --method auto.", option="balanced")
    if shares and "class_shares" not in method.options:
        raise InputError(f"{method.name} takes no --class-shares. Use --method auto.", option="class-shares")
    options = {"class_shares": shares} if shares else {}
    estimator = estimator_class(method.name)(**parameters, **options, unlabeled=0, random_state=learning.seed)
    open_names = [name for name in method.grid if name not in parameters]
    # A cost that defaults to None is set from the rows, which on average does better than a search.
    searched = [name for name in open_names if learning.tune or getattr(estimator, name) is not None]
    grid = {name: method.grid[name] for name in searched}
    if grid:
        _refuse_long_tuning(table, method.name, grid)
    encoder, matrix = encode_features(table.features, embed=learning.embed, progress=progress)
    # With -1 for no label, an estimator would wonder whether a frequent class 0 is the marker.
    y = table.classes + 1
    if grid:
        from sslm.estimators.selection import GESearch  # It takes half a second to load.

        search = GESearch(estimator, grid, random_state=learning.seed).fit(matrix, y, progress)
        estimator, parameters = search.best_estimator_, parameters | search.best_params_
    else:
        estimator.fit(matrix, y, progress)
        if open_names and len(table.class_names) == 2:  # More classes have costs for each pair.
            parameters = parameters | estimator.costs_[0]
    model = SavedModel(method.name, parameters, table.class_names, table.layout, encoder, estimator.model_)

    def refit(classes: Integers) -> Integers:
        return copy.copy(estimator).fit(matrix, classes + 1, progress).transduction_ - 1

    return TableFit(model, estimator.transduction_ - 1, -model.predict(table.features)[1], refit)


def read_parameters(method: str, kernel: str | None, fixed: tuple[str, ...]) -> dict[str, Any]:
    if METHODS[method].takes_raw_table and (kernel or fixed):
        raise InputError(
            "auto has no kernel or parameters to set. Choose another --method to set them.", option="method"
        )
    if METHODS[method].takes_raw_table:
        return {}
    if kernel and not METHODS[method].takes_kernel:
        raise InputError(f"{method} takes no --kernel.", option="kernel")
    kernel = kernel or str(METHODS[method].defaults.get("kernel", "linear"))
    known = [*METHODS[method].grid, *(["sigma2"] if kernel == "gaussian" else [])]
    parameters: dict[str, Any] = {"kernel": kernel} if METHODS[method].takes_kernel else {}
    for name, _, value in (setting.partition("=") for setting in fixed):
        if name not in known:
            raise InputError(f"{method} has no parameter {name!r}. It takes {', '.join(known)}.")
        try:
            parameters[name] = float(value)
        except ValueError:
            raise InputError(f"--param {name} needs a number, as in {name}=0.1, not {value!r}.") from None
    return parameters


def _refuse_long_tuning(table: TrainingData, method: str, grid: dict[str, Any]) -> None:
    labeled, n_classes = int((table.classes >= 0).sum()), len(table.class_names)
    rows = len(table.classes) if METHODS[method].uses_unlabeled else labeled
    fits = math.prod(map(len, grid.values())) * (1 + default_draws(METHODS[method], labeled))
    fits *= n_classes - 1  # the two-class fits that a row is in
    fits *= math.isqrt(rows) if method == "espsi" else 1  # its weighted fits
    if rows * fits > _MOST_TUNING_WORK:
        settings = " ".join(f"--param {name}=1" for name in grid)
        raise InputError(
            f"Tuning {method} would take {fits:,} fits to {rows:,} rows. "
            f"Use --method auto, or fix the parameters, as in {settings}.",
            option="param",
        )
