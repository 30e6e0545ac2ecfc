"""The one way that hot loops are compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk.

    A kernel may only call kernels of its own file: numba does not notice when those of another file change.
    """
    return cast(Function, numba.njit(cache=True, nogil=True)(function))


def reordering_kernel(function: Function) -> Function:
    """A kernel that may add floats in any order, which lets its sums vectorise."""
    return cast(Function, numba.njit(cache=True, nogil=True, fastmath={"reassoc"})(function))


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
