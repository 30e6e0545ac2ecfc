"""Printing answers."""

import json
import logging
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import tzinfo
from functools import partial

from fifg_stream.api.arguments import selection_of
from fifg_stream.cli.asking import Selecting
from fifg_stream.cli.options import Format
from fifg_stream.cli.tables import TABLE_ROWS, print_table
from fifg_stream.cli.terminal import refuse
from fifg_stream.output import wording
from fifg_stream.output.fimi import fimi_text
from fifg_stream.output.result_table import ResultTable, csv_text, json_text
from fifg_stream.text import printable, quoted

_MOST_TABLE_ROWS = 1000
_MOST_NOTES = 40

log = logging.getLogger(__name__)


def show(
    sheets: Mapping[str | None, ResultTable],
    output: Format,
    selecting: Selecting,
    top: int | None = None,
    refusals: Sequence[str] = (),
) -> None:
    """By segment, or one under None."""
    if output is Format.TABLE:
        for number, sheet in enumerate(sheets.values()):
            print(end="\n" * bool(number))
            print_sheet(sheet, selection_of(selecting.given).zone, top)
    else:
        writers: dict[Format, Callable[[Mapping[str | None, ResultTable]], Iterator[bytes]]] = {
            Format.JSON: partial(_json_by_segment, refusals) if selecting.by_segment else _json,
            Format.CSV: csv_text,
            Format.FIMI: _fimi,
        }
        sys.stdout.buffer.writelines(writers[output](sheets))
    sys.stdout.flush()
    said = [set(sheet.setting.notes) for sheet in sheets.values()]
    notes = [
        note if all(note in some for some in said) else f"{segment}: {note}"
        for segment, sheet in sheets.items()
        for note in sheet.setting.notes
    ]
    for note in (distinct := list(dict.fromkeys(notes)))[:_MOST_NOTES]:
        log.info("%s", note)
    if len(distinct) > _MOST_NOTES:
        log.info("... and %d more notes; --format json has them all", len(distinct) - _MOST_NOTES)
    refuse(refusals)


def print_sheet(sheet: ResultTable, zone: tzinfo, top: int | None = None) -> None:
    print(sheet.title)
    for word, side in (("Selected", sheet.setting.selection), ("Against ", sheet.header.get("against"))):
        if side:
            print(word, printable(wording.selected(side, zone)))
    if not len(sheet):
        return
    shown, names = wording.shown_columns(sheet.key, sheet.header), sheet.setting.names
    most = min(top or (_MOST_TABLE_ROWS if sheet.key == "periods" else TABLE_ROWS), _MOST_TABLE_ROWS)
    rows = [
        [wording.cell_text(column, row[column], figure, names, zone) for column, figure in shown.values()]
        for row in sheet.head(most).rows()
    ]
    print()
    print_table(list(map(str.strip, shown)), rows, "".join(">" if figure else "<" for _, figure in shown.values()))
    if len(sheet) > len(rows):
        print(f"... and {len(sheet) - len(rows):,} more; --format csv or json lists them all")


def _json(sheets: Mapping[str | None, ResultTable]) -> Iterator[bytes]:
    yield from json_text(sheets[None])
    yield b"\n"


def _json_by_segment(refusals: Sequence[str], sheets: Mapping[str | None, ResultTable]) -> Iterator[bytes]:
    baskets, notes = (
        sum(sheet.header["baskets"] for sheet in sheets.values()),
        sheets[None].setting.notes if None in sheets else refusals,
    )
    yield json.dumps({"baskets": baskets, "notes": notes, "segments": []}).removesuffix("]}").encode()
    for number, (segment, sheet) in enumerate(() if None in sheets else sheets.items()):
        yield b", " * bool(number)
        yield from json_text(sheet, segment=segment)
    yield b"]}\n"


def _fimi(sheets: Mapping[str | None, ResultTable]) -> Iterator[bytes]:
    for segment, sheet in sheets.items():
        yield b"" if segment is None else f"# {quoted(segment)}\n".encode()
        yield from fimi_text(sheet)
