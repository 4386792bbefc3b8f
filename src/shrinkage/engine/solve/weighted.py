"""V^-1 for a generalised model, whose weights change at every step and may be zero or negative.

It takes no root of a weight. The precision of the spherical effects is I + T'Z'WZ T, and with M a first-term
level's block of that, the coupling is C = M^-1/2 T'Z'WZ T.
"""

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.sparse import ModelColumns
from shrinkage.engine.model.cholesky import log_determinant, whiten_levels
from shrinkage.engine.model.layout import Root
from shrinkage.engine.model.levels import level_sums
from shrinkage.engine.model.point import Point
from shrinkage.engine.solve.elimination import Elimination, per_level
from shrinkage.engine.solve.plan import Plan
from shrinkage.engine.solve.remainder.protocol import Factors


class WeightedProducts:
    """Z'WZ. `first` may replace the first term's part: its own blocks, and its weighted columns."""

    def __init__(self, plan: Plan, weights: Floats, first: tuple[Floats, Floats] | None = None) -> None:
        self.design, self.weights, terms = plan.design, weights, plan.design.terms
        weighted = [term.z * weights for term in terms]
        if first:
            self.own, weighted[0] = first
        else:
            self.own = level_sums(terms[0].codes, terms[0].levels, weighted[0], terms[0].z)
        factors = Factors(weighted, [term.z for term in terms], orthonormal=False, weights=weights)
        self.remainder = plan.solver.reduce(factors) if plan.solver else None


class WeightedElimination(Elimination):
    """At one point. Where the precision is not positive definite, everything is NaN."""

    def __init__(self, products: WeightedProducts, point: Point) -> None:
        self.design, self.point, self.layout = products.design, point, products.design.layout
        self.root = Root(self.layout, point)
        first = self.layout.first
        block, deviations = self.root.block(first)[0], self.root.deviations[:, first.columns, None, None]
        data = np.einsum("ai,ajq->ijq", block, np.einsum("abq,bj->ajq", products.own, block))[None]
        self.own_whitener = whiten_levels(data + np.eye(first.width)[..., None])
        self.loadings = self.own_whitener.swapaxes(1, 2) / deviations
        self.duals = per_level(self.own_whitener, data) / deviations
        self.factor, self.log_det_v = None, log_determinant(self.own_whitener)
        if products.remainder:
            coupling = np.einsum("biaq,ja->bijq", self.own_whitener, block)
            self.factor = products.remainder.factor(coupling, self.root)
            self.log_det_v += self.factor.log_determinant

    def spherical_totals(self, columns: ModelColumns) -> Floats:
        """T'Z' times `columns` (c, rows): (c, effects)."""
        totals = self.design.totals(columns)
        return self.root.transposed_times(totals[None])[0] if len(columns) else totals

    def solve(self, right: Floats) -> Floats:
        """The inverse of the precision, times each of `right` (c, effects)."""
        if not len(right):
            return right
        first = self.layout.first
        own = per_level(self.own_whitener, first.unfold(right[None, :, first.effects]))
        rest = right[None, :, self.layout.eliminated :]
        if self.factor:
            rest = self.factor.solve(rest - self.factor.gather(own))
            own -= self.factor.spread(rest)
        own = per_level(self.own_whitener.swapaxes(1, 2), own)
        return np.concatenate([own.reshape(len(right), -1), rest[0]], axis=1)

    def times_z(self, spherical: Floats) -> Floats:
        """Z T times one vector."""
        return self.design.times_z(self.root.times(spherical[None, None])[0])[0]
