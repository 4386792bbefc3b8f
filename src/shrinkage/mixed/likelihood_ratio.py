"""The likelihood-ratio test of two nested fits."""

from dataclasses import dataclass
from typing import overload

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from shrinkage.core.errors import ShrinkageError, named_rows
from shrinkage.core.progress import progress
from shrinkage.display.summary import Summarised, Summary
from shrinkage.engine.inference.bartlett import Reference
from shrinkage.mixed.checks import nesting
from shrinkage.mixed.estimation import by_maximum_likelihood
from shrinkage.mixed.fit import MixedFit
from shrinkage.mixed.inference.few_groups import likelihood_ratio_reference
from shrinkage.mixed.integration import method_name, on_one_footing
from shrinkage.mixed.likelihood_sequence import LikelihoodSequence, sequence
from shrinkage.mixed.model.parts import DISPERSION, ZERO

ABSENT = {DISPERSION: "a dispersion", ZERO: "an inflation"}


@dataclass(frozen=True, repr=False, eq=False)
class LikelihoodRatio(Summarised):
    """What `lrt` returns.

    Attributes
    ----------
    statistic, df
        The fall in -2 log likelihood, and the parameters added.
    p_value, p_chi_squared : float
        Where fixed effects are tested, `p_value` allows for having few groups. `p_chi_squared` is the
        plain chi-squared tail, as in R.
    statistic_error : float
        The Monte Carlo standard error of `statistic`, zero for exact fits. `p_value` is that of the
        statistic less twice this.
    reml, refitted : bool
        Whether restricted likelihoods were compared, and whether a REML fit was redone by ML.
    boundary : bool
        Whether the smaller model sets a variance, a dispersion or an inflation to zero,
        which makes `p_value` too large.
    table : DataFrame
        A row per model, the smaller first: formula, n_parameters, criterion, aic and bic.
    notes : list of str
    """

    statistic: float
    df: int
    p_value: float
    p_chi_squared: float
    statistic_error: float
    reml: bool
    refitted: bool
    boundary: bool
    table: pd.DataFrame
    notes: list[str]

    def summary(self) -> Summary:
        facts = [f"{model.capitalize()}: {formula}" for model, formula in self.table["formula"].items()]
        facts.append(f"Chi-squared {self.statistic:.2f} on {self.df} df, p = {self.p_value:.3g}")
        if f"{self.p_chi_squared:.3g}" != f"{self.p_value:.3g}":
            facts.append(
                f"That allows for the number of groups. Plain chi-squared gives {self.p_chi_squared:.3g}"
            )
        title = f"Likelihood-ratio test, by {'REML' if self.reml else 'maximum likelihood'}"
        return Summary(title, facts, {"Models": self.table.drop(columns="formula")}, self.notes)


@overload
def lrt(fit0: MixedFit, fit1: MixedFit) -> LikelihoodRatio: ...
@overload
def lrt(fit0: MixedFit, fit1: MixedFit, fit2: MixedFit, /, *more: MixedFit) -> LikelihoodSequence: ...
@progress("Testing")
def lrt(fit0: MixedFit, fit1: MixedFit, *more: MixedFit) -> LikelihoodRatio | LikelihoodSequence:
    """Test a model against a larger one that contains it, on the same rows.

    REML fits are refitted by maximum likelihood if their fixed effects differ.

    Parameters
    ----------
    fit0, fit1 : MixedFit
        In either order. They may have `Fixed` variances, but no other priors.
    *more : MixedFit
        Further fits. Each is then tested against the next smaller, in one `table`.

    Examples
    --------
    >>> import shrinkage as sh
    >>> games = sh.example().query("season == 2016")
    >>> home = sh.lmer("home_goals ~ (1 | home)", games)
    >>> sh.lrt(home, sh.lmer("home_goals ~ (1 | home) + (1 | away)", games)).df
    1
    """
    for fit in (fit0, fit1, *more):
        _check_testable(fit)
    if more:
        return sequence((fit0, fit1, *more), lrt)
    _check_same_data(fit0, fit1)
    small, large = sorted((fit0, fit1), key=lambda fit: fit.n_parameters)
    if not (df := large.n_parameters - small.n_parameters):
        raise ShrinkageError(
            f"Both models have {small.n_parameters} parameters, so neither is nested in the other. Compare "
            "the aic of fits with reml=False."
        )
    nesting.check_fixed(small._record, large._record)
    added, notes = nesting.added_variances(small._record, large._record), []
    parts = nesting.added_parts(small._record, large._record)
    same_fixed = len(small.coefficients) == len(large.coefficients)
    if refitted := small.reml != large.reml or (small.reml and not same_fixed):
        small, large = (MixedFit(by_maximum_likelihood(fit._record)) for fit in (small, large))
        cause = "only one fit used REML" if same_fixed else "REML cannot compare different fixed effects"
        notes.append(f"Refitted by maximum likelihood, because {cause}.")
    if not small._record.linear:
        before = small.criterion, large.criterion
        small, large = map(MixedFit, on_one_footing(small._record, large._record))
        if before != (small.criterion, large.criterion):
            notes.append(f"Refitted so that both criteria are by {method_name(large._record)}.")
    if not (small.converged and large.converged):
        raise ShrinkageError(
            "A fit did not converge, so its likelihood cannot be tested. Simplify its terms."
        )

    statistic = max(_criterion(small) - _criterion(large), 0.0)
    error = small.criterion_error + large.criterion_error  # a bound, however the two are correlated
    assured = max(statistic - 2 * error, 0.0)
    fixed = likelihood_ratio_reference(large._record, *nesting.hypothesis(small._record, large._record))
    if error > 1e-6:
        notes.append(
            f"The statistic has a Monte Carlo error of up to {error:.2g}, so p lies between "
            f"{fixed.tail(statistic + 2 * error, df):.3g} and the value given. "
            "solver='exact' would settle it."
        )
    if added or parts:
        zeros = [*(["a variance"] if added else []), *(ABSENT[name] for name in parts)]
        # Where a whole formula is added, its coefficients mean nothing in the smaller model.
        bounds = added + sum(len(large._record.outcome.parts[name].columns) for name in parts)
        notes.append(_boundary_note(" and ".join(zeros), bounds, df, assured, fixed))
    columns = ["formula", "n_parameters", "criterion", "aic", "bic"]
    rows = [[_described(fit), *(getattr(fit, name) for name in columns[1:])] for fit in (small, large)]
    table = pd.DataFrame(rows, pd.Index(["smaller", "larger"], name="model"), columns)
    p_value, plain = fixed.tail(assured, df), float(chdtrc(df, assured))
    return LikelihoodRatio(
        statistic, df, p_value, plain, error, small.reml, refitted, bool(added or parts), table, notes
    )


