"""One Newton step that keeps every value within its bounds."""

import numpy as np

from shrinkage.core.arrays import Floats, Mask, diagonal_of, dot, times
from shrinkage.engine.model.cholesky import whiten
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.point import Entries, Point
from shrinkage.engine.search import nugget
from shrinkage.engine.search.quadratic import Quadratic

# A residual correlation cannot reach its bound. It rests this near, if going on would gain so little.
NEAR_BOUND, NO_GAIN = 1e-3, 1e-4


def bounded_step(
    parameters: Parameters, point: Point, here: Quadratic, damping: Floats
) -> tuple[Floats, Floats, Mask]:
    """A damped step, its predicted fall, and whether it meets no new bound."""
    if not parameters.nuggets:
        return _within_bounds(parameters, point, here, damping)
    # Marquardt's damping would turn the step across the narrow ridge, so it is only shortened.
    wary = nugget.steadied(parameters, point, here)
    step, fall, settled = _within_bounds(parameters, point, wary, np.zeros(len(point)))
    return step / (1 + 3 * damping[:, None]), fall / (1 + 3 * damping), settled


def _within_bounds(
    parameters: Parameters, point: Point, here: Quadratic, damping: Floats
) -> tuple[Floats, Floats, Mask]:
    entries, values = parameters.entries, point.values
    gradient = here.gradient[:, entries.diagonal]
    lowest = (entries.floor - values) * parameters.reach
    if entries.floor.any():  # a ratio comes to rest on its floor, instead of closing on it for ever
        lowest = np.where(values < 20 * entries.floor, entries.floor - values, lowest)
    held = parameters.frozen | ((lowest == 0) & (gradient >= 0))
    highest = np.full(values.shape, np.inf)
    if capped := entries.capped:
        highest[:, capped] = (1 - values[:, capped]) * parameters.headroom
        held |= (highest == 0) & (gradient <= 0)
        way = np.where(gradient < 0, highest, -lowest)[:, capped]
        spent = (way < NEAR_BOUND) & (way * np.abs(gradient[:, capped]) < NO_GAIN)
        held[:, capped] |= spent & (parameters.headroom < 1) & (np.abs(values[:, capped]) > NEAR_BOUND)
    stops = np.zeros(values.shape)
    step, fall = _held_step(entries, values, here, damping, held, stops)
    while (crossing := ~held & (((moves := step[:, entries.diagonal]) < lowest) | (moves > highest))).any():
        again, bounds = np.flatnonzero(crossing.any(1)), np.where(moves < 0, lowest, highest)
        soonest = np.where(crossing, bounds / moves, np.inf)[again].argmin(1)
        held[again, soonest], stops[again, soonest] = True, bounds[again, soonest]
        step[again], fall[again] = _held_step(
            entries, values[again], here[again], damping[again], held[again], stops[again]
        )
    return step, fall, np.asarray(~stops.any(1))


def on_boundary(
    entries: Entries, variances: Floats, gradient: Floats, held: Mask, zero: Mask
) -> tuple[Mask, Floats]:
    """The entries that may move while `held` variances do not, and the curvature that the boundary adds.

    Turning an axis that is held at `zero` by x towards one of variance d puts x^2 / d on it.
    """
    i, j = entries.rows, entries.columns
    free = ~(held[:, i] & held[:, j])
    if not entries.correlated:
        return free, np.zeros(free.shape)
    pull = np.maximum(gradient[:, entries.diagonal], 0) * zero
    pivot = np.where(zero[:, i], variances[:, j], variances[:, i])
    free &= (i == j) | (pivot > 0) | ~(zero[:, i] | zero[:, j])
    return free, np.divide(
        2 * (pull[:, i] + pull[:, j]), pivot, out=np.zeros(free.shape), where=free & (pivot > 0)
    )


def _held_step(
    entries: Entries, variances: Floats, here: Quadratic, damping: Floats, held: Mask, stops: Floats
) -> tuple[Floats, Floats]:
    """The Newton step when the `held` values move by their `stops` and the others are free."""
    gradient, hessian = here.gradient, here.hessian.copy()
    diagonal = diagonal_of(hessian)
    if not held.any():
        diagonal += np.abs(diagonal) * (damping[:, None] + 1e-10)
        scale = 1 / np.sqrt(np.abs(diagonal))
        step = _solve(hessian * scale[:, None] * scale[..., None], -gradient * scale) * scale
        return step, -dot(step, gradient) / 2
    free, curvature = on_boundary(entries, variances, gradient, held, held & (stops == -variances))
    diagonal += curvature
    diagonal += np.abs(diagonal) * (damping[:, None] + 1e-10)
    step = np.zeros(gradient.shape)
    step[:, entries.diagonal] = stops
    scale = np.where(free, 1 / np.sqrt(np.abs(diagonal)), 0)
    system = hessian * scale[:, None] * scale[..., None]
    diagonal_of(system)[~free] = 1
    step += _solve(system, -(gradient + times(hessian, step)) * scale) * scale
    return step, -dot(step, gradient + times(hessian, step) / 2)


def _solve(matrices: Floats, right: Floats) -> Floats:
    """Solve each system, with any negative curvature reversed so that the step descends."""
    whitener = whiten(matrices)
    out = times(whitener.mT, times(whitener, right))
    if not np.isfinite(out).all():
        bent = ~np.isfinite(out).all(1) & np.isfinite(matrices).all((1, 2))
        values, vectors = np.linalg.eigh(matrices[bent])
        out[bent] = times(vectors, times(vectors.mT, right[bent]) / np.maximum(np.abs(values), 1e-8))
    return out
