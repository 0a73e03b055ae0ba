"""Time large fits on one core: python benchmarks/scale.py [PART]...

million      100 labels among a million sparse rows, and an SVM with all of them labelled
gaussian     100,000 x 57 under the Gaussian kernel
low-rank     what the low-rank kernel costs in test error at 5,000 rows, and whether its check would pass it
interrupt    the longest that each large fit keeps Ctrl-C waiting

Methods run with the estimators' default costs. Each of the first two parts' fits has its own process, so
that the peak memory, which includes the data and the interpreter, is its own.
"""

import multiprocessing
import os
import resource
import signal
import time
from collections.abc import Callable, Iterator
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import click
import numpy as np
from measure import Task, documents, jittered_spambase

from sslm.solvers.interface import Settings
from sslm.solvers.spaces import Costs
from sslm.solvers.spaces.low_rank import LowRankMap

COSTS = {
    "svm": {"C": 1.0},
    "tsvm": {"C": 1.0, "C_unlabeled": 0.1},
    "ssvm": {"C1": 1.0, "C2": 0.01, "C3": 1.0},
    "spsi": {"C1": 1.0, "C2": 0.01, "C3": 1.0},
}
PARAMETERS = {**COSTS, "graph": {"sigma": 1.0}}


def _task(draw: Callable[..., Task], method: str, n_rows: int, seed: int = 0) -> Task:
    return draw(n_rows, 0, seed) if method == "svm" else draw(100, n_rows - 100, seed)


def _compile(draw: Callable[..., Task], method: str, kernel: Any) -> None:
    for strategy in ("auto", "scalable"):
        _task(draw, method, 700).run(method, PARAMETERS[method], Settings(kernel, strategy=strategy))


def _measure(draw: Callable[..., Task], method: str, n_rows: int, kernel: Any) -> str:
    _compile(draw, method, kernel)
    task = _task(draw, method, n_rows)
    run, rows = task.run(method, PARAMETERS[method], Settings(kernel)), task.features
    size = rows.nbytes if isinstance(rows, np.ndarray) else rows.data.nbytes + rows.indices.nbytes
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return (
        f"{method:<5}{kernel:<9}{n_rows:>9,} x {rows.shape[1]:<6,} {run.seconds:6.1f} s  "
        f"peak {peak / 1e9:.2f} GB, {peak / size:.1f} x the data  error {run.error:.4f}"
    )


def _each_alone(draw: Callable[..., Task], n_rows: int, kernel: str) -> Iterator[str]:
    for method in COSTS:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            yield pool.apply(_measure, (draw, method, n_rows, kernel))


def low_rank() -> Iterator[str]:
    for method, costs in [("svm", {"C": 0.1}), ("svm", {"C": 10.0}), *COSTS.items()]:
        tasks = [_task(jittered_spambase, method, 5000, seed) for seed in range(5)]
        exact, mapped = (
            np.array([task.run(method, costs, Settings("gaussian", strategy=name)).error for task in tasks])
            for name in ("exact", "scalable")
        )
        gaps = mapped - exact
        passed = sum(_passes_check(task, *costs.values()) for task in tasks)
        yield (
            f"{method:<5}{costs}  error {exact.mean():.4f} exact, {gaps.mean():+.4f} ± "
            f"{gaps.std(ddof=1) / len(gaps) ** 0.5:.4f} at low rank; the check passes {passed} of {len(gaps)}"
        )


def _passes_check(task: Task, labeled_cost: float, unlabeled_cost: float = 0.0, *_: float) -> bool:
    n_labeled, sigma2 = len(task.labels), task.features.shape[1]
    costs = Costs(n_labeled, [labeled_cost], [unlabeled_cost])
    return LowRankMap(task.features, n_labeled, sigma2, seed=0).is_harmless(costs)


def interrupt() -> Iterator[str]:
    """Python runs a signal's handler only between native calls, so a fast timer shows the longest one."""
    for draw, method, n_rows, settings in [
        (documents, "ssvm", 1_000_000, Settings()),
        (jittered_spambase, "svm", 1_000_000, Settings()),
        (jittered_spambase, "svm", 100_000, Settings("gaussian", strategy="scalable")),
        (jittered_spambase, "svm", 50_000, Settings("gaussian")),
        (jittered_spambase, "graph", 300_000, Settings()),
        (jittered_spambase, "graph", 6000, Settings(strategy="exact")),
    ]:
        _compile(draw, method, settings.kernel)
        task, heard = _task(draw, method, n_rows), []
        signal.signal(signal.SIGALRM, lambda *_, heard=heard: heard.append(time.process_time()))
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        run = task.run(method, PARAMETERS[method], settings)
        signal.setitimer(signal.ITIMER_REAL, 0)
        work = f"{method}, {settings.kernel}, {settings.strategy}, {n_rows:,} x {task.features.shape[1]:,}"
        yield f"{work:<46}{run.seconds:6.1f} s  longest wait {np.diff(heard).max():.2f} s (target 2 s)"


PARTS = {
    "million": lambda: _each_alone(documents, 1_000_000, "linear"),
    "gaussian": lambda: _each_alone(jittered_spambase, 100_000, "gaussian"),
    "low-rank": low_rank,
    "interrupt": interrupt,
}


@click.command(help="\b\n" + __doc__.replace("\n\n", "\n\n\b\n"))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    for part in parts or PARTS:
        for line in PARTS[part]():
            click.echo(line)


if __name__ == "__main__":
    main()
