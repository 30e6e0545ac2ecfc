"""How often a held-out item is among ten suggestions, on Online Retail."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import fifg_stream as fifg
from benchmarks import data
from benchmarks.timing import print_row, verdict

_SUGGESTED = 10


def hit_rates(path: Path, seeds: int = 5, days_back: int = 0) -> dict[str, float]:
    """Return each method's hit rate on the 30 days that end `days_back` before the last, trained on all before them."""
    lines = pd.read_csv(path, dtype={"InvoiceNo": str, "StockCode": str}, parse_dates=["InvoiceDate"]).query(
        "Quantity > 0"
    )
    time = lines.groupby("InvoiceNo").InvoiceDate.transform("min")
    end = time.max() - timedelta(days=days_back)
    is_old = time <= end - timedelta(days=30)
    sales = fifg.load(lines[is_old], basket_column="InvoiceNo", item_column="StockCode")
    ids, labels = pd.factorize(lines.StockCode)
    owners = pd.factorize(lines.InvoiceNo)[0]
    held = (
        sparse.csr_matrix((np.ones(is_old.sum()), (owners[is_old], ids[is_old])), (owners.max() + 1, len(labels))) > 0
    ) * 1
    together = (held.T @ held).toarray()
    counts = together.diagonal()
    confidence = (together / np.maximum(counts, 1)[:, None] * (together >= 3)).astype(np.float32)
    is_tested = ~is_old & (time <= end)
    tests = [basket for basket in pd.Series(ids[is_tested]).groupby(owners[is_tested]).unique() if len(basket) > 1]

    def is_hit(scores: np.ndarray, cart: np.ndarray, item: int) -> bool:
        scores = scores.astype(np.float64)
        scores[cart] = -1
        return bool(item in np.argsort(-scores, kind="stable")[:_SUGGESTED])

    hits = []
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        for basket in tests:
            item = basket[random.integers(len(basket))]
            cart = basket[basket != item]
            ours = labels[item] in [row.item for row in sales.recommend(labels[cart], top=_SUGGESTED)]
            hits.append((ours, is_hit(confidence[cart].max(axis=0), cart, item), is_hit(counts, cart, item)))
    return dict(zip(("recommend", "best confidence", "best-sellers"), np.mean(hits, axis=0).tolist(), strict=True))


def run(folder: Path) -> None:
    """Print the hit rate of `recommend` beside those of two simple methods."""
    rates = hit_rates(data.reference_file("online_retail", ".csv.gz"))
    ours, others = rates.pop("recommend"), ", ".join(f"{name}: {rate:.1%}" for name, rate in rates.items())
    print_row(
        [
            "`recommend`, hit rate at 10",
            f"{ours:.1%}",
            others,
            f"{ours / max(rates.values()):.2f}x",
            f"27%: {verdict(ours >= 0.27)}",
        ]
    )
