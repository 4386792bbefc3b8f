import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from dense import Dense, indicators, simulate
from numpy.testing import assert_allclose
from scipy.special import ndtr, ndtri

import shrinkage as sh
from shrinkage.estimates.ranking import MANY_UNITS
from shrinkage.estimates.uncertainty import Uncertainty

DATA = simulate(13, rows=60)


class Independent(Uncertainty):
    def __init__(self, estimate, sd):
        super().__init__(np.asarray(estimate, float))
        self.sd = np.asarray(sd, float)

    def mean_squared_error(self):
        return self.sd**2

    def draws(self, count, rng, units=None):
        units = slice(None) if units is None else units
        yield rng.normal(self.estimate[units], self.sd[units], (count, len(self.sd[units])))


def independent(estimate, sd, labels=None):
    index = pd.Index(range(len(sd)) if labels is None else labels)
    return sh.Estimates(index, Independent(estimate, sd), prior=None, title="Units", predictor=None)


@pytest.fixture(scope="module")
def known():
    """Estimates with known variances, and their exact mean and covariance."""
    priors = {"g": sh.Fixed(1.0), "h": sh.Fixed(2.0), "residual": sh.Fixed(1.5)}
    effects = sh.lmer("y ~ (1 | g) + (1 | h)", DATA, priors=priors).ranef("g", level=0.9)
    dense = Dense(DATA.y, np.ones((60, 1)), [(indicators(DATA.g), 1.0), (indicators(DATA.h), 2.0)], 1.5)
    return effects, dense.u[:10], dense.errors[1:11, 1:11]


def test_table_and_prob_above(known):
    effects, mean, covariance = known
    se = np.sqrt(covariance.diagonal())
    expected = np.column_stack([mean, se, mean - ndtri(0.95) * se, mean + ndtri(0.95) * se])
    assert_allclose(effects.table[["estimate", "se", "lower", "upper"]], expected)
    assert_allclose(effects.prob_above(0.3), ndtr((mean - 0.3) / se))
    assert (effects.prior.mean, effects.prior.sd) == pytest.approx((0, 1))


def test_compare_uses_the_covariance(known):
    effects, mean, covariance = known
    gap, se = mean[2] - mean[5], np.sqrt(covariance[2, 2] + covariance[5, 5] - 2 * covariance[2, 5])
    half = ndtri(0.95) * se
    assert_allclose(effects.compare(2, 5), [gap, se, gap - half, gap + half, ndtr(gap / se)])


def test_compare_from_draws():
    found = independent([1, 0], [3, 4]).compare(0, 1)
    assert_allclose(found.iloc[:4], [1, 5, 1 - 1.96 * 5, 1 + 1.96 * 5], rtol=0.02)
    assert found.probability == pytest.approx(ndtr(0.2), abs=0.005)


@pytest.mark.parametrize(("best", "sign"), [("high", 1), ("low", -1)])
def test_ranks_match_brute_force(known, best, sign):
    effects, mean, covariance = known
    draws = np.random.default_rng(1).multivariate_normal(mean, covariance, 100_000)
    truth, found = (-sign * draws).argsort(1).argsort(1) + 1, effects.ranks(best, top=3).sort_index()
    assert found["rank"].tolist() == list((-sign * mean).argsort().argsort() + 1)
    assert_allclose(found.p_best, (truth == 1).mean(0), atol=0.02)
    assert_allclose(found.p_top, (truth <= 3).mean(0), atol=0.02)
    for column, tail in (("rank_lower", 0.05), ("rank_upper", 0.95)):
        assert found[column].between(*np.quantile(truth, [tail - 0.01, tail + 0.01], axis=0)).all()


