"""Consistency: the coverage of its 95% intervals, its speed, and its error on held-out games.

python benchmarks/consistency.py [coverage] [speed] [NBA_GAMES.csv]

The NBA file has a row for each player and game: pid, fgm, fga, fg3m.
"""

import sys

import numpy as np
import pandas as pd
from timing import figure, markdown_table, timed

import shrinkage as sh

REPEATS = {10: 60, 50: 20, 1000: 3}
SPREADS = (0.1, 0.2, 0.4, 0.8)  # between units, in the log of a variance


def schedule(units, rng):
    """Each row's unit, for 5 to 40 games a unit."""
    return np.repeat(np.arange(units), rng.integers(5, 41, units))


def values(units, spread, rng, skewed=False):
    unit, mean = schedule(units, rng), rng.uniform(5, 25, units)
    sd = np.sqrt(mean * np.exp(rng.normal(0, spread, units)))

    def play(who):
        noise = (rng.gamma(4, size=len(who)) - 4) / 2 if skewed else rng.normal(size=len(who))
        return mean[who] + sd[who] * noise

    return {"unit": unit, "y": play(unit)}, {"value": "y"}, sd, mean, play(np.arange(units))


def rates(units, spread, rng, typical=0.45):
    unit, mean = schedule(units, rng), typical * rng.uniform(0.8, 1.2, units)
    rho, trials = 0.05 * np.exp(rng.normal(0, 2 * spread, units).clip(max=2.5)), rng.integers(8, 25, units)

    def play(who, n):
        size = 1 / rho[who] - 1
        return rng.binomial(n, rng.beta(size * mean[who], size * (1 - mean[who])))

    n = rng.poisson(trials[unit])
    data, following = {"unit": unit, "k": play(unit, n), "n": n}, play(np.arange(units), trials) / trials
    return data, {"successes": "k", "trials": "n"}, rho, mean, following


CASES = {
    "normal values": values,
    "skewed values": lambda *given: values(*given, skewed=True),
    "rates near 0.45": rates,
    "rates near 0.1": lambda *given: rates(*given, typical=0.1),
}


def covered(case, units, spread, rng):
    data, options, *truths = case(units, spread, rng)
    table = sh.consistency(data, "unit", **options).table
    return [
        np.mean((table[f"{name}lower"] <= truth) & (truth <= table[f"{name}upper"]))
        for name, truth in zip(("", "mean_", "next_"), truths, strict=True)
    ]


def coverage():
    rng, rows = np.random.default_rng(0), []
    for name, case in CASES.items():
        rows.append([name])
        for units, repeats in REPEATS.items():
            hits = [covered(case, units, spread, rng) for spread in SPREADS for _ in range(repeats)]
            rows[-1].append(" / ".join(f"{100 * share:.1f}" for share in np.mean(hits, 0)))
    print(markdown_table(["Estimate / mean / next game, %", *(f"{n:,} units" for n in REPEATS)], rows))


def speed():
    rows = []
    for case in (values, rates):
        data, options, *_ = case(100_000, 0.4, np.random.default_rng(0))
        seconds, result = timed(lambda d=data, o=options: sh.consistency(d, "unit", **o))
        table = timed(lambda r=result: r.table)[0]
        rows.append([case.__name__, f"{len(data['unit']):,}", figure(seconds), figure(table)])
    print(markdown_table(["100,000 units", "Rows", "Fit, s", "Table, s"], rows))


def held_out(path):
    """Estimate from ten random games of each player with 60 or more, and score on the rest."""
    games = pd.read_csv(path).eval("points = 2 * fgm + fg3m")
    unit = "pid"
    games = games[games.groupby(unit)["points"].transform("size") >= 60].sample(frac=1, random_state=0)
    early = games.groupby(unit).cumcount() < 10
    table = sh.consistency(games[early], unit, "points").table
    later = games[~early].groupby(unit)["points"].var()
    errors = [
        [name, figure((np.log(table[name] / later) ** 2).mean())] for name in ("variance", "shrunk_variance")
    ]
    print(markdown_table(["Field-goal points", "Squared error of log variance"], errors))
    print(sh.consistency(games, unit, successes="fgm", trials="fga").prior)
    few_games(games)


def few_games(games, repeats=20):
    """Estimate from 1 to 30 random games of each player. The others' standard deviation has noise too."""
    rng, players, tables = np.random.default_rng(0), games["pid"].unique(), []
    for _ in range(repeats):
        games = games.sample(frac=1, random_state=rng)
        seen = pd.Series(rng.choice([1, 2, 4, 10, 30], len(players), p=[0.1, 0.1, 0.1, 0.3, 0.4]), players)
        early = games.groupby("pid").cumcount() < games["pid"].map(seen)
        table = sh.consistency(games[early], "pid", "points").table
        tables.append(table.assign(later=games[~early].groupby("pid")["points"].std()))
    groups = {f"{n:,}": table for n, table in pd.concat(tables).groupby("n")}
    groups["The least steady player"] = pd.concat(table.nlargest(1, "estimate") for table in tables)
    rows = [
        [
            name,
            f"{100 * table['later'].between(table['lower'], table['upper']).mean():.0f}",
            f"{table['upper'].quantile(0.99):.1f}",
            f"{np.mean((2 * np.log(table['estimate'] / table['later'])) ** 2):.3f}",
        ]
        for name, table in groups.items()
    ]
    print(markdown_table(["Games", "Covered, %", "Upper limit, 99th percentile", "Squared error"], rows))


if __name__ == "__main__":
    for name in sys.argv[1:] or ["coverage", "speed"]:
        {"coverage": coverage, "speed": speed}.get(name, lambda path=name: held_out(path))()
