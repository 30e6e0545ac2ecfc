"""The installed `fifg` program, as a process of its own."""

import subprocess
import sys
import time
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("fifg")


def command(*arguments):
    return [PROGRAM, *map(str, arguments)]


def run(*arguments, **more):
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=120, **more)


def eventually(check, seconds=60):
    """The first true value that `check` gives."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.1)
    return value
