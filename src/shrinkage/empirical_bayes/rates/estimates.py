"""Shrunk proportions and event rates."""

from collections.abc import Hashable
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from shrinkage.core.arguments import tail_area, true_or_false
from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, counted
from shrinkage.core.progress import progress
from shrinkage.display.summary import Summary
from shrinkage.empirical_bayes.drift.clock import HalfLife
from shrinkage.empirical_bayes.drift.kinds import DriftingRates
from shrinkage.empirical_bayes.drift.result import DriftingEstimates, drifting
from shrinkage.empirical_bayes.nesting.result import NestedEstimates, nested
from shrinkage.empirical_bayes.predictors import ByUnit
from shrinkage.empirical_bayes.rates.priors import (
    NonparametricRatePrior,
    RateOptions,
    RatePrior,
    RateRegression,
    rate_prior,
    raw_rates,
    with_coefficients,
)
from shrinkage.empirical_bayes.units.grouping import Unit
from shrinkage.empirical_bayes.units.scoring import NOT_FITTED
from shrinkage.empirical_bayes.units.tallies import (
    CountColumns,
    Tallies,
    tallies_of,
    tally,
    tally_like,
    whole_if_possible,
)
from shrinkage.empirical_bayes.units.totals import added
from shrinkage.estimates.distributions import Beta, Gamma
from shrinkage.estimates.result import Estimates
from shrinkage.populations.notes import given_prior

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Prior = Beta | Gamma | Literal["auto", "beta", "gamma", "npmle"] | None


@progress("Fitting")
def rates(
    data: Any,
    successes: Hashable,
    trials: Hashable | None = None,
    unit: Unit = None,
    covariates: str | None = None,
    trend: bool = False,
    prior: Prior = "auto",
    *,
    exposure: Hashable | None = None,
    within: Unit = None,
    weights: Hashable | None = None,
    min_trials: float | None = None,
    time: Hashable | None = None,
    half_life: HalfLife = None,
    level: float = 0.95,
) -> "RateEstimates | NestedEstimates | DriftingEstimates":
    """Shrink proportions (beta-binomial) or counts over an exposure (gamma-Poisson).

    Parameters
    ----------
    data : table
        A pandas or polars frame, an Arrow table or a dict of columns. A Dask DataFrame or a Parquet path
        is read a part at a time.
    successes : column
        Counts of successes or events. With neither `trials` nor `exposure`, a 0 or 1 for each trial.
    trials : column, optional
        The number of trials behind each count.
    unit : column or list of columns, optional
        Rows of one unit add up, and with prior="auto" count for less if they vary beyond chance.
        By default each row is a unit, and keeps the frame's index.
    covariates : str, optional
        What the prior's mean depends on, as a formula's right side. Constant within a unit.
    trend : bool
        Add log(trials) to the covariates, held within the range seen in the fit. Right if true rates
        decide the number of trials, and wrong if the results so far do. The errors allow for both.
    prior : {"auto", "beta", "gamma", "npmle"}, Beta or Gamma
        "beta", or "gamma" with an exposure, is fitted by marginal likelihood. "auto" is that prior where it
        fits, and takes on tails, skew or humps as far as the data show them. "npmle" is the mixture of points
        with the greatest likelihood. A `Beta` or `Gamma` is taken as known.
    exposure : column, optional
        The time, area or population over which events were counted, in place of `trials`.
    within : column or list of columns, optional
        Shrink each unit to its own group, and the groups to the whole. Units are labelled by both.
    weights : column, optional
        How many times each row counts. A fraction discounts it.
    min_trials : float, optional
        Fit a Beta or Gamma as a density of the raw rates of units with at least this many trials, or this
        much exposure. That takes their noise for real spread. Every unit still gets an estimate.
    time : column, optional
        Years, periods or dates. True values then drift, estimates are for the latest period, and covariates
        may change from one period to the next.
    half_life : float or timedelta, optional
        The age, in the units of `time` or in days, at which a result counts half. By default it is learned.
    level : float
        The coverage of the intervals.

    Examples
    --------
    >>> batting = {"H": [4, 300], "AB": [10, 1000]}
    >>> rates(batting, "H", "AB", prior=Beta(79, 225)).estimate.round(4).tolist()
    [0.2643, 0.2906]
    """
    columns = CountColumns(successes, trials, exposure, weights)
    if within is not None:
        others = {"covariates": covariates, "trend": trend or None, "min_trials": min_trials}
        return nested(
            data, unit, within, columns, prior, level, others | {"time": time, "half_life": half_life}
        )
    tail_area(level)
    trend = true_or_false(trend, "trend")
    _check_min_trials(min_trials)
    options = RateOptions(covariates, trend, "auto" if prior is None else prior, min_trials, level)
    if time is not None or half_life is not None:
        if min_trials is not None:
            raise ShrinkageError("min_trials fits the prior to raw rates, which ignore time. Leave it out.")
        return drifting(data, unit, time, half_life, DriftingRates(columns, options))
    automatic = min_trials is None and isinstance(options.prior, str) and options.prior == "auto"
    tallies = tally(data, columns, unit, covariates, disperse=automatic)
    return RateEstimates(tallies, rate_prior(tallies, options), options)


