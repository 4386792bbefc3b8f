"""A reference grid: every combination of some values of each column, and its rows averaged."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shrinkage.errors import ShrinkageError, listing, unknown
from shrinkage.formula.effects import fixed_effects
from shrinkage.formula.frame import ModelFrame
from shrinkage.formula.functions import FACTORS, reads
from shrinkage.formula.labels import match
from shrinkage.formula.syntax import Node
from shrinkage.formula.table import Role
from shrinkage.formula.typical import known_levels
from shrinkage.memory import require


class Grid:
    """`values` holds each column's values: the typical ones, unless `at` gives others."""

    def __init__(self, frame: ModelFrame, at: Mapping[str, Any] | None) -> None:
        self._coding, self._typical = frame.coding, frame.typical or known_levels(frame.coding)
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

    def _chosen(self, name: str, given: Any) -> pd.Index:
        given = pd.Index(list(given) if pd.api.types.is_list_like(given) else [given])
        if not len(given):
            raise ShrinkageError(f"at gives {name!r} no value. Give it one or more.")
        if isinstance(levels := self._typical[name], pd.Index):
            places = match(levels, given.unique(), name)
            if (places < 0).any():
                raise unknown(f"level of {name!r} named", given.unique()[places < 0][0], list(levels))
            return levels[pd.unique(places)]
        numbers = pd.to_numeric(given.astype(object), errors="coerce")
        if not np.isfinite(numbers.to_numpy(float)).all():
            raise ShrinkageError(
                f"{name!r} is a covariate, so at must give it numbers, not {listing(given)}."
            )
        return numbers.unique()

    def averaged(self, kept: Sequence[str]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The fixed columns (cells, p) and the offset in each combination of `kept`, in row-major order.

        The other columns are averaged over with equal weights. Each term needs only the combinations of
        the columns that it reads, so the whole grid, which may be vast, is never built.
        """
        coding, width = self._coding, len(self._coding.columns)
        sources: dict[tuple[str, ...], list[int]] = {}
        for effect in fixed_effects(coding):
            sources.setdefault(self._read_by(effect.variables), []).extend(effect.columns)
        sources.setdefault(self._read_by(coding.formula.offsets), []).append(width)
        cells = prod(self._shape(kept))
        require(
            32.0 * (width + 1 + len(self.values)) * (cells + sum(prod(self._shape(n)) for n in sources)),
            "This grid of means",
            "Name fewer factors, or fewer values in at.",
        )
        rows = self._coded(list(sources))
        out, start = np.ones((*self._shape(kept), width + 1)), 0  # the intercept stays one
        for names, columns in sources.items():
            own = rows[start : (start := start + prod(self._shape(names))), columns]
            own = own.reshape(*self._shape(names), -1)
            own = own.mean(tuple(axis for axis, name in enumerate(names) if name not in kept))
            left = [name for name in names if name in kept]
            own = own.transpose(*(left.index(name) for name in kept if name in left), -1)
            out[..., columns] = np.expand_dims(own, [k for k, name in enumerate(kept) if name not in left])
        out = out.reshape(cells, -1)
        return out[:, :-1], out[:, -1]

    def _read_by(self, nodes: "Sequence[Node] | frozenset[Node]") -> tuple[str, ...]:
        read = {name for node in nodes for name, _ in reads(node, Role.EITHER)}
        return tuple(name for name in self.values if name in read)

    def _shape(self, names: Sequence[str]) -> list[int]:
        return [len(self.values[name]) for name in names]

    def _coded(self, grids: list[tuple[str, ...]]) -> NDArray[np.float64]:
        """The fixed columns and then the offset, on the rows of each small grid in turn."""
        places: dict[str, list[NDArray[np.intp]]] = {name: [] for name in self.values}
        for names in grids:
            size = prod(self._shape(names))
            varied = dict(zip(names, np.indices(self._shape(names)).reshape(-1, size), strict=True))
            for name, parts in places.items():
                parts.append(varied.get(name, np.zeros(size, np.intp)))
        data = {name: self.values[name].take(np.concatenate(parts)) for name, parts in places.items()}
        try:
            design, _ = self._coding.apply(data, [])
        except ShrinkageError as error:
            raise ShrinkageError(
                f"The means need other values, which at can give. On their grid, {error}"
            ) from None
        return np.vstack(
            [design.x, np.zeros(design.x.shape[1]) if design.offset is None else design.offset]
        ).T
