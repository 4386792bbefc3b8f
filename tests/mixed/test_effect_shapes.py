"""Group effects that are not normal."""

import pickle

import numpy as np
import pandas as pd
import pytest
from leaders_groups import effects_accuracy, line_coverage, lines, simulated
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import shrinkage as sh
from shrinkage.engine.solve.conditional import Conditional
from shrinkage.mixed.inference.axes import Axis
from shrinkage.mixed.inference.level_evidence import level_evidence
from shrinkage.populations.flexible.effects import SkewedLikelihoods


def one_star(levels=200, rows=4, height=8.0, seed=0):
    """Level 0 is far above the others, whose means have a standard error of 0.5 for four rows."""
    rng, g = np.random.default_rng(seed), np.arange(levels).repeat(rows)
    effects = np.append(height, rng.normal(0, 0.3, levels - 1))
    x, h = rng.normal(size=len(g)), rng.integers(30, size=len(g))
    return pd.DataFrame(
        {"g": g, "h": h, "x": x, "effect": effects[g], "y": effects[g] + rng.normal(size=len(g))}
    )


def test_a_star_keeps_its_blup_but_its_interval_holds_the_truth():
    fit = sh.lmer("y ~ (1 | g)", one_star())
    normal, default, auto = (fit.ranef(prior=prior) for prior in ("normal", None, "auto"))
    assert default.estimate.equals(normal.estimate)
    assert normal.table.upper[0] < 7 < 8 < default.table.upper[0]
    assert default.estimate.between(default.table.lower, default.table.upper).all()
    assert auto.estimate[0] == pytest.approx(8, abs=1)
    assert auto.estimate.sum() == pytest.approx(0, abs=1e-9)
    assert auto.predict({"g": [0, -1]}).tolist() == [auto.estimate[0], 0]
    assert auto.table.shrinkage[0] < 0.1 < normal.table.shrinkage[0]
    for effects in (default, auto):
        gap = effects.compare(0, 1)
        assert gap.lower < 8 < gap.upper
        assert effects.prob_above(6.5)[0] > 0.95
        assert effects.ranks().p_best[0] == 1
        assert effects.prior_shape in repr(effects)
        assert pickle.loads(pickle.dumps(effects)).table.equals(effects.table)


@pytest.mark.parametrize("formula", ["y ~ x + (1 | g)", "y ~ x + (1 | g) + (1 | h)"])
def test_a_stars_prediction_has_the_interval_of_its_own_rows(formula):
    data, new = one_star(), {"g": [0, 1, -1], "h": [0] * 3, "x": [0.0] * 3}
    fit = sh.lmer(formula, data)
    table, estimates = fit.predict(new, interval="confidence"), fit.estimates(new)
    assert table.estimate[0] < 6.5
    assert table.upper[0] == pytest.approx(data.y[:4].mean() + 1.96 * 0.5, abs=0.25)
    assert fit.predict(new, interval="prediction").upper[0] > table.upper[0] + 0.5
    assert_allclose(estimates.table[table.columns], table)
    assert estimates.prob_above(table.upper[0])[0] == pytest.approx(0.025)
    assert estimates.compare(0, 1).upper > 8


def test_a_skew_that_intercepts_and_slopes_share_is_counted_once():
    rng, g, x = np.random.default_rng(0), np.arange(300).repeat(6), np.tile(np.arange(6) - 2.5, 300)
    skewed = rng.exponential(size=300) ** 1.5 / 2
    true = skewed[g] + (0.4 * skewed + rng.normal(0, 0.05, 300))[g] * x
    fit = sh.lmer("y ~ x + (x | g)", {"g": g, "x": x, "y": true + rng.normal(size=len(g))})
    table = fit.predict(interval="confidence")
    assert np.mean(table.se**2) == pytest.approx(np.mean((table.estimate - true) ** 2), rel=0.25)


def test_predictions_follow_the_shape_wherever_the_covariate_is_centred(tmp_path):
    data, intercepts, slopes = lines("lognormal", "lognormal", 14.5, np.random.default_rng(0))
    fit, centred = (sh.lmer("y ~ x + (x | g)", data.assign(x=data.x - at)) for at in (0, data.x.mean()))
    table, true = fit.predict(interval="confidence"), intercepts[data.g] + slopes[data.g] * data.x
    assert_allclose(table, centred.predict(interval="confidence"), atol=0.01)
    assert true.between(table.lower, table.upper)[table.estimate.nlargest(40).index].mean() > 0.85
    sh.save(fit, tmp_path / "fit.zip")
    loaded = sh.load(tmp_path / "fit.zip")
    assert_allclose(loaded.predict(data, interval="confidence"), table, atol=1e-6)
    assert_allclose(loaded.ranef(term="(Intercept)").table, fit.ranef(term="(Intercept)").table, atol=1e-6)


