"""Time every estimator's fit and predict, at its defaults, at one size and at ten times it.

python benchmarks/estimators.py
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from measure import jittered_spambase, timed
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from sslm import ESPSI, SPSI, SSVM, SVM, TSVM, AutoClassifier, GESearch, GraphClassifier

LABELED, PREDICTED = 20, 10_000


def lines() -> Iterator[str]:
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
    with threadpool_limits(1):
        for line in lines():
            print(line, flush=True)
