"""The life of a worker process: it runs the tasks that it is sent, and never outlives its parent."""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

from sslm.experiments import evaluate
from sslm.experiments.clock import Activity
from sslm.experiments.plan import Plan

_PR_SET_PDEATHSIG = 1  # see prctl(2)


def serve(plan: Plan, pipe: Connection, activity: Activity) -> None:
    """Answer each task with its outcomes. Between them come True and False, as compiling starts and ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the client acts on it
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _die_with_parent()
    sys.stdout = sys.stderr  # standard output is for results, not for an estimator's chatter
    evaluate.prepare_process()
    activity.pause_for_numba(pipe.send)
    with suppress(EOFError, ConnectionError):
        while True:
            for outcome in evaluate.outcomes(plan, pipe.recv(), activity):
                pipe.send(outcome)


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    if sys.platform == "linux":
        # The kernel's signal also ends compiled code, which would keep a watching thread from running.
        prctl = ctypes.CDLL(None).prctl
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        os.register_at_fork(after_in_child=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL))
        if os.getppid() != parent.pid:  # it died before we could ask
            os._exit(1)
        return

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
