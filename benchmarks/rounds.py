"""Mining a store: the worker's rounds, and the paper's measure against the exact one."""

import json
import math
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from fractions import Fraction
from functools import partial
from itertools import chain
from pathlib import Path

from benchmarks import data, peers
from benchmarks.mining import fastest
from benchmarks.timing import duration, print_row, require_equal, time_call, verdict
from fifg_stream.consumers.rounds import Miner
from fifg_stream.granulation.rule import ColRule
from fifg_stream.mining.query import Measure, Query
from fifg_stream.mining.result import Result
from fifg_stream.store.database import open_store
from fifg_stream.store.reader import mine_store

_STORED, _ARRIVING, _ROUNDS = 10_000_000, 10_000, 50
_PAPER = {
    "kosarak_100k": (ColRule(0.00034, 0.000024, 500), "0.1", 0.5),
    "T10I4D100K": (ColRule(0.0035, 0.00018, 10), "0.0007", 0.88),
    "retail": (ColRule(0.0069, 0.00049, 5), "0.07", 0.1),
    "connect": (ColRule(0.0069, 0.0012, 5), "0.99", 1.0),
    "mushroom": (ColRule(0.0347, 0.0022, 5), "0.6", 1.0),
}


def worker_rounds(folder: Path) -> None:
    """Through the worker's own mining process, up to the record that it would publish. Its start is in round one."""
    query, store, seconds = Query(min_support=Fraction(1, 1000)), folder / "rounds.db", []
    feeds = [
        partial(data.synthetic, _STORED),
        *(partial(data.synthetic, _ARRIVING, seed) for seed in range(1, _ROUNDS)),
    ]
    with closing(Miner(store, query)) as miner:
        for number, feed in enumerate(feeds):
            data.fill(store, feed(), str(number))
            started = time.perf_counter()
            miner.start(None)
            while not (mined := miner.finished()):
                time.sleep(0.001)
            seconds.append(time.perf_counter() - started)
    numbered = data.Numbered.of(chain.from_iterable(feed() for feed in feeds))
    min_count = math.ceil(len(numbered) / 1000)
    theirs = fastest(chain(peers.pyfim(numbered, min_count), peers.rusket_entrants(numbered, min_count)), 1, 120)
    assert theirs
    rows = json.loads(mined.record)["itemsets"]
    require_equal("rounds", peers.digest_pairs([(row["items"], row["count"]) for row in rows]), theirs.outcome)
    mean = statistics.mean(seconds)
    ours = f"{duration(mean)} (first {duration(seconds[0])}, median {duration(statistics.median(seconds))})"
    ratio = theirs.seconds / mean
    against = f"fastest peer: {duration(theirs.seconds)}"
    print_row(["Worker round, 10M baskets, 0.1%", ours, against, f"{ratio:.0f}x", f"50x: {verdict(ratio >= 50)}"])


def gsup(folder: Path) -> None:
    for name, (rule, share, gamma) in _PAPER.items():
        store = data.fill(folder / f"{name}.db", data.read(data.reference_file(name)), rule=rule)
        queries = (Query(measure, Fraction(share), length=3, gamma=gamma) for measure in (Measure.GSUP, Measure.EXACT))
        fuzzy, exact = (time_call(partial(_mining, store, query), len, 9, 60) for query in queries)
        assert fuzzy
        assert exact
        ratio = exact.seconds / fuzzy.seconds
        row = [f"`gsup`, {name}", duration(fuzzy.seconds), f"`exact`: {duration(exact.seconds)}", f"{ratio:.1f}x"]
        print_row([*row, f"faster: {verdict(ratio > 1)}"])


def _mining(store: Path, query: Query) -> Callable[[], Result]:
    def call() -> Result:
        with open_store(store) as db:
            return mine_store(db, query)

    call()
    return call
