"""The cross-products that the errors of predictions and effects come from.

They are those of a linear model: the fit's own, or the weighted one that stands in for a generalised fit. Its
columns are X's, in an orthonormal `basis`, and then the response less its least-squares fit. Z's products
with itself are summed over each pair of levels that meet, and those with the columns over each level.

`by_level` holds the largest grouping's share in an orthonormal basis Q for each level: Q'Z as `root`, and Q'
times the columns. `within` and `by_effect` are of what Q leaves of the columns: their products with one
another, and with the other groupings' Z. Where no grouping is eliminated, Q is empty and `effects` is Z'Z.
With a residual structure there is one such set for each value that its parameters take.

Where the sums would give responses away, none is stored, and whatever needs them is refused.
"""

from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.sparse import dense
from shrinkage.core.threads import one_thread
from shrinkage.engine.inference.effects import Effects
from shrinkage.engine.inference.nodes import Nodes
from shrinkage.engine.inference.posterior import Posterior
from shrinkage.engine.model.design import ConditionedDesign, sparse_term
from shrinkage.engine.model.kinship import Kinship
from shrinkage.engine.model.levels import level_basis, level_pairs, level_sums
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.point import Point
from shrinkage.engine.model.priors import Fixed, VariancePriors
from shrinkage.engine.model.residuals.covariance import ResidualCovariance
from shrinkage.engine.solve.reduction import Blocks, Split
from shrinkage.engine.solve.remainder.coupling import CrossTable, CrossTabulation, SparseProducts
from shrinkage.engine.solve.remainder.dense import DenseRemainder, DenseSolver
from shrinkage.engine.solve.remainder.general import GeneralRemainder, GeneralSolver
from shrinkage.engine.solve.remainder.iterative import IterativeRemainder, IterativeSolver
from shrinkage.engine.solve.remainder.pattern import LARGEST_COST, Ordering
from shrinkage.engine.solve.remainder.protocol import Remainder
from shrinkage.engine.solve.remainder.sparse import SparseRemainder, SparseSolver
from shrinkage.engine.solve.remainder.tridiagonal import TridiagonalSolver
from shrinkage.engine.solve.solution import Solution
from shrinkage.storage.mixed.design import RowlessPlan
from shrinkage.storage.mixed.model import Document, describe_point, restore_point

# A seed gives the same draws only by the same solver, in the same batches. Any solver gives the same errors.
SOLVERS: dict[type, str] = {
    DenseSolver: "dense",
    SparseSolver: "sparse",
    IterativeSolver: "iterative",
    TridiagonalSolver: "tridiagonal",
}


def describe_posterior(around: Posterior, withheld: bool) -> Document:
    design, nodes = around.design, around.nodes
    document = {
        "basis": design.x_basis,
        "mean_weight": design.residual.scale,
        "residual_df": around.residual_df,
        "parameters": describe_point(around.point),
        "nodes": describe_point(nodes.points),
        "node_weights": nodes.weights,
        "means_less_estimates": around.skew,
        "solver": SOLVERS.get(type(around.plan.solver)),
        "batch": around.plan.batch,
    }
    if withheld:
        return document | {"sums_withheld": True}
    if design.residual_structure:
        return document | _describe_correlated(around)
    products = around.problem.products
    between, within, by_effect = products.columns(np.arange(1))
    document |= {
        "root": products.blocks.own,
        "by_level": between[0],
        "within": within,
        "by_effect": by_effect,
    }
    if design.general:
        z = _remainder_columns(design)
        return document | {"effects": _lower_triangles([z.T @ z], abs(z).T @ abs(z))}
    return document | {"pairs": _describe_pairs(design)}


