"""`trial` against lme4's fits, and the paper's equations written out densely."""

import json
import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from leaders_groups import trial_coverage
from numpy.testing import assert_allclose

import shrinkage as sh

REAL = {
    "cochran_bib": ({"block": "loc"}, "BIBD"),
    "weiss_incblock": ({}, "BIBD"),
    "john_alpha": ({"replicate": "rep"}, "incomplete"),
    "mead_strawberry": ({}, "RCBD"),
    "burgueno_alpha": ({}, "incomplete"),
    "besag_elbatan": ({"block": "col"}, "RCBD"),
    "gomez_seedrate": ({"treatment": "rate", "block": "rep"}, "RCBD"),
    "cochran_lattice": ({"response": "y", "treatment": "trt", "block": "row", "replicate": "rep"}, "BIBD"),
}


def grown(plots, seed=0):
    rng, plots = np.random.default_rng(seed), pd.DataFrame(plots)
    y = 50 + rng.normal(size=len(plots))
    for factor in (["gen"], plots.columns.intersection(["rep", "block"]).tolist()):
        codes = plots.groupby(factor).ngroup()
        y += rng.normal(0, 2, codes.max() + 1)[codes]
    return plots.assign(**{"yield": y})


def blocks_of(blocks, seed=0):
    return grown([{"block": j, "gen": i} for j, block in enumerate(blocks) for i in block], seed)


def rcbd(t=8, n=5, seed=0):
    return blocks_of([range(t)] * n, seed)


def bibd(seed=0):
    return blocks_of(combinations(range(6), 3), seed)  # r = 10, lambda = 4


