"""Each solver for the remainder, made as `choose_solver` would make it."""

import numpy as np

from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.engine.model.residuals.weights import Independent
from shrinkage.engine.model.terms import RandomTerm
from shrinkage.engine.solve.plan import Plan, expected_work
from shrinkage.engine.solve.remainder.coupling import CrossTabulation
from shrinkage.engine.solve.remainder.dense import DenseSolver
from shrinkage.engine.solve.remainder.iterative import IterativeSolver
from shrinkage.engine.solve.remainder.pattern import Ordering
from shrinkage.engine.solve.remainder.sparse import SparseSolver


def dense_solver(layout, codes, method, work):
    return DenseSolver(layout, codes)


def sparse_solver(layout, codes, method, work):
    crosstab = CrossTabulation(layout, codes)
    return SparseSolver(crosstab, Ordering(crosstab.cliques()))


def iterative_solver(layout, codes, method, work):
    return IterativeSolver(CrossTabulation(layout, codes))


def plan_of(x, terms, method="auto", linear=True):
    """`terms` pairs each factor's codes with its columns and their blocks."""
    terms = [
        RandomTerm(codes.astype(np.int32), int(codes.max()) + 1, z, blocks, "g", "abc"[: len(z)])
        for codes, z, blocks in terms
    ]
    return Plan.of(ConditionedDesign(x, terms, Independent()), method, expected_work(x, terms, linear))
