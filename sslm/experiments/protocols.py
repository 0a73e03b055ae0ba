"""The ways to split a data set, at random or by a file, and the cases that a config's entry stands for."""

import itertools
import math
import pkgutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sslm.datasets import splits
from sslm.datasets.builtin import BUILTIN, Dataset, Simulator
from sslm.datasets.splits import Split
from sslm.experiments.cases import Case
from sslm.experiments.config.loading import ConfigFile
from sslm.experiments.config.schema import REST, UNLABELED, DatasetEntry, Parameters, Preprocessing
from sslm.experiments.config.values import Fault
from sslm.experiments.data import Data, load_data
from sslm.experiments.provenance import checksum_of_arrays

if TYPE_CHECKING:
    from sslm.datasets.split_files import ListedSplit

_MOST_DEFAULT_BLOCKS = 100


@dataclass(frozen=True, eq=False, kw_only=True)
class RandomCase(Case):
    """Rows are drawn anew in each replication."""

    test: int | None = None
    """How many test rows to draw; None takes the default."""
    per_class: bool = False
    """Whether every class has the same number of labelled rows."""

    @property
    def protocol(self) -> list[Any]:
        return [self.test, self.per_class, self.transductive]

    @property
    def unusual_splits(self) -> str | None:
        unusual = ["labels per class"] if self.per_class else []
        if self.test:
            unusual.append(f"{self.test} test rows")
        return ", ".join(unusual) or None

    @cached_property
    def _drawable(self) -> Dataset | Simulator:
        """What the labelled, hidden and test rows are drawn from: of a table, the rows that have a label."""
        data = self.data
        if isinstance(data.rows, Simulator):
            return data.rows
        return replace(data.rows, frame=None, classes=data.own_classes[data.rows_with_label])

    @property
    def _options(self) -> dict[str, Any]:
        share = self.parameters.get("minority_share")
        return {"test": self.test, "minority_share": share, "per_class": self.per_class}

    def check(self) -> None:
        splits.check_sizes(self._drawable, self.labeled, self.hidden, **self._options)
        if self.transductive and not self.hidden:
            raise Fault(
                "there are no unlabelled rows whose label is known to score; raise 'unlabeled'", "test"
            )

    def split(self, seed: int, replication: int, rng: np.random.Generator) -> Split:
        data = self.data
        split = splits.draw_split(self._drawable, self.labeled, self.hidden, rng, **self._options)
        if isinstance(data.rows, Dataset):
            training = data.rows_with_label[split.training_rows]
            if n_blank := self.unlabeled - self.hidden:
                training = np.append(training, rng.choice(data.rows_without_label, n_blank, replace=False))
            test = data.test_file_rows if data.n_test_file_rows else data.rows_with_label[split.test_rows]
            split = Split(data.rows, training, test, self.labeled)
        return split.scoring_unlabeled() if self.transductive else split


@dataclass(frozen=True, eq=False, kw_only=True)
class FixedCase(Case):
    """Each replication is one split of a file. `labeled` and `unlabeled` are their mean sizes."""

    listed: tuple[ListedSplit, ...]
    checksum: str
    least_hidden: int

    @property
    def protocol(self) -> list[Any]:
        return [self.checksum]

    @property
    def unusual_splits(self) -> str | None:
        return self.checksum

    @property
    def hidden(self) -> int:
        return self.least_hidden

    def split(self, seed: int, replication: int, rng: np.random.Generator) -> Split:
        assert isinstance(self.data.rows, Dataset)
        split = self.listed[replication].of(self.data.rows, len(self.data.own_classes))
        if self.data.n_test_file_rows:
            return replace(split, test_rows=self.data.test_file_rows)
        return split if len(split.test_rows) else split.scoring_unlabeled()


def cases_of(entry: DatasetEntry, file: ConfigFile) -> Iterator[Case]:
    """Load an entry's data, fill in its defaults, and yield a checked case for each pair of sizes."""
    config, data = file.config, load_data(entry, file)
    description = BUILTIN.get(data.builtin or "")
    parameters = description.parameters if description else {}
    entry.refuse(Parameters.model_fields.keys() - parameters.keys(), f"does not apply to {entry.name}")
    if description and entry.splits is None:
        entry.unlabeled = entry.unlabeled or [description.unlabeled]
        if entry.labeled_per_class is None:
            entry.labeled = entry.labeled or [description.labeled]
    cases: Iterator[Case]
    if description and description.cases:
        cases = pkgutil.resolve_name(description.cases)(entry, data)
    else:
        # The paper codes categories as level numbers; a user's categories have no order.
        default = Preprocessing(categories="codes" if data.builtin else "onehot", standardize=True)
        entry.preprocessing = default.updated(config.preprocessing).updated(entry.preprocessing)
        shared = {"name": entry.name, "title": entry.title, "preprocessing": entry.preprocessing}
        cases = (
            _fixed_cases(entry, data, file, shared) if entry.splits else _random_cases(entry, data, shared)
        )
    for case in cases:
        replications = config.replications
        if isinstance(case, FixedCase):
            n_splits = len(case.listed)
            replications = min(n_splits, replications) if config.limits_replications else n_splits
        replications = min(replications, entry.max_replications or replications)
        yield replace(
            case, replications=replications, block=config.block or _default_block(case, replications)
        )


