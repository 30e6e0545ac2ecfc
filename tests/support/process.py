"""The installed `fifg` program, as a process of its own."""

import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

PROGRAM = Path(sys.executable).with_name("fifg")


def command(*arguments):
    """Return the command line that runs `fifg` with these arguments."""
    return [PROGRAM, *map(str, arguments)]


def run(*arguments, **more):
    """Run `fifg` to its end, and return the completed process with its output as text."""
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=120, **more)


def eventually(check, seconds=60):
    """Call `check` until it gives a true value, and return that value. Fail after `seconds`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.1)
    return value


def get(port, path):
    """Return the status and text that a service's endpoint gives. The status is 0 while it does not listen."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        try:
            connection.request("GET", path)
        except ConnectionRefusedError:
            return 0, ""
        response = connection.getresponse()
        return response.status, response.read().decode()


def metrics(port):
    """Return a service's metrics, keyed by each sample's name and label values with spaces between them."""
    families = text_string_to_metric_families(get(port, "/metrics")[1])
    return {" ".join([s.name, *s.labels.values()]): s.value for family in families for s in family.samples}


def mining_processes(worker):
    """Return a worker's child processes, other than the resource tracker that `multiprocessing` starts."""
    return [child for child in psutil.Process(worker.pid).children() if "--multiprocessing-fork" in child.cmdline()]
