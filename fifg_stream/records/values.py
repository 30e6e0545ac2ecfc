"""The Python values that a schema's logical types decode to or a program gives, in the forms that msgpack can hold."""

from decimal import Decimal
from typing import Any

_MOST_DIGITS = 100  # 1E+999999 is whole too, but is not worth writing out
_EXACT_FLOATS = 1 << 53  # from here on, several whole numbers have the same float
_OBJECT_MARK = b"an object of type "
_KINDS = {bool: "true or false", list: "a list", dict: "a map"}


def as_plain(value: Any) -> int | str:
    """Return a value that msgpack has no type for as text, or as an integer if it is a small whole `Decimal`.

    A UUID gets its usual form, and a date or a time becomes ISO 8601.
    """
    if isinstance(value, Decimal) and value.is_finite() and value.adjusted() < _MOST_DIGITS and value == int(value):
        return int(value) if value.copy_abs() < 1 << 63 else str(int(value))
    return str(value)


def as_whole(value: Any) -> Any:
    """Return a float as an integer if it can stand for only that one. Any other value is returned as it is."""
    return int(value) if type(value) is float and value.is_integer() and abs(value) < _EXACT_FLOATS else value


def stand_in(value: object) -> bytes:
    """Return what takes the place of an object that has no plain form. It is rejected only if it is read."""
    return _OBJECT_MARK + type(value).__name__.encode()


def described(value: Any) -> str:
    """Return what a message calls a value that cannot be a label."""
    if type(value) is float:
        return f"{value}, which may have been rounded" if value.is_integer() else str(value)
    if type(value) is bytes and value.startswith(_OBJECT_MARK):
        return value[:100].decode(errors="replace")
    return _KINDS.get(type(value), "bytes")
