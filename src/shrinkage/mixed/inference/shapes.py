"""Group effects whose population is not normal."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, ndtr, ndtri

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.records import remembered
from shrinkage.core.roots import bisected
from shrinkage.engine.inference.posterior import posterior
from shrinkage.engine.objectives import GeneralisedFit
from shrinkage.estimates.uncertainty import Difference, Positions, Uncertainty
from shrinkage.mixed.inference.axes import Axis
from shrinkage.mixed.inference.level_evidence import LevelEvidence, level_evidence
from shrinkage.mixed.record import FitRecord, linear_predictor
from shrinkage.populations.flexible import Classical, NormalLikelihoods, inflation_for, learn
from shrinkage.populations.flexible.effects import EffectPosterior, SkewedLikelihoods
from shrinkage.populations.flexible.likelihoods import Likelihoods
from shrinkage.populations.flexible.population import FEWEST_UNITS

MOST_LEVERAGE = 0.4  # of the fixed effects on a level, beyond which its residual says little of the shape
# What is clear enough to change the BLUPs' errors. Either lets through about one normal factor in fifteen.
CLEAR_SCORE = 4.0  # of `_departure`, before a linear model's shape is even learned
CLEAR_ODDS = 5.0  # against the normal, where skewed likelihoods rule out that quick test
# A typical level's posterior variance in the predictor. Beyond it, the evidence at the joint mode of several
# factors is as biased as Laplace's method, and shows two humps in normal effects.
MOST_VAGUENESS = 0.3
MOST_MISFIT = 5e-4  # of `misfit`, beyond which the curves' own errors pass for a shape
# Among many levels the leaders lie far out in a tail, which a few 0/1 rows or events in each can neither show
# nor rule out. The shapes are then averaged however well the normal fits.
MANY_UNITS = 100
LITTLE_WEIGHT = 3.0  # a typical level's information in the predictor: that of 12 even trials, or 3 events
WIDEST_SD = 3.0  # of effects on the scale at which a logistic curve stands in for their likelihood


class ShapedEffects(Uncertainty):
    """Effects under a learned shape. Their draws borrow the correlations of those under the `normal` one."""

    def __init__(
        self,
        inner: EffectPosterior,
        scale: float,
        centred: bool,
        normal: Uncertainty,
        evidence: LevelEvidence,
        shape: str | None,
    ) -> None:
        self.shape = shape
        self._inner, self._scale, self._normal, self._evidence = inner, scale, normal, evidence
        self._origin = float(inner.estimate.mean()) if centred else 0.0
        super().__init__(self._outer(inner.estimate))

    def _outer(self, values: Floats) -> Floats:
        return (values - self._origin) * self._scale

    def mean_squared_error(self) -> Floats:
        return self._inner.mean_squared_error() * self._scale**2

    @cached_property
    def _lacking(self) -> Floats:
        """What each end of the 95% interval needs for it to be as wide as the normal one.

        A shape that the data do not show may only widen, and heavy tails have a narrower middle.
        """
        if self.shape is not None:
            return np.zeros(len(self.estimate))
        gap = np.ptp(self._normal.limits(0.95), 0) - np.ptp(self._inner.limits(0.95), 0) * self._scale
        return np.asarray(np.maximum(gap, 0) / 2, float)

    def _padding(self, z: Floats | float, chosen: Positions | slice = slice(None)) -> Floats:
        """Of the quantiles with normal scores `z`. It never falls as they rise, so intervals stay nested."""
        return np.asarray(np.clip(z, -1, 1) * self._lacking[chosen], float)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        lower, upper = self._inner.limits(level)
        more = self._padding(-ndtri(tail_area(level)))
        return self._outer(lower) - more, self._outer(upper) + more

    def above(self, threshold: float) -> Floats:
        def chance(z: Floats) -> Floats:
            return self._inner.above((threshold - self._padding(z)) / self._scale + self._origin)

        # The score of the quantile that is padded to the threshold. Past one, any will do.
        steps = 16 if self._lacking.any() else 0
        return chance(bisected(lambda z: chance(z) < ndtr(-z), self.estimate.shape, 1, steps))

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        chosen = np.arange(len(self.estimate)) if units is None else units
        kept = self._correlation_kept()[chosen]
        for drawn in self._normal.draws(count, rng, units):
            z = (drawn - self._normal.estimate[chosen]) / self._normal.se[chosen]
            z = np.sqrt(kept) * z + np.sqrt(1 - kept) * rng.standard_normal(z.shape)
            yield self._outer(self._inner.quantiles(ndtr(z), chosen)) + self._padding(z, chosen)

    def _correlation_kept(self) -> Floats:
        """A narrower posterior owes less to the errors that levels share, such as their parent's."""
        evidence = self._evidence
        before = evidence.unshared(evidence.conditional) / self._normal.se**2
        after = evidence.unshared(self._inner.variance * self._scale**2) / self.se**2
        return np.clip((1 - after) / np.maximum(1 - before, 1e-12), 0, 1)


