"""What a question is about: a store, and a selection of its baskets."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from fractions import Fraction

from fifg_stream.errors import BudgetError, InputError
from fifg_stream.mining.chunks import ChunkedMiner, Executor
from fifg_stream.model.chunks import ChunkSource
from fifg_stream.model.selection import Selection
from fifg_stream.output.result_table import ResultContext
from fifg_stream.questions.notes import store_notes, with_advice
from fifg_stream.runtime.progress import Progress, silent
from fifg_stream.store.interface import Snapshot, Store

_MINERS_KEPT = 3


@dataclass
class StoreView:
    """A store, with how it is to be mined and what has been read from it. Many scopes can share one."""

    store: Store
    progress: Progress = silent
    names: Mapping[str, str] = field(default_factory=dict)  # of products, to show in place of those in the store
    executor: Executor = map
    # The latest miners, oldest first. Each keeps its baskets in memory if they fit. A key begins with a version.
    miners: dict[tuple[Hashable, ...], ChunkedMiner] = field(default_factory=dict)


@dataclass(frozen=True)
class Scope:
    """A selection of one store's baskets. Every question is asked of a scope."""

    view: StoreView
    selection: Selection = field(default_factory=Selection)
    zone: tzinfo = UTC  # of times that name no zone, and of a trend's days
    group: str | None = None  # its label, if the scope is one of several groups that each get an answer
    prepared: tuple[Hashable, ChunkSource] | None = None  # its baskets at one version of the store, if already found

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        """Hold one unchanging view of the store for the block. Blocks may be nested, and then share the view."""
        with with_advice(), self.view.store.snapshot() as snapshot:
            yield snapshot

    def reselected(self, selection: Selection) -> Scope:
        """Return the scope of another selection from the same store."""
        return self if selection == self.selection else Scope(self.view, selection, self.zone)

    def miner(self, strictness: Fraction = Fraction(1), *, with_baskets: bool = True) -> ChunkedMiner:
        """Return a miner over the selected baskets. A recent one is reused if the store has not changed since."""
        view = self.view
        with self.snapshot() as snapshot:
            key = (snapshot.version, self.selection, strictness, with_baskets)
            miner = view.miners.get(key) or ChunkedMiner(
                self._source(snapshot, with_baskets), strictness, view.progress, view.executor
            )
        others = [(old, kept) for old, kept in view.miners.items() if old != key and old[0] == key[0]]
        view.miners = dict([*others, (key, miner)][-_MINERS_KEPT:])
        return miner

    def context(self, n_baskets: int, labels: Sequence[str], asked: Iterable[str] = ()) -> ResultContext:
        """Return the context of an answer. `labels` are the items in the answer, and `asked` those in the question."""
        with self.snapshot() as snapshot:
            names = snapshot.names_of(labels)
            names |= {label: self.view.names[label] for label in labels if label in self.view.names}
            return ResultContext(self.selection, store_notes(snapshot, self.selection, n_baskets, asked), names)

    def groups(self, column: str, sizes: Mapping[str, int] | None = None) -> Iterator[tuple[str, Scope]]:
        """Yield each label of a basket column with its scope, in text order. Asked in turn, they share one reading.

        A caller that knows the number of baskets in each group gives `sizes`, which spares counting them.
        """
        with self.snapshot() as snapshot:
            if self.selection.is_timed:
                check_timed(snapshot)
            version = snapshot.version
            sizes = dict(sorted((snapshot.group_sizes(self.selection, column) if sizes is None else sizes).items()))
            sources = snapshot.group_sources(self.selection, column, sizes)
        for group in sizes:
            with self.snapshot() as snapshot:
                prepared = (version, next(sources)) if snapshot.version == version else None
            yield group, replace(self, selection=self.selection.only(column, group), group=group, prepared=prepared)

    def _source(self, snapshot: Snapshot, with_baskets: bool) -> ChunkSource:
        if self.prepared and self.prepared[0] == snapshot.version:
            return self.prepared[1]
        self.view.progress("Reading the store", 0, None)
        if self.selection.is_timed:
            check_timed(snapshot)
        return snapshot.chunk_source(self.selection, with_baskets=with_baskets)


def ask_each_group[Value](
    scope: Scope,
    column: str,
    ask: Callable[[Scope], Value],
    *,
    skip: Collection[str] = (),
    sizes: Mapping[str, int] | None = None,
) -> tuple[dict[str | None, Value], list[str]]:
    """Return the answer for each group of a column, and a sentence for each group whose answer passed the budget.

    One group's refusal does not stop the others, because a share of a tiny group can be a single basket.
    """
    answers: dict[str | None, Value] = {}
    refusals = []
    with scope.snapshot():
        for group, group_scope in scope.groups(column, sizes):
            try:
                if group not in skip:
                    answers[group] = ask(group_scope)
            except BudgetError as error:
                refusals.append(f"there is no answer for the {column} {group!r}: {error}")
    return answers, refusals


def check_timed(snapshot: Snapshot) -> None:
    """Raise `InputError` if the store has baskets and none of them has a time."""
    timeless = snapshot.timeless_baskets()
    if timeless and not snapshot.time_range(Selection()):
        raise InputError(
            f"{timeless:,} of the baskets have no time, so they cannot be chosen by it: "
            "they were added with none, as from a file with no --time-column. `fifg remove` takes a file out"
        )
