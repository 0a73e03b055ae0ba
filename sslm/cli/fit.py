"""`sslm fit`."""

import contextlib
import json
from pathlib import Path
from typing import Any

import click

from sslm.cli.learning_options import learning_options, split_options
from sslm.cli.user_files import cleaning_up, reading_options, status, stopping_at_once
from sslm.registry import FIT_METHODS


@click.command("fit")
@click.argument("data", type=click.Path(path_type=Path))
@click.option("--target", metavar="COLUMN", help="The column of labels. SVMlight files need none.")
@click.option(
    "--labels", metavar="FILE", type=click.Path(path_type=Path), help="More labels, from `sslm label`."
)
@click.option(
    "--out", metavar="MODEL", required=True, type=click.Path(path_type=Path), help="The file to write."
)
@click.option(
    "--predictions", type=click.Path(path_type=Path), help="Write DATA here with its labels filled in."
)
@click.option(
    "--method",
    type=click.Choice(FIT_METHODS, case_sensitive=False),
    default="auto",
    help="[default: auto]",
)
@click.option(
    "--kernel",
    type=click.Choice(["linear", "gaussian"]),
    help="For a margin method.  [default: linear; gaussian for lapsvm]",
)
@click.option(
    "--param",
    "fixed",
    metavar="NAME=VALUE",
    multiple=True,
    help="Fix a method's parameter, such as C1=1. May be repeated.",
)
@click.option("--tune", is_flag=True, help="Tune tsvm, ssvm or spsi by estimated error, as the others are.")
@click.option(
    "--suggest",
    type=click.IntRange(0),
    metavar="N",
    default=10,
    help="Rows to list for labelling.  [default: 10]",
)
@click.option("--json", "in_json", is_flag=True, help="Print the report as one JSON object.")
@learning_options
@reading_options
@click.option("--force", is_flag=True, help="Replace output files that exist.")
def command(
    data: Path,
    target: str | None,
    labels: Path | None,
    out: Path,
    predictions: Path | None,
    method: str,
    kernel: str | None,
    fixed: tuple[str, ...],
    tune: bool,
    suggest: int,
    in_json: bool,
    force: bool,
    **options: Any,
) -> None:
    """Learn from DATA, in which only some rows have a label, and save the model.

    DATA is a CSV, TSV, xlsx, Parquet, JSON, ARFF or SVMlight file.
    """
    from sslm.cli import fit_report as report
    from sslm.files.outputs import atomic, check_outputs
    from sslm.pipeline.filling import check_filled_name, write_filled
    from sslm.pipeline.fitting import Learning, read_parameters
    from sslm.pipeline.gathering import gather
    from sslm.pipeline.labels_file import default_path
    from sslm.pipeline.loop import learn
    from sslm.pipeline.saved import save

    check_outputs([out, predictions] if predictions else [out], [data, labels or default_path(data)], force)
    if predictions:
        check_filled_name(predictions, data)
    reading, settings = split_options(options)
    learning = Learning(method, read_parameters(method, kernel, fixed), tune, **settings)
    with stopping_at_once():
        with status() as progress:
            progress(f"Reading {data}")
            gathered = gather(data, target, labels, progress, **reading)
        # A closed pipe or a full log must not cost the model.
        with contextlib.suppress(OSError):
            if not in_json:
                report.report_reading(data, gathered)
        with status() as progress:
            progress("Fitting")
            outcome = learn(gathered, learning, progress, suggest)
    with cleaning_up():
        with atomic(out, force) as file:
            save(outcome.fit.model, file)
        if predictions:
            with status() as progress, atomic(predictions, force) as file:
                progress(f"Writing {predictions}")
                write_filled(file, predictions, data, gathered.source, gathered.data, outcome.filling)

    suggested = gathered.data.row_numbers[outcome.review.queue.first(suggest)].tolist()
    if in_json:
        click.echo(json.dumps(report.as_json(gathered, outcome) | {"suggested_rows": suggested}))
        return
    report.report_outcome(gathered, outcome)
    report.say(report.method_line(outcome), gap=True)
    report.say(f"Wrote the model to {out}.")
    if predictions:
        marked = f" {outcome.filling.doubtful.sum():,} are marked as doubtful." if gathered.source else ""
        report.say(f"Wrote the rows with their labels filled in to {predictions}.{marked}")
    if suggested and not labels:
        rows = ", ".join(map(str, suggested))
        report.say(f"Most worth labelling next: {'rows' if gathered.source else 'lines'} {rows}")
    if not labels and default_path(data).exists():
        report.say(f"Next: the labels in {default_path(data)} were not used. To use them, run", gap=True)
        report.show_command("fit", "--labels", default_path(data), "--out", out, "--force")
    elif gathered.source and (gathered.data.classes < 0).any():
        report.say(
            f"Next: label new rows with `sslm predict {out} FILE`, or improve the model with", gap=True
        )
        report.show_command("label", *(("--labels", labels) if labels else ()))
    else:
        report.say(f"Next: label new rows with `sslm predict {out} FILE`.", gap=True)
