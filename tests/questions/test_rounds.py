"""Mining in chunks, and mining only what changed, both equal mining from scratch."""

import gc
import random
import weakref
from dataclasses import replace
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fifg_stream.errors import BudgetError
from fifg_stream.mining import chunks
from fifg_stream.mining.incremental import IncrementalMiner
from fifg_stream.mining.query import Target
from fifg_stream.model.selection import Selection
from fifg_stream.options.selection import SelectionRequest, selection_request_of
from fifg_stream.output.json_text import rows_json
from fifg_stream.questions.itemsets import FoundItemsets
from fifg_stream.questions.rounds import Job, Rounds
from fifg_stream.store.sqlite import reader
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.pruning import prune
from fifg_stream.store.sqlite.snapshot import SqliteStore
from tests.support import oracle
from tests.support.build import add_timed, asking, mine_store, random_baskets

all_options = st.builds(
    lambda threshold, lengths, strictness: dict(**threshold, **lengths, strictness=strictness),
    st.sampled_from(
        [
            *({"min_support": Fraction(percent, 100)} for percent in (1, 3, 10, 99)),
            *({"min_count": count} for count in (3, 40, 150)),
            *({"top": k} for k in (1, 10, 60, 5000)),
            *({"target": target, "min_count": 30} for target in (Target.CLOSED, Target.MAXIMAL)),
            {"target": Target.CLOSED, "top": 20},
            {"containing": ("p1",), "ignore": ("p2",), "min_count": 12},
            {"containing": ("p1", "p3"), "top": 5},
            {"top": 30, "min_support": Fraction(4, 100)},
        ]
    ),
    st.sampled_from([{}, {"min_length": 2}, {"max_length": 2}, {"length": 3}]),
    st.sampled_from([Fraction(1), Fraction(1, 5)]),
)


class Feed:
    """Tastes drift, a craze comes now and then, and some baskets are late."""

    def __init__(self, db, seed):
        self._db, self._rng, self.now = db, random.Random(seed), 1000
        self.granules = []

    def add(self, granules, largest=60):
        rng = self._rng
        for _ in range(granules):
            self.now += 1
            baskets = random_baskets(rng.randint(0, largest), rng.random(), items=12, longest=4)
            baskets = [[f"p{(int(item[1:]) + self.now // 25) % 20}" for item in basket] for basket in baskets]
            if rng.random() < 0.1:
                baskets = [[*basket[:2], f"craze{self.now // 10}", "p1x"] for basket in baskets]
            time = self.now - (rng.randint(0, 60) if rng.random() < 0.15 else 0)
            add_timed(self._db, baskets, [time] * len(baskets))
            self.granules.append((time, baskets))

    def forget_before(self, time):
        self.granules = [granule for granule in self.granules if granule[0] >= time]

    def brute_force(self, query):
        return oracle.answer([basket for _, some in self.granules for basket in some], query)


def pairs(result):
    return [(row["items"], row["count"]) for row in table_of(result).rows()]


def table_of(found):
    return found[None].itemsets if isinstance(found, dict) else FoundItemsets(found).table


def text(result):
    return b"".join(rows_json(table_of(result)))


def eager_map(work, *arguments):
    """Takes all the tasks before it runs any, as a pool of processes does."""
    return [work(*task) for task in list(zip(*arguments, strict=False))]


def rounds_of(db, options, *job, **more):
    return Rounds(SqliteStore(db), Job(options, *job), **more)


@settings(max_examples=100)
@given(st.integers(0, 10**6), all_options, st.sampled_from([300, 1500, 4000]), st.booleans(), st.booleans())
def test_chunks_give_what_one_piece_does(seed, options, entries, with_gamma, is_eager):
    query = asking(**options)
    if (
        with_gamma
        and query.shortest == query.longest
        and query.has_threshold
        and query.target is Target.ALL
        and not query.containing
    ):
        query = replace(query, gamma=0.5)
    with open_store(None, create=True) as db, pytest.MonkeyPatch.context() as patch:
        (feed := Feed(db, seed)).add(60)
        whole = mine_store(db, query)
        patch.setattr(reader, "CHUNK_ENTRIES", entries)
        patch.setattr(chunks, "_LEAST_SHARE", 3)
        with SqliteStore(db).snapshot() as snapshot:
            assert snapshot.chunk_source(Selection()).n_chunks > 1
        assert text(mine_store(db, query, eager_map if is_eager else map)) == text(whole)
    assert query.gamma or pairs(whole) == feed.brute_force(query)


