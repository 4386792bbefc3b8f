"""Fit a generalised linear mixed model to one response."""

from dataclasses import dataclass, field, replace

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.records import Record
from shrinkage.core.sparse import ModelColumns
from shrinkage.engine.families.protocol import GeneralisedFamily
from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.priors import VariancePriors
from shrinkage.engine.objectives.accuracy import Attempt, Integration, Quadrature, first_nodes, refine
from shrinkage.engine.objectives.escape import Escape
from shrinkage.engine.objectives.fitted import Fitted, vanished
from shrinkage.engine.objectives.glm import regress
from shrinkage.engine.objectives.laplace import LaplaceObjective
from shrinkage.engine.objectives.mode import Working
from shrinkage.engine.objectives.propagation import Propagation, PropagationObjective
from shrinkage.engine.objectives.quadrature import QuadratureObjective
from shrinkage.engine.search.moments import ratio_guess, starting_correlations
from shrinkage.engine.search.restarts import search
from shrinkage.engine.search.starts import Guess
from shrinkage.engine.solve.plan import Plan
from shrinkage.engine.solve.reduction import NO_DATA

LARGEST_START = 10.0  # a variance on the link scale
CLEARLY_LOWER = 1e-3  # of one criterion than another


class GeneralisedProblem:
    def __init__(
        self,
        plan: Plan,
        family: GeneralisedFamily,
        offset: Floats | float,
        priors: VariancePriors,
        quadrature: Quadrature = 1,
    ) -> None:
        self.plan, self.family, self.offset, self.quadrature = plan, family, offset, quadrature
        self.parameters = Parameters(plan.design, priors, linear=False, family=family.scalars)
        with np.errstate(all="ignore"):
            self.regression = regress(family, plan.design.x, offset)
            self.family = family.started(self.regression.coefficients @ plan.design.x + offset)

    def on(
        self, design: ConditionedDesign, quadrature: Quadrature, shift: Floats | float = 0.0
    ) -> "GeneralisedProblem":
        """The same problem, with other fixed columns, and with `shift` added to the offset."""
        plan = replace(self.plan, design=design)
        return GeneralisedProblem(plan, self.family, self.offset + shift, self.parameters.priors, quadrature)

    def objective(self, start: Working | None, integration: Integration = 1) -> LaplaceObjective:
        model = self.plan, self.parameters, self.family, self.offset, start
        if isinstance(integration, Propagation):
            return PropagationObjective(*model, integration)
        return LaplaceObjective(*model) if integration == 1 else QuadratureObjective(*model, integration)


@dataclass(frozen=True, eq=False)
class GeneralisedFit(Record):
    problem: GeneralisedProblem
    fitted: Fitted
    integration: Integration = 1
    shortfall: float = 0.0  # between the criteria of the last two rules of quadrature that were tried
    escape: Escape | None = field(default=None, kw_only=True)  # then the problem is that of the other rows

    def limits(self, x: ModelColumns) -> Floats | float:
        """What to add to each combination of the coefficients: zero, unless it is infinite."""
        return self.escape.limits(x) if self.escape else 0.0

    @property
    def family(self) -> GeneralisedFamily:
        """At its estimated parameters."""
        return self.problem.family.at(self.fitted.point.values[0, self.problem.parameters.family])

    def predictor(self) -> Floats:
        """In each row, with the effects."""
        problem, design = self.problem, self.problem.plan.design
        fixed = self.fitted.point.values[0, problem.parameters.coefficients] @ design.x + problem.offset
        return fixed + design.times_z(self.fitted.effects)[0]

    def objective(self) -> LaplaceObjective:
        """A new one by the fit's own method, which starts from its mode."""
        start = Working(self.problem.plan, self.family, self.predictor())
        return self.problem.objective(start, self.integration)


def fit_generalised(problem: GeneralisedProblem) -> GeneralisedFit:
    parameters = problem.parameters
    with np.errstate(all="ignore"):
        start, guess = _starting_point(problem)
        nodes = first_nodes(problem.plan.design, problem.quadrature, float(problem.family.observations.sum()))
        objective = problem.objective(start, nodes)
        first = Attempt(nodes, objective, search(objective, guess))
        if (values := problem.family.second_start()) is not None:
            guess.scalars[0, -len(values) :], objective = values, problem.objective(start, nodes)
            other = search(objective, guess)
            lower = other.converged[0] and other.value[0] < first.found.value[0] - CLEARLY_LOWER
            if lower and not problem.family.at(other.point.values[0, parameters.family]).degenerate:
                first = Attempt(nodes, objective, other)
        integration, objective, found, shortfall = refine(first, problem.quadrature, problem.objective)
        criterion = objective.criterion(found)
        mode = objective.mode(found.point)
    fitted = Fitted(
        point=found.point,
        converged=found.converged,
        singular=vanished(parameters, found.point),
        steps=found.steps,
        criterion=criterion,
        criterion_error=np.array([mode.elimination.error]),
        residual_variance=np.ones(1),
        coefficients=found.point.values[:, parameters.coefficients] @ problem.plan.design.x_basis,
        covariance=mode.elimination.point.matrices(),
        effects=mode.effects,
        components=parameters.components(found.point, np.ones(1)),
    )
    return GeneralisedFit(problem, fitted, integration, shortfall)


def _starting_point(problem: GeneralisedProblem) -> tuple[Working, Guess]:
    """From the model without random effects."""
    design, coefficients = problem.plan.design, problem.regression.coefficients
    fixed = coefficients @ design.x + problem.offset
    working = Working(problem.plan, problem.family, fixed)
    weights = (
        working.expansion.weight
        if working.expansion.weight.min() > 0
        else problem.family.working_weights(fixed)
    )
    totals = design.totals(working.expansion.score[None])
    sizes = np.concatenate([term.weighted(np.sqrt(weights)).sizes() for term in design.terms]) + NO_DATA
    # Far from zero the linear approximation overstates a variance, as exp(u) - 1 does u.
    ratios = np.log1p(ratio_guess(design.layout, totals, sizes, np.ones(1)))
    # That model's predictor is the link of a mean over the groups, and not the median group's.
    shift = problem.family.link.median_shift(float(np.minimum(ratios, LARGEST_START)[:, design.idle :].sum()))
    correlations = starting_correlations(problem.parameters, 1)[0]
    shifted = coefficients + shift * (design.x @ np.ones(design.rows))
    scalars = np.concatenate([correlations, shifted, problem.family.values])[None]
    return working, Guess(ratios, totals, sizes, np.ones(1), scalars, LARGEST_START)
