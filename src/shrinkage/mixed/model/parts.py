"""The parts of a generalised model beside its mean: the dispersion, and the chance of an extra zero."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.sparse import ModelColumns, dense
from shrinkage.engine.families.submodel import Submodel
from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.engine.model.residuals.weights import Independent
from shrinkage.formula import INTERCEPT, Coding, Design, Formula, parse

DISPERSION, ZERO = "dispersion", "zero"
# From the log of the engine's value to glmmTMB's predictor, which for a dispersion grows with precision.
SIGNS = {DISPERSION: -1, ZERO: 1}
FIRST_VALUE = 0.25


def parse_part(name: str, text: Any) -> Formula | None:
    """None if it has no columns, as "0" has not."""
    if not isinstance(text, str):
        raise ShrinkageError(f"{name} is a formula's right side, such as '1' or 'site', not {text!r}.")
    formula = parse(text)
    if formula.response is not None:
        raise ShrinkageError(f"{name} is a formula's right side alone. Remove {formula.response!r}.")
    if formula.random:
        raise ShrinkageError(
            f"{name} takes no random term. Make {formula.random[0].name!r} a fixed one there."
        )
    if formula.fixed.intercept or formula.fixed.terms:
        return formula
    if name == ZERO and not formula.offsets:
        return None
    raise ShrinkageError(f"{name}={text!r} has nothing to estimate. Give it an intercept, or a term.")


@dataclass(frozen=True, eq=False)
class Part:
    """Its columns by name, and the basis in which the engine holds them."""

    name: str
    coding: Coding
    design: Design

    @cached_property
    def conditioned(self) -> ConditionedDesign:
        if not (x := dense(self.design.x)).any():
            raise ShrinkageError(f"The terms of {self.name} are zero in every row. Use {self.name}='1'.")
        return ConditionedDesign(x, [], Independent())

    @property
    def basis(self) -> Floats:
        """The engine's values, or a constant's log, times this are the coefficients."""
        return SIGNS[self.name] * (np.ones((1, 1)) if self.constant else self.conditioned.x_basis)

    @property
    def kept(self) -> Mask:
        """The columns that are not aliased."""
        return np.ones(1, np.bool_) if self.constant else self.conditioned.x_kept

    def estimable(self, x: ModelColumns) -> Mask:
        return np.ones(x.shape[1], np.bool_) if self.constant else self.conditioned.estimable(x)

    @property
    def constant(self) -> bool:
        return self.coding.columns == (INTERCEPT,) and self.design.offset is None

    @property
    def offset(self) -> Floats | float:
        return 0.0 if self.design.offset is None else self.design.offset

    @property
    def columns(self) -> list[str]:
        return [name for name, kept in zip(self.coding.columns, self.kept, strict=True) if kept]

    @property
    def dropped(self) -> list[str]:
        return [name for name, kept in zip(self.coding.columns, self.kept, strict=True) if not kept]

    def submodel(self, may_vanish: bool = True, design: Design | None = None) -> Submodel:
        """On the fit's rows, or on those of another design."""
        if self.constant:
            return Submodel(self.name, np.array([FIRST_VALUE]), None, may_vanish)
        design, sign = design or self.design, SIGNS[self.name]
        offset = 0.0 if design.offset is None else sign * design.offset
        x = sign * self.basis @ design.x
        return Submodel(self.name, np.empty(0), x, may_vanish, offset).near(FIRST_VALUE)