def _default_block(case: Case, replications: int) -> int:
    block = 1
    while case.group_size > 1 and block * _MOST_DEFAULT_BLOCKS < replications:
        block *= 10
    return block


def _random_cases(entry: DatasetEntry, data: Data, shared: dict[str, Any]) -> Iterator[Case]:
    n_blank, n_classes = len(data.rows_without_label), len(data.rows.class_names)
    transductive = entry.test == UNLABELED
    tests_elsewhere = transductive or entry.test_path is not None
    if entry.unlabeled is None and tests_elsewhere:
        entry.unlabeled = [REST]
    entry.unlabeled = entry.unlabeled or ([n_blank] if n_blank else None)
    if entry.labeled is None and entry.labeled_per_class is None:
        raise Fault("say how many rows of the file to use as 'labeled' in each replication, or give 'splits'")
    if entry.unlabeled is None:
        raise Fault("say how many rows of the file to use as 'unlabeled' in each replication")

    sizes = _Sizes(entry, data)
    test = 0 if tests_elsewhere else None
    if entry.test and not transductive:
        test = sizes.count(entry.test, "test")
    per_class = [count * n_classes for count in entry.labeled_per_class or ()]
    for labeled_size, unlabeled_size in itertools.product(entry.labeled or per_class, entry.unlabeled):
        labeled = sizes.count(labeled_size, "labeled")
        if unlabeled_size != REST:
            unlabeled = sizes.count(unlabeled_size, "unlabeled")
        elif test is None:
            raise Fault(f"'{REST}' leaves no rows to test on; give 'test' or 'test_path'", "unlabeled")
        else:
            unlabeled = max(sizes.total("unlabeled") - labeled - test, 0) + n_blank
        case = RandomCase(
            **shared,
            data=data,
            labeled=labeled,
            unlabeled=unlabeled,
            test=test,
            per_class=bool(per_class),
            transductive=transductive,
            parameters=entry.model_dump(include={"minority_share"}, exclude_none=True),
        )
        case.check()
        yield case


@dataclass(frozen=True)
class _Sizes:
    """Turns an entry's sizes into numbers of rows."""

    entry: DatasetEntry
    data: Data

    def total(self, key: str) -> int:
        """The rows that have a label, after any thinning."""
        table = self.data.rows
        if isinstance(table, Simulator):
            raise Fault(f"{self.entry.name} is simulated and has no size; give a number of rows", key)
        drawable = replace(table, classes=self.data.own_classes[self.data.rows_with_label])
        return int(splits.class_sizes(drawable, self.entry.minority_share).sum())

    def count(self, size: Any, key: str) -> int:
        if isinstance(size, int):
            return size
        total = self.total(key)
        count = math.floor(round(size * total, 6))  # in floating point, 0.29 × 100 is just under 29
        if not count:
            raise Fault(f"{size} of {total:,} rows is less than one row; raise it", key)
        return count


def _fixed_cases(entry: DatasetEntry, data: Data, file: ConfigFile, shared: dict[str, Any]) -> Iterator[Case]:
    from sslm.datasets.split_files import read_splits  # It loads the readers of files.

    table, n_rows = data.rows, len(data.own_classes)
    if isinstance(table, Simulator):
        raise Fault(f"{entry.name} is simulated, and has no rows to number; remove 'splits'", "splits")
    listed = read_splits(file.resolve(str(entry.splits)), table, n_rows)
    whole = (each.of(table, n_rows) for each in listed)
    sizes = [(one.n_labeled, one.n_unlabeled, len(one.hidden_classes), len(one.test_rows)) for one in whole]
    labeled, unlabeled, hidden, tested = np.transpose(sizes)
    n_untested = 0 if data.n_test_file_rows else np.count_nonzero(tested == 0)
    if 0 < n_untested < len(listed):
        note = f"{n_untested} of {len(listed)} splits have no test rows, so their unlabelled rows are scored."
        data = replace(data, notes=(*data.notes, note))
    yield FixedCase(
        **shared,
        data=data,
        labeled=round(labeled.mean()),
        unlabeled=round(unlabeled.mean()),
        transductive=bool(n_untested),
        listed=tuple(listed),
        checksum=checksum_of_arrays(np.append(each.rows, each.roles) for each in listed),
        least_hidden=int(hidden.min()),
    )
