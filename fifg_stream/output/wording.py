"""Items, figures, times and selections in words, for the terminal and the report alike."""

from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo
from typing import Any

from fifg_stream.model.selection import Selection
from fifg_stream.model.times import iso_time
from fifg_stream.output.result_table import CellStyle, ResultContext
from fifg_stream.text import quoted


def cell_text(value: Any, style: CellStyle, names: Mapping[str, str], zone: tzinfo) -> str:
    """Return one cell of a result table as people read it. A missing figure is a dash."""
    if value is None:
        return "-"
    match style:
        case CellStyle.COUNT:
            return f"{value:,}"
        case CellStyle.SHARE:
            return share_text(value)
        case CellStyle.RATIO:
            return f"{value:,.2f}"
        case CellStyle.P_VALUE:
            return "<1e-99" if value < 1e-99 else f"{value:.1g}"
        case CellStyle.ITEMS:
            return items_text([value] if isinstance(value, str) else value, names)
        case CellStyle.TIME:
            return time_text(value, zone)
    return str(value)


def items_text(items: Sequence[str], names: Mapping[str, str]) -> str:
    """Return labels with commas between them, each followed by its product's name if it has one."""
    texts = []
    for label in items:
        text = quoted(label) if "," in label or label[0] == '"' else label
        texts.append(f"{text} ({names[label]})" if label in names else text)
    return ", ".join(texts)


def share_text(value: float) -> str:
    """Return a share as a percentage, with more decimal places if it is very small."""
    return f"{value:.2%}" if abs(value) >= 0.001 else f"{value * 100:.2g}%"


def time_text(iso: str, zone: tzinfo) -> str:
    """Return a time in ISO 8601 as a local date and time, leaving out the seconds or the time of day if they are 0."""
    local = datetime.fromisoformat(iso).astimezone(zone)
    return local.strftime("%Y-%m-%d %H:%M:%S").removesuffix(":00").removesuffix(" 00:00")


def selection_lines(context: ResultContext, zone: tzinfo) -> dict[str, str]:
    """Return in words which baskets an answer is about and which it is set against, each under its heading."""
    sides = {"Selected": context.selection, "Against": context.against}
    return {word: selection_text(side, zone) for word, side in sides.items() if side and not side.is_everything}


def selection_text(selection: Selection, zone: tzinfo) -> str:
    """Return a selection in words, such as "from 2026-03-01 (UTC) in leeds". It is blank for the whole store."""
    bounds = {"from": iso_time(selection.since_ms), "up to": iso_time(selection.until_ms)}
    parts = [f"{word} {time_text(iso, zone)}" for word, iso in bounds.items() if iso]
    if parts:
        parts.append(f"({zone})")
    for test in selection.filters:
        values = ", ".join(value or f"(no {test.column})" for value in sorted(test.values))
        parts.append(f"in all {test.column}s but {values}" if test.is_inverted else f"in {values}")
    return " ".join(parts)
