"""The question `recommend`: what should be offered with this cart?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fifg_stream.analysis.suggestions import BEST_SELLERS, Suggestion, best_sellers, by_rules
from fifg_stream.model.labels import ids_of
from fifg_stream.options.declaration import OneOrMore, parse_labels, parse_options
from fifg_stream.options.mining import RecommendOptions
from fifg_stream.output.result_table import CellStyle, Column, ItemLists, ResultTable, ShownColumn
from fifg_stream.questions.scope import Scope
from fifg_stream.text import counted

_OWN, _CHAIN = "segment", "chain"  # the `source` of a suggestion from the selection's own rules, and from everyone's
_SHOWN = (
    ShownColumn("count", "count", CellStyle.COUNT),
    ShownColumn("confidence", "confidence", CellStyle.SHARE),
    ShownColumn("lift", "lift", CellStyle.RATIO),
    ShownColumn("from", "source", CellStyle.TEXT),
    ShownColumn("offer", "item", CellStyle.ITEMS),
    ShownColumn("because of", "antecedent", CellStyle.ITEMS),
)


def ask_recommend(scope: Scope, items: OneOrMore, options: Mapping[str, Any]) -> ResultTable:
    """Return the suggestions for a cart that some `RecommendOptions` ask for."""
    cart, values = parse_labels(items), parse_options(options, RecommendOptions)
    with scope.snapshot() as snapshot:
        found = _suggest(scope, snapshot.labels, cart, **values)
        n_baskets = scope.miner().source.n_baskets
        context = scope.context(n_baskets, [*cart, *(one.item for one in found)], (*cart, *values["ignore"]))
    return ResultTable(
        key="suggestions",
        title=f"{counted(len(found), 'suggestion')}, from {counted(n_baskets, 'basket')}",
        header={"baskets": n_baskets, "items": list(cart), "min_count": values["min_count"]},
        columns=_columns(found),
        shown=_SHOWN,
        context=context.with_notes(_source_notes({one.source for one in found}, scope, values["min_count"])),
    )


def _source_notes(sources: set[str], scope: Scope, min_count: int) -> list[str]:
    """Return a note if the selection's own rules were not enough."""
    if BEST_SELLERS in sources:
        return [
            f"No rule for this cart is well above chance in {min_count:,} baskets or more, so these are best-sellers."
        ]
    if scope.selection.filters and _CHAIN in sources:
        return ["The segment has too few rules for this cart, so those marked chain are from all segments."]
    return []


def _suggest(
    scope: Scope, labels: Sequence[str], cart: Sequence[str], top: int, min_count: int, ignore: Sequence[str]
) -> list[Suggestion]:
    """Return suggestions from the selection's rules, then from the whole chain's, and failing both its best-sellers."""
    scopes = {_OWN: scope} if scope.selection.filters else {}
    scopes[_CHAIN] = scope.reselected(replace(scope.selection, filters=()))
    is_allowed = np.ones(len(labels), np.bool_)
    is_allowed[ids_of((*cart, *ignore), labels)] = False
    cart_ids = ids_of([item for item in cart if item not in ignore], labels)
    found: list[Suggestion] = []
    for source, tried in scopes.items():
        if len(found) < top:
            found += by_rules(tried.miner(), cart_ids, is_allowed, min_count, top - len(found), source)
            is_allowed[ids_of([one.item for one in found], labels)] = False
    for tried in scopes.values():
        found = found or best_sellers(tried.miner(), is_allowed, top)
    return found


def _columns(found: Sequence[Suggestion]) -> dict[str, Column]:
    places = np.array([row if one.antecedent else -1 for row, one in enumerate(found)], np.int32).reshape(-1, 1)
    return {
        "item": [one.item for one in found],
        "antecedent": ItemLists(places, [one.antecedent[0] if one.antecedent else None for one in found]),
        "source": [one.source for one in found],
        **{name: np.array([getattr(one, name) for one in found]) for name in ("count", "confidence", "lift", "score")},
    }
