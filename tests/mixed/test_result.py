"""What a fit takes in, and what it reports."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dense import simulate
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import shrinkage as sh

DATA = simulate(12, sd_slope=0.5)
FORMULA = "y ~ x + f + (1 + x | g) + (1 | h)"
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA.g, "D")


@pytest.fixture(scope="module")
def fit():
    return sh.lmer(FORMULA, DATA)


@pytest.mark.parametrize("kind", [dict, pl.DataFrame, pa.table, lambda d: pd.DataFrame(d).convert_dtypes()])
def test_every_kind_of_table(fit, kind):
    table = kind(DATA.to_dict("list"))
    assert_frame_equal(sh.lmer(FORMULA, table).fixef(), fit.fixef())
    assert_allclose(fit.predict(table), fit.fitted())


@pytest.mark.parametrize(
    "labels",
    [DATA.g * 7, DAYS, DAYS.dt.date, DAYS.dt.tz_localize("UTC"), pd.Categorical(DATA.g, range(12, -1, -1))],
    ids=["integers", "timestamps", "dates", "zoned", "categories"],
)
def test_labels_come_back_as_given(fit, labels):
    data = DATA.assign(g=labels)
    effects, expected = sh.lmer(FORMULA, data).ranef("g"), fit.ranef("g").estimate[DATA.g]
    assert set(effects.table.index) == set(labels)
    assert_allclose(effects.estimate.loc[list(labels)], expected, atol=1e-5)
    assert_allclose(effects.predict(data), expected, atol=1e-5)


@pytest.mark.parametrize("used", [False, True])
def test_pickling(fit, used):
    original = sh.lmer(FORMULA, DATA)
    effects = original.ranef("g", "x")
    if used:
        repr(effects), effects.ranks(), original.fitted()
    copy, copied = pickle.loads(pickle.dumps(original)), pickle.loads(pickle.dumps(effects))
    assert repr(copy) == repr(fit)
    assert_frame_equal(copy.predict(DATA, interval="prediction"), fit.predict(DATA, interval="prediction"))
    assert_frame_equal(copied.table, fit.ranef("g", "x").table)
    assert_frame_equal(copied.ranks(), fit.ranef("g", "x").ranks())
    assert_allclose(copied.predict(DATA), effects.estimate[DATA.g])


def test_changing_the_data_afterwards_leaves_the_fit_alone(fit):
    columns = {name: DATA[name].to_numpy(copy=True) for name in DATA}
    frame = pd.DataFrame(columns, copy=False)
    other = sh.lmer(FORMULA, frame)
    columns["y"][:], columns["x"][:], columns["g"][:] = 0, 0, 0
    assert_allclose(other.residuals(), fit.residuals())


def test_rows_left_out_are_counted():
    data = DATA.copy()
    data.loc[[0, 1], "y"], data.loc[2, "f"], data.loc[[3, 4, 5], "w"] = np.nan, None, 0
    data.loc[9, "o"] = np.nan  # not in the model
    fit = sh.lmer(FORMULA, data, weights="w")
    assert fit.criterion == pytest.approx(sh.lmer(FORMULA, DATA[6:], weights="w").criterion)
    assert (fit.n_obs, sorted(fit.left_out.values())) == (114, [1, 2, 3])
    assert fit.fitted().index.tolist() == list(range(6, 120))
    assert "Left out 6 rows" in repr(fit)


def test_aliased_columns_are_dropped_and_named(fit):
    aliased = sh.lmer("y ~ x + twice + f + (1 + x + twice | g) + (1 | h)", DATA.assign(twice=2 * DATA.x + 1))
    assert aliased.dropped_columns == ["twice", "twice | g"]
    assert "Dropped 'twice'" in repr(aliased)
    assert aliased.aic == pytest.approx(fit.aic)
    assert_frame_equal(aliased.fixef(), fit.fixef(), rtol=1e-4)


def test_balanced_data_gives_the_analysis_of_variance_estimates():
    y = np.random.default_rng(0).normal(np.arange(8)[:, None], 1, (8, 5))
    fit = sh.lmer("y ~ (1 | g)", {"y": y.ravel(), "g": np.arange(8).repeat(5)})
    within = y.var(1, ddof=1).mean()
    assert_allclose(fit.varcomp().variance, [y.mean(1).var(ddof=1) - within / 5, within], rtol=1e-6)
    assert (fit.converged, fit.singular, fit.approximate, fit.notes) == (True, False, False, [])


def test_a_zero_variance_is_exact_and_explained():
    data = DATA.assign(y=DATA.y - DATA.y.groupby(DATA.g).transform("mean"))
    fit = sh.lmer("y ~ (1 | g)", data)
    assert fit.varcomp().variance[0] == 0
    assert fit.sigma == pytest.approx(data.y.std())
    assert (fit.converged, fit.singular) == (True, True)
    (sentence,) = fit.notes
    assert "'g'" in sentence
    assert sentence.endswith("estimated as zero.")
    assert not sh.lmer("y ~ (1 | g)", data, priors="weak").singular


@pytest.mark.parametrize(("terms", "count"), [("(1 | g)", 4), ("(x || g)", 5), ("(x | g) + (1 | h)", 7)])
def test_aic_and_bic(terms, count):
    fit = sh.lmer(f"y ~ x + {terms}", DATA, reml=False)
    assert fit.aic == pytest.approx(fit.criterion + 2 * count)
    assert fit.bic == pytest.approx(fit.criterion + np.log(120) * count)
    assert fit.log_likelihood == -fit.criterion / 2


def test_summaries(fit):
    for text in (repr(fit), fit._repr_html_()):
        for part in ("REML", FORMULA, "120 rows", "10 levels of g", f"{fit.aic:.2f}", "fq", "Residual"):
            assert part in text
    assert max(map(len, repr(fit).splitlines())) <= 80
