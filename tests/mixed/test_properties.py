"""What must not change a fit, and the dense formulas that it must agree with."""

import numpy as np
import pytest
from dense import Dense, indicators, simulate, with_intercept
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import shrinkage as sh

FORMULAS = ["y ~ x + (1 | g) + (1 | h)", "y ~ x + (1 + x | g) + (1 | h)", "y ~ x + (1 + x || g) + (1 | h)"]
each_formula = pytest.mark.parametrize("formula", FORMULAS)
few = settings(max_examples=4)
seeds, powers = st.integers(0, 10_000), st.integers(-6, 6)


def sample(seed):
    """Some have a zero variance, and some have factors of equal size, so that neither is the largest."""
    return simulate(seed, h=(7, 10, 20)[seed % 3], sd_h=0.7 * (seed % 2), sd_slope=0.5 * (seed % 5 > 0))


def fit(formula, data):
    return sh.lmer(formula, data, weights="w")


def assert_same(one, other, scale=1.0, shift=0.0, criterion=0.0, order=slice(None)):
    assert other.criterion == pytest.approx(one.criterion + criterion, abs=1e-6)
    assert other.singular == one.singular
    assert_allclose((other.fitted().sort_index() - shift) / scale, one.fitted(), atol=1e-4)
    for group in "gh":
        a, b = one.ranef(group).table, other.ranef(group).table.iloc[order]
        assert_allclose(b.estimate / scale, a.estimate, atol=1e-4)
        assert_allclose(b[["se", "condsd"]] / abs(scale), a[["se", "condsd"]], rtol=1e-3, atol=1e-9)


@each_formula
@few
@given(seeds)
def test_row_order(formula, seed):
    data = sample(seed)
    assert_same(fit(formula, data), fit(formula, data.sample(frac=1, random_state=seed)))


@pytest.mark.parametrize(
    ("formula", "turned"),
    [
        ("y ~ x + f + (1 | g) + (1 | h)", "y ~ (1 | h) + f + (1 | g) + x"),
        ("y ~ x + (1 + x + o | g) + (1 | h)", "y ~ (1 | h) + (o + x | g) + x"),
        ("y ~ x + (1 + x || g) + (1 | h)", "y ~ x + (0 + x | g) + (1 | h) + (1 | g)"),
    ],
)
@few
@given(seeds)
def test_term_order(formula, turned, seed):
    assert_same(fit(formula, sample(seed)), fit(turned, sample(seed)))


@each_formula
@few
@given(seeds)
def test_relabelling(formula, seed):
    data = sample(seed)
    relabelled = data.assign(g=-data.g, h=[f"unit {99 - h}" for h in data.h])
    assert_same(fit(formula, data), fit(formula, relabelled), order=slice(None, None, -1))


@each_formula
@few
@given(seeds, powers, st.sampled_from([-1, 1]))
def test_scaling_a_column(formula, seed, power, sign):
    data, scale = sample(seed), sign * 10.0**power
    one, other = fit(formula, data), fit(formula, data.assign(x=data.x * scale))
    assert_same(one, other, criterion=2 * np.log(abs(scale)))
    assert other.fixef().estimate["x"] * scale == pytest.approx(one.fixef().estimate["x"], abs=1e-5)


@pytest.mark.parametrize("formula", FORMULAS[:2])  # with ||, a shift makes another model
@few
@given(seeds, powers)
def test_shifting_a_column(formula, seed, power):
    data = sample(seed)
    one, other = fit(formula, data), fit(formula, data.assign(x=data.x + 10.0**power))
    assert other.criterion == pytest.approx(one.criterion, abs=1e-6)
    assert_allclose(other.predict(interval="confidence"), one.predict(interval="confidence"), atol=1e-3)
    assert_allclose(other.ranef("h").table.se, one.ranef("h").table.se, rtol=1e-3)


@each_formula
@few
@given(seeds, powers, st.sampled_from([-1, 1]), st.sampled_from([0, 1e3, -1e6]))
def test_shifting_and_scaling_the_response(formula, seed, power, sign, shift):
    data, scale = sample(seed), sign * 10.0**power
    other = fit(formula, data.assign(y=(data.y + shift) * scale))
    assert_same(fit(formula, data), other, scale, shift * scale, 2 * (len(data) - 2) * np.log(abs(scale)))


@each_formula
@few
@given(seeds, powers)
def test_scaling_the_weights(formula, seed, power):
    data = sample(seed)
    one, other = fit(formula, data), fit(formula, data.assign(w=data.w * 10.0**power))
    assert_same(one, other)
    assert other.sigma**2 == pytest.approx(one.sigma**2 * 10.0**power, rel=1e-5)


@pytest.mark.parametrize("formula", FORMULAS[1:])
@few
@given(seeds, st.booleans())
def test_the_fit_is_a_minimum_of_the_dense_criterion(formula, seed, reml):
    data = sample(seed)
    found = sh.lmer(formula + " + offset(o)", data, reml=reml, weights="w")
    x = with_intercept(data, "x")

    def at(g=1.0, h=1.0, residual=1.0):
        terms = [
            (indicators(data.g, *x.T), found.covariance("g") * g),
            (indicators(data.h), found.covariance("h") * h),
        ]
        return Dense(data.y - data.o, x, terms, found.sigma**2 * residual / data.w)

    dense = at()
    tables = [found.ranef(*term).table for term in found.random_terms]
    assert found.criterion == pytest.approx(dense.criterion(reml), abs=1e-8)
    assert_allclose(found.fixef().estimate, dense.b, atol=1e-9)
    assert_allclose(found.vcov(), dense.vcov, atol=1e-9)
    assert_allclose(np.concatenate([t.estimate for t in tables]), dense.u, atol=1e-9)
    assert_allclose(np.concatenate([t.condsd for t in tables]) ** 2, dense.conditional.diagonal(), atol=1e-9)
    assert_allclose(found.fitted(), data.o + x @ dense.b + dense.z @ dense.u, atol=1e-9)
    assert_allclose(found.fitted() + found.residuals(), data.y, atol=1e-9)
    for name in ("g", "h", "residual"):
        assert min(at(**{name: m}).criterion(reml) for m in (0.999, 1.001)) > found.criterion - 1e-9
