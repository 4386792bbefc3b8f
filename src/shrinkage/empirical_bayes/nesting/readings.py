"""Units' sums -> their likelihoods, with the noise that `rates` and `means` would learn."""

from typing import Any, NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.empirical_bayes.means.noise import learn_noise
from shrinkage.empirical_bayes.means.observations import MeanColumns, PooledNoise
from shrinkage.empirical_bayes.noise.dispersion import RowDispersion, RowSums, row_dispersion
from shrinkage.empirical_bayes.noise.skewed import SkewedNoise, SkewedRows, SkewedUncertainty
from shrinkage.empirical_bayes.noise.unequal import UnequalNoise, UnequalRows
from shrinkage.empirical_bayes.units.tallies import CountColumns, whole_if_possible
from shrinkage.empirical_bayes.units.totals import Sums
from shrinkage.estimates.uncertainty import Uncertainty
from shrinkage.populations.flexible import CountLikelihoods, NormalLikelihoods, Spliced, inflation_for
from shrinkage.populations.flexible.likelihoods import Likelihoods

AnyColumns = CountColumns | MeanColumns


class LearnedNoise(NamedTuple):
    """What was learned of the rows within a unit."""

    dispersion: RowDispersion | None = None
    pooled: PooledNoise | None = None
    model: SkewedNoise | UnequalNoise | None = None

    @classmethod
    def learned(cls, columns: AnyColumns, sums: Sums, automatic: bool) -> "LearnedNoise":
        if isinstance(columns, CountColumns):
            return cls(row_dispersion(RowSums(*sums), columns.exposure is None) if columns.by_row else None)
        x = np.ones((1, len(sums[0])))
        seen = columns.observe(sums, x)
        rows = learn_noise(seen.rows, x, 0.0, linear=True) if automatic and seen.rows else None
        if isinstance(rows, SkewedRows) and np.isinf(rows.se).any():  # stars, which a linear estimate omits
            assert seen.rows is not None
            rows = learn_noise(seen.rows, x, 0.0, linear=False)
        return cls(None, seen.noise, None if rows is None else rows.model)

    @property
    def skewed(self) -> bool:
        """Such rows would hide the shape of a population."""
        return isinstance(self.model, SkewedNoise)

    @property
    def facts(self) -> list[str]:
        if self.dispersion is not None:
            return ["Rows vary beyond chance, so each unit's counts are discounted"]
        if self.skewed:
            return ["The rows within a unit are skewed, so both populations are taken as normal"]
        if self.model is not None:
            return ["The noise within a unit differs from unit to unit"]
        return [] if self.pooled is None else [f"Standard deviation {self.pooled.sd:.4g} within a unit"]


class UnitEvidence(NamedTuple):
    likelihoods: Likelihoods
    raw: Floats
    n: Any  # the amount of data, if that is known
    rows: SkewedRows | UnequalRows | None = None

    def adjusted(self, posterior: Uncertainty) -> Uncertainty:
        """The posterior under normal likelihoods, with what the rows' own noise adds to it."""
        rows = self.rows
        if isinstance(rows, SkewedRows):
            return SkewedUncertainty(
                posterior,
                rows.model._pilot.scored(rows.value, rows.se, np.ones((1, len(rows.se)))),
                rows.model,
            )
        if rows is not None and len(rows.stars):
            return Spliced(posterior, rows.of_stars, rows.stars)
        return posterior


def read(columns: AnyColumns, sums: Sums, noise: LearnedNoise) -> UnitEvidence:
    if isinstance(columns, CountColumns):
        k, n = sums[:2]
        factors = 1.0 if noise.dispersion is None else noise.dispersion.factors(RowSums(*sums))
        return UnitEvidence(
            CountLikelihoods.of(k / factors, n / factors, columns.exposure is None),
            np.divide(k, n, out=np.full(len(k), np.nan), where=n > 0),
            whole_if_possible(n),
        )
    x = np.ones((1, len(sums[0])))
    seen = columns.observe(sums, x, noise.pooled)
    if noise.model is not None and seen.rows is not None:
        rows = noise.model.read(seen.rows, x)
        return UnitEvidence(NormalLikelihoods.of(rows.value, rows.se), seen.raw, seen.n, rows)
    inflation = inflation_for(None if noise.pooled is None else noise.pooled.df)
    return UnitEvidence(NormalLikelihoods.of(seen.raw, seen.se * np.sqrt(inflation)), seen.raw, seen.n)
