"""Processor operations for kernels that numba does not offer, such as working on 64 bytes at once.

A "line" is 64 bytes, the size of a processor's cache line. A "word" is a 64-bit integer, and a bitset is an array of
words. LLVM, the compiler under numba, builds each operation from the widest instructions that the machine has.

Only a kernel can call these functions, and it leaves out `typing_context`: `prefetch(array, index)`. An index counts
the array's own elements. No bounds are checked, so an array must have room for the whole line or word at that index.

Each function runs while numba compiles the calling kernel, so its arguments are types and not values. It returns the
operation's signature, and a function `generate` that writes the operation's LLVM instructions into the kernel.
"""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LINE_WORDS = 8  # the 64-bit words in a line; the length of every bitset is a multiple of this
LINE_IDS = 16  # the 32-bit item ids in a line

_BYTE = ir.IntType(8)
_WORD = ir.IntType(64)
_LINE = ir.VectorType(_WORD, LINE_WORDS)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, place: int, read_as: Any = _LINE) -> Any:
    """Return the address of an array's element as a pointer to `read_as`.

    The array is the operation's argument number `place`, and the element's index is the next argument.
    """
    data = context.make_array(signature.args[place])(context, builder, arguments[place]).data
    return builder.bitcast(builder.gep(data, [arguments[place + 1]]), read_as.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def intersect_bitsets(
    typing_context: Any, left: Any, left_at: Any, right: Any, right_at: Any, out: Any, out_at: Any, words: Any
) -> Any:
    """Write the AND of two bitsets to a third, and return how many of its bits are set.

    The bitsets start at `left[left_at]`, `right[right_at]` and `out[out_at]`. Each is `words` long, in whole lines.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left_lines = _address(context, builder, signature, arguments, 0)
        right_lines = _address(context, builder, signature, arguments, 2)
        out_lines = _address(context, builder, signature, arguments, 4)
        count_bits = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_LINE, [_LINE]), "llvm.ctpop.v8i64")
        add_up = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_WORD, [_LINE]), "llvm.vector.reduce.add.v8i64"
        )
        counts = cgutils.alloca_once_value(builder, ir.Constant(_LINE, None))  # one for each word of a line, from 0
        with cgutils.for_range(builder, builder.udiv(arguments[6], _WORD(LINE_WORDS))) as loop:
            both = builder.and_(
                builder.load(builder.gep(left_lines, [loop.index]), align=8),
                builder.load(builder.gep(right_lines, [loop.index]), align=8),
            )
            builder.store(both, builder.gep(out_lines, [loop.index]), align=8)
            builder.store(builder.add(builder.load(counts), builder.call(count_bits, [both])), counts)
        return builder.call(add_up, [builder.load(counts)])

    return types.int64(left, types.int64, right, types.int64, out, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def copy_line(typing_context: Any, source: Any, source_at: Any, out: Any, out_at: Any) -> Any:
    """Copy the 64 bytes that start at `source[source_at]` to `out[out_at]` and the elements after it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source_line = _address(context, builder, signature, arguments, 0)
        out_line = _address(context, builder, signature, arguments, 2)
        builder.store(builder.load(source_line, align=1), out_line, align=1)

    return types.void(source, types.int64, out, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Ask the processor to start loading `array[index]` into its cache, so that a later read does not wait."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, 0, read_as=_BYTE)
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # for reading; into every level of the cache; as data
        function_type = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=function_type), [address, *flags])

    return types.void(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def load_word(typing_context: Any, array: Any, index: Any) -> Any:
    """Return the eight bytes that start at `array[index]` as an unsigned integer, with the first byte lowest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = builder.load(_address(context, builder, signature, arguments, 0, read_as=_WORD), align=1)
        return word if sys.byteorder == "little" else builder.bswap(word)

    return types.uint64(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def pack_and_clear_flags(typing_context: Any, array: Any, index: Any) -> Any:
    """Pack the 64 bytes that start at `array[index]` into a word, and then set those bytes to 0.

    The word that is returned has one bit for each byte, which is set if the byte was not 0.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zeros = ir.Constant(ir.VectorType(_BYTE, 64), None)
        flags = _address(context, builder, signature, arguments, 0, read_as=zeros.type)
        are_set = builder.icmp_unsigned("!=", builder.load(flags, align=1), zeros)
        builder.store(zeros, flags, align=1)
        return builder.bitcast(are_set, _WORD)

    return types.uint64(array, types.int64), generate
