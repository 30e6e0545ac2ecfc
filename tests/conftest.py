import gc
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from fifg_stream.cli.main import main
from tests.support.process import command

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--chaos-faults", type=int, default=7, help="how many faults the chaos test on one broker makes")
    parser.addoption("--cluster-faults", type=int, default=5, help="how many the one on three brokers makes")
    parser.addoption("--chaos-seed", type=int, default=1, help="what chooses them, and the baskets")
    parser.addoption("--soak-baskets", type=int, default=4_000_000, help="how many baskets the memory test sends")
    parser.addoption("--install-from", choices=["wheel", "git"], default="wheel", help="for the installation test")
    parser.addoption(
        "--install-versions", choices=["pinned", "lowest", "newest"], default="pinned", help="of its dependencies"
    )
    parser.addoption("--install-python", default=sys.executable, help="the interpreter that it installs into")


def pytest_configure():
    # A shell starts a background job with Ctrl-C ignored, and the programs that the tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # or every full collection would go through all that numba, pandas and the tests have imported
    gc.set_threshold(50_000)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") == "true" and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nA skipped test fails the run under CI=true.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True)
def _own_folder_and_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith("FIFG_") and name not in ("FIFG_REFERENCE_DIR", "FIFG_TEST_BOOTSTRAP_SERVERS"):
            monkeypatch.delenv(name)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def failed(self, code, cause):
        """After what was read, one line on standard error names the cause, and nothing is on standard output."""
        said = [line for line in self.err.splitlines() if not line.startswith(("Read ", "Skipped "))]
        return (self.code, self.out, len(said)) == (code, "", 1) and cause in said[0]


class Fifg:
    """The command line, run in this process."""

    def __init__(self, capsys, monkeypatch):
        self._capsys, self._monkeypatch = capsys, monkeypatch

    def __call__(self, *arguments):
        self._monkeypatch.setattr(sys, "argv", ["fifg", *map(str, arguments)])
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        return Outcome(stopped.value.code or 0, *self._capsys.readouterr())

    def ok(self, *arguments):
        outcome = self(*arguments)
        assert outcome.code == 0, outcome.err
        return outcome

    def json(self, *arguments):
        return json.loads(self.ok(*arguments, "--format", "json").out)


@pytest.fixture
def fifg(capsys, monkeypatch):
    return Fifg(capsys, monkeypatch)


@pytest.fixture
def say(capsys):
    """Prints past pytest's capture."""

    def show(*words):
        with capsys.disabled():
            print(*words, flush=True)

    return show


@pytest.fixture
def fimi(tmp_path):
    """Writes baskets, each a line of text, to a file."""

    def write(lines, name="baskets.dat"):
        path = Path(tmp_path, name)
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    return write


@pytest.fixture
def spawn(tmp_path):
    """Starts `fifg` in the background, with its standard error in the file `process.log`."""
    started = []

    def start(*arguments, **more):
        log = tmp_path / f"{len(started)}-{arguments[0]}.log"
        with log.open("w") as errors:
            process = subprocess.Popen(command(*arguments), **{"stderr": errors, "stdout": subprocess.DEVNULL} | more)
        process.log = log
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()
        print(f"--- {process.log.name}\n{process.log.read_text()}")
