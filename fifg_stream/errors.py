"""Failures that a user can act on. Each message names the cause in one line."""

from collections.abc import Sequence


class FifgError(Exception):
    """The base class of all of this package's errors. By itself it means a failure at run time."""

    exit_code = 1


class InputError(FifgError):
    """The caller gave a bad option, or input that cannot be read."""

    exit_code = 2


class OptionsNeeded(InputError):
    """An input needs other options. The message ends with suggestions that worked on its first rows, one on a line."""

    def __init__(self, cause: str, suggestions: Sequence[str] = ()) -> None:
        super().__init__(cause, suggestions)
        self.cause = cause
        self.suggestions = suggestions

    def __str__(self) -> str:
        return "\n".join([self.cause, *self.suggestions])


class NoStore(InputError):
    """There is no store at the path, or a worker is only now creating it."""


class BasketsLeftOut(InputError):
    """The question needs the baskets themselves, and some granules hold only their fuzzy sets."""


class BudgetError(InputError):
    """The answer to a question is too large to list."""


class TooManyItemsets(BudgetError):
    """More itemsets qualify than the query allows."""


class SearchTooWide(BudgetError):
    """A search would have to hold too many itemsets on the way to those that were asked for."""


class TooManySubsets(BudgetError):
    """The itemsets have too many subsets for rules to be made of them."""


class TooManyRules(BudgetError):
    """There are more rules than the query allows."""


class GranuleError(FifgError):
    """A granule cannot be read, or does not follow the last one of its source."""


class NewerGranule(FifgError):
    """Only a later version can read a granule. This is not a gap, because an upgrade recovers all of it."""


class NotAllowed(FifgError):
    """Kafka's access rules forbid the request."""


class TransientError(FifgError):
    """A failure that may not happen again if the work is retried with new Kafka clients."""


class UnexplainedError(TransientError):
    """A failure that does not say whether it is transient. A service retries it, but only a limited number of times."""
