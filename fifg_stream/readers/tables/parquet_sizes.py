"""Measures how much memory a Parquet column will take, before any of it is read.

A few bytes of Parquet can stand for gigabytes, and pyarrow has no limit on what it unpacks. The sizes in a file's
footer are not binding on its pages, and leave out the text that delta encoding repeats, so the pages' own headers are
read. Field numbers are those of `parquet.thrift`, in the format's specification.
"""

import io
import struct
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

# The columns that are read from one row group may pass a limit only if their stored bytes are in proportion.
MAX_BYTES, MAX_BYTES_PER_STORED = 64 << 20, 100
MAX_LIST_ITEMS, MAX_LIST_ITEMS_PER_STORED = 10_000_000, 20

_WIDEST_NUMBER = 32  # in bytes, of a decimal
_PLAIN_DICTIONARY, _DELTA_BYTE_ARRAY, _RLE_DICTIONARY = 2, 7, 8
_CODECS = {"LZ4": "lz4_raw"}  # the others have the same name in the footer and in pyarrow


class Size(NamedTuple):
    """What a column takes in one row group."""

    stored: int  # bytes in the file
    unpacked: int  # bytes in memory
    list_items: int


class _Page(NamedTuple):
    start: int  # of its bytes in the file, after the header
    stored: int
    unpacked: int
    n_values: int  # with the missing ones; 0 for a dictionary
    encoding: int | None  # None for a dictionary
    version_2: dict[int, Any] | None  # the header of a page of that version, whose levels are not compressed


def oversized(sizes: dict[str, Size]) -> dict[str, str]:
    """Return the columns that must be left out for the rest to be within the limits, each with the cause."""
    stored = sum(size.stored for size in sizes.values())
    causes = {}
    for amounts, limit, per_stored, unit in (
        ({name: size.unpacked for name, size in sizes.items()}, MAX_BYTES, MAX_BYTES_PER_STORED, "bytes"),
        ({name: size.list_items for name, size in sizes.items()}, MAX_LIST_ITEMS, MAX_LIST_ITEMS_PER_STORED, "items"),
    ):
        total = 0
        for name in sorted(amounts, key=amounts.__getitem__):
            total += amounts[name]
            if total > max(limit, per_stored * stored):
                causes[name] = (
                    f"unpacks to {amounts[name]:,} {unit} in one row group. The limit for all the columns that are "
                    f"read is {limit:,}, or {per_stored} for each byte that they take in the file if that is more. "
                    "If its values are right, write smaller row groups"
                )
    return causes


def measure(file: IO[bytes], chunk: Any, column: Any, *, keeps_dictionary: bool) -> Size:
    """Return the size of a column chunk, given its metadata and its column's. Raise `ValueError` if it is damaged.

    With `keeps_dictionary`, the column will be read in a form that holds each value of its dictionary only once.
    """
    try:
        pages = list(_pages(file, chunk))
        sizes = [page.unpacked for page in pages]
        n_values = sum(page.n_values for page in pages)
        stored = sum(page.stored for page in pages)
        if column.physical_type != "BYTE_ARRAY":  # numbers are small, and only one page is unpacked at a time
            unpacked = max(*sizes, 0, n_values * column.length if column.length > _WIDEST_NUMBER else 0)
        else:
            unpacked = sum(sizes)
        size = Size(stored, unpacked, n_values if column.max_repetition_level else 0)
        if column.physical_type != "BYTE_ARRAY" or keeps_dictionary or oversized({"": size}):
            return size
        return size._replace(unpacked=unpacked + _repeated_bytes(file, pages, chunk.compression, column))
    except (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, struct.error) as error:
        raise ValueError("a page is damaged") from error


def _pages(file: IO[bytes], chunk: Any) -> Iterator[_Page]:
    """Yield the pages that pyarrow would read, which end once they have given the chunk's number of values."""
    file_size = file.seek(0, io.SEEK_END)
    file.seek(min(chunk.dictionary_page_offset or chunk.data_page_offset, chunk.data_page_offset or file_size))
    values_left = chunk.num_values
    while values_left > 0:
        header = _struct(file)
        data = {0: header.get(5), 3: header.get(8)}.get(header[1]) or {1: 0}  # by the page's type
        encoding = data.get(4 if header[1] == 3 else 2)
        page = _Page(file.tell(), header[3], header[2], data[1], encoding, data if header[1] == 3 else None)
        if min(page.stored, page.unpacked, page.n_values) < 0 or page.start + page.stored > file_size:
            raise ValueError("a page's size is wrong")
        yield page
        values_left -= page.n_values
        file.seek(page.start + page.stored)


