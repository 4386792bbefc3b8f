"""The variance components as tables."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arguments import true_or_false
from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError
from shrinkage.engine.inference.variances import variance_errors
from shrinkage.engine.model.quantities import RESIDUAL, of_residual
from shrinkage.engine.objectives import Fit, GeneralisedFit
from shrinkage.mixed.record import FitRecord

MOST_SHOWN = 1000  # visits


def component_values(fit: Fit) -> dict[str, Floats]:
    """Each standard deviation and correlation by name, for every response."""
    quantities = fit.problem.parameters.variance_components()
    return {quantity.name: fit.fitted.value_of(quantity) for quantity in quantities}


def sigmas(fit: Fit) -> Floats:
    """For every response. Of several residual variances, it is the first's, as in nlme."""
    if isinstance(fit, GeneralisedFit):
        return np.array([fit.family.sigma])
    parameters = fit.problem.parameters
    return fit.fitted.value_of(next(of_residual(parameters.design, parameters.residual_shapes.start)))


def varcomp(record: FitRecord, se: bool = False) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    for quantity in record.parameters.variance_components():
        value = record.fitted.value_of(quantity)[0]
        if quantity.kind == "sd":
            rows.append(
                {"group": quantity.group, "term": quantity.columns[0], "variance": value**2, "sd": value}
            )
        else:
            rows[-1][quantity.heading or f"corr_{quantity.columns[0]}"] = value
    table = pd.DataFrame(rows, columns=None if rows else ["group", "term", "variance", "sd"])
    if true_or_false(se, "se"):
        errors = variance_errors(record.fit)
        table.insert(3, "se", np.where((errors > 0) & (table["variance"] > 0), errors, np.nan))
    return table


def covariance(record: FitRecord, group: str | None) -> pd.DataFrame:
    named = group in (None, RESIDUAL, RESIDUAL.lower()) and all(
        group != own.name for own in record.structure.groupings
    )
    if named and record.design.residual_structure and (group or not record.structure.groupings):
        return _residual_covariance(record)
    position = record.structure.find_group(group)
    columns = record.structure.random_columns(position)
    matrix, kept = record.design.covariance(record.fitted.covariance, position)[0], list(columns.values())
    return pd.DataFrame(matrix[np.ix_(kept, kept)], list(columns), list(columns))


def _residual_covariance(record: FitRecord) -> pd.DataFrame:
    """Between the visits of a subject that has them all."""
    rows, fitted = record.structure.frame.residual, record.residual_covariance
    assert rows
    assert fitted
    if rows.kind == "field" or not rows.names or len(rows.levels) > MOST_SHOWN:
        raise ShrinkageError("This residual has no short list of visits. varcomp() gives its parameters.")
    correlations = np.eye(len(rows.levels))
    if rows.kind in ("ar1", "car1"):
        times = np.zeros(len(rows.levels))
        times[rows.visits] = rows.times[0]
        lags = np.abs(times[:, None] - times) * fitted.structure.correlations[0].power
        correlations = fitted.correlations[0] ** lags
    elif rows.kind != "diag":
        later, earlier = np.tril_indices(len(rows.levels), -1)
        correlations[later, earlier] = correlations[earlier, later] = fitted.correlations
    deviations = np.sqrt(fitted.variances * record.fitted.residual_variance[0])
    labels = rows.levels.rename(rows.names[0])
    return pd.DataFrame(correlations * deviations * deviations[:, None], labels, labels)
