"""The TSVM beside SVMlin (linear) and QN-S3VM (Gaussian).

The losses differ, so objectives do not compare. Both sides get the labelled rows' class share, weigh the
unlabelled rows as much in all as the labelled (the peers' default), and stop by their own defaults. Each
problem runs at the peer's default regularisation and at ours, C = 1.

Neither peer has a free intercept, and that matters more to the error than the loss does. So ours runs twice:
with its default free b, and with `fit_intercept=False`. SVMlin appends a constant column, as we then do too.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from measure import Comparison, Options, Run, Task, builtin_task, documents, run_elsewhere, timed, warm_up
from scipy import sparse

from sslm.solvers.interface import Matrix, Settings

_SPAMBASE = partial(builtin_task, "spambase")


def against_svmlin(options: Options) -> Iterator[Comparison]:
    problems = [("spambase", _SPAMBASE, 20, 580, 30), ("spambase", _SPAMBASE, 20, 4000, 20)]
    for name, draw, labeled, unlabeled, splits in [*problems, ("sparse", documents, 100, 100_000, 3)]:
        if options.allows(labeled + unlabeled):
            tasks = [draw(labeled, unlabeled, seed) for seed in options.seeds(splits)]
            for cost in (1 / labeled, 1.0):
                theirs = [run_svmlin(options.svmlin, task, cost) for task in tasks] if options.svmlin else []
                work = f"linear TSVM, {name} {labeled}+{unlabeled}, C={cost:g}"
                yield Comparison(work, "SVMlin", 2, ours_like_svmlin(tasks, cost), theirs)
                yield Comparison("  with a free b", "SVMlin", 2, _ours(tasks, cost, Settings()), theirs)


def against_qn_s3vm(options: Options) -> Iterator[Comparison]:
    for labeled, unlabeled, splits in [(20, 580, 20), (20, 4000, 3)]:
        if options.allows(labeled + unlabeled):
            tasks = [_SPAMBASE(labeled, unlabeled, seed) for seed in options.seeds(splits)]
            for cost in (1 / (2e-4 * labeled), 1.0):
                python = options.qn_python
                theirs = [_qn_s3vm(python, task, cost) for task in tasks] if python else []
                work = f"Gaussian TSVM, spambase {labeled}+{unlabeled}, C={cost:g}"
                for line, free in ((work, False), ("  with a free b", True)):
                    ours = _ours(tasks, cost, Settings("gaussian", fit_intercept=free))
                    yield Comparison(line, "QN-S3VM", 20, ours, theirs)


def ours_like_svmlin(tasks: list[Task], cost: float) -> list[Run]:
    return _ours([_with_constant(task) for task in tasks], cost, Settings(fit_intercept=False))


def _with_constant(task: Task) -> Task:
    def widened(rows: Matrix) -> Matrix:
        parts = [rows, np.ones((rows.shape[0], 1))]
        return sparse.hstack(parts, "csr") if sparse.issparse(rows) else np.hstack(parts)

    return task._replace(features=widened(task.features), test_features=widened(task.test_features))


def _ours(tasks: list[Task], cost: float, settings: Settings) -> list[Run]:
    labeled, n_rows = len(tasks[0].labels), tasks[0].features.shape[0]
    costs = {"C": cost, "C_unlabeled": cost * labeled / (n_rows - labeled)}
    return warm_up(lambda seed: tasks[seed].run("tsvm", costs, settings), range(len(tasks)))


def _qn_s3vm(python: Path, task: Task, cost: float) -> Run:
    """It minimises λ‖w‖² + the mean hinge + ..., and its kernel is exp(−‖s − t‖²/(2·width²))."""
    regularization, width = 1 / (2 * cost * len(task.labels)), (task.features.shape[1] / 2) ** 0.5
    return run_elsewhere(python, "qn_s3vm", task, regularization=regularization, width=width)


def _structure(codes: str, *values: object) -> ctypes.Structure:
    """A C struct whose members are ints (i), doubles (d) and pointers (p)."""
    kinds = {"i": ctypes.c_int, "d": ctypes.c_double, "p": ctypes.c_void_p}
    fields = [(f"member{number}", kinds[code]) for number, code in enumerate(codes)]
    return type("Struct", (ctypes.Structure,), {"_fields_": fields})(*values)


@contextmanager
def _silenced() -> Iterator[None]:
    """Discard what C code writes to standard output."""
    kept = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            ctypes.CDLL(None).fflush(None)
            os.dup2(kept, 1)
            os.close(kept)


def run_svmlin(library: Path, task: Task, cost: float) -> Run:
    """It minimises (λ/2)‖w‖² + the mean of ½·hinge² + ..., whose slope at the boundary is the hinge's."""
    train, labeled = ctypes.CDLL(str(library.resolve())).ssl_train, len(task.labels)
    rows = sparse.hstack([sparse.csr_matrix(task.features), np.ones((task.features.shape[0], 1))], "csr")
    n_rows, n_columns = rows.shape
    labels, costs = np.append(task.labels, np.zeros(n_rows - labeled)), np.ones(n_rows)
    arrays = rows.data, rows.indptr.astype(np.intc), rows.indices.astype(np.intc), labels, costs
    sizes = n_rows, labeled, n_rows - labeled, n_columns, rows.nnz
    data = _structure("iiiiippppp", *sizes, *(array.ctypes.data for array in arrays))
    # Its TSVM, λ, the unlabelled weight, most swaps, the share, and then the rest of its defaults.
    chosen = 2, 1 / (cost * labeled), 1.0, 10_000, np.mean(task.labels > 0), 1.0, 1.0, 1e-6, 10_000, 50
    settings, weights, outputs = _structure("iddiddddii", *chosen), _structure("ip"), _structure("ip")
    with _silenced():
        seconds, _ = timed(lambda: train(*map(ctypes.byref, (data, settings, weights, outputs)), 0))
    found = np.ctypeslib.as_array((ctypes.c_double * n_columns).from_address(weights.member1))
    return Run(seconds, task.error(task.test_features @ found[:-1] + found[-1]))
