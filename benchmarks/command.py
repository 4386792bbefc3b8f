"""Time the `shrinkage` command from start to exit: its help, a small fit, and the very first fit.

python benchmarks/command.py [--repeats N]
"""

import argparse
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from suite import CASES
from timing import environment, figure, markdown_table, timed

COMMAND = str(Path(sysconfig.get_path("scripts"), "shrinkage"))


def wall_time(arguments: list[str], cache: Path) -> float:
    settings = environment(NUMBA_CACHE_DIR=str(cache))
    seconds, run = timed(
        lambda: subprocess.run([COMMAND, *arguments], env=settings, capture_output=True, text=True)
    )
    if run.returncode:
        raise SystemExit(f"shrinkage {arguments[0]} failed:\n{run.stderr}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = range(parser.parse_args().repeats)
    formula, _, load = CASES["league"]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "league.csv")
        load(np.random.default_rng(1)).to_csv(file, index=False)
        fit = ["fit", str(file), formula]
        caches = [Path(folder, f"cache-{repeat}") for repeat in repeats]
        # The first fits fill the caches that the later ones read.
        times = {
            "The very first `shrinkage fit`": [wall_time(fit, cache) for cache in caches],
            "`shrinkage fit`, 140 rows": [wall_time(fit, cache) for cache in caches],
            "`shrinkage --help`": [wall_time(["--help"], cache) for cache in caches],
        }
    rows = [[name, figure(min(seconds)), figure(median(seconds))] for name, seconds in times.items()]
    print(markdown_table(["Command", "Best (s)", "Median (s)"], rows))


if __name__ == "__main__":
    main()
