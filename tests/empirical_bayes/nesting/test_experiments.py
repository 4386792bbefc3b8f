import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit, logit

import shrinkage as sh


def portfolio(seed, tests=200, arms=3, shared=0.0):
    """Log odds ratios over arm A with mean 0.05, and own and `shared` parts."""
    rng = np.random.default_rng(seed)
    lifts = rng.normal(0.05, 0.15, (tests, arms)) + shared * rng.normal(size=(tests, 1))
    rate = expit(rng.normal(-3, 0.6, (tests, 1)) + lifts * (np.arange(arms) > 0))
    labels = {"test": np.arange(tests).repeat(arms), "arm": list("ABCD"[:arms]) * tests}
    truth = {"true": (rate / rate[:, :1] - 1).ravel(), "loss": (rate.max(1)[:, None] - rate).ravel()}
    return pd.DataFrame(labels | {"k": rng.binomial(4000, rate).ravel(), "n": 4000} | truth)


DATA = portfolio(0, tests=30)


@pytest.fixture(scope="module")
def fitted():
    return sh.experiments(DATA, control="A")


@pytest.mark.parametrize(("shared", "correlation"), [(0, 0), (0.15, 0.5)])
def test_claims_match_a_known_truth(shared, correlation):
    data = portfolio(1, tests=1400, shared=shared)
    found = sh.experiments(data, control="A")
    assert (found.prior.mean, found.prior.sd) == pytest.approx((0.05, np.hypot(0.15, shared)), abs=0.015)
    assert found.prior.correlation == pytest.approx(correlation, abs=0.13)
    table = found.table.reset_index().assign(true=data.true, loss=data.loss)
    others, picks = table[table.arm != "A"], table.loc[table.groupby("test").expected_loss.idxmin()]
    assert others.true.between(others.lower, others.upper).mean() == pytest.approx(0.95, abs=0.015)
    likely = others[others.p_positive > 0.7]
    assert likely.p_positive.mean() == pytest.approx((likely.true > 0).mean(), abs=0.025)
    assert picks.estimate.mean() == pytest.approx(picks.true.mean(), abs=0.012)
    assert picks.raw.mean() > picks.true.mean() + 0.015
    assert picks.p_best.mean() == pytest.approx((picks.loss == 0).mean(), abs=0.03)
    assert picks.expected_loss.mean() == pytest.approx(picks.loss.mean(), rel=0.2)


def test_a_scored_test_matches_importance_sampling_from_the_prior():
    found = sh.experiments(portfolio(2, tests=600, shared=0.15), control="A")
    k, prior, rng = np.array([35, 60, 52]), found.prior, np.random.default_rng(0)
    scored = found.score({"test": [-1] * 3, "arm": list("ABC"), "k": k, "n": 1000})
    own, common = np.sqrt([1 - prior.correlation, prior.correlation]) * prior.sd
    links = rng.normal(logit(found.rates.prior.mean) - 0.2, 0.6, (400_000, 1)) + rng.normal(
        [0, prior.mean, prior.mean], [common, own, own], (400_000, 3)
    )
    rates = expit(links)
    logs = (k * np.log(rates) + (1000 - k) * np.log1p(-rates)).sum(1)
    weights, lifts = np.exp(logs - logs.max()), rates / rates[:, :1] - 1
    losses = rates.max(1, keepdims=True) - rates
    table = scored.table
    assert_allclose(table.estimate, (weights @ rates) / (weights @ rates[:, 0]) - 1, atol=0.01)
    assert_allclose(table.p_positive[1:], np.average(lifts > 0, 0, weights)[1:], atol=0.015)
    assert_allclose(table.p_best, np.average(losses == 0, 0, weights), atol=0.015)
    assert_allclose(table.expected_loss, np.average(losses, 0, weights), rtol=0.05)
    gap = np.sqrt(np.cov(lifts[:, 1] - lifts[:, 2], aweights=weights))
    assert gap < 0.8 * np.hypot(*table.se[1:])  # the control is shared
    assert scored.compare((-1, "B"), (-1, "C")).se == pytest.approx(gap, rel=0.05)
    assert_allclose(scored.ranks(within="test").p_best.sort_index(), table.p_best, atol=0.02)


def test_baselines():
    plain = sh.experiments(DATA)
    assert plain.control is None
    assert_allclose(plain.estimate.groupby("test").sum(), 0, atol=1e-12)
    named = sh.experiments(DATA.replace({"A": "Control"}), best="low")
    assert (named.control, named.rates.best) == ("Control", "low")
    assert (named.estimate.xs("Control", level="arm") == 0).all()
    by_test = named.table.groupby("test")
    assert by_test.expected_loss.idxmin().tolist() == by_test.difference.idxmin().tolist()
    assert sh.experiments(DATA.assign(arm=DATA.index % 3), control="0").control == 0


def test_a_known_test_is_scored_with_all_its_arms(fitted):
    new = {"test": ["3"], "arm": ["B"], "k": [9], "n": [99]}
    whole = pd.concat([DATA[DATA.test == 3], pd.DataFrame(new).assign(test=3)]).groupby(["test", "arm"]).sum()
    assert_allclose(fitted.score(new).table, fitted.score(whole.reset_index(), history=False).table)
    assert len(fitted.score(DATA[:2], history=False)) == 2


def test_update_brings_in_tests_that_were_left_out(fitted):
    first = sh.experiments(DATA.drop([0, 4, 5]), control="A")
    assert first.notes == [
        "Left out 1 test with fewer than two arms that have trials: 1.",
        "Left out 1 test with no trials in the arm 'A': 0.",
    ]
    assert_frame_equal(first.update(DATA.loc[[0, 4, 5]]).table, fitted.table)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA, {"control": "Z"}, "no arm 'Z'"),
        (DATA[:6], {}, "at least 3 tests"),
        (DATA, {"arm": "test"}, "different columns"),
        (DATA.assign(k=5000), {}, "is above 'n'"),
        (pd.DataFrame({"test": 1, "arm": range(1001), "k": 1, "n": 9}), {}, "the limit is 1,000"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        sh.experiments(data, **options)


def test_upworthys_winners_hold_up(shared):
    tests = pd.read_csv(shared / "data" / "experiments" / "upworthy.csv").query("test < 1500")
    n = tests.impressions // 2
    k = np.random.default_rng(0).hypergeometric(tests.clicks, tests.impressions - tests.clicks, n)
    data = tests.assign(k=k, n=n, later=(tests.clicks - k) / (tests.impressions - n))
    found = sh.experiments(data)
    data = data.join(found.table.drop(columns="n"), on=["test", "arm"])
    data["baseline"] = data.groupby("test").later.transform("mean")
    picks = data.loc[data.groupby("test").expected_loss.idxmin()]
    held_out = picks.later.sum() / picks.baseline.sum() - 1
    assert np.average(picks.estimate, weights=picks.baseline) == pytest.approx(held_out, rel=0.1)
    assert np.average(picks.raw.fillna(0), weights=picks.baseline) > 1.5 * held_out
    top = data.nlargest(100, "rate")
    assert top.later.mean() == pytest.approx(top.rate.mean(), rel=0.03)
