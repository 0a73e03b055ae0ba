"""The same answers whatever the state of the compile cache, and with no compiler at all."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from solver_samples import KERNELS, blobs, fit

from sslm.registry import METHODS
from sslm.solvers import compile_cache, postponing
from sslm.solvers.compiling import lean, uncompiled
from sslm.solvers.postponing import Postponement
from sslm.solvers.qp import program

POINTS = {
    "svm": {"C": 1},
    "tsvm": {"C": 1, "C_unlabeled": 0.1},
    "ssvm": {"C1": 1, "C2": 0.1, "C3": 10},
    "spsi": {"C1": 10, "C2": 1, "C3": 1},
}


def double(number):
    return 2 * number


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(compile_cache, "own_folder", lambda: tmp_path)
    return tmp_path


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("share_kept", [0, 0.5])
def test_a_truncated_cache_file_is_replaced(cache, pattern, share_kept):
    assert not lean(double).is_compiled()
    lean(double)(1)
    (path,) = cache.rglob(pattern)
    os.truncate(path, int(share_kept * path.stat().st_size))
    assert lean(double)(2) == 4
    later = lean(double)
    assert later.is_compiled() and later(3) == 6
    assert later.dispatcher.stats.cache_hits


def test_a_full_disk_does_not_stop_a_call(cache, monkeypatch):
    def refuse(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "replace", refuse)
    function = lean(double)
    assert (function(1), function(1.5)) == (2, 3.0)
    assert not list(cache.rglob("*.nb?"))


def test_an_unreadable_cache_does_not_stop_a_call(cache):
    lean(double)(1)
    (index,) = cache.rglob("*.nbi")
    index.unlink()
    index.mkdir()
    assert lean(double)(2) == 4


def test_no_other_folder_stands_in_for_an_unwritable_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(compile_cache, "own_folder", lambda: tmp_path / "file" / "cache")
    function = lean(double)
    assert function(1) == 2
    assert function.dispatcher.stats.cache_path is None


def test_every_edit_and_move_changes_the_key(tmp_path):
    (tmp_path / "inner").mkdir()
    first, second = tmp_path / "a.py", tmp_path / "b.py"
    changes = [
        lambda: (first.write_text("x = 1\n"), second.write_text("y = 2\n")),
        lambda: first.write_text("x = 2\n"),
        lambda: (first.write_text("x = 2\ny = 2\n"), second.write_text("")),
        lambda: second.rename(tmp_path / "inner" / "b.py"),
    ]
    keys = set()
    for change in changes:
        change()
        keys.add(compile_cache.source_key(tmp_path))
    assert len(keys) == len(changes)


def test_only_our_own_oldest_folders_are_deleted(tmp_path):
    ours = [f"{number:016x}" for number in range(compile_cache.FOLDERS_KEPT + 2)]
    for age, name in enumerate([*ours, "not ours"]):
        (tmp_path / name).mkdir()
        os.utime(tmp_path / name, (1000 - age, 1000 - age))
    compile_cache.prune(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {*ours[:-2], "not ours"}


def test_a_first_small_fit_compiles_no_solver_and_gives_the_same_answer(tmp_path):
    code = f"""
import json
from solver_samples import KERNELS, blobs, fit
fits = [fit(name, *blobs(0), point, kernel=kernel) for name, point in {POINTS}.items() for kernel in KERNELS]
print(json.dumps([each.training_scores.tolist() for each in fits]))
"""
    environment = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(Path(__file__).parents[1])}
    cold = subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment)
    assert not list(tmp_path.rglob("*advance*"))
    program.never_postpone_compiling()
    warm = [
        fit(name, *blobs(0), point, kernel=kernel) for name, point in POINTS.items() for kernel in KERNELS
    ]
    np.testing.assert_allclose(json.loads(cold), [each.training_scores for each in warm], atol=1e-9)


def test_machine_code_takes_over_in_the_middle_of_a_fit(monkeypatch):
    rows, labels = blobs(1)
    program.never_postpone_compiling()
    expected = fit("tsvm", rows, labels, POINTS["tsvm"]).training_scores
    postponement = Postponement(program._ADVANCE)
    monkeypatch.setattr(program, "_POSTPONEMENT", postponement)
    monkeypatch.setattr(program._ADVANCE, "is_compiled", lambda: False)
    monkeypatch.setattr(postponing, "_SECONDS_IN_A_PROCESS", 1e-9)  # so, after the first QP
    monkeypatch.setattr(postponing, "_SECONDS_IN_ALL_PROCESSES", np.inf)  # whatever other processes spent
    assert postponement.holds()
    np.testing.assert_allclose(fit("tsvm", rows, labels, POINTS["tsvm"]).training_scores, expected, atol=1e-9)
    assert not postponement.holds()


@pytest.mark.parametrize(("method", "grid"), [("tsvm", {"C": [0.1, 1]}), ("ssvm", {"C3": [1, 10]})])
def test_a_grid_does_not_wait_to_compile(monkeypatch, method, grid):
    monkeypatch.setattr(program._POSTPONEMENT, "holds", lambda: True)
    with mock.patch.object(program, "linked", wraps=program.linked) as entering_machine_code:
        fit(method, *blobs(0), POINTS[method])
        entering_machine_code.assert_not_called()
        fit(method, *blobs(0), POINTS[method] | grid)
        entering_machine_code.assert_called()


def test_time_lost_in_many_processes_ends_the_postponement(cache, monkeypatch):
    monkeypatch.setattr(postponing.time, "thread_time", itertools.count(step=4).__next__)
    processes = 0
    while (postponement := Postponement(lean(double))).holds() and processes < 10:
        assert postponement.call(1) == 2
        processes += 1
    assert processes == 4


@pytest.mark.parametrize(
    ("method", "n_labeled", "n_unlabeled", "settings"),
    [
        ("ssvm", 8, 32, {"strategy": "scalable"}),
        ("svm", 40, 0, {"strategy": "scalable", "kernel": "gaussian"}),
        ("svm", 150, 0, {"kernel": "gaussian"}),
        ("graph", 8, 32, {}),
        ("graph", 8, 32, {"strategy": "scalable"}),
    ],
)
def test_the_other_solvers_run_as_python_too(method, n_labeled, n_unlabeled, settings):
    arguments = method, *blobs(0, n_labeled, n_unlabeled), dict.fromkeys(METHODS[method].grid, 1)
    with uncompiled():
        as_python = fit(*arguments, **settings).training_scores
    np.testing.assert_allclose(as_python, fit(*arguments, **settings).training_scores, atol=1e-6)


@pytest.mark.parametrize("seed", [87, 179, 299])
def test_rounding_does_not_pick_the_side_of_a_row_on_the_boundary(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    rows, labels = blobs(seed, rng.integers(4, 20), rng.integers(10, 60), rng.integers(1, 8))
    point = {name: 10.0 ** rng.integers(-2, 3) for name in ("C1", "C2", "C3")}
    scores = []
    for postponed in True, False:
        monkeypatch.setattr(program._POSTPONEMENT, "holds", mock.Mock(return_value=postponed))
        scores.append([fit("spsi", rows.round(), labels, point, kernel=k).training_scores for k in KERNELS])
    np.testing.assert_allclose(*scores, atol=1e-9)
