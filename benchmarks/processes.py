"""Whole processes, with the kernels already compiled unless it says otherwise."""

import json
import os
import shutil
import sys
from functools import partial
from pathlib import Path

from benchmarks import data
from benchmarks.timing import (
    FIFG,
    Ran,
    cost,
    duration,
    in_turn,
    itemset_lines,
    print_header,
    print_row,
    require_equal,
    run,
    verdict,
)
from fifg_stream.granulation.settings import ColRule

_PYFIM_SCRIPT = """
import gc, math, sys, fim
gc.disable()
with open(sys.argv[1]) as file:
    baskets = [list(map(int, line.split())) if sys.argv[3] == "int" else line.split() for line in file]
found = getattr(fim, sys.argv[2])(baskets, target="s", supp=-math.ceil(len(baskets) / 1000), report="a")
sys.stdout.writelines(f"{' '.join(map(str, items))} ({count})\\n" for items, count in found)
sys.stdout.flush()
import os; os._exit(0)  # spares it freeing the lists
"""
_BARE_TYPER = "import typer\napp = typer.Typer()\n@app.command()\ndef main(name: str = ''): print(name)\napp()"


def header() -> None:
    """Print the header of the table of commands and services."""
    print_header("Work", "Ours", "Against", "Ratio", "Target")


def run_file(folder: Path) -> None:
    """Time `fifg run` on two million baskets against a pyfim script."""
    path = data.write_fimi(data.synthetic(2_000_000), folder / "baskets.dat")
    ours = partial(run, FIFG, "run", path, "--min-support", "0.1%", "--format", "fimi")
    ours()
    scripts = [
        partial(run, sys.executable, "-c", _PYFIM_SCRIPT, path, miner, kind)
        for miner in ("fpgrowth", "eclat")
        for kind in ("int", "text")
    ]
    tried = {script: script() for script in scripts}
    mine, theirs = in_turn(5, ours, min(tried, key=lambda script: tried[script].seconds))
    require_equal("fifg run", *map(itemset_lines, (mine, theirs)))
    ratio, leanest = theirs.seconds / mine.seconds, min(ran.peak_mb for ran in tried.values())
    target = f"4x in no more memory: {verdict(ratio >= 4 and mine.peak_mb <= leanest)}"
    print_row(["`fifg run`, 2M baskets, 0.1%", cost(mine), f"pyfim script: {cost(theirs)}", f"{ratio:.1f}x", target])


def scale(folder: Path) -> None:
    """Time `fifg itemsets` on 50 million baskets against 5 million."""
    stores = [data.fill(folder / f"{size}.db", data.synthetic(size)) for size in (50_000_000, 5_000_000)]
    large, small = in_turn(3, *(partial(_itemsets_of, store, "--min-support", "0.1%") for store in stores))
    ratio = large.seconds / small.seconds
    target = f"under 1.5 GB, within 12x: {verdict(large.peak_mb < 1500 and ratio <= 12)}"
    print_row(["`fifg itemsets`, 50M baskets, 0.1%", cost(large), f"5M: {cost(small)}", f"{ratio:.1f}x", target])


def small_granules(folder: Path) -> None:
    """Time `fifg itemsets` on a store of tiny granules against one of the usual size."""
    ten = ColRule(alpha=1.0, beta=1.0, lag=9)  # fires at the first basket that it can
    stores = [data.fill(folder / f"{bool(rule)}.db", data.synthetic(1_000_000), rule=rule) for rule in (ten, None)]
    small, usual = in_turn(5, *(partial(_itemsets_of, store, "--min-support", "0.1%") for store in stores))
    results = [json.loads(ran.output) for ran in (small, usual)]
    require_equal("small granules", *(result["itemsets"] for result in results))
    ratio, (many, few) = small.seconds / usual.seconds, (f"{result['granules']:,} granules" for result in results)
    row = [f"`fifg itemsets`, {many}", duration(small.seconds), f"{few}: {duration(usual.seconds)}", f"{ratio:.1f}x"]
    print_row([*row, f"within 3x: {verdict(ratio <= 3)}"])


def _itemsets_of(store: Path, *options: str) -> Ran:
    return run(FIFG, "itemsets", "--store", store, "--format", "json", *options)


def start_up(folder: Path) -> None:
    """Time `fifg --help` and `fifg status` against a bare Typer program."""
    store = data.fill(folder / "small.db", data.synthetic(100_000))
    for ours, bare in ((["--help"], ["--help"]), (["status", "--store", store], [])):
        mine, theirs = in_turn(21, partial(run, FIFG, *ours), partial(run, sys.executable, "-c", _BARE_TYPER, *bare))
        ratio = mine.seconds / theirs.seconds
        row = [f"`fifg {ours[0]}`", duration(mine.seconds), f"bare Typer: {duration(theirs.seconds)}", f"{ratio:.1f}x"]
        print_row([*row, f"within 2x: {verdict(ratio <= 2)}"])


def small_file(folder: Path) -> None:
    """Time `fifg run` on a small file against a pyfim script."""
    path = data.reference_file("retail")
    ours = partial(run, FIFG, "run", path, "--min-support", "0.1%", "--format", "fimi")
    mine, theirs = in_turn(5, ours, partial(run, sys.executable, "-c", _PYFIM_SCRIPT, path, "eclat", "text"))
    require_equal("retail", *map(itemset_lines, (mine, theirs)))
    ratio = f"{theirs.seconds / mine.seconds:.1f}x"
    print_row(["`fifg run`, retail, 0.1%", cost(mine), f"pyfim script: {cost(theirs)}", ratio, "none"])


def first_run(folder: Path) -> None:
    """Time a `fifg run` that must compile its kernels."""

    def compiling() -> Ran:
        shutil.rmtree(cache := folder / "kernels", ignore_errors=True)
        return run(FIFG, "run", data.reference_file("retail"), env=os.environ | {"NUMBA_CACHE_DIR": str(cache)})

    (first,) = in_turn(3, compiling)
    print_row(["First `fifg run`, compiling", duration(first.seconds), "", "", f"15 s: {verdict(first.seconds < 15)}"])
