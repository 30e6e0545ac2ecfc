"""How long work says where it is. The library only reports; the command line draws."""

from collections.abc import Callable

# Called with the stage's name, how much of it is done, and its total where that is known.
Progress = Callable[[str, int, int | None], None]


def silent(stage: str, done: int, total: int | None) -> None:
    """Report to nobody."""
