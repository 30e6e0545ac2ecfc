from contextlib import ExitStack

import pytest

from tests.support.broker import JarBroker, NoBroker, any_broker, free_port
from tests.support.cluster import Cluster


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    with ExitStack() as stack:
        try:
            address = stack.enter_context(any_broker(tmp_path_factory.mktemp("kafka")))
        except NoBroker as error:
            pytest.skip(str(error))
        yield address


@pytest.fixture
def cluster(servers):
    return Cluster(servers)


def _own_brokers(tmp_path_factory):
    """Starts a broker that the test may kill or configure."""
    with ExitStack() as stack:

        def start(port=None, settings=None):
            try:
                return stack.enter_context(JarBroker(tmp_path_factory.mktemp("kafka"), port or free_port(), settings))
            except NoBroker as error:
                pytest.skip(str(error))

        yield start


own_broker = pytest.fixture(_own_brokers, name="own_broker")
module_broker = pytest.fixture(_own_brokers, name="module_broker", scope="module")


@pytest.fixture
def drain(fifg):
    """Granulates what the topic holds, then returns the worker's result."""

    def both(cluster, *query, granulate=()):
        fifg.ok("granulate", "--drain", *cluster.options, *granulate)
        return fifg.json("worker", "--drain", *cluster.options, *query)

    return both
