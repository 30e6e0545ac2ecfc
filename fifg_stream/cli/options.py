"""The options that several commands take, and how the declarations in `options/` become Typer's.

A command's parameter that is marked with an `OptionGroup` or `Declared` stands for several options. Typer sees those
options, and the command gets the one value that is built from them.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand, TyperOption

from fifg_stream.broker.settings import DEFAULT_SERVERS, DEFAULT_TOPIC, KafkaSettings, Timeouts
from fifg_stream.errors import InputError
from fifg_stream.granulation.settings import DEFAULT_MAX_AGE_S, GranuleSettings
from fifg_stream.mining.query import Measure
from fifg_stream.model.columns import SEGMENT
from fifg_stream.options.declaration import flag_of, given_in, options_in, parse_duration_s
from fifg_stream.options.loading import GranuleOptions, ReadOptions, granule_settings_of, read_settings_of
from fifg_stream.options.mining import ItemsetOptions, RuleFilterOptions, query_of, rule_query_of
from fifg_stream.options.selection import SelectionOptions, SelectionRequest, selection_request_of
from fifg_stream.readers.settings import ReadSettings

DEFAULT_STORE = Path("fifg.db")
Given = Mapping[str, Any]  # the values of some declared options, as a question takes them
Format = Literal["table", "json", "csv", "fimi"]


def option(flag: str, help_text: str, panel: str | None = None, **more: Any) -> Any:
    """Return a Typer option that can also be set in the environment, as FIFG_TOP for `--top`."""
    variable = "FIFG_" + flag.removeprefix("--").replace("-", "_").upper()
    return typer.Option(flag, help=help_text, envvar=variable, show_envvar=False, rich_help_panel=panel, **more)


@dataclass(frozen=True)
class OptionGroup:
    """A group of options that only the command line has. They are the parameters of `build`."""

    build: Callable[..., Any]

    def parameters(self) -> dict[str, Parameter]:
        """Return the group's options by name, with any group among them replaced by its own options."""
        options: dict[str, Parameter] = {}
        for name, member in self._members().items():
            options |= {name: member} if isinstance(member, Parameter) else member.parameters()
        return options

    def value(self, given: Mapping[str, Any]) -> Any:
        """Call `build` with the values of its options, and return its result."""
        arguments = {
            name: given[name] if isinstance(member, Parameter) else member.value(given)
            for name, member in self._members().items()
        }
        return self.build(**arguments)

    def _members(self) -> "dict[str, Parameter | OptionGroup | Declared]":
        """Return each parameter of `build` by name, or the group that it stands for."""
        return {name: _group_of(parameter) or parameter for name, parameter in signature(self.build).parameters.items()}


@dataclass(frozen=True)
class Declared:
    """A group of options that is declared in `options/`. `build` is given a dictionary of their values."""

    declaration: type
    build: Callable[[Mapping[str, Any]], Any] = dict

    def parameters(self) -> dict[str, Parameter]:
        """Return the declared options by name, as parameters that Typer understands."""
        parameters = {}
        for name, declared in options_in(self.declaration).items():
            for_typer = option(
                flag_of(name), declared.help, declared.panel, metavar=declared.metavar, min=declared.least
            )
            default = None if declared.default == () else declared.default
            annotation = Annotated[declared.kind | None, for_typer]  # type: ignore[name-defined]
            parameters[name] = Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        return parameters

    def value(self, given: Mapping[str, Any]) -> Any:
        """Call `build` with the values of the declared options, and return its result."""
        return self.build(given_in(given, self.declaration))


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Return a command as Typer must see it, with each group replaced by its options. Groups may share an option."""
    group = OptionGroup(command)
    parameters = group.parameters()

    @wraps(command)
    def call(**given: Any) -> None:
        group.value(given)

    call.__signature__ = Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters.values()]
    )
    call.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return call


class SingleValueCommand(TyperCommand):
    """A command in which only flags and list options may be repeated. Typer would silently keep the last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse the arguments as Typer does, but raise `InputError` for a repeated option that takes one value."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))  # the parser empties the list that it is given
        for parameter, times in Counter(given).items():
            if times > 1 and isinstance(parameter, TyperOption) and not (parameter.multiple or parameter.is_flag):
                raise InputError(f"{parameter.opts[0]} takes one value, but was given {times} times: give it once")
        return super().parse_args(ctx, args)


def _group_of(parameter: Parameter) -> OptionGroup | Declared | None:
    marks = getattr(parameter.annotation, "__metadata__", ())
    return next((mark for mark in marks if isinstance(mark, OptionGroup | Declared)), None)


@dataclass(frozen=True)
class Selecting:
    """Which baskets a command is about, and the basket column whose groups each get an answer, if any."""

    request: SelectionRequest
    by: str | None


def checked(declaration: type, check: Callable[[Given], object]) -> Declared:
    """Return a group whose values are passed on as given. They are checked first, before any slow work starts."""

    def build(given: Given) -> Given:
        check(given)
        return given

    return Declared(declaration, build)


def catalogue_names(path: Path | None, reading: ReadSettings | None = None) -> dict[str, str]:
    """Return the product names in the file that `--catalogue` gives, by label."""
    if path is None:
        return {}
    from fifg_stream.readers.catalogue import read_catalogue

    return read_catalogue(path, reading or ReadSettings())


def _selecting(
    request: Annotated[SelectionRequest, Declared(SelectionOptions, selection_request_of)],
    by_segment: Annotated[bool, option("--by-segment", "An answer for each segment.", "Selection")] = False,
) -> Selecting:
    return Selecting(request, SEGMENT if by_segment else None)


