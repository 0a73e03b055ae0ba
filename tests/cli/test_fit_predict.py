import csv
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sslm.cli import main
from sslm.files import delimited
from sslm.files.writing import write_table
from sslm.pipeline.saved import load
from sslm.registry import METHODS

SVM = "--method svm --param C=1"
FIT = "fit data.csv --target kind --out model.sslm"


def sslm(command, code=0):
    result = CliRunner().invoke(main, command.split() if isinstance(command, str) else command)
    assert result.exit_code == code, result.output
    return result


def predicted(command="predict model.sslm new.csv"):
    return pd.read_csv(io.StringIO(sslm(command).stdout), dtype={"prediction": str})


def rows(names=("Cat", "Dog"), n_rows=60):
    """Classes that `weight` tells apart, in the thousands, with five labels each; and the true labels."""
    random, codes = np.random.default_rng(0), np.arange(n_rows) % len(names)
    truth = np.array(names)[codes]
    columns = {
        "id": np.arange(n_rows),
        "weight": (3000 * np.cos(2 * codes) + random.normal(0, 200, n_rows)).round(1),
        "body length": (np.sin(2 * codes) + random.normal(0, 0.1, n_rows)).round(2),
        "coat": np.array(["red", "grey", "black"])[codes],
        "kind": np.where(np.arange(n_rows) < 5 * len(names), truth, ""),
    }
    return pd.DataFrame(columns), truth.tolist()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows()[0].to_csv("data.csv", index=False)
    rows()[0].drop(columns="kind").to_csv("new.csv", index=False)
    return tmp_path


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--method svm --kernel gaussian",
        "--method tsvm --param C=1",
        "--method graph",
        "--method ssvm",
        "--method ssvm --tune --param C2=0.01 --param C3=1",
        "--method lapsvm",
        "--method spsi --kernel gaussian --param C1=1 --param C2=0.01 --param C3=1 --param sigma2=9",
        "--method espsi --param C=100",
    ],
)
@pytest.mark.parametrize("names", [("Cat", "Dog"), ("+1", "-1.0", "été")])
def test_two_commands_give_the_labels_as_they_were_spelt(options, names):
    table, truth = rows(names)
    table.to_csv("data.csv", index=False)
    sslm(f"{FIT} {options} --predictions filled.csv --unlabeled NA")
    assert pd.read_csv("filled.csv", dtype={"kind": str})[list(table)].equals(table.assign(kind=truth))
    result = predicted("predict model.sslm data.csv")
    assert result["prediction"].tolist() == truth
    assert np.isfinite(result["score"]).all()


def test_the_report_says_what_was_understood():
    lines = [" ".join(line.split()) for line in sslm(f"{FIT} --ignore coat --suggest 3").stdout.splitlines()]
    assert {"60 rows: 10 labelled, 50 unlabelled", "weight numbers", "coat left out: --ignore"} <= set(lines)
    assert any(line.startswith("Cat 5 25 ") for line in lines)
    assert {"Method: auto", "id left out: identifies rows (--keep uses it)"} <= set(lines)
    (suggested,) = (line.partition("rows ")[2].split(", ") for line in lines if "labelling next" in line)
    assert len(set(suggested)) == 3 and all(12 <= int(row) <= 61 for row in suggested)


def test_scores_are_those_of_scikit_learn_on_the_scaled_table():
    table, truth = rows()
    sslm(f"{FIT} {SVM}")
    X = StandardScaler().fit_transform(pd.get_dummies(table[["weight", "body length", "coat"]]))
    expected = SVC(kernel="linear", tol=1e-9).fit(X[:10], truth[:10]).decision_function(X)
    np.testing.assert_allclose(predicted()["score"], np.abs(expected), atol=1e-4)


def test_the_same_seed_gives_the_same_bytes():
    sslm(FIT)
    first = Path("model.sslm").read_bytes()
    sslm(f"{FIT} --force")
    assert Path("model.sslm").read_bytes() == first


