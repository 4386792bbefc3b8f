"""Choose among a layout's models: each further part is kept only where the data support it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.mixed import MixedFit
from shrinkage.mixed.combinations import LinearEffects
from shrinkage.trials import environment_variances as environments
from shrinkage.trials.means import RandomMeans
from shrinkage.trials.models import NUGGET, Models, converged, variances_of
from shrinkage.trials.plots import Plots

# Falls in the REML criterion that chance gives one time in twenty.
ONE_VARIANCE = 2.71  # which is on its boundary
CORRELATIONS = {1: 3.84, 2: 5.99}
WORTH_A_NUGGET = 2.0  # a smooth trend under much noise shows only as weak, positive correlations
FEWEST_UNREPEATED = 4  # environments, for variances that show only in how those disagree
COLLAPSED = 0.01  # of an environment's mean square: a fitted variance that has run to its boundary


@dataclass(frozen=True, eq=False)
class Choice:
    models: Models
    y: Floats
    fit: MixedFit
    separate: pd.DataFrame | None = None  # each environment's own analysis
    notes: tuple[str, ...] = ()
    dropped_lines: tuple[str, ...] = ()
    dropped_blocks: tuple[str, ...] = ()
    no_spatial: str = ""  # why a field has no correlation
    sampled: Plots | None = None  # the layout of the samples, if the model is of their plots' means

    @property
    def correlations(self) -> pd.Series:
        """Of a spatial trend, between neighbours along each side."""
        sides = self.models.sides
        return self.fit.varcomp().iloc[-1, -len(sides) :].set_axis(sides)


def choose(models: Models, y: Floats, spatial: bool, one_variance: bool) -> Choice:
    choice, layout = _without_trend(models, y, one_variance), models.layout
    if spatial and len(layout.given("row", "column")) == 2:
        plots = choice
        if layout.subsamples:  # samples share a place, so it is their means that are correlated
            plots = _without_trend(models.of_plot_means(), layout.plot_means(y), one_variance)
            plots = replace(plots, sampled=layout)
        found = _with_spatial(plots)
        choice = replace(choice, no_spatial=found) if isinstance(found, str) else _without_idle_terms(found)
    if models.relationship is not None and layout.counts.max() > 1:
        other = _attempt(choice, choice.models.changed(unrelated=True))
        if other and _gain(choice, other) > ONE_VARIANCE:
            choice = other
    return choice


def _without_trend(models: Models, y: Floats, one_variance: bool) -> Choice:
    choice = (
        _series(models, y, one_variance) if models.series else Choice(models, y, models.random_treatments(y))
    )
    if choice.fit.dropped_columns:
        raise ShrinkageError(
            f"{listing(choice.fit.dropped_columns)} cannot be told from the replicates, checks and other "
            "covariates. Leave that covariate or check out."
        )
    return _without_idle_terms(choice)


def _attempt(choice: Choice, models: Models) -> Choice | None:
    try:
        return replace(choice, models=models, fit=converged(models.random_treatments, choice.y))
    except ShrinkageError:
        return None


def _gain(simpler: Choice, other: Choice | None) -> float:
    return simpler.fit.criterion - other.fit.criterion if other else -np.inf


def _series(models: Models, y: Floats, one_variance: bool) -> Choice:
    """With a residual variance for each environment, if they clearly differ."""
    layout, pooled = models.layout, None
    separate = evidence = environments.separate_analyses(models, y)
    # The residuals of samples are not the plots' errors, which the separate analyses show.
    unrepeated = environments.informative(separate).mean() <= 0.5 and layout.environments >= FEWEST_UNREPEATED
    if unrepeated or layout.subsamples:
        pooled = models.random_treatments(y)
        evidence = environments.from_residuals(layout, y, LinearEffects(pooled).residuals())
    if not environments.clearly_differ(evidence):
        return Choice(models, y, pooled or models.random_treatments(y), separate)
    own = evidence["residual_variance"].where(environments.informative(evidence))
    if not one_variance and (several := _with_variances(models, y, evidence)):
        return replace(several, separate=separate)
    cause = "as asked" if one_variance else "since these data cannot determine one for each"
    note = (
        f"The environments' residual variances clearly differ, {environments.extremes(own)}. The model gives "
        f"them one variance, {cause}, so noisy environments count for too much, and the errors within quiet "
        "ones are too large."
    )
    return Choice(models, y, pooled or models.random_treatments(y), separate, (note,))


def _with_variances(models: Models, y: Floats, evidence: pd.DataFrame) -> Choice | None:
    """An environment whose own variance collapses is fitted again with that of the median one."""
    while (known := environments.informative(evidence)).sum() > 1:
        several = models.changed(variance_groups=environments.variance_groups(evidence))
        try:
            fit = converged(several.random_treatments, y)
        except ShrinkageError:
            return None
        fitted = models.layout.environment_means(LinearEffects(fit).row_variances())
        collapsed = known & (fitted < COLLAPSED * evidence["residual_variance"])
        if not collapsed.any():
            return Choice(several, y, fit)
        evidence = evidence.assign(df=evidence["df"].mask(collapsed, 0))
    return None


def _without_idle_terms(choice: Choice) -> Choice:
    """Without the rows and columns whose variance is estimated at zero, or blocks that a trend replaces."""
    models, variances = choice.models, variances_of(choice.fit)
    lines = [name for name in models.lines if not variances[name]]
    blocks = [name for name in models.blocks if models.spatial and not variances[name]]
    if not (lines or blocks) or not (fewer := _attempt(choice, models.without(lines + blocks))):
        return choice
    fewer = replace(
        fewer, dropped_lines=(*choice.dropped_lines, *lines), dropped_blocks=(*choice.dropped_blocks, *blocks)
    )
    return _without_idle_terms(fewer)


def _with_spatial(choice: Choice) -> Choice | str:
    """With a correlation between neighbours, or else why there is none."""
    models, layout = choice.models, choice.models.layout
    if unknown := [layout.names[role] for role in ("row", "column") if role not in layout.places]:
        return f"left out, since nothing shows the order of {listing(unknown)}; number those lines"
    if models.variance_groups is not None:
        models = models.scaled(layout.environment_means(LinearEffects(choice.fit).row_variances()))
    smooth = _attempt(choice, models.changed(spatial=True))
    if smooth is None:
        return "left out, since this layout cannot determine it"
    rough, gain, needed = None, _gain(choice, smooth), CORRELATIONS[len(models.sides)]
    if gain > needed or (gain > WORTH_A_NUGGET and smooth.correlations.sum() > 0):
        rough = _attempt(choice, smooth.models.changed(nugget=True))
    if max(gain, _gain(choice, rough) - ONE_VARIANCE) <= needed:
        return "left out, since the data show none"
    # A nugget needs no proof: few trials can give it, and without one a plot's error passes for merit.
    best = rough if rough and _gain(smooth, rough) > 0 and variances_of(rough.fit)[NUGGET] else smooth
    return best if models.scales is None else _rescaled(best)


def _rescaled(choice: Choice) -> Choice:
    """An environment should count by the noise that its trend leaves, and not by the trend."""
    models, layout = choice.models, choice.models.layout
    assert models.scales is not None
    values, variances, left = RandomMeans(models, choice.y, choice.fit).residuals
    # A few degrees of freedom for the present scale keep an environment with few plots near it.
    squares = np.bincount(layout.environment, values**2 / variances) + environments.FEWEST_DF
    ratios = squares / (np.bincount(layout.environment, left) + environments.FEWEST_DF)
    other = _attempt(choice, models.scaled(models.scales * ratios))
    return other if other and _gain(choice, other) > 0 else choice
