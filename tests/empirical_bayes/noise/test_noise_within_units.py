import pickle
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from leaders_noise import (
    MEANS,
    RATES,
    SPLITS,
    TAILS,
    false_alarms,
    fit_consistency,
    fit_means,
    fit_rates,
    games,
    purchases,
    simulate,
)
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import shrinkage as sh


def example(case, seed=0, **options):
    data, columns, truth = case(np.random.default_rng(seed), **options)
    return pd.DataFrame(data), columns, truth


@pytest.mark.parametrize(
    ("case", "fit"),
    [
        (RATES["days differ by 30%"], fit_rates),
        (RATES["repeated visitors"], fit_rates),
        (MEANS["variances differ"], fit_means),
        (MEANS["spending, mostly zero"], fit_means),
        (MEANS["amounts, with stars"], fit_means),
        (partial(games, noise=TAILS["t5"]), fit_consistency),
    ],
)
def test_all_units_and_the_leaders_are_covered(case, fit):
    everyone, highest, *_ = simulate(case, fit, 16)
    assert 0.93 <= everyone <= 0.98
    assert highest >= 0.85


@pytest.mark.parametrize(
    "name", ["the rarer is 1.5 times as noisy", "counts with means 2 and 3", "rates of 10% and 15%"]
)
def test_splits_hold_their_level(name):
    assert false_alarms(SPLITS[name], 60).max() <= 0.1  # 5%, and two standard errors


@pytest.mark.parametrize("name", ["a few purchases each", "a few wild amounts each"])
def test_wild_rows_neither_hide_the_spread_nor_pass_for_stars(name):
    case = MEANS[name]
    found, classical = (simulate(case, fit_means, 30, prior=prior) for prior in ("auto", "classical"))
    assert min(found[:2]) >= 0.9
    assert found[4] < 1.05 * classical[4]


def test_one_wild_game_in_a_few_makes_no_freak_but_many_do():
    case = partial(games, noise=TAILS["t3"], sizes=(4, 12))
    assert simulate(case, fit_consistency, 16)[1] >= 0.85
    data, _, truth = example(case)
    wild = pd.DataFrame({"unit": 200, "y": [10, 11, 9, 10.5, 9.5, 60]})
    freak = pd.DataFrame({"unit": 201, "y": [-10, 30, 0, 25, -5, 20]})
    found = fit_consistency(pd.concat([data, wild, freak]), {}).estimate
    assert found[200] < truth.max()
    assert found[201] > 8


def test_no_identical_advert_looks_better():
    for seed in range(5):
        data, columns, truth = example(RATES["identical adverts, with such days"], seed, units=100)
        assert fit_rates(data, columns).prob_above(truth[0]).max() < 0.975
        assert fit_rates(data, columns, "classical").prob_above(truth[0]).max() > 0.975


@pytest.mark.parametrize(
    ("case", "fit"), [(RATES["binomial days"], fit_rates), (MEANS["one variance"], fit_means)]
)
def test_ordinary_noise_costs_nothing(case, fit):
    data, columns, _ = example(case)
    assert_frame_equal(fit(data, columns).table, fit(data, columns, "classical").table)


def test_single_trials_are_their_totals():
    rng = np.random.default_rng(0)
    unit = rng.integers(0, 50, 5000)
    rows = pd.DataFrame({"unit": unit, "k": rng.binomial(1, rng.beta(4, 12, 50)[unit]), "n": 1})
    totals = sh.rates(rows.groupby("unit").sum(), "k", "n").table
    assert_allclose(sh.rates(rows, "k", "n", "unit").table, totals)


