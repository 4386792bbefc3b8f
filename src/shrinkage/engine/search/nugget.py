"""Searching beside a nugget, which can take the place of correlated residuals.

Where the residual's share vanishes its correlations have no slope, so a long step there is a trap. And as
they near a bound, the criterion may fall ever more slowly along a ridge, while rounding grows.
"""

from dataclasses import replace

import numpy as np

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.point import Point
from shrinkage.engine.search.quadratic import Quadratic

EDGE = 0.995  # a correlation that is as good as its bound
LAP = 8  # steps between looks at each search's progress
NO_PROGRESS = 1e-3  # in a lap, at the edge
LAPS_BEHIND = 4  # at its present pace, for a search to be given up


def steadied(parameters: Parameters, point: Point, here: Quadratic) -> Quadratic:
    """With curvature that vanishes at an optimum, and elsewhere keeps each step within the room it has.

    That is the way to its bound for a correlation, and the total variance for a variance that grows.
    """
    entries, values, terms = parameters.entries, point.values, parameters.terms
    gradient, room = here.gradient[:, entries.diagonal], np.full(values.shape, np.inf)
    room[:, entries.capped] = np.where(gradient < 0, 1 - values, values - entries.floor)[:, entries.capped]
    total = values[:, terms].sum(1) + values[:, parameters.residual].sum(1) + parameters.profiled
    room[:, terms] = np.where(gradient[:, terms] < 0, total[:, None], np.inf)
    hessian = here.hessian.copy()
    hessian[:, entries.diagonal, entries.diagonal] += np.abs(gradient) / np.where(room > 0, room, np.inf)
    return replace(here, hessian=hessian)


def at_edge(parameters: Parameters, point: Point) -> Mask:
    """Whether each of the residual's correlations is as good as one, or minus one."""
    return np.abs(point.values[:, parameters.residual_correlations]) > EDGE


def spent(parameters: Parameters, point: Point, here: Quadratic, progress: Floats) -> Mask:
    """The searches that have followed a ridge as far as is worth while, from their last lap's `progress`."""
    return at_edge(parameters, point).any(1) & (progress < NO_PROGRESS + here.noise)


def outrun(values: Floats, responses: Integers, members: Integers, progress: Floats) -> Mask:
    """Which of `members` will not catch the lowest of the `values` on their own response."""
    lowest = np.full(responses.max() + 1, np.inf)
    np.fmin.at(lowest, responses, values)
    return values[members] - lowest[responses[members]] > LAPS_BEHIND * progress + NO_PROGRESS