@pytest.mark.parametrize("suffix", ["tsv", "xlsx", "parquet"])
def test_every_table_format_in_and_out(suffix):
    table, truth = rows()
    read, write = {
        "tsv": (
            lambda path: pd.read_csv(path, sep="\t"),
            lambda path: table.to_csv(path, sep="\t", index=False),
        ),
        "xlsx": (
            lambda path: pd.read_excel(path, engine="openpyxl"),
            lambda path: table.to_excel(path, index=False),
        ),
        "parquet": (pd.read_parquet, table.to_parquet),
    }[suffix]
    write(f"data.{suffix}")
    sslm(f"fit data.{suffix} --target kind --out model.sslm {SVM} --predictions filled.{suffix}")
    assert read(f"filled.{suffix}")[list(table)].equals(table.assign(kind=truth))
    sslm(f"predict model.sslm data.{suffix} --out out.{suffix}")
    assert read(f"out.{suffix}")[["prediction", "score"]].to_numpy().tolist() == (
        predicted()[["prediction", "score"]].to_numpy().tolist()
    )


def test_a_parquet_record_with_no_values_is_a_row_too():
    sslm(f"{FIT} {SVM}")
    rows()[0].reindex([0, -1, 1]).to_parquet("new.parquet", index=False)
    assert len(predicted("predict model.sslm new.parquet")) == 3


def test_a_wide_file_gets_a_short_report():
    pd.DataFrame(np.random.default_rng(0).random((4, 300))).assign(kind=list("abab")).to_csv("data.csv")
    report = sslm(f"{FIT} {SVM}").stdout
    assert "the other 300" in report and len(report.splitlines()) < 25
    assert predicted("predict model.sslm data.csv")["prediction"].tolist() == list("abab")


def test_a_german_export_is_written_back_as_it_came():
    table, truth = rows(("Katze", "Bär"))
    style = {"sep": ";", "decimal": ",", "encoding": "cp1252"}
    table.to_csv("data.csv", index=False, **style)
    sslm(f"{FIT} {SVM} --predictions filled.csv")
    assert pd.read_csv("filled.csv", **style)[list(table)].equals(table.assign(kind=truth))
    assert predicted()["prediction"].tolist() == truth


@pytest.mark.parametrize("options", ["", SVM])
def test_svmlight_in_and_out(options):
    lines = "{} 1:1 7:0.1 # one\n{} 5:1\n"
    Path("data.svm").write_text(lines.format("+1", -1) * 3 + lines.format(0, 0) * 10)
    Path("new.svm").write_text("0 5:0.9 99:4\n\n1 1:0.8\n")
    sslm(f"fit data.svm --out model.sslm {options} --predictions filled.svm")
    assert Path("filled.svm").read_text() == lines.format("+1", -1) * 13
    result = predicted("predict model.sslm new.svm")
    assert result[["line", "prediction"]].to_numpy().tolist() == [[1, "-1"], [3, "+1"]]
    assert "fitted to an SVMlight file" in sslm("predict model.sslm new.csv", 2).stderr