def test_the_leaders_at_a_skewed_baseline_are_covered():
    at_baseline, _, _, slopes = line_coverage("lognormal", "normal", 10, repeats=6)
    assert min(*at_baseline, *slopes) > 0.85


def test_each_column_is_named_by_its_own_shape():
    data, _, _ = lines("lognormal", "normal", 10, np.random.default_rng(0))
    fit = sh.lmer("y ~ x + (x || g)", data.assign(x=data.x - 10))
    assert "long upper tail" in fit.ranef(term="(Intercept)").prior_shape
    assert fit.ranef(term="x").prior_shape is None


def test_the_order_of_the_slopes_changes_no_interval():
    rng = np.random.default_rng(2)
    data, _, _ = lines("lognormal", "lognormal", 10, rng)
    data["w"] = 3 + data.x / 5 + rng.normal(size=len(data))
    data["y"] += data.w * rng.normal(0, 0.5, 300)[data.g]
    one, other = (sh.lmer(f"y ~ x + w + ({slopes} | g)", data) for slopes in ("x + w", "w + x"))
    assert one.ranef(term="x").prior_shape
    assert_allclose(*(fit.predict(interval="confidence") for fit in (one, other)), atol=0.01)
    for term in ("(Intercept)", "x"):
        assert_allclose(*(fit.ranef(term=term).table.se for fit in (one, other)), rtol=0.01)


def test_normal_intercepts_far_from_the_data_are_covered_beside_skewed_slopes():
    data, intercepts, _ = lines("normal", "lognormal", 0, np.random.default_rng(1))
    effects = sh.lmer("y ~ x + (x | g)", data).ranef(term="(Intercept)")
    table = effects.table
    assert np.mean((table.lower < intercepts) & (intercepts < table.upper)) > 0.8
    assert effects.prob_above(table.upper[0])[0] == pytest.approx(0.025)
    assert effects.compare(0, 1).lower < intercepts[0] - intercepts[1] < effects.compare(0, 1).upper


def test_shaped_predictions_take_no_solve_for_each_level(monkeypatch):
    fit = sh.lmer("y ~ (1 | g)", one_star())
    assert fit.ranef().prior_shape
    monkeypatch.delattr(Conditional, "_covariance")
    assert fit.predict(interval="confidence").upper[0] > 8


def test_a_normal_factor_beside_it_is_left_alone():
    data = one_star()
    data["y"] += stats.norm.ppf((data.h + 0.5) / 30)
    fit = sh.lmer("y ~ (1 | g) + (1 | h)", data)
    assert fit.ranef("g").prior_shape is not None
    for prior in (None, "auto"):
        effects, normal = fit.ranef("h", prior=prior), fit.ranef("h", prior="normal")
        assert effects.prior_shape is None
        assert effects.table.equals(normal.table)
        assert effects.ranks().equals(normal.ranks())


def test_a_levels_likelihood_integrates_the_other_effects_out():
    """Generalised least squares for one level's slope, with every other effect in the noise."""
    data = one_star(12, 6).eval("y = y + effect * x + h % 3")
    fit = sh.lmer("y ~ x + (1 | g) + (0 + x | g) + (1 | h)", data)
    evidence, variances = level_evidence(fit._record, Axis(0, 1)), fit.varcomp().variance.to_numpy()
    same_g, same_h = (np.equal.outer(*[data[name].to_numpy()] * 2) for name in "gh")
    z, left = (data.x * (data.g == 3)).to_numpy(), data.y - fit.predict(groups=False)
    parts = [same_g, same_g * np.outer(data.x, data.x) - np.outer(z, z), same_h, np.eye(len(data))]
    solved = np.linalg.solve(np.tensordot(variances, parts, 1), z)
    assert evidence.weight[3] == pytest.approx(solved @ z, rel=1e-4)
    raw = evidence.blup[3] + evidence.score[3] / evidence.weight[3]
    assert raw == pytest.approx(solved @ left / (solved @ z), rel=1e-4)


