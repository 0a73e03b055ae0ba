"""Predicts a file's rows a batch at a time, and notes what the user should hear of."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from sslm.errors import InputError
from sslm.features.unseen import Batches
from sslm.files.writing import Columns
from sslm.pipeline.saved import SavedModel

SCORE_DECIMALS = 6


class Tally:
    """Predicts, and counts what the user should hear of afterwards."""

    def __init__(self, model: SavedModel, with_probabilities: bool = False) -> None:
        if with_probabilities and model.method != "auto":
            raise InputError(f"{model.method} gives no probabilities. Fit with --method auto.", "method")
        self.model, self.with_probabilities = model, with_probabilities
        self.classes = Counter[str](dict.fromkeys(model.class_names, 0))
        self.unseen = Counter[str]()
        self.examples: dict[str, str] = {}
        self.filled, self.far = Counter[str](), Counter[str]()

    def header(self, names: list[str]) -> list[str]:
        """The input's own `prediction` or `score` gives way, so that those names mean the new columns."""
        added = ["prediction", "score"]
        added += [f"probability_{name}" for name in self.model.class_names if self.with_probabilities]
        header, taken = list(names), {name.casefold() for name in added}
        for at, name in enumerate(header):
            if name.casefold() in taken:
                while name in header:
                    name += "_input"
                header[at] = name
        return [*header, *added]

    def predicted(self, batches: Batches, progress: Callable[[str], None]) -> Iterator[Columns]:
        names = self.model.class_names
        for cells, features in batches:
            classes, *scores = self._predict(features)
            self.classes.update(dict(zip(names, np.bincount(classes).tolist(), strict=False)))
            self._count_unseen(features)
            self._count_strange_values(features)
            progress(f"Predicted {self.classes.total():,} rows")
            yield [
                *cells,
                pa.array(names).take(classes),
                *(pa.array(part.round(SCORE_DECIMALS)) for part in scores),
            ]

    def _predict(self, features: Any) -> tuple[Any, ...]:
        """The classes, their scores and, if asked for, a column of probabilities for each class."""
        if not self.with_probabilities:
            return self.model.predict(features)
        from sslm.auto.learning import probabilities

        chances = probabilities(self.model.encoder, self.model.model, features)
        return chances.argmax(axis=1), chances.max(axis=1), *chances.T

    def _count_unseen(self, features: Any) -> None:
        for at, known in self.model.encoder.levels.items():
            column = features.iloc[:, at]
            if new := sorted(set(column.cat.categories).difference(known)):
                self.unseen[column.name] += int(column.isin(new).sum())
                self.examples.setdefault(column.name, new[0])

    def _count_strange_values(self, features: Any) -> None:
        for column in self.model.layout.columns:
            if column.kind not in ("text", "vector"):
                self.filled[column.name] += int(features[column.name].count())
            if column.span:
                (low, high), values = column.span, features[column.name].to_numpy()
                self.far[column.name] += int(((values < 2 * low - high) | (values > 2 * high - low)).sum())

    def notes(self) -> Iterator[str]:
        counts = ", ".join(f"{count:,} {name}" for name, count in self.classes.items())
        yield f"Predicted {self.classes.total():,} rows: {counts}."
        for name, count in self.unseen.items():
            yield (
                f"Column {name!r}: {count:,} of them hold a category that the model does not know, such as "
                f"{self.examples[name]!r}. The other columns decide those rows."
            )
        for name, filled in self.filled.items():
            if not filled:
                yield f"Column {name!r} is empty. The other columns decide."
            elif 2 * (count := self.far[name]) > filled:
                yield (
                    f"Column {name!r}: {count:,} values lie far outside those that the model was fitted to. "
                    "Check that the units are the same."
                )
