"""Taking files out of a store again."""

from collections.abc import Iterable
from typing import NamedTuple

from fifg_stream.consumers.known_files import find_stored
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.files import file_rows, stored_files
from fifg_stream.store.sqlite.pruning import free_disk_space
from fifg_stream.store.sqlite.summary import count_baskets
from fifg_stream.store.sqlite.writer import StoreWriter


class Removed(NamedTuple):
    """What removing some files came to."""

    files: list[str]
    baskets: int  # how many fewer the store has, which is negative if a file's returns had emptied receipts
    load_again: list[str]  # the files that had receipts which the removed ones replaced
    send_again: list[str]  # the other sources that did, such as a pipe or a partition


def remove_files(db: Database, given: Iterable[str], *, dry_run: bool = False) -> Removed:
    """Take the baskets of some files out of a store, all or none. Each is given by its name, its id or its path."""
    writer = StoreWriter(db)
    with writer.transaction():
        rows = file_rows(db)
        sources = list(dict.fromkeys(find_stored(rows, name) for name in given))
        before = count_baskets(db)
        replaced = [other for source in sources for other in writer.remove(source)]
        replaced = [other for other in dict.fromkeys(replaced) if other not in sources]
        files = {file.source for file in stored_files(db)}
        removed = Removed(
            [source.name for source in sources],
            before - count_baskets(db),
            [source.name for source in replaced if source in files],
            [source.name for source in replaced if source not in files],
        )
        if dry_run:
            writer.roll_back()
    free_disk_space(db)
    return removed
