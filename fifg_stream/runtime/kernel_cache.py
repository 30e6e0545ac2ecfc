"""Keeps compiled kernels on disk for as long as the source that went into them is unchanged.

numba's own cache watches only the file that defines a kernel. But the machine code also holds the helpers that the
kernel calls and the constants that it reads, and those may come from any file that its module imports.
"""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, config, sigutils

_PACKAGE = Path(__file__).parents[1]
# The packages (layers) that may hold kernels, lowest first. Each imports only from earlier ones and from the modules at
# the top of fifg_stream. tests/test_kernel_cache.py checks this list against the source.
_LAYERS = (
    "runtime",
    "model",
    "granulation",
    "matching",
    "mining",
    "analysis",
    "parsing",
    "records",
    "readers",
    "output",
    "store",
)


def _source_digests() -> dict[str, str]:
    """Return, for each layer, a hash of numba's version and of every source file that the layer may import."""
    digest = hashlib.sha256(numba.__version__.encode())
    digests = {}
    for layer in ("", *_LAYERS):  # "" stands for the modules at the top
        paths = (_PACKAGE / layer).rglob("*.py") if layer else _PACKAGE.glob("*.py")
        for path in sorted(paths):
            with suppress(FileNotFoundError):  # an editor's lock is a link to nothing, and an upgrade removes files
                digest.update(hashlib.sha256(path.read_bytes()).digest())
        digests[layer] = digest.hexdigest()[:16]
    return digests


_DIGESTS_AT_IMPORT = _source_digests()


def _layer_of(function: Callable[..., Any]) -> str:
    """Return the layer that defines a kernel. One from elsewhere, such as a benchmark, counts as in the highest."""
    path = Path(inspect.getfile(function))
    return next((layer for layer in _LAYERS if path.is_relative_to(_PACKAGE / layer)), _LAYERS[-1])


class _CacheFileNames(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Puts the hash of the sources into the names of a kernel's cache files.

    A hash inside numba's index file would not do. numba writes the index before the code and reuses the code's file
    name, so a second process could find the new index beside the old code.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        layer = _layer_of(function)
        self.layer_prefix = f"fifg-{layer}-"
        self.current_prefix = f"{self.layer_prefix}{_DIGESTS_AT_IMPORT[layer]}-"
        super().__init__(function)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        """Return the start of the names of a kernel's cache files. Code that checks bounds gets files of its own."""
        checks = "boundscheck-" if config.BOUNDSCHECK else ""
        return f"{self.current_prefix}{checks}{super().get_filename_base(fullname, abiflags)}"


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """The cache of one kernel, in the folder that numba chooses. Raises `RuntimeError` if none can be written."""

    _impl_class = _CacheFileNames

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Return the cached code for these argument types, or None if it must be compiled.

        Two processes that save one kernel for different types at the same moment can choose the same file name. The
        index may then point to the other one's code, which would misread its arguments.
        """
        compiled = super().load_overload(signature, target_context)
        argument_types, _ = sigutils.normalize_signature(signature)
        return compiled if compiled is not None and compiled.signature.args == tuple(argument_types) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Save newly compiled code, and delete the code of other versions of the source."""
        if _source_digests() != _DIGESTS_AT_IMPORT:
            return  # the source changed under this process, which may have imported some of each version
        super().save_overload(signature, compiled)
        for path in Path(self.cache_path).glob(f"{self._impl.layer_prefix}*.nb[ic]"):
            if not path.name.startswith(self._impl.current_prefix):
                with suppress(OSError):  # another process has deleted it, or is reading it
                    path.unlink()
