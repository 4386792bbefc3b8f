import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy import special, stats

import shrinkage as sh


def simulate(units=300, seed=0, slope=0.0, size=60):
    rng = np.random.default_rng(seed)
    n, x = np.ceil(rng.lognormal(4, 1, units)).astype(int), rng.normal(size=units)
    mean = special.expit(-1 + slope * (np.log(n) - 4))
    truth = rng.beta(size * mean, size * (1 - mean))
    names = [f"u{i}" for i in range(units)]
    return pd.DataFrame({"name": names, "k": rng.binomial(n, truth), "n": n, "x": x, "truth": truth})


def fit(k, n, **options):
    return sh.rates({"k": k, "n": n}, "k", "n", **options)


def check_sound(table, most=1):
    assert np.isfinite(table.drop(columns="raw")).all(axis=None)
    assert table.eval("0 <= lower <= estimate <= upper <= @most and lower < upper and se > 0").all()


def test_a_supplied_prior_gives_the_lectures_numbers_and_exact_quantiles():
    est = fit([4, 300, 0], [10, 1000, 0], prior=sh.Beta(79, 225), level=0.9)
    assert est.estimate.round(4).tolist() == [0.2643, 0.2906, 0.2599]
    exact = stats.beta([83, 379, 79], [231, 925, 225])
    np.testing.assert_allclose(est.table[["lower", "upper"]].T, exact.interval(0.9), rtol=1e-12)
    np.testing.assert_allclose(est.table["se"], exact.std())
    np.testing.assert_allclose(est.table["shrinkage"], [304 / 314, 304 / 1304, 1])
    np.testing.assert_allclose(est.prob_above(0.3), exact.sf(0.3))
    assert est.prob_above(-1).eq(1).all()
    assert est.prob_above(1).eq(0).all()
    grid = np.linspace(0, 1, 20_001)
    chance = np.mean(stats.beta.pdf(grid, 379, 925) * stats.beta.cdf(grid, 83, 231))
    assert est.compare(1, 0)["probability"] == pytest.approx(chance, abs=0.005)


def test_a_supplied_gamma_gives_exact_quantiles():
    est = sh.rates({"k": [7, 0], "t": [2.5, 0]}, "k", exposure="t", prior=sh.Gamma(2, 4))
    exact = stats.gamma([9, 2], scale=[1 / 6.5, 1 / 4])
    expected = [exact.mean(), exact.std(), *exact.interval(0.95)]
    np.testing.assert_allclose(est.table[["estimate", "se", "lower", "upper"]].T, expected)
    np.testing.assert_allclose(est.prob_above(1.2), exact.sf(1.2))


def test_lahman_priors(shared):
    data = pd.read_csv(shared / "data/rates/lahman_career_2014.csv")
    for rows, options, expected in [
        (data, {"min_trials": 500}, (79.14, 226.33)),
        (data.query("AB >= 500"), {}, (101.34, 287.27)),
        (data, {}, (74.36, 221.80)),
    ]:
        prior = sh.rates(rows, "H", "AB", **options).prior
        assert (prior.alpha, prior.beta) == pytest.approx(expected, rel=1e-3)


def test_browns_batters(shared):
    data = pd.read_csv(shared / "data/rates/brown_2005.csv").query("ab1 >= 11")

    def error(estimate):
        later = np.arcsin(np.sqrt((data.h2 + 0.25) / (data.ab2 + 0.5)))
        return ((later - np.arcsin(np.sqrt(estimate))) ** 2 - 1 / (4 * data.ab2))[data.ab2 >= 11].sum()

    raw = error((data.h1 + 0.25) / (data.ab1 + 0.5))
    for prior in ("beta", "auto"):
        fit = partial(sh.rates, data, "h1", "ab1", trend=True, prior=prior)
        assert error(fit().estimate) / raw < 0.42
        assert error(fit(covariates="pitcher").estimate) / raw < 0.23
    assert "Rates rise with trials" in sh.rates(data, "h1", "ab1").notes[0]


