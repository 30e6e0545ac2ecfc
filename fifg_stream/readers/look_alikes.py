"""Finds labels that may be one label written in two ways, such as "tea" and "Tea"."""

import re
import unicodedata
from collections.abc import Sequence

_MOST_LABELS = 500_000  # a pipe may never stop giving new ones
_QUANTITY_PREFIX = re.compile(r"^\d+ ?[x\u00d7] ")  # as in "2 x tea"


class LookAlikes:
    """Gathers the labels of one column, batch by batch."""

    def __init__(self) -> None:
        self._labels: dict[str, None] = {}
        self._last_list: Sequence[str] = ()
        self._last_length = 0

    def add(self, labels: Sequence[str]) -> None:
        """Take a batch's distinct labels. Batches may share one growing list, of which only the new part is read."""
        if len(self._labels) < _MOST_LABELS:
            start = self._last_length if labels is self._last_list else 0
            self._labels |= dict.fromkeys(labels[start:])
            self._last_list, self._last_length = labels, len(labels)

    def first_pair(self) -> tuple[str, str] | None:
        """Return the first two labels that look alike, if any do."""
        first_by_form: dict[str, str] = {}
        for label in self._labels:
            form = label if label.isascii() and label.isdecimal() else _plain_form(label)
            if form and first_by_form.setdefault(form, label) != label:
                return first_by_form[form], label
        return None


def _plain_form(label: str) -> str:
    return _QUANTITY_PREFIX.sub("", unicodedata.normalize("NFKC", label).casefold().rstrip("."))
