"""What every command prints with: logs and progress on standard error, and plain tables on standard output."""

import csv
import json
import logging
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, Literal, NoReturn

from rich.cells import cell_len

from fifg_stream.errors import BudgetError
from fifg_stream.model.source import offset_and_index
from fifg_stream.model.times import iso_time
from fifg_stream.runtime.progress import Progress, silent
from fifg_stream.text import printable, spreadsheet_text

TABLE_ROWS = 20
_REDRAW_S = 0.1

log = logging.getLogger("fifg_stream")


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(self.format(record)), file=sys.stderr)  # looked up each time: a progress bar replaces it


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        when, level = iso_time(int(1000 * record.created)), record.levelname.lower()
        return json.dumps({"time": when, "level": level, "logger": record.name, "message": record.getMessage()})


LogFormat = Literal["text", "json"]  # of a service
_FORMATTERS: dict[LogFormat | None, logging.Formatter] = {
    None: logging.Formatter(),
    "text": logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"),
    "json": _JsonFormatter(),
}


def start_logging(log_format: LogFormat | None = None) -> None:
    """Send the package's log to standard error. A service gives its format, and otherwise a line is the message."""
    log.handlers = [_LogHandler()]
    log.handlers[0].setFormatter(_FORMATTERS[log_format])
    log.setLevel(logging.INFO)
    logging.getLogger("fifg_stream.runtime.jit").disabled = not sys.stderr.isatty()


def fail(cause: str, exit_code: int, commands: Sequence[str] = ()) -> NoReturn:
    """Print why a command failed as one line on standard error, then a line for each command to try, and exit."""
    lines = [f"fifg: {cause}", *commands]
    if any(isinstance(handler.formatter, _JsonFormatter) for handler in log.handlers):
        log.critical("%s", "\n".join([cause, *commands]))
    else:
        print(*map(printable, lines), sep="\n", file=sys.stderr)
    sys.exit(exit_code)


def raise_refusals(refusals: Sequence[str]) -> None:
    """Raise `BudgetError` if any group was refused. Call this once the other groups' answers are printed."""
    if refusals:
        others = f" (and {len(refusals) - 1:,} more were refused)" if len(refusals) > 1 else ""
        raise BudgetError(refusals[0] + others)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield a `Progress` that draws one line, which is gone afterwards. It draws nothing unless it is on a terminal."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import console, progress

    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[amount]}"),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Starting", total=None, amount="")
        shown_s, shown = 0.0, ""

        def show(stage: str, done: int, total: int | None) -> None:
            nonlocal task, shown_s, shown
            if stage != shown:
                bar.remove_task(task)
                task = bar.add_task(printable(stage), total=total, amount="")
            elif time.monotonic() - shown_s < _REDRAW_S and done != total:
                return
            shown_s, shown = time.monotonic(), stage
            bar.update(task, completed=done, total=total, amount=f"{done / total:.0%}" if total else f"{done:,}")

        yield show


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], align: str) -> None:
    """Print rows in aligned columns. `align` has `<` or `>` for each column.

    Cells are only ever text, so nothing in them acts as markup or as an escape code.
    """
    lines = [[printable(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        paddings = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [
            cell + padding if side == "<" else padding + cell
            for cell, padding, side in zip(line, paddings, align, strict=True)
        ]
        print("  ".join(cells).rstrip())


def csv_header(row_class: type[Any]) -> list[str]:
    """Return the names that `json_fields` gives to the fields of a dataclass."""
    return [field.name.removesuffix("_ms") for field in fields(row_class)]


def print_csv(header: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Print the values of some rows as CSV. Text stays text in a spreadsheet."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        writer.writerow(spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row.values())


def json_fields(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Return a record's fields as JSON shows them: times in ISO 8601, and positions as an offset and an index."""
    shown: dict[str, Any] = {}
    for key, value in pairs:
        if key.endswith("_ms"):
            shown[key.removesuffix("_ms")] = iso_time(value)
        else:
            shown[key] = offset_and_index(value) if key in ("start", "end") and value is not None else value
    return shown
