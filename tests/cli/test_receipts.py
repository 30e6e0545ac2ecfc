"""Each receipt counts once, as a user of files meets it."""

import json
import shutil
from collections import Counter
from itertools import permutations
from pathlib import Path

import pandas as pd
import pytest

import fifg_stream
from tests.support import process
from tests.support.build import counts

HEADER = "no,shop,at,sku,qty"
MONDAY = ["1,york,2026-03-02 09:00,tea,1", "1,york,2026-03-02 09:00,jam,1", "2,york,2026-03-02 10:00,wine,1"]
TUESDAY = ["1,york,2026-03-03 09:00,oil,1", "1,leeds,2026-03-03 09:00,tea,1"]
CORRECTED = [*MONDAY[:2], "2,york,2026-03-02 10:00,gin,1"]
UNTIMED = ("--basket-column", "no", "--item-column", "sku", "--segment-column", "shop", "--quantity-column", "qty")
COLUMNS = (*UNTIMED, "--time-column", "at", "--basket-column", "@day")
LINES = ("--lines", "--id-field", "no", "--items-field", "sku", "--quantity-field", "qty")
STORE = ("--store", "fifg.db")


@pytest.fixture
def load(fifg, fimi):
    """Saves rows as a CSV file, and loads it."""
    return lambda name, rows, *more: fifg("run", fimi([HEADER, *rows], name).name, *COLUMNS, *STORE, *more)


def sold(fifg, *more):
    return {
        items[0]: count
        for items, count in counts(fifg.json("itemsets", "--min-count", 1, "--length", 1, *more)).items()
    }


def test_overlaps_a_prefix_and_copies_in_other_forms_count_once(fifg, load):
    load("both.csv", MONDAY + TUESDAY)
    assert "Skipped 2 receipts (counted already)." in load("prefix.csv", MONDAY).err
    Path("crlf.csv").write_bytes(Path("both.csv").read_bytes().replace(b"\n", b"\r\n"))
    pd.read_csv("both.csv", parse_dates=["at"]).to_parquet("both.parquet")
    fifg.ok("run", "crlf.csv", "both.parquet", *COLUMNS, *STORE)
    with Path("both.csv").open() as piped:
        assert process.run("run", "-", *COLUMNS, *STORE, stdin=piped).returncode == 0
    assert sold(fifg) == {"tea": 2, "jam": 1, "wine": 1, "oil": 1}
    listed = fifg.json("files")["files"]
    assert [(row["baskets"], row["duplicates"]) for row in listed] == [(4, 0), (0, 2), (0, 4), (0, 4), (0, 4)]
    assert (listed[1]["oldest"], listed[1]["newest"]) == ("2026-03-02T09:00:00.000Z", "2026-03-02T10:00:00.000Z")
    assert fifg.json("status").items() >= {"baskets": 4, "duplicates": 14, "granules": 1}.items()


def test_other_content_is_refused_with_the_receipts_and_the_choices(fifg, load):
    load("a.csv", MONDAY)
    before = fifg.json("status")
    refused = load("b.csv", CORRECTED + TUESDAY)
    assert refused.failed(
        2, "1 receipt stored already with other items or another time: '2/2026-03-02' in 'york' (from a.csv)"
    )
    assert all(choice in refused.err for choice in ("replace", "merge", "skip", "add"))
    assert fifg.json("status") == before
    assert fifg("run", "a.csv", "b.csv", *COLUMNS).failed(2, "b.csv has 1 receipt stored already")


@pytest.mark.parametrize(
    ("choice", "expected", "without_a", "without_b"),
    [
        ("replace", "tea jam gin", "tea jam gin", "tea jam"),
        ("merge", "tea jam wine gin", "tea jam gin", "tea jam wine"),
        ("skip", "tea jam wine", "tea jam gin", "tea jam wine"),
        ("add", "tea tea jam jam wine gin", "tea jam gin", "tea jam wine"),
    ],
)
def test_each_choice_and_then_removing_either_file(fifg, load, choice, expected, without_a, without_b):
    load("a.csv", MONDAY)
    assert load("b.csv", CORRECTED, "--on-conflict", choice).code == 0
    fifg.ok("backup", "copy.db")
    assert sold(fifg) == Counter(expected.split())
    for name, store, left in (("a.csv", "fifg.db", without_a), ("b.csv", "copy.db", without_b)):
        fifg.ok("remove", name, "--store", store)
        assert sold(fifg, "--store", store) == Counter(left.split())
        fuzzy = fifg.json("itemsets", "--store", store, "--measure", "min", "--min-count", 1, "--length", 1)
        assert sorted(row["items"][0] for row in fuzzy["itemsets"]) == sorted(left.split())


