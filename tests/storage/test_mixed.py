"""A loaded mixed fit gives what the original gives, and its file holds no rows unless asked."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from saved_fits import MODELS, READINGS, assert_same, new_rows, read, table

import shrinkage as sh
from shrinkage.storage import archive

THOROUGH = ("linear", "generalised", "structured", "ordinal")
NEEDS_ROWS = {
    "fitted": lambda fit: fit.fitted(),
    "residuals": lambda fit: fit.residuals(),
    "own rows": lambda fit: fit.predict(),
    "simulate": lambda fit: fit.simulate(2, 0, new_data=table()),
    "influence": lambda fit: fit.influence("g"),
}


@cache
def fitted(name):
    return MODELS[name]()


def reloaded(fit, folder, rows=False):
    sh.save(fit, folder / "fit.zip", rows=rows)
    return sh.load(folder / "fit.zip")


def numbers(document):
    if isinstance(document, dict):
        return numbers(list(document.values()))
    if isinstance(document, list | tuple):
        return np.concatenate([np.zeros(0), *map(numbers, document)])
    values = np.ravel(document)
    return values if values.dtype.kind == "f" else np.zeros(0)


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_fit_reads_the_same(name, tmp_path):
    fit = fitted(name)
    loaded = reloaded(fit, tmp_path)
    assert type(loaded) is type(fit)
    for reading in READINGS if name in THOROUGH else ["confidence"]:
        assert_same(read(loaded, READINGS[reading]), read(fit, READINGS[reading]))


@pytest.mark.parametrize("name", ["linear", "structured", "generalised", "empty cell"])
def test_what_needs_the_rows_says_so_and_works_with_them(name, tmp_path):
    fit = fitted(name)
    without, whole = reloaded(fit, tmp_path), reloaded(fit, tmp_path, rows=True)
    for reading in NEEDS_ROWS.values():
        with pytest.raises(sh.ShrinkageError, match="rows=True"):
            reading(without)
        assert_same(read(whole, reading), read(fit, reading))


@pytest.mark.parametrize(
    ("name", "reading"),
    [
        ("linear", lambda fit: fit.confint()),
        ("linear", lambda fit: fit.confint("bootstrap")),
        ("linear", lambda fit: fit.fixef(method="kenward-roger")),
        ("linear", lambda fit: fit.refit(table()[["y"]])),
        ("linear", lambda fit: sh.lrt(fit, fit)),
        ("linear", lambda fit: sh.save(fit, "never written", rows=True)),
        ("generalised", lambda fit: fit.overdispersion()),
        ("generalised", lambda fit: fit.anova()),
    ],
)
def test_other_refusals_name_the_remedy(name, reading, tmp_path):
    with pytest.raises(sh.ShrinkageError, match="rows=True"):
        reading(reloaded(fitted(name), tmp_path))


def test_ranks_and_tests_survive_saving_again_and_pickling(tmp_path):
    fit = fitted("linear")
    loaded = pickle.loads(pickle.dumps(reloaded(reloaded(fit, tmp_path), tmp_path)))
    assert_same(loaded.ranef("g").ranks(rng=3), fit.ranef("g").ranks(rng=3))
    assert_same([loaded.anova(2), loaded.anova(3)], [fit.anova(2), fit.anova(3)])


@pytest.mark.parametrize(("name", "response"), [("linear", "y"), ("structured", "y"), ("gamma", "amount")])
def test_no_value_of_a_row_is_in_the_file(name, response, tmp_path):
    def found(rows):
        sh.save(fitted(name), tmp_path / "fit.zip", rows=rows)
        stored = numbers(archive.read(tmp_path / "fit.zip"))
        return np.isclose(table()[response].to_numpy()[:, None], stored, 1e-9, 0).any(1)

    assert not found(False).any()
    assert found(True).all()


def test_rows_that_were_loaded_are_not_saved_again_unasked(tmp_path):
    fit = fitted("no groups")
    for result in (fit, fit.estimates(new_rows().dropna())):
        again = reloaded(reloaded(result, tmp_path, rows=True), tmp_path)
        assert table()["y"].to_numpy()[:1].tobytes() not in (tmp_path / "fit.zip").read_bytes()
        assert_same(again.predict(new_rows()), result.predict(new_rows()))


def test_size_follows_the_levels_and_a_learned_shape_is_kept(tmp_path):
    rng, sizes = np.random.default_rng(2), []
    effects = np.where(np.arange(60) < 4, 6.0, 0.0)
    for rows in (2_400, 24_000):
        data = pd.DataFrame({"g": np.arange(rows) % 60, "h": rng.integers(0, 4, rows), "x": rng.random(rows)})
        fit = sh.lmer("y ~ x + (1 | g) + (1 | h)", data.assign(y=effects[data["g"]] + rng.normal(size=rows)))
        loaded = reloaded(fit, tmp_path)
        sizes.append((tmp_path / "fit.zip").stat().st_size)
    assert sizes[1] < 1.05 * sizes[0]
    original, kept = fit.ranef("g"), loaded.ranef("g")
    assert kept.prior_shape == original.prior_shape is not None
    assert_same(kept.table, original.table, 1e-6)


def test_a_streamed_fit_is_saved(tmp_path):
    table().to_parquet(tmp_path / "rows.parquet")
    fit = sh.lmer("y ~ x + (1 | g)", tmp_path / "rows.parquet", weights="w")
    for rows in (False, True):
        found = reloaded(fit, tmp_path, rows).predict(new_rows(), interval="prediction")
        assert_same(found, fit.predict(new_rows(), interval="prediction"))


@pytest.mark.parametrize(
    "model",
    [
        lambda: sh.lmer("y ~ x + (1 | g)", table().query("t < 3"), residual="diag(t)"),
        lambda: sh.glmer("amount ~ (1 | g) + (1 | t)", table(), "gamma", quadrature=1),
    ],
)
def test_sums_that_would_give_single_responses_away_are_left_out(model, tmp_path):
    fit = model()
    loaded = reloaded(fit, tmp_path)
    stored = archive.read(tmp_path / "fit.zip")["result"]["without_rows"]["posterior"]
    assert not {"pairs", "effects", "by_level", "by_effect", "within"} & set(stored)
    for name in ("summary", "fixef", "varcomp", "ranef", "predict", "population", "r2"):
        assert_same(READINGS[name](loaded), READINGS[name](fit), 0)
    for reading in (READINGS["confidence"], lambda fit: fit.ranef("g").ranks()):
        with pytest.raises(sh.ShrinkageError, match=r"responses away.*rows=True"):
            reading(loaded)
