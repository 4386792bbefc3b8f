"""Models with very many levels: time, peak memory, and how close the iterative solver comes.

    python benchmarks/scale.py [crossed] [nested] [agreement] [--no-peer]

Each fit runs from a frame with integer labels, in a process of its own, whose peak memory includes the data.
"""

import argparse
import sys
from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
from peers import Model, fit_gpboost
from suite import CASES
from timing import Timing, figure, markdown_table, report_calls, run_isolated, timed

LIMIT = 900.0


def crossed(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Ratings with lognormal counts: 200,000 users by 20,000 items in ten million rows."""

    def skewed(levels: int) -> np.ndarray:
        weight = rng.lognormal(0, 1, levels)
        return rng.choice(levels, rows, p=weight / weight.sum()).astype(np.int32)

    users, items = 200_000, 20_000
    user, item = skewed(users), skewed(items)
    y = 3.5 + rng.normal(0, 0.4, users)[user] + rng.normal(0, 0.6, items)[item] + rng.normal(0, 0.9, rows)
    return pd.DataFrame({"y": y, "user": user, "item": item})


def nested(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """25 pupils a class and 20 classes a school, on average."""
    classes, schools = rows // 25, rows // 500
    room, x = rng.integers(classes, size=rows), rng.normal(size=rows)
    school = rng.integers(schools, size=classes)[room]
    y = (
        0.5 * x
        + rng.normal(0, 0.4, classes)[room]
        + rng.normal(0, 0.3, schools)[school]
        + rng.normal(size=rows)
    )
    return pd.DataFrame({"y": y, "x": x, "room": room, "school": school})


SHAPES = {
    "crossed": (crossed, 10_000_000, "y ~ 1 + (1|user) + (1|item)"),
    "nested": (nested, 5_000_000, "y ~ x + (1|room) + (1|school)"),
}


def fit_ours(formula: str, frame: pd.DataFrame) -> dict:
    import shrinkage

    fit = shrinkage.lmer(formula, frame)
    assert fit.converged
    return {"solver": "iterative" if fit.approximate else "exact", "sd": fit.varcomp().sd.round(4).tolist()}


def child(peer: str, shape: str, rows: int) -> None:
    make, _, formula = SHAPES[shape]
    frame = make(rows, np.random.default_rng(1))
    if peer == "shrinkage":
        report_calls(partial(fit_ours, formula, frame))
    else:
        fit = partial(fit_gpboost, import_module("gpboost"), Model(formula, "gaussian"), frame)
        report_calls(lambda: {"criterion": fit()})


def measure(peer: str, shape: str, rows: int) -> Timing:
    timing = run_isolated([sys.executable, __file__, "--child", peer, shape, rows], LIMIT)
    if timing.error:
        sys.exit(f"{peer} failed on {shape}: {timing.error}")
    return timing


def at_scale(shape: str, peer: bool) -> None:
    rows, table = SHAPES[shape][1], []
    runs = [("shrinkage", rows // 10), ("shrinkage", rows)] + [("gpboost", rows)] * (
        peer and shape == "crossed"
    )
    for name, count in runs:
        timing = measure(name, shape, count)
        seconds = figure(timing.seconds) if timing.seconds else f"over {LIMIT:g}"
        details = [timing.values.get("solver", ""), str(timing.values.get("sd", ""))]
        table.append([name, f"{count:,}", seconds, figure(timing.peak_bytes / 1e9), *details])
    print(
        markdown_table([shape, "Rows", "Seconds", "Peak GB", "Solver", "Standard deviations"], table),
        "\n",
        flush=True,
    )


def agreement() -> None:
    import shrinkage

    table = []
    for case in ("insteval", "movielens", "ratings"):
        formula, _, load = CASES[case]
        fit = partial(shrinkage.lmer, formula, load(np.random.default_rng(1)))
        exact, (seconds, iterative) = fit(solver="exact"), timed(partial(fit, solver="iterative"))
        variances = (iterative.varcomp().variance / exact.varcomp().variance - 1).abs().max()
        fixed = ((iterative.coefficients - exact.coefficients) / exact.fixef().se).abs().max()
        criterion = f"{iterative.criterion - exact.criterion:+.2f} ± {iterative.criterion_error:.2f}"
        table.append([case, f"{variances:.3%}", f"{fixed:.4f}", criterion, figure(seconds)])
    print(markdown_table(["Case", "Variances", "Fixed effects, in se", "Criterion", "Seconds"], table))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*SHAPES, "agreement"])
    parser.add_argument("--no-peer", action="store_true", help="leave out GPBoost, which takes minutes")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        return child(args.child[0], args.child[1], int(args.child[2]))
    for part in args.parts:
        agreement() if part == "agreement" else at_scale(part, not args.no_peer)


if __name__ == "__main__":
    main()
