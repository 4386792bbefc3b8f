"""Residuals with several variances, or with correlations: which rows are tied together, and how.

The rows are put in order as cells, among which a field also has its missing plots. Every structure here has
a density that is a product of small normal ones, over cliques of cells, divided by those of their overlaps
(Lauritzen, 1996, section 5.3). So its precision is a signed sum of small inverses, and is banded.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers

LARGEST_START = 0.9  # of a correlation
MANY_SKIPS = 0.2  # as a share of the pairs of neighbours
LEAST_RATIO = 1e-7  # of two variances. Beside random terms, one this small costs seven digits.


class Correlation(NamedTuple):
    """One parameter. The reported value is its `power`."""

    visits: tuple[int, ...] = ()  # the two that it joins, if it is one of many
    floor: float = -1.0
    power: float = 1.0


class Cliques(NamedTuple):
    """Sets of cells of one size. Two cells' correlation is a product of parameters, each to a power."""

    cells: Integers  # (count, size), ascending
    sign: float
    kinds: Integers  # each one's matrix
    which: Integers  # (kinds, size, size, factors)
    powers: Floats

    @property
    def pairs(self) -> tuple[Integers, ...]:
        return np.tril_indices(self.cells.shape[1])


@dataclass(frozen=True, eq=False)
class ResidualStructure:
    """Its parameters are each other group's variance over the `reference`'s, and then the correlations."""

    cells: Integers  # each row's
    groups: Integers  # each cell's, from zero
    cliques: Sequence[Cliques]
    correlations: Sequence[Correlation]
    group_names: Sequence[str] = ("",)
    correlation_names: Sequence[str] = ("rho",)
    reference: int = 0
    spreads: Floats | None = None  # of each group's response, over the reference's

    @property
    def size(self) -> int:
        return len(self.groups)

    @property
    def ratios(self) -> int:
        return len(self.group_names) - 1

    @property
    def least_ratios(self) -> Floats:
        """Each is as good as zero, in its own group's units."""
        if self.spreads is None:
            return np.full(self.ratios, LEAST_RATIO)
        return LEAST_RATIO * np.delete(self.spreads, self.reference)

    @cached_property
    def entries(self) -> tuple[Integers, Integers]:
        """The two cells of each entry in the precision's lower triangle, a clique at a time."""
        sides = ([own.cells[:, own.pairs[side]].ravel() for own in self.cliques] for side in (0, 1))
        first, second = (np.concatenate(side, dtype=np.int32) for side in sides)
        return first, second

    @cached_property
    def missing(self) -> Integers:
        """The cells with no row."""
        return np.flatnonzero(np.bincount(self.cells, minlength=self.size) == 0)

    @property
    def _steps_apart(self) -> Floats:
        """The distances from each clique's first cell to its others."""
        steps = np.concatenate([own.powers[own.kinds, 0].ravel() for own in self.cliques if own.sign > 0])
        return steps[steps > 0]

    @property
    def skips_steps(self) -> bool:
        """Whether many neighbours are an even number of steps apart, which hides a correlation's sign."""
        if all(own.floor == 0 for own in self.correlations):
            return False
        return bool(np.mean(self._steps_apart % 2 == 0) > MANY_SKIPS)

    def with_variances(self, groups: Integers, names: Sequence[str], reference: int) -> "ResidualStructure":
        """With a variance for each group of rows. A missing plot joins the first: it changes nothing."""
        own = np.zeros(self.size, np.intp)
        own[self.cells] = groups
        return replace(self, groups=own, group_names=names, reference=reference)

    def ordinary(self) -> Floats:
        """Parameters far from their bounds, at which typical neighbours have a correlation of a half."""
        steps = self._steps_apart
        rho = 0.5 ** (1 / np.median(steps)) if len(steps) else 0.5
        return np.append(self.least_ratios / LEAST_RATIO, np.full(len(self.correlations), rho))

    def guess(self, residuals: Floats) -> tuple[float, Floats]:
        """The reference group's share of the mean square, and the parameters, by one response's moments."""
        groups, squares = self.groups[self.cells], residuals**2 + 1e-280
        # Each group borrows a row from the rest, so that none starts at zero.
        borrowed = 1 if self.spreads is None else self.spreads
        variances = (np.bincount(groups, squares) / squares.mean() + borrowed) / (np.bincount(groups) + 1)
        scaled, seen = np.zeros((2, self.size))
        scaled[self.cells], seen[self.cells] = residuals / np.sqrt(variances[groups] * squares.mean()), 1
        correlations = self._moments(scaled, seen) if self.correlations else np.empty(0)
        share = float(variances[self.reference])
        return share, np.append(np.delete(variances, self.reference) / share, correlations)

    def _moments(self, scaled: Floats, seen: Floats) -> Floats:
        """Each correlation from the closer half of the pairs that depend on it alone."""
        parts = []
        for own in (own for own in self.cliques if own.sign > 0):
            i, j = np.tril_indices(own.cells.shape[1], -1)
            powers, which = own.powers[:, i, j], own.which[:, i, j]
            alone = np.count_nonzero(powers, axis=2) == 1
            a, b = own.cells[:, i], own.cells[:, j]
            kept = alone[own.kinds] & (seen[a] * seen[b] > 0)
            parameter = (which * (powers > 0)).sum(2)[own.kinds]
            parts.append((parameter[kept], powers.sum(2)[own.kinds][kept], scaled[a[kept]], scaled[b[kept]]))
        which, powers, one, other = (np.concatenate(side) for side in zip(*parts, strict=True))
        close, count = powers <= (np.median(powers) if len(powers) else 1), len(self.correlations)
        sums = [
            np.bincount(which[close], values[close], count)
            for values in (np.ones(len(which)), powers, one * other, (one**2 + other**2) / 2)
        ]
        lag = np.maximum(sums[1] / np.maximum(sums[0], 1), 1)
        floors = np.array([own.floor for own in self.correlations])
        least = np.where((lag > 1) | (floors == 0), 0.05, LARGEST_START * floors)
        found = np.clip(sums[2] / (sums[3] + 1), least, LARGEST_START) ** (1 / lag)
        # Pairs that are each estimated from different subjects need not fit together.
        while not all((np.linalg.eigvalsh(matrices(own, found))[:, 0] > 1e-9).all() for own in self.cliques):
            found *= 0.8
        return found


