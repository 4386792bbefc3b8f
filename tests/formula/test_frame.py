import re
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shrinkage import ShrinkageError
from shrinkage.core import memory
from shrinkage.formula import model_frame, parse

PLAIN = {
    "y": [1.0, 2.0, 4.0, 3.0, 7.0, 5.0],
    "x": [0.0, 1.0, 2.0, 3.0, 4.0, 5.0],
    "f": ["b", "a", "c", "a", "b", "c"],
    "g": ["v", "u", "v", "u", "t", "t"],
    "h": [1, 1, 1, 2, 2, 2],
}


def frame(text, weights=None, text_response=False, **columns):
    data = pd.DataFrame(PLAIN | columns, index=list("ABCDEF"))
    return model_frame(parse(text), data, weights, text_response)


def groupings(text):
    return [(g.name, g.columns, g.blocks) for g in frame(text).coding.groupings]


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pl.DataFrame,
        pa.table,
        lambda data: pd.DataFrame(data, index=[7] * 6),
        lambda data: pd.DataFrame(data, dtype=object),
        lambda data: pd.DataFrame(data).convert_dtypes(),
        lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_every_kind_of_table_leaves_out_the_same_rows(make):
    holes = {
        "x": [0.0, np.nan, 2.0, 3.0, 4.0, 5.0],
        "g": ["v", None, "v", None, "t", "t"],
        "w": [1, 0, 2, 1, 0, 3],
    }
    made = model_frame(parse("y ~ x + f + (1 | g)"), make(PLAIN | holes), "w")
    assert made.left_out == {"missing 'x'": 1, "missing 'g'": 1, "zero weight": 1}
    assert made.coding.columns == ("(Intercept)", "x", "fc")
    assert_array_equal(made.rows, [0, 2, 5])
    assert_array_equal(made.response, [1, 4, 5])
    assert_array_equal(made.weights, [1, 2, 3])
    assert_array_equal(made.design.x, [[1, 1, 1], [0, 2, 5], [0, 1, 1]])
    assert_array_equal(made.design.codes[0], [1, 1, 0])


def test_arrows_nan_is_a_missing_group():
    data = pa.table(PLAIN | {"g": [1.0, 1.0, np.nan, 2.0, 2.0, None]}).to_pandas(types_mapper=pd.ArrowDtype)
    assert model_frame(parse("y ~ (1 | g)"), data).left_out == {"missing 'g'": 2}


def test_constants_come_from_the_rows_kept():
    made = frame("y ~ 0 + scale(x) + offset(log(x))", y=[None, 1, 2, 3, None, None])
    assert list(made.index) == ["B", "C", "D"]
    assert_allclose(made.design.x, [[-1, 0, 1]])
    assert_allclose(made.design.offset, np.log([1, 2, 3]))


def test_arrays_are_contiguous_and_their_own():
    x, g = np.arange(1.0, 7.0), pd.Categorical(PLAIN["g"])
    made = model_frame(parse("y ~ 0 + x + offset(x) + (0 + x | g)"), {"y": x, "x": x, "g": g}, "x")
    for array in (made.response, made.weights, made.design.x, made.design.offset, made.design.z[0]):
        assert array.dtype == np.float64
        assert array.flags.c_contiguous
        assert array.flags.writeable
        assert not np.shares_memory(array, x)
    assert made.design.codes[0].dtype == np.int32


def test_responses():
    assert frame("~ x").response is None
    assert_array_equal(frame("cbind(h, y - h) ~ x").response, [PLAIN["h"], [0, 1, 3, 1, 5, 3]])
    assert_allclose(frame("log(y / h) ~ x").response, np.log([1, 2, 4, 1.5, 3.5, 2.5]))
    assert_array_equal(frame("(f == 'a') ~ x").response, [0, 1, 0, 1, 0, 0])
    assert_array_equal(frame("y ~ x", text_response=True, y=list("YNNYYN")).response, [1, 0, 0, 1, 1, 0])
    assert_array_equal(frame("y ~ x", text_response=True, y=list("055005")).response, [0, 5, 5, 0, 0, 5])
    assert_array_equal(frame("factor(h) ~ x", text_response=True).response, [0, 0, 0, 1, 1, 1])
    with pytest.raises(ShrinkageError, match="two labels"):
        frame("f ~ x", text_response=True)


def test_offsets_add():
    assert_array_equal(frame("y ~ offset(x) + offset(2 * h)").design.offset, [2, 3, 4, 7, 8, 9])


def test_a_categorical_keeps_its_order_and_loses_unused_levels():
    f = pd.Categorical(PLAIN["f"], ["z", "c", "a", "b"], ordered=True)
    made = frame("y ~ f + (1 | f)", f=f)
    assert made.coding.columns == ("(Intercept)", "fa", "fb")
    assert list(made.coding.groupings[0].levels) == ["c", "a", "b"]
    assert_array_equal(made.design.codes[0], [2, 1, 0, 1, 2, 0])


@pytest.mark.parametrize(
    "x", [[Decimal(i) for i in range(6)], [0, 1.0, Decimal(2), 3, 4, 5], [0, 1.0, "2", 3, 4, 5]]
)
def test_python_numbers_are_numeric(x):
    assert_array_equal(frame("y ~ 0 + x", x=x).design.x, [PLAIN["x"]])


