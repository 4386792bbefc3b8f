"""The families with a dispersion or extra zeros, through everything that a fit offers."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from scipy.special import expit

import shrinkage as sh

TERMS = " ~ x + f + (1 | g)"
# Each response, its options and the sigma that it was drawn with.
CASES = {
    "counts": ("counts", {"family": "negative-binomial"}, 2.0),
    "zeros": ("zeros", {"family": "negative-binomial", "zero": "w"}, 2.0),
    "amounts": ("amounts", {"family": "gamma"}, 0.5),
    "shares": ("shares", {"family": "beta"}, 12.0),
    "trials": ("cbind(hits, 12 - hits)", {"family": "beta-binomial"}, 8.0),
    "varying": ("varying", {"family": "gamma", "dispersion": "w"}, np.nan),
}
every_case = pytest.mark.parametrize("case", CASES)


def draw(seed=0, groups=40, rows=15):
    rng, n = np.random.default_rng(seed), groups * rows
    g, x, w, f = np.arange(n) // rows, rng.normal(size=n), rng.normal(size=n), rng.integers(0, 3, n)
    effect = rng.normal(0, 0.5, groups)[g]
    predictor = 0.4 * x + 0.2 * f + effect
    mean, chance, shape = np.exp(1 + predictor), expit(predictor), np.exp(1.5 + 0.6 * w)
    counts = rng.poisson(mean * rng.gamma(2, 1 / 2, n))
    columns = {
        "counts": counts,
        "plain": rng.poisson(mean),
        "even": rng.binomial(np.round(2 * mean).astype(int), 0.5),
        "zeros": counts * (rng.random(n) > expit(-1 + w)),
        "amounts": mean * rng.gamma(4, 1 / 4, n),
        "varying": mean * rng.gamma(shape, 1 / shape),
        "shares": rng.beta(12 * chance, 12 * (1 - chance)),
        "hits": rng.binomial(12, rng.beta(8 * chance, 8 * (1 - chance))),
    }
    return pd.DataFrame({"g": g, "x": x, "w": w, "f": np.array([*"abc"])[f], "effect": effect, **columns})


DATA = draw()


def fit_case(case, data=DATA, **options):
    return sh.glmer(CASES[case][0] + TERMS, data, **CASES[case][1] | options)


@cache
def fitted(case):
    return fit_case(case)


@every_case
def test_profile_intervals_hold_the_truth(case):
    fit = fitted(case)
    table = fit.confint(level=0.99)
    truth = {"sd((Intercept) | g)": 0.5, "x": 0.4, "sigma": CASES[case][2], "zero: (Intercept)": -1}
    truth |= {"zero: w": 1, "dispersion: (Intercept)": 1.5, "dispersion: w": 0.6}
    named = table.index.intersection(list(truth))
    assert len(named) == fit.n_parameters - 3
    assert (table["lower"][named] < pd.Series(truth)[named]).all()
    assert (table["upper"][named] > pd.Series(truth)[named]).all()
    assert fit.notes == []


def test_a_profile_limit_is_where_the_criterion_has_risen():
    fit = fitted("varying")
    for limit in fit.confint().loc["dispersion: w", ["lower", "upper"]]:
        held = fit_case("varying", dispersion=f"offset({limit} * w)")
        assert held.criterion - fit.criterion == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.01)


@every_case
def test_refits_of_simulations_are_whole_fits(case):
    fit = fitted(case)
    responses = fit.simulate(2, rng=1)
    refits, name = fit.refit(responses), "hits" if case == "trials" else case
    alone = fit_case(case, DATA.assign(**{name: responses[1]}))
    assert refits.criterion[1] == pytest.approx(alone.criterion, abs=0.01)
    assert refits.sigma[1] == pytest.approx(alone.sigma, rel=1e-3, nan_ok=True)
    for part in fit.parts:
        assert refits.fixef(part=part).iloc[1].to_numpy() == pytest.approx(
            alone.fixef(part=part)["estimate"].to_numpy(), abs=2e-3
        )


def test_the_bootstrap_agrees_with_the_profile():
    fit = fitted("zeros")
    profile, bootstrap = fit.confint(level=0.8), fit.confint("bootstrap", 0.8, replicates=40, rng=0)
    width = profile["upper"] - profile["lower"]
    assert ((bootstrap - profile).abs().max(axis=1) < 0.4 * width).all()


def test_frequency_weights_are_repeated_rows_also_in_the_bootstrap():
    data = DATA[:150].assign(n=np.arange(150) % 3 + 1)
    weighted, repeated = (
        fit_case("zeros", data, weights="n"),
        fit_case("zeros", data.loc[data.index.repeat(data.n)]),
    )
    assert weighted.criterion == pytest.approx(repeated.criterion, abs=0.01)
    first, second = (fit.confint("bootstrap", replicates=3, rng=0).to_numpy() for fit in (weighted, repeated))
    assert first == pytest.approx(second, abs=0.01)
    assert weighted.refit(weighted.simulate(rng=0)).converged.all()


@every_case
def test_effects_residuals_and_summaries(case, tmp_path):
    fit = pickle.loads(pickle.dumps(fitted(case)))
    effects, truth = fit.ranef("g"), DATA.groupby("g")["effect"].first()
    assert truth.between(effects.table["lower"], effects.table["upper"]).mean() > 0.85
    assert effects.estimate.corr(truth) > 0.75
    assert len(effects.ranks(rng=0)) == 40
    assert fit.residuals("pearson").std() == pytest.approx(1, abs=0.12)
    assert fit.overdispersion().p_value > 0.01
    assert np.isfinite(fit.residuals()).all()
    assert (
        stats.kstest(
            max((line.get_ydata() for line in fit.plot_qq(ax=Figure().subplots()).lines), key=len), "norm"
        ).pvalue
        > 0.01
    )
    assert 0 < fit.r2()["marginal"] < fit.r2()["conditional"] < 1
    assert 0 < fit.icc()["icc"].iloc[0] < 1
    assert fit.anova().loc["x", "p_value"] < 1e-6
    sh.report(fit, tmp_path / "fit.html")
    for text in (repr(fit), (tmp_path / "fit.html").read_text()):
        assert ("Sigma" in text) == (case != "varying") == ("Dispersion (" not in text)
        assert ("Extra zeros" in text) == (case == "zeros")


@every_case
def test_marginal_means_are_predictions_less_the_extra_zeros(case):
    fit, rows = fitted(case), {"f": [*"abc"], "x": [DATA.x.mean()] * 3, "w": [-50] * 3}
    means = fit.marginal_means("f")
    assert means.table["estimate"].to_numpy() == pytest.approx(fit.predict(rows, groups=False).to_numpy())
    assert ("extra zeros" in repr(means)) == (case == "zeros")
    assert ("Mean ratios" in repr(means)) == (case in ("amounts", "varying"))


def test_a_prediction_needs_only_the_columns_that_move_it():
    rows = DATA[:3].assign(w=[0.5, np.nan, 2.0])
    fit, (intercept, slope) = fitted("zeros"), fitted("zeros").fixef(part="zero")["estimate"]
    expected = np.exp(fit.predict(rows.drop(columns="w"), scale="link")) * expit(-intercept - slope * rows.w)
    assert fit.predict(rows).to_numpy() == pytest.approx(expected.to_numpy(), nan_ok=True)
    assert fit.predict(rows, interval="confidence").isna().all(axis=1).tolist() == [False, True, False]
    with pytest.raises(sh.ShrinkageError, match="'w'"):
        fit.predict(rows.drop(columns="w"))
    assert fitted("varying").predict(rows.drop(columns="w")).notna().all()


def test_a_missing_value_in_another_part_leaves_the_row_out(tmp_path):
    data = DATA.assign(w=DATA.w.mask(DATA.index < 4))
    data.to_parquet(tmp_path / "rows.parquet")
    fit = fit_case("zeros", tmp_path / "rows.parquet")
    assert fit.n_obs == 596
    assert "'w'" in fit.notes[0]
    assert fit.criterion == pytest.approx(fit_case("zeros", DATA[4:]).criterion)


def test_a_repeated_column_of_a_part_is_dropped():
    fit = fit_case("zeros", DATA.assign(v=2 * DATA.w), zero="w + v")
    assert fit.criterion == pytest.approx(fitted("zeros").criterion)
    assert fit.notes == ["Dropped 'v' from zero, as its other columns determine it."]
    with pytest.raises(sh.ShrinkageError, match="saw nothing like"):
        fit.predict(DATA.assign(v=1.0))


@pytest.mark.parametrize("formulas", ["1", "f", "w"])
def test_at_its_boundaries_a_fit_is_the_poisson_one(formulas):
    plain = sh.glmer("I(even + 1)" + TERMS, DATA, "poisson")
    fit = sh.glmer("I(even + 1)" + TERMS, DATA, "negative-binomial", zero=formulas, dispersion=formulas)
    assert fit.converged
    assert fit.criterion == pytest.approx(plain.criterion, abs=0.01)
    assert [note[:15] for note in fit.notes] == ["At its boundary"] * 2
    assert not np.isfinite(fit.fixef(part="dispersion")["estimate"]).any()
    assert fit.fixef(part="zero")["estimate"].iloc[0] == -np.inf
    assert fit.fixef().to_numpy() == pytest.approx(plain.fixef().to_numpy(), rel=5e-3, abs=1e-3)
    assert fit.ranef().table["se"].to_numpy() == pytest.approx(plain.ranef().table["se"].to_numpy(), rel=0.01)
    for one, other in [(each.predict(DATA[:5], interval="confidence") for each in (fit, plain))]:
        assert one.to_numpy() == pytest.approx(other.to_numpy(), rel=0.01)


def test_one_level_can_run_off_alone():
    data = DATA.assign(y=np.where(DATA.f == "b", DATA.even, DATA.counts))
    fit = sh.glmer("y" + TERMS, data, "negative-binomial", dispersion="f")
    table = fit.fixef(part="dispersion")
    assert table["estimate"]["fb"] == np.inf
    assert np.isfinite(table.loc[["(Intercept)", "fc"], "se"]).all()
    assert f"in {(DATA.f == 'b').sum()} rows" in fit.notes[0]


def test_a_lone_row_has_no_dispersion_of_its_own():
    data = DATA.assign(f=DATA.f.mask(DATA.index == 5, "z"))
    fit = fit_case("amounts", data, dispersion="f")
    assert fit.fixef(part="dispersion")["estimate"]["fz"] == np.inf
    assert "fits the response exactly" in fit.notes[0]


def test_huge_counts_are_gamma_amounts():
    counts = sh.glmer("y" + TERMS, DATA.assign(y=np.round(1e9 * DATA.amounts)), "negative-binomial")
    assert counts.sigma == pytest.approx(fitted("amounts").sigma ** -2, rel=1e-3)
    assert counts.fixef()["se"].to_numpy() == pytest.approx(
        fitted("amounts").fixef()["se"].to_numpy(), rel=1e-3
    )


def test_a_weighted_ordinal_fit_is_bootstrapped_as_its_repeated_rows():
    data = DATA[:150].assign(y=np.minimum(DATA.plain // 3, 2), n=2)
    fits = (
        sh.glmer("y" + TERMS, data, "ordinal", "n"),
        sh.glmer("y" + TERMS, data.loc[data.index.repeat(2)], "ordinal"),
    )
    first, second = (fit.confint("bootstrap", replicates=3, rng=0).to_numpy() for fit in fits)
    assert first == pytest.approx(second, abs=0.01)


def test_crossed_groups_whose_zeros_have_two_explanations():
    rng, g = np.random.default_rng(0), np.arange(240) // 3
    for _ in range(9):  # the ninth leads Laplace's search to a level with two modes
        h = rng.integers(0, 15, 240)
        predictor = rng.choice([0, 2]) + rng.normal(0, 1.5, 80)[g] + rng.normal(0, 0.5, 15)[h]
        y = rng.poisson(np.exp(predictor) * rng.gamma(3, 1 / 3, 240)) * (rng.random(240) > 0.5)
    fit = sh.glmer("y ~ (1 | g) + (1 | h)", {"y": y, "g": g, "h": h}, "poisson", zero="1")
    assert fit.converged
    assert 1 < fit.varcomp()["sd"][0] < 2


def test_tests_of_added_parts():
    plain, fit = sh.glmer("zeros" + TERMS, DATA, "poisson"), fitted("zeros")
    wider, constant = fit_case("zeros", zero=None), fit_case("zeros", zero="1")
    for small, large, df, boundary in [
        (plain, wider, 1, True),
        (plain, fit, 3, True),
        (constant, fit, 1, False),
    ]:
        test = sh.lrt(large, small)
        assert (test.df, test.boundary) == (df, boundary)
        assert test.statistic == pytest.approx(small.criterion - large.criterion)
    assert "a dispersion of zero" in sh.lrt(plain, wider).notes[-1]
    for other, message in [
        (fit_case("zeros", zero="f + x"), "the smaller's zero has 'w'"),
        (fit_case("zeros", zero=None, dispersion="f + x"), "the smaller has a zero part"),
    ]:
        with pytest.raises(sh.ShrinkageError, match=message):
            sh.lrt(fit, other)
    with pytest.raises(sh.ShrinkageError, match="Use one family"):
        sh.lrt(
            sh.glmer("I(counts + 1)" + TERMS, DATA, "poisson"),
            sh.glmer("I(counts + 1)" + TERMS, DATA, "gamma"),
        )


def test_mild_overdispersion_is_noted_with_the_family_to_use():
    rng, data = np.random.default_rng(0), draw(groups=200, rows=4)
    mean, chance = np.exp(1 + data.effect), expit(data.effect)
    data["y"] = rng.poisson(mean * rng.gamma(8, 1 / 8, 800))
    data["k"] = rng.binomial(10, rng.beta(20 * chance, 20 * (1 - chance)))
    for response, family, wider in [
        ("y", "poisson", "negative-binomial"),
        ("cbind(k, 10 - k)", "binomial", "beta-binomial"),
    ]:
        fit = sh.glmer(response + " ~ (1 | g)", data, family)
        assert not fit.overdispersion().clear
        assert fit.notes[0].endswith(f"Use family='{wider}'.")
        assert sh.glmer(response + " ~ (1 | g)", data, wider).notes == []


def test_tiny_groups_and_tables_of_frequencies_raise_no_alarm():
    rng, g = np.random.default_rng(0), np.arange(2000) // 2
    pairs = {"g": g, "k": rng.binomial(2, expit(rng.normal(-1, 2, 1000)[g]))}
    assert sh.glmer("cbind(k, 2 - k) ~ (1 | g)", pairs).notes == []
    table = pd.DataFrame({"g": g % 10, "y": rng.poisson(np.exp(rng.normal(0, 0.5, 10))[g % 10])})
    assert sh.glmer("y ~ (1 | g)", table.value_counts().reset_index(), "poisson", "count").notes == []


@pytest.mark.parametrize(("shape", "noted"), [(1e9, False), (10, True), (2, True)])
@pytest.mark.parametrize("zero", [None, "1"])
def test_a_table_of_frequencies_is_as_overdispersed_as_its_rows(shape, noted, zero):
    rng, g = np.random.default_rng(0), np.arange(3000) % 20
    y = rng.poisson(np.exp(rng.normal(1, 0.4, 20))[g] * rng.gamma(shape, 1 / shape, 3000))
    rows = pd.DataFrame({"g": g, "y": y * (rng.random(3000) > (0.2 if zero else 0))})
    repeated = sh.glmer("y ~ (1 | g)", rows, "poisson", zero=zero)
    table = sh.glmer("y ~ (1 | g)", rows.value_counts().reset_index(), "poisson", "count", zero=zero)
    assert table.overdispersion() == pytest.approx(repeated.overdispersion(), rel=0.01)
    assert table.notes == repeated.notes
    assert bool(table.notes) == noted


def test_a_cell_of_zeros_plays_no_part_in_the_overdispersion_or_the_shares_of_variance():
    data = DATA.assign(cell=np.arange(len(DATA)) % 3).eval("counts = counts * (cell > 0)")
    whole, rest = (
        sh.glmer("counts ~ factor(cell) + (1 | g)", rows, "poisson") for rows in (data, data[data.cell > 0])
    )
    assert whole.overdispersion() == pytest.approx(rest.overdispersion(), rel=0.01)
    assert whole.notes[-1] == rest.notes[-1]
    assert whole.r2().tolist() == pytest.approx(rest.r2().tolist(), rel=0.01)
    assert whole.icc().to_numpy() == pytest.approx(rest.icc().to_numpy(), rel=0.01)


@pytest.mark.parametrize("contrasts", [None, "sum"])
@pytest.mark.parametrize(("a", "b"), [("p", 0), ("r", 1)])
def test_an_empty_cell_is_named(a, b, contrasts):
    data = DATA.assign(a=np.resize(list("pqr"), len(DATA)), b=np.arange(len(DATA)) % 2)
    data = data[(data.a != a) | (data.b != b)]
    fit = sh.glmer("counts ~ a * b + (1 | g)", data, "negative-binomial", contrasts=contrasts)
    assert fit.notes[0].endswith(f"No row has 'a' at {a!r} and 'b' at {b}.")


@pytest.mark.parametrize("contrasts", ["sum", "helmert", "poly"])
def test_a_cell_of_zeros_in_a_numeric_dummy_is_found_with_any_contrasts(contrasts):
    data = DATA.assign(a=np.resize(list("pqr"), len(DATA)), b=np.arange(len(DATA)) % 2)
    data.loc[(data.a == "p") & (data.b == 1), "counts"] = 0
    plain, coded = (
        sh.glmer("counts ~ a * b + (1 | g)", data, "negative-binomial", contrasts=kind)
        for kind in (None, contrasts)
    )
    assert "'a' at 'p' and 'b' at 1" in coded.notes[-1]
    assert coded.criterion == pytest.approx(plain.criterion, abs=0.001)


def test_a_model_with_no_random_term_speaks_of_no_groups():
    fit = sh.glmer("counts ~ f", DATA, "negative-binomial")
    assert "Variance components" not in repr(fit)
    assert "The means are expected counts." in fit.marginal_means("f").notes


def seventh(column, value):
    return {"y": DATA[column].astype(float).mask(DATA.index == 7, value)}


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ({"family": "gamma"}, seventh("amounts", 0), r"0 in row 7\. It must be above zero.*\(y > 0\)"),
        ({"family": "gamma"}, seventh("amounts", -2), "-2 in row 7.*lmer"),
        ({"family": "gamma"}, {"y": DATA.counts}, "family='negative-binomial'"),
        ({"family": "gamma"}, {"y": 3.0}, "is 3 in every row"),
        ({"family": "gamma"}, {"y": np.exp(DATA.x + DATA.effect)}, "fits 'y' exactly in every row"),
        ({"family": "beta"}, seventh("shares", 1), "1 in row 7.*'beta-binomial'"),
        ({"family": "beta"}, {"y": 100 * DATA.shares}, "dividing by 100"),
        ({"family": "beta"}, {"y": DATA.x > 0}, "family='binomial'"),
        ({"family": "negative-binomial"}, {"y": DATA.amounts}, "family='gamma'"),
        ({"family": "poisson"}, {"y": DATA.shares}, "family='beta'"),
        ({"family": "binomial"}, {"y": DATA.shares}, "family='beta'"),
        ({"family": "beta-binomial"}, {"y": DATA.w > 0}, "no dispersion to estimate"),
        ({"family": "binomial", "zero": "1"}, {"y": DATA.w > 0}, "cannot be told from a failure"),
        ({"family": "gamma", "zero": "1"}, {}, "takes no zero formula"),
        ({"family": "poisson", "dispersion": "f"}, {}, "takes no dispersion formula"),
        ({"family": "poisson", "zero": "(1 | g)"}, {}, "no random term"),
        ({"family": "poisson", "zero": "y ~ f"}, {}, "right side alone"),
        ({"family": "poisson", "zero": True}, {}, "such as '1'"),
        ({"family": "poisson", "zero": "nowhere"}, {}, "'nowhere'"),
        ({"family": "gamma", "dispersion": "0"}, {}, "nothing to estimate"),
    ],
)
def test_refusals(options, columns, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        sh.glmer("y" + TERMS, DATA.assign(**{"y": DATA.counts} | columns), **options)


def test_a_part_that_the_model_lacks_is_refused():
    with pytest.raises(sh.ShrinkageError, match="no zero part"):
        fitted("counts").fixef(part="zero")


@pytest.mark.parametrize(("family", "y"), [("gamma", [3, 9, 20]), ("beta", [0.1, 0.4, 0.7])])
def test_a_saturated_model_has_no_dispersion_to_estimate(family, y):
    with pytest.raises(sh.ShrinkageError, match="exactly in every row"):
        sh.glmer("y ~ f", {"y": y, "f": list("abc")}, family)
