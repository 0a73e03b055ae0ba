"""Opens a file by its format. Parquet is read here."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from sslm.errors import InputError
from sslm.files.delimited import open_delimited, wrong_encoding
from sslm.files.records import open_arff, open_json
from sslm.files.source import Options, Rows, Source, Wanted
from sslm.files.workbooks import CELLS_A_BATCH, open_workbook

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq")
_TYPED = (*WORKBOOKS, *PARQUET, *JSON, ".arff")
COMPRESSIONS = (".gz", ".bz2", ".zst")
_SVMLIGHT = (".svm", ".svmlight", ".libsvm", ".light")
_SVMLIGHT_ROW = re.compile(rb"^[ \t]*[-+]?[\d.]+([ \t]+qid:\d+)?[ \t]+\d+:[-+\d.eE]+(\s|$)", re.MULTILINE)


def suffix(path: Path) -> str:
    """The extension that gives the format, without one that only names a compression."""
    return (path.with_suffix("") if path.suffix in COMPRESSIONS else path).suffix.lower()


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is read."""
    if not path.is_file():
        raise InputError(f"{path} is not a regular file." if path.exists() else f"There is no file {path}.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty.")
    try:
        yield
    except UnicodeDecodeError as error:
        raise wrong_encoding(path, error.encoding) from error
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(f"{path} cannot be read: {str(error).splitlines()[0]}") from error


def is_svmlight(path: Path) -> bool:
    """SVMlight files go by many names, or none, so their first rows decide."""
    if suffix(path) in (*_TYPED, ".csv", ".tsv"):
        return False
    with reading(path), pa.input_stream(path) as stream:
        return suffix(path) in _SVMLIGHT or bool(_SVMLIGHT_ROW.search(stream.read(1 << 16)))


def open_table(path: Path, wanted: Wanted, options: Options) -> Source:
    with reading(path):
        if suffix(path) in WORKBOOKS:
            return open_workbook(path, wanted, options)
        if suffix(path) in JSON:
            return open_json(path, options)
        if suffix(path) == ".arff":
            return open_arff(path, options)
        if suffix(path) in PARQUET:
            return _open_parquet(path)
        return open_delimited(path, wanted, options)


def separator_of(path: Path, options: Options) -> str | None:
    """None for a format that has none."""
    if suffix(path) in _TYPED or is_svmlight(path):
        return None
    return open_table(path, Wanted([], ""), options).separator


def _open_parquet(path: Path) -> Source:
    from pyarrow import parquet

    file = parquet.ParquetFile(path, buffer_size=1 << 18, pre_buffer=False)
    names = file.schema_arrow.names

    def read() -> Iterator[Rows]:
        first = 1
        for batch in file.iter_batches(max(CELLS_A_BATCH // max(len(names), 1), 1), use_threads=False):
            yield Rows(pa.table(batch), np.arange(first, first + len(batch)))
            first += len(batch)

    return Source(path, names, read, "Parquet", has_layout=False)
