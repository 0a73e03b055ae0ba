"""Every finished record of a folder, in SQLite. Holding the journal open is also the folder's lock.

A record is a piece: one or more consecutive replications of one cell. Blocks are put together from pieces
when they are read, so finished work still serves after the number or the size of the blocks has grown.
"""

import heapq
import itertools
import json
import random
import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

from sslm.errors import InputError
from sslm.experiments.moments import joined
from sslm.experiments.records import Blocks, Outcome, Record

_APPLICATION_ID = int.from_bytes(b"sslm")
_VERSION = 2
_LOCK_ATTEMPTS = 5
# A journal of version 1 keeps its notes. Its records were made by other code, and so could never be reused.
_SCHEMA = f"""
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {_VERSION};
    CREATE TABLE IF NOT EXISTS cells (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE);
    CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    DROP TABLE IF EXISTS records;
    CREATE TABLE records (
        cell INTEGER NOT NULL, replication INTEGER NOT NULL, count INTEGER NOT NULL,
        result TEXT NOT NULL, grid_errors BLOB,
        PRIMARY KEY (cell, replication, count DESC)
    );
    CREATE TABLE code_used (
        cell INTEGER NOT NULL, name TEXT NOT NULL, checksum TEXT NOT NULL,
        PRIMARY KEY (cell, name, checksum)
    ) WITHOUT ROWID;
"""


class DamagedError(sqlite3.DatabaseError):
    """The journal does not hold what was written to it."""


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
        records = [
            (
                self._ids[cell],
                outcome.replication,
                record.count,
                json.dumps([record.metrics, record.chosen, record.squares, record.facts, record.seconds]),
                record.grid_errors,
            )
            for cell, record in outcome.records.items()
        ]
        code = [(self._ids[cell], *item) for cell, used in outcome.code_used.items() for item in used.items()]
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?)", records)
            self._database.executemany("INSERT OR IGNORE INTO code_used VALUES (?, ?, ?)", code)

    def code_used(self, cell: int) -> list[tuple[str, str]]:
        """The names and checksums of a user's code that any of a cell's records depends on."""
        query = "SELECT name, checksum FROM code_used WHERE cell = ?"
        return self._database.execute(query, (self._ids[cell],)).fetchall()

    def forget(self, cells: Collection[int]) -> None:
        ids = [(self._ids[cell],) for cell in cells]
        with self._database:
            self._database.executemany("DELETE FROM records WHERE cell = ?", ids)
            self._database.executemany("DELETE FROM code_used WHERE cell = ?", ids)

    def reached(self, cell: int, blocks: Blocks, starts: range) -> dict[int, int]:
        """For each begun block among those with these starts, the first replication that it lacks."""
        return {start: end for start, end, _ in self._begun(cell, blocks, starts)}

    def count_complete(self, cells: range, blocks: Blocks) -> int:
        """How many of the blocks are finished in every one of the cells."""
        finished = heapq.merge(*(self._finished(cell, blocks) for cell in cells), key=itemgetter(0))
        return sum(len(list(same)) == len(cells) for _, same in itertools.groupby(finished, itemgetter(0)))

    def records(self, cell: int, blocks: Blocks) -> Iterator[tuple[int, Record]]:
        """Stream the first replication and the record of each of a cell's finished blocks, in order."""
        for start, pieces in self._finished(cell, blocks, "result, grid_errors"):
            yield start, joined([_record(*piece) for piece in pieces])

    def _finished(self, cell: int, blocks: Blocks, columns: str = "NULL") -> Iterator[tuple[int, list[Any]]]:
        for start, end, pieces in self._begun(cell, blocks, blocks.starts, columns):
            if end == blocks.rest_from(start).stop:
                yield start, pieces

    def _begun(
        self, cell: int, blocks: Blocks, starts: range, columns: str = "NULL"
    ) -> Iterator[tuple[int, int, list[Any]]]:
        """For each begun block: its start, how far its pieces reach without a gap, and those pieces."""
        rows = self._database.execute(
            f"SELECT replication, count, {columns} FROM records "
            "WHERE cell = ? AND replication >= ? AND replication < ? ORDER BY replication, count DESC",
            (self._ids[cell], starts.start, min(starts.stop, blocks.replications)),
        )
        for number, within in itertools.groupby(rows, key=lambda row: row[0] // blocks.size):
            block = blocks.rest_from(number * blocks.size)
            end, pieces = block.start, []
            for first, count, *content in within:
                if first == end and first + count <= block.stop:
                    end += count
                    pieces.append((count, *content))
            yield block.start, end, pieces

    def recall(self, name: str, default: Any) -> Any:
        row = self._database.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return _parsed(row[0]) if row else default

    def note(self, name: str, value: Any) -> None:
        with self._database:
            self._database.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, json.dumps(value)))


def _record(count: int, result: str, grid_errors: bytes | None) -> Record:
    metrics, chosen, squares, facts, seconds = _parsed(result)
    return Record(metrics, chosen, grid_errors, count, squares, facts, seconds)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise DamagedError("one of its entries cannot be read") from error


def _open(path: Path) -> sqlite3.Connection:
    for _ in range(_LOCK_ATTEMPTS):
        database = sqlite3.connect(path, timeout=0)
        try:
            _claim(database, path)
        except BaseException as error:
            database.close()
            if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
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
    if owner != _APPLICATION_ID and (owner, tables) != (0, 0):
        raise InputError(f"{path} was not made by sslm. Move it away, or choose another --out.")
    if version > _VERSION:
        raise InputError(f"{path} was made by a newer sslm. Upgrade sslm, or choose another --out.")
    if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise DamagedError("it fails SQLite's check")
    if version < _VERSION:
        database.executescript(f"BEGIN; {_SCHEMA} COMMIT;")
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = NORMAL")
