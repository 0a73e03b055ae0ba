"""Scikit-learn-style classifiers that a config names by import path."""

import importlib
import inspect
import random
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, Self

import numpy as np

from sslm.experiments.config.values import Fault, unknown
from sslm.experiments.metrics import NEEDS_PROBABILITIES
from sslm.registry import Method
from sslm.solvers.interface import Floats, Grid, GridFit, Integers, Matrix, Problem, Settings, grid_points
from sslm.tuning.classes import Sample

UNLABELED = -1


@dataclass(frozen=True)
class Recipe:
    """How to make an estimator. A parameter written as {estimator: ..., params: ...} is one too."""

    import_path: str
    params: Mapping[str, Any]

    def build(self, point: Mapping[str, Any], seed: int) -> Any:
        """A new estimator at a grid point, in which every `random_state` that is not given is `seed`."""
        maker = self.import_class()
        given = {name: self._value(value, seed) for name, value in {**self.params, **point}.items()}
        inner = {name: given.pop(name) for name in list(given) if "__" in name}
        accepted = inspect.signature(maker).parameters
        if "random_state" in accepted:
            given.setdefault("random_state", seed)
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
            for name in given:
                if name not in accepted:
                    message = unknown(f"{maker.__name__} parameter", name, accepted)
                    raise Fault(message, "grid" if name in point else "params", name)
        estimator = maker(**given)
        if inner:
            estimator.set_params(**inner)
        return estimator

    def _value(self, value: Any, seed: int) -> Any:
        if inner := self._inner(value):
            return inner.build({}, seed)
        return [self._value(item, seed) for item in value] if isinstance(value, list) else value

    def _inner(self, value: Any) -> Recipe | None:
        if isinstance(value, dict) and "estimator" in value and set(value) <= {"estimator", "params"}:
            return Recipe(str(value["estimator"]), value.get("params", {}))
        return None

    def with_inner(self, grid: Grid) -> Iterator[Recipe]:
        """This recipe and those within its parameters and the grid, at any depth."""
        yield self
        values = [*self.params.values(), *map(list, grid.values())]
        while values:
            value = values.pop()
            if inner := self._inner(value):
                yield from inner.with_inner({})
            elif isinstance(value, list):
                values.extend(value)

    @property
    def module(self) -> str:
        return ".".join(self._parts[:-1])

    @property
    def package(self) -> str:
        return self._parts[0]

    @property
    def _parts(self) -> list[str]:
        return self.import_path.replace(":", ".").split(".")

    def folders_within(self, folder: Path) -> list[Path]:
        """If its module is under this folder: that, and the module's own, which holds its siblings."""
        if not PathFinder.find_spec(self.package, [str(folder)]):
            return []
        return [folder, folder.joinpath(*self._parts[:-2])]

    def import_class(self) -> Any:
        *modules, name = self._parts
        if not modules or not all(part.isidentifier() for part in self._parts) or "__main__" in modules:
            raise Fault(f"'{self.import_path}' is not an import path such as sklearn.svm.SVC", "estimator")
        try:
            if self.module not in sys.modules:
                _seed_global_generators(0)  # a module may draw as it is imported
            found = getattr(importlib.import_module(self.module), name)
        except Exception as error:
            fix = "Check the spelling; install the module, or put it beside the config"
            raise Fault(f"cannot import {self.import_path}: {error}. {fix}", "estimator") from error
        if not (inspect.isclass(found) and hasattr(found, "fit")):
            raise Fault(f"{self.import_path} is not a class with a fit method", "estimator")
        return found


