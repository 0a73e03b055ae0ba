"""Splits as a table with the columns split, row and role. Rows that a split does not list are unlabelled."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sslm.datasets.builtin import Dataset
from sslm.datasets.splits import Integers, Split
from sslm.errors import InputError
from sslm.files.formats import open_table, reading
from sslm.files.source import Options, Wanted

COLUMNS = ("split", "row", "role")
ROLES = ("labeled", "unlabeled", "test", "unused")
_LABELED, _UNLABELED, _TEST, _UNUSED = range(len(ROLES))


def roles_table(number: int, split: Split, n_test_file_rows: int = 0) -> pd.DataFrame:
    """Every row's role, in the order that the methods get them. A separate test file's rows are left out."""
    n_rows = len(split.data.classes) - n_test_file_rows
    others = np.setdiff1d(np.arange(n_rows), split.training_rows)
    tested = split.test_rows[np.isin(split.test_rows, others)]
    unused = np.setdiff1d(others, tested)
    roles = np.repeat(ROLES, [split.n_labeled, split.n_unlabeled, len(tested), len(unused)])
    return pd.DataFrame({"split": number, "row": np.r_[split.training_rows, tested, unused], "role": roles})


@dataclass(frozen=True)
class ListedSplit:
    """One split as its file lists it, which may be far shorter than the table."""

    rows: Integers
    roles: Integers
    """Positions in ROLES."""

    def of(self, table: Dataset, n_rows: int) -> Split:
        """The split of a table's first `n_rows` rows."""
        is_unlisted = np.ones(n_rows, bool)
        is_unlisted[self.rows] = False
        labeled, test = self.rows[self.roles == _LABELED], self.rows[self.roles == _TEST]
        unlabeled = np.append(self.rows[self.roles == _UNLABELED], np.flatnonzero(is_unlisted))
        is_hidden = table.classes[unlabeled] >= 0
        return Split(table, np.r_[labeled, unlabeled[is_hidden], unlabeled[~is_hidden]], test, len(labeled))


def read_splits(path: Path, table: Dataset, n_rows: int) -> list[ListedSplit]:
    """A file's checked splits, in the order of their numbers or else of the file.

    They number a table's first `n_rows` rows. Any later ones are those of a separate test file.
    """
    checker, splits = _Checker(path, table, n_rows), []
    for name, lines in _read_lines(path).groupby("split", observed=True):
        checker.check_rows(str(name), lines)
        splits.append(ListedSplit(lines["row"].to_numpy(np.int64), lines["role"].to_numpy()))
        checker.check_split(
            f"{path}, split {name} (from line {lines.index[0]})", splits[-1].of(table, n_rows)
        )
    return splits


def _read_lines(path: Path) -> pd.DataFrame:
    """The three columns, indexed by line number. Roles become their positions in ROLES."""
    with reading(path):
        source = open_table(path, Wanted(COLUMNS, "role"), Options())
        positions = source.positions(COLUMNS)
        if None in positions:
            raise InputError(f"{path} must start with the header {','.join(COLUMNS)}")
        batches = list(source.batches())
    if not batches:
        raise InputError(f"{path} lists no split")
    cells = pa.concat_tables(batch.cells.select(positions).rename_columns(COLUMNS) for batch in batches)
    numbers = np.concatenate([batch.numbers for batch in batches])

    def column(name: str) -> tuple[Integers, pd.Series]:
        """Each line's position among the column's distinct values, and those values."""
        texts = pc.utf8_trim_whitespace(cells[name].cast(pa.string()).fill_null(""))
        encoded = texts.combine_chunks().dictionary_encode()
        return encoded.indices.to_numpy(), encoded.dictionary.to_pandas()

    def refuse(wrong: pd.Series, codes: Integers, values: pd.Series, name: str, rule: str) -> None:
        if wrong.any():
            first = wrong.to_numpy()[codes].argmax()
            value = values[codes[first]]
            raise InputError(
                f"{path}, line {numbers[first]}: the {name} is {value!r:.40}, but must be {rule}"
            )

    codes, names = column("split")
    refuse(names == "", codes, names, "split", "a number or a name")
    as_numbers = pd.to_numeric(names, errors="coerce")
    order = names if as_numbers.isna().any() else names[as_numbers.argsort()]
    split = pd.Categorical.from_codes(codes, names).reorder_categories(order)

    codes, texts = column("row")
    rows = pd.to_numeric(texts, errors="coerce").astype(float)
    refuse(rows % 1 != 0, codes, texts, "row", "a whole number")
    row = rows.to_numpy()[codes]

    codes, texts = column("role")
    roles = texts.str.lower().str.replace("labelled", "labeled").map({r: at for at, r in enumerate(ROLES)})
    refuse(roles.isna(), codes, texts, "role", f"one of {', '.join(ROLES)}")
    return pd.DataFrame({"split": split, "row": row, "role": roles.to_numpy(np.int8)[codes]}, index=numbers)


@dataclass(frozen=True)
class _Checker:
    path: Path
    table: Dataset
    n_rows: int

    def check_split(self, place: str, split: Split) -> None:
        counts = np.bincount(split.classes, minlength=len(self.table.class_names))
        if not counts.all():
            missing = self.table.class_names[counts.argmin()]
            raise InputError(f"{place}: no labelled row is of class {missing!r}; every class needs one")
        has_test_file = self.n_rows < len(self.table.classes)
        if has_test_file and len(split.test_rows):
            raise InputError(f"{place}: it has test rows, and so does 'test_path'; keep one of the two")
        if not (has_test_file or len(split.test_rows) or len(split.hidden_classes)):
            raise InputError(
                f"{place}: it has no test rows, and no unlabelled row with a known label to score"
            )

    def check_rows(self, name: str, lines: pd.DataFrame) -> None:
        rows, roles = lines["row"], lines["role"]

        def mistake(line: int, problem: str) -> InputError:
            return InputError(f"{self.path}, line {line}: row {rows[line]:.0f} of split {name} {problem}")

        if (outside := ~rows.between(0, self.n_rows - 1)).any():
            raise mistake(
                outside.idxmax(), f"is out of range: the data's rows count from 0 to {self.n_rows - 1}"
            )
        if (repeated := rows.duplicated()).any():
            line = repeated.idxmax()
            first = (rows == rows[line]).idxmax()
            both = f"as {ROLES[roles[line]]} here, and as {ROLES[roles[first]]} on line {first}"
            raise mistake(line, f"is listed twice: {both}; give it one role")
        blank = self.table.classes[rows.to_numpy(np.int64)] < 0
        if (unusable := roles.isin([_LABELED, _TEST]) & blank).any():
            line = unusable.idxmax()
            raise mistake(line, f"has no label in the data, so its role cannot be {ROLES[roles[line]]}")
