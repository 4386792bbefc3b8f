"""The `Estimates` of means."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, counted
from shrinkage.core.progress import progress
from shrinkage.core.threads import one_thread
from shrinkage.empirical_bayes.means import arcsine
from shrinkage.empirical_bayes.means.observations import MeanColumns, Observed, PooledNoise
from shrinkage.empirical_bayes.means.priors import (
    MeanOptions,
    MeanPrior,
    NonparametricMeanPrior,
    Shrunk,
    mean_prior,
)
from shrinkage.empirical_bayes.predictors import ByUnit
from shrinkage.empirical_bayes.units.grouping import Matcher, Units
from shrinkage.empirical_bayes.units.scoring import NOT_FITTED, units_like, with_history
from shrinkage.empirical_bayes.units.totals import Totals, added
from shrinkage.estimates.result import Estimates
from shrinkage.populations.normal import require_units

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def parts(
    matcher: Matcher, x: Floats, seen: Observed, fit: Shrunk, angular: bool, notes: list[str]
) -> dict[str, Any]:
    """The arguments of `Estimates` that a fit decides."""
    uncertainty, mean_at = fit.uncertainty, fit.mean_at
    if angular:
        uncertainty = arcsine.ArcsineUncertainty(uncertainty)
        mean_at = replace(mean_at, scale="arcsine")
        notes = [*notes, arcsine.ON_THE_SCALE]
    columns = {"raw": seen.raw, "n": seen.n, "prior_mean": mean_at(x), "shrinkage": fit.shrinkage}
    return {
        "labels": matcher.labels,
        "uncertainty": uncertainty,
        "prior": fit.prior,
        "prior_shape": fit.shape,
        "predictor": ByUnit(matcher, uncertainty.estimate, mean_at),
        "columns": {name: column for name, column in columns.items() if column is not None},
        "notes": notes,
    }


class MeanFit(NamedTuple):
    """The settings and totals of a fit, and the noise and the population that were learned from them."""

    columns: MeanColumns
    options: MeanOptions
    totals: Totals
    noise: PooledNoise | None
    population: MeanPrior


def fitted_means(units: Units, totals: Totals, columns: MeanColumns, options: MeanOptions) -> "MeanEstimates":
    require_units(len(units), len(units.x) if options.target is None else 0)
    seen = columns.observe(totals.sums, units.x)
    names = None if options.covariates is None else units.x_names
    fit = MeanFit(columns, options, totals, seen.noise, mean_prior(columns, seen, units.x, names, options))
    return MeanEstimates(fit, units.matcher, units.x, seen, units.notes)


class MeanEstimates(Estimates):
    """`Estimates` of means, which can also take further rows, score new units and plot their prior."""

    def __init__(
        self, fit: MeanFit, matcher: Matcher, x: Floats, seen: Observed, notes: list[str], fitted: bool = True
    ) -> None:
        self._fit, self._matcher, self._x, self._seen, self._fitted = fit, matcher, x, seen, fitted
        population = fit.population
        shrunk = population.fit if fitted else population.score(seen, x)
        notes = [*notes, *seen.notes, *(population.notes if fitted else [])]
        super().__init__(
            **parts(matcher, x, seen, shrunk, fit.columns.angular, notes),
            title=f"Means of {fit.columns.value}",
            level=fit.options.level,
            facts=population.facts if fitted else [],
        )

    @one_thread()
    @progress("Fitting")
    def update(self, new_rows: Any) -> "MeanEstimates":
        """A new result, as if fitted to the earlier rows and these together. The prior is learned again."""
        if not self._fitted:
            raise ShrinkageError(NOT_FITTED)
        columns, options, totals = self._fit[:3]
        return fitted_means(*added(totals, new_rows, columns, options.covariates), columns, options)

    @one_thread()
    def score(self, new_data: Any, history: bool | None = None) -> "MeanEstimates":
        """Estimate the units of another table, which has the columns of the fit, under this prior.

        A known unit's earlier rows are added to its new ones, unless `history` is False. By default, a
        table that may hold them already is refused. Nothing is refitted or kept: `update` does that.
        """
        fit = self._fit
        units, matcher, x = units_like(new_data, self._matcher, fit.columns)
        sums, notes = with_history(fit.totals, units, fit.columns, history)
        x = units.x if x is None else x
        seen = fit.columns.observe(sums, x, like=fit.noise)
        return MeanEstimates(fit, matcher, x, seen, [*units.notes, *notes], fitted=False)

    def plot_prior(self, ax: "Axes | None" = None) -> "Axes":
        """The prior's density over a histogram of the raw values of the more precise half of the units.

        With covariates, the curve averages those units' priors.
        """
        from shrinkage.display.prior_plot import averaged, prior_plot

        columns, population = self._fit.columns, self._fit.population
        raw, se = self._seen.raw, self._seen.se
        shown = np.flatnonzero(se <= np.quantile(se, 0.5, method="higher"))
        some = averaged(shown)
        return prior_plot(
            raw[shown],
            lambda points: population.below(columns.scaled(points), self._x[:, some], se[some]),
            ax,
            title=self.title,
            label=f"Raw values of the {counted(len(shown), 'unit')} with least noise",
            quantity="Mean",
            bounds=(0, 1) if columns.angular else (-np.inf, np.inf),
            smooth=not isinstance(population, NonparametricMeanPrior),
        )
