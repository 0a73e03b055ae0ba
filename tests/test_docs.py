"""The docs' links lead somewhere, and the README's table is the reference's."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from sslm.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert not broken


def test_the_readmes_table_is_real_output():
    shown = (ROOT / "README.md").read_text(encoding="utf-8").split("```text\n")[1].split("```")[0]
    arguments = ["table", str(ROOT / "results" / "reference" / "table2")]
    printed = CliRunner().invoke(main, arguments, env={"COLUMNS": "100"}).stdout
    assert set(shown.splitlines()) <= set(printed.splitlines())
