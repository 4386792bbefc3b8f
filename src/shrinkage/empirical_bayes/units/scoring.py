"""Another table -> its units, read as those of a fit were, with what the fit already holds of them."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arguments import true_or_false
from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError, counted, listing
from shrinkage.empirical_bayes.units.grouping import Matcher, Units, are_row_numbers
from shrinkage.empirical_bayes.units.totals import Summed, Sums, Totals
from shrinkage.tables.groups import match_groups
from shrinkage.tables.labels import factorize
from shrinkage.tables.partitions import in_memory

TELLING = 5  # known units, from which it is no accident that all have at least their earlier totals
NOT_FITTED = "This result is of score, which fits nothing. Call update on the fitted result."


def units_like(data: Any, fitted: Matcher, columns: Summed) -> tuple[Units, Matcher, Floats | None]:
    """The units, their matcher, and their covariates in the fit's coding if it has any."""
    covariates = () if fitted.coded is None else fitted.coded[0].formula.columns
    data = in_memory(data, [*fitted.names, *columns.numbers, *columns.optional, *covariates], "score")
    by_row = fitted.covariates(data)
    missing = {"a missing covariate": np.isnan(by_row.sum(0))}
    units = Units(data, list(fitted.names) or None, columns.numbers, drop=missing, screen=columns.screen)
    x = None
    if fitted.coded is not None:
        by_row = by_row[:, units.table.rows]
        x = units.by_unit(by_row)
        if (varies := ~np.isclose(x[:, units.codes], by_row, rtol=1e-9, atol=1e-12).all(0)).any():
            label = listing(units.labels[units.codes[varies][:1]])
            raise ShrinkageError(f"The covariates vary within {label}. Give each unit one value.")
    matcher = Matcher(units.labels, units.names, fitted.coded, units.matcher.seen)
    return units, matcher, x


def with_history(
    fitted: Totals, units: Units, columns: Summed, history: bool | None
) -> tuple[Sums, list[str]]:
    """The sums of the units to be scored, with the fit's own rows as `history` asks, and a note of that."""
    sums = columns.sums(units)
    codes = places(fitted, units.labels)
    adds, notes = adds_history(history, columns, sums, fitted.sums, codes)
    if not adds:
        return sums, notes
    earlier = tuple(np.where(codes >= 0, each[..., codes], 0) for each in fitted.sums)
    return columns.merged([earlier, sums]), notes


def adds_history(
    history: bool | None, columns: Summed, sums: Sums, fitted: Sums, codes: Integers, noun: str = "unit"
) -> tuple[bool, list[str]]:
    """By default yes, unless the `sums` seem to hold the `fitted` ones at `codes` already. Also a note."""
    known = np.flatnonzero(codes >= 0)
    if (history is not None and not true_or_false(history, "history")) or not len(known):
        return False, []
    units = counted(len(known), f"known {noun}")
    if history is None:
        own = columns.running(tuple(each[..., known] for each in sums))
        earlier = columns.running(tuple(each[..., codes[known]] for each in fitted))
        same = np.isclose(np.vstack(own), np.vstack(earlier), rtol=1e-9, atol=0).all(0)
        grown = (own.rising[0] > earlier.rising[0]) & (own.rising >= earlier.rising).all(0)
        if same.all():
            return False, [f"Took the rows of {units} to be those of the fit. history=True adds them to it."]
        if len(known) >= TELLING and (same | grown).all():
            raise ShrinkageError(
                f"All {units} have at least the totals that they had in the fit, so these rows may already "
                "include the earlier ones. Give history=False if they do, or history=True to add them."
            )
    return True, [f"Added the fit's rows of {units}. history=False leaves them out."]


def places(fitted: Totals, labels: pd.Index) -> Integers:
    """Each unit's place in the fit, or -1. Row numbers name nothing."""
    nameless = are_row_numbers(fitted.labels) or not (fitted.labels.is_unique and labels.is_unique)
    if (not fitted.by and nameless) or labels.nlevels != fitted.labels.nlevels:
        return np.full(len(labels), -1)
    if not fitted.by:
        return fitted.labels.get_indexer(labels)
    parts = [factorize(labels.get_level_values(k).to_series(), name) for k, name in enumerate(fitted.by)]
    return match_groups(parts, fitted.labels)
