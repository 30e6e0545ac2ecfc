"""The summary of one input that the user is shown: what was read, what was skipped, and what looks like a mistake."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from fifg_stream.errors import InputError
from fifg_stream.model.arrays import Longs
from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.text import counted

BLANK = "blank"  # the reason for skipping a line with nothing on it
_LINES_SHOWN = 3

log = logging.getLogger(__name__)


class ReadReport:
    """What a reader finds in an input besides its baskets: totals, skipped lines, notes and product names."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.unit = "line"  # or "row", for Parquet and frames
        self.baskets = self.items = self._baskets_with_time = 0
        self.names: dict[str, str] = {}  # the name of each product, by its label
        self._skipped = Counter[str]()
        self._first_lines = defaultdict[str, list[int]](list)
        self._notes: dict[str, None] = {}

    def numbered(self, batches: Iterable[Baskets]) -> Iterator[Baskets]:
        """Yield each batch with its baskets numbered on from the earlier ones, and add the batch to the totals."""
        for batch in batches:
            yield batch.numbered_from(self.baskets)
            self.baskets += len(batch)
            self.items += int(batch.offsets[-1])
            self._baskets_with_time += 0 if batch.times_ms is None else int((batch.times_ms != NO_TIME).sum())

    def skip(self, reason: str, lines: Sequence[int] | Longs) -> None:
        """Record that some lines were skipped for a reason. The line numbers must come in rising order."""
        if len(lines):
            self._skipped[reason] += len(lines)
            self._first_lines[reason] += map(int, lines[: _LINES_SHOWN - len(self._first_lines[reason])])

    def note(self, *sentences: str) -> None:
        """Add sentences to the summary. A sentence that is added again is still shown once."""
        self._notes |= dict.fromkeys(sentences)

    def refusal(self, cause: str, line: int | None = None) -> InputError:
        """Return an error that names the input, the line if one is given, and the cause."""
        return InputError(f"{self.name}, {self.unit} {line}: {cause}" if line else f"{self.name}: {cause}")

    def take_names(self) -> dict[str, str]:
        """Return the product names that were found since the last call."""
        names, self.names = self.names, {}
        return names

    def log(self) -> None:
        """Write the summary to the log."""
        log.info("Read %s with %s from %s.", counted(self.baskets, "basket"), counted(self.items, "item"), self.name)
        for reason, count in self._skipped.most_common():
            first = ", ".join(map(str, self._first_lines[reason]))
            log.info(
                "Skipped %s (%s): %s%s",
                counted(count, self.unit),
                reason,
                first,
                ", ..." if count > _LINES_SHOWN else "",
            )
        if 0 < self._baskets_with_time < self.baskets:
            log.info(
                "Only %s of the baskets have a time, so they cannot be selected by time.",
                f"{self._baskets_with_time:,}",
            )
        for note in self._notes:
            log.info("%s", note)
