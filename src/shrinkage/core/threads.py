"""Use several cores for large steps, and one for the rest.

A fit is mostly small matrix products. Waking BLAS's threads for those costs more than it saves, and
NumPy's and SciPy's separate pools then spin against each other, which can slow a fit twentyfold.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

WORTH_SHARING = 2e6  # nanoseconds
# BLAS's threads spin as they wait, so beside another process they can slow a shorter step tenfold.
WORTH_SPINNING = 2.5e7

_lock = threading.Lock()  # held by the thread that limits BLAS
_mine = threading.local()
_original: list[int] = []


@cache
def _libraries() -> list[Any]:
    import scipy.special  # noqa: F401  (SciPy's BLAS must be loaded to be found, and this links to it)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set(counts: list[int]) -> None:
    for library, count in zip(_libraries(), counts, strict=True):
        library.set_num_threads(count)


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS to one thread. The setting is the process's, so the thread that changed it restores it."""
    if not _lock.acquire(blocking=False):
        yield
        return
    try:
        _original[:] = [library.get_num_threads() for library in _libraries()]
        _set([1] * len(_original))
        _mine.limiting = True
        yield
    finally:
        _mine.limiting = False
        _set(_original)
        _lock.release()


@contextmanager
def all_threads(cost: float) -> Iterator[None]:
    """Lift `one_thread` for a step of this many nanoseconds, if it is large."""
    lifted = cost > WORTH_SPINNING and getattr(_mine, "limiting", False)
    if lifted:
        _set(_original)
    try:
        yield
    finally:
        if lifted:
            _set([1] * len(_original))


def parts_for(cost: float) -> int:
    """How many threads a loop of this many nanoseconds is worth, within what BLAS was allowed."""
    allowed = max(_original, default=1) if _libraries() else _cores()
    return int(min(allowed, 8, 1 + cost // WORTH_SHARING))


def _cores() -> int:
    """For a BLAS that cannot be asked, such as Apple's Accelerate: the cores, or the user's limit on it."""
    from numba import config

    limits = (os.environ.get(name, "") for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"))
    cores = vars(config)["NUMBA_NUM_THREADS"]
    return int(min([cores, *(int(limit) for limit in limits if limit.isdecimal() and int(limit))]))


def share(loop: Callable[..., None], parts: int, *arguments: Any) -> None:
    """Run `loop(part, parts, *arguments)` for each part. The loop must release the interpreter's lock."""
    if parts == 1:
        return loop(0, 1, *arguments)
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(parts - 1) as pool:
        others = [pool.submit(loop, part, parts, *arguments) for part in range(1, parts)]
        loop(0, parts, *arguments)
        for other in others:
            other.result()
