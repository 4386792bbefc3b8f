"""Many responses on one design give what separate fits give, and simulated responses follow the model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from solvers import sparse_solver

import shrinkage as sh
from shrinkage.engine.solve.remainder.sparse import SparseSolver
from shrinkage.mixed.inference.refits import batch_size

CROSSED, SLOPES = "y ~ x + (1 | g) + (1 | h)", "y ~ x + (1 + x | g)"


def table(groups=20, rows=120, seed=0):
    rng = np.random.default_rng(seed)
    g, h = rng.permutation(np.arange(rows) % groups), rng.permutation(np.arange(rows) % 7)
    x, w, o = rng.normal(2, 1, rows), rng.uniform(0.3, 4, rows), rng.normal(0, 3, rows)
    effects = rng.normal(size=(2, groups))
    y = 5 + x + effects[0, g] + (effects[0, g] / 2 + effects[1, g]) * x + rng.normal(size=7)[h]
    return pd.DataFrame({"y": y + rng.normal(size=rows), "x": x, "g": g, "h": h, "w": w, "o": o})


def responses(fit, count=4):
    """From the model, and pure noise of any size, which puts many optima on a boundary."""
    noise = np.random.default_rng(2).normal(size=(fit.n_obs, count)) * np.geomspace(1e-2, 1e3, count)
    return np.hstack([fit.simulate(count, rng=1), noise])


def assert_as_separate_fits(formula, data, ys, **options):
    fit = sh.lmer(formula, data, **options)
    refits = fit.refit(ys)
    assert refits.criterion.shape == (ys.shape[1],)
    assert refits.converged.all()
    for b, y in enumerate(ys.T):
        one, close = sh.lmer(formula, data.assign(y=y), **options), 1e-4 * y.std()
        assert refits.criterion[b] == pytest.approx(one.criterion, abs=1e-5)
        assert refits.singular[b] == one.singular
        assert refits.sigma[b] == pytest.approx(one.sigma, rel=1e-4)
        assert_allclose(refits.fixef().loc[b], one.coefficients, atol=close)
        assert_allclose(refits.fixef_se().loc[b], np.sqrt(np.diag(one.vcov())), atol=close)
        assert_allclose(refits.fixef_p_value().loc[b], one.fixef().p_value, rtol=0.01, atol=1e-6)
        for group, term in one.random_terms:
            assert_allclose(refits.ranef(group, term).loc[b], one.ranef(group, term).estimate, atol=close)
            sd = np.sqrt(one.covariance(group).loc[term, term])
            assert refits.varcomp().loc[b, f"sd({term} | {group})"] == pytest.approx(sd, abs=close)
    return refits


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (CROSSED, {}),
        (CROSSED, {"reml": False}),
        (CROSSED, {"weights": "w"}),
        (SLOPES, {}),
        ("y ~ x + (1 + x || g) + (1 | h)", {}),
        ("y ~ x + offset(o) + (1 + x | g)", {"weights": "w"}),
        ("y ~ x + I(2 * x) + (1 | g)", {}),
        (CROSSED, {"priors": "weak"}),
        (CROSSED, {"priors": {"g": sh.InverseGamma(2, 1), "residual": sh.InverseGamma(3, 2)}}),
        (CROSSED, {"priors": {"h": sh.Fixed(variance=0.25)}}),
    ],
)
def test_refits_equal_separate_fits(formula, options):
    data = table()
    assert_as_separate_fits(formula, data, responses(sh.lmer(formula, data, **options)), **options)


def test_few_groups_get_their_restarts_and_reach_the_boundary():
    data = table(groups=5, rows=22)
    refits = assert_as_separate_fits(SLOPES, data, responses(sh.lmer(SLOPES, data), 12))
    assert 0 < refits.singular.sum() < len(refits)


def test_the_sparse_solver(monkeypatch):
    monkeypatch.setattr("shrinkage.engine.solve.plan.choose_solver", sparse_solver)
    fit = sh.lmer(CROSSED, table())
    assert isinstance(fit._record.structure.plan.solver, SparseSolver)
    assert assert_as_separate_fits(CROSSED, table(), responses(fit)).singular.any()


def test_a_balanced_design_has_the_anova_estimates_or_exactly_zero():
    ys = np.random.default_rng(3).normal(size=(6, 4, 500))
    data = {"g": np.arange(6).repeat(4), "y": ys[..., 0].ravel()}
    refits = sh.lmer("y ~ (1 | g)", data).refit(ys.reshape(24, -1))
    between, within = 4 * ys.mean(1).var(0, ddof=1), ys.var(1, ddof=1).mean(0)
    assert_array_equal(refits.singular, between <= within)
    assert_allclose(refits.varcomp().iloc[:, 0] ** 2, np.maximum(between - within, 0) / 4, atol=1e-4)


@settings(max_examples=10)
@given(st.integers(0, 10_000), st.integers(3, 25), st.sampled_from([CROSSED, SLOPES]))
def test_a_result_does_not_depend_on_its_neighbours(seed, groups, formula):
    fit = sh.lmer(formula, table(groups, 80, seed))
    ys = responses(fit)
    assert_allclose(fit.refit(ys).criterion, [fit.refit(y).criterion[0] for y in ys.T], atol=1e-5)


def test_responses_go_a_batch_at_a_time(monkeypatch):
    fit = sh.lmer(CROSSED, table())
    ys = responses(fit)
    whole = fit.refit(ys)
    monkeypatch.setattr("shrinkage.mixed.inference.refits.BATCH_CELLS", 700)
    assert 1 < batch_size(fit._record) < ys.shape[1]
    assert_allclose(fit.refit(ys).ranef("g"), whole.ranef("g"), atol=1e-6)


def test_responses_may_have_or_lack_the_rows_left_out():
    data = table()
    ys = responses(sh.lmer(CROSSED, data))
    data.loc[[3, 50], "x"], data.loc[7, "w"], ys[3] = np.nan, 0, np.nan
    data = data.set_axis(np.arange(len(data))[::-1])
    fit = sh.lmer(CROSSED, data, weights="w")
    expected = [sh.lmer(CROSSED, data.assign(y=y), weights="w").criterion for y in ys.T]
    assert_allclose(fit.refit(ys).criterion, expected)
    assert_allclose(fit.refit(np.delete(ys, [3, 7, 50], 0)).criterion, expected)
    assert fit.simulate(2, rng=0).index.equals(fit.fitted().index)


def test_named_responses_keep_their_names_and_survive_pickling():
    data = table()
    fit = pickle.loads(pickle.dumps(sh.lmer(CROSSED, data)))
    for named in (data[["o", "y"]], {"o": data["o"].tolist(), "y": data["y"].tolist()}):
        refits = pickle.loads(pickle.dumps(fit.refit(named)))
        assert list(refits.fixef().index) == ["o", "y"]
        assert refits.criterion[1] == pytest.approx(fit.criterion)
    assert "2 refits" in repr(refits)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda d: np.ones((3, 120)), "a row for each of the fit's 120 rows"),
        (lambda d: np.ones((120, 0)), "shape"),
        (lambda d: np.ones((120, 2, 2)), "shape"),
        (lambda d: [["a"]] * 120, "matrix of numbers"),
        (lambda d: {"ok": d.y, "gap": d.y.where(d.index != 4)}, "'gap' has missing"),
        (lambda d: np.column_stack([d.y, d.y.where(d.index != 4, np.inf)]), "1 has missing or infinite"),
        (lambda d: {"ok": d.y, "flat": 0 * d.y + 3}, "'flat' is constant"),
        (lambda d: {"ok": d.y, "line": 2 * d.x}, "'line' exactly"),
        (lambda d: {"ok": d.y, "steps": d.g**2}, "'steps' exactly"),
        (lambda d: {"ok": d.y, "sum": d.g**2 + np.sin(d.h)}, "'sum' exactly"),
        (lambda d: {"huge": d.y * 1e120}, "'huge' is too large"),
    ],
)
def test_bad_responses_are_refused(make, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        sh.lmer(CROSSED, table()).refit(make(table()))


@pytest.mark.parametrize("new_effects", [True, False])
def test_simulated_responses_have_the_models_moments(new_effects):
    data, count = table(groups=8, rows=48), 20_000
    fit = sh.lmer("y ~ x + offset(o) + (1 + x | g) + (1 | h)", data.assign(y=data.y + data.o), weights="w")
    z, covariance = np.column_stack([np.ones(48), data.x]), np.diag(fit.sigma**2 / data.w)
    mean = z @ fit.coefficients + data.o if new_effects else fit.fitted()
    if new_effects:
        g, h = data.g.to_numpy(), data.h.to_numpy()
        covariance += (g[:, None] == g) * (z @ fit.covariance("g").to_numpy() @ z.T)
        covariance += (h[:, None] == h) * fit.covariance("h").iloc[0, 0]
    draws = fit.simulate(count, rng=0, new_effects=new_effects).to_numpy()
    white = np.linalg.solve(np.linalg.cholesky(covariance), draws - mean.to_numpy()[:, None])
    assert_allclose(white.mean(1), 0, atol=4 / np.sqrt(count))
    assert_allclose(np.cov(white), np.eye(48), atol=5 / np.sqrt(count))


def test_simulate_takes_a_seed_and_a_count():
    fit = sh.lmer(CROSSED, table())
    assert fit.simulate(3, rng=5).equals(fit.simulate(3, rng=np.random.default_rng(5)))
    assert not fit.simulate(3, rng=5).equals(fit.simulate(3, rng=6))
    for count in (0, 2.5, "3", 10**12):
        with pytest.raises(sh.ShrinkageError, match=r"whole number|memory"):
            fit.simulate(count)
