"""`sslm plot`."""

import re
from pathlib import Path

import click

from sslm.cli.reporting import for_each_run, picture_formats, raise_problems
from sslm.errors import InputError


@click.command("plot")
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where to write the pictures.  [default: plots/ in each run's folder]",
)
@picture_formats
def command(path: Path, out: Path | None, formats: tuple[str, ...]) -> None:
    """Plot the run in PATH, or every run below it, and print the files' names.

    Each method's errors are drawn with 95% intervals, beside the published ones where there are any, and as
    learning curves where a size varies.
    """
    from sslm.runfolder import Run

    stems: set[str] = set()

    def plot(run: Run, title: str) -> None:
        if run.summary.empty:
            raise InputError(f"{run.path} has no results to plot yet ({run.progress}); run its config again")
        from sslm.reports import plots, style

        stem = re.sub(r"[^\w.]+", "-", title).strip("-.")[:100] or "run"
        while stem.casefold() in stems:
            stem += "_"
        stems.add(stem.casefold())
        for kind, figure in plots.run_figures(run, title):
            for file in style.save(figure, out or run.path / "plots", f"{stem}-{kind}", formats):
                click.echo(file)

    raise_problems(for_each_run(path, plot)[1])
