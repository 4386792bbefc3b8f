"""`time=`: the filters against dense algebra, and the estimates against simulated truth."""

from contextlib import suppress
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit

import shrinkage as sh
from shrinkage.empirical_bayes.drift.clock import Clock
from shrinkage.empirical_bayes.drift.history import Drift, Periods


@cache
def simulate(units=300, walk=False):
    """Seven years of values with a spread near one, about a shared trend and an effect of age."""
    rng = np.random.default_rng(units)
    form = rng.normal(size=(units, 7))
    for year in range(1, 7):
        form[:, year] = (
            form[:, year - 1] + form[:, year] / 2 if walk else 0.8 * form[:, year - 1] + 0.6 * form[:, year]
        )
    unit, year = np.indices(form.shape).reshape(2, -1)
    age, n = rng.integers(20, 36, units)[unit] + year, np.ceil(rng.lognormal(5, 0.8, len(unit))).astype(int)
    true = 0.7 * (rng.normal(size=units)[unit] + form.ravel()) + 0.1 * year - 0.05 * (age - 30)
    rate, se = expit(-2 + 0.4 * true), 8 / np.sqrt(n)
    columns = {"unit": unit, "year": 2010 + year, "age": age, "true": true, "rate": rate, "n": n, "se": se}
    return pd.DataFrame(columns).assign(y=rng.normal(true, se), k=rng.binomial(n, rate))


means = partial(sh.means, value="y", unit="unit", time="year")
rates = partial(sh.rates, successes="k", unit="unit", time="year")
FITS = {
    "proportions": (partial(rates, trials="n", covariates="age"), "rate"),
    "exposure": (partial(rates, exposure="n", prior="gamma"), "rate"),
    "errors": (partial(means, se="se", covariates="age"), "true"),
    "weights": (partial(means, weights="n"), "true"),
    "half-life": (partial(means, count="n", half_life=1.5), "true"),
}
SMALL = simulate(40)


@cache
def small_means(half_life=None):
    return means(SMALL, se="se", prior="normal", half_life=half_life)


@pytest.mark.parametrize("start", [1, 0])
@pytest.mark.parametrize("half_life", [None, 2])
def test_the_filters_agree_with_dense_algebra(half_life, start):
    rng = np.random.default_rng(0)
    time, value, weight = np.sort(rng.uniform(0, 9, 6)), rng.normal(size=6), rng.uniform(1, 9, 6)
    drift, zeros = Drift(0.8, 0.5, 0.3, 0.1, 2.0, 0.0, start), np.zeros(6)
    cells = Periods(zeros.astype(int), time, np.empty((0, 6)), value, weight, zeros, zeros, zeros + 1)
    left = np.exp(-0.3 * (time - time[0]))
    moving = 0.5 * (np.exp(-0.3 * np.abs(time - time[:, None])) - (1 - start) * np.outer(left, left))
    covariance = moving + np.diag(2 / weight + 0.1)
    best, on_cells = np.linalg.solve(covariance, np.column_stack([zeros + 1, moving[-1]])).T
    shares = best if half_life is None else weight * 0.5 ** ((time[-1] - time) / half_life)
    shares = shares / shares.sum()
    variance = shares @ covariance @ shares
    if half_life is not None:
        on_cells = shares * (shares @ moving[-1]) / variance
    expected = (
        shares @ value,
        variance,
        on_cells @ value,
        on_cells.sum(),
        moving[-1, -1] - on_cells @ moving[-1],
    )
    assert_allclose(np.ravel(cells.evidence(drift, half_life, cells.last)[:5]), expected)

    whitened = np.linalg.solve(np.linalg.cholesky(covariance + 0.8), value)
    assert_allclose(cells.whitened(drift, value[:, None])[:, 0], whitened)
    residuals = value - best @ value / best.sum()
    deviance = residuals @ np.linalg.solve(covariance, residuals) + np.linalg.slogdet(covariance)[1]
    assert cells.contrasts(drift)[0, 0] == pytest.approx(deviance + np.log(best.sum()))


