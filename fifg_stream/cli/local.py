"""The commands that granulate, store and mine in one process, with no broker."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fifg_stream.cli.destination import ItemsetDestinationGroup
from fifg_stream.cli.groups import option
from fifg_stream.cli.options import (
    FILES,
    AddGroup,
    CatalogueOption,
    Given,
    GranuleGroup,
    ItemsetGroup,
    KeepOption,
    SeedOption,
    SelectionGroup,
    catalogue_names,
)
from fifg_stream.cli.terminal import progress_bar
from fifg_stream.errors import InputError
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.mining.query import Measure
from fifg_stream.output.files import check_name
from fifg_stream.runtime.clock import now_ms
from fifg_stream.store.sqlite.database import Database, open_store
from fifg_stream.store.sqlite.summary import store_position

if TYPE_CHECKING:
    from fifg_stream.consumers.embedded import EmbeddedPipeline
    from fifg_stream.output.result_table import ResultTable
    from fifg_stream.questions.scope import Scope, StoreView

log = logging.getLogger(__name__)

_HOW_TO_KEEP = " Add --store demo.db to keep the data for more questions."


def demo(
    options: ItemsetGroup,
    settings: GranuleGroup,
    selecting: SelectionGroup,
    destination: ItemsetDestinationGroup,
    baskets: Annotated[int, option("--baskets", "How many baskets the feed has.", min=1)] = 200_000,
    seed: SeedOption = 0,
    store: KeepOption = None,
    report: Annotated[Path, option("--report", "Where to write the report.", metavar="FILE")] = Path("fifg-demo.html"),
) -> None:
    """Stream a made-up chain's sales through the pipeline, show what was planted in them, and write a report."""
    from fifg_stream.cli.show import ask_selected, print_result, show
    from fifg_stream.producers.chain import SHOPS
    from fifg_stream.producers.synthetic import DAYS, SOURCE_KIND, SyntheticFeed
    from fifg_stream.questions.itemsets import ask_itemsets
    from fifg_stream.questions.report import write_report
    from fifg_stream.questions.scope import Scope

    check_name(report, "html")
    destination.check_apart_from(store, [report])
    feed = SyntheticFeed(baskets, seed, now_ms())
    with _opened_to_fill(store, settings, options) as (db, pipeline, view):
        if not all(source.startswith(SOURCE_KIND) for source in store_position(db).marks):
            raise InputError(
                f"{store} holds other sales, and the demo's would be mixed with them: choose another --store"
            )
        log.info("Streaming %d days of synthetic sales from %d shops.", DAYS, len(SHOPS))
        pipeline.add_batches(feed.source, feed.baskets(view.progress))
        tables, refusals = ask_selected(view, selecting, lambda scope: ask_itemsets(scope, options).table)
        findings = {}
        try:
            if destination.format == "table":
                findings = _planted_findings(Scope(view))
            write_report(Scope(view), report, {})
            ending = f"Wrote {report}: open it in a browser.{'' if store else _HOW_TO_KEEP}"
        except InputError as error:  # as under --fuzzy-only; the itemsets are still worth showing
            ending = f"There is no report: {error}"
    show(tables, refusals, destination, selecting, options["top"] or (10 if findings else None))
    for heading, table in findings.items():
        print(f"\n{heading}")
        print_result(table, UTC)
    if findings:
        print(flush=True)
    log.info("%s", ending)


def run(
    files: Annotated[list[Path], FILES],
    reading: AddGroup,
    options: ItemsetGroup,
    selecting: SelectionGroup,
    settings: GranuleGroup,
    destination: ItemsetDestinationGroup,
    catalogue: CatalogueOption = None,
    store: KeepOption = None,
) -> None:
    """Granulate, store and mine files in one process."""
    from fifg_stream.cli.show import ask_selected, show
    from fifg_stream.questions.itemsets import ask_itemsets
    from fifg_stream.readers.files import find_inputs

    destination.check_apart_from(store, [*files, catalogue])
    inputs, names = find_inputs(files), catalogue_names(catalogue, reading)
    with _opened_to_fill(store, settings, options) as (_, pipeline, view):
        pipeline.add_inputs(inputs, reading)
        pipeline.add_names(names)
        tables, refusals = ask_selected(view, selecting, lambda scope: ask_itemsets(scope, options).table)
    show(tables, refusals, destination, selecting, options["top"])


@contextmanager
def _opened_to_fill(
    store: Path | None, settings: GranuleSettings, options: Given
) -> Iterator[tuple[Database, EmbeddedPipeline, StoreView]]:
    """Open or create a store for the length of a block. Yield it with a pipeline to fill it and a view to ask it."""
    from fifg_stream.consumers.embedded import EmbeddedPipeline
    from fifg_stream.questions.scope import StoreView
    from fifg_stream.store.sqlite.snapshot import SqliteStore

    if settings.fuzzy_only and options["measure"] is Measure.EXACT:
        raise InputError(
            "--fuzzy-only leaves out the baskets that exact counts need: add --measure gsup, min or product"
        )
    with progress_bar() as progress, open_store(store, create=True) as db:
        yield db, EmbeddedPipeline(db, settings, progress), StoreView(SqliteStore(db), progress)


def _planted_findings(scope: Scope) -> dict[str, ResultTable]:
    """Return the answers that show what the synthetic feed has planted, by their headings."""
    from fifg_stream.questions.compare import ask_compare
    from fifg_stream.questions.recommend import ask_recommend
    from fifg_stream.questions.rules import ask_rules

    planted = ask_rules(scope, {"min_lift": 3, "min_support": "1%", "length": 2, "sort": "lift"})
    return {
        "The planted pairs stand out (fifg rules --min-lift 3 --min-support 1% --length 2 --sort lift)": planted,
        "Two were planted to rise, and two to fade (fifg compare --top 6)": ask_compare(scope, {"top": 6}),
        "What to offer with a cart (fifg recommend gin spaghetti)": ask_recommend(scope, ["gin", "spaghetti"], {}),
    }