def test_a_binomial_levels_likelihood_is_its_own_counts():
    k, n = np.array([0, 3, 9, 20, 14, 1]), np.array([12, 10, 30, 20, 15, 9])
    fit = sh.glmer("cbind(k, n - k) ~ (1 | g)", {"k": k, "n": n, "g": np.arange(6)})
    found = level_evidence(fit._record, Axis(0, 0))
    curves = SkewedLikelihoods.matching(found.blup, found.score, found.weight, found.skew)
    assert_allclose([curves.a, curves.b], [k, n - k], atol=1e-3)


@pytest.mark.parametrize("family", ["poisson", "negative-binomial", "gamma"])
def test_other_families_find_the_star(family):
    rng, data = np.random.default_rng(1), one_star(height=3.0)
    mean = np.exp(1 + data.effect) * (1 if family == "poisson" else rng.gamma(4, 1 / 4, len(data)))
    data["y"] = mean if family == "gamma" else rng.poisson(mean)
    effects = sh.glmer("y ~ (1 | g)", data, family, link="log").ranef(prior="auto")
    assert effects.prior_shape is not None
    assert effects.table.lower[0] < 3 < effects.table.upper[0]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("probit ~ (1 | g)", {"link": "probit"}),
        ("cloglog ~ (1 | g)", {"link": "cloglog"}),
        ("sloped ~ x + (0 + x | g)", {}),
        ("zeros ~ (1 | g)", {"family": "negative-binomial", "zero": "1"}),
        ("cbind(k, 10 - k) ~ (1 | g)", {"family": "beta-binomial"}),
    ],
)
def test_normal_effects_in_small_levels_are_covered_whatever_their_likelihood(formula, options):
    rng, g = np.random.default_rng(0), np.arange(2000).repeat(3)
    effects, x = rng.normal(0, 1.5, 2000), rng.normal(size=len(g))
    own = effects[g]
    data = {
        "g": g,
        "x": x,
        "probit": own > rng.normal(size=len(g)),
        "cloglog": rng.poisson(np.exp(own - 1)) > 0,
        "sloped": (1 + own) * x > rng.logistic(size=len(g)),
        "zeros": rng.poisson(np.exp(1 + own) * rng.gamma(2, 0.5, len(g))) * (rng.random(len(g)) > 0.3),
        "k": rng.binomial(10, rng.beta(3 * expit(own), 3 * expit(-own))),
    }
    table = sh.glmer(formula, data, **options).ranef(term="x" if "x" in formula else None).table
    assert np.mean((table.lower < effects) & (effects < table.upper)) == pytest.approx(0.95, abs=0.025)


def test_the_units_of_the_response_change_nothing():
    data = one_star().eval("y = y + h % 3")
    exact = sh.lmer("y ~ (1 | g) + (1 | h)", data).ranef("g", prior="auto").table
    scaled = sh.lmer("I(1e6 * y + 1e9) ~ (1 | g) + (1 | h)", data).ranef("g", prior="auto").table / 1e6
    columns = ["estimate", "lower", "upper"]
    assert_allclose(scaled[columns], exact[columns], atol=0.01)


@pytest.mark.parametrize("group", [0, 1])
def test_the_iterative_solver_finds_the_same_likelihoods_and_estimates(group):
    data = one_star().eval("y = y + h % 3")
    fits = [sh.lmer("y ~ (1 | g) + (1 | h)", data, solver=solver) for solver in ("exact", "iterative")]
    exact, rough = (level_evidence(fit._record, Axis(group, 0)) for fit in fits)
    assert_allclose(rough.weight, exact.weight, rtol=0.1)
    assert_allclose(*(fit.ranef("gh"[group], prior="auto").estimate for fit in fits), atol=0.1)


def test_a_star_is_found_where_the_variance_is_estimated_as_zero():
    g = np.arange(400).repeat(2)
    means = np.append(6, 0.85 * stats.norm.ppf((np.arange(399) + 0.5) / 399))
    fit = sh.lmer("y ~ (1 | g)", {"g": g, "y": means[g] + np.tile([-1, 1], 400)})
    assert fit.singular
    assert fit.ranef().table.upper[0] > 6


def test_one_wild_row_among_many_is_not_a_star():
    rng, data = np.random.default_rng(2), one_star(300, 3, height=0)
    data["y"] = data.effect * 2 + rng.standard_t(4, len(data))
    data.loc[0, "y"] = 18
    fit = sh.lmer("y ~ (1 | g)", data)
    assert fit.ranef(prior="auto").estimate[0] <= fit.ranef().estimate[0]


