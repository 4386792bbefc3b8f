"""What each unit's data say of its true value, on the scale of the link: identity, logit or log."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from shrinkage.core.arrays import Floats
from shrinkage.populations.flexible.integration import BINOMIAL, NORMAL, POISSON


@dataclass(frozen=True, eq=False)
class Likelihoods(ABC):
    """A curve for each unit, which lies around its `centre` and takes its form from `a` and `b`."""

    kind: int
    centre: Floats
    a: Floats
    b: Floats
    reach = 25.0  # of the population beyond the units, on a side where some count sets no limit

    def __len__(self) -> int:
        return len(self.centre)

    def take(self, units: Any) -> Self:
        return replace(self, centre=self.centre[units], a=self.a[units], b=self.b[units])

    def less(self, offset: Floats | float) -> Self:
        """The likelihoods of the departures from `offset`."""
        return replace(self, centre=self.centre - offset)

    def mirrored(self) -> Self:
        """Of negated values, or with successes and failures swapped. Counts over an exposure have none."""
        a, b = (self.b, self.a) if self.kind == BINOMIAL else (self.a, self.b)
        return replace(self, centre=-self.centre, a=a, b=b)

    def over(self, scale: Floats | float) -> Self:
        """The likelihoods in units of `scale`. Counts are already relative, and never scaled."""
        return self

    @property
    @abstractmethod
    def noise(self) -> Floats:
        """The curve's width: infinite for a unit with no data."""

    @abstractmethod
    def expected_noise(self) -> Floats:
        """The width to expect if the true value is zero, whatever the unit's luck."""

    @abstractmethod
    def form(self) -> Floats:
        """Curves of one width are alike if this rounds to one number, from 0 to 15."""

    @abstractmethod
    def places(self) -> Floats:
        """The centres, except that no events at all are never a sign of a high rate, nor the reverse."""

    @abstractmethod
    def averaged(self, average: Any) -> Self:
        """A typical curve for each group of like ones, given a function that averages by group."""

    @abstractmethod
    def natural(self, linear: Floats) -> Floats: ...

    @abstractmethod
    def link(self, value: Any) -> Any: ...

    @abstractmethod
    def classical(self, distance: Floats, mode: Floats, sd: Floats) -> Floats:
        """The classical prior's log density at a distance from its mode, up to a constant."""


class NormalLikelihoods(Likelihoods):
    """`a` is the standard error, and `b` one over its degrees of freedom."""

    @classmethod
    def of(cls, values: Floats, se: Floats, df: Floats | float = np.inf) -> "NormalLikelihoods":
        """A unit with an infinite `se` has no data. A finite `df` makes its errors Student's t."""
        return cls(NORMAL, np.where(np.isfinite(se), values, 0.0), np.array(se, float), np.ones(len(se)) / df)

    def over(self, scale: Floats | float) -> Self:
        return replace(self, centre=self.centre / scale, a=self.a / scale)

    @property
    def noise(self) -> Floats:
        return self.a

    def expected_noise(self) -> Floats:
        return self.a

    def form(self) -> Floats:
        return 8 * np.sqrt(np.minimum(self.b, 1))

    def places(self) -> Floats:
        return self.centre

    def averaged(self, average: Any) -> Self:
        return replace(
            self, centre=average(self.centre), a=np.exp(average(np.log(self.a))), b=average(self.b)
        )

    def natural(self, linear: Floats) -> Floats:
        return linear

    def link(self, value: Any) -> Any:
        return value

    def classical(self, distance: Floats, mode: Floats, sd: Floats) -> Floats:
        return -0.5 * (distance / sd) ** 2


class CountLikelihoods(Likelihoods):
    """`a` counts the events. `b` counts the failures or, over an exposure, the events due at the centre."""

    @classmethod
    def of(cls, k: Floats, n: Floats, proportions: bool) -> "CountLikelihoods":
        """The counts may be fractional."""
        if proportions:
            failures = np.maximum(n - k, 0.0)
            # Unlike the log of a ratio, a difference is the same to the last digit in a mirror.
            return cls(BINOMIAL, np.log(k + 0.5) - np.log(failures + 0.5), np.array(k, float), failures)
        centre = np.log((k + 0.5) / np.where(n > 0, n, 0.5))
        return cls(POISSON, centre, np.array(k, float), np.where(n > 0, k + 0.5, 0.0))

    @cached_property
    def noise(self) -> Floats:
        variance = 1 / (self.a + 0.5) + (1 / (self.b + 0.5) if self.kind == BINOMIAL else 0)
        return np.where(self.a + self.b > 0, np.sqrt(variance), np.inf)

    def expected_noise(self) -> Floats:
        with np.errstate(divide="ignore"):
            if self.kind == POISSON:
                return np.exp(self.centre / 2) / np.sqrt(self.b)
            linear = np.log((self.a + 0.5) / (self.b + 0.5)) - self.centre
            return 2 * np.cosh(linear / 2) / np.sqrt(self.a + self.b)

    def form(self) -> Floats:
        if self.kind == POISSON:
            return np.zeros(len(self))
        return 7 + 5 * self.noise * (self.a - self.b) / (self.a + self.b + 1)

    def places(self) -> Floats:
        places = np.where(self.a == 0, np.minimum(self.centre, 0), self.centre)
        return np.where(self.b == 0, np.maximum(places, 0), places)

    def averaged(self, average: Any) -> Self:
        a, b = (np.maximum(1 / average(1 / (count + 0.5)) - 0.5, 0) for count in (self.a, self.b))
        return replace(self, centre=average(self.centre), a=a, b=b if self.kind == BINOMIAL else a + 0.5)

    def natural(self, linear: Floats) -> Floats:
        return expit(linear) if self.kind == BINOMIAL else np.exp(linear)

    def link(self, value: Any) -> Any:
        with np.errstate(divide="ignore"):
            return logit(np.clip(value, 0, 1)) if self.kind == BINOMIAL else np.log(np.maximum(value, 0))

    def classical(self, distance: Floats, mode: Floats, sd: Floats) -> Floats:
        if self.kind == POISSON:
            return (distance - np.expm1(np.minimum(distance, 300))) / sd**2
        p, distance = expit(-np.minimum(np.abs(mode), 25)), np.where(mode > 0, -distance, distance)
        return (distance - np.log1p(p * np.expm1(np.minimum(distance, 300))) / p) / ((1 - p) * sd**2)
