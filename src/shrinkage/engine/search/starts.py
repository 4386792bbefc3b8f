"""Where searches start.

Levels of like size give the criterion one minimum in their variance. Precise and imprecise levels can
disagree about it, as can the data and a prior, and then each side may have a minimum of its own.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.point import Point
from shrinkage.engine.model.priors import InverseGamma, blended, inverse_gamma_penalty
from shrinkage.engine.search.moments import correlation_guess
from shrinkage.engine.search.quadratic import CHEAP, Objective, Optimum
from shrinkage.engine.solve.reduction import NO_DATA

FEW_LEVELS, MANY_LEVELS = 15, 60
MOST_RESTARTS = 31
RESTART_BUDGET = 5e6  # nanoseconds for one evaluation at every random start
UNEVEN = 1.2  # one plus the squared coefficient of variation of the levels' sizes
WIDE = 100.0  # a ratio of the largest level's size to the smallest's
DOUBTFUL = 2.5  # standard errors from zero, within which a variance's criterion is flat enough to bend twice
RAN_OFF = 1e8  # a variance ratio that may be on its way to infinity
RUNG = 30.0  # between the variances on a ladder of starts
AT_ODDS = 10.0  # a ratio of the data's variance to the mode of its prior
FEW_CORRELATIONS, OTHER_CORRELATIONS = 3, (0.1, 0.85, -0.6)
CORNER, CORNER_NUGGET = 0.8, 2.0  # a correlation, and the nugget over the residual variance
RIDGE = 0.99, 0.2  # the same, where the residuals wander like a random walk
ROWS_PER_CORRELATION, HIGH_CORRELATION = 10, 0.95
AFFORDABLE = 5e6  # nanoseconds for an evaluation, at which those other starts are still tried
FINE = 0.5  # between the logs of the variances at which the one-way criterion is read


class Guess(NamedTuple):
    """What is known of B responses before any search."""

    ratios: Floats  # each column's variance over the residual's, (B, K)
    totals: Floats  # Z' times the residuals of the model without random effects, (B, effects)
    sizes: Floats  # the diagonal of Z'Z
    residual: Floats  # variance, (B,)
    scalars: Floats  # for the places after the terms', (B, count)
    largest: float = np.inf  # of the ratios that are worth starting from
    unblended: Floats = np.empty(0)  # the residual variance, before any prior on it

    def unit(self, parameters: Parameters) -> Floats:
        """What a ratio is multiplied by to be a point's value."""
        return self.residual if parameters.searches_residual else np.ones(len(self.residual))

    def repeated(self, count: int) -> "Guess":
        """That of one response, for as many that differ little from it."""
        own = ("ratios", "totals", "residual", "scalars", "unblended")
        return self._replace(**{name: getattr(self, name).repeat(count, 0) for name in own})

    def complete(self, parameters: Parameters, relative: Point, responses: Integers) -> "Starts":
        """Whole points for these responses, from some S."""
        variances = np.minimum(relative.values, self.largest) * self.unit(parameters)[responses, None]
        for column in parameters.prior_at.keys() & range(parameters.terms.stop):
            prior = parameters.prior_at[column]
            variances[:, column] = blended(prior, variances[:, column], parameters.layout.levels[column])
        return Starts(Point(variances, relative.axes).extended(self.scalars[responses]), responses)


class Starts(NamedTuple):
    points: Point
    responses: Integers

    @classmethod
    def join(cls, parts: "list[Starts]") -> "Starts":
        points, responses = zip(*parts, strict=True)
        return cls(Point.join(list(points)), np.concatenate(responses))


def first_starts(objective: Objective, guess: Guess) -> Starts:
    """Each response's guess and, where few levels carry several effects each, seeded starts all over."""
    parameters, layout = objective.parameters, objective.parameters.layout
    start, responses = Point.diagonal(guess.ratios), np.arange(len(guess.ratios))
    if parameters.linear and layout.entries.correlated and not parameters.shaped:
        totals = guess.totals / np.sqrt(guess.residual)[:, None]
        start = layout.entries.decompose(correlation_guess(layout, totals, guess.sizes, guess.ratios))
    count = int(min(RESTART_BUDGET / objective.cost, MOST_RESTARTS))
    if count and few_levels_with_slopes(parameters):
        entries, rng = layout.entries, np.random.default_rng(0)
        roots = np.tril(entries.matrix(rng.normal(size=(count, entries.count))))
        roots *= 10 ** rng.uniform(-1, 1, (count, 1, 1))
        extra = entries.decompose(roots @ roots.mT)
        start = Point.join([start, extra[np.arange(count).repeat(len(responses))]])
        responses = np.tile(responses, count + 1)
    starts = guess.complete(parameters, start, responses)
    if (
        parameters.nuggets
        and objective.cost <= AFFORDABLE
        and len(parameters.entries.capped) <= FEW_CORRELATIONS
    ):
        return _beside_nugget(parameters, guess, starts)
    parts = [starts]
    for rho in _other_correlations(objective):
        own, capped = np.arange(len(guess.ratios)), parameters.entries.capped
        parts.append(Starts(starts.points[own], own))
        parts[-1].points.values[:, capped] = rho if rho > 0 else -rho * parameters.entries.floor[capped]
    return Starts.join(parts) if len(parts) > 1 else starts


