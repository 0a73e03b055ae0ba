"""From a table's features to a fitted `auto`: the one path of `sslm fit`, configs and `AutoClassifier`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslm.auto.combining import CombinedModel, combine, log_probabilities
from sslm.auto.constants import MOST_LANDMARKS
from sslm.auto.embedding import fit_embedding
from sslm.auto.geometry import softmax
from sslm.auto.rows import TrainingRows
from sslm.auto.shares import offsets_for_shares
from sslm.auto.text import MOST_LABELS_TO_SPREAD, TextLearner
from sslm.features.blocks import BlockEncoder, block_names, fit_block, refuse_idle_embed
from sslm.features.encoder import Encoder, Table, encode
from sslm.solvers.blocks import row_blocks
from sslm.solvers.interface import Floats, Integers

_ENCODER_ROWS = 20_000
"""Enough to find the medians, spreads and frequent levels of a larger table."""
_AGREEMENT_ROWS = 2000


@dataclass(frozen=True)
class Learned:
    """A model, and what it makes of its training rows."""

    model: Any
    """Gives `probabilities` of encoded rows."""
    predicted: Integers
    """Each row's class. A labelled row keeps its own."""
    doubts: Floats
    """Each row's chance of being wrong, by the model; 0 for a labelled row."""
    held_out: Floats
    """The labelled rows' probabilities without the use of their own labels. NaN beyond a sample of them."""