def resolvable(t=12, k=3, r=3, seed=0):
    rng, plot = np.random.default_rng(seed), np.arange(t * r)
    gen = np.concatenate([rng.permutation(t) for _ in range(r)])
    return grown({"plot": plot, "rep": plot // t, "block": plot % t // k, "gen": gen}, seed)


def dummies(codes):
    return pd.get_dummies(codes).to_numpy(float)


def pair_errors(covariance):
    own = np.diag(covariance)
    return np.sqrt(np.maximum(own[:, None] + own - 2 * covariance, 0))


@pytest.mark.parametrize("name", list(REAL)[:4])
def test_lme4s_fits(shared, name):
    expected = json.loads((shared / "reference/trials.json").read_text())[name]
    result = sh.trial(pd.read_csv(shared / f"data/trials/{name}.csv"), **REAL[name][0])
    intercept, *replicates = expected["fixef"].values()
    means = pd.Series(expected["blup"]) + intercept + np.mean([0, *replicates])
    assert_allclose(result.estimate[means.index], means, rtol=0, atol=1e-4)
    variances = result.varcomp().set_index("group")["variance"].to_dict()
    assert variances == pytest.approx(expected["var"], abs=1e-4)
    assert result.fit.criterion == pytest.approx(expected["reml_crit"], abs=1e-4)


@pytest.mark.parametrize("name", REAL)
def test_real_trials_are_recognised_and_fit_80_columns(shared, name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    result = sh.trial(pd.read_csv(shared / f"data/trials/{name}.csv"), **REAL[name][0])
    assert result.design.kind == REAL[name][1]
    assert ("james_stein" in result.table) == (REAL[name][1] != "incomplete")
    assert result.table.notna().all(axis=None)
    assert sum(line.startswith("--") for line in repr(result).splitlines()) == 2


def test_john_alpha_needs_its_replicates(shared):
    data = pd.read_csv(shared / "data/trials/john_alpha.csv")
    with pytest.raises(sh.ShrinkageError, match="replicate='rep'"):
        sh.trial(data)
    pooled, nested = (
        sh.trial(data, replicate=given).ranks()["rank"].sort_index() for given in (False, "rep")
    )
    assert (pooled != nested).sum() == 18


def test_equations_8_9_and_10_in_complete_blocks():
    t, n, result = 8, 5, sh.trial(rcbd())
    y = rcbd()["yield"].to_numpy().reshape(n, t).T
    means, grand = y.mean(1), y.mean()
    error = ((y - means[:, None] - y.mean(0) + grand) ** 2).sum() / ((t - 1) * (n - 1))
    genetic, block = means.var(ddof=1) - error / n, y.mean(0).var(ddof=1) - error / t
    share = error / n / (genetic + error / n)
    assert_allclose(result.varcomp()["variance"], [genetic, block, error], rtol=1e-5)
    assert_allclose(result.estimate, grand + (1 - share) * (means - grand))
    assert_allclose(result.table[["raw", "gls"]].T, [means, means])
    assert_allclose(result.table["shrinkage"], share, rtol=1e-5)
    assert_allclose(result.means_covariance, [error / n, block / n], rtol=1e-5)
    stein = 1 - error / n / (((means - grand) ** 2).sum() / (t - 3))
    assert_allclose(result.table["james_stein"], grand + stein * (means - grand))
    assert result.heritability == pytest.approx(1 - share)
    assert result.average_sed["gls"] == pytest.approx(np.sqrt(2 * error / n), rel=1e-5)


def test_equation_13_and_the_covariance_of_the_raw_means():
    data, result = bibd(), sh.trial(bibd())
    _, block, error = result._fixed.fit.varcomp()["variance"]
    fixed = sh.lmer("yield ~ 0 + factor(gen) + (1 | block)", data)
    assert_allclose([block, error], fixed.varcomp()["variance"], rtol=1e-4)  # two separate searches
    left, right = np.zeros((6, 6)), np.zeros(6)
    for _, plots in data.groupby("block"):
        m = np.eye(6)[plots["gen"]]
        weight = m.T @ np.linalg.inv(m @ (error * np.eye(6) + block) @ m.T)
        left, right = left + weight @ m, right + weight @ plots["yield"].to_numpy()
    assert_allclose(result.table["gls"], np.linalg.solve(left, right))
    assert_allclose(result.table["gls_se"], np.sqrt(np.diag(np.linalg.inv(left))))
    average, z = dummies(data["gen"]).T / 10, dummies(data["block"])
    a, b = result.means_covariance
    assert_allclose(a * np.eye(6) + b, average @ (error * np.eye(60) + block * z @ z.T) @ average.T)
    assert (result.design.kind, result.design.replication, result.design.concurrence) == ("BIBD", 10, 4)


@pytest.mark.parametrize("k", [4, 3], ids=["as many blocks as treatments", "more blocks"])
@settings(max_examples=10)
@given(st.integers(0, 10_000), st.integers(0, 4), st.sampled_from([1e-6, 1.0, 1e6]))
def test_nested_blocks_with_missing_plots_against_dense_algebra(k, seed, missing, scale):
    data = resolvable(k=k, r=4, seed=seed).sample(48 - missing, random_state=seed)
    data["yield"] *= scale
    result, y = sh.trial(data, replicate="rep"), data["yield"].to_numpy()
    t, x, z = dummies(data["gen"]), dummies(data["rep"]), dummies(10 * data["rep"] + data["block"])
    genetic, block, error = result.varcomp()["variance"]
    inverse = np.linalg.inv(genetic * t @ t.T + block * z @ z.T + error * np.eye(len(y)))
    fixed = np.linalg.solve(x.T @ inverse @ x, x.T @ inverse)
    p = inverse - inverse @ x @ fixed
    assert_allclose(result.estimate, (fixed @ y).mean() + genetic * t.T @ p @ y)
    sed = pair_errors(genetic * np.eye(12) - genetic**2 * t.T @ p @ t)
    assert_allclose(result.sed(), sed, atol=1e-7 * scale)
    assert result.heritability == pytest.approx(1 - (sed**2).sum() / (12 * 11) / (2 * genetic))

    gls = sh.lmer("yield ~ 0 + factor(gen) + factor(rep) + (1 | rep:block)", data)
    means = np.hstack([np.eye(12), np.full((12, 3), 1 / 4)])
    covariance = means @ gls.vcov().to_numpy() @ means.T
    assert_allclose(result.gls.T, [means @ gls.coefficients, np.sqrt(np.diag(covariance))], rtol=1e-4)
    assert_allclose(result.sed("gls"), pair_errors(covariance), rtol=1e-4)


def test_kinds_of_layout():
    cyclic = blocks_of([(j, (j + 1) % 5, (j + 2) % 5) for j in range(5)] * 2)
    cases = {"RCBD": rcbd(), "complete": blocks_of([[*range(4)] * 2] * 3), "incomplete": cyclic}
    for kind, data in (cases | {"unbalanced": rcbd()[1:]}).items():
        result = sh.trial(data)
        assert result.design.kind == kind
        assert ("james_stein" in result.table) == (kind in ("RCBD", "complete"))
    assert sh.trial(rcbd(t=3)).means_covariance is None


def test_treatments_that_do_not_differ():
    data = rcbd()
    data["yield"] -= 0.99 * data.groupby("gen")["yield"].transform("mean")
    result = sh.trial(data)
    assert result.heritability == 0
    assert_allclose(result.table[["estimate", "james_stein"]], data["yield"].mean())
    assert (result.table["se"] > 0).all()
    printed = sh.trial(data, positive_part=False).table
    assert printed["james_stein"].corr(printed["raw"]) == pytest.approx(-1)


def test_blocks_that_coincide_with_replicates():
    data = rcbd().assign(rep=lambda d: d["block"] + 10)
    expected = sh.trial(data).table[["estimate", "gls", "james_stein"]]
    for block, replicate in [("block", "rep"), ("rep", "rep")]:
        result = sh.trial(data, block=block, replicate=replicate)
        assert_allclose(result.table[expected.columns], expected, rtol=1e-6)
        assert list(result.varcomp()["group"]) == ["gen", "Residual"]
    assert_allclose(sh.trial(data.assign(rep=1), replicate="rep").estimate, expected["estimate"])


def test_a_disconnected_layout_has_eblups_and_no_gls():
    data = blocks_of(["ABC"] * 3 + ["DE"] * 3)
    result, fit = sh.trial(data), sh.lmer("yield ~ (1 | gen) + (1 | block)", data)
    assert_allclose(result.estimate, fit.coefficients.iloc[0] + fit.ranef("gen").estimate)
    assert "gls" not in result.table
    assert "share no block" in result.notes[-1]
    for wanted in (lambda: result.gls, lambda: result.sed("gls")):
        with pytest.raises(sh.ShrinkageError, match=r"2 groups .*\('A', 'B', 'C'\), \('D', 'E'\)"):
            wanted()


def test_missing_plots_are_counted():
    data = rcbd()
    data.loc[(data["gen"] == 7) | (data.index == 0), "yield"] = np.nan
    result = sh.trial(data)
    assert result.notes == ["Left out 6 rows with missing 'yield'.", "No plots are left for 7."]
    assert_allclose(result.table, sh.trial(data.dropna()).table)


@pytest.mark.parametrize("seed", range(5))
def test_reused_block_labels_stop_the_analysis(seed):
    sites = pd.concat([rcbd(seed=seed + site).assign(site=site) for site in range(2)])
    for data, answer in [
        (resolvable(seed=seed), "replicate='rep'"),
        (resolvable(30, 5, 2, seed)[3:], "replicate='rep'"),
        (sites, "environment='site'"),
    ]:
        with pytest.raises(sh.ShrinkageError, match=f"(?s){answer}.*replicate=False"):
            sh.trial(data)
        assert sh.trial(data, replicate=False).design.blocks == data["block"].nunique()


def test_sites_that_split_the_replicates_stop_it():
    data = pd.concat([resolvable(seed=site).assign(site=site) for site in range(2)])
    for replicate in (None, "rep"):
        with pytest.raises(sh.ShrinkageError, match="environment='site'"):
            sh.trial(data, replicate=replicate)
    assert sh.trial(data, replicate="rep", as_given=True).design.environments == 1


@settings(max_examples=12)
@given(st.integers(0, 10_000), st.integers(4, 12), st.integers(3, 8), st.integers(1, 2), st.integers(2, 4))
def test_field_positions_do_not_stop_it(seed, t, n, copies, width):
    rng = np.random.default_rng(seed)
    complete = blocks_of([rng.permutation(t * copies) % t for _ in range(n)], seed)
    nested = resolvable(seed=seed).assign(block=lambda d: d["plot"] // 3)
    for data in (complete, complete[2:], bibd(seed), nested):
        plot = data.groupby("block").cumcount()
        score, notes = rng.integers(2, size=len(data)), [[]] * len(data)
        field = data.assign(plot=plot, row=plot // width, col=plot % width, score=score, notes=notes)
        assert sh.trial(field).design.blocks == data["block"].nunique()


def test_labels_names_predictions_and_pickling():
    data = resolvable()
    expected = sh.trial(data, replicate="rep")
    for names in (["t/ha (dry)", "variety name", "if", "TRUE"], [0, 1, "a`b", 3]):
        renamed = data[["yield", "gen", "block", "rep"]].set_axis(names, axis=1)
        result = sh.trial(renamed, *names)
        for copy in (
            pickle.loads(pickle.dumps(result)),
            pickle.loads(pickle.dumps((repr(result), result)))[1],
        ):
            assert_allclose(copy.table, expected.table)
            assert copy.estimate.index.name == names[1]
            assert_allclose(copy.predict({names[1]: [3, 99]}), [expected.estimate[3], expected.prior.mean])
    ranks = expected.ranks()
    assert ranks["p_best"].sum() == pytest.approx(1)
    assert ranks["p_best"].idxmax() == expected.estimate.idxmax()


def test_two_thousand_varieties():
    result = sh.trial(resolvable(2000, 20, 2), replicate="rep")
    assert result.table["gls"].corr(result.estimate) > 0.99
    assert_allclose(result.varcomp()["variance"], [4, 4, 1], rtol=0.25)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (rcbd(), {"response": "yeild"}, "Did you mean 'yield'"),
        (rcbd(), {"block": "gen"}, "both treatment and block"),
        (rcbd(), {"replicate": True}, "no column True"),
        (rcbd(), {"level": 95}, "between 0 and 1"),
        (rcbd()[:0], {}, "no rows"),
        (rcbd().assign(**{"yield": "lost"}), {}, "must hold numbers"),
        (rcbd().assign(**{"yield": 3}), {}, "'yield' is constant"),
        (rcbd().assign(gen="A"), {}, "only 'A'"),
        (rcbd().assign(gen=range(40)), {}, "'gen' has one plot"),
        (rcbd().assign(block=range(40)), {}, "'block' has one plot"),
        (rcbd().assign(block=lambda d: d["gen"]), {}, "no block compares"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        sh.trial(data, **options)


def test_in_two_blocks_clear_differences_have_the_textbook_error():
    """Where nothing is shrunk, a difference follows t on the residual's five degrees of freedom."""
    rng, gen, block = np.random.default_rng(0), np.tile(np.arange(6), 2), np.arange(2).repeat(6)
    y = 30.0 * gen + 20 * block + rng.normal(size=12)
    found = sh.trial({"gen": gen, "block": block, "yield": y}).compare(1, 0)
    sed = np.std(y[:6] - y[6:], ddof=1) / np.sqrt(2)
    assert found.se == pytest.approx(np.sqrt(5 / 3) * sed, rel=0.08)
    assert found.upper - found.difference > 2.571 * sed


def test_differences_are_covered_in_two_blocks():
    assert 0.92 <= trial_coverage(sd=1, repeats=80) <= 0.98
