"""Tests of fixed effects keep their level among few groups."""

import numpy as np
import pandas as pd
import pytest
from leaders_groups import LARGE, SMALL, varying_slopes
from scipy import stats

import shrinkage as sh

UNEVEN = [2, 2, 3, 3, 5, 6, 10, 15, 30, 60]


def groups(rng, sizes, sd=1.0):
    """No fixed effect is real. The factors arm and kind vary between groups, and x within them."""
    g = np.arange(len(sizes)).repeat(sizes)
    effect = rng.normal(0, sd, len(sizes))[g]
    x = np.concatenate([np.linspace(-1, 1, size) for size in sizes])
    columns = {"g": g, "arm": g % 2, "kind": np.array(list("abcd"))[g % 4], "x": x}
    return pd.DataFrame(columns).assign(y=effect + rng.normal(size=len(g)), k=rng.poisson(np.exp(1 + effect)))


def lrt(data, smaller, larger, random="(1 | g)", **options):
    return sh.lrt(*(sh.lmer(f"y ~ {fixed} + {random}", data, **options) for fixed in (smaller, larger)))


@pytest.mark.parametrize("effect", [0, 5, 300])
def test_between_balanced_groups_it_is_the_f_test_of_their_means(effect):
    data = groups(np.random.default_rng(0), [6] * 10, sd=4).eval(f"y = y + {effect} * arm")
    means = data.groupby(["kind", "g"]).y.mean()
    exact = stats.f_oneway(*(means[kind] for kind in "abcd")).pvalue
    test = lrt(data, "1", "kind")
    assert test.p_value == pytest.approx(exact, rel=0.01, abs=0)
    assert test.p_chi_squared == pytest.approx(stats.chi2.sf(test.statistic, 3), abs=0)
    assert f"{test.p_chi_squared:.3g}" in repr(test)


def test_within_pairs_it_is_the_paired_t_test():
    data = groups(np.random.default_rng(1), [2] * 8, sd=3).eval("y = y + x")
    exact = stats.ttest_rel(data.y[::2], data.y[1::2]).pvalue
    assert lrt(data, "1", "x").p_value == pytest.approx(exact, rel=1e-3)


@pytest.mark.parametrize("held", [0, 2])
def test_with_random_slopes_it_is_the_t_test_of_each_groups_slope(held):
    rng = np.random.default_rng(2)
    data = groups(rng, [8] * 10, sd=3)
    data["y"] += rng.normal(3, 4, 10)[data.g] * data.x
    slopes = [np.polyfit(rows.x, rows.y, 1)[0] for _, rows in data.groupby("g")]
    test = lrt(data, f"offset({held} * x)", "x", "(x | g)")
    assert test.p_value == pytest.approx(stats.ttest_1samp(slopes, held).pvalue, rel=0.01)


def test_with_no_groups_it_is_the_regressions_t_test():
    data = groups(np.random.default_rng(3), [3] * 4)
    test = sh.lrt(sh.lmer("y ~ 1", data), sh.lmer("y ~ x", data))
    assert test.p_value == pytest.approx(stats.linregress(data.x, data.y).pvalue, rel=1e-4)


def test_known_variances_and_many_groups_need_no_allowance():
    rng = np.random.default_rng(4)
    known = {"g": sh.Fixed(1.0), "residual": sh.Fixed(1.0)}
    many = groups(rng, [3] * 100)
    for test in (lrt(groups(rng, UNEVEN), "1", "kind", priors=known), lrt(many, "1", "arm")):
        assert test.p_value == pytest.approx(test.p_chi_squared, rel=1e-12)
    table = sh.glmer("k ~ arm + (1 | g)", many, "poisson").anova()
    assert table.p_value.equals(table.p_chi_squared)


def test_a_variance_tested_with_the_coefficients_leaves_the_allowance_in():
    data = groups(np.random.default_rng(5), [6] * 10).eval("y = y + arm")
    test = sh.lrt(sh.lmer("y ~ x + (1 | g)", data), sh.lmer("y ~ x + kind + (x || g)", data))
    assert test.p_chi_squared < test.p_value < 1


def test_the_answer_is_repeatable_however_the_columns_are_written():
    data = groups(np.random.default_rng(6), UNEVEN).eval("size = g ** 2")
    first = lrt(data, "1", "poly(size, 2)", "(1 | g)").p_value
    assert first == lrt(data, "1", "poly(size, 2)").p_value
    assert lrt(data, "1", "I(size + 2000) + I((size + 2000)^2)").p_value == pytest.approx(first, rel=1e-4)


def test_the_iterative_solver_agrees():
    rng = np.random.default_rng(7)
    data = groups(rng, [30] * 10).assign(h=rng.integers(25, size=300))
    data["y"] += rng.normal(size=25)[data.h] + 2 * data.arm
    tests = [lrt(data, "1", "arm", "(1 | g) + (1 | h)", solver=solver) for solver in ("exact", "iterative")]
    exact, iterative = (
        stats.chi2.isf(test.p_chi_squared, 1) / stats.chi2.isf(test.p_value, 1) for test in tests
    )
    assert iterative == pytest.approx(exact, rel=0.03)


