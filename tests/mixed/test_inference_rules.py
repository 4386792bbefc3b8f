"""Inference against textbook formulas and its own invariances, and what it refuses."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from copy import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import shrinkage as sh
from shrinkage.mixed.inference.studentized import studentized_range


def draw(seed=0, rows=240):
    rng = np.random.default_rng(seed)
    g, x = rng.integers(12, size=rows), rng.uniform(1, 5, rows)
    a, b = rng.choice(list("pqr"), rows), rng.choice(list("uv"), rows, p=[0.3, 0.7])
    y = rng.normal(size=12)[g] + 0.5 * x + (a == "q") * (b == "v") + rng.normal(size=rows)
    more = {"w": rng.uniform(0.5, 2, rows), "h": rng.integers(8, size=rows), "k": rng.poisson(np.exp(y / 3))}
    return pd.DataFrame({"y": y, "x": x, "a": a, "b": b, "g": g, **more})


DATA = draw()


def fit(right, data=DATA, **options):
    return sh.lmer(f"y ~ {right}", data, **options)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(
    st.integers(0, 1000),
    st.sampled_from(["a * b", "a / b", "a * b * x", "x + x:a", "a * poly(x, 2)"]),
    st.sampled_from([2, 3]),
)
def test_no_test_depends_on_the_baseline(seed, terms, kind):
    data = draw(seed)
    relabelled = data.replace({"a": {"p": "z"}, "b": {"u": "w"}})
    first, second = (fit(f"{terms} + (1 | g)", rows).anova(kind) for rows in (data, relabelled))
    assert_allclose(first["statistic"], second["statistic"], 1e-3, 1e-6)


def test_a_term_that_others_determine_has_no_test():
    table = fit("x + I(2 * x) + a + (1 | g)").anova()
    assert table["df"].tolist() == [1, 0, 2]
    assert table["p_value"].isna().tolist() == [False, True, False]


def test_means_are_averages_of_predictions_on_the_whole_grid():
    model = fit("a * b + log(x):a + I(x > 2) + offset(w) + (1 | g)")
    grid = pd.MultiIndex.from_product([list("uv"), list("pqr")], names=["b", "a"]).to_frame(index=False)
    grid["y"] = model.predict(grid.assign(x=DATA.x.mean(), w=DATA.w.mean()), groups=False)
    for names in (["a"], ["b"], ["b", "a"], ["a", "b"]):
        assert_allclose(model.marginal_means(names).table["estimate"], grid.groupby(names)["y"].mean())


def test_means_keep_labels_and_survive_pickling():
    model = pickle.loads(pickle.dumps(fit("factor(h) + a + (1 | g)")))
    means = model.marginal_means("factor(h)", by="a", at={"h": ["3", 1.0]})
    assert means.table.index[:2].tolist() == [("p", 3), ("p", 1)]
    assert means.contrasts.index[0] == ("p", 3, 1)
    assert "Tukey" not in repr(means)  # one pair for each a needs no adjustment
    assert "Tukey" in repr(model.marginal_means("factor(h)", by="a"))


def test_an_empty_cell_is_marked():
    means = fit("a * b + (1 | g)", DATA.query("a != 'q' or b != 'u'")).marginal_means("a")
    assert means.table["estimate"].isna().tolist() == [False, True, False]
    assert means.contrasts["p_value"].isna().tolist() == [True, False, True]
    assert "cannot be estimated" in means.notes[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"factors": "g"}, "grouping factor"),
        ({"factors": "A"}, "Did you mean 'a'"),
        ({"factors": "a", "by": "a"}, "twice"),
        ({"factors": "a", "at": {"a": "s"}}, "no level of 'a'"),
        ({"factors": "a", "at": {"x": "high"}}, "numbers"),
        ({"factors": "a", "at": {"x": -1}}, r"log\(x\)"),
        ({"factors": "a", "adjust": "sidak"}, "adjust must be"),
        ({"factors": "x"}, "nothing to compare"),
        ({"factors": "x", "at": {"x": range(1, 1000)}}, "the limit is"),
    ],
)
def test_refusals_of_means(arguments, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        _ = fit("a + log(x) + (1 | g)").marginal_means(**arguments).contrasts


@pytest.mark.parametrize("means", [3, 200])
def test_the_studentized_range_is_scipys(means):
    ours, df = studentized_range(means), np.array([1, 2.5, 11.3, 400])
    for q in (3.0, 7.0):
        assert_allclose(ours.tail(np.full(4, q), df), stats.studentized_range.sf(q, means, df), 1e-4, 1e-9)
    assert_allclose(stats.studentized_range.sf(ours.critical(0.05, df), means, df), 0.05, 1e-3)


def test_the_range_of_two_is_a_t_statistic_far_into_the_tail():
    q, df = (grid.ravel() for grid in np.meshgrid([0, 1, 10, 30], [1, 7, 1e3, 1e8]))
    assert_allclose(studentized_range(2).tail(q, df), 2 * stats.t.sf(q / 2**0.5, df), 1e-4)


def test_lrt_refits_only_when_the_fixed_effects_differ():
    test = sh.lrt(fit("x + (1 | g)"), fit("x + a + (1 | g)"))
    by_ml = [fit(right, reml=False).criterion for right in ("x + (1 | g)", "x + a + (1 | g)")]
    assert (test.refitted, test.reml, test.boundary, test.df) == (True, False, False, 2)
    assert test.statistic == pytest.approx(by_ml[0] - by_ml[1])
    assert "Refitted by maximum likelihood" in repr(test)


def test_reml_statistics_ignore_how_the_fixed_effects_are_written():
    small, large = fit("x + (1 | h)"), fit("x + (1 | h) + (1 | g)")
    test = sh.lrt(small, fit("I(100 * x + 7) + (1 | h) + (1 | g)"))
    assert (test.refitted, test.reml, test.boundary) == (False, True, True)
    assert test.statistic == pytest.approx(small.criterion - large.criterion, abs=1e-4)
    assert f"gives {test.p_value / 2:.3g}" in test.notes[-1]


@pytest.mark.parametrize(
    ("small", "large", "boundary"),
    [
        ("x + (x || g)", "x + (x | g)", False),
        ("x + (1 | g)", "x + (x || g)", True),
        ("x + (1 | g)", "poly(x, 2) + (1 | g)", False),
        ("offset(x) + (1 | g)", "x + (1 | g)", False),
        ("(1 | g / a)", "(0 + a | g)", False),
    ],
)
def test_nesting_is_recognised(small, large, boundary):
    assert sh.lrt(fit(small), fit(large)).boundary == boundary


@pytest.mark.parametrize("variance", [0, 0.3])
def test_a_fixed_variance_can_be_tested(variance):
    held = fit("(1 | g) + (1 | h)", priors={"g": sh.Fixed(variance)})
    test = sh.lrt(held, fit("(1 | g) + (1 | h)"))
    assert (test.df, test.boundary) == (1, variance == 0)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: fit("a + b + (1 | g)"), "not nested: the smaller has 'x'"),
        (lambda: fit("x + a + (1 | h)"), "not nested.*'g'"),
        (lambda: fit("x + a + offset(w) + (1 | g)"), "not nested.*offset"),
        (lambda: fit("w + (1 | g)"), "Both models have 4"),
        (lambda: fit("x + a + (1 | g)", DATA[1:]), "different rows"),
        (lambda: fit("x + a + (1 | g)", DATA[::-1]), "order differs"),
        (lambda: fit("x + a + (1 | g)", DATA.assign(y=-DATA.y)), "response"),
        (lambda: fit("x + a + (1 | g)", weights="w"), "weights"),
        (lambda: fit("x + a + (1 | g)", priors="weak"), "priors"),
        (lambda: fit("x + a + (1 | g)", priors={"g": sh.Fixed(1)}), "not nested"),
        (lambda: sh.glmer("k ~ x + a + (1 | g)", DATA, "poisson"), "one family"),
        (lambda: "y ~ x", "two fits"),
    ],
)
def test_refusals_of_lrt(other, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        sh.lrt(fit("x + (1 | g)"), other())


def test_monte_carlo_error_cannot_make_a_test_significant():
    small, large = fit("x + (1 | g)", reml=False), fit("x + a + (1 | g)", reml=False)
    exact, noisy = sh.lrt(small, large), copy(large)
    noisy.criterion_error = exact.statistic / 2
    assert exact.p_value < 0.01
    assert sh.lrt(small, noisy).p_value == pytest.approx(1)
    assert "Monte Carlo" in sh.lrt(small, noisy).notes[0]


def test_r2_ignores_the_scale_of_weights_and_how_trials_are_grouped():
    scaled = [fit("x + (x | g)", DATA.assign(w=DATA.w * by), weights="w").r2() for by in (1, 50)]
    assert_allclose(*scaled, 1e-4)
    rows = DATA.assign(won=(DATA.y > 2).astype(int))
    cells = rows.groupby(["g", "a"])["won"].agg(["sum", "count"]).reset_index()
    counted = sh.glmer("cbind(sum, count - sum) ~ a + (1 | g)", cells)
    assert_allclose(counted.r2(), sh.glmer("won ~ a + (1 | g)", rows).r2(), 1e-3)


def test_random_slopes_count_however_they_are_coded():
    model = fit("b + (0 + a | g)")
    by_row = DATA.a.map(dict(zip("pqr", np.diag(model.covariance()), strict=True)))
    assert model.icc().loc["g", "variance"] == pytest.approx(by_row.mean())
    assert_allclose(model.r2(), fit("b + (1 + a | g)").r2(), 1e-3)


def test_poisson_r2_is_the_lognormal_one():
    model = sh.glmer("k ~ x + (1 | g)", DATA, "poisson")
    parts = np.array(
        [
            (model.coefficients["x"] * DATA.x).var(),
            model.varcomp()["variance"][0],
            np.log1p(1 / DATA.k.mean()),
        ]
    )
    assert_allclose(model.r2(), parts.cumsum()[:2] / parts.sum())
    assert model.icc().loc["g", "icc"] == pytest.approx(parts[1] / parts[1:].sum())


def test_the_bootstrap_has_the_known_distributions_of_a_balanced_design():
    rng, g = np.random.default_rng(1), np.arange(30).repeat(5)
    model = sh.lmer("y ~ (1 | g)", {"y": 2 * rng.normal(size=30)[g] + rng.normal(size=150), "g": g})
    table, tails = model.confint("bootstrap", replicates=4000, rng=2)[["lower", "upper"]], [0.025, 0.975]
    assert_allclose(table.loc["sigma"], model.sigma * np.sqrt(stats.chi2.ppf(tails, 120) / 120), 0.01)
    estimate, se = model.fixef().iloc[0][["estimate", "se"]]
    assert_allclose((table.loc["(Intercept)"] - estimate) / se, stats.norm.ppf(tails), atol=0.13)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_seeded_bootstrap_is_the_same_with_threads(family):
    linear = family == "gaussian"
    model = fit("x + (x | g)") if linear else sh.glmer("k ~ x + (1 | g)", DATA, family)
    options = {"method": "bootstrap", "replicates": 600 if linear else 8}
    alone = model.confint(rng=3, **options)
    with ThreadPoolExecutor(2) as pool:
        pd.testing.assert_frame_equal(alone, model.confint(rng=3, executor=pool, **options), check_exact=True)
    assert not alone.equals(model.confint(rng=4, **options))


def test_plots_draw_the_residuals_and_effects():
    model = fit("x + (1 | g)", weights="w")
    scaled = model.residuals() * np.sqrt(DATA.w) / model.sigma
    assert_allclose(
        model.plot_residuals(Figure().subplots()).lines[0].get_xydata().T, [model.fitted(), scaled]
    )
    assert_allclose(model.plot_qq(ax=Figure().subplots()).lines[0].get_ydata(), np.sort(scaled))
    effects = model.plot_qq("g", ax=Figure().subplots()).lines[0].get_ydata()
    assert_allclose(effects, np.sort(model.ranef().table["estimate"]))


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_right_model_of_many_counts_plots_as_normal_in_few_marks(family):
    rng = np.random.default_rng(0)
    g, x = rng.integers(20, size=20_000), rng.normal(size=20_000)
    odds = np.exp(x / 2 + rng.normal(0, 0.3, 20)[g])
    y = rng.poisson(odds) if family == "poisson" else rng.binomial(1, odds / (1 + odds))
    model = sh.glmer("y ~ x + (1 | g)", {"y": y, "x": x, "g": g}, family)
    normal, drawn = model.plot_qq(ax=Figure().subplots()).lines[0].get_xydata().T
    assert len(drawn) <= 5000
    assert np.abs(drawn - normal)[np.abs(normal) < 2].max() < 0.06
    assert max(len(line.get_xdata()) for line in model.plot_residuals(Figure().subplots()).lines) <= 20
