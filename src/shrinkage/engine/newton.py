"""Minimise over positive semidefinite matrices, a batch of independent searches at a time.

Steps are taken in the entries of U'SU, in which V is linear. A variance that a step would take below
zero is held at exactly zero, and let go when its gradient turns negative. So a search ends only where
the gradient vanishes along the free axes and is positive semidefinite along the others.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from shrinkage.engine.arrays import Floats, Integers, Mask
from shrinkage.engine.cholesky import whiten
from shrinkage.engine.covariance import Covariances, Entries

MOST_STEPS = 300
CHEAP = 2e6  # nanoseconds per evaluation, below which a few more of them go unnoticed


@dataclass(slots=True)
class Quadratic:
    """An objective near each of a batch of points. The Hessian may be a positive approximation."""

    value: Floats
    gradient: Floats
    hessian: Floats
    noise: Floats  # the rounding error to expect in the value

    @classmethod
    def join(cls, parts: "list[Quadratic]") -> "Quadratic":
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__slots__))

    def __getitem__(self, members: Mask | Integers) -> "Quadratic":
        return Quadratic(
            self.value[members], self.gradient[members], self.hessian[members], self.noise[members]
        )

    def __setitem__(self, members: Mask | Integers, other: "Quadratic") -> None:
        for name in self.__slots__:
            getattr(self, name)[members] = getattr(other, name)


class Objective(Protocol):
    entries: Entries
    frozen: Mask  # the variances that are not searched
    reach: Floats  # the share of each variance that one step may take away
    cost: float

    def __call__(self, point: Covariances, responses: Integers) -> Quadratic: ...


class Optimum(NamedTuple):
    point: Covariances
    value: Floats
    converged: Mask
    steps: Integers
    errors: Floats  # a rough standard error of each variance

    @classmethod
    def join(cls, one: "Optimum", other: "Optimum") -> "Optimum":
        rest = (np.concatenate(pair) for pair in zip(one[1:], other[1:], strict=True))
        return cls(Covariances.join([one.point, other.point]), *rest)

    def take(self, members: Integers) -> "Optimum":
        return Optimum._make(part[members] for part in self)


def minimise(objective: Objective, start: Covariances, responses: Integers) -> Optimum:
    """Search from each start, on the response that `responses` numbers beside it."""
    entries, count, cheap = objective.entries, len(start), objective.cost < CHEAP
    # The predicted fall is the square of the distance to the optimum in standard errors.
    tolerance = 1e-11 if cheap else 1e-7
    patience = 7 if cheap else 7 + 2 * entries.count
    members = np.arange(count)
    blank = (
        np.empty(count),
        np.zeros(count, np.bool_),
        np.zeros(count, np.int64),
        np.empty(start.variances.shape),
    )
    found = Optimum(start[members], *blank)
    point = start[members]
    here = objective(point, responses)
    damping, remaining = np.zeros(count), np.full(count, np.inf)
    for steps in range(MOST_STEPS + 1):
        step, fall, settled = _step(objective, point, here, damping)
        remaining = np.where(damping == 0, np.abs(fall), remaining)
        converged = settled & (damping == 0) & (fall < tolerance + 1e-4 * here.noise)
        stalled = (damping > 1e8) | ~np.isfinite(fall)
        done = converged | stalled | (steps == MOST_STEPS)
        if done.any():
            ended = members[done]
            found.point[ended], found.value[ended], found.steps[ended] = point[done], here.value[done], steps
            found.converged[ended] = (converged | (remaining < 1e-6 + np.minimum(10 * here.noise, 1e-2)))[
                done
            ]
            found.errors[ended] = np.sqrt(
                2 / np.abs(here.hessian[done][:, entries.diagonal, entries.diagonal])
            )
            if done.all():
                break
            go = ~done
            members, responses, point, here = members[go], responses[go], point[go], here[go]
            step, damping, remaining = step[go], damping[go], remaining[go]

        trial = entries.move(point, step)
        there = objective(trial, responses)
        _align_null_axes(entries, trial, there)
        better = there.value <= here.value + here.noise
        if steps >= patience and (near := better & (remaining < 0.5)).any():
            # With few levels the approximate Hessian converges slowly, and the observed one is cheap.
            there.hessian[near] = observed_hessian(objective, trial[near], there[near], responses[near])
        if better.all():
            point, here = trial, there
        else:
            point[better], here[better] = trial[better], there[better]
        damping = np.where(better, (damping > 0.2) * damping / 5, np.maximum(4 * damping, 0.5))
    return found


def observed_hessian(
    objective: Objective, point: Covariances, here: Quadratic, responses: Integers
) -> Floats:
    """Forward differences of the exact gradient, each a small part of a standard error long."""
    entries, batch = objective.entries, len(point)
    lengths = np.clip(np.sqrt(here.noise), 1e-5, 0.1)[:, None] / np.sqrt(
        np.abs(here.hessian.diagonal(0, 1, 2))
    )
    origins = point[np.arange(batch).repeat(entries.count)]
    moved = entries.move(origins, (lengths[..., None] * np.eye(entries.count)).reshape(-1, entries.count))
    gradients = objective(moved, responses.repeat(entries.count)).gradient
    if entries.correlated:
        turn = moved.axes.mT @ origins.axes
        turned = turn.mT @ entries.matrix(gradients / entries.multiplicity) @ turn
        gradients = turned[:, entries.rows, entries.columns] * entries.multiplicity
    hessian = (gradients.reshape(batch, entries.count, -1) - here.gradient[:, None]) / lengths[..., None]
    return np.where(np.isfinite(hessian + hessian.mT), (hessian + hessian.mT) / 2, here.hessian)


def _align_null_axes(entries: Entries, point: Covariances, here: Quadratic) -> None:
    """Where a block has several axes of zero variance, turn them to diagonalise the gradient.

    Only then does the sign of each one's own gradient say whether any direction among them descends.
    """
    for block in entries.correlated:
        null = point.variances[:, block] == 0
        several = np.flatnonzero((null.sum(1) > 1) & np.isfinite(here.gradient).all(1))
        if not len(several):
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
        here.gradient[several] = np.einsum("bij,bj->bi", jacobian, here.gradient[several])
        here.hessian[several] = jacobian @ here.hessian[several] @ jacobian.mT


def _step(
    objective: Objective, point: Covariances, here: Quadratic, damping: Floats
) -> tuple[Floats, Floats, Mask]:
    """A damped Newton step within the bounds, its predicted fall, and whether it meets no new bound."""
    entries, variances = objective.entries, point.variances
    room = variances * objective.reach * ~objective.frozen
    held = objective.frozen | ((variances == 0) & (here.gradient[:, entries.diagonal] >= 0))
    step, fall = _held_step(entries, variances, here, damping, held, room)
    while (crossing := ~held & (step[:, entries.diagonal] < -room)).any():
        again = np.flatnonzero(crossing.any(1))
        soonest = np.where(crossing, room / -step[:, entries.diagonal], np.inf)[again].argmin(1)
        held[again, soonest] = True
        step[again], fall[again] = _held_step(
            entries, variances[again], here[again], damping[again], held[again], room[again]
        )
    return step, fall, ~(held & (room > 0)).any(1)


def _held_step(
    entries: Entries, variances: Floats, here: Quadratic, damping: Floats, held: Mask, room: Floats
) -> tuple[Floats, Floats]:
    """The Newton step when the `held` variances fall by their `room` and the others are free."""
    gradient, hessian = here.gradient, here.hessian.copy()
    diagonal = np.einsum("bii->bi", hessian)
    step = np.zeros(gradient.shape)
    free = None
    if held.any():
        i, j = entries.rows, entries.columns
        step[:, entries.diagonal] = -room * held
        free = ~(held[:, i] & held[:, j])
        if entries.correlated:
            # Turning a zero axis by x towards one of variance d puts x^2 / d on it, which the boundary keeps.
            zero = held & (room == variances)
            pull = np.maximum(gradient[:, entries.diagonal], 0) * zero
            pivot = np.where(zero[:, i], variances[:, j], variances[:, i])
            free &= (i == j) | (pivot > 0) | ~(zero[:, i] | zero[:, j])
            diagonal += np.where(free & (pivot > 0), 2 * (pull[:, i] + pull[:, j]) / pivot, 0)
    diagonal += np.abs(diagonal) * (damping[:, None] + 1e-10)
    scale = 1 / np.sqrt(np.abs(diagonal))
    if free is None:
        step = _solve(hessian * scale[:, None] * scale[..., None], -gradient * scale) * scale
        return step, -np.einsum("bi,bi->b", step, gradient) / 2
    scale = np.where(free, scale, 0)
    system = hessian * scale[:, None] * scale[..., None]
    np.einsum("bii->bi", system)[~free] = 1
    step += _solve(system, -(gradient + np.einsum("bij,bj->bi", hessian, step)) * scale) * scale
    return step, -np.einsum("bi,bi->b", step, gradient + np.einsum("bij,bj->bi", hessian, step) / 2)


def _solve(matrices: Floats, right: Floats) -> Floats:
    """Solve each system, with any negative curvature reversed so that the step descends."""
    whitener = whiten(matrices)
    out = (right[:, None] @ whitener.mT @ whitener)[:, 0]
    if not np.isfinite(out).all():
        bent = ~np.isfinite(out).all(1) & np.isfinite(matrices).all((1, 2))
        values, vectors = np.linalg.eigh(matrices[bent])
        out[bent] = ((right[bent, None] @ vectors / np.maximum(np.abs(values), 1e-8)[:, None]) @ vectors.mT)[
            :, 0
        ]
    return out
