"""`Estimates` come back from a file as they were, take further rows, and refuse what the file lacks."""

import pickle
import zipfile
from functools import cache

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal
from storage.estimates_cases import ASKED, CASES, LATER, ROWS, UPDATABLE
from storage.sampling import SAMPLES

import shrinkage as sh
from shrinkage.empirical_bayes.recipes import FitRecipe
from shrinkage.storage import archive
from shrinkage.storage.estimates.documents import ESTIMATES_TYPES


def sample(name):
    return SAMPLES / f"estimates-{name.replace('_', '-')}.shrinkage"


@cache
def fitted(name):
    return CASES[name](ROWS)


@pytest.fixture
def reloaded(tmp_path):
    def through_file(result):
        sh.save(result, tmp_path / "result")
        return sh.load(tmp_path / "result")

    return through_file


@pytest.mark.parametrize("name", CASES)
def test_a_result_comes_back_exactly_with_no_refit(name, reloaded, monkeypatch):
    monkeypatch.delattr(FitRecipe, "_fit")
    result = fitted(name)
    loaded = reloaded(reloaded(result))
    assert_frame_equal(loaded.table, result.table, check_exact=True)
    assert_series_equal(loaded.predict(ASKED), result.predict(ASKED), check_exact=True)
    assert type(loaded.prior) is type(result.prior)
    assert (repr(loaded), repr(loaded.prior)) == (repr(result), repr(result.prior))


@pytest.mark.parametrize("name", UPDATABLE)
def test_a_sample_updated_is_a_fit_to_all_the_rows(name):
    updated = sh.load(sample(name)).update(LATER.reset_index(drop=True))
    whole = UPDATABLE[name](pd.concat([ROWS, LATER], ignore_index=True))
    assert_series_equal(updated.estimate, whole.estimate, rtol=1e-5, atol=1e-7, check_index_type=False)


@pytest.mark.parametrize("name", ["rates_given", "means_dates", "means_within", "james_stein", "splits"])
def test_the_posterior_comes_back(name, reloaded):
    result = fitted(name)
    loaded = pickle.loads(pickle.dumps(reloaded(result)))
    assert_frame_equal(loaded.ranks("low", 0.5, 1, top=2), result.ranks("low", 0.5, 1, top=2))
    assert_series_equal(loaded.prob_above(0.3), result.prob_above(0.3))
    if name in UPDATABLE:
        assert_frame_equal(loaded.score(LATER, True).table, result.score(LATER, True).table)


def test_groups_come_back_with_their_posterior(reloaded):
    result = fitted("means_within")
    loaded = reloaded(result)
    assert_frame_equal(loaded.groups.table, result.groups.table, check_exact=True)
    assert_series_equal(loaded.groups.compare(0, 1), result.groups.compare(0, 1))
    assert_frame_equal(reloaded(loaded.groups).ranks(), result.groups.ranks())


@pytest.mark.parametrize("name", ["trial", "ranef"])
def test_normal_errors_come_back(name, reloaded):
    result = fitted(name)
    loaded = reloaded(result)
    assert_series_equal(loaded.prob_above(0.3), result.prob_above(0.3), check_exact=True)
    for a, b in [("u01", "u00"), ("u03", "u11"), ("u09", "u04")]:
        assert_series_equal(loaded.compare(a, b, 0.8), result.compare(a, b, 0.8), rtol=1e-10)


def test_what_was_not_saved_is_refused(reloaded):
    result = fitted("consistency")
    loaded = reloaded(result)
    assert_frame_equal(loaded.ranks(), result.ranks(), check_exact=True)
    for call in (
        lambda: loaded.ranks(top=3),
        lambda: loaded.compare("u01", "u02"),
        lambda: loaded.prob_above(1),
    ):
        with pytest.raises(sh.ShrinkageError, match="not saved"):
            call()
    with pytest.raises(sh.ShrinkageError, match="outliers needs the fit"):
        reloaded(fitted("trial")).outliers()
    assert not hasattr(loaded, "update")


def test_a_refit_that_differs_from_the_file_is_reported(tmp_path):
    document = archive.read(sample("rates_given"))
    document["result"]["table"]["estimate"] += 0.01
    archive.write(tmp_path / "older", document)
    loaded = sh.load(tmp_path / "older")
    with pytest.warns(UserWarning, match="estimates these units differently"):
        loaded.prob_above(0.3)
    assert_frame_equal(loaded.table, document["result"]["table"])


@pytest.mark.parametrize("name", ["means", "means_dates", "means_within", "splits", "consistency", "ranef"])
def test_no_row_is_in_the_file(name):
    with zipfile.ZipFile(sample(name)) as file:
        content = b"".join(map(file.read, file.namelist()))
    assert not any(y.tobytes() in content or repr(float(y)).encode() in content for y in ROWS["y"].to_numpy())


def test_every_kind_of_estimates_is_listed():
    def family(kind):
        return {kind}.union(*map(family, kind.__subclasses__()))

    ours = {kind for kind in family(sh.Estimates) if kind.__module__.startswith("shrinkage.")}
    assert ours == set(ESTIMATES_TYPES)
