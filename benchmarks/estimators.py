"""Time the estimators as users call them, each at its defaults.

    python benchmarks/estimators.py [svc] [others]

`svc` sets SVM.fit beside scikit-learn's SVC, which stops at a tolerance a thousand times as loose.
`others` times every estimator's fit and predict at one size and at ten times it. Times are CPU times.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
from measure import Comparison, Run, Task, builtin_task, jittered_spambase, timed
from sklearn.base import BaseEstimator, clone
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from sslm import ESPSI, SPSI, SSVM, SVM, TSVM, AutoClassifier, GESearch, GraphClassifier

DATA = {
    "example2": partial(builtin_task, "example2"),
    "satellite": partial(builtin_task, "satellite"),
    "spambase with noise": jittered_spambase,
}
LABELED, PREDICTED = 20, 10_000


def against_svc() -> Iterator[str]:
    for kernel, their_kernel in ("linear", "linear"), ("gaussian", "rbf"):
        for name, draw in DATA.items():
            for size in 200, 1000, 5000:
                task = draw(size, 0, 0)
                ours, theirs = _run(SVM(kernel=kernel), task), _run(SVC(kernel=their_kernel), task)
                yield str(Comparison(f"{kernel} SVM.fit, {name} {size}", "SVC", 1, [ours], [theirs]))


def _run(estimator: BaseEstimator, task: Task) -> Run:
    fit = partial(estimator.fit, task.features, task.labels > 0)
    if isinstance(estimator, SVM):
        fit()  # loads the compiled code
    return Run(timed(fit)[0], task.error(estimator.decision_function(task.test_features)))


def others() -> Iterator[str]:
    kernels = "linear", "gaussian"
    margin = [method(kernel=kernel) for method in (SVM, TSVM, SSVM, SPSI, ESPSI) for kernel in kernels]
    tasks = [jittered_spambase(LABELED, size - LABELED, 0) for size in (500, 5000)]
    new_rows = jittered_spambase(PREDICTED, 0, 1).features
    yield f"{LABELED} labels, 57 columns; predicting {PREDICTED:,} rows"
    for estimator in [*margin, GraphClassifier(), GESearch(SSVM()), AutoClassifier()]:
        line = f"{estimator!r:<28}"
        for task in tasks:
            y = np.full(len(task.features), -1)
            y[:LABELED] = task.labels > 0
            fit = partial(clone(estimator).fit, task.features, y)
            seconds, model = timed(fit)
            if task is tasks[0] or seconds < 3:  # The first call may have loaded compiled code.
                seconds = timed(fit)[0]
            predicting = timed(partial(model.predict, new_rows))[0]
            error = task.error(model.decision_function(task.test_features))
            line += (
                f" | {len(y):,} rows: fit {seconds:7.4f} s, predict {predicting:6.4f} s, error {error:.3f}"
            )
        yield line


if __name__ == "__main__":
    parts = {"svc": against_svc, "others": others}
    with threadpool_limits(1):
        for part in sys.argv[1:] or parts:
            for line in parts[part]():
                print(line, flush=True)
