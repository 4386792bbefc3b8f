"""Units within groups, and portfolios of experiments.

    python benchmarks/nesting.py coverage | lifts | upworthy | speed [replicates]

Upworthy's tests are read from $UPWORTHY, a CSV file with columns test, arm, impressions and clicks.
"""

import os
import sys
import time

import numpy as np
import pandas as pd
from leaders_halves import halves
from scipy.special import expit
from timing import markdown_table

import shrinkage as sh

LEADERS = 5
SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "t3": lambda rng, size: rng.standard_t(3, size) / 3**0.5,
    "2% stars": lambda rng, size: 0.6 * rng.normal(size=size) + 5 * (rng.random(size) < 0.02),
    "80% null": lambda rng, size: 2 * rng.normal(size=size) * (rng.random(size) < 0.2),
    "none": lambda rng, size: np.zeros(size),
}


def simulated(kind, groups, of_groups, of_units, rng):
    """Groups of one to seven units, whose spread within a group is 0.7 of that between groups."""
    group = np.repeat(np.arange(groups), rng.permutation(np.resize([4, 1, 7, 2, 6, 3, 5], groups)))
    value = SHAPES[of_groups](rng, groups)[group] + 0.7 * SHAPES[of_units](rng, len(group))
    units = pd.DataFrame({"group": group, "unit": np.arange(len(group)), "true": value})
    if kind == "means":
        se = rng.uniform(0.4, 1.2, len(group))
        return units.assign(y=rng.normal(value, se), se=se)
    n = np.ceil(int(kind.split()[0]) * rng.lognormal(size=len(group))).astype(int)
    rate = expit(-3.5 + 0.6 * value)
    return units.assign(true=rate, k=rng.binomial(n, rate), n=n)


def fitted(data, **options):
    if "se" in data:
        return sh.means(data, "y", "unit", "se", **options)
    return sh.rates(data, "k", "n", "unit", **options)


def coverage(replicates=20):
    rng, rows = np.random.default_rng(0), []
    truths = [(5, "normal", "normal"), (20, "normal", "normal"), (250, "normal", "normal")]
    truths += [(250, "t3", "t3"), (250, "normal", "2% stars"), (250, "2% stars", "normal")]
    for kind in ("means", "300 trials", "30 trials"):
        for groups, of_groups, of_units in truths:
            found = []
            for _ in range(replicates):
                data, scores = simulated(kind, groups, of_groups, of_units, rng), []
                for prior in ("auto", "normal"):
                    table = fitted(data, within="group", prior=prior).table.reset_index()
                    covered = data["true"].between(table["lower"], table["upper"])
                    top = table["estimate"].nlargest(LEADERS).index
                    scores += [
                        covered.mean(),
                        covered[top].mean(),
                        np.mean((table["estimate"] - data["true"]) ** 2),
                    ]
                found.append([*scores, np.mean((fitted(data).estimate - data["true"]) ** 2)])
            every, top, error, _, normal_top, _, flat = np.mean(found, 0)
            shares = [f"{share:.0%}" for share in (every, top, normal_top)]
            rows.append([kind, str(groups), f"{of_groups}, {of_units}", *shares, f"{error / flat:.2f}"])
    headings = ["Data", "Groups", "Groups, units", "All", "Leaders", "With normal priors", "Error"]
    print(markdown_table(headings, rows))


def portfolio(tests, arms, shape, shared, rng):
    """Lifts of about 15% over arm 0, a `shared` part of whose variance is common to a test's arms."""
    lifts = (1 - shared) ** 0.5 * SHAPES[shape](rng, (tests, arms)) + shared**0.5 * SHAPES[shape](
        rng, (tests, 1)
    )
    lifts[:, 0] = 0
    rate = expit(rng.normal(-3.5, 0.6, (tests, 1)) + 0.15 * lifts)
    n = np.ceil(rng.lognormal(8.3, 0.7, (tests, 1))).astype(int).repeat(arms, 1)
    columns = {"k": rng.binomial(n, rate), "n": n, "true": rate / rate[:, :1] - 1}
    columns |= {"test": np.indices(n.shape)[0], "arm": np.indices(n.shape)[1]}
    columns |= {"loss": rate.max(1, keepdims=True) - rate}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def lifts(replicates=10):
    rng, rows = np.random.default_rng(0), []
    cases = [(10, 2, "normal", 0), (10, 4, "normal", 0.5), (300, 2, "normal", 0), (300, 2, "t3", 0)]
    cases += [(300, 2, "2% stars", 0), (300, 2, "80% null", 0), (300, 4, "normal", 0), (300, 4, "t3", 0.5)]
    for tests, arms, shape, shared in cases:
        found = []
        for _ in range(replicates * (5 if tests < 50 else 1)):
            data = portfolio(tests, arms, shape, shared, rng)
            table = data.join(sh.experiments(data, control=0).table.reset_index(drop=True).drop(columns="n"))
            table["covered"] = table["true"].between(table["lower"], table["upper"])
            picked = table.loc[table.groupby("test")["expected_loss"].idxmin()]
            top = table[table["arm"] > 0].nlargest(LEADERS, "estimate")
            found.append(
                [
                    table["covered"][table["arm"] > 0].mean(),
                    *top[["covered", "raw", "estimate", "true"]].mean(),
                    picked["p_best"].mean(),
                    (picked["loss"] == 0).mean(),
                    *picked[["expected_loss", "loss"]].mean(),
                ]
            )
        every, top, raw, claimed, true, p_best, best, expected, loss = np.mean(found, 0)
        figures = [
            f"{every:.0%}",
            f"{top:.0%}",
            f"{raw:.0%}, {claimed:.0%}, {true:.0%}",
            f"{p_best:.0%}, {best:.0%}",
        ]
        rows.append([f"{tests} of {arms}", shape, str(shared), *figures, f"{loss / expected:.2f}"])
    headings = ["Tests", "Lifts", "Shared", "All", "Leaders", "Their lift: raw, claimed, true"]
    print(markdown_table([*headings, "Pick is best: claimed, true", "Loss over expected"], rows))


