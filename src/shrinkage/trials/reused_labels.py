"""Notice block labels that start again in each replicate or site.

Pooling such blocks changes the ranks and nothing looks wrong. Plot, row and column numbers also cut
across blocks, so a column counts only if it divides the treatments as no randomisation would.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from shrinkage.core.arrays import Integers
from shrinkage.core.errors import ShrinkageError
from shrinkage.formula import ModelData, Role
from shrinkage.trials.plots import NEARLY_FULL, Plots, nearly_full, pairs_of, tally

STRAY = 0.05  # the share of plots that may break a pattern
MANY_TREATMENTS = 10  # fewer can fall evenly by chance
UNLIKELY = 8  # expected coincidences; none at all then has a chance of about exp(-8)


def splitting_column(table: ModelData, layout: Plots) -> Any:
    """The coarsest other column that evidently splits the blocks, or None."""
    if has_complete_blocks(layout):
        return None
    columns = other_columns(table, list(layout.names.values()))
    found = (name for name, codes in columns.items() if splits(layout.treatment, layout.block, codes))
    return next(found, None)


def has_complete_blocks(layout: Plots) -> bool:
    """Blocks that hold most treatments once each are sound, whatever crosses them."""
    cells = layout.incidence
    return bool(cells.max() == 1 and nearly_full(cells))


def other_columns(table: ModelData, used: Collection[Any]) -> dict[Any, Integers]:
    """The codes of each column of labels, the coarsest first. A blank cell has -1."""
    found = {}
    for name in table.columns.names:
        if name in used:
            continue
        try:
            codes, levels, *_ = table.kept(name, Role.LABELS).trimmed()
        except ShrinkageError:  # a repeated heading, or cells that are no labels
            continue
        if np.mean(codes >= 0) >= NEARLY_FULL and len(levels) > 1:
            found[name] = codes
    return dict(sorted(found.items(), key=lambda item: item[1].max()))


def splits(treatment: Integers, block: Integers, other: Integers) -> bool:
    treatment, block, other = treatment[other >= 0], block[other >= 0], other[other >= 0]
    if not cuts(block, other):
        return False
    return _holds_replicates(treatment, other) or separates_repeats(treatment, block, other)


def cuts(block: Integers, other: Integers) -> bool:
    """Most blocks are divided, and into parts of two or more plots."""
    parts = tally(block, other)
    return bool(np.median(parts.data) >= 2 and np.mean(np.diff(parts.indptr) > 1) >= 0.5)


def _holds_replicates(treatment: Integers, other: Integers) -> bool:
    """Each level has most of the treatments once or, like a site, nearly all of them equally often."""
    cells = tally(treatment, other)
    even = np.bincount(cells.data).max() >= (1 - 2 * STRAY) * np.prod(cells.shape)
    if even and cells.shape[0] >= MANY_TREATMENTS:
        return True
    return nearly_full(cells) and bool(cells.nnz >= (1 - STRAY) * len(treatment))


def separates_repeats(treatment: Integers, block: Integers, other: Integers) -> bool:
    """Treatments recur in a block, but in its parts far less often than chance would have them."""
    part = pairs_of(block, other)
    whole, split = tally(block, treatment), tally(part, treatment)
    if whole.nnz > (1 - 2 * STRAY) * len(treatment):
        return False
    same_part = _pairs(tally(block, other)) / np.maximum(_pairs(tally(block, 0 * block)), 1)
    expected = _pairs(whole) @ same_part
    complete_parts = split.nnz == np.prod(split.shape) and expected >= UNLIKELY / 2
    return bool((complete_parts or expected >= UNLIKELY) and _pairs(split).sum() <= STRAY * expected)


def _pairs(counts: Any) -> Any:
    """For each row of a tally, the pairs of plots that share a cell."""
    return (counts.multiply(counts) - counts).sum(axis=1) / 2