def _describe_pairs(design: ConditionedDesign) -> list[Document]:
    """Q stands for the largest grouping's columns, and comes first. Otherwise the later grouping does."""
    terms, pairs = design.terms, []
    columns = [level_basis(terms[0].codes, terms[0].levels, terms[0].z)[0], *(term.z for term in terms[1:])]
    for low, high in list(combinations_with_replacement(range(len(terms)), 2))[1:]:
        a, b = (high, low) if low else (low, high)
        codes, first, second = level_pairs(terms[a].codes, terms[b].codes, (terms[a].levels, terms[b].levels))
        sums = level_sums(codes, len(first), columns[a], columns[b])
        pairs.append({"places": [a, b], "first": first, "second": second, "sums": sums})
    return pairs


def _remainder_columns(design: ConditionedDesign) -> Any:
    parts = [sparse_term(term).entries for term in design.terms[1:]]
    return sp.hstack([sp.csr_array((design.rows, 0)), *parts], "csr")


def _lower_triangles(matrices: list[Any], pattern: Any) -> Document:
    """Symmetric matrices, on the diagonal and wherever the pattern is not zero."""
    lower = sp.tril(pattern + sp.eye_array(pattern.shape[0]), format="coo")
    values = [sp.csr_array(own)[lower.row, lower.col] if lower.nnz else np.zeros(0) for own in matrices]
    return {"first": lower.row, "second": lower.col, "sums": np.array(values)}


def _describe_correlated(around: Posterior) -> Document:
    design, structure = around.design, around.design.residual_structure
    assert structure
    points = Point.join([around.point, around.nodes.points])
    shapes = np.unique(points.values[:, around.parameters.residual_shapes], axis=0)
    responses = around.problem.products.responses
    assert responses is not None
    columns, rows = np.vstack([dense(design.x), responses]), np.arange(design.rows)
    z = sp.csr_array((np.ones(len(rows)), (structure.cells, rows)), (structure.size, len(rows)))
    z = z @ _remainder_columns(design)
    within, by_effect, effects = [], [], []
    for own in shapes:
        residual = ResidualCovariance(structure, own)
        cells = residual.in_cells(columns)
        weighted = residual.times(cells)
        within.append(cells.T @ weighted)
        by_effect.append((z.T @ weighted).T)
        effects.append(_through_precision(residual, z))
    return {
        "residual_parameters": shapes,
        "root": np.zeros((1, 1, 1)),
        "by_level": np.zeros((len(columns), 1, 1)),
        "within": np.array(within),
        "by_effect": np.array(by_effect),
        "effects": _lower_triangles(effects, sum(map(abs, effects))),
    }


def _through_precision(residual: ResidualCovariance, z: Any) -> Any:
    """Z'R^-1 Z, where `z` is over the cells. Those with no row are integrated out."""
    size, missing = residual.structure.size, residual.structure.missing
    half = np.where(residual.first == residual.second, residual.values / 2, residual.values)
    precision = sp.csr_array((half, (residual.first, residual.second)), (size, size))
    precision = precision + precision.T
    products = z.T @ precision @ z
    if not len(missing) or not z.shape[1]:
        return products
    across = precision[missing] @ z
    solved = splu(precision[missing][:, missing].tocsc()).solve(across.toarray())
    return products - across.T @ sp.csr_array(solved)


class SumsWithheld(ShrinkageError):
    """A loaded fit was asked for errors that its file does not hold."""


