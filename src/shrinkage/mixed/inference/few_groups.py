"""Tests of fixed effects that keep their level when the groups are few."""

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.threads import one_thread
from shrinkage.engine.inference.bartlett import Reference, reference
from shrinkage.engine.inference.working import weighted_linear_model
from shrinkage.engine.objectives import GeneralisedFit
from shrinkage.mixed.estimation import estimate_without
from shrinkage.mixed.inference.allowance import MANY_LEVELS, fewest_levels
from shrinkage.mixed.inference.refits import linear_model
from shrinkage.mixed.record import FitRecord

SLIGHT = 1.02  # a Bartlett factor up to which chi-squared's 5% is under 6%


@one_thread()
def likelihood_ratio_reference(
    record: FitRecord, hypothesis: Floats, offset: Floats | float = 0.0
) -> Reference:
    """For the test that each row of `hypothesis` gives zero, once `offset` is added to the model's own."""
    design, df = record.design, len(hypothesis)
    if record.fit.escape:
        hypothesis = record.fit.escape.finite_part(hypothesis)
    fewest = fewest_levels(record.parameters)
    if (rows := record.structure.frame.residual) is not None:
        fewest = min(
            fewest, design.rows // len(rows.levels) if rows.kind == "diag" else len(rows.subject_levels)
        )
    if not len(hypothesis) or fewest >= MANY_LEVELS * len(design.x):
        return Reference(df)
    record.structure.require_data("With so few groups, this test")
    if isinstance(record.fit, GeneralisedFit):
        model, response = weighted_linear_model(record.fit)
    else:
        model, response = linear_model(record), record.structure.less_offset(record.structure.response)
    return reference(model, response - offset, hypothesis)._replace(df=df)


def likelihood_ratio_p_value(
    record: FitRecord, hypothesis: Floats, rhs: Floats | None = None
) -> float | None:
    """Of a generalised fit against a refit under the hypothesis, or None where chi-squared will do."""
    design, shift = record.parameters.design, np.zeros(1)
    if rhs is not None:  # any coefficients that satisfy the hypothesis become an offset
        shift = np.asarray(np.linalg.lstsq(hypothesis @ design.x_basis.T, rhs)[0], np.float64) @ design.x
    found = likelihood_ratio_reference(record, hypothesis, shift)
    if found.factor < SLIGHT:
        return None
    smaller, larger = estimate_without(record, hypothesis, shift).fitted, record.fitted
    error = smaller.criterion_error[0] + larger.criterion_error[0]
    return found.tail(max(smaller.criterion[0] - larger.criterion[0] - 2 * error, 0.0), found.df)
