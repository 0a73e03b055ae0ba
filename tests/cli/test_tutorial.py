"""The commands and code in the docs run as they are written."""

import re
import shlex
from pathlib import Path

import pandas as pd
from click.testing import CliRunner

from sslm.cli import main

DOCS = Path(__file__).parents[2] / "docs"


def follow(page):
    """Act on each fenced block, and return the names that the Python ones define."""
    names, printed = {}, ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(block, names)
        elif language == "yaml":
            Path("mine.yaml").write_text(block)
        elif language == "text":
            assert block in printed
        else:
            for program, *arguments in map(shlex.split, block.splitlines()):
                result = CliRunner().invoke(main, arguments)
                assert (program, result.exit_code) == ("sslm", 0), result.output
                printed = result.stdout
    return names


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = follow("tutorial.md")
    assert pd.read_csv("filled.csv")["left"].isin(["yes", "no"]).all()
    assert (pd.read_csv("predicted.csv")["prediction"] == names["predicted"]).mean() > 0.95
    assert pd.read_csv("results/mine/summary.csv")["method"].tolist() == ["svm", "auto", "logistic"]
    assert "--force" in CliRunner().invoke(main, ["sample"]).stderr


def test_the_python_page():
    assert follow("python.md")["model"].transduction_.shape == (200,)
