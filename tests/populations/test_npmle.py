import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from shrinkage import ShrinkageError
from shrinkage.populations.npmle import binomial_mixture, normal_mixture, weights


def two_modes(units, seed=0):
    rng = np.random.default_rng(seed)
    truth, se = rng.choice([-2, 2], units) + rng.normal(0, 0.6, units), rng.uniform(0.5, 2, units)
    return truth, rng.normal(truth, se), se


def test_no_point_on_the_line_would_raise_the_likelihood():
    _, values, se = two_modes(5000)
    fit = normal_mixture(values, se)
    joint = stats.norm.pdf(values[:, None], fit.prior.support, se[:, None]) * fit.prior.weights
    everywhere = stats.norm.pdf(values[:, None], np.linspace(-9, 9, 701), se[:, None])
    assert fit.excess < 1e-6
    assert (everywhere / joint.sum(1)[:, None]).mean(0).max() < 1.001
    np.testing.assert_allclose(fit.estimate, joint @ fit.prior.support / joint.sum(1), atol=1e-9)


def test_rates_meet_the_same_condition():
    rng = np.random.default_rng(1)
    trials = rng.integers(1, 80, 2000)
    successes = rng.binomial(trials, rng.choice([0, 0.1, 0.6], 2000))
    fit = binomial_mixture(successes, trials)
    joint = stats.binom.pmf(successes[:, None], trials[:, None], fit.prior.support) * fit.prior.weights
    everywhere = stats.binom.pmf(successes[:, None], trials[:, None], np.linspace(0, 1, 301))
    assert (everywhere / joint.sum(1)[:, None]).mean(0).max() < 1.002
    np.testing.assert_allclose(fit.estimate, joint @ fit.prior.support / joint.sum(1), atol=1e-9)


@pytest.mark.parametrize(
    ("pitchers", "normal", "binomial"),
    [([0, 1], 0.6876, 0.6796), ([0], 0.4133, 0.4129), ([1], 0.1483, 0.1427)],
)
def test_browns_batters(shared, pitchers, normal, binomial):
    data = pd.read_csv(shared / "data/rates/brown_2005.csv").query("ab1 >= 11 and pitcher in @pitchers")
    first, second = (np.arcsin(np.sqrt((data[f"h{i}"] + 0.25) / (data[f"ab{i}"] + 0.5))) for i in (1, 2))

    def error(estimate):
        return ((second - estimate) ** 2 - 0.25 / data.ab2)[data.ab2 >= 11].sum()

    means, rates = normal_mixture(first, 0.5 / np.sqrt(data.ab1)), binomial_mixture(data.h1, data.ab1)
    assert error(means.estimate) / error(first) == pytest.approx(normal, abs=0.005)
    # The reference scores the posterior mean of the arcsine, not the arcsine of the posterior mean.
    joint = stats.binom.pmf(data[["h1"]], data[["ab1"]], rates.prior.support) * rates.prior.weights
    arcsine = joint @ np.arcsin(np.sqrt(rates.prior.support)) / joint.sum(1)
    assert error(arcsine) / error(first) == pytest.approx(binomial, abs=0.005)


def test_a_matrix_too_large_to_keep_gives_the_same_fit(monkeypatch):
    _, values, se = two_modes(3000)
    kept = normal_mixture(values, se)
    monkeypatch.setattr(weights, "KEPT", 0)
    np.testing.assert_allclose(normal_mixture(values, se).estimate, kept.estimate, atol=1e-4)


def test_outliers_keep_their_values_and_leave_the_rest_alone():
    _, values, se = two_modes(500)
    fit = normal_mixture([*values, 1e9, -1e5], [*se, 1, 1])
    np.testing.assert_allclose(fit.estimate[:-2], normal_mixture(values, se).estimate, atol=0.02)
    np.testing.assert_allclose(fit.estimate[-2:], [1e9, -1e5], rtol=0, atol=0.2)


def test_very_precise_units_keep_their_values_and_errors():
    values = np.random.default_rng(0).normal(size=3000)
    fit = normal_mixture(values, 1e-7)
    np.testing.assert_allclose(fit.estimate, values, rtol=0, atol=1e-8)
    np.testing.assert_allclose(fit.se, 1e-7, rtol=0.1)


def test_a_unit_without_data_gets_the_prior():
    for fit in (
        normal_mixture([1, 5, 9, np.nan], [1, 1, 1, np.inf]),
        binomial_mixture([1, 9, 5, 0], [9, 9, 9, 0]),
    ):
        assert fit.estimate[-1] == pytest.approx(fit.prior.mean)
        assert fit.se[-1] > fit.se[:-1].max()
    with pytest.raises(ShrinkageError, match="No unit has any data"):
        binomial_mixture([0], [0])


@pytest.mark.parametrize(("units", "repeats"), [(10, 100), (50, 30), (1000, 2)])
def test_coverage(units, repeats):
    hits = []
    for seed in range(repeats):
        truth, values, se = two_modes(units, seed)
        lower, upper = normal_mixture(values, se).interval(0.95)
        hits.append((lower < truth) & (truth < upper))
    assert 0.93 <= np.mean(hits) <= 0.98


def test_draws_intervals_and_tail_areas_agree_after_pickling():
    fit = pickle.loads(pickle.dumps(binomial_mixture([3, 10, 40, 7], [20, 30, 60, 9])))
    draws = np.concatenate(list(fit.draws(40_000, np.random.default_rng(0))))
    np.testing.assert_allclose(np.quantile(draws, [0.05, 0.95], axis=0), fit.interval(0.9), atol=0.01)
    np.testing.assert_allclose((draws > 0.4).mean(0), fit.above(0.4), atol=0.01)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(st.floats(-1e6, 1e6), st.floats(-6, 6), st.floats(0, 1)), min_size=1, max_size=30))
def test_any_data_give_a_certified_fit_and_intervals_with_width(rows):
    values, exponent, rate = np.array(rows).T
    trials = np.ceil(10 ** (exponent + 2))
    for fit in normal_mixture(values, 10**exponent), binomial_mixture(np.round(rate * trials), trials):
        lower, upper = fit.interval(0.95)
        assert fit.excess < 1e-6
        assert fit.prior.weights.sum() == pytest.approx(1)
        assert ((lower <= fit.estimate) & (fit.estimate <= upper) & (lower < upper) & (fit.se > 0)).all()
