"""The keys of a config, their types, defaults and limits."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from sslm.experiments.config.values import (
    MAX_ROWS,
    Anything,
    Fault,
    Maybe,
    MetricName,
    Name,
    Number,
    Positive,
    Section,
    Several,
    Whole,
    size_rule,
    unknown,
)
from sslm.registry import METHODS
from sslm.solvers.interface import Backend, Kernel, Start, Strategy

MAX_REPLICATIONS = 10_000_000
MAX_GRID_POINTS = 100_000
MAX_DRAWS = 10_000
MAX_FOLDS = 1000
SMALLEST, LARGEST = 1e-12, 1e12

REST = "rest"
"""As `unlabeled`: every row that is neither labelled nor tested."""
UNLABELED = "unlabeled"
"""As `test`: the unlabelled rows are scored."""

Replications = Annotated[Whole, Field(ge=1, le=MAX_REPLICATIONS)]
Tuning = Literal["ge", "cv", "test"]


class Preprocessing(Section):
    """A setting left out is taken from the next level up: method, data set, config."""

    model_config = ConfigDict(frozen=True)

    categories: Maybe[Literal["onehot", "codes"]] = None
    standardize: Maybe[bool] = None

    def updated(self, other: Preprocessing | None) -> Self:
        return self.model_copy(update=other.model_dump(exclude_none=True)) if other else self


class GE(Section):
    tau: Annotated[Number, Field(gt=0, le=1)] = 0.5
    draws: Maybe[Annotated[Whole, Field(ge=2, le=MAX_DRAWS)]] = None


class CV(Section):
    folds: Annotated[Whole, Field(ge=2, le=MAX_FOLDS)] = 5


class Queries(Section):
    count: Annotated[Whole, Field(ge=1)] = 10
    pick: Literal["suggested", "random"] = "suggested"


class FileOptions(Section):
    """How to read a user's file: the options of `sslm fit`."""

    target: str | None = None
    unlabeled_marker: str | None = None
    ignore: Several[str] | None = None
    categorical: Several[str] | None = None
    text: Several[str] | None = None
    keep: Several[str] | None = None
    missing: Several[str] | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    sheet: str | None = None
    encoding: str | None = None
    header: Maybe[bool] = None


class Parameters(Section):
    """What sets the distributions of one name apart. Lists give every combination."""

    q: Maybe[Several[Anything]] = None
    spread: Maybe[Several[Annotated[Number, Field(ge=0, le=0.5)]]] = None
    theta: Maybe[Several[Annotated[Number, Field(ge=0, le=100)]]] = None
    noise: Maybe[Several[Annotated[Number, Field(ge=0, lt=0.5)]]] = None


class _Named(Section):
    name: Name
    label: Name | None = None
    path: str | None = None

    @property
    def title(self) -> str:
        """What the results call it."""
        return self.label or self.name


class DatasetEntry(FileOptions, Parameters, _Named):
    labeled: Maybe[Several[Annotated[Any, size_rule(1)]]] = None
    labeled_per_class: Maybe[Several[Annotated[Whole, Field(ge=1, le=MAX_ROWS)]]] = None
    unlabeled: Maybe[Several[Annotated[Any, size_rule(0, REST)]]] = None
    test: Maybe[Annotated[Any, size_rule(1, UNLABELED)]] = None
    test_path: str | None = None
    splits: str | None = None
    positive: str | None = None
    minority_share: Maybe[Annotated[Number, Field(gt=0, le=0.5)]] = None
    preprocessing: Maybe[Preprocessing] = None
    max_replications: Maybe[Replications] = None

    @property
    def n_cases(self) -> int:
        keys = ("labeled", "labeled_per_class", "unlabeled", *Parameters.model_fields)
        return math.prod(len(getattr(self, key) or [0]) for key in keys)

    @model_validator(mode="after")
    def _one_protocol(self) -> Self:
        if self.splits is not None:
            sizes = ("labeled", "labeled_per_class", "unlabeled", "test", "minority_share")
            self.refuse(sizes, "does not go with 'splits', whose file says which rows are which")
        if self.labeled_per_class is not None:
            self.refuse(["labeled"], "does not go with 'labeled_per_class'")
        if self.test_path is not None:
            self.refuse(["test"], "does not go with 'test_path', all of whose rows are tested")
        return self


