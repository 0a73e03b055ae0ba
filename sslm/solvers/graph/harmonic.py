"""Harmonic scores with class mass normalisation (Zhu, Ghahramani and Lafferty 2003).

An unlabelled row's score is the mean of the other rows' scores, weighted by exp(−‖s − t‖²/σ²); a new
row's is the same mean over the training rows. Equivalently, a random walk from the row ends at a label.

That full graph takes time in n³, so many rows get a graph of nearest neighbours instead. Its scores are
others, not an approximation of the same ones. They are therefore blended in gradually as the rows grow.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from sslm.progress import Progress
from sslm.solvers import memory
from sslm.solvers.graph import full
from sslm.solvers.graph.models import BlendedModel, GraphModel
from sslm.solvers.interface import Floats, Grid, GridFit, Problem, Settings

if TYPE_CHECKING:
    from sslm.solvers.graph.sparse import SparseGraph

FULL_ROWS = 600
"""Up to this many rows, the most in the paper's tables, the full graph alone gives the scores."""
NEIGHBOUR_ROWS = 2000
"""From this many, at which the full graph takes ten times as long, the neighbour graph alone does."""

# A few unlabelled rows need not hold the classes in their shares, so they are made up to this many.
_LEAST_UNLABELED = 50
# Scores that differ by less differ by the solver's error.
_LEAST_CONTRAST = 1e-5
# The classes' mean scores are taken to differ by a part of the gap between the high scores and the low. Were
# it the whole, a rare class would get its full share of the rows even from scores that are noise. The part
# grows to this limit with the labels of the rarer class, and is half of it at so many.
_MOST_SEPARATION, _LABELS_FOR_HALF = 0.9, 3


