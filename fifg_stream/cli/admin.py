"""Commands that describe a store."""

import csv
import json
import sys
import time
from collections.abc import Iterable
from dataclasses import asdict, fields
from enum import StrEnum
from typing import Annotated, Any

from fifg_stream.cli.groups import option
from fifg_stream.cli.options import DEFAULT_STORE, StoreOption
from fifg_stream.cli.tables import TABLE_ROWS, counted, print_table
from fifg_stream.formats.text import iso_time, printable, spreadsheet_text
from fifg_stream.granulation.position import describe, offset_and_index
from fifg_stream.store.database import open_store
from fifg_stream.store.summary import GranuleRow, Summary, granule_rows, summarise


class StatusFormat(StrEnum):
    TABLE = "table"
    JSON = "json"


class ListFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def status(
    store: StoreOption = DEFAULT_STORE,
    output: Annotated[StatusFormat, option("--format", "How to print it.")] = StatusFormat.TABLE,
) -> None:
    """Show what a store holds, and when its worker last mined."""
    with open_store(store) as db:
        summary = summarise(db)
    if output is StatusFormat.JSON:
        print(json.dumps({"store": str(store)} | asdict(summary, dict_factory=_json_fields)))
    else:
        _print_status(str(store), summary)


def granules(
    store: StoreOption = DEFAULT_STORE,
    output: Annotated[
        ListFormat, option("--format", "A table shows the latest granules; the others list them all.")
    ] = ListFormat.TABLE,
) -> None:
    """List a store's granules: where each starts and ends, its size, and why it closed."""
    with open_store(store) as db:
        rows = list(granule_rows(db))
    if output is ListFormat.TABLE:
        _print_granules(rows)
    elif output is ListFormat.JSON:
        print(json.dumps({"granules": [_json_fields(vars(row).items()) for row in rows]}))
    else:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(field.name.removesuffix("_ms") for field in fields(GranuleRow))
        for row in rows:
            cells = {"source": spreadsheet_text(row.source), "start": describe(row.start), "end": describe(row.end)}
            writer.writerow((_json_fields(vars(row).items()) | cells).values())


def _json_fields(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Times as ISO 8601, and positions as an offset and an index."""
    shown: dict[str, Any] = {}
    for key, value in pairs:
        if key.endswith("_ms"):
            shown[key.removesuffix("_ms")] = iso_time(value)
        else:
            shown[key] = offset_and_index(value) if key in ("start", "end") else value
    return shown


def _print_status(store: str, summary: Summary) -> None:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in summary.closed_by.items())
    mined_ms = summary.last_result_ms
    lines = {
        "store": f"{printable(store)} ({summary.store_bytes / 1e6:,.1f} MB)",
        "baskets": f"{summary.baskets:,}",
        "items": f"{summary.items:,}",
        "granules": f"{summary.granules:,}",
        "closed by": reasons,
        "fuzzy-only": summary.fuzzy_only_granules and counted(summary.fuzzy_only_granules, "granule"),
        "rejects": f"{summary.rejects:,}",
        "times": summary.oldest_ms and f"{iso_time(summary.oldest_ms)} to {iso_time(summary.newest_ms)}",
        "last result": f"{iso_time(mined_ms)} ({time.time() - mined_ms / 1000:,.0f} s ago)" if mined_ms else "none",
    }
    for name, text in lines.items():
        if text:
            print(f"{name:<13}{text}")
    if summary.sources:
        print()
        rows = [
            (s.name, describe(s.start), describe(s.end), f"{s.granules:,}", f"{s.baskets:,}") for s in summary.sources
        ]
        print_table(("source", "from", "to", "granules", "baskets"), rows, "<>>>>")
    if size := summary.suggested_granule_size:
        print(f"\nMost recent granules closed on age. With --granule-size {size} the Col rule would decide.")


def _print_granules(rows: list[GranuleRow]) -> None:
    if len(rows) > TABLE_ROWS:
        print(f"The latest {TABLE_ROWS} of {len(rows):,} granules; --format csv or json lists them all\n")
    cells = [
        (
            str(r.id),
            r.source,
            describe(r.start),
            describe(r.end),
            f"{r.baskets:,}",
            f"{r.items:,}",
            str(r.rejects),
            r.closed_by,
        )
        for r in rows[-TABLE_ROWS:]
    ]
    print_table(("id", "source", "start", "end", "baskets", "items", "rejects", "closed by"), cells, "><>>>>><")