class MethodEntry(_Named):
    estimator: str | None = None
    takes_unlabeled: Maybe[bool] = None
    params: dict[str, Anything] = Field(default_factory=dict)
    grid: dict[str, Several[Anything]] = Field(default_factory=dict)
    tuning: Maybe[Tuning] = None
    kernels: Maybe[Several[Kernel]] = None
    sigma2: Maybe[Positive] = None
    tol: Maybe[Positive] = None
    strategy: Maybe[Strategy] = None
    fit_intercept: Maybe[bool] = None
    start: Maybe[Start] = None
    preprocessing: Maybe[Preprocessing] = None
    queries: Maybe[Queries] = None
    timeout: Maybe[Positive] = None

    @property
    def title(self) -> str:
        queried = f"+{self.queries.count} {self.queries.pick} labels" if self.queries else ""
        return self.label or self.name + queried

    @property
    def n_points(self) -> int:
        return math.prod(len(values) for values in self.grid.values())

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        solver_keys = ("kernels", "sigma2", "tol", "strategy", "fit_intercept", "start")
        if self.estimator is not None:
            self.refuse((*solver_keys, "queries"), "does not apply to an estimator, which takes 'params'")
            if self.takes_unlabeled is None:
                raise Fault(
                    "say whether this estimator takes unlabelled rows: 'takes_unlabeled: true' (it gets "
                    "them with y = -1) or 'takes_unlabeled: false' (it gets the labelled rows only)"
                )
        elif self.name in METHODS and METHODS[self.name].takes_raw_table:
            self.refuse(("path", "takes_unlabeled"), "needs an 'estimator'")
            self.refuse(
                (*solver_keys, "grid", "tuning", "preprocessing"),
                f"does not apply to {self.name}, which sets its own",
            )
        elif self.name in METHODS:
            self.refuse(("path", "takes_unlabeled", "params"), "needs an 'estimator'")
            self.refuse(("queries",), "applies to auto only")
            if not METHODS[self.name].takes_kernel:
                self.refuse(("kernels", "sigma2"), f"does not apply to {self.name}, which takes no kernel")
                self.refuse(("fit_intercept",), f"does not apply to {self.name}, which has no intercept")
            if "start" in METHODS[self.name].options:
                self.start = self.start or "centered"  # so that the run's folder says which it was
            else:
                self.refuse(("start",), f"does not apply to {self.name}")
            self._complete_grid()
        else:
            hint = ". For a class of your own, add 'estimator: module.Class'"
            raise Fault(unknown("method", self.name, METHODS) + hint, "name")
        # Reports compare with `svm` and quote the paper by these names.
        if self.title in METHODS and (self.estimator or self.queries or self.title != self.name):
            raise Fault(f"'{self.title}' is another method's name; choose a new one", "label")
        if self.n_points > MAX_GRID_POINTS:
            raise Fault(
                f"the grid is over the limit of {MAX_GRID_POINTS:,} points; list fewer values", "grid"
            )
        return self

    def _complete_grid(self) -> None:
        method = METHODS[self.name]
        for parameter, values in self.grid.items():
            if not method.grid:
                raise Fault(f"{self.name} has no parameters; remove its 'grid'", "grid")
            if parameter not in method.grid:
                raise Fault(unknown(f"{self.name} parameter", parameter, method.grid), "grid", parameter)
            for position, value in enumerate(values):
                if type(value) not in (int, float) or not SMALLEST <= value <= LARGEST:
                    rule = f"{parameter} must be a positive number, from {SMALLEST:g} to {LARGEST:g}"
                    raise Fault(f"{rule}, not {value!r}", "grid", parameter, position)
        self.grid = {name: [float(v) for v in values] for name, values in method.complete(self.grid).items()}


class Config(Section):
    name: Name
    seed: Annotated[Whole, Field(ge=0)] = 0
    replications: Replications = 100
    block: Maybe[Replications] = None
    tuning: Tuning = "ge"
    ge: GE = Field(default_factory=GE)
    cv: CV = Field(default_factory=CV)
    metrics: Maybe[Several[MetricName]] = None
    timeout: Maybe[Positive] = None
    kernels: Several[Kernel] = Field(default=["linear", "gaussian"])
    sigma2: Maybe[Positive] = None
    backend: Backend = "numba"
    tol: Maybe[Positive] = None
    strategy: Strategy = "auto"
    preprocessing: Preprocessing = Field(default_factory=Preprocessing)
    datasets: Several[DatasetEntry]
    methods: Several[MethodEntry]

    @property
    def limits_replications(self) -> bool:
        """Whether `replications` was written down, rather than left to its default."""
        return "replications" in self.model_fields_set

    @model_validator(mode="after")
    def _distinct_methods(self) -> Self:
        titles = set()
        for position, method in enumerate(self.methods):
            if method.title in titles:
                fix = "remove one, or give it a 'label' of its own"
                raise Fault(f"'{method.title}' is listed twice; {fix}", "methods", position)
            titles.add(method.title)
        return self
