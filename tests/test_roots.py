import numpy as np
from scipy.optimize import brentq

from shrinkage.core.roots import root_between


def test_roots_are_scipys():
    for power, target in np.random.default_rng(0).uniform([0.2, 0], [12, 50], (200, 2)):

        def gap(x, power=power, target=target):
            return np.expm1(x) ** power - target

        expected = brentq(gap, 0, 25, xtol=1e-14, maxiter=1000)
        np.testing.assert_allclose([root_between(gap, 0, 25), root_between(gap, 25, 0)], expected, atol=1e-11)


def test_a_root_at_either_end():
    assert root_between(lambda x: x, 0, 1) == root_between(lambda x: x, -1, 0) == 0
