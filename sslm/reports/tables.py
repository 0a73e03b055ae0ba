"""Lays a run out as the paper does: a column for each method, a few lines for each data set and kernel."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from sslm.reports import cells as stats
from sslm.reports import wording
from sslm.reports.render import Entry, Row, Section, Table
from sslm.reports.report import Report
from sslm.reports.wording import BETTER, WORSE, format_error, listed
from sslm.runfolder import BRIER, FIXED_POINT_ERROR, METRICS, NO_KERNEL, SECONDS

type Cell = Mapping[str, Any]


class Line(NamedTuple):
    """A line under the figures, shown wherever a cell has a value in `column` and the entry is not blank."""

    label: str
    column: str
    entry: Callable[[Cell], Entry]
    note: str = ""

    def of(self, cell: Cell | None) -> Entry:
        return self.entry(cell) if cell and pd.notna(cell.get(self.column)) else Entry()


def figure_line(label: str, column: str, note: str = "") -> Line:
    """A line that shows a column as it is."""
    return Line(label, column, lambda cell: Entry(format_error(cell[column])), note)


def _estimate(value: float, se: float) -> Entry:
    if math.isnan(se):
        return Entry(format_error(value))
    spread = f"{se:.1e}" if 0 < se < 1e-4 else f"{se:.4f}".removeprefix("0")
    return Entry(format_error(value), f"({spread})")


PAPER_LINES = [
    Line(
        "paper",
        "paper_error",
        lambda cell: _estimate(cell["paper_error"], cell["paper_se"]),
        "as published by Wang and Shen (2007), or for espsi by Wang, Shen and Pan (2009).",
    ),
    Line(
        "z",
        "z",
        lambda cell: Entry(f"{cell['z']:+z.1f}"),
        "ours less the paper's, in combined standard errors; blank where either has no standard error.",
    ),
]
TIME_LINE = Line(
    "seconds",
    SECONDS,
    lambda cell: Entry(format_error(cell[SECONDS]) if cell[SECONDS] < 10 else f"{cell[SECONDS]:,.1f}"),
    "the median time to tune and fit in one replication.",
)
_IMPROVEMENT_LINE = Line(
    "improv.",
    "improvement",
    lambda cell: Entry(f"{cell['improvement']:+z.1%}"),
    "the share of svm's error that is saved (of its excess, where the Bayes error is known).",
)
_FIXED_POINT_LINE = figure_line(
    "fixed", FIXED_POINT_ERROR, "the error of the one grid point that is best on average; also an oracle."
)
_BRIER_LINE = figure_line("Brier", BRIER, "the mean squared error of the class probabilities.")


def default_lines(report: Report) -> list[Line]:
    """What else the run recorded."""
    lines = [_IMPROVEMENT_LINE] if report.baseline == stats.SVM else []
    lines.append(_FIXED_POINT_LINE)
    for name, metric in METRICS.items():
        if metric != report.metric:
            lines.append(_BRIER_LINE if name == BRIER else figure_line(metric.title, name))
    return lines


def unpublished_note(report: Report) -> list[str]:
    if report.cells["paper_error"].notna().any():
        return []
    return ["Nothing was published for these data sets, sizes, methods, tuning and metric."]


def empty_table(report: Report) -> Table:
    return Table(report.title, " ".join([*wording.caveats(report), "There are no results yet."]))


def results_table(report: Report, lines: Sequence[Line] = (), notes: Sequence[str] = ()) -> Table:
    """The metric's means, with these further lines and notes."""
    run, cells = report.run, report.cells
    if TIME_LINE in lines:
        cells = cells.merge(run.times, how="left", on=run.cell_columns)
    records = cells.to_dict("records")
    lines = [line for line in lines if any(str(line.of(cell)) for cell in records)]

    least, most = cells["replications"].min(), cells["replications"].max()
    count = f"{most:,}" if least == most else f"{least:,} to {most:,}"
    noun = "replications" if most > 1 else "replication"
    caption = f"Mean {wording.measure_name(report)} (standard error) over {count} {noun}."
    notes = [
        *_marks_note(report),
        *(f"{line.label}: {line.note}" for line in lines if line.note),
        *notes,
        *_missing_note(report),
        *_kernel_note(cells),
        *wording.method_notes(run, report.methods),
    ]
    header = [wording.method_label(run, name) for name in report.methods]
    sections = list(_sections(report, cells, lines))
    caption = " ".join([caption, *wording.caveats(report)])
    return Table(report.title, caption, header, sections, notes, report.kind())


def _marks_note(report: Report) -> list[str]:
    if not report.baseline or report.cells["p"].isna().all():
        return []
    better, worse = ("higher", "lower") if report.metric.higher_is_better else ("lower", "higher")
    return [
        f"{BETTER} {better}, {WORSE} {worse} {report.metric.title} than {report.baseline} "
        f"(two-sided paired t test at {stats.LEVEL:.0%})."
    ]


def _missing_note(report: Report) -> list[str]:
    measured = set(report.cells["method"])
    names = [name for name in report.methods if name not in measured]
    return [f"No {report.metric.title} can be had from {listed(names)}."] if names else []


def _kernel_for_those_without(cells: pd.DataFrame) -> str:
    return stats.matching_kernel("linear", set(cells["kernel"]))


