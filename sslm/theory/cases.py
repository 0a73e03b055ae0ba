"""The runner's cases for a known distribution. `Builtin.cases` names this module's `cases_of`."""

import itertools
import pkgutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sslm.datasets import splits
from sslm.datasets.builtin import BUILTIN
from sslm.experiments.cases import Case
from sslm.experiments.config.schema import DatasetEntry, Preprocessing
from sslm.experiments.config.values import Fault
from sslm.experiments.data import Data
from sslm.experiments.moments import rounded
from sslm.experiments.provenance import digest
from sslm.solvers.interface import Floats, Matrix
from sslm.solvers.models import LinearModel
from sslm.theory.columns import ONE_OVER_N, REGRET
from sslm.theory.distributions import Clusters, Distribution, Valley
from sslm.tuning.classifiers import Classifier

_EXACT_DECIMALS = 15
_GROUP_ROWS = 1 << 16
"""Enough to hide the cost of a call, and few enough to stay in the processor's cache."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ExactCase(Case):
    """Samples are taken as drawn and unscaled, and errors are computed from the distribution."""

    distribution: Distribution
    test: int
    """The test rows, for a user's estimator and for metrics other than the error."""

    @property
    def protocol(self) -> list[Any]:
        return [self.test]

    @property
    def group_size(self) -> int:
        if not isinstance(self.distribution, Clusters):
            return 1
        return max(_GROUP_ROWS // (self.labeled + self.unlabeled), 2)

    @property
    def varied_parameters(self) -> dict[str, Any]:
        return self.parameters

    @property
    def facts(self) -> dict[str, Any]:
        return {"exact": True}

    def stream(self, seed: int, replication: int) -> np.random.Generator:
        """The numbers behind the training rows of this replication, then of the next."""
        bits = np.random.PCG64(int(digest([seed, self.identity]), 16))
        bits.advance(replication * (self.labeled + self.unlabeled) * self.distribution.width)
        return np.random.Generator(bits)

    def split(self, seed: int, replication: int, rng: np.random.Generator) -> splits.Split:
        training = self.distribution.draw(self.labeled + self.unlabeled, self.stream(seed, replication))
        test = self.distribution.draw(self.test, rng)
        return splits.simulated_split([training], test, self.labeled, self.data.rows.class_names)

    def encode(self, split: splits.Split, preprocessing: Preprocessing) -> tuple[Matrix, Matrix]:
        rows = np.ascontiguousarray(split.data.frame)
        return rows[split.training_rows], rows[split.test_rows]

    def exact_errors(self, classifier: Classifier) -> Floats:
        (model,) = classifier.models
        if isinstance(model, LinearModel):
            errors = self.distribution.linear_errors(model.weights, model.intercepts)
        else:
            errors = self.distribution.errors(model.scores(self.distribution.nodes))
        return errors.round(_EXACT_DECIMALS)

    def figures_from(self, error: float) -> dict[str, float]:
        if not isinstance(self.distribution, Valley):
            return {}
        return {REGRET: rounded(round(error - self.distribution.noise, _EXACT_DECIMALS), 5)}


def cases_of(entry: DatasetEntry, data: Data) -> Iterator[ExactCase]:
    """Fill in an entry's defaults, and yield a case for each combination of its parameters and sizes."""
    _check(entry)
    description = BUILTIN[entry.name]
    for name, default in description.parameters.items():
        setattr(entry, name, [_plain(name, value) for value in getattr(entry, name) or [default]])
    lists = [getattr(entry, name) for name in (*description.parameters, "labeled", "unlabeled")]
    for *values, labeled, unlabeled in itertools.product(*lists):
        parameters = dict(zip(description.parameters, values, strict=True))
        numbers = {name: 1 / labeled if value == ONE_OVER_N else value for name, value in parameters.items()}
        distribution = pkgutil.resolve_name(str(description.distribution))(**numbers)
        yield ExactCase(
            name=entry.name,
            title=entry.title,
            data=replace(data, bayes_error=distribution.noise),
            labeled=labeled,
            unlabeled=unlabeled,
            preprocessing=Preprocessing(),
            parameters=parameters,
            distribution=distribution,
            test=entry.test or splits.SIMULATED_TEST_ROWS,
        )


def _check(entry: DatasetEntry) -> None:
    as_drawn = f"does not apply to {entry.name}, whose samples are taken as drawn"
    entry.refuse(["minority_share", "labeled_per_class", "splits"], as_drawn)
    if entry.preprocessing and entry.preprocessing.standardize:
        raise Fault(f"{entry.name} is never centred or scaled; remove 'preprocessing'", "preprocessing")
    for key, sizes in (
        ("labeled", entry.labeled),
        ("unlabeled", entry.unlabeled),
        ("test", [entry.test or 1]),
    ):
        if not all(isinstance(size, int) for size in sizes or ()):
            raise Fault(
                f"{entry.name} is a distribution, and its errors are exact; give a number of rows", key
            )


def _plain(name: str, value: Any) -> Any:
    """One spelling for each distribution: 1 for 1.0, and 1/n for 1 / N."""
    if name == "q" and str(value).replace(" ", "").lower() == ONE_OVER_N:
        return ONE_OVER_N
    if name == "q" and not (isinstance(value, float) and 0 < value < 1):
        raise Fault(f"q must be a number between 0 and 1, or {ONE_OVER_N}, not {value!r:.60}", name)
    return int(value) if isinstance(value, float) and value.is_integer() else value
