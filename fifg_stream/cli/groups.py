"""How commands share their options, and how the declarations in `options/` become Typer's.

A command's parameter that is marked with an `OptionGroup` or `Declared` stands for several options. Typer sees those
options, and the command gets the one value that is built from them.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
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

    def _members(self) -> dict[str, Parameter | OptionGroup | Declared]:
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
