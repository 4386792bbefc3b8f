"""The treatments' means as sums of a fit's effects, with errors that take its variances as known."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.memory import require
from shrinkage.engine.model.combinations import Combinations
from shrinkage.mixed import MixedFit
from shrinkage.mixed.combinations import ROUNDING, LinearEffects, Residuals, WeightedSums
from shrinkage.mixed.inference.shapes import ShapedEffects
from shrinkage.tables.labels import kind_of, recast
from shrinkage.trials.models import NUGGET, UNRELATED, Models, converged, variances_of
from shrinkage.trials.plots import first_rows, nested

CHUNK_CELLS = 2_000_000


class Means:
    """`wanted` has a combination for each of `labels`: its mean on any ground that the trial might have."""

    labels: pd.Index
    wanted: Combinations

    def __init__(self, models: Models, y: Floats, fit: MixedFit) -> None:
        self.models, self.y, self.fit = models, y, fit
        self.effects, self.variances = LinearEffects(fit), variances_of(fit)
        self._ground = [name for name, term in models.terms.items() if not term.has_treatment]
        self._of_treatments = [name for name in fit.groups if name not in (*self._ground, NUGGET)]

    @cached_property
    def estimate(self) -> Floats:
        return self.effects.values(self.wanted) + self._trend

    @cached_property
    def error_variances(self) -> Floats:
        """Of each row, without the part that its neighbours predict."""
        nugget = self.variances.get(NUGGET, 0) * self.models.row_scales
        return self.effects.row_variances(given_neighbours=True) + nugget

    @cached_property
    def residuals(self) -> Residuals:
        """A nugget's effect is part of a plot's residual, in the proportion of their variances."""
        found = self.effects.residuals()
        if not self.models.nugget:
            return found
        return Residuals(*(part * self.error_variances / found.variances for part in found))

    @property
    def tested(self) -> Combinations:
        return self.wanted[: len(self.models.layout.labels)]

    @cached_property
    def difference_variance(self) -> float:
        """The mean over all pairs of tested treatments."""
        return self.effects.difference_variance(self.tested)

    def covariance(self) -> Floats:
        """Of the errors of `wanted`."""
        count = len(self.labels)
        covariance, step = np.empty((count, count)), max(1, CHUNK_CELLS // self.models.layout.size)
        for start in range(0, count, step):
            some = self.wanted[start : start + step]
            sums = WeightedSums(some, np.eye(len(some)))
            covariance[start : start + step] = self.effects.covariances(sums, self.wanted)[1]
        # Only these hold the effects that an untested treatment has of its own.
        np.fill_diagonal(covariance, self.effects.variances(self.wanted))
        return covariance

    def difference_errors(self) -> Floats:
        count = len(self.labels)
        require(
            32.0 * count * count,
            f"A table of {count:,} by {count:,} differences",
            "Use average_sed or compare.",
        )
        covariance = self.covariance()
        variance = covariance.diagonal()
        squares = variance[:, None] + variance - covariance - covariance.T
        return np.sqrt(np.where(squares > ROUNDING * variance.max(), squares, 0))

    def own_ground(self) -> WeightedSums:
        """What makes a mean that of this trial's own blocks, fields and environments, up to a constant."""
        if self.models.spatial:
            return WeightedSums(self.effects.rows(self._of_treatments), -self._row_weights[None])
        codes = {name: self.effects.codes(name) for name in self._ground}
        shares = {name: self._level_shares(own) for name, own in codes.items()}
        fixed = np.zeros((len(self.fit.coefficients), len(self.y)))
        return WeightedSums(self.effects.sums(fixed, codes, shares), np.ones((1, len(self.y))))

    def own_variances(self) -> Floats:
        """Of the errors of the means on this trial's own ground."""
        own, across = self.effects.covariances(self.own_ground(), self.wanted)
        return self.effects.variances(self.wanted) + own + 2 * across[0]

    @cached_property
    def _trend(self) -> float:
        """The mean of a spatial trend over the plots. That of independent effects is estimated as zero."""
        if not self.models.spatial:
            return 0.0
        return float(
            self._row_weights @ (self.y - self.effects.values(self.effects.rows(self._of_treatments)))
        )

    @property
    def _row_weights(self) -> Floats:
        """In a mean that gives the same weight to each environment, or fixed replicate."""
        parts = self.models.layout.environment if self.models.series else self.models.fixed_replicate
        sizes = np.bincount(parts)
        return 1 / (len(sizes) * sizes[parts])

    def _level_shares(self, codes: Integers) -> Floats:
        """Each row's, in the mean of a term's effects. Fixed replicates weigh equally."""
        replicate, rows = self.models.fixed_replicate, np.bincount(codes)
        if not nested(codes, replicate):
            return 1 / (rows[codes] * len(rows))
        levels = np.bincount(replicate[first_rows(codes)])
        return 1 / (rows[codes] * levels[replicate] * len(levels))


