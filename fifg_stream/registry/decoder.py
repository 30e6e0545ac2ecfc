"""The decoder for Confluent's framing, which is byte 0, the schema's id in four bytes, and then the data."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from fifg_stream.errors import FifgError
from fifg_stream.records.decoders import JSON
from fifg_stream.records.rejects import NotABasket
from fifg_stream.registry.avro import AvroReader
from fifg_stream.registry.client import MAX_SCHEMA_ID, RegisteredSchema, RegistryClient, UnusableSchema
from fifg_stream.registry.json_schema import JsonSchemaReader
from fifg_stream.registry.protobuf import ProtobufReader

DataReader = Callable[[bytes], Any]  # turns what follows the schema's id into Python values, or raises `NotABasket`

HEADER_BYTES = 5
MAX_CACHED_SCHEMAS = 1000
MAX_UNKNOWN_IDS = 50  # the most that the registry is asked about in vain for one batch

_READERS: dict[str, Callable[[RegisteredSchema], DataReader]] = {
    "AVRO": AvroReader,
    "PROTOBUF": ProtobufReader,
    "JSON": JsonSchemaReader,
}


class RegistryDecoder:
    """Reads each record with the schema that it was written with.

    Its methods raise `RegistryDown` if they need a schema and cannot get it for now. Only what is wrong with a record
    itself is `NotABasket`.
    """

    first_bytes = (0,)

    def __init__(self, client: RegistryClient) -> None:
        self._client = client
        self._reader = lru_cache(MAX_CACHED_SCHEMAS)(self._fetch_reader)
        self._unknown_ids: set[int] = set()

    def start_batch(self, values: Iterable[bytes | None]) -> None:
        """Fetch the schemas that a batch needs, so that an outage is met before any of its records has been counted.

        That an id is unknown is remembered only until the next batch, because a new schema may then have that id. The
        commonest and lowest ids are fetched first, since those of junk records are scattered and mostly high.
        """
        self._unknown_ids.clear()
        counts = Counter([value[:HEADER_BYTES] for value in values if value and value[0] == 0])
        for header in sorted(counts, key=lambda header: (-counts[header], header)):
            with suppress(NotABasket):
                self._reader(header)

    def decode(self, value: bytes) -> Any:
        """Return a record as dicts, lists and scalars."""
        return self._reader(value[:HEADER_BYTES])(value[HEADER_BYTES:])

    def from_msgpack(self, entry: bytes) -> bytes:
        """Return the entry as JSON, since a part of a record has no schema of its own."""
        return JSON.from_msgpack(entry)

    def _fetch_reader(self, header: bytes) -> DataReader:
        """Return the reader for the schema that a record's first bytes name."""
        if len(header) < HEADER_BYTES:
            raise NotABasket("it starts with byte 0, but is too short to hold a schema id")
        schema_id = int.from_bytes(header)
        if 0 < schema_id <= MAX_SCHEMA_ID and schema_id not in self._unknown_ids:
            if len(self._unknown_ids) >= MAX_UNKNOWN_IDS:
                raise NotABasket(f"schema id {schema_id} was not looked up, as it came in a flood of unknown ids")
            try:
                if schema := self._client.schema(schema_id):
                    return _reader_of(schema)
            except UnusableSchema as cause:  # the records are not at fault, and may be the whole feed
                raise FifgError(f"no record can be read with schema {schema_id} of the registry: {cause}") from None
            self._unknown_ids.add(schema_id)
        raise NotABasket(f"schema id {schema_id} is not in the registry")


def _reader_of(schema: RegisteredSchema) -> DataReader:
    if schema.kind not in _READERS:
        raise UnusableSchema(f"its type is {schema.kind}, and only {', '.join(_READERS)} can be read")
    return _READERS[schema.kind](schema)
