"""Commands that ask a store."""

import logging
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from fifg_stream.cli.asking import (
    ExactOptions,
    IgnoreOption,
    MiningOptions,
    OnlyExact,
    RuleOptions,
    Selecting,
    SelectionOptions,
)
from fifg_stream.cli.groups import OptionGroup, option
from fifg_stream.cli.options import DEFAULT_STORE, Format, FormatOption, ListFormat, ListFormatOption, StoreOption
from fifg_stream.cli.reading import CatalogueOption, catalogue_names
from fifg_stream.cli.terminal import progress_bar, refuse
from fifg_stream.errors import BudgetError

if TYPE_CHECKING:
    from fifg_stream.api.answers import Answer
    from fifg_stream.api.sales import Sales

Value = TypeVar("Value")
Question = Callable[["Sales"], "Answer[Any]"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Asked:
    """A store, and which of its baskets."""

    selecting: Selecting
    store: Path
    catalogue: Path | None

    @contextmanager
    def opened(self) -> Iterator["Sales"]:
        from fifg_stream.api.sales import Sales
        from fifg_stream.api.session import Session

        with (
            progress_bar() as progress,
            Sales(Session(self.store, write=False, progress=progress, names=catalogue_names(self.catalogue))) as sales,
        ):
            yield sales

    def show(
        self, question: Question, output: Format | ListFormat, top: int | None = None, but: Collection[str] = ()
    ) -> None:
        from fifg_stream.cli.show import show

        with self.opened() as sales:
            sheets, refusals = answers(sales, self.selecting, lambda some: question(some).sheet, but)
        show(sheets, Format(output), self.selecting, top, refusals)


def _asked(selecting: SelectionOptions, store: StoreOption = DEFAULT_STORE, catalogue: CatalogueOption = None) -> Asked:
    return Asked(selecting, store, catalogue)


AskedOptions = Annotated[Asked, OptionGroup(_asked)]
Items = Annotated[list[str], typer.Argument(help="Items, as the store has them.", metavar="ITEM", show_default=False)]


def answers(
    sales: "Sales", selecting: Selecting, ask: Callable[["Sales"], Value], but: Collection[str] = ()
) -> tuple[dict[str | None, Value], list[str]]:
    """By segment, or one under None, as when no segment has a basket; and why any segment was refused."""
    from fifg_stream.questions.notes import refusal_of

    sales, each, refusals = sales.select(**selecting.given), dict[str | None, Value](), []
    with sales.session.looking():
        for name, some in sales.by_segment() if selecting.by_segment else ():
            try:
                each |= {} if name in but else {name: ask(some)}
            except BudgetError as error:
                refusals.append(refusal_of(name, error))
        return each if each or refusals else {None: ask(sales)}, refusals


def itemsets(query: MiningOptions, asked: AskedOptions, output: FormatOption = Format.TABLE) -> None:
    """List what sells together in a store as it is now, also while a worker writes to it."""
    asked.show(lambda sales: sales.itemsets(**query), output, query["top"])


def rules(
    query: ExactOptions, wanted: RuleOptions, asked: AskedOptions, output: ListFormatOption = ListFormat.TABLE
) -> None:
    """List rules: with these items in a basket, how often those come too."""
    asked.show(lambda sales: sales.rules(**query, **wanted), output, query["top"])


def support(
    items: Items,
    asked: AskedOptions,
    every: Annotated[
        str | None, option("--every", "Give the count for each period this long: 1d, say.", metavar="TIME")
    ] = None,
    output: ListFormatOption = ListFormat.TABLE,
) -> None:
    """Count the baskets that hold all of some items, frequent or not, or show their trend."""
    asked.show(lambda sales: sales.support(items) if every is None else sales.trend(items, every), output)


def compare(
    query: ExactOptions,
    asked: AskedOptions,
    against_since: Annotated[
        str | None, option("--against-since", "The other period's start.", "Against", metavar="TIME")
    ] = None,
    against_until: Annotated[
        str | None, option("--against-until", "The other period's end.", "Against", metavar="TIME")
    ] = None,
    against_segment: Annotated[
        list[str] | None, option("--against-segment", "The other segment. Can be repeated.", "Against", metavar="NAME")
    ] = None,
    significance: Annotated[float, option("--significance", "The corrected p-value at which a change counts.")] = 0.05,
    output: ListFormatOption = ListFormat.TABLE,
) -> None:
    """Show what changed: a period against the one before, or a segment against the others.

    With no selection, it takes the store's last 7 days. With no threshold, it tests items and pairs, and lists all that
    changed.
    """
    against: Any = {"against_since": against_since, "against_until": against_until, "against_segment": against_segment}
    asked.show(
        lambda sales: sales.compare(significance=significance, **against, **query),
        output,
        query["top"],
        against_segment or (),
    )


def recommend(
    items: Items,
    asked: AskedOptions,
    _: OnlyExact,
    top: Annotated[int, option("--top", "How many to suggest, at most.", metavar="K")] = 10,
    min_count: Annotated[int, option("--min-count", "The fewest baskets that a rule may rest on.")] = 3,
    ignore: IgnoreOption = None,
    output: ListFormatOption = ListFormat.TABLE,
) -> None:
    """Suggest what to offer with a cart, each with the rule behind it."""
    asked.show(lambda sales: sales.recommend(items, top=top, min_count=min_count, ignore=ignore), output, top)


def report(
    query: ExactOptions,
    wanted: RuleOptions,
    asked: AskedOptions,
    output: Annotated[
        Path, option("--output", "The file. By segment, each has a name like it.", metavar="FILE")
    ] = Path("fifg-report.html"),
) -> None:
    """Write one HTML file, which works offline: links, changes, trends, rules, itemsets and granules."""
    numbers = count(1)

    def write(sales: "Sales") -> None:
        path = output
        if asked.selecting.by_segment and sales.selection.segments:
            word = "-".join(re.findall(r"\w+", sales.selection.segments[0], re.ASCII))[:40]
            path = output.parent / f"{output.stem}-{next(numbers)}-{word}{output.suffix or '.html'}"
        sales.report(path, **query, **wanted)
        log.info("Wrote %s", path)

    with asked.opened() as sales:
        refuse(answers(sales, asked.selecting, write)[1])
