"""Asking a question of the selected baskets, and printing the answers or writing them to a file."""

import logging
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import tzinfo
from itertools import chain

from fifg_stream.cli.destination import Destination
from fifg_stream.cli.options import Selecting
from fifg_stream.cli.terminal import TABLE_ROWS, print_table, progress_bar, raise_refusals
from fifg_stream.output.csv_text import tables_csv
from fifg_stream.output.files import write_file
from fifg_stream.output.fimi_text import tables_fimi
from fifg_stream.output.json_text import groups_json, table_json
from fifg_stream.output.result_table import ResultTable
from fifg_stream.output.wording import cell_text, selection_lines
from fifg_stream.questions.scope import Scope, StoreView, ask_each_group
from fifg_stream.runtime.clock import now_ms
from fifg_stream.text import counted, printable

_MOST_TABLE_ROWS = 1000
_MOST_NOTES = 40

log = logging.getLogger(__name__)


def ask_selected[Value](
    view: StoreView, selecting: Selecting, ask: Callable[[Scope], Value], skip: Collection[str] = ()
) -> tuple[dict[str | None, Value], list[str]]:
    """Return the answers by group, and why any group was refused. With no groups, the one answer is under None."""
    scope = Scope(view, selecting.request.at(now_ms()), selecting.request.zone)
    if selecting.by:
        answers, refusals = ask_each_group(scope, selecting.by, ask, skip=skip)
        if answers or refusals:
            return answers, refusals
    return {None: ask(scope)}, []


def show(
    tables: Mapping[str | None, ResultTable],
    refusals: Sequence[str],
    destination: Destination,
    selecting: Selecting,
    top: int | None = None,
) -> None:
    """Print or write what `ask_selected` returned, and log the notes. Then raise if any group was refused."""
    output, path, zone = destination.format, destination.path, selecting.request.zone
    if path and not tables:  # every group was refused, and an older file is worth more than an empty one
        raise_refusals(refusals)
    if output == "table":
        for number, table in enumerate(tables.values()):
            if number:
                print()
            print_result(table, zone, top)
    elif path is None:
        sys.stdout.buffer.writelines(_text(tables, refusals, output, selecting.by))
    elif output == "xlsx":
        from fifg_stream.output.workbook import write_workbook

        with progress_bar() as progress:
            write_workbook(path, tables, zone, selecting.by, refusals, progress)
    else:
        write_file(path, output, _text(tables, refusals, output, selecting.by))
    sys.stdout.flush()
    _log_notes(tables)
    if path:
        log.info("Wrote %s to %s", counted(sum(map(len, tables.values())), "row"), path)
    raise_refusals(refusals)


def _text(
    tables: Mapping[str | None, ResultTable], refusals: Sequence[str], output: str, by: str | None
) -> Iterable[bytes]:
    """Return the answers in pieces of JSON, CSV or FIMI text."""
    if output == "json":
        return chain(groups_json(by, tables, refusals) if by else table_json(tables[None]), [b"\n"])
    return tables_csv(tables, by) if output == "csv" else tables_fimi(tables)


def print_result(table: ResultTable, zone: tzinfo, top: int | None = None) -> None:
    """Print a table's title, its selection and its first rows, for people to read."""
    print(table.title)
    context = table.context
    for word, selection in selection_lines(context, zone).items():
        print(f"{word:8}", printable(selection))
    if not len(table):
        return
    usual_rows = _MOST_TABLE_ROWS if table.key == "periods" else TABLE_ROWS
    rows = [
        [cell_text(row[column], style, context.names, zone) for _, column, style in table.shown]
        for row in table.head(min(top or usual_rows, _MOST_TABLE_ROWS)).rows()
    ]
    align = "".join(">" if column.style.is_figure else "<" for column in table.shown)
    print()
    print_table([column.heading for column in table.shown], rows, align)
    if len(table) > len(rows):
        print(f"... and {len(table) - len(rows):,} more; --format csv or json lists them all")


def _log_notes(tables: Mapping[str | None, ResultTable]) -> None:
    """Log each note once. A note that only some groups have begins with its group's name."""
    groups_with = Counter(note for table in tables.values() for note in set(table.context.notes))
    notes = dict.fromkeys(
        note if groups_with[note] == len(tables) else f"{group}: {note}"
        for group, table in tables.items()
        for note in table.context.notes
    )
    for note in list(notes)[:_MOST_NOTES]:
        log.info("%s", note)
    if len(notes) > _MOST_NOTES:
        log.info("... and %d more notes; --format json has them all", len(notes) - _MOST_NOTES)
