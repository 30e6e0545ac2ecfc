"""The sentences that any question may need: notes about the store behind an answer, and advice after a refusal."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from fifg_stream.errors import (
    BasketsLeftOut,
    BudgetError,
    InputError,
    SearchTooWide,
    TooManyItemsets,
    TooManyRules,
    TooManySubsets,
)
from fifg_stream.model.selection import Selection
from fifg_stream.model.times import iso_time
from fifg_stream.store.interface import Snapshot
from fifg_stream.text import counted

_MOST_SHOWN = 20
_MOST_COMPARED = 100_000
_ADVICE: dict[type[BudgetError], str] = {
    TooManyItemsets: (
        "raise --min-support or --min-count, lower --max-length, ask for the --top K, or raise --max-results"
    ),
    SearchTooWide: "raise --min-support or --min-count, ask for shorter itemsets, or raise --max-results",
    TooManySubsets: "lower --max-length",
    TooManyRules: (
        "raise --min-support, --min-count or --min-confidence, lower --max-length or --max-consequent, "
        "or raise --max-results"
    ),
}


@contextmanager
def with_advice() -> Iterator[None]:
    """Add to any refusal that leaves the block the options that would avoid it. The core knows no option's name."""
    try:
        yield
    except tuple(_ADVICE) as error:
        raise BudgetError(f"{error}: {_ADVICE[type(error)]}") from None
    except BasketsLeftOut as error:
        raise InputError(
            f"{error}, and some granules were made with --fuzzy-only: "
            "they answer only `itemsets`, with --measure gsup, min or product"
        ) from None


def store_notes(snapshot: Snapshot, selection: Selection, n_baskets: int, asked: Iterable[str]) -> list[str]:
    """Return notes on an empty selection, on baskets that are not counted, and on asked items that the store lacks."""
    notes = [] if n_baskets else [_why_empty(snapshot, selection)]
    pruned_before_ms = snapshot.pruned_before_ms(selection)
    if pruned_before_ms > max(selection.since_ms or 0, 0):
        notes.append(f"Granules that ended before {iso_time(pruned_before_ms)} were pruned, and are not counted.")
    if selection.is_timed and (timeless := snapshot.timeless_baskets()):
        notes.append(f"The store also has {counted(timeless, 'basket')} with no time, which no period includes.")
    if snapshot.has_accepted_gaps():
        notes.append("Some records are not counted: `fifg status` lists the gaps that were accepted.")
    unknown = sorted(set(asked).difference(snapshot.labels)) if asked else []
    return notes + [_unknown_item(snapshot, item) for item in unknown[:_MOST_SHOWN]]


def _why_empty(snapshot: Snapshot, selection: Selection) -> str:
    """Return a note that says what the store does hold, so that the user can mend the selection."""
    everything = Selection(as_if_pruned_ms=selection.as_if_pruned_ms)
    if selection.is_everything or not snapshot.chunk_source(everything).n_baskets:
        return "There are no baskets."
    note = "No basket is in this selection."
    if held := snapshot.time_range(everything):
        note += f" The store runs from {iso_time(held[0])} to {iso_time(held[1] - 1)}."
    for test in selection.filters:
        labels = sorted(snapshot.group_sizes(replace(selection, filters=()), test.column))
        if labels == [""]:
            note += f" Its baskets have no {test.column}."
        elif labels:
            more = ", ..." if len(labels) > _MOST_SHOWN else ""
            note += f" Its {test.column}s are {', '.join(map(repr, labels[:_MOST_SHOWN]))}{more}."
    return note


def _unknown_item(snapshot: Snapshot, item: str) -> str:
    """Return a note that the store has no such item, with the likeliest one that was meant."""
    likely = (
        snapshot.labels_named(item)
        or [label for label in snapshot.labels if label.casefold() == item.casefold()]
        or difflib.get_close_matches(item, snapshot.labels[:_MOST_COMPARED], 1, 0.8)
    )
    return f"The store has no item {item!r}." + (f" Did you mean {likely[0]!r}?" if likely else "")
