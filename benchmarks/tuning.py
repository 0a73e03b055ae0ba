"""What tuning costs, in plain grids: python benchmarks/tuning.py [SPLITS]

A plain grid fits every point to the true labels. GE's CPU time on one core is set over that of D + 1 plain
grids; the target is 0.7 or less. Cross-validation's, with its final fit, is set over that of one plain grid
for each fold; the target is 1 or less.
"""

import sys
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from measure import Task, builtin_task, timed

from sslm.datasets.builtin import BUILTIN
from sslm.experiments.evaluate import prepare_process
from sslm.registry import METHODS, Method
from sslm.solvers.interface import Grid, Settings, grid_points
from sslm.tuning.classes import Sample, fit_grid
from sslm.tuning.cv import DEFAULT_FOLDS, cross_validate
from sslm.tuning.ge import default_draws, estimate_errors
from sslm.tuning.points import best_point


def seconds(method: Method, kernel: str, tasks: Sequence[Task]) -> np.ndarray:
    """Of GE and of D + 1 plain grids; then of cross-validation and of its folds' plain grids."""
    total = np.zeros(4)
    for seed, task in enumerate(tasks):
        rows = task.features if method.uses_unlabeled else task.features[: len(task.labels)]
        given = method, Sample(rows, (task.labels > 0).astype(int)), method.grid, Settings(kernel, seed=seed)
        plain, ge, cv = (timed(partial(way, *given), 0)[0] for way in (fit_grid, estimate_errors, tune_by_cv))
        total += ge, (default_draws(method, len(task.labels)) + 1) * plain, cv, DEFAULT_FOLDS * plain
    return total


def tune_by_cv(method: Method, sample: Sample, grid: Grid, settings: Settings) -> None:
    point = grid_points(grid)[best_point(cross_validate(method, sample, grid, settings))]
    fit_grid(method, sample, {name: [value] for name, value in point.items()}, settings)


def main(splits: int = 10) -> None:
    times = {}
    for name in ("example1", "example2", "wbc", "mushroom", "spambase"):
        labeled, unlabeled = BUILTIN[name].labeled, BUILTIN[name].unlabeled
        for method in map(METHODS.get, ("svm", "tsvm", "graph", "ssvm", "spsi", "svm_complete")):
            sizes = (labeled + unlabeled, 0) if method.sees_hidden_labels else (labeled, unlabeled)
            spare, *tasks = (builtin_task(name, *sizes, seed) for seed in range(splits + 1))
            for kernel in ("linear", "gaussian")[: 1 + method.takes_kernel]:
                seconds(method, kernel, [spare])
                times[method.name, kernel, name] = seconds(method, kernel, tasks)
    table = pd.DataFrame(times, index=["ge", "ge's grids", "cv", "cv's grids"]).T
    by_method = table.groupby(level=[0, 1]).sum()
    for tuning in ("ge", "cv"):
        grids = f"{tuning}'s grids"
        ratios = (table[tuning] / table[grids]).unstack()
        print(ratios.assign(together=by_method[tuning] / by_method[grids]).round(2))
        print(f"All of Table 3, by {tuning}: {table[tuning].sum() / table[grids].sum():.2f}\n")


if __name__ == "__main__":
    prepare_process()
    main(*map(int, sys.argv[1:]))
