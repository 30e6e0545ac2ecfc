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
class Group:
    """Marks a command's parameter as built by a function, whose own parameters are the options."""

    build: Callable[..., Any]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it: each group's options in place of the group."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for name, parameter in inspect.signature(command).parameters.items():
        marks = [mark for mark in getattr(parameter.annotation, "__metadata__", ()) if isinstance(mark, Group)]
        if marks:
            options = inspect.signature(marks[0].build).parameters
            groups[name] = (marks[0].build, options)
            parameters += options.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def call(**given: Any) -> None:
        built = {name: build(**{key: given.pop(key) for key in keys}) for name, (build, keys) in groups.items()}
        command(**given, **built)

    call.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call
