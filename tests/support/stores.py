"""Looking at what a store holds, and checking its rounds."""

import json
from collections import Counter
from fractions import Fraction

import pytest

from fifg_stream.output.json_text import result_record
from fifg_stream.questions.rounds import Job, Rounds
from fifg_stream.store.sqlite.change_log import forget_old_granules, revision_of
from fifg_stream.store.sqlite.granule_table import GranuleTable
from fifg_stream.store.sqlite.snapshot import SqliteStore
from tests.support import oracle
from tests.support.build import counts, read_collection

TALLIES = ("baskets", "duplicates", "replaced", "merged", "voided", "passed_over", "rejects")


def stored_granules(db):
    """Return each granule's baskets, as their items, time and segment."""
    table = GranuleTable(db)
    with db.transaction():
        table.begin(keep_old=False)
        found = [table.baskets(number) for (number,) in db.execute("SELECT id FROM granules ORDER BY id").fetchall()]
    return [
        list(zip(map(frozenset, one.as_lists()), one.numbers("time").tolist(), one.labels("segment"), strict=True))
        for one in found
    ]


def stored_baskets(db):
    return [basket for granule in stored_granules(db) for basket in granule]


def check_fuzzy_sets(db):
    """Check that each granule's fuzzy set, which is all that the fuzzy measures read, is that of its baskets."""
    fuzzy, granules = read_collection(db, with_baskets=False), stored_granules(db)
    assert fuzzy.sizes.tolist() == list(map(len, granules))
    for number, baskets in enumerate(granules):
        some = slice(*fuzzy.members.offsets[number : number + 2])
        labels = [fuzzy.labels[item] for item in fuzzy.members.ids[some]]
        assert dict(zip(labels, fuzzy.counts[some], strict=True)) == Counter(
            i for items, _, _ in baskets for i in items
        )


class RoundChecker:
    """A worker's rounds, each compared with mining afresh and with brute force. `followed` counts incremental ones."""

    def __init__(self, db, seed, min_count=10):
        strictness = Fraction(1, 5) if seed % 2 else 1  # below 1, Gsup depends on which baskets share a granule
        self._job = Job({"min_count": min_count, "strictness": strictness}, by="segment")
        self._db, self._min_count = db, min_count
        self._rounds, self.followed = Rounds(SqliteStore(db), self._job), 0
        follow = self._rounds._follow_changes

        def counting(*arguments):
            has_followed = follow(*arguments)
            self.followed += has_followed
            return has_followed

        self._rounds._follow_changes = counting

    def check(self, baskets):
        baskets = list(baskets)
        kept, afresh = (
            {group: json.loads(result_record(one.itemsets, one.rules, 0)) for group, one in rounds.mine(0).items()}
            for rounds in (self._rounds, Rounds(SqliteStore(self._db), self._job, once=True))
        )
        for group, record in afresh.items():
            assert kept[group]["rules"] == record["rules"]
            for row, other in zip(kept[group]["itemsets"], record["itemsets"], strict=True):
                assert row == other | {"gsup": pytest.approx(other["gsup"])}
            chosen = [items for items, _, segment in baskets if group in (None, segment)]
            assert counts(record) == {k: n for k, n in oracle.count_all(chosen).items() if n >= self._min_count}
            assert kept[group]["baskets"] == len(chosen)
        with self._db.transaction(write=True):
            forget_old_granules(self._db, revision_of(self._db))


def seeds(quick, in_all):
    """Return seeds for a parameter. Only the first few are run by `make test`, and the rest are marked slow."""
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, in_all))]
