"""What can become of an entry. This must not import numpy."""

from enum import IntEnum


class Status(IntEnum):
    """What has become of an entry. Each has exactly one status, so the tallies add up. Stores hold these numbers."""

    BASKET = 0  # it stands for a receipt that is counted
    UNSOLD = 1  # it stands for a receipt that sells nothing, or is a record that was passed over
    MERGED = 2  # it is a further line or part of a receipt
    DUPLICATE = 3  # its receipt had the same content already
    SKIPPED = 4  # its receipt had other content, which stands under --on-conflict skip
    REPLACED = 5  # a later entry has taken its place
    VOIDED = 6  # it is a void, or an entry that a void took out
    TOO_LARGE = 7  # its receipt has grown past the limits on a basket
