"""The choices for a file that has a stored receipt with other content. This must not import numpy."""

from enum import StrEnum


class OnConflict(StrEnum):
    """The values of --on-conflict."""

    REFUSE = "refuse"
    REPLACE = "replace"  # the file is a corrected export
    MERGE = "merge"  # a receipt is split over files, or over days
    SKIP = "skip"  # the stored receipt stands
    ADD = "add"  # receipt numbers are used again, so the file's baskets get no ids and nothing is a duplicate
