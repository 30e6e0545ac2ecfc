"""No option that is given twice keeps its last value in silence."""

import pytest
from typer.main import get_command

from fifg_stream.cli.main import app

COMMANDS = get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_that_takes_one_value_is_refused_twice(fifg, name):
    options = [option for option in COMMANDS[name].params if option.param_type_name == "option"]
    single = [option.opts[0] for option in options if not option.multiple and not option.is_flag]
    assert single
    for option in single:
        # With --help, no command runs even if the option is let through.
        assert fifg(name, option, "1", f"{option}=2", "--help").failed(2, f"{option} takes one value, but was given 2")


def test_a_second_store_is_refused_before_either_is_made(fifg, fimi, tmp_path):
    baskets = fimi(["tea"])
    assert fifg("run", baskets, "--store", "a.db", "--store", "b.db").failed(2, "--store takes one value")
    assert list(tmp_path.iterdir()) == [baskets]


def test_flags_and_lists_may_be_repeated_and_an_option_may_override_its_variable(fifg, fimi, monkeypatch):
    monkeypatch.setenv("FIFG_MIN_COUNT", "5")
    lists = ("--ignore", "jam", "--ignore", "oil")
    printed = fifg.json("run", fimi(["tea jam oil"]), *lists, "--min-count", 1, "--store", "fifg.db")
    assert [row["items"] for row in printed["itemsets"]] == [["tea"]]
    assert "Would drop 0" in fifg.ok("prune", "--before", "2026-03-01", "--dry-run", "--dry-run").out


def test_a_value_that_looks_like_an_option_is_not_a_repeat(fifg, fimi):
    printed = fifg.json("run", fimi(["--top tea"]), "--ignore", "--top", "--top", 5, "--min-count", 1)
    assert [row["items"] for row in printed["itemsets"]] == [["tea"]]
