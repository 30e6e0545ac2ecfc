"""Kafka before version 4: the oldest that works, those just before it, and the last. They run with ZooKeeper."""

import subprocess

import pytest

from tests.support import oracle
from tests.support.broker import ALONE, NoBroker, free_port, java
from tests.support.build import counts, random_baskets
from tests.support.cluster import Cluster
from tests.support.process import eventually

pytestmark = pytest.mark.slow

BASKETS = random_baskets(600, 1)


@pytest.fixture
def old_broker(own_broker, tmp_path):
    keeper_port, port = free_port(), free_port()
    config = tmp_path / "zookeeper.properties"
    config.write_text(f"dataDir={tmp_path}/zookeeper\nclientPort={keeper_port}\nclientPortAddress=127.0.0.1\n")
    try:
        command = [*java("2.8.2"), "-Dzookeeper.admin.enableServer=false"]
    except NoBroker as error:
        pytest.skip(str(error))

    def start(version, **more):
        settings = {
            "zookeeper.connect": f"127.0.0.1:{keeper_port}",
            "listeners": f"PLAINTEXT://127.0.0.1:{port}",
            **ALONE,
        }
        return own_broker(port, settings | more, version=version)

    main = ["org.apache.zookeeper.server.ZooKeeperServerMain", config]
    with subprocess.Popen([*command, *main], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as keeper:
        yield start
        keeper.kill()


@pytest.mark.parametrize(("version", "settings"), [("2.7.2", {}), ("2.8.2", {"inter.broker.protocol.version": "2.7"})])
def test_a_broker_with_no_topic_ids_is_refused_with_the_least_version(fifg, old_broker, version, settings):
    cluster = Cluster(old_broker(version, **settings).servers)
    for command in (["granulate", "--drain"], ["worker", "--drain"], ["topics"]):
        assert fifg(*command, *cluster.options).failed(1, "needs Kafka 2.8 or later")


@pytest.mark.parametrize("version", ["2.8.2", "3.9.1"])
def test_it_works_through_a_fault_and_with_the_oldest_message_format(fifg, spawn, old_broker, drain, version):
    broker = old_broker(version)
    cluster = Cluster(broker.servers)
    cluster.create(configs={"message.format.version": "0.9.0"})  # whose records have no timestamps
    with cluster.producer(enable_idempotence=False, compression_type="gzip") as producer:
        producer.send(cluster.topic, b'["tea"]').get(30)
    cluster.configure({"message.format.version": "2.8"})
    cluster.send([*BASKETS, "bad"])
    assert counts(drain(cluster, "--min-count", 1)) == oracle.count_all([["tea"], *BASKETS])
    assert fifg.json("status", *cluster.options)["lag"]["problems"] == []
    assert fifg.ok("repair", *cluster.options).out == "No transaction hangs.\n"

    granulator = spawn("granulate", "--max-age", "100ms", *cluster.options)
    eventually(lambda: "Granulating" in granulator.log.read_text())
    broker.process.terminate()
    broker.process.wait(60)
    eventually(lambda: "trying again" in granulator.log.read_text())
    broker.start()
    cluster.send([["jam"]])
    eventually(lambda: cluster.granulated() == len(BASKETS) + 2)
