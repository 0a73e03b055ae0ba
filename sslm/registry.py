"""Every method, once. Configs, `sslm fit`, the scikit-learn classes and the tests all read this list.

Importing this loads no library: a method's module, and so numba, loads when it is first fitted.
"""

import math
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from sslm.solvers import memory

if TYPE_CHECKING:
    from sslm.solvers.interface import Grid, GridFit, Integers, Matrix, Problem, Settings


def powers_of_ten(first: int, last: int, per_decade: int = 1) -> tuple[float, ...]:
    """10^(m / per_decade) for m = first..last."""
    return tuple(10.0 ** (m / per_decade) for m in range(first, last + 1))


@dataclass(frozen=True)
class Method:
    """A way to fit a whole grid in one call."""

    name: str
    summary: str
    function: str
    """As `module:function` within `sslm.solvers`, with the signature of `fit`."""
    grid: Grid
    """The default grid. Its keys are the parameters, in the order that sets grid order."""
    takes_kernel: bool = True
    uses_unlabeled: bool = True
    estimator: str | None = None
    """Its scikit-learn class's name in `sslm`. Unless it is written out, it is derived from this entry."""
    defaults: Mapping[str, float | str] = field(default_factory=dict)
    """A derived class's default parameters, where they are not the middle of the grid."""
    options: tuple[str, ...] = ()
    """What else a user may set for it, of `start` and `class_shares`."""
    by_pairs: bool | Literal["if linear"] = True
    """Whether three or more classes are fitted a pair at a time, or else each against the rest."""
    pairs_function: str | None = None
    """A function that fits all the pairs at once where it can, with the signature of `fit_pairs`."""
    starts_from: str | None = None
    """A method whose tuned fit is this one's starting point."""
    sees_hidden_labels: bool = False
    """The runner hands such a method every training row with its true label."""
    gives_probabilities: bool = False
    """Its scores run from -1 to 1, and are twice a probability less 1."""
    takes_raw_table: bool = False
    """Its estimator encodes and tunes for itself, so there is no `function` and no grid."""
    study_only: bool = False
    """It serves the convergence studies, and `sslm fit` does not offer it."""
    learner: str | None = None
    """As `module:Class`: the runner's class for it, where that is not the usual one."""

    def fit(self, problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
        """Yield the grid's fits for each labelling in turn."""
        grid = self.complete(grid)
        memory.require_grid(math.prod(map(len, grid.values())), problem.features.shape)
        return self.load()(problem, grid, settings)

    def fit_pairs(
        self, features: Matrix, classes: Integers, grid: Grid, settings: Settings
    ) -> GridFit | None:
        """One fit that holds a function for each pair of the labelled rows' classes, or None."""
        if not self.pairs_function:
            return None
        function = pkgutil.resolve_name(f"sslm.solvers.{self.pairs_function}")
        return function(features, classes, self.complete(grid), settings)

    def load(self) -> Callable[[Problem, Grid, Settings], Iterator[GridFit]]:
        """Import its function."""
        return pkgutil.resolve_name(f"sslm.solvers.{self.function}")

    def complete(self, grid: Grid) -> Grid:
        """Put a grid's parameters in order, with the default values for those that it leaves out."""
        return {name: grid.get(name, values) for name, values in self.grid.items()}


_SVM_GRID = {"C": powers_of_ten(-4, 6, 2)}
_SSVM_GRID = {"C1": powers_of_ten(-2, 2), "C2": (0.01, 1.0, 100.0), "C3": powers_of_ten(-8, 12, 4)}

_ENTRIES = (
    Method(
        "svm",
        "SVM on the labelled rows",
        "margin.svm:fit",
        _SVM_GRID,
        uses_unlabeled=False,
        estimator="SVM",
        pairs_function="margin.one_svm:fit_pairs",
    ),
    Method(
        "tsvm",
        "Transductive SVM (Joachims 1999)",
        "margin.tsvm:fit",
        {"C": powers_of_ten(-2, 3), "C_unlabeled": powers_of_ten(-2, 3)},
        estimator="TSVM",
        options=("class_shares",),
    ),
    Method(
        "graph",
        "Harmonic scores (Zhu et al. 2003)",
        "graph.harmonic:fit",
        {"sigma": powers_of_ten(-8, 12, 4)},
        takes_kernel=False,
        estimator="GraphClassifier",
        options=("class_shares",),
        by_pairs=False,
        gives_probabilities=True,
    ),
    Method(
        "ssvm",
        "Large margin with the hinge loss (Wang and Shen 2007)",
        "margin.ssvm:fit_ssvm",
        _SSVM_GRID,
        estimator="SSVM",
        options=("start",),
    ),
    Method(
        "spsi",
        "Large margin with the psi loss (Wang and Shen 2007)",
        "margin.ssvm:fit_spsi",
        _SSVM_GRID,
        estimator="SPSI",
        options=("start",),
    ),
    Method(
        "espsi",
        "Expected psi loss (Wang et al. 2009)",
        "margin.espsi:fit",
        {"C": powers_of_ten(-30, 30, 10)},
        estimator="ESPSI",
        options=("start",),
        starts_from="spsi",
    ),
    Method(
        "lapsvm",
        "Laplacian SVM (Belkin et al. 2006)",
        "margin.lapsvm:fit",
        {"C": powers_of_ten(0, 2), "smoothness": powers_of_ten(2, 5)},
        estimator="LapSVM",
        defaults={"C": 10.0, "smoothness": 1e4, "kernel": "gaussian"},
        by_pairs="if linear",
    ),
    Method(
        "svm_complete",
        "SVM that is given the hidden labels too: a floor",
        "margin.svm:fit",
        _SVM_GRID,
        uses_unlabeled=False,
        sees_hidden_labels=True,
    ),
    Method(
        "svm_lambda",
        "Linear SVM, no intercept (Zhang 2000)",
        "margin.zhang:fit_lambda",
        {"lam": powers_of_ten(-8, 2, 2)},
        takes_kernel=False,
        uses_unlabeled=False,
        estimator="LambdaSVM",
        study_only=True,
        learner="sslm.theory.learner:ZhangLearner",
    ),
    Method(
        "hard_margin",
        "svm_lambda's limit as lam falls to 0",
        "margin.zhang:fit_hard_margin",
        {},
        takes_kernel=False,
        uses_unlabeled=False,
        estimator="HardMarginSVM",
        study_only=True,
        learner="sslm.theory.learner:ZhangLearner",
    ),
    Method(
        "auto",
        "Learns from the raw table, with nothing to tune",
        "",
        {},
        takes_kernel=False,
        estimator="AutoClassifier",
        takes_raw_table=True,
    ),
)
METHODS = {method.name: method for method in _ENTRIES}

FIT_METHODS = [method.name for method in _ENTRIES if method.estimator and not method.study_only]
"""The methods for users' own data, which `sslm fit` offers."""
