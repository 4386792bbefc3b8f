"""Many fits of one design, and responses drawn from a fit."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, counted, listing
from shrinkage.core.progress import progress
from shrinkage.core.records import remembered
from shrinkage.core.threads import one_thread
from shrinkage.display.summary import Summarised, Summary
from shrinkage.engine.inference.coefficients import coefficient_errors
from shrinkage.engine.objectives import Fit
from shrinkage.engine.objectives.fitted import Fitted
from shrinkage.engine.objectives.linear import LinearModel
from shrinkage.mixed.checks.separation import Separation
from shrinkage.mixed.estimation import estimate_generalised, estimate_linear
from shrinkage.mixed.inference.allowance import allowance
from shrinkage.mixed.inference.components import component_values, sigmas
from shrinkage.mixed.inference.contrasts import p_values, reported_coefficients
from shrinkage.mixed.inference.parts import MEAN, FittedPart
from shrinkage.mixed.model.outcomes import GeneralisedOutcome, Outcome
from shrinkage.mixed.model.structure import Structure
from shrinkage.mixed.record import FitRecord
from shrinkage.tables.columns import Columns

BATCH_CELLS = 2_000_000  # of the responses and cross-products that refits hold at once


class Refits(Summarised):
    """One design fitted to B responses. Arrays have shape (B,), and tables a row per response.

    Attributes
    ----------
    criterion, sigma, converged, singular : arrays
        As for a single fit.
    """

    def __init__(self, outcome: Outcome, batches: list[Fit], labels: pd.Index) -> None:
        self._outcome, self._structure = outcome, outcome.structure
        self._batches, self._labels = batches, labels
        self._fitted = fitted = Fitted.join([batch.fitted for batch in batches])
        self.criterion, self.converged = fitted.criterion, fitted.converged
        self.sigma, self.singular = (
            np.concatenate([sigmas(batch) for batch in batches]),
            fitted.singular.any(1),
        )

    def __len__(self) -> int:
        return len(self.criterion)

    def fixef(self, *, part: str = MEAN) -> pd.DataFrame:
        """The fixed coefficients, a column each. `part` is as for a single fit."""
        if part != MEAN:
            parts = [FittedPart(self._outcome, batch, part) for batch in self._batches]
            return pd.DataFrame([own.coefficients() for own in parts], self._labels, parts[0].part.columns)
        values = np.concatenate([reported_coefficients(self._structure, batch) for batch in self._batches])
        return pd.DataFrame(values, self._labels, self._structure.fixed_columns)

    def fixef_se(self) -> pd.DataFrame:
        """Their standard errors."""
        return self._fixed(self._errors()[0])

    def fixef_p_value(self) -> pd.DataFrame:
        """Their p-values, as in a single fit's `fixef`."""
        errors, df = self._errors()
        for place, found in enumerate(map(allowance, self._batches)):
            if found:  # a generalised batch is one response
                each = np.eye(errors.shape[1])
                errors[place] *= found.widening(each)
                df[place] = found.degrees_of_freedom(each)
        with np.errstate(invalid="ignore"):  # an aliased column has no error
            return self._fixed(p_values(self._fitted.coefficients / errors, df))

    def _errors(self) -> Floats:
        """The standard errors, and their degrees of freedom."""
        return np.concatenate([coefficient_errors(batch) for batch in self._batches], axis=1)

    def _fixed(self, values: Floats) -> pd.DataFrame:
        table = self.fixef()
        table[:] = np.where(np.isfinite(table), values[:, self._structure.reported], np.nan)
        return table

    def varcomp(self) -> pd.DataFrame:
        """Standard deviations and correlations, named as in `confint`."""
        parts = [pd.DataFrame(component_values(batch)) for batch in self._batches]
        return pd.concat(parts).set_axis(self._labels)

    def ranef(self, group: str | None = None, term: str | None = None) -> pd.DataFrame:
        """One term's BLUPs, a column per level."""
        position = self._structure.find_group(group)
        _, column = self._structure.find_column(position, term)
        effects = self._structure.design.effects(self._fitted.effects, position)[:, column]
        return pd.DataFrame(effects, self._labels, self._structure.groupings[position].levels)

    def summary(self) -> Summary:
        values = pd.concat([self.fixef(), self.varcomp()], axis=1)
        facts = [
            self._structure.formula.text,
            f"{self.singular.sum():,} singular, {(~self.converged).sum():,} not converged",
        ]
        return Summary(counted(len(self), "refit"), facts, {"": values.agg(["mean", "std", "min", "max"]).T})


