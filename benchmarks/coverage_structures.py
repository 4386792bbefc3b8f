"""How often the 95% intervals of `ranef` cover the true effects under a structure, in simulation.

    python benchmarks/coverage_structures.py [--runs 100] [--cases NAME ...]

"Known" is the coverage of the exact intervals that the true variances give on the same draws, which is 95% in
the long run. The error is that of the first figure, between runs.
"""

import argparse
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import shrinkage as sh


class Case(NamedTuple):
    frame: pd.DataFrame  # with each row's level in g
    effects: np.ndarray  # their covariance
    noise: np.ndarray  # and the rows'
    options: dict[str, Any]


def series(variance: float, rho: float) -> Case:
    """15 subjects at six times."""
    g, t = np.divmod(np.arange(90), 6)
    noise = np.equal.outer(g, g) * rho ** np.abs(np.subtract.outer(t, t))
    return Case(pd.DataFrame({"g": g, "t": t}), variance * np.eye(15), noise, {"residual": "ar1(t | g)"})


def sites() -> Case:
    """15 entries at three sites, whose residual variances differ."""
    g, site = np.divmod(np.arange(45), 3)
    return Case(
        pd.DataFrame({"g": g, "site": site}),
        np.eye(15),
        np.diag(3.0 ** (site - 1)),
        {"residual": "diag(site)"},
    )


def lines(heritability: float) -> Case:
    """60 lines with a row each, related by 100 markers."""
    kinship = sh.kinship(pd.DataFrame(np.random.default_rng(0).binomial(2, 0.3, (60, 100))))
    covariances = heritability * kinship.to_numpy(), (1 - heritability) * np.eye(60)
    return Case(pd.DataFrame({"g": range(60)}), *covariances, {"relationships": {"g": kinship}})


CASES = {
    "ar1-small": series(0.25, 0.5),
    "ar1": series(1, 0.5),
    "ar1-high": series(1, 0.8),
    "ar1-large": series(4, 0.5),
    "diag": sites(),
    "kinship-0.2": lines(0.2),
    "kinship-0.5": lines(0.5),
    "kinship-0.8": lines(0.8),
}


def covered(case: Case, rng: np.random.Generator) -> tuple[float, float]:
    """By our intervals, and by those with the variances known."""
    truth, noise = (rng.multivariate_normal(np.zeros(len(v)), v) for v in (case.effects, case.noise))
    g = case.frame.g.to_numpy()
    y, across = truth[g] + noise, case.effects[:, g]
    table = sh.lmer("y ~ (1 | g)", case.frame.assign(y=y), **case.options).ranef().table.sort_index()
    inverse = np.linalg.inv(across[g] + case.noise)
    weights = across @ (inverse - np.outer(inverse.sum(0), inverse.sum(0)) / inverse.sum())
    errors = np.sqrt((case.effects - weights @ across.T).diagonal())
    ours = (table.lower <= truth) & (truth <= table.upper)
    return ours.mean(), (np.abs(weights @ y - truth) < 1.96 * errors).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    args = parser.parse_args()
    print("| Case | Coverage | Error | Known |\n|---|--:|--:|--:|")
    for name in args.cases:
        rng = np.random.default_rng(1)
        ours, known = np.transpose([covered(CASES[name], rng) for _ in range(args.runs)])
        error = ours.std() / np.sqrt(args.runs)
        print(f"| {name} | {ours.mean():.1%} | {error:.1%} | {known.mean():.1%} |", flush=True)


if __name__ == "__main__":
    main()
