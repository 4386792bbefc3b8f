"""Generalised linear mixed models."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from shrinkage.display.progress import progress
from shrinkage.engine.arrays import Floats
from shrinkage.engine.family import Binomial
from shrinkage.engine.fitted import Fitted
from shrinkage.engine.generalised import GeneralisedProblem
from shrinkage.engine.posterior import Posterior
from shrinkage.engine.profile import Parameter, parameter_limits
from shrinkage.engine.remainder import Method
from shrinkage.engine.threads import one_thread
from shrinkage.errors import ShrinkageError
from shrinkage.formula import model_frame
from shrinkage.mixed import checks, outcomes
from shrinkage.mixed.fit import MixedFit
from shrinkage.mixed.identifiability import check_identified
from shrinkage.mixed.priors import Priors, to_penalty
from shrinkage.mixed.structure import Structure, parse_mixed


@one_thread()
@progress("Fitting")
def glmer(
    formula: str,
    data: Any,
    family: str = "binomial",
    weights: str | None = None,
    priors: Priors = None,
    *,
    solver: Method = "auto",
) -> MixedFit:
    """Fit a generalised linear mixed model by the Laplace approximation, as lme4's `glmer` does.

    Parameters
    ----------
    formula : str
        As for `lmer`. A binomial response is 0 or 1, two labels (the later one is a success),
        cbind(successes, failures), or a proportion with the trials as `weights`.
    data : table
        A pandas or polars frame, an Arrow table or a dict of columns.
    family : {"binomial", "poisson"}
        With the logit link and the log link.
    weights : str, optional
        A column that multiplies each row's log likelihood, or holds the trials behind a proportion.
    priors : "weak" or dict, optional
        As for `lmer`, on the link scale.
    solver : {"auto", "exact", "iterative"}
        By default exact, unless crossed factors have so many levels that it would be slow or too big.

    Examples
    --------
    >>> import shrinkage as sh
    >>> games = sh.example().query("season == 2016")
    >>> sh.glmer("home_goals ~ (1 | home) + (1 | away)", games, family="poisson").converged
    True
    """
    name = str(family).lower()
    if name not in outcomes.FAMILIES:
        raise ShrinkageError(
            f"family must be 'binomial' or 'poisson', not {family!r}. For a normal one use lmer."
        )
    structure = Structure(
        model_frame(parse_mixed(formula), data, weights, name == "binomial"), solver, linear=False
    )
    penalty = to_penalty(priors, structure, residual=False)
    counts = outcomes.to_family(name, structure)
    check_identified(structure, penalty, reml=False)
    problem = GeneralisedProblem(structure.design, counts, structure.frame.design.offset, penalty)
    if cause := outcomes.separation(structure, problem):
        raise ShrinkageError(cause)
    fit = GeneralisedFit(structure, problem)
    outcomes.check_finite(structure, fit._estimates)
    return checks.announced(fit)


class GeneralisedFit(MixedFit):
    _problem: GeneralisedProblem
    _batch = 1

    def __init__(self, structure: Structure, problem: GeneralisedProblem) -> None:
        found = problem.search()
        self.family, self.reml = problem.family.name, False
        super().__init__(structure, problem, found.point, problem.fitted(found))

    @property
    def _title(self) -> str:
        return f"{self.family.capitalize()} mixed model ({self._problem.family.link_name} link), by Laplace"

    @cached_property
    @one_thread()
    def _posterior(self) -> Posterior:
        return Posterior(*self._problem.linearised(self._point))

    @cached_property
    @one_thread()
    def _covariance(self) -> Floats:
        return self._problem.coefficient_covariance(self._point)

    def _degrees_of_freedom(self, contrasts: Floats) -> Floats:
        return np.full(len(contrasts), np.inf)

    def _mean(self, predictor: Floats) -> Floats:
        return self._problem.family.mean(predictor)

    def _slope(self, predictor: Floats) -> Floats:
        return self._problem.family.variance(self._mean(predictor))

    def _residuals(self, kind: str) -> Floats:
        family, mean = self._problem.family, self._mean(self._predictor)
        observed = family.counts / family.trials
        size, variance = family.weights * family.trials, np.maximum(family.variance(mean), 1e-300)
        if kind == "deviance":
            other = (
                xlogy(1 - observed, 1 - observed) - xlogy(1 - observed, 1 - mean)
                if isinstance(family, Binomial)
                else mean - observed
            )
            deviance = 2 * size * (xlogy(observed, observed) - xlogy(observed, mean) + other)
            return np.sign(observed - mean) * np.sqrt(np.maximum(deviance, 0))
        if kind == "working":
            return (observed - mean) / variance
        return (observed - mean) * np.sqrt(size / variance) if kind == "pearson" else observed - mean

    def _observe(self, predictor: Floats, rng: np.random.Generator) -> Floats:
        return self._problem.family.draw(predictor, rng)

    def _refit(self, responses: Floats, labels: pd.Index | None) -> Fitted:
        old, structure = self._problem, self._structure
        counts = outcomes.checked_counts(
            structure, responses[0], old.family.trials if isinstance(old.family, Binomial) else np.inf
        )
        problem = GeneralisedProblem(
            old.design, old.family.observing(counts), structure.frame.design.offset, old.penalty
        )
        if not (cause := outcomes.separation(structure, problem)):
            return problem.fitted(problem.search())
        if labels is not None:
            raise ShrinkageError(f"In response {labels[0]}: {cause}")
        return replace(self._estimates, converged=np.zeros(1, np.bool_))

    def _profile(self, variances: list[Parameter], rise: float) -> tuple[Floats, Floats]:
        design = self._structure.design
        size, count = design.layout.entries.size, len(design.x)
        parameters = [
            p._replace(first=np.pad(p.first, (0, count)), second=np.pad(p.second, (0, count)))
            for p in variances
        ]
        parameters += [
            Parameter(np.pad(column, (size, 0)), np.pad(np.ones(count), (size, 0)), (-np.inf, np.inf))
            for column in design.x_basis[:, design.x_kept].T
        ]
        limits = parameter_limits(self._problem.objective, self._point, parameters, rise)
        return limits[: len(variances)], limits[len(variances) :]
