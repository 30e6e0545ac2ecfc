"""Cuts JSON text into its values, and a value into its members, without decoding more of it than is needed."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import msgspec

from fifg_stream.errors import InputError
from fifg_stream.model.baskets import NO_TIME
from fifg_stream.readers.read_report import BLANK, ReadReport
from fifg_stream.readers.streams import CHUNK_BYTES, MAX_JSON_BYTES, TOO_MUCH_JSON
from fifg_stream.records.decoders import JSON, not_json_reason
from fifg_stream.records.reader import Record
from fifg_stream.records.rejects import TOO_DEEP, NotABasket

JsonText = bytes | msgspec.Raw  # a `Raw` is a view of part of a longer text

# The first line that shows how the text is laid out. `[]` and `{}` take one line in any layout.
_TELLING_LINE = re.compile(rb"^[ \t]*(?!(\[\]|\{\})[ \t]*$)\S.*", re.MULTILINE)
_FILLED = re.compile(r"[^ \t\n]")
_CHECK = msgspec.json.Decoder(msgspec.Raw).decode
_SPLIT = msgspec.json.Decoder(list[msgspec.Raw] | dict[str, msgspec.Raw]).decode
_SKIP = json.JSONDecoder(object_pairs_hook=len, parse_int=len).raw_decode  # the hooks keep what it builds small
_SMALL_BYTES = 1 << 16


def values_in(chunks: Iterable[bytes], report: ReadReport) -> Iterator[list[Record]]:
    """Yield the values that each chunk of whole lines completes. A record's offset is the line on which it begins.

    If the first value takes one line, so must the others. They are then not checked, which is left to their reader.
    """
    rest = iter(chunks)
    first_line, is_laid_out = 1, False
    for chunk in rest:
        if not is_laid_out and (telling := _TELLING_LINE.search(chunk)):
            is_laid_out = True
            if _is_unfinished(telling[0]):
                yield from _spread_values(chain([chunk], rest), first_line, report)
                return
        lines = list(map(bytes.strip, chunk.splitlines()))
        yield [Record(n, NO_TIME, line) for n, line in enumerate(lines, first_line) if line]
        if report.unit == "line":
            report.skip(BLANK, [n for n, line in enumerate(lines, first_line) if not line])
        first_line += len(lines)


def members(value: JsonText) -> Any:
    """Return the text of each member of an array or an object, in a list or a dict, and None for any other value.

    Raise `NotABasket` if the value is not JSON.
    """
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return _SPLIT(value)
    # Our own decoder says what is wrong. It also takes what JSON Lines may have and msgspec refuses, such as NaN.
    try:
        decoded = JSON.decode(bytes(value))
        if type(decoded) is dict:
            return {key: json.dumps(member).encode() for key, member in decoded.items()}
        return [json.dumps(member).encode() for member in decoded] if type(decoded) is list else None
    except RecursionError:
        raise NotABasket(TOO_DEEP) from None


def abridged(value: JsonText, most: int) -> Any:
    """Return a value decoded, but with only the first `most` members of each large array or object in it."""
    parts = members(value) if len(value) > _SMALL_BYTES else None
    if type(parts) is dict:
        return {key: abridged(part, most) for key, part in islice(parts.items(), most)}
    return [abridged(part, most) for part in parts[:most]] if parts else JSON.decode(bytes(value))


def line_refusal(report: ReadReport, line: int, cause: str) -> InputError:
    """Return an error that names a line, even if the report counts the input in records."""
    return InputError(f"{report.name}, line {line}: {cause}")


def _is_unfinished(line: bytes) -> bool:
    """Return whether a line is the beginning of a JSON value, and not the whole of one."""
    with suppress(msgspec.DecodeError, RecursionError):
        _CHECK(line)
        return False
    try:
        _SKIP(line.lstrip().decode("latin-1"))
    except json.JSONDecodeError as error:
        return error.pos == len(error.doc)
    except RecursionError:
        pass
    return False


def _spread_values(chunks: Iterable[bytes], line: int, report: ReadReport) -> Iterator[list[Record]]:
    """Yield the values that each chunk completes, where a value may take many lines. The first chunk is at `line`."""
    pending = bytearray()
    unfinished_bytes = 0  # how much was pending after the last search for a value's end
    for chunk in chain(chunks, [None]):
        pending += chunk or b""
        values: list[Record] = []
        # Each search starts over, so a long value is searched again only once it is several times as long.
        is_due = unfinished_bytes < CHUNK_BYTES or len(pending) > min(4 * unfinished_bytes, MAX_JSON_BYTES)
        if chunk is None or (chunk and is_due):
            text, done = pending.decode("latin-1"), 0  # in this encoding, a character's place is its byte's
            try:
                while filled := _FILLED.search(text, done):
                    line, done = line + text.count("\n", done, filled.start()), filled.start()
                    _, end = _SKIP(text, done)
                    values.append(Record(line, NO_TIME, text[done:end].encode("latin-1")))
                    line, done = line + text.count("\n", done, end), end
            except json.JSONDecodeError as error:
                if chunk is None or error.pos < len(text):
                    yield values
                    raise _syntax_refusal(error, done, line, report) from None
            except RecursionError:
                yield values
                raise line_refusal(report, line, TOO_DEEP) from None
            del pending[:done], text
            unfinished_bytes = len(pending)
        yield values
        if unfinished_bytes > MAX_JSON_BYTES:
            raise line_refusal(report, line, TOO_MUCH_JSON)


def _syntax_refusal(error: json.JSONDecodeError, start: int, line: int, report: ReadReport) -> InputError:
    """Return the error for a mistake in the value that begins at the place `start` in the text, which is on `line`."""
    if error.pos == len(error.doc):
        return line_refusal(report, line, not_json_reason(error.doc, error.pos))
    line_start = error.pos - error.colno + 1
    before, after = (
        part.encode("latin-1").decode(errors="replace")
        for part in (error.doc[line_start : error.pos], error.doc[error.pos : error.pos + 100])
    )
    lines_on = error.doc.count("\n", start, error.pos)
    within = f", in the value that begins on line {line}" if lines_on else ""
    return line_refusal(report, line + lines_on, not_json_reason(before + after, len(before)) + within)
