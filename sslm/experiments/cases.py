"""A case is a data set at one size, with its way to split the rows. A replication is one such split."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sslm.datasets.builtin import Dataset, Simulator
from sslm.datasets.splits import Split
from sslm.experiments.config.schema import Preprocessing
from sslm.experiments.data import Data
from sslm.experiments.provenance import digest
from sslm.experiments.records import Blocks
from sslm.features.blocks import encode_features
from sslm.solvers.interface import Floats, Matrix
from sslm.tuning.classifiers import Classifier


@dataclass(frozen=True, eq=False, kw_only=True)
class Case(ABC):
    """`protocols` has the usual kinds. A built-in data set may name its own, in `Builtin.cases`."""

    name: str
    title: str
    data: Data
    labeled: int
    unlabeled: int
    preprocessing: Preprocessing
    transductive: bool = False
    """Whether the unlabelled rows are scored, for want of test rows."""
    parameters: dict[str, Any] = field(default_factory=dict)
    """What else sets this case apart; each becomes a column of the results."""
    replications: int = 1
    block: int = 1
    """How many replications make one task, and one row of the results."""

    @abstractmethod
    def split(self, seed: int, replication: int, rng: np.random.Generator) -> Split:
        """A replication's rows. `rng` is that replication's own."""

    @property
    @abstractmethod
    def protocol(self) -> list[Any]:
        """All that its splits depend on, besides the data, the seed and `identity`."""

    @property
    def identity(self) -> list[Any]:
        """With the seed and the replication's number, all that its random numbers depend on."""
        return [self.name, self.labeled, self.unlabeled, sorted(self.parameters.items())]

    @property
    def blocks(self) -> Blocks:
        return Blocks(self.replications, self.block)

    @property
    def n_classes(self) -> int:
        return len(self.data.rows.class_names)

    @property
    def hidden(self) -> int:
        """How many of the unlabelled rows have a label that is being withheld. They come first."""
        return max(self.unlabeled - len(self.data.rows_without_label), 0)

    def draw(self, seed: int, replication: int) -> tuple[Split, int]:
        """A replication's rows, and the seed for whatever its methods draw at random."""
        entropy = int(digest([seed, self.identity, replication]), 16)
        for_rows, for_methods = np.random.SeedSequence(entropy).spawn(2)
        split = self.split(seed, replication, np.random.default_rng(for_rows))
        return split, int(for_methods.generate_state(1)[0] >> 1)

    # A kind of case may change what follows.

    @property
    def group_size(self) -> int:
        """How many replications a learner is given at once. Above 1, blocks are large by default."""
        return 1

    @property
    def varied_parameters(self) -> dict[str, Any]:
        """Those of the parameters that may differ between the cases of one title."""
        return {}

    @property
    def unusual_splits(self) -> str | None:
        """Tells its splits from those that the seed and the sizes would give, if they differ."""
        return None

    @property
    def facts(self) -> dict[str, Any]:
        """What `run.json` says of the data set, beyond the usual."""
        return {"transductive": True} if self.transductive else {}

    def encode(self, split: Split, preprocessing: Preprocessing) -> tuple[Matrix, Matrix]:
        """The training and test rows as matrices, by an encoder fitted to the training rows."""
        numbers = self._as_numbers.get(preprocessing.categories)
        if isinstance(self.data.rows, Simulator):
            numbers = np.ascontiguousarray(split.data.frame, float)
        if numbers is None:
            training, test = split.training, split.test
        else:
            training, test = numbers[split.training_rows], numbers[split.test_rows]
        encoder, encoded = encode_features(training, **preprocessing.model_dump())
        return encoded, encoder.transform(test)

    @cached_property
    def _as_numbers(self) -> dict[str | None, Floats]:
        """The table as a matrix, for each way to code categories under which no split can change that.

        Going through pandas in each replication would take as long as a small grid does.
        """
        table = self.data.rows
        if not (isinstance(table, Dataset) and isinstance(table.frame, pd.DataFrame)):
            return {}
        frame = table.frame
        if (frame.dtypes == np.float64).all():
            return dict.fromkeys(["codes", "onehot"], np.ascontiguousarray(frame))
        if not table.declared_levels:
            return {}
        # As in `encode`, a missing category is level 0.
        codes = {name: frame[name].cat.codes + 1 for name in frame.select_dtypes("category")}
        return {"codes": np.ascontiguousarray(frame.assign(**codes), float)}

    def exact_errors(self, classifier: Classifier) -> Floats | None:
        """Each grid point's error, if that is known without test rows."""
        return None

    def figures_from(self, error: float) -> dict[str, float]:
        """Further columns of the results that follow from a replication's error."""
        return {}


@dataclass
class Replication:
    """One draw of a case. Its methods share the rows, the seed and each encoding."""

    case: Case
    split: Split
    seed: int
    _encodings: dict[Preprocessing, tuple[Matrix, Matrix]] = field(default_factory=dict)

    def encoded(self, changes: Preprocessing | None) -> tuple[Matrix, Matrix]:
        preprocessing = self.case.preprocessing.updated(changes)
        if preprocessing not in self._encodings:
            self._encodings[preprocessing] = self.case.encode(self.split, preprocessing)
        return self._encodings[preprocessing]


@dataclass
class Group:
    """Consecutive replications of a case: nearly always one. Nothing is drawn until a method asks."""

    case: Case
    seed: int
    numbers: range

    def replications(self) -> Iterator[Replication]:
        yield self._first
        for number in self.numbers[1:]:
            yield Replication(self.case, *self.case.draw(self.seed, number))

    @cached_property
    def _first(self) -> Replication:
        return Replication(self.case, *self.case.draw(self.seed, self.numbers[0]))
