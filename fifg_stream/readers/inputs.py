"""Choosing the reader for an input: by what the user said, then by its name, then by how it begins."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from fifg_stream.model.baskets import Baskets
from fifg_stream.readers.compression import peeked
from fifg_stream.readers.files import File, Pipe
from fifg_stream.readers.fimi import read_fimi
from fifg_stream.readers.jsonl import read_jsonl
from fifg_stream.readers.lines import NOT_UTF8, whole_lines
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import InputFormat, ReadSettings
from fifg_stream.readers.tables.delimited import DelimitedText
from fifg_stream.readers.tables.rows import Table, read_table
from fifg_stream.readers.tables.shapes import has_header
from fifg_stream.runtime.progress import Progress, silent

_BY_SUFFIX = {
    **dict.fromkeys((".dat", ".fimi", ".spmf"), InputFormat.FIMI),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), InputFormat.JSONL),
    **dict.fromkeys((".tsv", ".tab"), InputFormat.TSV),
    ".csv": InputFormat.CSV,
    ".parquet": InputFormat.PARQUET,
}
_PACKED_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd")
_NOT_READ = {
    b"PK\x03\x04": "it is a workbook or a zip archive: save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "it is a workbook: save the sheet as CSV",
    b"\xfd7zXZ": "it is packed with xz: unpack it, or use gzip or zstd",
    b"BZh91AY": "it is packed with bzip2: unpack it, or use gzip or zstd",
}
_CONTENT = re.compile(rb"^[ \t]*[^\s#%@].*", re.MULTILINE)
_JSON = re.compile(rb'\s*(\{\s*("|\}|$)|\[\s*(["{\[\]]|$|(null|-?\d+)\s*[,\]]))')
_DELIMITER = re.compile(rb"[,;|]")
_NOT_BASKETS = re.compile(rb"[-\d ]+ -1 -2\s*$|[\d ]+:[\d.]+:[\d. ]+$")
_SAMPLE_BYTES = 1 << 16


def read_baskets(
    found: File | Pipe, reading: ReadSettings, report: ReadReport, progress: Progress = silent
) -> Iterator[Baskets]:
    """The baskets, numbered from the first. A pipe gives an empty batch whenever it has no more for now."""
    return numbered(_batches(found, reading, report, progress), report)


def numbered(batches: Iterable[Baskets], report: ReadReport) -> Iterator[Baskets]:
    for batch in batches:
        yield batch.numbered_from(report.baskets)
        report.baskets += len(batch)
        report.items += int(batch.offsets[-1])


def open_table(found: File | Pipe, reading: ReadSettings, report: ReadReport) -> Table:
    """For an input that can only be a table."""
    kind, content = _opened(found, replace(reading, format=reading.format or InputFormat.CSV), report, silent)
    return _table(kind, content, found, reading, report)


def _batches(found: File | Pipe, reading: ReadSettings, report: ReadReport, progress: Progress) -> Iterator[Baskets]:
    kind, content = _opened(found, reading, report, progress)
    if reading.is_of_table and kind in (InputFormat.FIMI, InputFormat.JSONL):
        raise report.refusal(f"it is read as {kind}, which takes no table options (JSON Lines takes --items-field)")
    if reading.fields and kind is not InputFormat.JSONL:
        raise report.refusal(f"it is read as {kind}, and the -field options are for JSON Lines")
    if kind is InputFormat.FIMI:
        yield from read_fimi(content, report, read_ahead=isinstance(found, File))
    elif kind is InputFormat.JSONL:
        yield from read_jsonl(content, reading, report)
    else:
        yield from read_table(_table(kind, content, found, reading, report), reading, report)


def _opened(
    found: File | Pipe, reading: ReadSettings, report: ReadReport, progress: Progress
) -> tuple[InputFormat, Iterator[bytes]]:
    """Its format, and its content: in whole lines, if it is text."""
    start, content = peeked(found.content(progress), bool)
    for magic, cause in _NOT_READ.items():
        if start.startswith(magic):
            raise report.refusal(cause)
    path = found.path.with_suffix("") if found.path.suffix.lower() in _PACKED_SUFFIXES else found.path
    by_name = _BY_SUFFIX.get(path.suffix.lower())
    if (reading.format or by_name) is InputFormat.PARQUET or start.startswith(b"PAR1\x15"):
        return InputFormat.PARQUET, content
    if not reading.encoding and (start.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in start[:4]):
        raise report.refusal(NOT_UTF8)
    start, runs = peeked(whole_lines(content, report.name, reading.encoding), _CONTENT.search)
    return reading.format or _text_format(by_name, start, reading, report), runs


def _text_format(by_name: InputFormat | None, start: bytes, reading: ReadSettings, report: ReadReport) -> InputFormat:
    if by_name not in (None, InputFormat.FIMI):
        return by_name
    first = _CONTENT.search(start)
    lines = _CONTENT.findall(start, first.start(), first.end() + _SAMPLE_BYTES) if first else []
    if reading.fields or (lines and _JSON.match(lines[0])):
        return InputFormat.JSONL
    if reading.is_of_table or (not by_name and 2 * sum(bool(_DELIMITER.search(line)) for line in lines) > len(lines)):
        return InputFormat.CSV
    if lines and _NOT_BASKETS.match(lines[0]):
        raise report.refusal("it seems to be SPMF's sequences or utilities: pass --input-format fimi if it is baskets")
    texts = [line.decode(errors="replace") for line in lines]
    for separator in ("\t", "|"):
        if has_header([text.split(separator) for text in texts]):
            return InputFormat.CSV
    if has_header([text.split() for text in texts]):
        raise report.refusal("it seems to have a header: pass --delimiter ' ' if it is a table, or --input-format fimi")
    if not by_name and any("\t" in text.strip() and re.search(r"[^\W\d] \w|\w [^\W\d]", text) for text in texts):
        raise report.refusal("it has both tabs and spaces: pass --input-format tsv if items have spaces, or else fimi")
    return InputFormat.FIMI


def _table(
    kind: InputFormat, content: Iterator[bytes], found: File | Pipe, reading: ReadSettings, report: ReadReport
) -> Table:
    if kind is not InputFormat.PARQUET:
        return DelimitedText(content, reading, report, "\t" if kind is InputFormat.TSV else ",")
    from fifg_stream.readers.tables.parquet import open_parquet

    return open_parquet(found.path if isinstance(found, File) else None, content, report)
