"""Where machine code is kept between processes: one folder for each version of the solvers' source."""

import functools
import hashlib
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from platformdirs import user_cache_path

# A folder takes a few megabytes. This many serve several environments and branches at once.
FOLDERS_KEPT = 16
_KEY_LENGTH = 16
_CONFIG: Any = numba.config


def source_key(package: Path) -> str:
    """A name that changes with any edit, move or renaming of a package's sources.

    numba notices a change to a function's own file, but not to the files of the functions that it calls.
    """
    digest = hashlib.sha256(f"{sys.version} {numba.__version__}".encode())
    for path in sorted(package.rglob("*.py")):
        with suppress(FileNotFoundError):  # An editor's lock file is a link to nowhere.
            digest.update(hashlib.sha256(path.read_bytes()).digest())
            digest.update(path.relative_to(package).as_posix().encode())
    return digest.hexdigest()[:_KEY_LENGTH]


_SOLVERS = Path(__file__).parent
_KEY_AT_IMPORT = source_key(_SOLVERS)


def prune(root: Path) -> None:
    """Delete all but the folders that were used last."""
    folders = sorted(root.glob("[0-9a-f]" * _KEY_LENGTH), key=lambda folder: folder.stat().st_mtime)
    for folder in folders[:-FOLDERS_KEPT]:
        shutil.rmtree(folder, ignore_errors=True)


@functools.cache
def own_folder() -> Path:
    root = Path(_CONFIG.CACHE_DIR).absolute() / "sslm" if _CONFIG.CACHE_DIR else user_cache_path("sslm")
    folder = root / _KEY_AT_IMPORT
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        folder.touch()
        prune(root)
    return folder


def enable(dispatcher: Any) -> bool:
    """Give one of numba's functions a cache, and say whether that cache is safe to use."""
    if source_key(_SOLVERS) != _KEY_AT_IMPORT:
        return False  # This process may hold a mixture of old and new modules.
    folder = own_folder()
    users_choice = _CONFIG.CACHE_DIR
    _CONFIG.CACHE_DIR = str(folder)
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        return False  # numba found no folder to write in.
    finally:
        _CONFIG.CACHE_DIR = users_choice
    # If it cannot write in ours, numba picks a folder that would outlive an edit.
    return Path(dispatcher.stats.cache_path).is_relative_to(folder)


def holds(dispatcher: Any) -> bool:
    """Whether an earlier process left machine code for this function."""
    folder = dispatcher.stats.cache_path
    return bool(folder) and any(Path(folder).glob(f"*.{dispatcher.__name__}-*.nbc"))
