"""Chooses the rows to look at, and fits the experts that suit them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sslm.auto import constants, experts, trees
from sslm.auto.blend import Evidence
from sslm.auto.embedding import Embedding, Topics, fit_embedding, fit_spectrum
from sslm.auto.geometry import isolation, isolation_floor, one_hot
from sslm.auto.graph import diffusion
from sslm.auto.model import AutoModel, Neighbours, Trees, Weights
from sslm.auto.pseudolabels import pseudo_label
from sslm.auto.relevance import relevant_axes
from sslm.auto.rows import TrainingRows
from sslm.auto.shares import effective_counts
from sslm.auto.signs import cluster_signs
from sslm.auto.views import make_views
from sslm.solvers.blocks import row_blocks
from sslm.solvers.distances import squared_distances
from sslm.solvers.interface import Floats, Integers, Matrix

_MOST_EMBEDDED_ROWS = 200_000
_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class Panel:
    """The fitted experts, with what they share and what the gate reads."""

    embedding: Embedding
    landmarks: Floats
    isolation_floor: float
    parts: list[Weights | Trees | Neighbours]
    """The experts' models, in the order of `evidence.experts`."""
    evidence: Evidence
    held_out_rows: Integers
    """The positions of the rows in `evidence`."""

    def blended(self, ensemble_weights: Floats) -> AutoModel:
        """One model for the weighted sum of the experts. Their linear parts merge into one."""
        sums: dict[str, Any] = {"intercept": np.zeros(self.evidence.scores.shape[1])}
        others = []
        for weight, part in zip(ensemble_weights.tolist(), self.parts, strict=True):
            if not weight:
                continue
            if isinstance(part, Weights):
                arrays = {name: array for name, array in vars(part).items() if array is not None}
                sums |= {name: sums.get(name, 0) + weight * array for name, array in arrays.items()}
            else:
                others.append(replace(part, values=weight * part.values))
        landmarks = self.landmarks
        if "kernel" in sums:
            # Predicting is spared the last widths and landmarks, if no expert uses them.
            n_widths, n_landmarks, _ = np.argwhere(sums["kernel"]).max(axis=0, initial=0) + 1
            if "isolation" not in sums:
                landmarks = landmarks[:n_landmarks]
            sums["kernel"] = sums["kernel"][:n_widths, : len(landmarks)]
        return AutoModel(self.embedding, landmarks, self.isolation_floor, Weights(**sums), tuple(others))


def fit_panel(
    rows: TrainingRows,
    rng: np.random.Generator,
    progress: Callable[[str], None],
    class_shares: Floats | None = None,
) -> Panel:
    labeled, n_classes = _shuffled_labeled(rows.classes, rng), int(rows.classes.max()) + 1
    unlabeled = rng.permutation(np.flatnonzero(rows.classes < 0))
    embedding = fit_embedding(rows, rng, progress)
    progress("Encoding the labelled rows")
    matrix = _first_rows(rows, labeled, n_classes)
    classes = rows.classes[labeled[: matrix.shape[0]]]
    known = _embed(embedding, matrix, n_classes, progress)
    targets = one_hot(classes[: len(known)], n_classes)

    # The labelled rows come first in `points`, and so among the landmarks.
    n_points = min(constants.GRAPH_ROWS, _affordable_rows(known.shape[1], n_classes))
    points = known[:n_points]
    if len(others := unlabeled[: n_points - len(points)]):
        points = np.vstack([points, embedding.points(rows.take(others))])
    spectrum = fit_spectrum(points, rng)
    presence = _presence(len(labeled), len(points), n_classes, embedding)
    fitted, signs, floor = {}, {}, 0.0
    landmarks = np.ascontiguousarray(known[: constants.MOST_LANDMARKS])

    if presence["pseudo_labels"]:
        landmarks = np.ascontiguousarray(points[: constants.PSEUDO_LABELED_ROWS])
        squares = squared_distances(landmarks, landmarks)
        floor = isolation_floor(squares)
        isolated = isolation(squares, floor)
        if class_shares is None:
            picked = np.zeros(len(labeled), bool) if rows.picked is None else rows.picked[labeled]
            counts = effective_counts(landmarks, squares, targets, picked) + constants.SHARE_PRIOR_ROWS
        else:
            counts = class_shares * constants.KNOWN_SHARE_ROWS
        views = make_views(landmarks, squares, isolated, spectrum)
        labels = pseudo_label(views, targets, counts, rng, progress)
        fitted["pseudo_labels"] = experts.extend(labels, targets, landmarks, squares, isolated)
        signs = cluster_signs(landmarks, spectrum.column_variances, labels.probabilities, targets)
    if presence["graph"]:
        progress("Spreading labels between neighbours")
        fitted["graph"] = diffusion(points, targets, spectrum)
    first = slice(constants.KERNEL_ROWS)
    fitted["kernel"] = experts.kernel_ridge(
        known[first], targets[first], landmarks, constants.KERNEL, progress
    )
    if presence["relevant_axes"]:
        fitted["relevant_axes"] = relevant_axes(known, targets, spectrum)
    fitted["label_shares"] = experts.label_shares(targets)
    if presence["logistic"]:
        fitted["logistic"] = experts.logistic(matrix, classes, progress)
    fitted["forest"] = trees.forest(known, targets, rng, progress)
    if presence["boosting"]:
        fitted["boosting"] = trees.boosting(known, targets, rng, progress)

    # A class's only row cannot be held out.
    held_out = np.flatnonzero(np.bincount(classes)[classes[: constants.HELD_OUT_ROWS]] > 1)
    evidence = Evidence(
        experts=tuple(fitted),
        presence=np.array([presence.get(name, 1.0) for name in fitted]),
        signs=signs,
        n_labels=len(classes),
        scores=np.stack([expert.held_out[held_out] for expert in fitted.values()], axis=2),
        classes=classes[held_out],
    )
    parts = [expert.part for expert in fitted.values()]
    return Panel(embedding, landmarks, floor, parts, evidence, labeled[held_out])


