"""SVMlight's format: a label and `index:value` pairs on each line. Arrow parses it a block at a time."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from sslm.errors import InputError
from sslm.files.source import Progress

MAX_INDEX = 100_000_000
_BLOCK = 1 << 20
_PAIR = re.compile(r"(\d+):([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)")


@dataclass(frozen=True)
class SparseRows:
    """Some rows of a file. The column of a value is its index as written."""

    labels: pa.Array
    features: Any
    numbers: NDArray[np.int64]


def line_blocks(path: Path) -> Iterator[bytes]:
    """The file in pieces that end with a line."""
    with io.BufferedReader(pa.input_stream(path)) as stream:
        block = stream.read(_BLOCK).removeprefix(b"\xef\xbb\xbf")
        while block:
            yield block + stream.readline()
            block = stream.read(_BLOCK)


def sparse_batches(path: Path) -> Iterator[SparseRows]:
    first = 1
    for block in line_blocks(path):
        if b"#" in block:
            block = re.sub(rb"#[^\r\n]*", b" ", block)
        if b"q" in block:
            block = re.sub(rb"qid:\d+", b"", block)
        lines = block.splitlines()
        try:
            rows = _parse(lines, first)
        except ValueError as error:
            raise _first_fault(path, lines, first) from error
        first += len(lines)
        if len(rows.numbers):
            yield rows


def read_sparse(path: Path, progress: Progress | None) -> SparseRows:
    """The whole file, in little more memory than its matrix takes."""
    most = sum(block.count(b":") for block in line_blocks(path))
    values, indices = np.empty(most), np.empty(most, np.int32)
    labels, numbers, ends, filled = [], [], [np.zeros(1, np.int64)], 0
    for rows in sparse_batches(path):
        part = slice(filled, filled + rows.features.nnz)
        values[part], indices[part] = rows.features.data, rows.features.indices
        ends.append(rows.features.indptr[1:].astype(np.int64) + filled)
        labels.append(rows.labels)
        numbers.append(rows.numbers)
        filled = part.stop
        if progress:
            progress(f"Reading line {rows.numbers[-1]:,}")
    if not filled:
        raise InputError(f"{path} holds no index:value pairs.")
    starts = np.concatenate(ends)
    shape = len(starts) - 1, indices[:filled].max() + 1
    features = sparse.csr_matrix((values[:filled], indices[:filled], starts), shape)
    return SparseRows(pa.concat_arrays(labels), features, np.concatenate(numbers))


def used_indices(features: Any) -> NDArray[np.int32]:
    used = np.zeros(features.shape[1], bool)
    for start in range(0, features.nnz, _BLOCK):
        used[features.indices[start : start + _BLOCK]] = True
    return np.flatnonzero(used).astype(np.int32)


class Renumbering:
    """Gives the indices that training saw a column each, so that it does not matter where they start."""

    def __init__(self, indices: NDArray[np.int32]) -> None:
        self.width = len(indices)
        # Zero marks an unseen index: pages of zeros take no memory until they are written.
        self.columns = np.zeros(indices[-1] + 2, np.int32)
        self.columns[indices] = np.arange(1, self.width + 1)

    def apply(self, features: Any) -> Any:
        """Renumber in place, and drop the values of unseen indices."""
        for start in range(0, features.nnz, _BLOCK):
            part = slice(start, start + _BLOCK)
            columns = self.columns.take(features.indices[part], mode="clip")
            features.data[part][columns == 0] = 0
            features.indices[part] = np.maximum(columns - 1, 0)
        renumbered = sparse.csr_matrix(
            (features.data, features.indices, features.indptr), (features.shape[0], self.width)
        )
        renumbered.eliminate_zeros()
        return renumbered


def _parse(lines: list[bytes], first: int) -> SparseRows:
    texts = pc.ascii_trim_whitespace(pa.array([line.replace(b":", b" ") for line in lines], pa.string()))
    filled = pc.binary_length(texts).to_numpy() > 0
    pairs = np.array([line.count(b":") for line in lines])[filled]
    tokens = pc.ascii_split_whitespace(texts.filter(filled))
    starts = tokens.offsets.to_numpy()
    if (np.diff(starts) != 2 * pairs + 1).any():
        raise ValueError("a token is not a pair")
    is_label = np.zeros(starts[-1], bool)
    is_label[starts[:-1]] = True
    numbers = tokens.values.filter(~is_label).cast(pa.float64()).to_numpy()
    written, values = numbers.reshape(-1, 2).T
    if not (np.abs(numbers) <= 1e150).all() or not ((written >= 0) & (written <= MAX_INDEX)).all():
        raise ValueError("a number is out of range")
    indices = written.astype(np.int32)
    ends = np.concatenate([[0], np.cumsum(pairs)])
    features = sparse.csr_matrix((values.copy(), indices, ends), (len(pairs), indices.max(initial=0) + 1))
    features.sort_indices()
    if (indices.sum() != written.sum()) or not features.has_canonical_format:
        raise ValueError("an index is a fraction, or is repeated")
    return SparseRows(tokens.values.take(starts[:-1]), features, first + np.flatnonzero(filled))


def _first_fault(path: Path, lines: list[bytes], first: int) -> InputError:
    for number, line in enumerate(lines, first):
        if line.strip() and (fault := _fault(*line.decode(errors="replace").split())):
            return InputError(f"{path}, line {number}: {fault}.")
    return InputError(f"{path} is not in SVMlight format, from line {first} on.")


def _fault(label: str, *tokens: str) -> str | None:
    if ":" in label:
        return f"it starts with {label[:40]!r}, not with a label (0 marks an unlabelled row)"
    seen = set()
    for token in tokens:
        pair = _PAIR.fullmatch(token)
        if not pair or abs(float(pair[2])) > 1e150:
            return f"{token[:40]!r} is not index:value with a finite number"
        if int(pair[1]) > MAX_INDEX:
            return f"the index {pair[1]} is above the limit of {MAX_INDEX:,}"
        if int(pair[1]) in seen:
            return f"the index {pair[1]} occurs twice"
        seen.add(int(pair[1]))
    return None
