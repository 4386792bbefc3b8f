"""Kenward and Roger's (1997) small-sample inference for the fixed coefficients of a REML fit.

With F the coefficients' covariance at the estimated variances, and W the inverse of those variances'
expected information, the adjusted covariance is F - sum_ij W_ij d2F / di dj. The information,
tr(P V_i P V_j) / 2, is minus half the slope of tr(P V_i) in j. Every solver gives that trace and dF exactly,
so both second derivatives are differences between a few more solutions, and no row is touched.

Where V is not linear in its parameters, differences would bring in its own bend, and the answer would depend
on how it is written. There the terms are worked from the rows, with W from the observed information. That
is SAS's FIRSTORDER, and mmrm's "Kenward-Roger-Linear".
"""

from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.memory import require
from shrinkage.core.progress import progress
from shrinkage.core.records import remembered
from shrinkage.core.threads import one_thread
from shrinkage.engine.inference.coefficients import (
    ONE,
    Satterthwaite,
    coefficient_root,
    satterthwaite_at_optimum,
)
from shrinkage.engine.inference.information import mean_variances
from shrinkage.engine.objectives.linear import LinearFit, solution_at_optimum
from shrinkage.engine.solve.reduction import Reduction
from shrinkage.engine.solve.solution import Solution

# As shares of the variance of a level's mean. The differences are of second order, so the first leaves
# about ten digits. The second outweighs the noise of the iterative solver's traces.
EXACT_STEP, NOISY_STEP = 1e-5, 2e-2
NO_INFORMATION = 1e-8  # about a combination of variances, in units in which each level gives about one


class KenwardRoger(NamedTuple):
    root: Floats  # R, such that R'R is the adjusted covariance of the caller's coefficients
    expected: Satterthwaite  # with the expected information, which for one contrast is the whole method

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        """For each row alone."""
        return self.expected.degrees_of_freedom(contrasts)[0]

    def f_distribution(self, hypothesis: Floats) -> tuple[float, float]:
        """The denominator's degrees of freedom for all rows together, and the factor that scales F.

        The names are those of the paper's section 4.
        """
        roots, slopes, covariance, _ = self.expected
        q, axes = len(hypothesis), np.linalg.qr(roots[0] @ hypothesis.T)[0]
        tested = axes.T @ slopes[0] @ axes
        traces, flat = np.trace(tested, axis1=1, axis2=2), tested.reshape(len(tested), q * q)
        a1, a2 = float(traces @ covariance[0] @ traces), float(np.sum(covariance[0] * (flat @ flat.T)))
        if a2 < 1e-12:  # every variance that matters is known
            return np.inf, 1.0
        # Where the rows share one error term, the formulas reduce to the exact F test, but may be 0 / 0.
        shared = 2 * q / a2, 1.0
        if np.isclose(a1, q * a2, rtol=1e-7, atol=0):
            return shared
        b, g = (a1 + 6 * a2) / (2 * q), ((q + 1) * a1 - (q + 4) * a2) / ((q + 2) * a2)
        c1, c2, c3 = np.array([g, q - g, q + 2 - g]) / (3 * q + 2 * (1 - g))
        rho = ((1 - a2 / q) / (1 - c2 * b)) ** 2 * (1 + c1 * b) / (1 - c3 * b) / q
        df = 4 + (q + 2) / (q * rho - 1)
        factor = 1.0 if abs(df - 2) < 0.01 else df * (1 - a2 / q) / (df - 2)
        # With two or three groups F may have no mean to match, and then they give no distribution.
        return (float(df), float(factor)) if df > 0 and factor > 0 else shared


@remembered
@one_thread()
@progress("Standard errors")
def kenward_roger(fit: LinearFit) -> KenwardRoger:
    """The parameters are the entries of S and then the scale of V, which leaves the estimates as they are."""
    if fit.problem.parameters.shaped:
        return _to_first_order(fit)
    solution, root = solution_at_optimum(fit), coefficient_root(fit)
    layout, p = solution.layout, len(root)
    entries, rows = layout.entries, fit.problem.products.rows
    require(
        16.0 * (entries.count * p) ** 2,
        f"Kenward and Roger's method, for {entries.count:,} variance parameters and {p:,} coefficients,",
        "Satterthwaite's needs far less.",
    )
    variances = mean_variances(layout, solution.traces()[0])
    traces, slopes = _first_derivatives(solution, solution)
    with np.errstate(all="ignore"):
        trace_slopes, bends = _second_derivatives(fit, variances, traces, slopes)

    information = np.block([[-(trace_slopes + trace_slopes.T) / 2, traces[:, None]], [traces, rows - p]])
    units = np.sqrt(variances[entries.rows] * variances[entries.columns] / layout.levels[entries.rows])
    free = _estimated(fit, solution, np.append(units, rows**-0.5))
    values, axes = np.linalg.eigh(free @ information @ free.T)
    axes = free.T @ axes
    covariance = 2 * (axes / np.where(values > NO_INFORMATION, values, np.inf)) @ axes.T

    values, axes = np.linalg.eigh(-np.tensordot(covariance[:-1, :-1], bends, 2))
    adjusted = (axes * np.sqrt(1 + np.maximum(values, 0))).T @ root
    slopes = np.concatenate([slopes, np.eye(p)[None]])
    return KenwardRoger(adjusted, Satterthwaite(root[None], slopes[None], covariance[None], 0.0))


