"""Small synthetic results of every kind of `Estimates`, and new rows for them."""

import datetime as dt

import numpy as np
import pandas as pd
from storage.sampling import add_sample

import shrinkage as sh


def table(seed=0, units=12):
    """Three years of two rows for each unit."""
    rng = np.random.default_rng(seed)
    unit, year, home = np.indices((units, 3, 2)).reshape(3, -1)
    effect = rng.normal(0, 0.5, units)[unit] + rng.normal(0, 0.2, (units, 3))[unit, year] + unit % 4 / 4
    n = rng.integers(20, 90, len(unit))
    rows = pd.DataFrame({"unit": [f"u{k:02}" for k in unit], "group": unit // 3, "arm": unit % 3})
    rows = rows.assign(year=2020 + year, home=home == 1, size=1 + unit % 4, age=20 + unit % 7 + year, n=n)
    return rows.assign(
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * year, "D"),
        kind=pd.Categorical.from_codes(unit % 2, ["small", "large"]),
        k=rng.binomial(n, 1 / (1 + np.exp(1 - effect))),
        y=effect + rng.normal(0, 0.4, len(unit)),
        se=rng.uniform(0.3, 0.5, len(unit)),
        w=rng.uniform(0.5, 2, len(unit)),
    ).eval("p = k / n")


ROWS, LATER = table(), table(1, 15).query("year == 2022").assign(year=2023, day=pd.Timestamp("2024-01-22"))
# Known units before, during and after their results, and units that were never seen.
ASKED = pd.concat([ROWS[::7], LATER[::3], ROWS[:1].assign(year=2010)], ignore_index=True)


def mixed_fit():
    return sh.lmer("y ~ age + (1 | unit)", ROWS)


UPDATABLE = {
    "rates": lambda rows: sh.rates(rows, "k", "n", "unit"),
    "rates_trend": lambda rows: sh.rates(rows, "k", "n", "unit", "poly(size, 2) + kind", True, "beta"),
    "rates_given": lambda rows: sh.rates(rows, "k", "n", ["kind", "unit"], prior=sh.Beta(2, 5), level=0.8),
    "rates_points": lambda rows: sh.rates(rows, "k", "n", "unit", prior="npmle", weights="w"),
    "rates_exposure": lambda rows: sh.rates(rows, "k", None, "unit", "size", prior="gamma", exposure="n"),
    "rates_time": lambda rows: sh.rates(rows, "k", "n", "unit", "scale(age)", prior="beta", time="year"),
    "rates_within": lambda rows: sh.rates(rows, "k", "n", "unit", within="group", prior="normal"),
    "means": lambda rows: sh.means(rows, "y", "unit", covariates="size + kind"),
    "means_rows": lambda rows: sh.means(rows, "y", se="se", toward=0.5, prior="normal"),
    "means_count": lambda rows: sh.means(rows, "y", "unit", count="n", sd="w", prior="normal"),
    "means_arcsine": lambda rows: sh.means(
        rows, "p", "unit", transform="arcsine", trials="n", prior="normal"
    ),
    "means_dates": lambda rows: sh.means(
        rows, "y", "unit", prior="normal", time="day", half_life=dt.timedelta(9)
    ),
    "means_within": lambda rows: sh.means(rows, "y", "unit", within="group", weights="w", prior="normal"),
    "experiments": lambda rows: sh.experiments(rows, "group", control=0),
}
OTHERS = {
    "james_stein": lambda rows: sh.james_stein(rows.groupby("unit")["y"].mean(), 0.2),
    "splits": lambda rows: sh.splits(rows, "unit", "home", "y", adjust="w"),
    "consistency": lambda rows: sh.consistency(rows, "unit", "y"),
    "trial": lambda rows: sh.trial(rows.query("home"), "y", "unit", "year", checks=["u00"]),
    "ranef": lambda rows: mixed_fit().ranef("unit"),
    "predictions": lambda rows: mixed_fit().estimates(rows.query("year == 2022"), "unit"),
    "scored": lambda rows: UPDATABLE["rates_trend"](rows).score(LATER),
    "projected": lambda rows: UPDATABLE["means_dates"](rows).project(LATER[::2]),
}
CASES = UPDATABLE | OTHERS


if __name__ == "__main__":
    asked = ASKED[["unit", "group", "arm", "year", "day", "size", "kind", "age", "n", "y", "se"]]
    asked = asked.astype({"day": str}).to_dict("list")
    for name, fitted in CASES.items():
        questions = [{"ask": "table"}, {"ask": "predict", "with": {"new_data": asked}}]
        if name in ("consistency", "trial", "ranef"):
            questions.append({"ask": "ranks"})
        add_sample(f"estimates-{name.replace('_', '-')}", fitted(ROWS), questions)
