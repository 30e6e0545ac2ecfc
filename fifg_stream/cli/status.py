"""`fifg status`: what a store holds, and how far behind each stage is."""

import json
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.cli.groups import option
from fifg_stream.cli.kafka_options import KafkaGroup
from fifg_stream.cli.options import DEFAULT_STORE, StoreOption, SummaryFormatOption
from fifg_stream.cli.terminal import TABLE_ROWS, json_fields, print_table
from fifg_stream.errors import FifgError, NoStore
from fifg_stream.model.source import describe
from fifg_stream.model.times import iso_time
from fifg_stream.options.declaration import parse_duration_s
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.pruning import Pruned
from fifg_stream.store.sqlite.summary import GapRow, StorePosition, Summary, store_position, summarise
from fifg_stream.text import counted, printable

if TYPE_CHECKING:
    from fifg_stream.consumers.lag import LagReport

_CLEAR_SCREEN = "\x1b[H\x1b[2J"
_LOCAL_CONNECT_S = 0.5


@dataclass(frozen=True)
class _Findings:
    """What `fifg status` found in the store and on Kafka."""

    store: Path
    summary: Summary | None
    lag: LagReport | None = None
    lag_unknown: str | None = None  # why there is no lag to show

    @property
    def result_age_s(self) -> float | None:
        mined_ms = self.summary and self.summary.last_result_ms
        return round(time.time() - mined_ms / 1000, 3) if mined_ms else None


def status(
    kafka: KafkaGroup,
    store: StoreOption = DEFAULT_STORE,
    output: SummaryFormatOption = "table",
    watch: Annotated[bool, option("--watch", "Show it again and again, until Ctrl-C.")] = False,
    interval: Annotated[str, option("--interval", "The pause under --watch.", metavar="TIME")] = "2s",
) -> None:
    """Show what a store holds, its gaps, its last result, and how far behind each stage is."""
    interval_s = parse_duration_s(interval, "--interval")
    show = _print_json if output == "json" else _print_tables
    found = _look(kafka, store)
    if not watch:
        if found.summary is None and found.lag is None:
            raise NoStore(f"no store at {store}, and {found.lag_unknown}")
        show(found)
        return
    with suppress(KeyboardInterrupt):
        while True:
            if output == "table":
                print(_CLEAR_SCREEN if sys.stdout.isatty() else "", time.strftime("%Y-%m-%dT%H:%M:%S%z"), sep="")
            show(found)
            sys.stdout.flush()
            time.sleep(interval_s)
            found = _look(kafka, store)


def _look(kafka: KafkaSettings, store: Path) -> _Findings:
    """Return the status of a store, with the lag if Kafka is to be asked.

    Kafka is asked if an option names it, or if the store has followed the topic that the defaults name.
    """
    try:
        with open_store(store) as db:
            found, reached = _Findings(store, summarise(db)), store_position(db)
    except NoStore:
        if kafka.is_default:
            raise
        return _with_lag(_Findings(store, None), kafka, None)
    if not kafka.is_default:
        return _with_lag(found, kafka, reached)
    if any(cursor.topic == kafka.granule_topic for cursor in reached.cursors):
        impatient = replace(kafka.timeouts, connect_s=min(kafka.timeouts.connect_s, _LOCAL_CONNECT_S))
        return _with_lag(found, replace(kafka, timeouts=impatient), reached)
    return replace(found, lag_unknown="give --bootstrap-servers and --topic") if reached.cursors else found


def _with_lag(found: _Findings, kafka: KafkaSettings, reached: StorePosition | None) -> _Findings:
    from fifg_stream.consumers.lag import measure_lag

    try:
        return replace(found, lag=measure_lag(kafka, reached))
    except FifgError as error:  # an outage is part of the status
        return replace(found, lag_unknown=str(error))


def _print_json(found: _Findings) -> None:
    fields: dict[str, Any] = {"store": None}
    if found.summary:
        fields = {
            "store": str(found.store),
            **asdict(found.summary, dict_factory=json_fields),
            "last_result_age_s": found.result_age_s,
        }
    print(json.dumps(fields | {"lag": found.lag and asdict(found.lag), "lag_unknown": found.lag_unknown}))


