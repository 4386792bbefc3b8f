"""Which units compete with each other, for ranks within a group."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.estimates.uncertainty import Positions
from shrinkage.tables.groups import find_groups
from shrinkage.tables.labels import factorize

Within: TypeAlias = Hashable | Sequence[Hashable] | pd.Series | Mapping[Any, Any] | None


def group_codes(table: pd.DataFrame, within: Within) -> Positions:
    """Each unit's group, numbered from zero in the order of the groups' labels."""
    if isinstance(within, pd.Series | Mapping):
        columns = [_by_label(table.index, pd.Series(within))]
    else:
        names = within if isinstance(within, list | tuple) and within else [within]
        columns = [_named(table, name) for name in names]
    for column in columns:
        if (missing := column.isna().to_numpy()).any():
            raise ShrinkageError(f"within gives no group for {listing(table.index[missing], 3)}. Add it.")
    parts = [factorize(column, "within") for column in columns]
    return find_groups(parts, [f"within {k}" for k in range(len(parts))])[0].astype(np.intp)


def _named(table: pd.DataFrame, name: Any) -> pd.Series:
    if isinstance(name, Hashable) and name is not None:
        if name in table.index.names:
            return table.index.get_level_values(table.index.names.index(name)).to_series()
        if name in table.columns:
            return table[name]
    parts = [part for part in table.index.names if part is not None]
    such = f" ({listing(parts)})" if parts else ""
    given = repr(name) if isinstance(name, Hashable) else f"a {type(name).__name__}"
    raise ShrinkageError(
        f"within must name a part of the units' labels{such}, not {given}. Add the group's column to the "
        "unit, or give a Series or dict of each unit's group."
    )


def _by_label(labels: pd.Index, groups: pd.Series) -> pd.Series:
    if groups.index.equals(labels):
        return groups
    if not groups.index.is_unique:
        groups = groups[
            ~pd.DataFrame({"unit": list(groups.index), "group": list(groups)}).duplicated().values
        ]
    if len(twice := groups.index[groups.index.duplicated()]):
        raise ShrinkageError(f"within gives several groups for {listing(twice[:1])}. Give each unit one.")
    return groups.reindex(labels.to_flat_index())
