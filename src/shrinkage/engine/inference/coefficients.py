"""The covariance of the fixed coefficients, and Satterthwaite's degrees of freedom for their combinations."""

from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers, triangular_times
from shrinkage.core.progress import progress
from shrinkage.core.records import remembered
from shrinkage.core.threads import one_thread
from shrinkage.engine.objectives import Fit, GeneralisedFit, LinearFit
from shrinkage.engine.objectives.linear import solution_at_optimum
from shrinkage.engine.objectives.penalty import penalise
from shrinkage.engine.search.curvature import parameter_covariance
from shrinkage.engine.solve.solution import Solution

ONE = np.zeros(1, np.intp)


@remembered
@one_thread()
def coefficient_root(fit: Fit) -> Floats:
    """R, such that R'R is the covariance of the caller's coefficients, with zeros for the aliased ones.

    Multiply a contrast by R, never by R'R: with columns such as year^3, that cancels every digit.
    """
    if isinstance(fit, LinearFit):
        return _linear_roots(fit, solution_at_optimum(fit), ONE)[0]
    # The weighted linear model's covariance is a few percent off, so this takes the whole Hessian.
    parameters, covariance = fit.problem.parameters, entry_covariance(fit)
    fixed = parameters.entries_in(parameters.coefficients)
    values, axes = np.linalg.eigh(covariance[fixed, fixed])
    return (axes * np.sqrt(np.maximum(values, 0))).T @ parameters.design.x_basis


@remembered
@one_thread()
@progress("Standard errors")
def entry_covariance(fit: GeneralisedFit) -> Floats:
    """Of all the parameters that were searched."""
    with np.errstate(all="ignore"):
        objective, point = fit.objective(), fit.fitted.point
        return parameter_covariance(objective, point, objective(point, ONE), ONE)[0]


@remembered
@one_thread()
@progress("Standard errors")
def coefficient_errors(fit: Fit) -> tuple[Floats, Floats]:
    """Each coefficient's standard error and degrees of freedom, for every response: (B, p) each."""
    if not isinstance(fit, LinearFit):
        errors = np.linalg.norm(coefficient_root(fit), axis=0)[None]
        return errors, np.full(errors.shape, np.inf)
    members, errors, df = np.arange(len(fit.fitted.point)), [], []
    for chunk in fit.problem.plan.chunks(len(members)):
        with np.errstate(all="ignore"):
            solution = fit.problem.objective().solve(fit.fitted.point[chunk], members[chunk])
        found = _satterthwaite(fit, solution, members[chunk])
        errors.append(np.linalg.norm(found.roots, axis=1))
        df.append(found.degrees_of_freedom(np.eye(found.roots.shape[2])))
    return np.concatenate(errors), np.concatenate(df)


def times_root(contrasts: Floats, roots: Floats) -> Floats:
    """`contrasts @ roots.mT`. Those among many coefficients mostly use a few."""
    used = np.flatnonzero(contrasts.any(0))
    if 4 * len(used) > contrasts.shape[1]:
        return contrasts @ roots.mT
    return contrasts[:, used] @ roots[..., used].mT


def _linear_roots(fit: LinearFit, solution: Solution, responses: Integers) -> Floats:
    design = fit.problem.plan.design
    sigma = np.sqrt(fit.fitted.residual_variance[responses] / design.residual.scale)
    return triangular_times(solution.columns[:, :-1, :-1], design.x_basis * sigma[:, None, None])


class Satterthwaite(NamedTuple):
    """The variance of an estimate is itself estimated: its degrees of freedom are 2 / Var(log variance)."""

    roots: Floats  # of the coefficients' covariance, (B, p, caller's p)
    slopes: Floats  # of the log of the whitened coefficients' covariance, (B, entries, p, p)
    covariance: Floats  # of the entries
    scale_variance: float  # of the log of a profiled residual variance

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        """(B, rows of `contrasts`). Infinite if all is known."""
        whitened = times_root(contrasts, self.roots)
        with np.errstate(all="ignore"):
            gradients = np.einsum("berp,brp->ber", whitened[:, None] @ self.slopes, whitened)
            gradients /= (whitened**2).sum(2)[:, None]
            spread = np.einsum("ber,ber->br", self.covariance @ gradients, gradients)
            return 2 / (self.scale_variance + spread)

    def of_pairs(self, contrasts: Floats, first: Integers, second: Integers) -> Floats:
        """The same for differences between the rows of `contrasts`, with one response."""
        whitened = times_root(contrasts, self.roots[0])
        gradients = np.array([between(whitened @ own @ whitened.T, first, second) for own in self.slopes[0]])
        with np.errstate(all="ignore"):
            gradients /= between(whitened @ whitened.T, first, second)
            return 2 / (
                self.scale_variance + np.einsum("er,er->r", self.covariance[0] @ gradients, gradients)
            )


def between(form: Floats, first: Integers, second: Integers) -> Floats:
    """A quadratic form in each difference of two rows, from the symmetric form in the rows themselves."""
    return form[first, first] + form[second, second] - 2 * form[first, second]


@remembered
@one_thread()
@progress("Standard errors")
def satterthwaite_at_optimum(fit: LinearFit) -> Satterthwaite:
    return _satterthwaite(fit, solution_at_optimum(fit), ONE)


def _satterthwaite(fit: LinearFit, solution: Solution, responses: Integers) -> Satterthwaite:
    objective, parameters, point = (
        fit.problem.objective(),
        fit.problem.parameters,
        fit.fitted.point[responses],
    )
    with np.errstate(all="ignore"):
        here, _ = objective.likelihood(solution, point)
        penalise(here, point, parameters)
        covariance = parameter_covariance(objective, point, here, responses)
    alone = len(fit.fitted.point) == 1
    roots = coefficient_root(fit)[None] if alone else _linear_roots(fit, solution, responses)
    entries, products = parameters.layout.entries, solution.slope_products()
    slopes, identity = products[..., :-1, :-1], np.eye(roots.shape[1])
    if parameters.profiled:
        return Satterthwaite(roots, slopes - products[..., -1:, -1:] * identity, covariance, 2 / objective.df)
    shares = np.einsum("bk,bkij->bij", parameters.ratios(point), slopes[:, entries.diagonal])
    slopes = np.concatenate([slopes, (identity - shares)[:, None]], axis=1)
    return Satterthwaite(roots, slopes / parameters.units(point)[..., None, None], covariance, 0.0)
