"""Works out an input's format from how it begins, and refuses what would otherwise be misread."""

import re
from dataclasses import replace

from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import InputFormat, ReadSettings
from fifg_stream.readers.tables.shapes import is_table_with_header

FILLED_LINE = re.compile(rb"^[ \t]*[^\s#%@].*", re.MULTILINE)  # a line that is neither blank nor a comment
_JSON_START = re.compile(rb'\s*(\{\s*("|\}|$)|\[\s*(["{\[\]]|$|(null|-?[\d.]+)\s*[,\]]))')
_SEQUENCE_OR_UTILITY = re.compile(rb"[-\d ]+ -1 -2\s*$|[\d ]+:[\d.]+:[\d. ]+$")  # `1 2 -1 3 -1 -2`, or `1 2:10:5 5`
_ARFF = re.compile(rb"^@attribute\s", re.IGNORECASE | re.MULTILINE)  # SPMF has @ATTRIBUTE= with no space
_RULE = re.compile(rb"\s*[-=]{3}[-=+|\s]*")
_SAMPLE_BYTES = 1 << 16


def sniff_text_format(
    start: bytes, by_name: InputFormat | None, settings: ReadSettings, report: ReadReport
) -> InputFormat:
    """Return the format of text that begins with `start`. Raise `InputError` if the text leaves it in doubt.

    `by_name` is the format that the file's suffix stands for. It decides, unless it is FIMI: `.dat` can be anything.
    """
    if _ARFF.search(start, 0, _SAMPLE_BYTES):
        raise report.refusal("it is ARFF, which is not read: save its data as CSV, with a header")
    if by_name not in (None, InputFormat.FIMI):
        return by_name
    first = FILLED_LINE.search(start)
    lines = FILLED_LINE.findall(start, first.start(), first.end() + _SAMPLE_BYTES) if first else []
    if settings.fields or (lines and _JSON_START.match(lines[0])):
        return InputFormat.JSONL
    texts = [line.decode(errors="replace") for line in lines]
    n_delimited = sum(bool(re.search("[,;|]", text)) for text in texts)
    if settings.is_of_table or (not by_name and 2 * n_delimited > len(lines)):
        return InputFormat.CSV
    if any(map(_RULE.fullmatch, lines)):
        raise report.refusal("it seems to be a printed report, with a line of dashes: export it as CSV")
    if lines and _SEQUENCE_OR_UTILITY.match(lines[0]):
        raise report.refusal("it seems to be SPMF's sequences or utilities: pass --input-format fimi if it is baskets")
    if any(is_table_with_header([text.split(delimiter) for text in texts]) for delimiter in "\t|"):
        return InputFormat.CSV
    if is_table_with_header([text.split() for text in texts]):
        raise report.unclear(
            "it seems to have a header: pass --delimiter space if it is a table, or --input-format fimi",
            replace(settings, delimiter=" "),
        )
    if _is_matrix([text.split() for text in texts]):
        raise report.refusal(
            "it has only 0 and 1, as a one-hot table with no header does: "
            "pass --delimiter space (or tab) --layout onehot --header-line 0, or --input-format fimi if they are items"
        )
    # In "whole milk<TAB>jam", the space may or may not separate two items.
    if not by_name and any("\t" in text.strip() and re.search(r"[^\W\d] \w|\w [^\W\d]", text) for text in texts):
        raise report.unclear(
            "it has both tabs and spaces: pass --input-format tsv if items have spaces, or else fimi",
            replace(settings, format=InputFormat.TSV),
        )
    return InputFormat.FIMI


def _is_matrix(rows: list[list[str]]) -> bool:
    """Return whether rows of one width hold only 0 and 1, and are too wide to list these as items once each."""
    return len(rows) > 1 and len(rows[0]) > 2 and all(len(row) == len(rows[0]) and {*row} <= {"0", "1"} for row in rows)
