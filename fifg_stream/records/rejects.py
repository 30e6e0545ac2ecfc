"""Entries that are not baskets: why they were rejected, and the records that report them on the rejected topic."""

import base64
import json
from dataclasses import dataclass

MAX_ORIGINAL_BYTES = 64 << 10
MAX_NESTING = 100
TOO_DEEP = f"it is nested more than {MAX_NESTING} levels deep"
NOT_MSGPACK = "not valid msgpack: it is cut short, goes on past its end, or holds a byte that is no value"


class NotABasket(Exception):
    """A record, or one entry of a packed record, must be rejected. The only argument is the reason."""


class WrongShape(str):
    """The text of a reason that also sets `Reject.is_wrong_shape`."""


@dataclass(frozen=True)
class Reject:
    """A record, or one entry of a packed record, that is not a basket."""

    end: int  # the position just after the entry
    offset: int
    index: int | None  # the entry's place in a packed record, or None for a whole record
    reason: str
    original: bytes  # the record; for an entry of a packed record, that entry alone
    is_wrong_shape: bool = False  # it is not a list of items, or has an item of the wrong type


def reject_record(reject: Reject, topic: str, partition: int) -> bytes:
    """Return the JSON record that reports a reject from the given partition."""
    fields = {
        "topic": topic,
        "partition": partition,
        "offset": reject.offset,
        "index": reject.index,
        "reason": reject.reason,
        "original_bytes": len(reject.original),
        "original_base64": base64.b64encode(reject.original[:MAX_ORIGINAL_BYTES]).decode(),
    }
    return json.dumps(fields).encode()
