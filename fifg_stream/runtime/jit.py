"""Decorators that compile hot loops to machine code with numba. A function that has one is called a kernel.

A kernel is written in a small part of Python: numbers, tuples, numpy arrays, loops and calls to other kernels. numba
compiles it on its first call, and again for each new combination of argument types. Unlike Python, a kernel does not
check its indexes, its integers wrap round on overflow, and the globals that it reads are fixed when it is compiled.
Set NUMBA_BOUNDSCHECK=1 to have the indexes checked.

    Decorator           Called by           Use it for
    kernel              Python or kernels   any hot loop, unless one of the others fits
    reordering_kernel   Python or kernels   sums of floats, where the order of adding does not matter
    gil_kernel          Python or kernels   a loop that touches Python objects
    inner_kernel        kernels only        a helper that makes arrays
    step                kernels only        a helper that makes no arrays
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

from fifg_stream.runtime.kernel_cache import KernelCache

# A cast for indexes, as in `array[unsigned(i)]`. A negative index counts from the end, so numba tests the sign of every
# index that could have one. Sparing it that test can halve the time of a tight loop.
unsigned: Any = np.uint64

# A cast to the ordinary 64-bit integer, as in `helper(signed(0))`. To numba, a 32-bit integer and even the literal 0
# are types of their own, and it would compile the helper again for each. The cast also turns an unsigned value back.
signed: Any = np.int64

log = logging.getLogger(__name__)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python can call. It releases the GIL, so several threads can run it at once.

    The machine code is cached on disk until any source that can go into it changes.
    """
    return _cached(function, nogil=True)


def reordering_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel that may add floats in any order, so that the processor can add several at once.

    The last digits of a sum may then differ from those of a plain loop.
    """
    return _cached(function, nogil=True, fastmath={"reassoc"})


def gil_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel that holds the GIL while it runs, as it must if it touches Python objects."""
    return _cached(function)


def inner_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that only kernels can call. Its machine code is cached as part of theirs.

    It compiles faster than a `kernel`, because numba does not build the wrapper through which Python would call it.
    """
    return _compiled(function, no_cpython_wrapper=True)


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that only kernels can call and that makes no arrays. Its code is inlined where it is called.

    numba normally counts the references to each array that a function is given, which can triple the time of a small
    one. A step is compiled without that memory management, which is why it cannot allocate.
    """
    return _compiled(function, no_cpython_wrapper=True, _nrt=False, forceinline=True)


def _cached[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Return `_compiled(function)` with a cache on disk."""
    dispatcher: Any = _compiled(function, **options)
    with suppress(RuntimeError):  # neither the install nor the user's home can be written, so each run compiles
        dispatcher._cache = KernelCache(function)  # as `cache=True` does with numba's own class
    return cast(Function, dispatcher)


def _compiled[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Return numba's dispatcher: an object that stands in for the function, and compiles it when first called."""
    return cast(Function, numba.njit(no_cfunc_wrapper=True, **options)(function))


class _CompileListener(event.Listener):  # type: ignore[misc]
    """Logs once that kernels are compiling, to explain the pause. Loading a cached kernel does not count."""

    has_logged = False

    def on_start(self, started: Any) -> None:
        """Log the message if this is the first of our kernels to compile."""
        if not self.has_logged and started.data["dispatcher"].py_func.__module__.startswith("fifg_stream."):
            self.has_logged = True
            log.info("Compiling kernels. This takes a few seconds, on first use only.")

    def on_end(self, ended: Any) -> None:
        """Do nothing. numba requires a listener to have this method."""


event.register("numba:compile", _CompileListener())
