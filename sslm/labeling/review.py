"""How good a fit is, which given labels look wrong, and which rows to label next."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sslm.labeling.estimate import estimate_error, skew_of
from sslm.labeling.queries import Queue, make_queue
from sslm.solvers.interface import Floats, Integers

LEAST_SAMPLE = 15
"""With fewer random labels, an interval would span most of what is possible."""
_LEAST_FOR_RECALL = 5
_LEAST_TO_SUSPECT = 3
"""A label is suspected only if its class has this many. With fewer, it is the model that knows too little."""
_LEAST_LEAD = 0.2
"""How much likelier another class must be than the given one."""
_SUSPECT_PROBABILITY = 0.3
"""Of the given label, with two classes. With more, even right labels get low probabilities, and it falls."""
_N_FOLDS = 5


class Suspect(NamedTuple):
    """A given label that the model, without it, would have thought wrong."""

    position: int
    label: Any
    likelier: Any
    probability: float | None
    """Of the given label, if it could be held out."""


@dataclass(frozen=True)
class Report:
    """What can be known of a fit's quality. A figure that cannot be known is None."""

    error: float | None
    """The estimated share of wrong predictions among the rows that have no label."""
    error_interval: tuple[float, float] | None
    """It holds the true share nine times in ten."""
    commonest_class_error: float | None
    """The error of always answering with the commonest class."""
    recall: dict[Any, float | None]
    """The share of each class's rows that are predicted to be of it."""
    sample_size: int
    """How many labelled rows, each held out in turn, these figures rest on."""
    assumes_random: bool
    """Whether some of those were given, not drawn by sslm, and are only assumed to be a random sample."""
    suspects: tuple[Suspect, ...]
    """Most suspect first."""
    skew: Literal["hard", "easy"] | None = None
    """What the given labels are, if plainly not random. Hard ones bound the error only from above, and easy
    ones not at all."""


@dataclass(frozen=True)
class Review:
    """What a report and a choice of rows need of a fit. Each array has an entry for each row, unless said."""

    classes: Integers
    predicted: Integers
    doubts: Floats
    held_out: Floats
    """A row of probabilities for each labelled row; NaN where it was not held out."""
    picked: NDArray[np.bool_]
    drawn: NDArray[np.bool_]
    class_shares: Floats | None
    queue: Queue

    def suggest(self, count: int) -> Integers:
        """Unlabelled rows, best first. Copies of other rows come only when no others are left."""
        best = self.queue.first(count)
        if len(best) == count:
            return best
        rest = np.setdiff1d(np.flatnonzero(self.classes < 0), best)
        return np.concatenate([best, rest[np.argsort(-self.doubts[rest], kind="stable")]])[:count]

    def report(self, names: Sequence[Any]) -> Report:
        names = np.asarray(names, dtype=object).tolist()
        labeled = self.classes >= 0
        classes = self.classes[labeled]
        known = np.isfinite(self.held_out[:, 0])
        # A class's only label cannot be held out. Without it the class would have been missed.
        usable = (known | (np.bincount(classes)[classes] == 1)) & ~self.picked[labeled]
        drawn = usable & self.drawn[labeled]
        sample = drawn if drawn.sum() >= LEAST_SAMPLE else usable
        size, assumed = int(sample.sum()), bool((sample & ~drawn).any())
        suspects = (*self._misspelt(names), *self._contradicted(names))
        if size < LEAST_SAMPLE:
            return Report(None, None, None, dict.fromkeys(names), size, assumed, suspects)

        truth, probabilities = classes[sample], np.nan_to_num(self.held_out[sample])
        guessed = probabilities.argmax(axis=1)
        wrong = (guessed != truth) | ~known[sample]
        counts = np.bincount(truth, minlength=len(names))
        shares, weights = self._shares(guessed, counts), np.ones(size)
        if assumed and self.class_shares is not None:
            shares, weights = self.class_shares, self.class_shares[truth] / counts[truth]
        recall = {
            name: float(1 - wrong[truth == code].mean()) if counts[code] >= _LEAST_FOR_RECALL else None
            for code, name in enumerate(names)
        }
        error = interval = skew = None
        if not labeled.all():
            doubts = np.where(known[sample], 1 - probabilities.max(axis=1), 0.5)
            error, interval = estimate_error(wrong, doubts, weights, self.doubts[~labeled])
            if assumed and known[sample].any():
                skew = skew_of(doubts[known[sample]], weights[known[sample]], self.doubts[~labeled])
            if skew:
                error, interval = (error, (0.0, interval[1])) if skew == "hard" else (None, None)
        return Report(error, interval, max(float(1 - shares.max()), 0), recall, size, assumed, suspects, skew)

    def _shares(self, guessed: Integers, counts: Integers) -> Floats:
        """The predictions give steadier class shares than a few labels do. The sample corrects their bias."""
        shares = np.bincount(self.predicted, minlength=len(counts)) / len(self.predicted)
        bias = (np.bincount(guessed, minlength=len(counts)) - counts) / len(guessed)
        return shares - bias * np.mean(self.classes < 0)

    def _misspelt(self, names: Sequence[Any]) -> Iterator[Suspect]:
        """A class's only label cannot be held out, but its name may be a slip of the finger."""
        counts = np.bincount(self.classes[self.classes >= 0])
        for code in np.flatnonzero(counts == 1).tolist():
            usual = (names[other] for other in np.flatnonzero(counts >= _LEAST_TO_SUSPECT).tolist())
            if meant := next((name for name in usual if _one_slip_apart(str(names[code]), str(name))), None):
                yield Suspect(int(np.argmax(self.classes == code)), names[code], meant, None)

    def _contradicted(self, names: Sequence[Any]) -> tuple[Suspect, ...]:
        positions = np.flatnonzero(self.classes >= 0)
        classes, probabilities = self.classes[positions], np.nan_to_num(self.held_out)
        own = probabilities[np.arange(len(classes)), classes]
        leads = probabilities.max(axis=1) - own
        # Predictions without probabilities, all 0 or 1, cannot tell a slip from a close call.
        graded = ((probabilities > 0) & (probabilities < 1)).any()
        unlikely = (own * np.sqrt(len(names) - 1) < _SUSPECT_PROBABILITY) & (leads > _LEAST_LEAD)
        suspect = np.flatnonzero(graded & unlikely & (np.bincount(classes)[classes] >= _LEAST_TO_SUSPECT))
        return tuple(
            Suspect(int(positions[at]), names[classes[at]], names[probabilities[at].argmax()], float(own[at]))
            for at in suspect[np.argsort(own[suspect], kind="stable")]
        )


