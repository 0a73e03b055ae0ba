"""The problems of the sweep: drawn from a seed over what users vary, or read from a user's own files."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from measure import topic_documents
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler

from sslm.solvers.interface import Integers, Kernel, Matrix

_LEAST_ROWS = 100
# Past these sizes a peer takes minutes, or the rows take gigabytes.
_MOST_ROWS = {"linear": 1_000_000, "gaussian": 50_000}
_MOST_ENTRIES = {"linear": 5e7, "gaussian": 1e6}
_MOST_ROWS_BY_CLASSES = 4e6
_WORDS_IN_A_DOCUMENT = 75
# Enough to tell errors 0.005 apart.
TEST_ROWS = 5000


class Data(NamedTuple):
    rows: Matrix
    classes: Integers
    test_rows: Matrix
    test_classes: Integers


@dataclass(frozen=True)
class Cell:
    """One problem. `source` is "dense", "sparse", or a CSV file and its column of labels as FILE:COLUMN."""

    source: str
    n_rows: int
    n_columns: int
    n_classes: int
    noise: float
    cost: float
    kernel: Kernel
    seed: int

    def __str__(self) -> str:
        shape = f"{self.n_rows}x{self.n_columns} classes={self.n_classes} noise={self.noise:g}"
        if self.source not in ("dense", "sparse"):
            shape = f"{self.n_rows} classes={'2' if self.n_classes == 2 else 'all'}"
        return f"{self.kernel} {Path(self.source.split(':')[0]).stem} {shape} C={self.cost:g}"

    @property
    def peer_seconds(self) -> float:
        """A rough forecast of the peer's time, by which a short sweep leaves out the long problems."""
        row_size = _row_size(self.source, self.n_columns)
        if self.kernel == "linear":
            return 1e-6 * self.n_rows * row_size * self.n_classes
        return self.n_rows**2 * (5e-7 if self.source == "sparse" else 1e-10 * (50 + row_size))

    def data(self) -> Data:
        rng = np.random.default_rng(self.seed)
        draw = {"dense": _clusters, "sparse": _documents}.get(self.source, _from_file)
        rows, classes = draw(self, rng)
        flipped = rng.random(len(classes)) < self.noise
        classes[flipped] = rng.integers(classes.max() + 1, size=flipped.sum())
        split = min(self.n_rows, len(classes) * 7 // 8) if draw is _from_file else self.n_rows
        return Data(rows[:split], classes[:split], rows[split:], classes[split:])


def draw_cells(seed: int, files: tuple[str, ...] = ()) -> Iterator[Cell]:
    """Cells without end. Sizes are uniform in their logarithms."""
    rng = np.random.default_rng(seed)
    for number in itertools.count():
        kernel: Kernel = "linear" if number % 2 else "gaussian"
        source = str(rng.choice(files or ["dense", "dense", "sparse"]))
        n_classes = int(rng.choice([2, 2, 2, 3, 6, 26]))
        n_columns = _log_uniform(rng, 3000, 300_000) if source == "sparse" else _log_uniform(rng, 2, 1000)
        row_size = _row_size(source, n_columns)
        most_rows = min(
            _MOST_ROWS[kernel], _MOST_ENTRIES[kernel] / row_size, _MOST_ROWS_BY_CLASSES / n_classes
        )
        noise, cost = float(rng.choice([0, 0.02, 0.2])), float(rng.choice([0.1, 1, 1, 10, 100]))
        cell = Cell(source, 0, n_columns, n_classes, noise, cost, kernel, int(rng.integers(1 << 31)))
        if files:
            cell, most_rows = replace(cell, noise=0.0), _MOST_ROWS["gaussian"]
        yield replace(cell, n_rows=_log_uniform(rng, max(_LEAST_ROWS, 10 * n_classes), most_rows))


def _row_size(source: str, n_columns: int) -> int:
    return n_columns if source == "dense" else _WORDS_IN_A_DOCUMENT


def _log_uniform(rng: np.random.Generator, least: float, most: float) -> int:
    """Rounded to two digits."""
    return int(float(f"{math.exp(rng.uniform(math.log(least), math.log(most))):.2g}"))


def _clusters(cell: Cell, rng: np.random.Generator) -> tuple[Matrix, Integers]:
    """Each class is a few clusters in a few hidden dimensions. Columns are noisy mixtures of those."""
    n_rows, n_hidden = cell.n_rows + TEST_ROWS, min(cell.n_columns, int(rng.integers(4, 20)))
    n_clusters = cell.n_classes * int(rng.integers(1, 4))
    centers = rng.normal(0, rng.uniform(2, 6) / n_hidden**0.5, (n_clusters, n_hidden))
    clusters = rng.choice(n_clusters, n_rows, p=rng.dirichlet(np.full(n_clusters, 5)))
    hidden = centers[clusters] + rng.normal(size=(n_rows, n_hidden))
    rows = hidden @ rng.normal(0, n_hidden**-0.5, (n_hidden, cell.n_columns))
    rows += rng.uniform(0.1, 1) * rng.standard_normal(rows.shape, np.float32)
    return StandardScaler(copy=False).fit_transform(rows), clusters % cell.n_classes


def _documents(cell: Cell, rng: np.random.Generator) -> tuple[Matrix, Integers]:
    n_topics = max(20, cell.n_classes)
    topics = rng.integers(n_topics, size=cell.n_rows + TEST_ROWS)
    return topic_documents(rng, n_topics, cell.n_columns)(topics), topics % cell.n_classes


def _from_file(cell: Cell, rng: np.random.Generator) -> tuple[Matrix, Integers]:
    """Numbers are standardised, and a lone column of text becomes tf-idf. Two classes are half and half."""
    path, target = cell.source.rsplit(":", 1)
    table = pd.read_csv(path).dropna().sample(frac=1, random_state=rng).head(cell.n_rows + TEST_ROWS)
    classes = pd.factorize(table.pop(target), sort=True)[0]
    if cell.n_classes == 2:
        classes = (2 * classes > classes.max()).astype(int)
    if table.shape[1] == 1:
        return TfidfVectorizer().fit_transform(table.iloc[:, 0]), classes
    return np.ascontiguousarray(StandardScaler().fit_transform(pd.get_dummies(table))), classes
