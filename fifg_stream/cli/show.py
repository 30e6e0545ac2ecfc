"""Printing a mining result."""

import logging
import sys
from collections.abc import Mapping
from itertools import islice

from fifg_stream.cli.options import Format
from fifg_stream.cli.tables import TABLE_ROWS, print_table
from fifg_stream.formats import results
from fifg_stream.formats.text import counted, quoted
from fifg_stream.mining.query import Measure
from fifg_stream.mining.result import Result

_WRITERS = {Format.JSON: results.json_text, Format.CSV: results.csv_text, Format.FIMI: results.fimi_text}
_MAX_TOP_ROWS = 1000

log = logging.getLogger(__name__)


def show(result: Result, output: Format) -> None:
    if output is Format.TABLE:
        _table(result)
    else:
        sys.stdout.buffer.writelines(_WRITERS[output](result))
    sys.stdout.flush()
    for note in results.notes(result):
        log.info("%s", note)


def _table(result: Result) -> None:
    query = result.query
    print(f"{_title(result)}, from {counted(result.baskets, 'basket')} in {counted(result.granules, 'granule')}")
    if not result:
        return
    rows = list(islice(result.rows(), min(query.top or TABLE_ROWS, _MAX_TOP_ROWS)))
    columns = {}
    if query.measure is Measure.EXACT:
        columns["count"] = [f"{row.count:,}" for row in rows]
    columns["support" if query.measure is Measure.EXACT else query.measure.value] = [_share(r.support) for r in rows]
    columns["gsup"] = [_share(row.gsup) for row in rows]
    columns["items"] = [", ".join(_name(result.labels[item], result.names) for item in row.items) for row in rows]
    print()
    print_table(list(columns), list(zip(*columns.values(), strict=True)), ">" * (len(columns) - 1) + "<")
    if len(result) > len(rows):
        print(f"... and {len(result) - len(rows):,} more; --format csv or json lists them all")


def _title(result: Result) -> str:
    query = result.query
    title = f"{'Top ' if query.best and result else ''}{counted(len(result), 'itemset')}"
    if query.shortest == query.longest:
        title += f" of {counted(query.shortest, 'item')}"
    elif query.longest:
        title += f" of {query.shortest} to {query.longest} items"
    elif query.shortest > 1:
        title += f" of {query.shortest} or more items"
    if query.measure is not Measure.EXACT:
        return f"{title} by {query.measure.value}"
    return f"{title} with a count of {least:,} or more" if (least := results.min_count(result)) else title


def _share(value: float) -> str:
    return f"{value:.2%}" if value >= 0.001 else f"{value * 100:.2g}%"


def _name(label: str, names: Mapping[str, str]) -> str:
    shown = quoted(label) if "," in label or label[0] == '"' else label
    return f"{shown} ({names[label]})" if label in names else shown
