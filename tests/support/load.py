"""A steady stream of records, with a log of what was sent."""

import json
import random
import time
from collections import Counter

import msgpack
from confluent_kafka import Producer

from tests.support.build import random_baskets

PARTITIONS = 4
BAD_RECORDS = [b"junk", None, b'{"items": 7}', b"\x92\xa3tea", b'{"items": ["p1"], "time": 5}', b"[" * 5000]
BAD_ENTRIES = [7, [["p1"]], {"items": ["x" * 1001]}]


class Load:
    """A sender of plain, packed and bad records through librdkafka, which notes what became of each."""

    options = ()  # for the granulators

    def __init__(self, cluster, seed):
        config = {"bootstrap.servers": cluster.servers, "enable.idempotence": True, "log_level": 0}
        self._producer = Producer(config | {"reconnect.backoff.max.ms": 500})
        self._topic, self._rng = cluster.topic, random.Random(seed)
        self.baskets, self.bad, self.failures = [], [], []
        self.entries = 0  # delivered, whether good or bad
        self._sent_ms = 0

    def run(self, stop):
        """Send records until the event `stop` is set, and wait until all are delivered."""
        while not stop.wait(0.01):
            self._send(*self._record())
            self._producer.poll(0)
        assert self._producer.flush(120) == 0

    def counted(self):
        """Return the baskets that a store should count."""
        return self.baskets

    def _record(self):
        """Return a random record's value, its baskets, and the index of each reject in it."""
        rng = self._rng
        dump, kind = rng.choice([msgpack.packb, lambda value: json.dumps(value).encode()]), rng.random()
        if kind < 0.05:
            return rng.choice(BAD_RECORDS), [], [None]
        baskets = random_baskets(1 if kind < 0.7 else rng.randint(1, 150), rng.random(), items=12, longest=4)
        baskets = self._entries(baskets)
        if kind < 0.7:
            return dump(baskets[0]), baskets, []
        entries = baskets + rng.choices(BAD_ENTRIES, k=rng.choice([0, 0, 1, 3]))
        rng.shuffle(entries)
        return dump({"baskets": entries}), baskets, [i for i, entry in enumerate(entries) if entry in BAD_ENTRIES]

    def _entries(self, baskets):
        """Return the entries to send in the place of some baskets."""
        return baskets

    def _send(self, value, baskets, rejects):
        def delivered(error, record):
            self.failures += [error] if error else []
            self.baskets += baskets
            self.entries += len(baskets) + len(rejects)
            self.bad += [(record.partition(), record.offset(), index) for index in rejects]

        self._sent_ms = max(self._sent_ms + 1, round(1000 * time.time()))  # so that no two records tie
        partition = self._rng.randrange(PARTITIONS)
        self._producer.produce(self._topic, value, partition=partition, timestamp=self._sent_ms, on_delivery=delivered)


class ReceiptLoad(Load):
    """Sales with ids, and their re-sends, updates and voids, each by any partition. Two shops use the same numbers."""

    options = ("--delete-when", "type=void", "--only", "type=sale")

    def __init__(self, cluster, seed):
        super().__init__(cluster, seed)
        self._receipts, self._next_number = {}, 0

    def counted(self):
        return [entry["items"] for entry in self._receipts.values() if entry["type"] == "sale"]

    def _entries(self, baskets):
        rng, entries = self._rng, {}  # a record has one entry for a receipt, as its entries are shuffled
        for items in baskets:
            kind = rng.choices(["new", "again", "update", "void", "cart"], [12, 3, 2, 1, 2])[0]
            key = self._key(is_new=kind == "new", is_late=rng.random() < 0.01)
            entry = {"type": kind if kind in ("void", "cart") else "sale", "receipt": key[0], "segment": key[1]}
            entries[key] = (
                self._receipts[key] if kind == "again" and key in self._receipts else entry | {"items": items}
            )
        self._receipts |= {key: entry for key, entry in entries.items() if entry["type"] != "cart"}
        return list(entries.values())

    def _key(self, is_new, is_late):
        """Return a new receipt's number and shop, or those of a recent one, or of one from any time."""
        rng = self._rng
        self._next_number += is_new
        back = 0 if is_new else rng.randint(0, self._next_number) if is_late else int(rng.expovariate(0.02))
        return divmod(max(self._next_number - back, 0), 2)


class LineLoad(ReceiptLoad):
    """One entry for each line of a receipt, interleaved and sometimes very late, with returns and voids."""

    options = (
        "--lines",
        "--id-field",
        "receipt",
        "--items-field",
        "sku",
        "--quantity-field",
        "qty",
        "--delete-when",
        "type=void",
    )

    def __init__(self, cluster, seed):
        super().__init__(cluster, seed)
        self._voided = set()

    def counted(self):
        return [list(+lines) for key, lines in self._receipts.items() if +lines and key not in self._voided]

    def _entries(self, baskets):
        rng, entries = self._rng, []
        for items in baskets:
            key = self._key(is_new=rng.random() < 0.25, is_late=rng.random() < 0.01)
            entries.append({"receipt": key[0], "segment": key[1], "sku": items[-1], "qty": rng.choice([1, 1, 2, -1])})
            if rng.random() < 0.01:
                entries[-1]["type"] = "void"
                self._voided.add(key)
            else:
                self._receipts.setdefault(key, Counter())[items[-1]] += entries[-1]["qty"]
        return entries