def test_a_return_in_another_file_cancels_its_sale(fifg, load):
    load("a.csv", MONDAY)
    load("b.csv", ["2,york,2026-03-02 10:05,wine,-1"], "--on-conflict", "merge")
    assert (sold(fifg), fifg.json("status")["baskets"]) == ({"tea": 1, "jam": 1}, 1)


def test_what_a_removed_file_replaced_comes_back_when_the_named_file_is_loaded(fifg, load):
    load("a.csv", MONDAY)
    load("b.csv", CORRECTED, "--on-conflict", "replace")
    assert "counted already" in load("a.csv", MONDAY).err
    assert fifg.ok("remove", "b.csv", "--dry-run").out.startswith(
        "Would remove b.csv. The store would have 1 fewer basket."
    )
    assert "gin" in sold(fifg)
    assert "load a.csv again" in fifg.ok("remove", "b.csv").out
    assert "load it again" in fifg.ok("files").out
    assert load("a.csv", MONDAY).code == 0
    assert sold(fifg) == {"tea": 1, "jam": 1, "wine": 1}
    assert "load it again" not in fifg.ok("files").out


def test_a_file_that_was_removed_or_wholly_pruned_can_be_loaded_anew(fifg, fimi):
    path = fimi([json.dumps({"items": ["tea"], "time": "2026-03-01"})], "a.jsonl")
    for take_out in (("remove", path), ("prune", "--before", "2026-04-01"), ("remove", "a.jsonl")):
        assert fifg.json("run", path, *STORE)["baskets"] == 1
        fifg.ok(*take_out)
        assert fifg.json("status")["baskets"] == 0
    assert fifg.ok("files").out == "The store has no files.\n"


def test_remove_asks_which_of_two_files_with_one_name_is_meant(fifg, load):
    load("day.csv", MONDAY)
    load("day.csv", TUESDAY)
    Path("day.csv").unlink()
    assert fifg("remove", "day.csv").failed(2, "has 2 files called day.csv")
    first_id = fifg.json("files")["files"][0]["id"]
    assert fifg("remove", first_id, "night.csv").failed(2, "has no file night.csv")
    assert fifg.json("remove", first_id)["baskets"] == 2
    assert sold(fifg) == {"oil": 1, "tea": 1}


def test_files_with_no_receipts_are_known_by_their_baskets(fifg, fimi):
    lines = [f"p{number % 7} q{number % 5}" for number in range(60)]
    fifg.ok("run", fimi(lines, "all.dat"), *STORE, "--granule-size", 10)
    assert (
        "counted already"
        in fifg.ok(
            "run",
            fimi([line.replace(" ", ",") + "\r" for line in lines], "a.csv"),
            *STORE,
            "--layout",
            "basket",
            "--header-line",
            0,
        ).err
    )
    assert fifg("run", fimi(lines[:45], "start.dat"), *STORE).failed(2, "only repeats the first baskets of")
    assert fifg("run", fimi([f"{line} " for line in (*lines, "tea")], "more.dat"), *STORE).failed(
        2, "begins with all the baskets"
    )
    assert fifg.json("run", fimi([*lines[:45], "tea"], "other.dat"), *STORE)["baskets"] == 106
    assert fifg.json("run", "start.dat", *STORE, "--on-conflict", "add")["baskets"] == 151


def test_times_and_no_times_do_not_mix_unless_that_is_asked_for(fifg, fimi, load):
    load("a.csv", MONDAY)
    untimed = fimi([HEADER, *TUESDAY], "b.csv").name
    assert fifg("run", untimed, *UNTIMED, *STORE).failed(2, "b.csv has no times, and the baskets before it do")
    assert fifg("run", fimi(["tea"]), "a.csv", "--store", "other.db").code == 2
    assert fifg("run", "a.csv", *COLUMNS, "--store", "other.db").failed(2, "a.csv has times, and the baskets before")
    assert fifg.json("run", untimed, *UNTIMED, *STORE, "--allow-mixed-times")["baskets"] == 4
    period = fifg.json("itemsets", "--since", "2026-03-01")
    assert (period["baskets"], period["notes"][-1]) == (
        2,
        "The store also has 2 baskets with no time, which no period includes.",
    )
    assert fifg("run", untimed, *COLUMNS, *STORE).failed(2, "first take it out with `fifg remove`")
    fifg.ok("remove", untimed)
    assert fifg.json("run", untimed, *COLUMNS, *STORE, "--since", "2026-03-01")["baskets"] == 4


def test_one_basket_with_no_time_leaves_the_others_theirs(tmp_path):
    timed = [{"items": ["tea", "jam"], "time": f"2026-03-0{day}"} for day in (1, 2, 3)]
    sales = fifg_stream.load([timed[0], {"items": ["oil"]}, *timed[1:]])
    assert (sales.itemsets().baskets, sales.select(since="2026-03-02").itemsets().baskets) == (4, 2)
    trend = sales.trend("tea")
    assert ([row.count for row in trend], "1 basket with no time" in trend.notes[-1]) == ([1, 1, 1], True)
    sales.report(tmp_path / "report.html")