@settings(max_examples=60)
@given(st.integers(0, 10**6), all_options, st.sampled_from([None, 50]), st.sampled_from([2000, 10**6]))
def test_each_round_gives_what_mining_from_scratch_does(seed, options, retention, entries):
    query = asking(**options)
    rng = random.Random(seed)
    with open_store(None, create=True) as db, pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "CHUNK_ENTRIES", entries)
        patch.setattr(chunks, "_LEAST_SHARE", 3)
        feed, rounds = Feed(db, seed), rounds_of(db, options)
        feed.add(50)
        for _ in range(15):
            before = retention and feed.now - retention
            result = rounds.mine(0, before)
            if before:
                prune(db, before)
                feed.forget_before(before)
            scratch = mine_store(db, query)
            assert text(result) == text(scratch)
            assert pairs(result) == feed.brute_force(query)
            if rng.random() < 0.1:  # as `fifg prune` would, behind the worker's back
                prune(db, cut := feed.now - rng.randint(20, 60))
                feed.forget_before(cut)
            feed.add(rng.choice([0, 1, 1, 2, 5]))


@pytest.mark.parametrize("options", [{"min_support": "2%"}, {}], ids=["threshold", "top"])
@pytest.mark.parametrize("retention", [None, 300])
def test_a_round_reads_only_what_came_or_left_until_a_new_itemset_needs_its_history(
    options, retention, monkeypatch, read
):
    with open_store(None, create=True) as db:
        rounds = rounds_of(db, options)

        def granules_read(time, baskets):
            add_timed(db, baskets, [time] * len(baskets))
            read.clear()
            result = rounds.mine(0, before := retention and time - retention)
            prune(db, before or 0)
            return sum(len(collection.sizes) for collection in read), dict(pairs(result))

        for time in range(1000, 1300):
            add_timed(db, random_baskets(100, time), [time] * 100)
        rounds.mine(0)
        monkeypatch.setattr(IncrementalMiner, "_mine_afresh", None)
        for time in range(1301, 1311):
            assert granules_read(time, random_baskets(100, time))[0] == (2 if retention else 1)
        count, found = granules_read(1311, [["gin", "tonic"]] * 1000)
        assert (count >= 300, found["gin", "tonic"]) == (True, 1000)


