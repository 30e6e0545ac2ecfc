"""What a reader finds in an input besides its baskets."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence

from fifg_stream.errors import InputError
from fifg_stream.model.arrays import Longs
from fifg_stream.text import counted

BLANK = "blank"
NO_SALE = "a quantity of zero or less"
_LINES_SHOWN = 3

log = logging.getLogger(__name__)


class ReadReport:
    def __init__(self, name: str) -> None:
        self.name = name
        self.unit = "line"  # Parquet has rows
        self.baskets = self.items = 0
        self.names: dict[str, str] = {}  # of products, by label
        self._skipped = Counter[str]()
        self._first_lines = defaultdict[str, list[int]](list)
        self._notes: dict[str, None] = {}

    def skip(self, reason: str, lines: Sequence[int] | Longs) -> None:
        """Lines come in rising order."""
        if len(lines):
            self._skipped[reason] += len(lines)
            self._first_lines[reason] += map(int, lines[: _LINES_SHOWN - len(self._first_lines[reason])])

    def note(self, sentence: str) -> None:
        self._notes[sentence] = None

    def refusal(self, cause: str, line: int | None = None) -> InputError:
        return InputError(f"{self.name}{f', {self.unit} {line}' if line else ''}: {cause}")

    def take_names(self) -> dict[str, str]:
        """Those met since the last call."""
        names, self.names = self.names, {}
        return names

    def log(self) -> None:
        log.info("Read %s with %s from %s.", counted(self.baskets, "basket"), counted(self.items, "item"), self.name)
        for reason, count in self._skipped.most_common():
            first = ", ".join(map(str, self._first_lines[reason])) + ", ..." * (count > _LINES_SHOWN)
            log.info("Skipped %s (%s): %s", counted(count, self.unit), reason, first)
        for note in self._notes:
            log.info("%s", note)
