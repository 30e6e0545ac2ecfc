"""The command that shows what the granulators have rejected."""

import json
import logging
from typing import TYPE_CHECKING, Any

from fifg_stream.broker.settings import PartitionName
from fifg_stream.cli.kafka_options import KafkaGroup
from fifg_stream.cli.options import ListFormatOption
from fifg_stream.cli.terminal import TABLE_ROWS, print_csv, print_table, progress_bar
from fifg_stream.text import counted, printable

if TYPE_CHECKING:
    from fifg_stream.consumers.rejects import RejectGroup

_COLUMNS = ("count", "reason", "topic", "partition", "offset", "index", "original")
_ORIGINAL_CHARS = 200
_ORIGINAL_CHARS_IN_A_TABLE = 60

log = logging.getLogger(__name__)


def rejects(kafka: KafkaGroup, output: ListFormatOption = "table") -> None:
    """List the rejected records by reason, commonest first, with an example of each."""
    from fifg_stream.consumers.rejects import group_by_reason, read_rejected_topic

    with progress_bar() as progress:
        groups = group_by_reason(read_rejected_topic(kafka, progress))
    total = sum(group.count for group in groups)
    if output == "json":
        print(json.dumps({"rejects": total, "reasons": list(map(_fields, groups))}))
    elif output == "csv":
        print_csv(_COLUMNS, map(_fields, groups))
    elif groups:
        print_table(("count", "reason", "example", "original"), list(map(_table_row, groups[:TABLE_ROWS])), "><<<")
        rest = "; --format csv lists them all" if len(groups) > TABLE_ROWS else ""
        log.info("%s for %s%s.", counted(total, "reject"), counted(len(groups), "reason"), rest)
    else:
        print(f"There are no rejects on {kafka.rejected_topic}.")


def _fields(group: RejectGroup) -> dict[str, Any]:
    example = group.example
    place = example.topic, example.partition, example.offset, example.index
    original = _start_of(example.original, _ORIGINAL_CHARS)
    return dict(zip(_COLUMNS, (group.count, example.reason, *place, original), strict=True))


def _table_row(group: RejectGroup) -> list[str]:
    example = group.example
    place = f"{PartitionName(example.topic, example.partition)} offset {example.offset}"
    if example.index is not None:
        place += f" index {example.index}"
    return [f"{group.count:,}", example.reason, place, _start_of(example.original, _ORIGINAL_CHARS_IN_A_TABLE)]


def _start_of(original: bytes, length: int) -> str:
    """Return the start of a record as text, with escapes for control characters and for bytes that are not UTF-8."""
    text = printable(original.decode(errors="backslashreplace"))
    return text if len(text) <= length else f"{text[:length]}..."
