"""The solver for a remainder too large to factor: conjugate gradients, with stochastic traces.

Write H = D + E, with D its diagonal. Whatever is of first order in E is exact, and so are the directions
that the data determine worst: the effects of small factors, and each large factor's mean. Random probes,
the same in every run, estimate only the rest. Where levels barely connect, that rest is most of an effect's
variance, and its standard error comes from a `sharpened` factor.
"""

from copy import copy
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from shrinkage.core import memory
from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.threads import parts_for, share
from shrinkage.engine.model.layout import Layout, Root, TermSpan
from shrinkage.engine.model.levels import pair_products
from shrinkage.engine.solve.remainder.coupling import CrossTabulation, SparseOperator, SparseProducts
from shrinkage.engine.solve.remainder.lanczos import Run, conjugate_gradients
from shrinkage.engine.solve.remainder.pattern import LARGEST_COST, Ordering
from shrinkage.engine.solve.remainder.protocol import Crossing, Factor, Factors, Inverse
from shrinkage.engine.solve.remainder.sparse import SparseRemainder, SparseSolver, sparse_cost

PROBES = 32  # the Monte Carlo error falls as the root of this, and the time grows in proportion
MOST_EXACT = 128  # effects of small factors
BLOCK = 16  # vectors multiplied at once, which is what stays in cache
# Relative residuals. Probes and draws carry Monte Carlo error anyway, so they need less accuracy.
TOLERANCE, PROBE_TOLERANCE, DRAW_TOLERANCE = 1e-7, 1e-4, 1e-2
OVERHEAD, ENTRY_COST = 1e7, 12  # nanoseconds per evaluation, and per entry of each vector's whole run
USUAL_ITERATIONS = 10  # in such a run
WORST_ERROR = 0.02  # the relative Monte Carlo error that any one effect's standard deviation may have
MOST_ROUNDS = 32  # of probes, to reach that where no exact factor is within reach


def iterative_cost(crosstab: CrossTabulation, columns: float = 0) -> float:
    """Rough nanoseconds per evaluation. Fixed `columns` are solved for more closely than probes."""
    layout = crosstab.layout
    vectors = PROBES + sum(
        term.width * (term.levels if term in _small(layout) else 1) for term in layout.rest
    )
    return OVERHEAD + ENTRY_COST * (_pass_cost(crosstab) + 2 * layout.size) * (vectors + 2 * columns)


def _pass_cost(crosstab: CrossTabulation) -> float:
    return float(crosstab.layout.first.width * crosstab.incidence.nnz)


def _small(layout: Layout) -> list[TermSpan]:
    return [term for term in layout.rest if layout.remaining - term.remainder.start <= MOST_EXACT]


class IterativeSolver:
    batch, approximate = 1, True

    def __init__(self, crosstab: CrossTabulation) -> None:
        self.crosstab, layout = crosstab, crosstab.layout
        self.probes = _probes(layout, 0)
        self.small, self.known = _known_directions(layout)
        self.pass_cost, self.cost = _pass_cost(crosstab), iterative_cost(crosstab)

    def reduce(self, factors: Factors) -> "IterativeRemainder":
        return IterativeRemainder(self, SparseProducts.of(self.crosstab, factors))

    @cached_property
    def ordering(self) -> Ordering:
        return Ordering(self.crosstab.cliques())

    @cached_property
    def exact(self) -> SparseSolver | None:
        return SparseSolver(self.crosstab, self.ordering) if memory.fits(self.ordering.memory) else None


def _probes(layout: Layout, seed: int) -> Floats:
    return np.random.default_rng(seed).choice([-1.0, 1.0], (PROBES, layout.remaining))


def _known_directions(layout: Layout) -> tuple[int, Floats]:
    """How many last effects are treated exactly, and all the directions that are: those effects first."""
    small = _small(layout)
    count = sum(term.width * term.levels for term in small)
    means = layout.spans[layout.first.width : small[0].columns.start if small else None]
    known = np.zeros((count + len(means), layout.remaining))
    known[:count, layout.remaining - count :] = np.eye(count)
    for row, span in zip(known[count:], means, strict=True):
        row[span.start - layout.eliminated : span.stop - layout.eliminated] = 1
    return count, known


class IterativeRemainder(NamedTuple):
    solver: IterativeSolver
    products: SparseProducts

    def factor(self, whitener: Floats, root: Root) -> "IterativeFactor":
        return IterativeFactor(self, whitener, root)


class Solved(NamedTuple):
    """H^-1 b = first + run.solutions, where the first guess D^-1 b leaves the residual -E D^-1 b."""

    first: Floats
    residual: Floats
    run: Run


