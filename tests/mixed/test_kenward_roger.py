"""Kenward and Roger's method against the paper's formulas on whole matrices, and against exact tests."""

import numpy as np
import pandas as pd
import pytest
from dense import indicators, simulate, with_intercept
from numpy.testing import assert_allclose
from scipy import stats

import shrinkage as sh

KR = "kenward-roger"


def by_the_paper(x, v, slopes):
    """Each coefficient's adjusted error and degrees of freedom, given V's derivatives."""
    inverse = np.linalg.inv(v)
    phi = np.linalg.inv(x.T @ inverse @ x)
    projection, pull = inverse - inverse @ x @ phi @ x.T @ inverse, inverse @ x @ phi
    w = 2 * np.linalg.inv([[np.trace(projection @ a @ projection @ b) for a in slopes] for b in slopes])
    bias = np.tensordot(w, [[pull.T @ a @ projection @ b @ pull for a in slopes] for b in slopes], 2)
    gradients = np.array([np.diag(pull.T @ a @ pull) for a in slopes]) / np.diag(phi)
    return np.sqrt(np.diag(phi + 2 * bias)), 2 / np.einsum("ip,ij,jp->p", gradients, w, gradients)


@pytest.mark.parametrize("held", [None, "h", "residual"])
@pytest.mark.parametrize("seed", range(5))
def test_weighted_crossed_slopes_match_the_paper(seed, held):
    data = simulate(seed, rows=60, g=8, h=5, sd_g=seed % 3, sd_h=0.7 * (seed % 2), sd_slope=0.3)
    fit = sh.lmer("y ~ x + o + (x | g) + (1 | h)", data, weights="w", priors=held and {held: sh.Fixed(0.8)})
    one, slope, h = indicators(data.g), indicators(data.g, data.x), indicators(data.h)
    slopes = {"00": one @ one.T, "01": one @ slope.T + slope @ one.T, "11": slope @ slope.T}
    slopes |= {"h": h @ h.T, "residual": np.diag(1 / data.w)}
    values = [
        *fit.covariance("g").to_numpy()[np.triu_indices(2)],
        fit.covariance("h").iloc[0, 0],
        fit.sigma**2,
    ]
    v = np.tensordot(values, list(slopes.values()), 1)
    se, df = by_the_paper(
        with_intercept(data, "x", "o"), v, [s for name, s in slopes.items() if name != held]
    )
    assert_allclose(fit.fixef(method=KR)[["se", "df"]].T, [se, df], 1e-6)


@pytest.mark.parametrize(("arms", "groups"), [(2, 3), (3, 4), (3, 5), (3, 7), (4, 12)])
@pytest.mark.parametrize("spread", [0, 5, 1e4])
def test_balanced_groups_give_the_f_test_of_their_means(arms, groups, spread):
    rng, g = np.random.default_rng(groups), np.arange(groups).repeat(4)
    data = pd.DataFrame(
        {"g": g, "arm": g % arms, "y": rng.normal(0, spread, groups)[g] + rng.normal(size=len(g))}
    )
    fit = sh.lmer("y ~ factor(arm) + (1 | g)", data)
    row, means = fit.anova(method=KR).iloc[0], data.groupby("g").mean()
    assert row.den_df == pytest.approx(groups - arms, 1e-5)
    if not fit.singular:
        exact = stats.f_oneway(*(own for _, own in means.groupby("arm").y))
        assert [row.statistic, row.p_value] == pytest.approx(list(exact), 1e-4)


def test_tiny_uneven_studies_always_get_a_p_value():
    for seed in range(25):
        data = simulate(seed, rows=14, g=4, h=3).assign(arm=lambda d: d.g % 3)
        row = sh.lmer("y ~ factor(arm) + (1 | g)", data).anova(method=KR).iloc[0]
        assert min(row.den_df, row.statistic) > 0
        assert 0 < row.p_value < 1


def test_no_groups_give_least_squares_and_known_variances_the_normal_limit():
    data = simulate(1)
    plain = sh.lmer("y ~ x + f", data)
    assert_allclose(plain.fixef(method=KR), plain.fixef(), 1e-6)
    known = sh.lmer("y ~ x + f + (1 | g)", data, priors={"g": sh.Fixed(1), "residual": sh.Fixed(1)})
    assert_allclose(known.fixef(method=KR), known.fixef(), 1e-6)
    assert_allclose(known.anova(method=KR), known.anova(), 1e-6)


def test_parquet_and_every_solver_agree(tmp_path):
    data, formula = simulate(2, rows=900, g=150, h=90, sd_slope=0.5), "y ~ x + f + (x | g) + (1 | h)"
    data.to_parquet(tmp_path / "rows.parquet")
    expected = sh.lmer(formula, data, weights="w").fixef(method=KR)
    assert_allclose(sh.lmer(formula, tmp_path / "rows.parquet", weights="w").fixef(method=KR), expected, 1e-4)
    iterative = sh.lmer(formula, data, weights="w", solver="iterative").fixef(method=KR)
    assert_allclose(iterative[["se", "df"]], expected[["se", "df"]], 0.01)


def test_it_leaves_the_default_tests_as_they_were():
    first, second = (sh.lmer("y ~ x + (x | g)", simulate(4, sd_slope=0.5)) for _ in range(2))
    first.fixef(method="Kenward-Roger")
    assert first.fixef().equals(second.fixef(method="satterthwaite"))


@pytest.mark.parametrize(
    ("make", "method", "words"),
    [
        (lambda d: sh.lmer("y ~ f + (1 | g)", d, reml=False), KR, "needs REML"),
        (lambda d: sh.lmer("y ~ f + (1 | g)", d, priors="weak"), KR, "no account of priors"),
        (lambda d: sh.glmer("(y > 2) ~ f + (1 | g)", d), KR, "for linear models, and this one is binomial"),
        (
            lambda d: sh.lmer("y ~ f + (1 | g)", d),
            "kr",
            "must be 'satterthwaite', 'kenward-roger' or 'asymptotic'",
        ),
    ],
)
def test_refusals(make, method, words):
    fit = make(simulate(0))
    calls = {"fixef": (), "vcov": (), "anova": (), "marginal_means": ("f",), "test": ("fq",)}
    for name, arguments in calls.items():
        with pytest.raises(sh.ShrinkageError, match=words):
            getattr(fit, name)(*arguments, method=method)
