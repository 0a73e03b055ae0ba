"""Streams the journal's records into the two CSV files, holding only a few numbers for each cell."""

from __future__ import annotations

import csv
import json
import math
from dataclasses import dataclass, field
from typing import Any, TextIO

import numpy as np

from sslm import runfolder
from sslm.experiments.journal import Journal
from sslm.experiments.plan import Cell, Plan
from sslm.experiments.records import Record
from sslm.runfolder import FIXED_POINT_ERROR, NO_KERNEL

COUNT = "count"
_BASELINE = "svm"
# Sums of errors that are equal but for their order must tie.
_TIE_DECIMALS = 10


@dataclass
class Moments:
    """A running weighted mean and its standard error, by West's (1979) update."""

    rows: int = 0
    count: int = 0
    mean: float = 0.0
    squares: float = 0.0

    def add(self, value: float, count: int) -> None:
        self.rows += 1
        self.count += count
        step = value - self.mean
        self.mean += step * (count / self.count)
        self.squares += count * step * (value - self.mean)

    @property
    def se(self) -> float | None:
        """sd/√replications; where a row is the mean of a block, the spread of the blocks gives it."""
        return math.sqrt(self.squares / (self.rows - 1) / self.count) if self.rows > 1 else None


@dataclass
class Totals:
    """One cell's records, added up."""

    metrics: dict[str, Moments] = field(default_factory=dict)
    fixed_point: int | None = None
    """The grid point with the least mean test error."""

    @classmethod
    def of(cls, journal: Journal, cell: int, replications: range) -> Totals:
        totals, sums = cls(), np.zeros(())
        for _, record in journal.records(cell, replications):
            for name, value in record.metrics.items():
                totals.metrics.setdefault(name, Moments()).add(value, record.count)
            if record.grid_errors is not None:
                sums = sums + record.count * np.frombuffer(record.grid_errors, "<f8")
        if sums.ndim:
            means = sums / totals.error.count
            totals.fixed_point = int(means.round(_TIE_DECIMALS).argmin())
            totals.metrics[FIXED_POINT_ERROR] = Moments(mean=float(means[totals.fixed_point]))
        return totals

    @property
    def error(self) -> Moments:
        return self.metrics["error"]

    def metrics_of(self, record: Record) -> dict[str, float]:
        if self.fixed_point is None or record.grid_errors is None:
            return record.metrics
        error = np.frombuffer(record.grid_errors, "<f8")[self.fixed_point]
        return record.metrics | {FIXED_POINT_ERROR: float(error)}


class Results:
    """What the journal holds for a plan. Cells with no record yet are left out."""

    def __init__(self, plan: Plan, journal: Journal) -> None:
        self.plan, self.journal = plan, journal
        totals = (Totals.of(journal, number, plan.replications) for number in range(len(plan.cells)))
        self.totals = {number: total for number, total in enumerate(totals) if total.metrics}
        self.metrics = sorted({name for total in self.totals.values() for name in total.metrics} - {"error"})
        self.parameters = sorted({name for case in plan.cases for name in case.parameters})

    @property
    def row_counts(self) -> dict[str, int]:
        rows = sum(total.error.rows for total in self.totals.values())
        return {runfolder.SUMMARY: len(self.totals), runfolder.REPLICATIONS: rows}

    def write_summary(self, file: TextIO) -> None:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*runfolder.SUMMARY_COLUMNS, *self.parameters, *self.metrics])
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
            writer.writerow(map(_text, [*row, *map(_rounded, means)]))

    def write_replications(self, file: TextIO) -> None:
        chosen = list(dict.fromkeys(name for learner in self.plan.learners for name in learner.entry.grid))
        blocks = any(total.error.rows != total.error.count for total in self.totals.values())
        further = [*self.parameters, *self.metrics, *([COUNT] if blocks else [])]
        # An estimator may have a parameter called `kernel`, say.
        taken = {*runfolder.REPLICATION_COLUMNS, *further, COUNT}
        headings = [f"param_{name}" if name in taken else name for name in chosen]
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_text, [*runfolder.REPLICATION_COLUMNS, *headings, *further]))
        for number, total in self.totals.items():
            cell = self.plan.cells[number]
            start, parameters = [*map(_text, cell.columns)], [*map(_text, self._parameters_of(cell))]
            for replication, record in self.journal.records(number, self.plan.replications):
                metrics = total.metrics_of(record)
                values = [
                    _text(record.chosen[name], "null") if name in record.chosen else "" for name in chosen
                ]
                row = [*start, replication, metrics["error"], *values, *parameters]
                writer.writerow([*row, *map(metrics.get, self.metrics), *([record.count] if blocks else [])])

    def _parameters_of(self, cell: Cell) -> list[Any]:
        return [cell.case.parameters.get(name) for name in self.parameters]


def _improvement(cell: Cell, error: Moments, baseline: Moments | None) -> float | None:
    """The share of the SVM's error that is removed, above the Bayes error where that is known."""
    if baseline is None or baseline is error or baseline.count != error.count:
        return None
    room = baseline.mean - (cell.case.data.bayes_error or 0)
    return round(baseline.mean - error.mean, 14) / room + 0.0 if room > 0 else None


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.10g}")


def _text(value: Any, missing: str = "") -> Any:
    if isinstance(value, str):
        return runfolder.as_text(value)
    if isinstance(value, list | dict):
        return json.dumps(value)
    return missing if value is None else value
