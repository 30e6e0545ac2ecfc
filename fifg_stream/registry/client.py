"""Fetches schemas over Confluent's REST interface, and tells a registry that is down from one that is set up wrongly.

No message here quotes an answer's body or headers, because a server may echo the credentials in them.
"""

import base64
import json
import ssl
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException, IncompleteRead, responses
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from fifg_stream.errors import FifgError, TransientError
from fifg_stream.registry.settings import RegistrySettings

MAX_SCHEMA_ID = 2**31 - 1
_MAX_ANSWER_BYTES = 16 << 20
_MAX_REFERENCE_DEPTH = 100
_NOT_FOUND_CODES = (40401, 40402, 40403)  # the registry has no such subject, version or schema


class RegistryDown(TransientError):
    """The registry does not answer, or says that it cannot for now."""


class UnusableSchema(Exception):
    """The registry has a schema, but no record can be read with it. The only argument says why."""


class _Forbidden(FifgError):
    """The registry does not let this user see what was asked for."""


class _Reference(msgspec.Struct):
    name: str  # what the schema that refers to it calls it: a type's name, an import's path, or a URI
    subject: str
    version: int


class _SchemaResponse(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None  # left out for Avro
    references: list[_Reference] | None = None


class RegisteredSchema(NamedTuple):
    """A schema and all that it refers to."""

    kind: str  # AVRO, PROTOBUF or JSON
    text: str
    references: dict[str, str]  # each one's text by its name, and each after those that it refers to itself


class RegistryClient:
    """A client of one registry. It raises `RegistryDown` if asking again may help, and `FifgError` if it will not."""

    def __init__(self, settings: RegistrySettings, timeout_s: float) -> None:
        self._url = settings.url
        self._timeout_s = timeout_s
        self._headers = {"Accept": "application/vnd.schemaregistry.v1+json, application/json"}
        if settings.user_info:
            login = base64.b64encode(settings.user_info.encode(errors="surrogateescape")).decode()
            self._headers["Authorization"] = f"Basic {login}"
        # Unlike urllib's usual opener, this one follows no redirect, so credentials go only where they were meant to.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler())
        self._opener.add_handler(urllib.request.UnknownHandler())
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.HTTPSHandler(context=settings.tls))

    def check(self) -> None:
        """Ask for a schema that is not expected to exist, to find a wrong URL or wrong credentials early."""
        with suppress(_Forbidden):  # access rules may forbid this schema, and yet allow those of the feed
            self._get(f"schemas/ids/{MAX_SCHEMA_ID}")

    def schema(self, schema_id: int) -> RegisteredSchema | None:
        """Return a schema, or None if the registry has none with that id."""
        answer = self._get(f"schemas/ids/{schema_id}")
        if answer is None:
            return None
        references = dict(self._references(answer, set(), depth=0))
        return RegisteredSchema(answer.schema_type or "AVRO", answer.schema, references)

    def _references(self, answer: _SchemaResponse, seen: set[str], depth: int) -> Iterator[tuple[str, str]]:
        """Yield the name and text of each schema that an answer refers to, directly or not, unless it has been seen."""
        if depth > _MAX_REFERENCE_DEPTH:
            raise UnusableSchema(f"its references are more than {_MAX_REFERENCE_DEPTH} deep")
        for reference in answer.references or []:
            if reference.name in seen:
                continue
            seen.add(reference.name)
            found = self._get(f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}?deleted=true")
            if found is None:
                raise UnusableSchema(f"it refers to version {reference.version} of {reference.subject}, which is gone")
            yield from self._references(found, seen, depth + 1)
            yield reference.name, found.schema

    def _get(self, path: str) -> _SchemaResponse | None:
        """Return the schema at a path, or None if the registry says that there is none."""
        status, body = self._request(path)
        if status == HTTPStatus.OK:
            with suppress(ValueError, RecursionError):
                return msgspec.json.decode(body, type=_SchemaResponse)
        if status == HTTPStatus.NOT_FOUND and _error_code(body) in _NOT_FOUND_CODES:
            return None
        said = f"{status} {responses.get(status, '')}".rstrip()
        if status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
            raise RegistryDown(f"the schema registry at {self._url} answers {said}")
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            problem = "refused the credentials" if "Authorization" in self._headers else "needs credentials"
            kind = _Forbidden if status == HTTPStatus.FORBIDDEN else FifgError
            raise kind(
                f"the schema registry at {self._url} {problem} ({said}): check basic.auth.user.info in --client-config"
            )
        if 300 <= status < 400:
            raise FifgError(f"{self._url} redirects ({said}): give --schema-registry the URL that it leads to")
        raise self._not_a_registry(f"it answers /{path} with {said}, and not as a registry does")

    def _request(self, path: str) -> tuple[int, bytes]:
        """Return the status and the body of the answer to a GET request."""
        request = urllib.request.Request(f"{self._url}/{path}", headers=self._headers)
        try:
            with self._opener.open(request, timeout=self._timeout_s) as response:
                body = response.read(_MAX_ANSWER_BYTES)
                if response.length and len(body) < _MAX_ANSWER_BYTES:  # a read with a limit does not check this
                    raise IncompleteRead(body)
                return response.status, body
        except (OSError, HTTPException) as error:
            raise self._connection_error(error) from None

    def _connection_error(self, error: BaseException) -> FifgError:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError | ssl.SSLZeroReturnError):
            why = getattr(cause, "verify_message", None) or cause.reason
            return FifgError(
                f"TLS with the schema registry at {self._url} failed ({why}): check the URL, and "
                "schema.registry.ssl.ca.location in --client-config"
            )
        if isinstance(cause, TimeoutError):
            return RegistryDown(f"the schema registry at {self._url} does not answer within {self._timeout_s:g} s")
        if isinstance(cause, OSError | IncompleteRead):
            why = getattr(cause, "strerror", None) or "it closed the connection"
            return RegistryDown(f"the schema registry at {self._url} does not answer ({why})")
        return self._not_a_registry("its answer is not HTTP")

    def _not_a_registry(self, evidence: str) -> FifgError:
        return FifgError(f"{self._url} is not a schema registry: {evidence}. Check --schema-registry, with its path")


def _error_code(body: bytes) -> Any:
    """Return the registry's own code in an error's body, or None if it has none."""
    try:
        return json.loads(body)["error_code"]
    except ValueError, LookupError, TypeError, RecursionError:
        return None
