"""The options of loading data: how to read files, frames and records, and how to cut their baskets into granules.

Each basket column that `model/columns.py` names has two options here: `NAME_column` for tables, and `NAME_field` for
records.
"""

import json
from collections.abc import Iterable, Mapping
from datetime import timedelta
from functools import partial
from typing import Annotated, Any, TypedDict

from fifg_stream.errors import InputError
from fifg_stream.granulation.settings import (
    DEFAULT_ID_WINDOW_DAYS,
    DEFAULT_SIZE,
    MAX_SIZE,
    MIN_SIZE,
    ColRule,
    GranuleSettings,
)
from fifg_stream.model.columns import BASKET_COLUMNS
from fifg_stream.model.conflicts import OnConflict
from fifg_stream.options.declaration import Item, OneOrMore, Option, parse_labels, parse_length_ms, parse_options
from fifg_stream.options.mining import ItemsetOptions
from fifg_stream.options.selection import ZoneOptions
from fifg_stream.parsing.settings import Envelope, FieldCondition, FieldPaths, TimeFormat
from fifg_stream.readers.settings import CHARACTER_NAMES, ColumnNames, InputFormat, Layout, ReadSettings

_granule = partial(Option, panel="Granules")


class ColOptions(TypedDict, total=False):
    """The options that set the Col rule, either by a size to aim for or by the paper's constants."""

    granule_size: Annotated[
        int | None, _granule(f"Baskets to aim for, {MIN_SIZE} to {MAX_SIZE:,}. Default: {DEFAULT_SIZE}", int)
    ]
    alpha: Annotated[float | None, _granule("The paper's coverage constant.", float)]
    beta: Annotated[float | None, _granule("The paper's specificity constant.", float)]
    lag: Annotated[int | None, _granule("The paper's q: baskets over which growth is measured.", int)]
    epsilon: Annotated[float | None, _granule("The growth rate that closes a granule. Default: 0", float)]


class GranuleOptions(ColOptions, total=False):
    """The options of a granulator."""

    fuzzy_only: Annotated[
        bool, _granule("Leave the baskets out, as in the paper. Rules out exact counts.", bool, False)
    ]
    id_window: Annotated[
        str | timedelta | None,
        Option(
            "Records with one id are one receipt if they are this near in time.",
            default=f"{DEFAULT_ID_WINDOW_DAYS}d",
            parse=parse_length_ms,
            metavar="TIME",
            panel="Receipts",
        ),
    ]


def granule_settings_of(given: Mapping[str, Any]) -> GranuleSettings:
    """Return the settings that some `GranuleOptions` come to. Raise `InputError` if they are bad."""
    values = parse_options(given, GranuleOptions)
    size = values.pop("granule_size")
    settings = partial(GranuleSettings, fuzzy_only=values.pop("fuzzy_only"), id_window_ms=values.pop("id_window"))
    constants = {name: value for name, value in values.items() if value is not None}
    if not constants:
        return settings(ColRule.for_size(DEFAULT_SIZE if size is None else size))
    if size is not None:
        raise InputError("give --granule-size or the paper's --alpha, --beta, --lag and --epsilon, not both")
    if not constants.keys() >= {"alpha", "beta", "lag"}:
        raise InputError("the paper's rule needs all of --alpha, --beta and --lag")
    return settings(ColRule(**constants))


def _parse_name(given: Item, flag: str) -> str | None:
    """Return a column's name as text. A frame's columns may be named by numbers."""
    return next(iter(parse_labels(given)), None)


def _parse_character(given: str, flag: str) -> str:
    """Return a delimiter or a separator, which may be given by its name."""
    return CHARACTER_NAMES.get(given, given)


Conditions = str | Iterable[str] | Mapping[str, Any]  # "type=sale", several of those, or {"type": ["sale", "refund"]}


def _parse_conditions(given: Conditions, flag: str) -> tuple[FieldCondition, ...]:
    """Return the distinct conditions that were given. In a mapping, a value that is not text stands for its JSON."""
    conditions = []
    if isinstance(given, Mapping):
        for path, values in given.items():
            for value in values if isinstance(values, list | tuple | set) else [values]:
                is_json = isinstance(value, int | float | None)
                conditions.append(FieldCondition(path, json.dumps(value) if is_json else str(value).strip()))
    else:
        for text in parse_labels(given):
            path, equals, value = text.partition("=")
            if not equals or path.endswith(("!", "<", ">")) or value.startswith("="):
                raise InputError(f"{flag} must be PATH=VALUE, such as status=paid, not {text!r}")
            conditions.append(FieldCondition(path.strip(), value.strip()))
    return tuple(dict.fromkeys(conditions))


_record = partial(Option, panel="Records and JSON Lines")
_field = partial(_record, metavar="PATH")
_conditions = partial(_record, kind=list[str], default=(), parse=_parse_conditions, metavar="PATH=VALUE")
_table = partial(Option, panel="Tables")
_column = partial(_table, parse=_parse_name, metavar="NAME")
_columns = partial(_table, kind=list[str], default=(), parse=parse_labels, metavar="NAME")


