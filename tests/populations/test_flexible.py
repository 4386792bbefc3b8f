"""The learned shape: its sums against quadrature, and its promises against simulations with a known truth."""

import pickle

import leaders_halves
import numpy as np
import pandas as pd
import pytest
from leaders_priors import CLASSICAL, TRUTHS, accuracy, calibration, simulated
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit

import shrinkage as sh
from shrinkage.populations.flexible import (
    Classical,
    CountLikelihoods,
    FlexiblePosterior,
    NormalLikelihoods,
    learn,
)

CORE = ["estimate", "se", "lower", "upper"]


def means(y, se=1.0, columns=None, **options):
    return sh.means({"y": y, "se": se + np.zeros(len(y)), **(columns or {})}, "y", se="se", **options)


def heavy(units=400, seed=0):
    rng = np.random.default_rng(seed)
    truth, se = rng.standard_t(2, units), rng.uniform(0.5, 1.5, units)
    return rng.normal(truth, se), se, truth


def counts(units=400, seed=0):
    rng = np.random.default_rng(seed)
    n = rng.integers(0, 400, units)
    return pd.DataFrame({"k": rng.binomial(n, expit(-2 + 0.3 * rng.standard_t(2, units))), "n": n})


def covered(table, truth):
    return (table["lower"] <= truth) & (truth <= table["upper"])


@pytest.mark.parametrize("kind", ["normal", "student", "binomial", "poisson"])
def test_posteriors_are_those_of_dense_quadrature(kind):
    if kind in ("normal", "student"):
        df = 4 if kind == "student" else np.inf
        population = learn(NormalLikelihoods.of(*heavy()[:2]), Classical(0.0, 2.0))
        y, se = np.array([0.3, 4, -9, 1, 2]), np.array([1, 1, 2, 0.01, 10])
        units, linear = NormalLikelihoods.of(y, se, df), np.linspace(-80, 80, 160_001)
        value, likelihood = linear, stats.t.pdf((y[:, None] - linear) / se[:, None], df)
    else:
        data, linear = counts(), np.linspace(-35, 30, 130_001)
        fitted = CountLikelihoods.of(*data.to_numpy(float).T, proportions=kind == "binomial")
        population = learn(fitted, Classical(-2.0, 0.5))
        k, n = np.array([0, 2.5, 30, 900, 0]), np.array([30, 7.5, 40, 10_000, 300])
        units = CountLikelihoods.of(k, n, proportions=kind == "binomial")
        if kind == "binomial":
            value = expit(linear)
            likelihood = stats.beta.pdf(value, k[:, None] + 1, (n - k)[:, None] + 1)
        else:
            value = np.exp(linear)
            likelihood = stats.gamma.pdf(n[:, None] * value, k[:, None] + 1)
    points, table = population.table
    weights = likelihood * np.exp(np.interp(linear - population.origin, points, table[0]))
    weights /= weights.sum(1, keepdims=True)
    mean = weights @ value
    sd = np.sqrt(np.sum(weights * (value - mean[:, None]) ** 2, 1))
    ends = np.array([np.interp([0.05, 0.95], np.cumsum(row) - row / 2, value) for row in weights]).T
    found = FlexiblePosterior(population, units, None, fitted=False)
    assert_allclose((found.estimate - mean) / sd, 0, atol=0.02)
    assert_allclose(found.se, sd, rtol=0.03)
    assert_allclose((found.interval(0.9) - ends) / sd, 0, atol=0.04)
    assert_allclose(found.above(mean[0]), weights @ (value > mean[0]), atol=0.005)
    draws = np.concatenate(list(found.draws(20_000, np.random.default_rng(0))))
    assert_allclose(np.mean((ends[0] < draws) & (draws < ends[1]), 0), 0.9, atol=0.01)


@pytest.mark.parametrize("kind", CLASSICAL)
@pytest.mark.parametrize("shape", TRUTHS)
def test_the_leaders_are_covered_and_the_error_is_near_the_best(shape, kind):
    found = accuracy(kind, shape, 500, 8)
    assert found["auto leaders"] >= 0.85
    assert 0.93 <= found["auto all"] <= 0.98
    assert found["error"] < 1.05
    if shape in ("lognormal", "2% stars"):
        assert found["classical leaders"] < 0.6


def test_what_is_claimed_of_the_leaders_is_so():
    found = calibration("means", "t3", 60, 30)
    assert found["p_best"] == pytest.approx(found["is best"], abs=0.17)  # two standard errors
    assert found["prob_above"] == pytest.approx(found["is above"], abs=0.08)
    assert found["compare"] == pytest.approx(found["is ahead"], abs=0.15)
    assert min(found["gap covered"], found["rank covered"]) >= 0.85


