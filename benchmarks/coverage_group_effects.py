"""How often the 95% intervals of `ranef` cover the true group effects, in simulation.

    python benchmarks/coverage_group_effects.py [--runs 500]

Groups have 2 to 8 rows. A crossed model adds a second factor with as many levels and the same variance,
and a slope model adds a random slope, whose intervals are the ones counted.
"""

import argparse

import numpy as np

import shrinkage as sh

RATIOS = (0.25, 1, 4, 16)
FORMULAS = {
    "one-way": "y ~ 1 + (1 | g)",
    "crossed": "y ~ 1 + (1 | g) + (1 | h)",
    "slope": "y ~ x + (1 + x | g)",
}


def covered(design: str, groups: int, ratio: float, rng: np.random.Generator) -> float:
    g = np.arange(groups).repeat(rng.integers(2, 9, groups))
    h, x = rng.permutation(np.resize(np.arange(groups), len(g))), rng.normal(size=len(g))
    first, second = rng.normal(0, np.sqrt(ratio), (2, groups))
    y = (
        first[g]
        + {"one-way": 0, "crossed": second[h], "slope": second[g] * x}[design]
        + rng.normal(size=len(g))
    )
    fit = sh.lmer(FORMULAS[design], {"y": y, "x": x, "g": g, "h": h})
    truth, term = (second, "x") if design == "slope" else (first, None)
    table = fit.ranef("g", term).table
    return float(((table.lower <= truth) & (truth <= table.upper)).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    runs, rng = parser.parse_args().runs, np.random.default_rng(1)
    print("| Design | Groups |", " | ".join(f"Ratio {ratio}" for ratio in RATIOS), "| Mean |")
    print("|---|" + "--:|" * (len(RATIOS) + 2))
    for design in FORMULAS:
        for groups in (6, 20, 100):
            shares = [np.mean([covered(design, groups, ratio, rng) for _ in range(runs)]) for ratio in RATIOS]
            print(
                f"| {design} | {groups} |",
                " | ".join(f"{s:.1%}" for s in [*shares, np.mean(shares)]),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
