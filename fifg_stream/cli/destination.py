"""Where a question's answer goes and in which format, as `--format` and `--output` say together."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer

from fifg_stream.cli.groups import OptionGroup, option
from fifg_stream.errors import InputError
from fifg_stream.output.files import check_file, format_named_by, real_path

_RowFormat = Literal["table", "json", "csv", "xlsx"]
_ItemsetFormat = Literal["table", "json", "csv", "fimi", "xlsx"]
_STANDARD_STREAM = Path("-")
_STORE_ENDINGS = ("", "-wal", "-shm", "-journal")  # of a store's own file, and of those that SQLite keeps beside it


@dataclass(frozen=True)
class Destination:
    """The format of an answer, and the file that it is written to. With no file, it goes to standard output."""

    format: _ItemsetFormat
    path: Path | None = None

    def check_apart_from(self, store: Path | None, others: Iterable[Path | None]) -> None:
        """Raise `InputError` if the file is the store, or is or lies in one of the other paths that a command uses."""
        if self.path is None:
            return
        if store and any(_is_within(self.path, Path(f"{real_path(store)}{ending}")) for ending in _STORE_ENDINGS):
            raise InputError(f"--output {self.path} would overwrite the store: choose another file")
        for other in filter(None, others):
            if _is_within(self.path, other):
                place = "be in a folder" if other.is_dir() else "overwrite a file"
                raise InputError(f"--output {self.path} would {place} that this command uses: choose another file")


def _is_within(path: Path, other: Path) -> bool:
    """Return whether a path is another, by any name, or lies in it. The other may be `-`, for standard input."""
    with suppress(OSError):
        other_status = os.fstat(0) if other == _STANDARD_STREAM else other.stat()
        if path.is_file() and os.path.samestat(path.stat(), other_status):
            return True
    return real_path(path).is_relative_to(real_path(other))


def _destination(given: _ItemsetFormat | None, path: Path | None, formats: tuple[Any, ...]) -> Destination:
    """Return the destination, which is checked before any slow work. A file's name stands in for a missing format."""
    if path is None or path == _STANDARD_STREAM:
        if given == "xlsx":
            raise InputError("--format xlsx needs a file to write: add --output FILE.xlsx")
        return Destination(given or "table")
    chosen = given or format_named_by(path)
    if chosen is None or chosen == "html" or chosen == "table" or chosen not in formats:
        *most, last = (name for name in formats if name != "table")
        advice = "give one as --format" if given else "end the name in one, or give --format"
        raise InputError(f"--output {path} can be {', '.join(most)} or {last}: {advice}")
    check_file(path, chosen)
    return Destination(chosen, path)


_FORMAT = option("--format", "A table shows the first rows; the others list them all. Default: table, or by file name")
# FIFG_OUTPUT names the page of `report`. If it counted here, setting it would take every answer off the screen.
_OutputOption = Annotated[
    Path | None,
    typer.Option(
        "--output",
        help="Write the answer to this file, such as answer.xlsx. In the environment it is FIFG_ANSWER_FILE.",
        metavar="FILE",
        envvar="FIFG_ANSWER_FILE",
        show_envvar=False,
    ),
]


def _for_rows(output_format: Annotated[_RowFormat | None, _FORMAT] = None, output: _OutputOption = None) -> Destination:
    return _destination(output_format, output, get_args(_RowFormat))


def _for_itemsets(
    output_format: Annotated[_ItemsetFormat | None, _FORMAT] = None, output: _OutputOption = None
) -> Destination:
    return _destination(output_format, output, get_args(_ItemsetFormat))


DestinationGroup = Annotated[Destination, OptionGroup(_for_rows)]
ItemsetDestinationGroup = Annotated[Destination, OptionGroup(_for_itemsets)]
