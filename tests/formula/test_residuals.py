"""residual=: its grammar, and each row's subject and place."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shrinkage import ShrinkageError
from shrinkage.formula import model_frame, parse, parse_residual

DATA = pd.DataFrame(
    {"t": [4, 1, 2, 1, 4, np.nan], "id": list("aaabbb"), "site": list("uuvvvv"), "col": [1, 1, 1, 2, 2, 2]}
)


def framed(text, data=DATA):
    return model_frame(parse("~ 1"), data, residual=parse_residual(text))


def dates(*texts, zone=None):
    return pd.to_datetime(list(texts)).tz_localize(zone)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("diag(site)", ("diag", False, ("site",), "")),
        ("diag(site:id)", ("diag", False, ("site:id",), "")),
        ("ar1(t | id)", ("ar1", True, ("t",), "id")),
        ("ar1h(t | site:id)", ("ar1", False, ("t",), "site:id")),
        ("car1(t | site/id, hom = FALSE)", ("car1", False, ("t",), "id:site")),
        ("cs(1 | id)", ("cs", True, (), "id")),
        ("csh(t | id)", ("cs", False, ("t",), "id")),
        ("us(0 + t | id)", ("us", False, ("t",), "id")),
        ("~ ar1(t):ar1(col)", ("field", True, ("t", "col"), "")),
        ("ar1(t):ar1(col) | site", ("field", True, ("t", "col"), "site")),
        ("ar1(t | site):ar1(col | site)", ("field", True, ("t", "col"), "site")),
    ],
)
def test_spellings(text, expected):
    rows = framed(text).residual
    assert (rows.kind, rows.homogeneous, rows.names, rows.subject_name) == expected
    assert rows.times.shape == (len(rows.names), len(rows.subjects))


def test_rows_are_placed_in_their_own_order():
    parsed, frame = parse_residual("ar1(t | id)"), framed("ar1(t | id)")
    assert (parsed.text, parsed.columns, parsed.label_columns) == ("ar1(t | id)", ("t", "id"), ("id",))
    assert frame.left_out == {"missing 't'": 1}
    rows = frame.residual
    assert (list(rows.levels), list(rows.subject_levels)) == ([1, 2, 4], ["a", "b"])
    np.testing.assert_equal(
        (rows.times, rows.visits, rows.subjects), ([[4, 1, 2, 1, 4]], [2, 0, 1, 0, 2], [0, 0, 0, 1, 1])
    )
    part = rows.take(np.array([3, 0]))
    np.testing.assert_equal((part.times, part.visits, part.subjects), ([[1, 4]], [0, 2], [1, 0]))


@pytest.mark.parametrize(
    ("times", "steps", "distances"),
    [
        ([2, 4, 10], [2, 6], [2, 6]),
        (["2", "4", "10"], [2, 6], [2, 6]),
        (["W2", "W4", "W10"], [1, 3], [2, 6]),
        (["2024-09", "2024-10", "2024-12"], [1, 2], [1, 2]),
        (["Y", "Z", "AA"], [1, 1], [1, 1]),
        (["a", "b", "d"], [1, 2], [1, 2]),
        (["post", "pre"], [1], [1]),
        (["2024-01-01", "2024-01-08", "2024-01-29"], [1, 3], [7, 21]),
        (dates("2024-01-01", "2024-01-03", "2024-01-06"), [2, 3], [2, 3]),
        (dates("2024-01-31", "2024-02-29", "2024-04-30"), [1, 2], [29, 61]),
        (dates("2023-06-01", "2024-06-01", "2026-06-01"), [1, 2], [366, 730]),
        (dates("2024-03-30", "2024-03-31", "2024-04-01", zone="Europe/London"), [1, 1], [1, 1]),
        (dates("2024-01-01 06:00", "2024-01-01 12:00", "2024-01-02 00:00"), [1, 2], [0.25, 0.5]),
        (pd.PeriodIndex(["2023Q4", "2024Q1", "2024Q3"], freq="Q"), [1, 2], [92, 182]),
        (pd.to_timedelta([0, 12, 36], "h"), [1, 2], [0.5, 1]),
        (pd.Categorical(["pre", "mid", "post"], ["pre", "mid", "late", "post"]), [1, 2], [1, 2]),
        (pd.Categorical([1, 2, 8], ordered=True), [1, 1], [1, 6]),
        (pd.Categorical(["R1", "R2", "R10"]), [1, 8], [1, 8]),
        (pd.Categorical(["R1", "R2", "R3"], ["R2", "R1", "R3"]), [1, 1], [1, 1]),
    ],
)
def test_the_gaps_between_times(times, steps, distances):
    for kind, gaps in [("ar1", steps), ("car1", distances)]:
        frame = framed(f"{kind}(t)", {"t": times})
        assert_allclose(np.diff(frame.residual.times[0]), gaps)
        assert_array_equal(frame.residual.visits, range(len(times)))
        last = pickle.loads(pickle.dumps(frame.residual_coding)).apply({"t": times[-1:]})
        assert last.times[0, 0] == frame.residual.times[0, -1]


def test_factor_closes_the_gaps():
    assert_array_equal(framed("ar1(factor(t) | id)").residual.times, [[2, 0, 1, 0, 2]])


def test_visits_need_no_order_but_follow_one():
    def levels(visits):
        return list(framed("us(v | id)", {"v": visits, "id": [1, 1, 1]}).residual.levels)

    assert levels(["W10", "W2", "W1"]) == ["W1", "W2", "W10"]
    assert levels(["pre", "mid", "post"]) == ["mid", "post", "pre"]


@pytest.mark.parametrize(
    ("times", "words"),
    [
        ([1, 2.5, 3], "2.5 in row 1. Number the steps, or for a series use car1()"),
        ([1, np.inf, 3], "infinite in row 1"),
        (["1", "2", "n/a"], "numbers but for 'n/a' in row 2"),
        (["pre", "mid", "post"], "ordered categorical"),
        (pd.Categorical(["pre", "mid", "post"]), "ordered categorical"),
        (["L", "M", "H"], "ordered categorical"),
        (["I", "II", "III"], "ordered categorical"),
        (["W1", "W01", "W2"], "ordered categorical"),
        (["T0.25", "T0.5", "T0.75"], "ordered categorical"),
        (["day 3", "week 1", "week 2"], "ordered categorical"),
        (dates("2024-01-01 09:00:01", "2024-01-02 09:10:00", "2024-01-03 08:55:30"), "no common step"),
    ],
)
def test_times_without_steps_are_refused(times, words):
    with pytest.raises(ShrinkageError, match=re.escape(words)):
        framed("ar1(t)", {"t": times})


def test_new_data():
    coding = framed("ar1(t | id)").residual_coding
    new = {"t": ["4", "7", None], "id": ["b", "c", "a"]}
    rows = coding.apply(new)
    np.testing.assert_equal(
        (rows.times, rows.visits, rows.subjects), ([[4, 7, np.nan]], [2, -1, -1], [1, -1, 0])
    )
    assert_array_equal(coding.visit_codes({"t": [2, 3]}), [1, -1])
    assert_array_equal(framed("diag(site:id)").residual_coding.visit_codes(DATA[::-1]), [2, 2, 2, 1, 0, 0])
    assert_array_equal(coding.apply({"t": [1, 1], "id": ["z", "y"]}, own_subjects=True).subjects, [1, 0])
    with pytest.raises(ShrinkageError, match="'t' is missing in row 2"):
        coding.apply(new, own_subjects=True)
    with pytest.raises(ShrinkageError, match="more than once"):
        coding.apply({"t": [1, 1], "id": ["z", "z"]}, own_subjects=True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("us(col | id)", "col 1 of id 'a' more than once, in rows 0, 1, 2"),
        ("car1(t)", "car1(t | id)"),
        ("ar1(col):ar1(id)", "write ar1(col):ar1(id) | site"),
        ("toep(t | id)", "is not a residual covariance"),
        ("diag(t | id)", "Write diag(site)"),
        ("us(t)", "needs the subject"),
        ("ar1(1 | id)", "needs one column"),
        ("csh(1 | id)", "needs one column"),
        ("ar1(t | t)", "both sides"),
        ("ar1(t):ar1(t)", "two directions"),
        ("ar1(t):cs(col)", "only product"),
        ("ar1(t | id):ar1(col | site)", "different groups"),
        ("ar1(t | mm(id, site))", "one group"),
        ("us(t | id, hom = TRUE)", "takes no option"),
        ("ar1(week | id)", "no column 'week'"),
        ("", "empty"),
        (None, "residual is text"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(ShrinkageError, match=re.escape(words)):
        framed(text)