def _print_tables(found: _Findings) -> None:
    summary, lag = found.summary, found.lag
    lines = _store_lines(found, summary) if summary else {"store": f"none at {found.store}"}
    if lag:
        lines["granulators"] = f"{lag.granulators} in {lag.group}, {counted(lag.granulator_lag, 'record')} behind"
        if lag.worker_lag is not None:
            lines["worker"] = f"{counted(lag.worker_lag, 'record')} behind on the granule topic"
    elif found.lag_unknown:
        lines["lag"] = f"unknown: {found.lag_unknown}"
    for name, text in lines.items():
        if text:
            print(f"{name:<13}{printable(text)}")
    if lag:
        for problem in lag.problems:
            print(f"{'PROBLEM':<13}{printable(problem)}")
        for note in lag.notes:
            print(f"{'NOTE':<13}{printable(note)}")
        _print_partitions(lag)
    if summary:
        _print_sources(summary)


def _store_lines(found: _Findings, summary: Summary) -> dict[str, str | None]:
    """Return the lines about a store by their headings. A line that is None is left out."""
    pruned, failed, stopped, age_s = summary.pruned, summary.failed_round, summary.stopped, found.result_age_s
    return {
        "store": f"{found.store} ({summary.store_bytes / 1e6:,.1f} MB)",
        "baskets": f"{summary.baskets:,}",
        "items": f"{summary.items:,}",
        "granules": f"{summary.granules:,}",
        "closed by": ", ".join(f"{count:,} {reason}" for reason, count in summary.closed_by.items()),
        "fuzzy-only": counted(summary.fuzzy_only_granules, "granule") if summary.fuzzy_only_granules else None,
        **{name.replace("_", " "): f"{count:,}" for name, count in _tallies(summary).items() if count},
        "rejects": f"{summary.rejects:,}",
        "times": f"{iso_time(summary.oldest_ms)} to {iso_time(summary.newest_ms)}" if summary.oldest_ms else None,
        "pruned": _pruned_text(pruned) if pruned else None,
        "last result": "none" if age_s is None else f"{iso_time(summary.last_result_ms)} ({age_s:,.0f} s ago)",
        "last round": f"failed at {iso_time(failed.at_ms)}: {failed.cause}" if failed else None,
        "STOPPED": f"the worker, at {iso_time(stopped.at_ms)}: {stopped.cause}" if stopped else None,
    }


def _tallies(summary: Summary) -> dict[str, int]:
    return {name: getattr(summary, name) for name in ("duplicates", "replaced", "merged", "voided", "passed_over")}


def _pruned_text(pruned: Pruned) -> str:
    dropped = f"{counted(pruned.baskets, 'basket')} and {counted(pruned.rejects, 'reject')}"
    return f"{dropped}, from before {iso_time(pruned.before_ms)}"


def _print_partitions(lag: LagReport) -> None:
    names = [PartitionName(p.topic, p.partition) if len(lag.topics) > 1 else p.partition for p in lag.partitions]
    rows = [
        (name, p.first_offset, p.end_offset, p.granulated, p.granulator_lag, p.stored, p.worker_lag)
        for name, p in zip(names, lag.partitions, strict=True)
    ]
    print()
    print_table(
        ("partition", "first", "end", "granulated", "granulator lag", "stored", "worker lag"),
        [["-" if cell is None else str(cell) for cell in row] for row in rows],
        ">" * 7,
    )


def _print_sources(summary: Summary) -> None:
    if summary.sources:
        rows = [
            (s.name, describe(s.start), describe(s.end), f"{s.granules:,}", f"{s.baskets:,}") for s in summary.sources
        ]
        print()
        print_table(("source", "from", "to", "granules", "baskets"), rows, "<>>>>")
    if summary.gaps:
        print()
        print_table(("gap in", "from", "to", "accepted", "why"), list(map(_gap, summary.gaps[-TABLE_ROWS:])), "<>><<")
        if len(summary.gaps) > TABLE_ROWS:
            print(f"... and {len(summary.gaps) - TABLE_ROWS:,} earlier; --format json lists them all")
    if size := summary.suggested_granule_size:
        print(f"\nMost recent granules closed on age. With --granule-size {size} the Col rule would decide.")


def _gap(gap: GapRow) -> tuple[str, ...]:
    end = "?" if gap.end is None else describe(gap.end)
    return gap.source, describe(gap.start), end, iso_time(gap.accepted_ms) or "-", gap.cause
