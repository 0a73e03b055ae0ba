"""`sslm plot`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sslm.cli.reporting import for_each_report, picture_formats, raise_problems, report_options
from sslm.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sslm.reports.report import Report


@click.command("plot")
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where to write the pictures.  [default: plots/ in each run's folder]",
)
@picture_formats
@report_options
@click.option("--ranks", is_flag=True, help="Add the critical-difference figure of the mean ranks.")
@click.option("--brief", is_flag=True, help="Write each picture's heading to a .txt file, for a caption.")
def command(
    path: Path, out: Path | None, formats: tuple[str, ...], ranks: bool, brief: bool, **choices: Any
) -> None:
    """Plot the run in PATH, or every run below it, and print the files' names.

    Each method's mean is drawn with its 95% interval, beside the published one where there is any, and as a
    learning curve where a size varies.
    """
    stems: set[str] = set()

    def plot(report: Report) -> None:
        run = report.run
        if run.summary.empty:
            raise InputError(f"{run.path} has no results to plot yet ({run.progress}); run its config again")
        from sslm.reports import style

        stem = re.sub(r"[^\w.]+", "-", report.title).strip("-.")[:100] or "run"
        while stem.casefold() in stems:
            stem += "_"
        stems.add(stem.casefold())
        for kind, figure in pictures(report, ranks):
            for file in style.save(figure, out or run.path / "plots", f"{stem}-{kind}", formats, brief):
                click.echo(file)

    _, problems = for_each_report(path, choices, plot)
    raise_problems(problems)


def pictures(report: Report, ranks: bool = False) -> Iterator[tuple[str, Figure]]:
    """Each picture of a run, with a word for its file's name."""
    from sslm.reports.plots import run_figures
    from sslm.theory import plots as convergence

    if report.shows_error:
        yield from run_figures(convergence.without_own_curves(report))
        yield from convergence.figures(report)
    else:
        yield from run_figures(report)
    if ranks:
        from sslm.reports.rank_plots import rank_figures  # scipy.stats takes a second to load.

        yield from rank_figures(report)
