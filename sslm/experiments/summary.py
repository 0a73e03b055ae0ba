"""Streams the journal's records into the CSV files, holding only a few numbers for each cell."""

import csv
import json
import math
import statistics
from dataclasses import dataclass
from typing import Any, TextIO

import numpy as np

from sslm import runfolder
from sslm.experiments.journal import Journal
from sslm.experiments.moments import Moments, Tally, rounded
from sslm.experiments.plan import Cell, Plan
from sslm.experiments.records import Blocks, Record
from sslm.runfolder import COUNT, ERROR, FIXED_POINT_ERROR, NO_KERNEL, SD, SECONDS

_BASELINE = "svm"
# Sums of errors that are equal but for their order must tie.
_TIE_DECIMALS = 10
_TIMED_ROWS = 10_000
"""The median time is that of a cell's first rows, so that memory does not grow with the replications."""


@dataclass
class Totals(Tally):
    """All of one cell's records."""

    fixed_point: int | None = None
    """The grid point with the least mean test error."""
    median_seconds: float = 0.0

    @classmethod
    def of(cls, journal: Journal, cell: int, blocks: Blocks) -> Totals:
        totals = cls()
        times: list[float] = []
        for _, record in journal.records(cell, blocks):
            totals.add(record)
            if len(times) < _TIMED_ROWS:
                times.append(record.seconds / record.count)
        totals.median_seconds = statistics.median(times or [0.0])
        if totals.grid_sums is not None:
            means, totals.grid_sums = totals.grid_sums / totals.error.count, None
            totals.fixed_point = int(means.round(_TIE_DECIMALS).argmin())
            totals.metrics[FIXED_POINT_ERROR] = Moments(mean=float(means[totals.fixed_point]))
        return totals

    @property
    def facts(self) -> dict[str, float]:
        return self.first.facts if self.first else {}

    def metrics_of(self, record: Record) -> dict[str, float]:
        if self.fixed_point is None or record.grid_errors is None:
            return record.metrics
        error = np.frombuffer(record.grid_errors, "<f8")[self.fixed_point]
        return record.metrics | {FIXED_POINT_ERROR: float(error)}


class Results:
    """What the journal holds for a plan. Cells with no record yet are left out."""

    def __init__(self, plan: Plan, journal: Journal) -> None:
        self.plan, self.journal = plan, journal
        totals = (Totals.of(journal, number, cell.case.blocks) for number, cell in enumerate(plan.cells))
        self.totals = {number: total for number, total in enumerate(totals) if total.metrics}
        recorded = {name for total in self.totals.values() for name in total.metrics}
        self.metrics = sorted(recorded.union(plan.config.metrics or ()) - {ERROR})
        self.facts = sorted({name for total in self.totals.values() for name in total.facts})
        self.parameters = sorted({name for case in plan.cases for name in case.parameters})

    @property
    def row_counts(self) -> dict[str, int]:
        rows = sum(total.error.rows for total in self.totals.values())
        return {
            runfolder.SUMMARY: len(self.totals),
            runfolder.REPLICATIONS: rows,
            runfolder.TIMES: len(self.totals),
        }

    def write_summary(self, file: TextIO) -> None:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*runfolder.SUMMARY_COLUMNS, *self.parameters, *self.metrics, *self.facts])
        cells = {number: self.plan.cells[number] for number in self.totals}
        baselines = {
            (id(cell.case), cell.learner.kernel): self.totals[number].error
            for number, cell in cells.items()
            if cell.learner.entry.title == _BASELINE
        }
        for number, cell in cells.items():
            total, kernel = self.totals[number], cell.learner.kernel
            baseline = baselines.get((id(cell.case), "linear" if kernel == NO_KERNEL else kernel))
            figures = [total.error.mean, total.error.se, _improvement(cell, total.error, baseline)]
            means = [total.metrics[name].mean if name in total.metrics else None for name in self.metrics]
            row = [*cell.columns, total.error.count, *map(_rounded, figures), *self._parameters_of(cell)]
            writer.writerow(map(_text, [*row, *map(_rounded, [*means, *map(total.facts.get, self.facts)])]))

    def write_replications(self, file: TextIO) -> None:
        chosen = list(dict.fromkeys(name for learner in self.plan.learners for name in learner.entry.grid))
        blocks = any(total.error.rows != total.error.count for total in self.totals.values())
        further = [*self.parameters, *self.metrics, *([COUNT, SD] if blocks else [])]
        # An estimator may have a parameter called `kernel`, say.
        taken = {*runfolder.RESERVED_COLUMNS, *further}
        headings = [f"param_{name}" if name in taken else name for name in chosen]
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_text, [*runfolder.REPLICATION_COLUMNS, *headings, *further]))
        for number, total in self.totals.items():
            cell = self.plan.cells[number]
            start, parameters = [*map(_text, cell.columns)], [*map(_text, self._parameters_of(cell))]
            for replication, record in self.journal.records(number, cell.case.blocks):
                metrics = total.metrics_of(record)
                values = [
                    _text(record.chosen[name], "null") if name in record.chosen else "" for name in chosen
                ]
                row = [*start, replication, metrics[ERROR], *values, *parameters]
                writer.writerow([*row, *map(metrics.get, self.metrics), *(_block(record) if blocks else [])])

    def write_times(self, file: TextIO) -> None:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*runfolder.CELL_COLUMNS, *self.parameters, SECONDS])
        for number, total in self.totals.items():
            cell, seconds = self.plan.cells[number], rounded(total.median_seconds, 4)
            writer.writerow(map(_text, [*cell.columns, *self._parameters_of(cell), seconds]))

    def _parameters_of(self, cell: Cell) -> list[Any]:
        return [cell.case.parameters.get(name) for name in self.parameters]


def _improvement(cell: Cell, error: Moments, baseline: Moments | None) -> float | None:
    """The share of the SVM's error that is removed, above the Bayes error where that is known."""
    if baseline is None or baseline is error or baseline.count != error.count:
        return None
    removable = baseline.mean - (cell.case.data.bayes_error or 0)
    return round(baseline.mean - error.mean, 14) / removable + 0.0 if removable > 0 else None


def _rounded(value: float | None) -> float | None:
    return value if value is None or isinstance(value, int) else rounded(value)


def _block(record: Record) -> list[Any]:
    return [
        record.count,
        rounded(math.sqrt(record.squares / (record.count - 1)), 6) if record.count > 1 else None,
    ]


def _text(value: Any, missing: str = "") -> Any:
    if isinstance(value, str):
        return runfolder.as_text(value)
    if isinstance(value, list | dict):
        return json.dumps(value)
    return missing if value is None else value
