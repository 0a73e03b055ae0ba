"""`sslm label`."""

import contextlib
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sslm.cli.learning_options import learning_options, split_options
from sslm.cli.user_files import cleaning_up, reading_options, status, stopping_at_once

if TYPE_CHECKING:
    from sslm.pipeline.fitting import Learning
    from sslm.pipeline.gathering import Gathered
    from sslm.pipeline.loop import Outcome

_MOST_ROWS = 10_000


@click.command("label")
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "--target", metavar="COLUMN", required=True, help="The column of labels. DATA need not have it."
)
@click.option(
    "--labels",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="A .csv or .xlsx file to add the rows to.  [default: DATA's name with .labels.csv]",
)
@click.option(
    "--count",
    type=click.IntRange(0, _MOST_ROWS),
    metavar="N",
    default=20,
    help="Rows to add. With 0, it only reports.  [default: 20]",
)
@click.option("--ask", is_flag=True, help="Take the labels in the terminal.")
@click.option("--json", "in_json", is_flag=True, help="Print the report as one JSON object.")
@learning_options
@reading_options
def command(
    data: Path,
    target: str,
    labels: Path | None,
    count: int,
    ask: bool,
    in_json: bool,
    **options: Any,
) -> None:
    """Add the rows of DATA that are most worth labelling to a labels file, and say how good the result is.

    Fill in the file's empty cells and run the command again, until the error is low enough. It needs no
    labels to start. DATA is never written.
    """
    from sslm.cli import fit_report as report
    from sslm.cli.asking import ask_for_labels
    from sslm.files.outputs import check_outputs
    from sslm.pipeline.fitting import Learning
    from sslm.pipeline.labels_file import check_writable, default_path
    from sslm.pipeline.loop import list_next_rows

    path = labels or default_path(data)
    check_outputs([path], [data], force=True)
    check_writable(path, target)
    reading, settings = split_options(options)
    learning = Learning(**settings)
    gathered, outcome = _study(data, target, path, count, learning, reading)
    is_first = gathered.labels is None
    n_waiting = _n_waiting(gathered)
    with cleaning_up(), status() as progress:
        progress("Choosing rows")
        wanted = max(count - n_waiting, 0) if ask else count
        n_added = list_next_rows(gathered, outcome, path, wanted, learning, progress)
    n_waiting += n_added
    if ask and n_waiting:
        # With --json, standard output is for the report alone.
        with cleaning_up(), contextlib.redirect_stdout(sys.stderr if in_json else sys.stdout):
            ask_for_labels(path, target, gathered.data.class_names, count)
        gathered, outcome = _study(data, target, path, 0, learning, reading)
        n_waiting = _n_waiting(gathered)

    if in_json:
        listed = {"labels_file": str(path), "added": n_added, "waiting": n_waiting}
        click.echo(json.dumps(report.as_json(gathered, outcome) | listed))
        return
    report.report_reading(data, gathered, with_columns=is_first)
    if outcome:
        report.report_outcome(gathered, outcome)
    else:
        report.say("There is no model yet: that takes labels of two classes.", gap=True)
    click.echo()
    if n_added and not ask:
        earlier = f" {n_waiting - n_added:,} earlier ones have no label yet." * (n_waiting > n_added)
        report.say(f"Added {n_added:,} rows to {path}.{earlier}")
    if n_waiting and not ask:
        report.say(f"Next: fill in the column {target!r} of {path}, save it, and run this command again.")
    elif wanted and not n_added:
        report.say("No rows are left to list.")
    else:
        report.say(f"Next: for more rows, run this command again{'' if count else ' without --count 0'}.")
    if outcome:
        report.say("When the error is low enough, fill in every row with")
        filled = default_path(data).with_suffix("").with_suffix(f".filled{path.suffix}")
        given = ("--labels", path) if path.exists() else ()
        report.show_command("fit", *given, "--out", "model.sslm", "--predictions", filled)


def _study(
    data: Path, target: str, path: Path, count: int, learning: Learning, reading: dict[str, Any]
) -> tuple[Gathered, Outcome | None]:
    from sslm.pipeline.gathering import gather
    from sslm.pipeline.loop import learn

    with stopping_at_once(), status() as progress:
        progress(f"Reading {data}")
        gathered = gather(data, target, path, progress, least_classes=0, **reading)
        progress("Fitting")
        can_learn = len(gathered.data.class_names) > 1
        return gathered, learn(gathered, learning, progress, count) if can_learn else None


def _n_waiting(gathered: Gathered) -> int:
    return gathered.labels.texts(gathered.labels.target).count("") if gathered.labels else 0
