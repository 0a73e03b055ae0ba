"""A learner fits one of a config's methods to one replication, and tests it."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from sslm.experiments.cases import Case, Group, Replication
from sslm.experiments.clock import Stopwatch
from sslm.experiments.config.schema import Config, MethodEntry
from sslm.experiments.config.values import Fault
from sslm.experiments.metrics import NEEDS_PROBABILITIES, Predictions
from sslm.experiments.records import Record
from sslm.registry import Method
from sslm.runfolder import BRIER, ERROR
from sslm.solvers.interface import Floats, Grid, Integers, Matrix, Settings
from sslm.tuning import cv
from sslm.tuning.classes import Sample, count_labellings, fit_grid
from sslm.tuning.classifiers import Classifier, classes_from_scores, probabilities_from_scores
from sslm.tuning.ge import GEResult, default_draws, estimate_errors
from sslm.tuning.oracle import GridErrors, grid_errors
from sslm.tuning.points import best_point
from sslm.tuning.start import with_start

NO_TUNING = "none"


@dataclass(frozen=True)
class Learner(ABC):
    """A method entry with one kernel. A method may name a class of its own, in `Method.learner`."""

    entry: MethodEntry
    config: Config
    method: Method
    kernel: str

    default_metrics: ClassVar[tuple[str, ...]] = (BRIER,)
    """Recorded beside the error if the config names no metrics."""

    @abstractmethod
    def run(self, replication: Replication) -> Record: ...

    def run_group(self, group: Group) -> Iterator[Record]:
        """Records that stand for the group's replications, in order."""
        for record in map(self.run, group.replications()):
            record.metrics.update(group.case.figures_from(record.metrics[ERROR]))
            yield record

    @abstractmethod
    def load(self) -> None:
        """Import what a fit needs, so that no fit's time includes it."""

    @abstractmethod
    def count_fits(self, case: Case) -> int:
        """Fits in one replication, before the repeats among GE's draws are merged."""

    @abstractmethod
    def identity(self, case: Case) -> list[Any]:
        """Everything about it that can change its result on a case."""

    def check(self, case: Case) -> None:
        """Raise a Fault if it cannot run on this case."""
        needed = self.entry.queries.count if self.entry.queries else min(case.unlabeled, 1)
        if self.sees_hidden_labels and case.hidden < needed:
            raise Fault(
                f"{self.entry.title} needs at least {needed} unlabelled rows whose label is known, "
                f"and there are {case.hidden}; raise 'unlabeled', or remove that method"
            )

    @property
    def tuning(self) -> str:
        return self.entry.tuning or self.config.tuning

    @property
    def timeout(self) -> float | None:
        return self.entry.timeout or self.config.timeout

    @property
    def sees_hidden_labels(self) -> bool:
        return self.method.sees_hidden_labels

    @property
    def further_metrics(self) -> list[str]:
        """Those to record beside the error, as far as it can give them."""
        return sorted(set(self.config.metrics or self.default_metrics) - {ERROR})

    def _measure(self, replication: Replication, classes: Integers, **evidence: Any) -> dict[str, float]:
        """The metrics of these predictions for the test rows. `evidence` is scores, probabilities or both."""
        case, truth = replication.case, replication.split.test_classes
        predictions = Predictions(truth, classes, case.n_classes, case.data.positive, **evidence)
        return {ERROR: float(np.mean(classes != truth)), **predictions.measure(self.further_metrics)}


