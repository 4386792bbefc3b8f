"""The totals and settings from which a result of `means`, `rates` or `experiments` can be fitted again."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

from shrinkage.core.progress import progress
from shrinkage.core.threads import one_thread
from shrinkage.empirical_bayes.drift.kinds import Drifting, DriftingMeans, DriftingRates
from shrinkage.empirical_bayes.drift.result import DriftingEstimates, fitted_drift
from shrinkage.empirical_bayes.means.observations import MeanColumns
from shrinkage.empirical_bayes.means.priors import MeanOptions
from shrinkage.empirical_bayes.means.result import MeanEstimates, fitted_means
from shrinkage.empirical_bayes.nesting.experiments import ExperimentEstimates, fit_portfolio
from shrinkage.empirical_bayes.nesting.fitting import Nesting, fit_nested
from shrinkage.empirical_bayes.nesting.result import NestedEstimates
from shrinkage.empirical_bayes.rates.estimates import RateEstimates
from shrinkage.empirical_bayes.rates.priors import RateOptions, rate_prior
from shrinkage.empirical_bayes.units.grouping import Units
from shrinkage.empirical_bayes.units.tallies import tallies_of
from shrinkage.empirical_bayes.units.totals import Totals, added, regrouped
from shrinkage.estimates.result import Best, Estimates


@dataclass(frozen=True, eq=False)
class FitRecipe:
    """`columns` and `options` are of means or of rates. The first `depth` labels name a unit's group."""

    method: Literal["plain", "time", "within", "experiments"]
    totals: Totals
    columns: Any
    options: Any
    half_life: Any = None
    depth: int = 0
    control: Hashable | None = None
    best: Best = "high"

    @one_thread()
    def fitted(self) -> Estimates:
        return self._fit(*regrouped([self.totals], self.totals.by, self.columns, self.options.covariates))

    @one_thread()
    @progress("Fitting")
    def updated(self, new_rows: Any) -> Estimates:
        return self._fit(*added(self.totals, new_rows, self.columns, self.options.covariates))

    def _fit(self, units: Units, totals: Totals) -> Estimates:
        columns, options, of_means = self.columns, self.options, isinstance(self.columns, MeanColumns)
        if self.method == "time":
            kind: Drifting = (DriftingMeans if of_means else DriftingRates)(columns, options)
            return fitted_drift(units, totals, kind, self.half_life)
        if self.method == "plain":
            if of_means:
                return fitted_means(units, totals, columns, options)
            tallies = tallies_of(units, totals, columns)
            return RateEstimates(tallies, rate_prior(tallies, options), options)
        nesting = Nesting(columns, self.depth, options.prior == "auto", options.level)
        if self.method == "within":
            return NestedEstimates(fit_nested(nesting, totals))
        return ExperimentEstimates(fit_portfolio(nesting, totals, self.control, self.best))


def recipe_of(result: Estimates) -> FitRecipe | None:
    """None for any other result, and for one of `score`, which was not fitted."""
    match result:
        case MeanEstimates() if result._fitted:
            return FitRecipe("plain", result._fit.totals, result._fit.columns, result._fit.options)
        case RateEstimates() if result._tallies.totals is not None:
            return FitRecipe("plain", result._tallies.totals, result._tallies.columns, result._options)
        case DriftingEstimates() if result._histories is result._fit.histories:
            fit = result._fit
            return FitRecipe("time", fit.totals, fit.kind.columns, fit.kind.options, fit.half_life)
        case NestedEstimates() if result._scored is None:
            return FitRecipe("within", result._fit.totals, **_settings(result._fit.nesting))
        case ExperimentEstimates() if result._scored is None:
            tests = result._portfolio
            settings = _settings(tests.fit.nesting)
            return FitRecipe("experiments", tests.totals, control=tests.asked, best=tests.best, **settings)
    return None


def _settings(nesting: Nesting) -> dict[str, Any]:
    prior = "auto" if nesting.automatic else "normal"
    options: MeanOptions | RateOptions = RateOptions(None, False, prior, None, nesting.level)
    if isinstance(nesting.columns, MeanColumns):
        options = MeanOptions(None, None, prior, nesting.level)
    return {"columns": nesting.columns, "options": options, "depth": nesting.depth}
