"""Find the lowest of an objective's minima: unbalanced data, and priors, can give it several."""

import numpy as np

from shrinkage.core.arrays import Integers
from shrinkage.engine.search.newton import minimise
from shrinkage.engine.search.quadratic import Objective, Optimum
from shrinkage.engine.search.starts import Guess, Starts, first_starts, ran_off, second_starts


def search(objective: Objective, guess: Guess) -> Optimum:
    """The best optimum for each response."""
    count = len(guess.ratios)
    with np.errstate(all="ignore"):
        start, responses = first_starts(objective, guess)
        found = minimise(objective, start, responses)
        if len(responses) > count:
            found = _best(objective, found, responses)
        if more := second_starts(objective, guess, found):
            start, responses = Starts.join(more)
            both = Optimum.join(found, minimise(objective, start, responses))
            found = _best(objective, both, np.append(np.arange(count), responses))
    return found


def _best(objective: Objective, found: Optimum, responses: Integers) -> Optimum:
    """The earliest of each response's lowest optima, so that rounding picks nothing."""
    handicap = np.where(ran_off(objective.parameters, found.point), 1e6, 1e-6)
    values = np.nan_to_num(found.value + np.where(found.converged, 0, handicap), nan=np.inf)
    lowest = np.full(responses.max() + 1, np.inf)
    np.minimum.at(lowest, responses, values)
    level = np.flatnonzero(values <= lowest[responses] + 1e-8)
    return found.take(level[np.unique(responses[level], return_index=True)[1]])