def test_a_level_with_no_slope_to_measure_gets_the_population():
    data = one_star()
    data.loc[data.g == 5, "x"] = 0
    data["y"] += data.effect * (data.x - 1)
    effects = sh.lmer("y ~ x + (0 + x | g)", data).ranef(term="x", prior="auto")
    assert effects.prior_shape is not None
    assert np.isfinite(effects.table[["estimate", "se", "lower", "upper"]]).all(axis=None)
    assert -2 < effects.table.lower[5] < 0 < effects.table.upper[5] < 2


def test_close_siblings_are_compared_without_their_parents_error():
    rng, data = np.random.default_rng(3), one_star(rows=100).eval("parent = g // 4")
    data["y"] += rng.normal(0, 2, 50)[data.parent]
    effects = sh.lmer("y ~ (1 | parent) + (1 | g)", data).ranef("g", prior="auto")
    assert effects.prior_shape is not None
    assert effects.compare(8, 9).se == pytest.approx(np.sqrt(2 / 100), rel=0.3)


def test_a_fixed_variance_keeps_its_normal_prior_and_other_words_are_refused():
    fit = sh.lmer("y ~ (1 | g)", one_star(), priors={"g": sh.Fixed(0.5)})
    assert fit.ranef(prior="auto").prior_shape is None
    with pytest.raises(sh.ShrinkageError, match="prior"):
        fit.ranef(prior="npmle")


@pytest.mark.parametrize("model", ["one-way", "binomial"])
def test_the_leaders_are_covered(model):
    found = effects_accuracy(model, "lognormal", 300, repeats=12)
    assert found["normal leaders"] < 0.7
    assert min(found["default leaders"], found["auto leaders"]) >= 0.85
    assert 0.93 <= found["default all"] <= 0.98
    assert found["auto"] < 0.85 * found["normal"]


def test_tails_that_a_few_trials_cannot_show_are_allowed_for():
    found = effects_accuracy("binomial", "t3", 300, repeats=5, seed=1)
    assert found["default leaders"] >= 0.85
    assert found["auto"] < found["normal"]


def test_that_allowance_names_no_shape_and_hardly_widens_normal_effects():
    rng = np.random.default_rng(0)
    data, _ = simulated("binomial", rng.integers(1, 6, 300), rng.normal(size=300), rng)
    fit = sh.glmer("y ~ (1 | g)", data, "binomial")
    ratios = fit.ranef().table.se / fit.ranef(prior="normal").table.se
    assert fit.ranef().prior_shape is None
    assert ratios.min() > 1 - 1e-9
    assert ratios.median() < 1.05


def test_that_allowance_narrows_no_interval():
    covered = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        effects = rng.normal(0, 0.5, 600)
        data, _ = simulated("binomial", np.full(600, 2), effects, rng)
        fit = sh.glmer("y ~ (1 | g)", data, "binomial")
        table, normal = fit.ranef().table, fit.ranef(prior="normal").table
        if fit.ranef().prior_shape is None:
            assert ((table.upper - table.lower) / (normal.upper - normal.lower)).min() > 1 - 1e-9
        covered.append(table.lower.lt(effects) & table.upper.gt(effects))
    assert np.mean(covered) > 0.93


def test_widened_intervals_are_nested_and_agree_with_probabilities():
    data, _ = simulated("binomial", np.full(300, 1), np.zeros(300), np.random.default_rng(0))
    fit, levels = sh.glmer("y ~ x + (1 | g)", data, "binomial"), (0.5, 0.8, 0.9, 0.95, 0.99)
    tables = [fit.ranef(level=level).table for level in levels]
    normal = fit.ranef(prior="normal").table
    widened = np.isclose(tables[3].upper - tables[3].lower, normal.upper - normal.lower)
    assert widened.any()
    assert (np.diff([table.upper for table in tables], axis=0) > 0).all()
    assert (np.diff([table.lower for table in tables], axis=0) < 0).all()
    for unit in np.flatnonzero(widened)[:3]:
        for level, table in zip(levels, tables, strict=True):
            chances = [fit.ranef().prob_above(table[end].iloc[unit]).iloc[unit] for end in ("lower", "upper")]
            assert chances == pytest.approx([(1 + level) / 2, (1 - level) / 2], abs=1e-3)
