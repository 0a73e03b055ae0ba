"""`sslm predict`."""

from __future__ import annotations

import contextlib
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sslm.cli.user_files import cleaning_up, printable, reading_options, status

if TYPE_CHECKING:
    from sslm.datasets.files.unseen import Batches
    from sslm.datasets.files.writing import Batch
    from sslm.estimators.modelfile import SavedModel

ADDED_COLUMNS = ("prediction", "score")
_SCORE_DECIMALS = 6


@click.command("predict")
@click.argument("model_path", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A .csv, .tsv, .xlsx or .parquet file.  [default: standard output]",
)
@reading_options
def command(model_path: Path, data: Path, out: Path | None, force: bool, **options: Any) -> None:
    """Label the rows of DATA with a MODEL from `sslm fit`.

    Writes each row in order with two more columns: `prediction`, and a `score` that is higher the surer
    the model is. Columns are matched by name.
    """
    from sslm.datasets.files import Options
    from sslm.datasets.files.outputs import atomic, check_outputs
    from sslm.datasets.files.unseen import read_unseen
    from sslm.datasets.files.writing import check_table_name, write_table
    from sslm.estimators.modelfile import load

    if out:
        check_table_name(out)
        check_outputs([out], [model_path, data], force)
    model = load(model_path)
    names, batches = read_unseen(data, model.layout, Options(**options))
    tally = _Tally(model)
    with contextlib.ExitStack() as stack:
        stack.enter_context(cleaning_up())
        # Progress would garble rows that go to the same terminal.
        progress = stack.enter_context(status()) if out or not sys.stdout.isatty() else lambda _: None
        progress(f"Reading {data}")
        file = stack.enter_context(atomic(out, force)) if out else sys.stdout.buffer
        write_table(file, out or Path(), _header(names), tally.predicted(batches, progress))
        file.flush()
    for line in tally.notes():
        click.echo(printable(line), err=True)
    if out:
        click.echo(f"Wrote {out}.", err=True)


def _header(names: list[str]) -> list[str]:
    """The input's own `prediction` or `score` gives way, so that those names always mean the new columns."""
    header = list(names)
    for at, name in enumerate(header):
        if name.casefold() in ADDED_COLUMNS:
            while name in header:
                name += "_input"
            header[at] = name
    return [*header, *ADDED_COLUMNS]


class _Tally:
    """Predicts, and counts what the user should hear of afterwards."""

    def __init__(self, model: SavedModel) -> None:
        self.model = model
        self.classes = Counter[str](dict.fromkeys(model.class_names, 0))
        self.unseen = Counter[str]()
        self.examples: dict[str, str] = {}
        self.filled, self.far = Counter[str](), Counter[str]()

    def predicted(self, batches: Batches, progress: Callable[[str], None]) -> Iterator[Batch]:
        import numpy as np
        import pyarrow as pa

        names = self.model.class_names
        for cells, features in batches:
            classes, scores = self.model.predict(features)
            self.classes.update(dict(zip(names, np.bincount(classes).tolist(), strict=False)))
            self._count_unseen(features)
            self._count_strange_values(features)
            progress(f"Predicted {self.classes.total():,} rows")
            yield [*cells, pa.array(names).take(classes), pa.array(scores.round(_SCORE_DECIMALS))]

    def _count_unseen(self, features: Any) -> None:
        for at, known in self.model.encoder.levels.items():
            column = features.iloc[:, at]
            if new := sorted(set(column.cat.categories).difference(known)):
                self.unseen[column.name] += int(column.isin(new).sum())
                self.examples.setdefault(column.name, new[0])

    def _count_strange_values(self, features: Any) -> None:
        for column in self.model.layout.columns:
            if column.kind != "text":
                self.filled[column.name] += int(features[column.name].count())
            if column.span:
                (low, high), values = column.span, features[column.name].to_numpy()
                self.far[column.name] += int(((values < 2 * low - high) | (values > 2 * high - low)).sum())

    def notes(self) -> Iterator[str]:
        counts = ", ".join(f"{count:,} {name}" for name, count in self.classes.items())
        yield f"Predicted {self.classes.total():,} rows: {counts}."
        for name, count in self.unseen.items():
            yield (
                f"Column {name!r}: {count:,} of them hold a category that the model does not know, such as "
                f"{self.examples[name]!r}. The other columns decide those rows."
            )
        for name, filled in self.filled.items():
            if not filled:
                yield f"Column {name!r} is empty. The other columns decide."
            elif 2 * (count := self.far[name]) > filled:
                yield (
                    f"Column {name!r}: {count:,} values lie far outside those that the model was fitted to. "
                    "Check that the units are the same."
                )
