"""Records from confluent-kafka's serializers, through a real registry and a real broker."""

import json
import random
import re
import signal
import time
import timeit
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from fifg_stream.errors import FifgError
from fifg_stream.parsing.settings import FieldPaths, TimeFormat
from fifg_stream.records.decoders import Decoders
from fifg_stream.records.reader import Record, RecordReader
from fifg_stream.records.rejects import NotABasket
from fifg_stream.registry import decoder as decoder_module
from fifg_stream.registry.client import RegistryClient
from fifg_stream.registry.decoder import MAX_UNKNOWN_IDS, RegistryDecoder
from fifg_stream.registry.settings import RegistrySettings
from tests.support import oracle
from tests.support.broker import free_port
from tests.support.build import counts, random_baskets
from tests.support.process import eventually, get, metrics
from tests.support.registry import Gateway, http_answer
from tests.support.schemas import FIELD_OPTIONS, FORMATS, LINE_PROTO, PLAIN_SUBJECTS, as_json, serializer

pytestmark = pytest.mark.slow

START = datetime(2026, 3, 1, tzinfo=UTC)
TEA = {"shop": "north", "soldAt": START, "lines": [{"sku": "tea", "qty": 1}, {"sku": "jam", "qty": 0}]}


def receipts(count, seed):
    """Return receipts that each sell something, and also have a line with a quantity of 0."""
    return [
        {
            "shop": "north",
            "soldAt": START + timedelta(minutes=number),
            "lines": [{"sku": str(item), "qty": 2} for item in basket or ["tea"]] + [{"sku": "bag", "qty": 0}],
        }
        for number, basket in enumerate(random_baskets(count, seed))
    ]


def expected_counts(sent):
    baskets = [[line["sku"] for line in receipt["lines"] if line["qty"]] for receipt in sent]
    return {items: count for items, count in oracle.count_all(baskets).items() if count >= 5}


def header(schema_id):
    return schema_id.to_bytes(5)


def decoder_at(url):
    return RegistryDecoder(RegistryClient(RegistrySettings().at(url), 30))


def options_for(cluster, url):
    return *cluster.options, *FIELD_OPTIONS, "--time-field", "soldAt", "--schema-registry", url


@pytest.mark.parametrize("kind", FORMATS)
def test_a_schema_change_and_an_outage_in_mid_stream_lose_nothing(fifg, spawn, cluster, registry, kind):
    sent = receipts(1200, FORMATS.index(kind))
    first, second = serializer(registry.url, kind), serializer(registry.url, kind, version=2)
    before, during = list(map(first, sent[:600])), list(map(second, sent[600:1000]))
    assert before[0][:5] != during[0][:5]
    cluster.create(partitions=2)
    cluster.send(before[:300])
    cluster.send(before[300:], partition=1)
    port = free_port()
    options = "--max-age", "300ms", "--connect-timeout", "2s", "--metrics-port", port
    service = spawn("granulate", *options_for(cluster, registry.url), *options)
    eventually(lambda: cluster.granulated() == 600, seconds=180)  # the kernels may have to be compiled

    registry.process.send_signal(signal.SIGSTOP)
    try:
        cluster.send(map(first, sent[1000:1100]), partition=1)  # a cached schema needs no registry
        eventually(lambda: cluster.granulated() == 700)
        cluster.send([*during[:200], *map(as_json, sent[1100:])])
        eventually(lambda: get(port, "/health")[0] == 503)
        cluster.send(during[200:], partition=1)
        time.sleep(7)  # longer than the group's session
        said = f"the schema registry at {registry.url} does not answer within 2 s, so reading is paused"
        assert (get(port, "/health"), cluster.granulated()) == ((503, f"{said}\n"), 700)
        assert metrics(port)[f"fifg_granulator_lag_records 1 {cluster.topic}"] == 200
    finally:
        registry.process.send_signal(signal.SIGCONT)

    eventually(lambda: cluster.granulated() >= len(sent))
    eventually(lambda: get(port, "/health")[0] == 200)
    service.terminate()
    assert service.wait(10) == 0
    log = service.log.read_text()
    assert (log.count(said), log.count("answers again"), log.count("Granulating")) == (1, 1, 1)  # it never rejoined
    result = fifg.json("worker", "--drain", "--min-count", 5, *cluster.options)
    assert (counts(result), result["baskets"], cluster.read(".rejected")) == (expected_counts(sent), len(sent), [])
    assert fifg.json("itemsets", "--until", (START + timedelta(minutes=99.5)).isoformat())["baskets"] == 100


