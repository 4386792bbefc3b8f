"""Minimise over positive semidefinite matrices, a batch of independent searches at a time.

Steps are taken in the entries of U'SU, in which V is linear. A variance that a step would take below
zero is held at exactly zero, and let go when its gradient turns negative. So a search ends only where
the gradient vanishes along the free axes and is positive semidefinite along the others.
"""

import numpy as np

from shrinkage.core.arrays import Integers, diagonal_of, times
from shrinkage.engine.model.point import Entries, Point
from shrinkage.engine.search import nugget
from shrinkage.engine.search.curvature import observed_hessian, secant_correction
from shrinkage.engine.search.quadratic import CHEAP, Objective, Optimum, Quadratic
from shrinkage.engine.search.step import bounded_step

MOST_STEPS = 300
NEAR = 0.5  # a predicted fall within which the objective is close to quadratic
NEAR_END = 1e-3  # and one within which it is so close that a step's outcome can be foreseen
FASTEST = 3e-3  # the least share of a step's fall that the next one's is expected to be
FORESEEN = 50  # times the tolerance, where steps are dear, since that expectation is mostly far too high
CREEPING = 1.5  # a fall over the predicted one. At 2 the slope has not changed along the step at all.
GRADIENT_NOISE = 0.01  # a predicted fall, as a share of the noise, that may be the gradient's own error
PATIENCE = 9  # steps on the approximate Hessian, after which a cheap search pays for the observed one
STALLED = 1e-6  # a predicted fall within which a search that can get no further has converged
# Marquardt's damping, as a share of the Hessian's diagonal: the first, and that at which to give up.
LEAST_DAMPING, MOST_DAMPING = 0.5, 1e8


def minimise(objective: Objective, start: Point, responses: Integers) -> Optimum:
    """Search from each start, on the response that `responses` numbers beside it."""
    entries, count = objective.parameters.entries, len(start)
    patience = PATIENCE if objective.cost < CHEAP else PATIENCE + 2 * entries.count
    enough = objective.tolerance * (1 if objective.cost < CHEAP else FORESEEN)
    members = np.arange(count)
    errors = np.empty(start.values.shape)
    found = Optimum(
        start[members], np.empty(count), np.zeros(count, np.bool_), np.zeros(count, np.intp), errors
    )
    point = start[members]
    here = objective(point, responses)
    _align_null_axes(entries, point, here)
    damping, remaining, learnt = np.zeros(count), np.full(count, np.inf), np.zeros(here.hessian.shape)
    least, idle, before = np.full(count, np.inf), np.zeros(count, np.intp), np.zeros(count)
    found.value[:], rivals = here.value, responses
    for steps in range(MOST_STEPS + 1):
        step, fall, settled = bounded_step(objective.parameters, point, here, damping)
        remaining = np.where(damping == 0, np.abs(fall), remaining)
        converged = settled & (damping == 0) & (fall < objective.tolerance + 1e-4 * here.noise)
        # A noisy gradient never vanishes, so a search also ends where its steps stop getting shorter.
        idle = np.where(
            (remaining < GRADIENT_NOISE * np.minimum(here.noise, 1)) & (remaining > least / 2), idle + 1, 0
        )
        least = np.minimum(least, remaining)
        converged |= settled & (idle >= 3)
        # Where the steps shrink so fast that the next would be too short to matter, this one needs no check.
        expected = fall * np.maximum(fall / (before + 1e-100), FASTEST)
        last = (
            settled
            & ~converged
            & (damping == 0)
            & (fall < NEAR_END)
            & (np.maximum(expected, here.noise) < enough)
        )
        if last.any():
            point[last] = entries.move(point[last], step[last])
            here.value[last] -= fall[last]
            converged |= last
        done = converged | (damping > MOST_DAMPING) | ~np.isfinite(fall) | (steps == MOST_STEPS)
        if objective.parameters.nuggets and steps and not steps % nugget.LAP:
            progress, found.value[members] = found.value[members] - here.value, here.value
            converged |= nugget.spent(objective.parameters, point, here, progress)
            done |= converged | nugget.outrun(found.value, rivals, members, progress)
        if done.any():
            ended, close = members[done], remaining < STALLED + np.minimum(10 * here.noise, 1e-2)
            found.point[ended], found.value[ended], found.steps[ended] = point[done], here.value[done], steps
            found.converged[ended] = (converged | close)[done]
            errors[ended] = np.sqrt(2 / np.abs(diagonal_of(here.hessian)[done][:, entries.diagonal]))
            if done.all():
                break
            go = ~done
            members, responses, point, here = members[go], responses[go], point[go], here[go]
            step, damping, remaining, learnt = step[go], damping[go], remaining[go], learnt[go]
            least, idle, fall = least[go], idle[go], fall[go]

        trial = entries.move(point, step)
        there = objective(trial, responses)
        _align_null_axes(entries, trial, there)
        better = there.value <= here.value + here.noise + np.where(there.noise < np.inf, there.noise, 0)
        # The last step's predicted fall, if it came true.
        before = np.where(np.abs(here.value - there.value - fall) < fall / 5 + here.noise, fall, 0)
        near = better & ((remaining < NEAR) | (steps >= patience + 6))
        if not objective.parameters.linear:  # small levels can make such a Hessian several times too large
            # A variance that has fallen far also beats the prediction, but its curvature has grown with it.
            steady = (diagonal_of(there.hessian) < 2 * diagonal_of(here.hessian)).all(1)
            near |= better & (
                (steady & (here.value - there.value > CREEPING * remaining)) | learnt.any((1, 2))
            )
        if not near.any():
            learnt[better] = 0
        elif steps >= patience:
            there.hessian[near] = observed_hessian(objective, trial[near], there[near], responses[near])
        else:
            update = secant_correction(entries, point, here, trial, there, learnt)
            # A correction that rivals the Hessian itself comes from rounding, or from a long step.
            near &= (np.abs(diagonal_of(update)) < 0.9 * diagonal_of(there.hessian)).all(1)
            learnt[better] = 0
            learnt[near] = update[near]
            there.hessian += learnt
        if better.all():
            point, here = trial, there
        else:
            point[better], here[better] = trial[better], there[better]
        eased = np.where(damping > 0.2, damping / 5, 0)
        damping = np.where(better, eased, np.maximum(4 * damping, LEAST_DAMPING))
    return found


def _align_null_axes(entries: Entries, point: Point, here: Quadratic) -> None:
    """Where a block has several axes of zero variance, turn them to diagonalise the gradient.

    Only then does the sign of each one's own gradient say whether any direction among them descends.
    """
    for block in entries.correlated:
        null = point.values[:, block] == 0
        several = np.flatnonzero(null.sum(1) > 1)
        if not len(several) or not len(several := several[np.isfinite(here.gradient[several]).all(1)]):
            continue
        null, size = null[several], block.stop - block.start
        gradient = entries.matrix(here.gradient[several] / entries.multiplicity)[:, block, block]
        gradient *= null[:, None] & null[..., None]
        # Variances ascend, so large ascending values keep the other axes in their places.
        apart = (1e-300 + np.abs(gradient).sum((1, 2)))[:, None] * (2 + np.arange(size)) * ~null
        turn = np.eye(entries.size)[None].repeat(len(several), 0)
        turn[:, block, block] = np.linalg.eigh(gradient + apart[..., None] * np.eye(size))[1]
        jacobian = entries.jacobian(turn)
        point.axes[several] = point.axes[several] @ turn
        here.gradient[several] = times(jacobian, here.gradient[several])
        here.hessian[several] = jacobian @ here.hessian[several] @ jacobian.mT