def _described(fit: MixedFit) -> str:
    """Its formula, and those of any other parts."""
    parts = fit._record.outcome.parts.items()
    residual = [] if fit.residual is None else [f"residual={fit.residual!r}"]
    return ", ".join(
        [fit.formula, *residual, *(f"{name}={part.coding.formula.text!r}" for name, part in parts)]
    )


def _criterion(fit: MixedFit) -> float:
    """REML's depends on how the fixed columns are scaled, unless that term is taken out."""
    return fit.criterion - fit._record.design.log_det_x if fit.reml else fit.criterion


def _boundary_note(zeros: str, added: int, df: int, statistic: float, fixed: Reference) -> str:
    note = f"The smaller model has {zeros} of zero, on its boundary, so p is too large."
    if added > 1 or statistic < 1e-6:
        return note
    mixed = sum(fixed.tail(statistic, each) for each in (df - 1, df) if each) / 2
    return f"{note} An equal mixture of chi-squared on {df - 1} and {df} df gives {mixed:.3g}."


def _check_testable(fit: MixedFit) -> None:
    if not isinstance(fit, MixedFit):
        raise ShrinkageError(f"lrt compares two fits from lmer or glmer, not a {type(fit).__name__}.")
    if fit._record.parameters.priors.penalised:
        raise ShrinkageError(
            f"{fit.formula!r} was fitted with priors, so its likelihood is not at its maximum. Fit both "
            "models without them."
        )
    fit._record.structure.require_rows(
        "Checking that models are nested", "Use anova(), or fit both in memory."
    )


def _check_same_data(first: MixedFit, second: MixedFit) -> None:
    if len({fit._record.outcome.narrower or fit.family for fit in (first, second)}) > 1:
        raise ShrinkageError(f"One model is {first.family} and the other {second.family}. Use one family.")
    if len(links := dict.fromkeys(fit._record.link.name for fit in (first, second))) > 1:
        raise ShrinkageError(
            f"The links are {' and '.join(links)}, so neither model is nested. Compare their aic."
        )
    frames = first._record.structure.frame, second._record.structure.frame
    remedy = "Fit both to the same table, less the rows with a missing value in either model."
    if first.n_obs != second.n_obs:
        raise ShrinkageError(f"The fits use different rows: {first.n_obs:,} and {second.n_obs:,}. {remedy}")
    same_response = np.array_equal(first._record.structure.response, second._record.structure.response)
    if not frames[0].index.equals(frames[1].index):
        # Labels alone may differ harmlessly, as after reset_index.
        lone = frames[0].index.difference(frames[1].index, sort=False)
        gaps = all(frame.left_out for frame in frames) and not np.array_equal(frames[0].rows, frames[1].rows)
        if gaps or not same_response:
            how = f"only the first has {named_rows(lone)}" if len(lone) else "their order differs"
            raise ShrinkageError(f"The fits use different rows: {how}. {remedy}")
    if not same_response:
        names = dict.fromkeys(fit._record.structure.formula.response for fit in (first, second))
        raise ShrinkageError(
            f"The fits have different values of the response, {' and '.join(map(repr, names))}. "
            "Use the same in both."
        )
    weights = [np.ones(first.n_obs) if frame.weights is None else frame.weights for frame in frames]
    if not np.array_equal(weights[0], weights[1]):
        raise ShrinkageError("The fits have different weights. Give both the same column.")
