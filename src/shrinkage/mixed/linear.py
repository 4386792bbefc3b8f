"""Fit a linear mixed model."""

import warnings
from typing import Any

import numpy as np

from shrinkage.engine.linear import LinearModel
from shrinkage.engine.threads import one_thread
from shrinkage.errors import ConvergenceWarning, ShrinkageError
from shrinkage.mixed import checks
from shrinkage.mixed.fit import MixedFit
from shrinkage.mixed.priors import Priors, to_penalty
from shrinkage.mixed.structure import Structure, parse_mixed


@one_thread()
def lmer(
    formula: str, data: Any, reml: bool = True, weights: str | None = None, priors: Priors = None
) -> MixedFit:
    """Fit a linear mixed model, as lme4's `lmer` does.

    Parameters
    ----------
    formula : str
        In lme4's language, as in "y ~ x + (1 + x | g) + (1 | h)".
    data : table
        A pandas or polars frame, an Arrow table or a dict of columns. Rows with a missing value are
        left out and counted.
    reml : bool
        Restricted maximum likelihood, or else maximum likelihood.
    weights : str, optional
        A column of weights: a row's residual variance is sigma^2 over its weight.
    priors : "weak" or dict, optional
        "weak" is blme's default, which keeps variances off zero. A dict maps a grouping factor, a
        (factor, term) pair or "residual" to an `InverseGamma`, a `Fixed` variance or "weak".

    Examples
    --------
    >>> import shrinkage as sh
    >>> games = sh.example().query("season == 2016")
    >>> fit = sh.lmer("I(home_goals - away_goals) ~ (1 | home) + (1 | away)", games)
    >>> fit.n_obs
    380
    """
    if not isinstance(reml, bool | np.bool_):
        raise ShrinkageError(f"reml must be True or False, not {reml!r}.")
    structure = Structure(parse_mixed(formula), data, weights)
    response, offset = structure.response, structure.frame.design.offset
    if response.ndim > 1:
        raise ShrinkageError("lmer needs one column of numbers before the ~, and cbind() is for glmer.")
    model = LinearModel(structure.design, bool(reml), to_penalty(priors, structure))
    checks.check_design(structure, model)
    problem = model.problem((response if offset is None else response - offset)[None])
    checks.check_response(structure, problem)
    found = problem.search()
    with np.errstate(all="ignore"):
        estimates = problem.estimates(found, np.arange(1))
    checks.check_optimum(structure, problem, estimates)
    if not estimates.converged[0]:
        warnings.warn(checks.NOT_CONVERGED, ConvergenceWarning, stacklevel=2)
    return MixedFit(structure, problem, estimates)
