"""Turns a checked config into the cells of its table, finding every remaining mistake before any work."""

import itertools
import pkgutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sslm.experiments import provenance
from sslm.experiments.cases import Case
from sslm.experiments.config.loading import ConfigFile
from sslm.experiments.config.schema import Config, MethodEntry
from sslm.experiments.config.values import Fault
from sslm.experiments.estimator_learners import (
    EstimatorLearner,
    estimator_learner,
    has_same_code,
    raw_table_learner,
)
from sslm.experiments.external import Recipe
from sslm.experiments.learners import GridLearner, Learner
from sslm.experiments.protocols import cases_of
from sslm.experiments.records import RunError
from sslm.registry import METHODS
from sslm.runfolder import NO_KERNEL
from sslm.solvers.interface import Kernel, Settings

MAX_CELLS = 10_000
_KERNEL_ORDER = ("linear", "gaussian", NO_KERNEL)


@dataclass(frozen=True)
class Cell:
    """One row of the summary."""

    case: Case
    learner: Learner

    @property
    def columns(self) -> tuple[Any, ...]:
        """Its values for `runfolder.CELL_COLUMNS`."""
        case, learner = self.case, self.learner
        return case.title, case.labeled, case.unlabeled, learner.kernel, learner.entry.title, learner.tuning

    def __str__(self) -> str:
        dataset, labeled, unlabeled, kernel, method, _ = self.columns
        with_kernel = method if kernel == NO_KERNEL else f"{method} ({kernel})"
        values = "".join(f" {name}={value}" for name, value in self.case.parameters.items())
        return f"{with_kernel} on {dataset}{values} {labeled}+{unlabeled}"


@dataclass(frozen=True)
class Plan:
    """Each case with each learner. Learners stand in a fixed order, whatever the config's."""

    config: Config
    cases: tuple[Case, ...]
    learners: tuple[Learner, ...]

    @cached_property
    def cells(self) -> list[Cell]:
        return [Cell(case, learner) for case in self.cases for learner in self.learners]

    def cells_of(self, case: int) -> range:
        """The positions of the cells of the case at this position."""
        return range(case * len(self.learners), (case + 1) * len(self.learners))

    @property
    def n_tasks(self) -> int:
        return sum(len(case.blocks.starts) for case in self.cases)

    @cached_property
    def keys(self) -> list[str]:
        """For each cell, a checksum of all that its records depend on."""
        shared = [provenance.code_digest(), provenance.versions(), self.config.seed]
        keys = []
        for case, learner in itertools.product(self.cases, self.learners):
            rows = [case.data.checksum, case.data.positive, case.identity, case.protocol]
            method = [learner.identity(case), learner.further_metrics, self._folder_if_needed(learner)]
            keys.append(provenance.digest([shared, rows, method]))
        return keys

    def _folder_if_needed(self, learner: Learner) -> str | None:
        """Two copies of a user's method may differ only in files that they load by a computed name."""
        if not isinstance(learner, EstimatorLearner):
            return None
        estimators = (other for other in self.learners if isinstance(other, EstimatorLearner))
        folders = {str(other.code.folders) for other in estimators if other.sources == learner.sources}
        return str(learner.code.folders) if len(folders) > 1 else None

    def check_estimators(self) -> None:
        """On another machine: are the user's estimators the ones that the plan was made with?"""
        for learner in self.learners:
            if isinstance(learner, EstimatorLearner) and not has_same_code(learner):
                name = learner.entry.estimator
                raise RunError(f"A worker lacks {name}, or has other code for it. Install the same there.")


def make_plan(file: ConfigFile) -> Plan:
    config = file.config
    learners: list[Learner] = []
    for position, method in enumerate(config.methods):
        with file.blaming("methods", position):
            learners += _learners_of(method, file)
    cases: list[Case] = []
    by_title: dict[str, dict[str, Case]] = {}
    for position, dataset in enumerate(config.datasets):
        with file.blaming("datasets", position):
            if (len(cases) + dataset.n_cases) * len(learners) > MAX_CELLS:
                raise Fault(
                    f"over the limit of {MAX_CELLS:,} cells (sizes × kernels × methods); split the config"
                )
            for case in cases_of(dataset, file):
                _check_distinct(case, by_title)
                for learner in learners:
                    learner.check(case)
                cases.append(case)
    return Plan(config, tuple(cases), tuple(sorted(learners, key=_learner_order)))


def _learner_order(learner: Learner) -> tuple[int, int, str]:
    names = list(METHODS)
    rank = len(names) if learner.entry.estimator else names.index(learner.entry.name)
    return _KERNEL_ORDER.index(learner.kernel), rank, learner.entry.title


def _check_distinct(case: Case, earlier: dict[str, dict[str, Case]]) -> None:
    """Cases of one title must be told apart by their columns, and agree in all else."""
    namesakes = earlier.setdefault(case.title, {})
    other = next(iter(namesakes.values()), case)
    if namesakes.setdefault(repr([case.labeled, case.unlabeled, case.varied_parameters]), case) is not case:
        fix = "remove one, or give it a 'label' of its own"
        raise Fault(f"'{case.title}' is listed twice with {case.labeled}+{case.unlabeled} rows; {fix}")
    if _fixed_by_title(other) != _fixed_by_title(case):
        raise Fault(f"'{case.title}' already names other data; give this entry a 'label' of its own")


def _fixed_by_title(case: Case) -> list[Any]:
    parameters = {
        name: value for name, value in case.parameters.items() if name not in case.varied_parameters
    }
    return [case.data.checksum, case.data.positive, case.transductive, parameters]


def _learners_of(entry: MethodEntry, file: ConfigFile) -> Iterator[Learner]:
    config = file.config
    if entry.estimator is not None:
        yield estimator_learner(entry, Recipe(entry.estimator, entry.params), file)
        return
    method = METHODS[entry.name]
    if method.takes_raw_table:
        yield raw_table_learner(entry, config, method)
        return
    learner_class = pkgutil.resolve_name(method.learner) if method.learner else GridLearner
    kernels: list[Kernel] = (entry.kernels or config.kernels) if method.takes_kernel else ["linear"]
    for kernel in dict.fromkeys(kernels):
        settings = Settings(
            kernel=kernel,
            sigma2=(entry.sigma2 or config.sigma2) if kernel == "gaussian" else None,
            backend=config.backend,
            tol=entry.tol or config.tol,
            fit_intercept=entry.fit_intercept is not False,
            start=entry.start or "centered",
            strategy=entry.strategy or config.strategy,
        )
        yield learner_class(entry, config, method, kernel if method.takes_kernel else NO_KERNEL, settings)
