"""The SSVM and SPSI grids through `sslm run`, beside the same run with `--backend cvxopt`.

Each side is the CPU time of a replication of Table 2's config, cut down to one data set, kernel and method:
drawing the split, fitting the 315 grid points, scoring them all on the test rows, and writing the results.
Both back ends skip the grid points that must repeat another. A whole grid takes cvxopt up to minutes, so
the QPs of a run are counted, and cvxopt is timed on a random sample of them.
"""

import itertools
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from measure import Options

from sslm.datasets.builtin import BUILTIN
from sslm.experiments import evaluate, runner
from sslm.experiments.config.loading import load
from sslm.experiments.plan import Plan, make_plan
from sslm.experiments.records import Outcome, Task
from sslm.solvers.qp import reference
from sslm.solvers.qp.program import ActiveSetProgram

DATASETS = ("example1", "example2", "wbc", "mushroom", "spambase")
TARGET = 2000
_REPLICATIONS = 100
_CVXOPT_SECONDS = 2.0


class _ThisProcess:
    """Stands in for the workers, so that one clock counts all of a run's work."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def outcomes(self, tasks: Iterator[Task], _: Any) -> Iterator[Outcome]:
        for task in tasks:
            yield from evaluate.run(self.plan, task)


def _seconds_of_run(*settings: str) -> float:
    plan = make_plan(load("table2", settings))
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        failures = runner.run(plan, Path(folder), "", _ThisProcess(plan), mock.Mock(show=lambda *_: None))
        seconds = time.process_time() - start
    if failures:
        raise SystemExit(failures[0])
    return seconds


def _qps_for_cvxopt(*settings: str) -> list[tuple[reference.CvxoptProgram, Any, float, Any]]:
    """Each QP that a run hands to cvxopt, as (program, levels, coupling, our z). Our solver answers them."""
    qps = []
    ours: dict[int, ActiveSetProgram] = {}

    def solve(program: Any, levels: Any, coupling: float, slot: int, theta: Any, values: Any) -> float:
        if id(program) not in ours:
            ours[id(program)] = ActiveSetProgram(
                program.gram, False, program.n_coupled, 1, program.fit_intercept, program.tol
            )
        intercept = ours[id(program)].solve(levels, coupling, slot, theta, values)
        qps.append((program, levels.copy(), coupling, values.copy()))
        return intercept

    with mock.patch.object(reference.CvxoptProgram, "solve", solve):
        _seconds_of_run(*settings, "backend=cvxopt")
    return qps


def _time_cvxopt(qps: list[tuple[reference.CvxoptProgram, Any, float, Any]]) -> tuple[list[float], float]:
    """cvxopt's times on a random sample of these QPs, and the farthest that its z is from ours."""
    times, farthest = [], 0.0
    for number in np.random.default_rng(0).permutation(len(qps)):
        program, levels, coupling, our_values = qps[number]
        theta, values = np.empty((2, len(our_values)))
        start = time.process_time()
        program.solve(levels, coupling, 0, theta, values)
        times.append(time.process_time() - start)
        farthest = max(farthest, np.abs(values - our_values).max())
        if sum(times) > _CVXOPT_SECONDS:
            break
    return times, farthest


def against_cvxopt(options: Options) -> Iterator[str]:
    replications = options.splits or _REPLICATIONS
    # Keeping every QP takes memory, so cvxopt's side has fewer replications.
    counted = min(replications, 10)
    for name, kernel, method in itertools.product(DATASETS, ("linear", "gaussian"), ("ssvm", "spsi")):
        if not options.allows(BUILTIN[name].labeled + BUILTIN[name].unlabeled):
            continue
        cell = f"datasets=[{name}]", f"kernels=[{kernel}]", f"methods=[{method}]"
        _seconds_of_run(*cell, "replications=1")  # loads the data and the machine code
        ours = _seconds_of_run(*cell, f"replications={replications}") / replications
        qps = _qps_for_cvxopt(*cell, f"replications={counted}")
        times, farthest = _time_cvxopt(qps)
        theirs = np.mean(times) * len(qps) / counted
        verdict = "met" if theirs / ours >= TARGET else "MISSED"
        yield (
            f"{f'{method} grid, {name}, {kernel}':<30} {ours:8.3g} s  cvxopt {theirs:6.3g} s "
            f"{theirs / ours:6.0f}x (target {TARGET}x: {verdict})  "
            f"{len(qps) / counted:.0f} QPs a grid; on {len(times)}, z differs by at most {farthest:.0e}"
        )
