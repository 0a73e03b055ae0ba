"""What ESPSI needs before its own grid: a kernel width and a tuned start."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sslm.registry import METHODS, Method
from sslm.solvers.distances import squared_distances
from sslm.solvers.interface import Floats, Integers, Settings, grid_points
from sslm.tuning.classes import Sample, fit_grid
from sslm.tuning.classifiers import Classifier
from sslm.tuning.ge import estimate_errors

# The start is only a start, so a large sample tunes it on a part of its rows.
_MOST_LABELED, _MOST_UNLABELED, _MOST_DRAWS = 80, 500, 20


def with_start(
    method: Method, sample: Sample, settings: Settings, oracle: Callable[[Classifier], Floats] | None = None
) -> Settings:
    """Add the parameters of the method that this one starts from, if any.

    They are tuned by GE, unless `oracle` gives each grid point's test error.
    """
    if method.starts_from is None or settings.start_parameters is not None:
        return settings
    part, first = _part_of(sample, settings.seed), METHODS[method.starts_from]
    if settings.kernel == "gaussian" and settings.sigma2 is None:
        settings = replace(settings, sigma2=_median_squared_gap(part))
    if oracle is None:
        draws = min(max(len(part.classes), 2), _MOST_DRAWS)
        best = estimate_errors(first, part, first.grid, settings, draws=draws).best
    else:
        best = int(oracle(fit_grid(first, part, first.grid, settings).classifier).argmin())
    return replace(settings, start_parameters=grid_points(first.grid)[best])


def _part_of(sample: Sample, seed: int) -> Sample:
    rng, n_labeled = np.random.default_rng(seed), len(sample.classes)

    def some(rows: Integers, count: int) -> Integers:
        return np.sort(rng.permutation(rows)[:count])

    kept_share = min(_MOST_LABELED / n_labeled, 1)
    by_class = (np.flatnonzero(sample.classes == code) for code in range(sample.n_classes))
    labeled = np.sort(np.concatenate([some(rows, int(np.ceil(kept_share * len(rows)))) for rows in by_class]))
    unlabeled = some(np.arange(n_labeled, sample.features.shape[0]), _MOST_UNLABELED)
    return replace(
        sample, features=sample.features[np.r_[labeled, unlabeled]], classes=sample.classes[labeled]
    )


def _median_squared_gap(sample: Sample) -> float | None:
    """σ², where σ is the median distance between labelled rows of different classes."""

    rows = sample.features[: len(sample.classes)]
    gaps = np.sqrt(squared_distances(rows, rows)[sample.classes[:, None] != sample.classes])
    return (float(np.median(gaps)) ** 2 or None) if len(gaps) else None
