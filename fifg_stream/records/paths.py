"""Follows a dotted path through a decoded record. A path may pass through lists, and through text that holds JSON."""

import json
from contextlib import suppress
from typing import Any

MISSING: Any = object()  # stands for the value on a branch that lacks a key


class FieldPath:
    """Keys with dots between, such as `lines.sku`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.keys = text.split(".")

    def __repr__(self) -> str:
        return repr(self.text)

    def values(self, entry: Any) -> list[Any]:
        """Return the value at the end of each branch of the path, which is `MISSING` if the branch lacks a key."""
        return _followed(entry, self.keys)

    def found(self, entry: Any) -> list[Any]:
        """Return the values that an entry has at the path."""
        if len(self.keys) == 1 and type(entry) is dict and type(value := entry.get(self.keys[0], [])) is not list:
            return [value]  # the usual case, which is worth a shortcut
        return [value for value in _followed(entry, self.keys) if value is not MISSING]

    def listed(self, entry: Any) -> list[Any]:
        """Return what `values` does, but read a lone value that is a JSON list in text as that list.

        This is not done inside a list, so in `lines.sku` a label such as "[1]" stays a label.
        """
        values = _followed(entry, self.keys)
        if len(values) == 1 and type(inner := from_json_text(values[0])) is list:
            for key in self.keys[:-1]:
                entry = from_json_text(entry.get(key)) if type(entry) is dict else None
            if type(entry) is dict:
                return inner
        return values


def from_json_text(value: Any) -> Any:
    """Return the list or the map that some text holds as JSON. Any other value is returned as it is."""
    if type(value) is str and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _followed(entry: Any, keys: list[str]) -> list[Any]:
    values = entry if type(entry) is list else [entry]
    for key in keys:
        parents, values = values, []
        for parent in parents:
            if type(parent) is dict:
                child = parent.get(key, MISSING)
            else:
                inner = from_json_text(parent)
                child = MISSING if inner is parent else _followed(inner, [key])
            if type(child) is list:
                values += child
            else:
                values.append(child)
    return values
