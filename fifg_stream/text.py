"""Small text helpers: making users' text safe to show, turning an item into its label, and writing counts."""

import json
import math
import re
from collections.abc import Iterable
from itertools import islice
from numbers import Integral, Real

from fifg_stream.errors import InputError

_FEW = 3
# Three zeros are left alone, since 100.000 is how much of Europe writes a hundred thousand.
_WHOLE_DECIMAL = re.compile(r"(0|-?[1-9][0-9]*)\.(?!000$)0+")


def quoted(label: str) -> str:
    """Return a label as a JSON string. Accents stay readable, unless it has characters that a terminal would act on."""
    return json.dumps(label, ensure_ascii=not label.isprintable())


def printable(text: str) -> str:
    """Return the text with each unprintable character, such as a newline, replaced by its Python escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def spreadsheet_text(text: str) -> str:
    """Return printable text for a CSV cell, with an apostrophe in front if a spreadsheet would run it as a formula."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@"))
    return printable(f"'{text}" if is_formula else text)


def label_of(item: object) -> str:
    """Return the label of an item that is given as text or a number. A missing value gives a blank label.

    17.0 gives "17", because pandas turns a whole column of ids into floats if one of them is missing.
    """
    if isinstance(item, str | Integral) and not isinstance(item, bool):
        return str(item).strip()
    if isinstance(item, Real) and not isinstance(item, bool):
        number = float(item)
        if number.is_integer():
            return str(int(number))
        return "" if math.isnan(number) else str(number)
    if item is None or type(item).__name__ == "NAType":  # pandas.NA, recognised without importing pandas
        return ""
    raise InputError(f"an item is text or a number, not {type(item).__name__}")


def plain_labels(texts: list[str]) -> list[str]:
    """Return trimmed texts as the labels of items or segments: `42.0` is `42`, as it would be if it were a number."""
    if ".0" not in "".join(texts):
        return texts
    return [match[1] if (match := _WHOLE_DECIMAL.fullmatch(text)) else text for text in texts]


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 basket" or "2,500 baskets"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(texts: Iterable[str]) -> str:
    """Return the first three texts with commas between, and say if there are more."""
    shown = list(islice(texts, _FEW + 1))
    return ", ".join(shown[:_FEW]) + (" and more" if len(shown) > _FEW else "")


def more_or_fewer(change: int, noun: str) -> str:
    """Return a change in a number with its noun, such as "1 more basket" or "2,500 fewer baskets"."""
    return (
        counted(abs(change), f"{'more' if change > 0 else 'fewer'} {noun}") if change else f"as many {noun}s as before"
    )
