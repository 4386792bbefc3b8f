"""A progress bar on standard error, for work that keeps someone at a terminal waiting."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

PATIENCE = 0.7  # seconds before anything shows

_pulse: ContextVar[Callable[..., None] | None] = ContextVar("pulse", default=None)


def tick() -> None:
    """Tell any progress that is open that work goes on."""
    if pulse := _pulse.get():
        pulse()


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yields `advance(steps=1)`. Nothing shows off a terminal, or for quick work.

    Inside other progress, it only keeps that moving. It can also decorate a function whose work ticks.
    """
    if _pulse.get() or sys.stderr is None or not sys.stderr.isatty():
        yield lambda steps=1: tick()
        return
    started, done = time.monotonic(), 0
    bar: Any = None
    with ExitStack() as stack:

        def advance(steps: int = 1) -> None:
            nonlocal bar, done
            done += steps
            if bar is None and time.monotonic() - started > PATIENCE:
                bar = stack.enter_context(_bar(total is not None))
                bar.add_task(description, total=total)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done)

        stack.callback(_pulse.reset, _pulse.set(lambda: advance(0)))
        yield advance


def _bar(counted: bool) -> Any:
    from rich import progress as rich
    from rich.console import Console

    count = [rich.MofNCompleteColumn()] if counted else []
    columns = rich.TextColumn("{task.description}", markup=False), rich.BarColumn(), *count
    # By default, what is printed meanwhile would go to standard error, and be lost to a pipe or a file.
    return rich.Progress(
        *columns,
        rich.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
