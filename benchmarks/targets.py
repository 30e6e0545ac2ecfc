"""Closed and maximal itemsets, against pyfim."""

from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.mining import CELLS, cells, digest, fastest, ours_on_arrays
from benchmarks.timing import duration, print_header, print_row, require_equal, time_call, verdict
from fifg_stream.mining.query import Target

_RUNS, _LONGEST_S = 5, 20


def run(folder: Path) -> None:
    """Print the table of closed and maximal itemsets, and whether its target is met."""
    print_header(
        "Baskets", "Support", *(title for noun in ("Closed", "Maximal") for title in (noun, "Ours", "pyfim", "Ratio"))
    )
    ratios = []
    for name, collection, numbered, min_count in cells(
        folder, {key: some for key, some in CELLS.items() if "synthetic" not in key}
    ):
        row = [name]
        for target in (Target.CLOSED, Target.MAXIMAL):
            ours = time_call(
                partial(ours_on_arrays, collection, min_count, target),
                partial(digest, collection.labels),
                _RUNS,
                _LONGEST_S,
            )
            theirs = fastest(peers.pyfim(numbered, min_count, target[0]), _RUNS, _LONGEST_S)
            assert ours
            assert theirs
            require_equal(f"{name}, {target}", ours.outcome, theirs.outcome)
            ratios.append(theirs.seconds / ours.seconds)
            row += [f"{ours.outcome[0]:,}", duration(ours.seconds), duration(theirs.seconds), f"{ratios[-1]:.1f}x"]
        print_row(row)
    print(f"\nLeast {min(ratios):.2f}x (target 1x, {verdict(min(ratios) >= 1)})")
