"""The groups of mm(), in which a row has several members, each with a weight."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.core.errors import ShrinkageError
from shrinkage.formula.expressions.data import ModelData, Role
from shrinkage.formula.expressions.evaluate import Evaluator
from shrinkage.formula.expressions.functions import reads
from shrinkage.formula.syntax import Node
from shrinkage.formula.terms import RandomTerms
from shrinkage.tables.conversion import EXACT_FLOATS
from shrinkage.tables.groups import find_groups, recode
from shrinkage.tables.labels import Labels, factorize, kind_of, recast


def member_labels(terms: RandomTerms, table: ModelData) -> list[Labels]:
    """Each member's labels on the rows kept. An empty place has code -1."""
    return [_without_blanks(table.kept(member.value, Role.LABELS)) for member in terms.factors]


def drop_unweighted(terms: RandomTerms, table: ModelData) -> None:
    """Leave out the rows in which a member is present and its weight is not."""
    for member, weight in zip(terms.factors, terms.weights, strict=False):
        for name, role in reads(weight, Role.NUMBERS):
            table.drop(table.missing(name, role) & _present(member, table), f"missing {name!r}")


def member_shares(terms: RandomTerms, evaluator: Evaluator) -> Floats:
    """(members, rows): each member's weight, and 0 in an empty place."""
    table = evaluator.table
    shares = np.empty((len(terms.factors), len(table)))
    for share, member, weight in zip(shares, terms.factors, terms.weights, strict=True):
        share[:] = value = evaluator.numbers(weight)
        present = _present(member, table)
        if not present.all():
            share[~present[table.rows]] = 0.0
        if not np.isfinite(value).all() and (faulty := ~np.isfinite(share)).any():
            raise ShrinkageError(
                f"The weight {weight.label!r} is infinite or undefined in {table.name_rows(faulty)}. "
                "Change the expression, or leave those rows out."
            )
    return shares


def join_repeats(codes: Integers, shares: Floats) -> None:
    """Give one share to a member that fills several places of a row: even a new one is one effect."""
    for later in range(1, len(codes)):
        for earlier in range(later):
            rows = np.flatnonzero(codes[earlier] == codes[later])
            rows = rows[shares[earlier, rows] != 0]  # an empty place has a code, but no member
            shares[earlier, rows] += shares[later, rows]
            shares[later, rows] = 0


def find_members(members: Sequence[Labels], name: str) -> tuple[Integers, pd.Index]:
    """The members' codes, and the labels that any of them has."""
    levels = _pooled_levels(members, name)
    codes = member_codes(members, levels)
    if codes.min(initial=0) < 0:
        raise ShrinkageError(f"The columns of {name!r} hold labels that do not compare. Give them one type.")
    return codes, levels


def _pooled_levels(members: Sequence[Labels], name: str) -> pd.Index:
    """Sorted, unless all the columns declare one order."""
    first = members[0].levels
    if all(member.levels.equals(first) and not member.all_used for member in members):
        used = Labels(np.concatenate([member.codes for member in members]), first)
        return find_groups([used], [name])[1]
    found = [find_groups([member], [name])[1] for member in members]
    found = [_plain(levels) for levels in found if len(levels)]
    if not found:
        return pd.Index([], name=name)
    pool, *others = sorted(found, key=lambda levels: kind_of(levels) != "text")  # text can hold any label
    for levels in others:
        new = levels[recode(Labels(np.arange(len(levels)), levels), pool, name) < 0]
        if len(new):
            pool = pool.append(recast(new, "text") if kind_of(pool) == "text" else new)
    return factorize(pool.to_series(), name).levels


def member_codes(members: Sequence[Labels], levels: pd.Index) -> Integers:
    """(members, rows): each member's place among the levels, -1 if it has none, and 0 in an empty place."""
    codes = np.empty((len(members), len(members[0].codes)), np.int32)
    for own, member in zip(codes, members, strict=True):
        own[:] = recode(member, levels, levels.name, missing=0)
    return codes


def _present(member: Node, table: ModelData) -> Mask:
    """On every row. Data for new groups need not name them, and then has every place filled."""
    if member.value not in table.columns:
        return np.ones(len(table.columns), np.bool_)
    return np.asarray(_without_blanks(table.whole(member.value, Role.LABELS)).codes >= 0)


def _without_blanks(labels: Labels) -> Labels:
    if labels.levels.dtype.kind in "fiub":
        return labels
    blank = np.array([isinstance(label, str) and not label.strip() for label in labels.levels.tolist()])
    if not blank.any():
        return labels
    places = np.where(blank, -1, np.cumsum(~blank) - 1).astype(np.int32)
    return labels._replace(codes=labels.spread(places, -1), levels=labels.levels[~blank])


def _plain(levels: pd.Index) -> pd.Index:
    """Mixed types become text. Whole floats become integers, since an empty place makes floats of ids."""
    if kind_of(levels) == "mixed":
        return recast(levels, "text").unique()
    if levels.dtype.kind != "f":
        return levels
    values = levels.to_numpy(np.float64)
    whole = (values == np.round(values)) & (np.abs(values) < EXACT_FLOATS)
    return pd.Index(values.astype(np.int64), name=levels.name) if whole.all() else levels
