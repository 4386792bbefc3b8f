"""The values at which a marginal mean holds each column, as emmeans chooses them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkage.formula.coding import Coding
from shrinkage.formula.functions import FACTORS
from shrinkage.formula.labels import kind_of
from shrinkage.formula.table import Role, Table
from shrinkage.formula.terms import Formula, covariate_reads

Typical = dict[str, Sequence[Any]]  # an Index of levels, or a list of numbers


def typical_values(formula: Formula, table: Table) -> Typical:
    """For each column that the fixed terms and offsets read: a factor's levels, or a covariate's mean."""
    roles: dict[str, set[Role]] = {}
    for name, role in covariate_reads([formula.fixed], formula.offsets):
        roles.setdefault(name, set()).add(table.roles[name] if role is Role.EITHER else role)
    values: Typical = {}
    for name, wanted in roles.items():
        if wanted != {Role.NUMBERS}:
            values[name] = levels = table.kept(name, Role.LABELS).trimmed().levels
            if Role.LABELS in wanted or kind_of(levels) != "number":
                continue
        values[name] = _reduced(table.kept(name, Role.NUMBERS))
    return values


def known_levels(coding: Coding) -> Typical:
    """What is known without the rows: the plain factors' levels, and no value for any other column."""
    reads = covariate_reads([coding.formula.fixed], coding.formula.offsets)
    values: Typical = {name: [] for name, _ in reads}
    for variable, levels in coding._levels.items():
        column = variable.args[0] if variable.is_call(*FACTORS) else variable
        if variable in coding.formula.fixed.variables and column.kind == "name":
            values[column.value] = levels
    return values


def _reduced(values: NDArray[np.float64]) -> list[float]:
    """A covariate with two values is an indicator, and keeps both."""
    if len(set(values[:: 1 + len(values) // 23].tolist())) <= 2:
        low, high = float(values.min()), float(values.max())
        if ((values == low) | (values == high)).all():
            return sorted({low, high})
    with np.errstate(over="ignore", invalid="ignore"):
        return [float(values.sum()) / len(values)]
