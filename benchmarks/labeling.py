"""Simulated `sslm label` loops, in which the true labels play the user.

    python benchmarks/labeling.py [--loops 4] [--cache DIR] [DATA ...]

DATA is a built-in data set's name, or a CSV file whose last column holds a label for every row. A quarter
of the rows, up to 1,500, are kept apart to compare ways of choosing on. `--loops 1 wdbc dna` takes seconds.
"""

import argparse
import pickle
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from sslm.auto.learning import Learned, Learner, probabilities
from sslm.datasets import builtin
from sslm.features.blocks import block_names
from sslm.features.training import read_training
from sslm.labeling.queries import make_queue, random_count
from sslm.labeling.review import Report, Review
from sslm.solvers.interface import Floats, Integers

SHIPPED = (
    "wdbc",
    "wbc",
    "votes",
    "ionosphere",
    "mushroom",
    "spambase",
    "dna",
    "satellite6",
    "vehicle4",
    "digits10",
)
POOL_ROWS, TEST_ROWS = 5000, 1500
BATCH, COMPARED, LAST = 20, 100, 120
PLANTED = 10
GOOD_MODEL = 0.15


@dataclass
class Round:
    """What a report is made from, and the truth that it should hold."""

    review: Review
    n_classes: int
    error: float

    def report(self) -> Report:
        return self.review.report(range(self.n_classes))


@dataclass
class Loop:
    rounds: list[Round] = field(default_factory=list)
    given: list[Round] = field(default_factory=list)
    """Fits to random labels alone, as `sslm fit` makes of a table that came with them."""
    errors: dict[str, float] = field(default_factory=dict)
    """On the rows kept apart, for each way of choosing."""
    planted: list[tuple[Round, Integers]] = field(default_factory=list)
    """With wrong labels among random ones, and among ours."""


