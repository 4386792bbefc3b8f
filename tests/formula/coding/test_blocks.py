"""us(), diag(), cs() and ar1() as terms."""

import re

import numpy as np
import pandas as pd
import pytest

from shrinkage import ShrinkageError
from shrinkage.formula import model_frame, parse


def coded(terms, times=(1, 2, 3)):
    times = pd.concat([pd.Series(times)] * 2, ignore_index=True)
    data = {"t": times, "id": np.repeat(["a", "b"], len(times) // 2), "x": np.arange(len(times))}
    return model_frame(parse(f"~ {terms}"), data).coding


@pytest.mark.parametrize(
    ("terms", "blocks", "patterns"),
    [  # the defaults of hom are those of lme4 2.0.6
        ("us(0 + factor(t) | id)", (3,), [None]),
        ("diag(0 + factor(t) | id)", (1, 1, 1), [None, None, None]),
        ("diag(0 + factor(t) | id, hom = TRUE)", (3,), [("diag", True, (0, 1, 2))]),
        ("homdiag(x | id)", (2,), [("diag", True, (0, 1))]),
        ("cs(0 + factor(t) | id)", (3,), [("cs", False, (0, 1, 2))]),
        ("cs(0 + factor(t) | id, hom = T)", (3,), [("cs", True, (0, 1, 2))]),
        ("homcs(0 + factor(t) | id)", (3,), [("cs", True, (0, 1, 2))]),
        ("cs(1 | id)", (1,), [None]),
        ("ar1(0 + factor(t) | id, hom = FALSE)", (3,), [("ar1", False, (0, 1, 2))]),
        ("hetar1(factor(t) - 1 | id)", (3,), [("ar1", False, (0, 1, 2))]),
        ("ar1(0 + t + x | id)", (2,), [("ar1", True, (0, 1))]),
        ("(1 | id) + ar1(0 + factor(t) | id)", (1, 3), [None, ("ar1", True, (0, 1, 2))]),
    ],
)
def test_blocks_and_patterns(terms, blocks, patterns):
    coding = coded(terms)
    (grouping,) = coding.groupings
    assert (grouping.blocks, list(grouping.patterns), coding.notes) == (blocks, patterns, ())


@pytest.mark.parametrize(
    ("times", "even"),
    [
        ([1, 2, 4], False),
        ([0.1, 0.2, 0.3], True),
        (["W1", "W2", "W4"], False),
        (pd.to_datetime(["2024-01-01", "2024-02-01", "2024-03-01"]), True),
        (pd.Categorical(["pre", "mid", "post"], ["pre", "mid", "post"]), True),
        (pd.Categorical(["pre", "mid", "post"], ["pre", "mid", "late", "post"]), False),
    ],
)
def test_levels_are_one_step_apart_as_in_lme4(times, even):
    coding = coded("ar1(0 + factor(t) | id)", times)
    assert coding.groupings[0].patterns[0].steps == (0, 1, 2)
    assert ['residual="car1(t | id)"' in note for note in coding.notes] == ([] if even else [True])


@pytest.mark.parametrize(
    ("times", "words"),
    [
        (["W1", "W2", "W10"], "'W10' comes before 'W2'"),
        (pd.Categorical(["W1", "W2", "W10"]), "'W10' comes before 'W2'"),
        (pd.Categorical([1, 2, 3], [2, 1, 3]), "2 comes before 1"),
        (["pre", "mid", "post"], "ordered categorical"),
    ],
)
def test_times_out_of_order_are_refused(times, words):
    with pytest.raises(ShrinkageError, match=words):
        coded("ar1(0 + t | id)", times)


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("ar1(factor(t) | id)", "Write ar1(0 + factor(t) | id), and add (1 | id)"),
        ("ar1(0 + t | id)", "Write ar1(0 + factor(t) | id)"),
        ("ar1(0 + factor(t):x | id)", "takes one factor"),
        ("cs(x || id)", "single bar"),
        ("diag(t)", "residual="),
        ("us(x | id, hom = TRUE)", "takes no option"),
        ("cs(x | id, hom = 2)", "hom = TRUE"),
        ("x:cs(x | id)", "a term of its own"),
        ("cs(x | id) + (x | id)", "in two random terms"),
        ("car1(t | id)", "residual="),
    ],
)
def test_refusals(terms, words):
    with pytest.raises(ShrinkageError, match=re.escape(words)):
        coded(terms)
