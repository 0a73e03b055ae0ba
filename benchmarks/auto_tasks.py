"""The learning tasks on which `auto` is fitted and judged: tables, each at several numbers of labels.

A folder of tables holds NAME.csv for each row of its index.csv, whose columns are `name`, `target`,
`records` (whether the rows are people or businesses) and `left_out` (whether no choice may rest on it).
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from sslm.auto.rows import TrainingRows
from sslm.datasets import builtin
from sslm.datasets.splits import Split, draw_split
from sslm.features.encoder import Encoder, encode
from sslm.solvers.interface import Floats, Integers

SPLITS = {10: 8, 30: 6, 100: 4, 300: 2, 1000: 1, 3000: 1}
"""For each number of labels. Few labels give noisy errors, and are cheap."""
TEST_ROWS = 1000
SHIPPED = [
    *("wbc", "mushroom", "spambase", "wdbc", "digits_3v8", "digits_low_high", "votes", "ionosphere"),
    *("dna", "satellite", "vehicle", "dna3", "vehicle4", "satellite6", "digits10"),
]


@dataclass(frozen=True)
class Table:
    name: str
    kind: str
    """`records`, `other`, `shipped`, `numbers`, `derived`, `simulated`, or `complete`: all labelled."""
    data: builtin.Dataset


@dataclass(frozen=True)
class Task:
    """Encoded rows, of which the labelled ones come first."""

    table: str
    kind: str
    split: int
    matrix: Floats
    labels: Integers
    one_hot: np.ndarray
    test: Floats
    truth: Integers

    @property
    def rows(self) -> TrainingRows:
        classes = np.pad(self.labels, (0, len(self.matrix) - len(self.labels)), constant_values=-1)
        return TrainingRows(self.matrix.__getitem__, classes, self.one_hot)


def read_tables(folder: Path, left_out: bool) -> Iterator[Table]:
    index = pd.read_csv(folder / "index.csv")
    for entry in index[index.left_out == left_out].itertuples():
        frame = pd.read_csv(folder / f"{entry.name}.csv")
        classes, names = pd.factorize(frame.pop(entry.target), sort=True)
        data = builtin.Dataset(frame, classes, tuple(map(str, names)))
        yield Table(entry.name, "records" if entry.records else "other", data)


def shipped_tables() -> Iterator[Table]:
    return (Table(name, "shipped", builtin.load_table(name)) for name in SHIPPED)


def table_tasks(table: Table, repeats: int = 1) -> Iterator[Task]:
    """Splits take turns at 200 and 1,000 training rows, or half as many again as there are labels."""
    n_rows, n_classes = len(table.data.classes), len(table.data.class_names)
    most_training = n_rows * 2 // 3
    for n_labeled, n_splits in SPLITS.items():
        if not 2 * n_classes <= n_labeled < most_training:
            continue
        for split in range(n_splits * repeats):
            small = split % 2 == 1 and n_labeled <= 100
            n_training = min(200 if small else max(1000, n_labeled * 3 // 2), most_training)
            yield draw_task(table, n_labeled, n_training, split)


def draw_task(
    table: Table, n_labeled: int, n_training: int, split: int, minority_share: float | None = None
) -> Task:
    rng = np.random.default_rng([zlib.crc32(table.name.encode()), n_labeled, split])
    drawn = draw_split(table.data, n_labeled, n_training - n_labeled, rng, minority_share=minority_share)
    encoder, matrix = encode(drawn.training)
    test, truth = _test_rows(drawn, encoder, rng)
    return Task(table.name, table.kind, split, matrix, drawn.classes, encoder.categorical, test, truth)


def picked_task(table: Table, n_labeled: int) -> Task:
    """Labels as uncertainty sampling picks them: a random start, then the most doubtful rows by tens."""
    n_training, n_start = min(1000, len(table.data.classes) * 2 // 3), max(10, len(table.data.class_names))
    rng = np.random.default_rng([zlib.crc32(table.name.encode()), n_labeled])
    drawn = draw_split(table.data, n_start, n_training - n_start, rng)
    encoder, matrix = encode(drawn.training)
    classes, order = table.data.classes[drawn.training_rows], np.arange(n_training)
    for known in range(n_start, n_labeled, 10):
        model = LogisticRegression(max_iter=1000).fit(matrix[order[:known]], classes[order[:known]])
        chances = np.sort(model.predict_proba(matrix[order[known:]]))
        order[known:] = order[known:][np.argsort(chances[:, -1] - chances[:, -2])]
    test, truth = _test_rows(drawn, encoder, rng)
    labels = classes[order[:n_labeled]]
    return Task(table.name, "picked", 0, matrix[order], labels, encoder.categorical, test, truth)


def _test_rows(drawn: Split, encoder: Encoder, rng: np.random.Generator) -> tuple[Floats, Integers]:
    sample = rng.permutation(len(drawn.test_rows))[:TEST_ROWS]
    return encoder.transform(drawn.test.iloc[sample]), drawn.test_classes[sample]


def rare_cluster(n_columns: int, counts: tuple[int, int], seed: int, oblique: bool = False) -> Task:
    """5,000 rows, of which 1% lie seven standard deviations away. `counts` are the classes' labels."""
    rng = np.random.default_rng(seed)
    labels = np.repeat([0, 1], counts)
    truth = (np.arange(2000) % 100 == 0).astype(int)
    hidden = np.repeat([0, 1], [4950 - counts[0], 50 - counts[1]])
    classes = np.concatenate([labels, rng.permutation(hidden), truth])
    direction = np.ones(n_columns) / np.sqrt(n_columns) if oblique else np.eye(n_columns)[0]
    rows = rng.standard_normal((len(classes), n_columns)) + 7 * np.outer(classes, direction)
    encoder, matrix = encode(rows[:5000])
    test = encoder.transform(rows[5000:])
    return Task("rare_cluster", "simulated", seed, matrix, labels, encoder.categorical, test, truth)


