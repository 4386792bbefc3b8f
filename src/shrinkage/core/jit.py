"""Mark the few loops that NumPy cannot express. Numba is imported when the first of them needs it."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from functools import cached_property, partial, update_wrapper
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_interpreting = ContextVar("interpreting", default=False)
_allowance = 0.0  # microseconds of loops that Python may still run itself


def kernel(function: Function) -> Function:
    """Compile `function` on its first call."""
    return cast(Function, Kernel(function))


def inlined(function: Function) -> Function:
    """A part of some kernels, which is compiled into each of them."""
    return cast(Function, Kernel(function, inline=True))


def light_kernel(cost: Callable[..., float]) -> Callable[[Function], Function]:
    """A kernel that small commands use. `cost` gives, from its arguments, Python's microseconds for it."""
    return cast(Any, partial(Kernel, cost=cost))


def allow_interpreting(seconds: float) -> None:
    """For a process with one job, which may be done before Numba could have loaded.

    The allowance is spent by estimates and not by the clock, so a job always takes the same course.
    """
    global _allowance
    _allowance = 1e6 * seconds


class Kernel:
    def __init__(
        self, function: Callable[..., Any], inline: bool = False, cost: Callable[..., float] | None = None
    ) -> None:
        update_wrapper(self, function)
        self.py_func, self._inline, self._cost = function, inline, cost

    def __call__(self, *arguments: Any) -> Any:
        global _allowance
        if _allowance > 0:
            if _interpreting.get():
                return self.py_func(*arguments)
            cost = math.inf if self._cost is None else self._cost(*arguments)
            if cost < _allowance:
                _allowance -= cost
                return self._interpret(arguments)
            _allowance = 0.0
        return self.compiled(*arguments)

    @cached_property
    def compiled(self) -> Any:
        from shrinkage.core.compilation import dispatcher

        return dispatcher(self.py_func, self._inline)

    # Numba reads these two where one kernel calls another.
    @property
    def _numba_type_(self) -> Any:
        return self.compiled._numba_type_

    @property
    def targetoptions(self) -> Any:
        return self.compiled.targetoptions

    def _interpret(self, arguments: tuple[Any, ...]) -> Any:
        import numpy as np  # which `shrinkage --help` does not wait for

        before = [
            (own, own.copy()) for own in arguments if isinstance(own, np.ndarray) and own.flags.writeable
        ]
        token = _interpreting.set(True)
        try:
            with np.errstate(all="ignore"):
                return self.py_func(*arguments)
        except (ArithmeticError, ValueError):  # where compiled code goes on with NaN or infinity
            for own, saved in before:
                own[...] = saved
            return self.compiled(*arguments)
        finally:
            _interpreting.reset(token)
