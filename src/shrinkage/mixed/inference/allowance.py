"""Wald tests and intervals after `glmer` that keep their level when the groups are few.

Maximum likelihood's variances are too small, and are then taken as known. The weighted linear model at the
mode measures both faults: REML widens its errors, and Satterthwaite's method gives their degrees of freedom.
Between balanced groups that differ clearly, the result is the t test of their means.

Satterthwaite's method takes a variance of zero as known. But two large groups' intercepts and slopes always
lie on a line, so a singular fit can explain all that their slopes differ by. Kenward and Roger's errors leave
that variance free, and are used there. In a balanced design they are REML's.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.progress import progress
from shrinkage.core.records import remembered
from shrinkage.core.threads import one_thread
from shrinkage.engine.families.protocol import GeneralisedFamily
from shrinkage.engine.inference.coefficients import (
    Satterthwaite,
    coefficient_root,
    satterthwaite_at_optimum,
    times_root,
)
from shrinkage.engine.inference.kenward_roger import kenward_roger
from shrinkage.engine.inference.working import weighted_linear_model
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.objectives import Fit, GeneralisedFit
from shrinkage.engine.objectives.linear import LinearFit, LinearModel, LinearProblem, fit_linear
from shrinkage.mixed.record import FitRecord

MANY_LEVELS = 50  # for each fixed column. From there on, chi-squared's 5% is under 6%.
MOST_DF = 2_000
MOST_DERIVATIVES = 2_000  # variances times coefficients, whose square Kenward and Roger's method holds
NO_DISPERSION = 1e-4  # up to which counts are taken to be Poisson or binomial ones


class Allowance(NamedTuple):
    """The weighted linear model's errors."""

    restricted: Satterthwaite  # by REML
    plain_root: Floats  # by maximum likelihood
    adjusted_root: Floats | None = None  # by Kenward and Roger's method, where that is needed

    @property
    def roots(self) -> tuple[Floats, Floats]:
        """Of the covariance that should be used, and of the one that is."""
        wide = self.restricted.roots[0] if self.adjusted_root is None else self.adjusted_root
        return wide, self.plain_root

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        return normal_if_many(self.restricted.degrees_of_freedom(contrasts)[0])

    def widening(self, contrasts: Floats) -> Floats:
        """What each row's error should be multiplied by."""
        return widened(*(np.sum(times_root(contrasts, root) ** 2, 1) for root in self.roots))


def normal_if_many(df: Floats) -> Floats:
    """Within groups, they run to millions, whose digits mean nothing."""
    return np.where(df > MOST_DF, np.inf, df)


def widened(restricted: Floats, plain: Floats) -> Floats:
    """From the two variances, which are zero for a contrast that is zero by construction."""
    return np.sqrt(np.maximum(np.divide(restricted, plain, out=np.ones(len(plain)), where=plain > 0), 1))


def fewest_levels(parameters: Parameters) -> int:
    """Behind any variance that is estimated."""
    layout = parameters.design.layout
    return int(layout.levels[~parameters.frozen[layout.places]].min(initial=parameters.design.rows))


@remembered
@one_thread()
@progress("Standard errors")
def allowance(fit: Fit) -> Allowance | None:
    """None where the normal limit will do."""
    if not isinstance(fit, GeneralisedFit):
        return None
    parameters = fit.problem.parameters
    columns = len(parameters.design.x)
    if fewest_levels(parameters) >= MANY_LEVELS * columns:
        return None
    if columns >= parameters.design.observations:  # A saturated model leaves REML nothing to measure.
        return None
    model, response = weighted_linear_model(fit)
    priors = model.parameters.priors
    if _has_dispersion(fit.family):  # which is as uncertain as a residual variance
        priors = replace(priors, residual=None)
    restricted, plain = (
        fit_linear(LinearProblem(LinearModel(model.plan, reml, priors), response[None]))
        for reml in (True, False)
    )
    adjusted = kenward_roger(restricted).root if _needs_adjusting(restricted) else None
    return Allowance(satterthwaite_at_optimum(restricted), coefficient_root(plain), adjusted)


def allowance_of(record: FitRecord) -> Allowance | None:
    """As far as its defaults go."""
    found = allowance(record.fit) if record.defaults.few_groups else None
    return found._replace(adjusted_root=None) if found and not record.defaults.revised_inference else found


def _needs_adjusting(fit: LinearFit) -> bool:
    """Whether a term with slopes and few levels has a variance of zero along some axis."""
    parameters = fit.problem.parameters
    layout, zero = parameters.layout, (fit.fitted.point.values[0] == 0) & ~parameters.frozen
    if layout.entries.count * len(parameters.design.x) > MOST_DERIVATIVES:
        return False
    return any(
        span.width > 1 and span.levels < MANY_LEVELS and zero[layout.places[span.columns]].any()
        for span in layout.terms
    )


def _has_dispersion(family: GeneralisedFamily) -> bool:
    if not len(family.values[family.dispersions]):
        return False
    own = family.submodels[0]
    return not own.may_vanish or own.per_row().max() > NO_DISPERSION
