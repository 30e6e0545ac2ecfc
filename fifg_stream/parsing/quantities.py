"""Decides whether a quantity, or a cell of a one-hot table, stands for a sale."""

import re

# The ways in which a one-hot table writes true and false, in lower case.
YES = frozenset({"true", "t", "yes", "y", "x", "1", "1.0", "1,0"})
NO = frozenset({"false", "f", "no", "n", "?", "-", "", "0", "0.0", "0,0", "na", "nan"})

# Only the sign matters, so it makes no difference whether a comma marks decimals or thousands.
_NUMBER = re.compile(r"(?P<before>[-+\u2212(]?)\s*(?P<digits>[.,]?\d[\d.,'\u2019\s]*)(?:[eE][-+]?\d+)?(?P<after>[-)]?)")


def is_sale(quantity: str) -> bool | None:
    """Return whether a quantity is above zero, or None if it is not a number. Minus two may be written (2) or 2-."""
    match = _NUMBER.fullmatch(quantity)
    if not match:
        return None
    is_zero = not any(digit.isdecimal() and int(digit) for digit in match["digits"])
    return not (is_zero or match["after"] or match["before"] not in ("", "+"))


def is_ticked(cell: str) -> bool | None:
    """Return whether a one-hot cell says that its item was sold, or None if it is not true, false or a quantity."""
    word = cell.lower()
    return word in YES if word in YES or word in NO else is_sale(cell)
