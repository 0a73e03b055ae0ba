"""What a run spends beside fitting, in CPU time on one core: python benchmarks/scoring.py [REPLICATIONS]

For each data set of Table 2: the whole replication, what all the further metrics add to it, and what
scikit-learn's functions for them would add. Then one SSVM grid, with its drawing, encoding and scoring.
"""

import sys
import time
from unittest import mock

import numpy as np
from sklearn import metrics

from sslm.experiments import evaluate
from sslm.experiments.config.loading import load
from sslm.experiments.metrics import Predictions
from sslm.experiments.plan import Plan, make_plan
from sslm.experiments.records import Task
from sslm.runfolder import METRICS

ALL_METRICS = f"metrics=[{', '.join(METRICS)}]"
TARGET = 0.1
TRIES = 3


def plan_of(config: str, replications: int, *settings: str) -> Plan:
    return make_plan(load(config, (f"replications={replications}", *settings)))


def milliseconds(*plans: Plan) -> np.ndarray:
    """For each plan, a replication's mean time in all and in fitting. The best of the tries counts."""
    times = np.zeros((TRIES, plans[0].config.replications, len(plans), 2))
    for attempt, number, which in np.ndindex(times.shape[:3]):
        start = time.process_time()
        (outcome,) = evaluate.run(plans[which], Task(number, tuple(plans[which].cells_of(0))))
        assert not outcome.failures, outcome.failures
        fitting = sum(record.seconds for record in outcome.records.values())
        times[attempt, number, which] = time.process_time() - start, fitting
    return 1000 * times.min(axis=0).mean(axis=0)


def measure_with_scikit_learn(predictions: Predictions, _: object) -> dict[str, float]:
    truth, classes = predictions.truth, predictions.classes
    assert predictions.scores is not None
    return {
        "balanced_error": 1 - metrics.balanced_accuracy_score(truth, classes),
        "f1": metrics.f1_score(truth, classes),
        "auc": metrics.roc_auc_score(truth, predictions.scores[:, -1]),
    }


def main(replications: int = 3) -> None:
    totals = np.zeros(3)
    for name in ("wbc", "mushroom", "spambase"):
        given = "table2", replications, f"datasets=[{name}]"
        plain, ours = milliseconds(plan_of(*given), plan_of(*given, ALL_METRICS))[:, 0]
        with mock.patch.object(Predictions, "measure", measure_with_scikit_learn):
            theirs = milliseconds(plan_of(*given, ALL_METRICS))[0, 0]
        totals += plain, ours, theirs
        print(
            f"{name}: {plain:.0f} ms; metrics {ours / plain - 1:+.1%}, scikit-learn {theirs / plain - 1:+.0%}"
        )
    added = totals[1] / totals[0] - 1
    print(
        f"Table 2: metrics {added:+.1%} (target under {TARGET:.0%}: {'met' if added < TARGET else 'MISSED'})"
    )
    for config in ("table2", "table3"):
        for name in ("wbc", "mushroom"):
            for kernel in ("linear", "gaussian"):
                settings = f"datasets=[{name}]", "methods=[ssvm]", f"kernels={kernel}"
                whole, fitting = milliseconds(plan_of(config, replications, *settings))[0]
                print(
                    f"{config}, {kernel} SSVM on {name}: {fitting:.1f} ms fitting + {whole - fitting:.1f} ms"
                )


if __name__ == "__main__":
    evaluate.prepare_process()
    with mock.patch.object(time, "perf_counter", time.process_time):  # for the runner's own stopwatch
        main(*map(int, sys.argv[1:]))