@pytest.mark.parametrize(
    ("kind", "walk"), [*((kind, False) for kind in FITS), ("proportions", True), ("errors", True)]
)
def test_intervals_cover_now_and_a_period_ahead(kind, walk):
    (fit, name), data = FITS[kind], simulate(walk=walk)
    past, now, coming = data[data.year < 2016], data[data.year == 2015], data[data.year == 2016]
    found = fit(past)
    for table, rows in (found.table, now), (found.project(coming).table, coming):
        true = rows[name].to_numpy()
        assert np.mean((table.lower < true) & (true < table.upper)) == pytest.approx(0.95, abs=0.04)
    plain = fit(past, time=None, half_life=None, covariates=None)
    ours, theirs = (np.mean((each.predict(coming) - coming[name]) ** 2) for each in (found, plain))
    assert ours < 0.9 * theirs


def test_the_effect_of_age_is_found():
    data = simulate(2000)  # The standard error is a tenth of the effect.
    assert FITS["errors"][0](data).coefficients["age"] == pytest.approx(-0.05, rel=0.25)
    assert FITS["proportions"][0](data).coefficients["age"] == pytest.approx(-0.02, rel=0.25)


def test_without_drift_little_is_lost():
    data = simulate()
    true = data.groupby("unit").true.transform("mean")
    data = data.assign(y=data.y - data.true + true)
    found, plain = means(data, se="se"), sh.means(data, "y", "unit", "se")
    assert found.half_life > 10
    assert np.mean((found.predict(data[6::7]) - true) ** 2) < 1.05 * np.mean(
        (plain.predict(data[6::7]) - true) ** 2
    )


def test_a_wild_row_among_skewed_amounts_does_not_lead():
    data = simulate().loc[lambda rows: rows.index.repeat(4)].assign(true=lambda rows: np.exp(rows.true / 3))
    true, rng, shares = data.groupby("unit").true.last(), np.random.default_rng(0), []
    for _ in range(4):  # One sample of such rows fixes the drift only roughly.
        table = means(data.assign(y=data.true * rng.lognormal(-0.5, 1, len(data)))).table
        inside = (table.lower < true) & (true < table.upper)
        shares.append([inside.mean(), inside[table.estimate.nlargest(20).index].mean()])
    assert np.mean(shares, axis=0).min() > 0.9


def test_a_result_one_half_life_old_counts_half():
    fit = small_means(3)
    rows = {"unit": [-1, -1, -2, -2, -3, -3], "year": [2013, 2016] * 3, "y": [0, 0, 1, 0, 0, 1], "se": 1}
    level, old, recent = fit.score(rows).estimate[[-1, -2, -3]]
    assert (old - level) / (recent - level) == pytest.approx(0.5)


def test_predict_follows_the_period_in_each_row():
    fit = rates(SMALL, trials="n")
    top = fit.estimate.idxmax()
    years = [2009, 2012, 2016, 2017, 2030, None]
    before, then, now, soon, later, missing = fit.predict({"unit": top, "year": years})
    assert now == fit.estimate[top] == fit.predict({"unit": [top]})[0]
    assert np.isnan(missing)
    assert before == pytest.approx(fit.predict({"unit": [-1], "year": [2009]})[0])
    assert len({then, now, soon, later}) == 4
    assert fit.project({"unit": top, "year": [2016, 2017, 2020]}).table.se.is_monotonic_increasing
    # An earlier period is estimated without the results that followed.
    early = fit.score(SMALL[(SMALL.unit == top) & (SMALL.year <= 2012)], history=False)
    assert then == pytest.approx(early.predict({"unit": [top], "year": [2012]})[0], rel=0.02)


@pytest.mark.parametrize("kind", ["proportions", "weights", "half-life"])
def test_update_equals_a_fit_to_all_the_rows(kind):
    fit, late = FITS[kind][0], (SMALL.year > 2014) | (SMALL.unit > 35) | (SMALL.index % 11 == 0)
    found, whole = fit(SMALL[~late]).update(SMALL[late]), fit(SMALL)
    assert_frame_equal(found.table, whole.table, rtol=1e-8)
    assert found.half_life == pytest.approx(whole.half_life)


