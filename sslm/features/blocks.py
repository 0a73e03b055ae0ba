"""Encodes a table that holds text or vectors: each such column is a block, and the other columns are one.

Importing this loads no scikit-learn.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sslm.errors import InputError
from sslm.features.encoder import Categories, Encoder, Table, encode
from sslm.features.sentences import SentenceEncoder, Vectors
from sslm.files import cells
from sslm.solvers.distances import unit_rows

if TYPE_CHECKING:
    from sslm.features.words import Words

_TOPICS = 100
_POWER_STEPS = 3
_SAMPLE_ROWS, _LEAST_SAMPLE_ROWS = 12_000, 4000
"""The rows whose topics and neighbours are found; fewer if they are long. Time grows with their square."""
_BLOCK_ROWS = 5000
_LEAST_SPREAD = 1e-3
"""Rows that differ by less differ by rounding, which must not be blown up."""


@dataclass(frozen=True)
class Projection:
    """Maps a block's rows to their direction among its leading singular vectors, which are its topics."""

    axes: NDArray[np.float32]
    center: NDArray[np.float32]
    scale: float
    """Gives the leading topic the variance of one standardised column."""

    def points(self, rows: Any) -> Vectors:
        return (unit_rows(rows @ self.axes) - self.center) * self.scale


@dataclass(frozen=True)
class Block:
    """How one column of text or vectors becomes rows of length 1, or of zeros where it is empty."""

    name: str
    width: int
    words: Words | None = None
    sentences: SentenceEncoder | None = None
    center: Vectors | None = None
    """For vectors that the user brings: their mean, from which directions are measured."""
    projection: Projection | None = None
    """For methods that take one dense matrix."""

    def rows(self, column: pd.Series) -> Any:
        values = _arrow(column)
        if self.words:
            return self.words.transform(_texts(values))
        if values.null_count == len(values):
            return np.zeros((len(values), self.width), np.float32)
        if self.sentences:
            texts, positions = cells.distinct(values)
            return self.sentences.vectors(texts.to_pylist(), lambda _: None)[positions]
        vectors = np.zeros((len(values), self.width), np.float32)
        filled = values.is_valid().to_numpy(zero_copy_only=False)
        assert self.center is not None
        vectors[filled] = _matrix(values) - self.center
        return unit_rows(vectors)


class FittedBlock(NamedTuple):
    """A block, its training column, and the positions and encoded rows of a sample of that column."""

    block: Block
    column: pd.Series
    sample: NDArray[np.int64]
    rows: Any


class Encoded(NamedTuple):
    """Rows as `auto` takes them, with the blocks apart."""

    table: Any
    """None if every column is text or vectors."""
    blocks: tuple[Any, ...]


@dataclass(frozen=True)
class BlockEncoder:
    """Stands in for an `Encoder`. It gives one matrix if its blocks have projections, or else `Encoded`."""

    names: tuple[str, ...]
    table: Encoder | None
    blocks: tuple[Block, ...]

    @property
    def n_inputs(self) -> int:
        return len(self.names)

    @property
    def block_rows(self) -> int:
        return min(self.table.block_rows, _BLOCK_ROWS) if self.table else _BLOCK_ROWS

    @property
    def levels(self) -> dict[int, tuple[str | None, ...]]:
        if not self.table or not self.table.names:
            return {}
        return {self.names.index(self.table.names[at]): levels for at, levels in self.table.levels.items()}

    def ready(self, embed: str | None) -> BlockEncoder:
        """Check that the sentence encoder is at hand, if one is needed. `embed` says where it is."""
        blocks = [
            replace(block, sentences=block.sentences.located(embed)) if block.sentences else block
            for block in self.blocks
        ]
        return replace(self, blocks=tuple(blocks))

    def transform(self, features: pd.DataFrame) -> Any:
        table = self.table.transform(features) if self.table else None
        if not self.blocks[0].projection:
            return Encoded(table, tuple(block.rows(features[block.name]) for block in self.blocks))
        parts = [
            block.projection.points(block.rows(features[block.name]))
            for block in self.blocks
            if block.projection
        ]
        return np.hstack(parts if table is None else [table, *parts], dtype=float)

    def named(self, features: pd.DataFrame) -> tuple[Any, list[str]]:
        """The columns that a person can read, and their names: the table's, and whole words."""
        from scipy import sparse

        from sslm.features.words import whole_words

        matrix, names = self.table.named(features) if self.table else (np.empty((len(features), 0)), [])
        parts = [sparse.csr_matrix(matrix)]
        texts = dict.fromkeys(block.name for block in self.blocks if block.words or block.sentences)
        for name in texts:
            occurrences, words = whole_words(_texts(_arrow(features[name])))
            parts.append(occurrences)
            place = f" in {name}" if len(texts) > 1 else ""
            names += [f'"{word}"{place}' for word in words]
        return sparse.hstack(parts, format="csr"), names


