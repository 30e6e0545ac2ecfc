"""Replay, the granulator and the worker running together, with no restarts."""

import signal
import subprocess

from tests.support import oracle
from tests.support.build import counts, random_baskets
from tests.support.process import eventually


def test_new_baskets_reach_the_results_also_when_the_feed_goes_quiet(fifg, fimi, spawn, cluster):
    query = ["--min-count", 5]
    granulator = spawn("granulate", "--granule-size", 50, "--max-age", "3s", *cluster.options)
    worker = spawn("worker", "--interval", "200ms", *query, *cluster.options)
    feed = spawn("replay", "-", "--rate", 500, *cluster.options, stdin=subprocess.PIPE, bufsize=0)
    sent = []

    def send_and_see(baskets):
        feed.stdin.write("".join(" ".join(basket) + "\n" for basket in baskets).encode())
        sent.extend(baskets)
        published = eventually(lambda: (r := cluster.latest_result()).get("baskets") == len(sent) and r)
        expected = {items: count for items, count in oracle.count_all(sent).items() if count >= 5}
        assert counts(published) == counts(fifg.json("itemsets", *query)) == expected

    send_and_see(random_baskets(1000, 1))
    fifg.ok("run", fimi(map(" ".join, sent)), "--granule-size", 50, "--store", "run.db")
    *by_rule, last = [granule["baskets"] for granule in fifg.json("granules", "--store", "run.db")["granules"]]
    live = [(granule["baskets"], granule["closed_by"]) for granule in fifg.json("granules")["granules"]]
    assert live == [*((size, "col") for size in by_rule), (last, "age")]

    send_and_see([["gin", "tonic"]] * 6)
    assert counts(cluster.latest_result())["gin", "tonic"] == 6

    feed.stdin.close()
    granulator.send_signal(signal.SIGTERM)
    worker.send_signal(signal.SIGINT)
    assert [running.wait(30) for running in (feed, granulator, worker)] == [0, 0, 0]