def test_columns_are_matched_by_name():
    sslm(f"{FIT} {SVM}")
    expected = predicted()
    table = rows()[0][["coat", "body length", "weight"]].assign(score=7, Prediction="old")
    table.rename(columns={"body length": "Body_Length", "coat": " COAT"}).to_csv("new.csv", index=False)
    result = predicted()
    assert result[["prediction", "score"]].equals(expected[["prediction", "score"]])
    assert list(result)[3:] == ["score_input", "Prediction_input", "prediction", "score"]


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ({"coat": "blue"}, "60 of them hold a category that the model does not know, such as 'blue'"),
        ({"coat": ""}, "Column 'coat' is empty"),
        ({"body length": ""}, "Column 'body length' is empty"),
        ({"body length": 90}, "60 values lie far outside"),
    ],
)
def test_strange_rows_are_predicted_with_a_note(change, note):
    sslm(f"{FIT} {SVM}")
    assert "Column" not in sslm("predict model.sslm new.csv").stderr
    rows()[0].assign(**change).to_csv("new.csv", index=False)
    assert note in sslm("predict model.sslm new.csv").stderr
    assert len(predicted()) == 60


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("weight,id\n1,2\n", "lacks the columns 'body length', 'coat'"),
        ("weight,BodyLength,body_length,coat\n1,2,3,red\n", "lacks the column 'body length'"),
        ("weight,body length,coat\nheavy,2,red\n", "row 2, column 'weight': 'heavy' is not a number"),
        ("weight,body length,coat\n45%,2,red\n", "'45%' is not a plain number"),
        ("weight,body length,coat\ninf,2,red\n", "is infinite"),
        ("weight,body length,coat\n", "no rows"),
        ("", "is empty"),
    ],
)
def test_rows_that_cannot_be_predicted(content, cause):
    sslm(f"{FIT} {SVM}")
    Path("new.csv").write_text(content)
    result = sslm("predict model.sslm new.csv", 2)
    assert cause in result.stderr and not result.stdout


def test_one_row_is_read_by_the_training_files_conventions():
    Path("data.csv").write_text("day;sum;kind\n13/01/2020;1.000,5;a\n20/11/2020;3.000,5;b\n")
    sslm(f"{FIT} {SVM}")
    Path("new.csv").write_text("day;sum\n01/11/2020;2.900\n")
    Path("clean.csv").write_text("day,sum\n2020-11-01,2900\n")
    assert predicted()["score"].equals(predicted("predict model.sslm clean.csv")["score"])


def test_a_late_fault_leaves_no_output_and_batches_change_nothing(monkeypatch, folder):
    sslm(f"{FIT} {SVM}")
    expected = predicted()
    monkeypatch.setattr(delimited, "_BLOCK", 200)
    monkeypatch.setattr(delimited, "_ROWS_A_BLOCK", 1)
    assert predicted().equals(expected)
    Path("new.csv").write_text(Path("new.csv").read_text() + "60,heavy,1,red\n")
    Path("out.csv").write_text("earlier")
    before = set(folder.iterdir())
    assert "row 62" in sslm("predict model.sslm new.csv --out out.csv --force", 2).stderr
    assert Path("out.csv").read_text() == "earlier" and set(folder.iterdir()) == before


