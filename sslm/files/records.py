"""JSON and ARFF, whose records name or declare their columns. A row's number is its record's, from 1."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sslm.errors import InputError
from sslm.files.delimited import encoding_of, open_text
from sslm.files.source import Options, Source
from sslm.files.workbooks import arrow_table, in_batches

_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_SPACES = re.compile(r"\s*")
_ARFF_VALUE = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,{}]+""")


def open_json(path: Path, options: Options) -> Source:
    """JSON Lines, or one list of objects. A nested key becomes a column such as `user.name`."""
    with open_text(path, encoding_of(path, options), "strict") as file:
        text = file.read().strip()
    values, decoder, end = [], json.JSONDecoder(), 0
    try:
        while end < len(text):
            value, end = decoder.raw_decode(text, end)
            end = _SPACES.match(text, end).end()  # type: ignore[union-attr]
            values += value if isinstance(value, list) else [value]
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: this is not JSON ({error.msg}).") from error
    if not any(values) or not all(isinstance(value, dict) for value in values):
        raise InputError(f'{path} must hold an object for each row, such as {{"size": 3, "label": "a"}}.')
    rows = [dict(_flattened(_from_label_studio(value))) for value in values]
    names = list(dict.fromkeys(name for row in rows for name in row))
    return _source(path, arrow_table(names, ([*map(row.get, names)] for row in rows)), "JSON")


def _from_label_studio(record: dict[str, Any]) -> dict[str, Any]:
    """Of an exported task, only its data and its last annotation's choices."""
    if not isinstance(record.get("data"), dict) or not isinstance(record.get("annotations"), list):
        return record
    results = (result for done in record["annotations"] for result in done.get("result", ()))
    chosen = (result for result in results if result.get("type") == "choices")
    return record["data"] | {result["from_name"]: result["value"]["choices"] for result in chosen}


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list) and all(isinstance(item, str) for item in value):
            yield prefix + key, ", ".join(value)
        else:
            yield prefix + key, value


def open_arff(path: Path, options: Options) -> Source:
    """Weka's format. SciPy's reader refuses text attributes and sparse rows, which are common in it."""
    names, defaults, nominal, rows = [], [], [], []
    with open_text(path, encoding_of(path, options), "strict") as file:
        lines = ((number, line.strip()) for number, line in enumerate(file, 1) if line.strip()[:1] not in "%")
        for _, line in lines:
            if line.lower().startswith("@data"):
                break
            if line.lower().startswith("@attribute") and len(words := _arff_values(line)) > 2:
                names.append(words[1] or "")
                nominal.append("{" in line)
                defaults.append(words[2] if nominal[-1] else "0")
        for number, line in lines:
            row = _arff_values(line)
            if line.startswith("{"):
                given = dict(zip(row[::2], row[1::2], strict=False))
                row = [given.get(str(at), default) for at, default in enumerate(defaults)]
            if len(row) != len(names):
                raise InputError(f"{path}, line {number}: {len(row)} values for {len(names)} attributes.")
            rows.append(row)
    if not rows:
        raise InputError(f"{path} is not ARFF with rows below a line @data.")
    pairs = zip(arrow_table(names, rows).combine_chunks().columns, nominal, strict=True)
    columns = [column.dictionary_encode() if is_nominal else column for column, is_nominal in pairs]
    return _source(path, pa.table(columns, names=names), "ARFF")


def _arff_values(line: str) -> list[str | None]:
    return [None if word == "?" else _unquoted(word) for word in _ARFF_VALUE.findall(line)]


def _unquoted(word: str) -> str:
    if word[0] not in "'\"":
        return word
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), word[1:-1])


def _source(path: Path, table: pa.Table, description: str) -> Source:
    read = in_batches(table, np.arange(len(table)) + 1)
    return Source(path, table.column_names, read, description, has_layout=False)
