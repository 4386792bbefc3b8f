"""Fields, unequal environments and related lines, against the rows' whole covariance matrix."""

import pickle

import numpy as np
import pandas as pd
import pytest
from field_trials import field, smooth
from numpy.testing import assert_allclose
from simulated_trials import crossed, harvest, indicators

import shrinkage as sh
from shrinkage.tables.labels import factorize
from shrinkage.trials.field_lines import line_places
from shrinkage.trials.maps import field_grids


class Dense:
    """The textbook's BLUP of effects with the covariance `g`, where the rows also vary by `other`."""

    def __init__(self, data, g, other, z=None):
        z, y = indicators(data, "gen") if z is None else z, data["yield"].to_numpy()
        self.inverse = np.linalg.inv(z @ g @ z.T + other)
        self.weights = self.inverse.sum(0) / self.inverse.sum()
        self.p = self.inverse - np.outer(self.inverse.sum(0), self.weights)
        self.mean, self.effects = self.weights @ y, g @ z.T @ self.p @ y
        self.errors = g - g @ z.T @ self.p @ z @ g
        self.sed = np.sqrt(np.maximum(of_pairs(self.errors), 0))


def of_pairs(covariance):
    return np.diag(covariance)[:, None] + np.diag(covariance) - 2 * covariance


def of_terms(fit, data):
    """What the layout's plain terms add to the rows' covariance."""
    names = [name for name in fit.groups if name != "gen" and not name.startswith("(")]
    return sum(fit.covariance(n).iloc[0, 0] * indicators(data, n) @ indicators(data, n).T for n in names)


def of_field(fit, data):
    last = fit.varcomp().iloc[-1]
    nugget = fit.covariance("(nugget)").iloc[0, 0] if "(nugget)" in fit.groups else 0
    return last["variance"] * smooth(data, last["rho_row"], last["rho_col"]) + nugget * np.eye(len(data))


@pytest.mark.parametrize("nugget", [0, 1])
def test_a_field_with_missing_plots(nugget):
    rng = np.random.default_rng(0)
    data = field(30, 4, 10, rng, trend=3, rho=0.6 + 0.3 * nugget, nugget=nugget)[0].sample(
        112, random_state=0
    )
    result, y = sh.trial(data, row="row", column="col"), data["yield"].to_numpy()
    assert ("(nugget)" in result.fit.groups) == bool(nugget)
    assert any(fact.startswith("Spatial correlation kept") for fact in result.summary().facts)
    genetic, z = result.prior.variance, indicators(data, "gen")
    dense = Dense(data, genetic * np.eye(30), of_terms(result.fit, data) + of_field(result.fit, data))
    own = np.eye(30) - z.mean(0)  # the means are for this field
    assert_allclose(result.estimate, y.mean() + own @ dense.effects)
    assert_allclose(result.table["se"], np.sqrt(np.diag(own @ dense.errors @ own.T)), rtol=0.3)
    assert_allclose(result.sed(), dense.sed, atol=1e-6)
    assert_allclose(result.reliability, 1 - np.diag(dense.errors) / genetic)
    assert result.heritability == pytest.approx(1 - (dense.sed**2).sum() / 870 / (2 * genetic))
    assert_allclose(result.plots()["studentised"], dense.p @ y / np.sqrt(np.diag(dense.p)), rtol=0.1)

    fixed = result._fixed.fit
    assert_allclose(fixed.varcomp()["rho_row"].iloc[-1], result.varcomp()["rho_row"].iloc[-1])
    assert fixed.varcomp()[["rho_row", "rho_col"]].iloc[-1].between(0, 0.95).all()
    inverse = np.linalg.inv(of_terms(fixed, data) + of_field(fixed, data))
    covariance = np.linalg.inv(z.T @ inverse @ z)
    assert_allclose(result.gls["estimate"], y.mean() + own @ covariance @ z.T @ inverse @ y)
    assert_allclose(result.gls["se"], np.sqrt(np.diag(own @ covariance @ own.T)))
    assert_allclose(result.sed("gls") ** 2, of_pairs(covariance), atol=1e-6)
    assert_allclose(pickle.loads(pickle.dumps(result)).gls, result.gls)

    gaps, borrowed = np.diff(np.eye(30), axis=0), len(result.fit.groups) + 2
    differences = gaps @ covariance @ z.T @ inverse @ y
    wald = differences @ np.linalg.solve(gaps @ covariance @ gaps.T, differences)
    expected = [wald / 29 / (1 + 2 * borrowed / 111), 112 - 30 - borrowed]
    assert_allclose(result.classical[["statistic", "den_df"]], expected, rtol=1e-6)