def test_granulators_stop_and_rebalance_during_an_outage(fifg, spawn, cluster, registry):
    sent = receipts(600, 5)
    write = serializer(registry.url, "avro")
    cluster.create(partitions=2)
    cluster.send(map(as_json, sent[:100]))
    with Gateway(registry.port, answer=http_answer(429)) as gateway:
        first = spawn("granulate", *options_for(cluster, gateway.url), "--granule-size", 30)
        eventually(lambda: cluster.granulated() > 50)
        assert cluster.granulated() < 100
        cluster.send(map(write, sent[100:300]))
        cluster.send(map(write, sent[300:]), partition=1)
        eventually(lambda: "429 Too Many Requests, so reading is paused" in first.log.read_text())
        first.terminate()
        assert first.wait(5) == 0
        assert cluster.granulated() == 100  # the open granule, and nothing that was waiting

        pair = [spawn("granulate", *options_for(cluster, gateway.url), "--max-age", "300ms")]
        eventually(lambda: "paused" in pair[0].log.read_text())
        pair.append(spawn("granulate", *options_for(cluster, gateway.url), "--max-age", "300ms"))
        eventually(lambda: all("have the other 1" in one.log.read_text() for one in pair), seconds=30)
        eventually(lambda: "paused" in pair[1].log.read_text())
        gateway.answer = None
        eventually(lambda: cluster.granulated() >= len(sent))
    result = fifg.json("worker", "--drain", "--min-count", 5, *cluster.options)
    assert (counts(result), cluster.granulated(), cluster.read(".rejected")) == (expected_counts(sent), len(sent), [])


def test_records_that_do_not_fit_are_rejected_and_the_rest_are_counted(fifg, cluster, registry):
    avro, protobuf, framed_json = (serializer(registry.url, kind)(TEA) for kind in FORMATS)
    bad = {
        "Avro schema: it is cut short": avro[:-2],
        "Avro schema: it goes on past its end": avro + b"\0",
        "Protobuf schema: it is cut short": protobuf[:-1],
        "Protobuf schema: its message indexes": protobuf[:5] + b"\2\x20" + protobuf[8:],
        "JSON Schema: at lines.0.qty": framed_json.replace(b'"qty":1', b'"qty":"1"').replace(b": 1", b':"1"'),
        "schema id 999999 is not in the registry": header(999_999) + avro[5:],
        "too short to hold a schema id": b"\0\0",
    }
    cluster.send([avro, *bad.values(), protobuf, framed_json, as_json(TEA), b"\0\xff\xff\xff\xff"])
    assert "Committed 4 baskets" in fifg.ok("granulate", "--drain", *options_for(cluster, registry.url)).err
    reasons = [json.loads(value)["reason"] for value in cluster.read(".rejected")]
    assert [part in reason for part, reason in zip([*bad, "4294967295"], reasons, strict=True)] == [True] * 8
    assert fifg.json("rejects", *cluster.options)["reasons"][0]["count"] == 2  # the two unknown ids


def test_framed_keys_wait_for_the_registry_and_then_replace_and_void(fifg, spawn, cluster, registry):
    client, port = SchemaRegistryClient({"url": registry.url}), free_port()
    key_schema = {"type": "record", "name": "Key", "fields": [{"name": "id", "type": "long"}]}
    write_key = AvroSerializer(client, json.dumps(key_schema), conf=PLAIN_SUBJECTS)
    one, two, three = (write_key({"id": n}, SerializationContext(cluster.topic, MessageField.KEY)) for n in (1, 2, 3))
    tea, oat = (json.dumps(as_json(TEA)).replace("tea", sku).encode() for sku in ("tea", "oat"))
    with cluster.producer() as producer:
        for key, value in ((one, tea), (two, tea), (three, tea), (b"1", oat), (two, None)):
            producer.send(cluster.topic, value, key).get(30)
    with Gateway(registry.port, answer=http_answer(503)) as gateway:
        options = "--id-field", "@key", "--max-age", "300ms", "--metrics-port", port
        service = spawn("granulate", *options_for(cluster, gateway.url), *options)
        eventually(lambda: "503 Service Unavailable, so reading is paused" in get(port, "/health")[1])
        gateway.answer = None
        eventually(lambda: metrics(port)["fifg_granulator_unsold_total"] == 1)
    assert metrics(port)["fifg_granulator_baskets_total"] == 4
    service.terminate()
    service.wait(10)
    assert re.search("Committed 4 baskets .*; 1 more had no sale", service.log.read_text())
    assert fifg.json("worker", "--drain", *cluster.options)["baskets"] == 2
    assert [fifg.json("support", sku)["count"] for sku in ("tea", "oat")] == [1, 1]


