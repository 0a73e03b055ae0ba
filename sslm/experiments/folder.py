"""Writes a run's folder without ever losing what it held."""

import codecs
import errno
import itertools
import json
import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self, TextIO, cast

from sslm import runfolder
from sslm.errors import InputError
from sslm.experiments import provenance
from sslm.experiments.journal import Journal
from sslm.experiments.plan import Plan
from sslm.experiments.summary import Results
from sslm.files.outputs import atomic

JOURNAL = "journal.sqlite"
EARLIER = "earlier"
_FILES = (runfolder.CONFIG, runfolder.SUMMARY, runfolder.REPLICATIONS, runfolder.TIMES, runfolder.RECORD)


class Folder:
    """A run's folder, locked for as long as this is open.

    The journal notes the checksums of the files that were written and the cells that they show. Files
    are replaced only if they are those, and the new plan shows all that they did. Otherwise they move to
    earlier/1, earlier/2 and so on.
    """

    def __init__(self, path: Path, plan: Plan, config_text: str, say: Callable[[str], None]) -> None:
        self.path, self.plan, self.config_text, self.say = path, plan, config_text, say
        self._refuse_strangers()
        path.mkdir(parents=True, exist_ok=True)
        # SQLite would open a read-only journal, and later report just an I/O error.
        if not all(os.access(each, os.W_OK) for each in (path, path / JOURNAL) if each.exists()):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        self.journal = Journal(path / JOURNAL, plan.keys)
        for partial in path.glob(".sslm-*.partial"):  # left by a run that was killed
            partial.unlink()
        self._cells = {
            provenance.digest([cell.columns, key, cell.case.block]): cell.case.replications
            for cell, key in zip(plan.cells, plan.keys, strict=True)
        }
        self._opened = time.monotonic()
        self._earlier_times = self.journal.recall("times", {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.journal.close()

    def forget(self, cells: Collection[int]) -> None:
        """Drop these cells' records. The files that show them are then kept, as earlier results."""
        if cells:
            self.journal.note("written", {})
            self.journal.forget(cells)

    def _present(self) -> list[Path]:
        return [self.path / name for name in _FILES if os.path.lexists(self.path / name)]

    def _refuse_strangers(self) -> None:
        if not (present := self._present()):
            return
        try:
            runfolder.read_run(self.path)
        except InputError as error:
            if not (self.path / JOURNAL).exists():
                names = ", ".join(path.name for path in present)
                raise InputError(f"Refusing to write over {names}: {error}. Choose another --out.") from error

    def _keep_earlier_results(self) -> None:
        """Move aside what the coming writes would not reproduce."""
        present, written = self._present(), self.journal.recall("written", {})
        shown = self.journal.recall("shown", {})
        ours = all(
            path.is_file() and provenance.checksum_of_file(path) in written.get(path.name, ())
            for path in present
        )
        covered = all(cell in self._cells and count <= self._cells[cell] for cell, count in shown.items())
        if ours and (covered or not present):
            return
        places = (self.path / EARLIER / str(number) for number in itertools.count(1))
        place = next(place for place in places if not os.path.lexists(place))
        place.mkdir(parents=True)
        for path in present:
            path.rename(place / path.name)
        self._earlier_times = {}
        self.say(f"The results that were in {self.path} are now in {place}.")

    def write(self, done: int, finished: bool) -> None:
        """Bring the files up to date with the journal."""
        self._keep_earlier_results()  # each time, since someone may edit a file during the run
        results = Results(self.plan, self.journal)
        cells = list(self._cells.items())
        self.journal.note("shown", dict(cells[number] for number in results.totals))
        record = self._record(done, results.row_counts)
        self.journal.note("times", record["times"])
        # A kill between two files must not leave a record that calls a mixture finished.
        self._replace(runfolder.RECORD, lambda file: _dump(record, file))
        self._replace(runfolder.CONFIG, lambda file: file.write(self.config_text))
        self._replace(runfolder.REPLICATIONS, results.write_replications)
        self._replace(runfolder.SUMMARY, results.write_summary)
        self._replace(runfolder.TIMES, results.write_times)
        if finished:
            self._replace(runfolder.RECORD, lambda file: _dump(record | {"finished": True}, file))

    def _replace(self, name: str, write: Callable[[TextIO], object]) -> None:
        path = self.path / name
        with atomic(path, force=True) as file:
            write(cast(TextIO, codecs.getwriter("utf-8")(file)))
            file.flush()
            # Either version may be in place after a kill, so the journal vouches for both.
            versions = [
                provenance.checksum_of_file(each) for each in (path, Path(file.name)) if each.exists()
            ]
            self.journal.note("written", self.journal.recall("written", {}) | {name: versions})

    def _record(self, done: int, rows: dict[str, int]) -> dict[str, Any]:
        plan, now = self.plan, datetime.now(UTC).isoformat(timespec="seconds")
        self._earlier_times.setdefault("started", now)
        seconds = self._earlier_times.get("seconds", 0) + time.monotonic() - self._opened
        learners = {learner.entry.title: learner for learner in plan.learners}
        return {
            "format": runfolder.FORMAT,
            "name": plan.config.name,
            "seed": plan.config.seed,
            "finished": False,
            "done": done,
            "total": plan.n_tasks,
            "rows": rows,
            "parameters": sorted({name for case in plan.cases for name in case.varied_parameters}),
            "datasets": _datasets(plan),
            "methods": {
                entry.title: {
                    "method": entry.estimator or entry.name,
                    "sees_hidden_labels": learners[entry.title].sees_hidden_labels,
                    **entry.model_dump(include={"queries"}, exclude_none=True),
                    **({"lam": entry.grid["lam"]} if not entry.estimator and "lam" in entry.grid else {}),
                }
                for entry in plan.config.methods
            },
            "versions": provenance.versions(),
            "code": provenance.code_digest(),
            "machine": provenance.machine(),
            "times": {
                "started": self._earlier_times["started"],
                "written": now,
                "seconds": round(seconds, 2),
            },
        }


def _datasets(plan: Plan) -> dict[str, dict[str, Any]]:
    by_title = defaultdict(list)
    for case in plan.cases:
        by_title[case.title].append(case)
    described = {}
    for title, cases in by_title.items():
        first, data = cases[0], cases[0].data
        same_floor = all(case.data.bayes_error == data.bayes_error for case in cases)
        described[title] = {
            "builtin": data.builtin,
            "checksum": data.checksum,
            "bayes_error": data.bayes_error if same_floor else None,
            "minority_share": first.parameters.get("minority_share"),
            **first.facts,
        }
        if unusual := {f"{c.labeled}+{c.unlabeled}": c.unusual_splits for c in cases if c.unusual_splits}:
            described[title]["splits"] = unusual
    return described


def _dump(record: dict[str, Any], file: TextIO) -> None:
    file.write(json.dumps(record, indent=2, ensure_ascii=False) + "\n")
