"""The convergence experiments: each config's time, and the runner's overhead beside the solver's time.

python benchmarks/theory.py [--jobs N] [--set KEY=VALUE]... [--out DIR] [CONFIG...]

Overhead is all the processor time of the client and its workers that is spent outside the solver: drawing
rows, computing errors and bounds, the journal, the files and the table. Start-up and compiling are left out.
The workers must be forked, as on Linux.
"""

import argparse
import io
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any
from unittest import mock

from sslm.experiments import ONE_THREAD

os.environ.update(ONE_THREAD)

from sslm.cli import main as sslm
from sslm.experiments import evaluate, learners
from sslm.experiments.config.loading import load
from sslm.experiments.plan import make_plan
from sslm.experiments.records import Task
from sslm.solvers.margin import zhang

CONFIGS = ("zhang", "robustness", "rates")
TARGET_SECONDS = 120


def warm_up(config: str) -> None:
    """Load the compiled code here, so that the workers inherit it."""
    evaluate.prepare_process()
    plan = make_plan(load(config, ("replications=1",)))
    evaluate.run(plan, Task(0, tuple(plan.cells_of(len(plan.cases) - 1))))


def measure(config: str, out: Path, jobs: int, settings: list[str]) -> None:
    solving = multiprocessing.Value("d", 0.0)

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            start = time.process_time()
            result = function(*arguments)
            with solving.get_lock():
                solving.value += time.process_time() - start
            return result

        return wrapper

    warm_up(config)
    arguments = ["run", config, f"--out={out}", f"--jobs={jobs}", *(f"--set={each}" for each in settings)]
    with (
        mock.patch.object(zhang, "solve_batch", timed(zhang.solve_batch)),
        mock.patch.object(learners, "fit_grid", timed(learners.fit_grid)),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        start, used = time.perf_counter(), sum(os.times()[:4])
        sslm(arguments, standalone_mode=False)
        seconds, overhead = time.perf_counter() - start, sum(os.times()[:4]) - used - solving.value
    plan = make_plan(load(config, tuple(settings)))
    fits = sum(cell.learner.count_fits(cell.case) * cell.case.replications for cell in plan.cells)
    print(
        f"{config}: {fits:,} fits in {seconds:.0f} s with {jobs} workers "
        f"(target {TARGET_SECONDS} s: {verdict(seconds < TARGET_SECONDS)}); "
        f"solver {solving.value:.1f} s, overhead {overhead:.1f} s, {overhead / solving.value:.2f} of it "
        f"(target under 1: {verdict(overhead < solving.value)})",
        flush=True,
    )


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("configs", nargs="*", default=CONFIGS)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--set", action="append", default=[], dest="settings")
    parser.add_argument("--out", type=Path, help="keep the runs in this folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for config in options.configs:
            out = Path(options.out or scratch, Path(config).stem)
            if out.exists():
                raise SystemExit(f"{out} exists, and a resumed run would say nothing about speed.")
            measure(config, out, options.jobs, options.settings)


if __name__ == "__main__":
    main()
