"""The semi-supervised core: many guesses at all the labels, averaged by how well each hangs together.

Memberships are arrays of (guesses, classes, rows). Two classes need only class 1's.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sslm.solvers.auto.geometry import softmax
from sslm.solvers.auto.views import Views, inverse, sharpened, smoother
from sslm.solvers.interface import Floats

C: dict = {
    "S": 24,
    "steps": 8,
    "gain": 1.5,
    "conc": 3,
    "J": (12, 12, 25),
    "sup": 0.3,
    "lp": 0.5,
    "noise": 0.1,
    "rl": 0.6,
    "rg": 0.8,
    "rd": 2,
    "npow": 0.0,
    "fams": (0, 1, 2, 3, 4, 5),
    "sharp": 5,
    "b": 0.3,
    "w0": 2.0,
    "sd": 1.0,
    "stack": 25,
    "iso": 0.4,
    "mix": (2, 1, 1, 0),
    "dr": 0.4,
}
_TINY = 1e-12


@dataclass(frozen=True)
class Opinion:
    """Class scores on the scale of probabilities, as (rows, classes)."""

    scores: Floats
    held_out: Floats
    """For the labelled rows, each without the use of its own label."""


def consensus(
    views: Views, targets: Floats, n_folds: int, rng: np.random.Generator, progress: Callable[[str], None]
) -> Opinion:
    """`targets` holds the first rows' labels, one-hot. With one fold, no label is really held out."""
    n_labeled, n_classes = targets.shape
    folds = np.arange(C["S"]) % n_folds
    told = (np.arange(n_labeled) % n_folds != folds[:, None]) | (n_folds == 1)
    labels = _Labels(targets.T[1:] if n_classes == 2 else targets.T, targets.sum(axis=0), told, n_folds)
    broad = _broad_prior(views)
    u = (len(broad) / 200) ** C["npow"]
    linear = smoother(views.linear + 0.05 * views.isolation, C["rl"] * u)
    whitened = smoother(views.whitened, 1 * u)
    families = [
        (broad, linear, C["steps"]),
        (broad, smoother(views.gaussian + 0.05 * views.isolation, C["rg"] * u), C["steps"]),
        (broad, whitened, C["steps"]),
        (broad, smoother(views.angular, 2 * u), C["steps"]),
        ((views.shared + sharpened(views.shared)) / 2, smoother(views.shared, C["rd"] * u), C["steps"]),
        (views.graph, smoother(views.graph, 1 * u), C["steps"] // 2),
    ]
    families = [families[i] for i in C["fams"]]
    judges = linear, smoother(views.local, 0.6 * u), whitened
    settled, merits, fits = [], [], []
    for number, (prior, teacher, steps) in enumerate(families):
        progress(f"Guessing labels: view {number + 1} of {len(families)}")
        memberships = labels.divide(labels.draw(prior, rng), rng)
        for _ in range(steps):
            memberships = _predict(labels.impose(memberships), teacher, C["gain"])
        settled.append(memberships)
        decided = labels.impose(_decide(memberships))
        evenness = np.log(_all_classes(decided.mean(axis=2)) + 1e-3).sum(axis=1)
        fits.append([*[_coherence(decided, judge) for judge in judges], evenness])
        merits.append(np.dot([*C["J"], C["lp"]], fits[-1]))
    guesses, merit, folds = np.concatenate(settled), np.concatenate(merits), np.tile(folds, len(families))
    C["last"] = guesses, np.hstack(fits), labels.regress(broad, 0)
    by_fold = np.array(
        [
            np.tensordot(softmax(merit[folds == fold]), guesses[folds == fold], 1)
            + C["sup"] * labels.regress(broad, fold)
            for fold in range(n_folds)
        ]
    )
    rows = np.arange(n_labeled)
    scores = _all_classes(by_fold.mean(axis=0).T)
    scores[rows] = targets
    return Opinion(
        softmax(C["sharp"] * scores), softmax(C["sharp"] * _all_classes(by_fold[rows % n_folds, :, rows]))
    )


def diffusion(views: Views, targets: Floats) -> Opinion:
    """The labels spread along the graph, with no guessing."""
    n_labeled = len(targets)
    kernel = views.graph[:, :n_labeled] + 0.3 * views.local[:, :n_labeled]
    shares = targets.mean(axis=0)
    precision = inverse(kernel[:n_labeled], 0.03)
    coefficients = precision @ (targets - shares)
    return Opinion(kernel @ coefficients + shares, targets - coefficients / precision.diagonal()[:, None])


def _broad_prior(views: Views) -> Floats:
    parts = sharpened(views.gaussian) + views.graph + (views.linear + sharpened(views.linear)) / 2
    return (parts + C["iso"] * views.isolation) / (3 + C["iso"])


@dataclass(frozen=True)
class _Labels:
    """What the guesses are told."""

    targets: Floats
    counts: Floats
    told: NDArray[np.bool_]
    """As (guesses, labelled rows). Guess i belongs to fold i % n_folds."""
    n_folds: int

    def impose(self, memberships: Floats) -> Floats:
        np.copyto(memberships[:, :, : self.told.shape[1]], self.targets, where=self.told[:, None])
        return memberships

    def regress(self, kernel: Floats, fold: int) -> Floats:
        """The mean of a Gaussian process, given a fold's labels as ±1."""
        rows, regression = self._regression(kernel, fold)
        return (2 * self.targets[:, rows] - 1) @ regression

    def draw(self, kernel: Floats, rng: np.random.Generator) -> Floats:
        """A function from that process for each guess and class."""
        shape = len(self.told), len(self.targets), len(kernel)
        root = np.linalg.cholesky(kernel + C["b"] + 1e-4 * np.eye(len(kernel)))
        scores = _times(rng.standard_normal(shape), root)
        for fold in range(self.n_folds):
            rows, regression = self._regression(kernel, fold)
            part = scores[fold :: self.n_folds]
            misses = 2 * self.targets[:, rows] - 1 - part[:, :, rows]
            part += _times(misses + C["noise"] ** 0.5 * rng.standard_normal(misses.shape), regression.T)
        return scores

    def divide(self, scores: Floats, rng: np.random.Generator) -> Floats:
        """Cut scores into classes, at shares drawn from their posterior."""
        shares = rng.dirichlet(self.counts + C["conc"], len(scores))[:, -scores.shape[1] :, None]
        ranks = ((1 - shares) * (scores.shape[2] - 1)).astype(int)
        return _decide(scores - np.take_along_axis(np.sort(scores), ranks, axis=2) + 0.5)

    def _regression(self, kernel: Floats, fold: int) -> tuple[NDArray[np.intp], Floats]:
        rows = np.flatnonzero(self.told[fold])
        covariances = kernel[rows] + C["b"]
        return rows, inverse(covariances[:, rows], C["noise"]) @ covariances


def _log_odds(memberships: Floats, smoother: Floats, gain: float) -> Floats:
    """Score each row from the others, then model each class's scores and the rest's as two Gaussians."""
    n_rows = memberships.shape[2]
    shares = memberships.mean(axis=2, keepdims=True)
    scores = _times(memberships - shares, smoother)
    scores -= scores.mean(axis=2, keepdims=True)
    shares = shares.clip(0.5 / n_rows, 1 - 0.5 / n_rows)
    spread = shares * (1 - shares)
    gap = np.vecdot(scores, memberships)[..., None].clip(0) / (n_rows * spread)
    variance = np.vecdot(scores, scores)[..., None] / n_rows + _TINY
    slope = gain * gap / np.maximum(variance - gap**2 * spread, 0.02 * variance)
    scores *= slope
    scores += np.log(shares / (1 - shares)) - slope * gap * (0.5 - shares)
    return scores


def _predict(memberships: Floats, smoother: Floats, gain: float) -> Floats:
    chances = 1 / (1 + np.exp(-_log_odds(memberships, smoother, gain).clip(-30, 30)))
    return chances if chances.shape[1] == 1 else chances / chances.sum(axis=1, keepdims=True)


def _coherence(decided: Floats, smoother: Floats) -> Floats:
    """The mean log chance that a row is given its own class by the other rows."""
    chances = _predict(decided, smoother, 1)
    own = 1 - np.abs(chances - decided)[:, 0] if chances.shape[1] == 1 else (chances * decided).sum(axis=1)
    return np.log(0.01 + 0.98 * own).mean(axis=1)


def _decide(memberships: Floats) -> Floats:
    if memberships.shape[1] == 1:
        return (memberships > 0.5).astype(float)
    return (memberships.argmax(axis=1)[:, None] == np.arange(memberships.shape[1])[:, None]).astype(float)


def _all_classes(memberships: Floats) -> Floats:
    return np.hstack([1 - memberships, memberships]) if memberships.shape[1] == 1 else memberships


def _times(values: Floats, matrix: Floats) -> Floats:
    """values @ matrix.T as one product, which is quicker than one for each guess."""
    return (values.reshape(-1, values.shape[2]) @ matrix.T).reshape(*values.shape[:2], -1)