def test_a_file_that_overlaps_a_store_of_an_earlier_format_is_told_so(fifg, load):
    shutil.copy(Path(__file__).parents[1] / "store" / "released" / "format-3.sqlite", "fifg.db")
    assert "overlaps in time with up to" in load("monday.csv", MONDAY).err
    assert "overlaps" not in load("tuesday.csv", TUESDAY).err
    assert fifg.json("status")["baskets"] == 24 + 4


def test_in_python_a_frame_counts_once_and_can_be_removed():
    frame = pd.DataFrame({"no": [1, 1, 2], "sku": ["tea", "jam", "oil"]})
    sales = fifg_stream.load(frame, basket_column="no", item_column="sku").add(
        frame, basket_column="no", item_column="sku"
    )
    assert sales.itemsets().baskets == 2
    with pytest.raises(fifg_stream.InputError, match="has 1 receipt stored already"):
        sales.add(frame[1:], basket_column="no", item_column="sku")
    assert [sales.remove(row.id).baskets for row in sales.files()] == [0, 2]


def test_json_lines_are_first_matched_within_their_file(fifg, fimi):
    def lines(name, *rows):
        records = [json.dumps({"no": number, "sku": item, "qty": quantity}) for number, item, quantity in rows]
        return fifg("run", fimi(records, name), *LINES, *STORE)

    rows = [(1, "tea", 1), (2, "wine", 1), (1, "jam", 1), (2, "wine", -1), (2, "oil", 1)]
    assert lines("a.jsonl", *rows).code == lines("b.jsonl", *reversed(rows)).code == 0
    assert lines("c.jsonl", (1, "gin", 1)).failed(2, "has 1 receipt stored already")
    assert counts(fifg.json("itemsets", "--min-count", 1)) == {("tea",): 1, ("jam",): 1, ("jam", "tea"): 1, ("oil",): 1}


def test_names_stay_text_in_the_list_of_files(fifg, fimi):
    fifg.ok("run", fimi(["tea"], "=a\x1b.dat").name, *STORE)
    assert "'=a\\x1b.dat" in fifg.ok("files", "--format", "csv").out
    assert "\x1b" not in fifg.ok("files").out + fifg.ok("remove", "=a\x1b.dat").out


def test_an_overlap_that_is_read_with_another_key_is_pointed_out(fifg, fimi, load):
    load("a.csv", MONDAY)
    no_shops = [option for option in COLUMNS if option not in ("--segment-column", "shop")]
    assert "were read in another way" in fifg.ok("run", fimi([HEADER, *CORRECTED], "b.csv"), *no_shops, *STORE).err
    assert "overlaps" not in load("c.csv", TUESDAY).err


@pytest.mark.parametrize("quantities", list(permutations([1, 5, -1])))
def test_parts_that_differ_only_in_their_quantities_are_all_merged(fifg, load, quantities):
    for quantity in quantities:
        load(f"{quantity + 1}.csv", [f"1,york,2026-03-02 10:00,wine,{quantity}"], "--on-conflict", "merge")
    assert sold(fifg) == {"wine": 1}


def test_loading_the_named_files_again_brings_back_the_correction_and_not_the_mistake(fifg, load):
    load("a.csv", MONDAY)
    load("b.csv", CORRECTED, "--on-conflict", "replace")
    load("c.csv", [row.replace("tea", "oil").replace("wine", "egg") for row in MONDAY], "--on-conflict", "replace")
    assert fifg.json("remove", "c.csv")["load_again"] == ["a.csv", "b.csv"]
    fifg.ok("run", "a.csv", "b.csv", *COLUMNS, *STORE)
    assert sold(fifg) == {"tea": 1, "jam": 1, "gin": 1}


def test_merging_the_same_files_again_adds_no_line_twice(fifg, fimi):
    rows = {"a": ("wine", 1), "b": ("tea", 1), "c": ("wine", -1)}
    files = [
        fimi([json.dumps({"no": 1, "sku": sku, "qty": qty})], f"{name}.jsonl") for name, (sku, qty) in rows.items()
    ]
    for some in (files[:2], files):
        fifg.ok("run", *some, *LINES, *STORE, "--on-conflict", "merge")
    assert sold(fifg) == {"tea": 1}


def test_a_reader_sees_a_correction_that_upgraded_its_store(fifg, load):
    shutil.copy(Path(__file__).parents[1] / "store" / "released" / "format-3.sqlite", "fifg.db")
    with fifg_stream.open("fifg.db") as sales:
        load("a.csv", MONDAY)
        assert [row.count for row in sales.support("wine")] == [1]
        load("b.csv", CORRECTED, "--on-conflict", "replace")
        assert [row.count for row in sales.support("wine")] == [0]
