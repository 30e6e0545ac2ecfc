"""Timing calls and whole processes, and printing what was found."""

import gc
import math
import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FIFG = Path(sys.executable).with_name("fifg")
_MAX_BYTES = 16 << 30


@dataclass(frozen=True)
class Timed:
    """The median time of a call, and a summary of what it returned."""

    seconds: float
    outcome: Any


def time_call(
    prepare: Callable[[], Callable[[], Any]], summarise: Callable[[Any], Any], runs: int, limit_s: float
) -> Timed | None:
    """Return the median time of some runs of a call, made in a process of its own with garbage collection off.

    Return None if a run takes over `limit_s`, runs out of memory or fails. A failure is printed.
    """
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def measure() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_BYTES, _MAX_BYTES))
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        gc.disable()
        call = prepare()
        for run in range(runs):
            sender.send(None)
            started = time.perf_counter()
            try:
                result = call()
            except MemoryError:
                return
            except Exception as error:
                sender.send(f"{error!r} in {getattr(call, 'func', call).__module__}")
                return
            sender.send(time.perf_counter() - started)
            if run == runs - 1:
                sender.send(summarise(result))
            del result

    (process := context.Process(target=measure)).start()
    sender.close()
    try:
        seconds = []
        for _ in range(runs):
            receiver.recv()
            if not receiver.poll(limit_s):
                return None
            if isinstance(sent := receiver.recv(), str):
                print(f"Left out, because it failed: {sent}", file=sys.stderr)
                return None
            seconds.append(sent)
        return Timed(statistics.median(seconds), receiver.recv())
    except EOFError:
        return None
    finally:
        process.kill()
        process.join()


@dataclass(frozen=True)
class Ran:
    """The time, the peak memory and the output of one process."""

    seconds: float
    peak_mb: float
    output: bytes
    errors: bytes


def run(*command: object, env: dict[str, str] | None = None) -> Ran:
    """Run a command, by way of a small go-between, because a child's peak memory starts from that of its parent."""
    go_between = (
        "import os, subprocess, sys, time; started = time.perf_counter(); child = subprocess.Popen(sys.argv[1:]);"
        "_, status, usage = os.wait4(child.pid, 0);"
        "print(time.perf_counter() - started, usage.ru_maxrss, file=sys.stderr); sys.exit(bool(status))"
    )
    done = subprocess.run([sys.executable, "-c", go_between, *map(str, command)], capture_output=True, env=env)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr.decode()}")
    seconds, peak = done.stderr.split()[-2:]
    return Ran(float(seconds), int(peak) / (1e6 if sys.platform == "darwin" else 1e3), done.stdout, done.stderr)


def in_turn(runs: int, *contenders: Callable[[], Ran]) -> list[Ran]:
    """Return the median run of each call. The calls take turns, so a slow spell of the machine falls on all alike."""
    rounds = [[contender() for contender in contenders] for _ in range(runs)]
    return [sorted(column, key=lambda ran: ran.seconds)[runs // 2] for column in zip(*rounds, strict=True)]


def itemset_lines(ran: Ran) -> list[list[bytes]]:
    """Return the itemsets that a process printed in the FIMI style, sorted so that two outputs can be compared."""
    return sorted(sorted(line.split()) for line in ran.output.splitlines())


def cost(ran: Ran) -> str:
    """Return a process's time and peak memory as text."""
    return f"{duration(ran.seconds)}, {ran.peak_mb:,.0f} MB"


def require_equal(what: str, *results: object) -> None:
    """Exit unless all the results are equal, because a time for a wrong answer means nothing."""
    if any(result != results[0] for result in results):
        sys.exit(f"{what}: the results differ, so no time counts")


def geometric_mean(values: Iterable[float]) -> float:
    """Return the geometric mean of some ratios."""
    return math.exp(statistics.mean(map(math.log, values)))


def duration(seconds: float) -> str:
    """Return a time as text, in seconds or milliseconds."""
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def verdict(met: bool) -> str:
    """Return the word for a target that is met, or missed."""
    return "met" if met else "MISSED"


def print_header(*cells: str) -> None:
    """Print the header of a Markdown table."""
    print()
    print_row(cells)
    print("|" + "---|" * len(cells))


def print_row(cells: Sequence[object]) -> None:
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
