"""The fits behind Figures 2 and 3 of Wang and Shen (2007), each on one sample of a built-in data set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sslm.datasets import builtin, splits
from sslm.errors import InputError
from sslm.features.encoder import Encoder, encode
from sslm.registry import METHODS, powers_of_ten
from sslm.solvers.interface import Floats, Model, Settings
from sslm.tuning.classes import Sample, fit_grid
from sslm.tuning.ge import estimate_errors

COSTS = ("C1", "C2", "C3")
_MESH_POINTS = 300
_MESH_MARGIN = 0.4
_SEEDS_TRIED = 100


@dataclass(frozen=True)
class Drawn:
    """One split of a built-in data set, preprocessed as in the tables."""

    split: splits.Split
    encoder: Encoder
    sample: Sample


def draw_sample(dataset: str, seed: int) -> Drawn:
    entry, source = builtin.BUILTIN[dataset], builtin.load(dataset)
    split = splits.draw_split(source, entry.labeled, entry.unlabeled, np.random.default_rng(seed))
    encoder, features = encode(split.training, "codes")
    return Drawn(split, encoder, Sample(features, split.classes, len(source.class_names)))


def estimated_errors(
    drawn: Drawn, method: str, settings: Settings, per_decade: int = 4
) -> tuple[Sequence[float], Floats, tuple[int, ...]]:
    """The values of each cost, from 0.01 to 1,000; GE as (C1, C2, C3); and the chosen point's index."""
    values = powers_of_ten(-2 * per_decade, 3 * per_decade, per_decade)
    result = estimate_errors(METHODS[method], drawn.sample, dict.fromkeys(COSTS, values), settings)
    estimates = result.estimates.reshape((len(values),) * len(COSTS))
    return values, estimates, tuple(map(int, np.unravel_index(result.best, estimates.shape)))


def boundary_models(
    drawn: Drawn, method: str, settings: Settings, costs: Sequence[float]
) -> dict[str, Model]:
    """f, g and the SVM that they start from, by name."""
    grid = {name: [value] for name, value in zip(COSTS, costs, strict=True)}
    (fit,) = fit_grid(METHODS[method], drawn.sample, grid, settings).fits
    (svm,) = fit_grid(METHODS["svm"], drawn.sample, {"C": grid["C1"]}, settings).fits
    assert fit.gap_model is not None
    return {f"{method} f": fit.model, f"{method} g": fit.gap_model, "svm": svm.model}


def require_known_boundary(dataset: str) -> None:
    if builtin.BUILTIN[dataset].best_rule is None:
        names = ", ".join(name for name, entry in builtin.BUILTIN.items() if entry.best_rule)
        raise InputError(f"Figure 3 needs two-dimensional data with a known boundary; use one of {names}")


def first_seed_with_boundaries(
    dataset: str, method: str, settings: Settings, costs: Sequence[float]
) -> int | None:
    """With so small a C1 a function often has one sign everywhere, which leaves nothing to draw."""
    for seed in range(_SEEDS_TRIED):
        drawn = draw_sample(dataset, seed)
        models = boundary_models(drawn, method, settings, costs)
        scores = (model.scores(drawn.sample.features) for model in models.values())
        if all(values.min() < 0 < values.max() for values in scores):
            return seed
    return None


def boundary_surfaces(
    dataset: str, drawn: Drawn, models: dict[str, Model]
) -> tuple[dict[str, pd.DataFrame], dict[str, float]]:
    """The scores of each model and of the best rule, indexed by y and x on a mesh; and their test errors."""
    training, best_rule = drawn.split.training, builtin.BUILTIN[dataset].best_rule
    assert best_rule is not None

    def scores_of(points: Floats) -> dict[str, Floats]:
        features = drawn.encoder.transform(pd.DataFrame(points, columns=training.columns))
        scores = {name: model.scores(features)[0] for name, model in models.items()}
        return scores | {"true boundary": best_rule(points)}

    x, y = np.linspace(training.min() - _MESH_MARGIN, training.max() + _MESH_MARGIN, _MESH_POINTS).T
    on_mesh = scores_of(np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2))
    on_test = scores_of(drawn.split.test.to_numpy())
    surfaces = {name: pd.DataFrame(scores.reshape(len(y), len(x)), y, x) for name, scores in on_mesh.items()}
    errors = {name: np.mean((scores > 0) != drawn.split.test_classes) for name, scores in on_test.items()}
    return surfaces, errors
