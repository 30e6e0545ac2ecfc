"""`fifg backup` makes one whole file or none, and restores too."""

import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from fifg_stream.errors import InputError
from fifg_stream.store.sqlite import backup
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.schema import FORMAT
from fifg_stream.store.sqlite.writer import StoreWriter
from tests.support.build import add_timed, counts, granule

STORE, BACKUP = Path("fifg.db"), Path("backup.db")
KILLED_WRITER = """
import os, signal, fifg_stream
sales = fifg_stream.open("fifg.db", write=True).add([["jam"]] * 3, allow_mixed_times=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(autouse=True)
def _two_baskets():
    with open_store(STORE, create=True) as db:
        add_timed(db, [["tea"]] * 2, [1, 2])


def files():
    return sorted(path.name for path in Path().iterdir())


def counted(fifg, store):
    return counts(fifg.json("itemsets", "--store", store, "--min-count", 1))


def test_after_kill_9_it_holds_what_only_the_wal_file_had(fifg):
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER], timeout=300).returncode == -signal.SIGKILL
    shutil.copy(STORE, "plain-copy.db")
    printed = fifg.json("backup", BACKUP)
    assert printed == {"file": "backup.db", "baskets": 5, "granules": 2, "store_bytes": BACKUP.stat().st_size}
    assert files() == ["backup.db", "fifg.db", "plain-copy.db"]
    assert counted(fifg, BACKUP) == {("tea",): 2, ("jam",): 3}
    assert counted(fifg, "plain-copy.db") == {("tea",): 2}


def test_beside_a_writer_it_holds_just_what_was_committed(fifg):
    with open_store(STORE, write=True) as db:
        add_timed(db, [["jam"]], [3])
        writer = StoreWriter(db)
        with writer.transaction():
            writer.add([granule([["oil"]], first=3)])
            assert "Copied 3 baskets in 2 granules to backup.db" in fifg.ok("backup", BACKUP).out
    assert counted(fifg, BACKUP) == {("tea",): 2, ("jam",): 1}


def test_writes_during_the_copy_neither_wait_nor_restart_it(monkeypatch):
    monkeypatch.setattr(backup, "_PAGES_AT_ONCE", 4)
    steps = []
    with open_store(STORE, write=True) as db:

        def write(stage, done, total):
            if stage == "Copying":
                assert done not in steps
                steps.append(done)
                add_timed(db, [["jam"]], [3])

        assert backup.back_up(STORE, BACKUP, write).baskets == 2
    assert len(steps) > 1


def test_a_restored_store_is_in_wal_mode_and_counts_nothing_twice(fifg, fimi):
    sales = fimi(["jam"])
    fifg.ok("run", sales, "--store", STORE, "--allow-mixed-times")
    fifg.ok("backup", BACKUP)
    STORE.unlink()
    fifg.ok("backup", STORE, "--store", BACKUP)
    fifg.ok("run", sales, fimi(["oil"], "later.dat"), "--store", STORE, "--allow-mixed-times")
    assert counted(fifg, STORE) == {("tea",): 2, ("jam",): 1, ("oil",): 1}
    with closing(sqlite3.connect(STORE)) as db:
        assert db.execute("SELECT * FROM pragma_journal_mode, pragma_auto_vacuum").fetchone() == ("wal", 2)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_it_keeps_the_format_of_a_released_store(fifg, version):
    shutil.copy(Path(__file__).parent / "released" / f"format-{version}.sqlite", STORE)
    fifg.ok("backup", BACKUP)
    assert counted(fifg, BACKUP) == counted(fifg, STORE) != {}
    with closing(sqlite3.connect(BACKUP)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (version,)


def test_a_private_store_gets_a_private_backup(fifg):
    STORE.chmod(0o600)
    fifg.ok("backup", BACKUP)
    assert stat.S_IMODE(BACKUP.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fifg.db"], "fifg.db is there already"),
        (["."], "is there already"),
        (["old.db"], "old.db-wal belongs to an earlier store"),
        (["missing/backup.db"], "cannot write missing/backup.db: No such file"),
        (["backup.db", "--store", "missing.db"], "no store at missing.db"),
    ],
)
def test_a_bad_call_changes_nothing(fifg, arguments, cause):
    Path("old.db-wal").touch()
    before = STORE.read_bytes()
    assert fifg("backup", *arguments).failed(2, cause)
    assert (files(), STORE.read_bytes()) == (["fifg.db", "old.db-wal"], before)


def test_a_file_that_appears_meanwhile_is_not_overwritten():
    with pytest.raises(InputError, match="is there already"):
        backup.back_up(STORE, BACKUP, lambda *_: BACKUP.write_text("theirs"))
    assert (files(), BACKUP.read_text()) == (["backup.db", "fifg.db"], "theirs")


@pytest.mark.parametrize("interrupted_stage", ["Copying", "Checking"])
def test_ctrl_c_leaves_nothing(interrupted_stage):
    def interrupt(stage, done, total):
        assert not BACKUP.exists()
        if stage == interrupted_stage:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        backup.back_up(STORE, BACKUP, interrupt)
    assert files() == ["fifg.db"]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE items SET label = 'sea'",
        "UPDATE fuzzy_sets SET counts = x'0100'",
        "DELETE FROM baskets",
        "UPDATE baskets SET context = substr(context, 2)",
    ],
)
def test_a_damaged_store_gets_no_backup(fifg, damage):
    with open_store(STORE, write=True) as db:
        db.execute(damage)
    assert fifg("backup", BACKUP).failed(1, "the store is damaged")
    assert files() == ["fifg.db"]