def _repeated_bytes(file: IO[bytes], pages: list[_Page], compression: str, column: Any) -> int:
    """Return the most bytes of text that the pages repeat, from their dictionary or from the value before."""
    total = longest = 0
    for page in pages:
        if page.encoding is None:
            longest = max(_plain_lengths(_values_of(file, page, compression, column)), default=longest)
        elif page.encoding in (_PLAIN_DICTIONARY, _RLE_DICTIONARY):
            total += page.n_values * longest
        elif page.encoding == _DELTA_BYTE_ARRAY:  # it begins with the length that each value shares with the last
            total += _sum_of_packed(_values_of(file, page, compression, column), page.n_values)
    return total


def _values_of(file: IO[bytes], page: _Page, compression: str, column: Any) -> bytes:
    """Return a page's bytes, decompressed, and without the levels that say where lists and missing values are."""
    skipped = page.version_2[5] + page.version_2[6] if page.version_2 else 0
    file.seek(page.start + skipped)
    data = file.read(page.stored - skipped)
    if data and compression != "UNCOMPRESSED" and (page.version_2 or {}).get(7, True):
        data = pa.decompress(data, page.unpacked - skipped, _CODECS.get(compression, compression), asbytes=True)
    if page.encoding is not None and not page.version_2:
        for _ in filter(None, (column.max_repetition_level, column.max_definition_level)):
            data = data[4 + int.from_bytes(data[:4], "little") :]
    return data


def _plain_lengths(data: bytes) -> Iterator[int]:
    place = 0
    while place < len(data):
        (length,) = struct.unpack_from("<I", data, place)
        yield length
        place += 4 + length


def _sum_of_packed(data: bytes, most_values: int) -> int:
    """Return the sum of the numbers that the data begins with, which are in the encoding DELTA_BINARY_PACKED.

    Each block has its least difference between neighbours, a width for each of its runs, and then the runs of bits.
    """
    if not data:
        return 0
    stream = io.BytesIO(data)
    block_size, n_runs, count, last = _varint(stream), _varint(stream), _varint(stream), _signed(stream)
    run_size = block_size // n_runs
    if count > most_values or block_size > MAX_LIST_ITEMS:
        raise ValueError("a page's count is wrong")
    words = np.ndarray(len(data) + 1, "<i8", data + bytes(8), strides=1)  # the eight bytes from each place on
    total = last
    at_once = block_size * (1 + (1 << 16) // block_size)
    for first in range(1, count, at_once):
        n_values = min(count - first, at_once)
        least, starts, all_widths = [], [], bytearray()
        for _ in range(0, n_values, block_size):
            least.append(_signed(stream))
            all_widths += stream.read(n_runs)
            starts.append(stream.tell())
            stream.seek(sum(all_widths[-n_runs:]) * run_size // 8, io.SEEK_CUR)
        widths = np.repeat(np.array(all_widths, np.int64), run_size).reshape(-1, block_size)
        bits = (widths.cumsum(axis=1) - widths + 8 * np.array(starts)[:, None]).ravel()[:n_values]
        steps = (words[bits >> 3] >> (bits & 7)) & ((1 << widths.ravel()[:n_values]) - 1)
        numbers = (last + (steps + np.repeat(least, block_size)[:n_values]).cumsum()).astype(np.uint32)
        total, last = total + int(numbers.sum()), int(numbers[-1])
    return total


def _struct(stream: IO[bytes]) -> dict[int, Any]:
    """Read a struct in Thrift's compact form, with the types that a page's header has. Return its fields by number."""
    fields: dict[int, Any] = {}
    number = 0
    while mark := stream.read(1)[0]:
        number = number + (mark >> 4) if mark >> 4 else _signed(stream)
        match mark & 15:
            case 1 | 2 as kind:
                fields[number] = kind == 1
            case 4 | 5 | 6:
                fields[number] = _signed(stream)
            case 8:  # bytes, which are only ever statistics
                stream.seek(_varint(stream), io.SEEK_CUR)
            case 12:
                fields[number] = _struct(stream)
            case _:
                raise ValueError("a page's header has a field of an unknown type")
    return fields


def _varint(stream: IO[bytes]) -> int:
    number = 0
    for shift in range(0, 70, 7):
        byte = stream.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            return number
    raise ValueError("a number is too long")


def _signed(stream: IO[bytes]) -> int:
    number = _varint(stream)
    return (number >> 1) ^ -(number & 1)
