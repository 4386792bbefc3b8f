"""First guesses at the variances, by the method of moments."""

import numpy as np

from shrinkage.core.arrays import Floats, dot
from shrinkage.engine.model.layout import Layout
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.solve.reduction import CrossProducts

USUAL_CORRELATION, LARGEST_CORRELATION = 0.5, 0.9


def residual_guess(products: CrossProducts, sizes: Floats, overall: Floats) -> Floats:
    """What the terms leave of each response's `overall` mean square."""
    layout, y = products.blocks.layout, products.y
    spare = products.rows - products.blocks.rank
    if spare <= layout.remaining / 2 + y.within.shape[1] or (layout.related and spare < 2 * layout.remaining):
        return overall / 2
    within = y.within[:, -1]
    explained = y.within_z**2 @ (1 / sizes[layout.eliminated :])
    residual = np.maximum(within - explained, within / 10) / max(spare - layout.remaining / 2, spare / 2)
    return np.maximum(residual, 1e-6 * overall)


def ratio_guess(layout: Layout, totals: Floats, sizes: Floats, residual: Floats) -> Floats:
    """Each column's variance ratio as if it were the only one, (B, K), from Z'y (B, effects)."""
    layout = layout.variances
    excess = (totals**2 / (sizes * residual[:, None]) - 1) / sizes
    least = np.minimum(0.1 * layout.levels / np.add.reduceat(sizes, layout.starts), 1e3)
    weights = sizes[None]
    for _ in range(2):
        ratio = np.add.reduceat(weights * excess, layout.starts, 1) / np.add.reduceat(
            weights, layout.starts, 1
        )
        ratio = np.maximum(ratio, least)
        weights = (ratio.repeat(layout.levels, 1) + 1 / sizes) ** -2
    return ratio


def correlation_guess(layout: Layout, totals: Floats, sizes: Floats, ratios: Floats) -> Floats:
    """S with those ratios on its diagonal, (B, K, K), from how each level's own estimates go together.

    `totals` are in residual standard deviations.
    """
    entries = layout.entries
    estimates = totals / sizes
    precisions = 1 / (ratios.repeat(layout.levels, 1) + 1 / sizes)
    values = np.zeros((len(ratios), entries.count))
    values[:, entries.diagonal] = ratios
    for entry in entries.off_diagonal.tolist():
        i, j = entries.rows[entry], entries.columns[entry]
        one, other = layout.spans[i], layout.spans[j]
        weights = precisions[:, one] * precisions[:, other]
        covariance = dot(weights * estimates[:, one], estimates[:, other]) / weights.sum(1)
        largest = LARGEST_CORRELATION * np.sqrt(ratios[:, i] * ratios[:, j])
        values[:, entry] = np.clip(covariance, -largest, largest)
    return entries.matrix(values)


def starting_correlations(parameters: Parameters, responses: int) -> Floats:
    """Of the terms' patterns."""
    return np.full((responses, len(parameters.design.layout.with_correlation)), USUAL_CORRELATION)
