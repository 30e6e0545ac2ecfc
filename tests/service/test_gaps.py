"""No silent gap and no double count: each hazard is handled, or stops a service until `fifg skip`."""

import json
import os
import signal

import msgpack
import pytest

from fifg_stream.consumers.granulator.service import GranulatorService
from fifg_stream.consumers.metrics import GranulatorMetrics
from fifg_stream.errors import FifgError
from fifg_stream.granulation.settings import ColRule, GranuleSettings
from fifg_stream.parsing.settings import FieldPaths, TimeFormat
from fifg_stream.records.reader import RecordReader
from fifg_stream.runtime.progress import StopFlag
from tests.support import oracle
from tests.support.broker import free_port
from tests.support.build import counts, random_baskets
from tests.support.cluster import Cluster
from tests.support.process import eventually, metrics

BASKETS = random_baskets(600, 1)
ALL = ["--min-count", 1]


@pytest.fixture
def stops(fifg):
    def check(command, cluster, cause):
        """Check that the service stops, and that it stops again after a restart."""
        for outcome in [fifg(command, "--drain", *cluster.options) for _ in range(2)]:
            assert (outcome.code, outcome.out) == (1, "")
            assert cause in outcome.err.splitlines()[-1]
        assert command != "worker" or cause in fifg.json("status")["stopped"]["cause"]

    return check


def gaps(fifg, *store):
    found = fifg.json("status", *store)["gaps"]
    return [(g["source"][13:], g["start"][0], g["end"] and g["end"][0], bool(g["accepted"])) for g in found]


def test_retention_overtaking_the_group(fifg, cluster, drain, stops):
    cluster.send(BASKETS[:100])
    drain(cluster)
    cluster.send(BASKETS[100:])
    cluster.delete_records(250)
    stops("granulate", cluster, "[0] has a gap from offset 100 to 250: those records were deleted")
    assert "100 to 250" in fifg.json("status", *cluster.options)["lag"]["problems"][0]
    assert "Would accept" in fifg.ok("skip", "--dry-run", *cluster.options).out
    assert "100 to 250" in fifg.ok("skip", *cluster.options).out
    assert fifg.ok("skip", *cluster.options).out == "Nothing to skip.\n"
    for store in ("fifg.db", "rebuilt.db"):
        printed = drain(cluster, *ALL, "--store", store)
        assert counts(printed) == oracle.count_all(BASKETS[:100] + BASKETS[250:])
        assert "gaps" in printed["notes"][0]
        assert gaps(fifg, "--store", store) == [("[0]", 100, 250, True)]
    assert "deleted before they were read" in fifg.ok("status").out


def test_retention_overtaking_a_group_that_has_closed_no_granule(fifg, spawn, cluster, drain, stops):
    cluster.send(BASKETS)
    granulator = spawn("granulate", *cluster.options)
    eventually(lambda: "Granulating" in granulator.log.read_text())
    granulator.kill()
    cluster.delete_records(250)
    assert "0 to 250" in fifg.ok("skip", *cluster.options).out  # with no store here, as on a granulator's own host
    assert drain(cluster)["baskets"] == 350
    assert gaps(fifg) == [("[0]", 0, 250, True)]


def test_a_granulator_that_is_overtaken_first_commits_what_it_had_read(fifg, spawn, cluster):
    cluster.send([{"baskets": BASKETS}])
    granulator = spawn("granulate", "--granule-size", 100, *cluster.options)
    assert eventually(cluster.granulated) < len(BASKETS)
    granulator.send_signal(signal.SIGSTOP)
    eventually(lambda: fifg.json("status", *cluster.options)["lag"]["granulator_lag"])
    for _ in range(2):  # the first could still be delivered, in answer to a fetch that was under way
        cluster.send([[]] * 20_000)
    cluster.delete_records(-1)
    granulator.send_signal(signal.SIGCONT)
    assert granulator.wait(30) == 1
    assert "to 40001: those records were deleted" in granulator.log.read_text()
    assert sum(len(basket) > 0 for g in cluster.granules() for basket in g.baskets.as_lists()) == len(BASKETS)


def test_a_new_group_starts_at_the_oldest_record_and_says_so(fifg, cluster, drain):
    cluster.send(BASKETS)
    cluster.delete_records(250)
    assert drain(cluster)["baskets"] == 350
    assert gaps(fifg) == [("[0]", 0, 250, False)]


