"""Expectation propagation (Minka, 2001), for effects that do not split into small integrals.

Each site is made to give the normal posterior the moments that it would have with that site's own likelihood.
The criterion is then stationary in the sites, so its gradient in S is that of their linear model.
"""

from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.engine.families.protocol import GeneralisedFamily
from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.point import Point
from shrinkage.engine.objectives.laplace import LaplaceObjective, variance_slopes
from shrinkage.engine.objectives.mode import Working
from shrinkage.engine.objectives.sites import Marginals, SiteModel, SiteRows, Sites
from shrinkage.engine.objectives.tilted import Tilted, Tilting, site_step
from shrinkage.engine.search.quadratic import Quadratic
from shrinkage.engine.solve.plan import Plan

MOST_SWEEPS = 60
SETTLED = 1e-10  # a mismatch that no result can feel
CLOSE = 0.01  # and one within which sites are worth keeping
ROUGHLY = 1e-4  # of the first mismatch, which will do on the way to an optimum
# By which the quadrature may keep the value from following the gradient: in a narrow cell, and in all.
RULE_ERROR, MOST_RULE_ERROR = 1e-6, 0.05
NODES = 16


class Propagation(NamedTuple):
    """The method. Two models' criteria compare if they share it."""

    cells: SiteRows
    nodes: tuple[int, int]  # for a level's centre, and for each cell

    @classmethod
    def of(cls, design: ConditionedDesign, nodes: int = NODES) -> "Propagation":
        cells = SiteRows.of(design)
        if cells.centre is None:
            return cls(cells, (1, nodes))
        # The larger the remainder's levels, the less their effects vary and the fewer nodes they need.
        rows = design.rows / max(term.levels for term in design.terms[1:])
        return cls(cells, (nodes, 4 if rows > 30 else 7 if rows > 8 else 12))


class Settled(NamedTuple):
    sites: Sites
    fixed: Floats
    normal: Marginals
    tilted: Tilted
    mismatch: float


class PropagationObjective(LaplaceObjective):
    """The first sites are Laplace's, and each later call begins with those of the last."""

    tolerance = 1e-6

    def __init__(
        self,
        plan: Plan,
        parameters: Parameters,
        family: GeneralisedFamily,
        offset: Floats | float,
        start: Working | None,
        method: Propagation,
    ) -> None:
        super().__init__(plan, parameters, family, offset, start)
        self.model = SiteModel(plan, method.cells.within(plan.design))
        self.rule = method.nodes if self.model.centred else (1, method.nodes[1])
        self.cost = 4 * (self.cost + 20 * self.rule[0] * self.rule[1] * plan.design.rows)
        self._known: tuple[Sites, Floats] | None = None

    def likelihood(self, point: Point, curvature: bool = True) -> Quadratic:
        family, design = self.family.at(point.values[0, self.parameters.family]), self.plan.design
        sites, fixed, normal, tilted, mismatch = self.settle(point)
        elimination, spherical = normal.elimination, normal.spherical
        _, trace, signal = variance_slopes(elimination, spherical)
        gradient = [(trace - signal)[0], -2 * (design.x @ tilted.scores[0])]
        if family.scalars:
            jacobian = family.jacobian()
            scores = (
                Tilting(self.model, family, fixed, sites, normal).moments(self.rule, len(jacobian)).scores[1:]
            )
            gradient.append(-2 * np.einsum("nmr,nr->m", jacobian, scores))
        hessian = (
            self.hessian(point, self.mode(point))
            if curvature
            else np.zeros((self.parameters.entries.count,) * 2)
        )
        value = tilted.value + spherical @ spherical + elimination.log_det_v[0] + family.constant
        # A link bends over a unit or two, which the nodes of a much wider posterior step over.
        widths = normal.deviation**2 + normal.spread.take(self.model.level) ** 2
        noise = min(RULE_ERROR * np.sum(1 + (widths / 2) ** 4), MOST_RULE_ERROR)
        noise += 10 * mismatch + elimination.error + self.plan.rounding
        if not mismatch < 1:
            value = np.nan
        return Quadratic(np.array([value]), np.concatenate(gradient)[None], hessian[None], np.array([noise]))

    def settle(self, point: Point) -> Settled:
        """The sites at one point."""
        fixed = point.values[0, self.parameters.coefficients] @ self.plan.design.x + self.offset
        found = None
        if self._known:
            sites, before = self._known
            found = self._sweep(point, self.model.shifted(sites, fixed - before), fixed, ROUGHLY)
        if found is None or not found.mismatch < CLOSE:
            found = self._sweep(point, self.model.at_mode(self.mode(point), fixed), fixed, 0.0)
        if found.mismatch < CLOSE:
            self._known = found.sites, fixed
        return found

    def _sweep(self, point: Point, sites: Sites, fixed: Floats, roughly: float) -> Settled:
        """Update all sites at once, by shorter steps if that overshoots."""
        family, relative = (
            self.family.at(point.values[0, self.parameters.family]),
            self.parameters.relative(point),
        )

        def at(sites: Sites) -> Settled:
            normal = self.model.marginals(sites, relative)
            tilted = Tilting(self.model, family, fixed, sites, normal).moments(self.rule)
            return Settled(sites, fixed, normal, tilted, tilted.mismatch())

        here, share = at(sites), 1.0
        enough = SETTLED + min(roughly * here.mismatch, 1e-3)
        for _ in range(MOST_SWEEPS):
            if not here.mismatch > enough or share < 0.02:
                break
            there = at(here.sites.plus(share, site_step(self.model, here.normal, here.tilted)))
            if not there.mismatch < 0.7 * here.mismatch:
                share *= 0.7
            if there.mismatch < 2 * here.mismatch:
                here = there
        return here
