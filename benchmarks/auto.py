"""The figures for `auto`.

python benchmarks/auto.py suite [FOLDER]    from the runs of the suite's configs in FOLDER
python benchmarks/auto.py tables TABLES     beside what people use instead, on a folder's left-out tables
python benchmarks/auto.py shapes            rare clusters, wide clusters and images
python benchmarks/auto.py speed             a fit beside a forest's, and growth from 10,000 to 100,000 rows
python benchmarks/auto.py threads           thousands of labels, on one thread and on two
python benchmarks/auto.py million           a million rows, with few labels and with all

auto_tasks.py describes the folder TABLES.
"""

import functools
import multiprocessing
import time
import tracemalloc
from pathlib import Path

import auto_tasks
import click
import numpy as np
import pandas as pd
from measure import Task, documents, jittered_spambase, timed
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, recall_score
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

from sslm import AutoClassifier
from sslm.auto.fit import fit_auto
from sslm.runfolder import read_run
from sslm.solvers.interface import Floats

SHIPPED_RECORDS = ["german", "mammographic", "contraceptive"]
LARGE_TASKS = {"dense": jittered_spambase, "sparse": documents}


@click.group()
def main() -> None:
    threadpool_limits(1)


@main.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path), default="results/reference")
def suite(folder: Path) -> None:
    """Ratio: the geometric mean over data sets of a method's mean error over the baseline's."""
    for name in "suite", "suite_skewed", "suite_multiclass":
        errors = read_run(folder / name).summary.pivot(index="dataset", columns="method", values="error")
        for is_records, part in errors.groupby(errors.index.isin(SHIPPED_RECORDS)):
            click.echo(f"{name}: {len(part)} tables{' of records' if is_records else ''}")
            for method in "logistic", "auto":
                ratio = np.exp(np.log(part[method] / part.baseline).mean())
                losses = part[method] - part.baseline
                click.echo(f"  {method:<9} ratio {ratio:.3f}  worst {losses.max():+.3f} ({losses.idxmax()})")


@main.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--balanced", is_flag=True, help="Weigh the classes equally, and compare balanced errors.")
@click.option("--repeats", default=3, help="Draw this many times the splits that the gate was fitted on.")
def tables(folder: Path, balanced: bool, repeats: int) -> None:
    """Each method's error over logistic regression's, as a geometric mean over the tables."""
    left_out = auto_tasks.read_tables(folder, left_out=True)
    tasks = (task for table in left_out for task in auto_tasks.table_tasks(table, repeats))
    with multiprocessing.Pool(initializer=threadpool_limits, initargs=[1]) as pool:
        results = list(pool.imap(functools.partial(_compare, balanced=balanced), tasks, 4))
    means = pd.DataFrame(results).groupby(["kind", "labels", "table"]).mean()
    # An error of 0 would have no logarithm, so it counts as one test row's.
    errors = means.drop(columns="overconfidence").clip(lower=1 / auto_tasks.TEST_ROWS)
    logs = np.log(errors.div(errors.logistic, axis=0)).drop(columns="logistic")
    summary = np.exp(logs.groupby(["kind", "labels"]).mean())
    losses = (errors.auto - errors.logistic).groupby(["kind", "labels"])
    summary["tables"] = losses.size()
    summary["worst loss"] = losses.max()
    summary["on"] = losses.idxmax().str[-1]
    summary["overconfidence"] = means.overconfidence.groupby(["kind", "labels"]).mean()
    click.echo(summary.round(3).to_string())


def _auto(task: auto_tasks.Task, balanced: bool = False) -> Floats:
    fit = fit_auto(task.rows, 0, lambda _: None, class_weight="balanced" if balanced else None)
    return fit.model.probabilities(task.test)


