"""What it costs to keep receipts' ids: loading files and storing granules, in small stores and in large ones."""

import gzip
import json
import os
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks import data
from benchmarks.timing import FIFG, Ran, cost, in_turn, print_row, require_equal, run, verdict
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import RECEIPT_HASH, SEGMENT, TIME
from fifg_stream.model.labels import Labels
from fifg_stream.model.source import INDEX_BITS
from fifg_stream.model.times import DAY_MS
from fifg_stream.options.declaration import flag_of
from fifg_stream.runtime.clock import now_ms
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.summary import count_baskets
from fifg_stream.store.sqlite.tallies import total_tallies
from tests.support.broker import any_broker

_A_DAY, _SMALL, _LARGE = 137_000, 5_000_000, 50_000_000  # receipts; the large store has a year of them
_IN_FILE, _ARRIVING = 500_000, 2_000_000
_SHOPS = [f"shop {number}" for number in range(200)]
_MOST_RATIO, _MOST_BYTES = 1.3, 24
_SAME = 1.15  # a ratio of times or of memory that the machine's noise could give
_ADD = """
import json, sys, fifg_stream
with fifg_stream.open(sys.argv[1], write=True) as sales:
    sales.add(sys.argv[2], **json.loads(sys.argv[3]))
"""
_COLUMNS = {"basket_column": "receipt", "item_column": "sku", "time_column": "time", "segment_column": "shop"}
_JOURNEY = {
    "basket_column": "basket_id",
    "item_column": "product_id",
    "time_column": "transaction_timestamp",
    "segment_column": "store_id",
    "quantity_column": "quantity",
}
_RETAIL = {
    "basket_column": "InvoiceNo",
    "item_column": "StockCode",
    "time_column": "InvoiceDate",
    "segment_column": "Country",
}


def loading(folder: Path) -> None:
    """Time loading a table into a new store, with ids and without, and loading it again as a copy."""
    (retail := folder / "retail.csv").write_bytes(
        gzip.decompress(data.reference_file("online_retail", ".csv.gz").read_bytes())
    )
    synthetic = _write_csv(folder / "synthetic.csv", _IN_FILE, now_ms() - 5 * DAY_MS)
    for name, path, columns in (
        ("500,000 receipts of CSV", synthetic, _COLUMNS),
        ("Complete Journey with quantities", data.reference_file("journey_transactions", ".parquet"), _JOURNEY),
        ("Online Retail", retail, _RETAIL),
        ("Online Retail with quantities", retail, _RETAIL | {"quantity_column": "Quantity"}),
    ):
        stores = folder / "ids.db", folder / "none.db"
        with_ids, without = in_turn(
            5,
            partial(_load, stores[0], None, path, columns),
            partial(_load, stores[1], None, path, columns | {"on_conflict": "add"}),
        )
        require_equal(name, *map(_baskets, stores))
        _print_cost(f"Loading {name}", with_ids, without, *stores, _receipts(stores[0]))

    (copy := folder / "copy.csv").write_bytes(synthetic.read_bytes().replace(b"\n", b"\r\n"))
    once, twice = folder / "once.db", folder / "twice.db"
    first, again = in_turn(
        3, partial(_load, once, None, synthetic, _COLUMNS), partial(_load, twice, once, copy, _COLUMNS)
    )
    require_equal("a copy", _baskets(once), _baskets(twice))
    ratio, more = again.seconds / first.seconds, (twice.stat().st_size - once.stat().st_size) / _IN_FILE
    cells = [cost(again), f"the first time: {cost(first)}", f"{ratio:.2f}x, {more:.1f} bytes a receipt", "none"]
    print_row(["Loading a copy of the 500,000, all duplicates", *cells])