class FixedMeans(Means):
    """The GLS estimates."""

    def __init__(self, models: Models, y: Floats, fit: MixedFit) -> None:
        super().__init__(models, y, fit)
        del self.variances[models.treatment]
        self.labels, codes = models.layout.labels, self.effects.codes(models.treatment)
        own = {models.treatment: codes[first_rows(models.layout.treatment)]}
        self.wanted = self.effects.sums(models.fixed_mean_weights(), own)

    @classmethod
    def beside(cls, random: "RandomMeans") -> "FixedMeans":
        """The same model with fixed treatments. Environments' variances keep their proportions."""
        models = random.models
        if models.shares_variances:
            # With no intercept, a large mean would cost digits. A trend's own mean puts it back.
            y = random.y - (random.y.mean() if models.spatial else 0)
            return cls(models, random.y, models.fixed_treatments(y, like=random.fit))
        if models.variance_groups is not None:
            models = models.scaled(models.layout.environment_means(random.error_variances))
        try:
            fit = converged(models.fixed_treatments, random.y)
        except ShrinkageError as refusal:
            raise ShrinkageError(
                f"There is no GLS estimate, for which {models.treatment!r} is fixed. {refusal}"
            ) from None
        return cls(models, random.y, fit)

    @cached_property
    def errors(self) -> Floats:
        """For any blocks, as in the paper. A smooth trend leaves only this field's level well defined."""
        return np.sqrt(self.own_variances() if self.models.spatial else self.effects.variances(self.wanted))


class RandomMeans(Means):
    """The EBLUPs. A relationship's untested treatments follow the tested ones."""

    def __init__(self, models: Models, y: Floats, fit: MixedFit) -> None:
        super().__init__(models, y, fit)
        layout, levels = models.layout, self.effects.levels(models.treatment)
        examples = first_rows(layout.treatment)
        tested = self.effects.codes(models.treatment)[examples]
        untested = np.setdiff1d(np.arange(len(levels)), tested)
        self.labels = _followed_by(layout.labels, levels[untested])
        self._codes = {models.treatment: np.append(tested, untested)}
        if models.unrelated:
            self._codes[UNRELATED] = np.append(
                self.effects.codes(UNRELATED)[examples], np.full(len(untested), -1)
            )
        self._fixed = models.mean_weights(len(levels))
        self.wanted = self.effects.sums(self._fixed, self._codes)
        self.entries: Mask = np.pad(models.check_codes, (0, len(untested))) == 0
        self.overall = float(fit.coefficients @ self._fixed[:, self.entries.argmax()]) + self._trend

    @cached_property
    def prior_variances(self) -> Floats:
        return self._priors(np.zeros(len(self.labels)))[0]

    @cached_property
    def heritability(self) -> float:
        among = np.flatnonzero(self.models.check_codes == 0)
        each, of_mean = self._priors(np.bincount(among, minlength=len(self.labels)) / len(among))
        prior = 2 * (each[among].mean() - of_mean) * len(among) / (len(among) - 1)
        return float(1 - self.effects.difference_variance(self.wanted[among]) / prior) if prior > 0 else 0.0

    def shaped_effects(self) -> ShapedEffects | None:
        """The entries' effects, if they are clearly not normal. Relatives are no sample from a population."""
        name = self.models.treatment
        if self.models.relationship is not None:
            return None
        return self.effects.shaped(name, self._codes[name][self.entries])

    def reliability(self) -> Floats:
        errors = self.effects.variances(self.effects.sums(np.zeros_like(self._fixed), self._codes))
        shares = np.divide(
            errors, self.prior_variances, out=np.ones(len(errors)), where=self.prior_variances > 0
        )
        return np.maximum(1 - shares, 0)

    def with_effects(self, treatments: Integers, codes: Mapping[str, Integers]) -> Combinations:
        """Some treatments' means, each with a level of some further terms."""
        own = {name: found[treatments] for name, found in self._codes.items()}
        return self.effects.sums(self._fixed[:, treatments], {**own, **codes})

    def in_rows(self) -> Combinations:
        """Each row's treatment, with its interactions."""
        codes = {name: self.effects.codes(name) for name in self._of_treatments}
        return self.with_effects(self.models.layout.treatment, codes)

    def environment_levels(self) -> tuple[WeightedSums, Floats]:
        """Each environment's mean of all that is no treatment's: the sum, up to a constant, and its value."""
        layout = self.models.layout
        within = layout.environment == np.arange(layout.environments)[:, None]
        weights = within / within.sum(1, keepdims=True)
        if self.models.spatial:
            own = self.in_rows()
            return WeightedSums(own, -weights), weights @ (self.y - self.effects.values(own))
        ground = self.effects.rows(self._ground) - self.effects.sums(self._fixed[:, layout.treatment], {})
        return WeightedSums(ground, weights), weights @ self.effects.values(ground)

    def _priors(self, weights: Floats) -> tuple[Floats, float]:
        """The prior variance of each treatment's effect, and of their weighted sum."""
        name, unrelated = self.models.treatment, self.variances.get(UNRELATED, 0.0)
        codes = self._codes[name]
        each, of_sum = self.effects.related(name, weights[np.argsort(codes)])
        variance = self.variances[name]
        return variance * each[codes] + unrelated, variance * of_sum + unrelated * float(weights @ weights)


def _followed_by(tested: pd.Index, untested: pd.Index) -> pd.Index:
    """A file's labels are text, where the plots' may be numbers."""
    if not len(untested):
        return tested
    alike = recast(untested, kind_of(tested))
    if alike.hasnans or alike.has_duplicates:
        return tested.astype(str).append(untested.astype(str)).rename(tested.name)
    return tested.append(alike).rename(tested.name)
