"""What `sslm fit` and `sslm label` print. It should fit a screen, and end with what to do next."""

import shlex
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

from sslm.cli.columns import echo_columns
from sslm.cli.user_files import printable
from sslm.files.source import listing
from sslm.labeling.review import LEAST_SAMPLE, Report
from sslm.pipeline.gathering import Gathered
from sslm.pipeline.loop import MOST_ROWS_TO_REFIT, Outcome

_WIDTH = 100
_LEADING_WIDTH = 60
_LISTED_COLUMNS = 40
_LISTED_CLASSES = 12
_LISTED_SUSPECTS = 10
_SETTLED = 0.02
"""A batch that changes a smaller share of the predictions has taught the model little."""
_CARRIED = (
    *("--target", "--unlabeled", "--no-header", "--ignore", "--categorical", "--text", "--keep", "--embed"),
    *(
        "--balanced",
        "--class-shares",
        "--encoding",
        "--separator",
        "--dates",
        "--decimal",
        "--missing",
        "--sheet",
    ),
)
"""The options that a suggested command repeats."""


def say(text: str, gap: bool = False) -> None:
    """Print a paragraph. Options and file names stay whole."""
    lines = textwrap.wrap(printable(text), _WIDTH, break_long_words=False, break_on_hyphens=False)
    click.echo("\n" * gap + "\n".join(lines))


def show_command(name: str, *more: str | Path) -> None:
    """Print a command for the data that this one was given, with the same options for reading it."""
    context = click.get_current_context()
    words = ["sslm", name, str(context.params["data"])]
    for option in context.command.params:
        value, flag = context.params[option.name or ""], option.opts[0]
        typed = context.get_parameter_source(option.name or "") == click.core.ParameterSource.COMMANDLINE
        if not typed or flag not in _CARRIED:
            continue
        if isinstance(value, dict):
            value = tuple(f"{label}={share}" for label, share in value.items())
        for each in value if isinstance(value, tuple) else [value]:
            words += [flag] if isinstance(each, bool) else [flag, str(each)]
    click.echo("  " + printable(shlex.join([*words, *map(str, more)])))


def report_reading(path: Path, gathered: Gathered, with_columns: bool = True) -> None:
    data = gathered.data
    n_labeled = int((data.classes >= 0).sum())
    n_unlabeled = len(data.classes) - n_labeled
    click.echo(printable(f"{path}: {data.description}"))
    click.echo(f"{len(data.classes):,} rows: {n_labeled:,} labelled, {n_unlabeled:,} unlabelled")
    if not n_unlabeled and not gathered.labels:
        say("If one of the labels means that a row has none, name it with --unlabeled.")
    if gathered.n_predicted:
        say(f"{gathered.n_predicted:,} labels are earlier predictions, left as they were, and are ignored.")
    if gathered.labels and (lost := gathered.lost_rows):
        rows = ", ".join(map(str, lost[:_LISTED_SUSPECTS])) + ", ..." * (len(lost) > _LISTED_SUSPECTS)
        say(f"Not used, since {path} no longer has such rows: {gathered.labels.source.path}, rows {rows}.")
    if with_columns and data.treatments:
        click.echo("\nColumns")
        listed = [pair for pair in data.treatments.items() if not _is_padding(*pair)]
        plain = [name for name, summary in listed if summary.startswith("numbers")]
        if len(plain) > _LISTED_COLUMNS:
            listed = [(name, summary) for name, summary in listed if not summary.startswith("numbers")]
            listed.append((f"the other {len(plain):,}", "numbers"))
        echo_columns([(printable(name[:40]), printable(summary)) for name, summary in listed], "  ")


def _is_padding(name: str, summary: str) -> bool:
    """Whether a column has no heading and is of no use, as after a separator at the end of each line."""
    return name.startswith("(column ") and summary.startswith("left out")


def report_outcome(gathered: Gathered, outcome: Outcome) -> None:
    _report_classes(gathered, outcome)
    n_unlabeled = int((gathered.data.classes < 0).sum())
    click.echo()
    for sentence in _quality(gathered, outcome.report, n_unlabeled):
        say(sentence)
    if outcome.changed is not None and n_unlabeled:
        share = outcome.changed / n_unlabeled
        verdict = "More labels may add little." if share < _SETTLED else "More labels are likely to help."
        say(f"The last batch of labels changed {outcome.changed:,} predictions ({share:.0%}). {verdict}")
    if suspects := _suspects(gathered, outcome):
        first = f", the first of {len(suspects):,}" * (len(suspects) > _LISTED_SUSPECTS)
        click.echo(f"\nLabels to check{first} (slips, or just hard cases)")
        for suspect in suspects[:_LISTED_SUSPECTS]:
            line = "  {file}, row {row}: says {label!r}, but looks like {likelier!r}".format(**suspect)
            click.echo(printable(line))


