"""msgpack values as labels. `7`, `"7"` and `" 7 "` are one label, and null or blank is none."""

import re
from typing import Any

import msgpack
import numpy as np

from fifg_stream.model.arrays import Bytes, Ids
from fifg_stream.model.labels import LabelList, Labels
from fifg_stream.parsing.tokens import Interner, Tokens

NO_LABEL = -1
_MOST_VALUES = 200_000  # past either of these it starts again, so that an endless feed of new labels takes no more
_MOST_BYTES = 4 << 20
_LABEL_TYPES = {str, int, type(None)}
_SURROGATE = re.compile("[\ud800-\udfff]")


class Vocabulary:
    """Remembers the values that it has met, so a feed's catalogue is decoded once and not with every batch."""

    def __init__(self, what: str, wrong_type: type[str] = str) -> None:
        self._wrong_type = wrong_type
        self._what = what
        self._forget()

    def _forget(self) -> None:
        self._interner = Interner()
        self._names = LabelList()
        self._number_of = {"": NO_LABEL}
        self._numbers: Ids = np.zeros(0, np.int32)  # by value
        self._reasons: dict[int, str] = {}

    def labels(self, buffer: Bytes, tokens: Tokens) -> tuple[Labels, dict[int, str]]:
        """Also, by token, why those that cannot be labels are not."""
        if len(self._numbers) > _MOST_VALUES or self._interner.size > _MOST_BYTES:
            self._forget()
        ids, values = new_values(self._interner, buffer, tokens)
        if values:
            self._learn(values)
        bad = np.flatnonzero(np.isin(ids, list(self._reasons))).tolist() if self._reasons else []
        problems = {at: self._reasons[ids[at]] for at in bad}
        return Labels(self._names, ids if len(self._names) == len(self._numbers) else self._numbers.take(ids)), problems

    def _learn(self, values: list[Any]) -> None:
        kinds = set(map(type, values))
        labels = list(map(str.strip, values if kinds == {str} else ["" if raw is None else str(raw) for raw in values]))
        if not (kinds <= _LABEL_TYPES and _is_unicode("".join(labels))):
            for place, raw in enumerate(values):
                if type(raw) not in _LABEL_TYPES or not _is_unicode(labels[place]):
                    fault = (
                        "not valid Unicode" if type(raw) is str else f"text or a whole number, not {type(raw).__name__}"
                    )
                    kind = str if type(raw) is str else self._wrong_type
                    labels[place], self._reasons[len(self._numbers) + place] = "", kind(f"{self._what} is {fault}")
        new = [label for label in dict.fromkeys(labels) if label not in self._number_of]
        self._number_of.update(zip(new, range(len(self._names), len(self._names) + len(new)), strict=True))
        self._names += new
        self._numbers = np.append(self._numbers, np.fromiter(map(self._number_of.get, labels), np.int32, len(labels)))


def new_values(interner: Interner, buffer: Bytes, tokens: Tokens) -> tuple[Ids, list[Any]]:
    """Each token's id, and the values of those that the interner had not met."""
    ids, count, spelled = interner.add(buffer, tokens)
    header = msgpack.Packer(buf_size=8).pack_array_header(count)
    return ids, msgpack.unpackb(header + spelled, unicode_errors="surrogateescape")


def _is_unicode(text: str) -> bool:
    return text.isascii() or not _SURROGATE.search(text)
