"""What the commands that report on runs share."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from sslm.errors import InputError

Result = TypeVar("Result")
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


def for_each_run(path: Path, report: Callable[[Any, str], Result]) -> tuple[list[Result], list[str]]:
    """Call `report(run, title)` on each run at or below `path`. One bad folder does not hide the others."""
    from sslm.runfolder import find_folders, read_run

    results, problems = [], []
    for folder in find_folders(path):
        try:
            run = read_run(folder).checked()
            results.append(report(run, run.name if folder == path else folder.relative_to(path).as_posix()))
        except InputError as error:
            problems.append(str(error))
    if not results:
        raise_problems(problems)
    return results, problems


def raise_problems(problems: list[str]) -> None:
    if problems:
        raise InputError("\n".join(dict.fromkeys(problems)))


def print_tables(tables: list[Any]) -> None:
    from rich.console import Console

    from sslm.reports.render import as_text

    console = Console()
    width = shutil.get_terminal_size((_PIPED_WIDTH, 0)).columns
    for number, table in enumerate(tables):
        if number:
            console.print()
        console.print(as_text(table, width), soft_wrap=True, end="")