class Blups(Uncertainty):
    """The BLUPs, with their errors under the learned shape where the effects are clearly not normal."""

    def __init__(self, normal: Uncertainty, learn: Callable[[], Uncertainty | None]) -> None:
        super().__init__(normal.estimate)
        self._normal, self._learn_shape = normal, learn

    @cached_property
    def shaped(self) -> Uncertainty | None:
        return self._learn_shape()

    def mean_squared_error(self) -> Floats:
        if self.shaped is None:
            return self._normal.se**2
        return self.shaped.se**2 + (self.shaped.estimate - self.estimate) ** 2

    def interval(self, level: float) -> tuple[Floats, Floats]:
        # A star's BLUP can lie well short of where its effect is likely to be.
        lower, upper = (self.shaped or self._normal).interval(level)
        return np.minimum(lower, self.estimate), np.maximum(upper, self.estimate)

    def above(self, threshold: float) -> Floats:
        return (self.shaped or self._normal).above(threshold)

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        return (self.shaped or self._normal).draws(count, rng, units)

    def difference_errors(self, first: Positions, second: Positions) -> Floats | None:
        return (self.shaped or self._normal).difference_errors(first, second)

    def difference(self, first: int, second: int, level: float, rng: np.random.Generator) -> Difference:
        if self.shaped is None:
            return self._normal.difference(first, second, level, rng)
        found, gap = (
            super().difference(first, second, level, rng),
            self.estimate[first] - self.estimate[second],
        )
        return found._replace(lower=min(found.lower, gap), upper=max(found.upper, gap))


def has_own_evidence(record: FitRecord, group: int) -> bool:
    """Whether each level is judged by rows of its own, as learning a shape and a raw effect both need."""
    design = record.design
    return design.terms[design.place[group]].grouped and design.residual_structure is None


class ShapeEvidence(NamedTuple):
    """All that learning a shape takes from the rows, but for its `misfit`."""

    levels: LevelEvidence
    scale: float  # of the effects, in whose units the shape is learned
    centred: bool  # whether a fixed effect holds the population's mean


def _usable(evidence: LevelEvidence) -> Mask:
    return (evidence.weight > 0) & (evidence.leverage < MOST_LEVERAGE)


def _column(record: FitRecord, axis: Axis) -> Floats:
    return axis.mix(record) @ record.design.terms[record.design.place[axis.group]].z


@remembered
def shape_evidence(record: FitRecord, axis: Axis) -> ShapeEvidence | None:
    """None where no shape can be learned, or the user has fixed the variance."""
    design = record.design
    span = design.layout.terms[design.place[axis.group]]
    held = record.parameters.frozen[design.layout.places[span.columns]].any()
    if span.levels < FEWEST_UNITS or held or not has_own_evidence(record, axis.group):
        return None
    if posterior(record.fit).by_share:  # a level's noise is then too uncertain to be taken as known
        return None
    evidence = level_evidence(record, axis)
    if _usable(evidence).sum() < FEWEST_UNITS:
        return None
    z = _column(record, axis)
    vagueness = evidence.variance / (1 + evidence.variance * np.median(evidence.weight)) * np.mean(z**2)
    if evidence.skew is not None and len(design.terms) > 1 and vagueness > MOST_VAGUENESS:
        return None
    centred = bool(np.linalg.norm(design.x @ z) > (1 - 1e-8) * np.linalg.norm(z))
    return ShapeEvidence(evidence, _scale(evidence, z), centred)