def batch_size(record: FitRecord) -> int:
    """How many responses are fitted at once."""
    if not record.linear:
        return 1
    design, layout = record.design, record.design.layout
    cells = (
        design.rows + (len(design.x) + 1) * (layout.size + len(design.x)) + record.parameters.entries.count**2
    )
    return min(max(1, BATCH_CELLS // cells), 4096)


@remembered
def linear_model(record: FitRecord) -> LinearModel:
    return LinearModel(record.structure.plan, record.reml, record.parameters.priors)


@one_thread()
def refit(record: FitRecord, responses: Any) -> Refits:
    record.structure.require_rows("refit()", "Call lmer for each response.")
    values, labels = _as_matrix(responses, record.structure)
    batches, size = [], batch_size(record)
    with progress("Refits", len(labels)) as advance:
        for start in range(0, len(labels), size):
            chunk = np.array(values[:, start : start + size].T, np.float64, order="C")
            names = labels[start : start + len(chunk)]
            if not (finite := np.isfinite(chunk).all(1)).all():
                raise ShrinkageError(
                    f"Response {listing(names[~finite], 3)} has missing or infinite values. Refits share "
                    "their rows, so fit it by itself."
                )
            batches.append(_fit_batch(record, chunk, names))
            advance(len(chunk))
    return Refits(record.outcome, batches, labels)


def _fit_batch(record: FitRecord, responses: Floats, labels: pd.Index) -> Fit:
    """A response with no estimate is refused by its label."""
    structure, outcome = record.structure, record.outcome
    if not isinstance(outcome, GeneralisedOutcome):
        return estimate_linear(structure, linear_model(record), responses, lambda at: listing(labels[at], 3))
    try:
        return estimate_generalised(
            structure,
            outcome.reread(record.family, responses[0]),
            record.parameters.priors,
            record.quadrature,
        )
    except Separation as cause:
        raise ShrinkageError(f"In response {labels[0]}: {cause}") from None


def _as_matrix(responses: Any, structure: Structure) -> tuple[Any, pd.Index]:
    """The responses on the rows that the fit used, (rows, B), and their labels."""
    if isinstance(responses, np.ndarray | list | tuple | pd.Series):
        try:
            values = np.asarray(responses)
            values = values if values.dtype.kind in "fiub" else values.astype(np.float64)
        except (TypeError, ValueError):
            raise ShrinkageError(
                "The responses must be a matrix of numbers, with a column for each."
            ) from None
        values = values[:, None] if values.ndim == 1 else values
        labels = pd.RangeIndex(values.shape[-1] if values.ndim else 0)
    elif isinstance(responses, pd.DataFrame) and (responses.dtypes == np.float64).all():
        values, labels = responses.to_numpy(), responses.columns
    else:
        columns = Columns(responses)
        values, labels = (
            np.array([columns.numbers(name) for name in columns.names]).T,
            pd.Index(columns.names),
        )
    used, given = structure.design.rows, structure.design.rows + sum(structure.frame.left_out.values())
    if values.ndim != 2 or len(values) not in (used, given) or not len(labels):
        raise ShrinkageError(
            f"The responses must have a row for each of the fit's {used:,} rows and a column for each "
            f"response, but their shape is {values.shape}."
        )
    return values if len(values) == used else values[structure.frame.rows], labels