def test_visitors_counted_three_times_are_worth_one():
    data, columns, _ = example(RATES["repeated visitors"])
    found, once = (
        fit_rates(data, columns),
        fit_rates(data.assign(k=data.k // 3, n=data.n // 3), columns, "beta"),
    )
    assert_allclose(found.table["se"], once.table["se"], rtol=0.1)
    assert_allclose(found.table[["raw", "n"]], once.table[["raw", "n"]] * [1, 3])
    assert "Rows vary beyond chance" in repr(found)


def test_one_advert_with_a_wild_day_widens_only_its_own_interval():
    data, columns, _ = example(RATES["binomial days"])
    clean = fit_rates(data, columns).table
    data.loc[0, ["k", "n"]] = 4000, 5000
    found = fit_rates(data, columns).table
    assert_allclose(found["se"][1:], clean["se"][1:], rtol=0.15)
    assert found["estimate"][0] < 0.06 < found["raw"][0]


def test_scoring_discounts_new_rows_as_the_fit_did():
    data, columns, _ = example(RATES["some adverts are burstier"])
    found = pickle.loads(pickle.dumps(fit_rates(data, columns)))
    assert_allclose(found.score(data[data.unit < 5]).table, found.table[:5], rtol=1e-3)


def test_dispersion_is_not_a_trend_in_the_trials():
    data, columns, _ = example(RATES["days differ by 80%"], views=(1000, 1001), days=(20, 21))
    assert not any("trend=True" in note for note in fit_rates(data, columns).notes)


def test_stars_among_bursty_adverts_are_found_with_discounted_counts():
    data, columns, truth = example(RATES["days differ by 30%"], between=0.05)
    data["k"] = np.where(data.unit < 4, 3 * data.k, data.k)
    found = fit_rates(data, columns)
    assert_allclose(found.estimate[:4], 3 * truth[:4], rtol=0.25)
    assert (found.table["se"][:4] > 1.3 * fit_rates(data, columns, "beta").table["se"][:4]).all()


def test_the_unit_of_exposure_does_not_matter():
    data, columns, _ = example(RATES["a few rare events"])
    small = fit_rates(data.assign(n=data.n * 1e-6), columns).table
    assert_allclose(
        small[["estimate", "se"]] * 1e-6, fit_rates(data, columns).table[["estimate", "se"]], rtol=1e-3
    )


def test_units_far_apart_get_their_own_t_errors():
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(9), 200)
    rows = pd.Series(rng.normal(1000 * unit, np.tile([1, 4, 16], 3)[unit]))
    table = sh.means({"unit": unit, "y": rows}, "y", "unit").table
    assert_allclose(table["se"], rows.groupby(unit).apply(stats.sem), rtol=0.05)
    assert_allclose(table["raw"], rows.groupby(unit).mean())


@pytest.mark.parametrize(("rows", "sign"), [(12, 1), (30, 1), (30, -1), (200, 1)])
def test_a_star_among_skewed_amounts_keeps_its_mean_whether_fitted_or_new(rows, sign):
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(200), 8)
    crowd = pd.DataFrame({"unit": unit, "y": sign * rng.exponential(rng.lognormal(0, 0.2, 200)[unit])})
    star = pd.DataFrame({"unit": -1, "y": sign * stats.expon.ppf((np.arange(rows) + 0.5) / rows, scale=10)})
    exact = np.sort(sign * stats.invgamma.ppf([0.025, 0.975], rows + 1, scale=abs(star.y.sum())))
    for found in fit_means(pd.concat([crowd, star]), {}), fit_means(crowd, {}).score(star):
        assert found.estimate[-1] == pytest.approx(10 * sign, rel=0.05)
        assert_allclose(found.table.loc[-1, ["lower", "upper"]], exact, rtol=0.15)
        assert found.ranks()["p_best"][-1] == pytest.approx(float(sign > 0 or len(found) == 1), abs=0.01)


