"""The worker keeps its store whole and keeps storing, whatever happens to it or to a round."""

import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil
import pytest

from tests.support import oracle, process
from tests.support.broker import free_port
from tests.support.build import counts, random_baskets
from tests.support.process import eventually, get, mining_processes

BASKETS = random_baskets(40_000, 1)
PAIRS = ["--min-count", 1, "--max-length", 2]


@pytest.fixture
def feed(fifg, cluster):
    def granulate(baskets, *options):
        cluster.send([{"baskets": baskets[first : first + 5000]} for first in range(0, len(baskets), 5000)])
        fifg.ok("granulate", "--drain", *options, *cluster.options)

    return granulate


def stored(fifg):
    outcome = fifg("status", "--format", "json")
    return json.loads(outcome.out)["baskets"] if outcome.code == 0 else 0


def has_ended(child):
    try:
        return child.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def whole_beginning(fifg):
    """Return the number of stored baskets, after checking that the store is sound and holds the first ones sent."""
    printed = fifg.json("itemsets", *PAIRS)
    assert counts(printed) == oracle.count_all(BASKETS[: printed["baskets"]], 2)
    with closing(sqlite3.connect("fifg.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return printed["baskets"]


def test_a_second_worker_on_a_store_is_refused_until_the_first_is_dead(fifg, spawn, cluster):
    first = spawn("worker", *cluster.options)
    eventually(lambda: "Following" in first.log.read_text())
    Path("link.db").symlink_to("fifg.db")
    for store in ("fifg.db", "link.db"):
        assert fifg("worker", "--drain", "--store", store, *cluster.options).failed(1, "another worker is using")
    fifg.ok("worker", "--drain", "--store", "own.db", *cluster.options)
    first.kill()
    first.wait()
    fifg.ok("worker", "--drain", *cluster.options)


def test_a_deleted_store_stops_its_worker_and_is_rebuilt(fifg, spawn, cluster, feed):
    feed(BASKETS[:3000])
    worker = spawn("worker", *cluster.options)
    eventually(cluster.latest_result)
    before = fifg.json("itemsets")
    Path("fifg.db").unlink()  # and its log files stay, as they would after a hasty `rm`
    assert worker.wait(30) == 1
    assert "was deleted or replaced" in worker.log.read_text()
    assert fifg.json("worker", "--drain", *cluster.options) == before


def test_storing_goes_on_through_a_round_that_hangs_and_is_then_killed(fifg, spawn, cluster, feed):
    feed([["tea", "jam"]])
    worker = spawn("worker", "--interval", "1s", *cluster.options)
    (miner,) = eventually(lambda: mining_processes(worker))
    miner.suspend()
    for n in (2, 3):
        feed([["tea", "jam"]])
        eventually(lambda n=n: stored(fifg) == n)
    assert cluster.latest_result() == {}
    miner.kill()
    assert "was killed" in eventually(lambda: fifg.json("status")["failed_round"])["cause"]
    assert eventually(cluster.latest_result)["baskets"] == 3
    eventually(lambda: fifg.json("status")["failed_round"] is None)
    (miner,) = mining_processes(worker)
    worker.kill()
    eventually(lambda: has_ended(miner), seconds=10)


def test_sigterm_does_not_wait_for_a_round(spawn, cluster, feed):
    feed([["tea", "jam"]])
    worker = spawn("worker", *cluster.options)
    (miner,) = eventually(lambda: mining_processes(worker))
    miner.suspend()
    worker.terminate()
    assert worker.wait(10) == 0
    assert not miner.is_running()
    assert "Not finished" not in worker.log.read_text()


def test_ctrl_c_is_for_the_worker_and_leaves_no_process_or_warning(spawn, cluster, feed):
    feed([["tea"]])
    worker = spawn("worker", *cluster.options, start_new_session=True)
    (miner,) = eventually(lambda: mining_processes(worker))
    helpers = psutil.Process(worker.pid).children()
    miner.send_signal(signal.SIGINT)  # while it starts, and to it alone, or the worker would kill it before it reacts
    eventually(cluster.latest_result)
    os.killpg(worker.pid, signal.SIGINT)
    assert worker.wait(10) == 0
    eventually(lambda: all(map(has_ended, helpers)), seconds=10)
    assert {line.split()[1] for line in worker.log.read_text().splitlines()} == {"INFO"}


def test_the_current_folder_shadows_no_module_in_the_mining_process(cluster, feed):
    """The worker runs under `python -m`, which puts the current folder on its own import path."""
    feed([["tea"]])
    command = [sys.executable, "-m", "fifg_stream", "worker", "--interval", "100ms", *cluster.options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as worker:
        try:
            eventually(cluster.latest_result)
            for module in ("pickle", "numpy"):  # one is imported before the child is given our path, and one after
                Path(f"{module}.py").write_text("raise SystemExit('shadowed')")
            mining_processes(worker)[0].kill()
            feed([["jam"]])
            eventually(lambda: cluster.latest_result()["baskets"] == 2)
        finally:
            worker.kill()
        assert "Traceback" not in worker.stderr.read()


@pytest.mark.parametrize("cause", ["more than 2 itemsets", ".itemsets takes. Raise its max.message.bytes"])
def test_a_round_that_is_refused_or_cannot_be_published_is_reported(fifg, spawn, cluster, feed, cause):
    cluster.create(suffix=".itemsets", configs={"max.message.bytes": "200"})
    budget = ["--max-results", 2] if "more than" in cause else []
    feed([["tea", "jam"]])
    port = free_port()
    worker = spawn("worker", "--interval", "100ms", "--min-count", 1, "--metrics-port", port, *budget, *cluster.options)
    eventually(lambda: cause in worker.log.read_text())
    feed([["oil"]])
    eventually(lambda: stored(fifg) == 2)
    assert cause in fifg.ok("status").out
    if not budget:
        eventually(lambda: cause in get(port, "/health")[1])
        cluster.configure({"max.message.bytes": "1048588"}, ".itemsets")
        eventually(lambda: cluster.latest_result().get("baskets") == 2)
    eventually(lambda: get(port, "/health")[0] == 200)


def test_a_result_too_large_for_a_record_is_published_cut_and_says_so(fifg, cluster, feed):
    feed([list("abcdefghijklmno")])
    printed = fifg.json("worker", "--drain", "--min-count", 1, *cluster.options)
    published = cluster.latest_result()
    assert (published["truncated"], published["total"], len(printed["itemsets"])) == (True, 2**15 - 1, 2**15 - 1)
    assert published["itemsets"] == printed["itemsets"][: len(published["itemsets"])]
    assert 800_000 < len(cluster.read(".itemsets")[-1]) < 1_000_000


def test_retention_prunes_a_running_workers_store_and_a_rebuilt_one(fifg, spawn, cluster, feed):
    old = int(time.time() - 3 * 86_400) * 1000
    feed([{"items": ["old"], "time": old}] * 5)
    feed([["new"]] * 2)
    assert fifg.json("worker", "--drain", "--retention", "2d", "--store", "new.db", *cluster.options)["baskets"] == 2
    spawn("worker", "--retention", "4d", "--interval", "100ms", *cluster.options)
    eventually(lambda: cluster.latest_result().get("baskets") == 7)
    feed([{"items": ["ageing"], "time": int(time.time() - 4 * 86_400 + 4) * 1000}])
    eventually(lambda: fifg.json("status")["pruned"])
    fifg.ok("prune", "--older-than", "2d")
    assert "pruned" in eventually(lambda: (r := cluster.latest_result())["baskets"] == 2 and r)["notes"][-1]


def is_being_written():
    try:
        with closing(sqlite3.connect("fifg.db", timeout=0)) as db:
            db.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorname == "SQLITE_BUSY"
    return False


def test_a_kill_in_mid_write_leaves_the_store_whole_and_no_reader_waits(fifg, spawn, cluster, feed):
    feed(BASKETS, "--granule-size", 10)
    worker, deadline = spawn("worker", *cluster.options), time.monotonic() + 60
    while True:
        assert time.monotonic() < deadline, "the worker was never caught in a transaction"
        time.sleep(0.005)
        if stored(fifg):
            worker.send_signal(signal.SIGSTOP)
            if is_being_written() and (seen := whole_beginning(fifg)) and is_being_written():
                break
            worker.send_signal(signal.SIGCONT)
    worker.kill()
    worker.wait()
    assert seen <= whole_beginning(fifg)
    assert seen < len(BASKETS)
    fifg.ok("worker", "--drain", *cluster.options)
    assert whole_beginning(fifg) == len(BASKETS)


def on_a_full_disk(size, *arguments):
    """Run a command with its store on a small file system of its own, and copy out what is left there."""
    script = f'mount -t tmpfs -o size={size} tmpfs small && "$@"; status=$?; cp small/* .; exit $status'
    private = ["unshare", "--user", "--map-root-user", "--mount"]
    Path("small").mkdir()
    if shutil.which("unshare") and not subprocess.run([*private, "mount", "-t", "tmpfs", "tmpfs", "small"]).returncode:
        command = process.command(*arguments, "--store", "small/fifg.db")
        return subprocess.run([*private, "sh", "-c", script, "sh", *command], capture_output=True, text=True), "full"
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))  # the nearest thing without namespaces
    return process.run(*arguments, preexec_fn=limit), "disk I/O error"


def test_a_full_disk_leaves_the_store_whole(fifg, cluster, feed):
    feed(BASKETS, "--granule-size", 10)
    done, cause = on_a_full_disk(1 << 20, "worker", "--drain", *cluster.options)
    assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (1, 1, True), done.stderr
    assert 0 < whole_beginning(fifg) < len(BASKETS)
    fifg.ok("worker", "--drain", *cluster.options)
    assert whole_beginning(fifg) == len(BASKETS)
