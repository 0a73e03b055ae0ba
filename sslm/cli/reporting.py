"""What the commands that report on runs share."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sslm.errors import InputError

if TYPE_CHECKING:
    from sslm.reports.render import Table
    from sslm.reports.report import Report

PICTURE_FORMATS = ("png", "svg", "pdf")
_PIPED_WIDTH = 100

picture_formats = click.option(
    "--format",
    "formats",
    type=click.Choice(PICTURE_FORMATS, case_sensitive=False),
    multiple=True,
    default=PICTURE_FORMATS,
    help="Write only this format; may be repeated.  [default: all three]",
)

metric_option = click.option(
    "--metric",
    metavar="NAME",
    default="error",
    show_default=True,
    type=str.lower,
    help="One of the metrics that the run recorded.",
)


def report_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add an option for each field of `sslm.reports.report.Choices`."""
    options = [
        metric_option,
        click.option("--baseline", metavar="METHOD", help="The method to test the others against."),
        click.option("--methods", metavar="A,B", multiple=True, help="Show only these, in this order."),
        click.option(
            "--beside",
            metavar="RUN",
            type=click.Path(path_type=Path),
            help="Add the methods of another run on the same splits.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def for_each_report[Result](
    path: Path, choices: dict[str, Any], show: Callable[[Report], Result]
) -> tuple[list[Result], list[str]]:
    """Show each run at or below `path`, the paper's tables first. One bad folder does not hide the others."""
    from sslm.reports.paper import PAPER_RUNS
    from sslm.reports.report import Choices, prepare
    from sslm.runfolder import find_folders, read_run

    results, problems = [], []
    for folder in sorted(find_folders(path), key=lambda folder: folder.name not in PAPER_RUNS):
        try:
            run = read_run(folder)
            title = run.name if folder == path else folder.relative_to(path).as_posix()
            results.append(show(prepare(run, title, Choices(**choices))))
        except InputError as error:
            problems.append(str(error))
    if not results:
        raise_problems(problems)
    return results, problems


def raise_problems(problems: list[str]) -> None:
    if problems:
        raise InputError("\n".join(dict.fromkeys(problems)))


def print_tables(tables: list[Table]) -> None:
    from rich.console import Console

    from sslm.reports.render import as_text

    console = Console()
    width = shutil.get_terminal_size((_PIPED_WIDTH, 0)).columns
    for number, table in enumerate(tables):
        if number:
            console.print()
        console.print(as_text(table, width), soft_wrap=True, end="")
