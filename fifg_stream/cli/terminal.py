"""Logs and progress, on standard error."""

import json
import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum

from fifg_stream.errors import BudgetError
from fifg_stream.model.times import iso_time
from fifg_stream.runtime.progress import Progress, silent
from fifg_stream.text import printable

_REDRAW_S = 0.1

log = logging.getLogger("fifg_stream")


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class _Handler(logging.Handler):
    def __init__(self, log_format: LogFormat | None) -> None:
        super().__init__()
        self.log_format = log_format
        if log_format:
            self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))

    def emit(self, record: logging.LogRecord) -> None:
        if self.log_format is LogFormat.JSON:
            when, level = iso_time(int(1000 * record.created)), record.levelname.lower()
            line = json.dumps({"time": when, "level": level, "logger": record.name, "message": record.getMessage()})
        else:
            line = printable(self.format(record))
        print(line, file=sys.stderr)  # looked up each time: a progress bar replaces it


def start_logging(log_format: LogFormat | None = None) -> None:
    """A service gives its format. With none, a line is the bare message."""
    log.handlers = [_Handler(log_format)]
    log.setLevel(logging.INFO)
    logging.getLogger("fifg_stream.runtime.jit").disabled = not sys.stderr.isatty()


def report_failure(cause: str) -> None:
    if any(isinstance(handler, _Handler) and handler.log_format is LogFormat.JSON for handler in log.handlers):
        log.critical("%s", cause)
    else:
        print(f"fifg: {printable(cause)}", file=sys.stderr)


def refuse(refusals: Sequence[str]) -> None:
    """After the other segments' answers."""
    if refusals:
        raise BudgetError(refusals[0] + f" (and {len(refusals) - 1:,} more were refused)" * (len(refusals) > 1))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """One line that follows the work and is gone afterwards. Nothing is drawn unless it is a terminal."""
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
