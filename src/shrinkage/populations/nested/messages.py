"""What units say of their group, and what the group's other units say of each, under given populations."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Mask
from shrinkage.estimates.uncertainty import Positions
from shrinkage.populations.flexible.likelihoods import Likelihoods, NormalLikelihoods
from shrinkage.populations.nested.normal_mixtures import NormalComponents, Updated, updated

CHUNK = 4_096  # units at a time
CELLS = 16_384  # units times components, at a time
MOST_SWEEPS = 40
SETTLED = 0.005  # of a standard error, by which a group's mean may still move
DAMPING = 0.7  # the share of a step that is taken where a population is not one normal
# A unit that may or may not be a star would make its group less certain than before, and could leave another
# unit with no proper prior. It keeps this share of the curvature that its components give.
LEAST_CURVATURE = 0.1


@dataclass(frozen=True, eq=False)
class NestedUnits:
    """The units' likelihoods and groups, numbered from zero. `controls` have a population of their own."""

    units: Likelihoods
    groups: Positions
    controls: Mask

    @cached_property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    def sums(self, values: Floats | Mask) -> Floats:
        return np.asarray(np.bincount(self.groups, values, self.count), float)

    def take(self, chosen: Positions | Mask) -> "NestedUnits":
        groups = np.unique(self.groups[chosen], return_inverse=True)[1]
        return NestedUnits(self.units.take(chosen), groups, self.controls[chosen])


class NestedPopulation(NamedTuple):
    """On the link's scale, less `origin` and over `unit`. A shape is described only if it is not normal."""

    groups: NormalComponents
    departures: NormalComponents
    of_controls: NormalComponents = NormalComponents.one(0.0, 0.0)
    origin: float = 0.0
    unit: float = 1.0
    group_shape: str | None = None
    departure_shape: str | None = None

    @property
    def spreads(self) -> tuple[float, float]:
        """The standard deviations between groups and within them."""
        return self.unit * self.groups.variance**0.5, self.unit * self.departures.variance**0.5

    def merged(self) -> "NestedPopulation":
        """With one normal for each population."""
        return NestedPopulation(self.groups.merged(), self.departures.merged(), self.of_controls.merged())

    def of_units(self, controls: Mask) -> NormalComponents:
        """(components, units), or one column for all."""
        if not controls.any():
            return NormalComponents(*(part[:, None] for part in self.departures))
        kinds = self.departures, self.of_controls
        both = np.zeros((len(NormalComponents._fields), max(len(kind.weights) for kind in kinds), 2))
        for at, kind in enumerate(kinds):
            both[:, : len(kind.weights), at] = kind
        return NormalComponents(*both.take(controls.astype(np.intp), -1))


class Message(NamedTuple):
    """Normal curves in natural form: the log of each is `pull` x - `precision` x² / 2."""

    precision: Floats
    pull: Floats

    @classmethod
    def of(cls, fit: Updated, mean: Floats, variance: Floats) -> "Message":
        """The curve that moves a normal of this `mean` and `variance` as the unit's data do."""
        score, each = fit.average(fit.scores), fit.precisions / (1 + fit.precisions * fit.prior_variances)
        curvature = fit.average(each)
        lost = np.minimum(fit.average((fit.scores - score) ** 2), (1 - LEAST_CURVATURE) * curvature)
        precision = (curvature - lost) / np.maximum(1 - variance * (curvature - lost), 1e-12)
        return cls(precision, score + precision * (mean + variance * score))

    def towards(self, other: "Message", share: float) -> "Message":
        return Message(*(old + share * (new - old) for old, new in zip(self, other, strict=True)))

    def take(self, chosen: Mask) -> "Message":
        return Message(self.precision[chosen], self.pull[chosen])

    def replaced(self, chosen: Mask, others: "Message") -> "Message":
        both = np.array(self)
        both[:, chosen] = others
        return Message(*both)

    def as_likelihoods(self) -> NormalLikelihoods:
        with np.errstate(divide="ignore", invalid="ignore"):
            return NormalLikelihoods.of(self.pull / self.precision, self.precision**-0.5)


