"""Find the lowest of an objective's minima: small unbalanced data can have several."""

from collections.abc import Callable

import numpy as np

from shrinkage.engine.arrays import Floats, Integers
from shrinkage.engine.covariance import Covariances
from shrinkage.engine.layout import Layout
from shrinkage.engine.newton import minimise
from shrinkage.engine.quadratic import CHEAP, Objective, Optimum

FEW_LEVELS = 15
MOST_RESTARTS = 31
UNEVEN = 1.2  # one plus the squared coefficient of variation of the levels' sizes
RAN_OFF = 1e8  # a variance ratio that may be on its way to infinity

Completion = Callable[[Covariances, Integers], Covariances]


def search(
    objective: Objective, layout: Layout, ratios: Floats, sizes: Floats, complete: Completion
) -> Optimum:
    """The best optimum for each response, from its first guess at the variance `ratios` (B, K).

    `sizes` is the diagonal of Z'Z. `complete` makes the objective's points of some S and their responses.
    """
    start, count = Covariances.diagonal(ratios), len(ratios)
    responses: Integers = np.arange(count)
    if extra := _random_starts(layout, objective.cost):
        start = Covariances.join([start, extra[np.arange(len(extra)).repeat(count)]])
        responses = np.tile(responses, len(extra) + 1)
    with np.errstate(all="ignore"):
        found = minimise(objective, complete(start, responses), responses)
        found = _best(objective, found, responses) if extra else found
        start, responses = _second_starts(objective, layout, found, sizes, complete)
        if len(responses):
            both = Optimum.join(found, minimise(objective, start, responses))
            found = _best(objective, both, np.append(np.arange(count), responses))
    return found


def _random_starts(layout: Layout, cost: float) -> Covariances | None:
    """Seeded starts all over the space, where few levels carry several effects each."""
    count = int(min(5e6 / cost, MOST_RESTARTS))
    if not count or not any(term.width > 1 and term.levels <= FEW_LEVELS for term in layout.terms):
        return None
    entries, rng = layout.entries, np.random.default_rng(0)
    roots = np.tril(entries.matrix(rng.normal(size=(count, entries.count))))
    roots *= 10 ** rng.uniform(-1, 1, (count, 1, 1))
    return entries.decompose(roots @ roots.mT)


def _second_starts(
    objective: Objective, layout: Layout, found: Optimum, sizes: Floats, complete: Completion
) -> tuple[Covariances, Integers]:
    """Starts on either side of each poorly determined variance, with the response that each is for.

    Large and small levels can disagree about a variance, which gives the criterion a minimum at zero and
    another inside. Levels of like size cannot, so only uneven designs pay for this.
    """
    size, relative = layout.entries.size, objective.relative(found.point)
    variances, errors = found.point.variances[:, :size], found.errors[:, :size]
    totals = np.add.reduceat(sizes, layout.starts)
    uneven = (np.add.reduceat(sizes**2, layout.starts) * layout.levels > UNEVEN * totals**2).any()
    affordable = objective.cost < (CHEAP / 4 if layout.levels.min() <= 4 * FEW_LEVELS else CHEAP / 20)
    doubtful = (variances < 2.5 * errors) & (~objective.frozen & (objective.reach == 1))[:size]
    responses, columns = (index.repeat(3) for index in np.nonzero(doubtful & uneven & affordable))
    start = found.point[responses]
    if len(responses):
        members = np.arange(len(responses))
        raised = variances[responses, columns] + errors[responses, columns] * np.resize(
            [0, 4, 100], len(members)
        )
        start.variances[members, columns] = np.where(members % 3, raised, 0)
    lost = np.flatnonzero((~found.converged | (relative.variances.max(1) > RAN_OFF)) & affordable).repeat(2)
    if len(lost):
        ordinary = Covariances.diagonal(np.resize([1, 0.05], len(lost))[:, None].repeat(size, 1))
        return Covariances.join([start, complete(ordinary, lost)]), np.append(responses, lost)
    return start, responses


def _best(objective: Objective, found: Optimum, responses: Integers) -> Optimum:
    """The earliest of each response's lowest optima, so that rounding picks nothing."""
    ran_off = objective.relative(found.point).variances.max(1) > RAN_OFF
    values = np.nan_to_num(found.value + np.where(ran_off, 1e6, 1e-6) * ~found.converged, nan=np.inf)
    lowest = np.full(responses.max() + 1, np.inf)
    np.minimum.at(lowest, responses, values)
    level = np.flatnonzero(values <= lowest[responses] + 1e-8)
    return found.take(level[np.unique(responses[level], return_index=True)[1]])
