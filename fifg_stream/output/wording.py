"""Items, figures and selections in words, for the terminal and the report alike."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, tzinfo
from typing import Any

from fifg_stream.text import quoted

Cell = Callable[[Any], str]


def named(items: Sequence[str], names: Mapping[str, str]) -> str:
    shown = [quoted(label) if "," in label or label[0] == '"' else label for label in items]
    return ", ".join(
        f"{text} ({names[label]})" if label in names else text for label, text in zip(items, shown, strict=True)
    )


def share(value: float | None) -> str:
    return "-" if value is None else f"{value:.2%}" if abs(value) >= 0.001 else f"{value * 100:.2g}%"


def ratio(value: float | None) -> str:
    return "-" if value is None else "inf" if math.isinf(value) else f"{value:,.2f}"


def chance(value: float | None) -> str:
    return "-" if value is None else "<1e-99" if value < 1e-99 else f"{value:.1g}"


def whole(value: int) -> str:
    return f"{value:,}"


def moment(iso: str, zone: tzinfo) -> str:
    local = datetime.fromisoformat(iso).astimezone(zone)
    return local.strftime("%Y-%m-%d %H:%M:%S").removesuffix(":00").removesuffix(" 00:00")


def selected(selection: Mapping[str, Any], zone: tzinfo) -> str:
    """From its JSON form."""
    parts = [
        f"{word} {moment(selection[key], zone)}"
        for word, key in (("from", "since"), ("up to", "until"))
        if selection[key]
    ]
    parts += [f"({zone})"] * bool(parts)
    for key, words in (("segments", "in"), ("except_segments", "in all segments but")):
        if selection.get(key):
            parts.append(f"{words} {', '.join(name or '(no segment)' for name in selection[key])}")
    return " ".join(parts)


def shown_columns(key: str, header: Mapping[str, Any]) -> dict[str, tuple[str, Cell | None]]:
    """For a sheet: by heading, the column and how a figure of it is written. Text has None."""
    is_exact = header.get("measure", "exact") == "exact"
    shown: dict[str, dict[str, tuple[str, Cell | None]]] = {
        "itemsets": {
            **(
                {"count": ("count", whole), "support": ("support", share)}
                if is_exact
                else {header["measure"]: ("support", share)}
            ),
            "gsup": ("gsup", share),
            "items": ("items", None),
        },
        "rules": {
            "count": ("count", whole),
            "support": ("support", share),
            "confidence": ("confidence", share),
            "lift": ("lift", ratio),
            "p-value": ("p_value", chance),
            "if": ("antecedent", None),
            "then": ("consequent", None),
        },
        "changes": {
            "count": ("count", whole),
            "against": ("against_count", whole),
            "support": ("support", share),
            "against ": ("against_support", share),
            "p-value": ("p_value", chance),
            "of link": ("link_p_value", chance),
            "change": ("change", None),
            "items": ("items", None),
        },
        "suggestions": {
            "count": ("count", whole),
            "confidence": ("confidence", share),
            "lift": ("lift", ratio),
            "from": ("source", None),
            "offer": ("item", None),
            "because of": ("antecedent", None),
        },
        "support": {"count": ("count", whole), "support": ("support", share), "items": ("items", None)},
        "periods": {
            "from": ("since", None),
            "baskets": ("baskets", whole),
            "count": ("count", whole),
            "support": ("support", share),
        },
    }
    return shown[key]


def cell_text(column: str, value: Any, figure: Cell | None, names: Mapping[str, str], zone: tzinfo) -> str:
    if figure:
        return figure(value)
    if column == "since":
        return moment(value, zone)
    return (
        named((value,) if column == "item" else value, names)
        if column == "item" or isinstance(value, tuple)
        else str(value)
    )
