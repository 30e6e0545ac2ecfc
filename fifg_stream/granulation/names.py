"""Lists of labels that many baskets and granules share, so that the work on each label is done once."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from fifg_stream.arrays import Ids, Longs
from fifg_stream.granulation.packer import Pieces, pack_each


class Names(list[str]):
    """It may be added to, but not otherwise changed."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        super().__init__(names)
        self._sizes: Longs = np.zeros(0, np.int64)
        self._packed: list[bytes] = []
        self._pieces: Pieces | None = None

    @staticmethod
    def of(names: Sequence[str]) -> "Names":
        return names if isinstance(names, Names) else Names(names)

    @property
    def sizes(self) -> Longs:
        """In bytes."""
        if new := self[len(self._sizes) :]:
            self._sizes = np.append(self._sizes, np.fromiter(map(len, map(str.encode, new)), np.int64, len(new)))
        return self._sizes

    @property
    def packed(self) -> Pieces:
        if self._pieces is None or len(self._packed) < len(self):
            self._packed += pack_each(self[len(self._packed) :])
            self._pieces = Pieces.of(self._packed)
        return self._pieces


class Picked(Sequence[str]):
    """Some of a list of names, with no Python object for each."""

    def __init__(self, names: Sequence[str], places: Ids) -> None:
        self.names: Names = names.names if isinstance(names, Picked) else Names.of(names)
        self.places: Ids = names.places[places] if isinstance(names, Picked) else places

    @staticmethod
    def of(names: Sequence[str]) -> "Picked":
        return names if isinstance(names, Picked) else Picked(names, np.arange(len(names), dtype=np.int32))

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, place: Any) -> Any:
        return self.names[self.places[place]]

    def __iter__(self) -> Iterator[str]:
        return map(self.names.__getitem__, self.places.tolist())
