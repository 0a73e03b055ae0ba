"""The SVM beside LIBSVM (scikit-learn's SVC), both through their estimators and at LIBSVM's tolerance.

A fit has C = 1. A grid has the default 11 values of C, which SVC fits one by one. With the linear kernel the
grid stops at C = 10: past that LIBSVM takes minutes. Objectives are the primal's, from each side's scores.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from measure import Comparison, Options, Run, Task, builtin_task, jittered_spambase, timed, warm_up
from sklearn.svm import SVC

from sslm import SVM
from sslm.registry import METHODS
from sslm.solvers.interface import Kernel, Settings

_TOL = 1e-3
_PROBLEMS = [
    *(("spambase", size) for size in (200, 500, 1000, 3000)),
    ("spambase with noise", 10_000),
    *(("example2", size) for size in (200, 1000, 10_000)),
    *(("satellite", size) for size in (500, 5000)),
    ("dna", 2000),
    ("mushroom", 7000),
]


def against_libsvm(options: Options) -> Iterator[Comparison]:
    for kernel in ("linear", "gaussian"):
        grid = [cost for cost in METHODS["svm"].grid["C"] if kernel == "gaussian" or cost <= 10]
        for name, size in _PROBLEMS:
            if not options.allows(size):
                continue
            draw = jittered_spambase if "noise" in name else partial(builtin_task, name)
            tasks = [draw(size, 0, seed) for seed in options.seeds(5 if size <= 1000 else 1)]
            for what, costs, target in (("fit", [1.0], 2), ("grid", grid, 5)):
                ours = warm_up(partial(_ours, tasks, kernel, costs), range(len(tasks)))
                theirs = [_theirs(task, kernel, costs) for task in tasks]
                yield Comparison(f"{kernel} SVM {what}, {name} {size}", "LIBSVM", target, ours, theirs)


def _ours(tasks: list[Task], kernel: Kernel, costs: list[float], split: int) -> Run:
    task, point = tasks[split], costs.index(1.0)
    seconds, fit = timed(lambda: task.fit("svm", {"C": costs}, Settings(kernel, tol=_TOL)))
    if len(costs) == 1:
        seconds, _ = timed(lambda: SVM(C=1, kernel=kernel, tol=_TOL).fit(task.features, task.labels > 0))
    return Run(
        seconds, task.error(fit.model.select(point).scores(task.test_features)[0]), fit.objectives[point]
    )


def _theirs(task: Task, kernel: Kernel, costs: list[float]) -> Run:
    """Its kernel cache gets as much memory as ours may take."""
    options = {"tol": _TOL, "gamma": 1 / task.features.shape[1], "cache_size": 800}
    models = [SVC(C=cost, kernel="linear" if kernel == "linear" else "rbf", **options) for cost in costs]
    seconds, _ = timed(lambda: [model.fit(task.features, task.labels > 0) for model in models])
    model = models[costs.index(1.0)]
    scores = model.decision_function(task.features)
    penalty = 0.5 * model.dual_coef_[0] @ (scores[model.support_] - model.intercept_[0])
    objective = penalty + np.maximum(1 - task.labels * scores, 0).sum()
    return Run(seconds, task.error(model.decision_function(task.test_features)), objective)
