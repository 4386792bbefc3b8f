"""What `trial` returns. Equation numbers are those of Bao and Booth (2021)."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from shrinkage.core.arguments import Seed, generator, one_of, tail_area, whole_number
from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.errors import ShrinkageError, counted
from shrinkage.display.summary import Summary
from shrinkage.empirical_bayes.means.stein import james_stein
from shrinkage.empirical_bayes.predictors import ByUnit, PriorMean
from shrinkage.empirical_bayes.units.grouping import Matcher
from shrinkage.estimates.distributions import Normal
from shrinkage.estimates.ranking import rank_units
from shrinkage.estimates.result import Best, Estimates
from shrinkage.estimates.uncertainty import Repeated
from shrinkage.trials import classical, facts
from shrinkage.trials.choice import Choice
from shrinkage.trials.means import FixedMeans, Means, RandomMeans
from shrinkage.trials.models import check_comparable
from shrinkage.trials.series import Environments
from shrinkage.trials.uncertainty import TrialUncertainty


class MeansCovariance(NamedTuple):
    """In a balanced design the raw means have the covariance a I + b J."""

    a: float
    b: float


class Trial(Estimates):
    """The treatment means of a trial: `Estimates`, with the design and the classical analysis.

    `table` also has `gls` and `gls_se` if the layout is connected, and `james_stein` if it is balanced
    and has four or more treatments.

    Attributes
    ----------
    design : BlockDesign
        The kind of layout, and its sizes.
    fit : MixedFit
        The model behind the estimates.
    checks : list
        The treatments that are fixed.
    """

    _uncertainty: TrialUncertainty

    def __init__(
        self, choice: Choice, index: pd.Index, notes: list[str], positive_part: bool, level: float
    ) -> None:
        models, layout, y = choice.models, choice.models.layout, choice.y
        self._choice, self._models, self._layout, self.fit = choice, models, layout, choice.fit
        self.design, self.checks = layout.design, layout.labels[models.checks].tolist()
        self._y, self._index, self._positive_part = y, index, positive_part
        means = self._random = RandomMeans(models, y, self.fit)
        self._no_gls = ""
        try:
            check_comparable(models)
            self._means("gls")
        except ShrinkageError as refusal:
            self._no_gls = str(refusal)
        # With a relationship, unrepeated lines are a sound design that needs no remark.
        unrepeated = models.relationship is not None and layout.counts.max() == 1
        matcher = Matcher(means.labels, [layout.names["treatment"]])
        uncertainty = TrialUncertainty(means)
        super().__init__(
            means.labels,
            uncertainty,
            prior_shape=uncertainty.shape,
            prior=Normal(means.overall, float(np.sqrt(means.prior_variances[self._entries].mean()))),
            title=f"Means of {models.names['response']} by {models.treatment}",
            predictor=ByUnit(matcher, means.estimate, PriorMean(means.overall)),
            columns=self._details,
            level=level,
            # That blocks or interactions have no variance is in their table, and needs no remark.
            notes=[*notes, *self.fit.ranef(models.treatment).notes, *choice.notes],
        )
        if self._no_gls and not unrepeated:
            self.notes.append(self._no_gls)

    def compare(self, a: Hashable, b: Hashable, level: float | None = None, rng: Seed = 0) -> pd.Series:
        """Treatment `a` minus `b`: difference, se, lower, upper, and the probability that `a` exceeds `b`.

        A small trial can shrink a real difference to nothing, so the error has Student's tails.
        """
        level = self.level if level is None else level
        found, df = super().compare(a, b, level, rng), comparison_df(self)
        return found if df is None else with_students_tails(found, df, level)

    def versus(self, check: Hashable | None = None, best: Best | None = None) -> pd.DataFrame:
        """Every other treatment against one, by default the best of the checks.

        Returns
        -------
        DataFrame
            difference, se, percent (of the check's estimate) and p_better, the probability of being truly
            better. In a series, p_better_new is that of being so in one new environment.
        """
        sign = self._sign(best)
        if check is None:
            if not self.checks:
                raise ShrinkageError("Name the treatment to compare with, or give the trial its checks.")
            check = (sign * self.estimate.loc[self.checks]).idxmax()
        at, estimate = self._position(check), self.estimate.to_numpy()
        others = np.delete(np.arange(len(self)), at)
        gap = estimate[others] - estimate[at]
        expected, spread = self._uncertainty.gaps(others, np.full_like(others, at))
        found = {
            "difference": gap,
            "se": np.hypot(spread, expected - gap),
            "percent": self._percent(estimate[at])[others],
            "p_better": stdtr(self._df, sign * expected / spread),
        }
        if self._models.series:
            spread = np.sqrt(spread**2 + 2 * self._environments.new_environment_variances()[:, None])
            found["p_better_new"] = stdtr(self._df, sign * expected / spread).mean(0)
        return pd.DataFrame(found, self.estimate.index[others])

    def selection(self, top: int, best: Best | None = None, rng: Seed = 0) -> pd.DataFrame:
        """The entries from best to worst, without the checks, which are not candidates.

        Returns
        -------
        DataFrame
            estimate, se, lower, upper, rank, reliability, and p_top, the probability of being truly among
            the `top` best entries. With checks, also percent_of_checks.
        """
        sign, top, entries = self._sign(best), self._top(top), np.flatnonzero(self._entries)
        ranks = rank_units(Repeated(self._uncertainty, entries), sign, self.level, generator(rng), top)
        table = self.table.iloc[entries].filter(["estimate", "se", "lower", "upper", "percent_of_checks"])
        table = table.assign(
            rank=ranks.rank, reliability=self.reliability.to_numpy()[entries], p_top=ranks.p_top
        )
        return table.sort_values("estimate", ascending=sign < 0, kind="stable")

    def expected_gain(self, top: int, best: Best | None = None) -> float:
        """The mean of the `top` best entries less that of all entries. Being shrunk, it needs no discount."""
        sign, entries = self._sign(best), self.estimate[self._entries]
        entries = entries - entries.min()  # so that equal estimates give exactly 0
        return float(sign * (sign * entries).nlargest(self._top(top)).mean() - entries.mean())

    @property
    def reliability(self) -> pd.Series:
        """1 less the error variance of each entry's effect over its prior variance. A check has none."""
        found = pd.Series(self._random.reliability(), self.estimate.index, name="reliability")
        return found.where(self._entries)

    @property
    def classical(self) -> pd.Series:
        """With treatments fixed: the F test's statistic, df, den_df and p_value; the lsd; and the cv in %."""
        return self._classical.copy()

    def plots(self) -> pd.DataFrame:
        """A row for each row of the data that was used: its labels, value, residual and studentised residual.

        `p_value` is that of being an outlier, with Bonferroni's allowance for the number of rows.
        """
        layout, rows = self._layout, np.arange(len(self._y))
        labels = {name: layout.labels_of(role, rows) for role, name in layout.names.items()}
        return pd.concat([pd.DataFrame(labels), self._residuals], axis=1).set_axis(self._index)

    def outliers(self) -> pd.DataFrame:
        """The `plots` with a p_value below 0.01, the furthest out first. They are kept in the analysis."""
        found = self._residuals["p_value"].sort_values(kind="stable")
        return self.plots().iloc[found.index[found < classical.FALSE_ALARM]]

    def environments(self) -> pd.DataFrame:
        """Each one's treatments, plots, own residual_variance with its df, mean and fitted_variance."""
        series = self._environments
        assert self._choice.separate is not None
        return self._choice.separate.assign(mean=series.means(), fitted_variance=series.error_variances())

    def by_environment(self) -> pd.DataFrame:
        """Each treatment in each environment: estimate, se, raw and n, which is 0 where it was not grown."""
        return self._environments.values()

    def stability(self) -> pd.DataFrame:
        """Each treatment's slope on the environments' means, ecovalence, interaction_sd and environments."""
        return self._environments.stability()

    def varcomp(self) -> pd.DataFrame:
        """A row per variance, the residual's last."""
        return self.fit.varcomp()

    @property
    def gls(self) -> pd.DataFrame:
        """The estimate and se with treatments fixed (equation 13). A field's variances come from `fit`."""
        return pd.DataFrame({"estimate": self._fixed.estimate, "se": self._fixed.errors}, self._layout.labels)

    @property
    def means_covariance(self) -> MeansCovariance | None:
        """The a and b of equation 10, with treatments fixed, or None where the theorem does not apply."""
        design = self.design
        if self._no_gls or design.treatments < 4 or not (self._models.blocks_only and self._layout.balanced):
            return None
        residual = self._fixed.fit.sigma**2
        r, block = design.plots / design.treatments, sum(self._fixed.variances.values())
        if design.concurrence is None or design.complete:
            return MeansCovariance(residual / r, block / design.blocks)
        share = design.concurrence / r
        a = (residual + (1 - share) * block) / r
        return MeansCovariance(a, share * block / r)

    @property
    def heritability(self) -> float:
        """Cullis's: 1 less a difference's mean error variance over its prior one, in tested entries."""
        return self._random.heritability

    def sed(self, of: Literal["estimate", "gls"] = "estimate") -> pd.DataFrame:
        """The standard error of the difference of every pair, with the variances taken as known.

        `compare` also allows for the uncertainty in the variances.
        """
        means = self._means(of)
        return pd.DataFrame(means.difference_errors(), means.labels, means.labels)

    @property
    def average_sed(self) -> pd.Series:
        """The root mean square of `sed` over all tested pairs, for "estimate" and any "gls"."""
        kinds = ["estimate"] if self._no_gls else ["estimate", "gls"]
        variances = [self._means(of).difference_variance for of in kinds]
        return pd.Series(np.sqrt(variances), kinds, name="average_sed")

    def summary(self) -> Summary:
        summary = super().summary()
        found = [str(self.design), *summary.facts, *facts.of_precision(self.heritability, self.average_sed)]
        if self.prior_shape:
            found.append(f"The population has {self.prior_shape}, which intervals and chances allow for")
        if covariance := self.means_covariance:
            found.append(
                f"Covariance of the raw means: aI + bJ, with a = {covariance.a:,.5g}, b = {covariance.b:,.5g}"
            )
        found += facts.of_model(self._choice, self._random)
        if not self._no_gls:
            found.append(facts.of_test(self._classical, self.level))
        if count := int((self._residuals["p_value"] < classical.FALSE_ALARM).sum()):
            found.append(f"Outlying, and kept: {counted(count, 'row')}; see outliers() or --table outliers")
        tables = {
            "": summary.tables[""].drop(columns=["gls_se", "shrinkage"], errors="ignore"),
            "Variance components": facts.variance_table(self.varcomp(), self._models.spatial),
        }
        return replace(summary, facts=found, tables=tables)

    def __getstate__(self) -> dict[str, Any]:
        """Without what is large, and is worked out again when needed."""
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(value, FixedMeans | Environments)
        }

    def _details(self) -> dict[str, Any]:
        layout, untested = self._layout, (0, len(self) - len(self._layout.labels))
        raw = np.bincount(layout.treatment[layout.first_rows], layout.plot_means(self._y)) / layout.counts
        padded = partial(np.pad, pad_width=untested, constant_values=np.nan)
        details = {"raw": padded(raw), "n": np.pad(layout.counts, untested), "prior_mean": self.prior.mean}
        if self.checks:
            details["percent_of_checks"] = self._percent(self.estimate[~self._entries].mean())
        if self.design.complete and self._models.blocks_only:
            details["shrinkage"] = 1 / (1 + layout.counts * self._random.prior_variances / self.fit.sigma**2)
        if not self._no_gls:
            details["gls"], details["gls_se"] = padded(self._fixed.estimate), padded(self._fixed.errors)
        if covariance := self.means_covariance:
            stein = james_stein(raw, np.sqrt(covariance.a), positive_part=self._positive_part)
            details["james_stein"] = stein.estimate.to_numpy()
        return details

    def _percent(self, reference: float) -> Floats:
        """A percentage has a meaning only on a scale that starts at zero."""
        if self._y.min() < 0 or reference <= 0:
            return np.full(len(self), np.nan)
        return 100 * self.estimate.to_numpy() / reference

    def _sign(self, best: Best | None) -> int:
        one_of(best, "best", get_args(Best), optional=True)
        return -1 if best == "low" else 1

    def _top(self, top: int) -> int:
        if (top := whole_number(top, "top", 1)) > (entries := self._entries.sum()):
            raise ShrinkageError(f"top is {top:,}, but there are only {entries:,} entries to select from.")
        return top

    @property
    def _entries(self) -> Mask:
        return self._random.entries

    @property
    def _df(self) -> int:
        return max(self.design.plots - self.fit.n_parameters + 1, 3)

    @cached_property
    def _classical(self) -> pd.Series:
        return classical.analysis(self._fixed, self.fit, self.level)

    @cached_property
    def _residuals(self) -> pd.DataFrame:
        return classical.studentised(
            self._random.residuals, self._y, self._layout.environment, self._models.several_variances
        )

    @cached_property
    def _environments(self) -> Environments:
        if not self._models.series:
            raise ShrinkageError("This needs two or more environments. Give --environment (environment=).")
        return Environments(self._random)

    def _means(self, of: str) -> Means:
        one_of(of, "of", ("estimate", "gls"))
        return self._fixed if of == "gls" else self._random

    @cached_property
    def _fixed(self) -> FixedMeans:
        if self._no_gls:
            raise ShrinkageError(self._no_gls)
        return FixedMeans.beside(self._random)


def comparison_df(trial: Trial) -> int | None:
    """None where the entries have a shape of their own, which then gives the tails."""
    return None if trial.prior_shape else trial._df


def with_students_tails(compared: pd.Series, df: float, level: float) -> pd.Series:
    gap, se = compared["difference"], compared["se"]
    half = -stdtrit(df, tail_area(level)) * se
    compared[["lower", "upper", "probability"]] = gap - half, gap + half, stdtr(df, gap / se)
    return compared
