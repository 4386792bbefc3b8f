"""Linear hypotheses that the user states, as equations or as a matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.errors import ShrinkageError, counted, listing, unknown
from shrinkage.core.threads import one_thread
from shrinkage.display.summary import Summarised, Summary
from shrinkage.engine.model.conditioning import independent_columns
from shrinkage.formula import Equation, read_equations
from shrinkage.mixed.inference.contrasts import p_values, t_tests
from shrinkage.mixed.inference.joint import joint_columns, joint_test
from shrinkage.mixed.inference.small_sample import SmallSample
from shrinkage.mixed.record import FitRecord


@dataclass(frozen=True, repr=False, eq=False)
class LinearTest(Summarised):
    """What `MixedFit.test` returns.

    Attributes
    ----------
    statistic, df, den_df, p_value
        Of all the equations together, as in `anova`: F after `lmer`. After `glmer` the statistic is Wald's
        chi-squared, and `den_df` is infinite.
    p_chi_squared : float or None
        After `glmer`, the statistic's plain tail. `p_value` allows for having few groups.
    table : DataFrame
        A row per equation, with `fixef`'s columns. The estimate and its interval are of the terms with
        coefficients, all moved to the left. Its p-values are not adjusted for their number.
    notes : list of str
    """

    table: pd.DataFrame
    notes: list[str]
    df: int
    statistic: float
    p_value: float
    den_df: float = np.inf
    p_chi_squared: float | None = None

    @property
    def verdict(self) -> str:
        """The joint test in a line."""
        if self.p_chi_squared is None:
            return f"F = {self.statistic:.4g} on {self.df} and {self.den_df:.4g} df, p = {self.p_value:.3g}"
        return f"Wald chi-squared = {self.statistic:.4g} on {self.df} df, p = {self.p_value:.3g}"

    def summary(self) -> Summary:
        return Summary(
            "Test of a linear hypothesis", [self.verdict], {"Each equation": self.table}, self.notes
        )


@one_thread()
def linear_test(record: FitRecord, hypothesis: Any, rhs: Any, level: float, method: str | None) -> LinearTest:
    errors, reported = SmallSample(record, method), record.structure.reported
    equations = _equations(record, hypothesis, rhs)
    labels = pd.Index([equation.label for equation in equations], name="hypothesis")
    rows, values = np.zeros((len(labels), len(reported))), np.array([equation.rhs for equation in equations])
    rows[:, reported] = [equation.weights for equation in equations]
    if (infinite := np.broadcast_to(record.fit.limits(rows.T) != 0, len(rows))).any():
        raise ShrinkageError(
            f"{listing(labels[infinite], 3)} has no finite estimate, so it has no Wald test. Use lrt, "
            "against the model without it."
        )
    sizes = np.abs(rows).max(1)
    scaled, scaled_values = rows / sizes[:, None], values / sizes
    needed = _independent(scaled, scaled_values, labels)
    found = joint_test(record, scaled[needed], errors, scaled_values[needed] if values.any() else None)
    joint: dict[str, Any] = dict(zip(joint_columns(record), map(float, found), strict=True))

    table = t_tests(record, scaled, labels, level, errors=errors)
    table["statistic"] = (table["estimate"] - scaled_values) / table["se"]
    table["p_value"] = p_values(
        table["statistic"].to_numpy() / errors.widening(scaled), table["df"].to_numpy()
    )
    for column in ("estimate", "se", "lower", "upper"):
        table[column] *= sizes
    notes = errors.notes
    if not needed.all():
        notes.append(f"The other equations imply {listing(labels[~needed], 3)}, which adds no df.")
    if not record.linear and joint["p_value"] != joint["p_chi_squared"]:
        notes.append(
            "The joint p-value allows for the number of groups, by a likelihood ratio. Plain chi-squared "
            f"gives {joint['p_chi_squared']:.3g}."
        )
    return LinearTest(table, notes, **joint | {"df": int(needed.sum())})


def _equations(record: FitRecord, hypothesis: Any, rhs: Any) -> list[Equation]:
    structure = record.structure
    if not structure.fixed_columns:
        raise ShrinkageError("The model has no fixed coefficient to test.")
    texts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if not (isinstance(texts, list | tuple) and texts and all(isinstance(text, str) for text in texts)):
        return _from_matrix(hypothesis, 0 if rhs is None else rhs, structure.fixed_columns)
    if rhs is not None:
        raise ShrinkageError("rhs is for a matrix. Write the value in the equation, as in x = 1.")
    aliased = np.array(structure.frame.coding.columns)[~record.design.x_kept].tolist()
    count, equations = len(structure.fixed_columns), []
    for equation in read_equations("\n".join(texts), [*structure.fixed_columns, *aliased]):
        if len(used := np.flatnonzero(equation.weights[count:])):
            raise ShrinkageError(
                f"{aliased[used[0]]!r} was dropped, because the other columns determine it, so "
                f"{equation.label!r} cannot be tested."
            )
        equations.append(equation._replace(weights=equation.weights[:count]))
    return equations


def _from_matrix(given: Any, rhs: Any, names: list[str]) -> list[Equation]:
    """Columns that have names are matched by them, and those left out are zero."""
    labels = None
    if isinstance(given, Mapping | pd.Series):
        given = pd.DataFrame([dict(given)])
    if isinstance(given, pd.DataFrame):
        labels = None if isinstance(given.index, pd.RangeIndex) else list(map(str, given.index))
        if not isinstance(given.columns, pd.RangeIndex):
            if strangers := [name for name in given.columns if name not in names]:
                raise unknown("coefficient", strangers[0], names)
            if given.columns.has_duplicates:
                raise ShrinkageError("The hypothesis has two columns for one coefficient. Keep one.")
            given = given.reindex(columns=names, fill_value=0)
    try:
        matrix, values = np.atleast_2d(np.asarray(given, np.float64)), np.asarray(rhs, np.float64)
    except (TypeError, ValueError):
        raise ShrinkageError(
            "A hypothesis is text, such as 'a + b = 0', or a matrix of numbers with numbers for rhs."
        ) from None
    if matrix.ndim > 2 or matrix.shape[1] != len(names) or not matrix.size:
        raise ShrinkageError(
            f"The matrix needs a row per equation and {counted(len(names), 'column')}, for {listing(names)}, "
            f"but its shape is {matrix.shape}."
        )
    if values.ndim > 1 or values.size not in (1, len(matrix)):
        raise ShrinkageError(f"rhs must be one number, or one for each of {counted(len(matrix), 'row')}.")
    if not (np.isfinite(matrix).all() and np.isfinite(values).all() and matrix.any(1).all()):
        raise ShrinkageError("The hypothesis has a missing or infinite value, or a row of zeros.")
    return [
        Equation(labels[at] if labels else f"{_spelled(row, names)} = {value:g}", row, float(value))
        for at, (row, value) in enumerate(zip(matrix, np.broadcast_to(values, len(matrix)), strict=True))
    ]


def _spelled(row: Floats, names: list[str]) -> str:
    terms = []
    for at in np.flatnonzero(row):
        size = "" if abs(row[at]) == 1 else f"{abs(row[at]):g} * "
        terms.append(f"{'-' if row[at] < 0 else '+'} {size}{names[at]}")
    return " ".join(terms).removeprefix("+ ")


def _independent(rows: Floats, values: Floats, labels: pd.Index) -> Mask:
    """Which equations the earlier ones do not imply. Refuses one that they contradict."""
    rows = rows[:, rows.any(0)]
    rows = rows / np.abs(rows).max(0)
    needed = independent_columns(rows)[1]
    shares = np.linalg.lstsq(rows[needed].T, rows[~needed].T)[0].T
    if (clash := np.abs(shares @ values[needed] - values[~needed]) > 1e-7 * np.abs(values).max()).any():
        raise ShrinkageError(f"{labels[~needed][clash][0]!r} contradicts the equations before it.")
    return needed
