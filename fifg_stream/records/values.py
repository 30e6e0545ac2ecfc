"""The Python values that a schema's logical types decode to, in the plain forms that msgpack can hold."""

from decimal import Decimal
from typing import Any

_MOST_DIGITS = 100  # 1E+999999 is whole too, but is not worth writing out


def as_plain(value: Any) -> int | str:
    """Return a value that msgpack has no type for as text, or as an integer if it is a small whole `Decimal`.

    A UUID gets its usual form, and a date or a time becomes ISO 8601.
    """
    if isinstance(value, Decimal) and value.is_finite() and value.adjusted() < _MOST_DIGITS and value == int(value):
        return int(value) if value.copy_abs() < 1 << 63 else str(int(value))
    return str(value)
