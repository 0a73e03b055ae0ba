"""What a worker does with a task."""

import multiprocessing
import os
import traceback
import warnings
from collections.abc import Iterator

from threadpoolctl import threadpool_limits

from sslm.experiments import ONE_THREAD
from sslm.experiments.cases import Group
from sslm.experiments.clock import Activity
from sslm.experiments.estimator_learners import EstimatorLearner
from sslm.experiments.learners import Learner
from sslm.experiments.moments import Tally
from sslm.experiments.plan import Plan
from sslm.experiments.records import Outcome, Task


def prepare_process() -> None:
    """Make this process round as any other worker does: one thread, and compiled code from the first fit."""
    from sslm.solvers.qp.program import never_postpone_compiling  # Only workers need numba.

    never_postpone_compiling()
    os.environ.update(ONE_THREAD)
    threadpool_limits(1)
    # Workers are daemons, Dask's too, and those may start no processes, as a user's estimator may want to.
    multiprocessing.current_process().daemon = False


def run(plan: Plan, task: Task) -> list[Outcome]:
    return list(outcomes(plan, task, Activity()))


def outcomes(plan: Plan, task: Task, activity: Activity) -> Iterator[Outcome]:
    """Draw the task's rows once and run each of its cells; one cell's failure does not stop the next.

    What is finished is handed over before any fit that may be stopped for taking too long.
    """
    case = plan.cells[task.cells[0]].case
    numbers = case.blocks.rest_from(task.replication)
    outcome = Outcome(task.replication)
    tallies = {cell: Tally() for cell in task.cells}
    for start in range(0, len(numbers), case.group_size):
        group = Group(case, plan.config.seed, numbers[start : start + case.group_size])
        for cell in list(tallies):
            learner = plan.cells[cell].learner
            if learner.timeout and outcome.cells:
                yield outcome
                outcome = Outcome(task.replication)
            with warnings.catch_warnings(record=True) as caught:
                failure = _add_group(learner, group, tallies[cell], activity, cell)
            if caught:
                outcome.warnings.setdefault(cell, " ".join(str(caught[0].message).split()))
            if failure:
                outcome.failures[cell] = failure
                del tallies[cell]
            elif group.numbers.stop == numbers.stop:
                outcome.records[cell] = tallies.pop(cell).as_record()
                if isinstance(learner, EstimatorLearner):
                    outcome.code_used[cell] = learner.code.used
        if not tallies:
            break
    outcome.ends_task = True
    yield outcome


def _add_group(learner: Learner, group: Group, tally: Tally, activity: Activity, cell: int) -> str | None:
    """Run a learner and add up its records. Return the message of its failure, if any."""
    try:
        learner.load()
        activity.begin(cell, group.numbers.start)
        for record in learner.run_group(group):
            tally.add(record)
            activity.begin(cell, group.numbers.start)  # a time limit is for each replication
    except (Exception, SystemExit) as error:
        if os.environ.get("SSLM_TRACEBACK"):
            return "".join(traceback.format_exception(error))
        return f"{type(error).__name__}: {' '.join(str(error).split())}"
    finally:
        activity.end()
    return None
