"""From a till's CSV export to itemsets, as whole processes."""

import gzip
import sys
from functools import partial
from pathlib import Path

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
_COLUMNS = ("--basket-column", "InvoiceNo", "--item-column", "StockCode", "--quantity-column", "Quantity")


def _ours(path: Path) -> Ran:
    return run(FIFG, "run", path, *_COLUMNS, "--min-support", "1%", "--format", "fimi")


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
