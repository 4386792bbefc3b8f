"""How a unit's data arise from its true value: normal, binomial or Poisson.

A unit is a pair of numbers, and so is a member of the conjugate family: normal, Beta or Gamma. Each
sampling model is also that family, as a `Component` of mixtures. A population is built on these alone.
"""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy import special

from shrinkage.core.arrays import Floats
from shrinkage.estimates.distributions import Beta, Gamma
from shrinkage.populations import count_terms, quantiles
from shrinkage.populations.mixtures import Component

Pair = tuple[Floats, Floats]


class Sampling(Component, Protocol):
    """What a population of any shape needs. Points and widths are on a scale where noise is nearly normal."""

    no_data: tuple[float, float]

    def locate(self, first: Floats, second: Floats, /) -> Pair:
        """Each unit's place on that scale, and its standard error there."""

    def natural(self, points: Floats, /) -> Floats:
        """The true values at these points."""

    def with_noise(self, first: Floats, second: Floats, noise: Floats, /) -> Pair:
        """Units in the same places, but with these standard errors."""

    def log_likelihood(self, points: Floats, first: Floats, second: Floats, /) -> Floats:
        """(points, units), less each unit's own maximum."""

    def under_kernel(
        self, centre: Floats, width: Floats, first: Floats, second: Floats, /
    ) -> tuple[Floats, ...]:
        """A conjugate kernel's log evidence, up to a constant for the unit, and its posterior."""


class NormalSampling:
    """A unit is (value, se), and a kernel is a normal (mean, sd)."""

    bounds = (-np.inf, np.inf)
    no_data = (0.0, np.inf)

    def locate(self, value: Floats, se: Floats) -> Pair:
        return value, se

    def natural(self, points: Floats) -> Floats:
        return points

    def with_noise(self, value: Floats, se: Floats, noise: Floats) -> Pair:
        return value, noise

    def log_likelihood(self, points: Floats, value: Floats, se: Floats) -> Floats:
        z = points[:, None] - value
        z /= se
        z *= z
        z *= -0.5
        return z

    def under_kernel(self, centre: Floats, width: Floats, value: Floats, se: Floats) -> tuple[Floats, ...]:
        se = np.minimum(se, 1e12 * width.max())
        total = np.hypot(width, se)
        kept = (width / total) ** 2
        evidence = -0.5 * ((value - centre) / total) ** 2 - np.log(total)
        return evidence, kept * value + (se / total) ** 2 * centre, se * (width / total)

    def moments(self, mean: Floats, sd: Floats) -> Pair:
        return mean, sd**2

    def above(self, x: Any, mean: Floats, sd: Floats) -> Floats:
        return special.ndtr((mean - x) / sd)

    def density(self, x: Floats, mean: Floats, sd: Floats) -> Floats:
        return np.exp(-0.5 * ((x - mean) / sd) ** 2) / (sd * np.sqrt(2 * np.pi))

    def draw(self, rng: np.random.Generator, mean: Floats, sd: Floats) -> Floats:
        return mean + sd * rng.standard_normal(mean.shape)


class CountSampling(Component, Protocol):
    """k events in n, with variance n mu (1 - c mu), and a conjugate prior with parameters (a, b)."""

    c: int
    distribution: Callable[[float, float], Beta | Gamma]
    marginal_sums: Callable[..., float]
    interval: Callable[[Floats, Floats, float], Pair]

    def link(self, mean: float) -> float: ...

    def parameters(self, linear: Floats, phi: Floats | float) -> Pair:
        """A prior, from its mean on the link scale and its dispersion."""

    def precision(self, k: Floats, n: Floats) -> Floats:
        """The size that 1 / phi must dwarf for the prior to outweigh a unit."""

    def pairs(self, n: Floats, mean: float) -> Floats:
        """Twice a unit's information on phi at zero."""

    def widened(self, prior: Pair, posterior: Pair, doubt: Floats) -> Pair:
        """Add to a posterior's variance what comes of `doubt`, the variance of the linear predictor."""

    def below(self, x: Floats, a: Floats, b: Floats) -> Floats: ...

    def worth(self, a: Floats, b: Floats) -> Floats:
        """The n that a prior is worth. Its mean is `a` over this."""
        return b + self.c * a

    def updated(self, a: Floats, b: Floats, k: Floats, n: Floats) -> Pair:
        return a + k, b + (n - self.c * k)

    def moments(self, a: Floats, b: Floats) -> Pair:
        worth = self.worth(a, b)
        mean = a / worth
        return mean, mean * (b / worth) / (worth + self.c)

    def matched(self, mean: Floats, variance: Floats) -> Pair:
        """The parameters with these `moments`."""
        worth = np.maximum(mean * (1 - self.c * mean) / variance - self.c, 0.01 * self.c)
        return worth * mean, worth * (1 - self.c * mean)


