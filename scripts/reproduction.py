"""Write the tables of docs/reproduction.md and docs/methods.md again, from results/reference.

Each table stands in its page between `<!-- NAME -->` and `<!-- end -->`.
"""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from scipy import stats

from sslm.reports.paper import with_paper
from sslm.runfolder import read_run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "docs" / "reproduction.md", ROOT / "docs" / "methods.md"]
REFERENCE = ROOT / "results" / "reference"
SEMI_SUPERVISED = ["tsvm", "graph", "ssvm", "spsi"]
UNTUNED = [f"{name}_{kernel}" for kernel in ("linear", "gaussian") for name in ("tsvm", "ssvm", "spsi")]


def errors(*runs: str, by: str = "kernel") -> pd.DataFrame:
    """One row a split and one column a method. A method with no kernel stands with the linear ones."""
    rows = pd.concat([read_run(REFERENCE / run).replications for run in runs])
    rows["kernel"] = rows["kernel"].replace("none", "linear")
    return rows.pivot_table("error", ["dataset", by, "replication"], "method", sort=False)


def interval(differences: pd.Series) -> str:
    """The mean of paired differences with its 95% interval; in bold if that leaves out 0."""
    differences = differences.dropna()
    if differences.empty:
        return ""
    mean = differences.mean()
    reach = stats.t.ppf(0.975, len(differences) - 1) * differences.sem()
    text = f"{mean:+.3f} ± {reach:.3f}".replace("-", "−")
    return f"**{text}**" if abs(mean) > reach else text


def markdown(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    header = list(header)
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def intervals(differences: pd.DataFrame, overall: dict[str, pd.DataFrame]) -> str:
    """A row for each cell, then for each of `overall` the mean over cells, paired by replication."""
    cells = differences.groupby(level=[0, 1], sort=False)
    rows = [[*names, *cell.apply(interval)] for names, cell in cells]
    for name, table in overall.items():
        rows.append([name, "", *table.groupby("replication").mean().apply(interval)])
    return markdown(["data", differences.index.names[1], *differences.columns], rows)


def starts() -> str:
    return both_starts(["table3"], "paper_start")


def starts_oracle() -> str:
    return both_starts(["table1", "table2"], "paper_start_oracle")


def both_starts(runs: list[str], papers_start: str) -> str:
    """SSVM and SPSI from each start, beside the SVM and the published errors."""
    cell = ["dataset", "kernel", "method"]
    centered = pd.concat([with_paper(read_run(REFERENCE / run)) for run in runs]).set_index(cell)
    columns = {
        "`start: svm`": read_run(REFERENCE / papers_start).summary.set_index(cell)["error"],
        "centred": centered["error"],
        "published": centered["paper_error"],
    }
    shown = {"our svm": centered["error"].xs("svm", level="method")}
    for method in ("ssvm", "spsi"):
        shown |= {f"{method}, {name}": column.xs(method, level="method") for name, column in columns.items()}
    table = pd.DataFrame(shown)
    rows = [[*names, *row.map("{:.3f}".format)] for names, row in table.iterrows()]
    return markdown(["data", "kernel", *shown], [*rows, ["mean", "", *table.mean().map("{:.3f}".format)]])


def disagreements() -> str:
    rows = []
    for number in (1, 2, 3):
        cells = with_paper(read_run(REFERENCE / f"table{number}"))
        for (dataset, kernel), group in cells[cells["z"].abs() > 3].groupby(
            ["dataset", "kernel"], sort=False
        ):
            sides = (group[group["z"] < 0], group[group["z"] > 0])
            listed = [
                "; ".join(
                    f"{c.method} {c.error:.3f} v {c.paper_error:.3f} ({abs(c.z):.1f})"
                    for c in side.itertuples()
                )
                for side in sides
            ]
            rows.append([number, dataset, kernel, *listed])
    return markdown(["table", "data", "kernel", "ours is lower", "ours is higher"], rows)


def oracle_gap() -> str:
    gaps = (errors("table3") - errors("table1", "table2").reindex(errors("table3").index))[
        ["svm", *SEMI_SUPERVISED]
    ]
    return intervals(gaps, {"mean": gaps})


def against_svm() -> str:
    honest, oracle, papers_start = (
        table[SEMI_SUPERVISED].sub(table["svm"], axis=0)
        for table in (errors("table3"), errors("table1", "table2"), errors("paper_start"))
    )
    means = {"mean": honest, "mean under test tuning": oracle, "mean with `start: svm`": papers_start}
    return intervals(honest, means)


def ge_against_cv() -> str:
    by_cv = errors("cross_validation")
    gaps = errors("table3")[by_cv.columns] - by_cv
    return intervals(gaps, {"mean": gaps})


def consistency() -> str:
    table = errors("consistency", by="labeled")
    gaps = (
        (table["spsi"] - table["spsi oracle"])
        .groupby(level=[0, 1], sort=False)
        .apply(interval)
        .unstack(sort=False)
    )
    header = ["data", *(f"{size} labels" for size in gaps.columns)]
    return markdown(header, gaps.reset_index().to_numpy()).replace("**", "")


def espsi() -> str:
    cells, table = with_paper(read_run(REFERENCE / "espsi")), errors("espsi")
    rows = []
    for cell in cells[cells["method"] == "espsi"].itertuples():
        splits = table.xs((cell.dataset, cell.kernel))
        gaps = [interval(splits["espsi"] - splits[other]) for other in ("svm", "spsi")]
        rows.append(
            [cell.dataset, cell.kernel, f"{cell.error:.3f} ({cell.se:.4f})", f"{cell.paper_error:.3f}", *gaps]
        )
    return markdown(["data", "kernel", "ours (se)", "published", "less svm", "less spsi"], rows)


def untuned() -> str:
    """Each default's error over the linear SVM()'s: the geometric mean over data sets, and the worst one."""
    columns = []
    for run in ("untuned", "untuned_skewed"):
        means = read_run(REFERENCE / run).summary.pivot_table("error", "dataset", "method")
        ratios = means.div(means["svm_linear"], axis=0)[UNTUNED]
        columns.append(ratios.apply(lambda ratio: f"{stats.gmean(ratio):.2f}"))
        columns.append(ratios.apply(lambda ratio: f"{ratio.max():.2f} ({ratio.idxmax()})"))
    rows = [[*str(name).split("_"), *row] for name, row in pd.concat(columns, axis=1).iterrows()]
    return markdown(["method", "kernel", "suite", "worst", "skewed", "worst"], rows)


TABLES = (
    starts,
    starts_oracle,
    disagreements,
    oracle_gap,
    against_svm,
    ge_against_cv,
    consistency,
    espsi,
    untuned,
)


def with_tables(page: str) -> str:
    tables = {table.__name__: table for table in TABLES}
    marked = re.compile(r"<!-- (\w+) -->\n.*?<!-- end -->", re.DOTALL)
    return marked.sub(lambda found: f"<!-- {found[1]} -->\n{tables[found[1]]()}\n<!-- end -->", page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(with_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
