"""Records with ids equal a plain dictionary of receipts, however their granules are ordered and batched."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

from fifg_stream.granulation.codec import decode, encode
from fifg_stream.granulation.granulator import SourceGranulator
from fifg_stream.granulation.granule import ClosedBy
from fifg_stream.model.source import Source, position
from fifg_stream.model.times import DAY_MS
from fifg_stream.options.loading import granule_settings_of, read_settings_of
from fifg_stream.records.reader import Record, RecordReader
from fifg_stream.store.sqlite import candidates, receipt_index
from fifg_stream.store.sqlite.backup import back_up
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.pruning import prune
from fifg_stream.store.sqlite.summary import summarise
from fifg_stream.store.sqlite.writer import StoreWriter
from tests.support.stores import TALLIES, RoundChecker, check_fuzzy_sets, seeds, stored_baskets, stored_granules

MARCH_1_MS = 1_772_323_200_000
FIELDS = {
    "id_field": "no",
    "segment_field": "shop",
    "time_field": "at",
    "delete_when": "type=void",
    "only": "type=sale",
}
WHOLE = FIELDS | {"items_field": "skus"}
LINES = FIELDS | {"items_field": "sku", "quantity_field": "qty", "lines": True}


def granules_of(records, options, partition=0, **settings):
    """Return the granules of one partition's records, each a timestamp and a value, as the topic would give them."""
    reading, source = read_settings_of(options), Source.of_partition("id", "sales", partition)
    granulator = SourceGranulator(source, granule_settings_of({"granule_size": 10} | settings))
    encoded = [
        Record(offset, sent, value and json.dumps(value).encode(), b"7") for offset, (sent, value) in enumerate(records)
    ]
    entries, rejects = RecordReader(reading.clock, reading.fields).read(encoded)
    closed = granulator.push(entries, [reject.end for reject in rejects])
    return [decode(encode(one)) for one in closed + granulator.close(ClosedBy.END, position(len(records)))]


def interleaved(rng, records, options):
    """Spread records over three partitions, and return their granules in a random order that keeps each partition's."""
    partitions = [[], [], []]
    for record in records:
        rng.choice(partitions).append(record)
    queues = [granules_of(some, options, number) for number, some in enumerate(partitions)]
    turns = [queue for queue in queues for _ in queue]
    rng.shuffle(turns)
    return [queue.pop(0) for queue in turns]


def store(db, granules):
    with (writer := StoreWriter(db)).transaction():
        writer.add(granules)


def stored(records, options=WHOLE, **settings):
    """Return the baskets and the tallies that one partition's records come to."""
    with open_store(None, create=True) as db:
        store(db, granules_of(records, options, **settings))
        return sorted(sorted(items) for items, _, _ in stored_baskets(db)), tallies(db)


def tallies(db):
    summary = summarise(db)
    return +Counter({name: getattr(summary, name) for name in TALLIES})


