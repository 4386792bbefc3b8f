"""Whose method allows for the variances being estimated: Satterthwaite's, or Kenward and Roger's."""

import numpy as np

from shrinkage.core.arguments import one_of
from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError
from shrinkage.engine.inference.coefficients import (
    coefficient_root,
    degrees_of_freedom,
    satterthwaite_at_optimum,
)
from shrinkage.engine.inference.kenward_roger import KenwardRoger, kenward_roger
from shrinkage.engine.objectives import LinearFit
from shrinkage.mixed.record import FitRecord

METHODS = {"satterthwaite": "Satterthwaite's", "kenward-roger": "Kenward and Roger's"}


class SmallSample:
    """A fit's errors by one method. The default is Satterthwaite's, or after `glmer` the normal limit.

    Attributes
    ----------
    root : array
        R, such that R'R is the covariance of the coefficients.
    """

    def __init__(self, record: FitRecord, method: str | None = None) -> None:
        self._fit, self.adjustment = record.fit, _adjustment(record, method)
        self.root = self.adjustment.root if self.adjustment else coefficient_root(record.fit)

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        """For each row alone."""
        if self.adjustment:
            return self.adjustment.degrees_of_freedom(contrasts)
        return degrees_of_freedom(self._fit, contrasts)

    def degrees_of_freedom_of_pairs(self, contrasts: Floats, first: Integers, second: Integers) -> Floats:
        """For differences between the rows."""
        if not isinstance(self._fit, LinearFit):
            return np.full(len(first), np.inf)
        method = self.adjustment.expected if self.adjustment else satterthwaite_at_optimum(self._fit)
        return method.of_pairs(contrasts, first, second)

    @property
    def notes(self) -> list[str]:
        return ["Errors and degrees of freedom are by Kenward and Roger's method."] if self.adjustment else []


def _adjustment(record: FitRecord, method: str | None) -> KenwardRoger | None:
    if method is None:
        return None
    method = method.lower() if isinstance(method, str) else method
    one_of(method, "method", list(METHODS))
    if not isinstance(record.fit, LinearFit):
        raise ShrinkageError(
            f"{METHODS[method]} method is for linear models, and this one is {record.family.name}. Leave out "
            "method: anova and test allow for having few groups."
        )
    if method == "satterthwaite":
        return None
    if not record.reml:
        raise ShrinkageError(
            "Kenward and Roger's method needs REML, and this fit is by maximum likelihood. Fit it by REML."
        )
    if record.parameters.priors.penalised or (record.parameters.shaped and not record.parameters.profiled):
        raise ShrinkageError(
            "Kenward and Roger's method takes no account of priors. Fit the model without them, or use "
            "Satterthwaite's."
        )
    record.structure.require_data("Kenward and Roger's method")
    return kenward_roger(record.fit)