def test_a_level_field_gets_no_correlation():
    data = field(20, 3, 6, np.random.default_rng(0), trend=0)[0]
    result = sh.trial(data, row="row", column="col")
    assert "Spatial correlation left out, since the data show none" in result.summary().facts
    assert_allclose(result.table, sh.trial(data, row="row", column="col", spatial=False).table)


def test_a_fields_lines_may_be_named():
    data = field(20, 3, 5, np.random.default_rng(0), trend=3)[0]
    letters = np.array(["X", "Y", "Z", "AA", "AB"])
    named = data.assign(row="R" + data["row"].astype(str), col=letters[data["col"]])
    found = sh.trial(named.sample(frac=1, random_state=0), row="row", column="col")
    numbered = data.assign(**{"(nugget)": data.index})
    expected = sh.lmer(found.fit.formula, numbered, residual="ar1(row):ar1(col)")
    assert found.fit.criterion == pytest.approx(expected.criterion)
    assert field_grids(found, "value", 1)[""].columns.tolist() == letters.tolist()


@pytest.mark.parametrize(
    ("labels", "places"),
    [
        ([4, 1, 2], [3, 0, 1]),
        (["R10", "R7", "R8"], [3, 0, 1]),
        (["A", "B", "D"], [0, 1, 3]),
        ([1.5, 6.0, 3.0], [0, 2, 1]),
        (["0.5m", "0.25m", "1m", "0.75m"], [1, 0, 3, 2]),
        (["-1.5 m", "0.5 m", "-0.5 m"], [0, 2, 1]),
        (["-1m", "1m", "0m", "-2m"], [1, 3, 2, 0]),
        (["N10", "N2", "S1"], [1, 0, 2]),
        (["IX", "V", "VI", "XIV"], [4, 0, 1, 9]),
        (["Bed iv", "Bed i", "Bed ii"], [3, 0, 1]),
        (["Row D", "Row A", "Row B"], [3, 0, 1]),
        (["C", "D", "E"], [0, 1, 2]),
        (["top", "middle", "low", "foot", "foot", "low"], None),  # in the alphabet's order, backwards
        (["north", "mid", "south", "north", "mid", "south"], [0, 1, 2, 0, 1, 2]),
        (["one", "two", "three", "four", "two", "four", "one", "three", "one"], None),
        (pd.Categorical(["mid", "top", "low"], ["top", "mid", "low"], ordered=True), [1, 0, 2]),
    ],
)
def test_counted_lines_keep_their_gaps(labels, places):
    lines = factorize(pd.Series(labels), "row")
    found = line_places(lines)
    assert (found if found is None else (found - found.min())[lines.codes].tolist()) == places


def test_lines_in_no_known_order_get_no_correlation():
    data = field(12, 3, 6, np.random.default_rng(0), trend=3)[0].sample(frac=1, random_state=0)
    data["row"] = np.array(["ash", "oak", "elm", "fir", "yew", "box"])[data["row"]]
    result = sh.trial(data, row="row", column="col")
    assert "nothing shows the order of 'row'" in " ".join(result.summary().facts)
    assert field_grids(result, "value", 1)[""].shape == (6, 6)


def test_a_single_line_of_plots():
    data = field(15, 4, 60, np.random.default_rng(0), trend=4, rho=0.8, nugget=0)[0]
    result = sh.trial(data, row="row", column="col")
    assert result.varcomp()["rho"].iloc[-1] == pytest.approx(0.8, abs=0.15)
    assert "with the next col" in repr(result)

    samples = pd.concat([data.assign(**{"yield": data["yield"] + k * np.sin(data.index)}) for k in (-1, 1)])
    sampled = sh.trial(samples, row="row", column="col", subsamples=True)
    assert_allclose(sampled.table, result.table, rtol=1e-3)
    assert "120 samples in all, and their means are analysed" in " ".join(sampled.summary().facts)
    assert len(sampled.plots()) == 60


def test_a_mistyped_plot_stands_out_from_a_trend():
    data = field(30, 4, 10, np.random.default_rng(1), trend=4, rho=0.9, nugget=0.7)[0]
    data.loc[55, "yield"] += 9
    assert sh.trial(data, row="row", column="col").outliers().index.tolist() == [55]


