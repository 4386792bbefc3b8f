"""The coefficients of a family's submodels: which have run off, and how they vary with the others."""

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.records import remembered
from shrinkage.core.threads import one_thread
from shrinkage.engine.inference.coefficients import entry_covariance
from shrinkage.engine.objectives import GeneralisedFit
from shrinkage.engine.objectives.escape import Escape

NO_INFORMATION = 1e-6  # about a change of one in the log of a typical row's value
FAR_LOG = 7  # a row that has run off is past this
EXACT = 1e-5  # a dispersion, as a share of the typical row's
SHIFT = 1e-2  # in standard errors, for a derivative


def places(fit: GeneralisedFit, position: int) -> slice:
    """Where a submodel's values lie among the family's."""
    sizes = [len(submodel.values) for submodel in fit.problem.family.submodels]
    return slice(sum(sizes[:position]), sum(sizes[: position + 1]))


@remembered
@one_thread()
def _row_information(fit: GeneralisedFit) -> Floats:
    """Roughly what each row says of the log of its value in each submodel, (n, rows)."""
    family = fit.family
    with np.errstate(all="ignore"):
        rows = family.row_derivatives(fit.predictor())
    return np.array(
        [
            submodel.per_row() ** 2 * (rows.score[n] ** 2 + np.abs(rows.information[n, n]))
            for n, submodel in enumerate(family.submodels)
        ]
    )


def runaway(fit: GeneralisedFit, position: int, basis: Floats) -> Escape | None:
    """The directions that move only rows whose value has gone to a limit, or does not matter.

    `basis` takes the submodel's values to the caller's coefficients.
    """
    submodel = fit.family.submodels[position]
    if (x := submodel.x) is None:
        return None
    information, values = _row_information(fit)[position], submodel.per_row()
    if not submodel.may_vanish:  # a row that the effects fit exactly only seems to say something
        information = np.where(values < EXACT * np.median(values), 0, information)
    sizes, axes = np.linalg.eigh((x * information) @ x.T)
    lost = axes[:, sizes < NO_INFORMATION / x.shape[1] + 1e-14 * sizes[-1]].T
    if not len(lost):
        return None
    moved, logs = np.linalg.norm(lost @ x, axis=0), np.log(values)
    sides = np.sign(logs) * (moved > 1e-4 * moved.max()) * (np.abs(logs) > FAR_LOG)
    directions, reach = lost @ basis, np.linalg.norm(basis, axis=0)
    directions[:, np.linalg.norm(directions, axis=0) < 1e-4 * reach] = 0
    heading = (lost @ (x @ sides)) @ directions
    heading[np.abs(heading) < 1e-4 * reach] = 0
    return Escape(sides, directions, heading)


def _entries(fit: GeneralisedFit, position: int) -> Integers:
    parameters = fit.problem.parameters
    return np.arange(parameters.entries.count)[parameters.entries_in(parameters.family)][
        places(fit, position)
    ]


def log_slope(fit: GeneralisedFit, position: int) -> float:
    """A constant is held as it is, and reported as a log."""
    submodel = fit.family.submodels[position]
    if submodel.x is not None:
        return 1.0
    return 1 / submodel.values[0] if submodel.values[0] else 0.0


def log_root(fit: GeneralisedFit, position: int) -> Floats:
    """R, such that R'R is the covariance of a submodel's values or, for a constant, of its log."""
    own = _entries(fit, position)
    values, axes = np.linalg.eigh(entry_covariance(fit)[np.ix_(own, own)])
    return (axes * np.sqrt(np.maximum(values, 0))).T * log_slope(fit, position)


@remembered
@one_thread()
def covariances_with(fit: GeneralisedFit, position: int) -> tuple[Floats, Floats]:
    """Of each of those m values with the caller's coefficients, (m, p), and the effects, (m, effects)."""
    parameters, point, own = fit.problem.parameters, fit.fitted.point, _entries(fit, position)
    rows = entry_covariance(fit)[own] * log_slope(fit, position)
    lengths = SHIFT / np.maximum(np.linalg.norm(log_root(fit, position), axis=0), 1e-3)
    with np.errstate(all="ignore"):
        objective = fit.objective()
        centre = objective.mode(point).effects
        effects = [
            (objective.mode(parameters.entries.move(point, length * row[None])).effects - centre)[0] / length
            for row, length in zip(rows, lengths, strict=True)
        ]
    return rows[:, parameters.entries_in(parameters.coefficients)] @ parameters.design.x_basis, np.array(
        effects
    )
