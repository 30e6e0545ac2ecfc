"""Reads JSON, and checks it against its JSON Schema."""

import json
import logging
from functools import partial
from posixpath import normpath
from typing import Any

import jsonschema_rs

from fifg_stream.records.decoders import JSON
from fifg_stream.records.rejects import NotABasket
from fifg_stream.registry.client import RegisteredSchema

_DEFAULT_DRAFT = "http://json-schema.org/draft-07/schema#"  # what Confluent takes a schema to be if it does not say
_MAX_REASON_CHARS = 200

log = logging.getLogger(__name__)


class JsonSchemaReader:
    """Reads the data of records that were written with one JSON Schema."""

    def __init__(self, schema: RegisteredSchema) -> None:
        try:
            self._validator = jsonschema_rs.validator_for(
                _load(schema.text),
                validate_formats=False,  # a format only describes, and validators disagree about what fits one
                retriever=partial(_find_reference, schema.references),  # the default would fetch any URL or file
                mask="the value",
            )
        except (ValueError, RecursionError, jsonschema_rs.ReferencingError) as error:
            cause = str(error).partition("\n")[0][:_MAX_REASON_CHARS]
            log.warning("A JSON Schema cannot be used, so its records are read without being checked: %s", cause)
            self._validator = jsonschema_rs.validator_for(True)

    def __call__(self, data: bytes) -> Any:
        """Return the value that the data holds."""
        value = JSON.decode(data)
        try:
            self._validator.validate(value)
        except jsonschema_rs.ValidationError as error:
            path = ".".join(map(str, error.instance_path))
            cause = f"at {path}, {error.message}" if path else error.message
            raise NotABasket(f"it does not fit its JSON Schema: {cause[:_MAX_REASON_CHARS]}") from None
        except ValueError:
            raise NotABasket("it does not fit its JSON Schema: it is not UTF-8, or is nested too deeply") from None
        return value


def _load(text: str) -> Any:
    schema = json.loads(text)
    return {"$schema": _DEFAULT_DRAFT} | schema if isinstance(schema, dict) else schema


def _find_reference(references: dict[str, str], uri: str) -> Any:
    """Return the registered reference that a `$ref` means. Its name may be relative, but `uri` never is."""
    for name in sorted(references, key=len, reverse=True):
        if uri == name.removesuffix("#") or uri.endswith(normpath(f"/{name.removesuffix('#')}")):
            return _load(references[name])
    raise LookupError("it is not among the schema's references in the registry")
