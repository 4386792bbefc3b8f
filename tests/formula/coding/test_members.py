"""mm(): several members in a row."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shrinkage import ShrinkageError
from shrinkage.formula import model_frame, parse

DATA = pd.DataFrame(
    {
        "y": [1.0, 2, 3, 4, 5],
        "x": [5.0, 6, 7, 8, 9],
        "a": ["p", "q", "r", None, "p"],
        "b": ["q", " ", "s", None, "r"],
        "w": [0.5, np.nan, 0.25, np.nan, np.nan],
    }
)


def incidence(design, count):
    """The dense matrix, (rows, levels), that the first grouping's codes and shares stand for."""
    return (np.eye(count)[design.codes[0]] * design.shares[0][..., None]).sum(axis=0)


def test_a_row_sums_its_members_and_keeps_its_empty_places():
    frame = model_frame(parse("y ~ (1 + x | mm(a, b)) + (1 | x)"), DATA)
    grouping, design = frame.coding.groupings[0], frame.design
    assert (grouping.name, grouping.factors, grouping.members) == ("mm(a, b)", ("a", "b"), 2)
    assert (list(grouping.levels), grouping.blocks, frame.left_out) == (list("pqrs"), (2,), {})
    assert design.codes[0].dtype == np.int32
    assert_array_equal(design.codes[0], [[0, 1, 2, 0, 0], [1, 0, 3, 0, 2]])
    assert_array_equal(design.shares[0], [[1, 1, 1, 0, 1], [1, 0, 1, 0, 1]])
    assert (design.shares[1], frame.coding.groupings[1].members) == (None, 0)
    part = design.take(np.array([4, 1]))
    assert_array_equal(incidence(part, 4), [[1, 0, 1, 0], [0, 1, 0, 0]])


@pytest.mark.parametrize("listed", ["c", "cbind"])
def test_only_a_present_member_needs_its_weight(listed):
    formula = parse(f"y ~ (1 | mm(a, b, weights = {listed}(-1, 2 * w)))")
    assert (formula.label_columns, formula.number_columns) == (("a", "b"), ("w",))
    frame = model_frame(formula, DATA)
    assert (frame.left_out, list(frame.rows)) == ({"missing 'w'": 1}, [0, 1, 2, 3])
    assert_array_equal(frame.design.shares[0], [[-1, -1, -1, 0], [1, 0, 0.5, 0]])
    assert list(frame.coding.apply(DATA)[1]) == [True, True, True, True, False]


def test_an_undefined_weight_is_refused_only_where_its_member_is_present():
    formula = parse("y ~ (1 | mm(a, b, weights = c(1 / n, 1 / n)))")
    assert model_frame(formula, DATA.assign(n=[2, 1, 2, 0, 2])).design.shares[0].sum() == 4
    with pytest.raises(ShrinkageError, match="'1/n' is infinite or undefined in row 1"):
        model_frame(formula, DATA.assign(n=[2, 0, 2, 0, 2]))


TYPES = {
    "floats": lambda ids: ids,
    "nullable": lambda ids: ids.astype("Int64"),
    "categorical": lambda ids: ids.astype("Int64").astype("category"),
    "text": lambda ids: ids.map(lambda one: "" if np.isnan(one) else str(int(one))),
}


@pytest.mark.parametrize("seed", range(20))
def test_columns_of_any_types_give_the_incidence_matrix(seed):
    rng = np.random.default_rng(seed)
    ids = np.where(rng.random((3, 12)) < 0.3, np.nan, rng.integers(5, 15, (3, 12)))
    weights = rng.normal(size=(3, 12))
    data = {f"m{k}": TYPES[rng.choice(list(TYPES))](pd.Series(ids[k])) for k in range(3)}
    data |= {f"w{k}": weights[k] for k in range(3)}
    frame = model_frame(parse("~ (1 | mm(m0, m1, m2, weights = c(w0, w1, w2)))"), data)
    levels = np.array([int(level) for level in frame.coding.groupings[0].levels])
    assert_array_equal(np.sort(levels), np.unique(ids[~np.isnan(ids)]))
    expected = ((ids[..., None] == levels) * weights[..., None]).sum(axis=0)
    assert_allclose(incidence(frame.design, len(levels)), expected)


def test_levels_keep_their_type_and_a_shared_order():
    def levels(a, b):
        return model_frame(parse("~ (1 | mm(a, b))"), {"a": a, "b": b}).coding.groupings[0].levels

    pd.testing.assert_index_equal(levels([10, 2], [np.nan, 3.0]), pd.Index([2, 3, 10], name="mm(a, b)"))
    assert list(levels(["u", "v"], [np.nan, np.nan])) == ["u", "v"]
    assert list(levels(*(pd.Categorical(list(own), list("zyxw")) for own in ("xz", "wz")))) == list("zxw")
    with pytest.raises(ShrinkageError, match="too few digits"):
        levels(np.array([2**60, 2**60 + 1]), np.array([np.nan, 2.0**60]))
    assert list(levels([1, 2, 2], ["01", "u", 2])) == ["01", "2", "u"]
    with pytest.raises(ShrinkageError, match="one type"):
        levels(["u", "v"], [0.1 + 0.2, 1.5])
    with pytest.raises(ShrinkageError, match="is empty"):
        levels(["", None], [np.nan, np.nan])


def test_new_data():
    coding = model_frame(parse("y ~ (1 | mm(a, b, weights = c(1, -1)))"), DATA).coding
    new = {"a": ["s", "new", None], "b": ["new", "", "q"]}
    design = coding.apply(new)[0]
    assert_array_equal(design.codes[0], [[3, -1, 0], [-1, 0, 1]])
    assert_array_equal(design.shares[0], [[1, 1, 0], [-1, 0, -1]])
    assert_array_equal(coding.own_groups(new, 0), [[2, 0, 0], [0, 0, 1]])
    assert_array_equal(coding.apply(new, unseen=[0])[0].codes[0], [[-1, -1, 0], [-1, 0, -1]])
    assert_array_equal(coding.apply({"x": [1]}, unseen=[0])[0].shares[0], [[1], [-1]])
    with pytest.raises(ShrinkageError, match="no column 'b'"):
        coding.apply({"a": ["p"]})


def test_terms_merge_by_their_members_and_weights():
    formula = parse(
        "y ~ (1 | mm(a, b)) + (0 + x | mm(b, a, weights = c(1, 1))) + (1 | mm(a, b, weights = c(1, -1)))"
    )
    found = [(one.name, one.blocks) for one in model_frame(formula, DATA).coding.groupings]
    assert found == [("mm(a, b)", (1, 1)), ("mm(a, b, weights = c(1, -1))", (1,))]


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("(1 | a + b)", "(1 | mm(a, b)). For separate factors, write (1 | a) + (1 | b)"),
        ("(1 | a:b + x)", "Write (1 | a:b) + (1 | x)"),
        ("(1 | x:mm(a, b))", "cannot be crossed or nested"),
        ("(1 | mm(a, b)/x)", "cannot be crossed or nested"),
        ("(1 | mm(a, a))", "'a' twice"),
        ("(1 | mm(a, -b))", "weights = c(1, -1)"),
        ("(1 | mm(a, b, weights = w))", "2 in all"),
        ("(1 | mm(a, b, scale = TRUE))", "not rescaled"),
        ("(1 | mm(a, b, weights = c(1, 'w')))", "where a number is needed"),
        ("mm(a, b)", "straight after a bar"),
    ],
)
def test_refusals(term, words):
    with pytest.raises(ShrinkageError, match=re.escape(words)):
        model_frame(parse(f"y ~ {term}"), DATA)
