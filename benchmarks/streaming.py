"""The granulator and replay on a real broker, as whole processes, against a bare kafka-python loop."""

import sys
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks import data
from benchmarks.timing import FIFG, Ran, in_turn, print_row, require_equal, run, verdict
from tests.support.broker import any_broker

_SINGLE, _PACKED = 2_000_000, 10_000_000
_BARE_LOOP = """
import gc, sys, time, kafka, msgpack
gc.disable()
partition, total, done = kafka.TopicPartition(sys.argv[2], 0), int(sys.argv[3]), 0
consumer = kafka.KafkaConsumer(bootstrap_servers=sys.argv[1], max_poll_records=40_000, fetch_min_bytes=64 << 10,
                               max_partition_fetch_bytes=8 << 20, metrics_enabled=False)
consumer.assign([partition])
consumer.seek(partition, 0)
while done < total:
    for record in consumer.poll(200).get(partition, ()):
        msgpack.unpackb(record.value)
        done += 1
"""


def streaming(folder: Path) -> None:
    """Time `granulate` and `replay` against a bare consumer loop, on one broker."""
    single, packed = (data.write_fimi(data.synthetic(n), folder / f"{n}.dat") for n in (_SINGLE, _PACKED))
    names = (f"bench-{folder.name}-{number}" for number in count())
    with any_broker(folder / "kafka") as servers:

        def fifg(command: str, topic: str, *options: object) -> Ran:
            return run(FIFG, command, "--bootstrap-servers", servers, "--topic", topic, *options)

        def granulate(topic: str, baskets: int) -> Ran:
            ran = fifg("granulate", topic, "--drain", "--group", next(names), "--granule-topic", next(names))
            require_equal("granulate", f"Committed {baskets:,} baskets".encode() in ran.errors, True)
            return ran

        fifg("replay", singles := next(names), single)
        fifg("replay", packs := next(names), packed, "--pack", 1000)
        bare, *ours = in_turn(
            3,
            partial(run, sys.executable, "-c", _BARE_LOOP, servers, singles, _SINGLE),
            partial(granulate, singles, _SINGLE),
            partial(granulate, packs, _PACKED),
            lambda: fifg("replay", next(names), packed, "--pack", 1000),
        )
    bare_rate = _SINGLE / bare.seconds
    rows = (
        ("`granulate`, one a record", _SINGLE, 0.75),
        ("`granulate`, packed", _PACKED, 5),
        ("`replay`, packed", _PACKED, 5),
    )
    for (work, baskets, target), ran in zip(rows, ours, strict=True):
        ratio = (rate := baskets / ran.seconds) / bare_rate
        cells = [f"{rate:,.0f} baskets/s", f"bare loop: {bare_rate:,.0f}", f"{ratio:.2f}x"]
        print_row([work, *cells, f"{target}x: {verdict(ratio >= target)}"])
