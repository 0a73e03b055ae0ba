"""AutoClassifier, as users call it."""

import doctest
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_classifiers_classes, check_estimator

from sslm import AutoClassifier
from sslm.datasets import builtin
from sslm.datasets.splits import draw_split
from sslm.errors import InputError
from sslm.estimators import auto
from sslm.features.encoder import encode


def blobs(n_rows=150, n_columns=4, n_classes=2, gap=4.0, seed=0):
    truth = np.arange(n_rows) % n_classes
    X = np.random.default_rng(seed).standard_normal((n_rows, n_columns))
    X[np.arange(n_rows), truth] += gap
    return X, truth


def documents(n_rows, n_words=3000):
    """Sparse rows in which each of two classes leans to its own half of the words."""
    rng, truth = np.random.default_rng(0), np.arange(n_rows) % 2
    words = 2 * (rng.random((n_rows, 30)) ** 3 * n_words // 2).astype(int)
    words += truth[:, None] ^ (rng.random(words.shape) < 0.15)
    rows = np.arange(n_rows).repeat(30)
    return sparse.csr_matrix((np.ones(words.size), (rows, words.ravel())), (n_rows, n_words)), truth


def hidden(truth, n_labeled):
    return np.where(np.arange(len(truth)) < n_labeled, truth, -1)


def splits(name, n_labeled, count, **options):
    for seed in range(count):
        split = draw_split(builtin.load(name), n_labeled, 190, np.random.default_rng(seed), **options)
        yield split, np.pad(split.classes, (0, 190), constant_values=-1)


def test_scikit_learns_checks():
    results = check_estimator(AutoClassifier(), on_fail=None, on_skip=None)
    assert len(results) > 40
    # That check fits the labels -1 and 1, and -1 marks an unlabelled row.
    assert [r["check_name"] for r in results if r["status"] == "failed"] == ["check_classifiers_classes"]
    check_classifiers_classes("AutoClassifier", AutoClassifier(unlabeled=None))


def test_docstring_example():
    failed, attempted = doctest.testmod(auto)
    assert attempted and not failed


@pytest.mark.parametrize(
    ("name", "n_labeled", "share", "most"),
    [
        ("wdbc", 10, None, 0.75),
        ("wdbc", 10, 0.2, 0.8),
        ("ionosphere", 10, None, 0.8),
        ("dna", 10, None, 0.9),
        ("digits_low_high", 100, None, 0.5),
        ("digits10", 30, None, 0.8),
    ],
)
def test_it_beats_supervised_models(name, n_labeled, share, most):
    errors, briers = np.zeros(2), np.zeros(2)
    for split, y in splits(name, n_labeled, 6, test=150, minority_share=share):
        encoder, rows = encode(split.training)
        known, test, truth = rows[:n_labeled], encoder.transform(split.test), split.test_classes
        ours = AutoClassifier().fit(split.training, y).predict_proba(split.test)
        theirs = LogisticRegression().fit(known, split.classes).predict_proba(test)
        baseline = SVC(kernel="linear").fit(known, split.classes).predict(test)
        errors += (ours.argmax(axis=1) != truth).sum(), (baseline != truth).sum()
        briers += [((chances - np.eye(ours.shape[1])[truth]) ** 2).sum() for chances in (ours, theirs)]
    assert errors[0] < most * errors[1]
    assert briers[0] < briers[1]


@pytest.mark.parametrize("n_labeled", [6, 60])
def test_the_seed_decides_the_model(n_labeled):
    X, truth = blobs(gap=2)
    first, again, other = (AutoClassifier(random_state=s).fit(X, hidden(truth, n_labeled)) for s in (1, 1, 2))
    assert np.array_equal(first.predict_proba(X), again.predict_proba(X))
    assert np.array_equal(first.suggest(20), again.suggest(20))
    assert not np.array_equal(first.predict_proba(X), other.predict_proba(X))


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda X: np.c_[X, np.full((len(X), 3), 0.1)], id="constant columns"),
        pytest.param(lambda X: np.tile(X, 3), id="duplicated columns"),
        pytest.param(lambda X: X[np.arange(len(X)) % 6], id="duplicated rows"),
        pytest.param(lambda X: X @ np.random.default_rng(0).standard_normal((4, 400)), id="wide"),
        pytest.param(lambda X: pd.DataFrame(np.where(X > 2, "high", "low")), id="all text"),
        pytest.param(lambda X: np.where(X > 2, "high", "low").tolist(), id="lists of text"),
        pytest.param(lambda X: np.where(np.eye(len(X), 4, -20), np.nan, X), id="missing"),
        pytest.param(lambda X: np.c_[X, np.full(len(X), np.nan)], id="an empty column"),
        pytest.param(lambda X: X * [1e9, 1e-9, 1, 1] + 1e3, id="units"),
        pytest.param(lambda X: np.exp(3 * X), id="long tails"),
        pytest.param(lambda X: X.astype(np.float32), id="float32"),
        pytest.param(lambda X: X[:, :1] * 1.0, id="one column"),
        pytest.param(lambda X: sparse.coo_array(np.where(X > 1, X, 0)), id="sparse"),
    ],
)
@pytest.mark.parametrize("n_labeled", [10, 60])
@pytest.mark.filterwarnings("error")
def test_awkward_tables(change, n_labeled):
    X, truth = blobs()
    table = change(X)
    model = AutoClassifier().fit(table, hidden(truth, n_labeled))
    assert model.score(table, truth) > 0.9
    assert np.array_equal(model.transduction_[n_labeled:], model.predict(table)[n_labeled:])


