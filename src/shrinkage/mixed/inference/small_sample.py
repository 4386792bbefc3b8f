"""Whose method allows for the variances being estimated: Satterthwaite's, Kenward and Roger's, or none."""

import numpy as np

from shrinkage.core.arguments import one_of
from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError
from shrinkage.engine.inference.coefficients import (
    Satterthwaite,
    between,
    coefficient_root,
    satterthwaite_at_optimum,
)
from shrinkage.engine.inference.kenward_roger import KenwardRoger, kenward_roger
from shrinkage.engine.objectives import LinearFit
from shrinkage.mixed.inference.allowance import Allowance, allowance_of, normal_if_many, widened
from shrinkage.mixed.record import FitRecord

METHODS = {"satterthwaite": "Satterthwaite's", "kenward-roger": "Kenward and Roger's"}
ASYMPTOTIC = "asymptotic"


class SmallSample:
    """A fit's errors by one method. The default is Satterthwaite's, which after `glmer` is in an `Allowance`.

    Attributes
    ----------
    root : array
        R, such that R'R is the covariance of the coefficients.
    """

    def __init__(self, record: FitRecord, method: str | None = None) -> None:
        method = method.lower() if isinstance(method, str) else method
        one_of(method, "method", [*METHODS, ASYMPTOTIC], optional=True)
        self._record, self._fit, self.asymptotic = record, record.fit, method == ASYMPTOTIC
        self.adjustment = None if method is None or self.asymptotic else _adjustment(record, method)
        self.root = self.adjustment.root if self.adjustment else coefficient_root(record.fit)

    @property
    def _allowance(self) -> Allowance | None:
        return None if self.asymptotic else allowance_of(self._record)

    @property
    def _satterthwaite(self) -> Satterthwaite | None:
        if self.adjustment:
            return self.adjustment.expected
        if isinstance(self._fit, LinearFit) and not self.asymptotic:
            return satterthwaite_at_optimum(self._fit)
        return None

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        """For each row alone."""
        if found := self._allowance:
            return found.degrees_of_freedom(contrasts)
        method = self._satterthwaite
        return method.degrees_of_freedom(contrasts)[0] if method else np.full(len(contrasts), np.inf)

    def widening(self, contrasts: Floats) -> Floats:
        """Each row's statistic follows t once it is divided by this."""
        return self._allowance.widening(contrasts) if self._allowance else np.ones(len(contrasts))

    def degrees_of_freedom_of_pairs(self, contrasts: Floats, first: Integers, second: Integers) -> Floats:
        """For differences between the rows."""
        if found := self._allowance:
            return normal_if_many(found.restricted.of_pairs(contrasts, first, second))
        method = self._satterthwaite
        return method.of_pairs(contrasts, first, second) if method else np.full(len(first), np.inf)

    def widening_of_pairs(self, contrasts: Floats, first: Integers, second: Integers) -> Floats:
        if not (found := self._allowance):
            return np.ones(len(first))
        whitened = (contrasts @ root.T for root in found.roots)
        return widened(*(between(rows @ rows.T, first, second) for rows in whitened))

    @property
    def notes(self) -> list[str]:
        return ["Errors and degrees of freedom are by Kenward and Roger's method."] if self.adjustment else []


def _adjustment(record: FitRecord, method: str) -> KenwardRoger | None:
    if not isinstance(record.fit, LinearFit):
        raise ShrinkageError(
            f"{METHODS[method]} method is for linear models, and this one is {record.family.name}. Leave out "
            "method: the default allows for having few groups."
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
