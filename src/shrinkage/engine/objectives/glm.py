"""The model without random effects: a first guess, and a test of whether any estimate exists."""

from typing import Any, NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.sparse import ModelColumns, cross_products, dense
from shrinkage.engine.families.protocol import GeneralisedFamily

MOST_STEPS = 30


class GlmFit(NamedTuple):
    coefficients: Floats
    escape: Floats | None  # a direction in which the likelihood rises for ever, if there is one


def regress(family: GeneralisedFamily, x: ModelColumns, offset: Floats | float) -> GlmFit:
    """Newton's method, on orthonormal columns `x`."""
    predictor = family.start()
    weights = family.working_weights(predictor)
    pull = weights * (predictor - offset) + family.expand(predictor).score
    coefficients: Any = np.linalg.solve(cross_products(x * weights, x), x @ pull)
    expansion = family.expand(predictor := coefficients @ x + offset)
    for _ in range(MOST_STEPS):
        weights = expansion.weight if expansion.weight.min() > 0 else family.working_weights(predictor)
        information = cross_products(x * weights, x)
        step: Any = np.linalg.solve(
            information + np.diag(1e-15 * information.diagonal()), x @ expansion.score
        )
        change = step @ x
        if (longest := np.abs(change).max()) < 1e-2:
            return GlmFit(coefficients + step, None)
        # Under separation the steps settle on a direction that moves only rows already at their limit.
        if (np.abs(change) - change * family.extreme()).max() < 1e-6 * longest:
            return GlmFit(coefficients, step)
        share = min(1, 5 / longest)
        while (
            not (trial := family.expand(predictor + share * change)).deviance <= expansion.deviance
            and share > 1e-6
        ):
            share /= 2
        coefficients, predictor, expansion = coefficients + share * step, predictor + share * change, trial
    return GlmFit(coefficients, _escape(family, dense(x)))


def _escape(family: GeneralisedFamily, x: Floats) -> Floats | None:
    """Settle by linear programming what Newton's method left open."""
    from scipy.optimize import linprog

    extreme = family.extreme()
    free, level = (x * extreme)[:, extreme != 0].T, x[:, extreme == 0].T
    found = linprog(-free.sum(0), -free, np.zeros(len(free)), level, np.zeros(len(level)), bounds=(-1, 1))
    return found.x if found.success and found.fun < -1e-5 else None
