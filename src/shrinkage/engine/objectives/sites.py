"""The normal factors, or sites, that stand in for the likelihood in expectation propagation.

A cell is the rows that share all their effects, and o is the sum of those. Where the first term's levels have
one effect u but several cells, o leaves u out, and a level's cells share one site, with u as its centre:

    log site = t u - c u^2 / 2 + sum over its cells of (s o - a o^2 / 2 - b u o)

That has the pattern of Z'WZ, so the engine's solvers serve.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.engine.model.point import Point
from shrinkage.engine.objectives.mode import Mode
from shrinkage.engine.solve.conditional import Conditional
from shrinkage.engine.solve.plan import Plan
from shrinkage.engine.solve.weighted import WeightedElimination, WeightedProducts

# A variance is at least this over one plus its site's weight, since moments must be told from rounding.
LEAST_VARIANCE = 1e-3


@dataclass(frozen=True, eq=False)
class SiteRows:
    """How the rows are grouped into sites."""

    codes: Integers  # each row's cell
    examples: Integers  # a row of each cell
    sizes: Floats
    centre: str | None  # the first term's name, if its levels join their cells

    @classmethod
    def of(cls, design: ConditionedDesign) -> "SiteRows":
        first = design.terms[0]
        keys: list[Any] = [codes for term in design.terms for codes, _ in term.members()]
        keys += [
            own for term in design.terms if term.shares is not None for own in term.shares if np.ptp(own)
        ]
        keys += [z.round(10) for term in design.terms for z in term.z if np.ptp(z)]
        order = np.lexsort(keys[::-1])
        starts = np.append(True, np.any([np.diff(key[order]) != 0 for key in keys], axis=0))
        codes = np.empty(design.rows, np.int32)
        codes[order] = np.cumsum(starts) - 1
        centred = not design.general and len(first.z) == 1 and int(starts.sum()) > first.levels
        return cls(
            codes, order[starts], np.bincount(codes).astype(np.float64), first.name if centred else None
        )

    def within(self, design: ConditionedDesign) -> "SiteRows":
        """For a model that leaves out some of the effects, and may leave out the centre."""
        return self if design.terms[0].name == self.centre else replace(self, centre=None)

    def sums(self, values: Floats) -> Floats:
        return _sums(self.codes, values, len(self.sizes))

    def shared(self, values: Floats) -> Floats:
        """Each cell's value, split evenly among its rows."""
        return (values / self.sizes).take(self.codes)


class Sites(NamedTuple):
    """With no centre, the last three play no part."""

    s: Floats
    a: Floats
    b: Floats
    t: Floats
    c: Floats

    def plus(self, share: float, step: "Sites") -> "Sites":
        return Sites(*(mine + share * other for mine, other in zip(self, step, strict=True)))


class Marginals(NamedTuple):
    """Of the normal posterior that sites give. With x and y standard normal,

    u = centre + spread x,    o = mean + slope x + deviation y.
    """

    elimination: WeightedElimination
    spherical: Floats  # the mean of all effects
    centre: Floats
    spread: Floats
    mean: Floats
    slope: Floats
    deviation: Floats


class SiteModel:
    """The linear model whose likelihood is the sites."""

    def __init__(self, plan: Plan, cells: SiteRows) -> None:
        self.plan, self.cells, self.centred = plan, cells, cells.centre is not None
        first, count = plan.design.terms[0], len(cells.sizes)
        # With no centre, each cell is a level of its own, whose u is zero.
        self.levels = first.levels if self.centred else count
        self.level = first.codes[cells.examples] if self.centred else np.arange(count, dtype=np.int32)
        self.z = first.z[0, cells.examples] if self.centred else np.zeros(count)

    def by_level(self, values: Floats) -> Floats:
        return _sums(self.level, values, self.levels)

    def at_mode(self, mode: Mode, fixed: Floats) -> Sites:
        """Laplace's method's."""
        here = mode.working.expansion
        a = self.cells.sums(here.weight)
        s = self.cells.sums(here.score + here.weight * (mode.working.predictor - fixed))
        return Sites(s, a, a * self.z, self.by_level(s * self.z), self.by_level(a * self.z**2))

    def shifted(self, sites: Sites, change: Floats) -> Sites:
        """After a `change` in each row's fixed predictor."""
        change = self.cells.sums(change) / self.cells.sizes
        return sites._replace(s=sites.s - sites.a * change, t=sites.t - self.by_level(sites.b * change))

    def marginals(self, sites: Sites, relative: Point) -> Marginals:
        design, cells = self.plan.design, self.cells
        first, terms = design.layout.first.effects, design.terms
        totals, own = design.totals(cells.shared(sites.s)[None]), None
        if self.centred:
            totals[0, first], own = sites.t, (sites.c[None, None], cells.shared(sites.b)[None])
            terms = [replace(terms[0], z=np.ones((1, design.rows))), *terms[1:]]
        elimination = WeightedElimination(WeightedProducts(self.plan, cells.shared(sites.a), own), relative)
        spherical = elimination.solve(elimination.root.transposed_times(totals[None])[0])
        effects = elimination.root.times(spherical[None])[0]
        parts = Conditional(elimination).row_variance_parts(terms).take(cells.examples, 1)
        centre, spread, slope = np.zeros(self.levels), np.zeros(self.levels), np.zeros(len(self.z))
        if self.centred:
            centre, effects[0, first] = effects[0, first].copy(), 0
            spread[self.level] = parts[0]
            spread = np.sqrt(np.maximum(spread, LEAST_VARIANCE / (1 + np.abs(sites.c))))
            slope = parts[1] / 2 / spread.take(self.level)
        variance = parts[2] - slope**2 if self.centred else parts.sum(0)
        deviation = np.sqrt(np.maximum(variance, LEAST_VARIANCE / (1 + np.abs(sites.a))))
        mean = design.times_z(effects)[0].take(cells.examples)
        return Marginals(elimination, spherical[0], centre, spread, mean, slope, deviation)


def _sums(codes: Integers, values: Floats, count: int) -> Floats:
    return np.asarray(np.bincount(codes, values, count), np.float64)
