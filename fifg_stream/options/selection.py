"""The options that say which of a store's baskets a question is about."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, timedelta, tzinfo
from functools import partial
from typing import Annotated, Any, TypedDict

from fifg_stream.errors import InputError
from fifg_stream.model.columns import LABEL_COLUMNS
from fifg_stream.model.selection import LabelFilter, Selection
from fifg_stream.options.declaration import (
    OneOrMore,
    Option,
    Time,
    flag_of,
    parse_labels,
    parse_length_ms,
    parse_options,
    parse_time_ms,
    parse_zone,
)

_selecting = partial(Option, panel="Selection", metavar="TIME")


class ZoneOptions(TypedDict, total=False):
    """The option that everything which takes a time shares."""

    timezone: Annotated[
        str | tzinfo, Option("The zone of times that name none, such as Europe/London.", str, "UTC", parse_zone)
    ]


class SelectionOptions(ZoneOptions, total=False):
    """The options that select baskets. A basket column of labels is selected by the option that has its name."""

    since: Annotated[Time | None, _selecting("From this time on: 2026-03-01, say.")]
    until: Annotated[Time | None, _selecting("Up to but not including this time.")]
    last: Annotated[
        str | timedelta | None, _selecting("This long before --until, or before now: 7d, say.", parse=parse_length_ms)
    ]
    segment: Annotated[
        OneOrMore | None,
        _selecting("This shop, region or channel. Can be repeated.", list[str], parse=parse_labels, metavar="NAME"),
    ]


@dataclass(frozen=True)
class SelectionRequest:
    """A selection as a user asked for it, whose period may move with the clock."""

    fixed: Selection = field(default_factory=Selection)
    zone: tzinfo = UTC
    sliding_ms: int | None = None  # the length of a period that ends now

    def at(self, now_ms: int) -> Selection:
        """Return the baskets that are selected at a given moment."""
        if self.sliding_ms is None:
            return self.fixed
        return replace(self.fixed, since_ms=max(now_ms - self.sliding_ms, 0), until_ms=now_ms)


def selection_of(values: Mapping[str, Any], zone: tzinfo, prefix: str = "") -> Selection:
    """Return the selection that some parsed options come to. With a prefix, it reads `against_since` and the like."""
    since_ms, until_ms = (
        None if values[keyword] is None else parse_time_ms(values[keyword], flag_of(keyword), zone)
        for keyword in (f"{prefix}since", f"{prefix}until")
    )
    filtered = [column for column in LABEL_COLUMNS if values.get(prefix + column)]
    return Selection(
        since_ms, until_ms, tuple(LabelFilter(column, frozenset(values[prefix + column])) for column in filtered)
    )


def selection_request_of(given: Mapping[str, Any]) -> SelectionRequest:
    """Return what some `SelectionOptions` come to. Raise `InputError` if they are bad or do not go together."""
    values = parse_options(given, SelectionOptions)
    zone, last_ms = values["timezone"], values["last"]
    selection = selection_of(values, zone)
    if selection.since_ms is not None and last_ms is not None:
        raise InputError("give --since or --last, not both")
    if selection.since_ms is not None and selection.until_ms is not None and selection.since_ms >= selection.until_ms:
        raise InputError("--until must be after --since: a period runs up to but not including it")
    request = SelectionRequest(selection, zone, last_ms)
    return request if selection.until_ms is None else SelectionRequest(request.at(selection.until_ms), zone)
