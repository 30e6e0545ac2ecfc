"""Many short byte strings in one buffer, from which a kernel can copy any sequence of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fifg_stream.model.arrays import Bytes, Ids, Longs, offsets_of
from fifg_stream.runtime.intrinsics import copy_line
from fifg_stream.runtime.jit import kernel, signed, step, unsigned

SLACK_BYTES = 64  # pieces are copied this many bytes at a time, so buffers need that much to spare


@dataclass(frozen=True, eq=False)
class ByteStrings:
    """Piece p is `data[starts[p]:starts[p + 1]]`."""

    data: Bytes
    starts: Longs

    @staticmethod
    def of(pieces: Sequence[bytes]) -> "ByteStrings":
        data = np.frombuffer(b"".join([*pieces, bytes(SLACK_BYTES)]), np.uint8)
        return ByteStrings(data, offsets_of(np.fromiter(map(len, pieces), np.int64, len(pieces))))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def then(self, more: "ByteStrings") -> "ByteStrings":
        size = self.starts[-1]
        return ByteStrings(
            np.concatenate([self.data[:size], more.data]), np.concatenate([self.starts[:-1], size + more.starts])
        )

    def joined(self, chosen: Ids) -> bytes:
        return _joined(self.data, self.starts, chosen).tobytes()


@kernel
def _joined(data: Bytes, starts: Longs, chosen: Ids) -> Bytes:
    size = SLACK_BYTES
    for piece in chosen:
        size += starts[unsigned(piece + 1)] - starts[unsigned(piece)]
    out, at = np.empty(size, np.uint8), 0
    for piece in chosen:
        at = put_piece(signed(piece), data, starts, out, at)
    return out[:at]


@step
def put_piece(piece: int, data: Bytes, starts: Longs, out: Bytes, at: int) -> int:
    start, size = starts[unsigned(piece)], starts[unsigned(piece + 1)] - starts[unsigned(piece)]
    for k in range(0, size, SLACK_BYTES):
        copy_line(data, start + k, out, at + k)
    return int(at + size)
