"""The Laplace approximation to the criterion of a generalised model, with its exact gradient.

At the mode v of the spherical effects it is deviance + v'v + log |V|, where V is that of a linear model
with the family's weights.
"""

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.sparse import cross_products
from shrinkage.engine.families.protocol import GeneralisedFamily
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.point import Point
from shrinkage.engine.objectives.mode import Mode, Working, find_mode
from shrinkage.engine.objectives.penalty import penalise
from shrinkage.engine.search.curvature import scoring_hessian
from shrinkage.engine.search.quadratic import Optimum, Quadratic
from shrinkage.engine.solve.conditional import Conditional
from shrinkage.engine.solve.elimination import Elimination
from shrinkage.engine.solve.plan import Plan


class LaplaceObjective:
    """The first search for a mode begins at `start`, and each later one where the last ended."""

    tolerance = 1e-8

    def __init__(
        self,
        plan: Plan,
        parameters: Parameters,
        family: GeneralisedFamily,
        offset: Floats | float,
        start: Working | None = None,
    ) -> None:
        self.plan, self.parameters, self.family, self.offset = plan, parameters, family, offset
        self.cost = 1e6 + 3 * plan.cost + 100 * plan.design.rows
        self.start = start
        self._last: tuple[Point, Quadratic] | None = None

    def __call__(self, point: Point, responses: Integers, curvature: bool = True) -> Quadratic:
        """A search often starts where the last call was, so its answer is kept."""
        everyone = np.arange(len(point))
        if curvature and self._last and self._last[0].same_as(point):
            return self._last[1][everyone]
        quadratic = Quadratic.join([self.likelihood(point[i : i + 1], curvature) for i in range(len(point))])
        penalise(quadratic, point, self.parameters)
        if curvature and self.family.submodels:
            own = self.parameters.entries_in(self.parameters.family)
            quadratic.hessian[:, own, own] += [self.family.steadying(g) for g in quadratic.gradient[:, own]]
        self._last = (point[everyone], quadratic[everyone]) if curvature else None
        return quadratic

    def criterion(self, found: Optimum) -> Floats:
        """At a search's optimum, without the penalty."""
        count = self.parameters.entries.count
        penalty = Quadratic(np.zeros(1), np.zeros((1, count)), np.zeros((1, count, count)), np.zeros(1))
        penalise(penalty, found.point, self.parameters)
        return found.value - penalty.value

    def mode(self, point: Point) -> Mode:
        fixed = point.values[0, self.parameters.coefficients] @ self.plan.design.x + self.offset
        family = (self.start.family if self.start else self.family).at(
            point.values[0, self.parameters.family]
        )
        mode = find_mode(self.plan, family, fixed, self.parameters.relative(point), self.start)
        self.start = mode.working if np.isfinite(mode.value) else None
        return mode

    def likelihood(self, point: Point, curvature: bool = True) -> Quadratic:
        """At one point, without the penalty."""
        working, elimination, spherical, change, value = mode = self.mode(point)
        design, here, family = self.plan.design, working.expansion, working.family
        # log |V| moves with each row's weight by the variance of its effects, and the mode moves the weights.
        variances = Conditional(elimination).row_variances(design.terms)
        log_det_slope = here.weight_slope * variances
        moved = elimination.solve(elimination.spherical_totals(log_det_slope[None]))
        pull = elimination.times_z(moved[0]) - 2 * change  # on each row's score
        scale = elimination.root.scale[0, 0]
        directions, trace, signal = slopes = variance_slopes(elimination, spherical)
        gradient = [
            (trace - signal)[0] + directions[0] @ (moved[0] / scale),
            design.x @ (log_det_slope - here.weight * pull - 2 * here.score),
        ]
        own = OwnParameters.at(mode)
        if own:
            gradient.append(own.gradient(variances, pull, own.rows.score))

        hessian = np.zeros((self.parameters.entries.count,) * 2)
        if curvature:
            hessian = self.hessian(point, mode, own, slopes)
        value += float(log_det_slope @ change + elimination.log_det_v[0]) + family.constant
        size = np.abs(here.weight)
        noise = size @ change**2 + 1e-14 * (size.sum() + abs(value)) + elimination.error + self.plan.rounding
        return Quadratic(np.array([value]), np.concatenate(gradient)[None], hessian[None], np.array([noise]))

    def hessian(
        self, point: Point, mode: Mode, own: "OwnParameters | None" = None, slopes: tuple[Floats, ...] = ()
    ) -> Floats:
        """With the effects profiled out of deviance + v'v, and log |V| taken as linear in all but S."""
        design, elimination, own = self.plan.design, mode.elimination, own or OwnParameters.at(mode)
        directions, trace, signal = slopes or variance_slopes(elimination, mode.spherical)
        totals, information = self._scalar_information(mode, own)
        solved = elimination.solve(totals)
        scalars = 2 * (information - totals @ solved.T)
        scalars += np.diag(1e-12 * np.abs(scalars.diagonal()) + 1e-300)
        cross = 2 * directions[0] @ (solved / elimination.root.scale[0, 0]).T
        # As between two variances, log |V| takes back half of what a dispersion shares with them.
        cross[:, len(design.x) :][:, self.family.dispersions] /= 2
        shared = cross @ np.linalg.solve(scalars, cross.T) if np.isfinite(scalars).all() else np.nan
        average = elimination.inner_products(directions) - shared / 2
        zero = point.values[:, : self.parameters.shapes.stop] == 0
        terms = scoring_hessian(self.parameters, zero, trace, signal, average)
        return np.block([[terms[0] + shared, cross], [cross.T, scalars]])

    def _scalar_information(self, mode: Mode, own: "OwnParameters | None") -> tuple[Floats, Floats]:
        """Minus the log likelihood's second derivatives: in the scalars and each effect, and among them."""
        x = self.plan.design.x
        columns = x * mode.working.expansion.weight
        totals, information = mode.elimination.spherical_totals(columns), cross_products(columns, x)
        if not own:
            return totals, information
        against = -cross_products(own.cross, x)
        totals = np.concatenate([totals, -mode.elimination.spherical_totals(own.cross)])
        return totals, np.block([[information, against.T], [against, own.information()]])


def variance_slopes(elimination: Elimination, spherical: Floats) -> tuple[Floats, Floats, Floats]:
    """The directions, trace and signal of a linear model, whose gradient in S is trace less signal."""
    score = spherical / elimination.root.scale[0, 0]
    directions = elimination.directions(score[None])
    return directions, elimination.traces(), directions @ score


class OwnParameters:
    """Derivatives in a family's scalars, by the chain rule from those in each row's parameters."""

    def __init__(self, family: GeneralisedFamily, predictor: Floats) -> None:
        self.rows, self.jacobian = family.row_derivatives(predictor), family.jacobian()

    @classmethod
    def at(cls, mode: Mode) -> "OwnParameters | None":
        return cls(mode.working.family, mode.working.predictor) if mode.working.family.scalars else None

    def gradient(self, variances: Floats, pull: Floats, scores: Floats) -> Floats:
        by_row = self.rows.weight_slope * variances + self.rows.cross * pull - 2 * scores
        return np.einsum("nmr,nr->m", self.jacobian, by_row)

    @property
    def cross(self) -> Floats:
        return np.einsum("nmr,nr->mr", self.jacobian, self.rows.cross)

    def information(self) -> Floats:
        return (np.einsum("nkr,kmr->nmr", self.rows.information, self.jacobian) @ self.jacobian.mT).sum(0)
