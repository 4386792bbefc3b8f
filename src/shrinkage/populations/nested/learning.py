"""Learn the populations of both levels: normal ones first, and then any shape that the data show."""

from dataclasses import replace

import numpy as np

from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.progress import progress
from shrinkage.core.threads import one_thread
from shrinkage.populations.flexible import Classical, CountLikelihoods, NormalLikelihoods, learn
from shrinkage.populations.flexible.integration import BINOMIAL, NORMAL
from shrinkage.populations.flexible.likelihoods import Likelihoods
from shrinkage.populations.nested.messages import Beliefs, Message, NestedPopulation, NestedUnits
from shrinkage.populations.nested.normal_mixtures import NormalComponents, sizes_of
from shrinkage.populations.nested.spreads import Departures, group_population

MOST_UNITS = 50_000  # beyond which the populations are learned from some of the groups
FEWEST_GROUPS = 2_000  # that such a sample keeps
MOST_ROUNDS = 30
SETTLED = 0.005  # the relative change in both variances at which the normal populations are found
SHAPE_ROUNDS = 3
CLEAR_ODDS = 5.0  # against the normal. Units of a group judge each other, which counts some evidence twice.
MANY_PAIRS = 100  # tests of two arms
WIDEST = 16.0  # variance on the logit or log scale
FARTHEST = 8.0  # from the population's middle, on those scales
# Counts are nearly normal from this many expected events. With fewer, the group must be known this well.
ENOUGH_EVENTS, MOST_VAGUENESS = 8.0, 0.3
STRANGERS = 0.02  # units among all those seen that lie far beyond the rest, as in a flexible population


@one_thread()
@progress("Fitting")
def learn_nested(members: NestedUnits, automatic: bool) -> NestedPopulation:
    """Unless it is `automatic`, both levels are normal."""
    members, origin, unit = _standardised(_sample(members))
    population, beliefs = _normal(members)
    if automatic:
        population = _with_strangers(_shaped(population, beliefs), beliefs)
    return population._replace(origin=origin, unit=unit)


