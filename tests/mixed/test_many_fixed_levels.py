"""A factor's many dummies are held as sparse, and give what the dense columns give."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage as sh
from shrinkage.core.sparse import SparseColumns, dense
from shrinkage.formula import model_frame, parse
from shrinkage.formula.coding import matrix


def table(rows=360, levels=30, groups=24):
    rng = np.random.default_rng(0)
    f, g, h = rng.permutation(rows) % levels, np.arange(rows) % groups, rng.integers(7, size=rows)
    x, noise = rng.normal(size=rows), rng.normal(size=rows)
    mean = rng.normal(size=levels)[f] + rng.normal(size=groups)[g] * (1 + x / 2) + rng.normal(size=7)[h]
    frame = pd.DataFrame({"f": f.astype(str), "family": (f // 5).astype(str), "g": g, "h": h, "x": x})
    return frame.assign(
        y=mean + noise,
        count=rng.poisson(np.exp(1 + mean / 3) * rng.gamma(3, 1 / 3, rows)),
        year=rng.integers(2000, 2020, rows),
        founded=1990.0 + g,
        arm=np.where((f > 1) & (rng.random(rows) < 0.5), "b", "a"),
        w=rng.lognormal(size=rows),
        t=np.arange(rows) // groups,
        other=rng.integers(groups, size=rows),
    )


DATA = table()


@pytest.fixture
def both(monkeypatch):
    """The results of a function with dense columns, and then with sparse ones."""

    def run(function):
        expected = function()
        for name, value in {"MANY_COLUMNS": 10, "MANY_CELLS": 0, "MOSTLY_ZERO": 1}.items():
            monkeypatch.setattr(matrix, name, value)
        return function(), expected

    return run


def agree(found, expected, tolerance=1e-6):
    for one, other in zip(found, expected, strict=True):
        one, other = (pd.DataFrame(np.atleast_1d(v) if np.isscalar(v) else v) for v in (one, other))
        assert_allclose(one.select_dtypes("number"), other.select_dtypes("number"), tolerance, tolerance)


def is_sparse(fit):
    return isinstance(fit._record.design.x, SparseColumns)


@pytest.mark.parametrize("contrasts", [None, "sum", {"f": "7", "arm": "helmert"}])
def test_the_columns_are_the_same(both, contrasts):
    formula = parse("y ~ poly(x, 2) * f + arm:f:year + family * arm")
    found, expected = both(lambda: model_frame(formula, DATA, contrasts=contrasts).design.x)
    assert isinstance(found, SparseColumns)
    assert_allclose(dense(found), expected, 1e-15)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ 0 + f", {}),
        ("y ~ f + year + I(year^2) + (x | g) + (1 | h)", {"weights": "w"}),
        ("y ~ year + family + f * arm + factor(year) + (1 | g)", {"reml": False}),
        ("y ~ f + (1 | mm(g, other))", {"contrasts": "sum"}),
        ("y ~ 0 + f + year + (1 | h)", {"residual": "ar1(t | g)"}),
        ("y ~ f", {"residual": "ar1(t):ar1(g)"}),
    ],
)
def test_a_linear_fit_is_the_same(both, formula, options):
    def results():
        fit = sh.lmer(formula, DATA.drop(index=[3, 50]), **options)
        return is_sparse(fit), fit.notes, [fit.log_likelihood, fit.fixef(), fit.varcomp(), fit.anova()]

    (sparse, notes, found), (_, expected_notes, expected) = both(results)
    assert sparse
    assert notes == expected_notes
    agree(found, expected, 1e-5)


def test_all_that_a_fit_offers_is_the_same(both):
    def results():
        fit = pickle.loads(pickle.dumps(sh.lmer("y ~ x + f + (1 | g)", DATA, weights="w")))
        return [
            fit.predict(DATA[:40], interval="prediction"),
            fit.predict(groups=False, interval="confidence"),
            fit.ranef().table,
            fit.influence("g"),
            fit.anova(2),
            fit.fixef(method="kenward-roger"),
            fit.marginal_means("f").table,
            fit.refit(fit.simulate(2, rng=1)).fixef(),
            sh.lrt(sh.lmer("y ~ f + (1 | g)", DATA, weights="w"), fit).statistic,
        ]

    agree(*both(results))


@pytest.mark.parametrize(
    ("size", "formula"), [(1e5, "founded + f + (1 | g) + (1 | h)"), (1e6, "f + (1 | g)")]
)
def test_a_vast_variance_leaves_the_levels_as_if_fixed(both, size, formula):
    rng = np.random.default_rng(1)
    data = DATA.assign(y=size * rng.normal(size=24)[DATA.g] + rng.normal(size=len(DATA)))
    x = np.hstack([pd.get_dummies(data.g), pd.get_dummies(data.f, drop_first=True)]).astype(float)
    effects = np.linalg.lstsq(x, data.y)[0][:24]
    between = np.vander(np.arange(24), 1 + ("founded" in formula))
    squares = np.linalg.lstsq(between, effects)[1][0]
    for fit in both(lambda: sh.lmer(f"y ~ {formula}", data)):
        assert fit.varcomp().sd.iloc[0] ** 2 == pytest.approx(squares / (24 - between.shape[1]), 1e-4)


def test_columns_that_would_all_fill_in_become_dense(both):
    found, expected = both(lambda: sh.lmer("y ~ f * year + (1 | g)", DATA))
    assert not is_sparse(found)
    agree([found.fixef()], [expected.fixef()])


@pytest.mark.parametrize("family", ["poisson", "negative-binomial"])
def test_a_generalised_fit_with_a_level_of_zeros_is_the_same(both, family):
    data = DATA.assign(count=DATA["count"].where(DATA.f != "4", 0))
    found, expected = both(lambda: sh.glmer("count ~ f + year + (1 | g)", data, family=family))
    assert is_sparse(found)
    assert found.notes == expected.notes
    agree(*([fit.log_likelihood, fit.fixef(), fit.predict(data)] for fit in (found, expected)), 1e-4)


def test_the_dense_columns_are_never_held():
    data = table(rows=40_000, levels=200)
    tracemalloc.start()
    fit = sh.lmer("y ~ f + year + (1 | g)", data)
    str(fit), fit.predict(data), fit.anova(2), fit.ranef()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 40_000 * 200 / 2


@pytest.mark.parametrize("sparse_arm", [False, True])
def test_errors_skip_the_coefficients_differences_only_where_every_level_is_large(monkeypatch, sparse_arm):
    rng = np.random.default_rng(0)
    rare = sparse_arm & (DATA.g >= 16).to_numpy()
    mean = np.where(rare, 0.1, 500) * rng.lognormal(0, 0.7, 24)[DATA.g]
    data = DATA.assign(count=rng.poisson(mean), late=DATA.g >= 16)

    def errors():
        return sh.glmer("count ~ f + late + (1 | g)", data, "poisson").fixef(method="asymptotic").se

    expected = errors()
    monkeypatch.setattr("shrinkage.engine.search.curvature.LONG", 0)
    gap = (errors() / expected - 1).abs().max()
    assert gap < 1e-8 if sparse_arm else 1e-8 < gap < 1e-3
