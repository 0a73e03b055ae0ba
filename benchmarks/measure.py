"""What the benchmarks share: CPU timing, the data, and one way to print a comparison."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sslm.datasets import builtin, splits
from sslm.features import encoder as preprocessing
from sslm.registry import METHODS
from sslm.solvers.interface import Floats, Grid, GridFit, Matrix, Problem, Settings
from sslm.solvers.qp.program import never_postpone_compiling

never_postpone_compiling()


@dataclass(frozen=True)
class Options:
    """What the command line gives each row."""

    splits: int | None = None
    max_rows: int | None = None
    svmlin: Path | None = None
    qn_python: Path | None = None
    graphlearning_python: Path | None = None

    def seeds(self, default: int) -> range:
        return range(self.splits or default)

    def allows(self, n_rows: int) -> bool:
        return self.max_rows is None or n_rows <= self.max_rows


class Run(NamedTuple):
    """One side's fit to one split."""

    seconds: float
    error: float
    objective: float = np.nan


@dataclass(frozen=True)
class Comparison:
    """Both sides' runs on the same splits. No runs of theirs means that the peer is absent."""

    work: str
    peer: str
    target: float
    ours: Sequence[Run]
    theirs: Sequence[Run]

    def __str__(self) -> str:
        ours = Run(*np.mean(self.ours, axis=0))
        line = f"{self.work:<46} {ours.seconds:8.3g} s  {self.peer:<17}"
        if not self.theirs:
            return f"{line} not run; our error {ours.error:.4f}"
        theirs = Run(*np.mean(self.theirs, axis=0))
        ratio = theirs.seconds / ours.seconds
        line += f"{theirs.seconds:8.3g} s {ratio:7.1f}x (target {self.target:g}x: "
        line += f"{'met' if ratio >= self.target else 'MISSED'})  error {ours.error:.4f} v {theirs.error:.4f}"
        if len(self.ours) > 1:
            gaps = [mine.error - other.error for mine, other in zip(self.ours, self.theirs, strict=True)]
            line += f" ({np.mean(gaps):+.4f} ± {np.std(gaps, ddof=1) / len(gaps) ** 0.5:.4f}, n={len(gaps)})"
        if np.isfinite(ours.objective + theirs.objective):
            line += f"  objective {ours.objective:.7g} v {theirs.objective:.7g}"
        return line


def timed[Result](work: Callable[[], Result], least_seconds: float = 0.1) -> tuple[float, Result]:
    """The least CPU time of as many calls as fill `least_seconds`, and the result."""
    times: list[float] = []
    while not times or sum(times) < least_seconds:
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


class Task(NamedTuple):
    """Training rows, the labelled ones first, and test rows. Labels are +1 and -1."""

    features: Matrix
    labels: Floats
    test_features: Matrix
    test_labels: Floats

    def error(self, test_scores: Floats) -> float:
        return float(np.mean((test_scores > 0) != (self.test_labels > 0)))

    def fit(self, method: str, grid: Grid, settings: Settings) -> GridFit:
        return next(METHODS[method].fit(Problem(self.features, self.labels[None]), grid, settings))

    def run(self, method: str, parameters: dict[str, float], settings: Settings) -> Run:
        """Time one fit of ours. Compile first, with `warm_up`."""
        grid = {name: [value] for name, value in parameters.items()}
        seconds, fit = timed(lambda: self.fit(method, grid, settings))
        return Run(seconds, self.error(fit.model.scores(self.test_features)[0]), fit.objectives[0])


def warm_up(runs: Callable[[int], Run], seeds: range) -> list[Run]:
    """Run each seed, after one untimed run that loads the compiled code."""
    runs(seeds[0])
    return [runs(seed) for seed in seeds]


def builtin_task(name: str, labeled: int, unlabeled: int, seed: int, test: int | None = None) -> Task:
    """A split of a built-in data set, prepared as the paper's experiments prepare it."""
    split = splits.draw_split(builtin.load(name), labeled, unlabeled, np.random.default_rng(seed), test=test)
    encoder, features = preprocessing.encode(split.training, "codes")
    return Task(
        features, 2.0 * split.classes - 1, encoder.transform(split.test), 2.0 * split.test_classes - 1
    )


