"""The commands that ask a store a question. Each calls its function in `questions/` and prints the table."""

import logging
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fifg_stream.cli.destination import Destination, DestinationGroup, ItemsetDestinationGroup
from fifg_stream.cli.groups import Declared, OptionGroup, option
from fifg_stream.cli.options import (
    DEFAULT_STORE,
    CatalogueOption,
    Given,
    ItemsetGroup,
    OnlyExactGroup,
    RuleFilterGroup,
    SelectionGroup,
    StoreOption,
    catalogue_names,
    checked,
)
from fifg_stream.cli.terminal import progress_bar, raise_refusals
from fifg_stream.options.mining import CompareOptions, ExactOptions, RecommendOptions, query_of
from fifg_stream.store.sqlite.database import Database

if TYPE_CHECKING:
    from fifg_stream.output.result_table import ResultTable
    from fifg_stream.questions.scope import Scope, StoreView

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Asking:
    """The options that every question takes: the store, which of its baskets, and a catalogue of product names."""

    selecting: SelectionGroup
    store: StoreOption = DEFAULT_STORE
    catalogue: CatalogueOption = None

    @contextmanager
    def opened(self) -> Iterator[StoreView]:
        """Open the store for the length of a block, with a progress bar."""
        from fifg_stream.questions.scope import StoreView
        from fifg_stream.store.sqlite.snapshot import SqliteStore

        names = catalogue_names(self.catalogue)
        with progress_bar() as progress, closing(SqliteStore(Database(self.store))) as store:
            yield StoreView(store, progress, names)

    def show(
        self,
        ask: Callable[[Scope], ResultTable],
        destination: Destination,
        top: int | None = None,
        skip: Collection[str] = (),
    ) -> None:
        """Ask a question of the selected baskets, or of each group that is not in `skip`, and show the answers."""
        from fifg_stream.cli.show import ask_selected, show

        destination.check_apart_from(self.store, [self.catalogue])
        with self.opened() as view:
            tables, refusals = ask_selected(view, self.selecting, ask, skip)
        show(tables, refusals, destination, self.selecting, top)


_AskingGroup = Annotated[_Asking, OptionGroup(_Asking)]
_ExactGroup = Annotated[Given, checked(ExactOptions, query_of)]
_Items = Annotated[list[str], typer.Argument(help="Items, as the store has them.", metavar="ITEM", show_default=False)]


def itemsets(options: ItemsetGroup, asking: _AskingGroup, destination: ItemsetDestinationGroup) -> None:
    """List what sells together in a store as it is now, also while a worker writes to it."""
    from fifg_stream.questions.itemsets import ask_itemsets

    asking.show(lambda scope: ask_itemsets(scope, options).table, destination, options["top"])


def rules(
    _: OnlyExactGroup,
    options: _ExactGroup,
    rule_options: RuleFilterGroup,
    asking: _AskingGroup,
    destination: DestinationGroup,
) -> None:
    """List rules: with these items in a basket, how often those come too."""
    from fifg_stream.questions.rules import ask_rules

    asking.show(lambda scope: ask_rules(scope, {**options, **rule_options}), destination, options["top"])


def support(
    items: _Items,
    asking: _AskingGroup,
    destination: DestinationGroup,
    every: Annotated[
        str | None, option("--every", "Give the count for each period this long: 1d, say.", metavar="TIME")
    ] = None,
) -> None:
    """Count the baskets that hold all of some items, frequent or not, or show their trend."""
    from fifg_stream.questions.support import ask_support, ask_trends

    if every is None:
        asking.show(lambda scope: ask_support(scope, items), destination)
    else:
        asking.show(lambda scope: ask_trends(scope, [items], every)[0], destination)


def compare(
    _: OnlyExactGroup,
    options: Annotated[Given, checked(CompareOptions, query_of)],
    asking: _AskingGroup,
    destination: DestinationGroup,
) -> None:
    """Show what changed: a period against the one before, or a segment against the others.

    With no selection, it takes the store's last 7 days. With no threshold, it tests items and pairs, and lists all that
    changed.
    """
    from fifg_stream.questions.compare import ask_compare

    asking.show(
        lambda scope: ask_compare(scope, options), destination, options["top"], options["against_segment"] or ()
    )


def recommend(
    items: _Items,
    asking: _AskingGroup,
    _: OnlyExactGroup,
    options: Annotated[Given, Declared(RecommendOptions)],
    destination: DestinationGroup,
) -> None:
    """Suggest what to offer with a cart, each with the rule behind it."""
    from fifg_stream.questions.recommend import ask_recommend

    asking.show(lambda scope: ask_recommend(scope, items, options), destination, options["top"])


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

    def write(scope: Scope) -> None:
        path = output
        if scope.group is not None:
            word = "-".join(re.findall(r"\w+", scope.group, re.ASCII))[:40]
            path = output.parent / f"{output.stem}-{next(numbers)}-{word}{output.suffix or '.html'}"
        write_report(scope, path, {**options, **rule_options})
        log.info("Wrote %s", path)

    with asking.opened() as view:
        raise_refusals(ask_selected(view, asking.selecting, write)[1])
