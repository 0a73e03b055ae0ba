"""What a worker does with a task."""

from __future__ import annotations

import os
import traceback
import warnings

from threadpoolctl import threadpool_limits

from sslm.experiments import ONE_THREAD
from sslm.experiments.draws import batches
from sslm.experiments.moments import Tally
from sslm.experiments.plan import Plan
from sslm.experiments.records import Outcome, Task


def use_one_thread() -> None:
    """Limit the numerical libraries that are loaded, and those that will be."""
    os.environ.update(ONE_THREAD)
    threadpool_limits(1)


def run(plan: Plan, task: Task) -> Outcome:
    """Draw the task's rows once and run each of its cells; one cell's failure does not stop the next."""
    outcome = Outcome(task.replication, {}, {}, {})
    tallies = {cell: Tally() for cell in task.cells}
    for batch in batches(plan.cells[task.cells[0]].case, plan.config.seed, task.replication):
        for cell in list(tallies):
            with warnings.catch_warnings(record=True) as caught:
                try:
                    for record in plan.cells[cell].learner.run_batch(batch):
                        tallies[cell].add(record)
                except (Exception, SystemExit) as error:
                    outcome.failures[cell] = _describe(error)
                    del tallies[cell]
            if caught:
                outcome.warnings.setdefault(cell, " ".join(str(caught[0].message).split()))
    outcome.records.update({cell: tally.as_record() for cell, tally in tallies.items()})
    return outcome


def _describe(error: BaseException) -> str:
    if os.environ.get("SSLM_TRACEBACK"):
        return "".join(traceback.format_exception(error))
    return f"{type(error).__name__}: {' '.join(str(error).split())}"