def fit(problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
    sigmas, progress = np.asarray(grid["sigma"], float), Progress(settings.progress)
    memory.require(
        16.0 * (len(problem.labels) + 4) * len(sigmas) * problem.n_rows,
        f"{len(problem.labels):,} labellings of {problem.n_rows:,} rows at {len(sigmas)} values of sigma",
        "Use a smaller grid, or tune on a sample of the rows.",
    )
    weight = _neighbour_weight(problem.n_rows, settings.strategy)
    # Neither does any work until it is read.
    full_fits = _fit_full(problem, sigmas, progress)
    neighbour_fits = _fit_sparse(problem, sigmas, settings.seed, progress)
    fits: Iterator[tuple[GraphModel | BlendedModel, Floats]]
    if weight == 0:
        fits = full_fits
    elif weight == 1:
        fits = neighbour_fits
    else:
        fits = (_blended(*pair, weight) for pair in zip(full_fits, neighbour_fits, strict=True))
    return (GridFit(model, scores, np.full(len(sigmas), np.nan)) for model, scores in fits)


def _neighbour_weight(n_rows: int, strategy: str) -> float:
    if strategy == "auto":
        return float(np.interp(n_rows, [FULL_ROWS, NEIGHBOUR_ROWS], [0, 1]))
    return 0.0 if strategy == "exact" else 1.0


Scored = tuple[GraphModel, Floats]
"""A model, and its scores on the training rows."""


def _blended(on_full: Scored, on_neighbours: Scored, weight: float) -> tuple[BlendedModel, Floats]:
    (full_model, full_scores), (neighbour_model, neighbour_scores) = on_full, on_neighbours
    model = BlendedModel(full_model, neighbour_model, weight)
    return model, model.blend(full_scores, neighbour_scores)


def _fit_full(problem: Problem, sigmas: Floats, progress: Progress) -> Iterator[Scored]:
    graph = full.FullGraph(problem.features, problem.n_labeled, len(sigmas), progress)
    for labelling, reach in enumerate(_reaches(graph, problem, sigmas)):
        share, unlabeled = _positive_share(problem, labelling), reach[:, :, problem.n_labeled :]
        model = GraphModel(
            problem.features, sigmas, reach, _class_weights(unlabeled, problem.n_labeled, share), share
        )
        # Scored as a new row, an unlabelled row adds only its own score to a mean that equals it.
        labeled = full.weighted_means(graph.from_labeled, sigmas, reach)
        yield model, model.scores_from(np.concatenate([labeled, unlabeled], axis=2))


def _fit_sparse(problem: Problem, sigmas: Floats, seed: int, progress: Progress) -> Iterator[Scored]:
    from sslm.solvers.graph import sparse  # A fit to few rows never loads scipy's graphs.

    graph = sparse.SparseGraph(problem.features, seed, progress)
    for labelling, reach in enumerate(_reaches(graph, problem, sigmas)):
        share = _positive_share(problem, labelling)
        on_rows = sparse.weighted_means(graph.found, graph.distances, sigmas, reach)[:, :, graph.node_of]
        separation = _separation(problem.labels[labelling])
        lines = [_calibration(each, share, separation) for each in on_rows[:, :, problem.n_labeled :]]
        model = GraphModel(
            graph.rows,
            sigmas,
            reach,
            class_weights=np.ones((len(sigmas), 2)),
            share=share,
            index=graph.index,
            n_neighbours=graph.found.shape[1],
            calibration=np.array(lines),
        )
        yield model, model.scores_from(on_rows)


def _reaches(graph: full.FullGraph | SparseGraph, problem: Problem, sigmas: Floats) -> Floats:
    """As (labellings, σ, 2, rows). The graph is the same for every labelling, so they are solved together."""
    reaches = []
    for sigma in sigmas:
        graph.progress.stage = f"Graph, sigma = {sigma:g}"
        reaches.append(graph.reach(sigma, (problem.labels > 0).astype(float)))
    return np.stack(reaches, axis=1)


def _positive_share(problem: Problem, labelling: int) -> float:
    positives = int(np.sum(problem.labels[labelling] > 0))
    if positives in (0, problem.n_labeled):
        return float(positives > 0)
    if problem.known_shares is not None:
        return float(problem.known_shares[labelling])
    return (positives + 1) / (problem.n_labeled + 2)


def _class_weights(reach: Floats, n_labeled: int, share: float) -> Floats:
    """Class mass normalisation: the factors that bring the unlabelled rows' mass to the class shares."""
    shares = np.array([share, 1 - share])
    # Where they outnumber the labelled rows, as in any use that the paper has in mind, this adds nothing.
    missing = max(min(_LEAST_UNLABELED, n_labeled) - reach.shape[2], 0)
    masses = reach.sum(axis=2) + missing * shares
    return shares / np.maximum(masses, full.LEAK)


def _separation(labels: Floats) -> float:
    fewest = int(min(np.sum(labels > 0), np.sum(labels < 0)))
    return _MOST_SEPARATION * fewest / (fewest + _LABELS_FOR_HALF)


def _calibration(reach: Floats, share: float, separation: float) -> tuple[float, float]:
    """The slope and intercept that turn the unlabelled rows' chances of a positive label into log odds.

    With few labels among many rows the chances are nearly constant (Nadler, Srebro and Zhou 2009), and class
    mass normalisation then gives almost every row to the larger class. Their order still tells. So they are
    split into the top `share` and the rest, and the line is that of a linear discriminant between two
    classes whose means lie `separation` of the way from the overall mean to those two groups'.
    """
    prior = math.log(max(share, full.LEAK) / max(1 - share, full.LEAK))
    positive, found = reach[0], reach.sum(axis=0)
    chances = positive[found > 0.5] / found[found > 0.5]
    missing = max(_LEAST_UNLABELED - len(chances), 0)
    chances = np.append(chances, np.arange(missing) < share * missing)
    n_low = int(np.clip(round((1 - share) * len(chances)), 1, len(chances) - 1))
    chances.partition(n_low)
    mean, low, high = chances.mean(), chances[:n_low].mean(), chances[n_low:].mean()
    if high - low < _LEAST_CONTRAST:
        return 0.0, prior
    above, below = separation * (high - mean), separation * (mean - low)
    variance_within_classes = chances.var() - above * below
    slope = (above + below) / variance_within_classes
    midpoint = mean + (above - below) / 2
    return slope, prior - slope * midpoint
