"""Whatever the text, the outcome is a sound design or a ShrinkageError."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shrinkage import ShrinkageError
from shrinkage.formula import condition, model_frame, parse

DATA = pd.DataFrame(
    {
        "y": [1.0, 2, 4, 3, 7, 5, 6, 8],
        "x": [0.5, 1, 2, np.nan, 4, 5, 9, -3],
        "k": [0, 1, 2, 3] * 2,
        "f": list("abcabcab"),
        "b": [True, False] * 4,
        "m": [1, "a", 2.5, None] * 2,
        "o": pd.Categorical(list("uuvvwwuu"), list("wvuz"), ordered=True),
        "d": pd.date_range("2024-01-01", periods=8, tz="UTC"),
        "t": pd.to_timedelta(range(8), "h"),
    }
)
CONSTANTS = [
    "0",
    "1",
    "2",
    "4",
    "0.5",
    "1e308",
    "1e999",
    "9" * 19,
    "TRUE",
    "F",
    "pi",
    "'a'",
    "'2024-01-02'",
    "''",
]
OPERATORS = ["+", "-", "*", "/", ":", "^", "|", "||", "&", "==", "<", "!=", "%in%", "in", "not in"]
FUNCTIONS = ["", "c", "I", "log", "exp", "factor", "offset", "scale", "poly", "bs", "cbind", "-", "!"]
OPTIONS = ["", "", "df=", "knots=", "raw=", "center=", "scale=", "degree=", "Boundary.knots="]

pick = st.sampled_from
expressions = st.recursive(
    pick(list(DATA)) | pick(CONSTANTS),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, pick(OPERATORS), inner),
        st.builds("{}({})".format, pick(FUNCTIONS), inner),
        st.builds("{}({}, {}{})".format, pick(FUNCTIONS), inner, pick(OPTIONS), inner),
    ),
    max_leaves=6,
)
soups = st.lists(pick([*DATA, *CONSTANTS, *OPERATORS, *FUNCTIONS, *"()[],~`'\"=. \\"]), max_size=12).map(
    "".join
)


def check(text):
    with suppress(ShrinkageError):
        assert len(condition(text, DATA)) == len(DATA)
    for template in ("{}", "y ~ {}", "y ~ I({})", "{} ~ x", "y ~ ({} | f)", "y ~ (1 | {})"):
        try:
            frame = model_frame(parse(template.format(text)), DATA, text_response=True)
        except ShrinkageError:
            continue
        design = frame.design
        assert design.x.shape == (len(frame.coding.columns), len(frame.rows))
        assert all(np.isfinite(matrix).all() for matrix in (design.x, *design.z))
        again, _ = frame.coding.apply(DATA.iloc[frame.rows])
        np.testing.assert_equal((again.x, again.z, again.codes), (design.x, design.z, design.codes))


@settings(derandomize=True, deadline=None, max_examples=400)
@given(expressions)
def test_well_formed_text(text):
    check(text)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(soups | st.text(max_size=20))
def test_any_text(text):
    check(text)


@pytest.mark.parametrize(("wrapper", "depth"), [("factor({})", 38), ("c({})", 38), ("(0 <= {} <= 1)", 19)])
def test_nesting_does_not_double_the_work_at_each_level(wrapper, depth):
    text = "1" if wrapper == "c({})" else "k"
    for _ in range(depth):
        text = wrapper.format(text)
    check(text)