def _report_classes(gathered: Gathered, outcome: Outcome) -> None:
    classes = _classes(gathered, outcome)
    # Of many classes, the commonest are shown.
    shown = sorted(sorted(classes, key=lambda one: -one["predicted"])[:_LISTED_CLASSES], key=classes.index)
    rows: list[list[Any]] = [["label", "labelled", "predicted", "recall", "leans on"]]
    for one in shown:
        recall = "" if one["recall"] is None else f"{one['recall']:>6.0%}"
        names = one["leans_on"]
        leading = max((", ".join(names[:end]) for end in range(len(names) + 1)), key=_fitting_length)
        rows.append(
            [printable(one["label"][:30]), one["labeled"], one["predicted"], recall, printable(leading)]
        )
    with_recall = any(row[3] for row in rows[1:])
    click.echo("\nClasses" + " (recall is the share of a class's rows that are found)" * with_recall)
    echo_columns(rows if with_recall else [row[:3] + row[4:] for row in rows], "  ")
    if len(classes) > len(shown):
        click.echo(f"  and {len(classes) - len(shown)} more, which --json lists")
    never = [one["label"] for one in classes if not one["predicted"]]
    if never and (gathered.data.classes < 0).sum() > len(classes):
        remedy = (
            "pass --balanced if rare classes matter as much as common ones, or --class-shares if you know "
            "how common each is"
            if outcome.fit.model.method == "auto"
            else "use --method auto, with --balanced or --class-shares"
        )
        say(f"No row is predicted to be {listing(never, 5)}. Label more such rows, or {remedy}.")


def _fitting_length(text: str) -> int:
    return len(text) if len(text) <= _LEADING_WIDTH else -1


def _quality(gathered: Gathered, report: Report, n_unlabeled: int) -> Iterator[str]:
    if report.commonest_class_error is None:
        n_random = int(((gathered.data.classes >= 0) & ~gathered.origins.picked).sum())
        if n_random < LEAST_SAMPLE:
            needed = f"{LEAST_SAMPLE} labels of rows drawn at random"
            yield f"Error: not known yet. It takes {needed}, and there are {n_random}."
        else:
            yield "Error: not known, since too few random labels could be held out."
            if len(gathered.data.classes) > MOST_ROWS_TO_REFIT:
                yield f"Above {MOST_ROWS_TO_REFIT:,} rows, only --method auto holds labels out."
        return
    if report.skew == "easy":
        yield "Error: not known. The labelled rows are easier than the rest, and would flatter the model."
        return
    if report.error is None or report.error_interval is None:
        yield "Error: not estimated, since every row has a label."
        return
    low, high = report.error_interval
    yield (
        f"Error: about {_percent(report.error)} of the {n_unlabeled:,} predictions are wrong "
        f"(90% interval: {_percent(low)} to {_percent(high)})."
    )
    no_better = " The model may be no better than that." * (high >= report.commonest_class_error)
    baseline = _percent(report.commonest_class_error)
    yield f"Always guessing the commonest class would get {baseline} wrong.{no_better}"
    if report.skew:
        yield "The labelled rows are harder cases than the rest, so the true error is probably lower."
    elif report.assumes_random:
        yield (
            "This assumes that the labels in the table are a random sample. If they were chosen as clear "
            f"or as hard cases, it is off, until `sslm label` has drawn {LEAST_SAMPLE} rows for you to label."
        )
    else:
        yield f"This comes from the {report.sample_size:,} labelled rows that were drawn at random."


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.02 else f"{share:.0%}"


def method_line(outcome: Outcome) -> str:
    model = outcome.fit.model
    values = (
        f"{name} = {value:.3g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in model.parameters.items()
    )
    return f"Method: {', '.join([model.method, *values])}"


def as_json(gathered: Gathered, outcome: Outcome | None) -> dict[str, Any]:
    """Every key is there, and null, even when there is no model yet."""
    data, report = gathered.data, outcome and outcome.report
    return {
        "rows": len(data.classes),
        "labeled": int((data.classes >= 0).sum()),
        "unlabeled": int((data.classes < 0).sum()),
        "ignored_predictions": gathered.n_predicted,
        "unmatched_label_rows": gathered.lost_rows,
        "columns": data.treatments,
        "method": outcome and outcome.fit.model.method,
        "parameters": outcome and outcome.fit.model.parameters,
        "classes": _classes(gathered, outcome) if outcome else [],
        "error": report and report.error,
        "error_interval": report and report.error_interval,
        "commonest_class_error": report and report.commonest_class_error,
        "sample_size": report and report.sample_size,
        "assumes_random": report and report.assumes_random,
        "changed_by_last_batch": outcome and outcome.changed,
        "suspects": _suspects(gathered, outcome) if outcome else [],
    }


def _classes(gathered: Gathered, outcome: Outcome) -> list[dict[str, Any]]:
    names, given = gathered.data.class_names, gathered.data.classes >= 0
    labeled, predicted = (
        np.bincount(outcome.fit.classes[rows], minlength=len(names)) for rows in (given, ~given)
    )
    return [
        {
            "label": name,
            "labeled": int(labeled[code]),
            "predicted": int(predicted[code]),
            "recall": outcome.report.recall[name],
            "leans_on": outcome.leading[code],
        }
        for code, name in enumerate(names)
    ]


def _suspects(gathered: Gathered, outcome: Outcome) -> list[dict[str, Any]]:
    """Each is named by the file and the row where it can be corrected."""
    suspects, origins = [], gathered.origins
    for position, label, likelier, probability in outcome.report.suspects:
        file, row = click.get_current_context().params["data"], gathered.data.row_numbers[position]
        if gathered.labels and not origins.own[position]:
            file, row = gathered.labels.source.path, origins.listed_rows[position]
        place = {"file": str(file), "row": int(row)}
        suspects.append(place | {"label": label, "likelier": likelier, "probability": probability})
    return suspects
