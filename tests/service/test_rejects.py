"""`fifg rejects`, and framed records that come to a granulator with no registry."""

import csv
import json

from fifg_stream.consumers.granulator.framed_records import FRAMED_RUN
from fifg_stream.consumers.rejects import group_by_reason
from fifg_stream.records.rejects import Reject, reject_record

FRAMED = b"\0\0\0\0\7\6tea"


def published(reason, offset=0, original=b""):
    return reject_record(Reject(0, offset, None, reason, original), "sales", 0)


def test_rejects_are_listed_by_reason_once_each_and_as_safe_text(fifg, cluster):
    assert fifg("rejects", *cluster.options).failed(2, f"there is no topic {cluster.topic}.rejected")
    with cluster.admin() as admin:
        assert not [name for name in admin.list_topics() if name.startswith(cluster.topic)]

    cluster.send([["tea"]])
    fifg.ok("granulate", "--drain", *cluster.options)
    assert fifg.ok("rejects", *cluster.options).out == f"There are no rejects on {cluster.topic}.rejected.\n"
    assert fifg.json("rejects", *cluster.options) == {"rejects": 0, "reasons": []}

    times = [{"items": ["tea"], "time": text} for text in ("soon", "it's late", 'a "b')]
    cluster.send([FRAMED, b"=1+1\x1b[2J" + b"x" * 500, b"   nonsense", {"baskets": [["tea"], *times]}])
    assert "Rejected 6: `fifg rejects`" in fifg.ok("granulate", "--drain", *cluster.options).err
    cluster.move_group(0)
    fifg.ok("granulate", "--drain", *cluster.options)
    assert len(cluster.read(".rejected")) == 12
    cluster.send([b"not a reject"], ".rejected")
    with cluster.producer(transactional_id=cluster.topic) as producer:
        producer.init_transactions()
        for end in (producer.abort_transaction, lambda: None):  # the second stays open
            producer.begin_transaction()
            producer.send(f"{cluster.topic}.rejected", published("never committed")).get(30)
            end()
        outputs = {name: fifg.ok("rejects", *cluster.options, "--format", name) for name in ("table", "json", "csv")}

    listed = json.loads(outputs["json"].out)
    rows = listed["reasons"]
    assert [(row["count"], row["offset"], row["index"]) for row in rows] == [(3, 4, 1), (2, 2, None), (1, 1, None)]
    assert (listed["rejects"], rows[0]["topic"], rows[0]["partition"]) == (6, cluster.topic, 0)
    assert ("--schema-registry" in rows[2]["reason"], rows[2]["original"]) == (True, r"\x00\x00\x00\x00\x07\x06tea")
    cells = list(csv.DictReader(outputs["csv"].out.splitlines()))
    assert [row["reason"] for row in cells] == [row["reason"] for row in rows]
    assert cells[1]["original"] == "'" + (r"=1+1\x1b[2J" + "x" * 500)[:200] + "..."
    table = outputs["table"]
    assert (f"{cluster.topic}[0] offset 4 index 1" in table.out, "\x1b" in table.out) == (True, False)
    assert table.err == "Left out 1 record that no granulator wrote.\n6 rejects for 3 reasons.\n"


def test_only_numbers_and_quoted_values_are_set_aside():
    reasons = [
        ["the record's key is 1,200 bytes, not 'a'", "the record's key is 7 bytes, not \"it's\""],
        ["the record's value is 7 bytes, not 'a'"],
        ["at lines.0.qty, byte 0xff", "at lines.12.qty, byte 0xc3"],
        ["at lines.0.sku, byte 0xff"],
    ]
    values = [published(reason, original=reason.encode()) for alike in reasons for reason in alike]
    found = [(group.example.reason, group.count) for group in group_by_reason(values * 2)]
    assert sorted(found) == sorted((alike[0], len(alike)) for alike in reasons)


def test_a_framed_feed_stops_a_granulator_with_no_registry_but_a_stray_does_not(fifg, cluster):
    def stops():
        outcome = fifg("granulate", "--drain", *cluster.options)
        return outcome.code == 1 and "give --schema-registry URL" in outcome.err

    cluster.send([FRAMED])
    assert stops()
    cluster.send([["tea"], *[FRAMED] * (FRAMED_RUN - 1)])
    fifg.ok("granulate", "--drain", *cluster.options)
    cluster.send([FRAMED] * FRAMED_RUN)
    assert (stops(), len(cluster.read(".rejected"))) == (True, FRAMED_RUN)
    fifg.ok("granulate", "--drain", *cluster.options, "--schema-registry", "none")
    assert len(cluster.read(".rejected")) == 2 * FRAMED_RUN
