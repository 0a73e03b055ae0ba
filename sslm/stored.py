"""Ties the names in a model file to today's classes, so that code can move and be renamed freely.

Each part lists its kinds in a `stored.py` of its own. Its keys are the format's names, and never change.
"""

import dataclasses
import pkgutil
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(frozen=True)
class Kind:
    """A frozen dataclass that a model file may hold. A field added after a release needs a default."""

    location: str
    """As `module:Class`. The module is imported only if a file holds this kind."""
    renamed: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """From a field's name in files to its name in the class, where the two differ."""

    def describes(self, value: Any) -> bool:
        return self.location == f"{type(value).__module__}:{type(value).__qualname__}"

    def fields_of(self, value: Any) -> dict[str, Any]:
        """A value's fields, under their names in files."""
        stored_names = {attribute: stored for stored, attribute in self.renamed.items()}
        names = [field.name for field in dataclasses.fields(value)]
        return {stored_names.get(name, name): getattr(value, name) for name in names}

    def build(self, fields: Mapping[str, Any]) -> Any:
        arguments = {self.renamed.get(name, name): value for name, value in fields.items()}
        return pkgutil.resolve_name(self.location)(**arguments)
