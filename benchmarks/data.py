"""The baskets that are measured: public FIMI files, and a seeded feed with a supermarket's catalogue."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fifg_stream.consumers.embedded import EmbeddedPipeline
from fifg_stream.granulation.settings import ColRule, GranuleSettings
from fifg_stream.model.arrays import Ids, Longs, offsets_of
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import TIME
from fifg_stream.model.labels import Labels
from fifg_stream.model.limits import as_basket_sets
from fifg_stream.model.source import INDEX_BITS, Source
from fifg_stream.readers.files import find_inputs
from fifg_stream.readers.inputs import read_baskets
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.store.sqlite.database import open_store

_BATCH = 100_000


def reference_file(name: str, suffix: str = ".dat") -> Path:
    """Return the path of one of the public data sets."""
    if not (folder := os.environ.get("FIFG_REFERENCE_DIR")):
        sys.exit("FIFG_REFERENCE_DIR must name the reference data: see docs/development.md")
    return Path(folder, "data", name + suffix)


def read(path: Path) -> Iterator[Baskets]:
    """Yield the baskets of a file in batches."""
    return read_baskets(find_inputs([path])[0], ReadSettings(), ReadReport(path.name))


def synthetic(size: int, seed: int = 0, items: int = 10_000, patterns: int = 2000) -> Iterator[Baskets]:
    """Yield seeded baskets of about ten items: some chosen alone by Zipf's law, and most of each of a few patterns.

    The catalogue and its patterns are the same for every seed.
    """
    fixed, random = np.random.default_rng(0), np.random.default_rng([1, seed])
    names = [str(number) for number in fixed.permutation(items)]
    popularity, appeal = (np.cumsum(1 / (np.arange(n) + 10.0)) for n in (items, patterns))
    members = np.searchsorted(popularity, fixed.random((patterns, 6)) * popularity[-1])
    lengths = fixed.integers(2, 7, patterns)
    for first in range(0, size, _BATCH):
        n = min(_BATCH, size - first)
        alone = np.repeat(np.arange(n), 1 + random.negative_binomial(3, 3 / 8, n))
        buyers = np.repeat(np.arange(n), random.poisson(1.3, n))
        chosen = np.searchsorted(appeal, random.random(len(buyers)) * appeal[-1])
        taken = (np.arange(6) < lengths[chosen, None]) & (random.random((len(chosen), 6)) < 0.8)
        owner = np.concatenate([alone, np.repeat(buyers, taken.sum(axis=1))])
        ids = np.concatenate(
            [np.searchsorted(popularity, random.random(len(alone)) * popularity[-1]), members[chosen][taken]]
        )
        listed = Labels(names, ids[np.argsort(owner, kind="stable")].astype(np.int32))
        offsets, sets, _ = as_basket_sets(offsets_of(np.bincount(owner)), listed)
        yield Baskets.numbered(offsets, sets, first)


def timed(batches: Iterable[Baskets], first_ms: int, step_ms: int) -> Iterator[Baskets]:
    """Yield the batches with times that start at `first_ms` and rise by `step_ms` for each basket."""
    return (replace(batch, columns={TIME: first_ms + step_ms * ((batch.ends >> INDEX_BITS) - 1)}) for batch in batches)


def write_fimi(batches: Iterable[Baskets], path: Path) -> Path:
    """Write baskets to a FIMI file, and return its path."""
    with path.open("w") as file:
        for batch in batches:
            file.writelines(" ".join(basket) + "\n" for basket in batch.as_lists())
    return path


def fill(store: Path, batches: Iterable[Baskets], name: str = "", rule: ColRule | None = None) -> Path:
    """Add baskets to a store as the source `name`, and return the store's path."""
    with open_store(store, create=True) as db:
        settings = GranuleSettings(rule or ColRule.for_size())
        EmbeddedPipeline(db, settings).add_batches(Source(f"bench:{name}", name), batches)
    return store


@dataclass(frozen=True)
class Numbered:
    """Baskets of whole numbers, from which each peer's input is made."""

    offsets: Longs
    items: Ids

    @staticmethod
    def of(batches: Iterable[Baskets]) -> Numbered:
        """Return all the baskets of some batches, whose labels must be whole numbers."""
        sizes, items = [], []
        for batch in batches:
            sizes.append(np.diff(batch.offsets))
            items.append(np.array(list(map(int, batch.items.names)), np.int32)[batch.items.ids])
        return Numbered(offsets_of(np.concatenate(sizes)), np.concatenate(items))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def last(self, n: int) -> Numbered:
        """Return the last `n` baskets."""
        offsets = self.offsets[-n - 1 :]
        return Numbered(offsets - offsets[0], self.items[offsets[0] :])

    def lists(self) -> list[list[int]]:
        """Return each basket as a list of Python integers."""
        flat = np.arange(self.items.max() + 1).astype(object)[self.items].tolist()  # one object for each item
        bounds = self.offsets.tolist()
        return list(map(flat.__getitem__, map(slice, bounds, bounds[1:], strict=False)))
