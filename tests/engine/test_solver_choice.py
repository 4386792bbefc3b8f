"""Which solver `solver="auto"` picks, and what it spends on deciding."""

import numpy as np
import pytest
from solvers import plan_of

from shrinkage.engine.solve.remainder import pattern


def iterates(codes, method="auto", fixed=1, linear=True):
    rows = len(codes[0])
    terms = [(c, np.ones((1, rows)), (1,)) for c in codes]
    x = np.random.default_rng(0).normal(size=(fixed, rows))
    return plan_of(x, terms, method, linear).approximate


def crossed(rows, *levels):
    rng = np.random.default_rng(1)
    return [rng.permutation(np.arange(rows) % count) for count in levels]


@pytest.mark.parametrize(
    "shape", [(200_000, 20_000, 12_000), (100_000, 10_000, 3500, 3500), (60_000, 30_000, 20_000)], ids=str
)
def test_large_crossed_factors_iterate_without_being_ordered(shape, monkeypatch):
    ordered, order = [0], pattern._minimum_degree
    monkeypatch.setattr(pattern, "_minimum_degree", lambda g, *_: ordered.append(g.nnz) or order(g))
    assert iterates(crossed(*shape))
    assert max(ordered) < 100_000  # of up to two million entries


def test_a_brief_fit_stays_exact_and_a_long_one_on_the_same_levels_does_not():
    codes = crossed(40_000, 4000, 1800)
    assert not iterates(codes)
    assert iterates(codes, fixed=10, linear=False)
    assert not iterates(codes, "exact", fixed=10, linear=False)


def test_many_fixed_columns_count_against_iterating():
    codes = crossed(40_000, 4000, 2600)
    assert iterates(codes)
    assert not iterates(codes, fixed=200)


@pytest.mark.parametrize("moved", [0, 0.002, 0.01])
def test_nested_and_nearly_nested_factors_stay_exact(moved):
    rng = np.random.default_rng(1)
    pupil = np.arange(200_000) % 40_000
    school = np.where(rng.random(len(pupil)) < moved, rng.integers(20_000, size=len(pupil)), pupil // 2)
    assert not iterates([pupil, school])


def test_levels_that_meet_only_their_neighbours_stay_exact():
    rng = np.random.default_rng(1)
    person = np.arange(150_000) % 30_000
    east, north = (rng.integers(110, size=(2, 30_000))[:, person] + rng.integers(3, size=(2, 150_000))) % 110
    assert not iterates([person, 110 * east + north])
