"""Reads a quantity, and decides whether a cell of a one-hot table stands for a sale."""

import re

from fifg_stream.model.receipts import MAX_QUANTITY, ONE_UNIT

# The ways in which a one-hot table writes true and false, in lower case.
YES = frozenset({"true", "t", "yes", "y", "x", "1", "1.0", "1,0"})
NO = frozenset({"false", "f", "no", "n", "?", "-", "", "0", "0.0", "0,0", "na", "nan"})

_NUMBER = re.compile(
    r"(?P<before>[-+\u2212(]?)\s*(?P<digits>[.,]?\d[\d.,'\u2019\s]*)(?P<exponent>[eE][-+]?\d+)?(?P<after>[-)]?)"
)
_ONE_THOUSANDS_COMMA = re.compile(r"[1-9]\d{0,2},\d{3}")
_SAFE_DIGITS = 7  # a whole number of this length is within `MAX_QUANTITY`


def parse_quantity(text: str) -> int | None:
    """Return a quantity in millionths, or None if it is not a number. Minus two may be written (2) or 2-.

    The last point or comma marks the decimals, unless there are several of that mark or it is as in 1,000.
    """
    if text.isdecimal() and len(text) <= _SAFE_DIGITS:  # the usual case, which needs no pattern
        return int(text) * ONE_UNIT
    match = _NUMBER.fullmatch(text)
    if not match:
        return None
    digits = re.sub(r"['\u2019\s]", "", match["digits"])
    at = max(digits.rfind("."), digits.rfind(","))
    if at < 0 or digits.count(digits[at]) > 1 or _ONE_THOUSANDS_COMMA.fullmatch(digits):
        at = len(digits)
    whole = re.sub("[.,]", "", digits[:at])
    size = float(f"0{whole}.{digits[at + 1 :]}{match['exponent'] or ''}")
    millionths = max(round(min(size * ONE_UNIT, MAX_QUANTITY)), 1) if size else 0
    return -millionths if match["after"] or match["before"] not in ("", "+") else millionths


def is_sale(quantity: str) -> bool | None:
    """Return whether a quantity is above zero, or None if it is not a number."""
    millionths = parse_quantity(quantity)
    return None if millionths is None else millionths > 0


def is_ticked(cell: str) -> bool | None:
    """Return whether a one-hot cell says that its item was sold, or None if it is not true, false or a quantity."""
    word = cell.lower()
    return word in YES if word in YES or word in NO else is_sale(cell)
