"""What the benchmarks share: repeated timing, isolated processes and Markdown tables (POSIX only)."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

# Seconds spent on warm calls, and the first call that is too long for warming up to matter.
BUDGET = 2.0
LONG_CALL = 15.0
STARTUP_LIMIT = 120.0
RECORD_MARK = "record: "


@dataclass(frozen=True)
class Timing:
    """The best call of an isolated process. With no `seconds`, there is an `error` or it ran out of time."""

    seconds: float | None = None
    peak_bytes: int = 0
    values: dict[str, Any] = field(default_factory=dict)
    error: str | None = None


def environment(**settings: str) -> dict[str, str]:
    """This process's environment, less the settings that keep OpenBLAS from its best kernels."""
    pinned = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    return {name: value for name, value in os.environ.items() if name not in pinned} | settings


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """The wall time of one call, and its result."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def report_calls(call: Callable[[], dict[str, Any]], budget: float = BUDGET) -> None:
    """In a process started by `run_isolated`: time a first call, then warm ones for `budget` seconds."""

    def report() -> float:
        seconds, values = timed(call)
        print(f"\n{RECORD_MARK}{json.dumps({'seconds': seconds, **values})}", flush=True)
        return seconds

    print(f"\n{RECORD_MARK}{{}}", flush=True)  # Loading is over: the limit applies from here.
    if report() < LONG_CALL:
        while budget > 0:
            budget -= report()


def run_isolated(command: Sequence[object], limit: float) -> Timing:
    """Run a command that prints records as `report_calls` does, and end it if a call outlasts `limit`.

    A child's peak memory starts from its parent's, so keep large data out of the calling process.
    """
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        process.kill()

    def watch(seconds: float) -> threading.Timer:
        timer = threading.Timer(seconds, expire)
        timer.daemon = True
        timer.start()
        return timer

    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            [str(part) for part in command],
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=environment(),
        )
        assert process.stdout is not None
        records, timer = [], watch(STARTUP_LIMIT)
        for line in process.stdout:
            if line.startswith(RECORD_MARK):
                timer.cancel()
                timer = watch(limit)
                records.append(json.loads(line.removeprefix(RECORD_MARK)))
        timer.cancel()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        last_words = errors.read().strip().splitlines()[-1:]

    if not records or (process.returncode and not expired.is_set()):
        return Timing(error=last_words[0] if last_words else f"exit status {process.returncode}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    if len(records) == 1:
        return Timing(peak_bytes=peak)
    best = min(records[1:], key=lambda record: record["seconds"])
    return Timing(best.pop("seconds"), peak, best)


def figure(value: float) -> str:
    """Three significant digits, with no exponent for a large number."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table whose first column is a label and whose others are numbers."""
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