def wide_gaussians(seed: int = 0) -> Table:
    """Two clusters 2.5 standard deviations apart in 240 columns. The least possible error is 0.11."""
    rng = np.random.default_rng(seed)
    classes = np.arange(2500) % 2
    direction = rng.standard_normal(240)
    rows = rng.standard_normal((len(classes), 240))
    rows += 2.5 * np.outer(classes, direction / np.linalg.norm(direction))
    return Table("wide_gaussians", "simulated", builtin.Dataset(pd.DataFrame(rows), classes, ("0", "1")))


def strokes(seed: int = 0) -> Table:
    """Noisy 16 x 16 images of a stroke that varies in place, width and length. The class is its tilt."""
    rng = np.random.default_rng(seed)
    across, down, tilt, width, length = rng.uniform(-1, 1, (5, 2500, 1))
    x, y = np.mgrid[-1:1:16j, -1:1:16j].reshape(2, 1, -1)
    x, y = x - 0.35 * across, y - 0.25 * down
    along = y * np.cos(tilt) + x * np.sin(tilt)
    aside = x * np.cos(tilt) - y * np.sin(tilt)
    ink = np.exp(-((aside / (0.2 + 0.05 * width)) ** 2) - (along / (0.6 + 0.15 * length)) ** 4)
    rows = ink + 0.1 * rng.standard_normal(ink.shape)
    classes = (tilt[:, 0] > 0).astype(int)
    return Table("strokes", "simulated", builtin.Dataset(pd.DataFrame(rows), classes, ("0", "1")))


def simulated_tasks(first_seed: int = 0) -> Iterator[Task]:
    for table in wide_gaussians(first_seed), strokes(first_seed):
        for n_labeled in 10, 30, 100, 300:
            for split in range(SPLITS[n_labeled]):
                yield draw_task(table, n_labeled, 1500, split)
    for counts in (198, 2), (10, 10):
        for number, n_columns in enumerate([2, 5, 10, 10, 20, 20]):
            yield rare_cluster(n_columns, counts, first_seed + number, oblique=number % 2 == 1)


def two_class_versions(table: Table) -> Iterator[Table]:
    """The first two classes, and the first half of the classes against the rest."""
    classes, n_classes = table.data.classes, len(table.data.class_names)
    for name, kept, is_positive in (
        ("pair", classes < 2, classes == 1),
        ("halves", classes >= 0, 2 * classes < n_classes),
    ):
        if kept.sum() >= 330:
            data = builtin.Dataset(table.data.frame[kept], is_positive[kept].astype(int), ("0", "1"))
            yield Table(f"{table.name}_{name}", "derived", data)


def numeric_versions(table: Table) -> Iterator[Table]:
    """Records without their flags and categories, which are harder to tell from measurements."""
    numbers = table.data.frame.select_dtypes("number")
    numbers = numbers.loc[:, numbers.nunique() > 2]
    if 3 <= numbers.shape[1] < table.data.frame.shape[1]:
        yield Table(f"{table.name}_numbers", "numbers", replace(table.data, frame=numbers))


def few_label_tasks(table: Table, n_splits: int) -> Iterator[Task]:
    """Errors with the fewest labels vary most. Tables that are not records come with a thin class too."""
    sizes, n_training = np.bincount(table.data.classes), min(200, len(table.data.classes) * 2 // 3)
    for split in range(100, 100 + n_splits):
        yield draw_task(table, max(10, 2 * len(sizes)), n_training, split)
        if table.kind in ("records", "numbers"):
            yield from [draw_task(table, 30, n_training, split)] if split % 2 else []
        elif len(sizes) == 2 and sizes.max() > 240 and sizes.min() > sizes.max() / 3:
            yield draw_task(replace(table, name=f"{table.name}_thin"), 10, n_training, split, 0.2)


def development_tasks(folder: Path) -> Iterator[Task]:
    """All that may shape `auto`."""
    for table in [*read_tables(folder, left_out=False), *shipped_tables()]:
        n_classes = len(table.data.class_names)
        yield from table_tasks(table)
        yield from few_label_tasks(table, {"shipped": 40, "records": 20, "other": 8}[table.kind])
        if table.kind == "records":
            yield from (task for numbers in numeric_versions(table) for task in few_label_tasks(numbers, 12))
        if table.kind == "other" and n_classes > 3:
            yield from (task for pair in two_class_versions(table) for task in few_label_tasks(pair, 8))
        if n_classes < 10:
            yield from (picked_task(table, n_labeled) for n_labeled in (30, 100))
            yield from (draw_task(replace(table, kind="complete"), count, count, 0) for count in (20, 60))
    yield from simulated_tasks()
