"""What a binomial or Poisson fit takes and gives."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

import shrinkage as sh
from shrinkage.engine.families.binomial import Binomial
from shrinkage.engine.families.links.logit import LINK

BINARY, COUNTS, POISSON = "y ~ x + (1 | g)", "cbind(s, n - s) ~ x + (1 | g)", "c ~ x + (1 | g)"


def draw(seed=0, rows=400, levels=20, base=0.0, noise=0.0):
    rng = np.random.default_rng(seed)
    g, x, n = np.arange(rows) % levels, rng.normal(size=rows), rng.integers(1, 20, rows)
    effect = rng.normal(0, 0.7, levels)[g]
    eta = base + 0.5 * x + effect + rng.normal(0, noise, rows)
    y, s, c = rng.binomial(1, expit(eta)), rng.binomial(n, expit(eta)), rng.poisson(np.exp(eta))
    f, k = rng.choice(list("abc"), rows), rng.choice(list("uv"), rows)
    return pd.DataFrame(
        {"g": g, "x": x, "n": n, "y": y, "s": s, "c": c, "f": f, "k": k, "effect": effect, "row": range(rows)}
    )


DATA = draw()


def assert_same(one, other, sign=1):
    assert one.criterion == pytest.approx(other.criterion, abs=1e-5)
    np.testing.assert_allclose(one.coefficients, sign * other.coefficients, atol=1e-4)


def test_a_binary_response_in_any_form():
    plain = sh.glmer(BINARY, DATA)
    assert plain.notes == []
    for y in (DATA.y > 0, (DATA.y > 0).astype("boolean"), DATA.y.astype(str)):
        assert_same(sh.glmer(BINARY, DATA.assign(y=y)), plain)
    words = np.where(DATA.y, "made", "missed")
    text = sh.glmer(BINARY, DATA.assign(y=words))
    assert_same(text, plain, -1)
    assert "'missed' is a success and 'made' a failure" in repr(text)
    ordered = sh.glmer(BINARY, DATA.assign(y=pd.Categorical(words, ["missed", "unused", "made"])))
    assert_same(ordered, plain)
    assert "'made' is a success" in repr(ordered)
    assert "'2' is a success" in repr(sh.glmer("factor(y) ~ x + (1 | g)", DATA.assign(y=DATA.y + 1)))


def test_the_success_is_named_when_rows_are_left_out():
    words = pd.Series(np.where(DATA.y, "yes", "no")).mask(DATA.row < 5).mask(DATA.row == 9, "maybe")
    fit = sh.glmer(BINARY, DATA.assign(y=words, x=DATA.x.mask(DATA.row == 9)))
    assert fit.notes[0] == "In 'y', 'yes' is a success and 'no' a failure."


@pytest.mark.parametrize("decimals", [2, 3, 15])
def test_proportions_are_counts(decimals):
    shares = DATA.assign(y=(DATA.s / DATA.n).round(decimals), n=DATA.n * (1 + 1e-15))
    assert_same(sh.glmer(BINARY, shares, weights="n"), sh.glmer(COUNTS, DATA))


@pytest.mark.parametrize(
    ("formula", "family"), [(BINARY, "binomial"), (COUNTS, "binomial"), (POISSON, "poisson")]
)
def test_whole_weights_repeat_rows(formula, family):
    data = DATA.assign(w=DATA.row % 3)
    assert_same(
        sh.glmer(formula, data, family, "w"), sh.glmer(formula, data.loc[data.index.repeat(data.w)], family)
    )


@settings(max_examples=5)
@given(st.integers(0, 1000), st.floats(-500, 500))
def test_a_constant_offset_moves_only_the_intercept(seed, shift):
    data = draw(seed).assign(o=shift)
    plain, moved = (sh.glmer(formula, data, "poisson") for formula in (POISSON, POISSON + " + offset(o)"))
    assert moved.criterion == pytest.approx(plain.criterion, abs=1e-5)
    np.testing.assert_allclose(moved.coefficients + np.array([shift, 0]), plain.coefficients, atol=1e-4)


def test_a_variance_fixed_at_zero_gives_the_plain_regression():
    fit = sh.glmer("c ~ 1 + (1 | g)", DATA, "poisson", priors={"g": sh.Fixed(0)})
    np.testing.assert_allclose(fit.fixef().iloc[0, :2], [np.log(DATA.c.mean()), DATA.c.sum() ** -0.5], 1e-4)
    assert fit.criterion == pytest.approx(-2 * stats.poisson.logpmf(DATA.c, DATA.c.mean()).sum())


def test_huge_counts_reveal_the_group_effects():
    data = draw(base=20)
    fit, effects = sh.glmer(POISSON, data, "poisson"), data.groupby("g").effect.first()
    np.testing.assert_allclose(fit.coefficients, [20 + effects.mean(), 0.5], atol=1e-4)
    assert fit.fixef().se.iloc[0] == pytest.approx(effects.std(ddof=0) / np.sqrt(20), rel=1e-3)


def test_rare_successes_are_poisson():
    rare = sh.glmer("cbind(c, n) ~ x + (1 | g)", DATA.assign(n=1e8))
    poisson = sh.glmer(POISSON + " + offset(log(n))", DATA.assign(n=1e8), "poisson")
    np.testing.assert_allclose(rare.fixef().iloc[:, :2], poisson.fixef().iloc[:, :2], 1e-4)


def test_predictions_on_both_scales():
    fit, new = sh.glmer(BINARY, DATA), {"x": [1.0, 1.0], "g": [3, 99]}
    link, response = (fit.predict(new, interval="confidence", scale=scale) for scale in ("link", "response"))
    fixed = fit.coefficients.sum()
    np.testing.assert_allclose(link.estimate, [fixed + fit.ranef().estimate[3], fixed])
    np.testing.assert_allclose(response.drop(columns="se"), expit(link.drop(columns="se")))
    np.testing.assert_allclose(fit.predict(new, groups=False), expit(fixed))
    assert link.se[1] > fit.varcomp().sd.iloc[0] > link.se[0]


def test_residuals():
    fit = sh.glmer(COUNTS, DATA)
    model, own = stats.binom(DATA.n, fit.fitted()), stats.binom(DATA.n, DATA.s / DATA.n)
    np.testing.assert_allclose(fit.residuals("pearson"), (DATA.s - model.mean()) / model.std())
    np.testing.assert_allclose(
        fit.residuals() ** 2, 2 * (own.logpmf(DATA.s) - model.logpmf(DATA.s)), atol=1e-9
    )


@pytest.mark.parametrize(
    ("formula", "family", "weights", "column"),
    [
        (BINARY, "binomial", None, "y"),
        (BINARY, "binomial", "n", "y"),
        (COUNTS, "binomial", None, "s"),
        (POISSON, "poisson", None, "c"),
    ],
)
def test_refit_and_simulate_speak_of_the_response_column(formula, family, weights, column):
    fit = pickle.loads(pickle.dumps(sh.glmer(formula, DATA, family, weights)))
    drawn = fit.simulate(1, rng=1)[0]
    fresh = sh.glmer(formula, DATA.assign(**{column: drawn}), family, weights)
    refits = fit.refit(np.column_stack([DATA[column], drawn]))
    np.testing.assert_allclose(refits.criterion, [fit.criterion, fresh.criterion], atol=1e-5)
    np.testing.assert_allclose(refits.fixef_se().loc[1], fresh.fixef().se, 1e-3)
    np.testing.assert_allclose(refits.fixef_p_value().loc[1], fresh.fixef().p_value, 0.01, 1e-6)


def test_profile_limits_raise_the_criterion_by_the_chi_squared_quantile():
    fit = sh.glmer(BINARY, DATA)
    sd, _, slope = fit.confint().upper
    held = (
        sh.glmer(BINARY, DATA, priors={"g": sh.Fixed(sd**2)}),
        sh.glmer("y ~ offset(o) + (1 | g)", DATA.assign(o=slope * DATA.x)),
    )
    np.testing.assert_allclose([other.criterion - fit.criterion for other in held], 3.8415, atol=0.01)


@pytest.mark.parametrize(
    ("family", "rows", "levels"),
    [("binomial", 600, 40), ("poisson", 600, 40), ("binomial", 400, 100)],
)
def test_intervals_cover_the_group_effects(family, rows, levels):
    covered = []
    for seed in range(30):
        data = draw(seed, rows, levels)
        table = sh.glmer(POISSON if family == "poisson" else BINARY, data, family).ranef().table
        covered.append(data.groupby("g").effect.first().between(table.lower, table.upper))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)


def test_overdispersion_is_pearsons_ratio_and_its_remedy_works():
    data = draw(base=1, noise=0.7)
    for formula, family in ((POISSON, "poisson"), (COUNTS, "binomial")):
        fit = sh.glmer(formula, data, family)
        test = fit.overdispersion()
        assert test.df == 397
        assert test.ratio == pytest.approx((fit.residuals("pearson") ** 2).sum() / 397)
        assert test.p_value < 1e-6
        assert "Overdispersion" in repr(fit)
        assert sh.glmer(formula + " + (1 | row)", data, family).notes == []


def test_with_large_counts_the_test_is_chi_squared():
    test = sh.glmer(POISSON, draw(base=10), "poisson").overdispersion()
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, test.df), rel=0.01)


@pytest.mark.parametrize("base", [-3.5, 0, 4])
def test_a_sound_model_is_not_called_overdispersed(base):
    for seed in range(8):
        data = draw(seed, base=base).assign(w=50.0)
        for fit in (sh.glmer(POISSON, data, "poisson"), sh.glmer(COUNTS, data, weights="w")):
            assert fit.overdispersion().p_value > 0.001
            assert "Overdispersion" not in repr(fit)


@pytest.mark.parametrize("weights", [None, "n"])
def test_binary_data_cannot_be_overdispersed(weights):
    with pytest.raises(sh.ShrinkageError, match="0 or 1"):
        sh.glmer(BINARY, DATA, weights=weights).overdispersion()


def seventh(column, value):
    return {column: DATA[column].astype(float).mask(DATA.row == 7, value)}


@pytest.mark.parametrize(
    ("formula", "options", "columns", "message"),
    [
        (BINARY, {}, seventh("y", 2), "has 2 in row 7"),
        (BINARY, {}, seventh("y", 0.5), "has 0.5 in row 7"),
        (BINARY, {"weights": "n"}, seventh("y", 0.5) | {"n": 3}, "has 0.5 in row 7"),
        (COUNTS, {}, seventh("s", 50), "in row 7"),
        (POISSON, {"family": "poisson"}, seventh("c", -1), "has -1 in row 7"),
        (POISSON, {"family": "poisson"}, seventh("c", 1234567.5), "has 1234567.5 in row 7"),
        (POISSON, {"family": "poisson"}, seventh("c", 1e200), "row 7. It must be at most"),
        (POISSON + " + offset(o)", {"family": "poisson"}, {"o": DATA.n * 100}, r"offset\(log"),
        (COUNTS, {"family": "poisson"}, {}, "is for family='binomial'"),
        (BINARY, {"family": "tweedie"}, {}, "family must be"),
        (BINARY, {}, {"y": 0}, "zero in every row"),
        (BINARY + " + (1 | row)", {}, {}, "'row' has one row per level"),
    ],
)
def test_refusals(formula, options, columns, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        sh.glmer(formula, DATA.assign(**columns), **options)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize(
    ("fixed", "zero", "message"),
    [
        ("x + f", "f == 'b'", "'f' at 'b'"),
        ("x + f", "f == 'a'", "'f' at 'a'"),
        ("x + f * k", "f == 'c' and k == 'v'", "'f' at 'c' and 'k' at 'v'"),
    ],
)
def test_a_level_without_events_is_named(family, fixed, zero, message):
    fit = sh.glmer(f"y ~ {fixed} + (1 | g)", DATA.assign(y=DATA.y.mask(DATA.eval(zero), 0)), family)
    assert fit.converged
    assert f"rows with {message}." in fit.notes[0]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"y": DATA.x > 0.3}, "'x' can predict 'y' perfectly"),
        ({"x": DATA.x.round(), "y": np.where(DATA.x.round() == 0, DATA.y, DATA.x > 0)}, "'x' can predict"),
        ({"y": DATA.g % 2}, "'y' never varies within a level of 'g'"),
        ({"y": DATA.x > DATA.effect}, "the effects of 'g'"),
    ],
)
def test_separation_is_named(columns, message):
    with pytest.raises(sh.ShrinkageError, match=f"Separation: {message}"):
        sh.glmer("y ~ x + f + (1 | g)", DATA.assign(**columns))


def test_a_refit_names_a_separated_response():
    with pytest.raises(sh.ShrinkageError, match="In response odd: Separation"):
        sh.glmer(BINARY, DATA).refit({"sound": DATA.y, "odd": (DATA.x > DATA.effect) * 1})


def test_near_separation_is_fitted():
    steep = np.random.default_rng(1).binomial(1, expit(15 * DATA.x))
    slope = sh.glmer(BINARY, DATA.assign(y=steep)).fixef().loc["x"]
    assert slope.lower < 15 < slope.upper
    once = DATA.y.mask(DATA.f == "b", 0).mask(DATA.row == (DATA.f == "b").idxmax(), 1)
    assert sh.glmer("y ~ f + (1 | g)", DATA.assign(y=once)).converged
    assert sh.glmer("y ~ (0 + x | g)", DATA.assign(y=DATA.g % 2)).converged
    assert sh.glmer(BINARY, DATA.assign(y=DATA.g % 2), priors={"g": sh.Fixed(1)}).converged


def test_a_large_variance_of_large_counts_is_not_separation():
    effect = np.linspace(-14, 14, 20)[DATA.g]
    counts = np.random.default_rng(1).poisson(np.exp(9 + effect))
    fit = sh.glmer("c ~ offset(o) + (1 | g)", DATA.assign(c=counts, o=-20.0), "poisson")
    assert fit.varcomp().sd.iloc[0] == pytest.approx(effect.std(), rel=0.1)


def test_a_rough_approximation_is_noted():
    rows = np.arange(600)
    fit = sh.glmer("y ~ (1 | g)", {"y": rows == 5, "g": rows // 20}, quadrature=1)
    assert "never varies in 29 of the 30 levels of 'g'" in repr(fit)


@pytest.mark.parametrize(("family", "criterion"), [("binomial", 35.66786), ("poisson", 42.35741)])
def test_events_in_one_group_alone_converge(family, criterion):
    """The criteria are glmmTMB's."""
    rows = np.arange(600)
    fit = sh.glmer(
        "y ~ (1 | g)", {"y": (rows // 20 == 3) * (rows % 2), "g": rows // 20}, family, quadrature=1
    )
    assert fit.converged
    assert fit.criterion == pytest.approx(criterion, abs=1e-4)


@pytest.mark.parametrize(
    ("formula", "family", "weight"),
    [
        (POISSON, "poisson", 16),
        (POISSON, "poisson", 7.5),
        (COUNTS, "binomial", 16),
        (BINARY, "binomial", 7.5),
    ],
)
def test_draws_vary_as_little_as_frequency_weights_say(formula, family, weight):
    fit = sh.glmer(formula, draw(rows=160, levels=10).assign(w=weight), family, "w")
    se = fit.fixef().se["x"]
    limits = fit.confint("bootstrap", level=0.68, replicates=60, rng=0).loc["x"]
    assert (limits.upper - limits.lower) / 2 == pytest.approx(se, rel=0.35)
    if weight == 16:
        refits = fit.refit(fit.simulate(60, rng=0, new_effects=False))
        assert refits.fixef()["x"].std() == pytest.approx(se, rel=0.35)


@pytest.mark.parametrize("weight", [1.0, 1.4, 2.5, 16.0])
def test_an_average_of_trials_has_the_variance_that_its_weight_says(weight):
    ones = np.ones(100_000)
    drawn = Binomial(LINK, ones, weight * ones, ones).draw_average(ones, np.random.default_rng(0))
    assert [drawn.mean(), drawn.var()] == pytest.approx([expit(1), expit(1) * expit(-1) / weight], rel=0.02)


def test_n_counts_trials_and_copies():
    data = DATA.assign(share=DATA.s / DATA.n, w=1 + DATA.row % 3, half=0.5)
    for formula, family, weights, each in [
        (COUNTS, "binomial", None, data.n),
        ("share ~ x + (1 | g)", "binomial", "n", data.n),
        (COUNTS, "binomial", "w", data.n * data.w),
        (POISSON, "poisson", "w", data.w),
        (POISSON, "poisson", "half", 0 * data.w + 1),
    ]:
        found = sh.glmer(formula, data, family, weights).ranef().table.n
        assert found.tolist() == each.groupby(data.g).sum().tolist()
