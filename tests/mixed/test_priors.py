import numpy as np
import pytest
from dense import Dense, indicators, simulate, with_intercept
from numpy.testing import assert_allclose
from scipy.optimize import minimize, minimize_scalar

import shrinkage as sh

DATA = simulate(9, rows=80, sd_h=0, sd_slope=0.5).eval("x = 3 * x + 1")


@pytest.mark.parametrize("tau", [0.0, 0.3, 3.0])
@pytest.mark.parametrize("reml", [True, False])
def test_meta_analysis_with_known_variances(tau, reml):
    rng = np.random.default_rng(10)
    v = rng.uniform(0.02, 0.5, 15)
    y = 1 + rng.normal(0, np.sqrt(tau**2 + 0.7 * v))

    def criterion(between):
        w = 1 / (v + between)
        left = y - w @ y / w.sum()
        return -np.log(w).sum() + reml * np.log(w.sum()) + w @ left**2 + (15 - reml) * np.log(2 * np.pi)

    best = minimize_scalar(criterion, bounds=(0, 100), options={"xatol": 1e-12})
    data = {"y": y, "study": range(15), "w": 1 / v}
    fit = sh.lmer("y ~ (1 | study)", data, reml, "w", {"residual": sh.Fixed(1)})
    w = 1 / (v + best.x)
    mean = w @ y / w.sum()
    assert fit.criterion == pytest.approx(best.fun, abs=1e-7)
    assert_allclose(fit.varcomp().variance, [best.x, 1], rtol=1e-5, atol=1e-7)
    assert_allclose(fit.fixef()[["estimate", "se"]].iloc[0], [mean, w.sum() ** -0.5], rtol=1e-5)
    assert_allclose(fit.ranef().estimate, best.x * w * (y - mean), atol=1e-5)
    assert (fit.ranef().table.se > 0.01).all()
    assert fit.n_parameters == 2


KEYS = [("g", "(Intercept)"), ("g", "x"), "h", "residual"]


@pytest.mark.parametrize(
    "priors",
    [
        "weak",
        {"h": "weak"},
        {("g", "x"): sh.InverseGamma(3, 1), "h": sh.InverseGamma(2, 0.5)},
        {("g", "x"): sh.Fixed(0.2), "h": "weak", "residual": sh.InverseGamma(4, 9)},
        {("g", "(Intercept)"): sh.Fixed(2.0), "h": sh.InverseGamma(1, 1), "residual": sh.Fixed(3.0)},
    ],
    ids=str,
)
@pytest.mark.parametrize("reml", [True, False])
def test_the_fit_is_the_mode_of_the_dense_posterior(priors, reml):
    each = dict.fromkeys(KEYS[:3], "weak") if priors == "weak" else priors
    each, x = [each.get(key) for key in KEYS], with_intercept(DATA, "x")
    zs = indicators(DATA.g, *x.T), indicators(DATA.h)

    def variances(roots):
        return [p.variance if isinstance(p, sh.Fixed) else r**2 for p, r in zip(each, roots, strict=True)]

    def criterion(v):
        return Dense(DATA.y, x, [(zs[0], np.diag(v[:2])), (zs[1], v[2])], v[3] / DATA.w).criterion(reml)

    def penalised(roots):
        v = variances(roots)
        value = criterion(v)
        for prior, variance in zip(each, v, strict=True):
            if isinstance(prior, sh.InverseGamma):
                value += 2 * ((prior.shape + 1) * np.log(variance) + prior.scale / variance)
            elif prior == "weak":
                value -= 1.5 * np.log(variance / v[3])
        return value

    best = variances(minimize(penalised, [0.9, 0.2, 0.4, 1.3], jac="3-point").x)
    fit = sh.lmer("y ~ x + (1 + x || g) + (1 | h)", DATA, reml, "w", priors)
    assert_allclose(fit.varcomp().variance, best, rtol=1e-4, atol=1e-7)
    assert fit.criterion == pytest.approx(criterion(best), abs=1e-4)


def test_a_variance_fixed_at_zero_is_the_model_without_it():
    fit = sh.lmer("y ~ x + (1 | g) + (1 | h)", DATA, priors={"h": sh.Fixed(0)})
    without = sh.lmer("y ~ x + (1 | g)", DATA)
    assert (fit.criterion, fit.aic) == pytest.approx((without.criterion, without.aic))
    assert_allclose(fit.fixef(), without.fixef(), rtol=1e-5)
    assert_allclose(fit.ranef("g").table.se, without.ranef().table.se, rtol=0.02)
    assert (fit.ranef("h").estimate == 0).all()
    assert not fit.singular


def test_effects_fixed_at_zero_have_no_error():
    effects = sh.lmer("y ~ x + (1 | g) + (1 | h)", DATA, priors={"h": sh.Fixed(0)}).ranef("h")
    assert (effects.table[["se", "lower", "upper"]] == 0).all(axis=None)


@pytest.mark.parametrize(
    ("terms", "priors", "message"),
    [
        ("(1 | g)", "strong", "priors must be 'weak' or a dict"),
        ("(1 | g)", {"gg": "weak"}, "Did you mean 'g'"),
        ("(1 | g)", {"g": 3}, "prior for 'g' cannot be 3"),
        ("(1 | g)", {"residual": "weak"}, "prior for 'residual'"),
        ("(1 | g)", {"residual": sh.Fixed(0)}, "must be above zero"),
        ("(1 | g)", {"g": sh.Fixed(1), ("g", "1"): sh.InverseGamma(1, 1)}, "same variance"),
        ("(1 | g)", {"g": sh.Fixed(1), ("g", "1"): sh.Fixed(2)}, "same variance"),
        ("(x | g)", {"g": sh.Fixed(1)}, "'g' are correlated"),
        ("(x || g)", {"g": sh.Fixed(1)}, "'g' has several variances"),
        ("(1 | f)", "weak", "'f' has too few levels"),
    ],
)
def test_refusals(terms, priors, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        sh.lmer(f"y ~ {terms}", DATA, priors=priors)


@pytest.mark.parametrize("value", [-1, np.nan, np.inf, "1"])
def test_impossible_parameters_are_refused(value):
    with pytest.raises(sh.ShrinkageError, match="variance of Fixed"):
        sh.Fixed(value)
    with pytest.raises(sh.ShrinkageError, match="scale of InverseGamma"):
        sh.InverseGamma(1, value)


def test_priors_alone_determine_the_variances_of_a_response_of_zeros():
    data = {"y": np.zeros(12), "g": np.arange(12) % 4}
    fit = sh.lmer("y ~ 0 + (1 | g)", data, priors={"g": sh.Fixed(0), "residual": sh.InverseGamma(3, 2)})
    assert fit.converged
    assert fit.sigma**2 == pytest.approx(2 / (3 + 1 + 12 / 2))
