"""Whether counts vary more than their family allows."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaincc

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.records import remembered
from shrinkage.core.threads import one_thread
from shrinkage.engine.families.protocol import NumericFamily
from shrinkage.engine.objectives import GeneralisedFit
from shrinkage.engine.solve.conditional import Conditional
from shrinkage.mixed.checks.separation import Separation
from shrinkage.mixed.estimation import estimate_generalised
from shrinkage.mixed.model.outcomes import GeneralisedOutcome
from shrinkage.mixed.record import FitRecord, linear_predictor

CLEAR_RATIO = 1.25
CLEAR_P_VALUE = 1e-5
OVERDISPERSION = "Overdispersion"  # with which its note begins
NOTED_RATIO = 1.1
SUSPECT_Z = 2.0
NOTED_FALL = 9.55  # in the criterion, which a sound model exceeds once in a thousand


class Overdispersion(NamedTuple):
    """Pearson's statistic, its ratio to the residual degrees of freedom, and a one-sided test."""

    ratio: float
    statistic: float
    df: int
    p_value: float

    @property
    def clear(self) -> bool:
        """Too large to ignore, and far beyond chance."""
        return self.ratio > CLEAR_RATIO and self.p_value < CLEAR_P_VALUE


def _copies(record: FitRecord) -> Floats:
    """How often each row counts. Equal weights only scale the likelihood, and separated rows cannot vary."""
    assert isinstance(record.fit, GeneralisedFit)
    copies, escape = record.fit.family.copies, record.fit.escape
    copies = copies if np.ptp(copies) else np.ones(len(copies))
    return np.where(escape.rows, 0, copies) if escape else copies


def _case_weights(record: FitRecord) -> Floats:
    """The weight of each of a row's copies."""
    return record.family.weights / np.maximum(_copies(record), 1)


def _untestable(record: FitRecord) -> str | None:
    if _copies(record).sum() <= record.parameters.count:
        return "There are no more rows than parameters, so none are left for a test. Use fewer terms."
    return record.outcome.fixed_variance(record.family)


@remembered
@one_thread()
def _noted_ratio(record: FitRecord) -> float | None:
    """Pearson's test settles a gross case. A mild one is confirmed by fitting the wider family."""
    ratio, z = _score_test(record)
    if not (ratio > NOTED_RATIO and z > SUSPECT_Z):
        return None
    copies, each, pearson = _copies(record), _case_weights(record), overdispersion(record)
    if pearson.clear and not np.ptp(each[copies > 0]):
        return pearson.ratio
    assert isinstance(record.fit, GeneralisedFit)
    assert isinstance(record.outcome, GeneralisedOutcome)
    family, priors = record.outcome.widened(record.link), record.parameters.priors
    try:
        wider = estimate_generalised(record.structure, family, priors, record.fit.integration)
    except Separation:
        return None
    # Case weights would inflate the fall.
    fall = (record.fitted.criterion[0] - wider.fitted.criterion[0]) * (copies @ each) / (copies @ each**2)
    return ratio if fall > NOTED_FALL else None


def overdispersion_notes(record: FitRecord) -> list[str]:
    outcome = record.outcome
    if not (isinstance(outcome, GeneralisedOutcome) and outcome.wider) or _untestable(record):
        return []
    if (ratio := _noted_ratio(record)) is None:
        return []
    return [
        f"{OVERDISPERSION}: the counts vary {ratio:.1f} times as much as the model allows, so the standard "
        f"errors are too small. Use family={outcome.wider!r}."
    ]


def _score_test(record: FitRecord) -> tuple[float, float]:
    """How many times its family's variance a row has, and a rough z, after Dean and Lawless (1989).

    It sees what Pearson's statistic misses. A squared residual is compared with what is left of its variance
    once the effects are fitted, and loses the part that only follows the residual's sign.
    """
    assert isinstance(record.fit, GeneralisedFit)
    fit, family, predictor = record.fit, record.fit.family, linear_predictor(record)
    assert isinstance(family, NumericFamily)
    family, copies = family.ordinary(predictor), _copies(record)
    mean, variance, third, fourth = family.cumulants(predictor)
    variance = np.maximum(variance, 1e-300)
    with np.errstate(all="ignore"):
        elimination = fit.objective().mode(fit.fitted.point).elimination
        leverage = Conditional(elimination).row_variances(fit.problem.plan.design.terms)
    leverage *= family.link.slope(predictor) ** 2 / np.maximum(family.variance(predictor), 1e-300)
    left = np.clip(1 - leverage, 0, 1) * (1 - len(fit.problem.plan.design.x) / copies.sum())
    residual, skew, weights = family.response - mean, third / variance, family.weights / np.sqrt(variance + 1)
    excess = weights @ (residual**2 - skew * residual - left * variance)
    spreads = np.maximum(fourth + 2 * variance**2 - skew * third, 0) * left
    if not (spread := (weights**2 / np.maximum(copies, 1)) @ spreads) > 0:
        return 1.0, 0.0
    return float(1 + excess / (weights @ (left * variance))), float(excess / np.sqrt(spread))


def overdispersion(record: FitRecord) -> Overdispersion:
    """Frequencies count as repeated rows. Other weights play no part: a count varies as much with any."""
    record.structure.require_data("overdispersion()")
    if cause := _untestable(record):
        raise ShrinkageError(cause)
    assert isinstance(record.fit, GeneralisedFit)
    family, copies = record.fit.family, _copies(record)
    df = int(copies.sum()) - record.parameters.count
    assert isinstance(family, NumericFamily)
    mean, variance, _, fourth_cumulant = family.cumulants(linear_predictor(record))
    squares = (family.response - mean) ** 2
    statistic = float(copies @ (squares / np.maximum(variance, 1e-300)))
    # Pearson's statistic is far from chi-squared when expected counts are small, as one event can dominate
    # it. The test adds one to each divisor, and takes the gamma distribution with that sum's two moments.
    share = df / copies.sum()
    expected = share * copies @ (variance / (variance + 1))
    spread = share * copies @ ((2 * variance**2 + fourth_cumulant) / (variance + 1) ** 2)
    p_value = gammaincc(expected**2 / spread, copies @ (squares / (variance + 1)) * expected / spread)
    return Overdispersion(statistic / df, statistic, df, float(p_value))
