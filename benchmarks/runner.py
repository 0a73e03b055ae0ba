"""The runner's own costs, each beside its target.

python benchmarks/runner.py [--replications N] [PART...]
"""

import argparse
import json
import os
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

from sslm.experiments import runner
from sslm.experiments.config.loading import load
from sslm.experiments.folder import JOURNAL, Folder
from sslm.experiments.journal import Journal
from sslm.experiments.plan import Plan, make_plan
from sslm.experiments.pool import Pool

TINY_TASKS = ("datasets=[example1]", "kernels=[linear]", "methods=[svm]")
LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
QUIET: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def report(what: str, figure: str, target: str = "", met: bool = True) -> None:
    verdict = f"  (target {target}: {'met' if met else 'MISSED'})" if target else ""
    print(f"{what}: {figure}{verdict}", flush=True)


def command(config: str, out: Path, jobs: int, *settings: str) -> list[str]:
    options = [word for setting in settings for word in ("--set", setting)]
    return [sys.executable, "-m", "sslm", "run", config, "--out", str(out), "--jobs", str(jobs), *options]


def seconds_of(arguments: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(arguments, check=True, **QUIET)
    return time.perf_counter() - start


def results(out: Path) -> list[bytes]:
    return [(out / name).read_bytes() for name in ("summary.csv", "replications.csv")]


def run_here(plan: Plan, out: Path, workers: Any) -> None:
    silent = mock.Mock(show=lambda *_: None)
    if failures := runner.run(plan, out, "", workers, silent):
        raise SystemExit(failures[0])


def scaling(folder: Path, replications: int) -> None:
    one, two = (
        seconds_of(command("table2", folder / str(jobs), jobs, f"replications={replications}"))
        for jobs in (1, 2)
    )
    assert results(folder / "1") == results(folder / "2")
    figure = f"{one / two:.2f}x ({one:.1f} s against {two:.1f} s, start-up included)"
    report(f"Two workers against one, Table 2, {replications} replications", figure, "1.8x", one / two >= 1.8)


def journal(folder: Path, replications: int) -> None:
    """All the time in the journal and in writing the folder's files, though the workers go on meanwhile."""
    spent = []

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments, **options)
            spent.append(time.perf_counter() - start)
            return result

        return wrapper

    watched = {Folder: ("__init__", "write"), Journal: ("add", "reached", "count_complete", "close")}
    for config in ("table1", "table2"):
        plan = make_plan(load(config, (f"replications={replications}",)))
        spent.clear()
        with ExitStack() as patches:
            for owner, names in watched.items():
                for name in names:
                    patches.enter_context(mock.patch.object(owner, name, timed(getattr(owner, name))))
            start = time.perf_counter()
            run_here(plan, folder / config, Pool(plan, 2))
            total = time.perf_counter() - start
        share = sum(spent) / total
        report(f"Journal and files, {config}", f"{share:.2%} of {total:.1f} s", "under 3%", share < 0.03)


def recorded(out: Path) -> dict[tuple[int, int], int]:
    """Each record's row number, which would change if the record were written again."""
    with closing(sqlite3.connect(out / JOURNAL)) as database, suppress(sqlite3.OperationalError):
        rows = database.execute("SELECT cell, replication, rowid FROM records")
        return {(cell, replication): row for cell, replication, row in rows}
    return {}


def kills(folder: Path, replications: int) -> None:
    """Kill the client, or it and its workers together, at random moments of one run."""
    settings = (*TINY_TASKS, f"replications={60 * max(replications, 50)}")
    start_up = seconds_of(command("table1", folder / "short", 2, *TINY_TASKS, "replications=2"))
    work = seconds_of(command("table1", folder / "unbroken", 2, *settings)) - start_up
    out, rng = folder / "broken", random.Random(0)
    before: dict[tuple[int, int], int] = {}
    landed = lost = advanced = 0
    for attempt in range(20):
        with subprocess.Popen(command("table1", out, 2, *settings), process_group=0, **QUIET) as process:
            # Some kills fall in start-up and the first writes, and the others among the records.
            while process.poll() is None and not (out / f"{JOURNAL}-wal").exists():
                time.sleep(0.001)
            log = out / f"{JOURNAL}-wal"
            if attempt % 4:
                with suppress(FileNotFoundError):
                    time.sleep(0.2)
                    size = log.stat().st_size
                    while process.poll() is None and log.stat().st_size == size:
                        time.sleep(0.001)
            time.sleep(rng.uniform(0, work / 25 if attempt % 4 else 0.03))
            with suppress(ProcessLookupError):
                (os.killpg if attempt % 2 else os.kill)(process.pid, signal.SIGKILL)
        landed += process.returncode == -signal.SIGKILL
        after = recorded(out)
        lost += len(before.items() - after.items())
        advanced += len(after) > len(before)
        before = after
    seconds_of(command("table1", out, 2, *settings))
    same = results(out) == results(folder / "unbroken")
    figure = f"{lost} records lost or rewritten; {'the same' if same else 'OTHER'} bytes as an unbroken run"
    what = f"{landed} kills, {advanced} of them after new records"
    report(what, figure, "20 kills, nothing lost or counted twice", landed == 20 and same and not lost)


