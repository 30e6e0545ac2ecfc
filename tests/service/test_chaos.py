"""Faults at random, under continuous load. `make chaos` is the long run."""

import json
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

import pytest
from kafka import errors
from kafka.protocol.metadata import CoordinatorType

from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.summary import store_position
from tests.support import oracle
from tests.support.build import counts
from tests.support.cluster import Cluster
from tests.support.load import PARTITIONS, LineLoad, Load, ReceiptLoad
from tests.support.process import eventually
from tests.support.stores import TALLIES, stored_granules

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("default_timeouts")]

PAST_THE_SESSION_TIMEOUT_S = 12
LONGEST_STALL_S = 15
RECOVERY_S = 3
MAX_AGE_S = 1


class Deployment:
    """Two granulators and a worker. A subclass's methods named `fault_*` are the things that go wrong with them."""

    def __init__(self, cluster, spawn, rng, options=()):
        self._cluster, self._spawn, self._rng, self._options = cluster, spawn, rng, options
        self.granulators = [self._granulator(), self._granulator()]
        self.worker = self._worker()
        self.faults = [getattr(self, name) for name in sorted(dir(self)) if name.startswith("fault_")]

    def _granulator(self):
        size = self._rng.choice([30, 100, 400])  # so that what is read again is cut differently
        return self._started(
            "Granulating", "granulate", "--granule-size", size, "--max-age", f"{MAX_AGE_S}s", *self._options
        )

    def _worker(self):
        return self._started("Following", "worker", "--interval", "1s")

    def _started(self, sign, *command):
        service = self._spawn(*command, *self._cluster.options)
        eventually(lambda: service.poll() is not None or sign in service.log.read_text(), seconds=120)
        return service

    def _at_a_commit(self, service, number):
        """Signal a service. Half the time, first wait for an open transaction, when a fault does most harm."""
        if self._rng.random() < 0.5:
            with suppress(errors.KafkaError):
                self._cluster.has_open_transaction(".granules", seconds=3)
        service.send_signal(number)

    def check_alive(self):
        assert [service.poll() for service in (*self.granulators, self.worker)] == [None] * 3


class OnOneBroker(Deployment):
    def __init__(self, broker, *more):
        self._broker = broker
        super().__init__(*more)

    def _some_granulator(self):
        return self.granulators.pop(self._rng.randrange(len(self.granulators)))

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


class OnThreeBrokers(Deployment):
    """A killed broker stays down for longer than a stall may last, so the services must do without it."""

    def __init__(self, brokers, *more):
        self._brokers = brokers
        self.failovers_s = []  # how long Kafka itself took to drop each killed broker
        super().__init__(*more)

    def fault_kill_leader(self):
        suffix = self._rng.choice(["", ".granules"])
        self._kill(lambda admin: admin.describe_topics([self._cluster.topic + suffix])[0]["partitions"][0]["leader_id"])

    def fault_kill_group_coordinator(self):
        self._kill(lambda admin: admin._manager.run(admin._find_coordinator_id, self._cluster.group))

    def fault_kill_transaction_coordinator(self):
        def coordinator(admin):
            listed = [one for some in admin.list_transactions().values() for one in some]
            newest = max(listed, key=lambda one: one.producer_id).transactional_id
            return admin._manager.run(admin._find_coordinator_id, newest, CoordinatorType.TRANSACTION)

        self._kill(coordinator)

    def fault_kill_bootstrap_broker(self):
        self._kill(lambda admin: 1)

    def fault_rolling_restart(self):
        for broker in self._brokers.nodes.values():
            self._at_a_commit(broker.process, signal.SIGTERM)
            broker.process.wait(60)
            self._brokers.start_missing()

    def _kill(self, choose):
        with self._cluster.admin() as admin:
            node = choose(admin)
        self._at_a_commit(self._brokers.nodes[node].process, signal.SIGKILL)
        killed_s = time.monotonic()
        eventually(lambda: not self._brokers.is_listed(node))
        self.failovers_s.append(time.monotonic() - killed_s)
        time.sleep(max(LONGEST_STALL_S + 2 - self.failovers_s[-1], 0))
        self._brokers.start_missing()


class Stalls:
    """Times how long each partition goes with no basket stored, and the worker with no result published."""

    def __init__(self):
        self._latest = {}  # for each of them, its progress and when that last changed
        self.longest_s = {}

    def run(self, stop):
        with open_store(Path("fifg.db")) as db:
            while not stop.wait(0.1):
                progress = store_position(db).marks | {"result": db.execute("SELECT mined_ms FROM result").fetchone()}
                now_s = time.monotonic()
                for name, reached in progress.items():
                    earlier, since_s = self._latest.setdefault(name, (reached, now_s))
                    self.longest_s[name] = max(self.longest_s.get(name, 0), now_s - since_s)
                    if reached != earlier:
                        self._latest[name] = reached, now_s


