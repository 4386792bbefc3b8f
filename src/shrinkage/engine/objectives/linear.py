"""Fit a linear mixed model to a batch of responses on one design."""

from dataclasses import dataclass

import numpy as np

from shrinkage.core.arrays import LARGEST_SMALL, Floats, Integers, Mask, dot
from shrinkage.core.records import Record, remember, remembered
from shrinkage.core.sparse import ModelColumns, cross_products
from shrinkage.core.threads import one_thread
from shrinkage.engine.model.cholesky import whiten
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.point import Point
from shrinkage.engine.model.priors import VariancePriors, blended
from shrinkage.engine.objectives.fitted import Fitted, vanished
from shrinkage.engine.objectives.gaussian import GaussianObjective, ProfiledObjective, ScaledObjective
from shrinkage.engine.search.moments import ratio_guess, residual_guess, starting_correlations
from shrinkage.engine.search.quadratic import Optimum
from shrinkage.engine.search.restarts import search
from shrinkage.engine.search.starts import Guess
from shrinkage.engine.solve.plan import Plan
from shrinkage.engine.solve.reduction import CrossProducts, Reduction
from shrinkage.engine.solve.solution import Solution

NO_VARIATION = 1e-12  # the share of a fixed column that lies within the levels


class LinearModel:
    """The design's share of the work, done once for any number of responses."""

    def __init__(self, plan: Plan, reml: bool, priors: VariancePriors, may_profile: bool = True) -> None:
        self.plan, self.reml = plan, reml
        self.parameters = Parameters(plan.design, priors, linear=True, may_profile=may_profile)
        self.reduction = Reduction(plan)
        self.x = self.reduction.split_x()
        self.sizes = self.reduction.sizes()


class LinearProblem:
    """A model with responses (B, rows), which are replaced by their least-squares residuals."""

    def __init__(self, model: LinearModel, responses: Floats) -> None:
        self.plan, self.parameters, self.reml, self.sizes = (
            model.plan,
            model.parameters,
            model.reml,
            model.sizes,
        )
        design = model.plan.design
        x, left = design.x, design.residual.whiten(responses)
        self.size = np.sqrt(dot(left, left))
        self.least_squares = cross_products(left, x)
        left = left - self.least_squares @ x
        self.spread = np.sqrt(dot(left, left))
        if (self.spread < 1e-4 * self.size).any():  # X is orthonormal only to rounding, so go once more
            again = cross_products(left, x)
            self.least_squares += again
            left -= again @ x
            self.spread = np.sqrt(dot(left, left))
        sums = model.reduction.sums(left)
        kept = left if design.residual_structure else None
        self.products = CrossProducts(design.observations, model.reduction.blocks, model.x, sums, kept)
        self.totals = model.reduction.totals(left, sums.between)

    def objective(self, restricted: bool = False) -> GaussianObjective:
        """A new one. With `restricted` it is REML's, whatever the model's is."""
        kind = ProfiledObjective if self.parameters.profiled else ScaledObjective
        return kind(self.plan, self.parameters, self.products, self.reml or restricted)

    def guess(self) -> Guess:
        rows = self.products.rows
        with np.errstate(all="ignore"):
            residual = residual_guess(self.products, self.sizes, self.spread**2 / rows)
            own = np.where(residual > 0, residual, 1)
            residual = blended(self.parameters.priors.residual, own, rows)
            ratios = ratio_guess(self.plan.design.layout, self.totals, self.sizes, residual)
        scalars = starting_correlations(self.parameters, len(residual))
        if (structure := self.plan.design.residual_structure) and self.products.responses is not None:
            shares, shapes = zip(*map(structure.guess, self.products.responses), strict=True)
            scalars = np.column_stack([scalars, shapes])
            if not self.parameters.priors.residual:  # the variance that is searched is the reference group's
                ratios, residual = ratios / np.array(shares)[:, None], residual * shares
        if not self.parameters.profiled:
            scalars = np.column_stack([scalars, residual])
        return Guess(ratios, self.totals, self.sizes, residual, scalars, unblended=own)

    def exact_within_levels(self, rounding: float) -> Mask:
        """Whether the first term and the fixed effects leave only rounding, with rows to spare."""
        within, gram = self.products.y.within, self.products.x.within
        noise = 1e-14 * within[:, -1] + (rounding * self.size) ** 2 / 100
        if gram.shape[1] > LARGEST_SMALL:  # a ridge is far quicker, and at most halves what is explained
            along = within[:, :-1] @ whiten(gram + NO_VARIATION * np.eye(gram.shape[1]))[0].T
            if (within[:, -1] - 2 * dot(along, along) > noise).all():
                return np.zeros(len(within), np.bool_)
        values, vectors = np.linalg.eigh(gram[0])
        varying = values > NO_VARIATION
        explained = ((within[:, :-1] @ vectors[:, varying]) ** 2 / values[varying]).sum(1)
        spare = self.products.rows - self.products.blocks.rank - varying.sum()
        return (within[:, -1] - explained <= noise) & (spare > 0)


@dataclass(frozen=True, eq=False)
class LinearFit(Record):
    problem: LinearProblem
    fitted: Fitted
    escape: None = None

    def limits(self, x: ModelColumns) -> float:
        """No estimate of a linear model is infinite."""
        return 0.0


def fit_linear(problem: LinearProblem, at: Point | None = None) -> LinearFit:
    """`at` is a point for one response, to take in place of the optimum."""
    objective = problem.objective()
    if at is None:
        found = search(objective, problem.guess())
    else:
        found = Optimum(at, np.zeros(1), np.ones(1, np.bool_), np.zeros(1, np.intp), 0 * at.values)
    members = np.arange(len(found.value))
    with np.errstate(all="ignore"):
        parts = [
            _fitted(problem, objective, found, members[chunk]) for chunk in problem.plan.chunks(len(members))
        ]
        fit = LinearFit(problem, Fitted.join(parts))
        if len(members) == 1:
            remember(solution_at_optimum, fit, objective.solve(found.point, members))
    return fit


@remembered
@one_thread()
def solution_at_optimum(fit: LinearFit) -> Solution:
    """Of a fit to one response."""
    with np.errstate(all="ignore"):
        return fit.problem.objective().solve(fit.fitted.point, np.arange(1))


def _fitted(
    problem: LinearProblem, objective: GaussianObjective, found: Optimum, responses: Integers
) -> Fitted:
    design, point = problem.plan.design, found.point[responses]
    solution = objective.solve(point, responses)
    residual = objective.residual_variance(solution, point)
    # Conditioning and whitening the columns each moved the criterion by a constant.
    shift = design.residual.log_determinant + (design.log_det_x if problem.reml else 0)
    covariance = solution.point.matrices() * residual[:, None, None]
    return Fitted(
        point=point,
        converged=found.converged[responses],
        singular=vanished(problem.parameters, point),
        steps=found.steps[responses],
        criterion=objective.criterion(solution, point) + shift,
        criterion_error=np.full(len(responses), solution.error),
        residual_variance=residual * design.residual.scale,
        coefficients=(problem.least_squares[responses] + solution.coefficients) @ design.x_basis,
        covariance=covariance,
        effects=solution.effects,
        components=problem.parameters.components(point, residual)
        if problem.parameters.shaped
        else covariance,
    )
