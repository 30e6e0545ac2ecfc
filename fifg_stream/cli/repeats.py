"""Refuses an option that takes one value and is given twice. Typer would keep the last value and say nothing."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption

from fifg_stream.errors import InputError


class SingleValueCommand(TyperCommand):
    """A command in which only flags and options that take lists may be repeated."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))  # the parser empties the list that it is given
        for parameter, times in Counter(given).items():
            if times > 1 and isinstance(parameter, TyperOption) and not (parameter.multiple or parameter.is_flag):
                raise InputError(f"{parameter.opts[0]} takes one value, but was given {times} times: give it once")
        return super().parse_args(ctx, args)
