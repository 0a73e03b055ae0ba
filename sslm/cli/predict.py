"""`sslm predict`."""

import contextlib
import dataclasses
import sys
from pathlib import Path
from typing import Any

import click

from sslm.cli.user_files import cleaning_up, printable, reading_options, status


@click.command("predict")
@click.argument("model_path", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A .csv, .tsv, .xlsx or .parquet file.  [default: standard output]",
)
@click.option("--probabilities", is_flag=True, help="Add a column for each class's probability.")
@click.option("--embed", metavar="MODEL", help="Where the model's text encoder is: a folder or a hub name.")
@click.option(
    "--no-header",
    "header",
    is_flag=True,
    callback=lambda ctx, param, given: not given,
    help="Name the columns 1, 2, and so on.",
)
@reading_options
@click.option("--force", is_flag=True, help="Replace output files that exist.")
def command(
    model_path: Path,
    data: Path,
    out: Path | None,
    probabilities: bool,
    embed: str | None,
    force: bool,
    **options: Any,
) -> None:
    """Label the rows of DATA with a MODEL from `sslm fit`.

    Writes each row in order with two more columns: `prediction`, and a `score` that is higher the surer
    the model is. Columns are matched by name.
    """
    from sslm.features.unseen import read_unseen
    from sslm.files.formats import separator_of, suffix
    from sslm.files.outputs import atomic, check_outputs
    from sslm.files.source import Options
    from sslm.files.writing import check_table_name, write_table
    from sslm.pipeline.predicting import Tally
    from sslm.pipeline.saved import load

    if out:
        check_table_name(out)
        check_outputs([out], [model_path, data], force)
    model = load(model_path)
    model = dataclasses.replace(model, encoder=model.encoder.ready(embed))
    tally = Tally(model, probabilities)
    names, batches = read_unseen(data, model.layout, Options(**options))
    read_with = separator_of(data, Options(**options)) if out and suffix(out) == ".xlsx" else None
    with contextlib.ExitStack() as stack:
        stack.enter_context(cleaning_up())
        # Progress would garble rows that go to the same terminal.
        progress = stack.enter_context(status()) if out or not sys.stdout.isatty() else lambda _: None
        progress(f"Reading {data}")
        file = stack.enter_context(atomic(out, force)) if out else sys.stdout.buffer
        write_table(
            file, out or Path(), tally.header(names), tally.predicted(batches, progress), read_with=read_with
        )
        file.flush()
    for line in tally.notes():
        click.echo(printable(line), err=True)
    if out:
        click.echo(f"Wrote {out}.", err=True)