class BinomialSampling(CountSampling):
    """A unit is (successes, trials), located by its arcsine, and a kernel is a Beta (a, b)."""

    bounds, c = (0.0, 1.0), 1
    no_data = (0.0, 0.0)
    distribution = Beta
    marginal_sums = staticmethod(count_terms.binomial_sums)
    interval = staticmethod(quantiles.beta_interval)

    def locate(self, successes: Floats, trials: Floats) -> Pair:
        return np.arcsin(np.sqrt(successes / trials)), 0.5 / np.sqrt(trials)

    def natural(self, points: Floats) -> Floats:
        return np.sin(points) ** 2

    def with_noise(self, successes: Floats, trials: Floats, noise: Floats) -> Pair:
        fewer = 0.25 / noise**2
        return successes / trials * fewer, fewer

    def log_likelihood(self, points: Floats, successes: Floats, trials: Floats) -> Floats:
        logs = 2 * np.log(np.maximum(np.column_stack([np.sin(points), np.cos(points)]), 1e-150))
        raw, failures = successes / trials, trials - successes
        return logs @ np.stack([successes, failures]) - (
            special.xlogy(successes, raw) + special.xlog1py(failures, -raw)
        )

    def under_kernel(
        self, centre: Floats, width: Floats, successes: Floats, trials: Floats
    ) -> tuple[Floats, ...]:
        size, rate = 0.25 / width**2, self.natural(centre)
        a, b = size * rate + 0.5, size * (1 - rate) + 0.5
        after = a + successes, b + (trials - successes)
        return special.betaln(*after) - special.betaln(a, b), *after

    def link(self, mean: float) -> float:
        return math.log(mean / (1 - mean))

    def parameters(self, linear: Floats, phi: Floats | float) -> Pair:
        linear = np.clip(linear, -100, 100)
        return special.expit(linear) / phi, special.expit(-linear) / phi

    def precision(self, k: Floats, n: Floats) -> Floats:
        return n

    def pairs(self, n: Floats, mean: float) -> Floats:
        return n * (n - 1)

    def widened(self, prior: Pair, posterior: Pair, doubt: Floats) -> Pair:
        """The prior's mean is taken to have the Beta with that curvature, as it does when phi is 0."""
        size, total = prior[0] + prior[1], posterior[0] + posterior[1]
        v = prior[0] * prior[1] / size**2
        moved = (size / total) ** 2 * (v * v * doubt / (1 + v * doubt))
        within = np.maximum(posterior[0] * posterior[1] / total**2 - moved, 1e-9 * moved) / (total + 1)
        kept = within / (within + moved)
        return posterior[0] * kept, posterior[1] * kept

    def above(self, x: Any, a: Floats, b: Floats) -> Floats:
        return quantiles.beta_above(a, b, x)

    def below(self, x: Floats, a: Floats, b: Floats) -> Floats:
        return special.betainc(a, b, x)

    def density(self, x: Floats, a: Floats, b: Floats) -> Floats:
        return np.exp(special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b))

    def draw(self, rng: np.random.Generator, a: Floats, b: Floats) -> Floats:
        return rng.beta(a, b)


class PoissonSampling(CountSampling):
    """A unit is (events, exposure), and a Gamma has shape a and rate b."""

    bounds, c = (0.0, np.inf), 0
    distribution = Gamma
    marginal_sums = staticmethod(count_terms.poisson_sums)
    interval = staticmethod(quantiles.gamma_interval)

    def link(self, mean: float) -> float:
        return math.log(mean)

    def parameters(self, linear: Floats, phi: Floats | float) -> Pair:
        return np.ones_like(linear) / phi, np.exp(-np.clip(linear, -100, 100)) / phi

    def precision(self, k: Floats, n: Floats) -> Floats:
        return k

    def pairs(self, n: Floats, mean: float) -> Floats:
        return (n * mean) ** 2

    def widened(self, prior: Pair, posterior: Pair, doubt: Floats) -> Pair:
        kept = 1 / (1 + (1 + posterior[0]) * (prior[1] / posterior[1]) ** 2 * doubt)
        return posterior[0] * kept, posterior[1] * kept

    def above(self, x: Any, a: Floats, b: Floats) -> Floats:
        return special.gammaincc(a, b * np.maximum(x, 0))

    def below(self, x: Floats, a: Floats, b: Floats) -> Floats:
        return special.gammainc(a, b * x)

    def density(self, x: Floats, a: Floats, b: Floats) -> Floats:
        return b * np.exp(special.xlogy(a - 1, b * x) - b * x - special.gammaln(a))

    def draw(self, rng: np.random.Generator, a: Floats, b: Floats) -> Floats:
        return rng.standard_gamma(a) / b


NORMAL, BINOMIAL, POISSON = NormalSampling(), BinomialSampling(), PoissonSampling()
