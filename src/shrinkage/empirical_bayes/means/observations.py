"""A table -> each unit's own mean and its standard error."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.errors import ShrinkageError, counted
from shrinkage.empirical_bayes.means import arcsine
from shrinkage.empirical_bayes.noise.unseen import unseen_noise
from shrinkage.empirical_bayes.units.grouping import Units, checked_weights
from shrinkage.empirical_bayes.units.moments import Moments
from shrinkage.empirical_bayes.units.totals import Running, Sums
from shrinkage.formula import ModelData, Role


class PooledNoise(NamedTuple):
    """The standard deviation of a row of the given weight, and the degrees of freedom of its estimate."""

    sd: float
    df: float
    leeway: float = 1.0  # the multiple of `sd` that intervals allow for
    weight: float = 1.0


class Observed(NamedTuple):
    """Each unit's own value and standard error, and its amount of data if that is known."""

    raw: Floats
    se: Floats
    n: Any = None
    rows: Moments | None = None  # if they show each unit's own noise
    notes: tuple[str, ...] = ()
    noise: PooledNoise | None = None  # if the errors were estimated


@dataclass(frozen=True)
class MeanColumns:
    """The names of the columns that are read. With `trials`, the values are proportions.

    `least_se` is the standard error of a row whose weight is one, which keeps the weights in range.
    """

    value: str
    se: str | None = None
    trials: str | None = None
    weights: str | None = None
    count: str | None = None
    sd: str | None = None
    least_se: float = 1.0

    @property
    def numbers(self) -> list[str]:
        return [
            name for name in (self.value, self.se, self.trials, self.weights, self.count) if name is not None
        ]

    @property
    def optional(self) -> list[str]:
        return [] if self.sd is None else [self.sd]

    @property
    def angular(self) -> bool:
        return self.trials is not None

    def scaled(self, values: Floats) -> Floats:
        """On the scale of the prior."""
        return arcsine.to_angle(values) if self.angular else values

    def suited_to(self, units: Units) -> "MeanColumns":
        if self.se is None:
            return self
        errors = units.values[self.se]
        return replace(self, least_se=float(errors[errors > 0].min(initial=np.inf)))

    def screen(self, table: ModelData) -> None:
        for name in (self.weights, self.count):
            if name is not None:
                table.drop(table.whole(name, Role.NUMBERS) == 0, f"a zero in {name!r}")
        if self.sd is not None and self.count is not None:  # one value has no standard deviation
            table.columns[self.sd]  # refuses an array given in place of a name
            several = table.whole(self.count, Role.NUMBERS) > 1
            table.drop(several & np.isnan(table.whole(self.sd, Role.NUMBERS)), f"missing {self.sd!r}")

    def sums(self, units: Units) -> Moments:
        values = units.values[self.value]
        if self.trials is not None:
            arcsine.check_proportions(units, values, units.values[self.trials])
            return Moments.of(units, values, units.values[self.trials])
        if self.se is not None:
            check_errors(units, units.values[self.se], self.se)
            return Moments.of(units, values, (self.least_se / units.values[self.se]) ** 2)
        if self.count is not None:
            return self.pooled(units, _summaries(units, values, self.count, self.sd))
        if self.weights is not None:
            return self.pooled(units, Moments.of_rows(1, checked_weights(units, self.weights), values))
        return Moments.of(units, values)

    def merged(self, parts: list[Sums]) -> Moments:
        return Moments.merged([Moments(*part) for part in parts])

    def pooled(self, units: Units, sums: Sums) -> Moments:
        return Moments(*sums).pooled(units.codes, len(units))

    def running(self, sums: Sums) -> Running:
        _, weight, mean, _ = sums
        return Running(weight[None], mean[None])

    def observe(self, sums: Sums, x: Floats, like: PooledNoise | None = None) -> Observed:
        """Rows take their variance from `like`, if that is given. `x` holds the units' covariates."""
        moments = Moments(*sums)
        if self.angular:
            return _proportions(moments)
        if self.se is not None:
            seen = Observed(moments.mean, self.least_se / np.sqrt(moments.weight))
            if repeated := int((moments.counts > 1).sum()):
                note = f"Combined the rows of {counted(repeated, 'unit')} as independent measurements."
                return seen._replace(notes=(note,))
            return seen
        if self.count is not None and self.sd is None:
            noise = like or PooledNoise(*unseen_noise(moments, x, self.count))
            n = np.rint(moments.weight).astype(np.int64)
            return Observed(moments.mean, noise.sd / np.sqrt(n), n, noise=noise)
        if self.count is not None:  # summaries say nothing of the rows' skew
            moments = moments._replace(powers=moments.powers * [[1], [0], [0]])
        typical = 1.0
        if self.weights is not None:  # the models of the noise take a typical row to weigh one
            typical = like.weight if like else float(moments.weight.sum() / moments.counts.sum())
            moments = moments._replace(weight=moments.weight / typical, powers=moments.powers / typical)
        noise = like or _pooled_noise(moments, self.value)._replace(weight=typical)
        return Observed(
            moments.mean, noise.sd / np.sqrt(moments.weight), moments.counts, moments, noise=noise
        )


def check_errors(units: Units, se: Floats, name: str) -> None:
    if (wrong := se <= 0).any():
        raise ShrinkageError(
            f"The standard error {name!r} is zero or negative in {units.name_rows(wrong)}. "
            "Correct it, or give the raw rows to means without se."
        )


def _summaries(units: Units, means: Floats, count: str, sd: str | None) -> Moments:
    """Of rows that each give the mean of some values. Without `sd`, each counts as one weighted row."""

    def refuse(where: Mask, name: str, fault: str) -> None:
        if where.any():
            raise ShrinkageError(f"Column {name!r} {fault} in {units.name_rows(where)}. Correct it.")

    n = checked_weights(units, count)
    refuse((np.abs(n - np.rint(n)) > 1e-9 * n) | (n > 1e15), count, "is not a whole number up to 10^15")
    n = np.rint(n)
    if sd is None:
        return Moments.of_rows(1, n, means)
    spread = np.nan_to_num(units.table.kept(sd, Role.NUMBERS))
    refuse(spread < 0, sd, "is negative")
    return Moments.of_rows(n, n, means, (n - 1) * spread**2)


def _proportions(moments: Moments) -> Observed:
    n = moments.weight
    whole = (n == n.round()).all() and n.max() < 2**53
    return Observed(np.minimum(moments.mean, 1), n**-0.5, n.astype(np.int64) if whole else n)


def _pooled_noise(moments: Moments, name: str) -> PooledNoise:
    counts, _, raw, (within, _, _) = moments
    if (spare := counts.sum() - len(counts)) == 0:
        raise ShrinkageError(
            "Every unit has one row, so noise cannot be told from real differences. Give se, a column of "
            "standard errors; or count, the size behind each mean; or several rows for each unit."
        )
    sigma = np.sqrt(within.sum() / spare)
    if sigma <= 1e-13 * np.abs(raw).max():
        raise ShrinkageError(
            f"{name!r} never varies within a unit, so its noise cannot be estimated. Remove repeated rows, "
            "and give se."
        )
    return PooledNoise(float(sigma), float(spare))
