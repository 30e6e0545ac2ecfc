"""Tries other options on an input's first rows, and writes those that work as commands."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from fifg_stream.errors import InputError, OptionsNeeded
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import TIME
from fifg_stream.model.conflicts import OnConflict
from fifg_stream.model.receipts import sold
from fifg_stream.parsing.settings import DATE_ORDERS
from fifg_stream.readers.read_report import ReadReport, Unclear
from fifg_stream.readers.settings import CHARACTER_NAMES, DAY_KEY, ReadSettings
from fifg_stream.readers.suggestions.guesses import guesses
from fifg_stream.readers.tables.blocks import Block
from fifg_stream.readers.tables.plan import Head, Plan
from fifg_stream.readers.tables.rows import read_table
from fifg_stream.readers.tables.text_rows import block_of_rows, count_before_footer

# Gives the start of the input, as it is read with some settings: a table's head, or the first batches of baskets.
OpenSample = Callable[[ReadSettings, ReadReport], Head | Iterator[Baskets]]

_MOST_COMMANDS = 3
_MOST_STEPS = 5  # as for a sheet, its columns, the till in its key, the order of its dates, and the day in its key
_MOST_TRIALS = 40
_NAMES_OF_CHARACTERS = {character: name for name, character in reversed(CHARACTER_NAMES.items())}


def with_suggestions(error: Unclear, settings: ReadSettings, open_sample: OpenSample, path: str | None) -> InputError:
    """Return the error with the options that work: as commands for the file at a path, or else as Python's keywords."""
    trials = _Trials(open_sample)
    working = trials.that_lift(error, settings, _MOST_STEPS)
    lines = [_as_keywords(found) if path is None else _as_command(path, found) for found in working]
    lines = [line for line in dict.fromkeys(lines) if line.isprintable()][:_MOST_COMMANDS]
    if not lines and trials.first_failure and error.advice:
        guess, failure = trials.first_failure
        return OptionsNeeded(f"{error}. With {shlex.join(_arguments(guess))}, it is refused:{failure.lstrip(',:')}")
    if not lines:
        return OptionsNeeded(f"{error}. {error.advice}" if error.advice else str(error))
    ending = "This works on its first rows" if len(lines) == 1 else "These work on its first rows, the likeliest first"
    return OptionsNeeded(f"{error}. {ending}:", lines)


@dataclass
class _HeadTable:
    """A head as a whole `Table`."""

    head: Head
    report: ReadReport

    def blocks(self, plan: Plan) -> Iterator[Block]:
        """Yield the head's rows from `plan.first_line` on."""
        rows = list(map(list, self.head.body(plan.first_line)))
        lines = self.head.lines[len(self.head.lines) - len(rows) :]
        n_rows = count_before_footer(rows, lines, plan)
        yield block_of_rows(rows[:n_rows], lines[:n_rows], plan, self.report)


class _Trials:
    """Reads one input's sample again and again."""

    def __init__(self, open_sample: OpenSample) -> None:
        self._open_sample = open_sample
        self._tried: list[ReadSettings] = []
        self.first_failure: tuple[ReadSettings, str] | None = None  # the likeliest guess that met bad data, and why

    def that_lift(self, error: Unclear, settings: ReadSettings, steps: int) -> list[ReadSettings]:
        """Return those of a refusal's fixes that work, or else those of the first kind of guess that has any."""
        for group in [error.fixes] if error.fixes else self._guesses(settings):
            working = []
            for guess in group:
                tries = (self._from(form, steps, is_guess=not error.fixes) for form in _simpler_forms(guess, settings))
                working += next(filter(None, tries), [])
            if working:
                return working
        return []

    def _guesses(self, settings: ReadSettings) -> Iterable[list[ReadSettings]]:
        try:
            head = self._open_sample(settings, ReadReport(""))
        except InputError:
            return []
        return guesses(head, settings) if isinstance(head, Head) else []

    def _from(self, settings: ReadSettings, steps: int, *, is_guess: bool) -> list[ReadSettings]:
        """Return the settings if they work. If they meet another refusal, return those that lift it."""
        if settings in self._tried or len(self._tried) == _MOST_TRIALS:
            return []
        self._tried.append(settings)
        report, sample = ReadReport(""), None
        try:
            sample = self._open_sample(settings, report)
            return [settings] if _makes_sense(sample, settings, report) else []
        except Unclear as error:
            if steps == 1 or (is_guess and not error.fixes):
                return []
            working = self.that_lift(error, settings, steps - 1)
            asks_for_order = any(fix.clock.format in DATE_ORDERS and fix.clock != settings.clock for fix in error.fixes)
            if asks_for_order and isinstance(sample, Head) and not sample.is_whole:  # later rows may well settle it
                return [replace(found, clock=settings.clock) for found in working]
            return working
        except InputError as error:
            self.first_failure = self.first_failure or (settings, str(error))
            return []


def _simpler_forms(guess: ReadSettings, given: ReadSettings) -> Iterator[ReadSettings]:
    """Yield a guess, and then the same without a guessed field of times, since records allow few forms of them."""
    yield guess
    if TIME in guess.fields.columns and TIME not in given.fields.columns:
        paths = {role: path for role, path in guess.fields.columns.items() if role != TIME}
        yield replace(guess, fields=replace(guess.fields, columns=paths))


def _makes_sense(sample: Head | Iterator[Baskets], settings: ReadSettings, report: ReadReport) -> bool:
    """Read the sample, and return whether some basket has several items and most rows were used."""
    if isinstance(sample, Head):
        as_text = replace(sample, list_columns=frozenset())  # the head has its lists as JSON
        batches = list(report.numbered(read_table(_HeadTable(as_text, report), settings, report)))
        n_rows = len(sample.rows)
    else:
        batches = list(islice(filter(None, sample), 1))
        n_rows = 2 * sum(map(len, batches))
    # Records that are lines become baskets only in the store, and were guessed from a key that repeats.
    has_pair = settings.fields.lines or any((np.diff(sold(batch).offsets) > 1).any() for batch in batches)
    return has_pair and 2 * sum(lines.count for lines in report.left_out.values()) < n_rows


def _options(settings: ReadSettings) -> list[tuple[str, str]]:
    """Return every option of reading, as its flag without the dashes, and its value as it is typed."""
    options = [
        *replace(settings, fields=replace(settings.fields, lines=False)).as_options,
        ("name-column", settings.columns.name),
    ]
    if settings.on_conflict is not OnConflict.REFUSE:
        options.append(("on-conflict", settings.on_conflict))
    options.sort(
        key=lambda option: (option[0] != "basket-column", not option[0].endswith("-column"), option[1] == DAY_KEY)
    )
    return [(flag, _NAMES_OF_CHARACTERS.get(str(value), str(value))) for flag, value in options if value is not None]


def _arguments(settings: ReadSettings) -> list[str]:
    words = [word for flag, value in _options(settings) for word in (f"--{flag}", value)]
    return [*words, "--lines"] if settings.fields.lines else words


def _as_command(path: str, settings: ReadSettings) -> str:
    file = f"./{path}" if path.startswith("-") and path != "-" else path
    return shlex.join(["fifg", "run", file, *_arguments(settings)])


def _as_keywords(settings: ReadSettings) -> str:
    values: dict[str, list[str]] = {}
    for flag, value in _options(settings):
        values.setdefault(flag.replace("-", "_"), []).append(value)
    keywords = {keyword: given[0] if len(given) == 1 else given for keyword, given in values.items()}
    return ", ".join(f"{keyword}={value!r}" for keyword, value in keywords.items())