def _to_first_order(fit: LinearFit) -> KenwardRoger:
    """The residual variance is profiled, and its error is then independent of the others'."""
    from shrinkage.engine.solve.correlated import CorrelatedSolution

    solution, found, design = solution_at_optimum(fit), satterthwaite_at_optimum(fit), fit.problem.plan.design
    count, p = found.slopes.shape[1:3]
    require(
        8.0 * count * p * design.rows,
        f"Kenward and Roger's method, for {count:,} variance parameters and {p:,} coefficients,",
        "Satterthwaite's needs far less.",
    )
    values, axes = np.linalg.eigh(found.covariance[0])
    steps = (axes * np.sqrt(np.maximum(values, 0))).T[values > 0]
    variates = np.empty((len(steps), p, design.rows))
    for column in range(p):
        spherical = solution.directions(solution.scores[:, column]) / solution.root.scale
        own = design.times_z(solution.root.times(spherical)[0])
        if isinstance(solution, CorrelatedSolution):
            own = np.concatenate([own, solution.residual_variates(column)])
        variates[:, column] = steps @ own
    split = solution.split if isinstance(solution, CorrelatedSolution) else Reduction(fit.problem.plan).split
    slopes = np.tensordot(steps, solution.slope_products()[0, :, :p, :p], 1)
    excess = np.zeros((p, p))
    for columns, slope in zip(variates, slopes, strict=True):
        excess += solution.project(split(columns))[0][0] - slope @ slope
    values, axes = np.linalg.eigh(2 * excess)
    adjusted = (axes * np.sqrt(1 + np.maximum(values, 0))).T @ found.roots[0]
    covariance = np.pad(found.covariance, ((0, 0), (0, 1), (0, 1)))
    covariance[0, -1, -1] = found.scale_variance
    slopes = np.concatenate([found.slopes, np.eye(p)[None, None]], axis=1)
    return KenwardRoger(adjusted, Satterthwaite(found.roots, slopes, covariance, 0.0))


def _estimated(fit: LinearFit, solution: Solution, units: Floats) -> Floats:
    """A row for each direction in which V was free to move. A variance at zero was, as in pbkrtest."""
    parameters, entries = fit.problem.parameters, solution.layout.entries
    held = parameters.frozen[parameters.terms]
    directions = np.eye(entries.count + 1)
    directions[-1, entries.diagonal[held]] = -solution.point.values[0, held]
    wanted = np.append(~held[entries.rows], not parameters.frozen[parameters.residual].any())
    return (directions * units[:, None])[wanted]


def _first_derivatives(there: Solution, optimum: Solution) -> tuple[Floats, Floats]:
    """tr(P V_i), and dF / di for coefficients that are white at the optimum, along the optimum's axes."""
    entries, scores = optimum.layout.entries, there.scores[:, :-1]
    rewhitened = np.linalg.solve(optimum.columns[0, :-1, :-1].T, there.columns[0, :-1, :-1].T) @ scores
    turn = entries.jacobian(there.point.axes.mT @ optimum.point.axes)[0]
    return turn @ there.traces(scores)[0], np.tensordot(turn, there.slopes.products(rewhitened)[0], 1)


def _second_derivatives(
    fit: LinearFit, variances: Floats, traces: Floats, slopes: Floats
) -> tuple[Floats, Floats]:
    """The slopes of both in each entry, which is the first axis."""
    optimum, products = solution_at_optimum(fit), fit.problem.products
    entries, columns = optimum.layout.entries, products.columns(ONE)
    # Each step adds a multiple of vv' to S, so that it stays a covariance even from a singular fit.
    axes = np.diag(np.sqrt(variances))
    vectors = (axes[entries.rows] + axes[entries.columns]) * (entries.multiplicity[:, None] / 2)
    steps = vectors[:, entries.rows] * vectors[:, entries.columns]
    length = NOISY_STEP if fit.problem.plan.approximate else EXACT_STEP
    trace_slopes, bends = np.zeros((entries.count, *traces.shape)), np.zeros((entries.count, *slopes.shape))
    for at, step in enumerate(steps):
        for multiple, weight in ((1, 2.0), (2, -0.5)):
            point = entries.move(optimum.point, multiple * length * step[None])
            moved_traces, moved_slopes = _first_derivatives(
                Solution(products.blocks, columns, point), optimum
            )
            trace_slopes[at] += weight * (moved_traces - traces)
            bends[at] += weight * (moved_slopes - slopes)
    per_entry = np.linalg.inv(length * steps)
    return per_entry @ trace_slopes, np.tensordot(per_entry, bends, 1)
