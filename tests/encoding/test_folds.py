"""What a row's encoding may depend on."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit, cross_validate
from sklearn.pipeline import make_pipeline

import shrinkage as sh

RNG = np.random.default_rng(0)
X = RNG.integers(0, 12, (240, 2))
Y = RNG.normal(size=12)[X].sum(1) + RNG.normal(size=240)
ROWS, GROUPS, DAYS = np.arange(240), RNG.integers(0, 15, 240), RNG.integers(0, 30, 240)


def moved(changed, cv=5, **by):
    """The rows whose encoding moves when the targets of some rows do."""
    before, after = (sh.Encoder(cv).fit_transform(X, y, **by) for y in (Y, Y + 5 * changed))
    return (before != after).any(1)


@pytest.mark.parametrize("cv", [3, KFold(3), list(KFold(3).split(X))], ids=["number", "splitter", "list"])
def test_a_row_does_not_see_its_own_target(cv):
    rows = moved(ROWS == 7, cv)
    assert not rows[7]
    assert rows.sum() == 160


@pytest.mark.parametrize("cv", [3, GroupKFold(3)], ids=str)
def test_a_row_does_not_see_its_group(cv):
    rows = moved(GROUPS == 4, cv, groups=GROUPS)
    assert not rows[GROUPS == 4].any()
    assert rows.mean() > 0.5


def test_the_groups_own_column_does_not_mislead_the_next_model():
    x, y = np.column_stack([X, GROUPS]), Y + GROUPS / 5
    model = make_pipeline(sh.Encoder(), LinearRegression()).fit(x, y, encoder__groups=GROUPS)
    assert np.ptp(model[0].transform(x)[:, 2]) == 0
    assert model.score(x, y) > 0.4


@pytest.mark.parametrize("day", [10, 24])
def test_a_row_sees_neither_its_own_time_nor_later_ones(day):
    rows = moved(day == DAYS, time=DAYS)
    assert not rows[day >= DAYS].any()
    assert rows[DAYS == 29].all()


def test_time_series_split_gives_the_first_rows_their_mean():
    assert not moved(ROWS >= 200, TimeSeriesSplit(5)).any()
    np.testing.assert_allclose(sh.Encoder(TimeSeriesSplit(5)).fit_transform(X, Y)[:40], Y[:40].mean())


def test_numbers_in_text_are_times_in_the_order_of_their_size():
    X, y, weeks = {"a": [0, 1] * 6}, np.arange(12.0), np.arange(8, 12).repeat(3)
    found = [sh.Encoder().fit_transform(pd.DataFrame(X), y, time=time) for time in (weeks, weeks.astype(str))]
    np.testing.assert_array_equal(*found)


def test_times_may_be_dates_or_their_text():
    dates, expected = pd.to_datetime(DAYS, unit="D"), sh.Encoder(2).fit_transform(X, Y, time=DAYS)
    text = dates.strftime("%Y-%m-%d")
    backwards = pd.Categorical(text, sorted(set(text), reverse=True))
    for time in (dates, dates.tz_localize("UTC"), dates.date, dates.to_period("D"), list(text), backwards):
        np.testing.assert_array_equal(sh.Encoder(2).fit_transform(X, Y, time=time), expected)


class Recorder(Ridge):
    def fit(self, x, y):
        self.seen = x
        return super().fit(x, y)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(("name", "values"), [("groups", GROUPS), ("time", DAYS)], ids=["groups", "time"])
def test_folds_reach_the_encoder_through_cross_validation(name, values, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        step = make_column_transformer((sh.Encoder(2), [0, 1])) if routing else sh.Encoder(2)
        params = {name if routing else f"encoder__{name}": values}
        found = cross_validate(
            make_pipeline(step, Recorder()), X, Y, cv=2, params=params, return_estimator=True
        )
    expected = sh.Encoder(2).fit_transform(X[120:], Y[120:], **{name: values[120:]})
    np.testing.assert_array_equal(found["estimator"][0][-1].seen, expected)


@pytest.mark.parametrize(
    ("cv", "by", "message"),
    [
        (1, {}, "cv must be a whole number"),
        (ShuffleSplit(3, random_state=0), {}, "test each row once"),
        ([(ROWS, ROWS)], {}, "none of them among its test rows"),
        ([], {}, "no splits"),
        (5, {"groups": GROUPS[:9]}, "one value for each of the 240 rows"),
        (5, {"groups": np.ones(240)}, "two different values"),
        (5, {"time": np.where(ROWS == 3, np.nan, DAYS)}, "missing in row 3"),
        (5, {"time": np.where(ROWS < 9, "03/04/2024", "04/03/2024")}, "day and month are clear"),
        (5, {"time": DAYS, "groups": GROUPS}, "groups cannot be given"),
    ],
)
def test_folds_that_could_leak_are_refused(cv, by, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        sh.Encoder(cv).fit_transform(X, Y, **by)
