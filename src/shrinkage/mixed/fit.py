"""What `lmer` and `glmer` return: each method hands the fit's record to a function of `inference/`."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from shrinkage.core.arguments import Seed
from shrinkage.display.summary import Summarised, Summary
from shrinkage.estimates.result import Estimates
from shrinkage.mixed import wording
from shrinkage.mixed.inference import (
    anova,
    components,
    contrasts,
    explained,
    grades,
    influence,
    intervals,
    parts,
    prediction,
    ranef,
    refits,
    residuals,
    scenarios,
    simulation,
)
from shrinkage.mixed.inference.hypotheses import LinearTest, linear_test
from shrinkage.mixed.inference.marginal import MarginalMeans
from shrinkage.mixed.inference.overdispersion import Overdispersion, overdispersion
from shrinkage.mixed.inference.ranef import EffectPrior, GroupEffects
from shrinkage.mixed.inference.row_estimates import row_estimates
from shrinkage.mixed.inference.slopes import MarginalSlopes
from shrinkage.mixed.model.structure import Structure
from shrinkage.mixed.record import FitRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class MixedFit(Summarised):
    """What `lmer` and `glmer` return. `save` keeps it for any later release, and a pickle for this one.

    Attributes
    ----------
    formula, family : str
        The model.
    reml : bool
        Whether the likelihood is restricted.
    criterion : float
        -2 log likelihood, restricted under REML, on lme4's scale and without prior terms.
    sigma : float
        The residual standard deviation of a row of weight one; of several, the first. For `glmer` it is
        glmmTMB's: theta, a gamma's coefficient of variation or a beta's precision; NaN if it varies, and 1
        if there is none.
    residual : str or None
        The structure of the residuals, as it was given.
    n_obs : int
        The rows used. `left_out` counts the others by reason.
    converged : bool
        Whether the search showed that it had reached an optimum.
    singular : bool
        Whether a variance, or that of some combination of a factor's effects, is exactly zero.
    approximate : bool
        Whether the iterative solver was used.
    criterion_error : float
        The Monte Carlo standard error of `criterion`: zero for an exact fit.
    """

    def __init__(self, record: FitRecord) -> None:
        self._record, structure, fitted = record, record.structure, record.fitted
        self.formula, self.family, self.reml = structure.formula.text, record.family.name, record.reml
        self.criterion, self.criterion_error = float(fitted.criterion[0]), float(fitted.criterion_error[0])
        self.sigma = float(components.sigmas(record.fit)[0])
        self.n_obs, self.left_out = record.design.observations, dict(structure.frame.left_out)
        self.converged, self.singular = bool(fitted.converged[0]), bool(fitted.singular.any())
        self.approximate, within = structure.plan.approximate, structure.frame.residual_coding
        self.residual = None if within is None else within.formula.text

    @property
    def coefficients(self) -> pd.Series:
        """The fixed coefficients alone, without the cost of their tests."""
        return contrasts.coefficients(self._record)

    @property
    def groups(self) -> dict[str, int]:
        """The number of levels of each grouping factor."""
        return {grouping.name: len(grouping.levels) for grouping in self._record.structure.groupings}

    @property
    def random_terms(self) -> list[tuple[str, str]]:
        """Every (group, term) that `ranef` takes."""
        return [
            (name, term)
            for g, name in enumerate(self.groups)
            for term in self._record.structure.random_columns(g)
        ]

    @property
    def parts(self) -> list[str]:
        """Every part that `fixef` takes."""
        return [parts.MEAN, *self._record.outcome.parts]

    @property
    def dropped_columns(self) -> list[str]:
        """Columns left out because the others determine them."""
        return self._record.structure.dropped_columns

    @property
    def n_parameters(self) -> int:
        """Fixed effects, variances and correlations that were estimated."""
        return self._record.parameter_count

    @property
    def log_likelihood(self) -> float:
        """Minus half of `criterion`, and so restricted under REML."""
        return -self.criterion / 2

    @property
    def aic(self) -> float:
        """From `criterion`, as in lme4. Under REML, compare only models with the same fixed effects."""
        return self.criterion + 2 * self.n_parameters

    @property
    def bic(self) -> float:
        """As `aic`, with the log of `n_obs` for each parameter in place of 2."""
        return self.criterion + float(np.log(self.n_obs)) * self.n_parameters

    @property
    def notes(self) -> list[str]:
        """Sentences on rows left out, columns dropped and variances at zero."""
        return wording.notes(self._record)

    def fixef(self, level: float = 0.95, *, part: str = "mean", method: str | None = None) -> pd.DataFrame:
        """A row per fixed coefficient: estimate, se, df, statistic, p_value, lower and upper.

        For `lmer` the tests are t tests with Satterthwaite's degrees of freedom, as in lmerTest. For
        `glmer` se and statistic are lme4's, but with few groups p_value and the interval allow for them, and
        df is then finite. `method="asymptotic"` gives plain z tests, and after REML "kenward-roger" gives
        pbkrtest's errors and degrees of freedom. `part` may also be "zero" or "dispersion".
        """
        return contrasts.fixef(self._record, level, part, method)

    def vcov(self, *, part: str = "mean", method: str | None = None) -> pd.DataFrame:
        """The covariance matrix of the fixed coefficients. `part` and `method` are as for `fixef`."""
        return contrasts.vcov(self._record, part, method)

    def varcomp(self, *, se: bool = False) -> pd.DataFrame:
        """A row per variance, the residual's last: group, term, variance, sd and any correlations.

        `se=True` adds each variance's standard error, which is missing for one that is zero or `Fixed`.
        """
        return components.varcomp(self._record, se)

    def covariance(self, group: str | None = None) -> pd.DataFrame:
        """The covariance matrix of one grouping factor's effects or, for "Residual", among the visits."""
        return components.covariance(self._record, group)

    def ranef(
        self,
        group: str | None = None,
        term: str | None = None,
        level: float = 0.95,
        *,
        prior: EffectPrior | None = None,
    ) -> GroupEffects:
        """Each level's deviation from the fixed effects (its BLUP).

        Parameters
        ----------
        group : str, optional
            The grouping factor, if there are several.
        term : str, optional
            A slope. By default, the intercept.
        level : float
            The coverage of the intervals.
        prior : {"auto", "normal"}, optional
            By default the estimates are BLUPs, but their errors, intervals and ranks follow the effects' own
            shape where that is clearly not normal. With "auto" the estimates follow it too. With "normal"
            nothing does.

        Returns
        -------
        Estimates
            `se` carries the uncertainty in the variances and the fixed effects. lme4's `condsd`, which
            takes both as known, is a column of the table.
        """
        return ranef.group_effects(self._record, group, term, level, prior)

    def fitted(self) -> pd.Series:
        """The expected response (per trial) in each row used, with the group effects."""
        return residuals.fitted(self._record)

    def residuals(self, kind: Literal["response", "pearson", "deviance"] | None = None) -> pd.Series:
        """For each row used. As in lme4, the default is "response" for `lmer`, "deviance" for `glmer`."""
        return residuals.residuals(self._record, kind)

    def predict(
        self,
        new_data: Any = None,
        groups: bool | str | Sequence[str] = True,
        interval: Literal["confidence", "prediction"] | None = None,
        level: float = 0.95,
        scale: Literal["response", "link", "probability"] = "response",
        *,
        average: bool = False,
    ) -> pd.Series | pd.DataFrame:
        """Predict the response.

        Parameters
        ----------
        new_data : table, optional
            By default, the rows used in the fit. A row with a missing covariate gets NaN.
        groups : bool, or names of grouping factors
            Whose effects to include. A new or missing group has effect zero, and adds its factor's
            variance to the interval.
        interval : {"confidence", "prediction"}, optional
            For a row's expected value, or for a new response. That varies also by the factors left out of
            `groups`, and has the row's own weight. With no column of weights the weight is one, except that
            a meta-analysis then predicts a new study's true effect.
        level : float
            The coverage of the interval.
        scale : {"response", "link", "probability"}
            For `glmer`: probabilities and expected counts or grades, or their logits and logs. For an
            ordinal fit, "probability" gives a column for each grade.
        average : bool
            For `glmer`: the mean over all groups, in place of that of a group whose effects are zero. Factors
            named in `groups` keep their own effects.

        Returns
        -------
        Series, or with `interval` a DataFrame of estimate, se, lower and upper
        """
        return prediction.predict(self._record, new_data, groups, interval, level, scale, average)

    def estimates(
        self,
        new_data: Any,
        unit: str | Sequence[str] | None = None,
        groups: bool | str | Sequence[str] = True,
        level: float = 0.95,
        scale: Literal["response", "link"] = "response",
    ) -> Estimates:
        """The predictions for some rows as `Estimates`, to rank and compare under their joint uncertainty.

        Each row is a unit and keeps the table's index, unless `unit` names the columns that label them. The
        rows of one unit must then share a prediction. The other arguments are those of `predict`.
        """
        return row_estimates(self._record, new_data, unit, groups, level, scale)

    def refit(self, responses: Any) -> refits.Refits:
        """Fit the same model to many responses, far faster than one at a time.

        Parameters
        ----------
        responses : array or table, (rows, B)
            A column per response, in the order of the fit's rows. They stand for the formula's whole left
            side, so after log(y) they are logs, and after cbind they are counts of successes.
        """
        return refits.refit(self._record, responses)

    def simulate(
        self,
        n: int = 1,
        rng: Seed = None,
        new_effects: bool = True,
        *,
        new_data: Any = None,
        coefficients: Mapping[str, float] | None = None,
        covariances: Mapping[str, Any] | None = None,
        sigma: float | None = None,
    ) -> pd.DataFrame:
        """Draw `n` responses from the fitted model, a column each, as `refit` takes them.

        With `new_effects=False` the groups keep their estimated effects, and only the noise is new. After
        a binomial or Poisson fit with frequency weights, a row's response is the mean over its copies.

        Parameters
        ----------
        new_data : table, optional
            The rows of another study, with groups of its own, and any weights or trials.
        coefficients : dict, optional
            Values for some of `coefficients`. The others keep their estimates.
        covariances : dict, optional
            For some grouping factors: a variance, one for each term, or a matrix as `covariance` gives it.
        sigma : float, optional
            In place of `sigma`.
        """
        scenario = (new_data, coefficients, covariances, sigma)
        if any(given is not None for given in scenario):
            return scenarios.simulate_scenario(self._record, n, rng, new_effects, *scenario)
        return simulation.simulate(self._record, n, rng, new_effects)

    def confint(
        self,
        method: Literal["profile", "bootstrap", "wald"] = "profile",
        level: float = 0.95,
        replicates: int = 1000,
        rng: Seed = None,
        executor: Executor | None = None,
    ) -> pd.DataFrame:
        """A row per standard deviation, correlation and fixed coefficient: estimate, lower and upper.

        Parameters
        ----------
        method : {"profile", "bootstrap", "wald"}
            The profile is of the full likelihood, also after REML, as in lme4, unless its limits would
            leave out an estimate. The bootstrap is parametric, with percentile limits.
            "wald" gives `fixef`'s intervals, for the coefficients alone.
        level : float
            The coverage of the intervals.
        replicates, rng, executor
            For the bootstrap. A seed gives the same result with any `concurrent.futures.Executor`, or none.
        """
        return intervals.confint(self._record, method, level, replicates, rng, executor)

    def anova(self, type: int | str = 3, *, method: str | None = None) -> pd.DataFrame:
        """A test of each fixed term as a whole: df, den_df, statistic and p_value.

        For `lmer` the statistic is F, with Satterthwaite's den_df, as in lmerTest. For `glmer` it is Wald's
        chi-squared, with no den_df: p_chi_squared is its plain tail, and p_value allows for having few
        groups. A term whose columns were all dropped has df 0 and no test.

        Parameters
        ----------
        type : {3, 2}
            Type III tests a term averaged equally over the factors that it interacts with. Type II tests it
            after all terms that do not contain it. Neither depends on which level is the baseline.
        method : {"satterthwaite", "kenward-roger", "asymptotic"}, optional
            As for `fixef`.
        """
        return anova.anova(self._record, type, method)

    def test(
        self, hypothesis: Any, level: float = 0.95, *, rhs: Any = None, method: str | None = None
    ) -> LinearTest:
        """Test linear equations in the fixed coefficients, together and one by one.

        Parameters
        ----------
        hypothesis : str, list of str or matrix
            Such as "armB + armB:visit4 = 0" or "a = b = 2 * c", in `fixef`'s names. A matrix has a row per
            equation and a column per coefficient; a DataFrame or a dict names those that it needs.
        level : float
            The coverage of the intervals.
        rhs : number or list, optional
            What each row of a matrix equals. By default, zero.
        method : {"satterthwaite", "kenward-roger", "asymptotic"}, optional
            As for `fixef`.
        """
        return linear_test(self._record, hypothesis, rhs, level, method)

    def marginal_means(
        self,
        factors: str | Sequence[str],
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        adjust: str | None = "auto",
        scale: Literal["response", "link"] = "response",
        *,
        average: bool = False,
        versus: Any = None,
        method: str | None = None,
    ) -> MarginalMeans:
        """The model's mean at each level of some fixed factors, and their pairwise contrasts, as in emmeans.

        Other factors, and covariates with only two values, are averaged over with equal weights. Other
        covariates are held at their means, before any transformation. Group effects are zero. A factor
        that is nested in another is averaged within each of that one's levels.

        Parameters
        ----------
        factors : str or list of str
            Columns in the fixed terms. With several, every combination of their levels gets a mean.
        by : str or list of str, optional
            Columns within whose levels the means are compared, each as a family of its own.
        at : dict, optional
            A value, or a list of them, for a covariate; or the levels of a factor to keep.
        level : float
            The coverage of the intervals.
        adjust : {"auto", "tukey", "dunnett", "holm", "bonferroni", "fdr", "none"}
            For the contrasts: by default Tukey's method, or with `versus` Dunnett's.
            With "holm" and "fdr" the intervals are Bonferroni's.
        scale : {"response", "link"}
            For `glmer`: probabilities or counts and their ratios, or logits or logs and their differences.
            After a response such as log(y) or sqrt(y): means of y, or those of the transformed values.
        average : bool
            For `glmer`: the means over all groups, and their ratios, in place of those of the median group.
        versus : optional
            A control level, or one for each factor. Every other level is then compared with it alone.
        method : {"satterthwaite", "kenward-roger", "asymptotic"}, optional
            As for `fixef`.

        Returns
        -------
        MarginalMeans
            With `table` and `contrasts`.
        """
        return MarginalMeans(self._record, factors, by, at, level, adjust, scale, average, versus, method)

    def marginal_slopes(
        self,
        covariate: str,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        adjust: str | None = "auto",
        *,
        versus: Any = None,
        method: str | None = None,
    ) -> MarginalSlopes:
        """The slope in a covariate at each level of `by`, and the slopes' differences, as in emtrends.

        Slopes are of the response as it is modelled: after `glmer`, on the link scale. Other columns, and the
        covariate itself, are held or averaged as in `marginal_means`, whose other arguments these are.
        """
        return MarginalSlopes(self._record, covariate, by, at, level, adjust, versus, method)

    def icc(self) -> pd.DataFrame:
        """The intraclass correlation of each grouping factor and, if there are several, of all together.

        `icc` is the factor's share of the variance that the fixed effects leave, and `unadjusted` its share
        of the whole. With random slopes, `variance` is the average over the rows.
        """
        return explained.icc(self._record)

    def r2(self) -> pd.Series:
        """Nakagawa's R2: the variance due to the fixed effects (marginal), and to all (conditional).

        For `glmer` it is on the link scale, for one trial or for a count of average size.
        """
        return explained.r2(self._record)

    def influence(self, group: str | None = None) -> pd.DataFrame:
        """How far the fixed coefficients would move without each level, with the variances held.

        Parameters
        ----------
        group : str, optional
            The grouping factor, if there are several.

        Returns
        -------
        DataFrame
            A row per level, from the largest `cooks_distance`. A column `change_NAME` has each coefficient's
            move, and `largest_shift` is the largest in standard errors, which is `term`'s. A level is
            `influential` if it moves one by over half an error, and by more than the model can explain. One
            that alone determines a coefficient has missing values.
        """
        return influence.influence(self._record, group)

    def plot_residuals(self, ax: "Axes | None" = None, rng: Seed = 0) -> "Axes":
        """Residuals against fitted values. If the model is right they are about standard normal throughout.

        For `glmer` they are randomised quantile residuals, drawn with `rng`.
        """
        return residuals.plot_residuals(self._record, ax, rng)

    def plot_qq(
        self, group: str | None = None, term: str | None = None, ax: "Axes | None" = None, rng: Seed = 0
    ) -> "Axes":
        """A normal Q-Q plot of `plot_residuals`' residuals or, with `group` or `term`, of group effects."""
        return residuals.plot_qq(self._record, group, term, ax, rng)

    def summary(self) -> Summary:
        sizes = ", ".join(
            f"{len(own.levels):,} {'related levels' if own.related else 'levels'} of {own.name}"
            for own in self._record.structure.groupings
        )
        facts = [
            self.formula if self.residual is None else f"{self.formula}, with residuals {self.residual}",
            f"{self.n_obs:,} rows; {sizes or 'no grouping factor'}",
            f"Criterion {self.criterion:.2f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}",
            *parts.sigma_facts(self._record),
        ]
        tables = {"Fixed effects": _tests_alone(self.fixef())}
        if len(variances := self.varcomp()):
            tables["Variance components"] = variances
        if self._record.outcome.graded:
            tables["Thresholds"] = grades.thresholds(self._record, 0.95)[["estimate", "se"]]
        for part in parts.tabled_parts(self._record):
            tables[parts.CAPTIONS[part]] = _tests_alone(self.fixef(part=part))
        return Summary(wording.title(self._record), facts, tables, self.notes)


class GeneralisedMixedFit(MixedFit):
    """What `glmer` returns: a `MixedFit` with thresholds, and a test for overdispersion."""

    def thresholds(self, level: float = 0.95) -> pd.DataFrame:
        """An ordinal fit's cut-points, as in clmm: estimate, se, lower and upper.

        The link of the chance of a grade or a lower one is its threshold less the predictor.
        """
        return grades.thresholds(self._record, level)

    def overdispersion(self) -> Overdispersion:
        """Test whether the counts vary more about their fitted values than the family allows.

        Returns
        -------
        Overdispersion
            `statistic` is Pearson's, `df` is the rows less `n_parameters`, and their `ratio` is about one
            for a sound model, or less where groups are small. `p_value` allows for small expected counts.
        """
        return overdispersion(self._record)


def _tests_alone(table: pd.DataFrame) -> pd.DataFrame:
    """With no intervals, and no degrees of freedom for z tests."""
    return table.drop(columns=["lower", "upper", *([] if np.isfinite(table["df"]).any() else ["df"])])


def structure_of(fit: MixedFit) -> Structure:
    return fit._record.structure
