"""Users' text made safe to print, and labels, counts and times as text."""

import json
import math
from numbers import Integral, Real

from fifg_stream.errors import InputError


def quoted(label: str) -> str:
    """A JSON string that keeps accents readable, and no character that a terminal would act on."""
    return json.dumps(label, ensure_ascii=not label.isprintable())


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def spreadsheet_text(text: str) -> str:
    """A CSV cell that a spreadsheet will not run as a formula."""
    return ("'" if text.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(text)


def label_of(item: object) -> str:
    """Blank for what is missing. One gap in a column of ids makes pandas turn them to floats, so 17.0 is 17."""
    if isinstance(item, str | Integral) and not isinstance(item, bool):
        return str(item).strip()
    if isinstance(item, Real) and not isinstance(item, bool):
        number = float(item)
        return "" if math.isnan(number) else str(int(number) if number.is_integer() else number)
    if item is None or type(item).__name__ == "NAType":
        return ""
    raise InputError(f"an item is text or a number, not {type(item).__name__}")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
