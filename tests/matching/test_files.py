"""Any order of loads, overlaps, replacements, merges, removals and prunes equals a plain dictionary of receipts."""

import random
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import pytest

from fifg_stream.consumers.embedded import EmbeddedPipeline
from fifg_stream.consumers.known_files import find_stored
from fifg_stream.errors import InputError
from fifg_stream.model.times import DAY_MS
from fifg_stream.options.loading import granule_settings_of, read_settings_of
from fifg_stream.readers.files import find_inputs
from fifg_stream.store.sqlite import candidates, receipt_index
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.files import file_rows, stored_files
from fifg_stream.store.sqlite.pruning import prune
from fifg_stream.store.sqlite.summary import summarise
from tests.support.receipts import FileReceipts
from tests.support.stores import RoundChecker, check_fuzzy_sets, seeds, stored_baskets

MARCH_1_MS = 1_772_323_200_000
COLUMNS = {"basket_column": ["no", "@day"], "item_column": "sku", "time_column": "at", "segment_column": "shop"}
DAYS, NUMBERS, SHOPS = 6, 12, ("leeds", "york")


class Shop:
    """A store and the oracle, which are given the same random files. Receipt numbers restart each day."""

    def __init__(self, db, seed, has_unsold):
        self.db, self.rng, self.oracle = db, random.Random(seed), FileReceipts()
        self._has_unsold = has_unsold
        self._pipeline = EmbeddedPipeline(db, granule_settings_of({"granule_size": 10}))
        self._pipeline._writer.keeps_old_granules = True  # as a worker does
        self.files, self.replaced_by, self.lacking = {}, {}, set()
        self._rules, self.seen = {}, Counter()
        keys = [(day, number, shop) for day in range(DAYS) for number in range(NUMBERS) for shop in SHOPS]
        self._usual = {key: self._receipt(key) for key in keys}

    def _receipt(self, key):
        """Return a receipt's rows and time. Unless some may sell nothing, each sells an item that tells it apart."""
        rng = self.rng
        rows = [(f"p{rng.randrange(6)}", rng.choice([1, 1, 2, -1])) for _ in range(rng.randint(1, 4))]
        marker = [] if self._has_unsold else [(str(key), 1)]
        return rows + marker, MARCH_1_MS + key[0] * DAY_MS + (500 + key[1] + (rng.random() < 0.1)) * 60_000

    def new_file(self):
        rng, name = self.rng, f"{len(self.files)}.csv"
        first, changes = rng.randrange(len(self._usual)), rng.choice([0, 0, 0.1, 0.6])
        keys = list(self._usual)[first : first + rng.choice([1, 10, 30, 70])]
        receipts = {key: self._receipt(key) if rng.random() < changes else self._usual[key] for key in keys}
        rows = [
            f'{number},{shop},{time},"{item}",{quantity},{name}\n'
            for (_, number, shop), (lines, time) in receipts.items()
            for item, quantity in lines
        ]
        rng.shuffle(rows)
        Path(name).write_text("".join(["no,shop,at,sku,qty,export\n", *rows]))
        self.files[name] = {key: (netted(lines), time) for key, (lines, time) in receipts.items()}
        return name

    def load(self, name):
        on_conflict = self.rng.choice(["refuse", "refuse", "replace", "merge", "skip"])
        listed = [row.name for row in self.rows().values()]
        with self.db.transaction():
            is_stored = any(
                file.source.name == name and (file.is_held or file.lacks_receipts) for file in stored_files(self.db)
            )
        assert is_stored or name not in self.oracle.files() | self.lacking
        receipts, overrules = self.files[name], on_conflict in ("replace", "merge")
        is_refused = on_conflict == "refuse" and not is_stored and self.oracle.conflicts(receipts)
        reading = read_settings_of(COLUMNS | {"quantity_column": "qty", "on_conflict": on_conflict})
        with pytest.raises(InputError, match=f" has {len(is_refused)} receipt") if is_refused else nullcontext():
            self._pipeline.add_inputs(find_inputs([Path(name)]), reading)
        self.seen["refused" if is_refused else on_conflict] += 1
        if is_refused or (is_stored and not overrules and name not in self.lacking):
            return
        later = listed[listed.index(name) + 1 :] if is_stored and not overrules else ()
        self._rules[name] = self._rules[name] if is_stored and not overrules else on_conflict
        self.replaced_by.setdefault(name, set()).update(self.oracle.load(name, receipts, self._rules[name], later))
        self.lacking.discard(name)

    def remove(self):
        if rows := self.rows():
            name, writer = self.rng.choice([row.name for row in rows.values()]), self._pipeline._writer
            with writer.transaction():
                to_reload = {source.name for source in writer.remove(find_stored(rows, name))}
            assert to_reload == self.replaced_by.pop(name)
            self.oracle.remove(name)
            self.lacking = (self.lacking | to_reload) - {name}
            for replaced in self.replaced_by.values():
                replaced.discard(name)
            self.seen["named"] += len(to_reload)

    def prune(self):
        """Prune, and forget the receipts that left, which must all be older than the cut."""
        before_ms = MARCH_1_MS + self.rng.randrange(4) * DAY_MS
        prune(self.db, before_ms)
        left = {item for items, _, _ in stored_baskets(self.db) for item in items}
        for key, (_, time) in self.oracle.baskets().items():
            if str(key) not in left:
                assert time < before_ms
                del self.oracle.receipts[key]
                self.seen["pruned"] += 1

    def rows(self):
        with self.db.transaction():
            return file_rows(self.db)

    def expected(self):
        return Counter((frozenset(items), time, key[2]) for key, (items, time) in self.oracle.baskets().items())


def netted(rows):
    lines = Counter()
    for item, quantity in rows:
        lines[item] += quantity
    return lines


@pytest.mark.parametrize("seed", seeds(3, 20))
def test_the_store_and_its_rounds_equal_a_dictionary_of_receipts(seed, monkeypatch):
    monkeypatch.setattr(receipt_index, "_PAGE_ENTRIES", 4)
    for module in (receipt_index, candidates):
        monkeypatch.setattr(module, "MOST_RUN_ENTRIES", 40)
    has_unsold = seed % 3 == 2
    with open_store(Path("fifg.db"), create=True) as db:
        shop, rounds = Shop(db, seed, has_unsold), RoundChecker(db, seed)
        for _ in range(40):
            step = shop.rng.random()
            if step < 0.55 or not shop.files:
                shop.load(shop.new_file())
            elif step < 0.72:
                shop.load(shop.rng.choice(sorted(shop.lacking) or list(shop.files)))
            elif step < 0.94 or has_unsold:
                shop.remove()
            else:
                shop.prune()
            expected = shop.expected()
            assert Counter(stored_baskets(db)) == expected
            assert summarise(db).baskets == sum(row.baskets for row in shop.rows().values()) == expected.total()
            check_fuzzy_sets(db)
            if shop.rng.random() < 0.6:
                rounds.check(expected.elements())
    assert {"replace", "merge", "skip"} <= shop.seen.keys()
    assert rounds.followed
