"""The worker's selections and rules."""

import json
import time

from tests.support.build import counts
from tests.support.process import eventually


def test_each_segment_is_published_under_its_own_key_with_its_top_rules(fifg, cluster, drain):
    cluster.create()
    baskets = [(["tea", "jam"], "york")] * 6 + [(["oil"], "york"), (["oil"], "leeds")] * 3
    cluster.send([json.dumps({"items": items, "segment": shop}).encode() for items, shop in baskets])
    assert drain(cluster, "--by-segment") == fifg.json("itemsets", "--by-segment")
    published = {record.key: json.loads(record.value) for record in cluster.records(".itemsets")}
    assert [(key, one["baskets"]) for key, one in published.items()] == [
        (b"itemsets/leeds", 3),
        (b"itemsets/york", 9),
        (b"itemsets", 12),
    ]
    assert published[b"itemsets/york"]["rules"] == fifg.json("rules", "--segment", "york")["rules"]
    assert [rule["lift"] for rule in published[b"itemsets"]["rules"]] == [2, 2]


def test_a_window_slides_on_a_quiet_feed(fifg, cluster, spawn):
    cluster.create()
    now_ms = 1000 * int(time.time())
    cluster.send(
        [
            json.dumps({"items": items, "time": now_ms - age_s * 1000}).encode()
            for items, age_s in ((["a", "b"], 3585), (["c", "d"], 60), (["e", "f"], 4000))
        ]
    )
    fifg.ok("granulate", "--drain", *cluster.options)
    spawn("worker", "--last", "1h", "--interval", "200ms", *cluster.options)
    eventually(lambda: counts(cluster.latest_result() or {"itemsets": []}) == {("c", "d"): 1})
    assert counts(json.loads(cluster.read(".itemsets")[0])) == {("a", "b"): 1, ("c", "d"): 1}
