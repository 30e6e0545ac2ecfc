"""Columns of text, held as integer ids into a list of distinct labels so that the work on each label is done once."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice, repeat
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fifg_stream.model.arrays import Bools, Ids, Longs

_FEW_LABELS = 8  # for fewer than this, searching the list is quicker than building a dictionary of it


class LabelList(list[str]):
    """A list of labels that remembers what was worked out for each. It may only be changed by appending."""

    _sizes: Longs = np.zeros(0, np.int64)
    _array: NDArray[np.object_] = np.zeros(0, object)

    @staticmethod
    def of(labels: Sequence[str]) -> LabelList:
        """Return the labels as a `LabelList`, without a copy if they are one already."""
        return labels if isinstance(labels, LabelList) else LabelList(labels)

    @property
    def sizes(self) -> Longs:
        """The size of each label in UTF-8 bytes."""
        if new := self[len(self._sizes) :]:
            self._sizes = np.append(self._sizes, np.fromiter(map(len, map(str.encode, new)), np.int64, len(new)))
        return self._sizes

    def take(self, places: Ids) -> list[str]:
        """Return the labels at the given places."""
        array = self._array  # read only once, because another thread may be extending it too
        if new := self[len(array) :]:
            self._array = array = np.append(array, np.array(new, object))
        return cast(list[str], array.take(places).tolist())


class LabelSubset(Sequence[str]):
    """Some of the labels in a `LabelList`, held as their places in it. Entry i is `names[places[i]]`."""

    def __init__(self, names: Sequence[str], places: Ids) -> None:
        self.names: LabelList = names.names if isinstance(names, LabelSubset) else LabelList.of(names)
        self.places: Ids = names.places[places] if isinstance(names, LabelSubset) else places

    @staticmethod
    def of(names: Sequence[str]) -> LabelSubset:
        """Return any sequence of labels as a `LabelSubset`."""
        return names if isinstance(names, LabelSubset) else LabelSubset(names, np.arange(len(names), dtype=np.int32))

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, place: Any) -> Any:
        return self.names.take(self.places[place]) if isinstance(place, slice) else self.names[self.places[place]]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names.take(self.places))


@dataclass(frozen=True, eq=False)
class Labels:
    """A column of text, in which entry j is `names[ids[j]]`."""

    names: Sequence[str]
    ids: Ids

    def __post_init__(self) -> None:
        if not isinstance(self.names, LabelSubset):
            object.__setattr__(self, "names", LabelList.of(self.names))

    @property
    def name_bytes(self) -> Longs:
        """The size of each of `names` in UTF-8 bytes."""
        return LabelList.of(self.names).sizes

    def __getitem__(self, entries: slice | Bools | Longs) -> Labels:
        return Labels(self.names, self.ids[entries])

    def __iter__(self) -> Iterator[str]:
        return map(list(self.names).__getitem__, self.ids.tolist())

    def equals(self, label: str) -> Bools:
        """Return whether each entry is a given label."""
        return np.array([name == label for name in self.names], np.bool_)[self.ids]

    @staticmethod
    def joined(parts: Sequence[Labels]) -> Labels:
        """Return one column that has the entries of all the parts, in order. The last part's entries keep their ids."""
        shared = parts[-1].names

        def ids_in_shared(part: Labels) -> Ids | None:
            if isinstance(part.names, LabelSubset) and part.names.names is shared:
                return part.names.places[part.ids]
            return part.ids if part.names is shared else None

        in_shared = [ids for ids in map(ids_in_shared, parts) if ids is not None]
        if len(in_shared) == len(parts):
            return Labels(shared, np.concatenate(in_shared))
        encoder = LabelEncoder()
        last_first = [encoder.recode(part) for part in reversed(parts)]
        return Labels(encoder.labels, np.concatenate(last_first[::-1]))


class LabelEncoder:
    """A dictionary encoder, which numbers distinct labels from 0 in the order in which it first meets them."""

    def __init__(self) -> None:
        self._ids = defaultdict[str, int](count().__next__)
        self._labels = LabelList()

    @property
    def labels(self) -> LabelList:
        """The labels met so far, by id. It is always the same list, which only grows."""
        newest_first = list(islice(reversed(self._ids), len(self._ids) - len(self._labels)))
        self._labels += reversed(newest_first)
        return self._labels

    def encode(self, labels: Collection[str]) -> Ids:
        """Return the id of each label. A label that is new gets the next id."""
        return np.fromiter(map(self._ids.__getitem__, labels), np.int32, len(labels))

    def find(self, labels: Collection[str]) -> Ids:
        """Return the id of each label, or -1 for one that has not been met."""
        return np.fromiter(map(self._ids.get, labels, repeat(-1)), np.int32, len(labels))

    def recode(self, column: Labels) -> Ids:
        """Return the id of each entry of a column that has its own list of labels."""
        return self.encode(column.names)[column.ids]


def ids_of(wanted: Iterable[str], labels: Sequence[str]) -> Ids:
    """Return the place in `labels` of each wanted label. A label that is not there is left out."""
    wanted = list(wanted)
    if len(wanted) < _FEW_LABELS:
        return np.array([labels.index(label) for label in wanted if label in labels], np.int32)
    places = dict(zip(labels, range(len(labels)), strict=True))
    return np.array([places[label] for label in wanted if label in places], np.int32)
