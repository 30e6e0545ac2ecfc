"""The summary of one input that the user is shown: what was read, what was skipped, and what looks like a mistake."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from fifg_stream.errors import InputError
from fifg_stream.model.arrays import Longs
from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.model.columns import ACTION, SEGMENT
from fifg_stream.model.receipts import Action, sold
from fifg_stream.readers.look_alikes import LookAlikes
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.text import counted

# The reasons for skipping a line that could not have been a sale.
BLANK = "blank"
COMMENT = "a comment"
HEADER = "the header"
HEADER_AGAIN = "the header again"
TITLE = "above the header"
_LINES_SHOWN = 3

log = logging.getLogger(__name__)


class Unclear(InputError):
    """A refusal that other options may lift. `suggestions/` tries them, and offers those that work.

    `fixes` has the settings to try, the likeliest first. If it is empty, they are guessed from the input's first rows.
    """

    fixes: Sequence[ReadSettings] = ()
    advice = ""  # what the message ends with if no options work


class LineTally:
    """A count of some lines of an input, with the numbers of the first few."""

    def __init__(self) -> None:
        self.count = 0
        self._first: list[int] = []

    def add(self, lines: Sequence[int] | Longs) -> None:
        """Count more lines. Their numbers must come in rising order."""
        self.count += len(lines)
        self._first += map(int, lines[: _LINES_SHOWN - len(self._first)])

    def __str__(self) -> str:
        return ", ".join(map(str, self._first)) + (", ..." if self.count > _LINES_SHOWN else "")


class ReadReport:
    """What a reader finds in an input besides its baskets: totals, skipped lines, notes and product names."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.unit = "line"  # or "row", for workbooks, Parquet and frames
        # Gives the file that has a line and the line's number there, which differ where the input is a folder.
        self.locate: Callable[[int], tuple[str, int]] = lambda line: (name, line)
        self.entries = 0  # all that the reader gave, including receipts that sold nothing
        self.baskets = self.items = self._baskets_with_time = 0  # only what was sold
        self.returns = LineTally()  # a table's rows that have a quantity of zero or less
        self.cancelled = 0  # the items that were sold, and then returned on the same receipt
        self.names: dict[str, str] = {}  # the name of each product, by its label
        self._has_lines = False  # whether the entries are lines of receipts, which only the store makes into baskets
        self._skipped = defaultdict[str, LineTally](LineTally)
        self._notes: dict[str, None] = {}
        self._look_alikes = [LookAlikes(), LookAlikes()]  # among the items, and among the segments

    def numbered(self, batches: Iterable[Baskets]) -> Iterator[Baskets]:
        """Yield each batch with its entries numbered on from the earlier ones, and add what it sold to the totals.

        Raise `InputError` at the end if there were rows, and every one of them was skipped.
        """
        for batch in batches:
            yield batch.numbered_from(self.entries)
            baskets = sold(batch)
            self.entries += len(batch)
            self._has_lines |= Action.LINE in batch.numbers(ACTION)
            self.baskets += len(baskets)
            self.items += int(baskets.offsets[-1])
            self._baskets_with_time += 0 if baskets.times_ms is None else int((baskets.times_ms != NO_TIME).sum())
            for look_alikes, column in zip(self._look_alikes, (batch.items, batch.labels(SEGMENT)), strict=True):
                look_alikes.add(column.names)
        if self.left_out and not (self.entries or self.returns.count):
            reasons = "; ".join(f"{reason}: {lines}" for reason, lines in self.left_out.items())
            raise self.unclear(f"every {self.unit} was skipped ({reasons})")

    @property
    def left_out(self) -> dict[str, LineTally]:
        """The skipped lines that might have been sales, by the reason."""
        harmless = (BLANK, COMMENT, HEADER, HEADER_AGAIN, TITLE)
        return {reason: lines for reason, lines in self._skipped.items() if reason not in harmless}

    def skip(self, reason: str, lines: Sequence[int] | Longs) -> None:
        """Record that some lines were skipped for a reason. The line numbers must come in rising order."""
        if len(lines):
            self._skipped[reason].add(lines)

    def note(self, *sentences: str) -> None:
        """Add sentences to the summary. A sentence that is added again is still shown once."""
        self._notes |= dict.fromkeys(sentences)

    def refusal(self, cause: str, line: int | None = None) -> InputError:
        """Return an error that names the input, the line if one is given, and the cause."""
        if not line:
            return InputError(f"{self.name}: {cause}")
        name, line = self.locate(line)
        return InputError(f"{name}, {self.unit} {line}: {cause}")

    def unclear(self, cause: str, *fixes: ReadSettings, line: int | None = None) -> Unclear:
        """Return a refusal that other options may lift."""
        error = Unclear(*self.refusal(cause, line).args)
        error.fixes = fixes
        return error

    def take_names(self) -> dict[str, str]:
        """Return the product names that were found since the last call."""
        names, self.names = self.names, {}
        return names

    def log(self) -> None:
        """Write the summary to the log."""
        baskets = counted(self.baskets, "receipt line" if self._has_lines else "basket")
        log.info("Read %s with %s from %s.", baskets, counted(self.items, "item"), self.name)
        if self.returns.count:
            returns = counted(self.returns.count, self.unit)
            log.info("Found %s with a return (a quantity of zero or less): %s", returns, self.returns)
            log.info("Returns cancelled %s sold on the same receipt.", counted(self.cancelled, "item"))
        for reason, lines in sorted(self._skipped.items(), key=lambda skipped: -skipped[1].count):
            log.info("Skipped %s (%s): %s", counted(lines.count, self.unit), reason, lines)
        if 0 < self._baskets_with_time < self.baskets:
            untimed = counted(self.baskets - self._baskets_with_time, "basket")
            log.info("Questions about a period will leave out the %s with no time.", untimed)
        for note in self._notes:
            log.info("%s", note)
        for pair in filter(None, map(LookAlikes.first_pair, self._look_alikes)):
            log.info("Labels that look alike, such as %a and %a, are counted apart.", *pair)
