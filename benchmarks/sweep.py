"""Time the SVM beside the faster of SVC and LinearSVC on fresh problems: python benchmarks/sweep.py

Problems are drawn from the seed until the time is up: 100 to a million rows, dense or sparse, with any
columns, classes, noise, C and kernel. Each line gives both sides' CPU time on one core, theirs over ours,
and both test errors. The worst lines come first. Every side runs at its own default tolerance.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import itertools
import re
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd
from cells import Cell, Data, draw_cells
from measure import Run, Task, timed
from peer_tsvm import ours_like_svmlin, run_svmlin
from scipy import sparse
from scipy.stats import gmean
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, LinearSVC

from sslm import SVM

TARGET_RATIO, TARGET_MEAN, ERROR_MARGIN = 2, 5, 0.005
COUNTED_SECONDS = 0.005
"""A line counts where the peer takes longer than this."""
# With more rows or a larger C, a linear SVC is slower than LinearSVC, and may take minutes.
_LINEAR_SVC_ROWS_BY_COST = 2000
_TIMING_SECONDS = 0.03
_TSVM_LABELS = 50
_PEER_COMMAND = Path(__file__).with_name("peer_command.py")


class Line(NamedTuple):
    work: str
    peer: str
    ours: Run
    theirs: Run

    @property
    def ratio(self) -> float:
        return self.theirs.seconds / self.ours.seconds

    @property
    def counts(self) -> bool:
        return self.theirs.seconds > COUNTED_SECONDS

    @property
    def errs_more(self) -> bool:
        return self.ours.error > self.theirs.error + ERROR_MARGIN

    def __str__(self) -> str:
        marks = " SLOW" * (self.counts and self.ratio < TARGET_RATIO) + " ERRS" * self.errs_more
        times = f"{1e3 * self.ours.seconds:8.1f} ms  {self.peer:<9}{1e3 * self.theirs.seconds:9.1f} ms"
        errors = f"error {self.ours.error:.3f} v {self.theirs.error:.3f}"
        return f"{self.ratio:6.1f}x  {self.work:<64}{times}  {errors}{marks}"


def estimators(cell: Cell, data: Data) -> Iterator[Line]:
    ours = _fit_and_predict(_our_estimator(cell, data), data, warm_up=True)
    peers = {type(peer).__name__: _fit_and_predict(peer, data) for peer in _peers(cell, data)}
    for step, work in enumerate(("fit", "predict")):
        fastest = min(peers, key=lambda name: peers[name][step].seconds)
        yield Line(f"{work} {cell}", fastest, ours[step], peers[fastest][step])


def _sigma2(data: Data) -> float:
    """A typical row's squared length: the number of columns, if they are standardised."""
    return 1.0 if sparse.issparse(data.rows) else data.rows.shape[1]


def _our_estimator(cell: Cell, data: Data) -> SVM:
    return SVM(C=cell.cost, kernel=cell.kernel, sigma2=_sigma2(data))


def _peers(cell: Cell, data: Data) -> Iterator[Any]:
    if cell.kernel == "gaussian":
        # Its kernel cache gets as much memory as ours may take.
        yield SVC(C=cell.cost, gamma=1 / _sigma2(data), cache_size=800)
        return
    yield LinearSVC(C=cell.cost)
    if cell.n_rows * max(cell.cost, 1) <= _LINEAR_SVC_ROWS_BY_COST:
        yield SVC(C=cell.cost, kernel="linear")


def _fit_and_predict(estimator: Any, data: Data, warm_up: bool = False) -> tuple[Run, Run]:
    fit = partial(estimator.fit, data.rows, data.classes)
    predict = partial(estimator.predict, data.test_rows)
    if warm_up:
        fit().predict(data.test_rows[:10])  # loads the compiled code
    fit_seconds, _ = timed(fit, _TIMING_SECONDS)
    predict_seconds, predicted = timed(predict, _TIMING_SECONDS)
    error = float(np.mean(predicted != data.test_classes))
    return Run(fit_seconds, error), Run(predict_seconds, error)


def tsvm(cell: Cell, data: Data, svmlin: Path) -> Iterator[Line]:
    """SVMlin takes two classes and the linear kernel."""
    labels = 2.0 * data.classes[:_TSVM_LABELS] - 1
    if cell.kernel == "linear" and set(labels) == {-1, 1} and data.classes.max() == 1:
        task = Task(data.rows, labels, data.test_rows, 2.0 * data.test_classes - 1)
        ours = ours_like_svmlin([task], cell.cost)[0]
        yield Line(f"TSVM {cell}", "SVMlin", ours, run_svmlin(svmlin, task, cell.cost))


