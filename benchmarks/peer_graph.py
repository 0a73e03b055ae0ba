"""The graph method beside scikit-learn's LabelPropagation and graphlearning's Laplace learning.

Times cover building the graph and solving. Each side runs with its defaults, but for LabelPropagation's
kernel: both are tried where the full one fits in memory, and the faster one stands. graphlearning cannot
score new rows, so all errors are those on the unlabelled rows.
"""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from measure import (
    Comparison,
    Options,
    Run,
    Task,
    builtin_task,
    jittered_spambase,
    run_elsewhere,
    timed,
    warm_up,
)
from sklearn.datasets import make_moons
from sklearn.semi_supervised import LabelPropagation

from sslm.solvers.interface import Settings

_FULL_KERNEL_ROWS = 5000


def against_graph_peers(options: Options) -> Iterator[Comparison]:
    spambase = partial(builtin_task, "spambase")
    for name, draw, labeled, n_rows, splits in [
        ("spambase", spambase, 20, 600, 20),
        ("spambase", spambase, 20, 1500, 10),
        ("spambase", spambase, 20, 4020, 10),
        ("noisy spambase", jittered_spambase, 100, 20_000, 3),
        ("noisy spambase", jittered_spambase, 100, 100_000, 1),
        ("two moons", _moons, 100, 100_000, 1),
    ]:
        if not options.allows(n_rows):
            continue
        tasks = [_hidden(draw(n_rows, 0, seed), labeled) for seed in options.seeds(splits)]
        ours, work = (
            warm_up(partial(_ours, tasks), range(len(tasks))),
            f"graph, {name} {labeled}+{n_rows - labeled}",
        )
        kernels = ["knn", "rbf"][: 1 + (n_rows <= _FULL_KERNEL_ROWS)]
        runs = {kernel: [_propagation(task, kernel) for task in tasks] for kernel in kernels}
        kernel = min(runs, key=lambda kernel: sum(run.seconds for run in runs[kernel]))
        yield Comparison(work, f"LabelProp. ({kernel})", 2, ours, runs[kernel])
        python = options.graphlearning_python
        theirs = [run_elsewhere(python, "laplace", task) for task in tasks] if python else []
        yield Comparison(work, "graphlearning", 2, ours, theirs)


def _moons(labeled: int, _: int, seed: int) -> Task:
    features, classes = make_moons(labeled, noise=0.15, random_state=seed)
    return Task(features, 2.0 * classes - 1, features, 2.0 * classes - 1)


def _hidden(task: Task, labeled: int) -> Task:
    """Hide all labels but the first, and make those rows the test."""
    return Task(task.features, task.labels[:labeled], task.features[labeled:], task.labels[labeled:])


def _ours(tasks: list[Task], seed: int) -> Run:
    task = tasks[seed]
    seconds, fit = timed(lambda: task.fit("graph", {"sigma": [1.0]}, Settings()))
    return Run(seconds, task.error(fit.training_scores[0, len(task.labels) :]))


def _propagation(task: Task, kernel: str) -> Run:
    classes = np.append(task.labels > 0, np.full(len(task.test_labels), -1))
    with warnings.catch_warnings(action="ignore"):
        seconds, model = timed(lambda: LabelPropagation(kernel).fit(task.features, classes))
    return Run(seconds, task.error(model.transduction_[len(task.labels) :]))
