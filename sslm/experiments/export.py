"""Writes a plan's splits in the form that a config's `splits` reads."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from sslm.datasets.builtin import Dataset
from sslm.datasets.split_files import roles_table
from sslm.errors import InputError
from sslm.experiments.cases import Case
from sslm.experiments.plan import Plan
from sslm.files.outputs import atomic, check_outputs

MAX_SPLITS = 100_000


def export_splits(plan: Plan, folder: Path) -> list[Path]:
    """Write a file of splits for each case, and one of rows for each that is built in. Return their paths."""
    if sum(case.replications for case in plan.cases) > MAX_SPLITS:
        raise InputError(
            f"That is over the limit of {MAX_SPLITS:,} splits. Pass --set replications=100, say."
        )
    tables = {}
    for case in plan.cases:
        parameters = "".join(f"_{name}={value}" for name, value in case.varied_parameters.items())
        stem = f"{case.title}{parameters}_{case.labeled}+{case.unlabeled}".replace("/", "_over_")
        tables[folder / f"{stem}.splits.csv"] = _roles(case, plan.config.seed)
        if not case.data.builtin:
            continue
        if isinstance(case.data.rows, Dataset):
            tables[folder / f"{case.title}.rows.csv"] = iter([_with_classes(case.data.rows)])
        else:
            tables[folder / f"{stem}.rows.csv"] = _simulated_rows(case, plan.config.seed)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    if taken := [path for path in tables if path.exists()]:
        raise InputError(f"{taken[0]} exists, and is never written over. Choose another folder.")
    check_outputs(list(tables), inputs=[], force=False)
    for path, parts in tables.items():
        with atomic(path, force=False) as file:
            for number, part in enumerate(parts):
                file.write(part.to_csv(index=False, header=not number, lineterminator="\n").encode())
    return list(tables)


def _roles(case: Case, seed: int) -> Iterator[pd.DataFrame]:
    for number in range(case.replications):
        yield roles_table(number, case.draw(seed, number)[0], case.data.n_test_file_rows)


def _simulated_rows(case: Case, seed: int) -> Iterator[pd.DataFrame]:
    """Each split has rows of its own."""
    for number in range(case.replications):
        rows = _with_classes(case.draw(seed, number)[0].data)
        rows.insert(0, "row", range(len(rows)))
        rows.insert(0, "split", number)
        yield rows


def _with_classes(table: Dataset) -> pd.DataFrame:
    return table.frame.assign(**{"class": pd.Categorical.from_codes(table.classes, table.class_names)})
