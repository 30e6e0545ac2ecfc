"""Writes the id of each receipt in a table, such as `536365/2010-12-01`: the values of its key, and then its day.

Stores keep a hash of this text and match later files against it, so the way in which it is written must not change.
"""

import hashlib
import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, tzinfo

import numpy as np

from fifg_stream.model.arrays import Longs
from fifg_stream.model.columns import SEGMENT
from fifg_stream.model.labels import LabelEncoder, LabelList, Labels
from fifg_stream.model.limits import MAX_LABEL_BYTES
from fifg_stream.readers.tables.blocks import Block, relabelled
from fifg_stream.readers.tables.plan import Plan
from fifg_stream.readers.tables.row_times import local_days

_WHOLE_FLOAT = re.compile(r"-?\d+\.0")
_NUMBER_MARKS = ".,'\u2019 \u00a0\u202f"
# A number as a spreadsheet shows it.
_GROUPED_DIGITS = re.compile(rf"[1-9]\d{{0,2}}([{_NUMBER_MARKS}])\d{{3}}(\1\d{{3}})*")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)? ?(Z|[-+]\d\d(:?\d\d)?)?")
_MAX_CHARACTER_BYTES = 4
_KEPT_CHARACTERS = 100  # of an id that is too long


def with_plain_keys(table: Block, plan: Plan) -> Block:
    """Return the table with its keys written in one way, whichever format or program they were saved by."""
    columns = dict(table.columns)
    for number in plan.text_keys:
        column = columns[number]
        all_text = "".join(column.names)
        if any(mark in all_text for mark in _NUMBER_MARKS + ":"):
            columns[number] = relabelled(column, list(map(_plain_key, column.names)))
    return replace(table, columns=columns)


def _plain_key(text: str) -> str:
    """Return 1017.0 and 1,017 as 1017, and an ISO 8601 time in one form, which for midnight is only the date."""
    if _WHOLE_FLOAT.fullmatch(text):
        return text.removesuffix(".0")
    if grouped := _GROUPED_DIGITS.fullmatch(text):
        return text.replace(grouped[1], "")
    if _ISO_TIME.fullmatch(text):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text)
            return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat().removesuffix("T00:00:00")
    return text


class ReceiptIds:
    """The ids of a table's receipts. If the time column is in the key, a receipt's whole time stands for its day."""

    def __init__(self, table: Block, plan: Plan, zone: tzinfo) -> None:
        self._keys = [_quoted_column(table.columns[number]) for number in plan.text_keys]
        self._plan = plan
        self._zone = zone

    def of(self, rows: Longs, starts: Longs | None) -> Labels:
        """Return the ids of some receipts, given a row of each and, if there are times, the time of its earliest."""
        parts = [LabelList.of(key.names).take(key.ids[rows]) for key in self._keys]
        if starts is not None:
            parts.append(self._day_texts(starts))
        texts = parts[0] if len(parts) == 1 else list(map("/".join, zip(*parts, strict=True)))
        if max(map(len, texts), default=0) * _MAX_CHARACTER_BYTES > MAX_LABEL_BYTES:
            texts = list(map(_within_limit, texts))
        if SEGMENT not in self._plan.basket_columns:  # only receipts of different segments can share a text
            return Labels(texts, np.arange(len(texts), dtype=np.int32))
        encoder = LabelEncoder()
        ids = encoder.encode(texts)
        return Labels(encoder.labels, ids)

    def _day_texts(self, times: Longs) -> list[str]:
        days, midnights = local_days(times, self._zone)
        distinct, places = np.unique(days, return_inverse=True)
        texts = np.datetime_as_string(distinct.astype("datetime64[D]")).astype(object)[places]
        if self._plan.is_time_in_key:
            in_day = times != midnights
            texts[in_day] = np.datetime_as_string(times[in_day].astype("datetime64[ms]"), timezone="UTC")
        return list(texts.tolist())


def _quoted_column(key: Labels) -> Labels:
    """Return a key with quotes around each value that has a slash or a quote, so that an id has only one reading."""
    if not _needs_quotes("".join(key.names)):
        return key
    return Labels(["'" + text.replace("'", "''") + "'" if _needs_quotes(text) else text for text in key.names], key.ids)


def _needs_quotes(text: str) -> bool:
    return "/" in text or "'" in text


def _within_limit(text: str) -> str:
    """Return an id as it is if a record can hold it, and otherwise its beginning and a hash of the whole."""
    encoded = text.encode()
    if len(encoded) <= MAX_LABEL_BYTES:
        return text
    return f"{text[:_KEPT_CHARACTERS]}...{hashlib.sha256(encoded).hexdigest()}"
