"""Decides whether a run reproduces a reference run.

The same seed gives the same splits, so a replication's error is either exactly the reference's or has
changed. Rounding on another machine can tip a sign or a tie, which changes a rare replication by any
amount in either direction. A change to a method changes many. So the test is on how many changed, in each
cell and, to see a change too thin for one cell's few replications, in each family of cells.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc

from sslm.errors import InputError
from sslm.reports.cells import case_columns
from sslm.reports.render import Entry, Row, Section, Table
from sslm.reports.wording import dataset_label, format_error, sizes_label
from sslm.runfolder import COUNT, ERROR, NO_KERNEL, Run, find_folders, read_run

FLIP_RATE = 0.01
"""The share of replications that rounding is allowed to change."""
_FALSE_ALARM = 1e-3
_MOST_SHIFT = 0.005
"""How far flips other than the largest may move a cell's mean: about one standard error of the tables."""
_FAMILIES = [["method", "kernel"], ["method"], ["dataset"], []]


@dataclass(frozen=True)
class Comparison:
    cells: pd.DataFrame
    """A row for each shared cell: `shared`, `changed`, `risen`, the metric's mean `value` and `reference`
    over the shared replications, and the `reason` why it counts as moved, or ""."""
    metric: str
    notes: list[str]

    @property
    def moved(self) -> pd.DataFrame:
        return self.cells[self.cells["reason"] != ""]


def pair_runs(path: Path, reference_path: Path) -> list[tuple[Run, Run]]:
    """Give each run at or below `path` its reference: the one at `reference_path`, or its namesake below."""
    folders, reference_folders = find_folders(path), find_folders(reference_path)
    # results/ holds results/reference/, whose runs would only be compared with themselves.
    taken = {folder.resolve() for folder in reference_folders}
    runs = [
        read_run(folder) for folder in [each for each in folders if each.resolve() not in taken] or folders
    ]
    references = [read_run(folder) for folder in reference_folders]
    if folders == [path] and reference_folders == [reference_path]:
        return [(runs[0], references[0])]
    pairs = []
    for run in runs:
        namesakes = [reference for reference in references if reference.name == run.name]
        if len(namesakes) != 1:
            raise InputError(
                f"{reference_path} holds {len(namesakes) or 'no'} runs named {run.name!r} to compare with "
                f"{run.path}; give the two runs' own folders"
            )
        pairs.append((run, namesakes[0]))
    return pairs