def test_a_rewound_group_counts_nothing_twice_even_after_pruning(fifg, cluster, drain):
    cluster.send([{"baskets": [*BASKETS[:233], "bad"]}, *BASKETS[233:400]])
    drain(cluster)
    cluster.send(BASKETS[400:])
    cluster.move_group(0)
    assert counts(drain(cluster, *ALL, granulate=["--granule-size", 70])) == oracle.count_all(BASKETS)
    assert (cluster.granulated(), fifg.json("status")["rejects"]) == (1000, 1)
    fifg.ok("prune", "--before", "2999-01-01")
    assert drain(cluster, granulate=["--group", f"{cluster.topic}.other"])["baskets"] == 0


def test_a_rewound_group_with_fuzzy_only_granules(fifg, cluster, drain, stops):
    cluster.send(BASKETS[:100])
    drain(cluster, "--measure", "min", granulate=["--fuzzy-only"])
    cluster.send(BASKETS[100:150])
    cluster.move_group(50)
    fifg.ok("granulate", "--drain", "--fuzzy-only", *cluster.options)
    stops("worker", cluster, "a fuzzy-only granule cannot be trimmed")
    fifg.ok("skip", *cluster.options)
    assert drain(cluster, "--measure", "min")["baskets"] == 100
    assert gaps(fifg) == [("[0]", 100, 150, True)]


@pytest.mark.parametrize("to", [300, 600], ids=["short of the end", "to the end"])
def test_a_group_moved_forward_leaves_a_gap_that_moving_it_back_fills(fifg, cluster, drain, stops, to):
    cluster.send(BASKETS[:100])
    drain(cluster)
    cluster.send(BASKETS[100:])
    cluster.move_group(to)
    fifg.ok("granulate", "--drain", *cluster.options)
    stops("worker", cluster, f"gap from offset 100 to {to}: no granule covers it")
    assert f"100 to {to}" in fifg.ok("skip", "--dry-run", *cluster.options).out
    assert (gaps(fifg), "STOPPED" in fifg.ok("status").out) == ([], True)
    fifg.ok("skip", *cluster.options)
    assert fifg.json("status")["stopped"] is None
    assert counts(drain(cluster, *ALL)) == oracle.count_all(BASKETS[:100] + BASKETS[to:])
    assert gaps(fifg) == [("[0]", 100, to, True)]
    cluster.move_group(0)
    assert counts(drain(cluster, *ALL, granulate=["--granule-size", 70])) == oracle.count_all(BASKETS)
    assert gaps(fifg) == []


def test_a_group_past_the_end_of_the_topic(cluster, stops):
    cluster.send(BASKETS[:10])
    cluster.move_group(50)
    stops("granulate", cluster, "ends at offset 10, and the group is at 50")


@pytest.mark.parametrize("refilled", [True, False])
def test_a_recreated_transaction_topic(fifg, cluster, drain, stops, refilled):
    cluster.create(partitions=2)
    for partition in range(2):
        cluster.send(BASKETS[:100], partition=partition)
    drain(cluster)
    cluster.send([["never read"]], partition=1)
    cluster.delete()
    cluster.create()
    later = BASKETS[100:] if refilled else []
    cluster.send(later)
    fifg.ok("granulate", "--drain", *cluster.options)
    stops("worker", cluster, "from offset 100 on: the topic was deleted")
    fifg.ok("skip", *cluster.options)
    printed = drain(cluster, *ALL)
    assert (counts(printed), len(printed["notes"])) == (oracle.count_all(BASKETS[:100] * 2 + later), 1)
    assert sorted(gaps(fifg)) == [("[0]", 100, None, True), ("[1]", 100, None, True)]


def test_a_group_moved_forward_before_its_first_granule(fifg, cluster, drain, stops):
    drain(cluster)
    cluster.send(BASKETS)
    cluster.move_group(100)
    stops("worker", cluster, "gap from offset 0 to 100: no granule covers it")
    fifg.ok("granulate", "--drain", *cluster.options)
    stops("worker", cluster, "gap from offset 0 to 100: no granule covers it")
    fifg.ok("skip", *cluster.options)
    assert (drain(cluster)["baskets"], gaps(fifg)) == (500, [("[0]", 0, 100, True)])


def send_a_damaged_batch(broker, cluster, values, suffix=""):
    """Send a batch, and flip one of its bits on the broker's disk. Only a reader notices that."""
    with cluster.producer(linger_ms=5000) as producer:
        for value in values:
            producer.send(cluster.topic + suffix, json.dumps(value).encode(), partition=0)
        producer.flush(30)
    (path,) = (broker.data / f"{cluster.topic}{suffix}-0").glob("*.log")
    with path.open("r+b") as log:
        log.seek(-2, os.SEEK_END)
        (byte,) = log.read(1)
        log.seek(-2, os.SEEK_END)
        log.write(bytes([byte ^ 1]))


