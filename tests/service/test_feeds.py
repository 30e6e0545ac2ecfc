"""A feed's own records, from the transaction topic to the worker's result."""

import json
import random
import time

from tests.support import oracle
from tests.support.build import counts, random_baskets

ALL = ["--min-count", 1]


def test_change_events_come_to_the_rows_that_are_left(fifg, cluster, drain):
    rng, table, start_ms = random.Random(1), {}, int(time.time() * 1000) - 10_000
    cluster.create(partitions=2)
    with cluster.producer() as producer:
        for step, basket in enumerate(random_baskets(400, 1)):
            number = rng.randrange(100)
            if table.pop(number, None) is not None and rng.random() < 0.3:
                events = [{"op": "d", "before": {"id": number, "shop": "", "skus": None}, "after": None}, None]
            else:
                table[number] = basket
                events = [{"op": "u", "after": {"id": number, "shop": number % 3, "skus": json.dumps(basket)}}]
            for event in events:
                key = json.dumps({"id": number}).encode()
                producer.send(cluster.topic, event and json.dumps(event).encode(), key, timestamp_ms=start_ms + step)
        producer.flush(30)
    options = ["--envelope", "debezium", "--items-field", "skus", "--segment-field", "shop", "--granule-size", 20]
    printed = drain(cluster, *ALL, granulate=options)
    assert (printed["baskets"], counts(printed)) == (len(table), oracle.count_all(list(table.values())))
    assert cluster.read(".rejected") == []


def test_a_drain_says_once_that_it_passed_everything_over(fifg, cluster):
    cluster.send([{"type": "sale", "items": ["tea"]}] * 3)
    said = fifg.ok("granulate", "--drain", "--only", "tpye=sale", *cluster.options).err
    assert said.count("it has no 'tpye'") == 1
