"""One round of labelling: learn from the labels so far, say how good that is, and list the next rows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sslm.features.targets import read_shares
from sslm.features.training import TrainingData
from sslm.files.source import Progress
from sslm.labeling.leaning import leading_names
from sslm.labeling.queries import Queue, make_queue, random_count
from sslm.labeling.review import LEAST_SAMPLE, Report, Review, cross_validated
from sslm.pipeline import labels_file
from sslm.pipeline.filling import Filling
from sslm.pipeline.fitting import Learning, TableFit, learn_table, points_of
from sslm.pipeline.gathering import Gathered
from sslm.pipeline.labels_file import RANDOM, LabelsFile
from sslm.solvers.interface import Floats, Integers

MOST_ROWS_TO_REFIT = 20_000
"""Above this, the five more fits that a margin method's estimate takes would be a long wait."""
_LEANING_ROWS = 1000
_DOUBTFUL_PROBABILITY = 0.75
_DOUBTFUL_SHARE = 0.1
"""Of a margin method's predictions, whose scores only rank the rows."""


@dataclass(frozen=True)
class Outcome:
    fit: TableFit
    review: Review
    report: Report
    changed: int | None
    """How many predictions the last batch of labels changed."""
    leading: list[list[str]]
    """For each class, the columns or words that the model leans on."""
    filling: Filling


def learn(gathered: Gathered, learning: Learning, progress: Progress, count: int = 0) -> Outcome:
    """Fit and review. The review can offer `count` rows to label next."""
    data, origins = gathered.data, gathered.origins
    # With no word of how the labels were chosen, the learner judges that for itself.
    picked = origins.picked if gathered.labels or origins.picked.any() else None
    fit = learn_table(data, learning, progress, picked)
    progress("Estimating the error")
    review = _review(gathered, fit, learning, progress, count)
    report = review.report(data.class_names)
    changed = _changed_by_last_batch(gathered, fit, learning)
    return Outcome(fit, review, report, changed, _leading(data, fit), _filling(gathered, fit, report))


def list_next_rows(
    gathered: Gathered,
    outcome: Outcome | None,
    path: Path,
    count: int,
    learning: Learning,
    progress: Progress,
) -> int:
    """Add up to `count` rows to the labels file, and return how many. With no model they cover the data."""
    data, table, before = gathered.data, gathered.table, gathered.labels
    assert table is not None
    queue = outcome.review.queue if outcome else _covering_queue(gathered, count, learning, progress)
    n_listed, n_drawn = (len(before.rows), int(before.chosen(RANDOM).sum())) if before else (0, 0)
    n_random = random_count(count, n_listed, n_drawn, outcome.report.error if outcome else None)
    positions, drawn = queue.batch(count, n_random)
    if not len(positions):
        return 0
    # Mixed, so that someone who stops halfway has labelled both kinds.
    order = np.random.default_rng(learning.seed).permutation(len(positions))
    if not path.exists():
        labels_file.create(path, table, data.layout.target)
    # It is read again, since the user may have saved it during the fit.
    labels = LabelsFile.read(path, data.layout.target)
    batch = int(labels.batches.max(initial=0)) + 1
    labels.add(table, positions[order].tolist(), drawn[order].tolist(), batch)
    return len(positions)


def _review(gathered: Gathered, fit: TableFit, learning: Learning, progress: Progress, count: int) -> Review:
    classes, origins, seed = gathered.data.classes, gathered.origins, learning.seed
    if fit.held_out is not None:
        held_out, chances, doubts = fit.held_out, fit.doubts, fit.doubts
    else:
        tested = (classes >= 0) & ~origins.picked
        tested &= tested.sum() >= LEAST_SAMPLE and len(tested) <= MOST_ROWS_TO_REFIT
        held_out = cross_validated(fit.refit, classes, tested, seed)
        # Scores only rank the rows. That will do for picking, but the estimate treats every row alike.
        chances, doubts = np.zeros(len(classes)), _ranks(fit.doubts) ** 2
    points = fit.points or (points_of(gathered.data, learning, progress) if count else _no_points)
    queue = make_queue(points, classes, doubts, seed, np.flatnonzero(origins.listed_rows), count)
    shares = None
    if learning.class_shares:
        shares = np.array(read_shares(learning.class_shares, gathered.data.class_names, classes))
    return Review(classes, fit.classes, chances, held_out, origins.picked, origins.drawn, shares, queue)


def _covering_queue(gathered: Gathered, count: int, learning: Learning, progress: Progress) -> Queue:
    data, listed = gathered.data, np.flatnonzero(gathered.origins.listed_rows)
    return make_queue(points_of(data, learning, progress), data.classes, None, learning.seed, listed, count)


def _no_points(positions: Integers) -> Floats:
    return np.zeros((len(positions), 1))


def _ranks(values: Floats) -> Floats:
    """From 0 for the least, to nearly 1."""
    return values.argsort(kind="stable").argsort() / len(values)


def _changed_by_last_batch(gathered: Gathered, fit: TableFit, learning: Learning) -> int | None:
    classes, batches = gathered.data.classes, gathered.origins.batches
    earlier = np.where(batches == batches.max(), -1, classes)
    known = np.unique(earlier[earlier >= 0])
    shares_fit = len(known) == len(gathered.data.class_names) or not learning.class_shares
    if not batches.any() or len(known) < 2 or not shares_fit:
        return None
    # The last batch may have brought new classes, and a fit numbers its classes without gaps.
    before = known[fit.refit(np.where(earlier < 0, -1, known.searchsorted(earlier)))]
    return int((before != fit.classes)[classes < 0].sum())


def _leading(data: TrainingData, fit: TableFit) -> list[list[str]]:
    rows = np.sort(np.random.default_rng(0).permutation(len(data.classes))[:_LEANING_ROWS])
    is_table = data.layout.indices is None
    matrix, names = fit.model.encoder.named(data.features.iloc[rows] if is_table else data.features[rows])
    if data.layout.indices is not None:
        names = [f"feature {index}" for index in data.layout.indices.tolist()]
    dates = {column.name for column in data.layout.columns if column.kind == "date"}
    return leading_names(matrix, names, fit.classes[rows], len(data.class_names), dates)


def _filling(gathered: Gathered, fit: TableFit, report: Report) -> Filling:
    classes = gathered.data.classes
    labeled = classes >= 0
    if fit.held_out is None:
        scores = -fit.doubts
        doubtful = ~labeled & (_ranks(scores) < _DOUBTFUL_SHARE)
    else:
        scores = 1 - fit.doubts
        doubtful = scores < _DOUBTFUL_PROBABILITY
        scores[labeled] = np.nan_to_num(fit.held_out[np.arange(labeled.sum()), classes[labeled]], nan=1)
    doubtful[[suspect.position for suspect in report.suspects]] = True
    return Filling(fit.classes, scores, doubtful, gathered.origins.own)
