"""What a granulator does about a poll's records in a schema registry's framing, before it granulates any of them."""

import logging
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from fifg_stream.broker.group_member import PolledRecords
from fifg_stream.broker.record_batches import CompactedRange
from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.errors import FifgError, InputError
from fifg_stream.records.decoders import PLAIN_DECODERS, Decoders
from fifg_stream.records.reader import Record
from fifg_stream.registry.client import RegistryClient, RegistryDown
from fifg_stream.registry.settings import NO_REGISTRY

if TYPE_CHECKING:
    from fifg_stream.registry.decoder import RegistryDecoder

FRAMED_RUN = 20  # this many framed records in a row are a feed, and not strays

log = logging.getLogger(__name__)


class Decoding(NamedTuple):
    """The decoders of a granulator, and what must be done with each poll before they are used on it."""

    decoders: Decoders
    prepare: Callable[[PolledRecords], None] | None  # it may raise `RegistryDown`, and is then called again


def choose_decoding(kafka: KafkaSettings, url: str | None, *, reads_keys: bool) -> Decoding:
    """Return the decoding that --schema-registry asks for. Raise `FifgError` if the registry cannot be right."""
    url = url or kafka.registry.url
    if url is None:
        return Decoding(PLAIN_DECODERS, _FramedFeedCheck())
    if url == NO_REGISTRY:
        return Decoding(PLAIN_DECODERS, None)
    client = RegistryClient(kafka.registry.at(url), kafka.timeouts.connect_s)
    try:
        from fifg_stream.registry.decoder import RegistryDecoder
    except ImportError as error:
        raise InputError(
            f"--schema-registry needs more packages: pip install 'fifg-stream[registry]' ({error})"
        ) from None
    try:
        client.check()
    except RegistryDown as error:
        log.warning("%s; records that need it will wait", error)
    decoder = RegistryDecoder(client)
    return Decoding(Decoders(decoder), partial(_fetch_schemas, decoder, reads_keys))


def _fetch_schemas(decoder: RegistryDecoder, reads_keys: bool, polled: PolledRecords) -> None:
    records = [record for part in polled.values() for record in part if isinstance(record, Record)]
    keys = [record.key for record in records] if reads_keys else []
    decoder.start_batch([record.value for record in records] + keys)


class _FramedFeedCheck:
    """Stops a granulator that has no registry when its feed needs one.

    A reject is final, so a forgotten option would lose the whole feed. But a stray framed record is only rejected,
    because one bad producer must not stop the others.
    """

    def __init__(self) -> None:
        self._runs: dict[PartitionName, set[int]] = defaultdict(set)  # the offsets of the latest records, if framed

    def __call__(self, polled: PolledRecords) -> None:
        """Raise `FifgError` if all of a partition's records are framed, or its latest `FRAMED_RUN`."""
        for name, records in polled.items():
            framed = list(takewhile(_looks_framed, reversed(records[-FRAMED_RUN:])))
            run = self._runs[name]
            if len(framed) < len(records):
                run.clear()
            run.update(record.offset for record in framed)
            if len(run) >= FRAMED_RUN or 0 in run:
                raise FifgError(
                    f"the records of {name} are in a schema registry's framing: give --schema-registry URL to read "
                    f"them, or --schema-registry {NO_REGISTRY} to reject them"
                )


def _looks_framed(record: Record | CompactedRange) -> bool:
    """Return whether a record has byte 0 and then a likely schema id, which is above 0 and below 2 ** 24."""
    return record.value is not None and b"\0\0\0\0\1" <= record.value < b"\0\1" and len(record.value) >= 5
