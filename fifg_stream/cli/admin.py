"""Commands that list a store's granules, prune them, and back the store up."""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from fifg_stream.cli.groups import Declared, option
from fifg_stream.cli.options import DEFAULT_STORE, Given, ListFormatOption, StoreOption, SummaryFormatOption
from fifg_stream.cli.terminal import TABLE_ROWS, csv_header, json_fields, print_csv, print_table, progress_bar
from fifg_stream.errors import InputError
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.model.source import describe
from fifg_stream.model.times import iso_time
from fifg_stream.options.declaration import parse_age_s, parse_time_ms, parse_zone
from fifg_stream.options.loading import ColOptions, granule_settings_of
from fifg_stream.options.selection import ZoneOptions
from fifg_stream.runtime.clock import ms_ago
from fifg_stream.store.sqlite import pruning
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.summary import GranuleRow, granule_rows, size_in_bytes
from fifg_stream.text import counted, printable

_PLOT = Path("fifg-granules.html")

log = logging.getLogger(__name__)


def granules(
    settings: Annotated[GranuleSettings, Declared(ColOptions, granule_settings_of)],
    store: StoreOption = DEFAULT_STORE,
    plot: Annotated[
        bool,
        option(
            "--plot",
            "Draw the cov, sp and Col curves, and the sizes, as HTML. Give the granule options that made the store.",
        ),
    ] = False,
    path: Annotated[
        Path | None, option("--output", f"Where --plot draws them. Default: {_PLOT}", metavar="FILE")
    ] = None,
    output: ListFormatOption = "table",
) -> None:
    """List a store's granules: where each starts and ends, its size, and why it closed."""
    if plot:
        from fifg_stream.questions.report import write_granule_plot

        why_no_curves = write_granule_plot(store, settings.rule, path or _PLOT)
        log.info("Wrote %s%s", path or _PLOT, f", with the sizes only. {why_no_curves}" if why_no_curves else "")
        return
    if path:
        raise InputError("--output needs --plot: the list goes to standard output")
    with open_store(store) as db, db.transaction():
        rows = list(granule_rows(db))
    if output == "table":
        _print_granules(rows)
    elif output == "json":
        print(json.dumps({"granules": [json_fields(vars(row).items()) for row in rows]}))
    else:
        positions = [{"start": describe(row.start), "end": describe(row.end)} for row in rows]
        shown = [json_fields(vars(row).items()) | ends for row, ends in zip(rows, positions, strict=True)]
        print_csv(csv_header(GranuleRow), shown)


def prune(
    zone: Annotated[Given, Declared(ZoneOptions)],
    store: StoreOption = DEFAULT_STORE,
    before: Annotated[
        str | None, option("--before", "Drop what ended before this: 2026-03-01, say.", metavar="TIME")
    ] = None,
    older_than: Annotated[
        str | None, option("--older-than", "Or what ended longer ago than this: 90d, say.", metavar="TIME")
    ] = None,
    dry_run: Annotated[bool, option("--dry-run", "Only say what would be dropped.")] = False,
    output: SummaryFormatOption = "table",
) -> None:
    """Drop the granules whose newest basket is old, and free their disk space. A worker may be running."""
    if before is not None and older_than is None:
        before_ms = parse_time_ms(before, "--before", parse_zone(zone["timezone"], "--timezone"))
    elif older_than is not None and before is None:
        before_ms = ms_ago(parse_age_s(older_than, "--older-than"))
    else:
        raise InputError("give either --before or --older-than")
    with open_store(store, write=not dry_run) as db, progress_bar() as progress:
        pruned = pruning.preview(db, before_ms) if dry_run else pruning.prune(db, before_ms, progress)
        timeless, store_bytes = pruning.timeless_baskets(db), size_in_bytes(db)
    if output == "json":
        print(json.dumps(json_fields(vars(pruned).items()) | {"dry_run": dry_run, "store_bytes": store_bytes}))
    else:
        dropped = f"{counted(pruned.baskets, 'basket')} in {counted(pruned.granules, 'granule')}"
        print(
            f"{'Would drop' if dry_run else 'Dropped'} {dropped} from before {iso_time(before_ms)}. "
            f"The store takes {store_bytes / 1e6:,.1f} MB."
        )
    if timeless:
        log.info("Baskets that have no time are never pruned: the store has %s of them.", f"{timeless:,}")


def backup(
    file: Annotated[Path, typer.Argument(help="The file to make. It must not exist yet.", metavar="FILE")],
    store: StoreOption = DEFAULT_STORE,
    output: SummaryFormatOption = "table",
) -> None:
    """Copy a store to one new file, and check the copy. A worker may be running.

    A backup is a store too. To restore one, copy it back: fifg backup fifg.db --store BACKUP
    """
    from fifg_stream.store.sqlite.backup import back_up

    with progress_bar() as progress:
        held = back_up(store, file, progress)
    if output == "json":
        totals = {"baskets": held.baskets, "granules": held.granules, "store_bytes": held.store_bytes}
        print(json.dumps({"file": str(file)} | totals))
    else:
        copied = f"{counted(held.baskets, 'basket')} in {counted(held.granules, 'granule')}"
        print(f"Copied {copied} to {printable(str(file))}, which takes {held.store_bytes / 1e6:,.1f} MB.")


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