def test_score_adds_the_earlier_periods_once():
    fit, new = FITS["proportions"][0](SMALL[SMALL.year < 2016]), SMALL[SMALL.year == 2016]
    together = fit.score(SMALL, history=False).table
    assert_frame_equal(fit.score(new).table, together)
    assert_frame_equal(fit.score(SMALL).table, together)
    assert_frame_equal(fit.score(SMALL[SMALL.year < 2016]).table, fit.table, rtol=1e-6)


DAYS = pd.Timestamp("2024-02-20") + pd.to_timedelta(7 * (SMALL.year - 2010), "D")


@pytest.mark.parametrize(
    "days",
    [
        DAYS,
        DAYS.dt.date,
        DAYS.dt.tz_localize("Asia/Tokyo"),
        DAYS.dt.to_period("D"),
        DAYS.dt.strftime("%d %b %Y"),
        DAYS.dt.strftime("%d/%m/%Y"),
        DAYS.dt.strftime("%Y%m%d").astype(int),
    ],
    ids=["stamps", "dates", "zoned", "periods", "words", "day first", "digits"],
)
def test_dates_are_counted_in_days(days):
    data = SMALL.assign(year=days)
    found = means(data[:-9], se="se", prior="normal", half_life=pd.Timedelta(weeks=2)).update(data[-9:])
    expected = small_means(2)
    assert found.half_life == 14
    assert_allclose(found.predict(data), expected.predict(SMALL), atol=1e-4)


@pytest.mark.parametrize(
    ("labels", "gaps"),
    [
        ([202351, 202352, 202401, 202403], [1, 1, 2]),
        ([202052, 202053, 202101], [1, 1]),
        (["2010-11", "2011-12", "2013-14"], [1, 2]),
        (["2009-10", "2010-11", "2011-12"], [1, 1]),
        (["2011-12", "2012-01"], [31]),
        (["1998/99", "1999/00", "2001/2002"], [1, 2]),
        (["2023Q4", "2024-Q1", "2024 Q2"], [92, 91]),
        (["2023-W52", "2024-W01"], [7]),
    ],
)
def test_weeks_quarters_and_seasons_run_on_into_the_next_year(labels, gaps):
    labels = pd.Index(labels)
    assert np.diff(Clock.of("t", labels).read(labels)).tolist() == gaps


def test_weeks_take_a_span_as_half_life_and_end_at_53():
    clock = Clock.of("t", pd.Index([202351, 202401]))
    assert clock.length("14 days") == 2
    with pytest.raises(sh.ShrinkageError, match="years and weeks"):
        clock.read(pd.Index([202499]))


def test_weeks_are_the_same_after_saving(tmp_path):
    weeks = SMALL.assign(year=np.r_[202349:202353, 202401:202404][SMALL.year - 2010])
    found = means(weeks, se="se", prior="normal")
    assert found.title.endswith("202403")
    sh.save(found, tmp_path / "weeks")
    assert_allclose(sh.load(tmp_path / "weeks").predict(weeks), small_means().predict(SMALL), atol=1e-6)


def test_a_large_mean_changes_nothing():
    found = means(SMALL.assign(y=SMALL.y + 1e9), se="se", prior="normal")
    assert_allclose(found.estimate - 1e9, small_means().estimate, atol=1e-4)


def test_precise_results_with_gaps_give_precise_estimates():
    rng = np.random.default_rng(0)
    (unit, year), true = np.nonzero(rng.random((30, 5)) < 0.7), rng.normal(size=30)
    table = means({"unit": unit, "year": year, "y": rng.normal(true[unit], 1e-4)}).table
    assert_allclose(table.estimate, true[table.index], atol=4e-4)  # four errors of a single row
    assert table.se.max() < 2e-4


def test_a_few_tosses_of_fair_coins_keep_their_noise():
    (unit, year), covered = np.indices((7, 2)).reshape(2, -1), []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        n = rng.integers(1, 7, 7)[unit]
        tosses = {"unit": unit, "year": year, "n": n, "k": rng.binomial(n, 0.5)}
        table = rates(tosses, trials="n", prior="beta").table
        covered.append(np.mean((table.lower < 0.5) & (table.upper > 0.5)))
    assert min(covered) > 0.8