def large_stores(folder: Path) -> None:
    """Time a worker's storing, and one day's file, with 5 and with 50 million receipts stored."""
    end_ms = now_ms() - 20 * DAY_MS
    small, large = (data.fill(folder / f"{n}.db", _stored_receipts(n, end_ms)) for n in (_SMALL, _LARGE))
    day, into = _write_csv(folder / "day.csv", _A_DAY, end_ms), folder / "into.db"
    in_year, in_empty = in_turn(
        5, partial(_load, into, large, day, _COLUMNS), partial(_load, into, None, day, _COLUMNS)
    )
    ratio = in_year.seconds / in_empty.seconds
    print_row(
        [
            "One day's file into a year's store",
            cost(in_year),
            f"into an empty one: {cost(in_empty)}",
            f"{ratio:.2f}x",
            f"costs a day: {verdict(ratio <= _MOST_RATIO)}",
        ]
    )

    arriving = _write_csv(folder / "arriving.csv", _ARRIVING, end_ms)
    options = [part for name, column in _COLUMNS.items() for part in (flag_of(name), column)]
    with any_broker(folder / "kafka") as servers:

        def fifg(command: str, topic: str, *more: object) -> Ran:
            return run(FIFG, command, "--bootstrap-servers", servers, "--topic", f"{folder.name}-{topic}", *more)

        def store(topic: str, start: Path) -> Ran:
            ran = fifg(
                "worker", topic, "--drain", "--since", "2100-01-01", "--store", _copied(start, folder / f"{topic}.db")
            )
            require_equal("storing", _baskets(folder / f"{topic}.db"), _baskets(start) + _ARRIVING)
            return ran

        for topic, on_conflict, window in (("none", "add", "30d"), ("ids", "refuse", "30d"), ("all", "refuse", "400d")):
            fifg("replay", topic, arriving, *options, "--pack", 1000, "--on-conflict", on_conflict)
            fifg("granulate", topic, "--drain", "--id-window", window)
        runs = [("none", small), ("ids", small), ("none", large), ("ids", large), ("all", large)]
        without_small, at_small, without, at_large, whole_year = in_turn(5, *(partial(store, *one) for one in runs))
    stores = folder / "ids.db", folder / "none.db"
    _print_cost("A worker storing 2M receipts after 50M", at_large, without, *stores, _ARRIVING)
    ratio = at_small.seconds / without_small.seconds
    print_row(
        [
            "The same after 5M",
            cost(at_small),
            f"no ids: {cost(without_small)}",
            f"{ratio:.2f}x",
            f"{_MOST_RATIO}x: {verdict(ratio <= _MOST_RATIO)}",
        ]
    )
    for name, ran in (("After 50M against 5M", at_large), ("The same, with all 50M in `--id-window`", whole_year)):
        ratio = ran.seconds / at_small.seconds
        is_same = max(ratio, ran.peak_mb / at_small.peak_mb) <= _SAME
        print_row([name, cost(ran), f"5M: {cost(at_small)}", f"{ratio:.2f}x", f"the same: {verdict(is_same)}"])


def _print_cost(work: str, with_ids: Ran, without: Ran, store: Path, plain_store: Path, receipts: int) -> None:
    ratio, more = with_ids.seconds / without.seconds, (store.stat().st_size - plain_store.stat().st_size) / receipts
    target = f"{_MOST_RATIO}x and {_MOST_BYTES} bytes: {verdict(ratio <= _MOST_RATIO and more <= _MOST_BYTES)}"
    print_row([work, cost(with_ids), f"no ids: {cost(without)}", f"{ratio:.2f}x, {more:.1f} bytes a receipt", target])


def _load(store: Path, start: Path | None, path: Path, options: dict[str, str]) -> Ran:
    """Add a file to a new store or a copy of `start`. This is done from Python, because `fifg run` also mines."""
    return run(sys.executable, "-c", _ADD, _copied(start, store), path, json.dumps(options))


def _copied(start: Path | None, store: Path) -> Path:
    store.unlink(missing_ok=True)
    if start:
        shutil.copyfile(start, store)
        os.sync()  # or the command's first commit would wait for the whole copy to be written
    return store


def _baskets(store: Path) -> int:
    with open_store(store) as db:
        return count_baskets(db)


def _receipts(store: Path) -> int:
    """Return how many receipts a store has, with those that have only returns."""
    with open_store(store) as db:
        return count_baskets(db) + total_tallies(db).passed_over


def _stored_receipts(size: int, end_ms: int) -> Iterator[Baskets]:
    """Yield receipts with random ids, at the same rate each day, up to a time. Their items repeat, which is quicker."""
    random, first = np.random.default_rng(size), 0
    for batch in cycle(list(data.synthetic(1_000_000))):
        if first >= size:
            return
        times = end_ms - (size - first - np.arange(len(batch))) * DAY_MS // _A_DAY
        shops = Labels(_SHOPS, random.integers(len(_SHOPS), size=len(batch), dtype=np.int32))
        columns = {TIME: times, SEGMENT: shops, RECEIPT_HASH: random.integers(1 << 63, size=len(batch))}
        yield batch.numbered_from(first).with_columns(columns)
        first += len(batch)


def _write_csv(path: Path, size: int, start_ms: int) -> Path:
    """Write receipts with one item a row, at the same rate as the stored ones, and return the path."""
    random, tables = np.random.default_rng(size), []
    for batch in data.synthetic(size, seed=1):
        numbers, sizes = (batch.ends >> INDEX_BITS) - 1, np.diff(batch.offsets)
        seconds = (start_ms + numbers * DAY_MS // _A_DAY) // 1000
        columns = {
            "receipt": numbers,
            "shop": random.choice(_SHOPS, len(batch)),
            "time": seconds.astype("datetime64[s]"),
        }
        tables.append(
            pa.table({name: np.repeat(column, sizes) for name, column in columns.items()} | {"sku": list(batch.items)})
        )
    csv.write_csv(pa.concat_tables(tables), path, csv.WriteOptions(quoting_style="none"))
    return path