@pytest.mark.parametrize(("best", "sign"), [("high", 1), ("low", -1)])
@pytest.mark.parametrize("spread", [1.0, 0.02])
def test_ranks_among_many_units_match_brute_force(best, sign, spread):
    rng, units = np.random.default_rng(2), MANY_UNITS + 1
    mean, sd = rng.normal(0, spread, units), rng.uniform(0.3, 0.4, units)
    order, truth = (-sign * rng.normal(mean, sd, (2000, units))).argsort(1), np.empty((2000, units), np.int16)
    np.put_along_axis(truth, order, np.arange(1, units + 1), axis=1)
    found = independent(mean, sd).ranks(best, top=20).sort_index()
    inside = ((truth >= found.rank_lower.to_numpy()) & (truth <= found.rank_upper.to_numpy())).mean(0)
    assert inside.mean() == pytest.approx(0.95, abs=0.005)
    assert inside.min() > 0.92
    assert found.rank_lower.min() >= 1
    assert found.rank_upper.max() <= units
    wins = (truth == 1).mean(0)
    assert_allclose(found.p_best, wins, atol=0.05)
    for order in (np.argsort(mean), np.argsort(sd)):
        assert_allclose(found.p_best.to_numpy()[order].cumsum(), wins[order].cumsum(), atol=0.06)
    assert found.p_best.sum() == pytest.approx(1)
    assert_allclose(found.p_top, (truth <= 20).mean(0), atol=0.06)
    assert found.p_top.sum() == pytest.approx(20, abs=0.1)
    wide = independent(mean, sd).ranks(best, top=1500).sort_index()
    assert_allclose(wide.p_top, (truth <= 1500).mean(0), atol=0.05)


@pytest.mark.parametrize(("best", "sign"), [("high", 1), ("low", -1)])
def test_ranks_within_groups_match_brute_force(best, sign, monkeypatch):
    monkeypatch.setattr("shrinkage.estimates.ranking.MANY_UNITS", 9)  # so that there are several blocks
    rng = np.random.default_rng(3)
    groups = rng.permutation(np.repeat(list("abcdef"), [7, 1, 3, 3, 2, 6]))
    mean, sd = rng.normal(size=22), rng.uniform(0.3, 1, 22)
    labels = pd.MultiIndex.from_arrays([groups, range(22)], names=["group", "unit"])
    effects = sh.Estimates(labels, Independent(mean, sd), prior=None, title="Units", predictor=None)
    found = effects.ranks(best, top=2, within="group")
    assert list(zip(found.index.get_level_values(0), found["rank"], strict=True)) == [
        (group, 1 + place) for group in "abcdef" for place in range((groups == group).sum())
    ]
    draws = pd.DataFrame(sign * rng.normal(mean, sd, (8_000, 22)).T, labels)
    truth = draws.groupby("group").rank(ascending=False).loc[found.index]
    assert_allclose(found.p_best, (truth == 1).mean(axis=1), atol=0.025)
    assert_allclose(found.p_top, (truth <= 2).mean(axis=1), atol=0.025)
    assert found.rank_upper.between(*np.quantile(truth, [0.965, 0.985], axis=1)).all()
    for given in (dict(zip(labels, groups, strict=True)), pd.Series(groups, labels)[::-1], ["group"]):
        assert effects.ranks(best, top=2, within=given).equals(found)


