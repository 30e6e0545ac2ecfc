"""Many short byte strings in one buffer, from which any sequence of them can be joined quickly."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fifg_stream.model.arrays import Bytes, Ids, Longs, offsets_of
from fifg_stream.runtime.intrinsics import copy_line
from fifg_stream.runtime.jit import kernel, unsigned

_COPY_BYTES = 64  # pieces are copied this many bytes at a time, so buffers need that much to spare


@dataclass(frozen=True, eq=False)
class ByteStrings:
    """A list of byte strings, called pieces. Piece p is `data[starts[p]:starts[p + 1]]`."""

    data: Bytes
    starts: Longs

    @staticmethod
    def of(pieces: Sequence[bytes]) -> ByteStrings:
        """Return the given pieces in one buffer."""
        data = np.frombuffer(b"".join([*pieces, bytes(_COPY_BYTES)]), np.uint8)
        return ByteStrings(data, offsets_of(np.fromiter(map(len, pieces), np.int64, len(pieces))))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def then(self, more: ByteStrings) -> ByteStrings:
        """Return these pieces followed by the pieces of `more`."""
        size = self.starts[-1]
        return ByteStrings(
            np.concatenate([self.data[:size], more.data]), np.concatenate([self.starts[:-1], size + more.starts])
        )

    def joined(self, chosen: Ids) -> bytes:
        """Return the pieces that have the chosen numbers, end to end."""
        return _joined(self.data, self.starts, chosen).tobytes()


@kernel
def _joined(data: Bytes, starts: Longs, chosen: Ids) -> Bytes:
    """Return `data[starts[p]:starts[p + 1]]` for each piece p in `chosen`, end to end."""
    size = _COPY_BYTES
    for piece in chosen:
        size += starts[unsigned(piece + 1)] - starts[unsigned(piece)]
    out = np.empty(size, np.uint8)
    at = 0
    for piece in chosen:
        start, stop = starts[unsigned(piece)], starts[unsigned(piece + 1)]
        for copied in range(0, stop - start, _COPY_BYTES):  # the next piece overwrites whatever is copied past `stop`
            copy_line(data, start + copied, out, at + copied)
        at += stop - start
    return out[:at]
