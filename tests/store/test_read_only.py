"""A store in a folder that cannot be written is read whole."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fifg_stream.store.sqlite.database import open_store
from tests.support.build import add_timed, counts
from tests.support.process import command

FOLDER = Path("read only?#%")  # SQLite takes the path as a URI
STORE = FOLDER / "fifg.db"
# root may write anywhere, unless it gives up that right.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
TWO_QUESTIONS = """
import sys, fifg_stream
sales = fifg_stream.open(sys.argv[1])
print(sales.itemsets().baskets, flush=True)
input()
try:
    print(sales.itemsets().baskets)
except fifg_stream.FifgError as error:
    print(error)
"""


@pytest.fixture(autouse=True)
def _folder():
    FOLDER.mkdir()
    yield
    FOLDER.chmod(0o755)


def freeze(*suffixes):
    """Copy a store's files into the folder while two baskets are in the main file and three in the `-wal` file."""
    with open_store(Path("live.db"), create=True) as db:
        add_timed(db, [["tea"]] * 2, [1, 2])
    with open_store(Path("live.db"), write=True) as db:
        add_timed(db, [["jam"]] * 3, [3, 4, 5])
        for suffix in ("", *suffixes):
            shutil.copy(f"live.db{suffix}", f"{STORE}{suffix}")
    protect()


def protect():
    for path in FOLDER.iterdir():
        path.chmod(0o444)
    FOLDER.chmod(0o555)


def as_a_user(*arguments):
    call = [*AS_A_USER, *command(*arguments, "--store", STORE, "--format", "json")]
    return subprocess.run(call, capture_output=True, text=True, timeout=300)


def printed(*arguments):
    done = as_a_user(*arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(("suffixes", "baskets"), [((), 2), (("-wal",), 5), (("-wal", "-shm"), 5)])
def test_it_is_read_and_backed_up_with_whatever_files_it_has(suffixes, baskets):
    freeze(*suffixes)
    before = {path: path.read_bytes() for path in FOLDER.iterdir()}
    assert printed("status")["baskets"] == printed("backup", "backup.db")["baskets"] == baskets
    assert {path: path.read_bytes() for path in FOLDER.iterdir()} == before


def test_a_store_of_an_earlier_format_is_mined():
    shutil.copy(Path(__file__).parent / "released" / "format-1.sqlite", STORE)
    protect()
    assert counts(printed("itemsets", "--min-count", 4)) == {("tea",): 4}


def test_a_write_is_refused_with_the_cause():
    freeze()
    done = as_a_user("prune", "--before", "2026-03-01")
    assert (done.returncode, done.stderr) == (2, f"fifg: cannot write to the store {STORE}: its folder is read-only\n")


def test_a_reader_gives_no_stale_answer_once_the_folders_owner_has_written():
    freeze()
    call = [*AS_A_USER, sys.executable, "-c", TWO_QUESTIONS, STORE]
    with subprocess.Popen(call, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as reader:
        assert reader.stdout.readline() == "2\n"
        FOLDER.chmod(0o755)
        STORE.chmod(0o644)
        with open_store(STORE, write=True) as db:
            add_timed(db, [["oil"]], [6])
            said, _ = reader.communicate("\n", timeout=300)
    assert "changed while it was being read" in said
