"""The figures for `auto`.

python benchmarks/auto.py accuracy [FOLDER]   from the runs of the suite's configs in FOLDER
python benchmarks/auto.py speed               a fit at 200 rows, and growth from 10,000 to 100,000
python benchmarks/auto.py million             a million rows, with few labels and with all
"""

from __future__ import annotations

import time
import tracemalloc
from pathlib import Path

import click
import numpy as np
import pandas as pd
from measure import Task, documents, jittered_spambase, timed
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from sslm import AutoClassifier
from sslm.datasets import builtin, splits
from sslm.reports.cells import standings
from sslm.reports.paper import published
from sslm.runfolder import BRIER, read_run

TARGETS = {"suite": 0.65, "suite_skewed": 0.90}
WORST_LOSS = 0.02
TASKS = {"dense": jittered_spambase, "sparse": documents}


@click.group()
def main() -> None:
    threadpool_limits(1)


@main.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path), default="results/reference")
def accuracy(folder: Path) -> None:
    """Ratio: the geometric mean over data sets of a method's mean error over the baseline's."""
    ratios = {}
    for run in map(read_run, sorted(folder.glob("suite*/"))):
        summary = run.summary
        if run.name == "suite_paper":
            _against_the_paper(summary)
            continue
        for size, part in summary.groupby("labeled") if run.name == "suite_labels" else [("", summary)]:
            click.echo(f"{run.name} {size}")
            for one in standings(run, part):
                ratios[run.name, one.method] = one.ratio
                line = f"  {one.method:<26} ratio {one.ratio:.3f}  worst loss {one.worst_loss:+.3f}"
                line += f" ({one.worst_case['dataset']})"
                if BRIER in part and np.isfinite(brier := one.cells[BRIER].mean()):
                    line += f"  Brier {brier:.3f}"
                if one.method == "auto" and run.name in TARGETS:
                    line += f"  (targets {TARGETS[run.name]:.2f} and {WORST_LOSS:+.2f})"
                click.echo(line)
    for (name, method), ratio in ratios.items():
        if name == "suite_ablation" and ("suite", "auto") in ratios:
            share = np.log(ratio) / np.log(ratios["suite", "auto"])
            click.echo(f"{method} gives {share:.0%} of auto's gain in log ratio")


def _against_the_paper(summary: pd.DataFrame) -> None:
    click.echo("suite_paper: auto against the best semi-supervised cell of the published Table 3")
    cells = published().query("source == '2007 Table 3' and method not in ('svm', 'svm_complete')")
    for ours in summary.itertuples():
        best = cells[cells.dataset == ours.dataset].nsmallest(1, "error").iloc[0]
        click.echo(
            f"  {ours.dataset:<10} {ours.error:.3f} ± {ours.se:.3f} v {best.error:.3f} ± {best.se:.3f}"
        )


@main.command()
def speed() -> None:
    for name in "wbc", "wdbc", "mushroom", "dna":
        table = splits.draw_split(builtin.load(name), 10, 190, np.random.default_rng(0))
        y = np.pad(table.classes, (0, 190), constant_values=-1)
        seconds, _ = timed(lambda rows=table.training, y=y: AutoClassifier().fit(rows, y), 0.3)
        click.echo(f"{name:<9} 200 rows {seconds * 1000:.0f} ms (guide: 50)")
    for kind, make in TASKS.items():
        for n_rows in 10_000, 100_000:
            _measure(kind, make(100, n_rows - 100, 0))


@main.command()
def million() -> None:
    for kind, make in TASKS.items():
        for n_labeled in 100, 1_000_000:
            _measure(kind, make(n_labeled, 1_000_000 - n_labeled, 0))


def _measure(kind: str, task: Task) -> None:
    """Ctrl-C is heard no later than the next report of progress."""
    n_rows, n_labeled = task.features.shape[0], len(task.labels)
    y = np.pad((task.labels > 0).astype(int), (0, n_rows - n_labeled), constant_values=-1)
    tracemalloc.start()
    times = [time.process_time()]
    model = AutoClassifier().fit(task.features, y, progress=lambda _: times.append(time.process_time()))
    times.append(time.process_time())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    known = slice(min(n_labeled, 50_000))
    rival = LinearSVC().fit(task.features[known], y[known])
    ours, theirs = (task.error(one.decision_function(task.test_features)) for one in (model, rival))
    click.echo(
        f"{kind:<6} {n_rows:>9,} rows {n_labeled:>9,} labels {times[-1] - times[0]:5.1f} s "
        f"{peak / 1e6:5.0f} MB  longest silence {np.diff(times).max():.1f} s  "
        f"error {ours:.3f} v LinearSVC's {theirs:.3f} on {known.stop:,} labels"
    )


if __name__ == "__main__":
    main()
