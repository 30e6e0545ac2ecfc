"""Real Apache Kafka brokers on 127.0.0.1, from a container or from Apache's jars. `make kafka` runs this file."""

import fcntl
import hashlib
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

VERSION = "4.2.2"  # the latest that never leaves a transaction hanging (KAFKA-20734)
IMAGE = f"apache/kafka:{VERSION}"
CLUSTER_ID = "ZmlmZy1zdHJlYW0tbG9jYQ"
POM = Path(__file__).with_name("pom.xml")
CACHE = Path(__file__).parents[2] / ".cache"
# What a broker needs in order to work with no others.
ALONE = {
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
}
# The test broker does its housekeeping more often than Kafka's defaults, so that tests need not wait for it.
PROMPT = {"log.cleaner.backoff.ms": 100, "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500}

_reservations = []


class NoBroker(Exception):
    """This machine lacks the programs that are needed to start a broker."""


def free_port():
    """Return a TCP port that no other test, in any process, is given while this process lives.

    It lies below the ports of outgoing connections. Holding the UDP port of the same number reserves it.
    """
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000)
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        try:
            reservation.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            reservation.close()
        else:
            _reservations.append(reservation)
            return port


@contextmanager
def locked(path, kind=fcntl.LOCK_EX):
    """Hold a lock on a file, which other processes respect."""
    with path.open("a") as file:
        fcntl.flock(file, kind)
        yield


def one_node(port, controller_port, host="127.0.0.1"):
    """Return the settings of a node that is both broker and controller."""
    return {
        "node.id": 1,
        "process.roles": "broker,controller",
        "listeners": f"PLAINTEXT://{host}:{port},CONTROLLER://127.0.0.1:{controller_port}",
        "advertised.listeners": f"PLAINTEXT://127.0.0.1:{port}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@127.0.0.1:{controller_port}",
        **ALONE,
        "broker.heartbeat.interval.ms": 500,
        "broker.session.timeout.ms": 4000,  # a killed broker waits this long to come back
    }