def _kernel_note(cells: pd.DataFrame) -> list[str]:
    names, kernel = cells["method"][cells["kernel"] == NO_KERNEL].unique(), _kernel_for_those_without(cells)
    if len(names) and kernel != NO_KERNEL:
        return [f"No kernel, but shown and compared with the {kernel} one: {listed(names)}."]
    return []


def _sections(report: Report, cells: pd.DataFrame, lines: Sequence[Line]) -> Iterator[Section]:
    """A section for each data set with a row for each kernel or, where sizes vary, a learning curve."""
    run = report.run
    cells = cells.assign(kernel=cells["kernel"].replace(NO_KERNEL, _kernel_for_those_without(cells)))
    for _, group in cells.groupby(["dataset", *run.parameters], sort=False, dropna=False):
        first = group.iloc[0]
        name = wording.dataset_label(run, first)
        bayes = run.dataset(first["dataset"]).get("bayes_error")
        floor = f"; Bayes error {format_error(bayes)}" if bayes and report.shows_error else ""
        curves: dict[str, dict[tuple[int, int], dict[str, Cell]]] = {}
        for cell in group.to_dict("records"):
            curve = curves.setdefault(cell["kernel"], {})
            curve.setdefault((cell["labeled"], cell["unlabeled"]), {})[cell["method"]] = cell
        if len(group.drop_duplicates(stats.SIZE_COLUMNS)) == 1:
            rows = []
            for kernel, curve in curves.items():
                (by_method,) = curve.values()
                rows += _rows(
                    report, report.metric.title if kernel == NO_KERNEL else kernel, by_method, lines
                )
            yield Section(name, wording.sizes_label(first["labeled"], first["unlabeled"]) + floor, rows)
            continue
        both = group["unlabeled"].any()
        for kernel, curve in curves.items():
            rows = []
            for (labeled, unlabeled), by_method in curve.items():
                rows += _rows(report, f"{labeled}+{unlabeled}" if both else str(labeled), by_method, lines)
            prefix = "" if kernel == NO_KERNEL else f"{kernel}, "
            yield Section(name, f"{prefix}by labelled{'+unlabelled' if both else ''} rows{floor}", rows)


def _rows(report: Report, label: str, by_method: Mapping[str, Cell], lines: Sequence[Line]) -> list[Row]:
    sign = stats.loss_sign(report.metric)
    # Entries that print alike are equally good.
    losses = {
        method: sign * float(format_error(cell["value"]))
        for method, cell in by_method.items()
        if not stats.is_floor(report.run, method)
    }
    best = [method for method in losses if len(losses) > 1 and losses[method] == min(losses.values())]

    def measured(cell: Cell) -> Entry:
        mark = ""
        if cell.get("p", math.nan) < stats.LEVEL:
            mark = BETTER if sign * cell["difference"] < 0 else WORSE
        return _estimate(cell["value"], cell["se"])._replace(mark=mark, best=cell["method"] in best)

    main = Line(label, "value", measured)
    cells = [by_method.get(method) for method in report.methods]
    rows = [Row(line.label, [*map(line.of, cells)], minor=line is not main) for line in [main, *lines]]
    return [row for row in rows if not row.is_blank]


def standings_tables(report: Report) -> list[Table]:
    """Each method against the baseline over all data sets, if one was chosen or is called `baseline`."""
    run, cells, title = report.run, report.all_cells, report.metric.title
    baseline = report.choices.baseline or stats.BASELINE
    if report.choices.baseline and cells["dataset"].nunique() == 1:
        return []
    cells = cells[cells["method"].isin([baseline, *report.methods])]
    with_brier = report.shows_error and BRIER in run.metrics
    sections = []
    for name, group in stats.by_size(run, cells):
        standings = stats.standings(run, group, baseline, report.metric.name)
        methods = [standing.method for standing in standings]
        rows = []
        for standing in standings:
            kernel = f", {standing.kernel}" if methods.count(standing.method) > 1 else ""
            label = wording.method_label(run, standing.method) + kernel
            rows.append(Row(label, [*map(Entry, _standing_texts(standing, with_brier))]))
        if rows:
            sections.append(Section(name, "", rows))
    if not sections:
        return []
    header = ["ratio", "worst loss", "on", "data sets", *(["mean Brier"] if with_brier else [])]
    notes = [
        f"ratio: the geometric mean over the data sets of {title} / {baseline}'s {title}.",
        f"worst loss: the most by which its {title} is worse than {baseline}'s on one data set.",
        *wording.method_notes(run, report.methods),
    ]
    caption = " ".join([f"Each method against {baseline}, on the same splits.", *wording.caveats(report)])
    return [Table(report.title, caption, header, sections, notes, report.kind("standings"))]


def _standing_texts(standing: stats.Standing, with_brier: bool) -> list[str]:
    texts = [
        "undefined" if math.isnan(standing.ratio) else f"{standing.ratio:.3f}",
        f"{standing.worst_loss:+z.3f}",
        standing.worst_case["dataset"],
        str(len(standing.cells)),
    ]
    if with_brier:
        brier = standing.cells[BRIER].mean(skipna=False)
        texts.append("" if math.isnan(brier) else format_error(brier))
    return texts
