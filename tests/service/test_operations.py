"""What an operator sees: `fifg status`, `fifg topics`, metrics, health and logs."""

import json
import signal
import socket
import subprocess
from pathlib import Path

import psutil

from tests.support.broker import free_port
from tests.support.cluster import Cluster
from tests.support.process import eventually, get, metrics


def test_status_shows_the_lag_of_each_stage_and_partition(fifg, cluster):
    def lags():
        lag = fifg.json("status", *cluster.options)["lag"]
        assert lag["problems"] == []
        return [(p["granulator_lag"], p["worker_lag"]) for p in lag["partitions"]], lag["worker_lag"]

    assert fifg("status", *cluster.options).failed(2, f"there is no topic {cluster.topic}")
    cluster.create(partitions=2)
    cluster.send([["tea"]] * 3)
    cluster.send([["jam"], "bad"], partition=1)
    assert lags() == ([(3, None), (2, None)], None)
    fifg.ok("worker", "--drain", *cluster.options)
    assert lags() == ([(3, 0), (2, 0)], 0)
    fifg.ok("granulate", "--drain", *cluster.options)
    eventually(lambda: lags() == ([(0, 3), (0, 2)], 3))  # two granules and their transaction's marker
    fifg.ok("worker", "--drain", *cluster.options)
    assert lags() == ([(0, 0), (0, 0)], 0)
    status = fifg.json("status", *cluster.options)
    assert (status["baskets"], status["rejects"], status["closed_by"]) == (4, 1, {"end": 2})
    assert 0 <= status["last_result_age_s"] < 60
    assert "granulator lag" in fifg.ok("status", *cluster.options).out
    assert "unknown: give --bootstrap-servers" in fifg.ok("status").out


def test_status_watch_follows_the_store_until_ctrl_c(fifg, spawn, cluster, drain):
    cluster.create()
    Path("fifg.db").touch()  # as it is for a moment while a worker creates it
    watch = spawn(
        "status", "--watch", "--interval", "50ms", "--format", "json", *cluster.options, stdout=subprocess.PIPE
    )
    assert json.loads(watch.stdout.readline())["store"] is None
    cluster.send([["tea"]])
    drain(cluster)
    assert any(json.loads(line).get("baskets") == 1 for line in watch.stdout)
    watch.send_signal(signal.SIGINT)
    assert (watch.wait(30), watch.log.read_text()) == (0, "")


def test_topics_lists_without_creating_and_creates_when_asked(fifg, cluster):
    for _ in range(2):
        assert [topic["exists"] for topic in fifg.json("topics", *cluster.options)["topics"]] == [False] * 4
    assert fifg("topics", "--create", "--replication-factor", 999, *cluster.options).failed(1, "InvalidReplication")
    fifg.ok("topics", "--create", "--partitions", 4, *cluster.options)
    cluster.send([["tea"]] * 3)
    found = {t["role"]: (t["partitions"], t["records"]) for t in fifg.json("topics", *cluster.options)["topics"]}
    assert found == {"transactions": (4, 3), "granules": (1, 0), "rejected": (1, 0), "itemsets": (1, 0)}
    cluster.configure({"retention.ms": "172800000"})
    lines = fifg.ok("topics", *cluster.options).out.splitlines()
    assert [line.split("  ")[-1] for line in lines[1:]] == ["2 d", "for ever", "for ever", "the latest of each key"]
    assert fifg("topics", "--create", "--partitions", 2, *cluster.options).failed(2, "cannot take any away")


def test_addresses_that_never_answer_are_passed_over(fifg, cluster):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        silent = [f"127.0.0.1:{one.getsockname()[1]}" for one in (first, second)]
        for _ in range(5):
            fifg.ok("topics", "--bootstrap-servers", ",".join([*silent, cluster.servers]), "--topic", cluster.topic)


def test_skip_refuses_topics_that_are_not_there(fifg, cluster, drain):
    drain(cluster)
    assert fifg("skip", *Cluster(cluster.servers).options).failed(2, "there is no topic")


def test_metrics_health_and_json_logs(spawn, cluster):
    cluster.send([["tea", "jam"], ["tea"], "bad"])
    ports = [free_port(), free_port()]
    services = [
        spawn(*command, "--metrics-port", port, "--log-format", "json", *cluster.options)
        for command, port in zip((["granulate", "--max-age", "1s"], ["worker"]), ports, strict=True)
    ]
    granulator = {"baskets_total": 2, "rejects_total": 1, "granules_total age": 1, f"lag_records 0 {cluster.topic}": 0}
    worker = {"store_baskets": 2, "store_rejects": 1, "store_gaps": 0, "worker_rounds_total": 1, "healthy": 1}
    eventually(lambda: {(f"fifg_granulator_{k}", v) for k, v in granulator.items()} <= metrics(ports[0]).items())
    eventually(lambda: {(f"fifg_{k}", v) for k, v in worker.items()} <= metrics(ports[1]).items())
    for service, port in zip(services, ports, strict=True):
        assert (get(port, "/health"), get(port, "/")[0]) == ((200, "ok\n"), 404)
        listening = [c.laddr for c in psutil.Process(service.pid).net_connections() if c.status == "LISTEN"]
        assert listening == [("127.0.0.1", port)]
        service.terminate()
        assert service.wait(10) == 0
    logs = [json.loads(line) for service in services for line in service.log.read_text().splitlines()]
    assert {tuple(line) for line in logs} == {("time", "level", "logger", "message")}
    assert ("warning", "Rejected 1") in [(line["level"], line["message"][:10]) for line in logs]


def test_a_port_in_use_is_an_error_and_json_logs_hold_the_last_line_too(fifg, cluster):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = fifg("granulate", "--metrics-port", taken.getsockname()[1], "--log-format", "json", *cluster.options)
    assert outcome.failed(1, "cannot serve metrics")
    assert json.loads(outcome.err)["level"] == "critical"