def fetched_once(folder, purpose, fetch):
    """Return a folder of the cache. If it is missing, `fetch` makes it at a scratch path first."""
    if not shutil.which("java") or not (folder.exists() or shutil.which("mvn")):
        raise NoBroker(f"{purpose} needs Java 17 or later, and Maven")
    CACHE.mkdir(exist_ok=True)
    with locked(CACHE / "maven.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                fetched = Path(scratch, "fetched")
                fetch(fetched)
                fetched.rename(folder)
    return folder


def maven(*goal):
    subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", POM, *goal], check=True)


def jars(version=VERSION):
    """Return the folder of Apache Kafka's jars. Maven fetches them the first time."""

    def fetch(target):
        maven("dependency:copy-dependencies", f"-DoutputDirectory={target}", f"-Dkafka.version={version}")

    folder = CACHE / f"kafka-{version}-jars-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    return fetched_once(folder, "a broker without Docker", fetch)


def java(version, heap_mb=768):
    """Return the start of a command line that runs one of Kafka's classes."""
    options = [f"-Xmx{heap_mb}m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dlog4j2.level=WARN"]
    return ["java", *options, "-cp", f"{jars(version)}/*"]


class JarBroker:
    """A broker run from Apache's jars. It keeps its data in `folder`, so it can be killed and started again."""

    def __init__(self, folder, port, settings=None, version=VERSION, heap_mb=768):
        self.servers = f"127.0.0.1:{port}"
        self.process = None
        self.data = folder / "data"
        self._java = java(version, heap_mb)
        self._log = folder / "broker.log"
        self._properties = folder / "server.properties"
        folder.mkdir(parents=True, exist_ok=True)
        settings = (settings or one_node(port, free_port()) | PROMPT) | {"log.dirs": self.data}
        self._needs_format = "process.roles" in settings  # one that uses ZooKeeper does not
        self._properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Launch the broker, and wait until it answers."""
        self.launch()
        self.wait_until_ready()

    def launch(self):
        """Start the broker's process, after formatting its data folder if that is new."""
        with self._log.open("a") as output:
            if self._needs_format and not (self.data / "meta.properties").exists():
                tool = ["kafka.tools.StorageTool", "format", "--cluster-id", CLUSTER_ID, "--config", self._properties]
                subprocess.run([*self._java, *tool], stdout=output, stderr=output, check=True)
            self.process = subprocess.Popen(
                [*self._java, "kafka.Kafka", self._properties], stdout=output, stderr=output
            )

    def wait_until_ready(self):
        """Wait until the broker answers. Raise an error with the end of its log if it does not."""
        if not wait_until_ready(self.servers, lambda: self.process.poll() is None):
            raise RuntimeError(f"Kafka did not start:\n{self._log.read_text()[-3000:]}")

    def kill(self):
        """Kill the broker at once, as a crash would."""
        if self.process:
            self.process.kill()
            self.process.wait()


def wait_until_ready(servers, is_alive):
    """Return whether a broker answers within 90 s. Give up early if `is_alive` returns False."""
    deadline = time.monotonic() + 90
    while is_alive() and time.monotonic() < deadline:
        with suppress(KafkaError):
            KafkaAdminClient(bootstrap_servers=servers, bootstrap_timeout_ms=1000, reconnect_backoff_max_ms=200).close()
            return True
    return False


def docker_answers():
    """Return whether the Docker engine that testcontainers would use is local and answers.

    An engine on another host will not do, because the broker listens on that host's loopback address.
    """
    import docker
    from testcontainers.core.docker_client import DockerClient, get_docker_host

    host = get_docker_host() or "unix:///var/run/docker.sock"
    if not (host.startswith("unix://") and Path(host.removeprefix("unix://")).exists()):
        return False
    try:
        return DockerClient(timeout=5).client.ping()
    except docker.errors.DockerException, OSError:
        return False


def kafka_container(port):
    """Return a container of Apache's image, not yet started.

    testcontainers' own Kafka class takes Confluent's images only, and leaves out the transaction settings.
    """
    from testcontainers.core.container import DockerContainer

    container = DockerContainer(IMAGE)
    container.ports[str(port)] = ("127.0.0.1", port)  # `with_bind_ports` could only publish it on every address
    for key, value in (one_node(port, 9093, host="0.0.0.0") | PROMPT).items():
        container.with_env("KAFKA_" + key.upper().replace(".", "_"), str(value))
    return container


@contextmanager
def container_broker():
    """Start a broker in a container, and yield its address."""
    port = free_port()
    with kafka_container(port) as container:
        if not wait_until_ready(f"127.0.0.1:{port}", lambda: True):
            raise RuntimeError(f"Kafka did not start:\n{container.get_logs()}")
        yield f"127.0.0.1:{port}"


@contextmanager
def any_broker(folder):
    """Yield a broker's address: the one in the environment, or else a container's, or else one run from the jars."""
    if given := os.environ.get("FIFG_TEST_BOOTSTRAP_SERVERS"):
        yield given
    elif docker_answers():
        with container_broker() as servers:
            yield servers
    else:
        with JarBroker(folder, free_port()) as broker:
            yield broker.servers


def main(port=9092, controller_port=9093):
    """Run a broker for development until Ctrl-C."""
    for taken in (port, controller_port):
        try:
            socket.create_server(("127.0.0.1", taken)).close()
        except OSError as error:
            sys.exit(f"cannot listen on 127.0.0.1:{taken}: {os.strerror(error.errno)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    version = os.environ.get("KAFKA_VERSION") or VERSION
    try:
        with JarBroker(CACHE / "kafka", port, one_node(port, controller_port), version) as broker:
            print(f"Kafka is ready on {broker.servers}, with its data in .cache/kafka. Ctrl-C stops it.", flush=True)
            try:
                sys.exit(f"Kafka stopped with status {broker.process.wait()}: see .cache/kafka/broker.log")
            except KeyboardInterrupt:
                broker.process.terminate()
                broker.process.wait()
    except NoBroker as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
