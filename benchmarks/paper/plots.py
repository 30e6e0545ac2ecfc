"""The experiments' figures, with a column for each data set."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks.paper import experiments
from benchmarks.paper.baselines import SIMILAR, STEP
from benchmarks.paper.datasets import DataSet
from benchmarks.paper.experiments import GRANULE_SIZES, Row
from fifg_stream.granulation.col import ColScan


def granules(sets: Sequence[DataSet], path: Path) -> None:
    """Plot the Col rule's curves for each data set's first granule, and the sizes of all its granules."""
    figure, axes = _grid(sets, 2)
    for one, (top, bottom) in zip(sets, axes, strict=True):
        sizes = [granule.n for granule in one.granulate(one.rule)]
        for name, values in ColScan(one.rule, one.baskets).curves(2 * sizes[0]).items():
            top.plot(np.arange(1, len(values) + 1), values, label=name)
        top.axvline(sizes[0], color="grey", linestyle=":", label="it closes")
        top.set(xlabel="baskets in the first granule", ylim=(0, 1))
        bottom.plot(np.arange(1, len(sizes) + 1), sizes, linewidth=0.7)
        bottom.set(xlabel="granule", ylabel="baskets", ylim=(0, None))
    _save(figure, axes[0][0], path)


def learning(sets: Sequence[DataSet], path: Path) -> None:
    """Plot how RC-SS's samples settle as they grow."""
    figure, axes = _grid(sets, 2)
    for one, (top, bottom) in zip(sets, axes, strict=True):
        for seed, sample in enumerate(experiments.samples(one)):
            top.plot(
                STEP * (2 + np.arange(len(sample.similarities))), sample.similarities, marker=".", label=f"seed {seed}"
            )
        top.axhline(SIMILAR, color="grey", linestyle=":")
        top.set(xlabel="baskets in the RC-SS sample", ylabel="similarity to the last", ylim=(0, 1.02))
        ends = np.cumsum([granule.n for granule in one.granulate(one.rule)])
        bottom.plot(ends, np.arange(1, len(ends) + 1))
        bottom.set(xlabel="baskets granulated", ylabel="granules")
    _save(figure, axes[0][0], path)


def speed(rows: Sequence[Row], path: Path) -> None:
    """Plot the times of FI-GF and of plain Apriori as bars."""
    figure = Figure(figsize=(8, 3.5), layout="constrained")
    axis, places = figure.subplots(), np.arange(len(rows))
    for number, key in enumerate(("granulating ms", "FI-GF mining ms", "plain Apriori ms")):
        axis.bar(places + 0.27 * (number - 1), [row[key] for row in rows], 0.27, label=key.removesuffix(" ms"))
    axis.set(xticks=places, xticklabels=[row["data"] for row in rows], ylabel="ms", yscale="log")
    _save(figure, axis, path)


def accuracy(sets: Sequence[DataSet], rows: Sequence[Row], path: Path) -> None:
    """Plot each method's accuracy. A method keeps its colour, and each granule size has its own style of line."""
    keys = ("precision", "recall", "mining ms")
    figure, axes = _grid(sets, len(keys))
    styles = dict(zip(GRANULE_SIZES, (":", "-", "--"), strict=True))
    colours = {method: f"C{number}" for number, method in enumerate(dict.fromkeys(row["method"] for row in rows))}
    for one, column in zip(sets, axes, strict=True):
        for method, size in dict.fromkeys((row["method"], row["granule size"]) for row in rows):
            some = [
                row for row in rows if (row["data"], row["method"], row["granule size"]) == (one.name, method, size)
            ]
            for axis, key in zip(column, keys, strict=True):
                values, label = (
                    np.array([row[key] for row in some], float),
                    method if styles.get(size, "-") == "-" else None,
                )
                axis.plot(
                    [row["min_support"] for row in some],
                    values,
                    styles.get(size, "-"),
                    marker=".",
                    color=colours[method],
                    label=label,
                )
                axis.set(
                    xlabel="minimum support",
                    ylabel=key,
                    **({"yscale": "log"} if key == "mining ms" else {"ylim": (-0.03, 1.03)}),
                )
    figure.suptitle("Frequent pairs, with granules of 100 (dotted), 1,000 (solid) and 10,000 (dashed)")
    _save(figure, axes[0][0], path)


def _grid(sets: Sequence[DataSet], rows: int) -> tuple[Figure, Any]:
    figure = Figure(figsize=(max(3 * len(sets), 8), 2.6 * rows), layout="constrained")
    axes = figure.subplots(rows, len(sets), squeeze=False).T
    for one, column in zip(sets, axes, strict=True):
        column[0].set_title(one.name, parse_math=False)
    return figure, axes


def _save(figure: Figure, labelled: Any, path: Path) -> None:
    figure.legend(*labelled.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(path, dpi=80)
