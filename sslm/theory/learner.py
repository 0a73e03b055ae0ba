"""Zhang's SVM on his kind of data: fitted many samples at once, and recorded beside what his theory says."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sslm.experiments.cases import Case, Group
from sslm.experiments.clock import Stopwatch
from sslm.experiments.config.values import Fault
from sslm.experiments.learners import NO_TUNING, GridLearner
from sslm.experiments.records import Record
from sslm.runfolder import ERROR
from sslm.solvers.interface import Floats
from sslm.theory.cases import ExactCase
from sslm.theory.columns import (
    BEYOND,
    BOUND,
    DISTANCE,
    DISTANCE_BOUND,
    EXACT_ERROR,
    ROBUSTNESS,
    VACUOUS_BELOW,
)
from sslm.theory.distributions import Clusters
from sslm.theory.population import behind_bounds, of_clusters


@dataclass(frozen=True)
class ZhangLearner(GridLearner):
    """The registry names this class for `svm_lambda`, and for `hard_margin`, which has no λ."""

    @property
    def tuning(self) -> str:
        return super().tuning if self.entry.n_points > 1 else NO_TUNING

    def check(self, case: Case) -> None:
        super().check(case)
        if not isinstance(case, ExactCase) or "lam" in self.entry.grid or case.distribution.separable:
            return
        cause = "'noise' above 0" if case.distribution.noise else "a 'spread' of 1/3 or more"
        raise Fault(
            f"{self.entry.title} needs separable data, and {case.title} is not separable with {cause}; "
            "change that, or use svm_lambda"
        )

    def run_group(self, group: Group) -> Iterator[Record]:
        from sslm.solvers.margin.zhang import fit_many

        case = group.case
        clusters = case.distribution if isinstance(case, ExactCase) else None
        # Many samples at once give the error alone, and at one λ.
        if not isinstance(clusters, Clusters) or self.entry.n_points > 1:
            yield from super().run_group(group)
            return
        chosen = {name: value for name, (value,) in self.entry.grid.items()}
        lam, products = chosen.get("lam", 0.0), _products(case, clusters, group.seed, group.numbers)
        stopwatch = Stopwatch()
        with stopwatch:
            weights = fit_many(products, lam, self.settings)
        errors = clusters.linear_errors(weights, np.zeros(len(weights)))
        # Measured from the first, so that equal errors have a spread of exactly 0.
        metrics = {ERROR: float(errors[0] + (errors - errors[0]).mean())}
        if lam:
            distances = np.hypot(*(weights - of_clusters(clusters, lam).weights).T)
            metrics[DISTANCE] = float(distances.mean())
            # In the two-point example a distance can be δ exactly.
            metrics |= {name: float(np.mean(distances >= delta - 1e-9)) for name, delta in BEYOND.items()}
        squares = float(np.square(errors - metrics[ERROR]).sum())
        facts = _facts(clusters, lam, case.labeled)
        yield Record(metrics, chosen, None, len(errors), squares, facts, stopwatch.seconds)


@functools.lru_cache(maxsize=1)  # A group's learners ask one after another.
def _products(case: ExactCase, clusters: Clusters, seed: int, numbers: range) -> Floats:
    """y·x for the labelled rows of these replications, as (replications, rows, 2)."""
    n_rows = case.labeled + case.unlabeled
    products = clusters.draw_products(len(numbers) * n_rows, case.stream(seed, numbers[0]))
    return products.reshape(len(numbers), n_rows, -1)[:, : case.labeled]


@functools.cache
def _facts(clusters: Clusters, lam: float, n: int) -> dict[str, float]:
    if not lam and clusters.spread:
        return {}  # The bounds are for λ > 0.
    solution = behind_bounds(clusters, lam)
    facts = {ROBUSTNESS: solution.robustness, BOUND: solution.error_bound(n, solution.useful_gamma)}
    if (needed := solution.sample_size(1.0, solution.useful_gamma)) < math.inf:
        facts[VACUOUS_BELOW] = needed
    if lam:
        return facts | {DISTANCE_BOUND: solution.mean_distance_bound(n)}
    return facts | {EXACT_ERROR: float(clusters.hard_margin_error(n))}