def test_min_trials_fits_a_density_to_raw_rates():
    data = simulate()
    raw = data.query("n >= 80").eval("k / n")
    beta, gamma = (sh.rates(data, "k", min_trials=80, **{size: "n"}) for size in ("trials", "exposure"))
    expected = stats.beta.fit(raw, floc=0, fscale=1)[:2]
    assert (beta.prior.alpha, beta.prior.beta) == pytest.approx(expected, rel=1e-4)
    shape, _, scale = stats.gamma.fit(raw, floc=0)
    assert (gamma.prior.shape, gamma.prior.rate) == pytest.approx((shape, 1 / scale), rel=1e-4)
    assert len(beta) == len(data)
    check_sound(beta.table)


def test_edge_cases(shared):
    refusals = {"all_zero": "no successes", "all_n1": "more than one trial", "single_unit": "Only one unit"}
    for case, rows in pd.read_csv(shared / "data/rates/edge_cases.csv").groupby("case"):
        check_sound(sh.rates(rows, "k", "n", prior=sh.Beta(2, 5)).table)
        if case in refusals:
            with pytest.raises(sh.ShrinkageError, match=refusals[case]):
                sh.rates(rows, "k", "n")
            continue
        table = sh.rates(rows, "k", "n").table
        check_sound(table)
        if case in ("underdispersed", "identical", "one_success", "pure_binomial"):
            np.testing.assert_allclose(table["estimate"], rows.k.sum() / rows.n.sum(), rtol=1e-5)
        if case in ("huge_n", "all_or_nothing"):
            np.testing.assert_allclose(table["estimate"], table["raw"], atol=1e-4)


def test_no_overdispersion_pools_the_units_and_keeps_intervals_open():
    est = fit([30] * 20, [100] * 20)
    np.testing.assert_allclose([*est.estimate, est.prior.mean], 0.3, rtol=1e-8)
    assert (est.table.eval("upper - lower") > 2 * 1.96 * np.sqrt(0.21 / 2000)).all()
    assert "no more than chance" in est.notes[0]


def test_a_few_all_or_nothing_units_are_still_shrunk():
    assert fit([0, 2, 1, 0], [2, 2, 1, 1]).estimate.between(0.05, 0.95).all()


def test_a_category_with_no_successes_is_not_estimated_as_zero():
    data = simulate(60).assign(group="a")
    data.loc[:1, ["k", "n", "group"]] = 0, 4, "b"
    est = sh.rates(data, "k", "n", covariates="group")
    check_sound(est.table)
    assert est.estimate[0] == pytest.approx(1 / 10, abs=0.02)  # Laplace's rule, after 8 failures


def test_a_covariate_that_splits_successes_from_failures():
    data = {"k": [0, 0, 0, 3, 2, 3], "n": [3, 2, 3, 3, 2, 3], "x": [-9, -4, -0.01, 0.01, 5, 8]}
    est = sh.rates(data, "k", "n", covariates="x")
    check_sound(est.table)
    assert est.estimate.between(0.001, 0.999).all()


def test_a_category_with_no_trials_is_dropped():
    data = simulate(30).assign(group="a")
    data.loc[0, ["k", "n", "group"]] = 0, 0, "b"
    est = sh.rates(data, "k", "n", covariates="group")
    np.testing.assert_allclose(est.estimate, sh.rates(data, "k", "n").estimate, rtol=1e-5)
    assert "Dropped" in est.notes[0]


def test_intervals_narrower_than_rounding_stay_open():
    assert fit([0, 5], [5, 5], prior=sh.Beta(1e-9, 1e-9)).table.eval("0 <= lower < upper <= 1").all()


@pytest.mark.parametrize("size", ["trials", "exposure"])
def test_intervals_cover_with_ten_units(size):
    covered = []
    for seed in range(120):
        data = simulate(10, seed, size=[200, 50, 12, 3][seed % 4])
        if size == "exposure":
            data["k"] = np.random.default_rng(seed).poisson(data.n * data.truth)
        table = sh.rates(data, "k", **{size: "n"}).table
        covered.append(data.truth.between(table.lower, table.upper).mean())
    assert 0.93 < np.mean(covered) < 0.98


def test_a_large_fit_recovers_the_truth():
    rng = np.random.default_rng(0)
    n, truth = rng.integers(10**3, 10**7, 30_000), rng.beta(0.6, 20_000, 30_000)
    est = fit(rng.binomial(n, truth), n)
    assert (est.prior.alpha, est.prior.beta) == pytest.approx((0.6, 20_000), rel=0.04)
    assert np.mean((est.table.lower < truth) & (truth < est.table.upper)) == pytest.approx(0.95, abs=0.005)


