"""What a worker does with a task."""

from __future__ import annotations

import os
import traceback
import warnings

from threadpoolctl import threadpool_limits

from sslm.experiments import ONE_THREAD
from sslm.experiments.learners import Replication
from sslm.experiments.plan import Plan
from sslm.experiments.records import Outcome, Task


def use_one_thread() -> None:
    """Limit the numerical libraries that are loaded, and those that will be."""
    os.environ.update(ONE_THREAD)
    threadpool_limits(1)


def run(plan: Plan, task: Task) -> Outcome:
    """Draw the task's rows once and run each of its cells; one cell's failure does not stop the next."""
    case = plan.cells[task.cells[0]].case
    try:
        replication = Replication(case, *case.draw(plan.config.seed, task.replication))
    except Exception as error:
        return Outcome.failed(task, _describe(error))
    outcome = Outcome(task.replication, {}, {}, {})
    for cell in task.cells:
        with warnings.catch_warnings(record=True) as caught:
            try:
                outcome.records[cell] = plan.cells[cell].learner.run(replication)
            except (Exception, SystemExit) as error:
                outcome.failures[cell] = _describe(error)
        if caught:
            outcome.warnings[cell] = " ".join(str(caught[0].message).split())
    return outcome


def _describe(error: BaseException) -> str:
    if os.environ.get("SSLM_TRACEBACK"):
        return "".join(traceback.format_exception(error))
    return f"{type(error).__name__}: {' '.join(str(error).split())}"
