"""Runs the experiments on a folder of FIMI files, and writes their tables and plots to another."""

import csv
import sys
from pathlib import Path

from benchmarks.paper import experiments, plots
from benchmarks.paper.datasets import data_sets
from benchmarks.paper.experiments import Row
from fifg_stream.errors import FifgError

TABLES = {
    "granules": ("Experiment 1: granule sizes", experiments.granule_sizes),
    "table-3": ("Experiment 2: the paper's Table 3", experiments.table_3),
    "speed": ("Experiment 2: time against plain Apriori", experiments.speed),
    "sampling": ("Experiment 3: granulation against RC-SS", experiments.sampling),
    "accuracy": ("Precision and recall of the frequent pairs", experiments.accuracy),
}


def main(folder: Path, out: Path) -> None:
    """Run every experiment on the FIMI files in `folder`, and write the tables and plots to `out`."""
    if not (sets := list(data_sets(folder))):
        sys.exit(
            f"{folder} has no .dat file with baskets in it: name a folder of FIMI files, as in make paper DATA=..."
        )
    out.mkdir(parents=True, exist_ok=True)
    tables, text = {}, []
    for name, (title, experiment) in TABLES.items():
        print(title, file=sys.stderr)
        if rows := [{"data": one.name, **row} for one in sets for row in experiment(one)]:
            tables[name] = rows
            text.append(f"## {title}\n\n{_markdown(rows)}")
            with (out / f"{name}.csv").open("w", newline="") as file:
                csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    (out / "tables.md").write_text("\n".join(text))
    plots.granules(sets, out / "granules.png")
    plots.learning(sets, out / "learning.png")
    if "speed" in tables:
        plots.speed(tables["speed"], out / "speed.png")
    if "accuracy" in tables:
        plots.accuracy(sets, tables["accuracy"], out / "accuracy.png")
    print(f"Wrote the tables and plots to {out}", file=sys.stderr)


def _markdown(rows: list[Row]) -> str:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.3g}" if value < 1000 else f"{value:,.0f}"
        return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)

    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(cell, row.values()) for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


if __name__ == "__main__":
    try:
        main(*map(Path, sys.argv[1:]))
    except FifgError as error:
        sys.exit(str(error))
