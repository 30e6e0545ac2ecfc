"""Tells whether a store has a file already, or part of it, and which stored file a user means."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fifg_stream.errors import InputError
from fifg_stream.matching.history import content_hashes, keys_of
from fifg_stream.model.arrays import Words
from fifg_stream.model.columns import SEGMENT, TIME
from fifg_stream.model.receipts import hashes_of
from fifg_stream.model.source import FILE_ID, Source
from fifg_stream.readers.files import File, find_inputs
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.files import FileRow, StoredFile, granules_without_ids, stored_files
from fifg_stream.store.sqlite.granule_table import GranuleTable
from fifg_stream.text import first_few

_IF_NEW = "If they are other sales, pass --on-conflict add"


class CountedAlready(Exception):
    """The store has this file's bytes or baskets already. The only argument is the stored file's name."""


class Identity(NamedTuple):
    """What a file's bytes show."""

    file: StoredFile  # as it is stored, if it is
    is_stored: bool
    beginning: StoredFile | None = None  # the longest stored file that it begins with


def identify(db: Database, file: File, reading: ReadSettings) -> Identity:
    """Return a file's identity. Raise `InputError` if it is stored as read with other options.

    A stored file is as good as new once the store has nothing left of it.
    """
    stored = [earlier for earlier in stored_files(db) if earlier.is_held or earlier.lacks_receipts]
    ids_by_size = file.source_ids({earlier.size for earlier in stored})
    if reading.sheet is not None:  # each sheet of a workbook is a source of its own
        ids_by_size = {size: _id_of_sheet(whole, reading.sheet) for size, whole in ids_by_size.items()}
    size = max(ids_by_size)
    beginnings = [earlier for earlier in stored if ids_by_size.get(earlier.size) == earlier.source.id]
    longest = max(beginnings, key=lambda beginning: beginning.size, default=None)
    if longest is None or longest.size < size:
        return Identity(
            StoredFile(Source(ids_by_size[size], file.name), size, reading.meaning, reading.on_conflict), False, longest
        )
    if longest.options != reading.meaning:
        raise InputError(
            f"{file.name} is counted already, as read with {longest.options or 'no options'}: "
            "to read it another way, first take it out with `fifg remove`"
        )
    return Identity(longest, True)


def _id_of_sheet(workbook_id: str, sheet: str) -> str:
    return FILE_ID + hashlib.sha256(f"{workbook_id}/{sheet.casefold()}".encode(errors="replace")).hexdigest()


def begins_with_error(name: str, earlier: StoredFile) -> InputError:
    """Return the error for a file that begins with all the bytes of a stored one, and cannot be matched with it."""
    rest = "its new files" if Path(name).is_dir() else f"the rest (from byte {earlier.size + 1} on, under any header)"
    return InputError(
        f"{name} begins with all of {earlier.source.name}, which is counted already: first take that out with "
        f"`fifg remove`, or add only {rest}"
    )


def check_not_repeated(db: Database, table: GranuleTable, source: Source) -> None:
    """Compare the baskets of a file that has no ids, and has just been added, with those of the other such files.

    Raise `CountedAlready` if it is a copy of one, and `InputError` if one of the two begins with the other.
    """
    others = granules_without_ids(db)
    own_granules = others.pop(source, [])
    if not others or not own_granules:
        return
    own_start = _basket_hashes(table, own_granules[:1])
    for other, granule_ids in others.items():
        if not _begin_alike(own_start, _basket_hashes(table, granule_ids[:1])):
            continue
        own, theirs = _basket_hashes(table, own_granules), _basket_hashes(table, granule_ids)
        if not _begin_alike(own, theirs):
            continue
        if len(own) == len(theirs):
            raise CountedAlready(other.name)
        if len(own) < len(theirs):
            raise InputError(
                f"{source.name} only repeats the first baskets of {other.name}, which is counted already. {_IF_NEW}"
            )
        raise InputError(
            f"{source.name} begins with all the baskets of {other.name}, which is counted already: "
            f"first take that out with `fifg remove`. {_IF_NEW}"
        )


def find_stored(rows: dict[Source, FileRow], given: str) -> Source:
    """Return the stored file that a user means by a name or id from `fifg files`, or by the path of a file.

    The content of the file at that path decides if no stored file has the name, or if several do. Failing that, a
    name with no folder stands for a stored file that has it in any folder.
    """
    found = [source for source, row in rows.items() if given == row.id or Path(given) == Path(row.name)]
    if len(found) != 1 and Path(given).exists():
        (file,) = find_inputs([Path(given)])
        same_content = file.source_ids(()).values() if isinstance(file, File) else ()
        found = [source for source in found or rows if source.id in same_content] or found
    found = found or [source for source, row in rows.items() if given == Path(row.name).name]
    if not found:
        raise InputError(f"the store has no file {given}: `fifg files` lists those that it has")
    if len(found) > 1:
        ids = first_few(rows[source].id for source in found)
        raise InputError(
            f"the store has {len(found)} files called {given}: give the id of one ({ids}), from `fifg files`"
        )
    return found[0]


def _basket_hashes(table: GranuleTable, granule_ids: list[int]) -> Words:
    """Return a hash of the items, time and segment of each basket in some granules. Fuzzy-only ones give none."""
    hashes = [np.zeros(0, np.uint64)]
    for baskets in filter(None, map(table.baskets, granule_ids)):
        segments = baskets.labels(SEGMENT)
        # A copy keeps the order of a basket's items, so the first item is further evidence that it is one.
        first_items = np.append(baskets.items.ids, 0)[baskets.offsets[:-1]] * (np.diff(baskets.offsets) > 0)
        context = keys_of(baskets.numbers(TIME), hashes_of(segments.names)[segments.ids] + first_items)
        hashes.append(content_hashes(baskets) + context)
    return np.concatenate(hashes)


def _begin_alike(one: Words, other: Words) -> bool:
    length = min(len(one), len(other))
    return length > 0 and np.array_equal(one[:length], other[:length])
