"""The table of mean ranks and their tests."""

from typing import Any

from sslm.reports import wording
from sslm.reports.cells import LEVEL
from sslm.reports.ranks import Ranking, ranked_methods, rankings
from sslm.reports.render import Entry, Row, Section, Table
from sslm.reports.report import Report
from sslm.reports.wording import BETTER, WORSE, listed


def _p(p: float) -> str:
    return f"{p:.3f}" if p >= 1e-3 else f"{p:.1e}"


def summary(report: Report, ranking: Ranking) -> str:
    """What was ranked, and Friedman's test."""
    n_datasets, n_methods = ranking.losses.shape
    sizes = f" ({ranking.name})" if ranking.name else ""
    text = f"Mean ranks by {wording.measure_name(report)} over {n_datasets} data sets{sizes}; 1 is best."
    if friedman := ranking.friedman():
        statistic, p = friedman
        text += f" Friedman's test: chi-squared = {statistic:.2f} on {n_methods - 1} degrees of freedom,"
        text += f" p = {_p(p)}."
    return text


def notes(report: Report, ranking: Ranking) -> list[str]:
    """What limits the ranking."""
    sentences = []
    if len(ranking.losses) < (needed := ranking.datasets_needed()):
        sentences.append(f"With fewer than {needed} data sets, none of these tests can be significant.")
    if ranking.left_out:
        sentences.append(f"Left out, since a method has no result there: {listed(ranking.left_out)}.")
    methods = ranked_methods(report)
    measured = set(report.all_cells["method"][report.all_cells["value"].notna()])
    if lacking := [name for name in methods if name not in measured]:
        sentences.append(f"Not ranked, since they give no {report.metric.title}: {listed(lacking)}.")
    return sentences + wording.method_notes(report.run, methods)


def tests_name(ranking: Ranking) -> str:
    count = len(ranking.tests)
    correction = f", with Holm's correction for {count} tests" if count > 1 else ""
    return f"two-sided Wilcoxon signed-rank test at {LEVEL:.0%}{correction}"


def mark(test: Any, method: str) -> str:
    """Whether this one of the test's two methods is significantly better or worse than the other."""
    if test.holm_p >= LEVEL:
        return ""
    return BETTER if test.better == (method == test.method) else WORSE


def rank_tables(report: Report) -> list[Table]:
    return [_table(report, ranking) for ranking in rankings(report)]


def _table(report: Report, ranking: Ranking) -> Table:
    ranks = ranking.mean_ranks
    if baseline := report.choices.baseline:
        header, entries = _against_baseline(ranking)
        labels = list(ranks.index)
        nemenyi = []
        explanation = f"Each method against {baseline}. {BETTER} better, {WORSE} worse"
    else:
        header, entries = _all_pairs(ranking)
        labels = [f"{place}. {method}" for place, method in enumerate(ranks.index, 1)]
        explanation = f"p against each method above. {BETTER} better, {WORSE} worse than that one"
        difference = ranking.critical_difference()
        nemenyi = [
            f"By Nemenyi's test, which the marks do not use, the critical difference is {difference:.2f}."
        ]
    rows = [
        Row(label, [Entry(f"{rank:.2f}", best=rank == ranks.min()), *entries[method]])
        for label, (method, rank) in zip(labels, ranks.items(), strict=True)
    ]
    return Table(
        report.title,
        " ".join([summary(report, ranking), *wording.caveats(report)]),
        ["mean rank", *header],
        [Section("", "", rows)],
        [f"{explanation} ({tests_name(ranking)}).", *nemenyi, *notes(report, ranking)],
        report.kind(f"ranks {ranking.name}"),
    )


def _against_baseline(ranking: Ranking) -> tuple[list[str], dict[str, list[Entry]]]:
    header = ["wins", "ties", "losses", "p", "Holm's p"]
    entries = {method: [Entry()] * len(header) for method in ranking.losses}
    for test in ranking.tests.itertuples():
        texts = [str(test.wins), str(test.ties), str(test.losses), _p(test.p)]
        entries[test.method] = [*map(Entry, texts), Entry(_p(test.holm_p), mark=mark(test, test.method))]
    return header, entries


def _all_pairs(ranking: Ranking) -> tuple[list[str], dict[str, list[Entry]]]:
    order = list(ranking.mean_ranks.index)
    header = [f"vs {place}" for place in range(1, len(order))]
    entries = {method: [Entry()] * len(header) for method in order}
    for test in ranking.tests.itertuples():
        above, below = sorted([test.method, test.rival], key=order.index)
        entries[below][order.index(above)] = Entry(_p(test.holm_p), mark=mark(test, below))
    return header, entries