def matrices(cliques: Cliques, correlations: Floats) -> Floats:
    """The correlation matrix of each kind of clique."""
    return (np.append(correlations, 1)[cliques.which] ** cliques.powers).prod(3)


def independent(rows: int) -> ResidualStructure:
    cells = np.arange(rows, dtype=np.int32)
    return ResidualStructure(
        cells, np.zeros(rows, np.intp), [_steps(cells[:, None], 1, np.zeros((1, rows)))], []
    )


def chains(subjects: Integers, times: Floats, continuous: bool) -> ResidualStructure:
    """Correlation rho^distance within each subject. In continuous time rho is that of the closest two."""
    order, cells = _ordered(subjects, times)
    times, follows = times[order], np.append(False, np.diff(subjects[order]) == 0)
    later, inner = np.flatnonzero(follows), follows & np.append(follows[1:], False)
    unit = float((times[later] - times[later - 1]).min()) if continuous and len(later) else 1.0
    times, alone = (times - times.min())[None] / unit, ~follows & ~np.append(follows[1:], False)
    cliques = [
        _steps(np.column_stack([later - 1, later]), 1, times),
        _steps(np.flatnonzero(inner)[:, None], -1, times),
        _steps(np.flatnonzero(alone)[:, None], 1, times),
    ]
    rho = Correlation(floor=0.0, power=1 / unit) if continuous else Correlation()
    return ResidualStructure(cells, np.zeros(len(cells), np.intp), _filled(cliques), [rho])


