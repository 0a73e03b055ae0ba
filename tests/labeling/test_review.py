import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.linear_model import Ridge

from sslm.labeling.estimate import estimate_error
from sslm.labeling.leaning import leading_names
from sslm.labeling.queries import make_queue
from sslm.labeling.review import cross_validated, review


@pytest.mark.parametrize(("n_wrong", "size"), [(3, 20), (10, 50), (10, 200)])
def test_with_equal_doubts_the_interval_is_nearly_jeffreys(n_wrong, size):
    _, interval = estimate_error(np.arange(size) < n_wrong, np.zeros(size), np.ones(size), np.zeros(100_000))
    expected = stats.beta(n_wrong + 0.5, size - n_wrong + 0.5).interval(0.9)
    np.testing.assert_allclose(interval, expected, atol=0.012)


def test_the_interval_holds_the_error_of_what_is_left_when_the_hard_rows_are_gone():
    rng, held = np.random.default_rng(0), []
    for _ in range(60):
        doubts = 0.5 * rng.random(600) ** 3
        wrong = rng.random(600) < doubts
        left = 50 + np.argsort(doubts[50:])[:-120]
        _, (low, high) = estimate_error(wrong[:50], doubts[:50], np.ones(50), doubts[left])
        held.append(low <= wrong[left].mean() <= high)
    assert np.mean(held) >= 0.85


def reviewed(classes, own_probabilities, **options):
    """A review of two classes, with 100 unlabelled rows."""
    held_out = np.abs(np.eye(2)[classes] - (1 - np.array(own_probabilities))[:, None])
    predicted = np.concatenate([classes, np.resize(held_out.argmax(axis=1), 100)])
    classes = np.concatenate([classes, np.full(100, -1)])
    return review(
        classes,
        predicted,
        np.resize([0.05, 0.15], len(classes)),
        held_out,
        lambda rows: rows[:, None] / 50,
        0,
        **options,
    )


def test_picked_labels_are_no_part_of_the_estimate():
    own = [0.9] * 30 + [0.45] * 30
    picked = np.arange(160) >= 30
    report = reviewed([0, 0, 1] * 20, own, picked=picked).report(["a", "b"])
    assert report.error < 0.05 and report.sample_size == 30 and report.recall == {"a": 1, "b": 1}
    assert not report.suspects
    assert reviewed([0, 0, 1] * 20, own, picked=np.arange(160) >= 14).report(["a", "b"]).error is None


def test_the_commonest_class_is_judged_by_the_labels_though_the_predictions_lean():
    report = reviewed([0, 0, 0, 1] * 25, [0.9, 0.9, 0.1, 0.9] * 25).report(["a", "b"])
    assert report.commonest_class_error == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize(
    ("lone", "is_slip"), [("Dgo 1", False), ("Dgo", True), ("dogs", True), ("Fox", False)]
)
def test_a_lone_label_is_suspect_only_if_it_is_nearly_another(lone, is_slip):
    suspects = reviewed([0, 0, 0, 1], [0.9, 0.9, 0.9, np.nan]).report(["Dog", lone]).suspects
    assert suspects == ((3, lone, "Dog", None),) * is_slip


def test_given_labels_that_are_plainly_not_random():
    hard, easy = (
        reviewed([0, 1] * 20, own * 10).report(["a", "b"]) for own in ([0.6, 0.6, 0.6, 0.4], [0.99] * 4)
    )
    assert (hard.skew, hard.error_interval[0], easy.skew, easy.error) == ("hard", 0, "easy", None)


def test_known_class_shares_weigh_the_sample():
    one = reviewed([0, 1] * 50, [0.9, 0.1] * 50, class_shares=np.array([0.9, 0.1]))
    assert one.report(["a", "b"]).error == pytest.approx(0.1, abs=0.02)


def test_suspects_come_worst_first_and_need_a_known_class():
    suspects = reviewed([0, 0, 0, 0, 1, 1], [0.9, 0.25, 0.1, 0.4, 0.1, 0.9]).report(["a", "b"]).suspects
    assert [suspect[:3] for suspect in suspects] == [(2, "a", "b"), (1, "a", "b")]


def test_cross_validation_hides_each_tested_label_once():
    classes = np.array([0, 1] * 10 + [-1] * 5)
    held_out = cross_validated(lambda hidden: np.where(hidden < 0, 1, hidden), classes, np.arange(25) < 18, 0)
    assert (held_out[:18] == [0, 1]).all() and np.isnan(held_out[18:]).all()


def clusters(sizes):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return groups, 0.7 * np.eye(len(sizes))[groups] + rng.normal(0, 0.03, (len(groups), len(sizes)))


def test_the_first_rows_cover_the_clusters():
    groups, points = clusters([1500, 300, 100, 50, 50])
    rows = make_queue(points.__getitem__, np.full(len(groups), -1), None, 0).first(5)
    assert sorted(groups[rows]) == [0, 1, 2, 3, 4]


def test_a_rare_class_is_found_though_the_model_is_sure_of_it():
    groups, points = clusters([1000, 1000, 10])
    classes = np.where((np.arange(len(groups)) % 100 == 50), groups, -1)
    assert 2 in groups[make_queue(points.__getitem__, classes, np.where(groups == 2, 0, 0.2), 0).first(10)]


def test_a_batch_repeats_no_row_nor_one_that_is_labelled_or_listed():
    points = np.repeat(np.random.default_rng(0).random((12, 3)), 4, axis=0)
    classes = np.array([0, -1, -1, -1, 1] + [-1] * 43)
    rows, drawn = make_queue(points.__getitem__, classes, np.full(48, 0.3), 0, np.array([8])).batch(20, 3)
    assert sorted(rows // 4) == list(range(3, 12)) and drawn.sum() == 3


def test_the_leading_column_is_the_one_that_decides():
    matrix = np.random.default_rng(0).normal(size=(300, 4))
    matrix[:, 3] = matrix[:, 3] > 0
    names = ["noise", "size", "more noise", "plan = a"]
    assert leading_names(matrix, names, (matrix[:, 1] > 0).astype(int), 2) == [["low size"], ["high size"]]
    assert leading_names(matrix, names, matrix[:, 3].astype(int), 2)[1] == ["plan = a"]
    assert leading_names(matrix[:, :0], [], matrix[:, 3].astype(int), 2) == [[], []]


@pytest.mark.parametrize("n_columns", [30, 200])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_columns_are_ranked_by_pratts_measure_whatever_their_form_and_number(n_columns, form):
    random = np.random.default_rng(0)
    matrix = random.exponential(size=(80, n_columns)) * (random.random((80, n_columns)) < 0.08)
    predicted = (matrix @ random.normal(size=n_columns) > 0).astype(int)
    scaled = (matrix - matrix.mean(axis=0)) / np.sqrt(matrix.std(axis=0) + 1e-20)
    weights = Ridge(alpha=(scaled**2).sum(axis=1).mean()).fit(scaled, predicted).coef_
    expected = np.argsort(-weights * (predicted @ scaled))[:5]
    found = leading_names(form(matrix), list(map(str, range(n_columns))), predicted, 2)[1]
    assert [int(name.split()[1]) for name in found] == expected.tolist()
