"""The one way that hot loops are compiled."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from fifg_stream.runtime.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# An index of this type spares a kernel the test for a negative one, which can halve the time of a tight loop.
unsigned: Any = np.uint64
signed: Any = np.int64  # so that a kernel is not compiled again for a narrower argument, or for a literal

log = logging.getLogger(__name__)


def kernel(function: Function) -> Function:
    """Compile on first use, and cache on disk until any source that can go into the kernel changes."""
    return _cached(function, nogil=True)


def reordering_kernel(function: Function) -> Function:
    """A kernel that may add floats in any order, which lets its sums vectorise."""
    return _cached(function, nogil=True, fastmath={"reassoc"})


def locked_kernel(function: Function) -> Function:
    """A kernel that keeps the interpreter's lock."""
    return _cached(function)


def inner_kernel(function: Function) -> Function:
    """A kernel that only kernels call. It is cached as part of them, and compiles faster for having no way in."""
    return _compiled(function, no_cpython_wrapper=True)


def step(function: Function) -> Function:
    """An inner kernel that allocates nothing. It is spared numba's reference counts, which can triple its time."""
    return _compiled(function, no_cpython_wrapper=True, _nrt=False, forceinline=True)


def _cached(function: Function, **options: Any) -> Function:
    dispatcher: Any = _compiled(function, **options)
    with suppress(RuntimeError):  # neither the install nor the user's home can be written, so each run compiles
        dispatcher._cache = KernelCache(function)  # as `cache=True` does with numba's own class
    return cast(Function, dispatcher)


def _compiled(function: Function, **options: Any) -> Function:
    return cast(Function, numba.njit(no_cfunc_wrapper=True, **options)(function))


class _CompileNote(event.Listener):  # type: ignore[misc]
    """Explains the pause of a first run. Loading a cached kernel does not raise this event."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("fifg_stream."):
            self.said = True
            log.info("Compiling kernels. This takes a few seconds, on first use only.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNote())