def _sample(members: NestedUnits) -> NestedUnits:
    members = members.take(np.isfinite(members.units.noise))
    if len(members.groups) <= MOST_UNITS:
        return members
    # Groups are spaced evenly by their size and mean, so their labels do not matter.
    sizes = np.bincount(members.groups)
    order = np.lexsort((members.sums(members.units.centre), sizes))
    every = max(min(len(members.groups) // MOST_UNITS, members.count // FEWEST_GROUPS), 1)
    return members.take(np.isin(members.groups, order[every // 2 :: every]))


def _standardised(members: NestedUnits) -> tuple[NestedUnits, float, float]:
    units = members.units
    if units.kind != NORMAL:
        return members, 0.0, 1.0
    origin, unit = float(np.median(units.centre)), float(np.median(units.noise))
    return replace(members, units=units.less(origin).over(unit)), origin, unit


def _widest(members: NestedUnits) -> float:
    return np.inf if members.units.kind == NORMAL else WIDEST


def _as_normal(beliefs: Beliefs, population: NestedPopulation) -> NestedUnits:
    """The members, with the normal likelihoods that stand in for their own."""
    members = beliefs.members
    if members.units.kind == NORMAL:
        return members
    curves = np.empty((2, len(members.groups)))
    for part, fit in beliefs.of_units(population):
        curves[:, part] = fit.average(fit.precisions), fit.average(fit.precisions * fit.means + fit.scores)
    return replace(members, units=Message(*curves).as_likelihoods())


def _normal(members: NestedUnits) -> tuple[NestedPopulation, Beliefs]:
    """Fit each level in turn, given the other."""
    units, widest = members.units, _widest(members)
    total = min(float(units.centre.var() + np.median(units.noise) ** 2), widest)
    plain = NestedPopulation(
        NormalComponents.one(float(np.median(units.centre)), total), NormalComponents.one(0.0, total / 4)
    )
    beliefs = Beliefs.rough(members, plain).settled(plain, 3)
    shares = Departures(_as_normal(beliefs, plain), widest).shares()
    for _ in range(MOST_ROUNDS):
        before = plain
        within = Departures(_as_normal(beliefs, plain), widest).populations(shares, plain.groups.variance)
        plain = NestedPopulation(plain.groups, *within).merged()
        beliefs = beliefs.swept(plain)
        groups = group_population(beliefs.evidence.as_likelihoods(), widest)
        plain = plain._replace(groups=groups.merged())
        beliefs = beliefs.under(plain).swept(plain)
        ratios = [
            plain.groups.variance / before.groups.variance,
            plain.departures.variance / before.departures.variance,
        ]
        if np.abs(np.log(ratios)).max() < SETTLED:
            break
    return NestedPopulation(groups, within[0], within[1]), beliefs


def _shaped(population: NestedPopulation, beliefs: Beliefs) -> NestedPopulation:
    """Stars mislead their groups under the normal, so a shape is learned again once that is undone."""
    members = beliefs.members
    # Pairs count no evidence twice, and seldom prove the tails that their leaders' intervals depend on.
    paired = members.controls.any() and np.mean(members.sums(~members.controls) > 1) < 0.1
    sure = bool(paired and members.count >= MANY_PAIRS)
    kinds = {"departures": ~members.controls}
    if population.of_controls.variance:
        kinds["of_controls"] = members.controls
    for _ in range(SHAPE_ROUNDS):
        units, usable = _departures(beliefs, population)
        for name, kind in kinds.items():
            if found := _shape(units.take(usable & kind), getattr(population, name), sure, members):
                population = population._replace(**{name: found[0]})  # type: ignore[arg-type]
                if name == "departures" or not sure:
                    population = population._replace(departure_shape=found[1])
                sure = True
        if not sure:
            break
        beliefs = beliefs.settled(population, 4)
        groups = group_population(beliefs.evidence.as_likelihoods(), _widest(members))
        beliefs = beliefs.under(population := population._replace(groups=groups))
    if members.units.kind != NORMAL:
        expected = members.sums(_expected_events(members.units, np.array(population.groups.mean)))
        if np.quantile(expected, 0.2) < ENOUGH_EVENTS:
            return population
    if found := _shape(beliefs.evidence.as_likelihoods(), population.groups, False, members):
        return population._replace(groups=found[0], group_shape=found[1])
    return population


def _expected_events(units: Likelihoods, linear: Floats) -> Floats:
    rate = units.natural(linear)
    return sizes_of(units) * rate * (1 - rate if units.kind == BINOMIAL else 1)


def _departures(beliefs: Beliefs, population: NestedPopulation) -> tuple[Likelihoods, Mask]:
    """The likelihoods of the units' departures, blurred by the doubt in their groups, and those to trust."""
    members, (mean, variance) = beliefs.members, beliefs.cavities
    units, usable = members.units, np.bincount(members.groups)[members.groups] > 1
    if units.kind == NORMAL:
        return NormalLikelihoods.of(units.centre - mean, np.sqrt(units.noise**2 + variance)), usable
    kept = 1 / (1 + variance / _as_normal(beliefs, population).units.noise ** 2)
    fewer = CountLikelihoods.of(kept * units.a, kept * sizes_of(units), units.kind == BINOMIAL)
    # Where counts are small they see the mean of the group's possible rates, which is not the central one.
    skew = 1 - 2 * units.natural(mean) if units.kind == BINOMIAL else 1.0
    usable &= (variance < MOST_VAGUENESS) | (_expected_events(units, mean) > ENOUGH_EVENTS)
    return fewer.less(mean + kept**2 * variance * skew / 2), usable


def _shape(
    units: Likelihoods, present: NormalComponents, sure: bool, members: NestedUnits
) -> tuple[NormalComponents, str] | None:
    classical = Classical(present.mean, float(np.sqrt(present.variance)), clear=CLEAR_ODDS)
    if (found := learn(units, classical, sure=sure)) is None:
        return None
    points, widths = found.grid.points, found.grid.widths
    if members.units.kind != NORMAL:
        points, widths = np.clip(points, -FARTHEST, FARTHEST), np.minimum(widths, 2)
    return NormalComponents.resembling(found.shapes.weights, found.origin + points, widths), found.description


def _with_strangers(population: NestedPopulation, beliefs: Beliefs) -> NestedPopulation:
    """Thin tails, for a unit or a group unlike any that was seen."""
    members = beliefs.members

    def widened(present: NormalComponents, noise: Floats) -> NormalComponents:
        if not present.variance:
            return present
        variance, share = 25 * (present.variance + np.median(noise) ** 2), STRANGERS / len(noise)
        if members.units.kind == NORMAL:
            return present.with_more(share * np.array([1, 1e-4]), variance * np.array([1, 400]))
        return present.with_more(np.array([share]), np.array([min(variance, max(4, present.variance))]))

    return population._replace(
        groups=widened(population.groups, beliefs.evidence.as_likelihoods().noise),
        departures=widened(population.departures, members.units.noise),
        of_controls=widened(population.of_controls, members.units.noise),
    )
