"""A cluster of three brokers with Kafka's default timeouts, set up as a production one would be."""

from contextlib import ExitStack, contextmanager, suppress

from kafka import errors

from tests.support.broker import JarBroker, free_port, one_node
from tests.support.cluster import Cluster
from tests.support.process import eventually

_ONLY_FOR_ONE_NODE = ("broker.heartbeat.interval.ms", "broker.session.timeout.ms", "group.initial.rebalance.delay.ms")
_REPLICATED = {
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": 3,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "transaction.state.log.num.partitions": 3,
}


class ThreeBrokers:
    """Three nodes that are each both broker and controller, by their ids in `nodes`."""

    def __init__(self, folder):
        ports = {node: (free_port(), free_port()) for node in (1, 2, 3)}
        voters = ",".join(f"{node}@127.0.0.1:{controller}" for node, (_, controller) in ports.items())
        self.nodes = {}
        for node, (port, controller) in ports.items():
            settings = {
                key: value for key, value in one_node(port, controller).items() if key not in _ONLY_FOR_ONE_NODE
            }
            settings |= _REPLICATED | {"node.id": node, "controller.quorum.voters": voters}
            self.nodes[node] = JarBroker(folder / str(node), port, settings, heap_mb=384)
        self.servers = ",".join(broker.servers for broker in self.nodes.values())

    def start_missing(self):
        """Start every broker that is not running. None is ready until two are up, so all are launched first."""
        missing = [broker for broker in self.nodes.values() if not broker.process or broker.process.poll() is not None]
        for broker in missing:
            broker.launch()
        for broker in missing:
            broker.wait_until_ready()
        eventually(self._is_whole, seconds=120)

    def is_listed(self, node):
        """Return whether another broker still takes this node to be alive."""
        other = next(broker for number, broker in self.nodes.items() if number != node)
        with Cluster(other.servers).admin() as admin:
            return admin._manager.cluster.broker_metadata(node) is not None

    def _is_whole(self):
        with suppress(errors.KafkaError), Cluster(self.servers).admin() as admin:
            partitions = [partition for topic in admin.describe_topics() for partition in topic["partitions"]]
            in_sync = all(p["leader_id"] >= 0 and len(p["isr_nodes"]) == len(p["replica_nodes"]) for p in partitions)
            return in_sync and [broker["is_fenced"] for broker in admin.describe_cluster()["brokers"]] == [False] * 3
        return False


@contextmanager
def three_brokers(folder):
    """Start three brokers, and kill them when the block ends."""
    with ExitStack() as stack:
        brokers = ThreeBrokers(folder)
        for broker in brokers.nodes.values():
            stack.callback(broker.kill)
        brokers.start_missing()
        yield brokers