def _beside_nugget(parameters: Parameters, guess: Guess, starts: Starts) -> Starts:
    """Hardly any nugget, and a large one over residuals that are smooth or alternate in each direction."""
    own, places = np.arange(len(guess.ratios)), parameters.residual_correlations
    nuggets = [at for at in parameters.nuggets if not parameters.frozen[at]]
    parts = [starts]
    corners = product(*((1.0, parameters.entries.floor[at]) for at in places))
    for correlations, ratio in [*((CORNER * np.array(own), CORNER_NUGGET) for own in corners), RIDGE]:
        parts.append(Starts(starts.points[own], own))
        parts[-1].points.values[:, places] = correlations
        parts[-1].points.values[:, nuggets] = ratio * guess.unit(parameters)[:, None]
    # Each guess is of a term that stands alone, so together they leave the residual too little.
    starts.points.values[:, np.flatnonzero(~parameters.frozen[parameters.terms])] /= 3
    starts.points.values[:, nuggets] *= 1 - parameters.reach[nuggets]
    return Starts.join(parts)


def _other_correlations(objective: Objective) -> tuple[float, ...]:
    """Values for all the correlations, near which the criterion may have another minimum.

    Beside other terms a correlation can mimic them. Where few rows are one step apart it can have either
    sign. Many correlations among few subjects can take up part of the mean.
    """
    design, count = objective.parameters.design, len(objective.parameters.entries.capped)
    if not count or objective.cost > AFFORDABLE:
        return ()
    if count > FEW_CORRELATIONS:
        return (HIGH_CORRELATION,) if design.observations < ROWS_PER_CORRELATION * count else ()
    structure = design.residual_structure
    return OTHER_CORRELATIONS if design.place or (structure and structure.skips_steps) else ()


def second_starts(objective: Objective, guess: Guess, found: Optimum) -> list[Starts]:
    """Starts near wherever a lower minimum than the one found could lie."""
    parameters, layout = objective.parameters, objective.parameters.layout
    few = _few_free_levels(parameters)
    few |= parameters.searches_residual and layout.levels.min() <= MANY_LEVELS
    affordable = objective.cost < (CHEAP / 4 if few else CHEAP / 20)
    starts: list[Starts] = []
    for column in np.flatnonzero(~parameters.frozen[parameters.terms]).tolist():
        starts += _along(column, parameters, guess, found, affordable)
    if not affordable:
        return starts
    if len(lost := np.flatnonzero(~found.converged | ran_off(parameters, found.point))):
        for ratio in (1.0, 0.05):
            ordinary = Point.diagonal(np.full((len(lost), layout.entries.size), ratio))
            starts.append(guess.complete(parameters, ordinary, lost))
    if few and parameters.searches_residual and not parameters.frozen[parameters.residual].any():
        # Where a prior holds a term's variance down, the residual may take up that term's share instead.
        sizes, place = guess.sizes, parameters.residual.start
        strained = np.flatnonzero(_strained(parameters, guess) | (sizes.max() > WIDE * sizes.min()))
        for rung in (-2, 1, 2, 4) if len(strained) else ():
            starts.append(_moved(found, strained, place, found.point.values[strained, place] * RUNG**rung))
    return starts


def few_levels_with_slopes(parameters: Parameters) -> bool:
    return any(term.width > 1 and term.levels <= FEW_LEVELS for term in parameters.layout.terms)


def may_have_several_minima(parameters: Parameters) -> bool:
    """Whether a small change in the model could make another minimum the lowest."""
    return bool(parameters.entries.capped or parameters.inverse_gamma or _few_free_levels(parameters))


def _few_free_levels(parameters: Parameters) -> bool:
    return bool((parameters.layout.levels[~parameters.frozen[parameters.terms]] <= MANY_LEVELS).any())


def ran_off(parameters: Parameters, point: Point) -> Mask:
    return np.delete(parameters.ratios(point), parameters.flat, 1).max(1, initial=0) > RAN_OFF


