"""Transactions that the broker has left hanging.

The broker's logs are cut to what they hold after a crash between deciding an outcome and writing its markers.
"""

import struct
from types import SimpleNamespace

import pytest

from tests.support import process
from tests.support.broker import free_port, one_node
from tests.support.build import counts
from tests.support.cluster import Cluster
from tests.support.process import eventually, get

pytestmark = pytest.mark.slow


def cut_at_last_marker(partition_folder):
    (path,) = partition_folder.glob("*.log")
    log, start, batches = path.read_bytes(), 0, []
    while start < len(log):
        batches.append(start)
        start += 12 + struct.unpack_from(">i", log, start + 8)[0]
    is_marker = [log[start + 22] & 0x20 for start in batches]
    last = max(i for i, marker in enumerate(is_marker) if marker)
    path.write_bytes(log[: batches[last]])


def abort_then_commit(cluster, transactional_id):
    """Only the aborted transaction touches the rejected topic, and the coordinator remembers only the other."""
    for suffix in ("", ".granules", ".rejected"):
        cluster.create(suffix=suffix)
    for suffix in (".rejected", ""):
        with cluster.producer(transactional_id=transactional_id) as producer:
            producer.init_transactions()  # which aborts the one before
            producer.begin_transaction()
            producer.send(cluster.topic + suffix, b'["tea"]').get(30)
            if not suffix:
                producer.commit_transaction()


@pytest.fixture(scope="module")
def hanging(module_broker):
    port = free_port()
    broker = module_broker(port, one_node(port, free_port()) | {"offsets.topic.num.partitions": 7})
    committed, aborted, foreign = (Cluster(broker.servers) for _ in range(3))
    abort_then_commit(aborted, f"{aborted.group}-0123456789abcdef")
    abort_then_commit(foreign, f"{foreign.group}-0")
    committed.send([["tea"], "bad"])
    assert process.run("granulate", "--drain", *committed.options).returncode == 0
    with committed.admin() as admin:
        eventually(lambda: {one.state.value for one in admin.list_transactions()[1]} == {"CompleteCommit"})
    broker.kill()
    (offsets,) = (path.parent for path in broker.data.glob("__consumer_offsets-*/*.log") if path.stat().st_size)
    for folder in (offsets, *(broker.data / f"{one.topic}.rejected-0" for one in (committed, aborted, foreign))):
        cut_at_last_marker(folder)
    broker.start()
    return SimpleNamespace(committed=committed, aborted=aborted, foreign=foreign)


def is_hanging(cluster):
    return cluster.has_open_transaction(".rejected")


SOON = ["--transaction-timeout", "2s", "--request-timeout", "2s"]


def test_one_that_committed_is_finished_once_the_granulators_have_stopped(fifg, spawn, hanging, drain):
    cluster = hanging.committed
    cluster.send([["jam"]])
    granulator = spawn("granulate", *SOON, *cluster.options)
    eventually(lambda: "run `fifg repair`" in granulator.log.read_text())
    refused = fifg("repair", "--dry-run", "--session-timeout", "100ms", *cluster.options)
    assert refused.failed(1, "is running. Stop them all")
    granulator.terminate()
    granulator.wait(30)
    assert fifg.ok("repair", "--dry-run", *cluster.options).out.count("Would commit") == 2
    assert is_hanging(cluster)
    assert fifg.ok("repair", *cluster.options).out.count("Committed") == 2
    assert counts(drain(cluster, "--min-count", 1)) == {("tea",): 1, ("jam",): 1}
    assert (cluster.granulated(), len(cluster.read(".rejected"))) == (2, 1)
    assert fifg.ok("repair", *cluster.options).out == "No transaction hangs.\n"


def test_one_whose_outcome_is_not_on_record_is_never_committed(fifg, spawn, hanging):
    cluster, port = hanging.aborted, free_port()
    granulator = spawn("granulate", "--metrics-port", port, *SOON, *cluster.options)
    eventually(lambda: "run `fifg repair`" in get(port, "/health")[1])
    assert get(port, "/health")[0] == 503
    granulator.terminate()
    granulator.wait(30)
    assert f"a transaction hangs in {cluster.topic}.rejected[0] at offset 0" in granulator.log.read_text()
    assert fifg("repair", *cluster.options).failed(1, "`fifg repair --abort` aborts it")
    assert is_hanging(cluster)
    assert fifg.ok("repair", "--abort", *cluster.options).out.startswith("Aborted")
    assert (is_hanging(cluster), cluster.read(".rejected")) == (False, [])


def test_another_applications_is_left_alone(fifg, hanging):
    cluster = hanging.foreign
    fifg.ok("granulate", "--drain", *cluster.options)
    assert is_hanging(cluster)
    assert fifg("repair", "--abort", *cluster.options).failed(1, "not known to be a granulator's")
    assert is_hanging(cluster)


def test_one_that_is_still_running_is_left_alone(fifg, cluster):
    cluster.create(suffix=".granules")
    with cluster.producer(transactional_id=f"{cluster.group}-0123456789abcdef") as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(f"{cluster.topic}.granules", b"").get(30)
        assert fifg("repair", "--abort", *cluster.options).failed(1, "Kafka has yet to end it")
        assert cluster.has_open_transaction(".granules")