@pytest.mark.parametrize(
    ("labels", "levels"),
    [
        ([10, "b", 2, "a", 2, 10], [2, 10, "a", "b"]),
        ([date(2024, 1, 2), date(2023, 5, 6)] * 3, [date(2023, 5, 6), date(2024, 1, 2)]),
        ([2**62 + 1, 2**62] * 3, [2**62, 2**62 + 1]),
        ([(2, "a"), (1, "b")] * 3, [(1, "b"), (2, "a")]),
    ],
)
def test_group_levels_are_the_users_labels_sorted(labels, levels):
    made = frame("y ~ (1 | g)", g=labels)
    assert list(made.coding.groupings[0].levels) == levels
    assert [levels[code] for code in made.design.codes[0]] == labels


def test_random_terms_merge():
    one = "(Intercept)"
    assert groupings("y ~ (x | g) + (1 | h)") == [("g", (one, "x"), (2,)), ("h", (one,), (1,))]
    assert groupings("y ~ (1 | g) + (0 + x | g) + (1 | g)") == [("g", (one, "x"), (1, 1))]
    assert groupings("y ~ (x | g) + (1 + x | g)") == [("g", (one, "x"), (2,))]
    assert groupings("y ~ (f || g)") == [("g", (one, "fb", "fc"), (1, 1, 1))]
    assert groupings("y ~ (1 | g:h) + (0 + x | h:g)") == [("g:h", (one, "x"), (1, 1))]
    assert groupings("y ~ (1 | factor(h)) + (0 + x | h)") == [("factor(h)", (one, "x"), (1, 1))]
    assert groupings("y ~ (0 + x:h | g) + (0 + h:x | g)") == [("g", ("x:h",), (1,))]
    assert [name for name, *_ in groupings("y ~ (1 | h/g/f)")] == ["h", "g:h", "f:g:h"]
    assert_array_equal(frame("y ~ (1 | g) + (x || g)").design.z[0], [[1] * 6, PLAIN["x"]])


def test_interaction_groups_do_not_collide():
    made = frame("y ~ (1 | a:b)", a=[1, 11, 1, 11, 1, 1], b=[11, 1, 11, 1, 1, 1])
    assert list(made.coding.groupings[0].levels) == [(1, 1), (1, 11), (11, 1)]
    assert_array_equal(made.design.codes[0], [1, 2, 1, 2, 0, 0])


def test_interaction_groups_do_not_overflow():
    data = dict.fromkeys("abcdefghij", np.arange(256))
    made = model_frame(parse(f"~ (1 | {':'.join(data)})"), data)
    assert_array_equal(made.design.codes[0], np.arange(256))
    assert_array_equal(made.coding.apply(data)[0].codes[0], np.arange(256))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("y ~ xx", {}, "Did you mean 'x'"),
        ("f ~ x", {}, "'f' must hold numbers"),
        ("y ~ x", {"x": [1, 2, np.inf, 4, 5, 6]}, "infinite in row 'C'"),
        ("y ~ log(x)", {}, "'log(x)' is infinite or undefined in row 'A'"),
        ("y ~ poly(1 / x, 2)", {}, "undefined in row 'A'"),
        ("y ~ (1 | I(sqrt(x - 1)))", {}, "undefined in row 'A'"),
        ("y ~ x:h", {"x": [1e200] * 6, "h": [1e200] * 6}, "too large"),
        ("y ~ x", {"weights": "w", "w": [1, 1, -1, 1, 1, 1]}, "negative in row 'C'"),
        ("y ~ x", {"weights": np.ones(6)}, "a column's name"),
        ("y ~ x", {"x": ["1", "2.5", "n/a", "4", "5", "6"]}, "'n/a' in row 'C'"),
        ("y ~ x", {"x": [1, 2.5, "?", 4, 5, 6]}, "'?' in row 'C'"),
        ("y ~ x", {"x": pd.date_range("2024-01-01", periods=6)}, "days since"),
        ("y ~ x", {"x": [date(2024, 1, day) for day in range(1, 7)]}, "days since"),
        ("y ~ f", {"f": ["a"] * 6}, "factor 'f' has only one level"),
        ("y ~ (1 | h)", {"y": [1, 2, 3, None, None, None]}, "grouping factor 'h' has only one level"),
        ("y ~ x", {"x": [None] * 6}, "6 rows with missing 'x'"),
        ("y ~ (1 | g)", {"g": [[1]] * 6}, "holds lists"),
        ("y ~ (1 | g) + (1 + x | g)", {}, "(1 | g) + (0 + x | g)"),
        ("y ~ poly(h, 2)", {}, "3 distinct values"),
        ("y ~ scale(x)", {"x": [0.1] * 6}, "spread of 0"),
        ("y ~ bs(x, knots=9)", {}, "strictly between 0 and 5"),
        ("y ~ log(poly(x, 2))", {}, "several values"),
        ("y ~ I(x * pi)", {"pi": [1] * 6}, "also a column"),
    ],
)
def test_refusals(text, options, message):
    with pytest.raises(ShrinkageError, match=re.escape(message)):
        frame(text, **options)


def test_factor_accepts_numbers_with_a_word():
    assert len(frame("y ~ factor(x)", x=["1", "2", "3", "4", "5", "6+"]).coding.columns) == 6


def test_an_id_as_a_fixed_factor_is_refused():
    with pytest.raises(ShrinkageError, match=r"5,000 columns: 'factor\(id\)' makes 99,999"):
        model_frame(parse("~ factor(id)"), {"id": np.arange(100_000)})


def test_a_design_past_memory_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 10**9)
    with pytest.raises(ShrinkageError, match=r"3\.2 GB"):
        model_frame(parse("~ factor(id)"), {"id": np.arange(100_000) % 4000}, contrasts="helmert")
