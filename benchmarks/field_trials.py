"""`trial` on simulated fields, on a large series, and on wheat lines that it has not seen.

`--series` is agridat's george.wheat as a CSV. `--wheat` is a folder with the wheat data of R's BGLR, as
wheat_yields.csv and wheat_markers.csv.gz, with the lines in their first columns.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import markdown_table

import shrinkage as sh


def smooth(plots, down, across):
    """The correlations of AR1 x AR1."""
    row, col = (np.abs(np.subtract.outer(*[plots[side].to_numpy()] * 2)) for side in ("row", "col"))
    return down**row * across**col


def field(t, blocks, width, rng, trend, rho=0.7, nugget=1.0, genetic=1.0):
    """Complete blocks laid out row after row. The true means in this field come second."""
    plot, gen = np.arange(t * blocks), np.concatenate([rng.permutation(t) for _ in range(blocks)])
    plots = pd.DataFrame({"block": plot // t, "row": plot // width, "col": plot % width, "gen": gen})
    ground = trend * np.linalg.cholesky(smooth(plots, rho, rho)) @ rng.normal(size=len(plot))
    ground += rng.normal(size=blocks)[plots["block"]]
    means = 50 + genetic * rng.normal(size=t)
    y = means[gen] + ground + nugget * rng.normal(size=len(plot))
    return plots.assign(**{"yield": y}), means + ground.mean()


def hillside(rng):
    """A slope and a wet patch, which are no autoregression."""
    data, means = field(30, 3, 9, rng, trend=0)
    distance = np.hypot(data["row"] - rng.uniform(0, 9), data["col"] - rng.uniform(0, 8))
    ground = 0.3 * data["col"] - 5 * np.exp(-(distance**2) / 8)
    return data.assign(**{"yield": data["yield"] + ground}), means + ground.mean()


def three_sites(rng, trend):
    """The last site is three times as rough and as noisy."""
    own, parts, levels = rng.normal(size=20), [], []
    for site, scale in enumerate([1, 1, 3]):
        data, level = field(20, 3, 10, rng, trend * scale, nugget=scale, genetic=0)
        data["yield"] += (own + rng.normal(0, 0.5, 20))[data["gen"]]
        parts.append(data.assign(site=site))
        levels.append(level)
    return pd.concat(parts), own + np.mean(levels)


def stars(rng):
    """The first three of sixty entries stand far above the rest."""
    data, means = field(60, 2, 10, rng, trend=0, genetic=0.4)
    lead = 4.0 * (np.arange(60) < 3)
    return data.assign(**{"yield": data["yield"] + lead[data["gen"]]}), means + lead


SERIES = {"environment": "site"}
FIELDS = {
    "No trend": (lambda rng: field(30, 3, 9, rng, trend=0), {}),
    "AR1 x AR1 and noise": (lambda rng: field(30, 3, 9, rng, trend=2), {}),
    "A slope and a patch": (hillside, {}),
    "Three stars, no trend": (stars, {}),
    "Three sites, no trend": (lambda rng: three_sites(rng, 0), SERIES),
    "Three sites with trends": (lambda rng: three_sites(rng, 2), SERIES),
}


def scores(data, true, options):
    result = sh.trial(data, row="row", column="col", as_given=True, **options)
    plain = sh.trial(data, one_variance=True, as_given=True, **options)
    table = result.table
    covered = ((table["lower"] < true) & (true < table["upper"])).to_numpy()
    leaders = np.argsort(-table["estimate"].to_numpy())[:3]
    spatial = "ar1" in (result.fit.residual or "")
    errors = [np.var(own.estimate - true) for own in (result, plain)]
    return spatial, *errors, covered.mean(), covered[leaders].mean()


def fields(repeats, only):
    rows = []
    for name, (simulate, options) in FIELDS.items():
        if only not in name:
            continue
        count = repeats // 2 if options else repeats
        found = [scores(*simulate(np.random.default_rng(seed)), options) for seed in range(count)]
        kept, error, plain, covered, leaders = np.mean(found, 0)
        rows.append(
            [name, str(count), f"{kept:.0%}", f"{error / plain:.2f}", f"{covered:.1%}", f"{leaders:.1%}"]
        )
    print(
        markdown_table(["Field", "Trials", "Trend kept", "Squared error", "Coverage", "Of the top 3"], rows)
    )


def f_tests(repeats, only):
    """How often the F test rejects at 5%, where the entries are alike and where they are not."""
    augmented = sh.designs.augmented(40, 4, 5, rng=1)
    repeated = sh.designs.partially_replicated(40, 20, 6, rng=1)
    complete = field(20, 3, 10, np.random.default_rng(0), 0)[0]
    cases = {
        "Augmented, rows and columns": (augmented, False),
        "Partially replicated, a trend": (repeated, True),
        "Three blocks of 20, a trend": (complete, True),
    }
    rows = []
    for name, (plan, trend) in cases.items():
        if only not in name:
            continue
        plan = plan.rename(columns={"treatment": "gen", "column": "col"})
        gen, shares = pd.factorize(plan["gen"])[0], []
        lines = sum(np.equal.outer(*[plan[side].to_numpy()] * 2) * 1.0 for side in ("row", "col"))
        root = np.linalg.cholesky((4 * smooth(plan, 0.7, 0.7) if trend else lines) + np.eye(len(plan)))
        for genetic, count in ((0, repeats), (1.5, repeats // 4)):
            rejected = 0
            for rng in map(np.random.default_rng, range(count)):
                y = rng.normal(0, genetic, gen.max() + 1)[gen] + root @ rng.normal(size=len(plan))
                result = sh.trial(
                    plan.assign(y=y), "y", row="row", column="col", spatial=trend, as_given=True
                )
                rejected += "gls" in result.average_sed and result.classical["p_value"] < 0.05
            shares.append(f"{rejected / count:.1%}")
        rows.append([name, *shares])
    print(markdown_table(["Field", "Entries alike", "Entries differ"], rows))


def series(path):
    for call in ("First", "Warm"):
        start = time.process_time()
        result = sh.trial(pd.read_csv(path), environment=["year", "loc"])
        fitted = time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            sh.report(result, Path(folder) / "series.html")
        print(f"{call}: {fitted - start:.1f} s to fit, {time.process_time() - start:.1f} s with the report")


def wheat(folder):
    """Five-fold cross-validation over the lines, in each environment."""
    yields = pd.read_csv(folder / "wheat_yields.csv", index_col=0).rename_axis("gen")
    kinship = sh.kinship(pd.read_csv(folder / "wheat_markers.csv.gz", index_col=0))
    fold, rows = np.random.default_rng(0).permutation(len(yields)) % 5, []
    for name, y in yields.items():
        parts = []
        for k in range(5):
            result = sh.trial(y[fold != k].reset_index(), name, relationship=kinship)
            held = result.table.loc[y.index[fold == k]]
            parts.append(held.assign(y=y, spread=np.hypot(held["se"], result.fit.sigma)))
        held = pd.concat(parts)
        covered = ((held["y"] - held["estimate"]).abs() < 1.96 * held["spread"]).mean()
        top = held.nlargest(len(held) // 10, "estimate")[["estimate", "y"]].mean() - y.mean()
        rows.append(
            [name, f"{held['y'].corr(held['estimate']):.2f}", f"{covered:.1%}", *(f"{v:.2f}" for v in top)]
        )
    print(markdown_table(["Yield", "Correlation", "Coverage", "Top tenth, expected", "Found"], rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=50)
    parser.add_argument("--only", default="", help="the fields with this in their names")
    parser.add_argument("--f-tests", type=int, default=0, metavar="REPEATS")
    parser.add_argument("--series", type=Path)
    parser.add_argument("--wheat", type=Path)
    arguments = parser.parse_args()
    if arguments.series:
        series(arguments.series)
    if arguments.wheat:
        wheat(arguments.wheat)
    if arguments.f_tests:
        f_tests(arguments.f_tests, arguments.only)
    if arguments.repeats:
        fields(arguments.repeats, arguments.only)
