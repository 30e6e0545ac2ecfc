"""Options that are declared once and shared by the commands that take them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

import typer


def option(name: str, text: str, panel: str | None = None, **more: Any) -> Any:
    """An option that can also be set by FIFG_ plus its name."""
    variable = "FIFG_" + name.removeprefix("--").replace("-", "_").upper()
    return typer.Option(name, help=text, envvar=variable, show_envvar=False, rich_help_panel=panel, **more)


@dataclass(frozen=True)
class OptionGroup:
    """Marks a command's parameter as built by a function, whose own parameters are the options."""

    build: Callable[..., Any]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it: each group's options in place of the group. Groups may share an option."""
    parameters = _options(command)

    @wraps(command)
    def call(**given: Any) -> None:
        _built(command, given)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters.values()]
    call.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    call.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return call


def _options(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    options: dict[str, inspect.Parameter] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        options |= _options(group.build) if (group := _group(parameter)) else {name: parameter}
    return options


def _built(function: Callable[..., Any], given: dict[str, Any]) -> Any:
    parameters = inspect.signature(function).parameters
    return function(
        **{name: _built(group.build, given) if (group := _group(p)) else given[name] for name, p in parameters.items()}
    )


def _group(parameter: inspect.Parameter) -> OptionGroup | None:
    return next(
        (mark for mark in getattr(parameter.annotation, "__metadata__", ()) if isinstance(mark, OptionGroup)), None
    )
