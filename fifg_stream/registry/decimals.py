"""Decimal numbers as Avro and Confluent's Protobuf type both hold them."""

from decimal import Decimal

from fifg_stream.records.rejects import NotABasket

_MAX_BYTES = 500  # over 1,000 digits; the conversion's time grows with the square of the length
_MAX_SCALE = 20_000  # more than any database allows


def decimal_of(unscaled: bytes, scale: int) -> Decimal:
    """Return a big-endian, two's-complement integer with its decimal point moved `scale` places to the left."""
    if len(unscaled) > _MAX_BYTES or abs(scale) > _MAX_SCALE:
        raise NotABasket("it has a decimal number of over 1,000 digits")
    return Decimal(f"{int.from_bytes(unscaled, signed=True)}e{-scale}")
