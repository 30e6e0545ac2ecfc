"""Commands that mine with no broker."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fifg_stream.cli.groups import option
from fifg_stream.cli.options import (
    DEFAULT_STORE,
    Format,
    FormatOption,
    GranuleOptions,
    KeepOption,
    MiningOptions,
    SeedOption,
    StoreOption,
)
from fifg_stream.cli.reading import FILES, CatalogueOption, ReadingOptions, catalogue_names
from fifg_stream.cli.terminal import progress_bar
from fifg_stream.errors import InputError
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.mining.query import Measure, Query
from fifg_stream.progress import Progress
from fifg_stream.store.database import open_store
from fifg_stream.times import now_ms

if TYPE_CHECKING:
    from fifg_stream.consumers.embedded import Embedded

log = logging.getLogger(__name__)


def demo(
    query: MiningOptions,
    settings: GranuleOptions,
    baskets: Annotated[int, option("--baskets", "How many baskets the feed has.", min=1)] = 200_000,
    seed: SeedOption = 0,
    store: KeepOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Stream a made-up chain's sales through the pipeline, and show what sells together."""
    from fifg_stream.producers.catalogue import SHOPS
    from fifg_stream.producers.synthetic import DAYS, SyntheticFeed

    feed = SyntheticFeed(baskets, seed, now_ms())
    log.info("Streaming %d days of synthetic sales from %d shops.", DAYS, len(SHOPS))
    _fill_and_mine(
        lambda pipeline, progress: pipeline.add_batches(feed.source, feed.baskets(progress)),
        store,
        settings,
        query,
        output,
    )


def run(
    files: Annotated[list[Path], FILES],
    reading: ReadingOptions,
    query: MiningOptions,
    settings: GranuleOptions,
    catalogue: CatalogueOption = None,
    store: KeepOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Granulate, store and mine files in one process."""
    from fifg_stream.formats.files import find_inputs

    inputs, names = find_inputs(files), catalogue_names(catalogue, reading)

    def fill(pipeline: "Embedded", progress: Progress) -> None:
        pipeline.add_inputs(inputs, reading, progress)
        pipeline.add_names(names)

    _fill_and_mine(fill, store, settings, query, output)


def itemsets(
    query: MiningOptions,
    store: StoreOption = DEFAULT_STORE,
    catalogue: CatalogueOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Mine a store as it is now, also while a worker writes to it."""
    with open_store(store) as db, progress_bar() as progress:
        from fifg_stream.cli.show import show
        from fifg_stream.store.reader import mine_store

        result = mine_store(db, query, progress)
    show(replace(result, names={**result.names, **catalogue_names(catalogue)}), output)


def _fill_and_mine(
    fill: Callable[["Embedded", Progress], None],
    store: Path | None,
    settings: GranuleSettings,
    query: Query,
    output: Format,
) -> None:
    from fifg_stream.cli.show import show
    from fifg_stream.consumers.embedded import Embedded
    from fifg_stream.store.reader import mine_store
    from fifg_stream.store.writer import StoreWriter

    if settings.fuzzy_only and query.measure is Measure.EXACT:
        raise InputError(
            "--fuzzy-only leaves out the baskets that exact counts need: add --measure gsup, min or product"
        )
    with open_store(store, create=True) as db, progress_bar() as progress:
        fill(Embedded(StoreWriter(db), settings), progress)
        result = mine_store(db, query, progress)
    show(result, output)
