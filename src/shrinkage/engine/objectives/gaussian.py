"""The function that a linear fit minimises: log |V| + log |X'V^-1 X| + r2 / s2 + df log(2 pi s2).

Maximum likelihood leaves out the second term, and counts every row in df. Priors add their penalty.
"""

from abc import ABC, abstractmethod

import numpy as np

from shrinkage.core.arrays import Floats, Integers, times
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.point import Point, ShapedPoint
from shrinkage.engine.model.priors import NEARLY_INFINITE
from shrinkage.engine.objectives.penalty import penalise
from shrinkage.engine.search.curvature import scoring_hessian
from shrinkage.engine.search.quadratic import CHEAP, Quadratic
from shrinkage.engine.solve.plan import Plan
from shrinkage.engine.solve.reduction import CrossProducts
from shrinkage.engine.solve.solution import CriterionDerivatives, Solution

# Digits are lost as a variance ratio times the rows per level grows. At this size only two are left.
LARGEST_RATIO = 1e14
LARGEST_INFLATION = 1e11  # and the same of residuals that are all but perfectly correlated, beside terms


class GaussianObjective(ABC):
    def __init__(self, plan: Plan, parameters: Parameters, products: CrossProducts, reml: bool) -> None:
        self.plan, self.parameters, self.products, self.reml = plan, parameters, products, reml
        self.cost = plan.cost
        # Rival structures leave a variance ill determined, so that its digits need the optimum more closely.
        self.tolerance = 1e-9 if plan.design.general else 1e-7
        if plan.cost < CHEAP or parameters.priors.penalised or parameters.priors.set_scale:
            self.tolerance = 1e-11  # a criterion without its penalty is not stationary
        self.df = products.rows - len(plan.design.x) if reml else products.rows
        self.flat_levels = int(parameters.layout.levels[parameters.flat].sum())
        self.df -= self.flat_levels
        self._lone = products.columns(np.arange(1)) if len(products.y.within) == 1 else None
        self._last: Solution | None = None

    @abstractmethod
    def residual_variance(self, solution: Solution, point: Point) -> Floats: ...

    @abstractmethod
    def _in_parameters(
        self, derivatives: CriterionDerivatives, solution: Solution, point: Point
    ) -> CriterionDerivatives:
        """The criterion's own derivatives in the point's entries, from those of V in S."""

    def solve(self, point: Point, responses: Integers) -> Solution:
        """The solution at no more than one batch of points."""
        relative = self.parameters.relative(point)
        # A search ends where it last looked, and a large model should not be solved there twice.
        if self._lone and self._last and self._last.point.same_as(relative):
            return self._last
        self._last = None  # frees its memory first
        self._last = self.solution(relative, responses)
        return self._last

    def solution(self, relative: Point, responses: Integers) -> Solution:
        """A new one."""
        if self.products.responses is None:
            return Solution(self.products.blocks, self._lone or self.products.columns(responses), relative)
        from shrinkage.engine.solve.correlated import CorrelatedSolution

        assert isinstance(relative, ShapedPoint)
        response = self.products.responses[0 if self._lone else responses[0]]
        return CorrelatedSolution(self.plan, response, relative)

    def criterion(self, solution: Solution, point: Point) -> Floats:
        """-2 log likelihood, without the penalty."""
        residual = self.residual_variance(solution, point)
        log_det = solution.log_det_v + solution.log_det_x if self.reml else solution.log_det_v
        log_det = log_det - self.flat_levels * np.log(NEARLY_INFINITE)
        return log_det + solution.r2 / residual + self.df * np.log(2 * np.pi * residual)

    def __call__(self, point: Point, responses: Integers, curvature: bool = True) -> Quadratic:
        parts = [
            self.likelihood(self.solve(point[chunk], responses[chunk]), point[chunk], curvature)[0]
            for chunk in self.plan.chunks(len(point))
        ]
        quadratic = Quadratic.join(parts)
        penalise(quadratic, point, self.parameters)
        return quadratic

    def likelihood(
        self, solution: Solution, point: Point, curvature: bool = True
    ) -> tuple[Quadratic, Floats]:
        """The criterion with its derivatives, and the trace part of the gradient."""
        rows, layout = self.products.rows, solution.layout
        trace, signal, information = self._in_parameters(
            solution.derivatives(self.reml, curvature), solution, point
        )
        hessian = scoring_hessian(self.parameters, point.values == 0, trace, signal, information)
        # A lone first column is eliminated with no subtraction, so its variance may be any size.
        cancelling = slice(1 if layout.first.width == 1 else 0, None)
        ratios = solution.point.values[:, cancelling]
        if self.flat_levels:  # no fixed column lies in such a term, so nothing cancels there
            ratios = np.where(ratios == NEARLY_INFINITE, 0, ratios)
        value = self.criterion(solution, point)
        value[(ratios / layout.levels[cancelling]).max(1, initial=0) * rows > LARGEST_RATIO] = np.inf
        if layout.rest and solution.inflation > LARGEST_INFLATION:
            value[:] = np.inf
        noise = 1e-15 * rows * (19 + solution.inflation + ratios.max(1, initial=0))
        noise += solution.error + self.plan.rounding
        return Quadratic(value, trace - signal, hessian, noise), trace


class ProfiledObjective(GaussianObjective):
    """A point is S, and the residual variance is the best for it."""

    def residual_variance(self, solution: Solution, point: Point) -> Floats:
        return solution.r2 / self.df

    def _in_parameters(
        self, derivatives: CriterionDerivatives, solution: Solution, point: Point
    ) -> CriterionDerivatives:
        trace, signal, information = derivatives
        return CriterionDerivatives(
            trace, self.df * signal, self.df * (information - signal[:, None] * signal[..., None])
        )


class ScaledObjective(GaussianObjective):
    """A point holds the variances themselves, the residual's among them, as a prior on any of them needs."""

    def residual_variance(self, solution: Solution, point: Point) -> Floats:
        return point.values[:, self.parameters.residual.start]

    def _in_parameters(
        self, derivatives: CriterionDerivatives, solution: Solution, point: Point
    ) -> CriterionDerivatives:
        """Append the scale of V as a parameter, then change to the variances by the chain rule."""
        entries, residual = self.parameters.entries, point.values[:, self.parameters.residual]
        batch, count, fit = len(point), entries.count, solution.r2[:, None] / residual
        trace = np.concatenate([derivatives.trace, np.full((batch, 1), self.df)], axis=1)
        signal = np.concatenate([derivatives.signal, np.ones((batch, 1))], axis=1)
        information = np.empty((batch, count, count))
        information[:, :-1, :-1] = derivatives.information
        information[:, -1] = information[..., -1] = signal
        jacobian = np.eye(count)[None].repeat(batch, 0)
        jacobian[:, -1, entries.diagonal[self.parameters.terms]] = -self.parameters.ratios(point)
        jacobian /= self.parameters.units(point)[..., None]
        return CriterionDerivatives(
            times(jacobian, trace),
            times(jacobian, signal) * fit,
            jacobian @ information @ jacobian.mT * fit[..., None],
        )
