"""Decides whether a record meets the conditions of --only and --delete-when."""

import json
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from fifg_stream.parsing.settings import FieldCondition
from fifg_stream.records.paths import FieldPath

_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,4})?", re.ASCII)


class ValueTest:
    """A path, and the values of which a record must have one there.

    Text is compared as it is, and true, false and null as JSON writes them. A number matches the same number however
    that is written, so 1.5 matches 1.50.
    """

    def __init__(self, path: str, values: list[str]) -> None:
        self.path = FieldPath(path)
        self._texts = set(values)
        self._numbers = {Decimal(value) for value in values if _JSON_NUMBER.fullmatch(value)}

    def accepts(self, value: Any) -> bool:
        """Return whether a value that was found at the path is one of the wanted values."""
        text = as_written(value)
        if type(value) in (int, float, Decimal) and _JSON_NUMBER.fullmatch(text):
            return Decimal(text) in self._numbers
        return text in self._texts


def value_tests(conditions: Iterable[FieldCondition]) -> list[ValueTest]:
    """Return one test for each path that the conditions name."""
    values_by_path: dict[str, list[str]] = {}
    for path, value in conditions:
        values_by_path.setdefault(path, []).append(value)
    return [ValueTest(path, values) for path, values in values_by_path.items()]


def as_written(value: Any) -> str:
    """Return a record's value as a condition would give it."""
    return json.dumps(value) if value is None or type(value) is bool else str(value).strip()
