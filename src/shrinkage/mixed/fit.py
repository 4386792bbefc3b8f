"""A fitted mixed model."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from shrinkage.display.summary import Summary
from shrinkage.engine.arrays import Floats
from shrinkage.engine.design import Combinations
from shrinkage.engine.linear import LinearEstimates, LinearProblem
from shrinkage.engine.posterior import Posterior
from shrinkage.estimates import Estimates
from shrinkage.mixed import components, prediction, ranef
from shrinkage.mixed.checks import NOT_CONVERGED
from shrinkage.mixed.structure import Structure


class MixedFit:
    """What `lmer` returns. It can be pickled, and read back by the same version of shrinkage.

    Attributes
    ----------
    criterion : float
        -2 log likelihood, restricted under REML, on lme4's scale and without prior terms.
    sigma : float
        The residual standard deviation of a row of weight one.
    n_obs : int
        The rows used. `left_out` counts the others by reason.
    converged : bool
        Whether the search showed that it had reached an optimum.
    singular : bool
        Whether a variance, or that of some combination of a factor's effects, is exactly zero.
    approximate : bool
        Whether any step was approximate.
    """

    def __init__(self, structure: Structure, problem: LinearProblem, estimates: LinearEstimates) -> None:
        self._structure, self._problem, self._estimates = structure, problem, estimates
        self.formula = structure.formula.text
        self.reml = problem.model.reml
        self.criterion = float(estimates.criterion[0])
        self.sigma = float(np.sqrt(estimates.residual_variance[0]))
        self.n_obs = structure.design.rows
        self.left_out = structure.frame.left_out
        self.converged = bool(estimates.converged[0])
        self._vanished = np.flatnonzero((estimates.point.variances[0] == 0) & ~problem.objective.frozen)
        self.singular = bool(len(self._vanished))
        self.approximate = False

    @property
    def groups(self) -> dict[str, int]:
        """The number of levels of each grouping factor."""
        return {grouping.name: len(grouping.levels) for grouping in self._structure.groupings}

    @property
    def random_terms(self) -> list[tuple[str, str]]:
        """Every (group, term) that `ranef` takes."""
        return [
            (name, term) for g, name in enumerate(self.groups) for term in self._structure.random_columns(g)
        ]

    @property
    def dropped_columns(self) -> list[str]:
        """Columns left out because the others determine them."""
        return self._structure.dropped_columns

    @property
    def n_parameters(self) -> int:
        """Fixed effects, variances and correlations that were estimated."""
        design = self._structure.design
        return len(design.x) + design.layout.entries.count + 1 - len(self._problem.model.penalty.fixed)

    @property
    def log_likelihood(self) -> float:
        return -self.criterion / 2

    @property
    def aic(self) -> float:
        """From `criterion`, as in lme4. Under REML, compare only models with the same fixed effects."""
        return self.criterion + 2 * self.n_parameters

    @property
    def bic(self) -> float:
        return self.criterion + float(np.log(self.n_obs)) * self.n_parameters

    @property
    def notes(self) -> list[str]:
        """Sentences on rows left out, columns dropped and variances at zero."""
        notes = self._structure.notes() + components.singular_notes(self, self._vanished)
        return notes if self.converged else [*notes, NOT_CONVERGED]

    def fixef(self) -> pd.DataFrame:
        """A row per fixed coefficient: estimate, se and statistic."""
        covariance = self.vcov()
        estimate = self._estimates.coefficients[0, self._structure.design.x_kept]
        se = np.sqrt(np.diag(covariance))
        return pd.DataFrame({"estimate": estimate, "se": se, "statistic": estimate / se}, covariance.index)

    def vcov(self) -> pd.DataFrame:
        """The covariance matrix of the fixed coefficients."""
        kept, names = self._structure.design.x_kept, pd.Index(self._structure.fixed_columns, name="term")
        return pd.DataFrame(self._estimates.coefficient_covariance[0][np.ix_(kept, kept)], names, names)

    def varcomp(self) -> pd.DataFrame:
        """A row per variance, the residual's last: group, term, variance, sd and any correlations."""
        return components.varcomp(self)

    def covariance(self, group: str | None = None) -> pd.DataFrame:
        """The covariance matrix of one grouping factor's effects."""
        position = self._structure.find_group(group)
        columns = self._structure.random_columns(position)
        matrix = self._structure.design.covariance(self._estimates.covariance, position)[0]
        kept = list(columns.values())
        return pd.DataFrame(matrix[np.ix_(kept, kept)], list(columns), list(columns))

    def ranef(self, group: str | None = None, term: str | None = None, level: float = 0.95) -> Estimates:
        """Each level's deviation from the fixed effects (its BLUP).

        Parameters
        ----------
        group : str, optional
            The grouping factor, if there are several.
        term : str, optional
            A slope. By default, the intercept.
        level : float
            The coverage of the intervals.

        Returns
        -------
        Estimates
            `se` carries the uncertainty in the variances and the fixed effects. lme4's `condsd`, which
            takes both as known, is a column of the table.
        """
        return ranef.group_effects(self, self._structure.find_group(group), term, level)

    def fitted(self) -> pd.Series:
        """The prediction for each row used, with the group effects."""
        return pd.Series(self._fitted, self._structure.frame.index, name="fitted", copy=True)

    def residuals(self) -> pd.Series:
        """The response minus the fitted value, for each row used."""
        return pd.Series(
            self._structure.response - self._fitted, self._structure.frame.index, name="residual"
        )

    def predict(
        self,
        new_data: Any = None,
        groups: bool | str | Sequence[str] = True,
        interval: Literal["confidence", "prediction"] | None = None,
        level: float = 0.95,
    ) -> pd.Series | pd.DataFrame:
        """Predict the response.

        Parameters
        ----------
        new_data : table, optional
            By default, the rows used in the fit. A row with a missing covariate gets NaN.
        groups : bool, or names of grouping factors
            Whose effects to include. A new or missing group has effect zero, and adds its factor's
            variance to the interval.
        interval : {"confidence", "prediction"}, optional
            For a row's expected value, or for a new response of weight one.
        level : float
            The coverage of the interval.

        Returns
        -------
        Series, or with `interval` a DataFrame of estimate, se, lower and upper
        """
        return prediction.predict(self, new_data, groups, interval, level)

    def summary(self) -> Summary:
        method = "REML" if self.reml else "maximum likelihood"
        penalty = self._problem.model.penalty
        priors = ", with priors on the variances" if penalty.inverse_gamma or penalty.weak else ""
        sizes = ", ".join(f"{levels:,} levels of {name}" for name, levels in self.groups.items())
        facts = [
            self.formula,
            f"{self.n_obs:,} rows; {sizes}",
            f"Criterion {self.criterion:.2f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}",
        ]
        tables = {"Fixed effects": self.fixef(), "Variance components": self.varcomp()}
        return Summary(f"Linear mixed model, by {method}{priors}", facts, tables, self.notes)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name not in ("_posterior", "_fitted")}

    @cached_property
    def _posterior(self) -> Posterior:
        return Posterior(self._problem, self._estimates.point)

    @cached_property
    def _fitted(self) -> Floats:
        design = self._structure.frame.design
        fitted = self._value(self._structure.combinations(design, list(range(len(design.z)))))
        return fitted if design.offset is None else fitted + design.offset

    def _value(self, wanted: Combinations) -> Floats:
        """The estimate of each combination."""
        value = self._estimates.coefficients[0] @ wanted.x
        for group, codes, z in wanted.parts:
            effects = self._structure.design.effects(self._estimates.effects, group)[0]
            value += np.einsum("kr,kr->r", np.pad(effects, ((0, 0), (0, 1))).take(codes, axis=1), z)
        return value
