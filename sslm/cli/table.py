"""`sslm table`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sslm.cli.reporting import for_each_report, print_tables, raise_problems, report_options

if TYPE_CHECKING:
    import pandas as pd

    from sslm.reports.render import Table
    from sslm.reports.report import Report


@click.command("table")
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "csv", "markdown", "latex"], case_sensitive=False),
    default="text",
    show_default=True,
)
@report_options
@click.option("--ranks", is_flag=True, help="Add mean ranks over the data sets, and their tests.")
@click.option("--time", is_flag=True, help="Add each method's fitting time.")
@click.option(
    "--paper", is_flag=True, help="Add the published figure and a z-score to each cell that has one."
)
@click.option("--brief", is_flag=True, help="Leave out the further lines and tables that were not asked for.")
def command(path: Path, form: str, ranks: bool, time: bool, paper: bool, brief: bool, **choices: Any) -> None:
    """Print the results of the run in PATH, or of every run below it."""
    from sslm.reports import csv_tables, latex, render
    from sslm.runfolder import RECORD

    if form == "csv":
        titled, problems = for_each_report(path, choices, lambda report: _rows(report, ranks, time, paper))
        _print_file(csv_tables.as_csv(titled, name_runs=not (path / RECORD).exists()))
    else:
        groups, problems = for_each_report(
            path, choices, lambda report: _tables(report, ranks, time, paper, brief)
        )
        tables = [table for group in groups for table in group]
        if form == "text":
            print_tables(tables)
        elif form == "latex":
            _print_file(latex.as_latex(tables))
        else:
            _print_file("\n".join(map(render.as_markdown, tables)))
    raise_problems(problems)


def _print_file(text: str) -> None:
    """These formats are read as UTF-8, whatever the encoding of the terminal."""
    click.echo(text.encode(), nl=False)


def _rows(report: Report, ranks: bool, time: bool, paper: bool) -> tuple[str, pd.DataFrame]:
    from sslm.reports.csv_tables import rank_rows, summary_rows

    if not report.run.finished:
        click.echo(f"{report.run.path} is unfinished: {report.run.progress}.", err=True)
    return report.title, rank_rows(report) if ranks else summary_rows(report, paper, time)


def _tables(report: Report, ranks: bool, time: bool, paper: bool, brief: bool) -> list[Table]:
    from sslm.reports import tables
    from sslm.theory import tables as convergence

    if report.cells.empty:
        return [tables.empty_table(report)]
    lines, notes, further = [], [], []
    if not brief:
        lines += tables.default_lines(report)
        further += tables.standings_tables(report)
    if not brief and report.shows_error:
        lines += convergence.LINES
        notes += convergence.notes(report)
        further += convergence.tables(report)
    if time:
        lines.append(tables.TIME_LINE)
    if paper:
        lines += tables.PAPER_LINES
        notes += tables.unpublished_note(report)
    if ranks:
        from sslm.reports.rank_tables import rank_tables  # scipy.stats takes a second to load.

        further += rank_tables(report)
    return [tables.results_table(report, lines, notes), *further]