def fields(sites: Integers, places: Floats) -> ResidualStructure:
    """The product of two chains, on each site's grid of the rows and columns (2, plots) that it uses."""
    cells, start, coordinates = np.empty(len(sites), np.int32), 0, []
    found: dict[tuple[tuple[int, float], ...], list[Integers]] = {}
    for plots in np.split(np.argsort(sites, kind="stable"), np.cumsum(np.bincount(sites))[:-1]):
        lines, codes = zip(*(np.unique(side[plots], return_inverse=True) for side in places), strict=True)
        # Along the shorter side first, which keeps the band narrow.
        axes = slice(None) if len(lines[0]) >= len(lines[1]) else slice(None, None, -1)
        shape = [len(side) for side in lines[axes]]
        grid = start + np.arange(shape[0] * shape[1]).reshape(shape)
        cells[plots], start = grid[codes[axes]], start + grid.size
        coordinates.append(
            np.array([side.ravel() for side in np.meshgrid(*lines[axes], indexing="ij")][axes])
        )
        for (down, one), (across, other) in product(_links(shape[0]), _links(shape[1])):
            sets = grid[down[:, None, :, None], across[None, :, None, :]]
            key = (down.shape[1], one), (across.shape[1], other)
            found.setdefault(key, []).append(sets.reshape(-1, down.shape[1] * across.shape[1]))
    where = np.concatenate(coordinates, axis=1)
    cliques = [_steps(np.concatenate(sets), key[0][1] * key[1][1], where) for key, sets in found.items()]
    return ResidualStructure(cells, np.zeros(start, np.intp), _filled(cliques), [Correlation()] * 2)


def subjects_apart(subjects: Integers, visits: Integers | None) -> ResidualStructure:
    """A correlation for every two visits within a subject, or with no `visits` one for every two rows."""
    order, cells = _ordered(subjects, np.zeros(len(subjects)) if visits is None else visits)
    sizes = np.bincount(subjects)
    starts, cliques = np.cumsum(sizes) - sizes, []
    for size in np.unique(sizes[sizes > 0]).tolist():
        own = (starts[sizes == size, None] + np.arange(size)).astype(np.int32)
        kinds: Integers = np.zeros(len(own), np.intp)
        which = np.zeros((1, size, size), np.intp)
        if visits is not None:
            seen = visits[order[own]].astype(np.intp)
            kinds, examples = _distinct(seen)
            later = np.maximum(seen[examples, None], seen[examples, :, None])
            earlier = np.minimum(seen[examples, None], seen[examples, :, None])
            which = np.where(later > earlier, later * (later - 1) // 2 + earlier, 0)
        powers = np.broadcast_to(1 - np.eye(size), which.shape)
        cliques.append(Cliques(own, 1.0, kinds, which[..., None], powers[..., None]))
    if visits is None:
        correlations = [Correlation(floor=-1 / max(int(sizes.max()) - 1, 1))]
    else:
        correlations = [Correlation((i, j)) for j in range(int(visits.max()) + 1) for i in range(j)]
    return ResidualStructure(cells, np.zeros(len(cells), np.intp), cliques, correlations)


def _ordered(subjects: Integers, times: Floats | Integers) -> tuple[Integers, Integers]:
    """The row in each cell, and the cell of each row."""
    order = np.lexsort((times, subjects))
    cells = np.empty(len(order), np.int32)
    cells[order] = np.arange(len(order))
    return order, cells


def _links(length: int) -> Iterator[tuple[Integers, float]]:
    """A chain's cliques, with their signs: neighbours, less the places that two of those share."""
    places = np.arange(length)
    if length > 1:
        yield np.column_stack([places[:-1], places[1:]]), 1.0
        yield places[1:-1, None], -1.0
    else:
        yield places[:, None], 1.0


def _steps(cells: Integers, sign: float, coordinates: Floats) -> Cliques:
    """Cliques whose correlation falls with the distance along each of `coordinates` (axes, cells)."""
    own = coordinates.T[cells]
    own -= own[:, :1]
    kinds, examples = _distinct(own.reshape(len(own), cells.shape[1] * len(coordinates)))
    powers = np.abs(own[examples, None] - own[examples, :, None])
    which = np.broadcast_to(np.arange(len(coordinates)), powers.shape)
    return Cliques(cells.astype(np.int32), float(sign), kinds, which, powers)


def _distinct(rows: Floats | Integers) -> tuple[Integers, Integers]:
    """Each row's number among the distinct ones, and an example of each of those."""
    order = np.lexsort(rows.T)
    fresh = np.ones(len(rows), np.bool_)
    fresh[1:] = (np.diff(rows[order], axis=0) != 0).any(1)
    kinds = np.empty(len(rows), np.intp)
    kinds[order] = np.cumsum(fresh) - 1
    return kinds, order[fresh]


def _filled(cliques: Sequence[Cliques]) -> list[Cliques]:
    return [own for own in cliques if len(own.cells)]