def _seed_global_generators(seed: int) -> None:
    """Much research code draws from these, and takes no `random_state`."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


@dataclass(frozen=True, kw_only=True)
class EstimatorMethod(Method):
    """Gives an estimator the shape of sslm's own methods, so that the same tuning serves it."""

    recipe: Recipe

    def train(self, sample: Sample, point: Mapping[str, Any], seed: int) -> Any:
        """Fit one grid point to any number of classes."""
        features, classes = sample.features, sample.classes
        if self.uses_unlabeled:
            classes = np.pad(classes, (0, features.shape[0] - len(classes)), constant_values=UNLABELED)
        _seed_global_generators(seed)
        estimator = self.recipe.build(point, seed)
        # Copies, since an estimator may write into what other methods will read.
        estimator.fit(features[: len(classes)].copy(), classes.copy())
        if self.uses_unlabeled and np.isin(UNLABELED, getattr(estimator, "classes_", ())):
            raise ValueError("it learnt -1 as a class, so it is supervised: set 'takes_unlabeled: false'")
        if getattr(estimator, "classes_", None) is not None:
            _check_classes(np.asarray(estimator.classes_), sample.n_classes, "its classes_ hold")
        return estimator

    def fit(self, problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
        points = grid_points(grid)
        for labels in problem.labels:
            classes = (labels > 0).astype(np.int64)
            if classes.min() == classes.max():
                estimators = [_Constant(int(classes[0]))] * len(points)
            else:
                sample = Sample(problem.features, classes)
                estimators = [self.train(sample, point, settings.seed) for point in points]
            model = _Votes(tuple(estimators))
            yield GridFit(model, model.scores(problem.features), np.full(len(points), np.nan))


def predict(estimator: Any, features: Matrix, n_classes: int) -> Integers:
    predictions = np.asarray(estimator.predict(features.copy())).ravel()
    if len(predictions) != features.shape[0]:
        raise ValueError(f"its predict gave {len(predictions):,} values for {features.shape[0]:,} rows")
    _check_classes(predictions, n_classes, "its predict gave")
    return predictions.astype(np.int64)


def _check_classes(values: np.ndarray, n_classes: int, where: str) -> None:
    """Other labels, such as -1 and +1, would be scored as mistakes without a word."""
    if np.isin(values, range(n_classes)).all():
        return
    shown = ", ".join(map(repr, list(dict.fromkeys(values.ravel().tolist()))[:5]))
    expected = "0 and 1" if n_classes == 2 else f"0 to {n_classes - 1}"
    raise ValueError(f"{where} {shown}, but the classes in y are {expected}; it must predict those")


def evidence(estimator: Any, features: Matrix, n_classes: int, metrics: Collection[str]) -> dict[str, Floats]:
    """Its `probabilities` or else its `scores`, as far as the metrics need them and it has them."""
    if NEEDS_PROBABILITIES.intersection(metrics) and hasattr(estimator, "predict_proba"):
        given = np.asarray(estimator.predict_proba(features.copy()), float)
        # Its columns are for the classes that it saw, in its own order.
        columns = getattr(estimator, "classes_", None)
        columns = np.arange(n_classes) if columns is None else np.asarray(columns, np.int64)
        if given.shape != (features.shape[0], len(columns)):
            raise ValueError(f"its predict_proba gave the shape {given.shape}; give a column for each class")
        probabilities = np.zeros((len(given), n_classes))
        probabilities[:, columns] = given
        return {"probabilities": probabilities}
    if "auc" in metrics and hasattr(estimator, "decision_function"):
        scores = np.asarray(estimator.decision_function(features.copy()), float).reshape(
            features.shape[0], -1
        )
        if scores.shape[1] == n_classes == 2:
            return {"scores": np.diff(scores, axis=1)}
        if scores.shape[1] == (1 if n_classes == 2 else n_classes):
            return {"scores": scores}
    return {}


@dataclass(frozen=True)
class _Constant:
    answer: int

    def predict(self, features: Matrix) -> Integers:
        return np.full(features.shape[0], self.answer)


@dataclass(frozen=True)
class _Votes:
    estimators: tuple[Any, ...]

    def scores(self, features: Matrix) -> Floats:
        return np.where([predict(estimator, features, 2) == 1 for estimator in self.estimators], 1.0, -1.0)

    def select(self, point: int) -> Self:
        return type(self)((self.estimators[point],))