def test_raw_rows_add_up():
    data = simulate(30)
    rows = [(unit.name, i < unit.k) for unit in data.itertuples() for i in range(unit.n)]
    raw = sh.rates(pl.DataFrame(rows, schema=["name", "hit"], orient="row"), "hit", unit="name")
    pd.testing.assert_frame_equal(raw.table, sh.rates(data, "k", "n", "name").table)


@pytest.mark.parametrize(("slope", "word"), [(0.2, "rise"), (-0.2, "fall"), (0, None)])
def test_a_trend_is_reported_but_not_used(slope, word):
    data = simulate(3000, slope=slope)
    est, trended = sh.rates(data, "k", "n"), sh.rates(data, "k", "n", trend=True)
    assert est.table["prior_mean"].nunique() == 1
    assert [note.split()[1] for note in est.notes] == ([word] if word else [])
    assert trended.prior.coefficients["log(trials)"] == pytest.approx(slope, abs=0.025)
    assert not trended.notes


@pytest.mark.parametrize("size", ["trials", "exposure"])
def test_a_trends_intervals_hold_where_poor_starts_cut_the_trials_short(size):
    rng = np.random.default_rng(0)
    truth = rng.beta(100, 300, 800)
    chances = truth[:, None].repeat(600, 1)
    outcomes = rng.binomial(1, chances) if size == "trials" else rng.poisson(chances)
    hits, trials = outcomes.cumsum(1), np.arange(1, 601)
    dropped = rng.random(hits.shape) < np.where(hits < 0.22 * trials, 0.015, 0.002)
    n = np.where(dropped.any(1), dropped.argmax(1) + 1, 600)
    est = sh.rates({"k": hits[np.arange(800), n - 1], "n": n}, "k", trend=True, **{size: "n"})
    covered = ((est.table.lower < truth) & (truth < est.table.upper)).to_numpy()
    assert covered[n <= 20].mean() > 0.85
    assert covered.mean() > 0.88
    fewest = est.table.iloc[n.argmin()]
    assert est.prob_above(fewest.upper).iloc[n.argmin()] == pytest.approx(0.025)
    assert est.compare(n.argmin(), n.argmax(), rng=0).se > 0.95 * fewest.se


