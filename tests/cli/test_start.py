"""A small job loads only what it uses, and Python's run of a kernel gives the compiled one's answer."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import shrinkage as sh

HEAVY = {"numba", "llvmlite", "matplotlib", "sklearn", "dask", "pyarrow.parquet", "rich.progress"}
HEAVY |= {f"scipy.{part}" for part in ("linalg", "sparse", "optimize", "stats", "interpolate")}
PROGRAM = """
import atexit, sys
import pandas, scipy.special
unavoidable = set(sys.modules)  # older versions of these load more
atexit.register(lambda: print(*set(sys.modules) - unavoidable, file=sys.stderr))
from shrinkage.cli import main
main()
"""
JOBS = {
    "fit": (["y ~ x + (x | g)", "--show", "summary"], lambda rows: sh.lmer("y ~ x + (x | g)", rows).fixef()),
    "means": (["--value", "y", "--unit", "g"], lambda rows: sh.means(rows, "y", "g").table),
    "rates": (["--successes", "k", "--trials", "n"], lambda rows: sh.rates(rows, "k", "n").table),
}


@pytest.mark.parametrize("command", JOBS)
def test_a_small_job_loads_nothing_heavy(command, tmp_path):
    rng, group = np.random.default_rng(0), np.arange(48) // 4
    rows = pd.DataFrame({"g": group, "x": rng.normal(size=48), "n": 30})
    rows["y"] = rng.normal(size=12)[group] * (2 + rows["x"]) + rng.normal(size=48)
    rows["k"] = rng.binomial(30, rng.beta(4, 8, 48))
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    options, library = JOBS[command]
    arguments = [sys.executable, "-c", PROGRAM, command, file, *options, "--format", "json"]
    ran = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert HEAVY & set(ran.stderr.split()) == set()
    shown = json.loads(ran.stdout)["fixef" if command == "fit" else "estimates"]
    expected = library(rows)
    for column in ("estimate", "se", "lower"):
        assert sorted(row[column] for row in shown) == pytest.approx(sorted(expected[column]), rel=1e-7)
