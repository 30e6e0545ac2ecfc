import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from fifg_stream.parsing.dates import parse_times, with_date_order
from fifg_stream.parsing.settings import TimeFormat

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# In London the clocks skip the first of these times, and show the second twice.
CLOCK_CHANGES = [datetime(2026, 3, 29, 1, 30), datetime(2026, 10, 25, 1, 30)]


@pytest.mark.parametrize("zone", ["UTC", "Europe/London", "Australia/Lord_Howe"])
@pytest.mark.parametrize(
    ("spelling", "given"),
    [
        ("%Y-%m-%dT%H:%M:%S.%f", None),
        ("%Y%m%dT%H%M%S.%f", None),
        ("%a, %d %B %Y %H:%M:%S,%f", None),
        ("%d.%m.%y %H:%M:%S.%f", "dmy"),
        ("%m/%d/%Y %I:%M:%S.%f %p", "mdy"),
        ("%f|%j|%Y|%H%M%S", "%f|%j|%Y|%H%M%S"),
    ],
)
def test_times_are_those_of_datetime(zone, spelling, given):
    rng = random.Random(spelling)
    moments = [datetime(1981, 1, 1) + timedelta(milliseconds=rng.randrange(3 * 10**12)) for _ in range(100)]
    moments += CLOCK_CHANGES
    times, problems = parse_times([moment.strftime(spelling) for moment in moments], TimeFormat(ZoneInfo(zone), given))
    expected = [(moment.replace(tzinfo=ZoneInfo(zone)) - EPOCH) // timedelta(milliseconds=1) for moment in moments]
    assert (times.tolist(), problems) == (expected, {})


def test_each_bad_time_has_its_own_reason():
    _, problems = parse_times(["2026-03-01", "2026-02-31", "01/02/2026", "1772357400"], TimeFormat())
    assert list(problems) == [1, 2, 3]
    for place, reason in ((1, "is not a date"), (2, "more than one order"), (3, "--time-format seconds")):
        assert reason in problems[place]


def test_a_strict_reading_takes_only_iso_8601_and_numbers():
    values = ["2026-03-01T09:30Z", 1772357400000.0, "14/03/2026", "1772357400000", True]
    times, problems = parse_times(values, TimeFormat(), strict=True)
    assert (times[:2].tolist(), list(problems)) == ([1772357400000] * 2, [2, 3, 4])


def test_an_order_is_settled_only_when_no_other_fits():
    assert with_date_order(["01/02/2026", "no date"], TimeFormat()).format is None
    assert with_date_order(["01/02/2026", "no date", "14/02/2026"], TimeFormat()).format == "dmy"
