"""Which rows each row is encoded from."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state

from shrinkage.core.arguments import whole_number
from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError, named_rows
from shrinkage.empirical_bayes.drift.clock import Clock
from shrinkage.tables.columns import Columns
from shrinkage.tables.labels import Labels, factorize, kind_of

Fold = tuple[Integers, Integers]  # the rows to learn from, and the rows to encode


def make_folds(
    cv: Any, table: Any, y: Floats, binary: bool, groups: Any, time: Any, random_state: Any
) -> list[Fold]:
    """No row is encoded twice, or from itself. One with no past is not encoded at all."""
    if time is not None and (groups is not None or not isinstance(cv, Integral)):
        raise ShrinkageError("With time, cv must be a number of folds, and groups cannot be given.")
    if not isinstance(cv, Integral | float | str | None):
        return _checked(check_cv(cv).split(table, y, groups), len(y))
    count, rng = whole_number(cv, "cv", 2), check_random_state(random_state)
    if time is not None:
        return list(_forward(_periods(_row_labels(time, "time", len(y))), count))
    if groups is not None:
        fold = _deal_groups(_row_labels(groups, "groups", len(y)), count, rng)
    else:
        order = rng.permutation(len(y))
        if binary:  # so that each fold gets its share of a rare class
            order = order[np.argsort(y[order], kind="stable")]
        fold = np.empty(len(y), np.intp)
        fold[order] = np.arange(len(y)) % count
    folds = [(np.flatnonzero(fold != at), np.flatnonzero(fold == at)) for at in range(fold.max() + 1)]
    return [(train, test) for train, test in folds if len(train)]


def shares_levels(column: Labels, folds: Iterable[Fold]) -> bool:
    """Whether any row's level is among the rows that it is encoded from."""
    return any(np.isin(column.codes[test], column.codes[train]).any() for train, test in folds)


def _row_labels(values: Any, name: str, rows: int) -> Labels:
    if np.shape(values) != (rows,):
        raise ShrinkageError(f"{name} must hold one value for each of the {rows:,} rows.")
    labels = factorize(Columns({name: values})[name], name).trimmed()
    if len(missing := np.flatnonzero(labels.codes < 0)):
        raise ShrinkageError(f"{name} is missing in {named_rows(missing.tolist())}. Give every row a value.")
    if len(labels.levels) < 2:
        raise ShrinkageError(f"Folds by {name} need at least two different values.")
    return labels


def _deal_groups(groups: Labels, count: int, rng: np.random.RandomState) -> Integers:
    """Each row's fold. Groups are dealt out from the largest down, to keep the folds of like size."""
    order = rng.permutation(len(groups.levels))
    order = order[np.argsort(-np.bincount(groups.codes)[order], kind="stable")]
    return (np.argsort(order) % count)[groups.codes]


def _periods(time: Labels) -> Integers:
    """Each row's place among the distinct times."""
    if time.ordered:
        return time.codes
    levels = time.levels
    if kind_of(levels) in ("text", "mixed"):
        levels = pd.Index(Clock.of("time", levels).read(levels))
    return pd.factorize(levels, sort=True)[0][time.codes]


def _forward(periods: Integers, count: int) -> Iterator[Fold]:
    """Cut the rows into `count` + 1 spans of like size, between periods. Each learns from those before it."""
    starts = np.cumsum(np.bincount(periods))[:-1]  # the rows before each period but the first
    if not len(starts):
        return
    wanted = np.arange(1, count + 1) * len(periods) / (count + 1)
    cuts = np.unique([np.abs(starts - rows).argmin() + 1 for rows in wanted])
    span = np.searchsorted(cuts, periods, side="right")
    for at in range(1, len(cuts) + 1):
        yield np.flatnonzero(span < at), np.flatnonzero(span == at)


def _checked(splits: Iterable[Fold], rows: int) -> list[Fold]:
    places, encoded = np.arange(rows), np.zeros(rows, np.intp)
    folds: list[Fold] = []
    for train, test in splits:
        train, test = places[train], places[test]
        if not len(train) or np.isin(test, train).any():
            raise ShrinkageError(
                "Each split of cv needs training rows, and none of them among its test rows."
            )
        encoded[test] += 1
        folds.append((train, test))
    if not folds:
        raise ShrinkageError("cv gave no splits. A generator is spent after one use, so give a list.")
    # Only the rows before the first test row may be passed over, as TimeSeriesSplit does.
    passed_over = np.flatnonzero(encoded == 0)
    if encoded.max() > 1 or (len(passed_over) and passed_over[-1] >= len(passed_over)):
        raise ShrinkageError(
            "cv must test each row once, as KFold, GroupKFold and TimeSeriesSplit do. "
            "For rows that are not in order of time, give time= in its place."
        )
    return folds
