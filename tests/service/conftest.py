import fcntl
import os
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.broker import JarBroker, NoBroker, any_broker, free_port, locked
from tests.support.cluster import Cluster
from tests.support.registry import real_registry
from tests.support.three_brokers import three_brokers

# The session timeout is the least that a broker takes by default.
SHORT_TIMEOUTS = {"FIFG_CHECK_INTERVAL": "300ms", "FIFG_SESSION_TIMEOUT": "6s"}


@pytest.fixture(autouse=True)
def _short_timeouts(monkeypatch, _own_folder_and_environment):
    for name, value in SHORT_TIMEOUTS.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def default_timeouts(monkeypatch, _short_timeouts):
    for name in SHORT_TIMEOUTS:
        monkeypatch.delenv(name)


@contextmanager
def _skipping_without_java():
    try:
        yield
    except NoBroker as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Yield a broker's address for all of pytest's processes. The first to need it starts it, and stops it last."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    address, starting, using = (folder / f"broker.{name}" for name in ("address", "starting", "using"))
    with ExitStack() as own:
        with locked(using, fcntl.LOCK_SH):
            with locked(starting), _skipping_without_java():
                is_owner = not address.exists()
                if is_owner:
                    address.write_text(own.enter_context(any_broker(tmp_path_factory.mktemp("kafka"))))
            yield address.read_text()
        if is_owner:
            with locked(using):
                address.unlink()


@pytest.fixture
def cluster(servers):
    return Cluster(servers)


def _own_brokers(tmp_path_factory):
    """Yield a function that starts a broker which the test may kill or configure."""
    with ExitStack() as stack:

        def start(port=None, settings=None, **more):
            with _skipping_without_java():
                folder = tmp_path_factory.mktemp("kafka")
                return stack.enter_context(JarBroker(folder, port or free_port(), settings, **more))

        yield start


own_broker = pytest.fixture(_own_brokers, name="own_broker")
module_broker = pytest.fixture(_own_brokers, name="module_broker", scope="module")


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    with _skipping_without_java(), three_brokers(tmp_path_factory.mktemp("three")) as brokers:
        yield brokers


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    with _skipping_without_java(), real_registry(tmp_path_factory.mktemp("registry")) as running:
        yield running


@pytest.fixture
def drain(fifg):
    """Return a function that granulates what a topic holds and returns the worker's result."""

    def both(cluster, *query, granulate=()):
        fifg.ok("granulate", "--drain", *cluster.options, *granulate)
        return fifg.json("worker", "--drain", *cluster.options, *query)

    return both
