"""A nested fit: its settings and totals, and what was learned from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Mask
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.core.records import Record
from shrinkage.empirical_bayes.nesting.readings import AnyColumns, LearnedNoise, read
from shrinkage.empirical_bayes.units.grouping import Unit, unit_columns
from shrinkage.empirical_bayes.units.tallies import CountColumns
from shrinkage.empirical_bayes.units.totals import Totals
from shrinkage.estimates.uncertainty import Positions
from shrinkage.populations.nested import NestedPopulation, NestedUnits, learn_nested
from shrinkage.tables.groups import find_groups
from shrinkage.tables.labels import Labels

BY_FORMULA = "Fit lmer or glmer with (1 | group/unit), and rank its predictions with fit.estimates"
# The options that `within` excludes, and what to do instead.
EXCLUDED = {
    "covariates": f"a unit's prior mean is its group's value. {BY_FORMULA}",
    "trend": f"a unit's prior mean is its group's value. {BY_FORMULA}",
    "toward": "a unit is shrunk towards its group, and the groups towards their mean. Leave out one of them",
    "min_trials": "that fits one prior to all the units. Leave out one of them",
    "transform": "rates takes proportions, with within. Give it the successes and trials",
    "time": "groups and units would drift at rates of their own. Add the group to unit, and leave out within",
    "half_life": "it is for time. Leave it out",
}


@dataclass(frozen=True)
class Nesting:
    """The arguments of a fit. The first `depth` columns of a unit's label name its group."""

    columns: AnyColumns
    depth: int
    automatic: bool
    level: float


@dataclass(frozen=True, eq=False)
class NestedFit(Record):
    nesting: Nesting
    totals: Totals
    noise: LearnedNoise
    population: NestedPopulation


def nested_names(within: Unit, unit: Unit, others: Mapping[str, Any]) -> tuple[list[Any], int]:
    """The columns of a unit's whole label, and how many are its group's. `others` must all be None."""
    for name, value in others.items():
        if value is not None:
            raise ShrinkageError(f"within and {name} cannot be combined: {EXCLUDED[name]}.")
    groups = unit_columns(within, "within")
    if not (own := [name for name in unit_columns(unit) if name not in groups]):
        raise ShrinkageError(
            f"within needs unit, a column that tells apart the units of one {listing(groups)}. "
            "If each row is a unit, add a column of row numbers."
        )
    return [*groups, *own], len(groups)


def is_automatic(prior: Any, columns: AnyColumns) -> bool:
    """For rates, the classical family's name also asks for normal populations, on the link's scale."""
    classical = "normal"
    if isinstance(columns, CountColumns):
        classical = "beta" if columns.exposure is None else "gamma"
    if prior is not None and not (isinstance(prior, str) and prior in ("auto", "normal", classical)):
        raise ShrinkageError(
            f"With within, the priors are learned, so prior must be 'auto' or 'normal', not {prior!r}."
        )
    return prior in (None, "auto")


def label_parts(labels: pd.Index) -> list[Labels]:
    assert isinstance(labels, pd.MultiIndex)
    pairs = zip(labels.codes, labels.levels, strict=True)
    return [Labels(np.asarray(codes, np.intp), levels) for codes, levels in pairs]


def groups_of(labels: pd.Index, depth: int) -> tuple[Positions, pd.Index]:
    """Each unit's group, and the groups' labels."""
    codes, groups = find_groups(label_parts(labels)[:depth], labels.names[:depth])
    return codes.astype(np.intp), groups


def fit_nested(nesting: Nesting, totals: Totals, controls: Mask | None = None) -> NestedFit:
    columns, groups = nesting.columns, groups_of(totals.labels, nesting.depth)[0]
    seen = totals.sums[1] > 0
    _check_levels(groups[seen], totals.by, nesting.depth)
    if isinstance(columns, CountColumns):
        _check_counts(columns, totals)
    noise = LearnedNoise.learned(columns, totals.sums, nesting.automatic)
    controls = np.zeros(len(groups), np.bool_) if controls is None else controls
    members = NestedUnits(read(columns, totals.sums, noise).likelihoods, groups, controls)
    return NestedFit(nesting, totals, noise, learn_nested(members, nesting.automatic and not noise.skewed))


def _check_levels(groups: Positions, names: Sequence[Any], depth: int) -> None:
    group, unit, count = listing(names[:depth]), listing(names[depth:]), len(np.unique(groups))
    if count < 2:
        raise ShrinkageError(
            f"Fewer than two levels of {group} have data, so none can be compared. Leave out within."
        )
    if len(groups) - count < 2:
        raise ShrinkageError(
            f"Hardly any {group} has more than one {unit} with data, so the spread within a group cannot be "
            "estimated. Leave out within, or exchange it and unit."
        )


def _check_counts(columns: CountColumns, totals: Totals) -> None:
    (k, n, *_), proportions = totals.sums, columns.exposure is None
    if not k.any() or (proportions and (k == n).all()):
        raise ShrinkageError(
            f"Column {columns.successes!r} has no {'failures' if k.any() else 'successes'} in any unit, so "
            "the prior's mean and spread cannot be estimated. Add data."
        )
    if proportions and n.max() <= 1:
        raise ShrinkageError(
            "No unit has more than one trial, so real differences cannot be told from chance. "
            "Name a unit whose rows add up."
        )
