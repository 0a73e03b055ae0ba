"""A fitted model as `sslm fit` saves it. Importing this loads neither scikit-learn nor numba."""

import dataclasses
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from sslm.auto.stored import KINDS as AUTO_KINDS
from sslm.auto.text_stored import KINDS as TEXT_KINDS
from sslm.features.blocks import BlockEncoder
from sslm.features.columns import Layout
from sslm.features.encoder import Encoder
from sslm.features.stored import KINDS as FEATURE_KINDS
from sslm.files.models import read_model, write_model
from sslm.solvers.graph.stored import KINDS as GRAPH_KINDS
from sslm.solvers.interface import Floats, Integers
from sslm.solvers.stored import KINDS as MARGIN_KINDS
from sslm.stored import Kind
from sslm.tuning.classifiers import Classifier, classes_from_scores
from sslm.tuning.stored import KINDS as TUNING_KINDS

KINDS = {
    "SavedModel": Kind("sslm.pipeline.saved:SavedModel"),
    **FEATURE_KINDS,
    **MARGIN_KINDS,
    **GRAPH_KINDS,
    **TUNING_KINDS,
    **AUTO_KINDS,
    **TEXT_KINDS,
}
"""The only classes that a model file can name."""


@dataclasses.dataclass(frozen=True)
class SavedModel:
    """Everything between a user's file and its predictions."""

    method: str
    parameters: dict[str, Any]
    class_names: tuple[str, ...]
    layout: Layout
    encoder: Encoder | BlockEncoder
    model: Any
    """A `Classifier`, or anything with `probabilities`."""

    def predict(self, features: Any) -> tuple[Integers, Floats]:
        """Each raw row's class, and a score that is higher the surer the model is of that class."""
        size = self.encoder.block_rows
        blocks = [
            self._predict(features[start : start + size]) for start in range(0, features.shape[0], size)
        ]
        classes, scores = zip(*blocks, strict=True)
        return np.concatenate(classes), np.concatenate(scores)

    def _predict(self, features: Any) -> tuple[Integers, Floats]:
        matrix = self.encoder.transform(features)
        if isinstance(self.model, Classifier):
            scores = self.model.scores(matrix)[:, 0]
            return classes_from_scores(scores), np.abs(scores[0]) if len(scores) == 1 else scores.max(axis=0)
        probabilities = self.model.probabilities(matrix)
        return probabilities.argmax(axis=1), probabilities.max(axis=1)


def save(model: SavedModel, file: IO[bytes]) -> None:
    write_model(model, file, KINDS)


def load(path: Path) -> SavedModel:
    return read_model(path, KINDS, _try_out)


def _try_out(model: SavedModel) -> None:
    """Parts that do not fit together should fail here, and not be blamed on the user's rows."""
    blank = np.full((1, model.encoder.n_inputs), np.nan)
    classes, scores = model.predict(
        pd.DataFrame(blank, columns=model.encoder.names) if model.encoder.names else blank
    )
    if not np.isfinite(scores[0]) or classes[0] >= len(model.class_names):
        raise ValueError("its numbers make no sense")