class RateEstimates(Estimates):
    """`Estimates` of rates, which can also take further rows, score new units and plot their prior."""

    def __init__(
        self,
        tallies: Tallies,
        model: RatePrior,
        options: RateOptions,
        fitted: Tallies | None = None,
    ) -> None:
        """`fitted` are the tallies that the `model` was learned from, if these are not."""
        self._tallies, self._model, self._options, self._fitted = tallies, model, options, fitted or tallies
        columns, uncertainty = tallies.columns, model.posterior(tallies, options.level)
        notes = [*tallies.notes, *(model.notes if fitted is None else [])]
        notes += given_prior((tallies.n == 0).sum(), f"no {columns.noun}")
        super().__init__(
            tallies.matcher.labels,
            uncertainty,
            prior=model.public,
            prior_shape=model.shape,
            title=columns.title,
            predictor=ByUnit(
                tallies.matcher, uncertainty.estimate, model.mean_at, columns.size if model.trend else None
            ),
            columns=partial(_columns, tallies, model, uncertainty.estimate),
            level=options.level,
            facts=[*model.facts, *_dispersion_found(tallies)],
            notes=notes,
        )

    @progress("Fitting")
    def update(self, new_rows: Any) -> "RateEstimates":
        """A new result, as if fitted to the earlier rows and these together. The prior is learned again."""
        old = self._tallies
        if old.totals is None:
            raise ShrinkageError(NOT_FITTED)
        tallies = tallies_of(*added(old.totals, new_rows, old.columns, self._options.covariates), old.columns)
        return RateEstimates(tallies, rate_prior(tallies, self._options), self._options)

    def score(self, new_data: Any, history: bool | None = None) -> "RateEstimates":
        """Estimate the units of another table, which has the columns of the fit, under this prior.

        A known unit's earlier counts are added to its new ones, unless `history` is False. By default, a
        table that may hold them already is refused. Nothing is refitted or kept: `update` does that.
        """
        tallies = tally_like(new_data, self._fitted, history)
        return RateEstimates(tallies, self._model, self._options, self._fitted)

    def plot_prior(self, ax: "Axes | None" = None, min_trials: float | None = None) -> "Axes":
        """The prior's density over a histogram of raw rates.

        Small units' raw rates are mostly noise, so only those with `min_trials` are drawn: by default the
        fit's own minimum, or else the median. With covariates, the curve averages those units' priors.
        """
        from shrinkage.display.prior_plot import averaged, prior_plot

        _check_min_trials(min_trials)
        k, n, x, noun = self._tallies.k, self._tallies.n, self._tallies.x, self._tallies.columns.noun
        median = np.quantile(n[n > 0], 0.5, method="lower") if n.any() else 1
        least = min_trials or self._options.min_trials or median
        if not len(shown := np.flatnonzero(n >= least)):
            raise ShrinkageError(f"No unit has {noun} of at least {least:g} to plot. Lower min_trials.")
        some = averaged(shown)
        return prior_plot(
            k[shown] / n[shown],
            partial(self._model.below, x=None if x is None else x[:, some], n=n[some]),
            ax,
            title=self.title,
            label=f"Raw rates of {counted(len(shown), 'unit')}, {noun} ≥ {least:,.10g}",
            quantity="Rate",
            bounds=self._tallies.columns.sampling.bounds,
            smooth=not isinstance(self._model, NonparametricRatePrior),
        )

    def summary(self) -> Summary:
        summary = super().summary()
        if not isinstance(self.prior, RateRegression):
            return summary
        return with_coefficients(summary, self.prior.coefficients)


def _dispersion_found(tallies: Tallies) -> list[str]:
    if tallies.factors is None or not tallies.n.any():
        return []
    typical = np.median(tallies.factors[tallies.n > 0])
    return [f"Rows vary beyond chance, which multiplies a typical unit's variance by {typical:.3g}"]


def _check_min_trials(value: Any) -> None:
    if value is not None and not (isinstance(value, Real) and float(value) > 0):
        raise ShrinkageError(f"min_trials must be a number above zero, not {value!r}.")


def _columns(tallies: Tallies, model: RatePrior, estimate: Floats) -> dict[str, Any]:
    n = tallies.n
    columns = {"raw": raw_rates(tallies), "n": whole_if_possible(n)}
    columns["prior_mean"], shrinkage = model.mean(tallies.x, n), model.shrinkage(tallies, estimate)
    return columns if shrinkage is None else {**columns, "shrinkage": shrinkage}
