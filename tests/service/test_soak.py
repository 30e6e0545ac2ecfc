"""The granulator's memory does not grow with what it has read. `make soak` is the long run."""

import time

import psutil
import pytest

from tests.support import process
from tests.support.broker import free_port
from tests.support.process import eventually, metrics


@pytest.mark.slow
def test_the_granulators_memory_is_flat_through_a_backlog(fifg, spawn, cluster, pytestconfig, say, default_timeouts):
    total, port = pytestconfig.getoption("--soak-baskets"), free_port()
    cluster.create(partitions=4)
    assert spawn("replay", "--synthetic", total, "--pack", 1000, "--spread", *cluster.options).wait(1200) == 0
    process.run("demo", "--baskets", 2000)  # compiling the kernels would set the peak
    started = time.monotonic()
    granulator = spawn("granulate", "--max-age", "1s", "--metrics-port", port, *cluster.options)
    spawn("worker", *cluster.options)
    samples = []

    def has_read_all():
        done = metrics(port).get("fifg_granulator_baskets_total", 0)
        samples.append((done, psutil.Process(granulator.pid).memory_info().rss / 1e6))
        return done >= total

    eventually(has_read_all, seconds=1200)
    peaks = [max(mb for done, mb in samples if done <= total * fifth / 5) for fifth in range(1, 6)]
    say(f"{total:,} baskets in {time.monotonic() - started:.0f} s; peak MB by fifths:", *map(round, peaks))
    eventually(lambda: cluster.latest_result().get("baskets") == total, seconds=600)
    status = fifg.json("status")
    say(f"stored {status['baskets']:,} baskets in {status['store_bytes'] / 1e6:.0f} MB")
    assert peaks[-1] - peaks[1] < 100  # what it takes to have one more fetch in hand