@pytest.fixture(scope="module")
def other_broker(module_broker):
    return module_broker()


@pytest.mark.xdist_group("other broker")
def test_a_batch_that_cannot_be_parsed_costs_only_itself(fifg, other_broker, drain, stops):
    cluster = Cluster(other_broker.servers)
    cluster.send(BASKETS[:200])
    send_a_damaged_batch(other_broker, cluster, BASKETS[200:211])
    cluster.send(BASKETS[211:])
    stops("granulate", cluster, "[0] has a gap from offset 200 to 211: those records cannot be parsed")
    fifg.ok("skip", *cluster.options)
    assert counts(drain(cluster, *ALL)) == oracle.count_all(BASKETS[:200] + BASKETS[211:])
    end = len(cluster.granules()) * 2  # each with its transaction's marker
    send_a_damaged_batch(other_broker, cluster, ["x", "y"], suffix=".granules")
    stops("worker", cluster, "cannot be parsed")
    fifg.ok("skip", *cluster.options)
    assert (drain(cluster)["baskets"], gaps(fifg)) == (
        589,
        [("[0]", 200, 211, True), (".granules", end, end + 2, True)],
    )


def test_skip_leaves_a_store_of_something_else_alone(fifg, fimi, cluster, drain):
    other = Cluster(cluster.servers)
    for one, store in ((cluster, "fifg.db"), (other, "other.db")):
        one.send([["tea"]])
        drain(one, "--store", store)
    fifg.ok("run", fimi(["jam"]), "--store", "files.db")
    for store in ("fifg.db", "files.db"):
        assert "only the group was looked at" in fifg.ok("skip", "--store", store, *other.options).err
        assert fifg.json("status", "--store", store)["baskets"] == 1


def test_deleted_records_that_a_running_granulator_holds_are_no_gap(fifg, spawn, cluster):
    cluster.send(BASKETS)
    port = free_port()
    granulator = spawn("granulate", "--metrics-port", port, *cluster.options)
    eventually(lambda: metrics(port).get(f"fifg_granulator_lag_records 0 {cluster.topic}") == 0)
    cluster.delete_records(100)
    assert fifg.json("status", *cluster.options)["lag"]["problems"] == []
    assert fifg("skip", "--session-timeout", "100ms", *cluster.options).failed(1, "a granulator is running")
    granulator.terminate()
    eventually(lambda: cluster.granulated() == len(BASKETS))


def test_an_open_transaction_on_the_granule_topic_is_named(fifg, cluster, drain):
    drain(cluster)
    with cluster.producer(transactional_id=cluster.topic) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(f"{cluster.topic}.granules", b"").get(30)
        outcome = fifg("skip", "--transaction-timeout", "1s", "--request-timeout", "2s", *cluster.options)
        assert outcome.failed(1, f"waiting for open transactions on {cluster.topic}.granules")
        assert "`fifg repair`" in outcome.err


@pytest.mark.parametrize("suffix", ["", ".granules"], ids=["transactions", "granules"])
def test_a_topic_deleted_under_the_services_stops_them(fifg, spawn, cluster, suffix):
    granulator = spawn("granulate", "--max-age", "100ms", *cluster.options)
    worker = spawn("worker", *cluster.options)
    cluster.send([["tea"]])
    eventually(cluster.latest_result)
    with cluster.admin() as admin:
        admin.delete_topics([cluster.topic + suffix])
    for service in (granulator, worker) if suffix else (granulator,):
        assert service.wait(30) == 1
        assert "was deleted" in service.log.read_text().splitlines()[-1]


def test_a_transaction_topic_deleted_while_the_granulator_has_no_clients_stops_it(cluster):
    class NoRetries(StopFlag):
        def wait(self, seconds):
            pytest.fail("the granulator is trying again")

    settings, reader = GranuleSettings(ColRule.for_size()), RecordReader(TimeFormat(), FieldPaths())
    service = GranulatorService(cluster.settings(), settings, NoRetries(), GranulatorMetrics(), reader)
    cluster.delete()
    with pytest.raises(FifgError, match="was deleted while in use"):
        service.run()


