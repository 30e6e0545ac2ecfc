"""The question `rules`: when a basket has these items, how often does it have those too?"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fifg_stream.analysis.queries import COUNT_FLOOR, RuleQuery
from fifg_stream.analysis.rules import Rules, mine_rules
from fifg_stream.analysis.suggestions import STAPLE_SHARE
from fifg_stream.errors import InputError
from fifg_stream.mining.query import Query
from fifg_stream.options.mining import check_not_ignored, query_of, rule_query_of
from fifg_stream.output.result_table import CellStyle, ItemLists, ResultContext, ResultTable, ShownColumn
from fifg_stream.questions.itemsets import itemset_notes, threshold_count
from fifg_stream.questions.scope import Scope
from fifg_stream.text import counted

_ANTECEDENT, _CONSEQUENT = 1, 2  # columns of `Rules.rows`
_SHOWN = (
    ShownColumn("count", "count", CellStyle.COUNT),
    ShownColumn("support", "support", CellStyle.SHARE),
    ShownColumn("confidence", "confidence", CellStyle.SHARE),
    ShownColumn("lift", "lift", CellStyle.RATIO),
    ShownColumn("p-value", "p_value", CellStyle.P_VALUE),
    ShownColumn("if", "antecedent", CellStyle.ITEMS),
    ShownColumn("then", "consequent", CellStyle.ITEMS),
)


@dataclass(frozen=True, slots=True)
class Rule:
    """A rule that baskets with the antecedent also hold the consequent. docs/questions.md defines its measures."""

    antecedent: tuple[str, ...]
    consequent: tuple[str, ...]
    count: int
    support: float
    confidence: float
    lift: float
    leverage: float
    conviction: float | None
    jaccard: float
    kulczynski: float
    zhang: float | None
    p_value: float
    antecedent_count: int
    consequent_count: int


def ask_rules(scope: Scope, options: Mapping[str, Any]) -> ResultTable:
    """Return the rules that some `RuleOptions` ask for."""
    return find_rules(scope, query_of(options), rule_query_of(options))


def find_rules(scope: Scope, query: Query, wanted: RuleQuery) -> ResultTable:
    """Return the wanted rules among the itemsets of a query."""
    if query.longest == 1:
        raise InputError("a rule has two items or more: raise --length or --max-length")
    check_not_ignored(wanted.consequent, query)
    with scope.snapshot():
        rules = mine_rules(scope.miner(query.strictness), query, wanted)
        asked = (*query.ignore, *query.containing, *wanted.consequent)
        context = scope.context(rules.source.baskets, rules.source.labels, asked)
    return rule_table(rules, context.with_notes([*_search_notes(rules, query), *_staple_notes(rules)]))


def rule_table(rules: Rules, context: ResultContext) -> ResultTable:
    """Return rules as a table, with all their measures."""
    n_baskets, min_confidence = rules.source.baskets, rules.query.min_confidence
    return ResultTable(
        key="rules",
        title=(
            f"{counted(len(rules), 'rule')} with a confidence of {float(100 * min_confidence):.4g}% or more, "
            f"from {counted(n_baskets, 'basket')}"
        ),
        header={
            "baskets": n_baskets,
            "min_count": threshold_count(rules.source),
            "min_confidence": float(min_confidence),
            "redundant": rules.redundant,
        },
        columns={
            "antecedent": _side(rules, _ANTECEDENT),
            "consequent": _side(rules, _CONSEQUENT),
            **rules.measures(),
        },
        shown=_SHOWN,
        context=context,
    )


def _side(rules: Rules, side: int) -> ItemLists:
    """Return each rule's antecedent, or its consequent, in an array that is no wider than it needs to be."""
    rows, lattice = rules.rows[:, side].astype(np.intp), rules.lattice
    width = lattice.lengths.take(rows).max(initial=1)
    items = lattice.items[:, :width].astype(rules.source.itemsets.items.dtype)
    return ItemLists(items.take(rows, axis=0), rules.source.labels)


def _search_notes(rules: Rules, query: Query) -> list[str]:
    """Return notes on which rules the search left out, and on rules that rest on very few baskets."""
    itemsets = rules.source
    notes = itemset_notes(itemsets) if query.has_threshold else []
    if rules.is_floored and itemsets.baskets:
        notes.append(f"A rule needs {COUNT_FLOOR} baskets or more, unless --min-count or --min-support says otherwise.")
    if rules.pool:
        notes.append(
            f"These are the best of the {rules.pool:,} best-supported rules: give --min-count to weigh them all."
        )
    if rules.is_cut_short:
        notes.append(f"Only the {len(itemsets):,} commonest itemsets were tried: give --min-count to go further.")
    if itemsets and query.has_threshold and not rules:
        notes.append("No rule was found at these thresholds.")
    threshold = threshold_count(itemsets) or COUNT_FLOOR
    if rules and threshold < COUNT_FLOOR:
        notes.append(
            f"At this threshold a rule may rest on just {counted(threshold, 'basket')} of {itemsets.baskets:,}, "
            f"so many will be chance: try --min-count {COUNT_FLOOR}."
        )
    if rules.redundant:
        notes.append(
            f"Left out {counted(rules.redundant, 'rule')} that a simpler one matches or beats: see --keep-redundant."
        )
    return notes


def _staple_notes(rules: Rules) -> list[str]:
    """Return a note if a very common item, such as a carrier bag, is in a third of the rules or more."""
    itemsets, lattice = rules.source, rules.lattice
    counts = itemsets.gsup.item_counts[itemsets.ids]
    if len(rules) < 10 or counts.max() < STAPLE_SHARE * itemsets.baskets:
        return []
    item = int(counts.argmax())
    has_item = np.zeros(len(lattice.items), np.bool_)
    has_item[np.flatnonzero(lattice.items == item) // lattice.items.shape[1]] = True
    n_rules = np.count_nonzero(has_item.take(rules.rows[:, 0]))
    if 3 * n_rules < len(rules) or itemsets.labels[item] in itemsets.query.containing:
        return []
    return [
        f"{itemsets.labels[item]!r} is in {counts[item] / itemsets.baskets:.0%} of baskets and {n_rules:,} of these "
        "rules: --ignore leaves it out, and --sort leverage puts the real links first."
    ]
