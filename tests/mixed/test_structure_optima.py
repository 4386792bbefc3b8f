"""Small data sets whose best covariance lies on a bound, or away from the first guess, or is vague."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import shrinkage as sh
from shrinkage.core.threads import one_thread
from shrinkage.mixed.wording import warn_unless_converged

RHOS, SHARES = np.linspace(-0.9999, 0.9999, 15), np.linspace(0, 0.9999, 6)


@pytest.fixture(autouse=True)
def small_matrices():
    with one_thread():
        yield


def noise(seed, times=range(5)):
    """Ten subjects, with no effect and no correlation."""
    data = pd.DataFrame(product(range(10), times), columns=["id", "t"])
    return data.assign(y=np.random.default_rng(seed).normal(size=len(data)))


def serial(data, rho):
    subjects, times = data.id.to_numpy(), data.t.to_numpy()
    return np.equal.outer(subjects, subjects) * rho ** np.abs(np.subtract.outer(times, times))


def criterion(data, v):
    """REML's, for one mean, with the scale of V profiled."""
    columns, df = np.column_stack([np.ones(len(data)), data.y]), len(data) - 1
    form = columns.T @ np.linalg.solve(v, columns)
    variance = np.linalg.det(form) / form[0, 0] / df
    return np.linalg.slogdet(v)[1] + np.log(form[0, 0]) + df * (1 + np.log(2 * np.pi * variance))


@pytest.mark.parametrize("seed", range(2))
def test_the_sign_of_a_correlation_is_found_where_most_steps_are_even(seed):
    data = noise(seed, [0, 2, 4, 7, 12])
    fit = sh.lmer("y ~ 1", data, residual="ar1(t | id)")
    assert fit.criterion < min(criterion(data, serial(data, rho)) for rho in RHOS) + 1e-6


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("term", "residual"), [("ar1(0 + factor(t) | id)", None), ("(1 | id:t)", "ar1(t | id)")]
)
def test_a_series_with_a_nugget_is_fitted_on_any_bound(seed, term, residual):
    data = noise(seed)
    fit = sh.lmer(f"y ~ {term}", data, residual=residual)
    grid = (share * serial(data, rho) + (1 - share) * np.eye(50) for rho, share in product(RHOS, SHARES))
    assert fit.converged
    assert fit.criterion < min(criterion(data, v) for v in grid) + 1e-3
    assert np.isfinite(fit.fixef().to_numpy()).all()


