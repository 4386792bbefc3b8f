"""`within=`, against the engine, a dense formula and simulations with a known truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit

import shrinkage as sh


def adverts(seed, groups=60, size=4, stars=0.0):
    """Both counts and measurements of the same units, whose labels repeat across groups."""
    rng, count = np.random.default_rng(seed), groups * size
    true = (
        rng.normal(size=groups).repeat(size) + 0.5 * rng.normal(size=count) + 4 * (rng.random(count) < stars)
    )
    n, se, rate = rng.integers(20, 600, count), rng.uniform(0.4, 1.2, count), expit(-3 + 0.6 * true)
    labels = {"campaign": np.arange(count) // size, "ad": np.arange(count) % size}
    counts = {"n": n, "k": rng.binomial(n, rate), "rate": rate}
    return pd.DataFrame(labels | counts | {"y": rng.normal(true, se), "se": se, "true": true})


def rates(data, **options):
    return sh.rates(data, "k", "n", "ad", within="campaign", **options)


def means(data, **options):
    return sh.means(data, "y", "ad", "se", within="campaign", **options)


DATA = adverts(0)


def test_means_match_the_dense_posterior_at_lmers_variances():
    data = adverts(1, groups=200).assign(w=lambda d: d.se**-2)
    found = means(data, prior="normal")
    fit = sh.lmer("y ~ (1 | campaign/ad)", data, weights="w", priors={"residual": sh.Fixed(1.0)})
    within, between = np.sort(fit.varcomp()["variance"][:2])
    assert_allclose([found.prior.between_sd, found.prior.within_sd], np.sqrt([between, within]), rtol=0.02)
    same = data.campaign.to_numpy()[:, None] == data.campaign.to_numpy()
    prior = 1e4 + between * same + within * np.eye(len(data))
    covariance = np.linalg.inv(np.linalg.inv(prior) + np.diag(data.w))
    assert_allclose(found.estimate, covariance @ (data.w * data.y), atol=0.03)
    assert_allclose(found.table.se, np.sqrt(covariance.diagonal()), rtol=0.03)
    gap = np.sqrt(covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1])
    assert found.compare((0, 0), (0, 1)).se == pytest.approx(gap, rel=0.03)


@pytest.mark.parametrize("exposure", [False, True])
def test_rates_are_near_glmers(exposure):
    if exposure:
        found = sh.rates(DATA, "k", unit="ad", exposure="n", within="campaign", prior="gamma")
        fit = sh.glmer("k ~ offset(log(n)) + (1 | campaign/ad)", DATA, "poisson", quadrature=1)
    else:
        found = rates(DATA, prior="normal")
        fit = sh.glmer("cbind(k, n - k) ~ (1 | campaign/ad)", DATA, quadrature=1)
    assert_allclose([found.prior.within_sd, found.prior.between_sd], np.sort(fit.varcomp()["sd"]), rtol=0.06)
    expected = fit.predict(DATA.assign(n=1), interval="confidence")
    assert_allclose(found.table[["estimate", "lower", "upper"]], expected.drop(columns="se"), rtol=0.1)
    assert found.estimate.to_numpy() @ DATA.n == pytest.approx(DATA.k.sum(), rel=0.003)


@pytest.mark.parametrize(("fit", "truth"), [(means, "true"), (rates, "rate")])
def test_stars_are_covered_and_do_not_lift_their_neighbours(fit, truth):
    found = []
    for seed in range(4):
        data = adverts(seed, groups=200, stars=0.03)
        table, normal = fit(data).table.reset_index(), fit(data, prior="normal").table.reset_index()
        covered, top = data[truth].between(table.lower, table.upper), table.estimate.nlargest(15).index
        errors = [np.mean((each.estimate - data[truth]) ** 2) for each in (table, normal)]
        found.append([covered.mean(), covered[top].mean(), errors[0] / errors[1]])
    every, leaders, error = np.mean(found, 0)
    assert every == pytest.approx(0.95, abs=0.02)
    assert leaders > 0.85
    assert error < 0.9


def test_skewed_rows_are_covered_and_keep_their_mean():
    rng, found = np.random.default_rng(0), []
    for _ in range(3):
        true = np.exp(0.3 * adverts(rng, groups=80).true.to_numpy())
        unit = np.arange(320).repeat(rng.integers(1, 25, 320))
        spend = true[unit] * rng.lognormal(-0.5, 1, len(unit)) * (rng.random(len(unit)) < 0.3) / 0.3
        table = sh.means({"y": spend, "ad": unit, "campaign": unit // 4}, "y", "ad", within="campaign").table
        found.append(
            [np.mean((table.lower < true) & (true < table.upper)), table.estimate.mean() / true.mean()]
        )
    assert_allclose(np.mean(found, 0), [0.95, 1], atol=0.04)


def test_new_units_get_their_group_and_new_groups_the_mean():
    found = rates(pd.concat([DATA, pd.DataFrame({"campaign": [3], "ad": [9], "k": [0], "n": [0]})]))
    group = found.groups.estimate[3]
    predicted = found.predict({"campaign": [3, 3, 3, 999, None], "ad": [1, 9, 77, 1, 1]})
    assert_allclose(predicted, [found.estimate[3, 1], group, group, found.prior.mean, found.prior.mean])
    assert (found.table.loc[3, "prior_mean"] == group).all()
    assert found.prior.mean == pytest.approx(DATA.rate.mean(), rel=0.05)
    assert found.notes == ["Gave its group's value to 1 unit with no data."]
    assert found.groups.table.loc[3, ["n", "units"]].tolist() == [DATA.n[12:16].sum(), 5]


def test_labels_order_and_scale_do_not_matter():
    renamed = DATA.assign(ad=[f"ad{k}" for k in DATA.index], campaign=-DATA.campaign).sample(
        frac=1, random_state=0
    )
    found = rates(renamed)
    assert_allclose(found.predict(renamed).sort_index(), rates(DATA).estimate, rtol=1e-6)
    assert found.compare("ad0", "ad1").difference == found.estimate[0, "ad0"] - found.estimate[0, "ad1"]
    moved = means(DATA.assign(y=1e9 + 1e3 * DATA.y, se=1e3 * DATA.se))
    assert_allclose((moved.estimate - 1e9) / 1e3, means(DATA).estimate, atol=1e-6)


@pytest.mark.parametrize(
    "fit",
    [rates, means, lambda data: sh.means(data, "y", "ad", within="campaign")],
    ids=["rates", "errors", "rows"],
)
def test_update_equals_a_fit_to_all_the_rows(fit):
    rows = pd.concat([DATA, adverts(1, groups=50), adverts(2, groups=70)], ignore_index=True)
    updated, whole = fit(rows[:400]).update(rows[400:]), fit(rows)
    assert_frame_equal(updated.table, whole.table, rtol=1e-6)
    assert_frame_equal(updated.groups.table, whole.groups.table, rtol=1e-6)


def test_score_uses_the_rest_of_the_group_and_counts_no_row_twice():
    found = rates(DATA)
    assert_allclose(found.score(DATA[:6]).table.iloc[:, :7], found.table.iloc[:6, :7], rtol=1e-3)
    new = pd.DataFrame(
        {"campaign": [found.groups.estimate.idxmax(), 999, 0], "ad": [9, 9, 0], "k": 1, "n": 20}
    )
    scored = found.score(new)
    assert_allclose(scored.predict(new), found.update(new).predict(new), rtol=0.02)
    assert scored.table.n[0, 0] == DATA.n[0] + 20
    assert found.score(new, history=False).table.n[0, 0] == 20
    with pytest.raises(sh.ShrinkageError, match="update on the fitted"):
        scored.update(new)


@pytest.mark.parametrize("seed", range(12))
def test_tiny_and_lopsided_tables_give_finite_ordered_answers(seed):
    rng = np.random.default_rng(seed)
    data = adverts(seed, groups=rng.integers(2, 6), size=rng.integers(2, 4))
    data["n"] = np.rint(10 ** rng.uniform(0.3, rng.choice([1, 9]), len(data)))
    data["k"] = np.rint(data.n * rng.choice([0, 1, 0.3, 1e-3], len(data)))
    data.loc[0, "k"], data["se"] = 1, 10 ** rng.uniform(-4, 4, len(data))
    for found in (rates(data), means(data), sh.rates(data, "k", None, "ad", exposure="n", within="campaign")):
        for table in (found.table, found.groups.table):
            assert np.isfinite(table[["estimate", "se", "lower", "upper"]]).all(axis=None)
            assert table.estimate.between(table.lower, table.upper).all()
        assert found.ranks().p_best.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rates(DATA, covariates="se"), "within and covariates cannot be combined"),
        (lambda: rates(DATA, trend=True), "within and trend"),
        (lambda: rates(DATA, time="n"), "within and time"),
        (lambda: means(DATA, toward=0), "within and toward"),
        (lambda: rates(DATA, prior=sh.Beta(1, 1)), "prior must be 'auto' or 'normal'"),
        (lambda: sh.rates(DATA, "k", "n", within="campaign"), "within needs unit"),
        (lambda: rates(DATA.assign(campaign=1)), "Fewer than two levels of 'campaign'"),
        (lambda: rates(DATA.assign(ad=1)), "more than one 'ad'"),
        (lambda: rates(DATA.assign(k=0)), "no successes"),
        (lambda: rates(DATA).compare(0, 1), "Several groups have a 0"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        call()