def _presence(n_labeled: int, n_points: int, n_classes: int, embedding: Embedding) -> dict[str, float]:
    unlabeled_share = 1 - n_labeled / min(n_points, constants.PSEUDO_LABELED_ROWS)
    return {
        "pseudo_labels": _fade(unlabeled_share, constants.PSEUDO_LABEL_FADE)
        * _fade(n_classes, constants.PSEUDO_LABEL_CLASS_FADE),
        "graph": _fade(n_labeled, constants.GRAPH_FADE),
        "relevant_axes": _fade(n_labeled, constants.RELEVANCE_FADE),
        # Topics leave out most of what sparse columns say, and this expert alone reads those.
        "logistic": 1.0 if isinstance(embedding, Topics) else _fade(n_labeled, constants.LOGISTIC_FADE),
        "boosting": _fade(n_labeled, constants.BOOSTING_FADE),
    }


def _fade(value: float, ends: tuple[float, float]) -> float:
    full, gone = ends
    return float(np.clip((value - gone) / (full - gone), 0, 1))


def _shuffled_labeled(classes: Integers, rng: np.random.Generator) -> Integers:
    """A random order, except that a row of each class follows the held-out ones, so no sample lacks it."""
    order = rng.permutation(np.flatnonzero(classes >= 0))
    held_out, rest = np.split(order, [constants.HELD_OUT_ROWS])
    firsts = np.unique(classes[rest], return_index=True)[1]
    return np.concatenate([held_out, rest[firsts], np.delete(rest, firsts)])


def _affordable_rows(values_per_row: int, n_classes: int) -> int:
    """As many as `constants.MOST_VALUES` allows, but enough to hold every class."""
    return max(constants.MOST_VALUES // (values_per_row + n_classes), 2 * constants.HELD_OUT_ROWS + n_classes)


def _first_rows(rows: TrainingRows, positions: Integers, n_classes: int) -> Matrix:
    sample = rows.take(positions[: constants.HELD_OUT_ROWS])
    if len(positions) <= constants.HELD_OUT_ROWS:
        return sample
    return rows.take(positions[: _affordable_rows(sample.size // sample.shape[0], n_classes)])


def _embed(embedding: Embedding, matrix: Matrix, n_classes: int, progress: Callable[[str], None]) -> Floats:
    width = embedding.points(matrix[:1]).shape[1]
    n_rows = min(matrix.shape[0], _MOST_EMBEDDED_ROWS, _affordable_rows(width, n_classes))
    points = np.empty((n_rows, width))
    for block in row_blocks(n_rows, width, _BLOCK_VALUES):
        progress(f"Embedding the labelled rows: {block.start:,} of {n_rows:,}")
        points[block] = embedding.points(matrix[block])
    return points
