"""Learn what sells together: streaming granulation and exact frequent itemsets, after the FI-GF paper.

>>> import fifg_stream as fifg
>>> fifg.mine([["tea", "jam"], ["tea"]], min_support="60%").to_list()
[(('tea',), 2)]

In the repository, the subpackages `consumers` and `producers` are folders beside this one.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fifg_stream.errors import BudgetError, FifgError, InputError

if TYPE_CHECKING:
    from fifg_stream.api import (
        Answer,
        Change,
        Granulator,
        Itemset,
        Itemsets,
        Period,
        Rule,
        Sales,
        Suggestion,
        Support,
        load,
        mine,
        open,
    )

__all__ = [
    "Answer",
    "BudgetError",
    "Change",
    "FifgError",
    "Granulator",
    "InputError",
    "Itemset",
    "Itemsets",
    "Period",
    "Rule",
    "Sales",
    "Suggestion",
    "Support",
    "load",
    "mine",
    "open",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Import the interface on first use. numpy and numba take most of a second, and `fifg --help` needs neither."""
        if name not in __all__:
            raise AttributeError(f"module 'fifg_stream' has no attribute {name!r}")
        return getattr(import_module("fifg_stream.api"), name)
