"""How far the fixed coefficients would move without each level of a grouping, with the variances held.

With X whitened so that X'V^-1 X = I, let A = V^-1 X, P = V^-1 - AA' and r = Py. Deleting the rows I takes
A_I' P_II^-1 r_I from the coefficients (Christensen, Pearson and Johnson, 1992). If no effect joins levels,
V has a block V_I for each, and that is (1 - G)^-1 A_I' V_I r_I, with the level's leverage G = A_I' V_I A_I.
Otherwise the same is a first answer, which conjugate gradients put right for the levels that matter most.
"""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.memory import require
from shrinkage.core.progress import progress
from shrinkage.core.sparse import dense
from shrinkage.core.threads import one_thread
from shrinkage.engine.inference.coefficients import coefficient_root
from shrinkage.engine.inference.posterior import posterior
from shrinkage.engine.model.levels import level_sums
from shrinkage.engine.objectives import GeneralisedFit
from shrinkage.engine.solve.reduction import Reduction
from shrinkage.mixed.record import FitRecord, linear_predictor

MOST_WORK = 5e9  # multiplications, or a few seconds
REFINED_CELLS, MOST_REFINED = 2_000_000, 500  # rows times levels, and levels
INDISPENSABLE = 1 - 1e-8  # a leverage at which the other levels say nothing of some coefficient
LARGE_SHIFT = 0.5  # standard errors
FALSE_ALARMS = 0.001  # the chance that a sound model has any level which is too far out
LEAST_DEVIATION = 3.0  # with few levels none can be further out, and so none is flagged


@one_thread()
def influence(record: FitRecord, group: str | None) -> pd.DataFrame:
    structure = record.structure
    position = structure.find_group(group)
    _check(record, position)
    with progress("Measuring influence"):
        rows = _Deletions(record, position)
        changes, variances = rows.first_answers()
        lost = np.isnan(changes[:, 0])
        surprising = _surprising(record, rows, changes, variances)
        rows.refine(changes)
    coefficients = -changes @ rows.root[:, structure.reported]
    shifts = coefficients / np.linalg.norm(coefficient_root(record.fit), axis=0)[structure.reported]
    largest = np.abs(np.nan_to_num(shifts)).argmax(1)
    found = {
        "n": np.bincount(rows.codes, minlength=len(changes)),
        "cooks_distance": (changes**2).mean(1),
        "term": pd.Series(np.array(structure.fixed_columns, object)[largest]).mask(lost).array,
        "largest_shift": shifts[np.arange(len(shifts)), largest],
        "influential": (surprising & (np.abs(shifts) > LARGE_SHIFT)).any(1),
    }
    found |= {
        f"change_{name}": own for name, own in zip(structure.fixed_columns, coefficients.T, strict=True)
    }
    table = pd.DataFrame(found, structure.groupings[position].levels)
    return table.sort_values("cooks_distance", ascending=False, kind="stable")


def _check(record: FitRecord, position: int) -> None:
    record.structure.require_rows("influence()", "Fit a sample of the groups in memory.")
    design, instead = record.design, "Fit the model again without the levels in doubt."
    term, columns = design.terms[design.place[position]], len(design.x)
    if not record.structure.fixed_columns:
        raise ShrinkageError("The model has no fixed coefficient for a level to influence.")
    if not term.grouped:
        raise ShrinkageError(
            f"The levels of {term.name!r} share rows or relatives, so their influence is not measured. "
            f"{instead}"
        )
    if record.fit.escape:
        raise ShrinkageError("Some coefficients are infinite, so no level's influence on them is measured.")
    if columns**2 * (design.rows + columns * term.levels) > MOST_WORK:
        raise ShrinkageError(
            f"The influence of {term.levels:,} levels on {columns:,} coefficients would take too long. "
            f"{instead}"
        )
    size = 8 * columns * (5 * design.rows + 6 * columns * term.levels)
    require(size, f"The influence of {term.levels:,} levels", instead)


