"""The learners that are scikit-learn-style classes: a user's own estimator, and `auto`."""

import importlib
import itertools
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from sslm.experiments import external, provenance
from sslm.experiments.cases import Case, Replication
from sslm.experiments.clock import Stopwatch
from sslm.experiments.config.loading import ConfigFile
from sslm.experiments.config.schema import Config, MethodEntry
from sslm.experiments.config.values import Fault
from sslm.experiments.external import EstimatorMethod, Recipe
from sslm.experiments.learners import NO_TUNING, GridLearner, Learner, pack, point_of
from sslm.experiments.records import Record
from sslm.experiments.user_code import Checksums, UserCode
from sslm.registry import Method
from sslm.runfolder import BRIER, NO_KERNEL
from sslm.solvers.interface import Grid, Integers, Settings
from sslm.tuning import cv
from sslm.tuning.classes import Sample
from sslm.tuning.points import best_point

QUERIED_LABELS = "queried_labels"


@dataclass(frozen=True)
class EstimatorLearner(GridLearner):
    """A user's estimator. GE is defined for two classes, but what is tested is its own fit to them all."""

    method: EstimatorMethod
    code: UserCode
    sources: Checksums
    """Of the user's files that its module leads to."""
    packages: Checksums
    """Of the source of the installed packages that its classes come from."""

    default_metrics = (BRIER,)

    def load(self) -> None:
        self._load_tuning()
        with self.code.active():
            self.method.recipe.import_class()

    def count_fits(self, case: Case) -> int:
        if self._search == "cv":
            return self.entry.n_points * min(self.config.cv.folds, case.labeled) + 1
        return super().count_fits(case) + 1 if self._search else self.entry.n_points

    def identity(self, case: Case) -> list[Any]:
        own = [self.entry.params, self.method.uses_unlabeled, self.sources, self.packages]
        return [*super().identity(case), *own]

    def run(self, replication: Replication) -> Record:
        sample, test, settings = self._inputs(replication)
        grid, stopwatch = self.entry.grid, Stopwatch()
        errors = np.full(self.entry.n_points, np.inf)
        with self.code.active():
            with stopwatch:
                points = [self._choose(sample, settings)] if self._search else range(self.entry.n_points)
            for point in points:
                with stopwatch:
                    estimator = self.method.train(sample, point_of(grid, point), settings.seed)
                classes = external.predict(estimator, test, sample.n_classes)
                errors[point] = np.mean(classes != replication.split.test_classes)
                if errors.argmin() == point:
                    best, best_estimator, best_classes = point, estimator, classes
            evidence = external.evidence(best_estimator, test, sample.n_classes, self.further_metrics)
        metrics = self._measure(replication, best_classes, **evidence)
        packed = pack(errors) if self.tuning == "test" else None
        return Record(metrics, point_of(grid, best), packed, seconds=stopwatch.seconds)

    def _choose(self, sample: Sample, settings: Settings) -> int:
        if self._search == "ge":
            return self._estimate(sample, settings).best
        wrong = np.zeros(self.entry.n_points)
        for training, held_out in cv.folds_of(sample, self.config.cv.folds, settings.seed):
            for point in range(self.entry.n_points):
                estimator = self.method.train(training, point_of(self.entry.grid, point), settings.seed)
                classes = external.predict(estimator, held_out.features, sample.n_classes)
                wrong[point] += np.count_nonzero(classes != held_out.classes)
        return best_point(wrong)


