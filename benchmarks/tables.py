"""From a till's export, as CSV or as a workbook, to itemsets, as whole processes."""

import gzip
import sys
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import data
from benchmarks.timing import FIFG, Ran, cost, in_turn, itemset_lines, print_row, require_equal, run, verdict

_RECIPE = """
import sys, pandas as pd
from mlxtend.frequent_patterns import fpgrowth
if sys.argv[2] == "usual":
    lines = pd.read_csv(sys.argv[1], dtype={"InvoiceNo": str, "StockCode": str})
    baskets = lines[lines.Quantity > 0].groupby(["InvoiceNo", "StockCode"]).Quantity.sum().unstack().fillna(0) > 0
else:
    lines = pd.read_csv(sys.argv[1], dtype={"InvoiceNo": str, "StockCode": str}, usecols=[0, 1, 3])
    baskets = lines[lines.Quantity > 0].groupby(["InvoiceNo", "StockCode"]).Quantity.any().unstack(fill_value=False)
found = fpgrowth(baskets, min_support=0.01, use_colnames=True)
for items, support in zip(found.itemsets, found.support):
    print(*items, f"({round(support * len(baskets))})")
"""
_READ_EXCEL = "import sys, pandas as pd; print(len(pd.read_excel(sys.argv[1], engine=sys.argv[2])))"
_WORKBOOK_ROWS = 500_000
_COLUMNS = ("--basket-column", "InvoiceNo", "--item-column", "StockCode", "--quantity-column", "Quantity")


def _ours(path: Path, threshold: str = "--min-support=1%") -> Ran:
    return run(FIFG, "run", path, *_COLUMNS, threshold, "--format", "fimi")


def online_retail(folder: Path) -> None:
    """Time `fifg run` on the Online Retail CSV against two pandas recipes, and on a file ten times as long."""
    text = gzip.decompress(data.reference_file("online_retail", ".csv.gz").read_bytes())
    (once := folder / "once.csv").write_bytes(text)
    header, *lines = text.splitlines(keepends=True)
    with (tenfold := folder / "tenfold.csv").open("wb") as file:
        file.writelines([header, *(b"%d%s" % (copy, line) for copy in range(10) for line in lines)])
    _ours(once)
    recipes = (partial(run, sys.executable, "-c", _RECIPE, once, kind) for kind in ("usual", "lean"))
    ours, usual, lean, large = in_turn(3, partial(_ours, once), *recipes, partial(_ours, tenfold))
    require_equal("Online Retail", *map(itemset_lines, (ours, usual, lean)))
    require_equal("ten times Online Retail", len(itemset_lines(large)), len(itemset_lines(ours)))
    work, ratio = "`fifg run`, Online Retail CSV, 1%", usual.seconds / ours.seconds
    target = f"4x in half the memory: {verdict(ratio >= 4 and 2 * ours.peak_mb < usual.peak_mb)}"
    print_row([work, cost(ours), f"usual recipe: {cost(usual)}", f"{ratio:.1f}x", target])
    ratio = lean.seconds / ours.seconds
    target = f"faster, in less: {verdict(ratio > 1 and ours.peak_mb < lean.peak_mb)}"
    print_row([work, cost(ours), f"lean recipe: {cost(lean)}", f"{ratio:.1f}x", target])
    ratio = large.seconds / ours.seconds
    target = f"within 10x of both: {verdict(ratio <= 10 and large.peak_mb <= 10 * ours.peak_mb)}"
    print_row(["The same, ten times as long", cost(large), f"once: {cost(ours)}", f"{ratio:.1f}x", target])


def workbook(folder: Path) -> None:
    """Time `fifg run` on a workbook of Online Retail against pandas only loading it, and on a tenth of its rows."""
    lines = pd.read_csv(data.reference_file("online_retail", ".csv.gz"), nrows=_WORKBOOK_ROWS)
    lines["InvoiceDate"] = pd.to_datetime(lines["InvoiceDate"])
    lines.to_csv(as_csv := folder / "whole.csv", index=False)
    lines.to_excel(whole := folder / "whole.xlsx", index=False, engine="xlsxwriter")
    lines.head(_WORKBOOK_ROWS // 10).to_excel(tenth := folder / "tenth.xlsx", index=False, engine="xlsxwriter")
    top = partial(_ours, threshold="--top=100")
    expected = itemset_lines(top(as_csv))
    engines = (partial(run, sys.executable, "-c", _READ_EXCEL, whole, engine) for engine in ("openpyxl", "calamine"))
    ours, usual, fastest, small = in_turn(3, partial(top, whole), *engines, partial(top, tenth))
    require_equal("the workbook and its CSV", itemset_lines(ours), expected)
    require_equal("the rows that pandas read", int(usual.output), int(fastest.output), _WORKBOOK_ROWS)
    work, ratio = f"`fifg run`, a workbook of {_WORKBOOK_ROWS:,} rows", usual.seconds / ours.seconds
    print_row(
        [
            work,
            cost(ours),
            f"`read_excel` alone, openpyxl: {cost(usual)}",
            f"{ratio:.1f}x",
            f"3x: {verdict(ratio >= 3)}",
        ]
    )
    print_row([work, cost(ours), f"the same, calamine: {cost(fastest)}", f"{fastest.seconds / ours.seconds:.1f}x", ""])
    ratio = ours.seconds / small.seconds
    target = f"within 10x of both: {verdict(ratio <= 10 and ours.peak_mb <= 10 * small.peak_mb)}"
    print_row([work, cost(ours), f"a tenth of the rows: {cost(small)}", f"{ratio:.1f}x", target])
