"""The other miners, each in every form that might be its fastest, and a way to compare any two results."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import fim
import numpy as np
import pandas as pd
import pyarrow as pa
import rusket
from mlxtend import frequent_patterns
from numpy.typing import NDArray
from scipy import sparse

from benchmarks.data import Numbered
from fifg_stream.model.arrays import offsets_of

warnings.simplefilter("ignore", DeprecationWarning)  # importing mlxtend turns them all on

Digest = tuple[int, int]
_MAX_DENSE_CELLS = 2_000_000_000


@dataclass(frozen=True)
class Entrant:
    """One way to run a peer. `prepare` returns the call to time, and `digest` summarises that call's result."""

    name: str
    prepare: Callable[[], Callable[[], Any]]  # builds its input, which is not timed, and returns the call that is
    digest: Callable[[Any], Digest]


def digest(lengths: NDArray[Any], items: NDArray[Any], counts: NDArray[Any]) -> Digest:
    """Return the number of itemsets, and a hash of them and their counts that does not depend on their order."""

    def mixed(values: NDArray[Any]) -> NDArray[np.uint64]:
        spread = (values.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        return (spread ^ spread >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)

    sums = np.add.reduceat(mixed(items), offsets_of(lengths)[:-1]) if len(counts) else np.zeros(0, np.uint64)
    return len(counts), int(mixed(sums + mixed(mixed(counts))).sum())


def digest_pairs(pairs: Sequence[tuple[Any, int]]) -> Digest:
    """Return the digest of a list of (itemset, count) pairs."""
    items = np.fromiter(map(int, chain.from_iterable(itemset for itemset, _ in pairs)), np.int64)
    return digest(np.array([len(itemset) for itemset, _ in pairs], int), items, np.array([count for _, count in pairs]))


def pyfim(data: Numbered, min_count: int, target: str = "s") -> Iterator[Entrant]:
    """Yield pyfim's FP-growth and Eclat."""

    def prepare(miner: Any) -> Callable[[], Any]:
        # The empty basket stops it leaving out the items that are in every basket.
        return partial(miner, [*data.lists(), []], target=target, supp=-min_count, report="a")

    for miner in (fim.fpgrowth, fim.eclat):
        yield Entrant(f"pyfim {miner.__name__}", partial(prepare, miner), digest_pairs)


def rusket_entrants(data: Numbered, min_count: int) -> Iterator[Entrant]:
    """Yield each of rusket's methods, on each kind of matrix that fits in memory."""

    def prepare(method: str, dense: bool) -> Callable[[], Any]:
        matrix = _matrix(data)
        given = matrix.toarray() if dense else matrix
        return partial(rusket.mine, given, _share(data, min_count), use_colnames=False, method=method)

    def digest_frame(frame: Any) -> Digest:
        column = pa.array(frame["itemsets"])
        counts = np.rint(frame["support"].to_numpy() * len(data))
        return digest(column.value_lengths().to_numpy(), column.flatten().to_numpy(), counts)

    for method in ("fpgrowth", "eclat", "fin", "negfin"):  # its lcm lists only the closed itemsets
        for dense in _layouts(data):
            name = f"rusket {method}, {'dense' if dense else 'sparse'}"
            yield Entrant(name, partial(prepare, method, dense), digest_frame)


def mlxtend(data: Numbered, min_count: int) -> Iterator[Entrant]:
    """Yield mlxtend's miners, on a frame of booleans."""

    def prepare(miner: Any) -> Callable[[], Any]:
        matrix = _matrix(data).astype(bool)
        frame = pd.DataFrame(matrix.toarray()) if True in _layouts(data) else pd.DataFrame.sparse.from_spmatrix(matrix)
        return partial(miner, frame, _share(data, min_count))

    def digest_frame(frame: Any) -> Digest:
        return digest_pairs(list(zip(frame["itemsets"], np.rint(frame["support"] * len(data)), strict=True)))

    for miner in (frequent_patterns.fpgrowth, frequent_patterns.apriori):
        yield Entrant(f"mlxtend {miner.__name__}", partial(prepare, miner), digest_frame)


PEERS = {"pyfim": pyfim, "rusket": rusket_entrants, "mlxtend": mlxtend}


def _layouts(data: Numbered) -> tuple[bool, ...]:
    return (False, True) if len(data) * (int(data.items.max()) + 1) <= _MAX_DENSE_CELLS else (False,)


def _matrix(data: Numbered) -> Any:
    matrix = sparse.csr_matrix((np.ones(len(data.items), np.uint8), data.items.copy(), data.offsets.astype(np.int32)))
    matrix.sort_indices()
    return matrix


def _share(data: Numbered, min_count: int) -> float:
    return (min_count - 0.5) / len(data)