@pytest.mark.parametrize("kind", CLASSICAL)
def test_the_summary_names_the_shape_and_the_prior_stays_classical(kind):
    words = {
        "t3": "heavy tails",
        "lognormal": "long upper tail",
        "2% stars": "stars",
        "two humps": "two humps",
    }
    for shape, expected in words.items():
        fit = simulated(kind, shape, 3000, np.random.default_rng(0))[1]
        result = fit("auto")
        assert expected in result.prior_shape
        assert f"The population has {result.prior_shape}" in " ".join(result.summary().facts)
        assert result.prior == fit(CLASSICAL[kind]).prior
        assert result.table["shrinkage"].between(0, 1).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_lone_star_is_described_on_its_own_side_even_among_rare_events(seed):
    rng, n = np.random.default_rng(seed), np.full(1000, 200)
    rare = {"k": np.append(12, rng.binomial(200, 0.001, 999)), "n": n}
    events = {"k": np.append(40, rng.poisson(2, 999)), "n": n}
    values = np.append(10, rng.normal(0, 1.1, 999))
    above, below = "a few stars far above the rest", "a few units far below the rest"
    assert sh.rates(events, "k", exposure="n").prior_shape == means(values).prior_shape == above
    assert means(-values).prior_shape == below
    # Chance can give a runner-up four successes, which joins the star to the rest.
    assert sh.rates(rare, "k", "n").prior_shape in (above, "a skew, with a long upper tail")
    mirrored = sh.rates({"k": n - rare["k"], "n": n}, "k", "n")
    assert mirrored.prior_shape in (below, "a skew, with a long lower tail")


def test_the_plot_of_the_prior_marks_a_lone_star():
    figure = pytest.importorskip("matplotlib.figure").Figure
    values = np.random.default_rng(0).normal(0, 1.1, 999)
    near, far = (means(np.append(star, values)).plot_prior(figure().subplots()) for star in (10, 1e6))
    assert near.collections[0].get_offsets()[0, 0] == 10 < near.get_xlim()[1]
    assert 10 < far.collections[-1].get_offsets()[0, 0] < far.get_xlim()[1] < 40


def test_an_even_spread_is_not_called_humps():
    rng = np.random.default_rng(0)
    assert "flat top" in means(rng.normal(rng.uniform(-3.4, 3.4, 4000))).prior_shape


@pytest.mark.parametrize("units", [8, 1000, 50_000])
def test_where_the_classical_prior_fits_nothing_changes(units):
    rng = np.random.default_rng(units)
    n, x = rng.integers(1, 300, units), rng.normal(size=units)
    mean = expit(x - 1)
    data = {"x": x, "n": n, "se": 10 / n**0.5, "y": rng.normal(0, np.hypot(1, 10 / n**0.5))}
    data |= {
        "k": rng.binomial(n, rng.beta(20 * mean, 20 * (1 - mean))),
        "events": rng.poisson(n * rng.gamma(2, 0.02, units)),
    }
    for name, fit in {
        "normal": lambda prior: sh.means(data, "y", se="se", prior=prior),
        "beta": lambda prior: sh.rates(data, "k", "n", covariates="x", prior=prior),
        "gamma": lambda prior: sh.rates(data, "events", exposure="n", prior=prior),
    }.items():
        found = fit("auto")
        assert found.prior_shape is None
        assert f"fit a {name} population" in str(found).lower()
        assert_frame_equal(found.table, fit(name).table)


@pytest.mark.parametrize("star", [10, 1e4, 1e15])
def test_a_lone_star_keeps_its_value_and_the_rest_are_still_shrunk(star):
    rng = np.random.default_rng(0)
    truth = np.append(star, rng.normal(0, 0.7, 999))
    y = np.append(star, rng.normal(truth[1:]))
    table = means(y).table
    assert_allclose(table.loc[0, ["estimate", "lower", "upper"]] - star, [0, -2, 2], atol=0.7)
    assert np.mean((table["estimate"] - truth)[1:] ** 2) < 1.1 * 0.49 / 1.49


def test_one_doubtful_unit_names_no_shape():
    found = means(np.append(4.8, stats.norm.ppf((np.arange(499) + 0.5) / 499)) * 1.2)
    assert "roughly fit a normal population" in " ".join(found.summary().facts)


def test_a_star_does_not_tilt_the_regression():
    rng = np.random.default_rng(0)
    x, lone = rng.normal(size=600), np.arange(600) == 1
    truth = 3 * x + rng.normal(0, 0.5, 600) + 1e4 * (np.arange(600) == 0)
    table = means(rng.normal(truth), columns={"x": x, "lone": lone}, covariates="x + lone").table
    assert np.mean((table["estimate"] - truth) ** 2) < 0.25
    assert covered(table, truth).mean() > 0.9
    assert table.loc[1, "se"] == pytest.approx(1, abs=0.15)  # It sets its own mean, so nothing is borrowed.


