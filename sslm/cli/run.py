"""sslm run"""

import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.shell_completion import CompletionItem

from sslm.cli import table
from sslm.cli.columns import echo_columns
from sslm.errors import InputError
from sslm.experiments import ONE_THREAD

if TYPE_CHECKING:
    from sslm.experiments.plan import Plan
    from sslm.experiments.records import Workers

MAX_JOBS = 1024
# A table needs all of replications.csv in memory, which a run otherwise never does.
_TABLE_ROWS = 50_000


def _complete_config(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    from sslm.experiments.config.shipped import shipped

    names = [CompletionItem(name) for name in shipped() if name.startswith(incomplete)]
    return names or [CompletionItem(incomplete, type="file")]


@click.command("run")
@click.argument("config", shell_complete=_complete_config)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The run's folder. [default: results/NAME]",
)
@click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change a setting, such as replications=10 or methods.svm.grid.C=[1,10]. May be repeated.",
)
@click.option("--jobs", type=click.IntRange(1, MAX_JOBS), help="Worker processes. [default: one a core]")
@click.option("--backend", type=click.Choice(["numba", "cvxopt"]), help="The QP solver. [default: numba]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
@click.option("--dry-run", is_flag=True, help="List the work and count the fits; write nothing.")
@click.option("--fresh", is_flag=True, help="Compute everything again. The old results move to earlier/.")
@click.option(
    "--export-splits",
    "splits_folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write the splits into this folder, as files that a config's 'splits' reads; fit nothing.",
)
def command(
    config: str,
    out: Path | None,
    overrides: tuple[str, ...],
    jobs: int | None,
    backend: str | None,
    scheduler: str | None,
    dry_run: bool,
    fresh: bool,
    splits_folder: Path | None,
) -> None:
    """Run the experiment that CONFIG describes: a YAML file, or the name of a shipped config.

    The same command resumes a run that was stopped.
    """
    if jobs and scheduler:
        raise InputError("--jobs counts workers on this machine; leave it out with --scheduler.")
    if scheduler is not None and not scheduler.strip():
        raise InputError("--scheduler is empty; give the address that `dask scheduler` prints.")
    os.environ.update(ONE_THREAD)  # before numpy loads, so that it starts no threads
    from sslm.experiments.config.loading import load

    file = load(config, (*overrides, *([f"backend={backend}"] if backend else [])))
    from sslm.experiments.plan import make_plan

    plan = make_plan(file)
    for note in dict.fromkeys(f"{case.title}: {note}" for case in plan.cases for note in case.data.notes):
        click.echo(note, err=True)
    out = out or Path("results", plan.config.name)
    if dry_run:
        _list_work(plan, out)
    elif splits_folder:
        from sslm.experiments.export import export_splits

        click.echo("\n".join(map(str, export_splits(plan, splits_folder))))
    else:
        _complete(plan, out, file.filled_in(out), jobs, scheduler, fresh)


def _complete(
    plan: Plan, out: Path, config_text: str, jobs: int | None, scheduler: str | None, fresh: bool
) -> None:
    from sslm.cli.progress import RunProgress
    from sslm.experiments.records import RunError
    from sslm.experiments.runner import run

    again = "The same command without --fresh" if fresh else "The same command"
    try:
        with _workers(plan, jobs, scheduler) as workers, RunProgress(plan.config.name) as progress:
            failures = run(plan, out, config_text, workers, progress, fresh)
    except KeyboardInterrupt:
        raise click.ClickException(f"Interrupted. {again} goes on from the finished work.") from None
    except RunError as error:
        raise click.ClickException(str(error)) from error
    if failures:
        click.echo("\n".join(failures), err=True)
        raise click.ClickException(f"The run in {out} is unfinished. {again} retries what failed.")
    click.echo(f"The results are in {out}; `sslm table` and `sslm plot` show them.", err=True)
    if plan.n_tasks * len(plan.learners) <= _TABLE_ROWS:
        click.get_current_context().invoke(table.command, path=out)


def _workers(plan: Plan, jobs: int | None, scheduler: str | None) -> AbstractContextManager[Workers]:
    if scheduler is None:
        from sslm.experiments.pool import Pool, available_cores

        return nullcontext(Pool(plan, jobs or available_cores()))
    try:
        from sslm.experiments.cluster import Cluster
    except ImportError as error:
        raise InputError(
            f"--scheduler needs the extra sslm[cluster] ({error}). In sslm's clone: pip install '.[cluster]'"
        ) from error
    return Cluster(plan, scheduler)


def _list_work(plan: Plan, out: Path) -> None:
    from sslm.runfolder import CELL_COLUMNS

    fits = [cell.learner.count_fits(cell.case) * cell.case.replications for cell in plan.cells]
    names = sorted({name for case in plan.cases for name in case.parameters})
    rows = [
        (
            *cell.columns,
            *(str(cell.case.parameters.get(name, "")) for name in names),
            cell.learner.entry.n_points,
            n,
        )
        for cell, n in zip(plan.cells, fits, strict=True)
    ]
    echo_columns([(*CELL_COLUMNS, *names, "grid", "fits"), *rows])
    replications = max(case.replications for case in plan.cases)
    totals = f"{replications:,} replications, {plan.n_tasks:,} tasks, {sum(fits):,} fits"
    click.echo(f"\nIn all: {totals}, into {out}")