@dataclass(frozen=True)
class GridLearner(Learner):
    """One of sslm's methods, tuned over its grid."""

    settings: Settings

    default_metrics: ClassVar[tuple[str, ...]] = ()

    def load(self) -> None:
        self.method.load()
        self._load_tuning()

    def _load_tuning(self) -> None:
        if self._search == "ge" or self.method.starts_from:
            importlib.import_module("sklearn.linear_model")  # GE's probabilities come from it

    def check(self, case: Case) -> None:
        super().check(case)
        if self._search == "cv" and self._n_labeled(case) <= case.n_classes:
            raise Fault(
                f"'tuning: cv' has no label to hold out for {self.entry.title}: each class has just one; "
                "raise 'labeled', or use 'tuning: ge'"
            )

    @property
    def _search(self) -> str | None:
        """`ge` or `cv`, if one of them has a choice to make."""
        return self.tuning if self.tuning != "test" and self.entry.n_points > 1 else None

    def _n_labeled(self, case: Case) -> int:
        return case.labeled + (case.hidden if self.sees_hidden_labels else 0)

    def count_fits(self, case: Case) -> int:
        fits = self.entry.n_points
        if self._search == "ge":
            fits *= 1 + (self.config.ge.draws or default_draws(self.method, case.labeled))
        if self._search == "cv":
            fits = fits * min(self.config.cv.folds, self._n_labeled(case)) + 1
        return count_labellings(self.method, case.n_classes, self.settings.kernel) * fits

    def identity(self, case: Case) -> list[Any]:
        preprocessing = case.preprocessing.updated(self.entry.preprocessing).model_dump()
        search = getattr(self.config, self._search).model_dump() if self._search else None
        return [self.method.name, self.entry.grid, repr(self.settings), self.tuning, search, preprocessing]

    def run(self, replication: Replication) -> Record:
        sample, test, settings = self._inputs(replication)
        grid, stopwatch = self.entry.grid, Stopwatch()

        def try_out(classifier: Classifier) -> GridErrors:
            if (exact := replication.case.exact_errors(classifier)) is not None:
                return GridErrors(exact)
            return grid_errors(classifier, test, replication.split.test_classes, bool(self.further_metrics))

        with stopwatch:
            if self.tuning == "test":
                settings = with_start(self.method, sample, settings, lambda start: try_out(start).errors)
                first, classifier = 0, fit_grid(self.method, sample, grid, settings).classifier
            else:
                first, classifier = self._tune(sample, with_start(self.method, sample, settings))
        # The classifier holds the whole grid, or else only the point that tuning chose.
        tested = try_out(classifier)
        best, metrics = int(tested.errors.argmin()), {}
        if self.further_metrics:
            scores = tested.best_scores
            if scores is None:
                scores = classifier.select(best).scores(test)[:, 0]
            metrics = self._measure_scores(replication, scores)
        metrics[ERROR] = float(tested.errors[best])
        packed = pack(tested.errors) if self.tuning == "test" else None
        return Record(metrics, point_of(grid, first + best), packed, seconds=stopwatch.seconds)

    def _inputs(self, replication: Replication) -> tuple[Sample, Matrix, Settings]:
        case, split = replication.case, replication.split
        training, test = replication.encoded(self.entry.preprocessing)
        classes = split.classes
        if self.method.sees_hidden_labels:
            classes = np.concatenate([classes, split.hidden_classes])
        if not self.method.uses_unlabeled:
            training = training[: len(classes)]
        return Sample(training, classes, case.n_classes), test, replace(self.settings, seed=replication.seed)

    def _tune(self, sample: Sample, settings: Settings) -> tuple[int, Classifier]:
        """The grid point that the training rows favour, and its fit."""
        if self._search == "ge":
            result = self._estimate(sample, settings)
            return result.best, result.classifier.select(result.best)
        grid, best = self.entry.grid, 0
        if self._search == "cv":
            best = best_point(cv.cross_validate(self.method, sample, grid, settings, self.config.cv.folds))
        one_point = {name: [value] for name, value in point_of(grid, best).items()}
        return best, fit_grid(self.method, sample, one_point, settings).classifier

    def _estimate(self, sample: Sample, settings: Settings) -> GEResult:
        ge = self.config.ge
        return estimate_errors(self.method, sample, self.entry.grid, settings, ge.tau, ge.draws)

    def _measure_scores(self, replication: Replication, scores: Floats) -> dict[str, float]:
        wanted = self.method.gives_probabilities and NEEDS_PROBABILITIES.intersection(self.further_metrics)
        probabilities = probabilities_from_scores(scores) if wanted else None
        return self._measure(
            replication, classes_from_scores(scores), scores=scores.T, probabilities=probabilities
        )


def pack(errors: Floats) -> bytes:
    """As `Record.grid_errors`."""
    return errors.astype("<f8").tobytes()


def point_of(grid: Grid, number: int) -> dict[str, Any]:
    positions = np.unravel_index(number, [len(values) for values in grid.values()]) if grid else ()
    return {name: values[int(at)] for (name, values), at in zip(grid.items(), positions, strict=True)}