def test_dates_that_change_their_order_far_down_are_refused(monkeypatch):
    Path("data.csv").write_text("day,kind\n13/01/2020,a\n20/11/2020,b\n")
    sslm(f"{FIT} {SVM}")
    monkeypatch.setattr(delimited, "_BLOCK", 100)
    monkeypatch.setattr(delimited, "_ROWS_A_BLOCK", 1)
    Path("new.csv").write_text("day\n" + "01/02/2020\n" * 50 + "01/13/2020\n")
    assert "'01/13/2020' is not a date" in sslm("predict model.sslm new.csv --out out.csv", 2).stderr


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit data.csv --target Kinds --out m", "Did you mean 'kind'"),
        ("fit data.csv --out m", "--target"),
        ("fit absent.csv --target kind --out m", "no file absent.csv"),
        ("fit data.csv --target weight --out m", "look like measurements"),
        ("fit data.csv --target kind --out m --unlabeled dog", "one class, 'Cat'"),
        ("fit data.csv --target kind --out m --ignore colour", "no column 'colour'"),
        ("fit data.csv --target kind --out m --param C=1", "auto has no"),
        ("fit data.csv --target kind --out m --method ssvm --param C=1", "takes C1, C2, C3"),
        ("fit data.csv --target kind --out m --method svm --param C=nan", "positive"),
        ("fit data.csv --target kind --out data.csv --force", "is an input"),
        ("fit data.csv --target kind --out m --predictions link.csv --force", "is an input"),
        ("fit data.csv --target kind --out m --predictions m", "two outputs"),
        ("fit data.csv --target kind --out new.csv", "--force"),
        ("fit data.csv --target kind --out absent/m", "does not exist"),
        ("predict new.csv data.csv", "not an sslm model"),
        ("predict m data.csv --out new.csv", "--force"),
        ("predict m data.csv --out out.xls", "not .xls"),
    ],
)
def test_a_mistake_exits_2_with_its_cause_and_writes_nothing(command, cause, folder):
    Path("link.csv").symlink_to("data.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    message = sslm(command, 2).stderr
    assert cause in message and len(message.splitlines()) <= 2
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_tuning_that_would_take_hours_is_refused():
    rows(n_rows=200_000)[0].assign(kind=["a", "b"] * 50 + [""] * 199_900).to_csv("data.csv", index=False)
    assert "--method auto" in sslm(f"{FIT} --method ssvm --tune", 2).stderr


def test_ssvm_sets_its_costs_from_the_rows_unless_told_to_tune():
    def costs(options):
        sslm(f"{FIT} --force --method ssvm {options}")
        return load(Path("model.sslm")).parameters

    assert costs("")["C3"] == 30
    assert costs("--param C3=2")["C3"] == 2
    assert costs("--tune")["C3"] in METHODS["ssvm"].grid["C3"]


def test_text_that_starts_with_an_equals_sign_stays_text():
    table, truth = rows(("=1+1", "@home"))
    table.assign(**{"=note": "=A1"}).to_csv("data.csv", index=False)
    sslm(f"{FIT} {SVM} --predictions filled.xlsx")
    cells = [cell for row in openpyxl.load_workbook("filled.xlsx").active for cell in row]
    assert {"=note", "=A1", "=1+1"} <= {cell.value for cell in cells}
    assert {cell.data_type for cell in cells} == {"s", "n"}
    result = predicted("predict model.sslm data.csv")
    assert result["prediction"].tolist() == [f"'{label}" for label in truth]
    assert set(result["'=note"]) == {"'=A1"} and result["weight"].equals(table["weight"])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text('a1 ,;"\r\n=+-@é\t', max_size=6), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_any_text_is_written_so_that_it_reads_back_and_is_no_formula(texts, separator):
    file = io.BytesIO()
    write_table(file, Path("out.csv"), ["a", "b"], [[pa.array(texts)] * 2], separator)
    _, *read = csv.reader(io.StringIO(file.getvalue().decode(), newline=""), delimiter=separator)
    assert [[cell.removeprefix("'") for cell in row] for row in read] == [[text, text] for text in texts]
    for cell, _ in read:
        assert not cell.lstrip().startswith(("=", "@"))
        assert not (cell.lstrip().startswith(("+", "-")) and "a" in cell)


def test_the_process_predicts_without_scikit_learn_and_ends_quietly_on_a_closed_pipe():
    sslm(f"{FIT} {SVM}")
    rows(n_rows=20_000)[0].to_csv("new.csv", index=False)
    command = [sys.executable, "-X", "importtime", "-m", "sslm", "predict", "model.sslm", "new.csv"]
    with (
        Path("log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        assert process.stdout.readline().endswith(b"prediction,score\n")
        process.stdout.close()
    imported = Path("log").read_text()
    assert " pyarrow" in imported and not any(word in imported for word in (" sklearn", " numba", "Error"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_write_leaves_nothing(number, monkeypatch, folder):
    def interrupted(model, file):
        file.write(b"half")
        os.kill(os.getpid(), number)

    monkeypatch.setattr("sslm.pipeline.saved.save", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    sslm(f"{FIT} {SVM}", 1)
    signal.signal(signal.SIGINT, previous)
    assert sorted(path.name for path in folder.iterdir()) == ["data.csv", "new.csv"]


def test_a_fit_with_given_costs_loads_no_slow_part_of_scikit_learn():
    code = (
        f"import sys; from sslm.cli import main; main('{FIT} {SVM}'.split(), standalone_mode=False); "
        "print({'sklearn.tree', 'sklearn.model_selection', 'scipy.stats'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")
