"""`sslm fit`."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from sslm.cli.columns import echo_columns
from sslm.cli.user_files import cleaning_up, printable, reading_options, status, stopping_at_once
from sslm.errors import InputError

if TYPE_CHECKING:
    from sslm.datasets.files import TrainingData
    from sslm.estimators.modelfile import SavedModel
    from sslm.solvers.interface import Integers

ESTIMATORS = {
    "svm": "SVM",
    "tsvm": "TSVM",
    "graph": "GraphClassifier",
    "ssvm": "SSVM",
    "spsi": "SPSI",
    "espsi": "ESPSI",
}
# Rows times fits. At a few microseconds each, this is about an hour.
_MOST_TUNING_WORK = 1e9
_LISTED_COLUMNS = 40


class _Fit(NamedTuple):
    model: SavedModel
    classes: Integers
    suggested: Integers


def _columns_option(name: str, text: str) -> Any:
    return click.option(name, metavar="COLUMN", multiple=True, help=f"{text} May be repeated.")


@click.command("fit")
@click.argument("data", type=click.Path(path_type=Path))
@click.option("--target", metavar="COLUMN", help="The column of labels. SVMlight files need none.")
@click.option(
    "--out", metavar="MODEL", required=True, type=click.Path(path_type=Path), help="The file to write."
)
@click.option(
    "--predictions", type=click.Path(path_type=Path), help="Write DATA here with its labels filled in."
)
@click.option(
    "--method",
    type=click.Choice(["auto", *ESTIMATORS], case_sensitive=False),
    default="auto",
    help="All but auto are tuned by estimated error.  [default: auto]",
)
@click.option(
    "--kernel", type=click.Choice(["linear", "gaussian"]), help="For a margin method.  [default: linear]"
)
@click.option(
    "--param",
    "fixed",
    metavar="NAME=VALUE",
    multiple=True,
    help="Fix a method's parameter, such as C1=1. May be repeated.",
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", default=0, help="[default: 0]")
@click.option(
    "--suggest",
    type=click.IntRange(0),
    metavar="N",
    default=10,
    help="Rows to list for labelling.  [default: 10]",
)
@click.option("--unlabeled", metavar="TEXT", help="Marks an unlabelled row, beside empty, NA and ?.")
@_columns_option("--ignore", "Leave it out.")
@_columns_option("--categorical", "Read it as categories.")
@_columns_option("--text", "Use its words.")
@_columns_option("--keep", "Use it though it looks like an identifier.")
@reading_options
def command(
    data: Path,
    out: Path,
    predictions: Path | None,
    method: str,
    kernel: str | None,
    fixed: tuple[str, ...],
    seed: int,
    suggest: int,
    force: bool,
    **reading: Any,
) -> None:
    """Learn from DATA, in which only some rows have a label, and save the model.

    DATA is a CSV, TSV, xlsx, Parquet or SVMlight file.
    """
    from sslm.datasets.files import read_training
    from sslm.datasets.files.filling import check_filled_name, write_filled
    from sslm.datasets.files.outputs import atomic, check_outputs
    from sslm.estimators.modelfile import save

    check_outputs([out, predictions] if predictions else [out], [data], force)
    if predictions:
        check_filled_name(predictions, data)
    parameters = _parameters(method, kernel, fixed)
    with stopping_at_once():
        with status() as progress:
            progress(f"Reading {data}")
            table = read_training(data, progress=progress, **reading)
        _report_reading(data, table)
        with status() as progress:
            progress("Fitting (the first fit after an install also compiles)")
            if method == "auto":
                fit = _fit_auto(table, seed, suggest, progress)
            else:
                fit = _fit_tuned(table, method, parameters, seed, suggest, progress)
    _report_fit(table, fit)
    with cleaning_up():
        with atomic(out, force) as file:
            save(fit.model, file)
        click.echo(f"\nWrote the model to {out}.")
        if predictions:
            with status() as progress, atomic(predictions, force) as file:
                progress(f"Writing {predictions}")
                write_filled(file, predictions, data, table, fit.classes)
            click.echo(f"Wrote the rows with their labels filled in to {predictions}.")


def _parameters(method: str, kernel: str | None, fixed: tuple[str, ...]) -> dict[str, Any]:
    from sslm.solvers.registry import METHODS

    if method == "auto" and (kernel or fixed):
        raise InputError("auto has no kernel or parameters to set. Choose another --method to set them.")
    if method == "auto":
        return {}
    if kernel and not METHODS[method].takes_kernel:
        raise InputError(f"{method} takes no --kernel.")
    known = [*METHODS[method].grid, *(["sigma2"] if kernel == "gaussian" else [])]
    parameters: dict[str, Any] = {"kernel": kernel or "linear"} if METHODS[method].takes_kernel else {}
    for name, _, value in (setting.partition("=") for setting in fixed):
        if name not in known:
            raise InputError(f"{method} has no parameter {name!r}. It takes {', '.join(known)}.")
        try:
            parameters[name] = float(value)
        except ValueError:
            raise InputError(f"--param {name} needs a number, as in {name}=0.1, not {value!r}.") from None
    return parameters


def _fit_auto(table: TrainingData, seed: int, count: int, progress: Callable[[str], None]) -> _Fit:
    from sslm.estimators.auto import AutoClassifier
    from sslm.estimators.modelfile import SavedModel

    auto = AutoClassifier(random_state=seed).fit(table.features, table.classes, progress=progress)
    model = SavedModel("auto", {}, table.class_names, table.layout, auto.encoder_, auto.model_)
    count = min(count, int((table.classes < 0).sum()))
    return _Fit(model, auto.transduction_, auto.suggest(count) if count else table.classes[:0])


def _fit_tuned(
    table: TrainingData,
    method: str,
    fixed: dict[str, Any],
    seed: int,
    count: int,
    progress: Callable[[str], None],
) -> _Fit:
    import numpy as np

    import sslm
    from sslm.datasets.preprocessing import encode
    from sslm.estimators.modelfile import SavedModel
    from sslm.solvers.registry import METHODS

    grid = {name: values for name, values in METHODS[method].grid.items() if name not in fixed}
    estimator = getattr(sslm, ESTIMATORS[method])(**fixed, random_state=seed)
    if grid:
        _refuse_long_tuning(table, method, grid)
    encoder, matrix = encode(table.features)
    if grid:
        search = sslm.GESearch(estimator, grid, random_state=seed).fit(matrix, table.classes, progress)
        estimator, fixed = search.best_estimator_, fixed | search.best_params_
    else:
        estimator.fit(matrix, table.classes, progress)
    model = SavedModel(method, fixed, table.class_names, table.layout, encoder, estimator.model_)
    unlabeled = np.flatnonzero(table.classes < 0)
    scores = model.predict(table.features)[1][unlabeled] if count else np.empty(0)
    return _Fit(model, estimator.transduction_, unlabeled[np.argsort(scores, kind="stable")[:count]])


def _refuse_long_tuning(table: TrainingData, method: str, grid: dict[str, Any]) -> None:
    from sslm.estimators.selection import MOST_DEFAULT_DRAWS
    from sslm.solvers.registry import METHODS

    labeled, n_classes = int((table.classes >= 0).sum()), len(table.class_names)
    rows = len(table.classes) if METHODS[method].uses_unlabeled else labeled
    fits = math.prod(map(len, grid.values())) * (1 + min(labeled, MOST_DEFAULT_DRAWS))
    fits *= 1 if n_classes == 2 else n_classes
    fits *= math.isqrt(rows) if method == "espsi" else 1  # its weighted fits
    if rows * fits > _MOST_TUNING_WORK:
        settings = " ".join(f"--param {name}=1" for name in grid)
        raise InputError(
            f"Tuning {method} would take {fits:,} fits to {rows:,} rows. "
            f"Use --method auto, or fix the parameters, as in {settings}."
        )


def _report_reading(path: Path, table: TrainingData) -> None:
    unlabeled = int((table.classes < 0).sum())
    click.echo(printable(f"{path}: {table.description}"))
    click.echo(
        f"{len(table.classes):,} rows: {len(table.classes) - unlabeled:,} labelled, {unlabeled:,} unlabelled"
    )
    if not unlabeled:
        click.echo("If one of the labels means that a row has none, name it with --unlabeled.")
    if table.treatments:
        click.echo("\nColumns")
        listed = list(table.treatments.items())
        plain = [name for name, summary in listed if summary.startswith("numbers")]
        if len(plain) > _LISTED_COLUMNS:
            listed = [(name, summary) for name, summary in listed if not summary.startswith("numbers")]
            listed.append((f"the other {len(plain):,}", "numbers"))
        echo_columns([(printable(name[:40]), printable(summary)) for name, summary in listed], "  ")


def _report_fit(table: TrainingData, fit: _Fit) -> None:
    import numpy as np

    given = table.classes >= 0
    counts = [
        np.bincount(part, minlength=len(table.class_names)).tolist()
        for part in (fit.classes[given], fit.classes[~given])
    ]
    click.echo("\nClasses")
    names = [printable(name) for name in table.class_names]
    echo_columns([("label", "labelled", "predicted"), *zip(names, *counts, strict=True)], "  ")
    lone_is_odd = len(names) > 2 and np.median(counts[0]) > 1
    for code in np.flatnonzero(np.equal(counts[0], 1) & lone_is_odd):
        row = table.row_numbers[table.classes == code][0]
        click.echo(f"Only row {row} is labelled {table.class_names[code]!r}. If that is a slip, correct it.")
    settings = [
        f"{name} = {value if name == 'kernel' else f'{value:.3g}'}"
        for name, value in fit.model.parameters.items()
    ]
    click.echo(f"\nMethod: {', '.join([fit.model.method, *settings])}")
    if len(fit.suggested):
        rows = ", ".join(map(str, table.row_numbers[fit.suggested]))
        click.echo(f"Most worth labelling next: {'rows' if table.source else 'lines'} {rows}")
