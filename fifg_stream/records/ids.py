"""Turns receipts' ids into text, whether they are msgpack values or Kafka keys. `7` and `"7"` are one id."""

import json
from contextlib import suppress
from typing import Any

import numpy as np

from fifg_stream.model.arrays import Bools, Bytes
from fifg_stream.model.labels import Labels
from fifg_stream.parsing.tokens import Tokens
from fifg_stream.records import walker
from fifg_stream.records.decoders import Decoders
from fifg_stream.records.rejects import NotABasket
from fifg_stream.records.values import as_plain
from fifg_stream.records.vocabulary import Vocabulary

_INTEGER_BYTES = (4, 8)  # what Kafka's IntegerSerializer and LongSerializer write
_NO_SCHEMA = bytes(5)  # a registry numbers its schemas from 1, so a key that starts like this is a small integer


def receipt_ids(buffer: Bytes, tokens: Tokens) -> tuple[Labels, Bools, dict[int, str]]:
    """Return the msgpack tokens as ids, whether each is more than "", and the reason for each bad one, by its number.

    Ids are nearly all distinct, so none is remembered or looked up. The column has a name for each token.
    """
    text, is_plain = walker.plain_texts(buffer, tokens)
    names = text[:-1].tobytes().decode("ascii").split("\n")
    has_id = np.diff(np.flatnonzero(text == ord("\n")), prepend=-1) > 1
    others = np.flatnonzero(~is_plain)
    problems = {}
    if len(others):
        vocabulary = Vocabulary("a receipt's id", keeps_text=True)
        labels, reasons = vocabulary.labels(buffer, Tokens(*(bounds[others] for bounds in tokens)))
        for token, label in zip(others.tolist(), labels, strict=True):
            names[token], has_id[token] = label, bool(label)
        problems = {int(others[place]): reason for place, reason in reasons.items()}
    return Labels(names, np.arange(len(is_plain), dtype=np.int32)), has_id, problems


def id_in_key(key: bytes | None, decoders: Decoders) -> str:
    """Return a Kafka key as an id. Raise `NotABasket` if the record has no key, or the key holds nothing."""
    text = _key_text(key, decoders) if key else ""
    if not text:
        raise NotABasket("it has no key, which is where --id-field @key looks")
    return text


def without_schema(record: Any) -> Any:
    """Return the payload of a record that Kafka Connect wrote with its schema. Any other is returned as it is."""
    is_wrapped = type(record) is dict and record.keys() == {"schema", "payload"}
    return record["payload"] if is_wrapped else record


def _key_text(key: bytes, decoders: Decoders) -> str:
    if key[0] == 0 and len(key) > len(_NO_SCHEMA) and not key.startswith(_NO_SCHEMA):
        with suppress(NotABasket):
            return _value_text(decoders.for_value(key).decode(key))
    with suppress(ValueError):
        text = key.decode()
        if text.startswith(("{", '"')):
            with suppress(ValueError):
                return _value_text(json.loads(text))
        if text.isprintable() and text == text.strip():  # an id loses its outer spaces, which a key must keep
            return text
    return str(int.from_bytes(key, signed=True)) if len(key) in _INTEGER_BYTES else f"0x{key.hex()}"


def _value_text(value: Any) -> str:
    """Return a decoded key as text that does not depend on its format. A struct of one field stands for that field."""
    value = without_schema(value)
    while type(value) is dict and len(value) == 1:
        (value,) = value.values()
    if type(value) in (dict, list):
        return json.dumps(value, sort_keys=True, default=as_plain) if value else ""
    return "" if value is None else str(as_plain(value)).strip()