class Learner:
    """Encodes a table once, and then learns from any labels for its rows.

    Classes are numbered from 0, with -1 for no label.
    """

    def __init__(
        self,
        features: Table,
        classes: Integers,
        seed: int,
        progress: Callable[[str], None],
        embed: str | None = None,
    ) -> None:
        refuse_idle_embed(features, embed)
        self._features, self._seed, self._progress = features, seed, progress
        self._order = np.random.default_rng(seed).permutation(len(classes))
        self._table: TrainingRows | None = None
        self._texts: list[TextLearner] = []
        names = block_names(features)
        self.encoder = (
            self._fit_blocks(names, classes, embed) if names else self._fit_table(features, classes)
        )

    def learn(
        self,
        classes: Integers,
        picked: NDArray[np.bool_] | None = None,
        balanced: bool = False,
        class_shares: Floats | None = None,
    ) -> Learned:
        """`picked` tells which rows were chosen for labelling, rather than drawn at random."""
        learn = self._learn_blocks if self._texts else self._learn_table
        model, held_out = learn(classes, picked, balanced, class_shares)
        predicted, doubts, unlabeled = classes.copy(), np.zeros(len(classes)), np.flatnonzero(classes < 0)
        for block in _blocks(self.encoder, len(unlabeled)):
            self._progress(f"Labelling rows: {block.start:,} of {len(unlabeled):,}")
            positions = unlabeled[block]
            probabilities = model.probabilities(self._encoded(positions))
            predicted[positions] = probabilities.argmax(axis=1)
            doubts[positions] = 1 - probabilities.max(axis=1)
        return Learned(model, predicted, doubts, held_out)

    def points(self, model: Any = None) -> Callable[[Integers], Floats]:
        """From positions to points that are near where rows are alike: for `model`, or else by no label.

        The points lie at a mean squared distance of about 1.
        """
        parts: list[Callable[[Integers], Any]] = [text.points for text in self._texts]
        if table := self._table:
            fitted = model.parts[0] if isinstance(model, CombinedModel) else model
            rng = np.random.default_rng(self._seed)
            embedding = fitted.embedding if fitted else fit_embedding(table, rng, self._progress)
            parts.insert(0, lambda positions: embedding.points(table.take(positions)))
        weights = model.weights if isinstance(model, CombinedModel) else np.ones(len(parts))
        scaled = list(zip(np.sqrt(weights / weights.sum()), parts, strict=True))
        return lambda positions: np.hstack([scale * part(positions) for scale, part in scaled], dtype=float)

    def _fit_table(self, table: Table, classes: Integers) -> Encoder:
        if len(classes) <= _ENCODER_ROWS:
            encoder, matrix = encode(table)
            self._table = TrainingRows(lambda positions: matrix[positions], classes, encoder.categorical)
            return encoder
        labeled = self._order[classes[self._order] >= 0]
        encoder = encode(take(table, np.union1d(self._order[:_ENCODER_ROWS], labeled[:MOST_LANDMARKS])))[0]
        self._table = TrainingRows(
            lambda at: encoder.transform(take(table, at)), classes, encoder.categorical
        )
        return encoder

    def _fit_blocks(self, names: list[str], classes: Integers, embed: str | None) -> BlockEncoder:
        others = self._features.drop(columns=names)
        table = self._fit_table(others, classes) if others.shape[1] else None
        order = self._order
        if np.count_nonzero(classes >= 0) <= MOST_LABELS_TO_SPREAD:
            order = order[np.argsort(classes[order] < 0, kind="stable")]
        fitted = [fit_block(self._features[name], order, embed, self._progress) for name in names]
        if embed:
            # An encoder knows meanings, but passes over spellings, codes and signs, which the words keep.
            texts = [part.column for part in fitted if part.block.sentences]
            fitted += [fit_block(column, order, None, self._progress) for column in texts]
        self._texts = [TextLearner(block, self._progress) for block in fitted]
        return BlockEncoder(tuple(self._features.columns), table, tuple(part.block for part in fitted))

    def _encoded(self, positions: Integers) -> Any:
        if self._table and not self._texts:
            return self._table.take(positions)
        return self.encoder.transform(take(self._features, positions))

    def _learn_table(
        self, classes: Integers, picked: NDArray[np.bool_] | None, balanced: bool, shares: Floats | None
    ) -> tuple[Any, Floats]:
        # The experts take half a second to load, and choosing rows to label needs none of them.
        from sslm.auto.fit import fit_auto

        assert self._table
        rows = replace(self._table, classes=classes, picked=picked)
        fit = fit_auto(
            rows,
            self._seed,
            self._progress,
            class_weight="balanced" if balanced else None,
            class_shares=shares,
        )
        labeled = np.flatnonzero(classes >= 0)
        held_out = np.full((len(labeled), fit.held_out.shape[1]), np.nan)
        held_out[labeled.searchsorted(fit.held_out_rows)] = fit.held_out
        return fit.model, held_out

    def _learn_blocks(
        self, classes: Integers, picked: NDArray[np.bool_] | None, balanced: bool, shares: Floats | None
    ) -> tuple[CombinedModel, Floats]:
        fits = [self._learn_table(classes, picked, False, shares)] if self._table else []
        # Blocks can be compared only on rows that all of them hold out.
        preferred = np.isfinite(fits[0][1][:, 0]) if fits else np.ones(np.count_nonzero(classes >= 0), bool)
        fits += [text.learn(classes, shares, self._seed, preferred) for text in self._texts]
        parts, held_out = zip(*fits, strict=True)
        positions = self._order[:_AGREEMENT_ROWS]
        sample = log_probabilities(parts, self._encoded(positions))
        n_plain = self.encoder.n_inputs - len(block_names(self._features))
        model = combine(parts, sample, classes[positions] < 0, held_out, classes[classes >= 0], n_plain)
        scores, offsets = np.tensordot(model.weights, sample, 1), model.offsets
        if shares is not None:
            # The sample is drawn from all the rows, so no held-out label need stand in for any.
            offsets = offsets_for_shares(scores, scores[:0], scores[:0], shares)
        if balanced:
            offsets = offsets - np.log(softmax(scores + offsets).mean(axis=0))
        model = replace(model, offsets=offsets)
        return model, model.joined(held_out)


def probabilities(encoder: Encoder | BlockEncoder, model: Any, features: Table) -> Floats:
    """Each row's probability of each class."""
    blocks = _blocks(encoder, features.shape[0])
    return np.concatenate([model.probabilities(encoder.transform(take(features, rows))) for rows in blocks])


def take(table: Table, rows: Integers | slice) -> Table:
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def _blocks(encoder: Encoder | BlockEncoder, n_rows: int) -> Any:
    return row_blocks(n_rows, 1, encoder.block_rows, least_rows=1)