class IterativeFactor(SparseOperator):
    def __init__(self, remainder: IterativeRemainder, whitener: Floats, root: Root) -> None:
        super().__init__(remainder.products, whitener, root)
        self.solver, crosstab = remainder.solver, remainder.solver.crosstab
        self._made_from, self._probes, self._rounds = (
            (remainder.products, whitener, root),
            self.solver.probes,
            1,
        )
        own = [sums for sums, table in zip(self.scaled_others(), crosstab.others, strict=True) if table.own]
        for blocks, table, values in zip(own, crosstab.couplings, self.scaled_couplings(), strict=True):
            lost = np.einsum("abp,bjp->ajp", self.loss.take(table.first, 2), values)
            blocks += _sums(table.second, blocks.shape[2], np.einsum("aip,ajp->ijp", values, lost))
        self.own = own  # H - I within each level
        self.data_diagonal = np.concatenate([blocks.diagonal().T.ravel() for blocks in own])
        self.diagonal = 1 + self.data_diagonal

    def _data_times(self, vectors: Floats) -> Floats:
        out = np.empty(vectors.shape)
        parts = min(parts_for(self.solver.pass_cost * len(vectors)), len(vectors))
        size = min(BLOCK, ceil(len(vectors) / parts))

        def multiply(part: int, parts: int) -> None:
            for start in range(part * size, len(vectors), parts * size):
                out[start : start + size] = self.data_times(vectors[None, start : start + size])[0]

        share(multiply, parts)
        return out

    def _times(self, vectors: Floats) -> Floats:
        return vectors + self._data_times(vectors)

    def _solve(self, right: Floats, tolerance: float) -> Solved:
        # Solving for the correction alone keeps its relative accuracy where a variance is tiny.
        first = right / self.diagonal
        residual = self.data_diagonal * first - self._data_times(first)
        return Solved(first, residual, conjugate_gradients(self._times, self.diagonal, residual, tolerance))

    def solve(self, vectors: Floats) -> Floats:
        first, _, run = self._solve(vectors[0], TOLERANCE)
        return (first + run.solutions)[None]

    def colour(self, noise: Floats) -> Floats:
        first, residual, run = self._solve(noise[0] * np.sqrt(self.diagonal), DRAW_TOLERANCE)
        weights = run.first_columns(lambda x: 1 / (np.sqrt(x) + x))
        weights *= np.sqrt(run.norms[:1] / np.where(run.norms > 0, run.norms, 1))
        weighted = conjugate_gradients(self._times, self.diagonal, residual, DRAW_TOLERANCE, weights)
        return (first + weighted.solutions)[None]

    @cached_property
    def _probed(self) -> Solved:
        # The probes belong to the design's columns. Along the axes, whose signs are arbitrary, two
        # neighbouring points would see different probes, and the criterion would jump between them.
        probes = self.root.transposed_times(self._probes[None])[0] / self.root.remainder_scale[0]
        return self._solve(probes * np.sqrt(self.diagonal), PROBE_TOLERANCE)

    @cached_property
    def _known(self) -> Solved:
        return self._solve(self.solver.known, PROBE_TOLERANCE)

    @cached_property
    def _modes(self) -> tuple[Floats, Floats]:
        """Approximate eigenvalues of D^-1 H, and vectors V for which V'V is the known part of H^-1."""
        solved = self._known.first + self._known.run.solutions
        energy = solved @ self.solver.known.T
        spreads, rotation = eigh((solved * self.diagonal) @ solved.T, (energy + energy.T) / 2)
        return 1 / spreads, rotation.T @ solved

    @cached_property
    def _log_samples(self) -> Floats:
        """Each probe's estimate of log |D^-1 H|, less terms whose mean is known to be zero."""
        run, (values, modes) = self._probed.run, self._modes
        samples = (run.first_columns(_log_remainder) * run.norms)[:1].sum(0)
        along = (self._probed.first * self.diagonal) @ modes.T
        return samples - (along**2 * values - 1) @ (np.log(values) - values + 1)

    @property
    def log_determinant(self) -> Floats:
        return np.array([np.log(self.diagonal).sum() + self._log_samples.mean()])

    @property
    def error(self) -> float:
        return float(self._log_samples.std(ddof=1) / np.sqrt(PROBES))

    @cached_property
    def _sketch(self) -> tuple[Floats, Floats]:
        """Vectors L and R for which D^-1 + L'R estimates H^-1."""
        first, modes = self._probed.first, self._modes[1]
        rest = self._probed.run.solutions - (first * self.diagonal) @ modes.T @ modes
        return np.concatenate([rest, modes]), np.concatenate([first / PROBES, modes])

    def sharpened(self) -> Factor:
        """One that is sure enough of every effect's variance: this, an exact one, or one with more probes."""
        solver, rounds = self.solver, ceil((self._worst_error() / WORST_ERROR) ** 2)
        if rounds <= 1:
            return self
        probing = rounds * solver.cost * max(1, len(self._probed.run.lengths) / USUAL_ITERATIONS)
        budget = (LARGEST_COST if rounds > MOST_ROUNDS else min(probing, LARGEST_COST)) - sparse_cost(
            solver.crosstab
        )
        if budget > 0 and solver.ordering.cost < budget and solver.exact:
            products, whitener, root = self._made_from
            return SparseRemainder(solver.exact, products).factor(whitener, root)
        longer = copy(self)
        longer._rounds = min(rounds, MOST_ROUNDS)
        return longer

    def _worst_error(self) -> float:
        """Of the standard deviation of any effect that is probed for, relative to it."""
        large = slice(self.layout.remaining - self.solver.small)
        left, right = self._second_order()
        products = left[:, large] * right[:, large]
        variance = 1 / self.diagonal[large] + np.maximum(products.sum(0), 0)
        return float(np.max(np.sqrt(PROBES) * products[:PROBES].std(0, ddof=1) / variance / 2, initial=0))

    def _second_order(self) -> tuple[Floats, Floats]:
        """H^-1 = D^-1 - D^-1 E D^-1 + F H^-1 F' with F = D^-1 E. L'R estimates the last term."""
        probed, modes = self._probed, self._modes[1]
        f_modes = (self._data_times(modes) - self.data_diagonal * modes) / self.diagonal
        rest = probed.run.solutions + (probed.first * self.diagonal) @ modes.T @ f_modes
        right = probed.residual / self.diagonal / PROBES
        return np.concatenate([rest, f_modes]), np.concatenate([right, f_modes])

    def inverse(self) -> Inverse:
        coupled, blocks, gain, _ = self._inverse_of_round()
        for seed in range(1, self._rounds):
            other = copy(self)
            other._probes = _probes(self.layout, seed)
            del other._probed, other._sketch
            found = other._inverse_of_round()
            coupled, gain = coupled + found.coupled, gain + found.gain
            blocks = [total + block for total, block in zip(blocks, found.blocks, strict=True)]
        return Inverse(
            coupled / self._rounds, [total / self._rounds for total in blocks], gain / self._rounds
        )

    def _inverse_of_round(self) -> Inverse:
        (left, right), layout = self._sketch, self.layout
        coupled = np.zeros(self.whitener.shape)
        for table, values, term in zip(
            self.solver.crosstab.couplings, self._whitened_couplings(), layout.rest, strict=True
        ):
            scaled = values / term.unfold(self.diagonal[term.remainder]).take(table.second, 1)
            coupled += _sums(table.first, layout.first.levels, np.einsum("ijp,hjp->ihp", values, scaled))
        for start in range(0, len(left), BLOCK):
            one, other = (self.spread(side[None, start : start + BLOCK])[0] for side in (left, right))
            coupled += np.einsum("ciq,cjq->ijq", one, other)

        left, right = self._second_order()
        blocks, gains = [], []
        for term, own in zip(layout.rest, self.own, strict=True):
            if (start := term.remainder.start - layout.remaining + self.solver.small) >= 0:
                units = slice(start, start + term.width * term.levels)
                sides = (
                    s[units].reshape(term.width, term.levels, -1)
                    for s in (self._known.residual, self._known.run.solutions)
                )
                second = np.einsum("iqm,jqm->ijq", *sides)
            else:
                second = np.einsum(
                    "ciq,cjq->ijq", *(term.unfold(side[:, term.remainder]) for side in (left, right))
                )
            diagonal, eye = term.unfold(self.diagonal[term.remainder]), np.eye(term.width)[..., None]
            second = (second + second.swapaxes(0, 1)) / 2
            blocks.append((second + np.where(eye, 1, -own / diagonal) / diagonal[:, None])[None])
            gains.append((own.diagonal().T / diagonal - second.diagonal().T).ravel())
        return Inverse(((coupled + coupled.swapaxes(0, 1)) / 2)[None], blocks, np.concatenate(gains)[None])

    def _whitened_couplings(self) -> list[Floats]:
        couplings = zip(self.solver.crosstab.couplings, self.scaled_couplings(), strict=True)
        return [
            np.einsum("iap,ajp->ijp", self.whitener.take(table.first, 2), values)
            for table, values in couplings
        ]

    def crossings(self) -> list[Crossing]:
        (left, right), terms, crosstab = self._sketch, self.layout.terms, self.solver.crosstab
        spread, exact, found = self.spread(left[None])[0], self._whitened_couplings(), []
        between = [table for table in [*crosstab.couplings, *crosstab.others] if not table.own]
        for (a, b), cells, first, second in between:
            one = terms[a].unfold(left[:, terms[a].remainder]) if a else spread
            blocks = pair_products(first, second, one, terms[b].unfold(right[:, terms[b].remainder]))
            if not a:
                blocks += exact[b - 1] / terms[b].unfold(self.diagonal[terms[b].remainder]).take(second, 1)
            found.append(Crossing((a, b), cells, first, blocks))
        return found


def _sums(levels: Integers, count: int, blocks: Floats) -> Floats:
    """Blocks (k, k, pairs), added up by level."""
    return np.array([[np.bincount(levels, entry, count) for entry in row] for row in blocks])


def _log_remainder(x: Floats) -> Floats:
    """(log x - (x - 1)) / (x - 1)^2. A run starts from (I - A) z, which supplies the square."""
    near = np.abs(x - 1) < 1e-4  # here the quotient and its series both keep about eight digits
    return np.where(near, (x - 1) / 3 - 0.5, (np.log(x) - x + 1) / np.where(near, 1, x - 1) ** 2)
