"""How uncertain a set of estimates is: one unit at a time, and jointly by way of draws."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats

Positions = NDArray[np.intp]


class Difference(NamedTuple):
    se: float
    lower: float
    upper: float
    probability: float


def normal_interval(estimate: Any, se: Any, level: float) -> tuple[Any, Any]:
    half = -ndtri(tail_area(level)) * se
    return estimate - half, estimate + half


def normal_above(estimate: Any, se: Any, threshold: Any) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(se > 0, ndtr(np.divide(estimate - threshold, se)), estimate > threshold)


class Uncertainty(ABC):
    """Subclasses give standard errors and draws; the rest is normal unless they know better."""

    def __init__(self, estimate: Floats) -> None:
        self.estimate = estimate

    @abstractmethod
    def mean_squared_error(self) -> Floats: ...

    @abstractmethod
    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        """About `count` joint draws of the true values, a few rows of (draws, units) at a time."""

    @cached_property
    def se(self) -> Floats:
        return np.sqrt(self.mean_squared_error())

    def interval(self, level: float) -> tuple[Floats, Floats]:
        return normal_interval(self.estimate, self.se, level)

    def limits(self, level: float) -> tuple[Floats, Floats]:
        """The `interval`, worked out once for the table and the ranks."""
        tail_area(level)
        if level not in self._intervals:
            self._intervals[level] = self.interval(level)
        return self._intervals[level]

    @cached_property
    def _intervals(self) -> dict[float, tuple[Floats, Floats]]:
        return {}

    def above(self, threshold: float) -> Floats:
        """The probability that each unit's true value exceeds the threshold."""
        return normal_above(self.estimate, self.se, threshold)

    def difference_errors(self, first: Positions, second: Positions) -> Floats | None:
        """Of each pair's difference, if `difference` follows from that alone."""
        return None

    def difference(self, first: int, second: int, level: float, rng: np.random.Generator) -> Difference:
        pairs = np.concatenate(list(self.draws(200_000, rng, np.array([first, second]))))
        gaps = pairs[:, 0] - pairs[:, 1]
        se = np.sqrt(np.mean((gaps - self.estimate[first] + self.estimate[second]) ** 2))
        lower, upper = np.quantile(gaps, [tail_area(level), 1 - tail_area(level)])
        return Difference(se, lower, upper, np.mean(gaps > 0) + np.mean(gaps == 0) / 2)


class Repeated(Uncertainty):
    """Some `rows` of the `distinct` posteriors. Units with equal data share a row, but not its draws."""

    def __init__(self, distinct: Uncertainty, rows: Positions) -> None:
        super().__init__(distinct.estimate[rows])
        self._distinct, self._rows = distinct, rows

    def mean_squared_error(self) -> Floats:
        return self._distinct.mean_squared_error()[self._rows]

    def interval(self, level: float) -> tuple[Floats, Floats]:
        lower, upper = self._distinct.limits(level)
        return lower[self._rows], upper[self._rows]

    def above(self, threshold: float) -> Floats:
        return self._distinct.above(threshold)[self._rows]

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        return self._distinct.draws(count, rng, self._rows if units is None else self._rows[units])
