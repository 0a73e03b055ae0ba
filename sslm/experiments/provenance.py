"""What a result depends on besides its config and data: code, libraries, machine."""

import functools
import hashlib
import importlib.metadata
import json
import os
import platform
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import ArrayLike

from sslm import __version__

PACKAGE = Path(__file__).resolve().parent.parent
# Every other part counts, so a new or renamed one can cost a rerun but never leave a stale result.
_SHOWING_PARTS = ("cli", "reports")
_LIBRARIES = ("cvxopt", "llvmlite", "numba", "numpy", "pandas", "scikit-learn", "scipy")


def digest(value: Any) -> str:
    """A checksum of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def checksum_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum_of_source(path: Path) -> str:
    """The same for any system's line ends."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def checksum_of_arrays(arrays: Iterable[ArrayLike]) -> str:
    """Of arrays of whole numbers."""
    return digest([hashlib.sha256(np.asarray(array, "<i8").tobytes()).hexdigest() for array in arrays])


@functools.cache
def code_digest() -> str:
    """A checksum of the source that computes results; reports and the command line are left out."""
    sources = PACKAGE.rglob("*.py")
    computing = (path for path in sources if path.relative_to(PACKAGE).parts[0] not in _SHOWING_PARTS)
    return _of_files(PACKAGE, computing)


def package_digest(name: str) -> str:
    """A checksum of an imported package's source, or of a lone module's."""
    module = sys.modules[name]
    if folders := getattr(module, "__path__", None):
        return digest([_of_files(Path(folder), Path(folder).rglob("*.py")) for folder in folders])
    file = Path(str(module.__file__))
    return _of_files(file.parent, [file])


def _of_files(root: Path, paths: Iterable[Path]) -> str:
    files = sorted(filter(Path.is_file, paths))
    return digest([(path.relative_to(root).as_posix(), checksum_of_source(path)) for path in files])


@functools.cache
def versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"sslm": __version__, "python": platform.python_version(), **libraries}


def machine() -> dict[str, Any]:
    """The kind of machine, with nothing that names it or its user."""
    return {
        "system": platform.system(),
        "architecture": platform.machine(),
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30, 1),
    }
