import csv
import io
import json
import re
import shlex
from pathlib import Path

import pytest

import fifg_stream
from tests.support.build import counts, random_baskets

DOCS = Path(__file__).parents[2] / "docs"
QUESTIONS = [
    "itemsets",
    "rules",
    "support p0 p1",
    "support p0 --every 1d",
    "compare --last 1d --until 2026-03-03",
    "recommend p5",
]


@pytest.fixture
def shops():
    with fifg_stream.open("fifg.db", write=True) as sales:
        sales.add(
            {
                "items": [*basket, *["new", "p5"] * (n % 8 in (2, 3))],
                "time": f"2026-03-0{1 + n // 2 % 2}",
                "segment": ("=york", 'a,"b"')[n % 2],
            }
            for n, basket in enumerate(random_baskets(2000, 1))
        )


@pytest.mark.usefixtures("shops")
@pytest.mark.parametrize("question", QUESTIONS)
def test_by_segment_gives_each_segments_own_answer_in_every_format(fifg, question):
    call, names = question.split(), ["=york", 'a,"b"']
    each = [{"segment": name, **fifg.json(*call, "--segment", name)} for name in names]
    assert fifg.json(*call, "--by-segment")["segments"] == each
    rows = list(csv.DictReader(io.StringIO(fifg.ok(*call, "--by-segment", "--format", "csv").out)))
    listed = [one.get(list(one)[-1]) if "total" in one else [one] for one in each]
    assert [(row["segment"], int(row["count"])) for row in rows] == [
        (name, row["count"]) for name, some in zip(["'=york", 'a,"b"'], listed, strict=True) for row in some
    ]
    assert len(rows) > 1
    assert fifg.ok(*call, "--by-segment").out.count("Selected") == 2


@pytest.mark.usefixtures("shops")
@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("more", ["", "--by-segment"])
@pytest.mark.parametrize("output", ["table", "json", "csv"])
def test_an_empty_selection_is_a_success_that_names_the_stores_range(fifg, question, more, output):
    asked = question.removesuffix(" --last 1d --until 2026-03-03").split()
    selection = ["--segment", "nowhere", "--last", "1d", "--until", "2020-01-01"]
    outcome = fifg.ok(*asked, *selection, *more.split(), "--format", output)
    assert "The store runs from 2026-03-01T00:00:00.000Z to 2026-03-02T00:00:00.000Z" in outcome.err
    assert output != "json" or json.loads(outcome.out)["baskets"] == 0


def test_support_has_the_fixed_keys_and_counts_what_is_not_frequent(fifg, fimi):
    fifg.ok("run", fimi(["tea jam", "tea", "oil"]), "--store", "fifg.db")
    assert fifg.json("support", "tea", "jam") == {
        "baskets": 3,
        "items": ["jam", "tea"],
        "count": 1,
        "support": 1 / 3,
        "notes": [],
    }
    assert fifg.json("support", "oil", "tea")["count"] == 0
    assert fifg.json("support", "Tea")["notes"] == ["The store has no item 'Tea'. Did you mean 'tea'?"]


def test_names_are_beside_ids_in_every_answer(fifg, fimi):
    fifg.ok("run", fimi(["@ITEM=1=tea", *["1 2"] * 9, *["3"] * 9]), "--store", "fifg.db")
    call = ("--catalogue", fimi(["2,jam"], "names.csv"))
    assert [(r["antecedent_names"], r["consequent_names"]) for r in fifg.json("rules", *call)["rules"]] == [
        (["jam"], ["tea"]),
        (["tea"], ["jam"]),
    ]
    assert [(r["name"], r["antecedent_names"]) for r in fifg.json("recommend", 1, *call)["suggestions"]] == [
        ("jam", ["tea"])
    ]
    assert fifg.json("support", 1, 3, *call)["names"] == ["tea", None]
    assert "Did you mean '1'?" in fifg.ok("support", "tea").err


def test_run_takes_a_selection(fifg, fimi):
    path = fimi(
        ["no,shop,sku,day", "1,a,tea,2026-03-01", "1,a,jam,2026-03-01", "1,b,tea,2026-03-02", "1,b,oil,2026-03-02"],
        "s.csv",
    )
    columns = ["--basket-column", "no", "--item-column", "sku", "--segment-column", "shop", "--time-column", "day"]
    assert counts(fifg.json("run", path, *columns, "--since", "2026-03-02")) == {("oil", "tea"): 1}
    assert (
        fifg.ok("run", path, *columns, "--by-segment", "--format", "fimi").out
        == '# "a"\njam tea (1)\n# "b"\noil tea (1)\n'
    )


def test_the_walk_through_runs_and_prints_what_it_shows(fifg, monkeypatch):
    text, ran = (DOCS / "walkthrough.md").read_text(), 0
    monkeypatch.setenv(*re.search(r"\$ export (\w+)=(.*)", text).groups())
    for block in re.findall(r"```console\n(.*?)```", text, re.DOTALL):
        for command, shown in re.findall(r"^\$ fifg (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            outcome, ran = fifg.ok(*shlex.split(command)), ran + 1
            printed = {" ".join(line.split()) for line in (outcome.out + outcome.err).splitlines()}
            assert {" ".join(line.split()) for line in shown.splitlines()} - {"..."} <= printed
    assert ran >= 8
    examples = re.findall(r"```python\n(.*?)```", text + (DOCS / "python.md").read_text(), re.DOTALL)
    exec("\n".join(examples), {})
    assert len(examples) >= 4


def test_a_segment_that_is_refused_is_named_and_the_others_are_given(fifg):
    with fifg_stream.open("fifg.db", write=True) as sales:
        sales.add([*[{"items": ["tea"], "segment": "york"}] * 99, {"items": range(40), "segment": "tiny"}])
    outcome = fifg("itemsets", "--by-segment", "--min-support", "10%", "--format", "json")
    assert (outcome.code, "no answer for the segment 'tiny': more than" in outcome.err) == (2, True)
    assert [one["segment"] for one in json.loads(outcome.out)["segments"]] == ["york"]
    against = fifg.json("compare", "--by-segment", "--against-segment", "york")
    assert [one["segment"] for one in against["segments"]] == ["tiny"]
