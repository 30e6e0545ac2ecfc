"""Reads the baskets of a file or a pipe, with the reader for its format.

`FORMATS` lists the readers. docs/architecture.md says how to add one.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from fifg_stream.model.baskets import Baskets
from fifg_stream.readers.files import File, Pipe
from fifg_stream.readers.fimi import read_fimi
from fifg_stream.readers.jsonl import read_jsonl
from fifg_stream.readers.read_report import ReadReport, Unclear
from fifg_stream.readers.settings import InputFormat, ReadSettings
from fifg_stream.readers.sniffing import FILLED_LINE, sniff_text_format
from fifg_stream.readers.streams import NOT_UTF8, Content, peek, whole_lines
from fifg_stream.readers.suggestions.trials import with_suggestions
from fifg_stream.readers.tables.delimited import DelimitedText
from fifg_stream.readers.tables.parquet import open_parquet
from fifg_stream.readers.tables.plan import Head
from fifg_stream.readers.tables.rows import Table, read_table
from fifg_stream.readers.tables.workbook import Sheet
from fifg_stream.runtime.progress import Progress, silent

# Inputs that begin with these bytes are refused, whatever their name or --input-format.
_UNREADABLE = {
    b"\xfd7zXZ": "it is packed with xz: unpack it, or use gzip or zstd",
    b"BZh91AY": "it is packed with bzip2: unpack it, or use gzip or zstd",
}


@dataclass(frozen=True)
class FileFormat:
    """How a format is recognised and read. Its reader gives either batches of baskets, or a table to make them from."""

    read: Callable[[Content, ReadSettings, ReadReport], Iterator[Baskets] | Table]
    suffixes: tuple[str, ...]
    magic: tuple[bytes, ...] = ()  # the ways in which a binary format begins; a text format has none
    takes_fields: bool = False  # whether the -field options apply


FORMATS = {
    InputFormat.FIMI: FileFormat(read_fimi, (".dat", ".fimi", ".spmf")),
    InputFormat.JSONL: FileFormat(read_jsonl, (".jsonl", ".ndjson", ".json"), takes_fields=True),
    InputFormat.CSV: FileFormat(partial(DelimitedText, usual_delimiter=","), (".csv",)),
    InputFormat.TSV: FileFormat(partial(DelimitedText, usual_delimiter="\t"), (".tsv", ".tab")),
    InputFormat.PARQUET: FileFormat(open_parquet, (".parquet",), magic=(b"PAR1\x15",)),
    InputFormat.WORKBOOK: FileFormat(Sheet, (), magic=(b"PK\x03\x04", b"\xd0\xcf\x11\xe0")),
}
_MARKUP = (b"<?xml", b"<!doctype", b"<html", b"<table", b"<head", b"<meta")  # some shops export these as .xls
_COMPRESSED_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd")


def read_baskets(
    source: File | Pipe, settings: ReadSettings, report: ReadReport, progress: Progress = silent
) -> Iterator[Baskets]:
    """Yield an input's baskets in batches, numbered from the first.

    A pipe gives an empty batch whenever it has no more for the moment.
    """
    opened = None
    try:
        opened = open_input(source, settings, report, progress)
        yield from report.numbered(opened if isinstance(opened, Iterator) else read_table(opened, settings, report))
    except Unclear as error:
        heads = {} if isinstance(opened, Iterator | None) else {settings.sheet: opened.head}
        if isinstance(source, File) and isinstance(opened, DelimitedText):
            heads = {}  # text is quick to read again, and other options may split it in another way
        raise with_suggestions(error, settings, partial(_open_sample, source, heads), str(source.path)) from None


def _open_sample(
    source: File | Pipe, heads: dict[str | None, Head], settings: ReadSettings, report: ReadReport
) -> Head | Iterator[Baskets]:
    """Return the start of an input again. `heads` has those that are known already, by sheet."""
    if settings.sheet in heads:
        return heads[settings.sheet]
    if isinstance(source, Pipe):
        raise report.refusal("a pipe cannot be read again")
    opened = open_input(source, settings, report)
    if isinstance(opened, Sheet):
        heads[settings.sheet] = opened.head
    return opened if isinstance(opened, Iterator) else opened.head


def open_input(
    source: File | Pipe, settings: ReadSettings, report: ReadReport, progress: Progress = silent
) -> Iterator[Baskets] | Table:
    """Start the reader for an input's format. Raise `InputError` if the settings have options of another format."""
    kind, chunks = _identify(source, settings, report, progress)
    if settings.fields and not FORMATS[kind].takes_fields:
        raise report.refusal(f"it is read as {kind}, and the -field and other record options are for JSON Lines")
    if settings.sheet is not None and kind is not InputFormat.WORKBOOK:
        raise report.refusal(f"it is read as {kind}, and --sheet is for workbooks")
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
    start, chunks = peek(whole_lines(chunks, report.name, settings.encoding), FILLED_LINE.search)
    if start.lstrip().lower().startswith(_MARKUP):
        raise report.refusal(
            "it is HTML or XML, whatever its name: open it in a spreadsheet, and save it as .xlsx or CSV"
        )
    return settings.format or sniff_text_format(start, by_name, settings, report), chunks
