"""The published errors: Wang and Shen (2007), Tables 1-3, and ESPSI from Wang, Shen and Pan (2009)."""

from dataclasses import replace
from importlib import resources

import numpy as np
import pandas as pd
import yaml

from sslm.errors import InputError
from sslm.runfolder import CELL_COLUMNS, CONFIG, Run

PAPER_COLUMNS = ["paper_error", "paper_se", "z"]
PAPER_RUNS = ["table1", "table2", "table3"]
_TAKE_A_START = {"ssvm", "spsi", "espsi"}


def published() -> pd.DataFrame:
    """One row a published cell. `se` is missing for ESPSI, and where the paper misprints it."""
    with (resources.files(__package__) / "published.csv").open("rb") as file:
        return pd.read_csv(file)


def with_paper(run: Run) -> pd.DataFrame:
    """The run's summary, plus PAPER_COLUMNS where a cell is one that was published.

    z is the difference in combined standard errors. A user's file or method that merely has one of the
    paper's names is not matched, nor is data that is thinned or has other parameters.
    """
    summary = run.summary
    sources = {
        name: None if run.dataset(name).get("minority_share") else run.dataset(name).get("builtin")
        for name in summary["dataset"].unique()
    }
    methods = {name: name for name in summary["method"].unique() if run.method(name).get("method") == name}
    keys = summary[CELL_COLUMNS].assign(
        dataset=summary["dataset"].map(sources).where(summary[run.parameters].isna().all(axis=1)),
        method=summary["method"].map(methods),
    )
    paper = published().set_index(CELL_COLUMNS).reindex(pd.MultiIndex.from_frame(keys))
    error, se = paper["error"].to_numpy(), paper["se"].to_numpy()
    z = (summary["error"].astype(float) - error) / np.hypot(summary["se"].astype(float), se)
    return summary.assign(paper_error=error, paper_se=se, z=z)


def with_starts(run: Run) -> Run:
    """The run, with its config's `start` among each method's facts. No start means the paper's."""
    path, methods = run.path / CONFIG, dict(run.record["methods"])
    if not path.is_file() or _TAKE_A_START.isdisjoint(facts.get("method") for facts in methods.values()):
        return run
    try:
        # This loader leaves every name as text.
        for entry in yaml.load(path.read_bytes(), yaml.BaseLoader)["methods"]:
            if "start" in entry:
                label = entry.get("label", entry["name"])
                methods[label] = run.method(label) | {"start": entry["start"]}
    except yaml.YAMLError, LookupError, TypeError, AttributeError:
        raise InputError(f"{path} is damaged; run the config again to rewrite it") from None
    return replace(run, record=run.record | {"methods": methods})
