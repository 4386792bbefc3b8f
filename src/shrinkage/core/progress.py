"""A progress bar on standard error, for work that keeps someone at a terminal waiting."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from threading import Timer
from typing import Any

PATIENCE = 0.7  # seconds before anything shows


@dataclass(eq=False)
class _Work:
    description: str
    total: int | None
    done: int = 0

    def advance(self, steps: int = 1) -> None:
        self.done += steps


_open: list[_Work] = []  # the outermost first


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yields `advance(steps=1)`, and can also decorate a function. Nothing shows off a terminal.

    A timer opens the bar, so work with no steps to count need do nothing more. Work within other work
    shares its bar, and takes it over if only the inner can count its steps.
    """
    work = _Work(description, total)
    # Under a bar, standard error is a proxy that may not call itself a terminal.
    if not _open and (sys.stderr is None or not sys.stderr.isatty()):
        yield work.advance
        return
    _open.append(work)
    try:
        with _bar_after_a_while(work) if _open[0] is work else nullcontext():
            yield work.advance
    finally:
        _open.remove(work)


@contextmanager
def _bar_after_a_while(work: _Work) -> Iterator[None]:
    started = time.monotonic()
    with ExitStack() as shown:
        timer = Timer(PATIENCE, lambda: shown.enter_context(_bar(work, started)))
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()


def _bar(outermost: _Work, started: float) -> Any:
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    def line() -> Table:
        work = next((work for work in _open.copy() if work.total is not None), outermost)
        count = "" if work.total is None else f"{work.done:,}/{work.total:,}  "
        grid, seconds = Table.grid(padding=(0, 1)), time.monotonic() - started
        grid.add_row(work.description, ProgressBar(work.total, work.done, 30), f"{count}{seconds:.0f} s")
        return grid

    # By default, what is printed meanwhile would go to standard error, and be lost to a pipe or a file.
    return Live(console=Console(stderr=True), transient=True, redirect_stdout=False, get_renderable=line)
