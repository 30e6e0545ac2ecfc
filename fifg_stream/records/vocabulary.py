"""Turns msgpack values into labels. `7`, `7.0`, `"7"` and `" 7 "` are one label, and null or blank text is "".

The interner spares Python from making an object for each item. `walker.py` says how much time that saves.
"""

import re
from typing import Any

import msgpack
import numpy as np

from fifg_stream.model.arrays import Bytes, Ids
from fifg_stream.model.labels import LabelEncoder, Labels
from fifg_stream.parsing.tokens import Interner, Tokens
from fifg_stream.records.values import as_whole, described
from fifg_stream.text import plain_labels

# Past either limit a vocabulary forgets everything, so that an endless feed of new labels cannot fill the memory.
_MOST_VALUES = 200_000
_MOST_BYTES = 4 << 20

_LABEL_TYPES = {str, int, type(None)}
_SURROGATE = re.compile("[\ud800-\udfff]")


class Vocabulary:
    """The labels of one column. It remembers the values that it has met, so that each is decoded only once.

    `subject` names a value in a reason, as in "an item". `wrong_type` makes the reason for a value of the wrong type.
    The text "7.0" is the label 7 too, unless `keeps_text`.
    """

    def __init__(self, subject: str, wrong_type: type[str] = str, *, keeps_text: bool = False) -> None:
        self._subject = subject
        self._wrong_type = wrong_type
        self._keeps_text = keeps_text
        self._forget()

    def _forget(self) -> None:
        self._interner = Interner()  # numbers the distinct values
        self._encoder = LabelEncoder()  # numbers the distinct labels, of which there may be fewer
        self._label_ids: Ids = np.zeros(0, np.int32)  # by value id
        self._reasons: dict[int, str] = {}  # by value id

    def labels(self, buffer: Bytes, tokens: Tokens) -> tuple[Labels, dict[int, str]]:
        """Return each token's label, and the reason for each token that cannot be one, by the token's number."""
        if len(self._label_ids) > _MOST_VALUES or self._interner.size > _MOST_BYTES:
            self._forget()
        value_ids, new_values = intern_values(self._interner, buffer, tokens)
        if new_values:
            self._learn(new_values)
        names = self._encoder.labels
        # As long as no two values have had the same label, the two kinds of id are equal.
        label_ids = value_ids if len(names) == len(self._label_ids) else self._label_ids.take(value_ids)
        return Labels(names, label_ids), reasons_by_token(value_ids, self._reasons)

    def _learn(self, values: list[Any]) -> None:
        """Give a label to each new value. A value that cannot be a label gets "" and a reason."""
        types = set(map(type, values))
        if float in types:
            values = list(map(as_whole, values))
        labels = ["" if value is None else str(value).strip() for value in values]
        if not (types <= _LABEL_TYPES and _is_unicode("".join(labels))):
            for place, value in enumerate(values):
                if type(value) not in _LABEL_TYPES:
                    reason = self._wrong_type(wrong_type_reason(self._subject, value))
                elif not _is_unicode(labels[place]):
                    reason = f"{self._subject} is not valid Unicode"
                else:
                    continue
                labels[place] = ""
                self._reasons[len(self._label_ids) + place] = reason
        labels = labels if self._keeps_text else plain_labels(labels)
        self._label_ids = np.append(self._label_ids, self._encoder.encode(labels))


def wrong_type_reason(subject: str, value: Any) -> str:
    """Return why a value that is neither text nor a whole number cannot be a label."""
    return f"{subject} is text or a whole number, not {described(value)}"


def intern_values(interner: Interner, buffer: Bytes, tokens: Tokens) -> tuple[Ids, list[Any]]:
    """Return the id of each msgpack token, and the decoded value of each id that is new to the interner."""
    ids, n_new, new_tokens = interner.add(buffer, tokens)
    header = msgpack.Packer(buf_size=8).pack_array_header(n_new)
    return ids, msgpack.unpackb(header + new_tokens, unicode_errors="surrogateescape")


def reasons_by_token(value_ids: Ids, reasons: dict[int, str]) -> dict[int, str]:
    """Return the reason for each token that has a bad value, given each token's value id and the reasons by id."""
    bad_tokens = np.flatnonzero(np.isin(value_ids, list(reasons))).tolist() if reasons else []
    return {token: reasons[value_ids[token]] for token in bad_tokens}


def _is_unicode(text: str) -> bool:
    return text.isascii() or not _SURROGATE.search(text)