def test_the_budget_holds_in_chunks_and_in_later_rounds(monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_ENTRIES", 1000)
    monkeypatch.setattr(chunks, "_LEAST_SHARE", 3)
    with open_store(None, create=True) as db:
        Feed(db, 1).add(60)
        options = {"min_count": 50, "max_results": len(mine_store(db, asking(min_count=50)))}
        query = asking(**options)
        rounds = rounds_of(db, options)
        assert len(pairs(rounds.mine(0))) == len(mine_store(db, query)) == query.max_results
        add_timed(db, [["gin"]] * 50, [1] * 50)
        for again in (lambda: rounds.mine(0), lambda: mine_store(db, query)):
            with pytest.raises(BudgetError, match=f"more than {query.max_results} itemsets"):
                again()


@pytest.mark.parametrize("entries", [1000, 10_000])
def test_a_burst_that_floods_one_chunk_is_no_reason_to_refuse(monkeypatch, entries):
    monkeypatch.setattr(chunks, "_LEAST_SHARE", 3)
    with open_store(None, create=True) as db:
        Feed(db, 1).add(200)
        add_timed(db, [[f"bulk{item}" for item in range(25)]] * 150, [1] * 150)
        options = {"min_count": 200, "max_results": 1000}
        whole = mine_store(db, query := asking(**options))
        monkeypatch.setattr(reader, "CHUNK_ENTRIES", entries)
        assert text(mine_store(db, query)) == text(rounds_of(db, options).mine(0)) == text(whole)


def test_a_result_that_floods_every_chunk_is_refused_without_reading_the_store_whole(monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_ENTRIES", 5000)
    monkeypatch.setattr(chunks.ChunkedMiner, "whole", None)
    with open_store(None, create=True) as db:
        for _ in range(100):
            add_timed(db, [list(map(str, range(30)))] * 30, [1] * 30)
        with pytest.raises(BudgetError, match="too many"):
            mine_store(db, asking(min_count=2000))


def test_a_fuzzy_round_leaves_out_what_is_about_to_be_pruned():
    with open_store(None, create=True) as db:
        for time, item in ((1, "old"), (9, "new")):
            add_timed(db, [[item]], [time])
        result = rounds_of(db, {"measure": "min", "min_count": 1}).mine(0, 5)
    assert (pairs(result), "pruned" in table_of(result).context.notes[-1]) == ([(("new",), None)], True)


def rows(rounds):
    return {
        key: [list(sheet.rows()) for sheet in one[:2]] for key, one in rounds.items() if one.itemsets.header["baskets"]
    }


@settings(max_examples=40)
@given(
    st.integers(0, 10**6), all_options, st.sampled_from([(), ("a", "b")]), st.booleans(), st.sampled_from([None, 350])
)
def test_rounds_over_a_sliding_window_give_what_brute_force_does(seed, options, segments, by_segment, retention):
    query = asking(**options)
    rng, job, now, sent = (
        random.Random(seed),
        Job(options, selection_request_of({"last": "400ms", "segment": segments}), "segment" if by_segment else None),
        1000,
        [],
    )
    with open_store(None, create=True) as db:
        rounds = Rounds(SqliteStore(db), job)
        for granules in (40, *rng.choices([0, 1, 2], k=8)):
            for _ in range(granules):
                baskets, now = random_baskets(rng.randint(1, 50), rng.random(), items=10, longest=4), now + 10
                times = [now + rng.choice([0, 3, 9, 25, -90]) for _ in baskets]
                add_timed(db, baskets, times, shops := rng.choices("aabc" if now < 1100 else "aab", k=len(baskets)))
                sent.append(list(zip(baskets, times, shops, strict=True)))
            now += rng.choice([0, 7, 7, -3, 60])
            found = rounds.mine(now, before := retention and now - retention)
            prune(db, before or 0)
            sent = [granule for granule in sent if max(time for _, time, _ in granule) >= (before or 0)]
            assert rows(found) == rows(Rounds(SqliteStore(db), job, once=True).mine(now))
            chosen = [
                (b, shop)
                for one in sent
                for b, time, shop in one
                if now - 400 <= time < now and shop in (segments or "abc")
            ]
            assert found.keys() >= {None, *(shop for _, shop in chosen if by_segment)}
            for key, one in found.items():
                assert pairs({None: one}) == oracle.answer([b for b, shop in chosen if key in (None, shop)], query)


@pytest.mark.parametrize("by_segment", [False, True])
def test_a_sliding_round_reads_only_the_granules_at_the_windows_ends(monkeypatch, read, by_segment):
    with open_store(None, create=True) as db:
        rounds = rounds_of(
            db, {"min_support": "2%"}, SelectionRequest(sliding_ms=30_000), "segment" if by_segment else None
        )
        for number in range(420):
            add_timed(db, random_baskets(100, number), range(100 * number, 100 * number + 100), "ab" * 50)
            if number >= 410:
                read.clear()
                assert len(rounds.mine(100 * number + 50)[None].rules) > 0
                assert number == 410 or sum(len(collection.sizes) for collection in read) <= 8
                monkeypatch.setattr(IncrementalMiner, "_mine_afresh", None)


def test_a_segment_that_is_refused_costs_no_other_its_result():
    with open_store(None, create=True) as db:
        add_timed(db, [*[["tea", "jam"]] * 99, list(map(str, range(40)))], [1] * 100, [*["large"] * 99, "tiny"])
        rounds = rounds_of(db, {"min_support": "10%"}, SelectionRequest(), "segment")
        for found in (rounds.mine(0), rounds.mine(0)):
            assert {key: len(one.itemsets) for key, one in found.items()} == {"large": 3, None: 3}
            assert "no answer for the segment 'tiny'" in found[None].itemsets.context.notes[0]


def test_the_rules_for_a_consequent_do_not_depend_on_its_being_in_the_result():
    with open_store(None, create=True) as db:
        add_timed(db, [*[["tea", "jam"]] * 50, *[["gin", "lime"]] * 5], [1] * 55)
        (found,) = rounds_of(db, {"top": 1, "consequent": "lime"}).mine(0).values()
    assert [(rule["antecedent"], rule["count"]) for rule in found.rules.rows()] == [(("gin",), 5)]


def test_rules_for_a_consequent_do_not_read_the_store_again_under_a_lower_strictness(read):
    with open_store(None, create=True) as db:
        add_timed(db, [["tea", "jam"]] * 20, [1] * 20)
        found = rounds_of(db, {"strictness": "0.5", "consequent": "jam"}, once=True).mine(0)
    assert (len(found[None].rules), len(read)) == (1, 1)


def test_no_segments_baskets_stay_in_memory_while_the_whole_selection_is_mined(monkeypatch):
    miners, plain = weakref.WeakSet(), chunks.ChunkedMiner.whole
    most_held = []

    def whole(miner):
        miners.add(miner)
        gc.collect()
        most_held.append(len(miners))
        return plain(miner)

    monkeypatch.setattr(chunks.ChunkedMiner, "whole", whole)
    with open_store(None, create=True) as db:
        add_timed(db, [["tea", "jam"]] * 30, [1] * 30, "abc" * 10)
        assert len(rounds_of(db, {}, SelectionRequest(), "segment").mine(0)) == 4
    assert max(most_held) == 1


def test_a_segment_that_did_not_change_is_answered_after_another_has_brought_a_new_item(tmp_path):
    with open_store(tmp_path / "fifg.db", create=True) as db:
        add_timed(db, [["tea", "oil"]] * 200, [1000] * 200, ["york", "leeds"] * 100)
        rounds = Rounds(SqliteStore(db), Job({"min_count": 50}, by="segment"))
        for shop, item in (("york", "tea"), ("york", "tea"), ("leeds", "jam")):
            add_timed(db, [[item]], [1000], [shop])
            answers = rounds.mine(0)
    assert answers["york"].itemsets.header["baskets"] == 102