def test_one_large_group_beside_small_ones():
    mean = np.append(np.linspace(0, 1, MANY_UNITS + 1), [5, 6])
    found = independent(mean, np.full(len(mean), 1e-6)).ranks(within=pd.Series(mean > 2))
    assert found.p_best[found.p_best > 0.5].index.tolist() == [MANY_UNITS, MANY_UNITS + 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0}, "top must be a whole number"),
        ({"within": "campaign"}, "Add the group's column to the unit"),
        ({"within": np.array([1, 2])}, "not a ndarray"),
        ({"within": {"a": 1}}, "no group for 'b'"),
        ({"within": pd.Series([1, 2, 1], list("aab"))}, "several groups for 'a'"),
    ],
)
def test_refusals_of_ranks(options, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        independent([1, 2], [1, 1], ["a", "b"]).ranks(**options)


def test_ranks_are_repeatable_and_ties_share_one():
    effects = independent([1, 1, 0, 2], [1, 1, 1, 1])
    assert list(effects.ranks()["rank"].items()) == [(3, 1), (0, 2), (1, 2), (2, 4)]
    assert effects.ranks().equals(effects.ranks())
    assert not effects.ranks(rng=1).equals(effects.ranks(rng=2))


def test_a_rank_lies_in_its_interval_though_vague_units_will_pass_it():
    data = {"y": [*np.linspace(-1, 1, 20), *np.zeros(500)], "se": [0.01] * 20 + [9] * 500}
    ranks = sh.means(data, "y", se="se", prior="normal").ranks()
    assert ranks["rank"].between(ranks.rank_lower, ranks.rank_upper).all()


def test_an_unseen_unit_gets_the_prior(known):
    effects, mean, _ = known
    found = effects.predict(pd.DataFrame({"g": [4, 99, None]}, index=list("abc")))
    assert found.to_dict() == pytest.approx({"a": mean[4], "b": 0, "c": 0})


def test_nested_units_are_compared_by_their_whole_label():
    effects = sh.lmer("y ~ (1 | g:f)", DATA).ranef()
    a, b = effects.estimate.index[:2]
    assert effects.compare(a, b).difference == effects.estimate[a] - effects.estimate[b]
    with pytest.raises(sh.ShrinkageError, match="no unit"):
        effects.compare(a[0], b)


def test_errors_wait_until_asked_for():
    effects = independent([1, 2], [1, 1])
    effects._uncertainty.sd = None
    assert effects.estimate.tolist() == [1, 2]
    assert "se" not in vars(effects._uncertainty)


def test_labels_stay_text_in_every_display():
    labels = ["<b>bold</b>", r"$\frac$"]
    effects = independent([1, 2], [1, 1], labels)
    assert repr(effects).index(labels[1]) < repr(effects).index(labels[0])
    assert "&lt;b&gt;bold" in effects._repr_html_()
    axes = effects.plot()
    axes.figure.canvas.draw()
    plt.close(axes.figure)
    assert len(axes.get_yticklabels()) == 2


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("compare", ("Leeds", "Hul"), "Did you mean 'Hull'"),
        ("compare", ("Hull", "Hull"), "two different units"),
        ("compare", ("Hull", "York"), "Several units are labelled 'York'"),
        ("ranks", ("top",), "'high' or 'low'"),
        ("ranks", ("high", 95), "between 0 and 1"),
        ("ranks", ("high", 0.9, "seed"), "rng must be"),
        ("prob_above", (np.nan,), "one number"),
    ],
)
def test_refusals(method, arguments, message):
    effects = independent([1, 2, 3, 4], [1, 1, 1, 1], ["Leeds", "Hull", "York", "York"])
    with pytest.raises(sh.ShrinkageError, match=message):
        getattr(effects, method)(*arguments)


def test_compare_finds_a_label_however_it_is_typed():
    days = pd.date_range("2020-01-01", periods=6).repeat(5)
    data = pd.DataFrame({"day": days, "n": days.day, "y": np.sin(np.arange(30)) + days.day})
    for unit, own, other in (("day", days[0], days[0].date()), ("n", 1, "1")):
        effects = sh.lmer(f"y ~ (1 | {unit})", data).ranef()
        last = effects.estimate.index[-1]
        assert effects.compare(other, last).tolist() == effects.compare(own, last).tolist()


@pytest.mark.parametrize("units", [100, MANY_UNITS + 1])
@pytest.mark.parametrize("rounding", [0, 1e-12])
def test_when_all_tie_each_has_the_middle_rank(units, rounding):
    found = independent(rounding * np.arange(units), np.ones(units)).ranks()
    assert set(found["rank"]) == {(units + 1) // 2}
    assert found["rank"].between(found.rank_lower, found.rank_upper).all()