@dataclass(frozen=True)
class RawTableLearner(Learner):
    """A method that encodes and tunes for itself. With `queries`, hidden labels stand in for an annotator."""

    @property
    def recipe(self) -> Recipe:
        params = {"infer_columns": False} | self.entry.params  # the columns are read already
        return Recipe(f"sslm.{self.method.estimator}", params)

    def load(self) -> None:
        self.recipe.import_class()
        importlib.import_module("sslm.auto.fit")  # The class leaves this to its first fit.

    def check(self, case: Case) -> None:
        super().check(case)
        if self.entry.queries and case.transductive:
            raise Fault(
                f"{self.entry.title} would be scored on rows whose labels it was told; "
                "give test rows, or remove its 'queries'"
            )

    @property
    def tuning(self) -> str:
        return NO_TUNING

    @property
    def sees_hidden_labels(self) -> bool:
        return self.entry.queries is not None

    def count_fits(self, case: Case) -> int:
        return 2 if self.entry.queries and self.entry.queries.pick == "suggested" else 1

    def identity(self, case: Case) -> list[Any]:
        return [self.entry.model_dump(include={"name", "params", "queries"})]

    def run(self, replication: Replication) -> Record:
        from sslm.estimators.labels import UnlabeledMarkerWarning  # It loads scikit-learn.

        split, stopwatch = replication.split, Stopwatch()
        labels = np.pad(split.classes, (0, split.n_unlabeled), constant_values=external.UNLABELED)
        training, model = split.training, self.recipe.build({}, replication.seed)
        # Here -1 is the marker beyond doubt, however many rows are of class 0.
        with stopwatch, warnings.catch_warnings(action="ignore", category=UnlabeledMarkerWarning):
            asked = self._ask(model, training, labels, replication)
            labels[asked] = split.hidden_classes[asked - split.n_labeled]
            model.fit(training, labels)
        probabilities = model.predict_proba(split.test)
        metrics = self._measure(replication, probabilities.argmax(axis=1), probabilities=probabilities)
        if self.entry.queries:
            metrics[QUERIED_LABELS] = len(asked)
        return Record(metrics, seconds=stopwatch.seconds)

    def _ask(self, model: Any, training: Any, labels: Integers, replication: Replication) -> Integers:
        """The training rows whose labels are to be revealed."""
        split, queries = replication.split, self.entry.queries
        if queries is None:
            return np.zeros(0, np.int64)
        n_hidden = len(split.hidden_classes)
        if queries.pick == "random":
            rows = split.n_labeled + np.random.default_rng(replication.seed).permutation(n_hidden)
            return rows[: queries.count]
        model.fit(training, labels)
        # Rows that have no label in the file cannot be answered, so ask for that many more.
        rows = np.asarray(model.suggest(queries.count + split.n_unlabeled - n_hidden))
        return rows[rows < split.n_labeled + n_hidden][: queries.count]


def estimator_learner(entry: MethodEntry, recipe: Recipe, file: ConfigFile) -> EstimatorLearner:
    parts, folder = list(recipe.with_inner(entry.grid)), file.resolve(entry.path or ".")
    # A folder is searched only if it holds a module that the config names.
    folders = [found for part in parts for found in part.folders_within(folder)]
    if folders:
        entry.path = entry.path or "."
    code = UserCode(list(dict.fromkeys(folders)))
    with code.active():
        _try_out(recipe, entry.grid)
        sources, packages = _code_of(parts, code)
    method = EstimatorMethod(
        recipe.import_path,
        summary="",
        function="",
        grid=entry.grid,
        takes_kernel=False,
        uses_unlabeled=bool(entry.takes_unlabeled),
        by_pairs=False,
        recipe=recipe,
    )
    return EstimatorLearner(entry, file.config, method, NO_KERNEL, Settings(), code, sources, packages)


def raw_table_learner(entry: MethodEntry, config: Config, method: Method) -> RawTableLearner:
    learner = RawTableLearner(entry, config, method, NO_KERNEL)
    if entry.params:
        _try_out(learner.recipe, {})
    return learner


def _try_out(recipe: Recipe, grid: Grid) -> None:
    """Build the estimator with each value of each parameter, so that it refuses the bad ones now."""
    first = {name: values[0] for name, values in grid.items()}
    for change in [{}, *({name: value} for name, values in grid.items() for value in values[1:])]:
        try:
            estimator = recipe.build(first | change, seed=0)
            # Scikit-learn's estimators would otherwise wait until `fit` to check their parameters.
            if hasattr(estimator, "_parameter_constraints"):
                estimator._validate_params()
        except Fault:
            raise
        except Exception as error:
            raise Fault(f"{recipe.import_path} refuses its 'params' or 'grid': {error}") from error
        if not hasattr(estimator, "predict"):
            raise Fault(f"{recipe.import_path} has no predict method; name a classifier", "estimator")


def _code_of(parts: list[Recipe], code: UserCode) -> tuple[Checksums, Checksums]:
    """The checksums of the user's files behind these classes, and of the installed packages."""
    sources: Checksums = {}
    packages: Checksums = {}
    for part in parts:
        part.import_class()
        if files := code.reached_from(part.module):
            sources |= files
        elif part.package not in packages:
            packages[part.package] = provenance.package_digest(part.package)
    return sources, packages


def has_same_code(learner: EstimatorLearner) -> bool:
    with learner.code.active():
        try:
            for part in learner.method.recipe.with_inner(learner.entry.grid):
                part.import_class()
        except Fault:
            return False
        packages = {name: provenance.package_digest(name) for name in learner.packages}
    same_files = all(itertools.starmap(learner.code.is_current, learner.sources.items()))
    return same_files and packages == learner.packages
