"""The file that `sslm label` lists rows in and the user fills in. Only cells that were empty are written."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sslm.errors import InputError
from sslm.files import cells
from sslm.files.editing import Edit, edit_delimited, edit_workbook
from sslm.files.formats import open_table, reading, suffix
from sslm.files.outputs import atomic
from sslm.files.source import Options, Rows, Source, Wanted, name_key
from sslm.files.tables import Table, all_rows
from sslm.files.writing import write_table
from sslm.pipeline.row_keys import Keys, parsed, row_keys, spelt

BATCH, CHOICE, KEY = "sslm_batch", "sslm_choice", "sslm_key"
RANDOM, PICKED = "random", "picked"
SKIPPED = "?"
_WRITABLE = (".csv", ".tsv", ".xlsx")


@dataclass(frozen=True)
class LabelsFile:
    source: Source
    rows: Rows
    target: str

    @classmethod
    def read(cls, path: Path, target: str) -> LabelsFile:
        source = open_table(path, Wanted([target], target), Options())
        source.position(target)
        with reading(path):
            return cls(source, all_rows(source), target)

    def texts(self, name: str) -> list[str]:
        """A column's cells without their padding. They are empty if there is no such column."""
        (at,) = self.source.positions([name])
        if at is None:
            return [""] * len(self.rows)
        column = cells.as_text(self.rows.cells.column(at).combine_chunks())
        return [cells.spelling(text or "") for text in column.to_pylist()]

    @property
    def batches(self) -> NDArray[np.int64]:
        return np.array([int(text) if text.isdecimal() else 0 for text in self.texts(BATCH)], np.int64)

    def chosen(self, how: str) -> NDArray[np.bool_]:
        return np.array([cells.fold(text) == how for text in self.texts(CHOICE)], bool)

    def keys_of(self, table: Table) -> Keys:
        """Of the columns that this file shows, so that a column added to the table changes no key."""
        names = [name for name, _ in self._shared(table)] + _vector_names(table)
        return row_keys(((name_key(name), _column(table.rows, name)) for name in names), len(table.rows))

    def find_in(self, table: Table) -> list[list[int]]:
        """For each row here, the positions of the table's rows that are the same."""
        found = _matches([parsed(text) for text in self.texts(KEY)], self.keys_of(table))
        if all(found) or not (shared := self._shared(table)):
            return found
        # A file made by hand has no keys, and a column may have been deleted. The cells shown may still do.
        n_rows = len(table.rows)
        joined = (
            (name, pa.concat_arrays([_text(_column(table.rows, name)), _text(_column(self.rows, own))]))
            for name, own in shared
        )
        keys = row_keys(joined, n_rows + len(self.rows))
        by_cells = _matches(keys[n_rows:].tolist(), keys[:n_rows])
        return [
            rows or (others if len(others) == 1 else []) for rows, others in zip(found, by_cells, strict=True)
        ]

    def add(self, table: Table, positions: Sequence[int], drawn: Sequence[bool], batch: int) -> None:
        """List some of the table's rows at the end."""
        some = Table(table.source, Rows(table.rows.cells.take(positions), table.rows.numbers[positions]), "")
        columns = {own: _column(some.rows, name) for name, own in self._shared(table)}
        columns[BATCH] = pa.array([batch] * len(positions))
        columns[CHOICE] = pa.array([RANDOM if at_random else PICKED for at_random in drawn])
        columns[KEY] = pa.array([spelt(key) for key in self.keys_of(table)[positions].tolist()])
        last = max(
            (rows.numbers[-1] for rows in self.source.read() if len(rows)), default=self.source.header_row
        )
        numbers = range(last + 1, last + 1 + len(positions))
        self._edit([(self.source.position(name), numbers, column) for name, column in columns.items()])

    def answer(self, key: str, label: str, before: str) -> None:
        """Put a label in the row with that key, in place of `before`: nothing, or an earlier answer."""
        rows = zip(self.rows.numbers, self.texts(KEY), self.texts(self.target), strict=True)
        numbers = [number for number, own, text in rows if own == key and text == cells.spelling(before)][:1]
        if not numbers:
            raise InputError(f"{self.source.path} was changed by another program. Run the command again.")
        self._edit([(self.source.position(self.target), numbers, pa.array([label or None], pa.string()))])

    def _edit(self, edits: list[Edit]) -> None:
        path = self.source.path
        try:
            with atomic(path, force=True) as file:
                if self.source.sheet:
                    edit_workbook(file, self.source, [*self._formula_values(), *edits])
                else:
                    edit_delimited(file, self.source, edits)
        except PermissionError as error:
            raise InputError(f"{path} cannot be written. If a spreadsheet has it open, close it.") from error

    def _formula_values(self) -> list[Edit]:
        """Labels from formulas are kept as values, or they would be blank until next computed."""
        import openpyxl

        at = self.source.position(self.target)
        sheet = openpyxl.load_workbook(self.source.path)[self.source.sheet]
        kinds = [
            sheet.cell(number, self.source.first_column + at).data_type
            for number in self.rows.numbers.tolist()
        ]
        column = _column(self.rows, self.source.names[at])
        computed = np.array([kind == "f" for kind in kinds], bool) & column.is_valid().to_numpy(
            zero_copy_only=False
        )
        return [(at, self.rows.numbers[computed], column.filter(computed))]

    def _shared(self, table: Table) -> list[tuple[str, str]]:
        """The names, in the table and here, of the columns that both have."""
        names = _shown_names(table, self.target)
        places = zip(names, self.source.positions(names), strict=True)
        return [(name, self.source.names[at]) for name, at in places if at is not None]


def default_path(data: Path) -> Path:
    stem = (data.with_suffix("") if data.suffix.lower() != suffix(data) else data).stem
    return data.with_name(f"{stem}.labels.csv")


def check_writable(path: Path, target: str) -> None:
    if path.suffix.lower() not in _WRITABLE:
        raise InputError(f"{path}: the name of a labels file must end in .csv, .tsv or .xlsx.")
    if path.exists() and None in LabelsFile.read(path, target).source.positions([BATCH, CHOICE, KEY]):
        raise InputError(
            f"{path} lacks some of the columns {BATCH}, {CHOICE} and {KEY}, so no rows can be added to it. "
            "`sslm fit --labels` still reads it."
        )


def create(path: Path, table: Table, target: str) -> None:
    """A file with only its header. The labels stand at the left, where they need no scrolling."""
    header = [BATCH, target, *_shown_names(table, target), CHOICE, KEY]
    separator = ";" if table.source.separator == ";" else ","
    with atomic(path, force=False) as file:
        write_table(file, path, header, [], separator)


def _shown_names(table: Table, target: str) -> list[str]:
    (target_at,) = table.source.positions([target])
    hidden = {*_vector_names(table), BATCH, CHOICE, KEY}
    return [name for at, name in enumerate(table.source.names) if at != target_at and name not in hidden]


def _vector_names(table: Table) -> list[str]:
    return [field.name for field in table.rows.cells.schema if pa.types.is_nested(field.type)]


def _column(rows: Rows, name: str) -> pa.Array:
    return rows.cells.column(name).combine_chunks()


def _text(column: pa.Array) -> pa.Array:
    return cells.as_text(column).cast(pa.string())


def _matches(sought: list[int], keys: Keys) -> list[list[int]]:
    found = defaultdict(list)
    for position in np.flatnonzero(np.isin(keys, np.array(sought, np.uint64))).tolist():
        found[int(keys[position])].append(position)
    return [found[key] for key in sought]
