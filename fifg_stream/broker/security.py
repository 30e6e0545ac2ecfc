"""TLS and SASL settings, and those of the schema registry, from a file of `name=value` lines.

Any part of a line may be a secret, so no message here quotes one.
"""

import re
import ssl
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fifg_stream.errors import InputError
from fifg_stream.registry.settings import RegistrySettings

_MAX_FILE_BYTES = 1 << 20
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")

# librdkafka's name for each setting, and the other names that the Java client and kafka-python have for it.
_NAMES = {
    "security.protocol": ("security_protocol",),
    "sasl.mechanism": ("sasl.mechanisms", "sasl_mechanism"),
    "sasl.username": ("sasl_plain_username",),
    "sasl.password": ("sasl_plain_password",),
    "ssl.ca.location": ("ssl_cafile",),
    "ssl.certificate.location": ("ssl_certfile",),
    "ssl.key.location": ("ssl_keyfile",),
    "ssl.key.password": ("ssl_password",),
    "ssl.endpoint.identification.algorithm": (),
}
_REGISTRY = "schema.registry."
# Confluent's names for the registry's settings. Its clients take the first two with or without the prefix.
_REGISTRY_NAMES = {
    f"{_REGISTRY}basic.auth.user.info": ("basic.auth.user.info",),
    f"{_REGISTRY}basic.auth.credentials.source": ("basic.auth.credentials.source",),
    f"{_REGISTRY}url": (),
    **{_REGISTRY + name: () for name in _NAMES if name.startswith("ssl.")},
}
_SPELLINGS = {spelling: name for name, others in (_NAMES | _REGISTRY_NAMES).items() for spelling in (name, *others)}
_JAAS_FIELD = re.compile(r"""\b(username|password)\s*=\s*(["'])(.*?)\2(?=\s|;|$)""")


class _BadClientConfig(Exception):
    """The file cannot be used. The message says why, and `read_client_config` adds the file's path to it."""


class ClientConfig(NamedTuple):
    """What a --client-config file says."""

    kafka: dict[str, Any]  # as arguments for kafka-python's clients
    registry: RegistrySettings


def read_client_config(path: Path) -> ClientConfig:
    """Return the settings in a --client-config file. It may have only Kafka's, or only the registry's."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_FILE_BYTES)
        if len(text) == _MAX_FILE_BYTES:
            raise _BadClientConfig("it is over the limit of 1 MiB")
        settings = dict(_parse_settings(text))
        of_kafka = {name: value for name, value in settings.items() if name in _NAMES}
        is_only_registry = settings and not of_kafka
        arguments = {} if is_only_registry else _client_arguments(of_kafka, path.parent)
        return ClientConfig(arguments, _registry_settings(settings, path.parent))
    except OSError as error:  # without the path, in case the settings themselves were passed in its place
        raise InputError(f"cannot read the --client-config file: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"--client-config {path}: it is not UTF-8 text") from None
    except _BadClientConfig as cause:
        raise InputError(f"--client-config {path}: {cause}") from None


def _parse_settings(text: str) -> Iterator[tuple[str, str]]:
    """Yield each setting's name, as librdkafka spells it, and its value."""
    lines = enumerate(map(str.strip, text.split("\n")), start=1)
    for number, line in lines:
        if not line or line[0] in "#!":
            continue
        name, equals, value = map(str.strip, line.partition("="))
        if not equals:
            raise _BadClientConfig(f"line {number} is not name=value")
        if name == "sasl.jaas.config":
            while value.endswith("\\"):
                value = f"{value[:-1]} {next(lines, (0, ''))[1]}"
            if "\\" in value:
                raise _BadClientConfig(f"line {number} has a backslash escape: use sasl.username and sasl.password")
            yield from ((f"sasl.{field}", given) for field, _, given in _JAAS_FIELD.findall(value))
        elif name in _SPELLINGS:
            yield _SPELLINGS[name], value
        elif name.removeprefix(_REGISTRY).startswith(("ssl.truststore.", "ssl.keystore.")):
            raise _BadClientConfig(f"line {number} is for a Java key store: give PEM files, as in ssl.ca.location")
        else:
            raise _BadClientConfig(
                f"line {number} is not one of the settings taken: {', '.join(_NAMES)}, sasl.jaas.config, "
                f"basic.auth.user.info, basic.auth.credentials.source, {_REGISTRY}url, and {_REGISTRY}ssl.*"
            )


