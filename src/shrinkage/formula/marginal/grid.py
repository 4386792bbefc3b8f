"""A reference grid: every combination of some values of each column, and its rows averaged."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError, listing, unknown
from shrinkage.core.memory import require
from shrinkage.core.sparse import dense
from shrinkage.formula.expressions.data import Role
from shrinkage.formula.expressions.functions import FACTORS, reads
from shrinkage.formula.frame import ModelFrame
from shrinkage.formula.marginal.effects import fixed_effects
from shrinkage.formula.marginal.nests import Nest, linked_cells
from shrinkage.formula.marginal.slopes import column_slopes
from shrinkage.formula.marginal.typical import known_levels
from shrinkage.formula.syntax import Node
from shrinkage.tables.column_types import parsed_numbers
from shrinkage.tables.labels import match


class ReferenceGrid:
    """`values` holds each column's values: the typical ones, unless `at` gives others."""

    def __init__(self, frame: ModelFrame, at: Mapping[str, Any] | None) -> None:
        self._coding, self._typical = frame.coding, frame.typical or known_levels(frame.coding)
        self._nests = frame.nests
        self.values = {name: pd.Index(values) for name, values in self._typical.items()}
        if not isinstance(at, Mapping | None):
            raise ShrinkageError(f"at must be a dict such as {{'x': [0, 1]}}, not {at!r}.")
        for name, given in (at or {}).items():
            column = self.find(name)
            self.values[column] = self._chosen(column, given)
        if absent := [name for name, values in self.values.items() if not len(values)]:
            raise ShrinkageError(
                f"This fit keeps no rows, so it has no mean of {listing(absent)}. Give each a value in at."
            )

    def find(self, name: str) -> str:
        """The column that a name means: x and factor(x) are the same."""
        if isinstance(name, str) and name in self.values:
            return name
        for variable in self._coding.formula.fixed.variables:
            if variable.label == name and variable.is_call(*FACTORS) and variable.args[0].kind == "name":
                return str(variable.args[0].value)
        if any(name in (grouping.name, *grouping.factors) for grouping in self._coding.groupings):
            raise ShrinkageError(
                f"{name!r} is a grouping factor, not a fixed term. For its levels, use ranef."
            )
        if not self.values:
            raise ShrinkageError(f"The formula has no fixed term. Add {name!r} to it, to have its means.")
        raise unknown("fixed factor or covariate", name, list(self.values))

    def covariate(self, name: str) -> str:
        """The column that a name means, which must hold numbers."""
        if isinstance(self._typical[column := self.find(name)], pd.Index):
            raise ShrinkageError(f"{column!r} is a factor, so it has no slope. Compare its marginal means.")
        return column

    def place(self, name: str, value: Any) -> int:
        """Where one of a column's values lies among them."""
        if not pd.api.types.is_scalar(value):
            raise ShrinkageError(f"Name one level of {name!r}, not {value!r}.")
        if (place := int(match(self.values[name], pd.Index([value]), name)[0])) < 0:
            raise unknown(f"level of {name!r}, among those compared, named", value, list(self.values[name]))
        return place

    def _chosen(self, name: str, given: Any) -> pd.Index:
        given = pd.Index(list(given) if pd.api.types.is_list_like(given) else [given])
        if not len(given):
            raise ShrinkageError(f"at gives {name!r} no value. Give it one or more.")
        if isinstance(levels := self._typical[name], pd.Index):
            places = match(levels, given.unique(), name)
            if (places < 0).any():
                raise unknown(f"level of {name!r} named", given.unique()[places < 0][0], list(levels))
            return levels[pd.unique(places)]
        numbers = parsed_numbers(given)
        if not np.isfinite(numbers.to_numpy(float)).all():
            raise ShrinkageError(
                f"{name!r} is a covariate, so at must give it numbers, not {listing(given)}."
            )
        return numbers.unique()

    def nests(self, kept: Sequence[str]) -> list[Nest]:
        """The nests that means of `kept` follow.

        A reused label names no level without its outer factors, and an indicator held between its two
        values has no inner levels.
        """
        usable: list[Nest] = []
        for nest in self._nests:
            unnamed = nest.reused and nest.inner in kept and not set(nest.outer) <= set(kept)
            if not unnamed and all((self._positions(name) >= 0).all() for name in nest.cells):
                usable.append(nest)
        return usable

    def _positions(self, name: str) -> Integers:
        return pd.Index(self._typical[name]).get_indexer(self.values[name])

    def averaged(self, kept: Sequence[str], along: str | None = None) -> tuple[Integers, Floats, Floats]:
        """The combinations of `kept` that exist, numbered row-major; their fixed columns; their offsets.

        The other columns are averaged over with equal weights. Each term needs only the combinations of
        the columns that it reads, so the whole grid, which may be vast, is never built. Nested factors
        make one axis, of the combinations that occur. With `along`, all are slopes in that covariate.
        """
        coding, width, nests = self._coding, len(self._coding.columns), self.nests(kept)
        chosen = {name: self._positions(name) for nest in nests for name in nest.cells}
        linked, weights = linked_cells(nests, chosen, kept)
        if not len(weights):
            raise ShrinkageError(f"The levels in at of the nested {listing(chosen)} never occur together.")
        sources: dict[tuple[str, ...], list[int]] = {}
        read = [(effect.variables, list(effect.columns)) for effect in fixed_effects(coding)]
        for nodes, columns in [*read, (frozenset(coding.formula.offsets), [width])]:
            free = tuple(name for name in self._read_by(nodes) if name not in linked)
            sources.setdefault(free, []).extend(columns)
        sizes = [len(weights) * prod(self._shape(names)) for names in sources]
        require(
            32.0 * (width + 1 + len(self.values)) * (prod(self._shape(kept)) + sum(sizes)),
            "This grid of means",
            "Name fewer factors, or fewer values in at.",
        )

        kept_linked = [name for name in kept if name in linked]
        cell = np.zeros(len(weights), np.intp)
        for name in kept_linked:
            cell = cell * len(self.values[name]) + linked[name].to_numpy()
        totals = np.bincount(cell, weights, prod(self._shape(kept_linked)))

        def spread(own: Floats, names: Sequence[str]) -> Floats:
            """From (linked cells, the levels of `names`, columns) to the axes of `kept`."""
            own = own.mean(tuple(1 + axis for axis, name in enumerate(names) if name not in kept))
            means = np.zeros((len(totals), *own.shape[1:]))
            np.add.at(means, cell, (own.T * weights / totals[cell]).T)
            left = [*kept_linked, *(name for name in names if name in kept)]
            means = means.reshape(*self._shape(left), -1)
            means = means.transpose(*(left.index(name) for name in kept if name in left), -1)
            return np.expand_dims(means, [k for k, name in enumerate(kept) if name not in left])

        out = np.full(
            (*self._shape(kept), width + 1), 1.0 if along is None else 0.0
        )  # as the intercept stays
        blocks = np.split(self._coded(list(sources), linked, len(weights), along), np.cumsum(sizes)[:-1])
        for (names, columns), rows in zip(sources.items(), blocks, strict=True):
            out[..., columns] = spread(rows[:, columns].reshape(len(weights), *self._shape(names), -1), names)
        occurs = spread(np.ones((len(weights), 1)), [])[..., 0]
        present = np.flatnonzero(np.broadcast_to(occurs, out.shape[:-1]))
        out = out.reshape(-1, width + 1)[present]
        return present, out[:, :-1], out[:, -1]

    def _read_by(self, nodes: frozenset[Node]) -> tuple[str, ...]:
        read = {name for node in nodes for name, _ in reads(node, Role.EITHER)}
        return tuple(name for name in self.values if name in read)

    def _shape(self, names: Sequence[str]) -> list[int]:
        return [len(self.values[name]) for name in names]

    def _coded(
        self, grids: list[tuple[str, ...]], linked: pd.DataFrame, count: int, along: str | None
    ) -> Floats:
        """The fixed columns and then the offset, on each small grid in turn, for `count` linked cells."""
        places: dict[str, list[Integers]] = {name: [] for name in self.values}
        for names in grids:
            size = count * prod(self._shape(names))
            cell, *others = np.indices([count, *self._shape(names)]).reshape(-1, size)
            varied = dict(zip(names, others, strict=True))
            varied |= {name: linked[name].to_numpy()[cell] for name in self.values if name in linked}
            for name, parts in places.items():
                parts.append(varied.get(name, np.zeros(size, np.intp)))
        data = {name: self.values[name].take(np.concatenate(parts)) for name, parts in places.items()}
        if along is None:
            return self._columns(data)
        return column_slopes(
            lambda moved: self._columns(data | {along: moved}), data[along].to_numpy(float), along
        )

    def _columns(self, data: dict[str, Any]) -> Floats:
        try:
            design, _ = self._coding.apply(data, [])
        except ShrinkageError as error:
            raise ShrinkageError(
                f"The means need other values, which at can give. On their grid, {error}"
            ) from None
        offset = np.zeros(design.x.shape[1]) if design.offset is None else design.offset
        return np.vstack([dense(design.x), offset]).T
