"""Refuse work that would not fit in memory, before the operating system kills it."""

from contextlib import suppress
from pathlib import Path

from shrinkage.errors import ShrinkageError

ALWAYS_FITS = 200e6
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available() -> int:
    """Bytes that this process may still take, under the machine's, container's and shell's limits."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            room.append(int(Path(path).read_text()) - used.rss)
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(limit - used.vms)
    return max(min(room), 0)


def fits(size: float) -> bool:
    return size <= ALWAYS_FITS or size <= available()


def require(size: float, what: str, remedy: str) -> None:
    """Refuse `what` if its `size` in bytes is more than is free."""
    if not fits(size):
        free = available()
        raise ShrinkageError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. {remedy}"
        )
