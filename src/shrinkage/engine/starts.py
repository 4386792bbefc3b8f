"""Where the search for the variances begins."""

import numpy as np

from shrinkage.engine.arrays import Floats, Integers
from shrinkage.engine.covariance import Covariances
from shrinkage.engine.layout import Layout
from shrinkage.engine.levels import level_sums
from shrinkage.engine.newton import CHEAP, Optimum
from shrinkage.engine.objective import GaussianObjective
from shrinkage.engine.reduction import CrossProducts, Reduction

FEW_LEVELS = 15
MOST_RESTARTS = 31
UNEVEN = 1.2  # one plus the squared coefficient of variation of the levels' sizes


def level_sizes(reduction: Reduction) -> Floats:
    """The diagonal of Z'Z: how much data each effect has."""
    sizes = [np.einsum("jaq,jaq->jq", reduction.own, reduction.own).ravel()]
    for term, codes, z in zip(reduction.layout.rest, reduction.codes[1:], reduction.z[1:], strict=True):
        sizes += [level_sums(codes, term.levels, column, column).ravel() for column in z[:, None]]
    return np.concatenate(sizes) + 1e-9


def moment_estimates(
    reduction: Reduction, size: Floats, products: CrossProducts, responses: Floats
) -> tuple[Floats, Floats]:
    """Each column's relative variance as if it were the only one, (B, K), and the residual's, (B,)."""
    layout = reduction.layout
    totals = [np.einsum("jaq,baq->bjq", reduction.own, products.between[:, -1])]
    for term, codes, z in zip(layout.rest, reduction.codes[1:], reduction.z[1:], strict=True):
        totals.append(level_sums(codes, term.levels, responses, z))
    total = np.concatenate([part.reshape(len(responses), -1) for part in totals], axis=1)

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
        ratio = np.add.reduceat(weights * excess, layout.starts, 1) / np.add.reduceat(
            weights, layout.starts, 1
        )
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


def second_starts(
    found: Optimum, objective: GaussianObjective, sizes: Floats
) -> tuple[Covariances, Integers]:
    """Starts on either side of each poorly determined variance, with the response that each is for.

    Large and small levels can disagree about a variance, which gives the criterion a minimum at zero and
    another inside. Levels of like size cannot, so only uneven designs pay for this.
    """
    layout, variances = objective.products.layout, found.point.variances
    unevenness = (
        np.add.reduceat(sizes**2, layout.starts) * layout.levels / np.add.reduceat(sizes, layout.starts) ** 2
    )
    lost = ~found.converged | (objective.relative(found.point).variances.max(1) > 1e8)
    doubtful = lost[:, None] | (variances < 2.5 * found.errors) & (unevenness.max() > UNEVEN)
    affordable = objective.cost < (CHEAP if layout.levels.min() <= 4 * FEW_LEVELS else CHEAP / 20)
    doubtful &= ~objective.frozen & (objective.reach == 1) & affordable
    responses, columns = (index.repeat(3) for index in np.nonzero(doubtful))
    start, members = found.point[responses], np.arange(len(responses))
    if len(responses):
        raised = variances[responses, columns] + found.errors[responses, columns] * np.resize(
            [0, 4, 100], len(members)
        )
        start.variances[members, columns] = np.where(members % 3, raised, 0)
        if not objective.penalty.absolute:  # one that ran off starts again from ordinary ratios
            start.variances[lost[responses]] = np.minimum(start.variances[lost[responses]], 1)
    return start, responses
