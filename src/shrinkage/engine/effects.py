"""The distribution of linear combinations of the effects, given the variances.

The fixed effects have a flat prior, so their uncertainty is part of it. Variances are relative to the
residual variance, and means are relative to the least-squares fit.
"""

from functools import cached_property
from itertools import combinations

import numpy as np

from shrinkage.engine.arrays import Floats, Integers
from shrinkage.engine.cholesky import whiten_levels
from shrinkage.engine.design import Combinations, Part
from shrinkage.engine.solution import Solution, per_level

MOST_CELLS = 4_000_000  # of any one temporary array


def combine(coefficients: Floats, effects: Floats, wanted: Combinations, solution: Solution) -> Floats:
    """x'b + z'u for each row wanted, from coefficients (B, c, p) and effects (B, c, effects)."""
    out = coefficients @ wanted.x
    for place, codes, z in wanted.parts:
        term = solution.layout.terms[place]
        out += np.einsum(
            "bckr,kr->bcr", term.unfold(effects[..., term.effects])[..., codes], z * (codes >= 0)
        )
    return out


class Effects:
    def __init__(self, solution: Solution) -> None:
        self.solution, self.layout, self.root = solution, solution.layout, solution.root
        first = self.layout.first
        # With the remainder's effects v known, the first term's are -pull C v, plus noise of its own.
        self.pull = solution.loadings * self.root.deviations[:, first.columns, None, None]
        precision = np.einsum("biaq,bjaq->bijq", solution.scaled_own, solution.scaled_own)
        self.own_whitener = whiten_levels(precision + np.eye(first.width)[..., None])

    def mean(self, wanted: Combinations) -> Floats:
        """Of each combination, (B, rows)."""
        solution = self.solution
        return combine(solution.coefficients[:, None], solution.effects[:, None], wanted, solution)[:, 0]

    def variance(self, wanted: Combinations) -> Floats:
        solution, variance = self.solution, self.conditional_variance(wanted)
        size = max(1, MOST_CELLS // solution.columns[:, 0].size)
        for start in range(0, len(wanted), size):
            rows = slice(start, start + size)
            along = combine(
                -solution.columns[:, :-1, :-1], solution.column_effects[:, :-1], wanted[rows], solution
            )
            variance[:, rows] += np.einsum("bcr,bcr->br", along, along)
        return variance

    def conditional_variance(self, wanted: Combinations) -> Floats:
        """The variance with the fixed effects taken as known."""
        variance = np.zeros((len(self.solution.r2), len(wanted)))
        for place, codes, z in wanted.parts:
            term = self.layout.terms[place]
            spherical = (
                self.root.block(term).mT @ z * (self.solution.point.variances[:, term.columns, None] > 0)
            )
            seen = np.einsum("bijr,bjr->bir", self._blocks[place][..., codes], spherical)
            variance += np.einsum("bir,bir->br", np.where(codes >= 0, seen, spherical), spherical)
        for one, other in combinations(sorted(wanted.parts, key=lambda part: part.term), 2):
            variance += 2 * self._covariance(one, other)
        return np.maximum(variance, 0)

    @cached_property
    def _blocks(self) -> list[Floats]:
        """The covariance of each level's spherical effects, (B, k, k, q) for each term."""
        own = np.einsum("baiq,bajq->bijq", self.own_whitener, self.own_whitener)
        if not (inverse := self.solution.inverse):
            return [own]
        return [own + per_level(self.pull, per_level(inverse.coupled, self.pull)), *inverse.blocks]

    def _covariance(self, one: Part, other: Part) -> Floats:
        """Between two parts of each row, by solving for the levels of the second that occur."""
        term, mine = self.layout.terms[other.term], self.layout.terms[one.term]
        out = np.zeros((len(self.solution.r2), len(one.codes)))
        known = np.flatnonzero((one.codes >= 0) & (other.codes >= 0))
        known = known[np.argsort(other.codes[known], kind="stable")]
        levels, starts, number = np.unique(other.codes[known], return_index=True, return_inverse=True)
        starts, size = np.append(starts, len(known)), max(1, MOST_CELLS // (len(out) * self.layout.size))
        for first in range(0, len(levels), size):
            some = levels[first : first + size]
            span = slice(starts[first], starts[first + len(some)])
            rows, solved = known[span], number[span] - first
            for column in range(term.width):
                units = np.zeros((1, len(some), self.layout.size))
                units[0, np.arange(len(some)), term.effects.start + column * term.levels + some] = 1
                covariances = mine.unfold(self._covariance_times(units)[..., mine.effects])
                picked = covariances.swapaxes(1, 2)[:, :, solved, one.codes[rows]]
                out[:, rows] += np.einsum("bkr,kr->br", picked, one.z[:, rows] * other.z[column, rows])
        return out

    def _covariance_times(self, vectors: Floats) -> Floats:
        spherical, first = self.root.transposed_times(vectors), self.layout.first
        own, rest = first.unfold(spherical[..., first.effects]), spherical[..., self.layout.eliminated :]
        if factor := self.solution.factor:
            rest = factor.solve(rest - factor.gather(per_level(self.pull.swapaxes(1, 2), own)))
        return self._effects(per_level(self.own_whitener, own), rest)

    def _effects(self, own: Floats, rest: Floats) -> Floats:
        """All effects, from the first term's whitened noise and the remainder's spherical effects."""
        own = per_level(self.own_whitener.swapaxes(1, 2), own)
        if factor := self.solution.factor:
            own -= per_level(self.pull, factor.spread(rest))
        return self.root.times(np.concatenate([own.reshape(*own.shape[:2], -1), rest], axis=2))

    def draw(self, wanted: Combinations, scale: Floats, rng: np.random.Generator) -> Floats:
        """Joint draws (B, c, rows), where `scale` (B, c) is each one's residual standard deviation."""
        solution, layout = self.solution, self.layout
        noise = rng.standard_normal((*scale.shape, layout.size)) * scale[..., None]
        own, rest = layout.first.unfold(noise[..., layout.first.effects]), noise[..., layout.eliminated :]
        along = rng.standard_normal((*scale.shape, solution.columns.shape[1])) * scale[..., None]
        along[..., -1] = np.sqrt(solution.r2)[:, None]
        effects = self._effects(own, solution.factor.colour(rest) if solution.factor else rest)
        effects += along @ solution.column_effects
        out = combine(-along @ solution.columns[..., :-1], effects, wanted, solution)
        for place, codes, z in wanted.parts:
            new: Integers = np.flatnonzero(codes < 0)
            deviation = np.linalg.norm(self.root.block(layout.terms[place]).mT @ z[:, new], axis=1)
            out[..., new] += (
                rng.standard_normal((*scale.shape, len(new))) * scale[..., None] * deviation[:, None]
            )
        return out
