"""Grouping factors whose levels are given beforehand, by a relationship among them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Integers
from shrinkage.core.errors import ShrinkageError, listing, unknown
from shrinkage.formula.expressions.data import ModelData
from shrinkage.formula.terms import Formula
from shrinkage.tables.labels import Labels


def check_given_levels(formula: Formula, levels: Mapping[str, pd.Index]) -> None:
    groups = {group.name: group for group in formula.random}
    for name, given in levels.items():
        if not groups:
            raise ShrinkageError(f"A relationship is given for {name!r}, but the formula has no random term.")
        if name not in groups:
            raise unknown("grouping factor", name, list(groups))
        factors = groups[name].factors
        if not groups[name].weights and (len(factors) > 1 or factors[0].kind != "name"):
            raise ShrinkageError(
                f"A relationship is among the labels of a column, and {name!r} is not one. "
                "Make a column with one label for each of its levels, and group by that."
            )
        if isinstance(given, pd.MultiIndex) or given.hasnans:
            raise ShrinkageError(f"The relationship given for {name!r} needs one label for each level.")
        if given.has_duplicates:
            raise ShrinkageError(
                f"The relationship given for {name!r} has {listing(given[given.duplicated()].unique(), 3)} "
                "more than once. Give each level once."
            )


def refuse_unrelated(parts: Sequence[Labels], codes: Integers, name: str, table: ModelData) -> None:
    """`codes` are the places of each part's labels in the relationship."""
    for labels, own in zip(parts, np.atleast_2d(codes), strict=True):
        if (absent := (own < 0) & (labels.codes >= 0)).any():
            found = labels.levels[np.unique(labels.codes[absent])]
            verb = "is" if len(found) == 1 else "are"
            raise ShrinkageError(
                f"{listing(found, 3)}, in {table.name_rows(absent)}, {verb} not in the relationship given "
                f"for {name!r}. Correct the label, add it there, or leave its rows out."
            )
