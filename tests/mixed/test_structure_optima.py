"""Small data sets whose best covariance lies on a bound, or away from the first guess."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import shrinkage as sh

RHOS, SHARES = np.linspace(-0.9999, 0.9999, 15), np.linspace(0, 0.9999, 6)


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
