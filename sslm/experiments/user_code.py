"""Runs a user's own Python files, and finds out which of them a method's results depend on.

Those are the files that it executes, and the files that their import statements name: an import that runs
only in a child process cannot be watched from here. Installed libraries count by their versions.
"""

import ast
import functools
import importlib.metadata
import sys
import sysconfig
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sslm.experiments.provenance import PACKAGE, checksum_of_source

type Checksums = dict[str, str]
"""By a file's path, which starts from where imports are searched if it can; or a library's version."""

_LIBRARY = "library:"
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()

# The import path and the global random generators belong to the whole process.
_ONE_AT_A_TIME = threading.RLock()
_executed: list[dict[Path, str]] = []
"""While a user's code runs, this holds the place to note the files that are executed."""
_shared_files: dict[Path, str] = {}
_shared_libraries: Checksums = {}
"""What a user's code loaded from outside its folder stays loaded, so any later method may be using it."""


class UserCode:
    """One method's code. It has its own copy of each module in its folder, whatever other methods import."""

    def __init__(self, folders: Sequence[Path]) -> None:
        """`folders` are searched before the installed packages. The first one holds the others."""
        self.folders = list(folders)
        self._roots = [*folders, *(Path(entry).resolve() for entry in sys.path)]
        self._import_path = [*map(str, folders), *sys.path]
        self._modules: dict[str, Any] = {}
        self._files: dict[Path, str] = {}
        self._names: dict[Path, str] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process imports for itself."""
        return UserCode, (self.folders,)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Import, fit and predict within this."""
        _watch_executed_files()
        with _ONE_AT_A_TIME:
            usual = sys.path, sys.dont_write_bytecode
            # Python would take stale bytecode after an edit that keeps a file's size and second.
            sys.path, sys.dont_write_bytecode = self._import_path, True
            sys.modules.update(self._modules)
            loaded = set(sys.modules)
            _executed.append({})
            try:
                yield
            finally:
                self._note_files(_executed.pop())
                self._note_modules(sys.modules.keys() - loaded)
                for name in self._modules:
                    sys.modules.pop(name, None)
                self._import_path = sys.path
                sys.path, sys.dont_write_bytecode = usual

    def reached_from(self, module: str) -> Checksums:
        """The user's files that a module's import statements lead to, itself included. Needs `active`."""
        file = _file_of(sys.modules[module])
        if file is None or is_installed(file):
            return {}
        # A package that is installed in editable mode need not be on the import path.
        root = file.parents[module.count(".") + (file.stem == "__init__")]
        files = _reached([file, *_files_named(module, [root])], [root, *self._searched])
        return self._named({path: checksum_of_source(path) for path in files})

    @property
    def used(self) -> Checksums:
        """All that the method may have depended on so far, in this process."""
        return self._named(_shared_files | self._files) | _shared_libraries

    def is_current(self, name: str, checksum: str) -> bool:
        """Whether an entry of `used` or of `reached_from` still holds, here and now."""
        if name.startswith(_LIBRARY):
            return _version(name.removeprefix(_LIBRARY)) == checksum
        file = self._locate(name)
        return file is not None and checksum_of_source(file) == checksum

    @property
    def _searched(self) -> list[Path]:
        folders = (Path(entry).resolve() for entry in sys.path)
        return [folder for folder in folders if not is_installed(folder)]

    def _is_own(self, path: Path) -> bool:
        return bool(self.folders) and path.is_relative_to(self.folders[0]) and not is_installed(path)

    def _note_files(self, executed: dict[Path, str]) -> None:
        new = executed.keys() - self._files.keys() - _shared_files.keys()
        for path in _reached(new, self._searched) if new else ():
            files = self._files if self._is_own(path) else _shared_files
            files.setdefault(path, executed.get(path) or checksum_of_source(path))

    def _note_modules(self, names: Iterable[str]) -> None:
        for name in names:
            place = _file_of(sys.modules[name])
            if place and self._is_own(place):
                self._modules[name] = sys.modules[name]
            elif place and "." not in name and (version := _version(name)):
                _shared_libraries[_LIBRARY + name] = version

    def _named(self, files: dict[Path, str]) -> Checksums:
        """Relative names let a project be moved, or lie elsewhere on a worker."""
        for path in files.keys() - self._names.keys():
            self._names[path] = self._name(path)
        return dict(sorted((self._names[path], checksum) for path, checksum in files.items()))

    def _name(self, path: Path) -> str:
        names = [path.relative_to(root).as_posix() for root in self._roots if path.is_relative_to(root)]
        return min((name for name in names if self._locate(name) == path), key=len, default=path.as_posix())

    def _locate(self, name: str) -> Path | None:
        return next((root / name for root in self._roots if (root / name).is_file()), None)


def is_installed(path: Path) -> bool:
    """Whether a file is part of Python, of sslm or of an installed library, and so not the user's own."""
    in_library = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_library or path.is_relative_to(_STANDARD_LIBRARY) or path.is_relative_to(PACKAGE)


@functools.cache
def _watch_executed_files() -> None:
    """Python tells an audit hook of every module that it runs, however that was loaded."""

    def hook(event: str, details: tuple[Any, ...]) -> None:
        if _executed and event in ("exec", "import"):
            # An import names its file only if that is a compiled extension.
            name = getattr(details[0], "co_filename", None) if event == "exec" else details[1]
            with suppress(OSError):  # code that was not read from a file
                if name and not is_installed(path := Path(name).resolve()):
                    _executed[-1].setdefault(path, checksum_of_source(path))

    sys.addaudithook(hook)


def _file_of(module: Any) -> Path | None:
    """A module's file or, for a package with no __init__.py, where that would be."""
    spec = getattr(module, "__spec__", None)
    if spec and spec.has_location:
        return Path(spec.origin).resolve()
    folders = list(spec.submodule_search_locations or ()) if spec else []
    return Path(folders[0], "__init__.py").resolve() if folders else None


def _version(library: str) -> str | None:
    with suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(library)
    return None


def _reached(files: Iterable[Path], roots: Sequence[Path]) -> set[Path]:
    """These files, those that they import, and so on."""
    found: set[Path] = set()
    waiting = list(files)
    while waiting:
        file = waiting.pop()
        if file not in found and not is_installed(file):
            found.add(file)
            waiting.extend(_imported_by(file, roots))
    return found


def _imported_by(file: Path, roots: Sequence[Path]) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except OSError, SyntaxError, ValueError:  # a compiled extension, or a file that could not be run
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_named(alias.name, roots)
        elif isinstance(node, ast.ImportFrom):
            starts = file.parents[node.level - 1 : node.level] if node.level else roots
            for alias in node.names:
                yield from _files_named(f"{node.module or ''}.{alias.name}".lstrip("."), starts)


def _files_named(dotted_name: str, roots: Sequence[Path]) -> Iterator[Path]:
    """The files that `import a.b` would run, from any of the roots."""
    for place in roots:
        for part in dotted_name.split("."):
            place /= part
            candidates = place.with_name(f"{part}.py"), place / "__init__.py"
            yield from (file.resolve() for file in candidates if file.is_file())
