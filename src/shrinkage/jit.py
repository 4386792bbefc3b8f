"""Compile the few loops that NumPy cannot express, and keep the machine code between runs."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# NaN must survive, since it is how a failed factorisation reports itself: so not all of fastmath.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile `function` on its first call."""
    try:
        return cast(Function, njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the install folder nor the user's cache folder is writable
        return cast(Function, njit(**_OPTIONS)(function))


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
