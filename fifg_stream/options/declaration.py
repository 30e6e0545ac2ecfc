"""How an option is declared, and how the values that a user gives for it are parsed.

A group of options is a `TypedDict`. Each key is a Python keyword, its type says what Python callers may pass, and its
`Option` says the rest. `cli/groups.py` makes the command line's options from the same declaration, so `min_support`
becomes `--min-support` and `FIFG_MIN_SUPPORT`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Any, get_type_hints

from fifg_stream.errors import InputError


@dataclass(frozen=True)
class Option:
    """The help, the default and the parser of one option."""

    help: str
    kind: Any = str  # the type of the value on the command line: str, int, float, bool, list[str] or a StrEnum
    default: Any = None
    parse: Callable[[Any, str], Any] | None = None  # is given a value and the flag, which is for its error message
    metavar: str | None = None
    panel: str | None = None  # the heading that `--help` lists it under
    least: int | None = None  # the smallest number that the command line takes

    def parsed(self, given: Any, flag: str) -> Any:
        """Return what a given value means, or what the default means if it is None. Raise `InputError` if it is bad."""
        value = self.default if given is None else given
        if value is None:
            return None
        if isinstance(self.kind, type) and issubclass(self.kind, StrEnum):
            if value not in list(self.kind):
                raise InputError(f"{flag} must be one of {', '.join(self.kind)}, not {value!r}")
            return self.kind(value)
        return self.parse(value, flag) if self.parse else value


@cache
def options_in(group: type) -> dict[str, Option]:
    """Return the options that a group declares, by their keywords."""
    return {keyword: hint.__metadata__[0] for keyword, hint in get_type_hints(group, include_extras=True).items()}


def flag_of(keyword: str) -> str:
    """Return the command line's name for a keyword: `--min-support` for `min_support`."""
    return "--" + keyword.replace("_", "-")


def parse_options(given: Mapping[str, Any], group: type) -> dict[str, Any]:
    """Return the parsed value of every option in a group. One that is not given and has no default is None."""
    return {
        keyword: option.parsed(given.get(keyword), flag_of(keyword)) for keyword, option in options_in(group).items()
    }


def given_in(given: Mapping[str, Any], group: type) -> Any:
    """Return those of the given options that belong to a group, as they were given."""
    return {keyword: value for keyword, value in given.items() if keyword in options_in(group)}


def check_keywords(given: Mapping[str, Any], group: type) -> None:
    """Raise `TypeError` for a keyword that the group does not declare, as Python does for a function's parameters."""
    if unknown := given.keys() - options_in(group).keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}: it takes {', '.join(options_in(group))}")