def commands(cell: Cell, data: Data) -> Iterator[Line]:
    """`sslm fit` and `sslm predict` on CSV files, beside a script of pandas and scikit-learn."""
    if sparse.issparse(data.rows):
        return
    ours = [sys.executable, "-m", "sslm"]
    options = ["--method", "svm", "--kernel", cell.kernel, "--param", f"C={cell.cost}", "--target", "label"]
    theirs = [sys.executable, _PEER_COMMAND]
    with tempfile.TemporaryDirectory() as folder:
        train, test, model, out = (Path(folder, name) for name in ("a.csv", "b.csv", "model", "out.csv"))
        pd.DataFrame(data.rows).add_prefix("x").assign(label=data.classes).to_csv(train, index=False)
        pd.DataFrame(data.test_rows).add_prefix("x").to_csv(test, index=False)

        def runs(fit: list[Any], predict: list[Any]) -> tuple[Run, Run]:
            seconds = _command_seconds(fit), _command_seconds(predict)
            error = float(np.mean(pd.read_csv(out)["prediction"] != data.test_classes))
            return Run(seconds[0], error), Run(seconds[1], error)

        our_fit = [*ours, "fit", train, "--out", model, "--force", *options]
        _command_seconds(our_fit)  # compiles what this problem needs
        our_runs = runs(our_fit, [*ours, "predict", model, test, "--out", out])
        their_runs = runs(
            [*theirs, "fit", train, model, cell.kernel, cell.cost], [*theirs, "predict", test, model, out]
        )
    for work, mine, other in zip(("fit", "predict"), our_runs, their_runs, strict=True):
        yield Line(f"sslm {work} {cell}", "script", mine, other)


def _command_seconds(command: list[Any]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def summary(lines: list[Line]) -> Iterator[str]:
    for work in dict.fromkeys(re.split(" linear| gaussian", line.work)[0] for line in lines):
        counted = [line for line in lines if line.counts and line.work.startswith(work)]
        if counted:
            ratios = np.array([line.ratio for line in counted])
            gaps = np.array([line.ours.error - line.theirs.error for line in counted])
            yield (
                f"{work}: {len(counted)} lines count; {np.sum(ratios < TARGET_RATIO)} under {TARGET_RATIO}x; "
                f"geometric mean {gmean(ratios):.1f}x (target {TARGET_MEAN}x); error {gaps.mean():+.4f}: "
                f"{np.sum(gaps > ERROR_MARGIN)} over {ERROR_MARGIN}, {np.sum(-gaps > ERROR_MARGIN)} under"
            )


@click.command(help=__doc__)
@click.option("--seed", default=0, show_default=True)
@click.option("--seconds", default=40.0, show_default=True, help="Start no problem after this long.")
@click.option("--longest", default=3.0, show_default=True, help="Skip problems that may take a peer longer.")
@click.option("--only", default="", help='A pattern for the problems, such as "linear sparse.*C=1$".')
@click.option("--file", "files", multiple=True, metavar="CSV:TARGET", help="Draw the rows from these files.")
@click.option("--commands", "with_commands", is_flag=True, help="Time the commands, not the estimators.")
@click.option("--svmlin", type=click.Path(exists=True, path_type=Path), help="Time the TSVM beside this too.")
def main(
    seed: int,
    seconds: float,
    longest: float,
    only: str,
    files: tuple[str, ...],
    with_commands: bool,
    svmlin: Path | None,
) -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)  # LinearSVC's, which stops at 1,000 iterations
    deadline = time.monotonic() + seconds
    lines: list[Line] = []
    for cell in itertools.takewhile(lambda _: time.monotonic() < deadline, draw_cells(seed, files)):
        if cell.peer_seconds <= longest and re.search(only, str(cell)):
            click.echo(cell, err=True)
            data = cell.data()
            lines += (commands if with_commands else estimators)(cell, data)
            lines += tsvm(cell, data, svmlin) if svmlin else []
    for line in [*sorted(lines, key=lambda line: (not line.counts, line.ratio)), *summary(lines)]:
        click.echo(line)


if __name__ == "__main__":
    main()
