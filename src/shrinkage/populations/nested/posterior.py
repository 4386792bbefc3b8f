"""The true values of the units and of their groups, under a nested population."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats
from shrinkage.core.progress import progress
from shrinkage.estimates.uncertainty import Positions, Uncertainty
from shrinkage.populations.flexible.integration import NORMAL, POISSON
from shrinkage.populations.mixtures import Posteriors
from shrinkage.populations.nested.messages import CHUNK, Beliefs, NestedPopulation, NestedUnits
from shrinkage.populations.nested.normal_mixtures import AREAS, NODES, NormalComponents, Updated
from shrinkage.populations.sampling import NORMAL as NORMAL_COMPONENT

CELLS = 40_000  # draws at a time
FEWEST_DRAWS = 64  # of each unit at a time, which repay gathering its components
LINKS = np.linspace(-40, 40, 801)  # at which a group's mean rate is tabulated
WIDEST_IN_MEAN = 4.0  # a variance of log rates. A slight chance of a wider one would swamp their mean.


class MixtureUncertainty(Uncertainty):
    """Each true value rises with a quantity whose posterior is a mixture of normals."""

    def __init__(self, fit: Updated, estimate: Floats, variance: Floats) -> None:
        super().__init__(estimate)
        self._fit, self._variance = fit, variance

    @abstractmethod
    def _outer(self, values: Floats) -> Floats:
        """True values, from that quantity."""

    @abstractmethod
    def _inner(self, value: float) -> float:
        """The inverse."""

    def _mixtures(self, chosen: Positions | slice = slice(None)) -> Posteriors:
        fit = Updated(*(part[:, chosen] for part in self._fit))
        return Posteriors(NORMAL_COMPONENT, fit.weights.T, fit.means.T, np.sqrt(fit.variances.T))

    def mean_squared_error(self) -> Floats:
        return self._variance

    def interval(self, level: float) -> tuple[Floats, Floats]:
        tail, (lower, upper) = tail_area(level), np.empty((2, len(self.estimate)))
        with progress("Intervals", len(lower)) as advance:
            for start in range(0, len(lower), CHUNK):
                mixtures = self._mixtures(part := slice(start, start + CHUNK))
                lower[part], upper[part] = (self._outer(mixtures.quantile(p)) for p in (tail, 1 - tail))
                advance(mixtures.units)
        return np.minimum(lower, self.estimate), np.maximum(upper, self.estimate)

    def above(self, threshold: float) -> Floats:
        return self._mixtures().above(self._inner(threshold))


class GivenGroup(NamedTuple):
    """(components, units): each unit's posterior, if its group is z standard errors from its estimate.

    A component's log weight is `logs` - (`gap` + `rise` z)² / 2. It is normal about `mean` + `slope` z.
    """

    gap: Floats
    rise: Floats
    logs: Floats
    mean: Floats
    slope: Floats
    sd: Floats


class UnitPosterior(MixtureUncertainty):
    """Units of one group are drawn together, given a draw of the group's value."""

    @progress("Estimating")
    def __init__(self, members: NestedUnits, population: NestedPopulation) -> None:
        if members.units.kind == NORMAL:
            members = replace(members, units=members.units.less(population.origin).over(population.unit))
        self.members, self.population = members, population
        # Normal populations first, since from a rough start a star could take its group along.
        plain = population.merged()
        self.beliefs = Beliefs.rough(members, plain).settled(plain, 2).settled(population)
        components, size = len(population.of_units(members.controls).weights), len(members.groups)
        table, (mean, variance) = np.empty((len(Updated._fields), components, size)), np.empty((2, size))
        for part, fit in self.beliefs.of_units(population):
            table[..., part], mean[part] = fit, fit.average(fit.natural)
            variance[part] = fit.average(fit.natural_variances + (fit.natural - mean[part]) ** 2)
        fit = Updated(*table)
        super().__init__(fit, population.origin + population.unit * mean, population.unit**2 * variance)
        if (unseen := np.isinf(members.units.noise) & ~members.controls).any():
            self.estimate[unseen] = self.groups.estimate[members.groups[unseen]]

    @cached_property
    def groups(self) -> "GroupPosterior":
        return GroupPosterior(self.beliefs, self.population)

    def _outer(self, values: Floats) -> Floats:
        return self.population.origin + self.population.unit * self.members.units.natural(values)

    def _inner(self, value: float) -> float:
        return float(self.members.units.link((value - self.population.origin) / self.population.unit))

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        chosen = np.arange(len(self.estimate)) if units is None else units
        groups, at = np.unique(self.members.groups[chosen], return_inverse=True)
        size = max(CELLS // len(chosen), FEWEST_DRAWS)
        for done in range(0, count, size):
            shared = rng.standard_normal((len(groups), min(size, count - done)))
            drawn = np.empty((len(chosen), shared.shape[1]))
            for start in range(0, len(chosen), CELLS // size + 1):
                part = slice(start, start + CELLS // size + 1)
                uniform, own = rng.random(drawn[part].shape), rng.standard_normal(drawn[part].shape)
                drawn[part] = self.drawn(chosen[part], shared[at[part]], uniform, own)
            yield drawn.T

    def drawn(self, chosen: Positions, shared: Floats, uniform: Floats, own: Floats) -> Floats:
        """The values (..., draws) of the `chosen` units (...), at given random numbers.

        `shared` are standard normals for their groups. `uniform` pick their components, and `own` are
        standard normals within those.
        """
        given = GivenGroup(*(part[:, chosen] for part in self._given_group))
        components, places = len(given.logs), np.arange(chosen.size).reshape(*chosen.shape, 1)
        if components > 1:
            gap, rise, logs = (part.astype(np.float32)[..., None] for part in given[:3])
            below = rise * shared.astype(np.float32)
            below += gap
            np.subtract(2 * logs, np.square(below, out=below), out=below)
            below -= below.max(0)
            below *= 0.5
            np.exp(np.maximum(below, -60, out=below), out=below)
            for component in range(1, components):
                below[component] += below[component - 1]
            passed = below[:-1] < uniform.astype(np.float32) * below[-1]
            places = places + chosen.size * passed.sum(0, np.int8).astype(np.intp)
        values = given.mean.take(places) + given.slope.take(places) * shared + given.sd.take(places) * own
        return self._outer(values)

    @cached_property
    def _given_group(self) -> GivenGroup:
        fit, (before, doubt) = self._fit, self.beliefs.cavities
        mean, variance = (part[self.members.groups] for part in self.beliefs.groups)
        prior = self.population.of_units(self.members.controls)
        kept = 1 / (1 + fit.precisions * prior.variances)
        # The group's posterior if the unit came from each component, which Bayes's rule turns around.
        spread = np.sqrt(doubt / kept / (1 + fit.precisions * fit.prior_variances))
        gap = mean - before - doubt * fit.scores
        return GivenGroup(
            gap / spread,
            np.sqrt(variance) / spread,
            np.log(np.maximum(fit.weights, 1e-300) / spread),
            fit.means + kept * gap,
            kept * np.sqrt(variance),
            np.sqrt(kept * prior.variances),
        )


class GroupPosterior(MixtureUncertainty):
    """A group's value is the mean of the units that it might have. `prior_mean` is that of a new group."""

    def __init__(self, beliefs: Beliefs, population: NestedPopulation) -> None:
        self._population, self._units = population, beliefs.members.units.take(slice(0))
        weights, points = _nodes(population.departures, self._units.kind)
        if self._units.kind != NORMAL:
            self._table = self._units.natural(LINKS[:, None] + points.ravel()) @ weights.ravel()
            self._table = np.clip(self._units.link(self._table), -50, 50)
        fit = beliefs.of_groups(population)
        weights, points = _nodes(NormalComponents(fit.weights, fit.means, fit.variances), self._units.kind)
        values = self._outer(points)
        mean = np.sum(weights * values, (0, 1))
        super().__init__(fit, mean, np.sum(weights * (values - mean) ** 2, (0, 1)))
        weights, points = _nodes(population.groups, self._units.kind)
        self.prior_mean = float(np.sum(weights * self._outer(points)))

    def _outer(self, values: Floats) -> Floats:
        population = self._population
        if self._units.kind == NORMAL:
            return population.origin + population.unit * (values + population.departures.mean)
        return self._units.natural(np.interp(values, LINKS, self._table))

    def _inner(self, value: float) -> float:
        population = self._population
        if self._units.kind == NORMAL:
            return (value - population.origin) / population.unit - population.departures.mean
        return float(np.interp(self._units.link(value), self._table, LINKS))

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        mixtures = self._mixtures(slice(None) if units is None else units)
        size = max(CELLS // mixtures.units, 1)
        for done in range(0, count, size):
            yield self._outer(mixtures.draws(min(size, count - done), rng))


def _nodes(mixture: NormalComponents, kind: int) -> tuple[Floats, Floats]:
    """Weights and points for a mean over the mixture, with the nodes along a new first axis."""
    variances = np.minimum(mixture.variances, WIDEST_IN_MEAN) if kind == POISSON else mixture.variances
    points = mixture.means + np.multiply.outer(NODES, np.sqrt(variances))
    return np.multiply.outer(AREAS, mixture.weights), points
