"""gzip and zstd: joined, cut short, and from a pipe that stays open."""

import gzip
import os
import random
import zlib
from itertools import islice
from pathlib import Path

import pytest
import zstandard

from fifg_stream.readers.files import pipe_chunks
from fifg_stream.readers.streams import DamagedData, decompressed

COMPRESSORS = {
    "gzip": gzip.compress,
    "zstd": zstandard.compress,
    "zstd with a checksum": zstandard.ZstdCompressor(write_checksum=True).compress,
}


@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize("text", [b"tea jam\n" * 99, random.Random(0).randbytes(99)], ids=["repeats", "noise"])
@pytest.mark.parametrize("form", COMPRESSORS)
def test_data_that_is_cut_anywhere_is_refused_and_gives_nothing_false(form, text, is_live):
    one = COMPRESSORS[form](text)
    assert b"".join(decompressed([one + one], is_live=is_live)) == text + text
    for cut in {*range(4, 2 * len(one))} - {len(one)}:
        given = []
        with pytest.raises(DamagedData):
            given.extend(decompressed([(one + one)[:cut]], is_live=is_live))
        assert (text + text).startswith(b"".join(given))


def unfinished_gzip(text):
    compressor = zlib.compressobj(wbits=31)
    return compressor.compress(text) + compressor.flush(zlib.Z_SYNC_FLUSH)


def unfinished_zstd(text):
    compressor = zstandard.ZstdCompressor().compressobj()
    return compressor.compress(text) + compressor.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)


@pytest.mark.parametrize(
    ("whole", "unfinished"), [(gzip.compress, unfinished_gzip), (zstandard.compress, unfinished_zstd)]
)
def test_a_pipe_gives_all_that_has_come_and_then_says_that_it_is_quiet(whole, unfinished):
    reading, writing = os.pipe()
    os.write(writing, whole(b"tea\n") + whole(b"jam\n") + unfinished(b"oil\n"))
    chunks = pipe_chunks(Path(f"/dev/fd/{reading}"))
    given = b""
    for chunk in islice(chunks, 200):
        given += chunk
        if given == b"tea\njam\noil\n":
            break
    assert (given, next(chunks)) == (b"tea\njam\noil\n", b"")
    os.close(writing)
    with pytest.raises(DamagedData, match="cut short"):
        list(chunks)
    os.close(reading)