def test_a_wrong_login_or_path_rejects_nothing_and_a_right_one_reads_all(fifg, cluster, registry):
    cluster.send([serializer(registry.url, "avro")(TEA)])
    with Gateway(registry.port, login="shop:s3cret/@é") as gateway:

        def granulate(url, settings=None):
            Path("client").write_text(settings or "", encoding="utf-8")
            config = ("--client-config", "client") if settings else ()
            outcome = fifg("granulate", "--drain", *options_for(cluster, url), *config)
            assert "s3cret" not in outcome.err
            return outcome

        assert granulate(gateway.url).failed(1, "needs credentials")
        assert granulate(gateway.url, "basic.auth.user.info=shop:s3cret").failed(1, "refused the credentials")
        assert granulate(f"http://127.0.0.1:{registry.port}").failed(1, "is not a schema registry")
        gateway.answer = http_answer(403)  # which the check at the start lets pass
        forbidden = granulate(gateway.url, "basic.auth.user.info=shop:s3cret/@é")
        assert (forbidden.code, "refused the credentials (403" in forbidden.err) == (1, True)
        gateway.answer = None
        assert "Committed 1 basket" in granulate(gateway.url, "basic.auth.user.info=shop:s3cret/@é").err
        cluster.send([serializer(registry.url, "json")(TEA)])
        assert "Committed 1 basket" in granulate(gateway.url.replace("//", "//shop:s3cret%2F@%C3%A9@")).err
    assert cluster.read(".rejected") == []


def test_a_flood_of_unknown_ids_is_not_a_flood_of_requests(registry):
    good = serializer(registry.url, "avro")(TEA)
    rng = random.Random(1)
    with Gateway(registry.port) as gateway:
        decoder = decoder_at(gateway.url)
        for ids, most in (([999_999] * 5000, 1), (rng.sample(range(10**6, 2**32), 5000), MAX_UNKNOWN_IDS + 2)):
            junk = list(map(header, ids))
            gateway.requests.clear()
            decoder.start_batch([*junk, good] if most > 1 else junk)
            for value in junk:
                with pytest.raises(NotABasket, match="schema id"):
                    decoder.decode(value)
            assert 0 < len(gateway.requests) <= most
        assert decoder.decode(good) == TEA


def test_an_id_that_was_unknown_is_read_once_a_schema_has_it(registry):
    decoder = decoder_at(registry.url)
    latest = int.from_bytes(serializer(registry.url, "avro")(TEA)[:5])
    decoder.start_batch([header(latest + 1)])
    with pytest.raises(NotABasket, match="not in the registry"):
        decoder.decode(header(latest + 1))
    value = serializer(registry.url, "avro")(TEA)
    assert value[:5] == header(latest + 1)
    decoder.start_batch([value])
    assert decoder.decode(value) == TEA


def test_the_cache_keeps_only_the_schemas_used_last(registry, monkeypatch):
    monkeypatch.setattr(decoder_module, "MAX_CACHED_SCHEMAS", 2)
    a, b, c = (serializer(registry.url, "avro")(TEA) for _ in range(3))
    with Gateway(registry.port) as gateway:
        decoder = decoder_at(gateway.url)
        assert [decoder.decode(value) for value in (a, b, a, c, a, b)] == [TEA] * 6
    asked = [header(int(path.rpartition("/")[2])) for path in gateway.requests if "/ids/" in path]
    assert asked == [value[:5] for value in (a, b, c, b)]


def test_protobuf_registered_as_text_and_a_schema_that_cannot_be_used(registry):
    client, decoder = SchemaRegistryClient({"url": registry.url}), decoder_at(registry.url)
    client.register_schema("text/line.proto", Schema(LINE_PROTO, "PROTOBUF"))
    text = 'syntax = "proto3"; import "line.proto"; message Receipt { repeated shop.Line lines = 1; }'
    schema = Schema(text, "PROTOBUF", [SchemaReference("line.proto", "text/line.proto", 1)])
    value = header(client.register_schema("text", schema)) + b"\0\n\5\n\3tea"
    assert decoder.decode(value) == {"lines": [{"sku": "tea", "qty": 0}]}

    refused = Schema('syntax = "proto3"; message R { int32 sku = 1 [(unheard_of) = 1]; }', "PROTOBUF")
    with pytest.raises(FifgError, match=r"no record can be read with schema \d+ .*unheard_of"):
        decoder.start_batch([header(client.register_schema("refused", refused))])


def test_each_format_is_read_at_over_a_third_of_plain_jsons_rate(registry, say):
    sent = receipts(2000, 1)
    writers = {"plain JSON": lambda receipt: json.dumps(as_json(receipt)).encode()}
    writers |= {kind: serializer(registry.url, kind) for kind in FORMATS}
    paths = FieldPaths("lines.sku", "lines.qty", {"time": "soldAt", "segment": "shop"})
    reader = RecordReader(TimeFormat(), paths, decoders=Decoders(decoder_at(registry.url)))
    rates = {}
    for kind, write in writers.items():
        records = [Record(offset, 2 * 10**12, write(receipt)) for offset, receipt in enumerate(sent)]
        assert len(reader.read(records)[0]) == len(sent)
        seconds = timeit.repeat(partial(reader.read, records), timer=time.process_time, repeat=15, number=1)
        rates[kind] = round(len(sent) / min(seconds), -3)
    say(f"Records a second, of {sum(len(one['lines']) for one in sent) / len(sent):.1f} lines each: {rates}")
    assert min(rates.values()) > rates["plain JSON"] / 3
