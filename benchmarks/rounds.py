"""Mining a store: the worker's rounds, and the paper's measure against the exact one."""

import json
import math
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any
from unittest import mock

import fifg_stream as fifg
from benchmarks import data, peers
from benchmarks.mining import fastest
from benchmarks.paper.datasets import PAPER
from benchmarks.timing import duration, print_row, require_equal, time_call, verdict
from fifg_stream.api.answers import Itemsets
from fifg_stream.consumers.worker.mining_process import MiningProcess
from fifg_stream.model.times import DAY_MS
from fifg_stream.options.selection import SelectionRequest
from fifg_stream.questions.rounds import Job
from fifg_stream.store.sqlite import reader

_STORED, _ARRIVING, _ROUNDS = 10_000_000, 10_000, 50
_START_MS = 1_767_225_600_000  # 2026
_DAY: Any = {"since": "2026-07-01", "until": "2026-07-02"}


def worker_rounds(folder: Path) -> None:
    """Time rounds in the worker's own mining process, up to the record to publish. The first includes its start."""
    feeds = [
        partial(data.synthetic, _STORED),
        *(partial(data.synthetic, _ARRIVING, seed) for seed in range(1, _ROUNDS)),
    ]
    everything = data.Numbered.of(chain.from_iterable(feed() for feed in feeds))
    for name, last_ms in (("10M baskets", None), ("sliding `--last` of 10M", _STORED)):
        job = Job({"min_support": "0.1%"}, SelectionRequest(sliding_ms=last_ms))
        store, seconds = folder / f"{last_ms}.db", []
        with closing(MiningProcess(store, job)) as miner:
            for number, feed in enumerate(feeds):  # a basket a millisecond
                now_ms = _START_MS + _STORED + number * _ARRIVING
                data.fill(store, data.timed(feed(), now_ms - _ARRIVING if number else _START_MS, 1), str(number))
                started = time.perf_counter()
                miner.start(now_ms, None)
                while not (mined := miner.finished()):
                    time.sleep(0.001)
                seconds.append(time.perf_counter() - started)
        store.unlink()
        numbered = everything.last(last_ms or len(everything))
        min_count = math.ceil(len(numbered) / 1000)
        theirs = fastest(chain(peers.pyfim(numbered, min_count), peers.rusket_entrants(numbered, min_count)), 1, 120)
        assert theirs
        rows = json.loads(mined.records[None])["itemsets"]
        require_equal("rounds", peers.digest_pairs([(row["items"], row["count"]) for row in rows]), theirs.outcome)
        ratio = theirs.seconds / (mean := statistics.mean(seconds))
        ours = f"{duration(mean)} (first {duration(seconds[0])}, median {duration(statistics.median(seconds))})"
        against = f"fastest peer: {duration(theirs.seconds)}"
        print_row([f"Worker round, {name}, 0.1%", ours, against, f"{ratio:.0f}x", f"50x: {verdict(ratio >= 50)}"])


def one_day(folder: Path) -> None:
    """Time a question about one day of a year's store, and check that it reads only that day's granules."""
    store = data.fill(folder / "year.db", data.timed(data.synthetic(_STORED), _START_MS, 365 * DAY_MS // _STORED))
    read, plain = [], reader.read_granules
    with mock.patch.object(
        reader, "read_granules", lambda *call, **more: read.append(plain(*call, **more)) or read[-1]
    ):
        day = json.loads(fifg.open(store).select(**_DAY).itemsets(min_support="0.1%").to_json())
    times = [
        time_call(partial(_mining, store, {"min_support": "0.1%"}, selection), len, 3, 60) for selection in (_DAY, {})
    ]
    assert times[0]
    assert times[1]
    granules = sum(len(collection.sizes) for collection in read)
    target = f"reads {granules} granules, of the day's {day['granules']}: {verdict(granules <= day['granules'])}"
    row = [
        "One day of a year's 10M baskets, 0.1%",
        duration(times[0].seconds),
        f"the year: {duration(times[1].seconds)}",
    ]
    print_row([*row, f"{times[1].seconds / times[0].seconds:.0f}x", target])


def gsup(folder: Path) -> None:
    """Time Gsup against exact counts, with the paper's settings for each data set."""
    for stem, (rule, share, gamma, _) in PAPER.items():
        name = f"{stem}_100k" if stem == "kosarak" else stem
        store = data.fill(folder / f"{name}.db", data.read(data.reference_file(name)), rule=rule)
        queries = (
            {"measure": measure, "min_support": share, "length": 3, "gamma": gamma} for measure in ("gsup", "exact")
        )
        fuzzy, exact = (time_call(partial(_mining, store, query, {}), len, 9, 60) for query in queries)
        assert fuzzy
        assert exact
        ratio = exact.seconds / fuzzy.seconds
        row = [f"`gsup`, {name}", duration(fuzzy.seconds), f"`exact`: {duration(exact.seconds)}", f"{ratio:.1f}x"]
        print_row([*row, f"faster: {verdict(ratio > 1)}"])


def _mining(store: Path, query: Any, selection: Any) -> Callable[[], Itemsets]:
    def call() -> Itemsets:
        with fifg.open(store) as sales:
            return sales.select(**selection).itemsets(**query)

    call()
    return call
