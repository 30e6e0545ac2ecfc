"""The Python interface, which is a thin way in to `questions/`. `fifg_stream` exports what is public."""

from fifg_stream.analysis.suggestions import Suggestion
from fifg_stream.api.answers import Answer, Itemsets
from fifg_stream.api.entry import Granulator, load, mine, open
from fifg_stream.api.sales import Sales
from fifg_stream.questions.compare import Change
from fifg_stream.questions.itemsets import Itemset
from fifg_stream.questions.rules import Rule
from fifg_stream.questions.support import Period, Support

__all__ = [
    "Answer",
    "Change",
    "Granulator",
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