class Simulation:
    def __init__(self, features: Any, truth: Integers, seed: int) -> None:
        self.seed, self.rng = seed, np.random.default_rng(seed)
        order = self.rng.permutation(len(truth))
        test, pool = np.split(order, [min(len(order) // 4, TEST_ROWS)])
        pool = pool[:POOL_ROWS]
        self.features, self.test_features = (
            features.iloc[rows].reset_index(drop=True) for rows in (pool, test)
        )
        self.truth, self.test_truth = truth[pool], truth[test]
        self.nothing = np.zeros(len(pool), bool)
        self.learner = Learner(self.features, np.full(len(pool), -1), seed, lambda _: None, None)

    def run(self) -> Loop:
        loop = Loop()
        labeled, drawn = self.ours(loop)
        for count in COMPARED, 2 * COMPARED:
            rows = np.arange(len(self.truth)) < count
            learned, known, classes = self.learn(np.where(rows, self.truth, -1), None)
            loop.errors[f"random {count}"] = self.test_error(learned, known)
            loop.given.append(self.round(learned, known, classes, rows))
        loop.errors["uncertainty"] = self.uncertainty_sampling()
        first = np.arange(len(self.truth)) < COMPARED
        loop.planted = [self.with_wrong_labels(first, first), self.with_wrong_labels(labeled, drawn)]
        return loop

    def ours(self, loop: Loop) -> tuple[Any, Any]:
        """Run the loop, and return which rows were labelled and drawn when the ways are compared."""
        labels, drawn = np.full(len(self.truth), -1), self.nothing.copy()
        queue, error = make_queue(self.learner.points(), labels, None, self.seed), None
        for done in range(0, LAST, BATCH):
            rows, at_random = queue.batch(BATCH, random_count(BATCH, done, int(drawn.sum()), error))
            labels[rows], drawn[rows] = self.truth[rows], at_random
            if done + BATCH == COMPARED:
                compared = labels >= 0, drawn.copy()
            if len(set(labels[labels >= 0])) < 2:
                queue = make_queue(self.learner.points(), labels, None, self.seed)
                continue
            learned, known, classes = self.learn(labels, (labels >= 0) & ~drawn)
            queue = make_queue(self.learner.points(learned.model), classes, learned.doubts, self.seed)
            loop.rounds.append(self.round(learned, known, classes, drawn))
            error = loop.rounds[-1].report().error
            if done + BATCH == COMPARED:
                loop.errors["ours"] = self.test_error(learned, known)
        return compared

    def learn(self, labels: Integers, picked: Any) -> tuple[Learned, Integers, Integers]:
        """Also gives the classes that have a label, and the labels as positions among those."""
        known = np.unique(labels[labels >= 0])
        classes = np.where(labels < 0, -1, known.searchsorted(labels))
        return self.learner.learn(classes, picked), known, classes

    def round(self, learned: Learned, known: Integers, classes: Integers, drawn: Any) -> Round:
        picked = (classes >= 0) & ~drawn
        review = Review(
            classes, learned.predicted, learned.doubts, learned.held_out, picked, drawn.copy(), None, None
        )
        return Round(review, len(known), float((known[learned.predicted] != self.truth)[classes < 0].mean()))

    def test_error(self, learned: Learned, known: Integers) -> float:
        chances = probabilities(self.learner.encoder, learned.model, self.test_features)
        return float((known[chances.argmax(axis=1)] != self.test_truth).mean())

    def uncertainty_sampling(self) -> float:
        """Logistic regression that asks for its least confident rows, from a random first batch."""
        features = pd.concat([self.features, self.test_features], ignore_index=True)
        matrix = self.learner.encoder.named(features)[0]
        if block_names(features):
            matrix = TfidfTransformer().fit_transform(matrix)
        pool, test = matrix[: len(self.truth)], matrix[len(self.truth) :]
        rows, model = np.arange(BATCH), LogisticRegression(max_iter=300)
        while len(rows) < COMPARED:
            confidence: Floats = np.zeros(len(self.truth))
            if len(set(self.truth[rows])) > 1:
                confidence = model.fit(pool[rows], self.truth[rows]).predict_proba(pool).max(axis=1)
            confidence[rows] = np.inf
            rows = np.concatenate([rows, np.argsort(confidence, kind="stable")[:BATCH]])
        return 1 - model.fit(pool[rows], self.truth[rows]).score(test, self.test_truth)

    def with_wrong_labels(self, labeled: Any, drawn: Any) -> tuple[Round, Integers]:
        labels = np.where(labeled, self.truth, -1)
        known, planted = (
            np.unique(self.truth[labeled]),
            self.rng.choice(np.flatnonzero(labeled), PLANTED, False),
        )
        labels[planted] = [self.rng.choice(known[known != label]) for label in labels[planted]]
        return self.round(*self.learn(labels, labeled & ~drawn), drawn), planted


def load(name: str) -> tuple[Any, Integers]:
    if not name.endswith(".csv"):
        data = builtin.load_table(name)
        return data.frame, data.classes
    table = read_training(name, pd.read_csv(name, nrows=1).columns[-1], unlabeled="NA")
    return table.features, table.classes


def loops_of(name: str, count: int, cache: Path | None) -> list[Loop]:
    loops, data = [], None
    for seed in range(count):
        path = cache / f"{Path(name).stem}-{seed}.pickle" if cache else None
        if path and path.exists():
            loops.append(pickle.loads(path.read_bytes()))
            continue
        data = data or load(name)
        loops.append(Simulation(*data, seed).run())
        if path:
            path.write_bytes(pickle.dumps(loops[-1]))
    return loops


def holds(rounds: list[Round]) -> float:
    """The share of the intervals that hold the true error."""
    pairs = ((one.report().error_interval, one.error) for one in rounds)
    return np.mean([interval[0] <= error <= interval[1] for interval, error in pairs if interval])


def measures(loop: Loop) -> dict[str, float]:
    last = loop.rounds[-1].report()
    row = loop.errors | {"true": loop.rounds[-1].error, "estimate": last.error}
    row |= {"held": holds(loop.rounds[-1:]), "any round": holds(loop.rounds), "given": holds(loop.given)}
    row |= {"width": np.ptp(last.error_interval), "drawn": last.sample_size, "alarms": len(last.suspects)}
    for kind, (one, planted) in zip(("found, random", "found, ours"), loop.planted, strict=True):
        shown = one.report().suspects[:PLANTED]
        row[kind] = np.isin(planted, [suspect.position for suspect in shown]).sum()
    return row


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", nargs="*", default=SHIPPED)
    parser.add_argument("--loops", type=int, default=4, help="for each data set")
    parser.add_argument("--cache", type=Path, help="keeps finished loops; empty it when the learner changes")
    arguments = parser.parse_args()
    if arguments.cache:
        arguments.cache.mkdir(parents=True, exist_ok=True)
    warnings.filterwarnings("ignore", "The number of unique classes")
    with threadpool_limits(1):
        rows = [
            {"data": Path(name).stem} | measures(loop)
            for name in arguments.data
            for loop in loops_of(name, arguments.loops, arguments.cache)
        ]
    loops = pd.DataFrame(rows).set_index("data").astype(float)
    means = loops.groupby("data", sort=False).mean()
    print(means.round(3).to_string())
    print(f"\n{len(loops)} loops on {len(means)} data sets. At {LAST} labels:")
    print(f"  the interval held the true error in {loops['held'].mean():.0%} of loops", end=" ")
    print(f"({loops['any round'].mean():.0%} in all rounds, {loops['given'].mean():.0%} with random labels)")
    print(
        f"  its width: median {loops['width'].median():.3f}, under 0.2 in {(loops['width'] < 0.2).mean():.0%}"
    )
    print(f"Error with {COMPARED} of our labels over that of each other way, at the median data set:")
    for other in f"random {COMPARED}", f"random {2 * COMPARED}", "uncertainty":
        ratios, gaps = (means["ours"] + 1e-3) / (means[other] + 1e-3), means["ours"] - means[other]
        print(f"  {other}: {ratios.median():.2f}; worst difference {gaps.max():+.3f}, on {gaps.idxmax()}")
    good = means[means[f"random {COMPARED}"] < GOOD_MODEL]
    print(
        f"Of {PLANTED} planted labels, among the first {PLANTED} shown, on the {len(good)} data sets", end=" "
    )
    print(f"with an error under {GOOD_MODEL}:")
    among_random, among_ours = good["found, random"].mean(), good["found, ours"].mean()
    print(f"  {among_random:.1f} among random labels, {among_ours:.1f} among ours")


if __name__ == "__main__":
    main()
