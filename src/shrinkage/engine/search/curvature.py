"""Second derivatives: a quick approximation, what a search learns on the way, and the observed ones."""

import numpy as np

from shrinkage.core.arrays import Floats, Integers, Mask, diagonal_of, dot, times
from shrinkage.engine.model.cholesky import whiten
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.point import Entries, Point
from shrinkage.engine.search.quadratic import Objective, Quadratic
from shrinkage.engine.search.step import on_boundary

LEAST_SIGNAL = 1e-8  # as a share of the trace, so that a response with none divides by no zero
LEAST_INFORMATION = (
    1e-3  # as a share of trace^2 / rows, below which Cauchy-Schwarz keeps Fisher's from falling
)
LEAST_CURVATURE = 1e-10  # in a correlation, which has none where its variance is zero
LONGEST_DIFFERENCE = 1e-2  # in a correlation
LONG = 2e9  # nanoseconds
POWER_STEPS, SLIGHT_ERROR = 6, 2e-3  # which is a thousandth of a standard error


def scoring_hessian(
    parameters: Parameters, zero: Mask, trace: Floats, signal: Floats, information: Floats
) -> Floats:
    """Turn the average information into the Fisher information, as it would be in balanced data.

    Along each axis the two differ by the ratio of signal to trace. Fisher scoring solves a balanced
    model in one step from any start, where average information creeps up or overshoots. `zero` marks the
    places that hold exactly that.
    """
    entries, count, unscored = parameters.entries, trace.shape[1], parameters.unscored
    i, j, rows = entries.rows[:count], entries.columns[:count], parameters.design.observations
    places = entries.diagonal[: i[-1] + 1]
    trace = np.maximum(trace[:, places], 1e-300)
    ratio = np.maximum(signal[:, places] / trace, LEAST_SIGNAL)
    if unscored:
        ratio[:, unscored], trace[:, unscored] = 1, np.sqrt(LEAST_CURVATURE * rows / LEAST_INFORMATION)
    factor = 2 / (ratio[:, i] + ratio[:, j])
    if entries.correlated:
        # Turning an axis of zero variance is a last, small step, which wants the observed information.
        null = zero & (ratio < 1)
        factor = np.where((null[:, i] != null[:, j]) & (factor > 1), np.maximum(2 - factor, 0.1), factor)
    factor = np.sqrt(factor)
    hessian = information * factor[:, None] * factor[..., None]
    # Where the data show no signal at all, the trace still bounds the information from below.
    diagonal = diagonal_of(hessian)
    np.maximum(diagonal, trace[:, i] * trace[:, j] * (LEAST_INFORMATION / rows), out=diagonal)
    return hessian


def secant_correction(
    entries: Entries, old: Point, here: Quadratic, new: Point, there: Quadratic, known: Floats
) -> Floats:
    """What to add to `there.hessian` so that it explains the change of gradient along the last step.

    `known` is the correction that `here.hessian` already holds. The update is a structured
    quasi-Newton one: it learns only the part that the approximation misses.
    """
    gradient, hessian, step = here.gradient, here.hessian, new.values - old.values
    if entries.correlated:
        turn = old.axes.mT @ new.axes
        jacobian = entries.jacobian(turn)
        gradient = times(jacobian, gradient)
        hessian, known = jacobian @ hessian @ jacobian.mT, jacobian @ known @ jacobian.mT
        step = -((turn.mT * old.values[:, None]) @ turn)[:, entries.rows, entries.columns]
        step[:, entries.diagonal] += new.values
    missed = there.gradient - gradient - times(hessian + there.hessian + known, step) / 2
    along = times(there.hessian, step)
    along /= dot(along, step)[:, None]
    half = (missed - along * dot(missed, step)[:, None] / 2)[:, None] * along[..., None]
    return known + half + half.mT