def test_a_spread_that_follows_the_errors_is_found():
    rng = np.random.default_rng(0)
    se = rng.lognormal(0, 0.7, 3000)
    truth = se * rng.standard_t(4, 3000)
    found = means(rng.normal(truth, se), se)
    assert "wider spread" in found.prior_shape
    for part in np.array_split(np.argsort(se), 3):
        assert 0.93 < covered(found.table, truth)[part].mean() < 0.97
    assert "spread" not in means(*heavy(3000)[:2]).prior_shape


def test_units_order_and_sign_do_not_matter():
    y, se, _ = heavy()
    found, order = means(y, se).table[CORE].to_numpy(), np.random.default_rng(1).permutation(len(y))
    assert_allclose(means(y[order], se[order]).table[CORE], found[order], atol=1e-8)
    assert_allclose(means(1e-80 * y, 1e-80 * se).table[CORE] * 1e80, found, atol=1e-8)
    mirrored = means(100 - y, se).table[["estimate", "se", "upper", "lower"]]
    assert_allclose((mirrored - [100, 0, 100, 100]) * [-1, 1, -1, -1], found, atol=1e-8)


@pytest.mark.parametrize("seed", range(2))
def test_negated_values_in_far_humps_get_negated_answers(seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(np.repeat([0, 3, 10], [10, 6, 4]), 0.2)
    found, mirrored = means(y, 0.2).table, means(-y, 0.2).table
    assert_allclose(-mirrored[["estimate", "upper"]], found[["estimate", "lower"]], rtol=0, atol=1e-12)


def test_equal_errors_keep_the_order():
    y = np.sort(heavy()[0])
    assert (np.diff(means(y).estimate) > 0).all()


def test_toward_is_the_centre_of_the_learned_shape():
    found = means(heavy()[0] + 0.3, toward=0)
    assert found.prior_shape
    scored = found.score({"y": [0, 3, -3], "se": [1, 1, 1]}).estimate
    assert_allclose(scored, [0, scored[1], -scored[1]], atol=1e-3)


@pytest.mark.parametrize("prior", ["auto", "normal"])
@pytest.mark.parametrize("options", [{"se": "se"}, {"unit": "g"}, {"unit": "g", "covariates": "x"}])
def test_scoring_the_fitted_table_gives_the_fit(prior, options):
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(150), 4)
    data = {"g": g, "x": g % 7, "se": np.ones(600), "y": rng.normal(rng.standard_t(2, 150)[g] + g % 7)}
    found = pickle.loads(pickle.dumps(sh.means(data, "y", prior=prior, **options)))
    assert_frame_equal(found.score(data).table, found.table, rtol=1e-6)


@pytest.mark.parametrize("size", ["trials", "exposure"])
@pytest.mark.parametrize("trend", [False, True])
def test_rates_score_and_predict_under_a_learned_shape(size, trend):
    data = counts().rename_axis("unit").reset_index()
    found = sh.rates(data, "k", unit="unit", trend=trend, **{size: "n"})
    assert found.prior_shape
    assert_frame_equal(pickle.loads(pickle.dumps(found)).score(data).table, found.table)
    new = found.score({"unit": [-1, -2], "k": [0, 900_000], "n": [0, 10**6]}).table.loc[[-1, -2]]
    assert_allclose(new["estimate"], [found.predict({"unit": [-1]}).item(), 0.9], rtol=1e-4)


@pytest.mark.parametrize("size", ["trials", "exposure"])
@pytest.mark.parametrize("rate", [0.005, 0.05, 0.3])
def test_a_unit_with_no_trials_has_the_populations_mean_and_spread(size, rate):
    truth, n = np.where(np.arange(300) < 30, 3 * rate, rate), np.full(300, 5000)
    found = sh.rates({"k": np.random.default_rng(0).binomial(n, truth), "n": n}, "k", **{size: "n"})
    new = found.score({"k": [0], "n": [0]}).table.iloc[0]
    assert new["estimate"] == pytest.approx(truth.mean(), rel=0.03)
    assert new["se"] == pytest.approx(truth.std(), rel=0.1)


