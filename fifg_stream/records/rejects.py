"""Records of the rejected topic."""

import base64
import json

from fifg_stream.records.reader import Reject

MAX_ORIGINAL_BYTES = 64 << 10


def reject_record(reject: Reject, topic: str, partition: int) -> bytes:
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
