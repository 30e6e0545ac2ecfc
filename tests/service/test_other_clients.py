"""Input as other clients send it, mostly librdkafka, which shares no code with the client that the service uses."""

import json
import time
from contextlib import contextmanager

import msgpack
import pytest
from confluent_kafka import Producer

from tests.support import oracle
from tests.support.build import counts, random_baskets
from tests.support.process import eventually

BASKETS = random_baskets(3000, 1)


@contextmanager
def producing(cluster, **config):
    failures = []
    config = {name.replace("_", "."): value for name, value in config.items()} | {"log_level": 0}
    producer = Producer({"bootstrap.servers": cluster.servers, "on_delivery": lambda e, _: failures.append(e)} | config)
    yield producer
    assert producer.flush(30) == 0
    assert set(failures) == {None}


def bytes_on_disk(cluster):
    with cluster.admin() as admin:
        folders = [folder for broker in admin.describe_log_dirs() for folder in broker["log_dirs"]]
    return sum(t["partitions"][0]["partition_size"] for f in folders for t in f["topics"] if t["name"] == cluster.topic)


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_json_and_msgpack_under_each_codec(cluster, drain, codec):
    cluster.create()
    shapes = [*BASKETS[:500], *({"items": b, "till": "x" * 99} for b in BASKETS[500:1000]), {"baskets": BASKETS[1000:]}]
    values = [dump(shape) for dump in (lambda value: json.dumps(value).encode(), msgpack.packb) for shape in shapes]
    with producing(cluster, compression_type=codec, linger_ms=100) as producer:
        for value in [*values, None]:
            producer.produce(cluster.topic, value, key=b"till 4", headers={"trace": b"\xff"})
    assert (bytes_on_disk(cluster) < sum(map(len, values)) / 2) == (codec != "none")
    assert counts(drain(cluster, "--min-count", 1)) == oracle.count_all(BASKETS * 2)
    assert [json.loads(reject)["reason"] for reject in cluster.read(".rejected")] == ["the record is a tombstone"]


class Latin1(str):
    """Makes kafka-python send a header's name as kcat would from a Latin-1 terminal."""

    def encode(self, *_):
        return super().encode("latin-1")


def test_a_header_whose_name_is_not_utf_8_costs_nothing(cluster, drain):
    with cluster.producer(linger_ms=5000) as producer:
        for place, basket in enumerate(BASKETS[:100]):
            headers = [(Latin1("café"), b"1"), ("empty", b"")] if place % 10 == 5 else []
            producer.send(cluster.topic, json.dumps(basket).encode(), headers=headers)
        producer.flush(30)
    assert counts(drain(cluster, "--min-count", 1)) == oracle.count_all(BASKETS[:100])


@pytest.mark.parametrize("kind", ["CreateTime", "LogAppendTime"])
def test_a_record_with_no_timestamp_counts_with_its_own_time_or_the_present(cluster, drain, kind):
    cluster.create(configs={"message.timestamp.type": kind})
    started_ms, own_ms = time.time() * 1000 - 1, 1_772_357_300_000
    with cluster.producer() as producer:
        for basket in (["tea"], {"items": ["jam"], "time": own_ms}):
            producer.send(cluster.topic, json.dumps(basket).encode(), timestamp_ms=-1).get(30)
    stamps = [record.timestamp for record in cluster.records("")]
    assert (stamps == [-1, -1]) == (kind == "CreateTime")
    assert drain(cluster)["baskets"] == 2
    first_ms, second_ms = cluster.granules()[0].baskets.times_ms
    assert started_ms <= first_ms <= time.time() * 1000
    assert (first_ms == stamps[0], second_ms) == (kind == "LogAppendTime", own_ms)


def transact(producer, cluster, baskets, commit=True):
    producer.begin_transaction()
    for basket in baskets:
        producer.produce(cluster.topic, json.dumps(basket))
    producer.flush(30)
    producer.commit_transaction(30) if commit else producer.abort_transaction(30)


def test_aborted_baskets_are_not_counted(cluster, drain):
    cluster.create(partitions=2)
    with producing(cluster, transactional_id=cluster.topic, compression_type="lz4") as producer:
        producer.init_transactions(30)
        for first in range(0, len(BASKETS), 500):
            transact(producer, cluster, BASKETS[first : first + 500])
            transact(producer, cluster, [*BASKETS[:300], ["aborted"], "bad"], commit=False)
    assert counts(drain(cluster, "--min-count", 1)) == oracle.count_all(BASKETS)
    assert cluster.read(".rejected") == []


def test_an_empty_marker_that_compaction_left_does_not_block_a_partition(cluster, drain):
    eager = {"segment.ms": "1", "delete.retention.ms": "0", "min.cleanable.dirty.ratio": "0"}
    cluster.create(configs={"cleanup.policy": "compact"} | eager)
    kept = []

    def plain_client_fails():
        with producing(cluster) as producer:  # a new segment, so that the cleaner runs again
            kept.append([f"item {len(kept)}"])
            producer.produce(cluster.topic, json.dumps(kept[-1]), key=kept[-1][0])
        try:
            cluster.read("")
        except RuntimeError as error:
            return "StopIteration" in str(error)
        return False

    for name in ("one", "two"):
        plain_client_fails()
        with producing(cluster, transactional_id=name) as producer:
            producer.init_transactions(30)
            producer.begin_transaction()
            producer.produce(cluster.topic, b'["aborted"]', key=name)
        with cluster.producer(transactional_id=name) as successor:  # its marker is then all that the broker keeps
            successor.init_transactions()
    eventually(plain_client_fails)
    cluster.configure({"cleanup.policy": "delete"})
    assert plain_client_fails()
    assert counts(drain(cluster, "--min-count", 1)) == oracle.count_all(kept)
