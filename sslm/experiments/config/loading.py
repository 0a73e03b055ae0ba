"""Finds, reads and checks a config, and writes it back with its defaults filled in."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sslm.errors import InputError
from sslm.experiments.config import document
from sslm.experiments.config.document import Keys, Node
from sslm.experiments.config.schema import Config
from sslm.experiments.config.shipped import shipped
from sslm.experiments.config.values import Fault, unknown


def find(name: str) -> Path:
    """A file, or else the shipped config that `table2`, `table2.yaml` or `configs/table2.yaml` names."""
    if os.path.isfile(name):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return Path(name)
    stem, known = name.removeprefix("configs/").removesuffix(".yaml"), shipped()
    if stem not in known:
        raise InputError(f"There is no file '{name}', and it is an {unknown('shipped config', stem, known)}")
    return known[stem]


@dataclass(frozen=True)
class ConfigFile:
    """A checked config and where it was written."""

    config: Config
    path: Path
    root: Node

    def resolve(self, path: str) -> Path:
        """Paths in a config start from its folder."""
        return (self.path.parent / os.path.expanduser(path)).resolve()  # noqa: PTH111 (never raises)

    @contextmanager
    def blaming(self, *keys: str | int) -> Iterator[None]:
        """Report the mistakes found within as those of the entry under these keys."""
        try:
            yield
        except Fault as fault:
            raise _mistake(self.root, (*keys, *fault.keys), str(fault)) from fault
        except InputError as error:
            raise _mistake(self.root, keys, str(error)) from error

    def filled_in(self, folder: Path) -> str:
        """The config as YAML that gives the same numbers when it is run from `folder`."""
        config = self.config
        unset = {key for key in ("block", "metrics", "timeout") if getattr(config, key) is None}
        if not config.limits_replications and any(entry.splits for entry in config.datasets):
            unset.add("replications")  # a file's splits are all run, however many they are
        content = config.model_dump(exclude=unset)
        for key, entries in (("datasets", config.datasets), ("methods", config.methods)):
            content[key] = [entry.model_dump(exclude_defaults=True) for entry in entries]
            for entry in content[key]:
                for name in entry.keys() & {"path", "test_path", "splits"}:
                    entry[name] = os.path.relpath(self.resolve(entry[name]), folder.resolve())
        return document.dump(content)


def load(name: str, overrides: tuple[str, ...] = ()) -> ConfigFile:
    path = find(name)
    root = document.read(path, overrides)
    default_name = re.sub(r"[^\w .-]", "_", path.stem)[:100].strip(" .-") or "run"
    try:
        return ConfigFile(Config.model_validate({"name": default_name} | root.plain()), path, root)
    except ValidationError as error:
        raise _explain(root, error.errors()[0]) from error


def _explain(root: Node, error: Any) -> InputError:
    keys, fault = error["loc"], error.get("ctx", {}).get("error")
    if isinstance(fault, Fault):
        return _mistake(root, (*keys, *fault.keys), str(fault))
    if error["type"] == "missing":
        return _mistake(root, keys[:-1], f"the key '{keys[-1]}' is missing; add it")
    if error["type"] == "too_short":
        return _mistake(root, keys, "the list is empty; give at least one entry")
    quoted = error["type"] in ("int_type", "float_type") and re.fullmatch(
        r"'[\d.e+-]+'", repr(error["input"])
    )
    hint = " (a number takes no quotes)" if quoted else ""
    rule = error["msg"].replace("Input should", "must").replace("dictionary", "mapping")
    return _mistake(root, keys, f"{rule}, not {error['input']!r:.60}{hint}")


def _mistake(root: Node, keys: Keys, message: str) -> InputError:
    field = ".".join(map(str, keys))
    return InputError(f"{root.locate(keys)}{f' ({field})' if field else ''}: {message}")
