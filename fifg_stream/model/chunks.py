"""How a store hands baskets to the miner: as chunks, each of which fits in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fifg_stream.model.granule_set import GranuleSet

# A chunk says where some granules are, and calling it reads them. If a source has several, they are small values that
# can be pickled, so that another process can do the reading.
Chunk = Callable[[], GranuleSet]


@dataclass(frozen=True)
class ChunkSource:
    """Some selected baskets that have not been read yet, with what is known about them without reading them."""

    labels: Sequence[str]  # the label of each item id
    n_baskets: int
    n_granules: int
    n_chunks: int  # the fewest chunks that each fit in memory
    split: Callable[[int], Sequence[Chunk]]  # gives that many chunks, each taken evenly from the whole time range

    @staticmethod
    def of(whole: GranuleSet) -> ChunkSource:
        """Return a source of one chunk, for granules that are in memory already."""
        return ChunkSource(whole.labels, whole.n_baskets, len(whole.sizes), 1, lambda n: [lambda: whole])