def jittered_spambase(labeled: int, unlabeled: int, seed: int) -> Task:
    """Any number of 57-column rows: 3,600 of Spambase's, drawn again with noise. The rest are the test."""
    base, rng = builtin_task("spambase", 3600, 0, seed), np.random.default_rng(seed)
    drawn = rng.integers(3600, size=labeled + unlabeled)
    features = rng.normal(0, 0.2, (len(drawn), 57))
    features += base.features[drawn]
    return Task(features, base.labels[drawn[:labeled]], base.test_features, base.test_labels)


def documents(labeled: int, unlabeled: int, seed: int, test: int = 10_000, words: int = 50_000) -> Task:
    """Simulated tf-idf rows on 20 topics, half of which are positive."""
    rng = np.random.default_rng(seed)
    rows = topic_documents(rng, 20, words)
    topics = rng.integers(20, size=labeled + unlabeled + test)
    labels, n_rows = 2.0 * (topics % 2) - 1, labeled + unlabeled
    return Task(rows(topics[:n_rows]), labels[:labeled], rows(topics[n_rows:]), labels[n_rows:])


def topic_documents(rng: np.random.Generator, n_topics: int, words: int) -> Callable[[np.ndarray], Matrix]:
    """A function that draws a tf-idf row, of unit length and about 75 non-zeros, for each topic given to it.

    Words follow Zipf's law. A fifth of a document's words come from its topic, which favours 500 words of
    its own; three times in ten they come from another topic too.
    """
    frequency = 1 / np.arange(10, words + 10)
    frequency /= frequency.sum()
    common = np.repeat(np.arange(words, dtype=np.int32), rng.multinomial(1 << 22, frequency))
    favoured = np.array(
        [rng.choice(max(words // 10, 1000), 500, replace=False) for _ in range(n_topics)], np.int32
    )
    idf, length = -np.log(-np.expm1(-80 * frequency)) + 1, 80

    def rows(own: np.ndarray) -> Matrix:
        # Filled block by block, so that making the rows takes little more memory than keeping them.
        data, indices = np.empty(len(own) * length), np.empty(len(own) * length, np.int32)
        indptr = np.zeros(len(own) + 1, np.int32)
        for start in range(0, len(own), 10_000):
            main = own[start : start + 10_000, None]
            other = np.where(rng.random(main.shape) < 0.3, rng.integers(n_topics, size=main.shape), main)
            drawn = common[rng.integers(len(common), size=(len(main), length))]
            source = np.where(rng.random((len(main), 16)) < 0.4, other, main)
            drawn[:, :16] = favoured[source, (500 * rng.random(source.shape) ** 2).astype(int)]
            drawn = drawn.ravel()
            block = sparse.csr_matrix((idf[drawn], drawn, np.arange(0, len(drawn) + 1, length)))
            block.sum_duplicates()
            norms = np.sqrt(np.add.reduceat(block.data**2, block.indptr[:-1]))
            filled = slice(indptr[start], indptr[start] + block.nnz)
            data[filled], indices[filled] = (
                block.data / np.repeat(norms, np.diff(block.indptr)),
                block.indices,
            )
            indptr[start : start + len(main) + 1] = filled.start + block.indptr
        return sparse.csr_matrix((data[: indptr[-1]], indices[: indptr[-1]], indptr), (len(own), words))

    return rows


def run_elsewhere(python: Path, peer: str, task: Task, **parameters: Any) -> Run:
    """Fit a peer that lives in another environment: `foreign.py`, run by that environment's Python."""
    with tempfile.TemporaryDirectory() as folder:
        given, result = Path(folder, "given.npz"), Path(folder, "result.npz")
        np.savez(given, features=task.features, labels=task.labels, test=task.test_features, **parameters)
        command = [python, Path(__file__).with_name("foreign.py"), peer, given, result]
        finished = subprocess.run(command, capture_output=True, text=True)
        if finished.returncode:
            raise RuntimeError(f"{peer} failed:\n{finished.stderr[-2000:]}")
        with np.load(result) as found:
            return Run(float(found["seconds"]), task.error(found["scores"]))