def allowed_flips(replications: int, rate: float = FLIP_RATE) -> int:
    """The most that chance changes at this rate, 999 times in 1,000; never more than half."""
    counts = np.arange(replications // 2)
    return int(np.count_nonzero(bdtrc(counts, replications, rate) > _FALSE_ALARM))


def compare(run: Run, reference: Run, rate: float = FLIP_RATE, metric: str = ERROR) -> Comparison:
    """Pair the replications that two finished runs share."""
    for each in (run, reference):
        if not each.checked().finished:
            raise InputError(
                f"{each.path} is unfinished ({each.progress}); run its config again to finish it"
            )
        each.metric(metric)
    keys = list(dict.fromkeys([*run.cell_columns, *reference.cell_columns]))
    ours, theirs = (_keyed(each, keys, metric) for each in (run, reference))
    pairs = ours.merge(theirs.rename(columns={"value": "reference"}), on=[*keys, "replication", COUNT])
    # A figure that only one side has is a change.
    pairs = pairs.dropna(subset=["value", "reference"], how="all")
    if pairs.empty:
        raise InputError(f"{run.path} and {reference.path} have nothing in common{_why_apart(ours, theirs)}")
    pairs["changed"] = ~np.isclose(pairs["value"], pairs["reference"], rtol=1e-6, atol=1e-12)
    pairs["shift"] = (pairs["value"] - pairs["reference"]) * pairs["changed"]
    pairs["risen"] = pairs["shift"] > 0
    cells = pairs.groupby(keys, sort=False, dropna=False).agg(
        shared=("value", "size"),
        changed=("changed", "sum"),
        risen=("risen", "sum"),
        value=("value", "mean"),
        reference=("reference", "mean"),
        shift=("shift", "sum"),
        rise=("shift", "max"),
        fall=("shift", "min"),
    )
    cells = cells.reset_index()
    cells["reason"] = [_cell_reason(cell, rate) for _, cell in cells.iterrows()]
    cells = cells.drop(columns=["shift", "rise", "fall"])
    notes = [*_blame_families(cells, rate), *_differences(run, reference, cells, metric)]
    return Comparison(cells, metric, notes)


def _keyed(run: Run, keys: list[str], metric: str) -> pd.DataFrame:
    """A parameter that only the other run sets is missing here, as it is in that run's other cells."""
    table = run.replications[[*run.cell_columns, "replication", metric]].rename(columns={metric: "value"})
    absent = {key: pd.Series(np.nan, table.index, object) for key in keys if key not in table}
    # Blocks pair only if they hold the same replications.
    return table.assign(**absent, **{COUNT: run.replications.get(COUNT, 1)})


def _cell_reason(cell: pd.Series, rate: float) -> str:
    if cell["changed"] > allowed_flips(cell["shared"], rate):
        return "too many"
    largest = max(cell["rise"], cell["fall"], key=abs)
    shift = min(abs(cell["shift"]), abs(cell["shift"] - largest)) / cell["shared"]
    return "too far" if shift > _MOST_SHIFT else ""


def _blame_families(cells: pd.DataFrame, rate: float) -> Iterator[str]:
    """Give a reason to changed cells that pass alone but not together, and explain each such family."""
    for columns in _FAMILIES:
        passed = cells[cells["reason"] == ""]
        for names, family in passed.groupby(columns) if columns else [(("the run",), passed)]:
            shared, changed, risen = (int(family[column].sum()) for column in ("shared", "changed", "risen"))
            if changed > (allowed := allowed_flips(shared, rate)):
                why = f"{changed:,} of {shared:,} replications changed, and rounding explains {allowed:,}"
            elif changed and 2 * bdtr(min(risen, changed - risen), changed, 0.5) < _FALSE_ALARM:
                why = f"{risen:,} rose and {changed - risen:,} fell, and rounding favours neither"
            else:
                continue
            cells.loc[family.index[family["changed"] > 0], "reason"] = "together"
            whose = ", ".join(name for name in names if name != NO_KERNEL)
            yield f"together: over the cells of {whose} that pass alone, {why}."


def _why_apart(ours: pd.DataFrame, theirs: pd.DataFrame) -> str:
    for column in ours.columns.drop("value"):
        if len(ours) and len(theirs) and not set(ours[column]) & set(theirs[column]):
            first, second = (", ".join(map(str, side[column].unique()[:5])) for side in (ours, theirs))
            column = "the size of a block" if column == COUNT else column
            return f": {column} is {first} in one and {second} in the other"
    return ": no cell has the same data set, sizes, kernel, method and tuning in both"


def _differences(run: Run, reference: Run, cells: pd.DataFrame, metric: str) -> Iterator[str]:
    seeds = run.record.get("seed"), reference.record.get("seed")
    if seeds[0] != seeds[1]:
        yield f"The seeds differ ({seeds[0]} and {seeds[1]}), so the splits do too."
    if COUNT in run.replications:
        yield "Each block of replications counts as one here."
    for name in cells["dataset"].unique():
        if run.dataset(name).get("checksum") != reference.dataset(name).get("checksum"):
            yield f"The data of {name} differ between the runs."
    for side, each in (("run", run), ("reference", reference)):
        if (alone := each.summary[metric].count() - len(cells)) > 0:
            yield f"Not compared: {alone:,} cell{'s' if alone > 1 else ''} that only the {side} has."


_REASONS = {
    "too many": "too many: more of the cell's replications changed than rounding explains.",
    "too far": f"too far: even without its largest change, the cell's mean moved by more than {_MOST_SHIFT}.",
}


def comparison_table(comparison: Comparison, run: Run, reference: Run) -> Table:
    cells, moved = comparison.cells, comparison.moved
    verdict = (
        f"{len(moved):,} of {len(cells):,} cells moved" if len(moved) else f"All {len(cells):,} cells agree"
    )
    caption = (
        f"{verdict}; {cells['changed'].sum():,} of {cells['shared'].sum():,} shared replications changed."
    )
    sections = []
    for _, group in moved.groupby(case_columns(run), sort=False, dropna=False):
        first = group.iloc[0]
        sizes = sizes_label(first["labeled"], first["unlabeled"])
        sections.append(
            Section(dataset_label(run, first), sizes, [_row(cell) for _, cell in group.iterrows()])
        )
    header = ["tuning", "reference", "run", "shift", "changed", "why"] if sections else []
    reasons = [note for reason, note in _REASONS.items() if (moved["reason"] == reason).any()]
    metric = "" if comparison.metric == ERROR else f", by {comparison.metric}"
    title = f"{run.path} against {reference.path}{metric}"
    return Table(title, caption, header, sections, reasons + comparison.notes)


def _row(cell: pd.Series) -> Row:
    label = cell["method"] if cell["kernel"] == NO_KERNEL else f"{cell['method']}, {cell['kernel']}"
    texts = [
        cell["tuning"],
        format_error(cell["reference"]),
        format_error(cell["value"]),
        f"{cell['value'] - cell['reference']:+.2g}",
        f"{cell['changed']}/{cell['shared']}",
        cell["reason"],
    ]
    return Row(label, [Entry(text) for text in texts])
