import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shrinkage as sh
from shrinkage.designs import efficiency


@pytest.mark.parametrize(("t", "k", "expected"), [(7, 3, 7 / 9), (10, 4, 5 / 6), (21, 7, 0.9)])
def test_bibd(t, k, expected):
    book = sh.designs.bibd(t, k)
    assert book.attrs["efficiency"] == pytest.approx(expected)
    assert efficiency(book) == pytest.approx(expected)
    assert efficiency(pd.crosstab(book["treatment"], book["block"]).to_numpy()) == pytest.approx(expected)


def test_complete_and_disconnected_layouts():
    assert efficiency(sh.designs.rcbd(5, 3)) == pytest.approx(1)
    assert efficiency([[1, 0], [1, 0], [0, 1], [0, 1]]) == 0


def test_a_simple_lattice_with_reused_block_labels():
    square = np.arange(25).reshape(5, 5)
    plots = {
        "gen": [*square.flat, *square.T.flat],
        "block": np.arange(50) // 5 % 5,
        "rep": np.arange(50) // 25,
    }
    assert efficiency(plots, "gen", replicate="rep") == pytest.approx((5 + 1) / (5 + 3))
    with pytest.raises(sh.ShrinkageError, match="replicate='rep'"):
        efficiency(plots, "gen")


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(2, 9), st.integers(1, 9), st.integers(0, 1000))
def test_agrees_with_the_information_matrix(t, b, seed):
    n = np.random.default_rng(seed).integers(3, size=(t, b))
    n[0] = n[:, 0] = 1
    r = n.sum(axis=1)
    information = np.diag(r) - n / n.sum(axis=0) @ n.T
    factors = np.linalg.eigvalsh(information / np.sqrt(np.outer(r, r)))[1:]
    assert efficiency(n) == pytest.approx(1 / np.mean(1 / factors))


@pytest.mark.parametrize(
    "matrix",
    [
        [],
        [1, 2],
        [[1, 1]],
        [[1, -1], [1, 1]],
        [[1, 1], [0, 0]],
        [["a"], ["b"]],
        [[0.5], [1]],
        [[np.nan], [1]],
    ],
)
def test_a_bad_matrix_is_refused(matrix):
    with pytest.raises(sh.ShrinkageError, match="incidence matrix"):
        efficiency(matrix)