def test_a_units_error_does_not_depend_on_who_else_is_asked_for():
    fit = small_means()
    alone, crowded = (fit.project({"unit": units, "year": 2018}).table.se for units in ([0], [0] + [1] * 99))
    assert alone.iloc[0] == pytest.approx(crowded.iloc[0])
    assert fit.score(SMALL[SMALL.unit == 0]).table.se[0] == pytest.approx(fit.table.se[0])


def test_any_text_is_read_as_a_time_or_refused():
    rng, pieces = (
        np.random.default_rng(0),
        ["2024", "08", "1", "-", "/", ".", " ", "T", ":", "Aug", "e9", "Z", "inf"],
    )
    read = 0
    for _ in range(80):
        labels = pd.Index(["".join(rng.choice(pieces, rng.integers(1, 6)))])
        with suppress(sh.ShrinkageError):
            assert np.isfinite(Clock.of("t", labels).read(labels)).all()
            read += 1
    assert 0 < read < 80


def test_one_period_gives_the_plain_estimates():
    first = SMALL[SMALL.year == 2010]
    found = rates(first, trials="n", prior="beta")
    assert_allclose(found.estimate, sh.rates(first, "k", "n", "unit", prior="beta").estimate, rtol=1e-5)
    assert "No unit has two periods" in found.notes[-1]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"time": None, "half_life": 2}, "half_life needs time"),
        ({}, {"unit": None}, "time needs unit"),
        ({}, {"unit": ["unit", "year"]}, "time needs unit"),
        ({}, {"half_life": 0}, "above zero"),
        ({}, {"half_life": "2 days"}, "in the units of 'year'"),
        ({}, {"min_trials": 5}, "ignore time"),
        ({"year": "03/04/2024"}, {}, "day and month are clear"),
        ({"k": 0}, {}, "no successes"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        rates(SMALL.assign(**change), trials="n", **options)


def seasons(rng, true, trials):
    """Four years, in each of which `trials` is given the rates that the results so far suggest."""
    years, k, n = [], 0, 0
    for year in range(4):
        new = trials((k + 25) / (n + 100))
        years.append(pd.DataFrame({"unit": range(len(true)), "year": year, "n": new}))
        years[-1]["k"] = rng.binomial(new, true)
        k, n = k + years[-1]["k"].to_numpy(), n + new
    return pd.concat(years)


def test_regulars_are_not_shrunk_towards_a_crowd_of_weak_units():
    rng = np.random.default_rng(0)
    true = rng.beta(25, 75, 1000)
    trials = np.ceil(20 * (4 * true) ** 5).astype(int)
    data = seasons(rng, true, lambda _: trials)
    plain, fit = rates(data, trials="n", prior="beta"), rates(data, trials="n")
    errors = [np.average((each.estimate - true) ** 2, weights=trials) for each in (plain, fit)]
    assert errors[1] < 0.95 * errors[0]
    assert "others like them" in str(fit.summary().facts)
    assert_allclose(fit.score(data, history=False).estimate, fit.estimate, rtol=0.01)


def test_a_busy_crowd_of_weak_units_keeps_its_own_hump():
    rng, weak = np.random.default_rng(0), np.arange(900) < 300
    true = np.where(weak, rng.beta(60, 440, 900), rng.beta(130, 370, 900))
    trials = np.ceil(np.where(weak, 70, 500) * rng.random(900) ** 2).astype(int)
    found = rates(seasons(rng, true, lambda _: trials), trials="n", trend=True)
    assert abs(np.mean((found.estimate - true)[weak & (trials > 40)])) < 0.015


def test_trials_that_follow_the_results_are_not_taken_for_merit():
    rng = np.random.default_rng(0)
    true = rng.beta(25, 75, 400)
    data = seasons(rng, true, lambda rate: np.full(400, 60 * (4 * rate) ** 6).astype(int) + 1)
    fit = rates(data, trials="n")
    assert "others like them" not in str(fit.summary().facts)
    assert "trend=True" not in str(fit.notes)
    errors = [np.mean((each.estimate - true) ** 2) for each in (fit, rates(data, trials="n", trend=True))]
    assert errors[1] < 1.1 * errors[0]