def whole_receipts(rng):
    """Return records of sales, re-sends, updates, voids and other events, and the receipts that the last ones leave."""
    records, receipts, last = [], {}, {}
    for step in range(900):
        number, kind = max(step // 4 - int(rng.expovariate(0.1)), 0), rng.random()
        shop = "only" if number % 3 == 0 else rng.choice(["leeds", "york"])  # the other two use the same numbers
        value = {"type": "sale", "no": number, "shop": shop, "at": MARCH_1_MS + number + rng.randrange(2)}
        if kind < 0.1:
            value = {"type": "cart", "no": number, "shop": shop, "skus": ["p1"]}
        elif kind < 0.25:
            value = {"type": "void", "no": number} | ({} if shop == "only" else {"shop": shop})
            receipts.pop((number, shop), None)
        else:
            value["skus"] = [f"p{rng.randrange(5)}" for _ in range(rng.randrange(4))]
            value = last[number, shop] = last.get((number, shop), value) if kind < 0.5 else value
            receipts[number, shop] = frozenset(value["skus"]), value["at"], shop
        records.append((MARCH_1_MS + DAY_MS + step, value))
    return records, list(receipts.values())


def receipts_in_lines(rng):
    """Return records of interleaved and late lines, returns and voids, and the receipts that they add up to."""
    records, lines, times, voided = [], {}, {}, set()
    for step in range(1200):
        key = max(step // 12 - int(rng.expovariate(0.3)), 0), rng.choice(["leeds", "york"])
        value = {"type": "sale", "no": key[0], "shop": key[1], "at": MARCH_1_MS + rng.randrange(1000)}
        if rng.random() < 0.02:
            value["type"] = "void"
            voided.add(key)
        else:
            value |= {"sku": f"p{rng.randrange(5)}", "qty": rng.choice([1, 1, 2, -1])}
            lines.setdefault(key, Counter())[value["sku"]] += value["qty"]
            times[key] = min(times.get(key, value["at"]), value["at"])
        records.append((MARCH_1_MS + DAY_MS + step, value))
    return records, [(frozenset(+net), times[key], key[1]) for key, net in lines.items() if +net and key not in voided]


@pytest.mark.parametrize("seed", seeds(2, 8))
@pytest.mark.parametrize(("feed", "options"), [(whole_receipts, WHOLE), (receipts_in_lines, LINES)])
def test_a_store_and_one_rebuilt_at_once_equal_a_dictionary_of_receipts(seed, feed, options, monkeypatch):
    monkeypatch.setattr(receipt_index, "_PAGE_ENTRIES", 4)
    for module in (receipt_index, candidates):
        monkeypatch.setattr(module, "MOST_RUN_ENTRIES", 200)
    rng = random.Random(seed)
    records, expected = feed(rng)
    granules = interleaved(rng, records, options)
    with open_store(Path("live.db"), create=True) as live, open_store(None, create=True) as rebuilt:
        writer, rounds, done = StoreWriter(live), RoundChecker(live, seed), 0
        writer.keeps_old_granules = True
        while done < len(granules):
            step = rng.choice([1, 1, 2, 5])
            with writer.transaction():
                writer.add(granules[max(done - rng.choice([0, 0, 3]), 0) : done + step])  # some are read again
            done += step
            if 2 * done > len(granules) and rng.random() < 0.8:
                rounds.check(stored_baskets(live))
        store(rebuilt, granules)
        assert Counter(stored_baskets(live)) == Counter(expected)
        assert tallies(live).total() == len(records)
        assert (stored_granules(rebuilt), tallies(rebuilt)) == (stored_granules(live), tallies(live))
        check_fuzzy_sets(live)
        assert rounds.followed
    assert back_up(Path("live.db"), Path("copy.db")).baskets == len(expected)


def sale(number, items, day=None, sent_day=40, **more):
    own_time = {} if day is None else {"at": MARCH_1_MS + day * DAY_MS}
    return MARCH_1_MS + sent_day * DAY_MS + 1, {"type": "sale", "no": number, "skus": items, **own_time, **more}


def void(number, sent_day=40, **more):
    return sale(number, [], None, sent_day, type="void", **more)


@pytest.mark.parametrize(
    ("records", "baskets", "tallied"),
    [
        ([sale(1, ["tea"], 0), sale(1, ["tea"], 0, sent_day=90)], [["tea"]], {"duplicates": 1}),
        ([sale(1, ["tea"]), sale(1, ["tea"], sent_day=41)], [["tea"]], {"duplicates": 1}),
        ([sale(1, ["tea"], 0), sale(1, ["jam"], 30)], [["jam"]], {"replaced": 1}),
        ([sale(1, ["tea"], 0), sale(1, ["tea"], 31)], [["tea"], ["tea"]], {}),
        ([sale(1, ["tea"]), sale(1, ["jam"], sent_day=71)], [["jam"], ["tea"]], {}),
        ([sale(1, ["tea"], shop="a"), sale(1, ["jam"], shop="b")], [["jam"], ["tea"]], {}),
        ([sale(1, ["tea"], 0), void(1)], [], {"voided": 2}),  # a backfill is older than the window when it is voided
        ([sale(1, ["tea"]), void(1, sent_day=71)], [["tea"]], {"voided": 1}),
        ([sale(1, ["tea"]), void(1, sent_day=39)], [], {"voided": 2}),  # in one partition, clocks do not decide
        ([sale(1, ["tea"], shop="a"), sale(1, ["jam"], shop="b"), void(1)], [["tea"]], {"voided": 2}),
        (
            [sale(1, ["tea"], shop="a"), sale(1, ["jam"], shop="b"), void(1, shop="a"), void(1)],
            [["jam"]],
            {"voided": 3},
        ),
        ([sale(1, ["tea"]), void(1), sale(1, ["jam"])], [["jam"]], {"voided": 2}),
        ([sale(1, ["tea"], type="cart"), sale(2, [])], [[]], {"passed_over": 1}),
    ],
)
def test_what_a_few_records_come_to(records, baskets, tallied):
    assert stored(records) == (baskets, +Counter(baskets=len(baskets), **tallied))


def test_numbers_that_restart_each_day_lose_no_sale_under_a_short_window():
    records = [sale(number, ["tea"], day) for day in range(5) for number in range(30)]
    assert stored(records + records[:40], id_window="12h")[1] == {"baskets": 150, "duplicates": 40}


def test_a_replacement_on_another_day_is_pointed_out(caplog):
    stored([sale(1, ["tea"], 0), sale(1, ["jam"], 0), sale(2, ["tea"]), sale(2, ["jam"], sent_day=42)])
    assert not caplog.text
    stored([sale(1, ["tea"], 0), sale(1, ["jam"], 1)])
    assert "Replaced 1 receipt by a record whose time is 12 hours or more away" in caplog.text


@pytest.mark.parametrize(
    ("options", "values", "baskets"),
    [
        ({"id_field": "@key"}, [{"items": ["tea"], "segment": "york"}, None], []),
        ({"id_field": "@key"}, [["tea"], ["jam"]], [{"tea"}, {"jam"}]),
        ({"envelope": "debezium"}, [{"op": op, "after": {"items": [op]}} for op in "cu"], [{"u"}]),
    ],
)
def test_a_tombstone_or_a_change_to_a_row_finds_a_receipt_that_is_older_than_the_window(options, values, baskets):
    with open_store(None, create=True) as db:
        for number, value in enumerate(values):
            store(db, granules_of([(MARCH_1_MS + number * 90 * DAY_MS, value)], options, number))
        assert [items for items, _, _ in stored_baskets(db)] == baskets


def test_a_time_that_equals_the_records_timestamp_is_still_the_sales_own():
    monday, tuesday = ((value["at"], value) for _, value in (sale(1, ["tea"], 0), sale(1, ["jam"], 1)))
    assert stored([monday, tuesday, (tuesday[0] + 5, monday[1])], id_window="12h")[0] == [["jam"], ["tea"]]


def test_a_receipt_that_updates_have_moved_in_time_is_still_found():
    records = [sale(number, ["tea"], None, 0) for number in range(8)] + [sale(1, ["jam"], None, 29), void(1, 31)]
    (granule,) = granules_of(records, WHOLE, granule_size=100)
    with open_store(None, create=True) as db:
        for start, end in ((0, 8), (8, 9), (9, 10)):
            store(db, [granule.between(position(start), position(end))])
        assert tallies(db) == {"baskets": 7, "replaced": 1, "voided": 2}


def test_pruning_keeps_a_recent_void_that_is_waiting_for_its_sale():
    with open_store(None, create=True) as db:
        store(db, granules_of([void(1, 41)], WHOLE, 0) + granules_of([sale(2, ["oil"], 0)], WHOLE, 1))
        assert prune(db, MARCH_1_MS + DAY_MS).granules == 1
        store(db, granules_of([sale(1, ["tea"])], WHOLE, 2))
        assert stored_baskets(db) == []


def line(number, item):
    return MARCH_1_MS, {"type": "sale", "no": number, "sku": item, "qty": 1}


def test_late_lines_that_outgrow_a_granule_move_to_another_and_are_still_matched():
    records = [line(number, f"{number}-{k}".ljust(900, "x")) for k in range(150) for number in range(10)]
    granules = granules_of([*records, (MARCH_1_MS, {"type": "void", "no": 9})], LINES, granule_size=500)
    with open_store(None, create=True) as db:
        for granule in granules[:-1]:
            store(db, [granule])
        store(db, [granules[-1].between(granules[-1].start, position(len(records)))])
        assert sum(map(bool, stored_granules(db))) == 2
        store(db, granules[-1:])
        assert [len(items) for items, _, _ in stored_baskets(db)] == [150] * 9


def test_a_receipt_whose_lines_pass_the_limits_is_rejected_and_stops_growing(caplog):
    records = [*(line(1, f"{k}".ljust(900, "x")) for k in range(700)), line(2, "tea")]
    with open_store(None, create=True) as db:
        for granule in granules_of(records, LINES, granule_size=50):
            store(db, [granule])
        assert [items for items, _, _ in stored_baskets(db)] == [{"tea"}]
        assert (tallies(db)["rejects"], tallies(db).total()) == (1, len(records))
    assert "Rejected 1 receipt whose lines are past the limits" in caplog.text


def test_records_that_are_passed_over_do_not_move_the_col_rule():
    sales = [sale(number, [f"p{number % 7}", f"p{number % 3}"]) for number in range(200)]
    mixed = [record for one in sales for record in (sale(0, ["gin"], type="cart"), one)]
    assert [one.n_sold for one in granules_of(mixed, WHOLE)] == [one.n for one in granules_of(sales, WHOLE)]