def test_a_recreated_granule_topic(fifg, cluster, drain, stops):
    cluster.send(BASKETS[:100])
    drain(cluster)
    cluster.send(BASKETS[100:200])
    fifg.ok("granulate", "--drain", *cluster.options)
    cluster.delete(".granules")
    stops("worker", cluster, "the topic that the store followed was deleted")
    fifg.ok("skip", *cluster.options)
    cluster.send(BASKETS[200:])
    assert counts(drain(cluster, *ALL)) == oracle.count_all(BASKETS[:100] + BASKETS[200:])
    assert gaps(fifg) == [(".granules", 2, None, True), ("[0]", 100, 200, True)]


def test_a_store_may_move_to_another_granule_topic_of_its_cluster(fifg, cluster, drain):
    cluster.send(BASKETS[:100])
    drain(cluster)
    cluster.send(BASKETS[100:])
    cluster.options += ["--granule-topic", f"{cluster.topic}.second"]
    assert counts(drain(cluster, *ALL, granulate=["--group", f"{cluster.topic}.other"])) == oracle.count_all(BASKETS)
    assert gaps(fifg) == []


def test_retention_overtaking_the_worker(fifg, cluster, drain, stops):
    cluster.send(BASKETS[:100])
    drain(cluster)
    for some in (BASKETS[100:200], BASKETS[200:]):
        cluster.send(some)
        fifg.ok("granulate", "--drain", *cluster.options)
    cluster.delete_records(4, ".granules")
    stops("worker", cluster, ".granules has a gap from offset 2 to 4")
    fifg.ok("skip", *cluster.options)
    assert counts(drain(cluster, *ALL)) == oracle.count_all(BASKETS[:100] + BASKETS[200:])
    assert gaps(fifg) == [(".granules", 2, 4, True), ("[0]", 100, 200, True)]
    assert drain(cluster, "--store", "new.db")["baskets"] == 400
    assert gaps(fifg, "--store", "new.db") == [(".granules", 0, 4, False), ("[0]", 0, 200, False)]
    cluster.move_group(100)
    printed = drain(cluster)
    assert (printed["baskets"], printed["notes"], gaps(fifg)) == (600, [], [(".granules", 2, 4, True)])


def put_between_two_granules(fifg, cluster, value):
    cluster.send([["tea"]])
    fifg.ok("granulate", "--drain", *cluster.options)
    eventually(cluster.granulated)
    cluster.send([value], ".granules")
    cluster.send([["jam"]])
    fifg.ok("granulate", "--drain", *cluster.options)


def test_a_granule_that_cannot_be_read_stops_the_worker_and_those_before_it_are_kept(fifg, cluster, drain, stops):
    put_between_two_granules(fifg, cluster, b"junk")
    stops("worker", cluster, "not a valid granule")
    assert fifg.json("status")["baskets"] == 1
    assert "not a valid granule" in fifg.ok("skip", *cluster.options).out
    assert drain(cluster)["baskets"] == 2
    assert gaps(fifg) == [(".granules", 2, 3, True)]


def test_a_granule_of_a_newer_format_is_no_gap_and_cannot_be_skipped(fifg, cluster, stops):
    put_between_two_granules(fifg, cluster, msgpack.packb({"format": 3}))
    upgrade = "granule format 3 is newer than this version reads: upgrade fifg"
    stops("worker", cluster, upgrade)
    assert fifg.json("status")["stopped"]["cause"] == upgrade
    for dry_run in ([], ["--dry-run"]):
        assert fifg("skip", *dry_run, *cluster.options).failed(1, upgrade)
    stops("worker", cluster, upgrade)
    assert (fifg.json("status")["baskets"], gaps(fifg)) == (1, [])


@pytest.mark.xdist_group("other broker")
def test_a_store_pointed_at_another_cluster(fifg, cluster, drain, stops, other_broker):
    cluster.send(BASKETS)
    drain(cluster)
    servers = other_broker.servers
    for mirror in (Cluster(servers, cluster.topic), Cluster(servers, f"primary.{cluster.topic}")):
        mirror.send(BASKETS)
        fifg.ok("granulate", "--drain", *mirror.options)
        stops("worker", mirror, "this is another cluster")
        status = fifg.json("status", *mirror.options)
        assert (status["baskets"], "not this cluster's" in status["lag"]["problems"][0]) == (len(BASKETS), True)
    assert drain(cluster)["baskets"] == len(BASKETS)
    stops("worker", mirror, "this is another cluster")
    fifg.ok("skip", *mirror.options)
    assert drain(mirror)["baskets"] == 2 * len(BASKETS)
    assert gaps(fifg) == [(".granules", 2, None, True)]
