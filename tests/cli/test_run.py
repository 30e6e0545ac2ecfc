import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from fifg_stream.producers.chain import PLANTED_PAIRS
from tests.support import process
from tests.support.build import counts, random_baskets
from tests.support.process import eventually

LINES = [" ".join(basket) for basket in random_baskets(3000, 1)]


def stored_baskets(fifg):
    outcome = fifg("status", "--store", "s.db", "--format", "json")
    return json.loads(outcome.out)["baskets"] if outcome.code == 0 else None


def test_the_same_file_twice_counts_once_even_when_renamed(fifg, fimi):
    path = fimi(LINES)
    once = fifg.json("run", path, "--store", "s.db")
    assert once["baskets"] == 3000
    assert fifg.json("run", path, "--store", "s.db") == once
    assert fifg.json("run", path, path) == once
    assert "counted already" in fifg.ok("run", path.rename("monday.dat"), "--store", "s.db", "--granule-size", 10).err
    assert fifg.json("itemsets", "--store", "s.db") == once


def test_an_overwritten_file_is_new(fifg, fimi):
    fifg.ok("run", fimi(["tea jam"]), "--store", "s.db")
    assert counts(fifg.json("run", fimi(["jam tea"]), "--store", "s.db")) == {("jam", "tea"): 2}


def test_a_grown_file_is_refused(fifg, fimi):
    fifg.ok("run", fimi(LINES[:100]), "--store", "s.db")
    assert fifg("run", fimi(LINES), "--store", "s.db").failed(2, "begins with all of")
    assert stored_baskets(fifg) == 100


@pytest.mark.parametrize("lines", [[], ["", " "]])
def test_a_file_with_no_baskets_is_an_empty_result_and_blocks_no_other(fifg, fimi, lines):
    printed = fifg.json("run", fimi(lines), "--store", "s.db", "--min-support", "1%")
    assert (printed["baskets"], printed["itemsets"], printed["notes"]) == (0, [], ["There are no baskets."])
    assert fifg.json("run", fimi([*lines, "tea jam"]), "--store", "s.db")["baskets"] == 1


def test_a_file_with_a_bad_line_adds_nothing_so_the_mended_one_counts_once(fifg, fimi):
    lines = LINES * 100  # several chunks
    assert fifg("run", fimi([*lines, "tea,jam"]), "--store", "s.db").failed(2, "line 300001")
    assert fifg.json("run", fimi([*lines, "tea jam"]), "--store", "s.db")["baskets"] == 300_001


def test_no_store_is_left_unless_asked_for(fifg, fimi, tmp_path):
    path = fimi(LINES)
    fifg.ok("run", path)
    assert list(tmp_path.iterdir()) == [path]


def test_fuzzy_only_granules_answer_fuzzy_measures_and_refuse_exact(fifg, fimi):
    path = fimi(LINES)
    for measure in ("gsup", "min", "product"):
        without = fifg.json("run", path, "--fuzzy-only", "--measure", measure, "--store", "s.db")
        assert without == fifg.json("run", path, "--measure", measure)
    assert fifg("itemsets", "--store", "s.db").failed(2, "--fuzzy-only")


def test_standard_input_matches_the_file_and_always_adds(fifg, fimi):
    path = fimi(LINES)
    first, second = (
        json.loads(process.run("run", "-", "--store", "s.db", "--format", "json", input=path.read_text()).stdout)
        for _ in range(2)
    )
    assert first == fifg.json("run", path)
    assert second["baskets"] == 6000


def test_a_pipe_with_a_backlog_does_not_close_on_age(fifg, fimi):
    path = fimi(LINES * 200)
    with path.open() as backlog:
        assert process.run("run", "-", "--store", "s.db", "--max-age", "0.001ms", stdin=backlog).returncode == 0
    assert fifg.json("status", "--store", "s.db")["closed_by"].keys() == {"col", "end"}


def test_a_pipe_keeps_every_basket_before_its_first_bad_line(fifg):
    done = process.run("run", "-", "--store", "s.db", input="tea jam\n\noil\ntea;jam\negg\ntea,jam\n")
    assert (done.returncode, "line 4" in done.stderr, "first 2 baskets" in done.stderr) == (2, True, True)
    assert stored_baskets(fifg) == 2


def test_a_quiet_pipe_closes_its_granule_on_age(fifg, spawn):
    running = spawn("run", "-", "--store", "s.db", "--max-age", "200ms", stdin=subprocess.PIPE, bufsize=0)
    running.stdin.write(b"tea jam\n" * 50)
    eventually(lambda: stored_baskets(fifg) == 50)
    status = fifg.json("status", "--store", "s.db")
    assert (status["closed_by"], status["suggested_granule_size"]) == ({"age": 1}, 25)
    assert "--granule-size 25" in fifg.ok("status", "--store", "s.db").out


def test_ctrl_c_keeps_what_a_pipe_gave(fifg, spawn):
    running = spawn("run", "-", "--store", "s.db", stdin=subprocess.PIPE, bufsize=0)
    running.stdin.write(b"tea jam\n" * 1500)
    eventually(lambda: stored_baskets(fifg))
    running.send_signal(signal.SIGINT)
    assert running.wait(30) == 130
    assert stored_baskets(fifg) == 1500


def test_options_come_from_the_environment_too(fifg, fimi, monkeypatch):
    monkeypatch.setenv("FIFG_MIN_SUPPORT", "60%")
    monkeypatch.setenv("FIFG_FORMAT", "fimi")
    monkeypatch.setenv("FIFG_STORE", "s.db")
    path = fimi(["tea jam", "tea"])
    assert fifg.ok("run", path).out == "tea (2)\n"
    assert fifg.ok("itemsets", "--min-support", "50%").out == "tea (2)\njam (1)\njam tea (1)\n"
    assert Path("s.db").exists()


def test_the_demo_finds_the_planted_pairs_and_counts_once(fifg):
    printed = fifg.json("demo", "--baskets", 30_000, "--store", "s.db")
    assert {tuple(sorted(pair[:2])) for pair in PLANTED_PAIRS} <= counts(printed).keys()
    assert fifg.json("demo", "--baskets", 30_000, "--store", "s.db") == printed
    assert "pasta sauce, spaghetti" in fifg.ok("demo").out


def test_the_demo_is_not_mixed_with_real_sales(fifg, fimi):
    fifg.ok("run", fimi(LINES), "--store", "s.db")
    assert fifg("demo", "--store", "s.db").failed(2, "holds other sales")
    assert stored_baskets(fifg) == 3000


@pytest.mark.slow
def test_it_works_where_no_kernel_can_be_cached(fimi):
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator", "XDG_CACHE_HOME": str(fimi(["tea"], "a file"))}
    done = process.run("run", fimi(["tea jam"]), "--format", "fimi", env=os.environ | nowhere)
    assert (done.stdout, done.stderr.count("\n")) == ("jam tea (1)\n", 1)
