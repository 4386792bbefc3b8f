"""Where the search for the variances begins."""

import numpy as np

from shrinkage.engine.arrays import Floats
from shrinkage.engine.covariance import Covariances
from shrinkage.engine.layout import Layout
from shrinkage.engine.levels import level_sums
from shrinkage.engine.reduction import CrossProducts, Reduction

FEW_LEVELS = 15
MOST_RESTARTS = 31


def moment_estimates(reduction: Reduction, products: CrossProducts, responses: Floats) -> tuple[Floats, Floats]:
    """Each column's relative variance as if it were the only one, (B, K), and the residual's, (B,)."""
    layout, own = reduction.layout, reduction.own
    totals = [np.einsum("jaq,baq->bjq", own, products.between[:, -1])]
    sizes = [np.einsum("jaq,jaq->jq", own, own)]
    for term, codes, z in zip(layout.rest, reduction.codes[1:], reduction.z[1:], strict=True):
        totals.append(level_sums(codes, term.levels, responses, z))
        sizes += [level_sums(codes, term.levels, column, column)[0] for column in z[:, None]]
    total = np.concatenate([part.reshape(len(responses), -1) for part in totals], axis=1)
    size = np.concatenate([part.ravel() for part in sizes]) + 1e-9

    spare = products.rows - reduction.rank
    overall = np.einsum("bn,bn->b", responses, responses) / products.rows
    residual = overall / 2
    if spare > layout.remaining / 2 + products.within.shape[1]:
        within = products.within[:, -1, -1]
        explained = products.within_z[:, -1] ** 2 @ (1 / size[layout.eliminated :])
        residual = np.maximum(within - explained, within / 10) / max(spare - layout.remaining / 2, spare / 2)
        residual = np.maximum(residual, 1e-6 * overall)

    excess = (total**2 / (size * residual[:, None]) - 1) / size
    weights = size[None]
    for _ in range(2):
        ratio = np.add.reduceat(weights * excess, layout.starts, 1) / np.add.reduceat(weights, layout.starts, 1)
        ratio = np.maximum(ratio, 0.1 * layout.levels / products.rows)
        weights = (ratio.repeat(layout.levels, 1) + 1 / size) ** -2
    return ratio, residual


def restarts(layout: Layout, cost: float) -> Covariances | None:
    """Seeded starts all over the space, for models whose criterion may have several minima."""
    if not any(term.width > 1 and term.levels <= FEW_LEVELS for term in layout.terms):
        return None
    count = int(np.clip(5e6 / cost, 1, MOST_RESTARTS))
    entries, rng = layout.entries, np.random.default_rng(0)
    roots = np.tril(entries.matrix(rng.normal(size=(count, entries.count))))
    roots *= 10 ** rng.uniform(-1, 1, (count, 1, 1))
    return entries.decompose(roots @ roots.mT)
