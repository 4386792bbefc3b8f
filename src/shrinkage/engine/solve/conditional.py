"""The covariance of the random effects, given the variances and the fixed effects."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.engine.model.combinations import Combinations, TermRows
from shrinkage.engine.model.layout import Root
from shrinkage.engine.model.levels import add_forms
from shrinkage.engine.model.terms import ConditionedTerm
from shrinkage.engine.solve.elimination import Elimination, per_level

MOST_CELLS = 4_000_000  # of any one temporary array
SAMPLES = 192  # draws that stand in for more solves than that, with an error of about 7%


class Conditional:
    """Variances here are relative to the residual variance."""

    def __init__(self, elimination: Elimination) -> None:
        self.elimination, self.layout, self.root = elimination, elimination.layout, elimination.root
        first, self.own_whitener = self.layout.first, elimination.own_whitener
        # With the remainder's effects v known, the first term's are -pull C v, plus noise of its own.
        self.pull = elimination.loadings * self.root.deviations[:, first.columns, None, None]
        self.among: Integers | None = None  # the first term's levels that are kept, if not all

    def narrowed(self, wanted: Combinations) -> tuple["Conditional", Combinations]:
        """For draws and covariances: only the first term's levels that are wanted, numbered afresh.

        Given the remainder's effects those levels are independent, so the others need no work.
        """
        used = np.zeros(self.layout.first.levels + 1, np.bool_)
        used[0] = True
        for codes in (part.codes for part in wanted.parts if part.term == 0):
            used[codes] = True
        among = np.flatnonzero(used[:-1])
        if 2 * len(among) > len(used):
            return self, wanted
        narrow, number = copy(self), np.append(np.cumsum(used[:-1]) - 1, -1)
        narrow.among, narrow.layout = among, self.layout.narrowed(len(among))
        narrow.root = Root(narrow.layout, self.elimination.point)
        narrow.pull, narrow.own_whitener = self.pull.take(among, 3), self.own_whitener.take(among, 3)
        parts = [part if part.term else part._replace(codes=number[part.codes]) for part in wanted.parts]
        return narrow, Combinations(wanted.x, parts)

    def kept(self, effects: Floats) -> Floats:
        """Of the whole model's `effects` (..., effects), those that are here."""
        if self.among is None:
            return effects
        whole = self.elimination.layout
        rest = np.arange(whole.eliminated, whole.size)
        return effects.take(np.append(whole.first.positions(self.among), rest), -1)

    def variance(self, wanted: Combinations) -> Floats:
        """Of each combination, (B, rows)."""
        sharper = self._sharpened
        if sharper and sharper.elimination.error and len(wanted.parts) > 1 and len(wanted) > SAMPLES:
            # The parts' variances and covariances nearly cancel here, and their Monte Carlo errors would not.
            unseen = [part._replace(z=part.z * (part.codes < 0)) for part in wanted.parts]
            new = [sharper._variance(Combinations(wanted.x, [part])) for part in unseen]
            narrow, wanted = self.narrowed(wanted)
            return narrow._sampled_covariance(wanted.parts, wanted.parts) + sum(new)
        return (sharper or self)._variance(wanted)

    @cached_property
    def _sharpened(self) -> "Conditional | None":
        """Probes that serve for sums over all the effects may be too few for each one's own variance."""
        factor = self.elimination.factor
        sharpen = getattr(factor, "sharpened", None)
        if sharpen is None or (sharper := sharpen()) is factor:
            return None
        elimination = copy(self.elimination)
        elimination.factor, elimination.inverse = sharper, sharper.inverse()
        return Conditional(elimination)

    def _variance(self, wanted: Combinations) -> Floats:
        point = self.elimination.point
        variance = np.zeros((len(point), len(wanted)))
        for place, codes, z in wanted.parts:
            term = self.layout.terms[place]
            spherical = self.root.block(term).mT @ z * (point.values[:, term.columns, None] > 0)
            seen = np.einsum("bijr,bjr->bir", self._blocks[place][..., codes], spherical)
            variance += np.einsum("bir,bir->br", np.where(codes >= 0, seen, spherical), spherical)
        if len(wanted.parts) > 1:
            narrow, wanted = self.narrowed(wanted)
            parts = sorted(wanted.parts, key=lambda part: part.term)
            for count, other in enumerate(parts[1:], 1):
                variance += 2 * narrow._covariance(parts[:count], other)
        return np.maximum(variance, 0)

    def row_variances(self, terms: Sequence[ConditionedTerm]) -> Floats:
        """Of z'u in each of the design's own rows, at one point. It needs no entry of H^-1 outside H."""
        return self.row_variance_parts(terms).sum(0)

    def row_variance_parts(self, terms: Sequence[ConditionedTerm]) -> Floats:
        """The first term's variance, twice its covariance with the remainder, and the latter's variance."""
        roots = [self.root.block(term)[0] for term in self.layout.terms]
        parts = np.zeros((3, len(terms[0].codes)))
        if (direct := getattr(self.elimination.factor, "row_covariances", None)) is not None:
            parts[2] = direct()
            return parts

        def add(a: int, b: int, cells: Integers, blocks: Floats) -> None:
            turned = np.einsum("lj,hjp->hlp", roots[b], np.einsum("hi,ijp->hjp", roots[a], blocks))
            part = parts[min(a, 1) + min(b, 1)]
            add_forms(part, cells, turned if a == b else 2 * turned, terms[a].z, terms[b].z)

        for term, blocks in enumerate(self._blocks):
            add(term, term, terms[term].codes, blocks[0])
        if factor := self.elimination.factor:
            for (a, b), cells, levels, blocks in factor.crossings():
                if a == 0:  # the first term's effects follow the remainder's, against the pull
                    blocks = -np.einsum("iap,ajp->ijp", self.pull[0].take(levels, 2), blocks)
                add(a, b, cells, blocks)
        return parts

    @cached_property
    def _blocks(self) -> list[Floats]:
        """The covariance of each level's spherical effects, (B, k, k, q) for each term."""
        own = np.einsum("baiq,bajq->bijq", self.own_whitener, self.own_whitener)
        if not (inverse := self.elimination.inverse):
            return [own]
        return [own + per_level(self.pull, per_level(inverse.coupled, self.pull)), *inverse.blocks]

    def _covariance(self, some: Sequence[TermRows], other: TermRows) -> Floats:
        """Between the sum of `some` parts of each row and another, by solving for its levels that occur."""
        term = self.layout.terms[other.term]
        if self.elimination.error and len(np.unique(other.codes)) > SAMPLES:
            return self._sampled_covariance(some, [other])
        out = np.zeros((len(self.elimination.point), len(other.codes)))
        known = np.flatnonzero(other.codes >= 0)
        known = known[np.argsort(other.codes[known], kind="stable")]
        levels, starts, number = np.unique(other.codes[known], return_index=True, return_inverse=True)
        starts = np.append(starts, len(known))
        size = max(1, MOST_CELLS // (len(out) * self.elimination.layout.size))
        for first in range(0, len(levels), size):
            batch = levels[first : first + size]
            span = slice(starts[first], starts[first + len(batch)])
            rows, solved = known[span], number[span] - first
            for column in range(term.width):
                units = np.zeros((1, len(batch), self.layout.size))
                units[0, np.arange(len(batch)), term.effects.start + column * term.levels + batch] = 1
                covariances = self.covariance_times(units)
                for place, codes, z in some:
                    mine = self.layout.terms[place]
                    own = mine.unfold(covariances[..., mine.effects]).swapaxes(1, 2)
                    weights = z[:, rows] * other.z[column, rows] * (codes[rows] >= 0)
                    out[:, rows] += np.einsum("bkr,kr->br", own[:, :, solved, codes[rows]], weights)
        return out

    def _sampled_covariance(self, some: Sequence[TermRows], others: Sequence[TermRows]) -> Floats:
        """From seeded draws, where an iterative solve for every level would take too long."""
        rng, total = np.random.default_rng(0), np.zeros(len(some[0].codes))
        for _ in range(SAMPLES // 16):
            for effects in self.draw(np.ones((1, 16)), rng)[0]:
                one, other = (sum(part.of(effects, self.layout) for part in side) for side in (some, others))
                total += one * other
        return total[None] / SAMPLES

    def draw(self, scale: Floats, rng: np.random.Generator) -> Floats:
        """Errors of all effects, (B, c, effects), where `scale` (B, c) is the residual standard deviation."""
        factor = self.elimination.factor
        noise = rng.standard_normal((*scale.shape, self.layout.size + (factor.hidden if factor else 0)))
        own, rest = (
            self.layout.first.unfold(noise[..., : self.layout.eliminated]),
            noise[..., self.layout.eliminated :],
        )
        return self._effects(own, factor.colour(rest) if factor else rest) * scale[..., None]

    def covariance_times(self, vectors: Floats) -> Floats:
        """The covariance of all the effects, times each of `vectors` (1, c, effects)."""
        spherical, first = self.root.transposed_times(vectors), self.layout.first
        own, rest = first.unfold(spherical[..., first.effects]), spherical[..., self.layout.eliminated :]
        if factor := self.elimination.factor:
            rest = factor.solve(rest - factor.gather(per_level(self.pull.swapaxes(1, 2), own), self.among))
        return self._effects(per_level(self.own_whitener, own), rest)

    def _effects(self, own: Floats, rest: Floats) -> Floats:
        """All effects, from the first term's whitened noise and the remainder's spherical effects."""
        own = per_level(self.own_whitener.swapaxes(1, 2), own)
        if factor := self.elimination.factor:
            own -= per_level(self.pull, factor.spread(rest, self.among))
        return self.root.times(np.concatenate([own.reshape(*own.shape[:2], -1), rest], axis=2))
