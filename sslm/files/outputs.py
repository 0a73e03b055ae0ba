"""Output files appear whole or not at all, and never in place of an input."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from sslm.errors import InputError


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path], force: bool) -> None:
    """Refuse, before any work is done, an output that could not or must not be written."""
    for at, output in enumerate(outputs):
        if output.is_dir():
            raise InputError(f"{output} is a folder. Name a file to write.")
        if any(_same(output, path) for path in inputs):
            raise InputError(f"{output} is an input, and is never written over. Choose another name.")
        if any(_same(output, path) for path in outputs[:at]):
            raise InputError(f"{output} is named for two outputs. Choose another name for one.")
        if output.is_file() and not force:
            raise _exists(output)
        folder = output.resolve().parent
        if not _is_stream(output) and not (folder.is_dir() and os.access(folder, os.W_OK)):
            problem = "is not writable" if folder.is_dir() else "does not exist"
            raise InputError(f"{output} cannot be written: the folder {output.parent} {problem}.")


@contextlib.contextmanager
def atomic(path: Path, force: bool) -> Iterator[IO[bytes]]:
    """Write beside `path`, and take its place only once all is written."""
    if _is_stream(path):
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    partial = target.with_name(f".sslm-{secrets.token_hex(6)}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists() and not force:
            raise _exists(path)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()


def _same(first: Path, second: Path) -> bool:
    return (
        first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()
    )


def _exists(path: Path) -> InputError:
    return InputError(f"{path} exists. Pass --force to replace it, or choose another name.")
