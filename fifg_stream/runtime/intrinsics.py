"""Processor operations that numba does not offer. LLVM builds them from whatever instructions the machine has.

Like kernels, they do not check their bounds.
"""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LINE_WORDS = 8  # a bitset is a whole number of lines
LINE_IDS = 16

_LINE = ir.VectorType(ir.IntType(64), LINE_WORDS)


def _lines(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _LINE.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def intersect(typing_context: Any, left: Any, a: Any, right: Any, b: Any, into: Any, c: Any, words: Any) -> Any:
    """AND the bitsets at `left[a]` and `right[b]` into the one at `into[c]`, and count its bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, second, out = (_lines(context, builder, signature.args[i], *arguments[i : i + 2]) for i in (0, 2, 4))
        ones = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_LINE, [_LINE]), "llvm.ctpop.v8i64")
        add_up = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_LINE.element, [_LINE]), "llvm.vector.reduce.add.v8i64"
        )
        total = cgutils.alloca_once_value(builder, ir.Constant(_LINE, None))
        with cgutils.for_range(builder, builder.udiv(arguments[6], _LINE.element(LINE_WORDS))) as line:
            both = builder.and_(*(builder.load(builder.gep(row, [line.index]), align=8) for row in (first, second)))
            builder.store(both, builder.gep(out, [line.index]), align=8)
            builder.store(builder.add(builder.load(total), builder.call(ones, [both])), total)
        return builder.call(add_up, [builder.load(total)])

    return types.int64(left, types.int64, right, types.int64, into, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def copy_line(typing_context: Any, source: Any, a: Any, into: Any, b: Any) -> Any:
    """Copy 64 bytes, which is LINE_IDS ids, from `source[a]` to `into[b]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        line, out = (_lines(context, builder, signature.args[i], *arguments[i : i + 2]) for i in (0, 2))
        builder.store(builder.load(line, align=1), out, align=1)

    return types.void(source, types.int64, into, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_lines(context, builder, signature.args[0], *arguments), ir.IntType(8).as_pointer())
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # to read, into every level, as data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), [address, *flags])

    return types.void(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def load_word(typing_context: Any, array: Any, index: Any) -> Any:
    """The eight bytes from `array[index]` on, the first as the lowest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_lines(context, builder, signature.args[0], *arguments), _LINE.element.as_pointer())
        word = builder.load(address, align=1)
        return word if sys.byteorder == "little" else builder.bswap(word)

    return types.uint64(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def take_flags(typing_context: Any, array: Any, index: Any) -> Any:
    """The 64 bytes from `array[index]` on as the bits of a word. The bytes are then 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(ir.IntType(8), 64)
        flags = builder.bitcast(_lines(context, builder, signature.args[0], *arguments), kind.as_pointer())
        are_set = builder.icmp_unsigned("!=", builder.load(flags, align=1), ir.Constant(kind, None))
        builder.store(ir.Constant(kind, None), flags, align=1)
        return builder.bitcast(are_set, _LINE.element)

    return types.uint64(array, types.int64), generate