@pytest.mark.parametrize("n_labeled", [8, 40, 80])
@pytest.mark.parametrize("table", [np.ones((80, 3)), sparse.csr_matrix((80, 900))], ids=["dense", "sparse"])
@pytest.mark.filterwarnings("error")
def test_rows_that_are_all_alike_get_the_commoner_class(table, n_labeled):
    model = AutoClassifier().fit(table, hidden(np.arange(80) % 4 > 0, n_labeled))
    assert model.predict_proba(table)[:, 1] == pytest.approx(0.75, abs=0.2)


@pytest.mark.parametrize("n_labeled", [6, 150])
def test_far_rows_get_probabilities(n_labeled):
    X, truth = blobs()
    model = AutoClassifier().fit(X, hidden(truth, n_labeled))
    chances = model.predict_proba([[1e100, 0, 0, 0], [0, 1e100, 0, 0], [np.nan] * 4])
    assert chances.sum(axis=1) == pytest.approx(1)
    assert chances.argmax(axis=1)[:2].tolist() == [0, 1]


@pytest.mark.parametrize(("n_rows", "n_classes"), [(2, 2), (3, 2), (150, 2), (150, 5), (300, 60)])
def test_one_label_a_class_is_enough(n_rows, n_classes):
    X, truth = blobs(n_rows, n_classes, n_classes, gap=12)
    assert AutoClassifier().fit(X, hidden(truth, n_classes)).score(X, truth) > 0.95


@pytest.mark.parametrize("n_labeled", [200, 2500])
def test_without_unlabelled_rows_it_matches_the_right_model(n_labeled):
    X = np.random.default_rng(0).standard_normal((n_labeled + 1000, 6))
    for truth, rival in (X @ np.arange(6) > 3, SVC(kernel="linear")), (X[:, 0] * X[:, 1] > 0, SVC()):
        ours, theirs = (
            model.fit(X[:n_labeled], truth[:n_labeled]).score(X[n_labeled:], truth[n_labeled:])
            for model in (AutoClassifier(), rival)
        )
        assert ours > theirs - 0.02


def test_wide_sparse_rows_gain_and_stay_sparse(monkeypatch):
    X, truth = documents(700)
    monkeypatch.setattr(sparse.csr_matrix, "toarray", None)
    ours = AutoClassifier().fit(X, hidden(truth, 10)).score(X, truth)
    assert ours > max(0.95, SVC(kernel="linear").fit(X[:10], truth[:10]).score(X, truth))


def test_a_large_table_is_sampled_and_reports_progress():
    X, truth = blobs(25_000)
    y, messages = np.where(np.arange(len(X)) >= len(X) - 10, truth, -1), []
    model = AutoClassifier().fit(pd.DataFrame(X), y, progress=messages.append)
    assert (model.transduction_ == truth).mean() > 0.98
    assert any("of 24,990" in message for message in messages)


def test_labels_may_be_text_and_anywhere():
    X, truth = blobs()
    names = np.array(["no", "yes"], object)[truth]
    y = np.where(np.arange(len(X)) % 15 == 7, names, None)
    y[7] = "no" if y[7] == "yes" else "yes"
    model = AutoClassifier().fit(X, y)
    assert model.transduction_[7] == y[7]
    assert (model.transduction_ == names).mean() > 0.9


def test_suggestions_are_the_unlabelled_rows_once_each():
    X, truth = blobs(gap=2)
    y = np.where(np.arange(len(X)) % 15 == 7, truth, -1)
    model = AutoClassifier().fit(X, y)
    assert sorted(model.suggest(1000)) == np.flatnonzero(y < 0).tolist()
    assert np.array_equal(model.suggest(5), model.suggest(10)[:5])
    assert len(model.suggest(0)) == len(AutoClassifier().fit(X, truth).suggest(3)) == 0
    with pytest.raises(InputError, match="count"):
        model.suggest(-1)


def test_suggestions_beat_random_labels():
    errors = np.zeros(2)
    for split, y in splits("wdbc", 10, 24, test=150):
        truth = np.concatenate([split.classes, split.hidden_classes])
        for at, rows in enumerate([AutoClassifier().fit(split.training, y).suggest(10), np.arange(10, 20)]):
            more = y.copy()
            more[rows] = truth[rows]
            errors[at] += 1 - AutoClassifier().fit(split.training, more).score(split.test, split.test_classes)
    assert errors[0] < errors[1]


@pytest.mark.parametrize("kind", ["csv", "svm"])
def test_a_model_file_predicts_the_same(kind, tmp_path):
    from sklearn.datasets import dump_svmlight_file

    from sslm.features.training import read_training
    from sslm.pipeline import saved as modelfile

    path, file = tmp_path / f"rows.{kind}", io.BytesIO()
    if kind == "csv":
        X, truth = blobs()
        frame = pd.DataFrame(X, columns=list("abcd")).assign(e=np.where(X[:, 0] > 2, "high", "low"))
        frame.assign(y=pd.Series(np.where(truth, "yes", "no")[:60])).to_csv(path, index=False)
    else:
        X, truth = documents(150)
        dump_svmlight_file(X, np.where(np.arange(150) < 60, 2 * truth - 1, 0), str(path), zero_based=False)
    table = read_training(path, **({"target": "y"} if kind == "csv" else {}))
    model = AutoClassifier().fit(table.features, table.classes)
    saved = modelfile.SavedModel("auto", {}, table.class_names, table.layout, model.encoder_, model.model_)
    modelfile.save(saved, file)
    (tmp_path / "model").write_bytes(file.getvalue())
    classes, scores = modelfile.load(tmp_path / "model").predict(table.features)
    assert np.array_equal(classes, model.predict(table.features))
    assert scores == pytest.approx(model.predict_proba(table.features).max(axis=1), abs=1e-12)


def test_predicting_needs_only_numpy():
    code = "import sys, sslm.auto.model; print({'scipy', 'sklearn', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