class _Deletions:
    """The linear model at the fit, in whitened rows. Changes in the coefficients are whitened too."""

    def __init__(self, record: FitRecord, position: int) -> None:
        around = posterior(record.fit).at_mode()
        self.plan, self.design, self.solution = around.plan, around.design, around.at_estimate.solution
        design, solution = self.design, self.solution
        self.term, self.correlated = design.terms[design.place[position]], record.residual_covariance
        self.codes, self.levels = self.term.codes, self.term.levels
        self.nested = [own for own in design.random_terms() if own[0].lies_within(self.term)]
        self._check_residuals()

        sigma = np.sqrt(record.fitted.residual_variance[0] / design.residual.scale)
        whitener = solution.columns[0, :-1, :-1]
        self.root = sigma * whitener @ design.x_basis  # to the caller's coefficients
        self.x = whitener @ design.x
        left = self.x - design.times_z(solution.column_effects[0, :-1])
        self.a = self._precision(left)
        self.between = self._shared(self.a)
        self.own = left + self.between  # V_I A_I
        residuals = design.residual.whiten(record.family.working_residuals(linear_predictor(record))[None])
        self.r = self._precision(residuals / sigma)
        # A generalised fit's coefficients are not quite those of its linear model.
        self.r -= self.r @ self.x.T @ self.a

    def sums(self, left: Floats, right: Floats) -> Floats:
        """Each level's left @ right.T."""
        return level_sums(self.codes, self.levels, left, right).transpose(2, 0, 1)

    def first_answers(self) -> tuple[Floats, Floats]:
        """What each level adds to the coefficients, and the variance of that in each of the caller's."""
        leverages, axes = np.linalg.eigh(self.sums(self.a, self.own))
        x = dense(self.design.x)
        plain = self.sums(x, x)
        lost = np.trace(plain, axis1=1, axis2=2) > INDISPENSABLE
        lost[lost] = np.linalg.eigvalsh(plain[lost])[:, -1] > INDISPENSABLE
        leverages = np.where(lost[:, None], np.nan, np.clip(leverages, 0, INDISPENSABLE))
        changes = axes @ (axes.mT @ self.sums(self.own, self.r) / (1 - leverages)[..., None])
        variances = np.einsum("qa,qac->qc", leverages / (1 - leverages), (axes.mT @ self.root) ** 2)
        return changes[..., 0], variances

    def refine(self, changes: Floats) -> None:
        """Solve for the largest of `changes`, in place, where other effects join the levels."""
        count = min(REFINED_CELLS // self.design.rows, MOST_REFINED, np.isfinite(changes[:, 0]).sum())
        if len(self.nested) == len(self.design.random_terms()) or self.plan.approximate or not count:
            return
        from scipy.sparse.linalg import LinearOperator, cg

        chosen: Integers = np.argsort(-(changes**2).sum(1))[:count]
        column, row = np.nonzero(self.codes == chosen[:, None])
        split = getattr(self.solution, "split", None) or Reduction(self.plan).split

        def spread(values: Floats) -> Floats:
            columns = np.zeros((count, self.design.rows))
            columns[column, row] = values
            return columns

        def times_p(values: Floats) -> Floats:
            scores = self.solution.project(split(spread(values)))[1]
            left = (columns := spread(values)) - self.design.times_z(self.solution.effects_of(scores)[0])
            fixed = np.einsum("rc,cr->r", (columns @ self.a.T)[column], self.a[:, row])
            return self._precision(left)[column, row] - fixed

        def together(values: Floats) -> Floats:
            """The levels' rows do not overlap, so one column holds them all."""
            out = np.zeros((1, self.design.rows))
            out[0, row] = values
            return out

        shape = len(row), len(row)
        guess = LinearOperator(shape, lambda v: v + self._shared(together(v))[0, row], dtype=float)
        solved = cg(
            LinearOperator(shape, times_p, dtype=float), self.r[0, row], M=guess, rtol=1e-6, maxiter=60
        )
        changes[chosen] = self.sums(self.a, together(solved[0]))[chosen, :, 0]

    def _shared(self, columns: Floats) -> Floats:
        """Z S Z' times the columns, for the terms whose levels each lie in one of this grouping's."""
        out, matrix = np.zeros(columns.shape), self.solution.point.matrices()[0]
        for term, span in self.nested:
            term.add_to(out, matrix[span.columns, span.columns] @ term.totals(columns))
        return out

    def _precision(self, columns: Floats) -> Floats:
        """That of the residuals, times the columns."""
        if (own := self.correlated) is None:
            return columns
        return own.in_rows(own.times(own.in_cells(columns)))

    def _check_residuals(self) -> None:
        """Scaling each level's rows commutes with their precision only if that joins no two levels."""
        if self.correlated is None:
            return
        rng = np.random.default_rng(0)
        column, scale = rng.normal(size=(1, self.design.rows)), rng.normal(size=self.levels)[self.codes]
        if not np.allclose(self._precision(scale * column), scale * self._precision(column), atol=1e-6):
            raise ShrinkageError(
                f"Residuals are correlated across the levels of {self.term.name!r}, so their influence is "
                "not measured. Fit the model again without the levels in doubt."
            )


def _surprising(record: FitRecord, rows: _Deletions, changes: Floats, variances: Floats) -> np.ndarray:
    """For each level and coefficient, whether the change is more than the model itself would give."""
    reported = record.structure.reported
    root = rows.root[:, reported]
    a, own = root.T @ rows.a, root.T @ rows.own

    def by_level(columns: Floats) -> Floats:
        return rows.sums(columns, np.ones((1, columns.shape[1])))[..., 0]

    with np.errstate(all="ignore"):
        z, weights = np.abs(changes @ root) / np.sqrt(variances[:, reported]), by_level(a * own)
        if isinstance(record.fit, GeneralisedFit):
            # Rare events have a Poisson's tail, and not a normal's. This is the root of its deviance.
            family, predictor = record.fit.family, linear_predictor(record)
            skews = np.abs(family.expand(predictor).weight_slope) / family.working_weights(predictor) ** 1.5
            skew = np.maximum(by_level(np.abs(a) ** 3 * skews) / weights**1.5, 1e-3)
            z = np.sqrt(2 * ((1 + z * skew) * np.log1p(z * skew) - z * skew)) / skew
        # An outlying level inflates the variances that it is judged by, so take its own part out of them.
        share = np.einsum("cr,cr->c", a, root.T @ rows.between) / weights.sum(0)
        df = np.clip((rows.levels - 1) / share**2, 2, max(rows.design.rows - len(rows.x), 2))
        t = z * np.sqrt((df - 1) / np.maximum(df - z**2, 1e-9))
        return (z > LEAST_DEVIATION) & (2 * stdtr(df - 1, -t) * z.size < FALSE_ALARMS)
