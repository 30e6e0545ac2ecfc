"""A result as JSON, CSV or FIMI text, a piece at a time so that a large one is never held as text."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from fifg_stream.formats.rowtext import Figure, Listed, rows_text
from fifg_stream.formats.text import iso_time, quoted
from fifg_stream.mining.query import Measure
from fifg_stream.mining.result import Result

MAX_RECORD_BYTES = 900_000  # under Kafka's default limit
_JSON_ROW = ', {"items": ['

_CAVEATS = {
    Measure.GSUP: "Gsup figures are upper bounds on support: these items may never have been bought together.",
    Measure.MIN: "Figures under min are upper bounds on support: these items may never have been bought together.",
    Measure.PRODUCT: "Figures under product are estimates that assume items sell independently within a granule.",
}


def notes(result: Result) -> list[str]:
    """What a reader must know so as not to misread the result."""
    query = result.query
    said = [_CAVEATS[query.measure]] if query.measure in _CAVEATS else []
    if query.measure is Measure.GSUP and query.length is None and query.max_length is None:
        lengths = query.longest if query.shortest == query.longest else f"{query.shortest} to {query.longest}"
        said.append(f"Under gsup the length is {lengths}, unless --length or --max-length says otherwise.")
    if query.gamma:
        said.append("The dynamic minimum support (--gamma) can drop itemsets that are frequent.")
    if not result.baskets:
        said.append("There are no baskets.")
    elif result.best_missed is not None:
        share = result.best_missed / result.baskets
        best = f"{result.best_missed}/{result.baskets}"
        said.append(f"No itemset was found at this threshold. The best support is {best} ({share * 100:.3g}%).")
    elif not result:
        said.append(f"No itemset was found {'at this threshold' if query.has_threshold else 'of this length'}.")
    return [*said, *result.omissions]


def min_count(result: Result) -> int | None:
    """The threshold in baskets, where it is a count."""
    query = result.query
    if query.measure is not Measure.EXACT or not query.has_threshold:
        return None
    return int(query.floor(result.baskets, query.shortest))


def json_text(result: Result) -> Iterator[bytes]:
    yield _opening(_header(result))
    yield from _json_rows(result)
    yield b"]}\n"


def result_record(result: Result, mined_ms: int) -> str:
    """One JSON object that fits a Kafka record: the best rows, and whether any were left out."""
    rows = b""
    for block in _json_rows(result):
        if len(rows := rows + block) > MAX_RECORD_BYTES:
            break
    if (
        truncated := len(rows) > MAX_RECORD_BYTES
    ):  # no label can hold a row's opening, since its quotes would be escaped
        rows = rows[: max(rows.rfind(_JSON_ROW.encode(), 0, MAX_RECORD_BYTES + len(_JSON_ROW)), 0)]
    header = _header(result) | {"mined_at": iso_time(mined_ms), "truncated": truncated}
    return (_opening(header) + rows + b"]}").decode()


def csv_text(result: Result) -> Iterator[bytes]:
    """Items are a JSON list, which loads back whatever the labels are and which no spreadsheet takes for a formula."""
    yield f"items,{'names,' * bool(result.names)}length,count,support,gsup\n".encode()
    yield from rows_text(
        Listed('"[', result.itemsets.items, list(map(_in_cell, result.labels)), ", "),
        *_names(result, ']","[', _in_cell),
        Figure(result.itemsets.lengths, ']",{},'.format),
        _counts(result, lambda count, support: f"{count or ''},{support},"),
        Figure(result.gsup_values, lambda value: f"{value / result.baskets}\n"),
    )


def fimi_text(result: Result) -> Iterator[bytes]:
    words = [label if _is_plain_word(label) else quoted(label) for label in result.labels]
    return rows_text(
        Listed("", result.itemsets.items, words, " "),
        _counts(result, lambda count, support: f" ({count or support})" + "\n" * (not result.names)),
        *_names(result, " # ", lambda name: quoted(name) if name else "null"),
        *[Figure(result.itemsets.values, lambda _: "\n")] * bool(result.names),
    )


def _in_cell(text: str | None) -> str:
    return quoted(text).replace('"', '""') if text else "null"


def _is_plain_word(label: str) -> bool:
    return label.isprintable() and " " not in label and label[0] not in '"('


def _header(result: Result) -> dict[str, Any]:
    query = result.query
    return {
        "baskets": result.baskets,
        "granules": result.granules,
        "measure": query.measure.value,
        "min_count": min_count(result),
        "top": query.best,
        "min_length": query.shortest,
        "max_length": query.longest,
        "notes": notes(result),
        "total": len(result),
    }


def _opening(header: dict[str, Any]) -> bytes:
    return json.dumps(header | {"itemsets": []}).removesuffix("]}").encode()


def _json_rows(result: Result) -> Iterator[bytes]:
    items = result.itemsets.items
    blocks = rows_text(
        Listed(_JSON_ROW, items, list(map(json.dumps, result.labels)), ", "),
        *_names(result, '], "names": [', json.dumps),
        _counts(result, lambda count, support: f'], "count": {count or "null"}, "support": {support}'),
        Figure(result.gsup_values, lambda value: f', "gsup": {value / result.baskets}}}'),
    )
    yield next(blocks, b"").removeprefix(b", ")
    yield from blocks


def _names(result: Result, before: str, text: Callable[[str | None], str]) -> list[Listed]:
    """Nothing, unless some product has a name."""
    names = result.names
    return (
        [Listed(before, result.itemsets.items, [text(names.get(label)) for label in result.labels], ", ")]
        if names
        else []
    )


def _counts(result: Result, text: Callable[[int | None, float], str]) -> Figure:
    return Figure(result.itemsets.values, lambda value: text(*result.count_and_support(value)))
