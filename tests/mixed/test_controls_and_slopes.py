"""Comparisons with a control, and marginal slopes."""

import numpy as np
import pytest
from dense import simulate
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import ndtr

import shrinkage as sh
from shrinkage.mixed.inference.dunnett import dunnett

ROWS = simulate(7, rows=240).assign(arm=np.resize(list("abcd"), 240))
ROWS["k"] = np.round(np.exp(ROWS.y / 2))


@pytest.mark.parametrize("count", [2, 3, 7, 40])
def test_dunnetts_tail_against_its_one_dimensional_integral(count):
    loadings = np.random.default_rng(count).uniform(0.5, 0.9, count)
    correlation = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
    limits, (z, step) = np.array([0.3, 1.1, 1.9, 2.5, 3.3, 4.5, 6]), np.linspace(-12, 12, 2001, retstep=True)
    shift, spread = z[:, None] * loadings, np.sqrt(1 - loadings**2)
    outside = sum(ndtr((side * shift - limits[:, None, None]) / spread) for side in (1, -1))
    exact = (1 - np.prod(1 - outside, axis=2)) @ stats.norm.pdf(z) * step
    assert_allclose(dunnett(correlation).tail(limits * 2**0.5, np.full(7, np.inf)), exact, 5e-3)


@pytest.mark.parametrize(("count", "df", "tabled"), [(2, 10, 2.57), (4, 20, 2.65), (9, 60, 2.77)])
def test_dunnetts_own_table(count, df, tabled):
    critical = dunnett((1 + np.eye(count)) / 2).critical(0.05, np.array([df])) / 2**0.5
    assert critical == pytest.approx(tabled, abs=0.006)


def test_a_control_keeps_its_pairs_and_intervals_agree_with_p_values():
    fit = sh.lmer("y ~ arm * f + (1 | g)", ROWS)
    pairs = fit.marginal_means("arm", "f", adjust="none").contrasts.xs("d", level="second")
    found = fit.marginal_means("arm", "f", versus="d").contrasts
    assert list(found.index) == [(*label, "d") for label in pairs.index]
    assert_allclose(found[["estimate", "se"]], pairs[["estimate", "se"]])
    row = found.loc[found.p_value.idxmin()]
    edge = fit.marginal_means("arm", "f", versus="d", level=float(1 - row.p_value)).contrasts.loc[row.name]
    assert min(abs(edge.lower), abs(edge.upper)) < 1e-4 * row.se
    for versus in (("b", "q"), {"f": "q", "arm": "b"}):
        assert set(fit.marginal_means(["arm", "f"], versus=versus).contrasts.index.get_level_values(1)) == {
            "b:q"
        }


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("family", ["poisson", "ordinal", "a cell of zeros"])
def test_controls_after_glmer_lie_between_no_adjustment_and_bonferronis(family, average):
    k = ROWS.k * (ROWS.arm != "c") if family == "a cell of zeros" else ROWS.k.clip(1, 4)
    fit = sh.glmer("k ~ arm + (1 | g)", ROWS.assign(k=k), "ordinal" if family == "ordinal" else "poisson")
    low, found, high = (
        fit.marginal_means("arm", versus="a", adjust=adjust, average=average).contrasts.p_value.dropna()
        for adjust in ("none", "dunnett", "bonferroni")
    )
    assert len(found) == (2 if family == "a cell of zeros" else 3)
    assert ((low < found) & (found < high)).all()


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (0, 1e-7), (0, 1e9), (2020, 1), (1.7e9, 1e3)])
def test_a_slope_is_the_derivative_in_any_units(origin, unit):
    plain = sh.lmer("y ~ x + I(x^2) + I(x^3) + (1 | g)", ROWS).fixef().loc["x"]
    fit = sh.lmer("y ~ poly(x, 3) + (1 | g)", ROWS.assign(x=origin + unit * ROWS.x))
    found = fit.marginal_slopes("x", at={"x": origin}).table.loc["x"]
    assert_allclose([found.estimate * unit, found.se * unit, found.df], plain[["estimate", "se", "df"]], 1e-5)


def test_slopes_through_logs_offsets_and_splines():
    data = ROWS.assign(t=np.exp(ROWS.x) * 1e-4)
    fit = sh.glmer("k ~ log(t) + bs(o, df=5) + offset(log(t)) + (1 | g)", data, "poisson")
    slopes = fit.marginal_slopes("t", "t", {"t": [1e-4, 3e-4]})
    assert_allclose(slopes.table.estimate, (1 + fit.coefficients["log(t)"]) / slopes.table.index, 1e-7)
    ends = fit.predict({"t": [1, 1], "o": [0.4999, 0.5001]}, groups=False, scale="link")
    assert_allclose(fit.marginal_slopes("o", at={"o": 0.5}).table.estimate, np.diff(ends) / 2e-4, 1e-5)


def test_slopes_that_the_model_makes_equal_get_no_test():
    contrasts = sh.lmer("y ~ arm + x * f + (1 | g)", ROWS).marginal_slopes("x", "arm", versus="a").contrasts
    assert (contrasts.estimate == 0).all()
    assert contrasts.p_value.isna().all()


def test_slopes_from_parquet_need_a_place(tmp_path):
    ROWS.to_parquet(tmp_path / "rows.parquet")
    memory, streamed = (sh.lmer("y ~ arm * x + (1 | g)", data) for data in (ROWS, tmp_path / "rows.parquet"))
    found = streamed.marginal_slopes("x", "arm", {"x": 0}, versus="b")
    assert_allclose(found.contrasts, memory.marginal_slopes("x", "arm", versus="b").contrasts, 1e-4)
    with pytest.raises(sh.ShrinkageError, match="Give each a value in at"):
        streamed.marginal_slopes("x", "arm")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit: fit.marginal_means("arm", versus="A"), "Did you mean 'a'"),
        (lambda fit: fit.marginal_means("arm", versus="a", at={"arm": ["b", "c"]}), "among those compared"),
        (lambda fit: fit.marginal_means(["arm", "f"], versus="a"), "one level for each"),
        (
            lambda fit: fit.marginal_means("arm", versus="a", adjust="tukey"),
            "Tukey's method is for all pairs",
        ),
        (lambda fit: fit.marginal_means("arm", adjust="dunnett"), "that versus names"),
        (lambda fit: fit.marginal_slopes("arm"), "is a factor"),
        (lambda fit: fit.marginal_slopes(["x"]), "Name one covariate"),
        (lambda fit: fit.marginal_slopes("x").contrasts, "one slope"),
        (lambda fit: fit.marginal_slopes("x", versus="a"), "name its factor in by"),
        (lambda fit: fit.marginal_slopes("x", at={"x": 0}), "where it jumps or ends"),
        (lambda fit: fit.marginal_slopes("w", at={"w": 0}), "where it jumps or ends"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(sh.ShrinkageError, match=words):
        call(sh.lmer("y ~ arm + f + x + I(x > 0) + sqrt(w) + (1 | g)", ROWS))


def test_a_lone_comparison_claims_no_adjustment():
    fit = sh.lmer("y ~ arm + f + (1 | g)", ROWS)
    two = {"versus": "a", "at": {"arm": ["a", "b"]}}
    assert "Dunnett" in str(fit.marginal_means("arm", versus="a"))
    assert "adjusted" not in str(fit.marginal_means("arm", **two))
    assert "not adjusted" in str(fit.marginal_means("arm", "f", **two))