def test_a_regression_with_no_spread_says_so():
    n = np.arange(1, 21) * 100
    assert "no spread about a logit mean" in str(fit(n // 4, n, trend=True).prior)


def test_predict_and_score():
    data = simulate(slope=0.2)
    est = pickle.loads(pickle.dumps(sh.rates(data, "k", "n", "name", "x", trend=True, prior="beta")))
    new = pd.DataFrame({"name": ["u3", "a", "b", "c"], "k": [0, 0, 9, 0], "n": [5, 10**6, 20, 0], "x": 1.0})
    intercept, slope, trend = est.prior.coefficients
    mean = special.expit(intercept + slope + trend * np.log(new.n.clip(data.n.min(), data.n.max())))
    np.testing.assert_allclose(est.predict(new), [est.estimate["u3"], *mean[1:]])
    size = est.prior.concentration
    scored = est.score(new, history=False)
    np.testing.assert_allclose(scored.estimate[new.name], (size * mean + new.k) / (size + new.n))
    pd.testing.assert_frame_equal(est.score(data).table, est.table)
    plain = sh.rates(data, "k", "n", "name")
    assert plain.predict({"name": ["nobody"]})[0] == pytest.approx(plain.prior.mean)


def test_units_with_no_trials_or_missing_counts():
    data = simulate(40).astype({"k": float})
    data.loc[0, ["k", "n"]], data.loc[1, "k"] = 0, np.nan
    est = sh.rates(data, "k", "n")
    assert est.estimate[0] == pytest.approx(sh.rates(data[2:], "k", "n").prior.mean)
    assert est.notes == ["Left out 1 row with missing 'k'.", "Gave the prior to 1 unit with no trials."]


def test_a_nonparametric_prior_suits_two_clusters():
    rng = np.random.default_rng(0)
    truth = rng.choice([0.2, 0.6], 1000)
    data = pd.DataFrame({"k": rng.binomial(30, truth), "n": 30})
    flexible, beta = sh.rates(data, "k", "n", prior="npmle"), sh.rates(data, "k", "n", prior="beta")
    assert np.mean((flexible.estimate - truth) ** 2) < 0.6 * np.mean((beta.estimate - truth) ** 2)
    scored = flexible.score({"k": [4, 20, 0, 900_000], "n": [30, 30, 0, 10**6]}).table
    np.testing.assert_allclose(scored["estimate"], [0.2, 0.6, truth.mean(), 0.9], atol=0.02)
    check_sound(scored)


@pytest.mark.parametrize("options", [{}, {"trend": True}, {"prior": "npmle"}, {"min_trials": 80}])
def test_the_prior_is_plotted_as_a_density(options):
    ax = sh.rates(simulate(), "k", "n", **options).plot_prior()
    if ax.lines:
        points, density = ax.lines[0].get_data()
        area = np.trapezoid(density, points)
    else:
        density, edges, _ = ax.patches[1].get_data()
        area = density @ np.diff(edges)
    assert area == pytest.approx(1, abs=0.03)
    pyplot.close(ax.figure)


@pytest.mark.parametrize(
    ("k", "n", "options", "message"),
    [
        ([1, 9, 2], [5, 5, 5], {}, "'k' is above 'n' in row 1"),
        ([1, 2, -1], [5, 5, 5], {}, "'k' is negative in row 2"),
        ([1, 2, 1], [5.5, 5, 5], {}, "'n' is not a whole number in row 0"),
        ([0.2, 2, 1], [5, 5, 5], {}, "'k' is not a whole number in row 0"),
        ([1, 2], [5, 1e18], {}, r"above 10\^15 in row 1"),
        ([0, 0], [5, 5], {}, "no successes"),
        ([5, 5], [5, 5], {}, "no failures"),
        ([0, 1], [1, 1], {}, "more than one trial"),
        ([4, 0], [10, 0], {}, "Only one unit"),
        ([1, 2], [5, 6], {"trend": True}, "fewer covariates"),
        ([1, 2], [5, 6], {"min_trials": 9}, "Lower min_trials"),
        ([0, 2], [5, 6], {"min_trials": 2}, "Raise min_trials"),
        ([1, 2], [5, 6], {"prior": sh.Beta(1, 1), "trend": True}, "excludes"),
        ([1, 2], [5, 6], {"prior": sh.Gamma(1, 1)}, "must be a Beta"),
        ([1, 2], [5, 6], {"exposure": "n"}, "not both"),
    ],
)
def test_refusals(k, n, options, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        fit(k, n, **options)


@settings(max_examples=30, phases=[Phase.generate])  # Shrinking a failure takes five minutes.
@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0.31, 9)), min_size=2, max_size=12))
def test_any_counts_give_sound_and_symmetric_answers(pairs):
    share, digits = np.array(pairs).T
    n = np.rint(10**digits)
    k = np.rint(share * n)
    k[0] = np.clip(k[0], 1, n[0] - 1)
    table, mirror = fit(k, n).table, fit(n - k, n).table
    check_sound(table)
    np.testing.assert_allclose(table["estimate"], 1 - mirror["estimate"], atol=1e-5)
    assert fit(k, n).prob_above(0.3).between(0, 1).all()
    check_sound(sh.rates({"k": k, "t": n / 7}, "k", exposure="t").table, np.inf)


def test_ten_counts_mostly_at_a_limit_are_symmetric():
    k = np.array([999, 0, 0, 0, 0, 0, 500, 100, 500, 0])
    n = np.array([1000, 100, 100, 100, 100, 1000, 1000, 100, 1000, 1000])
    np.testing.assert_allclose(fit(k, n).estimate, 1 - fit(n - k, n).estimate, rtol=0, atol=1e-12)


def test_two_humps_among_eleven_extreme_counts_are_symmetric():
    k = np.array([291836, 0, 1, 2, 32, 0, 14, 0, 12091, 56281, 246])
    n = np.array([377353, 73973421, 3, 3, 52, 1e9, 20, 10, 24829, 312535, 419])
    np.testing.assert_allclose(fit(k, n).estimate, 1 - fit(n - k, n).estimate, rtol=0, atol=1e-12)
