"""The committed results of the convergence experiments, and the examples on their page."""

import re
from pathlib import Path

import numpy as np
import pytest
from experiment_helpers import run, summary
from run_folders import sslm

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "results" / "reference"


def example(language):
    (text,) = re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "docs" / "theory.md").read_text("utf-8"), re.DOTALL
    )
    return text


@pytest.mark.parametrize(
    ("name", "replications", "datasets"),
    [
        ("zhang", 50_000, "{name: zhang_example, q: [0.3, 1/n], labeled: 8}"),
        ("robustness", 25_000, "{name: outliers, q: 0.4, noise: [0, 0.05], labeled: 4}"),
        ("rates", 10, "{name: density_example, theta: [1, 4], unlabeled: 50}"),
    ],
)
def test_a_part_of_each_config_gives_its_reference(tmp_path, name, replications, datasets):
    run(name, tmp_path, f"--set=replications={replications}", f"--set=datasets=[{datasets}]")
    result = sslm("compare", tmp_path, REFERENCE / name)
    assert result.exit_code == 0, result.output
    assert f"All {len(summary(tmp_path))} cells agree" in result.stdout


def test_the_reference_matches_the_exact_formula():
    cells = summary(REFERENCE / "zhang")
    z = (cells["error"] - cells["exact_error"]) / cells["se"]
    assert z.abs().max() < 4
    assert 0.4 < (z**2).mean() < 2


@pytest.mark.parametrize("form", ["text", "csv", "markdown", "latex"])
def test_every_reference_run_has_a_table(form):
    result = sslm("table", REFERENCE, "--format", form, "--paper")
    assert (result.exit_code, result.stderr) == (0, "")
    assert "unfinished" not in result.stdout.lower()
    assert all(path.name.split("_")[0] in result.stdout for path in REFERENCE.iterdir() if path.is_dir())


def test_the_pages_python_gives_what_its_comments_say():
    names = {}
    exec(example("python"), names)
    claims = re.findall(r"^(.*)  # ([\[\d].*)$", example("python"), re.MULTILINE)
    assert len(claims) == 7
    for code, value in claims:
        assert np.ravel(eval(code, names)) == pytest.approx(np.ravel(eval(value)), rel=1e-3)


def test_the_pages_config_runs(tmp_path):
    (tmp_path / "mine.yaml").write_text(example("yaml"))
    run(tmp_path / "mine.yaml", tmp_path / "out", "--set=replications=200")
    assert len(summary(tmp_path / "out")) == 12
