"""The services while their broker is down."""

import signal
import time

import psutil
import pytest

from tests.support import oracle
from tests.support.broker import free_port
from tests.support.build import counts, random_baskets
from tests.support.cluster import Cluster
from tests.support.process import eventually, get, metrics

BASKETS = random_baskets(3000, 1)


@pytest.mark.slow
def test_an_outage_is_logged_and_waited_out_and_does_not_hold_up_a_stop(spawn, own_broker, default_timeouts):
    broker = own_broker()
    cluster = Cluster(broker.servers)
    cluster.send([{"baskets": BASKETS}])
    ports = [free_port(), free_port()]

    def start(*monitoring):
        return [
            spawn("granulate", "--granule-size", 100, "--max-age", "1h", *cluster.options, *monitoring[:2]),
            spawn("worker", "--interval", "100ms", "--min-count", 20, *cluster.options, *monitoring[2:]),
        ]

    def stop_all(services):
        asked = time.monotonic()
        for service, number in zip(services, (signal.SIGTERM, signal.SIGINT), strict=True):
            service.send_signal(number)
        assert [service.wait(30) for service in services] == [0, 0]
        assert time.monotonic() - asked < 10

    services = start("--metrics-port", ports[0], "--metrics-port", ports[1])
    eventually(cluster.latest_result)
    broker.kill()  # while both are idle, with a granule open

    def open_files_after(attempts):
        eventually(lambda: metrics(ports[0])["fifg_faults_total"] >= attempts)
        return min(time.sleep(0.1) or psutil.Process(services[0].pid).num_fds() for _ in range(5))

    early = open_files_after(2)
    assert open_files_after(3) <= early
    for service, port in zip(services, ports, strict=True):
        eventually(lambda log=service.log: f"answers at {broker.servers}; trying again in 2 s" in log.read_text())
        assert get(port, "/health") == (503, f"no Kafka broker answers at {broker.servers}\n")

    broker.start()
    cluster.send([{"baskets": BASKETS}])
    eventually(lambda: cluster.latest_result()["baskets"] > len(BASKETS), seconds=90)
    assert [get(port, "/health") for port in ports] == [(200, "ok\n")] * 2

    broker.process.send_signal(signal.SIGSTOP)  # worse than dead: connections stay open, and the commit hangs
    stop_all(services)
    assert "will be read again" in services[0].log.read_text()
    broker.process.send_signal(signal.SIGCONT)

    services = start()
    eventually(lambda: "Granulating" in services[0].log.read_text())
    services[0].terminate()
    assert services[0].wait(10) == 0
    spawn("granulate", "--drain", *cluster.options).wait(60)
    eventually(lambda: cluster.latest_result()["baskets"] >= 2 * len(BASKETS))
    expected = {items: count for items, count in oracle.count_all(BASKETS * 2).items() if count >= 20}
    assert (counts(cluster.latest_result()), cluster.granulated()) == (expected, 2 * len(BASKETS))
