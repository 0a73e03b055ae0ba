"""`sslm table`."""

from pathlib import Path

import click

from sslm.cli.reporting import for_each_run, print_tables, raise_problems


@click.command("table")
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "csv", "markdown", "latex"], case_sensitive=False),
    default="text",
    show_default=True,
)
@click.option(
    "--paper", is_flag=True, help="Add the published figure and a z-score to each cell that has one."
)
def command(path: Path, form: str, paper: bool) -> None:
    """Print the results of the run in PATH, or of every run below it."""
    import pandas as pd

    from sslm.reports import paper as published
    from sslm.reports import render, tables
    from sslm.runfolder import RECORD, Run

    def summary(run: Run, title: str) -> tuple[str, pd.DataFrame]:
        if not run.finished:
            click.echo(f"{run.path} is unfinished: {run.progress}.", err=True)
        return title, published.with_paper(run) if paper else run.summary

    if form == "csv":
        summaries, problems = for_each_run(path, summary)
        click.echo(tables.summaries_csv(summaries, name_runs=not (path / RECORD).exists()), nl=False)
    else:
        groups, problems = for_each_run(path, lambda run, title: tables.run_tables(run, title, paper))
        laid_out = [table for group in groups for table in group]
        if form == "text":
            print_tables(laid_out)
        else:
            write = render.as_latex if form == "latex" else render.as_markdown
            click.echo("\n".join(map(write, laid_out)), nl=False)
    raise_problems(problems)
