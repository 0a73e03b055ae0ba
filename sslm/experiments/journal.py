"""Every finished record of a folder, in SQLite. Holding the journal open is also the folder's lock."""

from __future__ import annotations

import json
import random
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sslm.errors import InputError
from sslm.experiments.records import Outcome, Record

_APPLICATION_ID = int.from_bytes(b"sslm")
_VERSION = 1
_LOCK_ATTEMPTS = 5
_SCHEMA = f"""
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {_VERSION};
    CREATE TABLE cells (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE);
    CREATE TABLE records (
        cell INTEGER NOT NULL, replication INTEGER NOT NULL, result TEXT NOT NULL, grid_errors BLOB,
        PRIMARY KEY (cell, replication)
    );
    CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
"""


class Journal:
    """Cells are named by their position in `keys`; records under other keys stay, untouched."""

    def __init__(self, path: Path, keys: Sequence[str]) -> None:
        self._database = _open(path)
        try:
            with self._database:
                self._database.executemany("INSERT OR IGNORE INTO cells (key) VALUES (?)", zip(keys))
            ids = dict(self._database.execute("SELECT key, id FROM cells"))
        except BaseException:
            self.close()
            raise
        self._ids = [ids[key] for key in keys]

    def close(self) -> None:
        self._database.close()

    def add(self, outcome: Outcome) -> None:
        """Commit an outcome's records: from here on they survive the death of this process."""
        rows = [
            (
                self._ids[cell],
                outcome.replication,
                json.dumps([r.metrics, r.chosen, r.count, r.squares, r.facts]),
                r.grid_errors,
            )
            for cell, r in outcome.records.items()
        ]
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?)", rows)

    def finished(self, cell: int, replications: range) -> set[int]:
        return {replication for (replication,) in self._select("replication", cell, replications)}

    def count_complete(self, cells: range, replications: range) -> int:
        """How many of the replications have a record for every one of the cells."""
        first, *others = (self._ids[cell] for cell in cells)
        return self._database.execute(
            "SELECT count(*) FROM records AS one WHERE cell = ? AND replication >= ? AND replication < ? "
            "AND NOT EXISTS (SELECT 1 FROM json_each(?) WHERE NOT EXISTS ("
            "SELECT 1 FROM records WHERE cell = value AND replication = one.replication))",
            (first, replications.start, replications.stop, json.dumps(others)),
        ).fetchone()[0]

    def records(self, cell: int, replications: range) -> Iterator[tuple[int, Record]]:
        """Stream a cell's records in the order of their replications."""
        for replication, result, errors in self._select(
            "replication, result, grid_errors", cell, replications
        ):
            metrics, chosen, *block = json.loads(result)
            yield replication, Record(metrics, chosen, errors, *block)

    def _select(self, columns: str, cell: int, replications: range) -> sqlite3.Cursor:
        return self._database.execute(
            f"SELECT {columns} FROM records WHERE cell = ? AND replication >= ? AND replication < ? "
            "ORDER BY replication",
            (self._ids[cell], replications.start, replications.stop),
        )

    def recall(self, name: str, default: Any) -> Any:
        row = self._database.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def note(self, name: str, value: Any) -> None:
        with self._database:
            self._database.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, json.dumps(value)))


def _open(path: Path) -> sqlite3.Connection:
    for _ in range(_LOCK_ATTEMPTS):
        database = sqlite3.connect(path, timeout=0)
        try:
            _claim(database, path)
        except BaseException as error:
            database.close()
            code = getattr(error, "sqlite_errorcode", None)
            if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                raise InputError(
                    f"{path} is damaged, or is not a journal. Move it away to start afresh."
                ) from error
            if code != sqlite3.SQLITE_BUSY:
                raise
            # Two runs that start together can each block the other; one of them must get through.
            time.sleep(random.uniform(0.01, 0.1))
        else:
            return database
    raise InputError(f"Another run is using {path.parent}. Wait for it to end, or choose another --out.")


def _claim(database: sqlite3.Connection, path: Path) -> None:
    # An exclusive lock lasts until the connection or its process ends. It also lets the write-ahead log
    # do without shared memory, which network file systems lack.
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    database.execute("BEGIN EXCLUSIVE")
    owner, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    database.rollback()
    if (owner, tables) == (0, 0):
        database.executescript(f"BEGIN; {_SCHEMA} COMMIT;")
    elif owner != _APPLICATION_ID:
        raise InputError(f"{path} was not made by sslm. Move it away, or choose another --out.")
    elif version > _VERSION:
        raise InputError(f"{path} was made by a newer sslm. Upgrade sslm, or choose another --out.")
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = NORMAL")