def observed_hessian(objective: Objective, point: Point, here: Quadratic, responses: Integers) -> Floats:
    """Forward differences of the exact gradient, each a small part of a standard error long."""
    entries, batch = objective.parameters.entries, len(point)
    share = np.clip(np.sqrt(here.noise), 1e-5, 0.1)[:, None]
    lengths = share / np.sqrt(np.abs(diagonal_of(here.hessian)))
    if entries.capped:  # away from the nearer bound
        at, values = entries.diagonal[entries.capped], point.values[:, entries.capped]
        lengths[:, at] = np.minimum(lengths[:, at], LONGEST_DIFFERENCE) * np.where(values > 0.5, -1, 1)
    steps = lengths[..., None] * np.eye(entries.count)
    # Where a submodel runs off, it is too flat for differences along any but its own axes to show its bend.
    turns = [
        (own, *np.linalg.eigh(np.nan_to_num(here.hessian[:, own, own])))
        for own in objective.parameters.formulas
    ]
    for own, bends, axes in turns:
        errors = 1 / np.sqrt(np.abs(bends) + 1e-300)
        lengths[:, own] = np.minimum(share * errors, 0.1 * errors.min(1, keepdims=True))
        steps[:, own, own] = lengths[:, own, None] * axes.mT
    known = _known_coefficients(objective, point, here, responses, share)
    moving = np.flatnonzero(~objective.parameters.frozen[entries.rows] & ~known)
    if not len(moving):
        return here.hessian.copy()
    steps, members = steps[:, moving].reshape(-1, entries.count), np.arange(batch).repeat(len(moving))
    # Each point has a square of axes, so with many coefficients all points at once would take gigabytes.
    chunks = np.array_split(
        np.arange(len(steps)), min(len(steps), 1 + len(steps) * entries.size**2 // 200_000)
    )
    gradients = np.concatenate(
        [_gradients(objective, point[members[c]], steps[c], responses[members[c]]) for c in chunks]
    )
    hessian = here.hessian.copy()
    hessian[:, moving] = (gradients.reshape(batch, len(moving), -1) - here.gradient[:, None]) / lengths[
        :, moving, None
    ]
    for own, _, axes in turns:
        hessian[:, own] = axes @ hessian[:, own]
    hessian[:, known] = hessian.mT[:, known]  # which leaves their own block as it was
    hessian = (hessian + hessian.mT) / 2
    return np.where(np.isfinite(hessian) & (hessian != 0), hessian, here.hessian)


def _known_coefficients(
    objective: Objective, point: Point, here: Quadratic, responses: Integers, share: Floats
) -> Mask:
    """The entries of the coefficients, if they are slow to difference and their block is right as it is.

    So it is where levels are large. The power method finds its largest relative error.
    """
    parameters = objective.parameters
    known, own = np.zeros(parameters.entries.count, np.bool_), parameters.entries_in(parameters.coefficients)
    count = len(known[own])
    if len(point) > 1 or count < 4 * POWER_STEPS or count * objective.cost < LONG:
        return known
    whitener, step = whiten(here.hessian[:, own, own])[0], np.zeros((1, len(known)))
    error = np.random.default_rng(0).standard_normal(count)
    for _ in range(POWER_STEPS):
        direction = error / np.linalg.norm(error)
        step[:, own] = share * (direction @ whitener)
        change = (_gradients(objective, point, step, responses) - here.gradient) / share
        error = whitener @ change[0, own] - direction
        if not np.linalg.norm(error) < SLIGHT_ERROR:
            return known
    known[own] = True
    return known


def _gradients(objective: Objective, origins: Point, steps: Floats, responses: Integers) -> Floats:
    """The gradient a step away from each origin, along the origin's axes."""
    entries = objective.parameters.entries
    moved = entries.move(origins, steps)
    gradients = objective(moved, responses, curvature=False).gradient
    if not entries.correlated:
        return gradients
    turn = moved.axes.mT @ origins.axes
    turned = turn.mT @ entries.matrix(gradients / entries.multiplicity) @ turn
    return turned[:, entries.rows, entries.columns] * entries.multiplicity


def parameter_covariance(objective: Objective, point: Point, here: Quadratic, responses: Integers) -> Floats:
    """The large-sample covariance of each optimum's entries. Variances at zero stay there, as in lmerTest."""
    zero, capped = point.values == objective.parameters.entries.floor, objective.parameters.entries.capped
    zero[:, capped] |= point.values[:, capped] == 1
    hessian = observed_hessian(objective, point, here, responses)
    free, curvature = on_boundary(
        objective.parameters.entries, point.values, here.gradient, zero | objective.parameters.frozen, zero
    )
    diagonal_of(hessian)[:] += curvature
    scale = np.where(free, 1 / np.sqrt(np.abs(diagonal_of(hessian))), 0)
    values, vectors = np.linalg.eigh(hessian * scale[:, None] * scale[..., None])
    vectors = vectors * scale[..., None]
    return 2 * (vectors / np.where(values > 1e-7, values, np.inf)[:, None]) @ vectors.mT
