"""A steady stream of records, with a log of what was sent."""

import json
import random

import msgpack
from confluent_kafka import Producer

from tests.support.build import random_baskets

PARTITIONS = 4
BAD_RECORDS = [b"junk", None, b'{"items": 7}', b"\x92\xa3tea", b'{"items": ["p1"], "time": 5}', b"[" * 5000]
BAD_ENTRIES = [7, [["p1"]], {"items": ["x" * 1001]}]


class Load:
    """A sender of plain, packed and bad records through librdkafka, which notes what became of each."""

    def __init__(self, cluster, seed):
        config = {"bootstrap.servers": cluster.servers, "enable.idempotence": True, "log_level": 0}
        self._producer = Producer(config | {"reconnect.backoff.max.ms": 500})
        self._topic, self._rng = cluster.topic, random.Random(seed)
        self.baskets, self.bad, self.failures = [], [], []

    def run(self, stop):
        """Send records until the event `stop` is set, and wait until all are delivered."""
        while not stop.wait(0.01):
            self._send(*self._record())
            self._producer.poll(0)
        assert self._producer.flush(120) == 0

    def _record(self):
        """Return a random record's value, its baskets, and the index of each reject in it."""
        rng = self._rng
        dump, kind = rng.choice([msgpack.packb, lambda value: json.dumps(value).encode()]), rng.random()
        if kind < 0.05:
            return rng.choice(BAD_RECORDS), [], [None]
        baskets = random_baskets(1 if kind < 0.7 else rng.randint(1, 150), rng.random(), items=12, longest=4)
        if kind < 0.7:
            return dump(baskets[0]), baskets, []
        entries = baskets + rng.choices(BAD_ENTRIES, k=rng.choice([0, 0, 1, 3]))
        rng.shuffle(entries)
        return dump({"baskets": entries}), baskets, [i for i, entry in enumerate(entries) if entry in BAD_ENTRIES]

    def _send(self, value, baskets, rejects):
        def delivered(error, record):
            self.failures += [error] if error else []
            self.baskets += baskets
            self.bad += [(record.partition(), record.offset(), index) for index in rejects]

        self._producer.produce(self._topic, value, partition=self._rng.randrange(PARTITIONS), on_delivery=delivered)