class StoredPosterior(Posterior):
    """Nothing is solved until an error or a draw is asked for. `design` is the fit's."""

    def __init__(
        self, stored: Document, design: ConditionedDesign, priors: VariancePriors, linear: bool
    ) -> None:
        self._stored, self.design = stored, copy(design)
        self.design.x_basis, self.design.x = stored["basis"], np.zeros((len(stored["basis"]), 0))
        self.design.residual = replace(design.residual, scale=stored["mean_weight"])
        priors = priors if linear else replace(priors, residual=Fixed(1.0))
        self.parameters = Parameters(self.design, priors, linear=True)
        self.point, self.residual_df = restore_point(stored["parameters"]), stored["residual_df"]
        self.nodes = Nodes(restore_point(stored["nodes"]), stored["node_weights"])
        self.skew, self._kept = stored["means_less_estimates"], {}
        self._reduced: dict[int, Remainder | None] = {}
        self.plan = RowlessPlan(
            self.design, None, 0.0, stored["batch"], iterative=stored["solver"] == "iterative"
        )

    @cached_property
    @one_thread()
    def at_estimate(self) -> Effects:  # type: ignore[override]
        with np.errstate(all="ignore"):
            return Effects(self._solve(self.point))

    def _solve(self, points: Point) -> Solution:
        stored, which = self._stored, 0
        if stored.get("sums_withheld"):
            raise SumsWithheld(
                "Intervals of predictions that include group effects, and ranks and comparisons of groups, "
                "need sums that would give this fit's responses away, so they were not saved. "
                "Save the original with rows=True (--save-rows)."
            )
        if self.design.residual_structure:
            shapes = points.values[0, self.parameters.residual_shapes]
            which = int((stored["residual_parameters"] == shapes).all(1).argmax())
        if which not in self._reduced:
            self._reduced[which] = self._remainder(which)
        columns = Split(
            stored["by_level"][None], stored["within"][which, None], stored["by_effect"][which, None]
        )
        blocks = Blocks(self.design.layout, stored["root"], self._reduced[which])
        return Solution(blocks, columns, self.parameters.relative(points))

    def _remainder(self, which: int) -> Remainder | None:
        if not self.design.layout.rest:
            return None
        if not self.design.general:
            return _crossed_remainder(self._stored, self.design)
        effects, term = self._stored["effects"], self.design.terms[-1]
        if self._stored["solver"] == "tridiagonal" and isinstance(term.relationship, Kinship):
            sizes = np.bincount(effects["first"], effects["sums"][which], term.levels)
            return TridiagonalSolver(term.relationship, np.asarray(sizes, np.float64))
        solver = self._general_solver
        return GeneralRemainder(solver, [term.z for term in solver.terms], effects["sums"][which], None)

    @cached_property
    def _general_solver(self) -> GeneralSolver:
        """For a design with one row for each effect, whose precision is Z'Z."""
        design, effects = copy(self.design), self._stored["effects"]
        layout = design.layout
        design.rows, design.residual_structure, design.terms = layout.remaining, None, design.terms[:1]
        for term, span in zip(self.design.terms[1:], layout.rest, strict=True):
            codes, z = np.zeros(design.rows, np.int32), np.zeros((span.width, design.rows))
            codes[span.remainder] = np.tile(np.arange(span.levels), span.width)
            z[:, span.remainder] = np.eye(span.width).repeat(span.levels, 1)
            design.terms.append(replace(term, codes=codes, z=z, shares=None))
        first, second = (_positions(effects[side], design.rows) for side in ("first", "second"))
        return GeneralSolver(design, 0.0, (first, second))


def _positions(stored: Integers, count: int) -> Integers:
    """Compiled loops would not check them."""
    if stored.min() < 0 or stored.max() >= count:
        raise ShrinkageError("The file that this fit was loaded from is damaged. Copy or save it again.")
    return stored.astype(np.int32)


def _crossed_remainder(stored: Document, design: ConditionedDesign) -> Remainder:
    layout, tables = design.layout, {}
    sums: dict[tuple[int, int], Floats] = {}
    for own in stored["pairs"]:
        a, b = own["places"]
        first = _positions(own["first"], layout.terms[a].levels)
        second = _positions(own["second"], layout.terms[b].levels)
        tables[a, b], sums[a, b] = CrossTable((a, b), np.zeros(0, np.int32), first, second), own["sums"]
    crosstab = CrossTabulation(layout, (), tables)
    products = SparseProducts(crosstab, lambda table: sums[table.terms], orthonormal=True)
    if stored["solver"] == "iterative":
        return IterativeRemainder(IterativeSolver(crosstab), products)
    if stored["solver"] == "sparse":
        return SparseRemainder(SparseSolver(crosstab, Ordering(crosstab.cliques(), LARGEST_COST)), products)
    coupling, half = products.coupling.toarray(), products.half.toarray()
    return DenseRemainder(DenseSolver(layout, ()), coupling, half + half.T - coupling.T @ coupling, 1.0)
