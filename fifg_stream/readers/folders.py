"""Finds the Parquet files that make up a folder's table, and the partition values that their paths give them."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from urllib.parse import unquote

from fifg_stream.errors import InputError

PARQUET_MAGIC = b"PAR1"
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# Markers, checksums and lists of files, which writers leave among the parts. `_shop=7` is a partition.
_NOT_DATA = re.compile(r"\..*|_[^=]*|.*(\.crc|\$folder\$|manifest(\.csv|\.json)?)|Thumbs\.db|desktop\.ini")
# The kinds of table in which only a log says which files count, each with the pattern that finds its log.
_LOGS = {
    "a Delta Lake": "_delta_log",
    "an Iceberg": "metadata/*.metadata.json*",
    "a Hudi": ".hoodie",
    "a Spark streaming": "_spark_metadata",
}


@dataclass(frozen=True, eq=False)
class Part:
    """One Parquet file of a folder."""

    path: Path
    name: str  # the path within the folder, for messages
    partitions: dict[str, str]  # `shop=007/a.parquet` has the value "007" in the column "shop"
    modified_ns: int


def name_of(path: Path) -> str:
    """Return a path as text that can be shown and stored, whatever its bytes are."""
    return os.fsencode(path).decode(errors="replace")


def find_parts(folder: Path) -> list[Part]:
    """Return the parts in a folder and below it, in the order of their paths.

    Raise `InputError` unless the folder is a plain table of Parquet files.
    """
    try:
        parts = list(_parts_in(folder))
    except OSError as error:
        raise InputError(f"cannot read {name_of(Path(error.filename or folder))}: {error.strerror}") from error
    if not parts:
        raise InputError(f"{name_of(folder)}: the folder has no Parquet files")
    return parts


def _parts_in(folder: Path) -> Iterator[Part]:
    above = folder.resolve()
    while "=" in above.name or above.name == "data":  # the folder may be a piece of a table whose log is higher up
        above = above.parent
        _refuse_logged_table(above, folder)
    for path in _data_files(folder, folder, set()):
        name = name_of(path.relative_to(folder))
        if not is_parquet(path):
            raise InputError(
                f"{name_of(folder)}: a folder is read as one table of Parquet files, and {name} is not one. "
                "Move that file out, or name the files to read"
            )
        pairs = (unit.split("=", 1) for unit in Path(name).parent.parts if "=" in unit)
        partitions = {unquote(column): "" if value == _NO_VALUE else unquote(value) for column, value in pairs}
        yield Part(path, name, partitions, path.stat().st_mtime_ns)


def _data_files(folder: Path, top: Path, seen: set[Path]) -> Iterator[Path]:
    """Yield the files that should hold rows. `seen` has the real path of everything that has been met."""
    _refuse_logged_table(folder, top)
    for path in sorted(folder.iterdir(), key=lambda path: _natural_order(path.name)):
        if _NOT_DATA.fullmatch(path.name):
            continue
        size, real_path = path.stat().st_size, path.resolve()
        if real_path in seen:
            raise InputError(f"{name_of(top)}: a link leads to {name_of(real_path)} again, so it would count twice")
        seen.add(real_path)
        if path.is_dir():
            yield from _data_files(path, top, seen)
        elif size or path.suffix == ".parquet":  # object stores mark a folder with an empty file
            yield path


def is_parquet(path: Path) -> bool:
    """Return whether a file begins as Parquet does."""
    with path.open("rb") as file:
        return file.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC


def _refuse_logged_table(folder: Path, top: Path) -> None:
    for kind, pattern in _LOGS.items():
        if any(folder.glob(pattern)):
            raise InputError(
                f"{name_of(top)}: it has files of {kind} table, where rows that were replaced, deleted or never "
                "committed stay on disk and would be counted. Export the table as plain Parquet"
            )


def _natural_order(text: str) -> list[str | tuple[int, str]]:
    """Return a key that sorts `month=9` before `month=10`."""
    pieces = re.split(r"([0-9]+)", text)
    return [(int(piece), piece) if place % 2 else piece for place, piece in enumerate(pieces)]


def earlier_states(weights: Mapping[Part, int], totals: Collection[int]) -> Iterator[list[Part]]:
    """Yield the sets of parts that a folder may have had before it grew, if their weights add up to one of `totals`.

    Not every set can be tried. The parts that were added are taken to be the last by time, by path or by a partition
    column, or else to be any one part or any one partition.
    """
    parts = list(weights)
    orders = [parts, sorted(parts, key=lambda part: part.modified_ns)]
    additions = [[part] for part in parts]
    for column in {column for part in parts for column in part.partitions}:
        by_value = defaultdict[str, list[Part]](list)
        for part in parts:
            by_value[part.partitions.get(column, "")].append(part)
        orders.append([part for value in sorted(by_value, key=_natural_order) for part in by_value[value]])
        additions += by_value.values()
    for order in orders:
        for count, total in enumerate(accumulate(map(weights.__getitem__, order)), 1):
            if total in totals:
                yield order[:count]
    whole = sum(weights.values())
    for added in additions:
        if whole - sum(map(weights.__getitem__, added)) in totals:
            yield list(set(parts).difference(added))
