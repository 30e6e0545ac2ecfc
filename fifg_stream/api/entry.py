"""The ways into the Python interface: open a store, load data into one, mine at once, or granulate by hand."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from fifg_stream.api.answers import Itemsets
from fifg_stream.api.sales import Sales
from fifg_stream.consumers.embedded import new_python_source
from fifg_stream.granulation.granulator import SourceGranulator
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.mining.query import Measure
from fifg_stream.options.declaration import checked_keywords, given_in
from fifg_stream.options.loading import GranuleOptions, LoadAndMineOptions, LoadOptions, granule_settings_of
from fifg_stream.options.mining import ItemsetOptions, query_of
from fifg_stream.questions.itemsets import itemsets_in_memory
from fifg_stream.questions.scope import Scope, StoreView
from fifg_stream.readers.lists import from_lists
from fifg_stream.readers.objects import are_plain_lists, read_objects
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.snapshot import SqliteStore


def open(path: str | os.PathLike[str], *, write: bool = False) -> Sales:
    """Open a store on disk. With `write`, the store is created if it is missing, and can be added to."""
    return _sales_in(Database(Path(path), create=write))


def load(data: Any = (), **options: Unpack[LoadOptions]) -> Sales:
    """Read lists, dicts, a pandas or polars frame, or the file at a path into a temporary store."""
    return _sales_in(Database(None, create=True)).add(data, **options)


def mine(data: Any, **options: Unpack[LoadAndMineOptions]) -> Itemsets:
    """Return the itemsets of any data that `load` takes."""
    query = query_of(checked_keywords(options, LoadAndMineOptions))
    load_options = given_in(options, LoadOptions)
    needs_granules = query.measure is not Measure.EXACT or query.strictness != 1
    if are_plain_lists(data) and not load_options and not needs_granules:
        return Itemsets(itemsets_in_memory(from_lists(data), query))
    with load(data, **load_options) as sales:
        return sales.itemsets(**given_in(options, ItemsetOptions))


class Granulator:
    """Cuts a stream of baskets into granules by the Col rule. How the stream is split between calls has no effect."""

    def __init__(self, **options: Unpack[GranuleOptions]) -> None:
        settings = granule_settings_of(checked_keywords(options, GranuleOptions))
        self._granulator = SourceGranulator(new_python_source(), settings)
        self._report = ReadReport("the baskets")

    def push(self, baskets: Iterable[Any]) -> list[Granule]:
        """Take the next lists or dicts, and return the granules that they close. If one is bad, none is taken."""
        batches = list(read_objects(baskets, ReadSettings(), self._report))
        return [granule for batch in batches for granule in self._granulator.push(batch)]

    def close(self) -> list[Granule]:
        """Close the open granule and return it, if there is one. More baskets may be pushed afterwards."""
        return self._granulator.close(ClosedBy.END)


def _sales_in(db: Database) -> Sales:
    return Sales(db, partial(Scope, StoreView(SqliteStore(db))))
