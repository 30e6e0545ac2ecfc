"""Faults at random, under continuous load. `make chaos` is the long run."""

import json
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import msgpack
from confluent_kafka import Producer

from tests.support import oracle
from tests.support.build import counts, random_baskets
from tests.support.cluster import Cluster
from tests.support.process import eventually

PARTITIONS = 4
PAST_THE_SESSION_TIMEOUT_S = 12
BAD_RECORDS = [b"junk", None, b'{"items": 7}', b"\x92\xa3tea", b'{"items": ["p1"], "time": 5}', b"[" * 5000]
BAD_ENTRIES = [7, [["p1"]], {"items": ["x" * 1001]}]


class Load:
    """Plain, packed and bad records from an independent client, and what became of each."""

    def __init__(self, cluster, seed):
        config = {"bootstrap.servers": cluster.servers, "enable.idempotence": True, "log_level": 0}
        self._producer = Producer(config | {"reconnect.backoff.max.ms": 500})
        self._topic, self._rng = cluster.topic, random.Random(seed)
        self.baskets, self.bad, self.failures = [], [], []

    def run(self, stop):
        while not stop.wait(0.01):
            self._send(*self._record())
            self._producer.poll(0)
        assert self._producer.flush(120) == 0

    def _record(self):
        """Its value, its baskets, and the index of each reject."""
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


class Deployment:
    """Two granulators and a worker, and the things that go wrong with them."""

    def __init__(self, broker, cluster, spawn, rng):
        self._broker, self._cluster, self._spawn, self._rng = broker, cluster, spawn, rng
        self.granulators = [self._granulator(), self._granulator()]
        self.worker = self._worker()
        self.faults = [getattr(self, name) for name in sorted(dir(self)) if name.startswith("fault_")]

    def _granulator(self):
        size = self._rng.choice([30, 100, 400])  # so that what is read again is cut differently
        return self._started("Granulating", "granulate", "--granule-size", size, "--max-age", "1s")

    def _worker(self):
        return self._started("Following", "worker", "--interval", "1s")

    def _started(self, sign, *command):
        service = self._spawn(*command, *self._cluster.options)
        eventually(lambda: service.poll() is not None or sign in service.log.read_text(), seconds=120)
        return service

    def _some_granulator(self):
        return self.granulators.pop(self._rng.randrange(len(self.granulators)))

    def _at_a_commit(self, service, number):
        """Half the time, while a transaction of one of the granulators is open, where the fault does most harm."""
        if self._rng.random() < 0.5:
            self._cluster.wait_for_open_transaction(seconds=3)
        service.send_signal(number)

    def fault_kill_granulator(self):
        self._at_a_commit(self._some_granulator(), signal.SIGKILL)
        self.granulators.append(self._granulator())

    def fault_kill_worker(self):
        self.worker.kill()
        self.worker.wait()
        self.worker = self._worker()

    def fault_freeze_granulator(self):
        self._freeze(self._rng.choice(self.granulators))

    def fault_freeze_worker(self):
        self._freeze(self.worker)

    def _freeze(self, service):
        self._at_a_commit(service, signal.SIGSTOP)
        time.sleep(PAST_THE_SESSION_TIMEOUT_S)
        service.send_signal(signal.SIGCONT)

    def fault_join_and_leave(self):
        self.granulators.append(self._granulator())
        time.sleep(self._rng.uniform(0, 2))
        leaving = self._some_granulator()
        leaving.terminate()
        assert leaving.wait(10) == 0

    def fault_crash_broker(self):
        self._restart_broker(signal.SIGKILL)

    def fault_restart_broker(self):
        self._restart_broker(signal.SIGTERM)

    def _restart_broker(self, number):
        self._at_a_commit(self._broker.process, number)
        self._broker.process.wait(60)
        self._broker.start()

    def check_alive(self):
        assert [service.poll() for service in (*self.granulators, self.worker)] == [None] * 3


def test_every_basket_is_counted_once_and_every_bad_record_rejected_once(fifg, spawn, own_broker, pytestconfig, say):
    seed, n_faults = pytestconfig.getoption("--chaos-seed"), pytestconfig.getoption("--chaos-faults")
    rng, broker, done, plan = random.Random(seed), own_broker(), Event(), []
    cluster = Cluster(broker.servers)
    cluster.create(PARTITIONS)
    load, deployment = Load(cluster, seed), Deployment(broker, cluster, spawn, rng)
    while len(plan) < n_faults:  # every kind, before any comes again
        plan += rng.sample(deployment.faults, len(deployment.faults))
    with ThreadPoolExecutor() as pool:
        loading = pool.submit(load.run, done)
        try:
            for number, fault in enumerate(plan[:n_faults], start=1):
                time.sleep(rng.uniform(0.5, 3))
                say(f"{number}: {fault.__name__} after {len(load.baskets):,} baskets")
                fault()
                deployment.check_alive()
        finally:
            done.set()
        loading.result()
    assert load.failures == []

    def has_settled():
        deployment.check_alive()
        lag = fifg.json("status", *cluster.options)["lag"]
        return lag and (lag["granulator_lag"], lag["worker_lag"], lag["problems"]) == (0, 0, [])

    eventually(has_settled, seconds=120)
    status, rejects = fifg.json("status"), [json.loads(reject) for reject in cluster.read(".rejected")]
    say(f"{n_faults} faults, seed {seed}: sent {len(load.baskets):,} baskets and {len(load.bad):,} bad entries")
    say(f"stored {status['baskets']:,} baskets; {cluster.granulated():,} granulated; {len(rejects):,} rejected")
    assert counts(fifg.json("itemsets", "--min-count", 1)) == oracle.count_all(load.baskets)
    assert status["baskets"] == cluster.granulated() == len(load.baskets)
    assert Counter((r["partition"], r["offset"], r["index"]) for r in rejects) == Counter(load.bad)
    assert (status["rejects"], status["gaps"]) == (len(load.bad), [])
    eventually(lambda: cluster.latest_result()["baskets"] == len(load.baskets))
