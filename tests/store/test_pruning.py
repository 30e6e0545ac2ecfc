from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.pruning import prune
from fifg_stream.store.sqlite.summary import size_in_bytes, summarise
from tests.support.build import add_timed, random_baskets, read_collection

STORE = Path("fifg.db")
DAY_MS = 86_400_000
MARCH_1_MS = 1_772_323_200_000


@given(st.lists(st.lists(st.integers(1, 20), min_size=1, max_size=4), max_size=8), st.lists(st.integers(0, 21)))
def test_just_the_granules_whose_newest_basket_is_before_the_time_go_and_the_counts_add_up(granules, cuts):
    with open_store(None, create=True) as db:
        for number, times in enumerate(granules):
            add_timed(db, [[str(number)]] * len(times), times)
        dropped = sum(prune(db, cut).baskets for cut in cuts)
        found, summary = read_collection(db, with_baskets=True), summarise(db)
    kept = [str(n) for n, times in enumerate(granules) if max(times) >= max(cuts, default=0) for _ in times]
    assert [found.labels[item] for item in found.baskets.ids] == kept
    assert dropped == (summary.pruned.baskets if summary.pruned else 0) == sum(map(len, granules)) - len(kept)


def test_disk_space_is_given_back_and_a_sliding_window_does_not_grow():
    baskets, sizes = random_baskets(1000, 1), []
    with open_store(STORE, create=True) as db:
        empty = size_in_bytes(db)
        for day in range(12):
            for _ in range(40):
                add_timed(db, baskets, range(MARCH_1_MS + day * DAY_MS, MARCH_1_MS + day * DAY_MS + 1000))
            prune(db, MARCH_1_MS + (day - 2) * DAY_MS)
            sizes.append(STORE.stat().st_size)
        prune(db, MARCH_1_MS + 99 * DAY_MS)
        assert STORE.stat().st_size == empty < sizes[-1] / 2
    assert max(sizes[4:]) < 1.05 * sizes[3]


def test_the_command(fifg, fimi):
    fifg.ok("run", fimi(["tea jam"] * 3), "--store", STORE)
    with open_store(STORE, write=True) as db:
        add_timed(db, [["old"]] * 2, [MARCH_1_MS - 3_600_000] * 2)
    assert fifg.json("prune", "--before", "2026-03-01", "--timezone", "Asia/Tokyo")["baskets"] == 0
    assert "Would drop 2 baskets in 1 granule" in fifg.ok("prune", "--before", "2026-03-01", "--dry-run").out
    assert fifg.json("status")["baskets"] == 5
    outcome = fifg.ok("prune", "--before", "2026-03-01")
    assert ("Dropped 2 baskets" in outcome.out, "never pruned: the store has 3" in outcome.err) == (True, True)
    status = fifg.json("status")
    assert status["pruned"] == {"before": "2026-03-01T00:00:00.000Z", "granules": 1, "baskets": 2, "rejects": 0}
    assert [(source["end"], source["baskets"]) for source in status["sources"]] == [([3, 0], 3), ([2, 0], 0)]
    assert "before 2026-03-01T00:00:00.000Z were pruned" in fifg.ok("itemsets").err
