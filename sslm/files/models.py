"""Model files: a zip of `model.json` and NumPy arrays. Loading one runs no code from it.

A model is a tree of frozen dataclasses. Each is stored as a kind, whose name belongs to the format:
`Kind` ties it to today's class and field names. This module loads neither scikit-learn nor numba.
"""

import json
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from sslm import __version__
from sslm.errors import InputError
from sslm.stored import Kind

FORMAT = 2
_MANIFEST = "model.json"


def write_model(model: Any, file: IO[bytes], kinds: Mapping[str, Kind]) -> None:
    """Write a model. The same model gives the same bytes."""
    arrays: dict[int, np.ndarray] = {}
    manifest = {"format": FORMAT, "sslm": __version__, "model": _pack(model, kinds, arrays)}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=1))
        for number, array in enumerate(arrays.values()):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_model(path: Path, kinds: Mapping[str, Kind], try_out: Callable[[Any], None]) -> Any:
    """Read a model made of these kinds alone, or raise an InputError that says why not.

    `try_out` raises if the model's parts do not fit together.
    """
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
            model = _unpack(manifest["model"], kinds, archive, {})
        try_out(model)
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


def _pack(value: Any, kinds: Mapping[str, Kind], arrays: dict[int, np.ndarray]) -> Any:
    """JSON for a value: scalars stand as they are, and all else as {kind: content}."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        arrays.setdefault(id(value), value)  # the models of several classes may share their rows
        return {"array": list(arrays).index(id(value))}
    if isinstance(value, tuple | list):
        return [_pack(item, kinds, arrays) for item in value]
    if isinstance(value, dict):
        return {"dict": _pack(list(value.items()), kinds, arrays)}
    if hasattr(value, "tocsr"):
        matrix = value.tocsr()
        parts = [matrix.data, matrix.indices, matrix.indptr, matrix.shape]
        return {"csr": _pack(parts, kinds, arrays)}
    for name, kind in kinds.items():
        if kind.describes(value):
            return {
                name: {field: _pack(item, kinds, arrays) for field, item in kind.fields_of(value).items()}
            }
    raise TypeError(f"{type(value).__name__} is in no stored.py, so it cannot go into a model file")


def _unpack(
    packed: Any, kinds: Mapping[str, Kind], archive: zipfile.ZipFile, arrays: dict[int, np.ndarray]
) -> Any:
    if isinstance(packed, list):
        return tuple(_unpack(item, kinds, archive, arrays) for item in packed)
    if not isinstance(packed, dict):
        return packed
    ((kind, content),) = packed.items()
    if kind == "array":
        if content not in arrays:
            with archive.open(f"{content}.npy") as member:
                arrays[content] = np.lib.format.read_array(member, allow_pickle=False)
        return arrays[content]
    if kind == "dict":
        return dict(_unpack(content, kinds, archive, arrays))
    if kind == "csr":
        from scipy import sparse

        *parts, shape = _unpack(content, kinds, archive, arrays)
        matrix = sparse.csr_matrix(tuple(parts), shape)
        matrix.check_format()
        return matrix
    if kind not in kinds:
        raise _NewerError(
            f"{archive.filename} holds a {kind!r}, which sslm {__version__} does not know. "
            "Upgrade sslm, or fit the model again."
        )
    fields = {name: _unpack(item, kinds, archive, arrays) for name, item in content.items()}
    return kinds[kind].build(fields)
