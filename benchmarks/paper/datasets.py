"""A folder's FIMI files, with what the paper says of those that it used."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import data
from fifg_stream.granulation.col import ColScan
from fifg_stream.granulation.granulator import SourceGranulator
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.granulation.settings import ColRule, GranuleSettings
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.granule_set import GranuleSet, RaggedIds
from fifg_stream.model.limits import MAX_BASKETS
from fifg_stream.model.source import Source

STRICTNESSES = ("0.9", "0.95", "1")


class Settings(NamedTuple):
    """The constants that the paper used for one data set, and the itemsets that its Table 3 lists."""

    rule: ColRule
    min_support: str
    gamma: float
    table_3: tuple[str, ...]  # by strictness and then for Apriori: the items whose every triple the paper prints


PAPER = {
    "kosarak": Settings(ColRule(0.00034, 0.000024, 500), "0.1", 0.5, ("1 3 6 11",) * 4),
    "T10I4D100K": Settings(
        ColRule(0.0035, 0.00018, 10),
        "0.0007",
        0.88,
        ("354 368 529 722 766 829", "368 529 766 829", *["368 529 829"] * 2),
    ),
    "retail": Settings(ColRule(0.0069, 0.00049, 5), "0.07", 0.1, (*["32 38 39 41 48"] * 3, "39 41 48")),
    "connect": Settings(
        ColRule(0.0069, 0.0012, 5), "0.99", 1.0, ("55 75 91 109 127", "75 91 109 127", *["91 109 127"] * 2)
    ),
    "mushroom": Settings(ColRule(0.0347, 0.0022, 5), "0.6", 1.0, (*["34 36 85 86 90"] * 2, *["34 85 86 90"] * 2)),
}


@dataclass(frozen=True)
class DataSet:
    """The baskets of one FIMI file, with the paper's settings if the paper used that file."""

    name: str
    baskets: Baskets
    paper: Settings | None

    @property
    def rule(self) -> ColRule:
        """The paper's Col rule for this data set, or else the default one."""
        return self.paper.rule if self.paper else ColRule.for_size()

    @cached_property
    def rows(self) -> RaggedIds:
        """The baskets as lists of item ids."""
        return RaggedIds(self.baskets.offsets, self.baskets.items.ids)

    def granulate(self, rule: ColRule, *, fuzzy_only: bool = False) -> list[Granule]:
        """Return the granules that a rule cuts the baskets into."""
        granulator = SourceGranulator(Source("paper", self.name), GranuleSettings(rule, fuzzy_only=fuzzy_only))
        return granulator.push(self.baskets) + granulator.close(ClosedBy.END)

    def cut(self, rule: ColRule) -> GranuleSet:
        """Return the fuzzy sets that a rule gives. This is all the paper's granulation does, so it makes no records."""
        scan, sizes, start = ColScan(rule, self.baskets), [], 0
        while left := len(self.baskets) - start:
            sizes.append(scan.closing_size(start, min(left, MAX_BASKETS)) or min(left, MAX_BASKETS))
            start += sizes[-1]
        return GranuleSet.of(self.baskets.items.names, np.array(sizes), self.rows)

    def collection(self, granules: list[Granule]) -> GranuleSet:
        """Return some granules as they would be read from a store."""
        return GranuleSet.of(self.baskets.items.names, np.array([granule.n for granule in granules]), self.rows)


def data_sets(folder: Path) -> Iterator[DataSet]:
    """Yield each FIMI file in a folder. One whose name begins as one of the paper's does gets the paper's settings."""
    for path in sorted(folder.glob("*.dat"), key=lambda path: path.name.lower()):
        baskets = Baskets.joined([Baskets.empty(), *data.read(path)])
        paper = next((settings for name, settings in PAPER.items() if path.stem.lower().startswith(name.lower())), None)
        if baskets:
            yield DataSet(path.stem, baskets, paper)