def _granule_settings(
    settings: Annotated[GranuleSettings, Declared(GranuleOptions, granule_settings_of)],
    max_age: Annotated[
        str, option("--max-age", "Close a live feed's granule after this long.", "Granules", metavar="TIME")
    ] = f"{DEFAULT_MAX_AGE_S:g}s",
) -> GranuleSettings:
    return replace(settings, max_age_s=parse_duration_s(max_age, "--max-age"))


def _only_exact(measure: Annotated[Measure, option("--measure", "", hidden=True)] = Measure.EXACT) -> None:
    """Refuse a fuzzy measure, which FIFG_MEASURE could otherwise set with no effect and no word."""
    if measure is not Measure.EXACT:
        raise InputError(f"this command needs the exact measure, not --measure {measure}")


ItemsetGroup = Annotated[Given, checked(ItemsetOptions, query_of)]
RuleFilterGroup = Annotated[Given, checked(RuleFilterOptions, rule_query_of)]
OnlyExactGroup = Annotated[None, OptionGroup(_only_exact)]
SelectionGroup = Annotated[Selecting, OptionGroup(_selecting)]
GranuleGroup = Annotated[GranuleSettings, OptionGroup(_granule_settings)]
ReadGroup = Annotated[ReadSettings, Declared(ReadOptions, read_settings_of)]

FILES = typer.Argument(help="FIMI, JSON Lines, CSV, TSV or Parquet; - is standard input.", metavar="FILE")
CatalogueOption = Annotated[
    Path | None, option("--catalogue", "A table of product ids and names, to show beside the ids.", metavar="FILE")
]
StoreOption = Annotated[Path, option("--store", "The granule store.")]
KeepOption = Annotated[Path | None, option("--store", "Keep the granules in this store, and mine all that it holds.")]
FormatOption = Annotated[Format, option("--format", "A table shows the first rows; the others list them all.")]
ListFormatOption = Annotated[
    Literal["table", "json", "csv"], option("--format", "A table shows some rows; the others list them all.")
]
SummaryFormatOption = Annotated[Literal["table", "json"], option("--format", "How to print it.")]
SeedOption = Annotated[int, option("--seed", "The seed of the synthetic feed.", min=0)]


_kafka = partial(option, panel="Kafka")
_timeout = partial(option, panel="Kafka timeouts", metavar="TIME")


def _timeouts(
    connect_timeout: Annotated[
        str, _timeout("--connect-timeout", "How long to wait for a broker to answer.")
    ] = f"{Timeouts.connect_s}s",
    request_timeout: Annotated[
        str, _timeout("--request-timeout", "How long to wait for one request.")
    ] = f"{Timeouts.request_s}s",
    session_timeout: Annotated[
        str, _timeout("--session-timeout", "How long a granulator that has died keeps its partitions.")
    ] = f"{Timeouts.session_s}s",
    transaction_timeout: Annotated[
        str, _timeout("--transaction-timeout", "How long a granulator's commit may take.")
    ] = f"{Timeouts.transaction_s}s",
    check_interval: Annotated[
        str, _timeout("--check-interval", "How often a service checks its topics and its health.")
    ] = f"{Timeouts.check_s}s",
) -> Timeouts:
    return Timeouts(
        connect_s=parse_duration_s(connect_timeout, "--connect-timeout"),
        request_s=parse_duration_s(request_timeout, "--request-timeout"),
        session_s=parse_duration_s(session_timeout, "--session-timeout"),
        transaction_s=parse_duration_s(transaction_timeout, "--transaction-timeout"),
        check_s=parse_duration_s(check_interval, "--check-interval"),
    )


def _kafka_settings(
    timeouts: Annotated[Timeouts, OptionGroup(_timeouts)],
    bootstrap_servers: Annotated[
        str | None,
        _kafka("--bootstrap-servers", f"Brokers, separated by commas. Default: {DEFAULT_SERVERS}", metavar="HOST:PORT"),
    ] = None,
    client_config: Annotated[
        Path | None, _kafka("--client-config", "TLS and SASL settings, as name=value lines.", metavar="FILE")
    ] = None,
    topic: Annotated[
        list[str] | None,
        _kafka("--topic", f"The transaction topic. Repeat it for more; TOPIC is the first. Default: {DEFAULT_TOPIC}"),
    ] = None,
    granule_topic: Annotated[str | None, _kafka("--granule-topic", "Default: TOPIC.granules")] = None,
    itemset_topic: Annotated[str | None, _kafka("--itemset-topic", "Default: TOPIC.itemsets")] = None,
    rejected_topic: Annotated[str | None, _kafka("--rejected-topic", "Default: TOPIC.rejected")] = None,
    name_topic: Annotated[str | None, _kafka("--name-topic", "Default: TOPIC.names")] = None,
    group: Annotated[str | None, _kafka("--group", "The granulators' group. Default: TOPIC.granulators")] = None,
) -> KafkaSettings:
    given = (bootstrap_servers, client_config, topic, granule_topic, itemset_topic, rejected_topic, name_topic, group)
    servers = DEFAULT_SERVERS if bootstrap_servers is None else bootstrap_servers
    topics = tuple(dict.fromkeys(topic or [DEFAULT_TOPIC]))
    first = topics[0]
    security = {}
    if client_config is not None:
        from fifg_stream.broker.security import read_security

        security = read_security(client_config)
    return KafkaSettings(
        tuple(server.strip() for server in servers.split(",")),
        topics,
        granule_topic or f"{first}.granules",
        itemset_topic or f"{first}.itemsets",
        rejected_topic or f"{first}.rejected",
        (name_topic,) if name_topic else tuple(f"{name}.names" for name in topics),
        group or f"{first}.granulators",
        security,
        is_default=all(value is None for value in given),
        timeouts=timeouts,
    )


KafkaGroup = Annotated[KafkaSettings, OptionGroup(_kafka_settings)]
