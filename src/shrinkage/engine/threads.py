"""Use several cores for large steps, and one for small ones, where waking threads costs more than it saves."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

WORTH_SHARING = 2e7  # nanoseconds


def share(loop: Callable[..., None], parts: int, *arguments: Any) -> None:
    """Run `loop(part, parts, *arguments)` for each part; the loop must release the interpreter's lock."""
    if parts == 1:
        return loop(0, 1, *arguments)
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(parts) as pool:
        for future in [pool.submit(loop, part, parts, *arguments) for part in range(parts)]:
            future.result()


def parts_for(cost: float) -> int:
    from numba import config

    return int(min(config.NUMBA_NUM_THREADS, 8, 1 + cost // WORTH_SHARING))
