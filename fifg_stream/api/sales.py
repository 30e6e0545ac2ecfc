"""A store, or a selection of its baskets, with a method for each question."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta, tzinfo
from functools import partial
from pathlib import Path
from typing import Any, Self, Unpack

from fifg_stream.analysis.suggestions import Suggestion
from fifg_stream.api.answers import Answer, Itemsets
from fifg_stream.consumers.embedded import EmbeddedPipeline
from fifg_stream.consumers.removal import Removed, remove_files
from fifg_stream.errors import InputError
from fifg_stream.granulation.granule import Granule
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.model.columns import SEGMENT
from fifg_stream.options.declaration import OneOrMore, checked_keywords
from fifg_stream.options.loading import LoadOptions, granule_settings_of, read_settings_of
from fifg_stream.options.mining import CompareOptions, ItemsetOptions, RecommendOptions, RuleOptions
from fifg_stream.options.selection import SelectionOptions, selection_request_of
from fifg_stream.questions.compare import Change, ask_compare
from fifg_stream.questions.itemsets import ask_itemsets
from fifg_stream.questions.recommend import ask_recommend
from fifg_stream.questions.rules import Rule, ask_rules
from fifg_stream.questions.scope import Scope
from fifg_stream.questions.support import Period, Support, ask_support, ask_trends
from fifg_stream.readers.files import find_inputs
from fifg_stream.runtime.clock import now_ms
from fifg_stream.store.sqlite.database import Database, store_errors
from fifg_stream.store.sqlite.files import FileRow, file_rows


class Sales:
    """Some baskets that questions can be asked about. Get one from `open` or `load`.

    Each question sees the store as it is at that moment, even while a worker writes to it.
    """

    def __init__(self, db: Database, scope_now: Callable[[], Scope]) -> None:
        self._db = db
        self._scope = scope_now  # a function, because a period may move with the clock

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store, for this object and for every selection of the same store."""
        self._scope().view.store.close()

    def add(self, data: Any, **options: Unpack[LoadOptions]) -> Self:
        """Add lists, dicts, a frame, or the file at a path. A file, or a receipt with an id, counts only once."""
        reading = read_settings_of(checked_keywords(options, LoadOptions))
        with self._writing():
            pipeline = EmbeddedPipeline(self._db, granule_settings_of(options))
            if isinstance(data, str | os.PathLike):
                pipeline.add_inputs(find_inputs([Path(data)]), reading)
            else:
                pipeline.add_objects(data, reading)
        return self

    def add_granules(self, granules: Iterable[Granule]) -> Self:
        """Add granules in the order that a `Granulator` gave them. One that is stored already is passed over."""
        with self._writing():
            pipeline = EmbeddedPipeline(self._db, GranuleSettings())
            pipeline.add_granules(granules)
        return self

    def files(self) -> list[FileRow]:
        """Return a row for each file that the store holds, and for each time that Python's data was added to it."""
        with self._scope().snapshot():
            return list(file_rows(self._db).values())

    def remove(self, file: str | os.PathLike[str]) -> Removed:
        """Take out the baskets of a file, which is given by its path, or by its name or id from `files`."""
        with self._writing():
            return remove_files(self._db, [os.fspath(file)])

    def select(self, **options: Unpack[SelectionOptions]) -> Sales:
        """Return just some of the store's baskets. The new selection replaces any earlier one."""
        request = selection_request_of(checked_keywords(options, SelectionOptions))
        view = self._scope().view
        return Sales(self._db, lambda: Scope(view, request.at(now_ms()), request.zone))

    def by_segment(self) -> Iterator[tuple[str, Sales]]:
        """Yield each segment's name and its baskets, in text order.

        Ask about each segment before you take the next, and they will all share one pass over the store.
        """
        for group, scope in self._scope().groups(SEGMENT):
            yield group, Sales(self._db, partial(replace, scope))

    def itemsets(self, **options: Unpack[ItemsetOptions]) -> Itemsets:
        """Return the sets of items that sell together most, or all those that meet a threshold."""
        return Itemsets(ask_itemsets(self._scope(), checked_keywords(options, ItemsetOptions)), self._zone)

    def rules(self, **options: Unpack[RuleOptions]) -> Answer[Rule]:
        """Return association rules, which say how often a basket that has some items has certain others too."""
        return Answer(Rule, ask_rules(self._scope(), checked_keywords(options, RuleOptions)), self._zone)

    def support(self, items: OneOrMore) -> Answer[Support]:
        """Return one row that has the exact count of any itemset, frequent or not."""
        return Answer(Support, ask_support(self._scope(), items), self._zone)

    def trend(self, items: OneOrMore, every: str | timedelta = "1d") -> Answer[Period]:
        """Return an itemset's count in each period of a given length."""
        return self.trends([items], every)[0]

    def trends(self, itemsets: Iterable[OneOrMore], every: str | timedelta = "1d") -> list[Answer[Period]]:
        """Return the trend of each of several itemsets, from one reading of the store."""
        return [Answer(Period, table, self._zone) for table in ask_trends(self._scope(), itemsets, every)]

    def compare(self, **options: Unpack[CompareOptions]) -> Answer[Change]:
        """Return what changed. By default a period is set against the one before, and a segment against the others."""
        return Answer(Change, ask_compare(self._scope(), checked_keywords(options, CompareOptions)), self._zone)

    def recommend(self, cart: OneOrMore, **options: Unpack[RecommendOptions]) -> Answer[Suggestion]:
        """Return items to offer with a cart, each with the rule behind it, or best-sellers if no rule applies."""
        return Answer(
            Suggestion, ask_recommend(self._scope(), cart, checked_keywords(options, RecommendOptions)), self._zone
        )

    def report(self, path: str | os.PathLike[str], **options: Unpack[RuleOptions]) -> None:
        """Write a report as one HTML file that works offline."""
        from fifg_stream.questions.report import write_report  # only this needs Jinja2, which is slow to load

        write_report(self._scope(), Path(path), checked_keywords(options, RuleOptions))

    @property
    def _zone(self) -> tzinfo:
        return self._scope().zone

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if not self._db.can_write:
            raise InputError(f"{self._db.path} is open for reading: pass write=True to change it")
        with store_errors(self._db.path):
            yield
