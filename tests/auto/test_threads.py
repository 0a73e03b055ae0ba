"""Trees that grow side by side are those that grow in turn."""

import threading
from unittest import mock

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from sslm.auto import threads, trees
from sslm.auto.geometry import one_hot


def grow(expert, progress=lambda message: None):
    rng = np.random.default_rng(0)
    points = rng.standard_normal((300, 12))
    targets = one_hot(points[:, :3].argmax(axis=1), 3)
    fitted = expert(points, targets, rng, progress)
    return np.vstack([fitted.held_out, fitted.part.scores(rng.standard_normal((100, 12)))])


def use_four_threads(monkeypatch):
    monkeypatch.setattr(trees, "_LEAST_THREADED_VALUES", 0)
    monkeypatch.setattr(threads, "threadpool_info", lambda: [{"num_threads": 4}])


@pytest.mark.parametrize("expert", [trees.forest, trees.boosting])
def test_threads_change_no_bit(monkeypatch, expert):
    in_turn = grow(expert)
    use_four_threads(monkeypatch)
    np.testing.assert_array_equal(grow(expert), in_turn)


@pytest.mark.parametrize("expert", [trees.forest, trees.boosting])
def test_ctrl_c_stops_the_trees_and_leaves_no_thread(monkeypatch, expert):
    use_four_threads(monkeypatch)
    growers, grow_tree = [], trees._grow

    def noting_the_thread(*arguments):
        growers.append(threading.current_thread())
        return grow_tree(*arguments)

    monkeypatch.setattr(trees, "_grow", noting_the_thread)
    with pytest.raises(KeyboardInterrupt):
        grow(expert, mock.Mock(side_effect=[None, KeyboardInterrupt]))
    assert 0 < len(growers) < 16
    assert not any(thread.is_alive() for thread in growers)


def threads_used():
    with threads.parallel_map(is_worthwhile=True) as each:
        return set(each(lambda _: threading.current_thread(), range(8)))


def test_a_limit_on_blas_threads_holds_for_the_trees(monkeypatch):
    with threadpool_limits(1):
        assert threads_used() == {threading.current_thread()}
    use_four_threads(monkeypatch)
    assert threading.current_thread() not in threads_used()
