"""A residual structure at one value of its parameters: R, by way of its inverse Q.

Columns over the rows are (c, rows). Those over the cells are (cells, c), so that loops run along c.
"""

from functools import cached_property

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.jit import kernel
from shrinkage.engine.model.cholesky import whiten
from shrinkage.engine.model.levels import level_sums
from shrinkage.engine.model.residuals.banded import Banded
from shrinkage.engine.model.residuals.structure import Cliques, ResidualStructure, matrices


class ResidualCovariance:
    """Where the correlations do not fit together, everything is NaN.

    Attributes
    ----------
    values : Q on the structure's entries.
    log_determinant : of R over all the cells.
    """

    def __init__(self, structure: ResidualStructure, parameters: Floats) -> None:
        self.structure, (self.first, self.second) = structure, structure.entries
        self.variances = np.insert(parameters[: structure.ratios], structure.reference, 1)
        self.correlations = parameters[structure.ratios :]
        self.scale = self.variances[structure.groups] ** -0.5
        self.inverses, values = [], []
        self.log_determinant = -2 * float(np.log(self.scale).sum())
        for cliques in structure.cliques:
            whitener = whiten(matrices(cliques, self.correlations))
            self.inverses.append(whitener.mT @ whitener)
            i, j = cliques.pairs
            values.append((cliques.sign * self.inverses[-1][:, i, j])[cliques.kinds].ravel())
            logs = np.log(whitener.diagonal(0, 1, 2)).sum(1)
            self.log_determinant -= 2 * cliques.sign * float(np.bincount(cliques.kinds) @ logs)
        self.values = np.concatenate(values) * self.scale.take(self.first) * self.scale.take(self.second)

    @property
    def row_variances(self) -> Floats:
        return self.variances[self.structure.groups[self.structure.cells]]

    @cached_property
    def factor(self) -> Banded:
        return Banded(self.structure.size, self.first, self.second, self.values)

    @cached_property
    def among_missing(self) -> Banded:
        """Q, between the cells that have no row."""
        missing = self.structure.missing
        number = np.full(self.structure.size, -1)
        number[missing] = np.arange(len(missing))
        first, second = number[self.first], number[self.second]
        both = (first >= 0) & (second >= 0)
        return Banded(len(missing), first[both], second[both], self.values[both])

    def in_rows(self, cells: Floats) -> Floats:
        return np.ascontiguousarray(cells.take(self.structure.cells, 0).T)

    def in_cells(self, columns: Floats) -> Floats:
        """Each missing cell gets its expected value, given the others."""
        cells = np.zeros((self.structure.size, len(columns)))
        cells[self.structure.cells] = columns.T
        if len(missing := self.structure.missing):
            cells[missing] = -self.among_missing.solve(self.times(cells)[missing])
        return cells

    def times(self, cells: Floats) -> Floats:
        """Q times the columns. On those of `in_cells` that is the precision of the rows alone."""
        out = np.zeros(cells.shape)
        _multiply(self.first, self.second, self.values, cells, out)
        return out

    def without_missing(self, products: Floats) -> Floats:
        """From Q times any columns, the same as if their missing cells had been filled by `in_cells`."""
        if not len(missing := self.structure.missing):
            return products
        filled = np.zeros(products.shape)
        filled[missing] = self.among_missing.solve(products[missing])
        return products - self.times(filled)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Residuals of the rows, with this correlation and a variance of one."""
        noise = rng.standard_normal((count, self.structure.size)).T
        return self.in_rows(self.factor.colour(noise) * self.scale[:, None])

    def decorrelate(self, standardised: Floats) -> Floats:
        """The inverse of `draw`, for one column."""
        cells = self.in_cells(standardised[None] * np.sqrt(self.row_variances))
        return self.in_rows(self.factor.whiten(cells))[0]

    def traces(self, moments: Floats) -> Floats:
        """The slope of log |R| + tr(Q M) in each parameter, where `moments` holds M on Q's entries."""
        structure, first, second = self.structure, self.first, self.second
        groups, count = structure.groups, len(self.variances)
        shares = self.values * moments
        shares[first == second] /= 2
        left = np.bincount(groups) - sum(np.bincount(groups[side], shares, count) for side in (first, second))
        by_correlation, start = np.zeros(len(self.correlations) + 1), 0
        moments = moments * self.scale.take(first) * self.scale.take(second)
        for cliques, inverse, slopes in zip(structure.cliques, self.inverses, self._slopes, strict=True):
            (i, j), kinds = cliques.pairs, cliques.kinds.astype(np.int32)
            own = moments[start : (start := start + len(kinds) * len(i))].reshape(len(kinds), -1)
            sums = np.empty(inverse.shape)
            sums[:, i, j] = sums[:, j, i] = level_sums(
                kinds, len(inverse), own.T.copy(), np.ones((1, len(kinds)))
            )[:, 0].T
            pull = np.bincount(kinds)[:, None, None] * inverse - inverse @ sums @ inverse
            by_correlation += cliques.sign * np.bincount(
                cliques.which.ravel(), (pull[..., None] * slopes).ravel(), len(by_correlation)
            )
        return np.append(np.delete(left / self.variances, structure.reference), by_correlation[:-1])

    def directions(self, residuals: Floats) -> Floats:
        """Minus the slope of Q in each parameter, times the cells' `residuals`: (cells, parameters)."""
        structure = self.structure
        out = np.zeros((structure.size, structure.ratios + len(self.correlations)))
        if structure.ratios:
            groups = structure.groups, structure.reference, self.variances
            _by_variance(self.first, self.second, self.values, *groups, residuals, out)
        for cliques, inverse, slopes in zip(structure.cliques, self.inverses, self._slopes, strict=True):
            if cliques.cells.shape[1] > 1:
                which = cliques.which + structure.ratios
                weights = cliques.sign * slopes
                _by_correlation(
                    cliques.cells, cliques.kinds, inverse, which, weights, self.scale, residuals, out
                )
        return out

    @cached_property
    def _slopes(self) -> list[Floats]:
        return [_correlation_slopes(cliques, self.correlations) for cliques in self.structure.cliques]


