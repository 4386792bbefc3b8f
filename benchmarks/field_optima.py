"""How often a small field with a nugget stops above the optimum of a dense likelihood, from many starts.

    python benchmarks/field_optima.py [--runs 40] [--seed 1]

Fields have 36 to 60 plots, three for each entry, and a trend from none to four times the nugget's variance.
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.linalg import lapack
from scipy.optimize import minimize

import shrinkage as sh

MODELS = {"A nugget": [], "And entries": ["gen"], "And rows and columns": ["gen", "row", "col"]}
STARTS, MISS = 30, 0.01


def field(rng: np.random.Generator, entries: bool) -> pd.DataFrame:
    shape = rng.choice([(6, 6), (8, 6), (12, 4), (10, 6)])
    down, across = (
        np.linalg.cholesky(rng.uniform(0, 0.9) ** np.abs(np.subtract.outer(range(side), range(side))))
        for side in shape
    )
    trend = rng.choice([0, 0.5, 1, 2]) * (down @ rng.normal(size=shape) @ across.T).ravel()
    (row, col), gen = np.divmod(np.arange(len(trend)), shape[1]), rng.permutation(len(trend)) // 3
    y = trend + rng.normal(size=len(trend)) + entries * rng.normal(size=len(trend))[gen]
    return pd.DataFrame({"row": row, "col": col, "gen": gen, "y": y})


def dense_optimum(data: pd.DataFrame, groups: list[str], rng: np.random.Generator) -> float:
    """REML's criterion, over the variances and then the two correlations."""
    y, df, steps = data.y.to_numpy(), len(data) - 1, np.arange(12)
    lags = {name: np.abs(np.subtract.outer(own.to_numpy(), own.to_numpy())) for name, own in data.items()}
    terms = [*(lags[name] == 0 for name in groups), np.eye(len(y))]

    def criterion(p: np.ndarray) -> tuple[float, np.ndarray]:
        (a, da), (b, db) = (
            ((rho**steps)[lags[side]], (steps * rho ** np.maximum(steps - 1, 0))[lags[side]])
            for rho, side in zip(p[-2:], ("row", "col"), strict=True)
        )
        slopes = np.array([*terms, a * b, p[-3] * da * b, p[-3] * a * db])
        root = np.linalg.cholesky(np.tensordot(p[:-2], slopes[:-2], 1))
        whitener = lapack.dtrtri(root, lower=True)[0]
        inverse = whitener.T @ whitener
        projection = inverse - np.outer(inverse.sum(0), inverse.sum(0)) / inverse.sum()
        left = projection @ y
        value = 2 * np.log(root.diagonal()).sum() + np.log(inverse.sum())
        value += df * (1 + np.log(2 * np.pi * (left @ y) / df))
        return value, np.tensordot(slopes, projection - df / (left @ y) * np.outer(left, left))

    bounds = [(0, 5)] * len(terms) + [(1e-4, 5)] + [(-0.9999, 0.9999)] * 2
    starts = np.hstack(
        [rng.uniform(0.05, 1, (STARTS, len(terms) + 1)), np.sin(rng.uniform(-1.5, 1.5, (STARTS, 2)))]
    )
    return min(minimize(criterion, start, jac=True, bounds=bounds).fun for start in starts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    print("| Random terms | Misses | Largest gap | Not converged | Median seconds | Most |")
    print("|---|" + "--:|" * 5)
    for name, groups in MODELS.items():
        formula, rows = "y ~ " + " + ".join(f"(1 | {own})" for own in [*groups, "row:col"]), []
        for _ in range(args.runs):
            data, start = field(rng, bool(groups)), time.process_time()
            fit = sh.lmer(formula, data, residual="ar1(row):ar1(col)")
            seconds = time.process_time() - start
            rows.append((fit.criterion - dense_optimum(data, groups, rng), not fit.converged, seconds))
        gaps, failed, seconds = np.transpose(rows)
        cells = f"{(gaps > MISS).sum()} | {gaps.max():.3f} | {failed.sum():.0f} | {np.median(seconds):.2f}"
        print(f"| {name} | {cells} | {seconds[1:].max():.2f} |", flush=True)


if __name__ == "__main__":
    main()
