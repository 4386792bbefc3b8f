"""Weighted rows, and means that come with their counts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import shrinkage as sh


def weighted_rows(seed=0, units=60, rows=600):
    rng = np.random.default_rng(seed)
    unit, w = rng.integers(0, units, rows), rng.integers(1, 6, rows)
    truth, n = rng.normal(size=units), rng.integers(1, 90, rows)
    k = rng.binomial(n, rng.beta(20 * np.exp(truth[unit] / 3), 60))
    return pd.DataFrame({"unit": unit, "w": w, "y": rng.normal(truth[unit], 4 / np.sqrt(w)), "k": k, "n": n})


def films(seed, size):
    rng = np.random.default_rng(seed)
    truth, n = rng.normal(3.5, 0.4, size), np.ceil(rng.lognormal(2, 1.5, size))
    return pd.DataFrame({"film": range(size), "stars": rng.normal(truth, n**-0.5), "reviews": n}), truth


def test_weighted_means_are_those_of_lmer():
    data = weighted_rows()
    fit = sh.lmer("y ~ (1 | unit)", data, weights="w")
    found = sh.means(data, "y", "unit", weights="w", prior="normal")
    assert_allclose(found.predict(data), fit.predict(), atol=1e-5)
    assert f"{fit.sigma:.4g} within" in found.summary().facts[1]


def test_only_the_ratios_of_weights_matter_to_means():
    data = weighted_rows().assign(y=lambda d: np.exp(d.y / 3), same=7.0, large=lambda d: 1e6 * d.w)
    table = {name: sh.means(data, "y", "unit", weights=name).table for name in (None, "same", "w", "large")}
    assert_frame_equal(table["same"], table[None], rtol=1e-8)
    assert_frame_equal(table["large"], table["w"], rtol=1e-8)


@pytest.mark.parametrize("size", ["trials", "exposure"])
def test_weighted_rates_are_those_of_repeated_rows(size):
    data = weighted_rows()
    repeated = sh.rates(data.loc[data.index.repeat(data.w)], "k", unit="unit", **{size: "n"})
    assert_frame_equal(sh.rates(data, "k", unit="unit", weights="w", **{size: "n"}).table, repeated.table)


def test_a_fractional_weight_discounts_and_adds_no_dispersion():
    data = weighted_rows().assign(
        w=0.3, k=lambda d: np.random.default_rng(0).binomial(d.n, 0.2 + d.unit / 200)
    )
    found = sh.rates(data, "k", "n", "unit", weights="w")
    assert_allclose(found.table.n, 0.3 * data.groupby("unit").n.sum())
    assert "beyond chance" not in str(found.summary().facts)


@pytest.mark.parametrize("prior", ["auto", "normal"])
def test_counts_and_sds_give_what_the_rows_do(prior):
    data = weighted_rows(rows=250).assign(y=lambda d: d.y * (1 + d.unit % 3))
    by_unit = data.groupby("unit").y  # Mirrored rows have no skew, which a summary could not show.
    mirrored = data.assign(y=2 * by_unit.transform("mean") - data.y)[by_unit.transform("size") > 1]
    data = pd.concat([data, mirrored])
    summary = data.groupby("unit").y.agg(["mean", "count", "std"]).reset_index()
    assert summary["std"].isna().any()
    found = sh.means(summary, "mean", "unit", count="count", sd="std", prior=prior)
    assert_frame_equal(found.table, sh.means(data, "y", "unit", prior=prior).table, rtol=1e-8)


def test_counts_alone_show_the_noise():
    data, truth = films(0, 3000)
    table = sh.means(data, "stars", "film", count="reviews").table
    best = 3.5 + (data.stars - 3.5) * 0.16 / (0.16 + 1 / data.reviews)
    assert np.mean((table.estimate - truth) ** 2) < 1.01 * np.mean((best - truth) ** 2)
    assert np.mean((table.lower < truth) & (truth < table.upper)) == pytest.approx(0.95, abs=0.015)
    assert table.n.tolist() == data.reviews.tolist()


def test_a_film_with_no_reviews_is_left_out_and_counted():
    data = films(1, 100)[0]
    data.loc[0, ["stars", "reviews"]] = 0
    assert sh.means(data, "stars", count="reviews").notes[0] == "Left out 1 row with a zero in 'reviews'."


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"reviews": 10}, {"count": "reviews"}, "too few or too alike.*Give sd"),
        ({"reviews": 2.5}, {"count": "reviews"}, "not a whole number"),
        ({"reviews": -1}, {"weights": "reviews"}, "'reviews' is negative"),
        ({"sd": -1}, {"count": "reviews", "sd": "sd"}, "'sd' is negative"),
        ({"stars": 3}, {"count": "reviews"}, "all equal"),
        ({}, {"sd": "reviews"}, "sd needs count"),
        ({}, {"count": "reviews", "weights": "reviews"}, "Give one of them"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        sh.means(films(0, 50)[0].assign(**change), "stars", "film", **options)


def test_large_counts_alone_are_not_shrunk_into_worse_estimates():
    rng, errors, covered = np.random.default_rng(0), np.zeros(2), []
    for _ in range(12):
        truth, n = rng.normal(3.5, 0.4, 100), np.ceil(rng.lognormal(5.3, 0.5, 100))
        table = sh.means({"y": rng.normal(truth, n**-0.5), "n": n}, "y", count="n").table
        errors += [np.sum((table[name] - truth) ** 2) for name in ("estimate", "raw")]
        covered.append(np.mean((table.lower < truth) & (truth < table.upper)))
    assert errors[0] < errors[1]
    assert np.mean(covered) > 0.95


def test_counts_alone_score_the_fitted_units_as_they_were_fitted():
    data = films(2, 60)[0]
    fit = sh.means(data, "stars", "film", count="reviews", prior="normal")
    assert_frame_equal(fit.score(data, history=False).table, fit.table)
