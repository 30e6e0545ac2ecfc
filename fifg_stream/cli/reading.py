"""The options that say how to read files and records."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from fifg_stream.api.arguments import reading_of
from fifg_stream.cli.groups import OptionGroup, option
from fifg_stream.cli.options import ZoneOption
from fifg_stream.readers.settings import InputFormat, Layout, ReadSettings

_file = partial(option, panel="Files")
_table = partial(option, panel="Tables")
_record = partial(option, panel="Records and JSON Lines", metavar="PATH")


def _column(role: str, text: str) -> Any:
    return _table(f"--{role}-column", text, metavar="NAME")


def _of_records(
    items_field: Annotated[str | None, _record("--items-field", "Where the items are: lines.sku, say.")] = None,
    time_field: Annotated[str | None, _record("--time-field", "Where the time is.")] = None,
    segment_field: Annotated[str | None, _record("--segment-field", "Where the shop or channel is.")] = None,
    quantity_field: Annotated[
        str | None, _record("--quantity-field", "Where each item's quantity is. Zero or less is no sale.")
    ] = None,
    time_format: Annotated[
        str | None, option("--time-format", "dmy, mdy, ymd, seconds or a strptime pattern, where times need one.")
    ] = None,
    timezone: ZoneOption = "UTC",
) -> dict[str, Any]:
    return dict(locals())


_RecordOptions = Annotated[dict[str, Any], OptionGroup(_of_records)]


def _of_files(
    records: _RecordOptions,
    basket_column: Annotated[list[str] | None, _column("basket", "The receipt. Repeat it for a compound key.")] = None,
    item_column: Annotated[str | None, _column("item", "The product, where a row is one item.")] = None,
    time_column: Annotated[str | None, _column("time", "When. Baskets then stream in time order.")] = None,
    segment_column: Annotated[str | None, _column("segment", "The shop, region or channel.")] = None,
    quantity_column: Annotated[str | None, _column("quantity", "Zero or less is no sale.")] = None,
    name_column: Annotated[str | None, _column("name", "The product's name, to show beside its id.")] = None,
    ignore_column: Annotated[
        list[str] | None, _column("ignore", "Has no items, where a row is a basket. Can be repeated.")
    ] = None,
    layout: Annotated[Layout | None, _table("--layout", "What a row is, where that is not plain.")] = None,
    header_line: Annotated[
        int | None, _table("--header-line", "The header's line, or 0 for none, where that is not plain.", min=0)
    ] = None,
    delimiter: Annotated[str | None, _table("--delimiter", "Between cells, where that is not plain: ; or tab.")] = None,
    input_format: Annotated[
        InputFormat | None, _file("--input-format", "Default: by the name, or else the text.")
    ] = None,
    encoding: Annotated[str | None, _file("--encoding", "cp1252 or utf-16, say. Default: UTF-8")] = None,
) -> ReadSettings:
    return reading_of(locals() | records)


def _of_a_feed(records: _RecordOptions) -> ReadSettings:
    return reading_of(records)


ReadingOptions = Annotated[ReadSettings, OptionGroup(_of_files)]
FeedOptions = Annotated[ReadSettings, OptionGroup(_of_a_feed)]
CatalogueOption = Annotated[
    Path | None, option("--catalogue", "A table of product ids and names, to show beside the ids.", metavar="FILE")
]
FILES = typer.Argument(help="FIMI, JSON Lines, CSV, TSV or Parquet; - is standard input.", metavar="FILE")


def catalogue_names(path: Path | None, reading: ReadSettings | None = None) -> dict[str, str]:
    if path is None:
        return {}
    from fifg_stream.readers.catalogue import read_catalogue

    return read_catalogue(path, reading or ReadSettings())
