"""Estimates in the cells of a reference grid, and the comparisons among them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError, counted, listing
from shrinkage.core.progress import progress
from shrinkage.display.formatting import label_text
from shrinkage.display.summary import Summarised, Summary
from shrinkage.engine.inference.coefficients import between
from shrinkage.formula import ReferenceGrid, Transformation
from shrinkage.mixed.inference.contrasts import BLOCK_CELLS, t_tests, wald_table
from shrinkage.mixed.inference.multiplicity import ADJUSTMENTS, adjusted, chosen_adjustment
from shrinkage.mixed.inference.small_sample import SmallSample
from shrinkage.mixed.model.parts import ZERO
from shrinkage.mixed.record import FitRecord

Names = str | Sequence[str]

MOST_CONTRASTS = 200_000
MOST_DUNNETT = 1_000  # comparisons in one family
MOST_PRINTED = 1_000
LEAST_SHARE = 1e-5  # of two cells' variances in that of their difference, which then has ten good digits
SCALED = ["estimate", "se", "lower", "upper"]  # the columns that depend on the scale


class GridEstimates(Summarised):
    """What marginal means and slopes share. The cells of `factors` are compared within each cell of `by`."""

    _noun: str
    _counts_zeros = False  # whether any extra zeros are part of the estimates
    table: pd.DataFrame
    notes: list[str]
    title: str
    contrast_caption: str

    def __init__(
        self,
        record: FitRecord,
        factors: Names | None,
        by: Names | None,
        at: Mapping[str, Any] | None,
        level: float,
        adjust: str | None,
        versus: Any,
        method: str | None,
        along: str | None = None,
    ) -> None:
        """With `along`, the estimates are slopes in that covariate."""
        self._record, self._level, self._errors = record, level, SmallSample(record, method)
        self._adjust = chosen_adjustment(adjust, versus is not None)
        self._fixed = slice(len(record.design.x_kept))  # an average's rows go on to other parameters
        self._ratios: Transformation | None = None  # what turns a difference into a ratio
        self._grid = grid = ReferenceGrid(record.structure.frame, at)
        self._factors, self._by = ([grid.find(name) for name in _listed(names)] for names in (factors, by))
        self._kept = kept = [*self._by, *self._factors]
        if (along is None and not self._factors) or len(set(kept)) < len(kept):
            raise ShrinkageError("Name at least one factor, and none twice, counting those in by.")
        present, self._x, self._offset = grid.averaged(kept, None if along is None else grid.covariate(along))
        self._labels = self._cells(kept)[present] if kept else pd.Index([along], name="covariate")
        self._families, self._members = np.divmod(present, prod(len(grid.values[n]) for n in self._factors))
        self._control = None if versus is None else self._find_control(versus)

    @cached_property
    @progress("Comparing")
    def contrasts(self) -> pd.DataFrame:
        if self._pairs > MOST_CONTRASTS:
            raise ShrinkageError(
                f"These {self._noun}s make {self._pairs:,} pairs, and the limit is {MOST_CONTRASTS:,}. "
                "Choose some levels with at, or compare within the levels of another factor with by."
            )
        if not self._factors:
            raise ShrinkageError("There is one slope, so there is nothing to compare. Name a factor in by.")
        if not self._pairs:
            raise ShrinkageError(
                f"{listing(self._factors)} has one value here, so there is nothing to compare. "
                "Give it several with at."
            )
        _, starts, sizes = np.unique(self._families, return_index=True, return_counts=True)
        pairs = [start + self._pairs_within(start, size) for start, size in zip(starts, sizes, strict=True)]
        table = pd.concat([self._family(first, second) for first, second in pairs if len(first)])
        if self._ratios:
            table[SCALED] = np.column_stack(self._ratios.undo(*table[SCALED].to_numpy().T))
            table["statistic"] = np.copysign(table["statistic"], table["estimate"] - 1)  # as after -log(y)
        return table.set_axis(self._pair_labels(*np.concatenate(pairs, axis=1)))

    def summary(self) -> Summary:
        tables, notes = {f"{self._noun.capitalize()}s": self.table}, self.notes
        if 0 < self._pairs <= MOST_PRINTED:
            tables[self.contrast_caption] = self.contrasts
            notes = self.contrast_notes
        elif self._pairs:
            notes = [*notes, f"The {self._pairs:,} pairs are in .contrasts."]
        return Summary(self.title, [], tables, notes)

    @property
    def contrast_notes(self) -> list[str]:
        if np.bincount(self._families).max() <= 2:  # a lone comparison has nothing to be adjusted for
            return self.notes if self._pairs == 1 else [*self.notes, f"{ADJUSTMENTS['none']}."]
        within = f", within each level of {listing(self._by)}" if self._by and self._adjust != "none" else ""
        return [*self.notes, f"{ADJUSTMENTS[self._adjust]}{within}."]

    @property
    def _pairs(self) -> int:
        sizes = np.bincount(self._families)
        if self._control is not None:
            return int((sizes[self._families[self._members == self._control]] - 1).sum())
        return int(sizes @ (sizes - 1)) // 2

    def _pairs_within(self, start: int, size: int) -> Integers:
        """The two sides of each comparison in one family, (2, pairs)."""
        if self._control is None:
            return np.array(np.triu_indices(size, 1))
        control = self._members[start : start + size] == self._control
        return np.array(np.nonzero(np.outer(~control, control)))

    def _find_control(self, versus: Any) -> int:
        levels = (
            [versus.get(name) for name in self._factors] if isinstance(versus, Mapping) else _listed(versus)
        )
        if not self._factors:
            raise ShrinkageError("versus names a level, so name its factor in by.")
        if len(levels) != len(self._factors):
            raise ShrinkageError(f"versus must give one level for each of {listing(self._factors)}.")
        control = 0
        for name, level in zip(self._factors, levels, strict=True):
            control = control * len(self._grid.values[name]) + self._grid.place(name, level)
        if control not in self._members:
            raise ShrinkageError(f"The levels in versus, {listing(levels)}, never occur together.")
        return control

    def _cells(self, names: list[str]) -> pd.Index:
        cells = pd.MultiIndex.from_product([self._grid.values[name] for name in names], names=names)
        return cells if len(names) > 1 else cells.get_level_values(0)

    def _tests(self, x: Floats, offset: Floats) -> pd.DataFrame:
        return t_tests(self._record, x, pd.RangeIndex(len(x)), self._level, offset, errors=self._errors)

    def _covariance(self, x: Floats) -> Floats:
        whitened = x @ self._errors.root.T
        return whitened @ whitened.T

    def _widening(self, first: Integers, second: Integers) -> Floats:
        if self._control is not None:
            return self._errors.widening(self._differences(first, second)[:, self._fixed])
        cells = np.arange(first.min(), second.max() + 1)
        x = self._differences(cells, np.full(len(cells), cells[0]))[:, self._fixed]
        return self._errors.widening_of_pairs(x, first - cells[0], second - cells[0])

    def _estimable_tests(self, x: Floats, offset: Floats) -> pd.DataFrame:
        table, design = self._tests(x, offset), self._record.design
        table.loc[~design.estimable(x.T[self._fixed])] = np.nan
        return table

    def _differences(self, first: Integers, second: Integers) -> Floats:
        """What is equal by construction cancels exactly, so that no rounding is tested."""
        differences = self._x[first] - self._x[second]
        return np.where(np.abs(differences) < 1e-14 * np.abs(self._x[first]), 0, differences)

    def _each_pair(self, first: Integers, second: Integers) -> pd.DataFrame:
        offset, blocks = self._offset, 1 + len(first) * self._x.shape[1] // BLOCK_CELLS
        pieces = zip(np.array_split(first, blocks), np.array_split(second, blocks), strict=True)
        return pd.concat(
            [self._estimable_tests(self._differences(i, j), offset[i] - offset[j]) for i, j in pieces],
            ignore_index=True,
        )

    def _all_pairs(self, first: Integers, second: Integers) -> pd.DataFrame:
        """From the covariance of the cells, each less the most precise, except where that loses digits."""
        cells = np.arange(first.min(), second.max() + 1)
        i, j = first - cells[0], second - cells[0]
        errors = self._estimable_tests(self._x[cells], self._offset[cells])["se"].fillna(np.inf)
        base = np.full(len(cells), cells[errors.argmin()])
        x, alone = self._differences(cells, base), self._each_pair(cells, base)
        estimate = alone["estimate"].where(alone["se"].notna()).to_numpy()
        covariance = self._covariance(x)
        variance = between(covariance, i, j)
        df = self._errors.degrees_of_freedom_of_pairs(x[:, self._fixed], i, j)
        table = wald_table(
            estimate[i] - estimate[j],
            np.sqrt(np.abs(variance)),
            df,
            pd.RangeIndex(len(i)),
            self._level,
            self._widening(first, second),
        )
        sound = table["estimate"].notna() & (variance > LEAST_SHARE * (covariance[i, i] + covariance[j, j]))
        if len(rest := np.flatnonzero(~sound)):
            table.iloc[rest] = self._each_pair(first[rest], second[rest]).to_numpy()
        return table

    def _family(self, first: Integers, second: Integers) -> pd.DataFrame:
        """The contrasts within one level of `by`, on the link scale."""
        if self._adjust == "dunnett" and len(first) > MOST_DUNNETT:
            raise ShrinkageError(
                f"There are {len(first):,} comparisons with the control, and the limit for Dunnett's method "
                f"is {MOST_DUNNETT:,}. Use adjust='holm' or 'fdr'."
            )
        many = len(first) * self._x.shape[1] > BLOCK_CELLS and self._control is None
        table = self._all_pairs(first, second) if many else self._each_pair(first, second)
        if (tested := table["p_value"].notna().to_numpy()).any():
            estimate, se, df, statistic, p = table[tested].to_numpy().T[:5]
            covariance = None
            if self._adjust == "dunnett":
                covariance = self._covariance(self._differences(first[tested], second[tested]))
            widening = self._widening(first[tested], second[tested])
            p, reach = adjusted(self._adjust, statistic / widening, df, p, tail_area(self._level), covariance)
            limits = estimate - reach * widening * se, estimate + reach * widening * se
            table.loc[tested, ["p_value", "lower", "upper"]] = np.column_stack([p, *limits])
        return table

    def _pair_labels(self, first: Integers, second: Integers) -> pd.MultiIndex:
        labels = self._cells(self._factors)
        if len(self._factors) > 1:
            labels = pd.Index([label_text(label) for label in labels])
        within = self._cells(self._by)[self._families[first]] if self._by else None
        arrays = [] if within is None else [within.get_level_values(k) for k in range(within.nlevels)]
        arrays += [labels[self._members[side]] for side in (first, second)]
        return pd.MultiIndex.from_arrays(arrays, names=[*self._by, "first", "second"])

    def _notes(self, scale: list[str]) -> list[str]:
        """`scale` holds any sentence on what the estimates measure."""
        kept = self._kept
        others = {name: values for name, values in self._grid.values.items() if name not in kept}
        notes = self._errors.notes
        if averaged := [name for name, values in others.items() if len(values) > 1]:
            notes.append(f"Averaged with equal weights over the levels of {listing(averaged, 10)}.")
        notes += [
            f"{nest.inner!r} is nested in {listing(nest.outer)}, so only the combinations that occur count."
            for nest in self._grid.nests(kept)
        ]
        if held := [f"{name} = {_shown(values[0])}" for name, values in others.items() if len(values) == 1]:
            notes.append(f"Held at {', '.join(held)}.")
        notes += scale
        if ZERO in self._record.outcome.parts and not self._counts_zeros:
            notes.append(
                "They leave out the extra zeros, which predictions and means with average=True include."
            )
        if len(missing := self.table.index[self.table["estimate"].isna()]):
            notes.append(
                f"{counted(len(missing), self._noun)} cannot be estimated, for want of data on some "
                f"combination of levels: {listing(map(label_text, missing))}."
            )
        return notes


def _listed(names: Names | None) -> list[Any]:
    return [] if names is None else list(names) if pd.api.types.is_list_like(names) else [names]


def _shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else label_text(value)
