"""The records that `replay` makes of its files. tests/service has it with a broker."""

import json
from pathlib import Path

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fifg_stream.errors import InputError
from fifg_stream.options.loading import read_settings_of
from fifg_stream.producers.replay import ReplayInputs
from fifg_stream.readers.files import find_inputs
from fifg_stream.records.writer import pack_records
from fifg_stream.runtime.progress import StopFlag, silent

NO_KAFKA = None  # it is needed only to publish product names
COLUMNS = {"basket_column": "no", "item_column": "item", "quantity_column": "qty", "segment_column": "shop"}


def records(texts, suffix="csv", **options):
    """Save the texts as files, and return the decoded records that a replay of them all would publish."""
    paths = [Path(f"{number}.{suffix}") for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    inputs = ReplayInputs(find_inputs(paths), read_settings_of(options), silent)
    found = [msgpack.unpackb(value) for value, _ in pack_records(inputs.baskets(NO_KAFKA, StopFlag()), 1)]
    assert inputs.total == len(found) or (inputs.total is None and options["on_conflict"] == "merge")
    return found


def table(*rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [("shop", "no", "item", "qty"), *rows])


def json_lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def test_records_have_the_id_and_only_what_was_sold():
    text = table(("york", 1, "tea", 2), ("york", 1, "wine", 1), ("york", 1, "wine", -1), ("york", 2, "jam", -1))
    assert records([text], **COLUMNS) == [{"items": ["tea"], "segment": "york", "receipt": "1"}]


rows = st.tuples(st.sampled_from(["york", "leeds"]), st.sampled_from("12"), st.sampled_from("ab"), st.integers(-1, 2))


@given(
    st.lists(st.lists(rows, max_size=5), min_size=1, max_size=4),
    st.sampled_from(["refuse", "replace", "skip", "merge", "add"]),
)
def test_the_topic_comes_to_a_plain_dictionary_of_receipts(files, on_conflict):
    versions = {}
    for file in files:
        receipts = {}
        for shop, number, item, quantity in file:
            net = receipts.setdefault((shop, number), {})
            net[item] = net.get(item, 0) + quantity
        for key, net in receipts.items():
            signs = frozenset((item, quantity > 0) for item, quantity in net.items() if quantity)
            versions.setdefault(key, []).append((signs, net))

    def sold(*nets):
        return [item for item in "ab" if sum(net.get(item, 0) for net in nets) > 0]

    def publish():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("fifg_stream.readers.tables.receipts._BATCH_ROWS", 2)
            return records([table(*file) for file in files], **COLUMNS, on_conflict=on_conflict)

    n_disputed = sum(len(dict(some)) > 1 for some in versions.values())
    if on_conflict == "refuse" and n_disputed:
        with pytest.raises(InputError, match=f"content of {n_disputed} receipt"):
            publish()
    elif on_conflict == "add":
        expected = [(key[0], sold(net), None) for key, some in versions.items() for _, net in some if sold(net)]
        assert sorted((r["segment"], sorted(r["items"]), r.get("receipt")) for r in publish()) == sorted(expected)
    else:
        expected = {}
        for key, some in versions.items():
            counted = {"skip": some[:1], "merge": some}.get(on_conflict, some[-1:])
            expected[key] = sold(*dict(reversed(counted)).values())  # of equal parts, only the first counts
        # Whichever record of a receipt is taken as the later, the result must be the same.
        found = {(r["segment"], r["receipt"], *sorted(r["items"])) for r in publish()}
        assert found == {(*key, *items) for key, items in expected.items() if items}


def test_a_refusal_names_the_first_receipts_and_their_files():
    files = [
        table(*(("york", number, item, 1) for number in numbers)) for item, numbers in enumerate(["19", "23", "4321"])
    ]
    files[0] += "york,4,tea,1\n"
    with pytest.raises(InputError) as caught:
        records(files, **COLUMNS)
    assert str(caught.value).startswith(
        "2.csv: the files disagree on the content of 4 receipts: '4' in 'york' (also in 0.csv), "
        "'3' in 'york' (also in 1.csv), '2' in 'york' (also in 1.csv) and more. Nothing was published."
    )


def test_a_receipt_that_is_too_large_once_merged_is_refused():
    halves = [table(*(("york", 1, f"{half}{item}", 1) for item in range(10_001))) for half in "ab"]
    with pytest.raises(InputError, match="'1' in 'york' is too large once it is merged: it has 20,002"):
        records(halves, **COLUMNS, on_conflict="merge")


def test_json_lines_keeps_its_ids_and_its_later_versions():
    sent = [{"items": ["tea"], "receipt": "a/1"}, {"items": ["oil"]}, {"items": ["jam"], "receipt": "a/1"}]
    assert [record["receipt"] for record in records([json_lines(*sent)], "jsonl")] == ["a/1", None, "a/1"]
    assert not any("receipt" in record for record in records([json_lines(*sent)], "jsonl", on_conflict="add"))


def test_one_id_in_two_files_is_two_receipts_only_if_the_times_are_far_apart():
    first, near, far = (
        json_lines({"items": [day], "receipt": 1, "time": f"2026-{day}"}) for day in ("01-01", "01-31", "02-01")
    )
    assert len(records([first, far], "jsonl")) == 2
    for others in ([near], [far, json_lines({"items": ["tea"], "receipt": 1})]):
        with pytest.raises(InputError, match="disagree on the content of 1 receipt"):
            records([first, *others], "jsonl")


def test_a_last_version_that_sells_nothing_takes_the_earlier_ones_out():
    sent = json_lines(*({"no": 1, "lines": [{"sku": "tea", "qty": quantity}]} for quantity in (1, 0)))
    assert records([sent], "jsonl", id_field="no", items_field="lines.sku", quantity_field="lines.qty") == []


@pytest.mark.parametrize("options", [{"lines": True}, {"delete_when": "sku=tea"}])
def test_lines_and_voids_are_refused(options):
    with pytest.raises(InputError, match=r"as they are.*fifg granulate"):
        records([json_lines({"no": 1, "sku": "tea"})], "jsonl", id_field="no", items_field="sku", **options)