def _strained(parameters: Parameters, guess: Guess) -> Mask:
    """For each response, whether a linear model's priors may be at odds with its data."""
    strained = np.zeros(len(guess.ratios), np.bool_)
    if not parameters.searches_residual:
        return strained
    guesses = np.column_stack(
        [guess.ratios * guess.residual[:, None], guess.scalars[:, :-1], guess.unblended]
    )
    for place, prior in parameters.prior_at.items():
        if not isinstance(prior, InverseGamma):
            return ~strained
        mode = prior.scale / (prior.shape + 1)
        # Only a prior far below the data pulls hard enough to make a second minimum.
        strained |= guesses[:, place] > AT_ODDS * mode
    return strained


def _moved(found: Optimum, responses: Integers, place: int, values: Floats | float) -> Starts:
    points = found.point[responses]
    points.values[:, place] = values
    return Starts(points, responses)


def _along(
    column: int, parameters: Parameters, guess: Guess, found: Optimum, affordable: bool
) -> Iterator[Starts]:
    """Starts that differ from the optimum in one column's variance."""
    span, prior = parameters.layout.spans[column], parameters.inverse_gamma.get(column)
    sizes, totals = guess.sizes[span], guess.totals[:, span]
    if (smallest := sizes.min()) < 2 * NO_DATA:
        sizes, totals = sizes[sizes >= 2 * NO_DATA], totals[:, sizes >= 2 * NO_DATA]
        smallest = sizes.min()
    largest = sizes.max()
    wide = largest > WIDE * smallest
    if not (
        wide
        or prior
        or parameters.searches_residual
        or sizes @ sizes * len(sizes) > UNEVEN * sizes.sum() ** 2
    ):
        return
    totals, unit = totals / np.sqrt(guess.residual)[:, None], guess.unit(parameters)
    may_vanish = parameters.reach[column] == 1

    lowest, highest = 0.1 / largest, max(4 * float(np.max((totals / sizes) ** 2)), 1 / largest)
    if prior:
        modes = prior.scale / (prior.shape + 1) / guess.residual
        lowest, highest = min(lowest, modes.min() / 4), max(highest, 4 * modes.max())
    if not np.isfinite(highest / lowest):
        return
    ratios = np.exp(np.arange(np.log(lowest), np.log(highest) + FINE, FINE))
    criteria = one_way_criteria(ratios, totals, sizes)
    if prior:
        criteria += inverse_gamma_penalty(prior, ratios * guess.residual[:, None])
    dips = _dips(criteria)
    responses, where = np.nonzero(dips & (dips.sum(1, keepdims=True) > 1))
    if len(responses):
        values = np.where((where == 0) & may_vanish, 0, ratios[where] * unit[responses])
        yield _moved(found, responses, column, values)

    # The one-way criterion takes the other parameters as known, which is least true of few levels.
    variances, errors = found.point.values[:, column], found.errors[:, column]
    doubtful = variances < DOUBTFUL * errors
    if prior and not wide:  # a prior that agrees with the data only steadies them
        doubtful[:] = False
    if len(sizes) <= MANY_LEVELS:
        doubtful |= wide or _strained(parameters, guess)
    responses = np.flatnonzero(doubtful)
    if not (affordable and len(responses)):
        return
    if may_vanish:
        yield _moved(found, responses, column, 0.0)
    if wide or prior:
        for ratio in np.exp(np.arange(np.log(3 * lowest), np.log(RUNG * highest), np.log(RUNG))):
            yield _moved(found, responses, column, ratio * unit[responses])
    else:
        for distance in (4, 100):
            yield _moved(found, responses, column, variances[responses] + distance * errors[responses])


def one_way_criteria(ratios: Floats, totals: Floats, sizes: Floats) -> Floats:
    """The criterion at each ratio, (B, ratios), if one column and a shift of all its levels were the model.

    `totals` are in residual standard deviations. Levels of nearly one size are pooled, so it costs one pass.
    """
    classes = (np.log(sizes / sizes.min()) / FINE).astype(np.intp)
    counts = np.bincount(classes)
    cells = (classes + len(counts) * np.arange(len(totals))[:, None]).ravel()
    sums, squares = (
        np.bincount(cells, values.ravel()).reshape(len(totals), -1) for values in (totals, totals**2 / sizes)
    )
    class_sizes = np.bincount(classes, sizes)
    kept = 1 / (1 + (class_sizes / np.maximum(counts, 1))[:, None] * ratios)
    return squares @ kept - (sums @ kept) ** 2 / (class_sizes @ kept) - counts @ np.log(kept)


def _dips(curves: Floats) -> Mask:
    """The local minima of each row, its ends included."""
    dips = np.ones(curves.shape, np.bool_)
    dips[:, 1:] = curves[:, 1:] < curves[:, :-1]
    dips[:, :-1] &= curves[:, :-1] <= curves[:, 1:]
    return dips
