"""`update` equals a fit to all the rows, and `score` remembers a known unit."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import shrinkage as sh


def simulate(units=80, rows=1200):
    rng = np.random.default_rng(3)
    unit = np.sort(rng.integers(0, units, rows))
    effect, x, n = rng.standard_t(2, units)[unit], rng.normal(size=units)[unit], rng.integers(0, 400, rows)
    rate = 1 / (1 + np.exp(3 - 0.4 * effect + rng.normal(0, 0.4, rows)))
    table = {
        "unit": unit,
        "site": unit % 2,
        "x": x,
        "kind": np.array(list("abc"))[3 * unit // units],
        "heavy": effect + rng.standard_t(3, rows) * rng.lognormal(0, 0.5, units)[unit],
        "skewed": rng.lognormal(rng.normal(0, 0.3, units)[unit], 1.2),
        "stars": np.clip(np.rint(4.3 + effect / 2 + rng.normal(size=rows)), 1, 5),
        "w": rng.lognormal(0, 0.5, rows),
        "k": rng.binomial(n, rate),
        "n": n,
        "share": rate,
        "size": n + 1,
        "day": np.where(unit > 0.8 * units, rng.integers(1, 3, rows), rng.integers(0, 3, rows)),
    }
    data = pd.DataFrame(table).sort_values("day", kind="stable", ignore_index=True)
    data.loc[[5, rows - 5], ["heavy", "k"]] = np.nan
    return data


ROWS = simulate()
means, rates = partial(sh.means, unit="unit"), partial(sh.rates, successes="k", unit="unit")
FITS = {
    "heavy tails": partial(means, value="heavy"),
    "skewed": partial(means, value="skewed"),
    "stars": partial(means, value="stars"),
    "normal": partial(means, value="heavy", prior="normal", toward=0, level=0.8),
    "npmle": partial(means, value="heavy", prior="npmle"),
    "bases": partial(means, value="heavy", covariates="bs(x, df=5) + scale(unit) + kind", prior="normal"),
    "errors": partial(means, value="heavy", se="w", unit=["site", "unit"]),
    "weights": partial(means, value="skewed", weights="w"),
    "counts": partial(means, value="heavy", count="size"),
    "counts and sds": partial(means, value="heavy", count="size", sd="w"),
    "arcsine": partial(means, value="share", transform="arcsine", trials="size", prior="normal"),
    "each row": partial(means, value="heavy", se="w", unit=None, covariates="x", prior="normal"),
    "overdispersed": partial(rates, trials="n"),
    "exposure": partial(rates, exposure="size", covariates="x", trend=True, weights="w"),
    "beta": partial(rates, trials="n", prior="beta", covariates="poly(x, 2) + kind"),
    "npmle of rates": partial(rates, trials="n", prior="npmle"),
    "supplied": partial(rates, trials="n", prior=sh.Beta(2, 30)),
    "rows of rates": partial(rates, trials="n", unit=None, prior="beta"),
}


@pytest.mark.parametrize("kind", FITS)
def test_update_equals_a_fit_to_all_the_rows(kind):
    first, second, third = (rows for _, rows in ROWS.groupby("day"))
    start = FITS[kind](first)
    before = start.estimate.copy()
    found, whole = pickle.loads(pickle.dumps(start.update(second))).update(third), FITS[kind](ROWS)
    assert_frame_equal(found.table, whole.table, rtol=1e-8, atol=1e-11, check_index_type=False)
    assert (found.summary().facts, found.notes) == (whole.summary().facts, whole.notes)
    new = ROWS[:4].assign(unit=[0, 1, 40, -1])
    np.testing.assert_allclose(found.predict(new), whole.predict(new), rtol=1e-8)
    assert start.estimate.equals(before)


def test_the_cases_reach_the_learned_noise_and_shapes():
    facts = {
        kind: str(FITS[kind](ROWS).summary().facts) for kind in ("heavy tails", "skewed", "overdispersed")
    }
    assert "standard deviations from" in facts["heavy tails"]
    assert "Closest classical prior" in facts["heavy tails"]
    assert "skewness" in facts["skewed"]
    assert "beyond chance" in facts["overdispersed"]


def test_one_new_row_can_bring_a_new_level_of_a_covariate():
    fit = partial(rates, trials="n", prior="beta", covariates="kind")
    new = ROWS[:1].assign(unit=999, kind="z", k=3.0, n=50)
    assert_frame_equal(fit(ROWS).update(new).table, fit(pd.concat([ROWS, new])).table)
    with pytest.raises(sh.ShrinkageError, match="'kind' varies within"):
        fit(ROWS).update(new.assign(unit=0))


@pytest.mark.parametrize("spelled", [str, float, "category", "Int64"])
def test_labels_of_another_type_find_their_units(spelled):
    fit, old, new = FITS["supplied"], ROWS[ROWS.day == 0], ROWS[ROWS.day > 0]
    found = fit(old).update(new.astype({"unit": spelled}))
    assert_frame_equal(found.table, fit(ROWS).table, check_index_type=False)


def test_a_day_with_no_rows_changes_nothing():
    fit = FITS["bases"](ROWS)
    assert_frame_equal(fit.update(ROWS[:0]).table, fit.table, rtol=1e-9)


def test_categories_keep_their_order():
    data = ROWS.assign(unit=pd.Categorical(ROWS.unit, np.arange(80)[::-1]))
    assert_frame_equal(FITS["supplied"](data[:300]).update(data[300:]).table, FITS["supplied"](data).table)


def test_files_are_read_a_part_at_a_time(tmp_path):
    for name, rows in {"old": ROWS[:700], "new": ROWS[700:]}.items():
        rows.to_parquet(tmp_path / f"{name}.parquet", row_group_size=200)
    for kind in ("bases", "counts and sds"):
        found = FITS[kind](tmp_path / "old.parquet").update(tmp_path / "new.parquet")
        assert_frame_equal(found.table, FITS[kind](ROWS).table, rtol=1e-8)


def test_a_result_keeps_no_rows():
    few, many = (len(pickle.dumps(FITS["beta"](data))) for data in (ROWS, pd.concat([ROWS] * 20)))
    assert many < 1.1 * few


def test_rows_that_are_units_are_numbered_on_or_refused():
    counts = pd.DataFrame({"k": [1, 5, 9], "n": 20})
    assert list(sh.rates(counts, "k", "n").update(counts).table.index) == list(range(6))
    named = counts.set_axis(list("abc"))
    with pytest.raises(sh.ShrinkageError, match=r"already has 'a'.*Fit with unit"):
        sh.rates(named, "k", "n").update(named[:1])
    assert sh.rates(named, "k", "n").score(named[:1].assign(k=0)).table.n["a"] == 40


def test_score_adds_a_known_units_history():
    ads = {"ad": ["a", "b"], "k": [80, 30], "n": [10_000, 1_000]}
    fit, new = (
        sh.rates(ads, "k", "n", "ad", prior=sh.Beta(2, 98)),
        {"ad": ["a", "c"], "k": [1, 1], "n": [20, 20]},
    )
    np.testing.assert_allclose(fit.score(new).estimate, [83 / 10_120, 3 / 120])
    assert "1 known unit" in fit.score(new).notes[0]
    np.testing.assert_allclose(fit.score(new, history=False).estimate, 3 / 120)
    with pytest.raises(sh.ShrinkageError, match="Call update on the fitted result"):
        fit.score(new).update(new)


@pytest.mark.parametrize("kind", ["heavy tails", "overdispersed", "weights"])
def test_score_counts_no_row_twice(kind):
    fit, new = FITS[kind](ROWS[:900]), ROWS[900:]
    together = fit.score(ROWS[ROWS.unit.isin(new.unit)], history=False).table
    assert_frame_equal(fit.score(new).table, together, rtol=1e-8)
    np.testing.assert_array_equal(fit.score(ROWS[:900]).table.n, fit.table.n)
    with pytest.raises(sh.ShrinkageError, match="history=False if they do"):
        fit.score(ROWS)
