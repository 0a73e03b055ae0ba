"""Reads YAML strictly, remembering where each value was written.

Scalars stay text until a field asks for a number, so `no`, `010` and `10:30` survive as names.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from sslm.errors import InputError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_VALUES = 20_000

type Keys = tuple[str | int, ...]

_INTEGER = re.compile(r"[-+]?\d{1,30}(_\d{3}){0,10}$")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?$")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_UNTAGGED = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map")}


class Unquoted(str):
    """A scalar written without quotes, which may stand for a number, a truth value or null."""


def typed(value: Any) -> Any:
    """Read an unquoted scalar as YAML 1.2 does; leave anything else as it is."""
    if not isinstance(value, Unquoted):
        return value
    if _INTEGER.match(value):
        return int(value)
    return float(value) if _NUMBER.match(value) else _WORDS.get(value.lower(), str(value))


@dataclass
class Node:
    content: dict[str, Node] | list[Node] | str
    place: str

    def plain(self) -> Any:
        if isinstance(self.content, dict):
            return {key: node.plain() for key, node in self.content.items()}
        return [node.plain() for node in self.content] if isinstance(self.content, list) else self.content

    def child(self, key: str | int) -> Node | None:
        """The value under a key, or the entry of a list with this position or this name."""
        if isinstance(self.content, dict):
            return self.content.get(str(key))
        if isinstance(self.content, str):
            return None
        if str(key).isdecimal():
            return self.content[int(key)] if int(key) < len(self.content) else None
        return next((node for node in self.content if node.name == key), None)

    @property
    def name(self) -> Any:
        return (self.child("label") or self.child("name") or self).content

    def locate(self, keys: Keys) -> str:
        """Where the value under these keys was written, or else the nearest value around it."""
        child = self.child(keys[0]) if keys else None
        return child.locate(keys[1:]) if child else self.place

    def replaced(self, keys: list[str], value: Node) -> Node:
        """A copy with one value changed; copying keeps the change from reaching aliases."""
        if not keys:
            return value
        child = self.child(keys[0])
        if isinstance(self.content, list):
            if child is None:
                names = ", ".join(node.name for node in self.content if isinstance(node.name, str))
                raise InputError(f"{value.place}: no entry '{keys[0]}'; give a position from 0, or: {names}")
            changed = child.replaced(keys[1:], value)
            return Node([changed if node is child else node for node in self.content], self.place)
        # A bare name is short for {name: ...}.
        content = self.content if isinstance(self.content, dict) else {"name": self} if self.content else {}
        child = child or Node({}, value.place)
        return Node({**content, keys[0]: child.replaced(keys[1:], value)}, self.place)


class _Builder:
    """Turns PyYAML's nodes into ours. It writes aliases out, and stops as soon as a limit is passed."""

    def __init__(self, origin: str, numbered: bool) -> None:
        self.origin, self.numbered = origin, numbered
        self.n_values = 0

    def place(self, mark: Any) -> str:
        return f"{self.origin}, line {mark.line + 1}" if self.numbered and mark else self.origin

    def build(self, node: yaml.Node, depth: int = 1) -> Node:
        place = self.place(node.start_mark)
        self.n_values += 1
        if self.n_values > MAX_VALUES:
            raise InputError(
                f"{place}: over the limit of {MAX_VALUES:,} values, counting what aliases stand for"
            )
        if depth > MAX_DEPTH:
            raise InputError(f"{place}: {_TOO_DEEP}, or an alias within what it stands for")
        if node.tag not in _UNTAGGED:
            raise InputError(f"{place}: a config takes no YAML tags; remove '{node.tag}'")
        if isinstance(node, yaml.ScalarNode):
            return Node(node.value if node.style else Unquoted(node.value), place)
        if isinstance(node, yaml.SequenceNode):
            return Node([self.build(child, depth + 1) for child in node.value], place)
        pairs = [(self.build(key, depth + 1), self.build(value, depth + 1)) for key, value in node.value]
        return Node(_mapping(pairs), place)


def _mapping(pairs: list[tuple[Node, Node]]) -> dict[str, Node]:
    mapping: dict[str, Node] = {}
    for key, value in pairs:
        if not isinstance(key.content, str):
            raise InputError(f"{key.place}: a key must be a word, not a list or a mapping")
        if key.content in mapping:
            first = mapping[key.content].place.rpartition(", ")[2]
            raise InputError(f"{key.place}: '{key.content}' is written twice (also at {first}); keep one")
        mapping[str(key.content)] = Node(value.content, key.place)
    if merged := mapping.pop("<<", None):
        for base in merged.content if isinstance(merged.content, list) else [merged]:
            if not isinstance(base.content, dict):
                raise InputError(f"{merged.place}: '<<' merges mappings only")
            mapping = base.content | mapping
    return mapping


def parse(text: str | bytes, origin: str, numbered: bool = True) -> Node:
    builder = _Builder(origin, numbered)
    try:
        # Not the loader in C: deep nesting would crash it.
        documents = [builder.build(document) for document in yaml.compose_all(text, yaml.BaseLoader)]
    except RecursionError:
        raise InputError(f"{origin}: {_TOO_DEEP}") from None
    except yaml.MarkedYAMLError as error:
        begun = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        raise InputError(
            f"{builder.place(error.problem_mark)}: broken YAML: {error.problem}{begun}. "
            "Check brackets, quotes and indentation (plain spaces, not tabs or no-break spaces)."
        ) from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(f"{origin}: not YAML text; save it as UTF-8") from error
    for extra in documents[1:]:
        if extra.content:
            raise InputError(f"{extra.place}: a second YAML document; keep one config in a file")
    return documents[0] if documents else Node(Unquoted(), origin)


def read(path: Path, overrides: tuple[str, ...] = ()) -> Node:
    """Read a config file and apply KEY=VALUE overrides, whose keys are dotted paths."""
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    if len(text) > MAX_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_BYTES // 1024} KB for a config")
    root = parse(text, str(path))
    if not isinstance(root.content, dict):
        raise InputError(f"{path}: a config is a YAML mapping with the keys 'datasets' and 'methods'")
    for override in overrides:
        key, equals, value = override.partition("=")
        keys = key.strip().split(".")
        if not equals or not all(keys) or len(keys) > MAX_DEPTH:
            raise InputError(f"--set {override}: write KEY=VALUE, such as --set replications=10")
        root = root.replaced(keys, parse(value, f"--set {key}", numbered=False))
    return root


class _Dumper(yaml.SafeDumper):
    """Also quotes the text that `typed` would read as something else, and keeps lists of scalars short."""

    def represent_text(self, text: str) -> yaml.Node:
        style = None if typed(Unquoted(text)) == text else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_text)


def dump(content: Any) -> str:
    return yaml.dump(
        content, Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110
    )
