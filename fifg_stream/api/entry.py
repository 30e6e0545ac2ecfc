"""The ways in: open a store, load data into one, mine at once, or granulate by hand."""

import os
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Unpack

from fifg_stream.api import arguments
from fifg_stream.api.answers import Itemsets
from fifg_stream.api.arguments import DataArgs, GranuleArgs, InputArgs, MiningArgs
from fifg_stream.api.sales import Sales
from fifg_stream.api.session import Session
from fifg_stream.granulation import granulator
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.mining import miner
from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.mining.query import Measure
from fifg_stream.model.chunks import ChunkSource
from fifg_stream.model.granule_set import GranuleSet, RaggedIds
from fifg_stream.model.source import Source
from fifg_stream.output.result_table import ResultContext
from fifg_stream.readers.lists import from_lists
from fifg_stream.readers.objects import read_objects
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings


def open(path: str | os.PathLike[str], *, write: bool = False) -> Sales:
    """A store on disk. With `write`, it is made if it is missing, and can be added to."""
    return Sales(Session(Path(path), write=write))


def load(data: Any = (), **given: Unpack[InputArgs]) -> Sales:
    """A temporary store of lists or dicts, a pandas or polars frame, or a file."""
    return Sales(Session(None, write=True)).add(data, **given)


def mine(data: Any, **given: Unpack[DataArgs]) -> Itemsets:
    """The itemsets of anything that `load` takes."""
    arguments.check_names(given, DataArgs)
    query = arguments.query_of(given)
    mining: Any = {key: value for key, value in given.items() if key in MiningArgs.__annotations__}
    inputs: Any = {key: value for key, value in given.items() if key not in mining}
    is_lists = isinstance(data, list | tuple) and not any(issubclass(kind, Mapping) for kind in set(map(type, data)))
    if inputs or not is_lists or query.measure is not Measure.EXACT or query.strictness != 1:
        with load(data, **inputs) as sales:
            return sales.itemsets(**mining)
    baskets = from_lists(data)
    whole = GranuleSet.uncut(baskets.items.names, RaggedIds(baskets.offsets, baskets.items.ids))
    return Itemsets(miner.mine(ChunkedMiner(ChunkSource.of(whole)), query), ResultContext())


class Granulator:
    """Cuts a stream of baskets into granules by the Col rule, however it is split between calls."""

    def __init__(self, **given: Unpack[GranuleArgs]) -> None:
        arguments.check_names(given, GranuleArgs)
        source = Source(f"python:{uuid.uuid4()}", "Python")
        self._granulator = granulator.SourceGranulator(source, arguments.granule_settings_of(given))
        self._report = ReadReport("the baskets")

    def push(self, baskets: Iterable[Any]) -> list[Granule]:
        """Take lists or dicts, and return the granules that they close. After an error, none of them is taken."""
        batches = list(read_objects(baskets, ReadSettings(), self._report))
        return [granule for batch in batches for granule in self._granulator.push(batch)]

    def close(self) -> list[Granule]:
        """The open granule, if there is one. More may be pushed afterwards."""
        return self._granulator.close(ClosedBy.END)
