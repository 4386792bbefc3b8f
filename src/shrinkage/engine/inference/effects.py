"""The distribution of linear combinations of the effects, given the variances.

The fixed effects have a flat prior, so their uncertainty is part of it. Variances are relative to the
residual variance, and means are relative to the least-squares fit.
"""

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.engine.model.combinations import Combinations, DenseCombinations
from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.engine.solve.conditional import MOST_CELLS, Conditional
from shrinkage.engine.solve.solution import Solution


class Effects:
    def __init__(self, solution: Solution) -> None:
        self.solution, self.layout, self.root = solution, solution.layout, solution.root
        self.conditional = Conditional(solution)

    def mean(self, wanted: Combinations) -> Floats:
        """Of each combination, (B, rows)."""
        solution = self.solution
        return wanted.of(solution.coefficients, solution.effects, self.layout)

    def variance(self, wanted: Combinations) -> Floats:
        return self.conditional.variance(wanted) + self.variance_through_fixed(wanted)

    def variance_through_fixed(self, wanted: Combinations) -> Floats:
        """What not knowing the fixed effects adds."""
        solution, variance = self.solution, np.zeros((len(self.solution.r2), len(wanted)))
        size = max(1, MOST_CELLS // solution.columns[:, 0].size)
        for start in range(0, len(wanted), size):
            rows = slice(start, start + size)
            along = wanted[rows].of(
                -solution.columns[:, :-1, :-1], solution.column_effects[:, :-1], self.layout
            )
            variance[:, rows] += np.einsum("bcr,bcr->br", along, along)
        return variance

    def covariances(
        self, totals: DenseCombinations, wanted: Combinations | None = None
    ) -> tuple[Floats, Floats]:
        """The variance of each total, (B, c), and its covariance with each combination, (B, c, rows)."""
        whitener, moved = -self.solution.columns[:, :-1, :-1], self.solution.column_effects[:, :-1]
        along = totals.of(whitener, moved).mT
        coefficients, effects = (
            along @ whitener,
            along @ moved + self.conditional.covariance_times(totals.z[None]),
        )
        own = (coefficients * totals.x).sum(2) + (effects * totals.z).sum(2)
        return own, own[..., :0] if wanted is None else wanted.of(coefficients, effects, self.layout)

    def draw(self, wanted: Combinations, scale: Floats, rng: np.random.Generator) -> Floats:
        """Joint draws (B, c, rows), where `scale` (B, c) is each one's residual standard deviation."""
        conditional, wanted = self.conditional.narrowed(wanted)
        solution, layout = self.solution, conditional.layout
        effects = conditional.draw(scale, rng)
        along = rng.standard_normal((*scale.shape, solution.columns.shape[1])) * scale[..., None]
        along[..., -1] = np.sqrt(solution.r2)[:, None]
        effects += along @ conditional.kept(solution.column_effects)
        out = wanted.of(-along @ solution.columns[..., :-1], effects, layout)
        for place, codes, z in wanted.parts:
            new: Integers = np.flatnonzero(codes < 0)
            deviation = np.linalg.norm(self.root.block(layout.terms[place]).mT @ z[:, new], axis=1)
            out[..., new] += (
                rng.standard_normal((*scale.shape, len(new))) * scale[..., None] * deviation[:, None]
            )
        return out


def draw_group_effects(
    design: ConditionedDesign, covariance: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Z times new effects with this covariance, in the whitened rows: (count, rows)."""
    values, axes = np.linalg.eigh(covariance)
    root = (axes * np.sqrt(np.maximum(values, 0))) @ axes.T
    effects = np.empty((count, design.layout.size))
    for span in design.layout.terms:
        noise = rng.standard_normal((count, span.width, span.levels))
        effects[:, span.effects] = (root[span.columns, span.columns] @ noise).reshape(count, -1)
    return design.times_z(design.layout.colour(effects))
