"""What the Python interface returns: typed rows, which can also be had as a frame, as JSON or as a workbook."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from datetime import UTC, tzinfo
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fifg_stream.errors import FifgError, InputError
from fifg_stream.mining.query import Measure
from fifg_stream.output.json_text import table_json
from fifg_stream.output.result_table import ItemLists, ResultTable
from fifg_stream.questions.itemsets import FoundItemsets, Itemset
from fifg_stream.readers.lists import to_lists

if TYPE_CHECKING:
    import pandas as pd

_ROWS_SHOWN = 5


class Answer[Row]:
    """The answer to a question. Iterate over it to get its rows."""

    def __init__(self, row_class: Callable[..., Row], table: ResultTable | FoundItemsets, zone: tzinfo) -> None:
        self._row_class: Any = row_class
        self._found = table
        self._zone = zone

    @property
    def _table(self) -> ResultTable:
        return self._found.table if isinstance(self._found, FoundItemsets) else self._found

    @property
    def baskets(self) -> int:
        """The number of baskets that the answer is from."""
        return int(self._table.header["baskets"])

    @property
    def notes(self) -> Sequence[str]:
        """Sentences that a reader needs so as not to misread the answer."""
        return self._table.context.notes

    @property
    def names(self) -> Mapping[str, str]:
        """The name of each product in the answer that has one, by its label."""
        return self._table.context.names

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Iterator[Row]:
        keys = [field.name for field in fields(self._row_class)]
        return (self._row_class(*map(row.get, keys)) for row in self._table.rows())

    def __repr__(self) -> str:
        more = ["..."] if len(self) > _ROWS_SHOWN else []
        return "\n  ".join([self._table.title, *map(repr, islice(self, _ROWS_SHOWN)), *more, *self.notes])

    def to_json(self) -> str:
        """Return the answer as `--format json` prints it."""
        return b"".join(table_json(self._table)).decode()

    def to_excel(self, path: str | os.PathLike[str]) -> None:
        """Write the answer as the workbook that `--format xlsx` writes, with times in the selection's zone."""
        from fifg_stream.output.workbook import write_workbook  # only this needs xlsxwriter, which is slow to load

        write_workbook(Path(path), {None: self._table}, self._zone)

    def to_pandas(self) -> pd.DataFrame:
        """Return the rows as a pandas frame, in which a list of items is a tuple."""
        try:
            import pandas as pd
        except ImportError as error:
            raise FifgError("to_pandas needs pandas: pip install pandas") from error
        columns = self._table.named_columns().items()
        return pd.DataFrame({key: cells.tolist() if isinstance(cells, ItemLists) else cells for key, cells in columns})


class Itemsets(Answer[Itemset]):
    """The answer to `mine` or `Sales.itemsets`."""

    def __init__(self, found: FoundItemsets, zone: tzinfo = UTC) -> None:
        super().__init__(Itemset, found, zone)
        self._result = found.result

    def __len__(self) -> int:
        return len(self._result)

    def to_list(self, *, ordered: bool = True) -> list[tuple[tuple[str, ...], int]]:
        """Return each itemset with its count. This is the quickest form, and quicker still if not `ordered`."""
        result = self._result
        if result.query.measure is not Measure.EXACT:
            raise InputError("a fuzzy measure has no counts: iterate, or call to_pandas")
        if ordered or result.query.top_k:
            return to_lists(result.itemsets, result.labels)
        return to_lists(result.found, result.all_labels)

    def to_pandas(self) -> pd.DataFrame:
        """Return the rows as a frame that begins with `support` and `itemsets`, as mlxtend's functions take it."""
        frame = super().to_pandas()
        frame.insert(0, "itemsets", frame["items"].astype(object).map(frozenset))
        frame.insert(0, "support", frame.pop("support"))
        return frame
