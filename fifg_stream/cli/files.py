"""Commands that list the files in a store, and take some out."""

import json
from typing import Annotated

import typer

from fifg_stream.cli.groups import option
from fifg_stream.cli.options import DEFAULT_STORE, ListFormatOption, StoreOption, SummaryFormatOption
from fifg_stream.cli.terminal import csv_header, json_fields, print_csv, print_table
from fifg_stream.model.times import iso_time
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.files import FileRow, file_rows
from fifg_stream.text import more_or_fewer, printable


def files(store: StoreOption = DEFAULT_STORE, output: ListFormatOption = "table") -> None:
    """List the files that a store holds, and what became of their receipts."""
    with open_store(store) as db, db.transaction():
        rows = list(file_rows(db).values())
    if output == "json":
        print(json.dumps({"files": [json_fields(vars(row).items()) for row in rows]}))
    elif output == "csv":
        print_csv(csv_header(FileRow), [json_fields(vars(row).items()) for row in rows])
    elif rows:
        header = ("id", "file", "baskets", "duplicates", "replaced", "merged", "from", "to", "note")
        print_table(header, list(map(_cells, rows)), "<<>>>><<<")
    else:
        print("The store has no files.")


def remove(
    names: Annotated[
        list[str], typer.Argument(help="A name or id from `fifg files`, or the file's path.", metavar="FILE")
    ],
    store: StoreOption = DEFAULT_STORE,
    dry_run: Annotated[bool, option("--dry-run", "Only say what would be removed.")] = False,
    output: SummaryFormatOption = "table",
) -> None:
    """Take a file's baskets out of a store. A receipt that another file has too stays. A worker may be running."""
    from fifg_stream.consumers.removal import remove_files

    with open_store(store, write=True) as db:
        removed = remove_files(db, names, dry_run=dry_run)
    if output == "json":
        print(json.dumps(removed._asdict() | {"dry_run": dry_run}))
        return
    verb, has = ("Would remove", "would have") if dry_run else ("Removed", "now has")
    lines = [f"{verb} {', '.join(removed.files)}. The store {has} {more_or_fewer(-removed.baskets, 'basket')}."]
    lines += [
        f"Receipts of {name} that were replaced do not come back: load {name} again." for name in removed.load_again
    ]
    lines += [
        f"Receipts from {name} that were replaced do not come back: send them again." for name in removed.send_again
    ]
    print(*map(printable, lines), sep="\n")


def _cells(row: FileRow) -> list[str]:
    counts = [f"{count:,}" for count in (row.baskets, row.duplicates, row.replaced, row.merged)]
    days = [(iso_time(time_ms) or "-").partition("T")[0] for time_ms in (row.oldest_ms, row.newest_ms)]
    note = "no receipt ids" if row.baskets and not row.has_ids else ""
    return [row.id, row.name, *counts, *days, "load it again" if row.load_again else note]