def test_fields_at_sites_with_their_own_variances():
    rng, scales = np.random.default_rng(0), np.array([1, 1, 5])
    data = pd.concat(
        field(16, 3, 8, rng, 2 * s, 0.8, s, genetic=0)[0].assign(site=k) for k, s in enumerate(scales)
    )
    data["yield"] += harvest(data, {"gen": 2, "gen:site": 1, "site": 5}, rng, noise=0)[0]["yield"]
    result = sh.trial(data, environment="site", row="row", column="col")
    table, site = result.environments(), data["site"].to_numpy()
    ratios = (table["fitted_variance"] / table["fitted_variance"].mean()).to_numpy()
    assert "| `site`" in result.fit.residual
    assert 10 < ratios[2] / ratios[0] < 60
    spread = np.sqrt(result._models.scales)[site]
    residual = of_field(result.fit, data) * np.outer(spread, spread) * (site[:, None] == site)
    dense = Dense(data, result.prior.variance * np.eye(16), of_terms(result.fit, data) + residual)
    assert_allclose(result.estimate, data["yield"].mean() + dense.effects)
    assert_allclose(result.sed(), dense.sed, atol=1e-6)
    assert_allclose(
        result.by_environment()["estimate"].groupby("site").mean(), data.groupby("site")["yield"].mean()
    )


def unequal_sites(blocks=3, sites=4, t=20):
    rng, plots = np.random.default_rng(0), crossed(site=sites, block=blocks, gen=t)
    data = harvest(plots, {"gen": 2, "site": 5, "gen:site": 1, "site:block": 1}, rng)[0]
    data["yield"] += (data["site"] == 0) * rng.normal(0, 6, len(data))
    return data


def test_a_variance_for_each_site():
    data = unequal_sites()
    result, y = sh.trial(data, environment="site"), data["yield"].to_numpy()
    variances, genetic = result.environments()["fitted_variance"].to_numpy(), result.prior.variance
    assert_allclose(result.varcomp()["variance"][-4:], variances)
    assert_allclose(variances, [37, 1, 1, 1], rtol=0.4)
    dense = Dense(data, genetic * np.eye(20), of_terms(result.fit, data) + np.diag(variances[data["site"]]))
    assert_allclose(result.estimate, dense.mean + dense.effects)
    assert result.heritability == pytest.approx(1 - (dense.sed**2).sum() / 380 / (2 * genetic))
    assert_allclose(result.plots()["studentised"], dense.p @ y / np.sqrt(np.diag(dense.p)), rtol=0.2)

    cells = y.reshape(4, 3, 20).mean(1)
    weights = 1 / (result.fit.covariance("gen:site").iloc[0, 0] + variances / 3)
    slopes = [np.polyfit(cells.mean(1), own, 1, w=np.sqrt(weights))[0] for own in cells.T]
    assert_allclose(result.stability()["slope"], slopes)

    fixed = result._fixed.fit
    weights = 1 / (
        fixed.covariance("gen:site").iloc[0, 0] + fixed.sigma**2 * variances / variances.mean() / 3
    )
    assert_allclose(result.gls["estimate"].diff()[1:], np.diff(weights @ cells / weights.sum()))


@pytest.mark.parametrize("blocks", [1, 3])
def test_a_failed_site_is_not_taken_as_exact(blocks):
    data = unequal_sites(blocks, sites=5)
    data.loc[data["site"] == 3, "yield"] = 0
    result = sh.trial(data, environment="site")
    variances = result.environments()["fitted_variance"]
    assert variances[3] in variances.drop(3).tolist()
    assert variances[0] > 5 * variances[3]
    assert result.notes[0].startswith("All plots have the same value at 3")


def test_one_undetermined_variance_leaves_the_others_their_own():
    """The last site's plots are the others' means, so its own variance would be estimated as zero."""
    data = unequal_sites(blocks=1, sites=5)
    others = data[data["site"].between(1, 3)].groupby("gen")["yield"].mean()
    data.loc[data["site"] == 4, "yield"] = others.to_numpy()
    variances = sh.trial(data, environment="site").environments()["fitted_variance"]
    assert variances[4] in variances[:4].tolist()
    assert variances[0] > 10 * variances[4] > 1