def held_out(rng):
    tests = pd.read_csv(os.environ["UPWORTHY"])
    return tests[["test", "arm"]].join(halves(tests["clicks"], tests["impressions"], rng))


def winners(data, control):
    """Each test's pick: its raw and claimed lift, and the held-out rates of it and of its baseline."""
    table = data.join(sh.experiments(data, control=control).table.drop(columns="n"), on=["test", "arm"])
    table["baseline"] = table.groupby("test")["later"].transform("mean" if control is None else "first")
    return table.loc[table.groupby("test")["expected_loss"].idxmin()]


def claims(picked):
    """Lifts are weighted by the held-out baseline, since a ratio of noisy rates is biased."""
    raw, claimed = np.average(picked[["raw", "estimate"]].fillna(0), 0, picked["baseline"])
    return raw, claimed, picked["later"].sum() / picked["baseline"].sum() - 1


def upworthy(replicates=5):
    rng, found, rates = np.random.default_rng(0), {}, {}
    for _ in range(replicates):
        data = held_out(rng)
        for control, name in ((None, "the arms' mean"), (0, "the first arm")):
            picked = winners(data, control)
            found.setdefault(f"Every test's pick, over {name}", []).append(claims(picked))
            top = picked.nlargest(len(picked) // 10, "estimate")
            found.setdefault(f"The top tenth of picks, over {name}", []).append(claims(top))
        data["failures"] = data["n"] - data["k"]
        fit = sh.glmer("cbind(k, failures) ~ (1 | test/arm)", data)
        estimates = {
            'within="test"': sh.rates(data, "k", "n", "arm", within="test").predict(data),
            "No nesting": sh.rates(data, "k", "n", ["test", "arm"]).predict(data),
            "Raw rates": data["k"] / data["n"],
            "glmer's predictions": fit.predict(data),
            "glmer's effects of arms": fit.ranef("arm:test").predict(data),
        }
        for name, values in estimates.items():
            error = np.average((values - data["later"]) ** 2, weights=data["weight"])
            top = values.nlargest(100).index
            rates.setdefault(name, []).append([values[top].mean(), data["later"][top].mean(), error])
    rows = [[name, *(f"{lift:.1%}" for lift in np.mean(each, 0))] for name, each in found.items()]
    print(markdown_table(["Arms", "Raw lift", "Claimed", "Held out"], rows), end="\n\n")
    means = {name: np.mean(each, 0) for name, each in rates.items()}
    rows = [
        [name, f"{a:.2%}", f"{b:.2%}", f"{c / means['Raw rates'][2]:.3f}"]
        for name, (a, b, c) in means.items()
    ]
    rows[-1][1] = rows[-1][3] = ""  # Effects are not rates.
    print(markdown_table(["Ranked by", "Top 100: claimed", "Held out", "Error of all"], rows))


def seconds(function, *arguments, **options):
    start = time.process_time()
    len(function(*arguments, **options).table)
    return f"{time.process_time() - start:.2g}"


def speed():
    rng, rows = np.random.default_rng(0), []
    for groups in (100, 25, 5_000, 25_000):  # The first compiles.
        kinds = [simulated(kind, groups, "t3", "t3", rng) for kind in ("means", "300 trials")]
        times = [seconds(fitted, data, within="group") for data in kinds]
        times.append(seconds(sh.experiments, portfolio(groups, 4, "t3", 0.5, rng), control=0))
        rows.append([f"{4 * groups:,}", *times])
    print(markdown_table(["Units", "means", "rates", "experiments"], rows[1:]))


if __name__ == "__main__":
    {"coverage": coverage, "lifts": lifts, "upworthy": upworthy, "speed": speed}[sys.argv[1]](
        *map(int, sys.argv[2:])
    )
