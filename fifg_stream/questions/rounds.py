"""Mining one store again and again, reading only the baskets that came or left in between."""

import sqlite3
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from itertools import chain
from typing import NamedTuple

from fifg_stream.analysis.queries import RuleQuery, Sort
from fifg_stream.analysis.rules import mine_rules, top_rules
from fifg_stream.errors import BudgetError
from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.mining.incremental import IncrementalMiner
from fifg_stream.mining.miner import mine
from fifg_stream.mining.query import DEFAULT_TOP, Measure, Query, Target
from fifg_stream.model.chunks import ChunkSource
from fifg_stream.model.granule_set import GranuleSet
from fifg_stream.model.selection import Scope, Selection
from fifg_stream.output.result_table import ResultContext, ResultTable
from fifg_stream.questions.notes import refusal_of
from fifg_stream.questions.remarks import setting_of
from fifg_stream.questions.results import itemset_sheet, rule_sheet
from fifg_stream.runtime.progress import Progress, silent
from fifg_stream.store.sqlite.database import transaction
from fifg_stream.store.sqlite.names import names_of
from fifg_stream.store.sqlite.pruning import prunable
from fifg_stream.store.sqlite.reader import Reader

_REFUSALS_SHOWN = 5


@dataclass(frozen=True)
class Job:
    query: Query
    rules: RuleQuery = RuleQuery(Fraction(1, 10))
    selection: Selection = field(default_factory=Selection)
    by_segment: bool = False


class Round(NamedTuple):
    itemsets: ResultTable
    rules: ResultTable | None  # they need exact counts
    refusals: Sequence[str] = ()  # of segments, beside the whole selection


@dataclass(frozen=True)
class _Counted:
    scope: Scope
    newest_granule: int
    stored: int  # all the baskets of the granules that it could draw on, to tell when another process has pruned


