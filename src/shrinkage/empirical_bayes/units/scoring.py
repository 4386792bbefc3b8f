"""Another table -> its units, read as those of a fit were, with what the fit already holds of them."""

from typing import Any

import numpy as np

from shrinkage.core.arguments import true_or_false
from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError, counted, listing
from shrinkage.empirical_bayes.units.grouping import Matcher, Units, are_row_numbers
from shrinkage.empirical_bayes.units.totals import Running, Summed, Sums, Totals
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
    codes = _places(fitted, units)
    known = codes >= 0
    own, earlier = (
        tuple(each[..., at] for each in part) for part, at in ((sums, known), (fitted.sums, codes[known]))
    )
    if not adds_history(history, columns.running(own), columns.running(earlier), len(fitted.labels)):
        return sums, []
    spread = tuple(np.where(known, each[..., codes], 0) for each in fitted.sums)
    return columns.merged([spread, sums]), history_note(int(known.sum()))


def adds_history(history: bool | None, own: Running, earlier: Running, fitted: int) -> bool:
    """By default yes, unless the table seems to hold the history already, which would count twice."""
    known = own.rising.shape[1]
    if history is not None:
        return true_or_false(history, "history") and known > 0
    same = np.isclose(np.vstack(own), np.vstack(earlier), rtol=1e-9, atol=0).all(0)
    if not known or (known == fitted > 1 and same.all()):
        return False
    grown = (own.rising[0] > earlier.rising[0]) & (own.rising >= earlier.rising).all(0)
    if known >= TELLING and (same | grown).all():
        raise ShrinkageError(
            f"All {known:,} known units have at least the totals that they had in the fit, so these rows may "
            "already include the earlier ones. Give history=False if they do, or history=True to add them."
        )
    return True


def history_note(known: int) -> list[str]:
    return [f"Added the fit's rows of {counted(known, 'known unit')}. history=False leaves them out."]


def _places(fitted: Totals, units: Units) -> Integers:
    """Each unit's place in the fit, or -1. Row numbers name nothing."""
    labels = units.labels
    nameless = are_row_numbers(fitted.labels) or not (fitted.labels.is_unique and labels.is_unique)
    if (not fitted.by and nameless) or labels.nlevels != fitted.labels.nlevels:
        return np.full(len(labels), -1)
    if not fitted.by:
        return fitted.labels.get_indexer(labels)
    parts = [factorize(labels.get_level_values(k).to_series(), name) for k, name in enumerate(fitted.by)]
    return match_groups(parts, fitted.labels)
