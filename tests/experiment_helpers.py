"""Runs `sslm run` for the runner's tests, in this process or in another."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import yaml
from click.testing import CliRunner

import sslm
from sslm.cli import main

TESTS = Path(__file__).parent
PATIENCE_SECONDS = 300


def estimator(name="NearestMean", label="mine", grid=None, takes_unlabeled=False, **params):
    """A config's entry for a class of experiment_estimators."""
    return {
        "name": label,
        "estimator": f"experiment_estimators.{name}",
        "takes_unlabeled": takes_unlabeled,
        "params": {key: str(value) if isinstance(value, Path) else value for key, value in params.items()},
        "grid": grid or {},
    }


def write_config(folder, file="study.yaml", **settings):
    small = {"replications": 4, "tuning": "test", "datasets": ["example1"], "methods": [estimator()]}
    path = folder / file
    path.write_text(yaml.safe_dump(small | settings, sort_keys=False))
    return path


def run(config, out, *options, expect=0):
    jobs = [] if {"--jobs", "--scheduler"} & set(options) else ["--jobs", "1"]
    result = CliRunner().invoke(main, ["run", str(config), "--out", str(out), *jobs, *options])
    assert result.exit_code == expect, result.output
    return result


def environment(*first):
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, [*first, Path(sslm.__file__).parents[1], TESTS]))
    }


@contextmanager
def python(*arguments, **options):
    """A Python process that is ended with the block."""
    options = {"env": environment(), "stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL} | options
    with subprocess.Popen([sys.executable, *map(str, arguments)], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def started(config, out, *arguments, **options):
    return python("-m", "sslm", "run", config, "--out", out, *arguments, **options)


def finish(process, expect=0):
    messages = process.communicate(timeout=PATIENCE_SECONDS)[1]
    assert process.returncode == expect, messages
    assert "Traceback" not in messages, messages
    return messages


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def fits(log):
    """The process of each fit that NearestMean has begun."""
    return [int(line) for line in log.read_text().split()] if log.exists() else []


def csv_bytes(out):
    return [(out / name).read_bytes() for name in ("summary.csv", "replications.csv")]


def summary(out):
    return pd.read_csv(out / "summary.csv")


def replications(out):
    return pd.read_csv(out / "replications.csv")
