import csv
import io
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pytest

from fifg_stream import mine
from fifg_stream.model.source import Source
from fifg_stream.output.json_text import result_record
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.writer import StoreWriter
from tests.support import process
from tests.support.build import counts, granule, random_baskets

AWKWARD = sorted(["=1+1", "[bold]tea[/bold]", "\x1b[2Jjam", "\x9b2J", 'nuts, "mixed"', "a\nb", "crème", "'); DROP--"])


@pytest.fixture
def awkward():
    with open_store(Path("fifg.db"), create=True) as db:
        writer = StoreWriter(db)
        with writer.transaction():
            writer.add([granule([AWKWARD], source=Source("s", "=cmd\x1b[2J"))])


def test_json_has_the_fixed_keys(fifg, fimi):
    path = fimi(["tea jam", "tea", "oil"])
    printed = fifg.json("run", path)
    assert {"baskets": 3, "granules": 1, "measure": "exact"}.items() <= printed.items()
    assert printed["itemsets"] == [{"items": ["jam", "tea"], "count": 1, "support": 1 / 3, "gsup": 0.5}]
    fuzzy = fifg.json("run", path, "--measure", "gsup")
    assert fuzzy["itemsets"] == [{"items": ["jam", "oil", "tea"], "count": None, "support": 4 / 9, "gsup": 4 / 9}]


def test_gsup_says_that_it_gives_upper_bounds_of_length_three(fifg, fimi):
    outcome = fifg.ok("run", fimi(["tea jam", "oil egg"]), "--measure", "gsup", "--min-count", 1)
    assert "4 itemsets of 3 items by gsup" in outcome.out
    assert "upper bounds" in outcome.err
    assert "the length is 3," in outcome.err


def test_the_table_says_how_many_rows_it_leaves_out(fifg, fimi):
    path = fimi(map(" ".join, random_baskets(500, 1)))
    assert "and 80 more" in fifg.ok("run", path).out
    assert len(fifg.ok("run", path, "--top", 30).out.splitlines()) == 33


@pytest.mark.usefixtures("awkward")
def test_json_and_csv_load_back_whatever_the_labels(fifg):
    query = ("itemsets", "--min-count", 1)
    printed = counts(fifg.json(*query))
    assert tuple(AWKWARD) in printed
    rows = list(csv.DictReader(io.StringIO(fifg.ok(*query, "--format", "csv").out)))
    assert {tuple(json.loads(row["items"])): int(row["count"]) for row in rows} == printed


@pytest.mark.usefixtures("awkward")
@pytest.mark.parametrize(
    "call",
    [
        "status",
        "granules",
        "granules --format csv",
        "itemsets --format fimi",
        *(
            f"{call} --format {f}"
            for call in (
                "itemsets",
                "rules --min-count 1 --length 2 --top 99",
                "recommend crème",
                "support =1+1 [bold]tea[/bold]",
            )
            for f in ("table", "csv")
        ),
    ],
)
def test_users_text_stays_text(fifg, call):
    out = fifg.ok(*call.split()).out
    assert all(line.isprintable() for line in out.split("\n"))
    assert ("=cmd" if call.startswith(("status", "granules")) else "[bold]tea[/bold]") in out
    if "csv" in call:
        assert not any(cell.startswith("=") for row in csv.reader(io.StringIO(out)) for cell in row)


def test_results_are_utf_8_in_any_locale(fimi):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert process.run("run", fimi(["crème thé"]), "--format", "fimi", env=ascii_only).stdout == "crème thé (1)\n"


def test_version(fifg):
    assert fifg.ok("--version").out == f"fifg {version('fifg-stream')}\n"


def test_a_result_too_large_for_a_record_says_so():
    record = result_record(mine([[f"item {i}" for i in range(14)]], min_count=1)._table, None, 0)
    fields = json.loads(record)
    assert len(record.encode()) < 1_000_000
    assert (fields["truncated"], fields["total"]) == (True, 2**14 - 1)
    assert fields["itemsets"][0]["items"] == ["item 0"]


def test_status_and_granules_describe_the_store(fifg, fimi):
    fifg.ok("run", fimi(["tea jam"] * 25).name, "--granule-size", 10, "--store", "fifg.db")
    granules = fifg.json("granules")["granules"]
    assert [(g["start"], g["end"], g["baskets"], g["items"], g["closed_by"]) for g in granules] == [
        ([0, 0], [13, 0], 13, 2, "col"),
        ([13, 0], [25, 0], 12, 2, "end"),
    ]
    status = fifg.json("status")
    assert {"baskets": 25, "granules": 2, "items": 2, "closed_by": {"col": 1, "end": 1}}.items() <= status.items()
    assert status["sources"] == [{"name": "baskets.dat", "start": [0, 0], "end": [25, 0], "granules": 2, "baskets": 25}]
    rows = list(csv.DictReader(io.StringIO(fifg.ok("granules", "--format", "csv").out)))
    assert [(row["end"], row["baskets"]) for row in rows] == [("13", "13"), ("25", "12")]


@pytest.mark.usefixtures("awkward")
@pytest.mark.parametrize("call", ["--help", "status", "granules", "prune --older-than 1d"])
def test_help_and_admin_commands_load_nothing_heavy(call):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fifg_stream", *call.split()], capture_output=True, text=True
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "kafka"}


def test_progress_shows_on_a_terminal_and_nowhere_else(fimi, spawn):
    path = fimi(map(" ".join, random_baskets(500, 1)))
    assert process.run("run", path).stderr.count("\n") == 1
    screen, terminal = pty.openpty()
    running = spawn("run", path, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    drawn = b""
    with suppress(OSError):  # how Linux ends a terminal's output
        while more := os.read(screen, 4096):
            drawn += more
    os.close(screen)
    assert running.wait(60) == 0
    assert b"Mining" in drawn


def test_a_reader_that_leaves_early_causes_no_traceback(fimi, spawn):
    path = fimi([" ".join("abcdefghijklmnop")])
    running = spawn("run", path, "--min-count", 1, "--format", "fimi", stdout=subprocess.PIPE)
    assert running.stdout.readline() == b"a (1)\n"
    running.stdout.close()
    running.wait(60)
    assert running.log.read_text() == f"Read 1 basket with 16 items from {path}.\n"
