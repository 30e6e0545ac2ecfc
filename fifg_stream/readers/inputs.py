"""Works out the format of a file or a pipe, and reads its baskets with the reader for that format.

To add a format, write its reader, name the format in `InputFormat`, and give it an entry in `FORMATS`.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from fifg_stream.model.baskets import Baskets
from fifg_stream.readers.files import File, Pipe
from fifg_stream.readers.lines import read_fimi, read_jsonl
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import InputFormat, ReadSettings
from fifg_stream.readers.streams import NOT_UTF8, Content, peek, whole_lines
from fifg_stream.readers.tables.delimited import DelimitedText
from fifg_stream.readers.tables.parquet import open_parquet
from fifg_stream.readers.tables.rows import Table, read_table
from fifg_stream.readers.tables.shapes import is_table_with_header
from fifg_stream.runtime.progress import Progress, silent

_FILLED_LINE = re.compile(rb"^[ \t]*[^\s#%@].*", re.MULTILINE)  # a line that is neither blank nor a comment
_UNREADABLE = {
    b"PK\x03\x04": "it is a workbook or a zip archive: save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "it is a workbook: save the sheet as CSV",
    b"\xfd7zXZ": "it is packed with xz: unpack it, or use gzip or zstd",
    b"BZh91AY": "it is packed with bzip2: unpack it, or use gzip or zstd",
}
_JSON_START = re.compile(rb'\s*(\{\s*("|\}|$)|\[\s*(["{\[\]]|$|(null|-?\d+)\s*[,\]]))')
_SEQUENCE_OR_UTILITY = re.compile(rb"[-\d ]+ -1 -2\s*$|[\d ]+:[\d.]+:[\d. ]+$")  # `1 2 -1 3 -1 -2`, or `1 2:10:5 5`
_SAMPLE_BYTES = 1 << 16


@dataclass(frozen=True)
class FileFormat:
    """How a format is recognised and read. Its reader gives either batches of baskets, or a table to make them from."""

    read: Callable[[Content, ReadSettings, ReadReport], Iterator[Baskets] | Table]
    suffixes: tuple[str, ...]
    magic: bytes | None = None  # the first bytes of a binary format; None for a text format
    takes_fields: bool = False  # whether the -field options apply


FORMATS = {
    InputFormat.FIMI: FileFormat(read_fimi, (".dat", ".fimi", ".spmf")),
    InputFormat.JSONL: FileFormat(read_jsonl, (".jsonl", ".ndjson", ".json"), takes_fields=True),
    InputFormat.CSV: FileFormat(partial(DelimitedText, usual_delimiter=","), (".csv",)),
    InputFormat.TSV: FileFormat(partial(DelimitedText, usual_delimiter="\t"), (".tsv", ".tab")),
    InputFormat.PARQUET: FileFormat(open_parquet, (".parquet",), magic=b"PAR1\x15"),
}
_COMPRESSED_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd")


def read_baskets(
    source: File | Pipe, settings: ReadSettings, report: ReadReport, progress: Progress = silent
) -> Iterator[Baskets]:
    """Yield an input's baskets in batches, numbered from the first.

    A pipe gives an empty batch whenever it has no more for the moment.
    """
    opened = open_input(source, settings, report, progress)
    yield from report.numbered(opened if isinstance(opened, Iterator) else read_table(opened, settings, report))


def open_input(
    source: File | Pipe, settings: ReadSettings, report: ReadReport, progress: Progress = silent
) -> Iterator[Baskets] | Table:
    """Start the reader for an input's format. Raise `InputError` if the settings have options of another format."""
    kind, chunks = _identify(source, settings, report, progress)
    if settings.fields and not FORMATS[kind].takes_fields:
        raise report.refusal(f"it is read as {kind}, and the -field options are for JSON Lines")
    opened = FORMATS[kind].read(Content(chunks, source.path if isinstance(source, File) else None), settings, report)
    if settings.is_of_table and isinstance(opened, Iterator):
        raise report.refusal(f"it is read as {kind}, which takes no table options (JSON Lines takes --items-field)")
    return opened


def _identify(
    source: File | Pipe, settings: ReadSettings, report: ReadReport, progress: Progress
) -> tuple[InputFormat, Iterator[bytes]]:
    """Return an input's format, and its content, which is in whole lines if the format is text.

    The first of these decides: a binary format's first bytes, --input-format, the file's name, and how the text begins.
    """
    start, chunks = peek(source.content(progress), bool)
    for magic, cause in _UNREADABLE.items():
        if start.startswith(magic):
            raise report.refusal(cause)
    path = source.path.with_suffix("") if source.path.suffix.lower() in _COMPRESSED_SUFFIXES else source.path
    by_name = next((kind for kind, entry in FORMATS.items() if path.suffix.lower() in entry.suffixes), None)
    binary = [
        kind
        for kind, entry in FORMATS.items()
        if entry.magic and (start.startswith(entry.magic) or kind is (settings.format or by_name))
    ]
    if binary:
        return binary[0], chunks
    if not settings.encoding and (start.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in start[:4]):  # UTF-16
        raise report.refusal(NOT_UTF8)
    start, chunks = peek(whole_lines(chunks, report.name, settings.encoding), _FILLED_LINE.search)
    return settings.format or _sniff_text_format(start, by_name, settings, report), chunks


def _sniff_text_format(
    start: bytes, by_name: InputFormat | None, settings: ReadSettings, report: ReadReport
) -> InputFormat:
    """Return the format of text that begins with `start`. Raise `InputError` if the text leaves it in doubt.

    `by_name` is the format that the file's suffix stands for. It decides, unless it is FIMI: `.dat` can be anything.
    """
    if by_name not in (None, InputFormat.FIMI):
        return by_name
    first = _FILLED_LINE.search(start)
    lines = _FILLED_LINE.findall(start, first.start(), first.end() + _SAMPLE_BYTES) if first else []
    if settings.fields or (lines and _JSON_START.match(lines[0])):
        return InputFormat.JSONL
    texts = [line.decode(errors="replace") for line in lines]
    n_delimited = sum(bool(re.search("[,;|]", text)) for text in texts)
    if settings.is_of_table or (not by_name and 2 * n_delimited > len(lines)):
        return InputFormat.CSV
    if lines and _SEQUENCE_OR_UTILITY.match(lines[0]):
        raise report.refusal("it seems to be SPMF's sequences or utilities: pass --input-format fimi if it is baskets")
    if any(is_table_with_header([text.split(delimiter) for text in texts]) for delimiter in "\t|"):
        return InputFormat.CSV
    if is_table_with_header([text.split() for text in texts]):
        raise report.refusal("it seems to have a header: pass --delimiter ' ' if it is a table, or --input-format fimi")
    # In "whole milk<TAB>jam", the space may or may not separate two items.
    if not by_name and any("\t" in text.strip() and re.search(r"[^\W\d] \w|\w [^\W\d]", text) for text in texts):
        raise report.refusal("it has both tabs and spaces: pass --input-format tsv if items have spaces, or else fimi")
    return InputFormat.FIMI
