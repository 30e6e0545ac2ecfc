"""Watches what a feed's records come to, for signs that an option is wrong or missing. Each sign is said once."""

from collections.abc import Collection, Iterator

import numpy as np

from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import ACTION
from fifg_stream.model.receipts import Action
from fifg_stream.parsing.settings import FieldPaths
from fifg_stream.records.paths import from_json_text
from fifg_stream.text import counted, quoted

_ENOUGH_ENTRIES = 20  # before the input ends, fewer than this may be alike by chance
_FEWEST_BASKETS = 3  # and at its end, fewer than this


class FeedHints:
    """What a reader has seen so far, and the warnings that follow from it."""

    def __init__(self, paths: FieldPaths) -> None:
        self._paths = paths
        self._found: set[str] = set()
        self._n_entries = self._n_passed = self._n_sales = self._n_lone_items = 0
        self._first_passed = ""  # why the first entry that was passed over was
        self._has_pairs = paths.lines  # whether some basket has two items, as one that is made of lines may
        self._list_in_text = ""  # an item that looks like a whole list
        self._said: set[str] = set()

    def observe(self, entries: Baskets, found: Collection[str], first_passed: str) -> None:
        """Take note of a batch's entries, the paths that its records had, and why its first PASS was passed over."""
        self._found.update(found)
        self._first_passed = self._first_passed or first_passed
        actions = entries.numbers(ACTION) if ACTION in entries.columns else np.zeros(0, np.int64)
        self._n_entries += len(entries)
        self._n_passed += int((actions == Action.PASS).sum())
        self._n_sales += len(entries) - int((actions >= Action.VOID).sum())
        if not self._has_pairs:
            self._has_pairs = bool((np.diff(entries.offsets) > 1).any())
            self._n_lone_items += len(entries.items.ids)
            for item in entries.items.ids[:_ENOUGH_ENTRIES].tolist():
                if type(from_json_text(entries.items.names[item])) is list:
                    self._list_in_text = entries.items.names[item]

    def warnings(self, *, at_end: bool) -> list[str]:
        """Return the warnings that are due and have not been given. At the input's end, less evidence is enough."""
        new = {subject: text for subject, text in self._due(at_end) if subject not in self._said}
        self._said.update(new)
        return list(new.values())

    def _due(self, at_end: bool) -> Iterator[tuple[str, str]]:
        """Yield each warning that holds now, after a name by which it is said only once."""
        paths = self._paths
        has_enough = self._n_entries >= (1 if at_end else _ENOUGH_ENTRIES)
        if has_enough and self._n_passed == self._n_entries:
            so_far = counted(self._n_entries, "record")
            yield (
                "passed",
                f"Every record so far was passed over ({so_far}). The reason for the first: {self._first_passed}.",
            )
        if not self._n_sales:
            return
        # A record need not have any of these paths, so a mistake in one would otherwise pass unseen.
        optional = [(f"{name}-field", path) for name, path in sorted(paths.columns.items())]
        optional += [(flag, condition.path) for flag, condition in paths.conditions if has_enough]
        for flag, path in optional:
            if path not in self._found:
                yield f"{flag} {path}", f"No record so far has {path!r}: check --{flag}."
        if not paths.envelope and (paths.items or "").removeprefix("payload.").startswith("after."):
            yield "envelope", "If these are Debezium's events, pass --envelope debezium, or each update counts again."
        if self._has_pairs:
            return
        if self._list_in_text:
            item = quoted(self._list_in_text[:40])
            yield (
                "lone",
                f"An item is a JSON list in text, as in {item}. To read it as a list, name it in --items-field.",
            )
        elif self._n_lone_items >= (_FEWEST_BASKETS if at_end else _ENOUGH_ENTRIES):
            advice = "If each record is one line of a receipt, pass --lines and --id-field."
            yield "lone", f"No basket so far has more than one item, so nothing sells together. {advice}"
