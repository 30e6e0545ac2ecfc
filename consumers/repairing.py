"""Finishing the transactions that Kafka has left hanging, with no outcome ever guessed."""

import time
from collections.abc import Iterator

from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.topics import Topics
from fifg_stream.broker.unfinished import Unfinished, Verdict, find_unfinished, write_marker
from fifg_stream.errors import FifgError

_LEFT_OPEN = {
    Verdict.UNPROVEN: (
        "Kafka no longer shows that it committed. `fifg repair --abort` aborts it, and a worker then reports any "
        "baskets that it held as a gap, which can be filled"
    ),
    Verdict.RUNNING: "Kafka has yet to end it, so try again in a minute",
    Verdict.FOREIGN: "it is not known to be a granulator's. Its owner, or kafka-transactions.sh, must end it",
}


def repair(kafka: KafkaSettings, topics: Topics, *, abort: bool, dry_run: bool) -> Iterator[str]:
    """Finish each hanging transaction that may be, and yield a line about it. Raise FifgError if any is left open."""
    _wait_until_idle(kafka, topics)
    left: list[Unfinished] = []
    for one in find_unfinished(kafka, topics.admin):
        commit = one.verdict is Verdict.COMMITTED
        if not (commit or (abort and one.verdict is Verdict.UNPROVEN)):
            left.append(one)
        elif dry_run:
            yield f"Would {'commit' if commit else 'abort'} {one}."
        else:
            write_marker(kafka, one, commit=commit)
            yield f"{'Committed' if commit else 'Aborted'} {one}."
    if left:
        raise FifgError("; ".join(f"{one} is still open: {_LEFT_OPEN[one.verdict]}" for one in left))


def _wait_until_idle(kafka: KafkaSettings, topics: Topics) -> None:
    deadline_s = time.monotonic() + kafka.timeouts.leaving_s
    while topics.group.members():
        if time.monotonic() > deadline_s:
            raise FifgError(f"a granulator of group {kafka.group} is running. Stop them all, and try again")
        time.sleep(0.2)
