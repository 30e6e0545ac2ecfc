"""Runs the parts that are named, or all of them, and prints Markdown tables."""

import os
import sys
import tempfile
from pathlib import Path

from fifg_stream.runtime.parallel import CORES

os.environ["RAYON_NUM_THREADS"] = str(CORES)  # rusket gets as many threads as we use

from benchmarks import mining, processes, receipts, rounds, rules, streaming, suggestions, tables, targets

PARTS = {
    "mining": mining.run,
    "targets": targets.run,
    "rules": rules.run,
    "run": processes.run_file,
    "small-file": processes.small_file,
    "tables": tables.online_retail,
    "workbook": tables.workbook,
    "rounds": rounds.worker_rounds,
    "one-day": rounds.one_day,
    "recommend": suggestions.run,
    "gsup": rounds.gsup,
    "streaming": streaming.streaming,
    "receipts": receipts.loading,
    "large-stores": receipts.large_stores,
    "scale": processes.scale,
    "small-granules": processes.small_granules,
    "start-up": processes.start_up,
    "first-run": processes.first_run,
}
_WITH_OWN_TABLES = {"mining", "targets", "rules"}


def main(names: list[str]) -> None:
    """Run the named parts, or all of them, each in a temporary folder of its own."""
    if not set(names) <= PARTS.keys():
        sys.exit(f"the parts are: {' '.join(PARTS)}")
    for number, name in enumerate(chosen := [name for name in PARTS if name in names or not names]):
        if number == len(_WITH_OWN_TABLES.intersection(chosen)):
            processes.header()
        with tempfile.TemporaryDirectory(prefix="fifg-") as folder:
            PARTS[name](Path(folder))


main(sys.argv[1:])
