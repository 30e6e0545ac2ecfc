"""The commands that ask a store a question, and `run` and `demo`, which first fill the store with no broker.

Each calls its function in `questions/` and prints the table.
"""

import logging
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fifg_stream.cli.options import (
    DEFAULT_STORE,
    FILES,
    CatalogueOption,
    Declared,
    Format,
    FormatOption,
    Given,
    GranuleGroup,
    ItemsetGroup,
    KeepOption,
    ListFormatOption,
    OnlyExactGroup,
    OptionGroup,
    ReadGroup,
    RuleFilterGroup,
    SeedOption,
    SelectionGroup,
    StoreOption,
    catalogue_names,
    checked,
    option,
)
from fifg_stream.cli.terminal import progress_bar, raise_refusals
from fifg_stream.errors import InputError
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.mining.query import Measure
from fifg_stream.options.mining import CompareOptions, ExactOptions, RecommendOptions, query_of
from fifg_stream.runtime.clock import now_ms
from fifg_stream.store.sqlite.database import Database, open_store
from fifg_stream.store.sqlite.summary import store_position

if TYPE_CHECKING:
    from fifg_stream.consumers.embedded import EmbeddedPipeline
    from fifg_stream.output.result_table import ResultTable
    from fifg_stream.questions.scope import Scope, StoreView

_HOW_TO_KEEP = " Add --store demo.db to keep the data for more questions."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Asking:
    """The options that every question takes: the store, which of its baskets, and a catalogue of product names."""

    selecting: SelectionGroup
    store: StoreOption = DEFAULT_STORE
    catalogue: CatalogueOption = None

    @contextmanager
    def opened(self) -> Iterator["StoreView"]:
        """Open the store for the length of a block, with a progress bar."""
        from fifg_stream.questions.scope import StoreView
        from fifg_stream.store.sqlite.snapshot import SqliteStore

        names = catalogue_names(self.catalogue)
        with progress_bar() as progress, closing(SqliteStore(Database(self.store))) as store:
            yield StoreView(store, progress, names)

    def show(
        self,
        ask: Callable[["Scope"], "ResultTable"],
        output: Format,
        top: int | None = None,
        skip: Collection[str] = (),
    ) -> None:
        """Ask a question of the selected baskets, or of each group that is not in `skip`, and print the answers."""
        from fifg_stream.cli.show import ask_selected, show

        with self.opened() as view:
            tables, refusals = ask_selected(view, self.selecting, ask, skip)
        show(tables, refusals, output, self.selecting, top)


_AskingGroup = Annotated[_Asking, OptionGroup(_Asking)]
_ExactGroup = Annotated[Given, checked(ExactOptions, query_of)]
_Items = Annotated[list[str], typer.Argument(help="Items, as the store has them.", metavar="ITEM", show_default=False)]


def itemsets(options: ItemsetGroup, asking: _AskingGroup, output: FormatOption = "table") -> None:
    """List what sells together in a store as it is now, also while a worker writes to it."""
    from fifg_stream.questions.itemsets import ask_itemsets

    asking.show(lambda scope: ask_itemsets(scope, options).table, output, options["top"])


def rules(
    _: OnlyExactGroup,
    options: _ExactGroup,
    rule_options: RuleFilterGroup,
    asking: _AskingGroup,
    output: ListFormatOption = "table",
) -> None:
    """List rules: with these items in a basket, how often those come too."""
    from fifg_stream.questions.rules import ask_rules

    asking.show(lambda scope: ask_rules(scope, {**options, **rule_options}), output, options["top"])


def support(
    items: _Items,
    asking: _AskingGroup,
    every: Annotated[
        str | None, option("--every", "Give the count for each period this long: 1d, say.", metavar="TIME")
    ] = None,
    output: ListFormatOption = "table",
) -> None:
    """Count the baskets that hold all of some items, frequent or not, or show their trend."""
    from fifg_stream.questions.support import ask_support, ask_trends

    asking.show(
        lambda scope: ask_support(scope, items) if every is None else ask_trends(scope, [items], every)[0], output
    )


def compare(
    _: OnlyExactGroup,
    options: Annotated[Given, checked(CompareOptions, query_of)],
    asking: _AskingGroup,
    output: ListFormatOption = "table",
) -> None:
    """Show what changed: a period against the one before, or a segment against the others.

    With no selection, it takes the store's last 7 days. With no threshold, it tests items and pairs, and lists all that
    changed.
    """
    from fifg_stream.questions.compare import ask_compare

    asking.show(lambda scope: ask_compare(scope, options), output, options["top"], options["against_segment"] or ())