def _compare(task: auto_tasks.Task, balanced: bool) -> dict[str, object]:
    weight = "balanced" if balanced else None
    rivals = {"logistic": LogisticRegression(max_iter=1000, class_weight=weight)}
    if not balanced:
        rivals |= {
            "forest": RandomForestClassifier(random_state=0),
            "boosting": HistGradientBoostingClassifier(),
        }
    known, chances = task.matrix[: len(task.labels)], _auto(task, balanced)
    predictions = {name: rival.fit(known, task.labels).predict(task.test) for name, rival in rivals.items()}
    predictions["auto"] = chances.argmax(axis=1)
    errors = {
        name: 1 - balanced_accuracy_score(task.truth, classes) if balanced else np.mean(classes != task.truth)
        for name, classes in predictions.items()
    }
    overconfidence = chances.max(axis=1).mean() - (1 - errors["auto"])
    case = {"kind": task.kind, "labels": len(task.labels), "table": task.table}
    return {**case, **errors, "overconfidence": overconfidence}


@main.command()
def shapes() -> None:
    """Fresh draws of the simulated kinds of data."""
    for counts in (198, 2), (10, 10):
        figures = []
        for seed in range(12):
            task = auto_tasks.rare_cluster((5, 10, 20)[seed % 3], counts, 1000 + seed, oblique=seed % 2 == 1)
            svm = SVC(kernel="linear").fit(task.matrix[: sum(counts)], task.labels).predict(task.test)
            both = _auto(task).argmax(axis=1), svm
            figures.append([(recall_score(task.truth, one), np.mean(one != task.truth)) for one in both])
        click.echo(f"rare cluster, labels {counts}: recall and error of auto, then of a linear SVM")
        click.echo(np.mean(figures, axis=0).round(3))
    images = auto_tasks.Table("digits", "shipped", auto_tasks.builtin.load_table("digits10"))
    for table, n_labeled in (auto_tasks.wide_gaussians(1), 10), (auto_tasks.strokes(1), 100), (images, 100):
        tasks = [auto_tasks.draw_task(table, n_labeled, 1500, 1000 + split) for split in range(5)]
        ours = np.mean([_auto(task).argmax(axis=1) != task.truth for task in tasks])
        theirs = min(_spreading_error(tasks, count, alpha) for count in (5, 10) for alpha in (0.8, 0.99))
        click.echo(f"{table.name}, {n_labeled} labels: {ours:.3f} v label spreading's best {theirs:.3f}")


def _spreading_error(tasks: list[auto_tasks.Task], n_neighbors: int, alpha: float) -> float:
    model = LabelSpreading("knn", n_neighbors=n_neighbors, alpha=alpha, max_iter=1000)
    return np.mean([model.fit(t.matrix, t.rows.classes).predict(t.test) != t.truth for t in tasks])


@main.command()
def speed() -> None:
    """The fits beside a forest have 1,000 rows. The forest gets the labelled ones."""
    for table in auto_tasks.shipped_tables():
        if table.name not in ("spambase", "satellite6"):
            continue
        for n_labeled in 30, 300, 1000:
            task = auto_tasks.draw_task(table, n_labeled, 1000, 0)
            rows, classes = task.matrix, task.rows.classes
            ours, _ = timed(lambda X=rows, y=classes: AutoClassifier().fit(X, y), 0.5)
            forest, _ = timed(
                lambda X=rows[:n_labeled], y=task.labels: RandomForestClassifier().fit(X, y), 0.2
            )
            click.echo(
                f"{table.name:<11} {n_labeled:>5,} labels {ours:.2f} s, {ours / forest:.1f} x a forest"
            )
    for kind, make in LARGE_TASKS.items():
        for n_rows in 10_000, 100_000:
            _measure(kind, make(100, n_rows - 100, 0))


@main.command()
def threads() -> None:
    """Wall time with every row labelled, when the trees take most of it."""
    AutoClassifier().fit(np.eye(4), [0, 1, 0, 1])  # for the imports
    for kind, make in LARGE_TASKS.items():
        for n_rows in 10_000, 100_000:
            task = make(n_rows, 0, 0)
            for n_threads in 1, 2:
                with threadpool_limits(n_threads):
                    start = time.perf_counter()
                    AutoClassifier().fit(task.features, task.labels > 0, progress=lambda _: None)
                    seconds = time.perf_counter() - start
                click.echo(f"{kind:<7} {n_rows:>7,} labels on {n_threads} threads: {seconds:.0f} s")


@main.command()
def million() -> None:
    for kind, make in LARGE_TASKS.items():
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