def shaped_effects(
    record: FitRecord,
    axis: Axis,
    normal: Uncertainty,
    only_clear: bool = False,
    found: ShapeEvidence | None = None,
) -> ShapedEffects | None:
    """None where a normal population fits, or the user has fixed its variance."""
    if (found := found or shape_evidence(record, axis)) is None:
        return None
    evidence, scale, centred = found
    units, usable = _likelihoods(evidence, scale), _usable(evidence)
    classical = Classical(0.0, np.sqrt(evidence.variance) / scale)
    if only_clear and evidence.skew is not None:
        classical = classical._replace(clear=CLEAR_ODDS)
    elif only_clear and _departure(units.take(usable), classical.sd) < CLEAR_SCORE:
        return None
    blind = False
    if isinstance(units, SkewedLikelihoods) and record.defaults.revised_inference:
        units = units.bounded()
        weight = float(np.median(evidence.weight[usable])) * scale**2
        blind = int(usable.sum()) >= MANY_UNITS and weight < LITTLE_WEIGHT
    if (population := learn(units.take(usable), classical, sure=blind)) is None:
        return None
    if misfit(record, axis) > MOST_MISFIT:
        return None
    inflation = inflation_for(posterior(record.fit).residual_df if record.parameters.profiled else None)
    # Where a fixed effect holds the population's mean, the effects are departures from it. A few stars leave
    # that mean uncertain, however alike the other levels are.
    shared = np.maximum(evidence.shared, evidence.variance / usable.sum() if centred else 0)
    if record.defaults.revised_inference and len(record.structure.random_columns(axis.group)) > 1:
        # The evidence takes as known how a level's effects go together. The normal errors do not.
        shared = np.maximum(shared, normal.se**2 - evidence.conditional)
    shape: str | None = population.description
    least = np.zeros(len(units))
    if blind and population.shapes.classical * (1 + classical.clear) > 1:
        shape, least = None, normal.se**2  # A shape that the data do not show may only widen the errors.
    inner = EffectPosterior(population, units, shared / scale**2, inflation, least / scale**2)
    return ShapedEffects(inner, scale, centred, normal, evidence, shape)


def _scale(evidence: LevelEvidence, z: Floats) -> float:
    """`z` is the effects' column."""
    if evidence.skew is None:
        return float(np.sqrt(evidence.variance + 1 / np.median(evidence.weight[evidence.weight > 0])))
    scale = 1 / float(np.sqrt(np.mean(z[z != 0] ** 2)))  # an effect that moves a typical predictor by one
    return float(max(scale, evidence.variance**0.5 / WIDEST_SD))


def _likelihoods(evidence: LevelEvidence, scale: float) -> Likelihoods:
    """Of the effects over a scale."""
    blup, score, weight = evidence.blup, evidence.score, evidence.weight
    if evidence.skew is not None:
        return SkewedLikelihoods.matching(
            blup / scale, score * scale, weight * scale**2, evidence.skew * scale
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        raw, se = blup + score / weight, np.sqrt((1 - 2 / evidence.df) / weight)
    return NormalLikelihoods.of(raw / scale, se / scale, evidence.df)


@remembered
def misfit(record: FitRecord, axis: Axis) -> float:
    """How far the curves that stand in for the levels' likelihoods are from them, with other effects known.

    It is the mean over the levels of the divergence between the two posteriors. The curves are exact for a
    logit or a count. Another link, a slope or extra zeros can give a small level tails that none of them has.
    """
    found = shape_evidence(record, axis)
    if not (isinstance(record.fit, GeneralisedFit) and found and found.levels.variance):
        return 0.0
    family, predictor = record.fit.family, linear_predictor(record)
    term, z = record.design.terms[record.design.place[axis.group]], _column(record, axis) * found.scale
    variance = found.levels.variance / found.scale**2

    def totals(values: Floats) -> Floats:
        return np.asarray(np.bincount(term.codes, values, term.levels), float)

    at_mode = family.expand(predictor)
    score, third = totals(at_mode.score * z), totals(at_mode.weight_slope * z**3)
    weight = np.maximum(totals(family.working_weights(predictor) * z**2), 1e-12)
    steps = np.linspace(-4, 4, 17)[:, None] / np.sqrt(weight + 1 / variance)
    exact = np.array([totals(family.expand(predictor + at[term.codes] * z).log_likelihood) for at in steps])
    rough = SkewedLikelihoods.matching(np.zeros(term.levels), score, weight, third / weight).logs(steps)
    prior = -score * steps - steps**2 / (2 * variance)
    exact, rough = log_softmax(prior + exact, 0), log_softmax(prior + rough, 0)
    return float(np.mean(np.sum(np.exp(exact) * (exact - rough), 0)))


def _departure(units: Likelihoods, sd: float) -> float:
    """Chi-squared on 2 df if the population is normal. It costs far less than learning a shape."""
    total = np.hypot(sd, units.noise)
    z, share = units.centre / total, total.min() / total
    skew = (share**3 @ (z**3 - 3 * z)) ** 2 / (6 * np.sum(share**6))
    kurtosis = (share**4 @ (z**4 - 6 * z**2 + 3)) ** 2 / (24 * np.sum(share**8))
    return float(skew + kurtosis)
