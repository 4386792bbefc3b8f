"""The quick ways to sum, pair and invert, against NumPy's plain ones."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from shrinkage.engine.model.cholesky import times_triangular, whiten
from shrinkage.engine.model.levels import SAMPLED_ROWS, level_pairs, level_sums, partners


@settings(max_examples=40)
@given(st.integers(1, 60), st.sampled_from([1, 3, 50, 100_000]), st.sampled_from([1, 4, 2**31 - 1]))
def test_pairs_are_numbered_in_order(rows, levels, others):
    rng = np.random.default_rng(rows)
    first, second = (rng.integers(count, size=rows, dtype=np.int32) for count in (levels, others))
    codes, *pairs = level_pairs(first, second, (levels, others))
    expected, places = np.unique([first, second], axis=1, return_inverse=True)
    assert_array_equal(pairs, expected)
    assert_array_equal(codes, places.ravel())


def test_one_late_row_ends_a_nesting():
    first = np.arange(2 * SAMPLED_ROWS, dtype=np.int32) % 100
    second = first // 10
    assert_array_equal(partners(first, second, 101), [*(np.arange(100) // 10), -1])
    second[-1] = 0
    assert partners(first, second, 101) is None


@pytest.mark.parametrize("rows", range(10))
def test_every_row_is_summed_once(rows):
    rng = np.random.default_rng(rows)
    codes, left, right = rng.integers(3, size=rows, dtype=np.int32), *rng.normal(size=(2, 2, rows))
    expected = np.einsum("ar,br,rq->abq", left, right, np.eye(3)[codes])
    assert_allclose(level_sums(codes, 3, left, right), expected, atol=1e-14)


@pytest.mark.parametrize("size", [1, 32, 33, 64, 65, 131, 300])
def test_a_whitener_is_the_inverse_of_the_cholesky_factor(size):
    roots = np.random.default_rng(size).normal(size=(2, size, 2 * size))
    matrices = roots @ roots.mT
    whitener = whiten(matrices)
    assert_allclose(whitener, np.linalg.inv(np.linalg.cholesky(matrices)), atol=1e-12)
    assert_allclose(times_triangular(roots.mT, whitener), roots.mT @ whitener, atol=1e-12)
    assert_allclose(times_triangular(roots.mT, whitener, transposed=True), roots.mT @ whitener.mT, atol=1e-12)
    with np.errstate(invalid="ignore"):
        assert np.isnan(whiten(-matrices)[:, -1, -1]).all()
