"""Failures that a user can act on. Each message is one line that names the cause."""


class FifgError(Exception):
    """A failure at run time."""

    exit_code = 1


class InputError(FifgError):
    """The caller's fault: a bad option, or input that cannot be read."""

    exit_code = 2


class NoStore(InputError):
    """There is none at the path, or a worker is only now creating it."""


class BudgetError(InputError):
    """A query whose answer is too large to list."""


class GranuleError(FifgError):
    """A granule that cannot be read, or that does not follow the last one of its source."""


class NewerGranule(FifgError):
    """A granule that only a later version can read. It is not a gap, since an upgrade recovers all of it."""


class NotAllowed(FifgError):
    """Kafka's access rules forbid it."""


class PassingFault(FifgError):
    """A failure that trying again, with new Kafka clients, may not meet."""


class UnexplainedFault(PassingFault):
    """A failure that does not say whether it will pass. A service tries again, but not for ever."""
