"""Newton's method straight to a profile limit, after Venzon and Moolgavkar (1988).

At a limit the criterion has risen by a set amount, and its gradient is a multiple of the quantity's. Every
limit starts from the optimum's Hessian, and corrects it from gradients alone.
"""

from collections.abc import Callable

import numpy as np

from shrinkage.core.arrays import Floats, Integers, dot, times
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.point import Point
from shrinkage.engine.search.quadratic import Objective, Quadratic
from shrinkage.engine.search.starts import few_levels_with_slopes
from shrinkage.engine.search.step import bounded_step

Measure = Callable[[Point, Integers], tuple[Floats, Floats]]  # each member's quantity, and its gradient

MOST_STEPS = 10
ACCURACY = (
    2e-5  # the error to expect in the criterion at a limit, which is four times that in standard errors
)
LEAST_CONTRACTION = 0.05  # of a step's length in the next one's, however well the last was foreseen
SHORT = 0.01  # a correction's squared length, as a share of the first step's
NUDGE = 1e-3  # of the multiplier, to find how the step moves with it


def contour_limits(
    objective: Objective, optimum: Point, here: Quadratic, measure: Measure, pulls: Floats, rise: float
) -> Floats:
    """Each member's limit, or NaN if the profile is too far from quadratic, or meets a new bound.

    `pulls` are the multipliers that a quadratic would have there, negative at a lower limit.
    """
    parameters, entries, goal = objective.parameters, objective.parameters.entries, here.value[0] + rise
    limits, members = np.full(len(pulls), np.nan), np.arange(len(pulls))
    point, here, before = optimum[members * 0], here[members * 0], np.zeros(len(pulls))
    normal = measure(point, members)[1]
    # Such a profile has branches, and a long correction could land on the wrong one.
    longest = rise * (SHORT if few_levels_with_slopes(parameters) else 1)
    for steps in range(MOST_STEPS + 1):
        step, pulls = _step(parameters, point, here, normal, pulls, goal)
        trial, length = entries.move(point, np.nan_to_num(step)), dot(step, times(here.hessian, step)) / 2
        value, turned = measure(trial, members)
        # The error of a step's forecast is its squared length times the Hessian's relative error.
        error = np.abs(length) * np.maximum(np.sqrt(np.abs(length) / before), LEAST_CONTRACTION)
        done = error < ACCURACY + np.minimum(here.noise / 10, 1e-3)
        limits[members[done]] = value[done]
        go = ~done & (np.abs(length) < (longest if steps else np.inf))
        if steps == MOST_STEPS or not go.any():
            break
        members, pulls, before, normal, turned = members[go], pulls[go], length[go], normal[go], turned[go]
        point, here, step, trial = point[go], here[go], step[go], trial[go]
        there = objective(trial, members * 0, curvature=False)
        slope, hessian = here.gradient - pulls[:, None] * normal, here.hessian
        if entries.correlated:
            jacobian = entries.jacobian(point.axes.mT @ trial.axes)
            slope, hessian = times(jacobian, slope), jacobian @ hessian @ jacobian.mT
            step = times(jacobian, step * entries.multiplicity) / entries.multiplicity
        there.hessian = _updated(hessian, step, there.gradient - pulls[:, None] * turned - slope)
        point, here, normal = trial, there, turned
    return limits


def _step(
    parameters: Parameters, point: Point, here: Quadratic, normal: Floats, pulls: Floats, goal: float
) -> tuple[Floats, Floats]:
    """To the limit of the quadratic `here`, and the multiplier there."""

    def pulled(by: Floats) -> tuple[Floats, Floats]:
        tilted = Quadratic(here.value, here.gradient - by[:, None] * normal, here.hessian, here.noise)
        step, fall, settled = bounded_step(parameters, point, tilted, np.zeros(len(by)))
        return np.where(settled[:, None], step, np.nan), fall

    step, fall = pulled(pulls)
    along = (pulled(pulls * (1 + NUDGE))[0] - step) / (NUDGE * pulls[:, None])
    reached = here.value - fall + pulls * dot(normal, step)
    wanted = np.sign(pulls) * np.sqrt(pulls**2 + 2 * (goal - reached) / dot(normal, along))
    return step + (wanted - pulls)[:, None] * along, wanted


def _updated(hessian: Floats, step: Floats, change: Floats) -> Floats:
    """By the formula of Broyden, Fletcher, Goldfarb and Shanno, with Powell's damping to keep it positive."""
    expected = times(hessian, step)
    bend, found = dot(step, expected), dot(step, change)
    share = np.where(found < 0.2 * bend, 0.8 * bend / (bend - found), 1)[:, None]
    change = share * change + (1 - share) * expected
    hessian = hessian + change[:, None] * (change / dot(step, change)[:, None])[..., None]
    return hessian - expected[:, None] * (expected / bend[:, None])[..., None]
