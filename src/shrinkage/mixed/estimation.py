"""Fit a model to responses, with the checks before and after the search."""

from collections.abc import Callable
from dataclasses import replace

from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.threads import one_thread
from shrinkage.engine.families.protocol import GeneralisedFamily
from shrinkage.engine.model.priors import VariancePriors
from shrinkage.engine.objectives.accuracy import Quadrature
from shrinkage.engine.objectives.escape import without_rows
from shrinkage.engine.objectives.generalised import GeneralisedFit, GeneralisedProblem, fit_generalised
from shrinkage.engine.objectives.linear import LinearFit, LinearModel, LinearProblem, fit_linear
from shrinkage.mixed.checks import linear, separation
from shrinkage.mixed.model.structure import Structure
from shrinkage.mixed.record import FitRecord


def estimate_linear(
    structure: Structure, model: LinearModel, responses: Floats, name: Callable[[Mask], str] | None = None
) -> LinearFit:
    """`name` says which of the `responses` (B, rows) a mask picks. By default there is only the formula's."""
    name = name or (lambda _: repr(structure.formula.response))
    problem = LinearProblem(model, structure.less_offset(responses))
    linear.check_responses(structure, problem, responses, name)
    fit = fit_linear(problem)
    linear.check_optima(structure, fit, responses, name)
    return fit


def estimate_generalised(
    structure: Structure, family: GeneralisedFamily, priors: VariancePriors, quadrature: Quadrature
) -> GeneralisedFit:
    """Raises `Separation` where the response has no finite estimate."""
    offset = 0.0 if structure.frame.design.offset is None else structure.frame.design.offset
    problem, escape = GeneralisedProblem(structure.plan, family, offset, priors, quadrature), None
    if (sides := separation.extreme_cells(structure, problem)) is not None:
        plan, escape = without_rows(structure.plan, sides)
        problem = GeneralisedProblem(plan, family, escape.pinned(offset), priors, quadrature)
    separation.check_problem(structure, problem)
    fit = replace(fit_generalised(problem), escape=escape)
    separation.check_fit(structure, fit)
    return fit


@one_thread()
def by_maximum_likelihood(record: FitRecord) -> FitRecord:
    if not record.reml:
        return record
    structure = record.structure
    model = LinearModel(structure.plan, False, record.parameters.priors)
    return replace(record, fit=estimate_linear(structure, model, structure.response[None]))


@one_thread()
def estimate_without(record: FitRecord, hypothesis: Floats, shift: Floats | float = 0.0) -> GeneralisedFit:
    """With each row of `hypothesis` held at zero, and `shift` added to the offset.

    The record's own fit has passed the checks for both.
    """
    assert isinstance(record.fit, GeneralisedFit)
    return fit_generalised(
        record.fit.problem.on(record.parameters.design.without(hypothesis), record.fit.integration, shift)
    )