@contextmanager
def running(activity):
    with ThreadPoolExecutor() as pool:
        done = Event()
        future = pool.submit(activity.run, done)
        try:
            yield activity
        finally:
            done.set()
        future.result()


def make_faults(deployment, n_faults, rng, say, describe):
    plan = []
    while len(plan) < n_faults:  # every kind, before any comes again
        plan += rng.sample(deployment.faults, len(deployment.faults))
    for number, fault in enumerate(plan[:n_faults], start=1):
        time.sleep(rng.uniform(0.5, 3))
        fault()
        say(f"{number}: {fault.__name__}; so far {describe()}")
        deployment.check_alive()


@pytest.mark.parametrize("kind", [Load, ReceiptLoad, LineLoad])
def test_every_receipt_is_counted_once_and_every_bad_record_rejected_once(
    kind, fifg, spawn, own_broker, pytestconfig, say
):
    seed, n_faults = pytestconfig.getoption("--chaos-seed"), pytestconfig.getoption("--chaos-faults")
    rng, broker = random.Random(seed), own_broker()
    cluster = Cluster(broker.servers)
    cluster.create(PARTITIONS)
    deployment = OnOneBroker(broker, cluster, spawn, rng, kind.options)
    with running(kind(cluster, seed)) as load:
        make_faults(deployment, n_faults, rng, say, lambda: f"{load.entries:,} entries")
    check_counts(fifg, cluster, deployment, load, say)


def test_on_three_brokers_counts_are_exact_and_no_stall_is_long(fifg, spawn, three, pytestconfig, say):
    seed, n_faults = pytestconfig.getoption("--chaos-seed"), pytestconfig.getoption("--cluster-faults")
    rng, cluster = random.Random(seed), Cluster(three.servers)
    cluster.options[1] = three.nodes[1].servers  # the services are told of one broker only
    cluster.create(PARTITIONS, replicas=3)
    deployment = OnThreeBrokers(three, cluster, spawn, rng)
    with running(Load(cluster, seed)) as load:
        eventually(lambda: len(fifg.json("status")["sources"]) == PARTITIONS and cluster.latest_result(), seconds=120)
        with running(Stalls()) as stalls:
            make_faults(deployment, n_faults, rng, say, lambda: f"{max(stalls.longest_s.values()):.1f} s at most")
            time.sleep(5)
    check_counts(fifg, cluster, deployment, load, say)
    say("longest stalls in seconds:", {name[-6:]: round(seconds, 1) for name, seconds in stalls.longest_s.items()})
    say("Kafka's own failovers in seconds:", [round(seconds, 1) for seconds in deployment.failovers_s])
    assert len(stalls.longest_s) == PARTITIONS + 1
    # Nothing can be written until Kafka has dropped a dead broker, which a split vote of its controllers can delay.
    # A stall is timed from the last granule, which may have closed as long as --max-age before the fault.
    slowest_failover_s = max(deployment.failovers_s, default=0)
    assert max(stalls.longest_s.values()) <= max(LONGEST_STALL_S, MAX_AGE_S + slowest_failover_s + RECOVERY_S)
    assert not any("UnknownBrokerId" in one.log.read_text() for one in (*deployment.granulators, deployment.worker))


def check_counts(fifg, cluster, deployment, load, say):
    assert load.failures == []

    def has_settled():
        deployment.check_alive()
        lag = fifg.json("status", *cluster.options)["lag"]
        return lag and (lag["granulator_lag"], lag["worker_lag"], lag["problems"]) == (0, 0, [])

    eventually(has_settled, seconds=120)
    status, rejects = fifg.json("status"), [json.loads(reject) for reject in cluster.read(".rejected")]
    expected, tallies = load.counted(), {name: status[name] for name in TALLIES}
    say(
        f"sent {load.entries:,} entries, of which {len(load.bad):,} were bad; brute force has {len(expected):,} baskets"
    )
    say(f"{cluster.granulated():,} entries granulated; {len(rejects):,} rejected; status has {tallies}")
    brute_force = oracle.count_all(expected)
    assert counts(fifg.json("itemsets", "--min-count", 1)) == brute_force
    assert (status["baskets"], sum(tallies.values())) == (len(expected), load.entries)
    assert cluster.granulated() == len(load.baskets)
    assert Counter((r["partition"], r["offset"], r["index"]) for r in rejects) == Counter(load.bad)
    assert (status["rejects"], status["gaps"]) == (len(load.bad), [])
    eventually(
        lambda: (
            counts(cluster.latest_result()).items() <= brute_force.items()
            and cluster.latest_result()["baskets"] == len(expected)
        )
    )

    fifg.ok("worker", "--drain", "--store", "rebuilt.db", "--itemset-topic", f"{cluster.topic}.again", *cluster.options)
    assert fifg.json("status", "--store", "rebuilt.db").items() >= tallies.items()
    with open_store(Path("fifg.db")) as live, open_store(Path("rebuilt.db")) as rebuilt:
        assert stored_granules(rebuilt) == stored_granules(live)