def small_field(seed, shape):
    """Noise with no trend, and entries in three plots each."""
    data = pd.DataFrame(product(*map(range, shape)), columns=["row", "col"])
    rng, size = np.random.default_rng(seed), len(data)
    gen = rng.permutation(size) % (size // 3)
    return data.assign(gen=gen, y=rng.normal(size=size) + rng.normal(size=size)[gen])


@pytest.mark.parametrize("seed", [0, 11])
def test_a_field_with_a_nugget_reaches_its_lowest_minimum(seed):
    data = small_field(seed, (6, 6))
    fit = sh.lmer("y ~ (1 | gen) + (1 | row:col)", data, residual="ar1(row):ar1(col)")
    gen, row, col = (np.abs(np.subtract.outer(own, own)) for own in data[["gen", "row", "col"]].to_numpy().T)

    def dense(p):
        return criterion(data, p[0] * (gen == 0) + p[1] * np.eye(36) + (1 - p[1]) * p[2] ** row * p[3] ** col)

    bounds = [(0, 50), (1e-4, 1), (-1, 1), (-1, 1)]
    best = min(minimize(dense, [1, 0.3, *rho], bounds=bounds).fun for rho in product((-0.5, 0.5), repeat=2))
    assert fit.converged
    assert fit.criterion < best + 0.01
    at_bound = np.abs(fit._record.residual_covariance.correlations).max() > 0.995
    assert any("next to its bound" in note for note in fit.notes) == at_bound


def errors_on_a_grid(data, covariances, estimates):
    """Of an effect for each row, over a flat prior on their `covariances`, which leave the rest as noise."""
    y, logs, squares = data.y.to_numpy(), [], []
    for own in covariances:
        v = own + np.diag(1 - own.diagonal())
        inverse = np.linalg.inv(v)
        projection = inverse - np.outer(inverse.sum(0), inverse.sum(0)) / inverse.sum()
        variances = (own - own @ projection @ own).diagonal() * (y @ projection @ y) / (len(y) - 3)
        squares.append(variances + (own @ projection @ y - estimates) ** 2)
        logs.append(-criterion(data, v) / 2)
    return np.sqrt(np.average(squares, 0, np.exp(np.array(logs) - max(logs))))


@pytest.mark.parametrize("seed", range(4))
def test_errors_under_a_kinship_allow_for_any_heritability(seed):
    data = noise(seed).assign(line=range(50))
    kinship = serial(data, 0.4)
    fit = sh.lmer("y ~ (1 | line)", data, relationships={"line": pd.DataFrame(kinship)})
    table = fit.ranef().table.sort_index()
    grid = [share * kinship for share in np.arange(0.01, 1, 0.02)]
    np.testing.assert_allclose(table.se, errors_on_a_grid(data, grid, table.estimate), rtol=0.02)


def test_errors_of_a_series_allow_for_any_noise():
    data = noise(1)  # whose residual is estimated as zero, and whose last visit has an outlier
    table = sh.lmer("y ~ ar1(0 + factor(t) | id)", data).ranef("id", "factor(t)4").table.sort_index()
    middles = np.arange(0.025, 1, 0.05)
    grid = [share * serial(data, rho) for share, rho in product(middles, 2 * middles - 1)]
    expected = errors_on_a_grid(data, grid, table.estimate.to_numpy().repeat(5))
    np.testing.assert_allclose(table.se, expected[4::5], rtol=0.05)


def test_limits_are_open_along_a_ridge_that_reml_follows():
    data = pd.DataFrame({"t": range(30), "id": 0})
    data["y"] = np.random.default_rng(7).normal(size=30) + 0.1 * data.t
    limits = sh.lmer("y ~ (1 | t)", data, residual="ar1(t | id)").confint(level=0.5)
    assert limits.estimate.between(limits.lower, limits.upper).all()
    assert limits.upper["sigma"] == np.inf


def test_limits_are_by_reml_where_those_by_ml_leave_out_the_estimate():
    """Pairs with an effect each halve ML's variance. With the other held at zero, REML has a closed form."""
    data = pd.DataFrame({"pair": np.arange(60) // 2, "g": np.arange(60) % 3})
    data["y"] = np.random.default_rng(0).normal(size=60)
    fit = sh.lmer("y ~ factor(pair) + (1 | g)", data, priors={"g": sh.Fixed(0)})
    squares = (data.groupby("pair").y.diff() ** 2).sum() / 2
    ratios = squares / 30 / fit.confint().loc["sigma", ["lower", "upper"]].to_numpy() ** 2
    assert 30 * (ratios - 1 - np.log(ratios)) == pytest.approx([3.8415] * 2, abs=1e-3)


@pytest.mark.parametrize(
    ("terms", "options", "advised"),
    [
        ("(1 | id)", {}, True),
        ("(1 | id)", {"priors": "weak"}, False),
        ("ar1(0 + factor(t) | id)", {}, False),
        ("(1 | id:t)", {"residual": "ar1(t | id)"}, False),
    ],
)
def test_the_weak_prior_is_advised_only_where_it_can_help(terms, options, advised):
    record = sh.lmer(f"y ~ {terms}", noise(0), **options)._record
    record.fitted.converged[:] = False
    with pytest.warns(sh.ConvergenceWarning) as caught:
        warn_unless_converged(record, 1)
    assert ("weak" in str(caught[0].message)) == advised