def _correlation_slopes(cliques: Cliques, correlations: Floats) -> Floats:
    """Of each correlation in the parameter of each of its one or two factors."""
    bases, powers = np.append(correlations, 1)[cliques.which], cliques.powers
    slopes = powers * bases ** np.maximum(powers - 1, 0)
    return np.ascontiguousarray(slopes if powers.shape[3] == 1 else slopes * (bases**powers)[..., ::-1])


@kernel
def _multiply(first: Integers, second: Integers, values: Floats, vectors: Floats, out: Floats) -> None:
    for entry in range(len(values)):
        a, b, value = first[entry], second[entry], values[entry]
        source, target = vectors[b], out[a]
        for c in range(len(source)):
            target[c] += value * source[c]
        if a != b:
            source, target = vectors[a], out[b]
            for c in range(len(source)):
                target[c] += value * source[c]


@kernel
def _by_variance(
    first: Integers,
    second: Integers,
    values: Floats,
    groups: Integers,
    reference: int,
    variances: Floats,
    residuals: Floats,
    out: Floats,
) -> None:
    """An entry of Q is inversely proportional to the root of each of its cells' variances."""
    for entry in range(len(values)):
        a, b = first[entry], second[entry]
        for group in (groups[a], groups[b]):
            if group != reference:
                share, place = values[entry] / (2 * variances[group]), group - (group > reference)
                out[a, place] += share * residuals[b]
                if a != b:
                    out[b, place] += share * residuals[a]


@kernel
def _by_correlation(
    cells: Integers,
    kinds: Integers,
    inverses: Floats,
    which: Integers,
    slopes: Floats,
    scale: Floats,
    residuals: Floats,
    out: Floats,
) -> None:
    """Add C^-1 dC C^-1 e for each clique."""
    size = cells.shape[1]
    solved, moved = np.zeros(size), np.zeros((size, out.shape[1]))
    for clique in range(len(cells)):
        kind, own = kinds[clique], cells[clique]
        for a in range(size):
            total = 0.0
            for b in range(size):
                total += inverses[kind, a, b] * residuals[own[b]] * scale[own[b]]
            solved[a] = total
        for a in range(size):
            row = moved[a]
            for c in range(len(row)):
                row[c] = 0
            for b in range(size):
                for factor in range(which.shape[3]):
                    row[which[kind, a, b, factor]] += slopes[kind, a, b, factor] * solved[b]
        for a in range(size):
            target = out[own[a]]
            for b in range(size):
                row, weight = moved[b], inverses[kind, a, b] * scale[own[a]]
                for c in range(len(row)):
                    target[c] += weight * row[c]