def _client_arguments(settings: dict[str, str], folder: Path) -> dict[str, Any]:
    """Check the settings, and return them as kafka-python's arguments. Their paths are relative to `folder`."""
    if list(settings) == ["ssl.ca.location"]:  # which is what Confluent's Python client calls the registry's
        raise _BadClientConfig(
            f"ssl.ca.location is for Kafka, and needs security.protocol. The registry's is {_REGISTRY}ssl.ca.location"
        )
    protocol = _choice(settings, "security.protocol", _PROTOCOLS)
    for layer in ("ssl", "sasl"):  # otherwise a wrong protocol would silently turn a protection off
        if layer.upper() not in protocol and any(name.startswith(layer) for name in settings):
            raise _BadClientConfig(f"it has {layer} settings, which security.protocol={protocol} would not use")
    arguments: dict[str, Any] = {"security_protocol": protocol}
    if "SASL" in protocol:
        arguments["sasl_mechanism"] = _choice(settings, "sasl.mechanism", _MECHANISMS)
        for field in ("username", "password"):
            if not settings.get(f"sasl.{field}"):
                raise _BadClientConfig(f"security.protocol={protocol} needs sasl.{field}")
            arguments[f"sasl_plain_{field}"] = settings[f"sasl.{field}"]
    if "SSL" in protocol:
        arguments["ssl_context"] = _tls_context(settings, folder)
    return arguments


def _registry_settings(settings: dict[str, str], folder: Path) -> RegistrySettings:
    """Check the registry's settings, and return them. Their paths are relative to `folder`."""
    user_info = settings.get(f"{_REGISTRY}basic.auth.user.info")
    sources = ("USER_INFO", "URL", "SASL_INHERIT")
    if _choice(settings, f"{_REGISTRY}basic.auth.credentials.source", sources, "USER_INFO") == "SASL_INHERIT":
        if "sasl.password" not in settings:
            raise _BadClientConfig("basic.auth.credentials.source=SASL_INHERIT needs sasl.username and sasl.password")
        user_info = f"{settings['sasl.username']}:{settings['sasl.password']}"
    if user_info and ":" not in user_info:
        raise _BadClientConfig("basic.auth.user.info must be USER:PASSWORD")
    has_tls = any(name.startswith(f"{_REGISTRY}ssl.") for name in settings)
    tls = _tls_context(settings, folder, _REGISTRY) if has_tls else None
    return RegistrySettings(settings.get(f"{_REGISTRY}url") or None, user_info, tls)


def _choice(settings: dict[str, str], name: str, choices: Sequence[str], default: str = "") -> str:
    """Return a setting's value in capitals, after checking that it is one of the `choices`."""
    value = settings.get(name, default).upper()
    if value not in choices:
        raise _BadClientConfig(f"{name} must be one of {', '.join(filter(None, choices))}, with no quotes")
    return value


def _tls_context(settings: dict[str, str], folder: Path, prefix: str = "") -> ssl.SSLContext:
    """Return the TLS context of the settings whose names have `prefix`.

    If kafka-python built it, a bad file would look like a broker that does not answer.
    """
    authority, certificate, key = (
        folder / settings[prefix + name] if settings.get(prefix + name) else None
        for name in ("ssl.ca.location", "ssl.certificate.location", "ssl.key.location")
    )
    if key and not certificate:
        raise _BadClientConfig(f"{prefix}ssl.key.location needs {prefix}ssl.certificate.location")
    loading = "ssl.ca.location"
    try:
        context = ssl.create_default_context(cafile=authority)
        if certificate:
            loading = "ssl.certificate.location with its key and ssl.key.password"
            password = settings.get(f"{prefix}ssl.key.password", "")  # None would prompt
            context.load_cert_chain(certificate, key, password)
    except (OSError, ValueError) as error:
        cause = None if isinstance(error, ssl.SSLError) else getattr(error, "strerror", None)
        raise _BadClientConfig(f"cannot load {prefix}{loading}: {cause or 'not PEM, or they do not match'}") from None
    algorithm = _choice(settings, f"{prefix}ssl.endpoint.identification.algorithm", ("HTTPS", "NONE", ""), "HTTPS")
    context.check_hostname = algorithm == "HTTPS"
    return context
