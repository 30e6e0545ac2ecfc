"""How commands share their options, and how the declarations in `options/` become Typer's.

A command's parameter that is marked with an `OptionGroup` or `Declared` stands for several options. Typer sees those
options, and the command gets the one value that is built from them.
"""

import inspect
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from fifg_stream.errors import InputError
from fifg_stream.options.declaration import flag_of, given_in, options_in


def option(flag: str, help_text: str, panel: str | None = None, **more: Any) -> Any:
    """Return a Typer option that can also be set in the environment, as FIFG_TOP for `--top`."""
    variable = "FIFG_" + flag.removeprefix("--").replace("-", "_").upper()
    return typer.Option(flag, help=help_text, envvar=variable, show_envvar=False, rich_help_panel=panel, **more)


@dataclass(frozen=True)
class OptionGroup:
    """A group of options that only the command line has. They are the parameters of `build`."""

    build: Callable[..., Any]

    def parameters(self) -> dict[str, inspect.Parameter]:
        """Return the group's options by name, with any group among them replaced by its own options."""
        options: dict[str, inspect.Parameter] = {}
        for name, parameter in inspect.signature(self.build).parameters.items():
            group = _group_of(parameter)
            options |= group.parameters() if group else {name: parameter}
        return options

    def value(self, given: Mapping[str, Any]) -> Any:
        """Call `build` with the values of its options, and return its result."""
        arguments = {}
        for name, parameter in inspect.signature(self.build).parameters.items():
            group = _group_of(parameter)
            arguments[name] = group.value(given) if group else given[name]
        return self.build(**arguments)


@dataclass(frozen=True)
class Declared:
    """A group of options that is declared in `options/`. `build` is given a dictionary of their values."""

    declaration: type
    build: Callable[[Mapping[str, Any]], Any] = dict

    def parameters(self) -> dict[str, inspect.Parameter]:
        """Return the declared options by name, as parameters that Typer understands."""
        parameters = {}
        for name, declared in options_in(self.declaration).items():
            for_typer = option(
                flag_of(name), declared.help, declared.panel, metavar=declared.metavar, min=declared.least
            )
            default = None if declared.default == () else declared.default
            annotation = Annotated[declared.kind | None, for_typer]  # type: ignore[name-defined]
            parameters[name] = inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
            )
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

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters.values()]
    call.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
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


def _group_of(parameter: inspect.Parameter) -> OptionGroup | Declared | None:
    marks = getattr(parameter.annotation, "__metadata__", ())
    return next((mark for mark in marks if isinstance(mark, OptionGroup | Declared)), None)
