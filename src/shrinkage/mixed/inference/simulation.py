"""Responses drawn from a fit, and fits to them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from shrinkage.core.arguments import Seed, generator, whole_number
from shrinkage.core.arrays import Floats
from shrinkage.core.memory import require
from shrinkage.core.progress import progress
from shrinkage.engine.inference.effects import draw_group_effects
from shrinkage.engine.objectives import Fit, GeneralisedFit
from shrinkage.engine.objectives.linear import LinearProblem, fit_linear
from shrinkage.mixed.checks.separation import Separation
from shrinkage.mixed.estimation import estimate_generalised
from shrinkage.mixed.inference.refits import batch_size, linear_model
from shrinkage.mixed.model.outcomes import GeneralisedOutcome
from shrinkage.mixed.model.structure import Structure
from shrinkage.mixed.record import FitRecord, linear_predictor


@progress("Simulating")
def simulate(record: FitRecord, n: int, rng: Seed, new_effects: bool) -> pd.DataFrame:
    structure = record.structure
    structure.require_rows("simulate()", "Fit a table in memory, such as a sample of the groups.")
    require(
        24.0 * whole_number(n, "n") * record.design.rows,
        f"Simulating {n:,} responses",
        "Draw fewer at a time.",
    )
    rng = generator(rng)
    predictors = (
        draw_predictors(record, n, rng) if new_effects else linear_predictor(record)[None].repeat(n, 0)
    )
    return pd.DataFrame(
        record.outcome.draw(record.family, predictors, rng).T, structure.frame.index, copy=False
    )


def draw_predictors(record: FitRecord, count: int, rng: np.random.Generator) -> Floats:
    """Linear predictors with new effects, (count, rows)."""
    design, whole = record.design, record.structure.frame.design
    predictor = design.residual.colour(draw_group_effects(design, record.fitted.covariance[0], count, rng))
    predictor += record.fitted.coefficients[0] @ whole.x + (0 if whole.offset is None else whole.offset)
    return record.fit.escape.pinned(predictor) if record.fit.escape else predictor


def with_copies_apart(record: FitRecord) -> FitRecord:
    """The same fit with a row for each copy that a weight stands for, where their mean would not do."""
    fit, outcome, frame = record.fit, record.outcome, record.structure.frame
    if not isinstance(fit, GeneralisedFit) or fit.family.mean_suffices or (fit.family.copies == 1).all():
        return record
    assert isinstance(outcome, GeneralisedOutcome)
    copies = fit.family.copies
    require(8.0 * copies.sum() * (len(frame.design.x) + 20), "A row for each copy", "Use method='profile'.")
    rows = np.arange(len(copies)).repeat(copies.astype(np.intp))
    frame = replace(
        frame,
        response=record.structure.response[..., rows],
        weights=None,
        design=frame.design.take(rows),
        index=frame.index[rows],
        rows=frame.rows[rows],
        parts={name: (coding, design.take(rows)) for name, (coding, design) in frame.parts.items()},
    )
    related = record.structure.relationships
    apart = Structure(frame, "auto", linear=False, thresholds=outcome.graded, relationships=related)
    outcome = replace(outcome, structure=apart)
    fit = estimate_generalised(
        outcome.structure, outcome.family(record.link), record.parameters.priors, record.quadrature
    )
    return FitRecord(outcome.structure, outcome, fit)


def replicate_fits(record: FitRecord, count: int, rng: np.random.Generator) -> Iterator[Fit]:
    """Fits to `count` new responses, a batch at a time. One with no estimate is left out."""
    structure, size = record.structure, batch_size(record)
    for start in range(0, count, size):
        predictors = draw_predictors(record, min(size, count - start), rng)
        if isinstance(record.fit, GeneralisedFit):
            family = record.fit.family.replicate(predictors[0], rng)
            try:
                yield estimate_generalised(
                    structure, family, record.parameters.priors, record.fit.integration
                )
            except Separation:
                continue
        else:
            responses = structure.less_offset(record.family.draw(predictors, rng))
            yield fit_linear(LinearProblem(linear_model(record), responses))
