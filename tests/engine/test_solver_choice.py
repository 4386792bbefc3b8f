"""Which solver `solver="auto"` picks, and what it spends on deciding."""

import numpy as np
import pytest
import scipy.sparse as sp
from solvers import plan_of

from shrinkage.engine.solve.remainder import pattern
from shrinkage.engine.solve.remainder.dense import DenseSolver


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
    monkeypatch.setattr(pattern, "_minimum_degree", lambda g, last: ordered.append(g.nnz) or order(g, last))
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


def test_factors_whose_levels_all_meet_are_solved_exactly_as_a_table():
    codes = np.divmod(np.arange(800 * 700), 700)
    ones = np.ones((1, 800 * 700))
    assert isinstance(plan_of(ones, [(c, ones, (1,)) for c in codes]).solver, DenseSolver)


@pytest.mark.parametrize(("reach", "orderings"), [(300, 1), (2, 2)])
def test_many_busy_columns_are_ordered_only_if_they_do_not_fill_in(monkeypatch, reach, orderings):
    """Each of 6,000 calves joins two of 300 sires, which are any two or neighbours."""
    rng, calves = np.random.default_rng(0), np.arange(6000)
    names, sire = rng.permutation(300), calves % 300
    other = (sire + rng.integers(1, reach, len(calves), endpoint=True)) % 300
    members = np.concatenate([300 + calves, names[sire], names[other]])
    cliques = sp.csr_array((np.ones(len(members), bool), (np.tile(calves, 3), members)))
    cliques = sp.vstack([cliques, sp.eye_array(6300, dtype=bool)], "csr")
    best, calls, order = pattern.Ordering(cliques).cost, [], pattern._minimum_degree
    monkeypatch.setattr(pattern, "FEW_BUSY", 20)
    monkeypatch.setattr(pattern, "BUSY", 1)
    monkeypatch.setattr(pattern, "_minimum_degree", lambda g, last: calls.append(1) or order(g, last))
    assert pattern.Ordering(cliques).cost < 1.5 * best
    assert len(calls) == orderings
