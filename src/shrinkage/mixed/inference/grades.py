"""What only an ordinal fit has: its thresholds, and each grade's probability."""

from itertools import pairwise

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError
from shrinkage.engine.families.ordinal import Ordinal
from shrinkage.engine.inference.coefficients import entry_covariance
from shrinkage.engine.objectives import GeneralisedFit
from shrinkage.formula import INTERCEPT
from shrinkage.mixed.inference.averaging import normal_nodes
from shrinkage.mixed.inference.contrasts import wald_table
from shrinkage.mixed.inference.small_sample import SmallSample
from shrinkage.mixed.model.outcomes.ordinal import Grades
from shrinkage.mixed.record import FitRecord


def _graded(record: FitRecord, what: str) -> tuple[Ordinal, pd.Index]:
    if not isinstance(record.outcome, Grades):
        raise ShrinkageError(f"{what} is for family='ordinal'.")
    family = record.family
    assert isinstance(family, Ordinal)
    return family, record.outcome.names


def thresholds(record: FitRecord, level: float) -> pd.DataFrame:
    """As in clmm, where the predictor has no intercept."""
    (family, names), parameters = _graded(record, "thresholds()"), record.parameters
    assert isinstance(record.fit, GeneralisedFit)
    intercept = np.array(record.structure.frame.coding.columns) == INTERCEPT
    estimate = (
        family.thresholds
        - record.fitted.coefficients[0] @ intercept
        - record.fit.limits(intercept[:, None] * 1.0)
    )
    slopes = np.zeros((len(estimate), parameters.entries.count))
    slopes[:, parameters.entries_in(parameters.family)] = family.centring
    slopes[:, parameters.entries_in(parameters.coefficients)] = -parameters.design.x_basis @ intercept
    se = np.sqrt(np.einsum("te,te->t", slopes @ entry_covariance(record.fit), slopes))
    labels = pd.Index([f"{low}|{high}" for low, high in pairwise(names)], name="threshold")
    se[~np.isfinite(estimate)] = np.nan
    # Few groups leave a threshold as uncertain as the intercept that it takes the place of.
    errors, row = SmallSample(record), intercept[None] * 1.0
    df = np.nan_to_num(errors.degrees_of_freedom(row), nan=np.inf).repeat(len(se))
    return wald_table(estimate, se, df, labels, level, errors.widening(row))[
        ["estimate", "se", "lower", "upper"]
    ]


def probabilities(record: FitRecord, predictor: Floats, variance: Floats, index: pd.Index) -> pd.DataFrame:
    """Of each grade, averaged over normal effects of this variance."""
    (family, names), deviation = _graded(record, "scale='probability'"), np.sqrt(variance)
    chances = sum(
        weight * family.probabilities(predictor + node * deviation)
        for node, weight in normal_nodes(deviation)
    )
    return pd.DataFrame(chances, index, names)