@dataclass(frozen=True, eq=False)
class Beliefs:
    """The messages on each group's value: one from each of its units, and one from the groups' population."""

    members: NestedUnits
    from_units: Message
    from_above: Message

    @classmethod
    def rough(cls, members: NestedUnits, population: NestedPopulation) -> "Beliefs":
        units, groups = members.units, population.groups
        precision = 1 / (units.noise**2 + population.departures.variance)
        above = np.full(members.count, 1 / groups.variance)
        return cls(members, Message(precision, precision * units.centre), Message(above, above * groups.mean))

    @cached_property
    def evidence(self) -> Message:
        """What all its units say of each group."""
        return Message(*map(self.members.sums, self.from_units))

    @cached_property
    def groups(self) -> tuple[Floats, Floats]:
        """The mean and variance of each group's value."""
        variance = 1 / (self.evidence.precision + self.from_above.precision)
        return (self.evidence.pull + self.from_above.pull) * variance, variance

    @cached_property
    def cavities(self) -> tuple[Floats, Floats]:
        """As `groups`, for each unit, without that unit's own data."""
        at, own = self.members.groups, self.from_units
        precision = np.maximum(self.evidence.precision[at] - own.precision, 0) + self.from_above.precision[at]
        return (self.evidence.pull[at] - own.pull + self.from_above.pull[at]) / precision, 1 / precision

    def of_units(self, population: NestedPopulation) -> Iterator[tuple[slice, Updated]]:
        (mean, variance), members = self.cavities, self.members
        size = CELLS // len(population.departures.weights)
        for start in range(0, len(mean), size):
            part = slice(start, start + size)
            prior = population.of_units(members.controls[part])
            yield part, updated(members.units.take(part), prior, mean[part], variance[part])

    def of_groups(self, population: NestedPopulation) -> Updated:
        prior, none = (
            NormalComponents(*(part[:, None] for part in population.groups)),
            np.zeros(self.members.count),
        )
        return updated(self.evidence.as_likelihoods(), prior, none, none)

    def swept(self, population: NestedPopulation, share: float = 1.0) -> "Beliefs":
        """New messages from the units, and then from above."""
        (mean, variance), new = self.cavities, np.empty((2, len(self.members.groups)))
        for part, fit in self.of_units(population):
            new[:, part] = Message.of(fit, mean[part], variance[part])
        from_units = self.from_units.towards(Message(*new), share)
        return Beliefs(self.members, from_units, self.from_above).under(population)

    def under(self, population: NestedPopulation) -> "Beliefs":
        """With the message from above that gives each group its posterior's mean and variance."""
        fit = self.of_groups(population)
        mean = fit.average(fit.means)
        variance = fit.average(fit.variances + (fit.means - mean) ** 2)
        # This is 1 / variance less the evidence's precision, without the cancellation.
        share = fit.average(fit.variances / fit.prior_variances)
        between = fit.average((fit.means - mean) ** 2) * self.evidence.precision
        precision = np.maximum(share - between, LEAST_CURVATURE * share) / variance
        pull = precision * mean - fit.average(fit.scores)
        return Beliefs(self.members, self.from_units, Message(precision, pull))

    def settled(self, population: NestedPopulation, most: int = MOST_SWEEPS) -> "Beliefs":
        """Groups are independent here, so once most have settled the rest go on alone."""
        beliefs, share = self, 1.0 if len(population.departures.weights) == 1 else DAMPING
        for left in reversed(range(most)):
            before, beliefs = beliefs.groups, beliefs.swept(population, share)
            mean, variance = beliefs.groups
            moving = (mean - before[0]) ** 2 / variance + np.log(variance / before[1]) ** 2 > SETTLED**2
            units = moving[self.members.groups]
            if not moving.any():
                break
            if units.mean() < 0.5 and len(units) > CHUNK:
                some = Beliefs(
                    self.members.take(units), beliefs.from_units.take(units), beliefs.from_above.take(moving)
                )
                some = some.settled(population, left)
                from_units = beliefs.from_units.replaced(units, some.from_units)
                return Beliefs(self.members, from_units, beliefs.from_above.replaced(moving, some.from_above))
        return beliefs