def test_a_generalised_anova_is_the_calibrated_test_of_dropping_the_term():
    data = groups(np.random.default_rng(8), [8] * 10)
    smaller, larger = (sh.glmer(f"k ~ {fixed} + (1 | g)", data, "poisson") for fixed in ("x", "x + kind"))
    table = larger.anova()
    assert table.p_value["kind"] == pytest.approx(sh.lrt(smaller, larger).p_value, rel=1e-4)
    assert table.p_chi_squared["kind"] == pytest.approx(stats.chi2.sf(table.statistic["kind"], 3))
    assert table.p_value["x"] == table.p_chi_squared["x"]


def test_a_cell_of_zeros_leaves_the_allowance_in():
    data = groups(np.random.default_rng(9), [8] * 12)
    data.loc[data.kind == "c", "k"] = 0
    smaller, larger = (sh.glmer(f"k ~ {fixed} + (1 | g)", data, "poisson") for fixed in ("1", "kind"))
    test, row = sh.lrt(smaller, larger), larger.anova().loc["kind"]
    assert test.p_chi_squared < test.p_value < 0.05
    assert row.p_chi_squared < row.p_value < 1


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_p_values_are_uniform_where_plain_ones_are_not(family):
    rng, found = np.random.default_rng(10), []
    for _ in range(60):
        if family == "gaussian":
            test = lrt(groups(rng, UNEVEN), "1", "kind", reml=False)
        else:
            test = sh.glmer("k ~ kind + (1 | g)", groups(rng, [5] * 10), family).anova().iloc[0]
        found.append((test.p_value, test.p_chi_squared))
    calibrated, plain = (stats.kstest(p, "uniform").pvalue for p in np.transpose(found))
    assert plain < 0.01 < calibrated


def large_counts(seed, kinds):
    """Of eight groups, each so precise that its log count is all but its effect."""
    logs = np.random.default_rng(seed).normal(11 + np.arange(8) % kinds / 2, 0.4)
    data = pd.DataFrame({"g": range(8), "kind": np.arange(8) % kinds, "k": np.rint(np.exp(logs))})
    return sh.glmer("k ~ factor(kind) + (1 | g)", data, "poisson"), data, logs.reshape(-1, kinds).T


def test_a_generalised_coefficient_has_the_t_test_of_the_groups_effects():
    fit, data, (first, second) = large_counts(0, 2)
    exact, found, plain = stats.ttest_ind(second, first), fit.fixef(), fit.fixef(method="asymptotic")
    expected = [6, exact.pvalue, *exact.confidence_interval()]
    np.testing.assert_allclose(found.iloc[1][["df", "p_value", "lower", "upper"]], expected, rtol=2e-3)
    assert found[["estimate", "se", "statistic"]].equals(plain[["estimate", "se", "statistic"]])
    np.testing.assert_allclose(plain["p_value"], 2 * stats.norm.sf(plain["statistic"].abs()))
    others = fit.test([0, 1]).table["p_value"].iloc[0], fit.refit(data[["k"]]).fixef_p_value().iloc[0, 1]
    np.testing.assert_allclose(others, exact.pvalue, rtol=2e-3)
    assert "df" in fit.summary().tables["Fixed effects"]


@pytest.mark.parametrize("average", [False, True])
def test_generalised_means_have_tukeys_test_of_the_groups_effects(average):
    fit, _, logs = large_counts(1, 4)
    exact, pairs = stats.tukey_hsd(*logs), np.triu_indices(4, 1)
    found = fit.marginal_means("kind", scale="link", average=average).contrasts
    np.testing.assert_allclose(found["p_value"], exact.pvalue[pairs], rtol=5e-3)
    np.testing.assert_allclose(found["lower"], exact.confidence_interval().low[pairs], rtol=5e-3)


def test_a_saturated_table_has_woolfs_test_of_its_odds_ratio():
    fit = sh.glmer("cbind(k, 20 - k) ~ arm", {"k": [5, 9], "arm": ["a", "b"]})
    z = np.log(9 / 11 / (5 / 15)) / np.sqrt(1 / 5 + 1 / 15 + 1 / 9 + 1 / 11)
    assert fit.fixef()["p_value"].iloc[1] == pytest.approx(2 * stats.norm.sf(z), rel=1e-4)


@pytest.mark.parametrize("seed", [8, 50])
def test_two_large_groups_on_a_line_are_no_proof_of_a_slope(seed, tmp_path):
    data = varying_slopes("poisson", SMALL + LARGE, 0.3, np.random.default_rng(seed))
    fit = sh.glmer("y ~ x + (x | g)", data, "poisson")
    assert fit.fixef(method="asymptotic").p_value["x"] < 0.003
    assert fit.fixef().p_value["x"] > 0.05
    assert fit.marginal_slopes("x").table.p_value.iloc[0] == pytest.approx(fit.fixef().p_value["x"])
    sh.save(fit, tmp_path / "fit.zip")
    assert sh.load(tmp_path / "fit.zip").fixef().equals(fit.fixef())
