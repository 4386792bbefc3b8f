"""The distribution of a likelihood ratio for fixed effects, when few groups leave the variances uncertain.

Take a balanced design in which q coefficients are tested among m groups, with n degrees of freedom left. The
statistic is then m log(1 + q F / n), for F on q and n degrees of freedom. Any other design borrows that
shape, with its own n and mean to first order. Matching the mean is Bartlett's correction.

Both come from the derivatives, in the variances, of three log determinants:

    log |V| + log |X'V^-1 X|    its second derivative is minus REML's information, I
    -log |X'V^-1 X|             its gradient, t, pulls maximum likelihood's variances down
    log |Cov(tested)|           its gradient, s, says how much the test depends on them

Then n = q^2 / s'I^-1 s, and the mean is q + s'I^-1 (t - s / 2) - tr(I^-1 ds). Among very uneven groups that
is too low, since the larger model's fit can jump to a variance of zero. There the mean is simulated.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, chdtr, chdtrc, digamma

from shrinkage.core.arrays import Floats, times
from shrinkage.engine.inference.coefficients import satterthwaite_at_optimum
from shrinkage.engine.inference.effects import draw_group_effects
from shrinkage.engine.inference.information import mean_variances
from shrinkage.engine.inference.kenward_roger import EXACT_STEP, NOISY_STEP, kenward_roger
from shrinkage.engine.model.point import Point
from shrinkage.engine.objectives.linear import LinearFit, LinearModel, LinearProblem, fit_linear
from shrinkage.engine.solve.plan import Plan
from shrinkage.engine.solve.solution import Solution

STEADY = 0.1  # a change in the mean, as the variances fall fourfold, within which the first order will do
REPLICATES = 400  # give the mean to about 3%
BUDGET = 5e8  # nanoseconds for them all
EVALUATIONS, ROW_COST = 100, 50  # of one replicate's two fits, and its nanoseconds for each row
MOST_DF = 1e7  # beyond which F is chi-squared
MOST_VARIATES = 1e7  # parameters times coefficients times rows, for which the errors' inflation is worked
LEAST_INFORMATION = 1e-3  # as a share of the most, for a variance that the fixed effects absorb


class Reference(NamedTuple):
    """What the statistic of a test of `df` coefficients follows. By default it is chi-squared."""

    df: int
    den_df: float = np.inf
    factor: float = 1.0  # Bartlett's: the statistic's mean over `df`

    def tail(self, statistic: float, df: int) -> float:
        """`df` also counts any parameters that are tested with the coefficients, such as variances."""
        if df > self.df or self.den_df > MOST_DF:
            return float(chdtrc(df, statistic * df / (df + self.df * (self.factor - 1))))
        unexplained = np.exp(-statistic / self.factor * _mean_log_ratio(df, self.den_df))
        return float(betainc(self.den_df / 2, df / 2, unexplained))


def reference(model: LinearModel, response: Floats, hypothesis: Floats) -> Reference:
    """For the test that each row of `hypothesis`, over all of the caller's columns, gives zero."""
    plan, priors = model.plan, model.parameters.priors
    if model.parameters.shaped:
        return _as_if_linear(
            fit_linear(LinearProblem(LinearModel(plan, True, priors), response[None])), hypothesis
        )
    smaller = LinearModel(replace(plan, design=plan.design.without(hypothesis)), True, priors)
    null = fit_linear(LinearProblem(smaller, response[None]))
    with np.errstate(all="ignore"):
        found, steady = _to_first_order(
            LinearProblem(model, response[None]),
            smaller.parameters.relative(null.fitted.point),
            plan.design.x_basis @ hypothesis.T,
        )
        if steady or not _quick_to_simulate(plan):
            return found
        return found._replace(factor=_simulated_factor(plan, null))


