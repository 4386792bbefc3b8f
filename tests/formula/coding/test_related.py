"""Groupings whose levels a relationship gives."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from shrinkage import ShrinkageError
from shrinkage.formula import model_frame, parse

DATA = pd.DataFrame({"y": [1, 2, 3, np.nan], "line": [308, 7, 308, 99], "mate": [7, np.nan, 12, 99]})
LEVELS = pd.Index(["7", "500", "308", "12"])


def test_the_levels_are_those_given():
    formula = parse("y ~ (1 | line) + (1 | mm(line, mate)) + (1 | y)")
    frame = model_frame(formula, DATA, levels={"line": LEVELS, "mm(line, mate)": LEVELS})
    assert [one.related for one in frame.coding.groupings] == [True, True, False]
    assert all(one.levels.equals(LEVELS) for one in frame.coding.groupings[:2])
    assert_array_equal(frame.design.codes[0], [2, 0, 2])
    assert_array_equal(frame.design.codes[1], [[2, 0, 2], [0, 0, 3]])
    assert_array_equal(frame.coding.group_codes({"line": [500, None]}, 0), [1, -1])


@pytest.mark.parametrize("name", ["line", "mm(mate, line)"])
def test_a_label_outside_them_is_refused(name):
    formula, words = parse(f"y ~ (1 | {name})"), r"99(\.0)?, in row 3, is not in the relationship given for"
    with pytest.raises(ShrinkageError, match=words):
        model_frame(formula, DATA.fillna({"y": 4}), levels={name: LEVELS})
    coding = model_frame(formula, DATA, levels={name: LEVELS}).coding
    with pytest.raises(ShrinkageError, match=words):
        coding.apply(DATA)


@pytest.mark.parametrize(
    ("term", "levels", "words"),
    [
        ("(1 | line)", {"animal": LEVELS}, "Choose from 'line'"),
        ("line", {"line": LEVELS}, "no random term"),
        ("(1 | line:mate)", {"line:mate": LEVELS}, "Make a column"),
        ("(1 | line)", {"line": pd.Index([7, 308, 7])}, "7 more than once"),
        ("(1 | line)", {"line": pd.Index([7, 308, None])}, "one label for each level"),
    ],
)
def test_refusals(term, levels, words):
    with pytest.raises(ShrinkageError, match=words):
        model_frame(parse(f"y ~ {term}"), DATA, levels=levels)
