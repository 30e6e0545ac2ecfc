"""What questions return: typed rows, which also come as a frame or as JSON."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from fifg_stream.errors import FifgError, InputError
from fifg_stream.mining.query import Measure
from fifg_stream.mining.result import MiningResult
from fifg_stream.output.result_table import ItemLists, ResultContext, ResultTable, json_text
from fifg_stream.questions.results import itemset_sheet
from fifg_stream.readers.lists import to_lists

if TYPE_CHECKING:
    import pandas as pd

Row = TypeVar("Row")
_ROWS_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Itemset:
    items: tuple[str, ...]
    count: int | None  # None under a fuzzy measure
    support: float
    gsup: float


@dataclass(frozen=True, slots=True)
class Rule:
    antecedent: tuple[str, ...]
    consequent: tuple[str, ...]
    count: int
    support: float
    confidence: float
    lift: float
    leverage: float
    conviction: float | None
    jaccard: float
    kulczynski: float
    zhang: float | None
    p_value: float
    antecedent_count: int
    consequent_count: int


@dataclass(frozen=True, slots=True)
class Change:
    items: tuple[str, ...]
    change: str
    count: int
    support: float
    lift: float | None
    against_count: int
    against_support: float
    against_lift: float | None
    p_value: float
    link_p_value: float | None


@dataclass(frozen=True, slots=True)
class Suggestion:
    item: str
    antecedent: tuple[str, ...]  # empty for a best-seller
    source: str
    count: int
    confidence: float
    lift: float
    score: float


@dataclass(frozen=True, slots=True)
class Support:
    items: tuple[str, ...]
    baskets: int
    count: int
    support: float | None


@dataclass(frozen=True, slots=True)
class Period:
    since: str
    until: str
    baskets: int
    count: int
    support: float | None


class Answer(Generic[Row]):
    def __init__(self, row: Callable[..., Row], make_sheet: Callable[[], ResultTable]) -> None:
        self._row: Any = row
        self._make_sheet = make_sheet

    @cached_property
    def sheet(self) -> ResultTable:
        """For the command line and the report."""
        return self._make_sheet()

    @property
    def baskets(self) -> int:
        return int(self.sheet.header["baskets"])

    @property
    def notes(self) -> Sequence[str]:
        """What a reader must know so as not to misread it."""
        return self.sheet.setting.notes

    @property
    def names(self) -> Mapping[str, str]:
        """Of the products in it that have one."""
        return self.sheet.setting.names

    def __len__(self) -> int:
        return len(self.sheet)

    def __iter__(self) -> Iterator[Row]:
        keys = [field.name for field in fields(self._row)]
        return (self._row(*map(row.get, keys)) for row in self.sheet.rows())

    def __repr__(self) -> str:
        rows = [*map(repr, islice(self, _ROWS_SHOWN)), *["..."] * (len(self) > _ROWS_SHOWN)]
        return "\n  ".join([self.sheet.title, *rows, *self.notes])

    def to_json(self) -> str:
        """As `--format json` prints it."""
        return b"".join(json_text(self.sheet)).decode()

    def to_pandas(self) -> "pd.DataFrame":
        try:
            import pandas as pd
        except ImportError as error:
            raise FifgError("to_pandas needs pandas: pip install pandas") from error
        columns = self.sheet.named_columns()
        return pd.DataFrame(
            {key: some.tolist() if isinstance(some, ItemLists) else some for key, some in columns.items()}
        )


class Itemsets(Answer[Itemset]):
    def __init__(self, result: MiningResult, setting: ResultContext) -> None:
        super().__init__(Itemset, lambda: itemset_sheet(result, setting))
        self._result = result

    def __len__(self) -> int:
        return len(self._result)

    def to_list(self, *, ordered: bool = True) -> list[tuple[tuple[str, ...], int]]:
        """Each itemset with its count. This is the quickest form, most of all in no order."""
        result = self._result
        if result.query.measure is not Measure.EXACT:
            raise InputError("a fuzzy measure has no counts: iterate, or call to_pandas")
        if ordered or result.query.best:
            return to_lists(result.itemsets, result.labels)
        return to_lists(result.found, result.all_labels)

    def to_pandas(self) -> "pd.DataFrame":
        """With `support` and `itemsets` first, as mlxtend's `association_rules` takes them."""
        frame = super().to_pandas()
        frame.insert(0, "itemsets", frame["items"].astype(object).map(frozenset))
        frame.insert(0, "support", frame.pop("support"))
        return frame
