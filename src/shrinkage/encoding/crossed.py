"""Fit y = intercept + an effect for each column's level + noise, on arrays.

Cross-fitting needs many fits, to any number of columns, and predictions barely depend on the variances. So
those come from REML on one column at a time, which costs a pass over the rows. Given them, the effects of all
the columns are solved for together.
"""

from collections.abc import Sequence

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.threads import one_thread
from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.engine.model.priors import VariancePriors
from shrinkage.engine.model.residuals.weights import Independent
from shrinkage.engine.model.terms import RandomTerm
from shrinkage.engine.objectives.linear import LinearModel, LinearProblem, fit_linear
from shrinkage.engine.solve.plan import Plan, expected_work
from shrinkage.engine.solve.remainder.lanczos import conjugate_gradients
from shrinkage.tables.labels import Labels

# The first sweep takes the later columns for noise. Where levels have few rows, many sweeps would take noise
# for effects. Three steer between the two.
SWEEPS = 3
LEAST_NOISE = 1e-3  # as a share of the target's variance; less would only slow the solver
FEW_REPEATS = 10  # rows beyond each level's first, which are all that tell effects from noise
TOLERANCE = 1e-3  # of what the sweeps leave unsolved


@one_thread()
def level_means(columns: Sequence[Labels], y: Floats) -> list[Floats]:
    """For each column, the mean of y at each level, with the other columns' effects at their average.

    One more value at the end is for an unseen level. A level with no rows has that value too.
    """
    mean, spread = y.mean(), y.std()
    means = [np.full(len(column.levels) + 1, mean) for column in columns]
    used = [column.trimmed() for column in columns]
    fitted = [at for at, column in enumerate(used) if _informative(column)]
    if not fitted or np.ptp(y) == 0:
        return means
    # A coarse column goes first, so that one nested in it gets only what is left.
    fitted.sort(key=lambda at: len(used[at].levels))
    standard = (y - mean) / spread
    models = [_one_way_model(used[at]) for at in fitted]
    effects = _joint_effects(models, standard, *_backfit(models, standard))
    for at, own in zip(fitted, effects, strict=True):
        seen = np.flatnonzero(np.bincount(columns[at].codes))
        means[at][seen] += spread * own
        means[at] -= spread * own[used[at].codes].mean()
    return means


def _informative(column: Labels) -> bool:
    """Whether it is neither a constant nor, nearly, an identifier of the rows."""
    rows, levels = len(column.codes), len(column.levels)
    return levels > 1 and rows - levels >= min(FEW_REPEATS, rows / 4)


def _one_way_model(column: Labels) -> LinearModel:
    ones = np.ones((1, len(column.codes)))
    terms = [RandomTerm(column.codes, len(column.levels), ones, (1,), "", [""])]
    plan = Plan.of(ConditionedDesign(ones, terms, Independent()), "auto", expected_work(ones, terms, True))
    return LinearModel(plan, True, VariancePriors())


def _backfit(models: Sequence[LinearModel], y: Floats) -> tuple[Floats, Floats]:
    """Fit each column to what the others leave of y: the variances over the noise's, and rough effects."""
    variances, left = np.zeros(len(models)), y.copy()
    effects = [np.zeros((1, model.plan.design.layout.size)) for model in models]
    for _ in range(SWEEPS if len(models) > 1 else 1):
        for at, model in enumerate(models):
            left += model.plan.design.times_z(effects[at])[0]
            variances[at], effects[at] = _one_way_fit(model, left)
            left -= model.plan.design.times_z(effects[at])[0]
    noise = float(y @ left) / (len(y) - 1)  # y'Py over its degrees of freedom, as in REML
    return variances / max(noise, LEAST_NOISE), np.concatenate(effects, axis=1)


def _one_way_fit(model: LinearModel, y: Floats) -> tuple[float, Floats]:
    """A column's variance, and its effects (1, levels)."""
    problem = LinearProblem(model, y[None])
    if problem.products.y.within[0, -1] < 1e-9 * len(y):  # with no noise, REML has no optimum
        effects = problem.totals / problem.sizes
        return float(effects.var(ddof=1)), effects
    fitted = fit_linear(problem).fitted
    return fitted.covariance.item(), fitted.effects


def _joint_effects(models: Sequence[LinearModel], y: Floats, ratios: Floats, rough: Floats) -> list[Floats]:
    """The BLUPs u = T v, from (I + T Z'M Z T) v = T Z'y, where M centres, and y is centred already.

    Products go through the rows. Tables of every two columns would grow as the square of their number.
    """
    terms = [model.plan.design.terms[0] for model in models]
    levels = [term.levels for term in terms]
    root, ends = np.sqrt(ratios).repeat(levels), np.cumsum(levels)[:-1]
    sizes = np.concatenate([model.sizes for model in models])

    def totals(rows: Floats) -> Floats:
        return root * np.concatenate([term.totals(rows)[:, 0] for term in terms], axis=1)

    def times(spherical: Floats) -> Floats:
        effects = root * spherical[0]
        rows = np.full((1, len(y)), -(effects @ sizes) / len(y))
        for term, own in zip(terms, np.split(effects, ends), strict=True):
            term.add_to(rows, own[None, None])
        return spherical + totals(rows)

    start = rough / np.where(root > 0, root, 1)
    run = conjugate_gradients(times, 1 + root**2 * sizes, totals(y[None]) - times(start), TOLERANCE)
    return np.split(root * (start + run.solutions)[0], ends)