def test_a_star_does_not_turn_the_others_skew_into_a_population():
    rng, unit = np.random.default_rng(0), np.append(np.repeat(np.arange(200), 8), [200] * 100)
    truth = np.append(rng.lognormal(0, 0.2, 200), 30)
    data = pd.DataFrame({"unit": unit, "y": purchases(rng, truth[unit], None)})
    found = fit_means(data, {})
    assert found.estimate[200] == pytest.approx(data.y[1600:].mean())
    assert "leaves out 1 star" in " ".join(found.summary().facts)
    assert_allclose(found.table[:200], fit_means(data[:1600], {}).table, rtol=1e-6)
    assert_frame_equal(found.score(data).table, found.table)


@pytest.mark.parametrize("name", ["variances differ", "lognormal amounts", "amounts, with stars"])
def test_a_unit_is_scored_by_its_own_rows_alone(name):
    data = example(MEANS[name])[0]
    found = pickle.loads(pickle.dumps(fit_means(data, {})))
    assert_frame_equal(found.score(data).table, found.table, rtol=1e-6)
    one, others = data.query("unit == 7"), data.query("unit != 7").eval("y = 6 * y")
    for batch in one, pd.concat([one, others]):
        assert_allclose(found.score(batch, history=False).table.loc[7], found.table.loc[7], rtol=1e-6)


def test_skewed_intervals_tail_areas_and_draws_agree():
    found = pickle.loads(pickle.dumps(fit_means(*example(MEANS["spending, mostly zero"])[:2])))
    assert "skewness" in repr(found)
    assert "The population is taken as normal" in repr(found)
    first = found.estimate.idxmax()
    row = found.table.loc[first]
    assert row.upper - row.estimate > 1.1 * (row.estimate - row.lower)
    assert [found.prob_above(end)[first] for end in (row.lower, row.upper)] == pytest.approx([0.975, 0.025])
    draws = np.vstack(list(found._uncertainty.draws(40_000, np.random.default_rng(0), np.array([first]))))
    assert_allclose(
        [draws.std(), *np.quantile(draws, [0.025, 0.975])], row[["se", "lower", "upper"]], rtol=0.1
    )


@pytest.mark.parametrize(("name", "shift"), [("variances differ", 5), ("skewed rows", 5), ("t3 rows", 0)])
def test_negating_and_rescaling_the_rows_does_the_same_to_the_means(name, shift):
    data = example(MEANS[name])[0].eval(f"y = y - {shift}")
    found, other = (fit_means(data.assign(y=data.y * scale), {}).table for scale in (1, -1e6))
    assert_allclose(
        other[["estimate", "upper", "lower"]] / -1e6, found[["estimate", "lower", "upper"]], atol=1e-9
    )


@pytest.mark.parametrize(
    ("case", "fit"),
    [
        (RATES["days differ by 30%"], fit_rates),
        (MEANS["variances differ"], fit_means),
        (MEANS["skewed rows"], fit_means),
    ],
)
def test_partitions_give_the_same_result(case, fit):
    data, columns, _ = example(case)
    parts = dd.from_pandas(data.sample(frac=1, random_state=0).reset_index(drop=True), 4)
    assert_allclose(fit(parts, columns).table, fit(data, columns).table, rtol=1e-6)


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.integers(3, 14), st.integers(8, 300), st.sampled_from([0.05, 0.5, 1]))
def test_any_rough_rows_are_refused_or_give_intervals(seed, units, rows, share):
    rng = np.random.default_rng(seed)
    unit, n = rng.geometric(2 / (units + 1), rows), rng.integers(0, 10 ** rng.integers(1, 7), rows)
    some = rng.random(rows) < share
    data = {"unit": unit, "n": n, "k": some * rng.binomial(n, rng.beta(0.2, 0.2, rows))}
    data["y"] = some * rng.lognormal(unit % 3, 2).round()
    for fit, columns in (fit_means, {}), (fit_rates, {"trials": "n"}), (fit_rates, {"exposure": "n"}):
        try:
            table = fit(data, columns).table
        except sh.ShrinkageError:
            continue
        assert np.isfinite(table[["estimate", "se", "lower", "upper"]]).all(axis=None)
        assert table.eval("lower <= estimate <= upper and lower < upper").all()
