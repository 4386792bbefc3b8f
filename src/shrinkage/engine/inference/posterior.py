"""Errors and joint draws of the effects that carry the uncertainty in the variances."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.progress import progress
from shrinkage.core.records import remembered
from shrinkage.core.threads import one_thread
from shrinkage.engine.inference.effects import Effects
from shrinkage.engine.inference.nodes import Neighbourhood, Nodes, posterior_nodes
from shrinkage.engine.inference.nodes_by_share import goes_by_share, nodes_by_share
from shrinkage.engine.inference.working import matched_linear_model, weighted_linear_model
from shrinkage.engine.model.cholesky import log_determinant, whiten
from shrinkage.engine.model.combinations import Combinations, DenseCombinations
from shrinkage.engine.model.point import Point
from shrinkage.engine.objectives import Fit, GeneralisedFit, LinearFit
from shrinkage.engine.objectives.linear import LinearModel, LinearProblem, solution_at_optimum
from shrinkage.engine.search.quadratic import Quadratic
from shrinkage.engine.solve.conditional import MOST_CELLS
from shrinkage.engine.solve.solution import Solution

FEWEST_DRAWS = 400  # to which a model with very many effects cuts a request
KEPT_BYTES = 1.6e8  # of solutions at the nodes, which the table, the ranks and the intervals all use


class Posterior:
    """Around the fit of one response. It rests on the restricted likelihood, even for an ML fit."""

    skew: Floats | None = None  # the effects' means less their estimates, if those differ

    def __init__(self, problem: LinearProblem, point: Point, solution: Solution) -> None:
        self.problem, self.point, self.plan, self.design = problem, point, problem.plan, problem.plan.design
        self.objective, self.parameters = problem.objective(restricted=True), problem.parameters
        self.at_estimate, self.cost = Effects(solution), problem.plan.cost
        # A residual structure can mimic a term, whose likelihood is then level all the way down to zero.
        self.with_noise = self.design.residual_structure is not None  # in the prior of the variances
        self._kept: dict[bytes, Solution] = {}
        # A profiled point holds ratios to the residual variance. A prior that is flat on the standard
        # deviations themselves gains a factor of sigma for each, which takes a degree of freedom from it.
        self.by_share = goes_by_share(self.parameters, problem.sizes)
        by_deviation = self.parameters.profiled and not self.by_share
        flat = int((~self.parameters.frozen[self.parameters.terms]).sum()) if by_deviation else 0
        self.residual_df = max(self.objective.df - flat, min(self.objective.df, 3))

    @cached_property
    @one_thread()
    def nodes(self) -> Nodes:
        parameters, solution, layout = self.parameters, self.at_estimate.solution, self.parameters.layout
        with np.errstate(all="ignore"):
            if self.by_share:
                return nodes_by_share(self.point, parameters, self._solution, self._criterion, self.cost)
            quadratic, trace = self._likelihood(solution, self.point)
            levels = np.append(
                layout.levels, [self.objective.df] * (parameters.entries.size - len(layout.levels))
            )
            signs = np.where(np.add.reduceat(solution.scores[0, -1] ** 3, layout.starts) < 0, -1.0, 1.0)
            trace = np.maximum(trace[0, parameters.entries.diagonal], 1e-100)
            # Where a variance also moves covariances, its trace says nothing of its degrees of freedom.
            unscored = parameters.unscored
            bends = quadratic.hessian[0].diagonal()[parameters.entries.diagonal[unscored]]
            trace[unscored] = np.sqrt(np.abs(bends) * levels[unscored])
            near = Neighbourhood(self.point, quadratic, trace, levels, signs)
            return posterior_nodes(near, parameters, self._criterion, self.cost, self.with_noise)

    def _likelihood(self, solution: Solution, point: Point) -> tuple[Quadratic, Floats]:
        return self.objective.likelihood(solution, point)

    def _criterion(self, points: Point) -> Floats:
        taken = self.objective.df - self.residual_df
        return np.concatenate(
            [
                self.objective.criterion(s, points[chunk]) - taken * np.log(s.r2)
                for chunk, s in self._solutions(points)
            ]
        )

    def _solutions(self, points: Point, batch: int | None = None) -> Iterator[tuple[slice, Solution]]:
        for chunk in self.plan.chunks(len(points), batch):
            yield chunk, self._solution(points[chunk])

    def _solution(self, points: Point) -> Solution:
        """Where each point is a step of its own, a few are kept."""
        if points.same_as(self.point):
            return self.at_estimate.solution
        key, design = points.values.tobytes() + points.axes.tobytes(), self.design
        if key in self._kept:
            return self._kept[key]
        solution = self._solve(points)
        layout, width = design.layout, design.layout.first.width
        cells = (2 * len(design.x) + 6 * width) * layout.size + 2 * width * design.rows
        cells += 4 * layout.remaining**2 + 40 * design.rows if design.general else 2 * layout.remaining**2
        if self.plan.batch == 1 and 8 * cells * (len(self._kept) + 1) <= KEPT_BYTES:
            self._kept[key] = solution
        return solution

    def _solve(self, points: Point) -> Solution:
        return self.objective.solution(self.parameters.relative(points), np.arange(1))

    def at_mode(self) -> "Posterior":
        """The one whose linear model matches the likelihood around the estimated effects."""
        return self

    def _estimate(self, wanted: Combinations) -> Floats:
        mean = self.at_estimate.mean(wanted)
        if self.skew is None:
            return mean
        return mean - wanted.of(np.zeros((1, len(wanted.x))), self.skew, self.design.layout)

    @one_thread()
    def conditional_deviation(self, wanted: Combinations) -> Floats:
        """With the variances and the fixed effects taken as known: lme4's condsd."""
        residual = self.problem.objective().residual_variance(self.at_estimate.solution, self.point)
        return np.sqrt(self.at_estimate.conditional.variance(self.design.translate(wanted))[0] * residual)

    @one_thread()
    def mean_squared_error(
        self, wanted: Combinations, noise: Floats | float = 0.0, shared: DenseCombinations | None = None
    ) -> Floats:
        """Of the estimate of each combination, or of it plus `noise` times the residual variance.

        `shared` is one total, in the design's own basis, that is added to every combination.
        """
        wanted = self.design.translate(wanted)
        estimate = self._estimate(wanted)
        nodes = self.nodes.thinned(max(16, 10_000_000 // max(len(wanted), 1)))
        # Point between terms take a solve for each level. In a large model once must do, and the
        # variances' uncertainty then enters through the estimates alone.
        layout, error = self.design.layout, np.zeros(len(wanted))
        large = len(wanted.parts) > 1 and min(len(wanted), layout.remaining) * layout.size > 5e5
        once = _variance_with(self.at_estimate, wanted, shared) if large else None
        best = self.at_estimate.solution
        for chunk, solution in self._solutions(nodes.points, MOST_CELLS // max(len(wanted), 1)):
            effects = Effects(solution)
            variance = _variance_with(effects, wanted, shared) if once is None else once
            variance = variance + noise * self.design.residual.scale
            shift = effects.mean(wanted) - estimate
            if shared:
                shift += shared.of(solution.coefficients - best.coefficients, solution.effects - best.effects)
            residual = self._residual(solution, nodes.points[chunk], max(self.residual_df - 2, 1))
            error += nodes.weights[chunk] @ (variance * residual + shift**2)
        return error

    def draws(self, wanted: Combinations, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        chunks = self._draws(wanted, count, rng)
        while (chunk := one_thread()(next)(chunks, None)) is not None:
            yield chunk

    def _draws(self, wanted: Combinations, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """About `count` joint draws less the estimates, a few rows of (draws, combinations) at a time."""
        wanted = self.design.translate(wanted)
        shift = self._estimate(wanted)
        affordable = 0 if self.plan.approximate else 30_000_000 // self.design.layout.size
        count = min(count, max(FEWEST_DRAWS, affordable))
        chosen = self.nodes.resample(min(len(self.nodes.weights), count))
        points, each = self.nodes.points[chosen], -(-count // len(chosen))
        room = max(1, MOST_CELLS // (self.design.layout.size + len(wanted)))
        for chunk, solution in self._solutions(points, room // each):
            effects = Effects(solution)
            for done in range(0, each, room):
                divisor = rng.chisquare(self.residual_df, (len(solution.r2), min(room, each - done)))
                scale = np.broadcast_to(
                    np.sqrt(self._residual(solution, points[chunk], divisor)), divisor.shape
                )
                yield effects.draw(wanted, scale, rng).reshape(-1, len(wanted)) - shift

    def _residual(self, solution: Solution, points: Point, divisor: Floats | float) -> Floats:
        """The residual variance: the node's own if it has one, otherwise r2 over `divisor`."""
        if self.parameters.profiled:
            return solution.r2[:, None] / divisor
        return points.values[:, self.parameters.residual]


def _variance_with(effects: Effects, wanted: Combinations, shared: DenseCombinations | None) -> Floats:
    if shared is None:
        return effects.variance(wanted)
    own, across = effects.covariances(shared, wanted)
    return np.maximum(effects.variance(wanted) + 2 * across[:, 0] + own, 0)


class GeneralisedPosterior(Posterior):
    """Effects follow a weighted linear model, and the variances the fit's own criterion.

    That model matches the mode if the fit is Laplace's, and otherwise the effects' means and variances. The
    estimates stay the modes, as in lme4, so their errors include the distance to the means.
    """

    def __init__(self, fit: GeneralisedFit) -> None:
        # A copy, since the fit remembers this object, and a cycle would keep both in memory.
        self.fit = replace(fit)
        matched = None if fit.integration == 1 else matched_linear_model(fit)
        super().__init__(*self._solved(*(matched or weighted_linear_model(fit))))
        self.cost = fit.problem.objective(None, fit.integration).cost / 2
        self.with_noise = fit.integration != 1
        self.skew = self.at_estimate.solution.effects - fit.fitted.effects if matched else None

    def _solved(self, model: LinearModel, response: Floats) -> tuple[LinearProblem, Point, Solution]:
        linear = LinearProblem(model, response[None])
        point = self.fit.fitted.point.leading(self.fit.problem.parameters.shapes.stop).extended(
            np.ones((1, 1))
        )
        return linear, point, linear.objective().solve(point, np.arange(1))

    @one_thread()
    def at_mode(self) -> Posterior:
        return self if self.skew is None else Posterior(*self._solved(*weighted_linear_model(self.fit)))

    def _likelihood(self, solution: Solution, point: Point) -> tuple[Quadratic, Floats]:
        """The linear model's own optimum lies lower, so its gradient is made to agree with the fit's."""
        quadratic, trace = super()._likelihood(solution, point)
        terms = self.parameters.in_v
        restriction = trace[:, terms] - solution.traces()
        own = self.fit.objective().likelihood(self.fit.fitted.point, curvature=False)
        quadratic.gradient[:, terms] = own.gradient[:, terms] + restriction
        return quadratic, trace

    def _criterion(self, points: Point) -> Floats:
        """At each point's variances, with the coefficients integrated out from near their estimates.

        The family's own parameters stay at theirs, as they do in the weights. They may be on a boundary.
        """
        objective, values = self.fit.objective(), np.empty(len(points))
        scalars = slice(self.parameters.shapes.stop, objective.parameters.entries.size)
        coefficients = objective.parameters.coefficients
        rest = objective.parameters.entries_in(coefficients)
        for i in range(len(points)):
            point = (
                points[i : i + 1].leading(scalars.start).extended(self.fit.fitted.point.values[:, scalars])
            )
            for _ in range(4):
                here = objective.likelihood(point)
                whitener = whiten(here.hessian[:, rest, rest])
                slope = whitener[0] @ here.gradient[0, rest]
                values[i] = here.value[0] - slope @ slope / 2 + log_determinant(whitener)[0]
                if not slope @ slope > 1:
                    break
                point.values[0, coefficients] -= slope @ whitener[0]
        return values


@remembered
@one_thread()
@progress("Standard errors")
def posterior(fit: Fit) -> Posterior:
    if isinstance(fit, LinearFit):
        return Posterior(fit.problem, fit.fitted.point, solution_at_optimum(fit))
    return GeneralisedPosterior(fit)


@remembered
def posterior_with_noise(fit: Fit) -> Posterior:
    """Under the prior that gives small variances less weight: see `posterior_nodes`."""
    other = copy(posterior(fit))
    vars(other).pop("nodes", None)
    other.with_noise = True
    return other