def block_names(features: Table) -> list[str]:
    """The columns that were read as text or vectors, which alone have an Arrow type of these kinds."""
    if not isinstance(features, pd.DataFrame):
        return []
    return [
        features.columns[at]
        for at, dtype in enumerate(features.dtypes.tolist())
        if isinstance(dtype, pd.ArrowDtype)
        and (dtype.pyarrow_dtype == cells.TEXT or pa.types.is_fixed_size_list(dtype.pyarrow_dtype))
    ]


def encode_features(
    features: Table,
    categories: Categories = "onehot",
    standardize: bool = True,
    embed: str | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> tuple[Encoder | BlockEncoder, Any]:
    """`encode` for a table that may hold text or vectors. Their topics follow the other columns."""
    refuse_idle_embed(features, embed)
    if not (names := block_names(features)):
        return encode(features, categories, standardize)
    others = features.drop(columns=names)
    table = encode(others, categories, standardize)[0] if others.shape[1] else None
    blocks, order = [], np.random.default_rng(0).permutation(len(features))
    for name in names:
        fitted = fit_block(features[name], order, embed, progress)
        blocks.append(replace(fitted.block, projection=fit_projection(fitted.rows, _TOPICS)))
    encoder = BlockEncoder(tuple(features.columns), table, tuple(blocks))
    starts = range(0, len(features), encoder.block_rows)
    return encoder, np.vstack([encoder.transform(features[at : at + encoder.block_rows]) for at in starts])


def refuse_idle_embed(features: Table, embed: str | None) -> None:
    if embed and not any(_arrow(features[name]).type == cells.TEXT for name in block_names(features)):
        raise InputError(
            "A sentence encoder needs a column of text, and none was found. Name the column with --text, "
            "or in Python with text=.",
            option="text",
        )


def fit_block(
    column: pd.Series, order: NDArray[np.int64], embed: str | None, progress: Callable[[str], None]
) -> FittedBlock:
    """Fit a block to the first rows in `order` that are not empty."""
    name, values = str(column.name), _arrow(column)
    sample = order[values.is_valid().to_numpy(zero_copy_only=False)[order]][:_SAMPLE_ROWS]
    if not len(sample):
        raise InputError(f"The column {name!r} is empty in all the training rows.")
    if values.type != cells.TEXT:
        block = Block(name, values.type.list_size, center=_matrix(values.take(sample)).mean(axis=0))
    elif embed:
        sentences = SentenceEncoder.named(embed)
        # All the rows go to the cache now, under one progress bar.
        width = sentences.vectors(cells.distinct(values)[0].to_pylist(), progress).shape[1]
        block = Block(name, width, sentences=sentences)
    else:
        from sslm.features.words import fit_words

        progress(f"Counting the words of {name}")
        words, rows = fit_words(values.take(sample), _LEAST_SAMPLE_ROWS)
        return FittedBlock(Block(name, len(words.idf), words), column, sample[: rows.shape[0]], rows)
    return FittedBlock(block, column, sample, block.rows(column.iloc[sample]))


def fit_projection(rows: Any, n_topics: int) -> Projection:
    """Latent semantic analysis, for words. For vectors, it keeps the directions in which they differ."""
    from sklearn.utils.extmath import randomized_svd

    axes = randomized_svd(rows, n_topics, n_iter=_POWER_STEPS, random_state=0)[2].T.astype(np.float32, "C")
    directions = unit_rows(rows @ axes)
    spread = max(float(directions.std(axis=0).max()), _LEAST_SPREAD)
    return Projection(axes, directions.mean(axis=0), 1 / spread)


def _arrow(column: pd.Series) -> pa.Array:
    values = pa.array(column, from_pandas=True)
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _matrix(vectors: pa.Array) -> Vectors:
    """The vectors that are not missing."""
    return vectors.flatten().to_numpy().reshape(-1, vectors.type.list_size)


def _texts(values: pa.Array) -> pa.Array:
    return values.cast(cells.TEXT).fill_null("")
