import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from run_folders import Cell, paper_cells, sslm, write_run

from sslm.errors import InputError
from sslm.runfolder import find_folders, read_run


def edit(name, change):
    return lambda run: (run / name).write_bytes(change((run / name).read_bytes()))


def without_last_line(content):
    return b"".join(content.splitlines(keepends=True)[:-1])


DAMAGE = {
    "does not exist": shutil.rmtree,
    "is empty; give the folder": lambda run: [file.unlink() for file in run.iterdir()],
    "has no run.json": lambda run: (run / "run.json").unlink(),
    "run.json is cut short": edit("run.json", lambda content: content[:40]),
    "no format version": edit("run.json", lambda content: b"[]"),
    "newer format (2)": edit("run.json", lambda content: json.dumps({"format": 2}).encode()),
    "no valid 'rows'": edit("run.json", lambda content: content.replace(b'"rows"', b'"lines"')),
    "summary.csv is missing": lambda run: (run / "summary.csv").unlink(),
    "replications.csv is missing": lambda run: (run / "replications.csv").unlink(),
    "summary.csv is empty": edit("summary.csv", lambda content: b""),
    "summary.csv is cut short: it has 21 rows": edit("summary.csv", without_last_line),
    "replications.csv is cut short: it has 65 rows": edit("replications.csv", without_last_line),
    "cut short in the middle": edit("replications.csv", lambda content: content[:-4]),
    "no column 'error'": edit("summary.csv", lambda content: content.replace(b"error", b"loss")),
    "line 2 is not a number": edit("replications.csv", lambda content: content.replace(b",0.", b",x.", 1)),
    "line 3 repeats": edit("replications.csv", lambda content: content.replace(b"test,1,", b"test,0,", 1)),
    "summary.csv is damaged": edit("summary.csv", lambda content: b"\xff\xfe" + content),
}


@pytest.mark.parametrize("command", ["table", "plot", "compare"])
@pytest.mark.parametrize("message", DAMAGE)
def test_a_bad_folder_gets_its_own_message(tmp_path, command, message):
    run = write_run(tmp_path / "run", paper_cells(3))
    others = [write_run(tmp_path / "other", paper_cells(3))] if command == "compare" else []
    DAMAGE[message](run)
    result = sslm(command, run, *others)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_a_file_or_an_unrelated_folder_is_named_as_such(tmp_path):
    (tmp_path / "notes.txt").write_text("x")
    assert "is a file" in sslm("table", tmp_path / "notes.txt").stderr
    assert "holds no run" in sslm("table", tmp_path).stderr


def test_windows_line_ends_and_a_byte_order_mark_change_nothing(tmp_path):
    run = write_run(tmp_path / "run", paper_cells(3))
    before = sslm("table", run).stdout
    for file in run.iterdir():
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert sslm("table", run).stdout == before != ""


def test_runs_are_found_at_any_depth_but_not_inside_a_run(tmp_path):
    for name in ("reference/b", "a", "a/earlier/1"):
        write_run(tmp_path / name, {Cell(): [0.1]})
    assert find_folders(tmp_path) == [tmp_path / "a", tmp_path / "reference/b"]
    assert find_folders(tmp_path / "a/earlier/1") == [tmp_path / "a/earlier/1"]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from(["NA", "010", "1e3", "True", "None"]) | st.text("'=+-@\t,\" a\né", min_size=1))
def test_names_come_back_as_written(tmp_path_factory, name):
    path = write_run(tmp_path_factory.mktemp("names") / "run", {Cell(name, name): [0.1]})
    assert read_run(path).summary.loc[0, ["dataset", "method"]].tolist() == [name, name]


def test_any_cut_is_noticed(tmp_path):
    path = write_run(tmp_path / "run", {Cell(): [0.125, 0.25]})
    content = (path / "replications.csv").read_bytes()
    for length in range(len(content)):
        (path / "replications.csv").write_bytes(content[:length])
        with pytest.raises(InputError, match=r"cut short|empty"):
            len(read_run(path).replications)