def interrupt(folder: Path, _: int) -> None:
    with subprocess.Popen(command("table3", folder, 2), process_group=0, **QUIET) as process:
        time.sleep(4)
        start = time.perf_counter()
        os.killpg(process.pid, signal.SIGINT)
    seconds = time.perf_counter() - start
    report("Ctrl-C during Table 3", f"{seconds:.2f} s", "under 2 s", seconds < 2)


@contextmanager
def dask_cluster(folder: Path) -> Iterator[tuple[str, psutil.Process]]:
    file = folder / "scheduler.json"
    with ExitStack() as stack:

        def start(*arguments: str) -> psutil.Process:
            words = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", str(file)]
            process = stack.enter_context(psutil.Popen(words, **QUIET))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", str(folder))
        while not (file.exists() and file.read_text().rstrip().endswith("}")):
            time.sleep(0.05)
        yield json.loads(file.read_text())["address"], scheduler


def client(folder: Path, replications: int) -> None:
    """Processor time for each task of 11 records, as in the tables, and how many workers that feeds."""
    from sslm.experiments.cluster import Cluster

    task_seconds = {}
    for config in ("table1", "table2", "table3"):
        plan = make_plan(load(config, ("replications=1",)))
        task_seconds[config] = mean_task_seconds(plan)
    methods = ", ".join(f"{{name: svm, label: m{n}, grid: {{C: {n + 1}}}}}" for n in range(11))
    plan = make_plan(
        load("table1", (*TINY_TASKS, f"methods=[{methods}]", f"replications={10 * replications}"))
    )

    def measure(name: str, workers: Any, *helpers: psutil.Process) -> None:
        processes = [psutil.Process(), *helpers]
        before = [sum(process.cpu_times()[:2]) for process in processes]
        run_here(plan, folder / name, workers)
        costs = [(sum(p.cpu_times()[:2]) - b) / plan.n_tasks for p, b in zip(processes, before, strict=True)]
        figure = ", scheduler ".join(f"{1000 * cost:.2f} ms" for cost in costs)
        fed = ", ".join(f"{seconds / max(costs):,.0f} on {name}" for name, seconds in task_seconds.items())
        report(f"Client's cost per task, {name}", f"{figure}; enough for workers: {fed}")

    measure("local", Pool(plan, 2))
    with dask_cluster(folder) as (address, scheduler), Cluster(plan, address) as cluster:
        cluster.client.wait_for_workers(2)
        measure("Dask", cluster, scheduler)


def mean_task_seconds(plan: Plan) -> float:
    from sslm.experiments import evaluate
    from sslm.experiments.records import Task

    evaluate.prepare_process()
    tasks = [Task(0, tuple(plan.cells_of(case))) for case in range(len(plan.cases))]
    evaluate.run(plan, tasks[0])  # loads the compiled code
    start = time.perf_counter()
    for task in tasks:
        evaluate.run(plan, task)
    return (time.perf_counter() - start) / len(tasks)


def memory(folder: Path, replications: int) -> None:
    """Peak resident memory while the run works and writes; printing the table afterwards is left out."""
    peaks = []
    for count in (10 * replications, 200 * replications):
        out = folder / str(count)
        arguments = command("table1", out, 2, *TINY_TASKS, f"replications={count}")
        largest = [0, 0]
        with psutil.Popen(arguments, **QUIET) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    sizes = [process.memory_info().rss, *(c.memory_info().rss for c in process.children())]
                    if not (out / JOURNAL).exists() or (out / f"{JOURNAL}-wal").exists():
                        largest = [max(largest[0], sizes[0]), max([largest[1], *sizes[1:]])]
                time.sleep(0.02)
        peaks.append(largest)
        report(
            f"Memory at {count:,} replications",
            "client {} MB, worker {} MB".format(*(b >> 20 for b in largest)),
        )
    growth = max(large / small for small, large in zip(*peaks, strict=True)) - 1
    report("Growth over 20 times the replications", f"{growth:.1%}", "under 5%", growth < 0.05)


def refusals(folder: Path, _: int) -> None:
    values = list(range(1, 10_001))
    aliases = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 15))
    configs = {
        "An alias bomb": "a0: &a0 [x]\n" + aliases,
        "A grid of 10^12 points": "datasets: [wbc]\nmethods: [{name: ssvm, grid: {"
        + ", ".join(f"C{n}: {values}" for n in (1, 2, 3))
        + "}}]",
    }
    for what, text in configs.items():
        (folder / "config.yaml").write_text(text)
        start = time.perf_counter()
        code = subprocess.call(
            command(str(folder / "config.yaml"), folder / "out", 1),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
            **QUIET,
        )
        seconds = time.perf_counter() - start
        report(
            f"{what}, in 1 GB", f"exit {code} after {seconds:.2f} s", "under 1 s", code == 2 and seconds < 1
        )


PARTS = {part.__name__: part for part in (scaling, journal, kills, interrupt, client, memory, refusals)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=f"any of: {', '.join(PARTS)}")
    parser.add_argument("--replications", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        seconds_of(command("table1", Path(name, "compile"), 1, "replications=1", "datasets=[example1]"))
        for part in arguments.parts:
            Path(name, part).mkdir()
            PARTS[part](Path(name, part), arguments.replications)


if __name__ == "__main__":
    main()