def test_a_wild_value_moves_neither_an_unseen_unit_nor_the_shrinkage():
    y = np.append(1e4, 1.2 * stats.norm.ppf((np.arange(199) + 0.5) / 199))
    found = sh.means({"id": range(200), "y": y, "se": np.ones(200)}, "y", "id", se="se")
    assert found.predict({"id": [-1]}).item() == pytest.approx(0, abs=0.1)
    assert found.table["shrinkage"].median() == pytest.approx(1 / 1.2**2, abs=0.07)
    k = np.append(10**6, np.random.default_rng(0).poisson(20, 199))
    found = sh.rates({"id": range(200), "k": k, "n": np.ones(200)}, "k", unit="id", exposure="n")
    assert found.predict({"id": [-1]}).item() == pytest.approx(20, rel=0.05)
    assert found.table["shrinkage"].median() > 0.8


def test_a_target_away_from_the_units_makes_no_mirrored_hump():
    rng = np.random.default_rng(0)
    y = np.append(-1.3, rng.normal(rng.normal(3, 0.5, 199)))
    kept = means(y, toward=0).estimate / y
    assert_allclose(kept, 9.25 / 10.25, atol=0.03)


def test_a_formula_without_an_intercept_gains_none():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 3, 200)
    found = means(3 + 2 * x + rng.standard_t(2, 200), columns={"x": x}, covariates="0 + x")
    assert found.prior_shape
    new = found.score({"y": [0, 0, 0], "se": [1e3, 1e3, 1e3], "x": [0, 1, 2]}).table
    assert_allclose(new["estimate"], np.arange(3) * new["prior_mean"][1], atol=0.01)
    n = np.full(200, 500)
    k = rng.binomial(n, expit(-1 - x / 2 + 0.3 * rng.standard_t(2, 200)))
    found = sh.rates({"k": k, "n": n, "x": x}, "k", "n", covariates="0 + x")
    assert found.prior_shape
    assert found.score({"k": [0], "n": [0], "x": [0]}).prob_above(0.5).item() == pytest.approx(0.5, abs=0.05)


def test_a_new_star_is_believed_even_if_the_classical_prior_fitted():
    areas = (np.arange(500) + 0.5) / 500
    new = {"y": [1, 12], "se": [1, 1], "k": [30, 90], "n": [100, 100]}
    data = {"y": stats.norm.ppf(areas, 0, 1.2), "se": np.ones(500), "n": np.full(500, 100)}
    data["k"] = stats.betabinom.ppf(areas, 100, 80, 240)
    for name, star, fit in [
        ("normal", 12, lambda prior: sh.means(data, "y", se="se", prior=prior)),
        ("beta", 0.9, lambda prior: sh.rates(data, "k", "n", prior=prior)),
    ]:
        assert fit("auto").prior_shape is None
        found, classical = fit("auto").score(new), fit(name).score(new)
        assert_frame_equal(found.table[:1], classical.table[:1])
        assert covered(found.table, star)[1] > covered(classical.table, star)[1]
        gap = found.compare(1, 0)
        assert gap["lower"] < gap["difference"] < gap["upper"]


def test_rows_with_their_own_noise_are_scored_by_it():
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(100), 12)
    found = sh.means(
        {"g": g, "y": rng.normal(rng.normal(size=100)[g], rng.lognormal(0, 0.7, 100)[g])}, "y", "g"
    )
    rows = np.tile([-1, 1], 6)
    new = found.score({"g": np.repeat(["calm", "wild"], 12), "y": 2 + np.append(0.2 * rows, 6 * rows)})
    assert new.estimate["calm"] > 1.9
    assert new.estimate["wild"] < 1.2


@pytest.mark.parametrize("kind", CLASSICAL)
def test_the_plot_shows_the_humps(kind):
    from matplotlib.figure import Figure

    rng = np.random.default_rng(0)
    truth, n = rng.choice([0.2, 0.6], 600), np.full(600, 100)
    data = {"k": rng.binomial(n, truth), "n": n, "y": rng.normal(truth, 0.05), "se": n / 2000}
    size = {"trials" if kind == "proportions" else "exposure": "n"}
    found = sh.means(data, "y", se="se") if kind == "means" else sh.rates(data, "k", **size)
    x, density = found.plot_prior(Figure().subplots()).lines[0].get_data()
    assert np.trapezoid(density, x) == pytest.approx(1, abs=0.02)
    assert np.interp(0.4, x, density) < 0.01 * np.interp([0.2, 0.6], x, density).min()


def test_upworthys_winners_gain_what_is_claimed(shared):
    _, fit, held_out = leaders_halves.upworthy(
        shared / "data/experiments/upworthy.csv", np.random.default_rng(0)
    )
    auto, normal, winners = fit("auto").estimate, fit("normal").estimate, held_out.eval("lift > 1.96 * se")
    gain = held_out["later"][winners].mean()
    assert auto[winners].mean() == pytest.approx(gain, rel=0.2)
    assert normal[winners].mean() < 0.7 * gain
