"""Commands that granulate, store and mine in one process."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from fifg_stream.cli.asking import MiningOptions, SelectionOptions
from fifg_stream.cli.groups import option
from fifg_stream.cli.options import Format, FormatOption, GranuleOptions, KeepOption, SeedOption
from fifg_stream.cli.questions import answers
from fifg_stream.cli.reading import FILES, CatalogueOption, ReadingOptions, catalogue_names
from fifg_stream.cli.terminal import progress_bar
from fifg_stream.errors import InputError
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.mining.query import Measure
from fifg_stream.runtime.clock import now_ms
from fifg_stream.store.sqlite.summary import place

if TYPE_CHECKING:
    from fifg_stream.api.sales import Sales
    from fifg_stream.output.result_table import ResultTable

_KEEP = " Add --store demo.db to keep the data for more questions."

log = logging.getLogger(__name__)


def demo(
    query: MiningOptions,
    settings: GranuleOptions,
    selecting: SelectionOptions,
    baskets: Annotated[int, option("--baskets", "How many baskets the feed has.", min=1)] = 200_000,
    seed: SeedOption = 0,
    store: KeepOption = None,
    report: Annotated[Path, option("--report", "Where to write the report.", metavar="FILE")] = Path("fifg-demo.html"),
    output: FormatOption = Format.TABLE,
) -> None:
    """Stream a made-up chain's sales through the pipeline, show what was planted in them, and write a report."""
    from fifg_stream.cli.show import print_sheet, show
    from fifg_stream.producers.catalogue import SHOPS
    from fifg_stream.producers.synthetic import DAYS, SOURCE_KIND, SyntheticFeed

    feed = SyntheticFeed(baskets, seed, now_ms())
    with _opened(store, settings, query) as sales:
        if not all(source.startswith(SOURCE_KIND) for source in place(sales.session.reader.db).marks):
            raise InputError(
                f"{store} holds other sales, and the demo's would be mixed with them: choose another --store"
            )
        log.info("Streaming %d days of synthetic sales from %d shops.", DAYS, len(SHOPS))
        with sales.session.writing(settings) as pipeline:
            pipeline.add_batches(feed.source, feed.baskets(sales.session.progress))
        sheets, refusals = answers(sales, selecting, lambda some: some.itemsets(**query).sheet)
        findings, ending = {}, f"Wrote {report}: open it in a browser." + _KEEP * (store is None)
        try:
            findings = _findings(sales) if output is Format.TABLE else {}
            sales.report(report)
        except InputError as error:  # as under --fuzzy-only; the itemsets are still worth showing
            ending = f"There is no report: {error}"
    show(sheets, output, selecting, query["top"] or (10 if findings else None), refusals)
    for heading, sheet in findings.items():
        print(f"\n{heading}")
        print_sheet(sheet, UTC)
    print(end="\n" * bool(findings), flush=True)
    log.info("%s", ending)


def run(
    files: Annotated[list[Path], FILES],
    reading: ReadingOptions,
    query: MiningOptions,
    selecting: SelectionOptions,
    settings: GranuleOptions,
    catalogue: CatalogueOption = None,
    store: KeepOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Granulate, store and mine files in one process."""
    from fifg_stream.cli.show import show
    from fifg_stream.readers.files import find_inputs

    inputs, names = find_inputs(files), catalogue_names(catalogue, reading)
    with _opened(store, settings, query) as sales:
        with sales.session.writing(settings) as pipeline:
            pipeline.add_inputs(inputs, reading, sales.session.progress)
            pipeline.add_names(names)
        sheets, refusals = answers(sales, selecting, lambda some: some.itemsets(**query).sheet)
    show(sheets, output, selecting, query["top"], refusals)


@contextmanager
def _opened(store: Path | None, settings: GranuleSettings, query: dict[str, Any]) -> Iterator["Sales"]:
    from fifg_stream.api.sales import Sales
    from fifg_stream.api.session import Session

    if settings.fuzzy_only and query["measure"] is Measure.EXACT:
        raise InputError(
            "--fuzzy-only leaves out the baskets that exact counts need: add --measure gsup, min or product"
        )
    with progress_bar() as progress, Sales(Session(store, write=True, progress=progress)) as sales:
        yield sales


def _findings(sales: "Sales") -> dict[str, "ResultTable"]:
    planted = sales.rules(min_lift=3, min_support="1%", length=2, sort="lift")
    return {
        "The planted pairs stand out (fifg rules --min-lift 3 --min-support 1% --length 2 --sort lift)": planted.sheet,
        "Two were planted to rise, and two to fade (fifg compare --top 6)": sales.compare(top=6).sheet,
        "What to offer with a cart (fifg recommend gin spaghetti)": sales.recommend(["gin", "spaghetti"]).sheet,
    }
