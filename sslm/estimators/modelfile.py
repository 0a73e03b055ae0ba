"""Model files: a zip of `model.json` and NumPy arrays. Loading one runs no code from it.

Format 1 stores frozen dataclasses by class and field name, so renaming a class or a field breaks saved
files, and a new field needs a default. This module loads neither scikit-learn nor numba.
"""

from __future__ import annotations

import dataclasses
import importlib
import json
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from sslm import __version__
from sslm.datasets.files.training import Layout
from sslm.datasets.preprocessing import Encoder
from sslm.errors import InputError
from sslm.solvers.interface import Floats, Integers
from sslm.tuning.classes import Classifier, classes_from_scores

FORMAT = 1
_MANIFEST = "model.json"
_BLOCK_VALUES = 1 << 22

STORED_CLASSES = {
    "SavedModel": __name__,
    "Layout": "sslm.datasets.files.training",
    "Column": "sslm.datasets.files.columns",
    "Encoder": "sslm.datasets.preprocessing",
    "Classifier": "sslm.tuning.classes",
    "LinearModel": "sslm.solvers.models",
    "GaussianModel": "sslm.solvers.models",
    "GraphModel": "sslm.solvers.graph",
    "Cells": "sslm.solvers.neighbours",
    "AutoModel": "sslm.solvers.auto.model",
    "Weights": "sslm.solvers.auto.model",
    "Warp": "sslm.solvers.auto.embedding",
    "Topics": "sslm.solvers.auto.embedding",
}
"""The only classes that a file can name, and their modules. A new kind of model adds a line."""


@dataclasses.dataclass(frozen=True)
class SavedModel:
    """Everything between a user's file and its predictions."""

    method: str
    parameters: dict[str, Any]
    class_names: tuple[str, ...]
    layout: Layout
    encoder: Encoder
    model: Any
    """A `Classifier`, or anything with `probabilities`."""

    def predict(self, features: Any) -> tuple[Integers, Floats]:
        """Each raw row's class, and a score that is higher the surer the model is of that class."""
        size = (
            features.shape[0] if self.encoder.sparse else max(_BLOCK_VALUES // len(self.encoder.sources), 1)
        )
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
    """Write a model. The same model gives the same bytes."""
    arrays: dict[int, np.ndarray] = {}
    manifest = {"format": FORMAT, "sslm": __version__, "model": _pack(model, arrays)}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=1))
        for number, array in enumerate(arrays.values()):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: Path) -> SavedModel:
    """Read a model, or raise an InputError that says why not."""
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            if any(member.compress_type for member in archive.infolist()):
                raise ValueError("it is some other zip file")
            if broken := archive.testzip():
                raise ValueError(f"the checksum of {broken} is wrong")
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] > FORMAT:
                raise _NewerError(
                    f"{path} was written by sslm {manifest['sslm']} in format {manifest['format']}, but sslm "
                    f"{__version__} reads formats up to {FORMAT}. Upgrade sslm, or fit the model again."
                )
            model = _unpack(manifest["model"], archive, {})
        _try_out(model)
    except _NewerError:
        raise
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except Exception as error:  # damaged bytes surface as almost any exception
        raise InputError(
            f"{path} is damaged, or is not an sslm model ({str(error).rstrip('.')}). "
            "The model comes first, as in `sslm predict MODEL DATA`; `sslm fit` writes one."
        ) from error
    return model


class _NewerError(InputError):
    pass


def _try_out(model: SavedModel) -> None:
    """Parts that do not fit together should fail here, and not be blamed on the user's rows."""
    blank = np.full((1, model.encoder.n_inputs), np.nan)
    classes, scores = model.predict(
        pd.DataFrame(blank, columns=model.encoder.names) if model.encoder.names else blank
    )
    if not np.isfinite(scores[0]) or classes[0] >= len(model.class_names):
        raise ValueError("its numbers make no sense")


def _pack(value: Any, arrays: dict[int, np.ndarray]) -> Any:
    """JSON for a value: scalars stand as they are, and all else as {kind: content}."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        arrays.setdefault(id(value), value)  # the models of several classes may share their rows
        return {"array": list(arrays).index(id(value))}
    if isinstance(value, tuple | list):
        return [_pack(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"dict": _pack(list(value.items()), arrays)}
    if hasattr(value, "tocsr"):
        matrix = value.tocsr()
        parts = [matrix.data, matrix.indices, matrix.indptr, matrix.shape]
        return {"csr": _pack(parts, arrays)}
    name = type(value).__name__
    if STORED_CLASSES.get(name) != type(value).__module__:
        raise TypeError(f"{name} is not in STORED_CLASSES, so it cannot go into a model file")
    return {
        name: {field.name: _pack(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
    }


def _unpack(packed: Any, archive: zipfile.ZipFile, arrays: dict[int, np.ndarray]) -> Any:
    if isinstance(packed, list):
        return tuple(_unpack(item, archive, arrays) for item in packed)
    if not isinstance(packed, dict):
        return packed
    ((kind, content),) = packed.items()
    if kind == "array":
        if content not in arrays:
            with archive.open(f"{content}.npy") as member:
                arrays[content] = np.lib.format.read_array(member, allow_pickle=False)
        return arrays[content]
    if kind == "dict":
        return dict(_unpack(content, archive, arrays))
    if kind == "csr":
        from scipy import sparse

        *parts, shape = _unpack(content, archive, arrays)
        matrix = sparse.csr_matrix(tuple(parts), shape)
        matrix.check_format()
        return matrix
    if kind not in STORED_CLASSES:
        raise _NewerError(
            f"{archive.filename} holds a {kind!r}, which sslm {__version__} does not know. "
            "Upgrade sslm, or fit the model again."
        )
    fields = {name: _unpack(item, archive, arrays) for name, item in content.items()}
    return getattr(importlib.import_module(STORED_CLASSES[kind]), kind)(**fields)
