"""The Python interface and the file commands need nothing that only Unix, or only a recent SQLite, provides."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import fifg_stream
from fifg_stream.readers.files import pipe_chunks
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.snapshot import SqliteSnapshot, SqliteStore
from fifg_stream.store.sqlite.writer import set_names

# Windows has none of these. Its `select` takes only sockets, and its folders cannot be opened.
WITHOUT_UNIX = """
import os, select, signal, sys, time

for module in ("fcntl", "grp", "pwd", "resource", "termios"):
    sys.modules[module] = None
for module, names in (
    (os, "fork register_at_fork sched_getaffinity getuid geteuid getgid sysconf mkfifo killpg pread fchmod"),
    (os, "statvfs O_NONBLOCK O_DIRECTORY"),
    (signal, "SIGPIPE SIGKILL SIGHUP SIGALRM SIGCHLD SIGUSR1 alarm setitimer pthread_sigmask"),
    (select, "poll epoll"),
    (time, "tzset clock_gettime"),
):
    for name in names.split():
        vars(module).pop(name, None)
select.select = None
os.supports_dir_fd.clear()
"""
EVERY_FILE_COMMAND = """
import fifg_stream
from fifg_stream.cli.main import main

assert fifg_stream.mine([["tea", "jam"], ["tea"]], min_count=2).to_list() == [(("tea",), 2)]
for call in (
    "run - sales.csv --store fifg.db --basket-column order --item-column sku --time-column at --timezone Asia/Tokyo",
    "itemsets", "rules", "support tea", "compare", "recommend tea", "report", "granules --plot", "backup copy.db",
    "prune --before 2026-03-02", "status --format json",
):
    sys.argv = ["fifg", *call.split()]
    try:
        main()
    except SystemExit as stopped:
        assert not stopped.code, call
"""
TIMES_IN_ZONES = """
import datetime, pyarrow, pyarrow.parquet, fifg_stream

moment = datetime.datetime(2026, 7, 1, 23, 30, tzinfo=datetime.UTC)
at = pyarrow.array([moment], pyarrow.timestamp("ms", "UTC")).cast(pyarrow.timestamp("ms", "Asia/Tokyo"))
pyarrow.parquet.write_table(pyarrow.table({"order": [1], "sku": ["tea"], "at": at}), "sales.parquet")
sales = fifg_stream.load("sales.parquet", basket_column="order", item_column="sku", time_column="at")
for since in ("2026-07-02T00:30", "2026-07-02T00:31"):
    print(sales.select(since=since, timezone="Europe/London").itemsets().baskets)
"""
FORKED_AFTER_USE = """
import os, signal
from fifg_stream.runtime.parallel import prefetch_map

assert list(prefetch_map(abs, [-1])) == [1]
if os.fork() == 0:
    signal.alarm(60)
    print(list(prefetch_map(abs, [-2])), flush=True)
    os._exit(0)
os.wait()
"""


def python(code, **more):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=600, **more)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_nothing_that_windows_lacks_is_called():
    Path("sales.csv").write_text("order,sku,at\n1,tea,2026-03-01\n1,jam,2026-03-01\n")
    said = python(WITHOUT_UNIX + EVERY_FILE_COMMAND, input="order,sku,at\n2,tea,2026-03-09\n")
    status = json.loads(said.splitlines()[-1])
    assert (status["baskets"], status["pruned"]["baskets"]) == (1, 1)


def test_a_forked_child_gets_threads_of_its_own():
    assert python(FORKED_AFTER_USE) == "[2]\n"


def test_time_zones_need_no_data_from_the_system(tmp_path):
    no_zones = {"PYTHONTZPATH": "", "TZDIR": str(tmp_path)}
    assert python(TIMES_IN_ZONES, env=os.environ | no_zones).split() == ["1", "0"]


def test_a_pipe_that_cannot_be_read_gives_its_error():
    with pytest.raises(FileNotFoundError):
        list(pipe_chunks(Path("missing")))


def test_a_standard_input_that_does_not_block_is_read_to_its_end():
    code = """
import os
from fifg_stream.readers.files import STANDARD_INPUT, pipe_chunks

reading, writing = os.pipe()
os.dup2(reading, 0)
os.set_blocking(0, False)
chunks = pipe_chunks(STANDARD_INPUT)
assert next(chunks) == b""
os.write(writing, b"tea")
os.close(writing)
print(b"".join(chunks))
"""
    assert python(code) == "b'tea'\n"


def test_the_store_uses_no_sql_that_sqlite_3_22_may_lack():
    newer = r"ON CONFLICT|RETURNING|\bOVER ?\(|\bFILTER ?\(|NULLS (FIRST|LAST)|\bSTRICT\b|VACUUM INTO|sqlite_schema"
    optional = r"json_each|json_extract|json_group|\biif\(|unixepoch"
    sources = list((Path(fifg_stream.__file__).parent / "store").glob("*.py"))
    assert sources
    assert [path.name for path in sources if re.search(f"{newer}|{optional}", path.read_text())] == []


def test_names_are_found_within_an_old_sqlites_limit_on_parameters():
    names = {str(number): f"product {number}" for number in range(1200)}
    with open_store(None, create=True) as db, db.transaction(write=True):
        db.connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
        set_names(db, names)
        assert SqliteSnapshot(SqliteStore(db), db).names_of([*names, "unnamed", "caf\udce9"]) == names


def test_too_old_a_sqlite_is_refused_with_the_least_version(fifg, fimi, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 7, 17))
    assert fifg("run", fimi(["tea"])).failed(1, "needs SQLite 3.22 or later")
