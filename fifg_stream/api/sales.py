"""A store, or a selection of it, and the questions that can be put to it."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np

from fifg_stream.analysis import suggestions
from fifg_stream.analysis.comparison import compare
from fifg_stream.analysis.rules import mine_rules
from fifg_stream.api import arguments
from fifg_stream.api.answers import Answer, Change, Itemsets, Period, Rule, Suggestion, Support
from fifg_stream.api.arguments import ExactArgs, InputArgs, MiningArgs, OneOrMore, RuleArgs, SelectionArgs, Time
from fifg_stream.api.session import Session
from fifg_stream.errors import InputError
from fifg_stream.granulation.granule import Granule
from fifg_stream.mining.miner import mine
from fifg_stream.mining.query import Measure
from fifg_stream.model.labels import ids_of
from fifg_stream.model.selection import Scope, Selection
from fifg_stream.questions import periods, results
from fifg_stream.questions.remarks import time_range
from fifg_stream.runtime.clock import now_ms


class Sales:
    """Made by `open` or `load`. Each question sees the store as it is at that moment, also while a worker writes."""

    def __init__(self, session: Session, selection: Selection | None = None, *, is_one_of_many: bool = False) -> None:
        self.session = session
        self.selection = selection or Selection()
        self._is_one_of_many = is_one_of_many

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.session.close()

    def add(self, data: Any, **given: Unpack[InputArgs]) -> Self:
        """Lists or dicts, a frame, or a file's path. A file counts once, and anything else always adds."""
        arguments.check_names(given, InputArgs)
        self.session.add(data, arguments.reading_of(given), arguments.granule_settings_of(given))
        return self

    def add_granules(self, granules: Iterable[Granule]) -> Self:
        """From a `Granulator`, in its order. One that is stored already is passed over."""
        self.session.add_granules(granules)
        return self

    def select(self, **given: Unpack[SelectionArgs]) -> "Sales":
        """Just some of the store's baskets. It replaces any earlier selection."""
        arguments.check_names(given, SelectionArgs)
        return Sales(self.session, arguments.selection_of(given))

    def by_segment(self) -> Iterator[tuple[str, "Sales"]]:
        """Each segment of the selection, in text order. Asking as they come reads the store once for them all."""
        scope = self._scope()
        for segment in self.session.segments(scope):
            selection = Selection(scope.since_ms, scope.until_ms, None, (segment,), self.selection.zone)
            yield segment, Sales(self.session, selection, is_one_of_many=True)

    def itemsets(self, **given: Unpack[MiningArgs]) -> Itemsets:
        arguments.check_names(given, MiningArgs)
        query, scope = arguments.query_of(given), self._scope()
        with self.session.looking() as session:
            result = mine(session.miner(scope, query.strictness, with_baskets=query.measure is Measure.EXACT), query)
            return Itemsets(
                result, session.setting(scope, result.baskets, result.labels, *query.ignore, *query.containing)
            )

    def rules(self, **given: Unpack[RuleArgs]) -> Answer[Rule]:
        arguments.check_names(given, RuleArgs)
        query, wanted, scope = arguments.query_of(given), arguments.rule_query_of(given), self._scope()
        with self.session.looking() as session:
            rules = mine_rules(session.miner(scope), query, wanted)
            asked = (*query.ignore, *query.containing, *wanted.consequent)
            setting = session.setting(scope, rules.source.baskets, rules.source.labels, *asked)
            return Answer(Rule, partial(results.rule_sheet, rules, setting, has_threshold=query.has_threshold))

    def support(self, items: OneOrMore) -> Answer[Support]:
        """One row: the exact count of any itemset, frequent or not."""
        wanted, scope = _itemset(items), self._scope()
        with self.session.looking() as session:
            miner, ids = session.miner(scope), ids_of(wanted, session.reader.labels)
            count, n = int(miner.count(ids[None])[0]) if len(ids) == len(wanted) else 0, miner.source.n_baskets
            return Answer(
                Support, partial(results.support_sheet, wanted, count, n, session.setting(scope, n, wanted, *wanted))
            )

    def trend(self, items: OneOrMore, every: str | timedelta = "1d") -> Answer[Period]:
        """Its count in each period."""
        return self.trends([items], every)[0]

    def trends(self, itemsets: Iterable[OneOrMore], every: str | timedelta = "1d") -> list[Answer[Period]]:
        """Several, in one reading of the store."""
        wanted, scope = list(map(_itemset, itemsets)), self._scope()
        every_ms = arguments.length_ms(every, "--every")
        with self.session.looking() as session:
            (reader := session.reader).check_timed()
            held = time_range(reader, scope)
            bounds = periods.steps(held, every_ms, self.selection.zone, scope) if held else [0]
            known = [ids for some in wanted if len(ids := ids_of(some, reader.labels)) == len(some)]
            rows = np.full((len(known), max(map(len, known), default=1)), -1, np.int32)
            for row, ids in zip(rows, known, strict=True):
                row[: len(ids)] = ids
            baskets, counts = reader.count_by_period(scope, rows, np.array(bounds))
            columns, n, answers = iter(counts.T), int(baskets.sum()), list[Answer[Period]]()
            for some in wanted:
                column = next(columns) if len(ids_of(some, reader.labels)) == len(some) else 0 * baskets
                whole = results.support_sheet(some, int(column.sum()), n, session.setting(scope, n, some, *some))
                answers.append(Answer(Period, partial(results.trend_sheet, whole, bounds, baskets, column)))
            return answers

    def compare(
        self,
        *,
        against_since: Time | None = None,
        against_until: Time | None = None,
        against_segment: OneOrMore | None = None,
        significance: float = 0.05,
        **given: Unpack[ExactArgs],
    ) -> Answer[Change]:
        """What changed. By default a period is set against the one before, and a segment against all the others."""
        arguments.check_names(given, ExactArgs)
        if not 0 < significance < 1:
            raise InputError(f"--significance must be above 0 and below 1, not {significance}")
        query, zone = arguments.query_of(given), self.selection.zone
        against = Scope(
            arguments.time_of(against_since, "against_since", zone),
            arguments.time_of(against_until, "against_until", zone),
            frozenset(arguments.labels(against_segment)) or None,
        )
        with self.session.looking() as session:
            _, end_ms = time_range(session.reader, Scope()) or (0, now_ms())
            this, other = periods.sides(self._scope(), against, end_ms, over_time=self._is_one_of_many)
            found = compare(
                (session.miner(this), session.miner(other)),
                query,
                significance,
                with_single_items=not query.has_threshold
                and query.shortest > 1
                and not (given.get("min_length") or given.get("length")),
            )
            setting = session.setting(this, found.baskets[0], found.labels, *query.ignore, *query.containing)
            other_setting = session.setting(other, found.baskets[1], ())
            return Answer(Change, partial(results.change_sheet, found, setting, other_setting, significance))

    def recommend(
        self,
        cart: OneOrMore,
        *,
        top: int = 10,
        min_count: int = 3,
        ignore: OneOrMore | None = None,
    ) -> Answer[Suggestion]:
        """From the selection's own rules, then those of every segment, and failing both its best-sellers."""
        arguments.query_of({"top": top or 0, "min_count": min_count or 0})  # which checks them
        items, ignored, scope = arguments.labels(cart), arguments.labels(ignore), self._scope()
        with self.session.looking() as session:
            labels, chain = session.reader.labels, replace(scope, segments=None)
            is_allowed = np.ones(len(labels), np.bool_)
            is_allowed[ids_of((*items, *ignored), labels)] = False
            ids = ids_of([item for item in items if item not in ignored], labels)
            found: list[tuple[str, suggestions.Suggestion]] = []
            scopes = {results.SEGMENT: scope, results.CHAIN: chain} if scope.segments else {results.CHAIN: chain}
            for source, some in scopes.items():
                if len(found) < top:
                    more = suggestions.by_rules(session.miner(some), ids, is_allowed, min_count, top - len(found))
                    is_allowed[ids_of([one.item for one in more], labels)] = False
                    found += [(source, one) for one in more]
            for some in scopes.values():
                found = found or [
                    (results.BEST_SELLERS, one)
                    for one in suggestions.best_sellers(session.miner(some), is_allowed, top)
                ]
            n = session.miner(scope).source.n_baskets
            setting = session.setting(scope, n, [*items, *(one.item for _, one in found)], *items, *ignored)
            sheet = partial(
                results.suggestion_sheet, items, found, n, min_count, setting, by_segment=bool(scope.segments)
            )
            return Answer(Suggestion, sheet)

    def report(self, path: str | os.PathLike[str], **given: Unpack[RuleArgs]) -> None:
        """Write one HTML file that works offline."""
        from fifg_stream.api.report import write_report

        arguments.check_names(given, RuleArgs)
        write_report(self, Path(path), given)

    def _scope(self) -> Scope:
        return self.selection.scope(now_ms())


def _itemset(items: OneOrMore) -> tuple[str, ...]:
    if not (wanted := arguments.labels(items)) or "" in wanted:
        raise InputError("give one item or more, and none blank")
    return tuple(sorted(wanted))