class Rounds:
    """To be thrown away after a round that fails. With `once`, nothing is kept for a next one."""

    def __init__(self, db: sqlite3.Connection, job: Job, progress: Progress = silent, *, once: bool = False) -> None:
        self._reader = Reader(db)
        self._job = job
        self._progress = progress
        self._is_exact = job.query.measure is Measure.EXACT
        # Below a strictness of 1, a granule's Gsup is not the sum of its parts'.
        self._tracks = self._is_exact and not once and (job.query.strictness == 1 or not job.selection.slides)
        self._counted: _Counted | None = None
        self._trackers: dict[str | None, IncrementalMiner] = {}  # None is the whole selection
        self._sizes = Counter[str | None]()

    def mine(self, now_ms: int, before_ms: int | None = None) -> dict[str | None, Round]:
        """As if the store were pruned to `before_ms`. Prune it afterwards: what leaves is read, to be subtracted."""
        reader = self._reader
        with transaction(reader.db):
            where = "1" if before_ms is None else f"NOT {prunable(before_ms)}"
            scope, before = replace(self._job.selection.scope(now_ms), where=where), self._segments()
            if not (self._counted and self._caught_up(reader.catch_up(), self._counted, scope)):
                self._trackers = {}
                self._sizes = Counter({None: reader.catch_up().source(scope).n_baskets})
                self._sizes.update(reader.segment_sizes(scope) if self._job.by_segment else {})
            sizes = dict.fromkeys(before, 0) | self._segments()  # one that has emptied is said to be, once
            whole = reader.source(scope, self._sizes[None], with_baskets=self._is_exact)
            shelves = chain(reader.shelves_by_segment(scope, sizes) if sizes else (), [(None, whole)])
            before_ms = before_ms if where != "1" and reader.totals(f"NOT {where}")[1] else None
            rounds, refusals = {}, list[str]()
            for key, source in shelves:
                try:
                    rounds[key] = self._round(key, scope, source, before_ms, refusals if key is None else [])
                except BudgetError as error:  # a share of a tiny segment's baskets can be a single one
                    if key is None:
                        raise
                    self._trackers.pop(key, None)
                    refusals.append(refusal_of(key, error))
            (newest,) = reader.db.execute("SELECT coalesce(max(id), 0) FROM granules").fetchone()
            self._counted = _Counted(scope, newest, reader.totals(where)[0]) if self._tracks else None
            self._trackers = {key: tracker for key, tracker in self._trackers.items() if self._sizes[key]}
            return rounds

    def _segments(self) -> dict[str, int]:
        return {segment: size for segment, size in self._sizes.items() if segment is not None and size}

    def _round(
        self, segment: str | None, scope: Scope, source: ChunkSource, before_ms: int | None, refusals: list[str]
    ) -> Round:
        query, miner = self._job.query, ChunkedMiner(source, self._job.query.strictness, self._progress)
        if self._tracks:
            tracker = self._trackers.setdefault(segment, IncrementalMiner(query))
            result, count = tracker.result(miner), partial(tracker.count, miner)
        else:
            result, count = mine(miner, query), partial(miner.count)
        scope = scope if segment is None else scope.of_segments(segment)
        asked = (*query.ignore, *query.containing)
        setting = setting_of(self._reader, scope, source.n_baskets, result.labels, asked, before_ms)
        itemsets = itemset_sheet(result, replace(setting, notes=[*setting.notes, *refusals[:_REFUSALS_SHOWN]]))
        wanted = self._job.rules
        if not self._is_exact:
            return Round(itemsets, None, refusals)
        if not wanted.consequent:
            return Round(itemsets, rule_sheet(top_rules(result, count, wanted), setting), refusals)
        own = replace(query, top=DEFAULT_TOP, target=Target.ALL, gamma=0)  # the result's itemsets may not hold it
        rules = mine_rules(miner, own, replace(wanted, sort=wanted.sort or Sort.LEVERAGE))
        return Round(
            itemsets, rule_sheet(rules, ResultContext(names=names_of(self._reader.db, rules.source.labels))), refusals
        )

    def _caught_up(self, reader: Reader, counted: _Counted, scope: Scope) -> bool:
        """Tell the trackers what came and left. False if they must start afresh."""
        old, is_old = counted.scope, f"id <= {counted.newest_granule}"
        if (
            reader.totals(f"{is_old} AND {old.where}")[0] != counted.stored
            or reader.totals(f"{is_old} AND {scope.where} AND NOT {old.where}")[1]
        ):
            return False
        came, left = [scope.among(f"NOT {is_old}")], [old.among(f"{is_old} AND NOT {scope.where}")]
        if (old.since_ms, old.until_ms) != (scope.since_ms, scope.until_ms):
            if not (old.since_ms or 0) <= (scope.since_ms or 0) <= (old.until_ms or 0) <= (scope.until_ms or 0):
                return False
            came.append(replace(scope.among(is_old), since_ms=old.until_ms))
            left.append(replace(scope.among(is_old), since_ms=old.since_ms, until_ms=scope.since_ms))
        changed = sum(reader.source(part).n_baskets for part in (*came, *left))
        if changed > self._sizes[None] / max(reader.source(scope, self._sizes[None]).n_chunks, 2):
            return False
        new, gone = self._read(came), self._read(left)
        nothing = replace(GranuleSet.joined([]), labels=reader.labels)
        for key in {*self._trackers, *new, *gone}:
            self._sizes[key] += new.get(key, nothing).n_baskets - gone.get(key, nothing).n_baskets
            if key in self._trackers:
                self._trackers[key].change(new.get(key, nothing), gone.get(key, nothing))
        return True

    def _read(self, scopes: list[Scope]) -> dict[str | None, GranuleSet]:
        parts: dict[str | None, list[GranuleSet]] = {None: list(map(self._reader.read, scopes))}
        for scope in scopes if self._job.by_segment else ():
            for segment, part in self._reader.read_by_segment(scope).items():
                parts.setdefault(segment, []).append(part)
        return {key: GranuleSet.joined(some) for key, some in parts.items()}
