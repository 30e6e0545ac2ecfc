"""The worker's rounds: the same questions again and again, reading only the baskets that came or left in between."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from fifg_stream.analysis.queries import Sort
from fifg_stream.analysis.rules import top_rules
from fifg_stream.mining.incremental import IncrementalMiner
from fifg_stream.mining.query import DEFAULT_TOP, Measure, Target
from fifg_stream.model.selection import Selection
from fifg_stream.options.mining import query_of, rule_query_of
from fifg_stream.options.selection import SelectionRequest
from fifg_stream.output.result_table import ResultTable
from fifg_stream.questions.itemsets import FoundItemsets, ask_itemsets
from fifg_stream.questions.rules import find_rules, rule_table
from fifg_stream.questions.scope import Scope, StoreView, ask_each_group, check_timed
from fifg_stream.runtime.progress import Progress, silent
from fifg_stream.store.interface import Snapshot, Store

_REFUSALS_SHOWN = 5


@dataclass(frozen=True)
class Job:
    """What a worker is asked to mine in every round."""

    options: Mapping[str, Any]  # `ItemsetOptions` and `RuleFilterOptions`
    selection: SelectionRequest = field(default_factory=SelectionRequest)
    by: str | None = None  # a basket column, each of whose groups also gets an answer


class Round(NamedTuple):
    """One round's answer for the whole selection, or for one group."""

    itemsets: ResultTable
    rules: ResultTable | None  # None under a fuzzy measure
    refusals: Sequence[str] = ()  # for the whole selection, why any group has no answer


class Rounds:
    """Answers one job again and again, by following the store's change log. Throw it away after a round that fails.

    Its dictionaries are keyed by group, and None stands for the whole selection. With `once`, it keeps nothing for a
    later round.
    """

    def __init__(self, store: Store, job: Job, progress: Progress = silent, *, once: bool = False) -> None:
        self._store = store
        self._job = job
        self._progress = progress
        self._query, self._rule_query = query_of(job.options), rule_query_of(job.options)
        self._is_exact = self._query.measure is Measure.EXACT
        # A sliding period cuts granules, and below a strictness of 1 a granule's Gsup is not the sum of its parts'.
        is_additive = self._query.strictness == 1 or job.selection.sliding_ms is None
        self._is_incremental = self._is_exact and is_additive and not once
        self._bookmark: object = None
        self._miners: dict[str | None, IncrementalMiner] = {}
        self._sizes = Counter[str | None]()  # the number of baskets

    def mine(self, now_ms: int, before_ms: int | None = None) -> dict[str | None, Round]:
        """Return the answers at a given time, as if the store were pruned up to `before_ms`.

        Prune the store only afterwards, because the baskets that leave must be read to be subtracted.
        """
        selection = replace(self._job.selection.at(now_ms), as_if_pruned_ms=before_ms)
        scope = Scope(StoreView(self._store, self._progress), selection)
        with scope.snapshot() as snapshot:
            if selection.is_timed:
                check_timed(snapshot)
            earlier_groups = self._group_sizes()
            if not self._follow_changes(snapshot, selection):
                self._start_afresh(snapshot, selection)
            rounds: dict[str | None, Round] = {}
            refusals: list[str] = []
            if self._job.by:
                sizes = dict.fromkeys(earlier_groups, 0) | self._group_sizes()  # an emptied group gets one last answer
                rounds, refusals = ask_each_group(scope, self._job.by, self._answer, sizes=sizes)
            source = snapshot.chunk_source(selection, self._sizes[None], with_baskets=self._is_exact)
            rounds[None] = self._answer(replace(scope, prepared=(snapshot.version, source)), refusals)
            self._bookmark = snapshot.bookmark(selection) if self._is_incremental else None
        return rounds

    def _follow_changes(self, snapshot: Snapshot, selection: Selection) -> bool:
        """Tell the miners what came and left since the last round. Return False if they must start afresh."""
        if self._bookmark is None:
            return False
        changes = snapshot.changes_since(self._bookmark, selection, self._job.by, most_baskets=self._sizes[None] // 2)
        if changes is None:
            return False
        for group, (came, left) in changes.items():
            self._sizes[group] += came.n_baskets - left.n_baskets
            if group in self._miners:
                self._miners[group].change(came, left)
        return True

    def _start_afresh(self, snapshot: Snapshot, selection: Selection) -> None:
        self._miners = {}
        self._sizes = Counter({None: snapshot.chunk_source(selection).n_baskets})
        if self._job.by:
            self._sizes.update(snapshot.group_sizes(selection, self._job.by))

    def _group_sizes(self) -> dict[str, int]:
        return {group: size for group, size in self._sizes.items() if group is not None and size}

    def _answer(self, scope: Scope, refusals: Sequence[str] = ()) -> Round:
        scope.view.miners.clear()  # no group is asked about twice, so the last one's baskets can leave memory
        # The miner is put back only at the end, so one that fails part of the way is not used again.
        miner = self._miners.pop(scope.group, IncrementalMiner(self._query)) if self._is_incremental else None
        found = ask_itemsets(scope, self._job.options, miner)
        with scope.snapshot():
            rules = self._rules(scope, found, miner) if self._is_exact else None
        if miner and self._sizes[scope.group]:
            self._miners[scope.group] = miner
        context = replace(found.context, notes=[*found.context.notes, *refusals[:_REFUSALS_SHOWN]])
        return Round(replace(found, context=context).table, rules, refusals)

    def _rules(self, scope: Scope, found: FoundItemsets, incremental: IncrementalMiner | None) -> ResultTable:
        """Return the top rules among the itemsets found. Rules for a given consequent need a search of their own."""
        wanted = self._rule_query
        if wanted.consequent:
            query = replace(self._query, top=DEFAULT_TOP, target=Target.ALL, gamma=0)
            return find_rules(scope, query, replace(wanted, sort=wanted.sort or Sort.LEVERAGE))
        miner = scope.miner(self._query.strictness)
        count = partial(incremental.count, miner) if incremental else miner.count
        return rule_table(top_rules(found.result, count, wanted), found.context)