def _one_slip_apart(first: str, second: str) -> bool:
    """Whether two words differ only in the order of their letters, or in one letter. `class 1` is no slip."""
    ours, theirs = Counter(first.casefold()), Counter(second.casefold())
    extra, lacking = ours - theirs, theirs - ours
    if len(second) < 3 or not all(word[-2:].isalpha() for word in (first, second)):
        return False
    return extra.total() <= 1 and lacking.total() <= 1


def review(
    classes: Integers,
    predicted: Integers,
    doubts: Floats,
    held_out: Floats,
    points: Callable[[Integers], Floats],
    seed: int,
    picked: NDArray[np.bool_] | None = None,
    class_shares: Floats | None = None,
) -> Review:
    """`classes` has -1 for no label. Labels that are not marked as `picked` are assumed to be random."""
    nothing = np.zeros(len(classes), bool)
    queue = make_queue(points, classes, doubts, seed)
    return Review(
        classes,
        predicted,
        doubts,
        held_out,
        nothing if picked is None else picked,
        nothing,
        class_shares,
        queue,
    )


def cross_validated(
    refit: Callable[[Integers], Integers], classes: Integers, tested: NDArray[np.bool_], seed: int
) -> Floats:
    """`held_out` for a method that only predicts classes: 1 for the class that a fit without the row gave."""
    labeled, counts = classes >= 0, np.bincount(classes[classes >= 0])
    held_out = np.full((len(classes), len(counts)), np.nan)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(tested & labeled & (counts[classes] > 1)))
    # The folds take turns within each class, so that none holds all of one.
    rows = rows[np.argsort(classes[rows], kind="stable")]
    for fold in (rows[start::_N_FOLDS] for start in range(min(_N_FOLDS, len(rows)))):
        hidden = classes.copy()
        hidden[fold] = -1
        held_out[fold] = np.eye(len(counts))[refit(hidden)[fold]]
    return held_out[labeled]