def _as_if_linear(fit: LinearFit, hypothesis: Floats) -> Reference:
    """Where V is not linear in its parameters, its own bend is left out of ds, as Kenward and Roger's is."""
    found, q = satterthwaite_at_optimum(fit), len(hypothesis)
    axes, triangle = np.linalg.qr(found.roots[0] @ hypothesis.T)
    slopes, covariance, p = axes.T @ found.slopes[0] @ axes, found.covariance[0] / 2, len(axes)
    s, t = np.einsum("eii->e", slopes), np.einsum("eii->e", found.slopes[0])
    scale = float(found.scale_variance) / 2  # the scale of V is one more parameter, whose slope is I
    spread = float(s @ covariance @ s) + scale * q * q
    if not spread > q**2 / MOST_DF:
        return Reference(q)
    flat = slopes.reshape(len(slopes), q * q)
    bend = float(np.sum(covariance * (flat @ flat.T))) + scale * q
    if len(slopes) * p * fit.problem.products.rows < MOST_VARIATES:
        inflation = np.linalg.solve(triangle.T, hypothesis @ kenward_roger(fit).root.T)
        bend += float(np.sum(inflation**2) - q) / 2
    n = q**2 / spread
    excess = float(s @ covariance @ t) + scale * q * p + bend - q / n
    return Reference(q, n, n * max(1 + excess / q, 1) * _mean_log_ratio(q, n))


def _to_first_order(problem: LinearProblem, null: Point, tested: Floats) -> tuple[Reference, bool]:
    """Also whether the answer holds steady as the variances fall, as it does if the groups are alike."""
    design, parameters, q = problem.plan.design, problem.parameters, tested.shape[1]
    at_null = _slopes(problem, null, tested)[:, 0]
    # Maximum likelihood puts the variances lower than this REML fit does, the larger model's most of all.
    near, low = (
        _expand(problem, Point(null.values * share, null.axes), tested, at_null) for share in (1 / 2, 1 / 8)
    )
    if not near.spread > q**2 / MOST_DF:
        return Reference(q), True
    n, m = near.shape(q)
    unbounded, (low_n, low_m) = m * _mean_log_ratio(q, n), low.shape(q)
    steady = abs(low_m * _mean_log_ratio(q, low_n) / unbounded - 1) < STEADY

    # A variance cannot fall below zero, which makes the statistic smaller where the groups hardly differ.
    entries = design.layout.entries
    free = null.values[0] * ~parameters.frozen[parameters.terms]
    floor = max(1 - float(at_null[2, entries.diagonal] @ free) / q, 1e-12)  # the share that would be left
    pooled = 1.0
    if len(near.tested) > entries.count:
        pooled = design.rows * _mean_log_ratio(q, design.rows - len(design.x))
    bounded = unbounded * chdtrc(max(n + q / 2 - 1, n / 2), m * floor)
    bounded += pooled * chdtr(n + q / 2 + 1, m * floor) / floor
    # Only a comparison between groups gains from that.
    own = slice(entries.count)
    between = min(float(near.tested[own] @ near.covariance[own, own] @ near.tested[own]) / near.spread, 1)
    return Reference(q, n, float(unbounded + between * min(bounded - unbounded, 0))), steady


def _quick_to_simulate(plan: Plan) -> bool:
    """Random slopes are not: among few groups, each fit takes many restarts."""
    if any(span.width > 1 for span in plan.design.layout.terms):
        return False
    return REPLICATES * (EVALUATIONS * plan.cost + ROW_COST * plan.design.rows) < BUDGET


def _simulated_factor(plan: Plan, null: LinearFit) -> float:
    """The mean statistic of responses drawn from the null fit, over its mean with the variances known."""
    rng, design, fitted = np.random.default_rng(0), plan.design, null.fitted
    variance = fitted.residual_variance[0] / design.residual.scale
    whitened = draw_group_effects(design, fitted.covariance[0], REPLICATES, rng)
    whitened += np.sqrt(variance) * rng.standard_normal(whitened.shape)
    point, criteria, known = null.problem.parameters.relative(fitted.point), [], []
    for each in (null.problem.plan, plan):
        model = LinearModel(each, False, null.problem.parameters.priors)
        problem = LinearProblem(model, design.residual.colour(whitened))
        criteria.append(fit_linear(problem).fitted.criterion)
        members, products = np.arange(REPLICATES), problem.products
        solutions = (
            Solution(products.blocks, products.columns(members[c]), point[0 * members[c]])
            for c in plan.chunks(REPLICATES)
        )
        known.append(sum(solution.r2.sum() for solution in solutions) / variance)
    return float(np.maximum(criteria[0] - criteria[1], 0).sum() / (known[0] - known[1]))