def recommend(
    items: _Items,
    asking: _AskingGroup,
    _: OnlyExactGroup,
    options: Annotated[Given, Declared(RecommendOptions)],
    output: ListFormatOption = "table",
) -> None:
    """Suggest what to offer with a cart, each with the rule behind it."""
    from fifg_stream.questions.recommend import ask_recommend

    asking.show(lambda scope: ask_recommend(scope, items, options), output, options["top"])


def report(
    _: OnlyExactGroup,
    options: _ExactGroup,
    rule_options: RuleFilterGroup,
    asking: _AskingGroup,
    output: Annotated[
        Path, option("--output", "The file. By segment, each has a name like it.", metavar="FILE")
    ] = Path("fifg-report.html"),
) -> None:
    """Write one HTML file, which works offline: links, changes, trends, rules, itemsets and granules."""
    from fifg_stream.cli.show import ask_selected
    from fifg_stream.questions.report import write_report

    numbers = count(1)

    def write(scope: "Scope") -> None:
        path = output
        if scope.group is not None:
            word = "-".join(re.findall(r"\w+", scope.group, re.ASCII))[:40]
            path = output.parent / f"{output.stem}-{next(numbers)}-{word}{output.suffix or '.html'}"
        write_report(scope, path, {**options, **rule_options})
        log.info("Wrote %s", path)

    with asking.opened() as view:
        raise_refusals(ask_selected(view, asking.selecting, write)[1])


def demo(
    options: ItemsetGroup,
    settings: GranuleGroup,
    selecting: SelectionGroup,
    baskets: Annotated[int, option("--baskets", "How many baskets the feed has.", min=1)] = 200_000,
    seed: SeedOption = 0,
    store: KeepOption = None,
    report: Annotated[Path, option("--report", "Where to write the report.", metavar="FILE")] = Path("fifg-demo.html"),
    output: FormatOption = "table",
) -> None:
    """Stream a made-up chain's sales through the pipeline, show what was planted in them, and write a report."""
    from fifg_stream.cli.show import ask_selected, print_result, show
    from fifg_stream.producers.chain import SHOPS
    from fifg_stream.producers.synthetic import DAYS, SOURCE_KIND, SyntheticFeed
    from fifg_stream.questions.itemsets import ask_itemsets
    from fifg_stream.questions.report import write_report
    from fifg_stream.questions.scope import Scope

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
            if output == "table":
                findings = _planted_findings(Scope(view))
            write_report(Scope(view), report, {})
            ending = f"Wrote {report}: open it in a browser.{'' if store else _HOW_TO_KEEP}"
        except InputError as error:  # as under --fuzzy-only; the itemsets are still worth showing
            ending = f"There is no report: {error}"
    show(tables, refusals, output, selecting, options["top"] or (10 if findings else None))
    for heading, table in findings.items():
        print(f"\n{heading}")
        print_result(table, UTC)
    if findings:
        print(flush=True)
    log.info("%s", ending)


def run(
    files: Annotated[list[Path], FILES],
    reading: ReadGroup,
    options: ItemsetGroup,
    selecting: SelectionGroup,
    settings: GranuleGroup,
    catalogue: CatalogueOption = None,
    store: KeepOption = None,
    output: FormatOption = "table",
) -> None:
    """Granulate, store and mine files in one process."""
    from fifg_stream.cli.show import ask_selected, show
    from fifg_stream.questions.itemsets import ask_itemsets
    from fifg_stream.readers.files import find_inputs

    inputs, names = find_inputs(files), catalogue_names(catalogue, reading)
    with _opened_to_fill(store, settings, options) as (_, pipeline, view):
        pipeline.add_inputs(inputs, reading)
        pipeline.add_names(names)
        tables, refusals = ask_selected(view, selecting, lambda scope: ask_itemsets(scope, options).table)
    show(tables, refusals, output, selecting, options["top"])


@contextmanager
def _opened_to_fill(
    store: Path | None, settings: GranuleSettings, options: Given
) -> Iterator[tuple[Database, "EmbeddedPipeline", "StoreView"]]:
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


def _planted_findings(scope: "Scope") -> dict[str, "ResultTable"]:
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
