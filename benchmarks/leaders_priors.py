"""`prior="auto"` beside the classical prior and the NPMLE, over populations of five shapes."""

import numpy as np
import pandas as pd
from scipy.special import expit
from timing import markdown_table

import shrinkage as sh

# Each has a standard deviation near 1, as does a typical unit's noise.
TRUTHS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "t3": lambda rng, n: 0.6 * rng.standard_t(3, n),
    "lognormal": lambda rng, n: 0.5 * rng.lognormal(size=n) - 0.8,
    "2% stars": lambda rng, n: rng.normal(0, 0.5, n) + 5 * (rng.random(n) < 0.02),
    "two humps": lambda rng, n: rng.choice([-1.1, 1.1], n) + rng.normal(0, 0.3, n),
}
CLASSICAL = {"means": "normal", "proportions": "beta", "event rates": "gamma"}
REPEATS = {20: 300, 100: 150, 1_000: 60, 10_000: 30}
LEADERS = 5


def simulated(kind, shape, units, rng):
    """The true values, and a function that fits their data with a given prior."""
    signal, se = TRUTHS[shape](rng, units), rng.uniform(0.5, 1.5, units)
    if kind == "means":
        data = {"y": rng.normal(signal, se), "se": se}
        return signal, lambda prior: sh.means(data, "y", se="se", prior=prior)
    truth, size = expit(-2 + 0.3 * signal), np.round(100 / se**2).astype(int)
    if kind == "proportions":
        data = {"k": rng.binomial(size, truth), "n": size}
        return truth, lambda prior: sh.rates(data, "k", "n", prior=prior)
    data = {"k": rng.poisson(size * truth), "n": size}
    return truth, lambda prior: sh.rates(data, "k", exposure="n", prior=prior)


def accuracy(kind, shape, units, repeats, seed=0):
    """Coverage of all units and of the leaders, and the squared error over the better rival's."""
    rng, rows = np.random.default_rng([seed, units]), []
    for _ in range(repeats):
        truth, fit = simulated(kind, shape, units, rng)
        row, fits = {}, {"auto": fit("auto"), "classical": fit(CLASSICAL[kind])}
        for name, result in fits.items():
            table = result.table
            covered = (table["lower"] <= truth) & (truth <= table["upper"])
            row[f"{name} all"] = covered.mean()
            row[f"{name} leaders"] = covered[table["estimate"].nlargest(LEADERS).index].mean()
        if kind != "event rates":
            fits["npmle"] = fit("npmle")
        rows.append(row | {name: np.mean((result.estimate - truth) ** 2) for name, result in fits.items()})
    found = pd.DataFrame(rows).mean()
    found["error"] = found["auto"] / found.filter(["classical", "npmle"]).min()
    return found


def calibration(kind, shape, units, repeats, seed=0):
    """What is claimed of the leaders, and how often it is so."""
    rng, rows = np.random.default_rng([seed, units]), []
    for _ in range(repeats):
        truth, fit = simulated(kind, shape, units, rng)
        result = fit("auto")
        top, ranks = result.estimate.nlargest(LEADERS).index, result.ranks().sort_index()
        true_rank, bar = pd.Series(truth).rank(ascending=False), result.estimate[top[-1]]
        gap, true_gap = result.compare(top[0], top[1]), truth[top[0]] - truth[top[1]]
        rows.append(
            {
                "p_best": ranks["p_best"][top[0]],
                "is best": true_rank[top[0]] == 1,
                "prob_above": result.prob_above(bar)[top].mean(),
                "is above": np.mean(truth[top] > bar),
                "compare": gap["probability"],
                "is ahead": true_gap > 0,
                "gap covered": gap["lower"] <= true_gap <= gap["upper"],
                "rank covered": true_rank.between(ranks["rank_lower"], ranks["rank_upper"])[top].mean(),
            }
        )
    return pd.DataFrame(rows).astype(float).mean()


def main():
    for kind in CLASSICAL:
        rows = []
        for shape in TRUTHS:
            found = [accuracy(kind, shape, units, repeats) for units, repeats in REPEATS.items()]
            cells = [f"{f['auto leaders']:.0%}, {f['auto all']:.1%}, {f['error']:.2f}" for f in found]
            rows.append([shape, *cells, f"{found[2]['classical leaders']:.0%}"])
        header = [kind.capitalize(), *(f"{units:,} units" for units in REPEATS), "Classical, 1,000"]
        print(markdown_table(header, rows), end="\n\n", flush=True)
    found = {shape: calibration("means", shape, 100, 100) for shape in TRUTHS}
    rows = [[shape, *(f"{value:.0%}" for value in row)] for shape, row in found.items()]
    print(markdown_table(["100 means", *found["normal"].index], rows))