def _mean_log_ratio(q: int, n: float) -> float:
    """The mean of log(1 + q F / n), over q."""
    return float(digamma((n + q) / 2) - digamma(n / 2)) / q


class _Cumulants(NamedTuple):
    """Over the entries of S, and then the log of the residual variance if that is estimated."""

    tested: Floats  # s
    fixed: Floats  # t
    bend: Floats  # ds
    covariance: Floats  # I^-1, with zeros for what is held

    @property
    def spread(self) -> float:
        return float(self.tested @ self.covariance @ self.tested)

    def shape(self, q: int) -> tuple[float, float]:
        """The n and m of the balanced design that has this mean."""
        n = q**2 / self.spread
        excess = self.tested @ self.covariance @ self.fixed - np.sum(self.covariance * self.bend) - q / n
        return n, n * max(1 + float(excess) / q, 1)


def _expand(problem: LinearProblem, point: Point, tested: Floats, nearby: Floats) -> _Cumulants:
    """By forward differences. `nearby` holds the `_slopes` at a point close by, which set their lengths."""
    parameters, design = problem.parameters, problem.plan.design
    entries, levels = design.layout.entries, design.layout.levels
    variances = mean_variances(design.layout, nearby[0] + nearby[1])
    sizes = np.sqrt(variances[entries.rows] * variances[entries.columns])
    step = NOISY_STEP if problem.plan.approximate else EXACT_STEP
    # Off the boundary, so that a covariance can move.
    point = Point(np.maximum(point.values, 2 * step * variances), point.axes)
    moved = entries.move(point[np.zeros(entries.count, np.intp)], np.diag(step * sizes))
    (trace, t, s), there = _slopes(problem, point, tested)[:, 0], _slopes(problem, moved, tested)
    if entries.correlated:
        turn = entries.jacobian(moved.axes.mT @ point.axes)
        there = np.array([times(turn, slopes) for slopes in there])
    information, bend = (trace - there[0]) / (step * sizes[:, None]), (there[2] - s) / (step * sizes[:, None])
    for place, prior in parameters.inverse_gamma.items():
        information[entries.diagonal[place], entries.diagonal[place]] += (
            2 * prior.shape / point.values[0, place] ** 2
        )
    scale = sizes / np.sqrt(levels[entries.rows]) * ~parameters.frozen[entries.rows]

    if not parameters.frozen[parameters.residual].any():
        # V is proportional to the residual variance, so its derivatives need no differences.
        p, q = tested.shape
        information, bend = _bordered(information, trace, design.rows - p), -_bordered(-bend, s, q)
        s, t, scale = np.append(s, q), np.append(t, p), np.append(scale, design.rows**-0.5)
    values, axes = np.linalg.eigh((information + information.T) / 2 * np.outer(scale, scale))
    axes = axes * scale[:, None]
    return _Cumulants(s, t, bend, (axes / np.maximum(values, LEAST_INFORMATION)) @ axes.T)


def _bordered(matrix: Floats, edge: Floats, corner: float) -> Floats:
    return np.block([[matrix, edge[:, None]], [edge, corner]])


def _slopes(problem: LinearProblem, points: Point, tested: Floats) -> Floats:
    """The gradients of the three log determinants, (3, B, entries), along each point's axes."""
    products, parts = problem.products, []
    for chunk in problem.plan.chunks(len(points)):
        solution = Solution(products.blocks, products.columns(np.arange(1)), points[chunk])
        scores, whole = solution.scores[:, :-1], solution.traces()
        axes = np.linalg.qr(solution.columns[:, :-1, :-1] @ tested)[0]
        restricted = solution.traces(scores)
        parts.append([restricted, whole - restricted, whole - solution.traces(axes.mT @ scores)])
    return np.concatenate(parts, axis=1)