class RecordOptions(ZoneOptions, total=False):
    """The options that say where a record has its values, what it does to its receipt, and how times are written."""

    items_field: Annotated[str | None, _field("Where the items are: lines.sku, say.")]
    time_field: Annotated[str | None, _field("Where the time is.")]
    segment_field: Annotated[str | None, _field("Where the shop or channel is.")]
    quantity_field: Annotated[str | None, _field("Where each item's quantity is. A net of zero or less is no sale.")]
    id_field: Annotated[str | None, _field("Where the receipt's id is, or @key for the Kafka key. An id counts once.")]
    lines: Annotated[bool, _record("Each record is one line of the receipt in --id-field.", bool, False)]
    only: Annotated[Conditions | None, _conditions("Pass over other records: type=sale, say. Can be repeated.")]
    delete_when: Annotated[Conditions | None, _conditions("Such a record voids its receipt. Can be repeated.")]
    envelope: Annotated[str | None, _record("The records are change events.", Envelope)]
    time_format: Annotated[str | None, Option("dmy, mdy, ymd, seconds or a strptime pattern, where times need one.")]


class ReadOptions(RecordOptions, total=False):
    """The options that say how to read any file or frame."""

    basket_column: Annotated[
        OneOrMore | None, _columns("The receipt. Repeat it for a compound key; @day is the time's day.")
    ]
    item_column: Annotated[Item | None, _column("The product, or a list of products.")]
    item_separator: Annotated[
        str | None, _table("Between the items in one cell: ; or space, say.", parse=_parse_character)
    ]
    time_column: Annotated[OneOrMore | None, _columns("When. Give it twice for a date and a time of day.")]
    segment_column: Annotated[Item | None, _column("The shop, region or channel.")]
    quantity_column: Annotated[Item | None, _column("A net of zero or less is no sale.")]
    name_column: Annotated[Item | None, _column("The product's name, to show beside its id.")]
    ignore_column: Annotated[
        OneOrMore | None, _columns("A column that has no items, and no date of sale. Can be repeated.")
    ]
    layout: Annotated[str | None, _table("What a row is, where that is not plain.", Layout)]
    header_line: Annotated[
        int | None, _table("The header's line, or 0 for none, where that is not plain.", int, least=0)
    ]
    delimiter: Annotated[
        str | None, _table("Between cells, where that is not plain: ; or tab.", parse=_parse_character)
    ]
    sheet: Annotated[Item | None, _column("A workbook's sheet, by its name or its number from 1.")]
    input_format: Annotated[str | None, Option("Default: by the name, or else the text.", InputFormat, panel="Files")]
    encoding: Annotated[str | None, Option("cp1252 or utf-16, say. Default: UTF-8", panel="Files")]
    on_conflict: Annotated[
        str | None,
        Option("What to do with a stored receipt that has other content.", OnConflict, "refuse", panel="Receipts"),
    ]


class AddOptions(ReadOptions, total=False):
    """The options that say how to read a file or frame, and what a store may accept of it."""

    allow_mixed_times: Annotated[
        bool, Option("Let baskets with times and baskets without share a store.", bool, False, panel="Receipts")
    ]


class LoadOptions(GranuleOptions, AddOptions, total=False):
    """The options of reading data into a store."""


class LoadAndMineOptions(LoadOptions, ItemsetOptions, total=False):
    """The options of `mine`, which reads data and finds its itemsets in one call."""


def read_settings_of(given: Mapping[str, Any]) -> ReadSettings:
    """Return the settings that some `AddOptions` come to. Raise `InputError` if they are bad or do not go together."""
    values = parse_options(given, AddOptions)
    times = list(values["time_column"])
    if len(times) > 2:
        raise InputError("--time-column can be given once, or twice for a date and a time of day")
    values["time_column"], second_time = [*times, None, None][:2]

    def of_basket_columns(suffix: str) -> dict[str, str]:
        return {name: values[name + suffix] for name in BASKET_COLUMNS if values[name + suffix] is not None}

    return ReadSettings(
        format=values["input_format"],
        encoding=values["encoding"],
        delimiter=values["delimiter"],
        header_line=values["header_line"],
        layout=values["layout"],
        item_separator=values["item_separator"],
        sheet=values["sheet"],
        columns=ColumnNames(
            basket=values["basket_column"],
            item=values["item_column"],
            basket_columns=of_basket_columns("_column"),
            quantity=values["quantity_column"],
            name=values["name_column"],
            ignore=values["ignore_column"],
            second_time=second_time,
        ),
        fields=FieldPaths(
            items=values["items_field"],
            quantity=values["quantity_field"],
            columns=of_basket_columns("_field"),
            id=values["id_field"],
            lines=values["lines"],
            only=values["only"],
            delete_when=values["delete_when"],
            envelope=values["envelope"],
        ),
        clock=TimeFormat(values["timezone"], values["time_format"]),
        on_conflict=values["on_conflict"],
        allow_mixed_times=values["allow_mixed_times"],
    )


def check_ids_can_be_matched(settings: GranuleSettings, reading: ReadSettings) -> None:
    """Raise `InputError` if an option needs receipts to be matched by their ids, and the granules will not allow it."""
    fields = reading.fields
    needs_ids = {
        "--lines": fields.lines,
        "--envelope": fields.envelope,
        "--delete-when": fields.delete_when,
        "--id-field": fields.id,
        f"--on-conflict {reading.on_conflict}": reading.on_conflict not in (OnConflict.REFUSE, OnConflict.ADD),
    }
    flag = next((flag for flag, is_given in needs_ids.items() if is_given), None)
    if flag and settings.fuzzy_only:
        raise InputError(f"{flag} cannot go with --fuzzy-only, whose granules have no baskets to match by their ids")
