"""What `sslm table --format csv` prints."""

from collections.abc import Sequence

import pandas as pd

from sslm.reports.paper import with_paper
from sslm.reports.report import Report
from sslm.runfolder import SUMMARY_COLUMNS, as_text, to_csv


def summary_rows(report: Report, paper: bool, time: bool) -> pd.DataFrame:
    """The summary's rows for the methods shown, and columns for what else was asked."""
    run = report.run
    rows = with_paper(run) if paper else run.summary
    if rows.empty:
        return rows
    further = {} if report.shows_error else {"se": f"{report.metric.name}_se"}
    if report.choices.baseline:
        further |= {name: name for name in ("difference", "difference_se", "p")}
    rows = rows[rows["method"].isin(report.methods)]
    figures = report.all_cells[[*run.cell_columns, *further]].rename(columns=further)
    rows = rows.merge(figures, how="left", on=run.cell_columns)
    return rows.merge(run.times, how="left", on=run.cell_columns) if time else rows


def rank_rows(report: Report) -> pd.DataFrame:
    """A row for each pair of methods that was tested."""
    from sslm.reports.ranks import rankings  # scipy.stats takes a second to load.

    parts = []
    for ranking in rankings(report):
        tests, ranks = ranking.tests, ranking.mean_ranks
        statistic, p = ranking.friedman() or (None, None)
        parts.append(
            tests.drop(columns="better").assign(
                rival=tests["rival"].map(as_text),
                mean_rank=tests["method"].map(ranks),
                rival_mean_rank=tests["rival"].map(ranks),
                friedman_statistic=statistic,
                friedman_p=p,
                sizes=ranking.name,
            )
        )
    return pd.concat(parts)


def as_csv(tables: Sequence[tuple[str, pd.DataFrame]], name_runs: bool) -> str:
    """Titled tables as one, whose last column may name each row's run."""
    frames = [rows.assign(run=as_text(title)) for title, rows in tables if len(rows)]
    table = pd.concat(frames or [pd.DataFrame(columns=[*SUMMARY_COLUMNS, "run"])], ignore_index=True)
    # The summary has ten digits, and reading it may have added noise beyond them.
    figures = table.select_dtypes(float).columns
    table[figures] = table[figures].map(lambda value: float(f"{value:.10g}"))
    runs = table.pop("run")
    return to_csv(table.assign(run=runs) if name_runs else table)