def test_intervals_rest_on_a_prior_that_is_flat_on_the_spread_of_a_raw_mean():
    """By quadrature. A prior flat on the entries' own spread gives errors about a tenth smaller here."""
    t, r = 20, 3
    data = harvest(crossed(block=r, gen=t), {"gen": 0.4}, np.random.default_rng(1))[0].drop(columns="block")
    result, y = sh.trial(data, block=None), data["yield"].to_numpy().reshape(r, t)
    gaps, within = y.mean(0) - y.mean(), ((y - y.mean(0)) ** 2).sum()
    shrinkage = 1 / np.linspace(1, 10, 5000) ** 2
    squares, df = within + r * shrinkage * (gaps @ gaps), r * t - 2
    weights = shrinkage ** ((t - 1) / 2) * squares ** (-df / 2)
    variance = squares / (df - 2) / r * (1 - shrinkage + shrinkage / t)
    shifts = y.mean() + np.outer(gaps, 1 - shrinkage) - result.estimate.to_numpy()[:, None]
    assert_allclose(result.table["se"] ** 2, (variance + shifts**2) @ weights / weights.sum(), rtol=0.03)


def test_a_noisy_site_shows_without_repeats():
    data = unequal_sites(blocks=1, sites=6, t=40).drop(columns="block")
    found = sh.trial(data, environment="site").environments()["fitted_variance"]
    noisy, *quiet = data["yield"].to_numpy().reshape(6, 40)
    error = np.var(quiet - np.mean(quiet, 0), axis=1, ddof=1).sum() / 4
    assert found[1:].mean() == pytest.approx(error, rel=0.05)
    assert found[0] == pytest.approx(np.var(noisy - np.mean(quiet, 0), ddof=1) - error / 5, rel=0.1)


def related_lines(copies, own=0.0):
    """Sixty lines in six families, of which the first fifteen have no plots."""
    rng = np.random.default_rng(0)
    family = rng.permutation(60) % 6
    kinship = 0.7 * (family[:, None] == family) + np.diag(rng.uniform(0.05, 0.15, 60))
    truth = 2 * np.linalg.cholesky(kinship) @ rng.normal(size=60) + own * rng.normal(size=60)
    data = harvest(crossed(block=copies, gen=60).query("gen >= 15"), {"block": 1}, rng, noise=0.7)[0]
    data["yield"] += truth[data["gen"]]
    return data, pd.DataFrame(kinship), truth


@pytest.mark.parametrize(("copies", "own"), [(1, 0), (3, 2)])
def test_untested_lines_are_ranked(copies, own):
    data, kinship, truth = related_lines(copies, own)
    result = sh.trial(data if own else data.drop(columns="block"), relationship=kinship)
    variances = result.varcomp().set_index("group")["variance"]
    assert ("(unrelated)" in variances) == bool(own)
    g = variances["gen"] * kinship.to_numpy() + variances.get("(unrelated)", 0) * np.eye(60)
    other = of_terms(result.fit, data) + variances["Residual"] * np.eye(len(data))
    dense, table = Dense(data, g, other, np.eye(60)[data["gen"]]), result.table.sort_index()
    assert_allclose(table["estimate"], dense.mean + dense.effects)
    assert_allclose(result.sed().sort_index().sort_index(axis=1), dense.sed, atol=1e-6)
    assert_allclose(result.reliability.sort_index(), 1 - np.diag(dense.errors) / np.diag(g))
    assert result.heritability == pytest.approx(
        1 - (dense.sed**2)[15:, 15:].sum() / of_pairs(g)[15:, 15:].sum()
    )
    assert table["n"].tolist() == [0] * 15 + [copies] * 45
    assert table["se"][:15].mean() > table["se"][15:].mean()
    assert np.corrcoef(table["estimate"][:15], truth[:15])[0, 1] > 0.3
    assert len(result.selection(5)) == len(result.versus(0)) + 1 == 60
    assert not result.notes


def test_a_pedigree_in_a_series_with_a_check(tmp_path):
    data = unequal_sites(t=12)
    parents = {"sire": [100 + k % 3 for k in range(14)], "dam": [200 + k % 4 for k in range(14)]}
    pedigree = sh.Pedigree({"animal": list(range(14)), **parents})
    result = sh.trial(data, environment="site", relationship=pedigree, checks=[0])
    assert result.estimate[12] == pytest.approx(result.estimate[[100, 200]].mean())
    assert len(result.by_environment()) == 4 * len(result.stability()) == 48
    assert "12 tested and 9 untested" in repr(result)
    assert "Across environments" in sh.report(result, tmp_path / "trial.html").read_text(encoding="utf-8")
    with pytest.raises(sh.ShrinkageError, match="not in the relationship"):
        sh.trial(data.assign(gen=data["gen"] + 3), environment="site", relationship=pedigree)
