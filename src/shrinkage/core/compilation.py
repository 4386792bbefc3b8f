"""Compile a loop with Numba, and keep the machine code between runs."""

import logging
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core import caching, event, serialize

# NaN must survive, since it is how a failed factorisation reports itself: so not all of fastmath.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def dispatcher(function: Callable[..., Any], inline: bool = False) -> Any:
    """Numba's form of `function`, which is compiled on its first call."""
    if inline:
        return njit(inline="always")(function)
    compiled = njit(**_OPTIONS)(function)
    with suppress(RuntimeError, OSError):  # neither the install folder nor the user's cache is writable
        compiled._cache = _ForgivingCache(function)  # as cache=True does with Numba's own
    return compiled


class _CheckedCode(caching.CompileResultCacheImpl):
    """Machine code with a checksum, since running damaged code would crash or give wrong numbers."""

    def reduce(self, result: Any) -> tuple[int, bytes]:
        code = serialize.dumps(super().reduce(result))
        return zlib.crc32(code), code

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, code = stored
        return super().rebuild(context, pickle.loads(code)) if zlib.crc32(code) == checksum else None


class _ForgivingCache(caching.FunctionCache):
    """The cache only saves time: what cannot be read is compiled again, and what cannot be kept is not."""

    _impl_class = _CheckedCode

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            self._forget()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except Exception:
            self._forget()  # the index is written first, and may now point at older code

    def _forget(self) -> None:
        with suppress(OSError):
            self.flush()


class _CompileNote(event.Listener):
    """Says once why the first fit is slow."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("shrinkage."):
            self.said = True
            kept = started.data["dispatcher"].stats.cache_path
            later = (
                "later runs skip this." if kept else "set NUMBA_CACHE_DIR to a writable folder to do it once."
            )
            logging.getLogger("shrinkage").info("Compiling for this machine; " + later)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNote())
