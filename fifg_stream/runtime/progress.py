"""The callback through which long work reports its progress. Only the command line draws a progress bar."""

from collections.abc import Callable

# Called with the stage's name, how much of it is done, and its total where that is known.
Progress = Callable[[str, int, int | None], None]


def silent(stage: str, done: int, total: int | None) -> None:
    """Ignore a progress report. This is the callback to use when nobody is watching."""
