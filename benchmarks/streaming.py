"""`lmer` from a Parquet file: time and peak memory, at a tenth of the rows and at all of them.

    python benchmarks/streaming.py [--rows 100000000] [--groups 100000]

The file takes about 21 bytes a row in the temporary folder. Each fit has a process of its own.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import figure, markdown_table, report_calls, run_isolated

FORMULA = "y ~ x + (1 + x | g)"
PIECE = 1_000_000
LIMIT = 1800.0


def write(path: str, rows: int, groups: int) -> None:
    """Groups in random order, with sd 1 for intercepts, 0.5 for slopes and 2 for the residual."""
    import numpy as np
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    rng = np.random.default_rng(0)
    intercepts, slopes = rng.normal(1, 1, groups), rng.normal(2, 0.5, groups)
    schema = pa.schema({"g": pa.int32(), "x": pa.float64(), "y": pa.float64()})
    with ParquetWriter(path, schema, use_dictionary=False) as file:
        for start in range(0, rows, PIECE):
            size = min(PIECE, rows - start)
            g, x = rng.integers(0, groups, size, np.int32), rng.normal(size=size)
            y = intercepts[g] + slopes[g] * x + rng.normal(0, 2, size)
            file.write_table(pa.table({"g": g, "x": x, "y": y}, schema))


def fit(path: str) -> None:
    import shrinkage as sh

    sh.lmer("home_goals ~ away_goals + (1 + away_goals | home)", sh.example())  # loads the compiled code

    def call() -> dict[str, object]:
        result = sh.lmer(FORMULA, path)
        return {"rows": result.n_obs, "sd": result.varcomp()["sd"].tolist()}

    report_calls(call, budget=0)


def measure(rows: int, groups: int) -> tuple[float, list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        path, script = str(Path(folder, "rows.parquet")), [sys.executable, __file__]
        subprocess.run([*script, "--write", path, "--rows", str(rows), "--groups", str(groups)], check=True)
        found = run_isolated([*script, "--fit", path], LIMIT)
    if found.seconds is None:
        sys.exit(found.error or f"No fit in {LIMIT:g} s.")
    deviations = ", ".join(f"{sd:.3f}" for sd in found.values["sd"])
    cells = [f"{found.values['rows']:,}", figure(found.seconds), figure(found.peak_bytes / 1e9), deviations]
    return found.seconds, cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--groups", type=int, default=100_000)
    parser.add_argument("--write", help=argparse.SUPPRESS)
    parser.add_argument("--fit", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        write(options.write, options.rows, options.groups)
    elif options.fit:
        fit(options.fit)
    else:
        seconds, rows = zip(
            *(measure(n, options.groups) for n in (options.rows // 10, options.rows)), strict=True
        )
        print(f"{FORMULA}, {options.groups:,} groups\n")
        print(markdown_table(["Rows", "Seconds", "Peak GB", "sd (truly 1, 0.5, 2)"], rows))
        print(f"\nTen times the rows took {seconds[1] / seconds[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
