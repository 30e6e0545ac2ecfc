"""Logs and progress, on standard error."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fifg_stream.formats.text import printable
from fifg_stream.progress import Progress, silent

_REDRAW_S = 0.1


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(self.format(record)), file=sys.stderr)  # looked up each time: a progress bar replaces it


def start_logging(*, timestamps: bool = False) -> None:
    handler = _Handler()
    if timestamps:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    logger = logging.getLogger("fifg_stream")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    logging.getLogger("fifg_stream.jit").disabled = not sys.stderr.isatty()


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
