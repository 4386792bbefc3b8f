"""A linear model at the variances of another fit, with no search of its own."""

from typing import Any

import numpy as np

from shrinkage.core.threads import one_thread
from shrinkage.engine.model.point import Point
from shrinkage.engine.model.priors import NEARLY_INFINITE, Flat
from shrinkage.engine.objectives.linear import LinearModel, LinearProblem, fit_linear
from shrinkage.formula import model_frame, parse, parse_residual
from shrinkage.mixed.fit import MixedFit
from shrinkage.mixed.model.outcomes import Outcome
from shrinkage.mixed.model.priors import variance_priors
from shrinkage.mixed.model.structure import Structure
from shrinkage.mixed.record import FitRecord


@one_thread()
def with_flat_term(other: MixedFit, flat: str, formula: str, data: Any, weights: str | None) -> MixedFit:
    """`flat` is a fixed factor. The other terms keep the ratios, and the residuals the structure, of `other`.

    Both models have the same rows, and terms of one column each. Only the overall scale is estimated.
    """
    old, residual = other._record, None if other.residual is None else parse_residual(other.residual)
    frame = model_frame(parse(formula), data, weights, residual=residual)
    structure = Structure(frame, "exact", weights=weights)
    model = LinearModel(structure.plan, True, variance_priors({flat: Flat()}, structure))
    problem = LinearProblem(model, structure.response[None])
    known, ratios = old.fitted.point.values, np.zeros((1, problem.parameters.terms.stop))
    for name in (grouping.name for grouping in structure.groupings):
        ratio = NEARLY_INFINITE if name == flat else known[:, _place(old.structure, name)]
        ratios[:, _place(structure, name)] = ratio
    fit = fit_linear(problem, Point.diagonal(ratios).extended(known[:, old.parameters.shapes]))
    return MixedFit(FitRecord(structure, Outcome(structure), fit))


def _place(structure: Structure, name: str) -> int:
    design = structure.design
    return design.layout.terms[design.place[structure.find_group(name)]].columns.start
