"""How much of the information on treatments a layout keeps within its blocks."""

from typing import Any

import numpy as np
from scipy import sparse

from shrinkage.core.errors import ShrinkageError

MOST_LEVELS = 4000


def efficiency(
    layout: Any, treatment: Any = "treatment", block: Any = "block", replicate: Any = None
) -> float:
    """The efficiency factor of any block layout: the harmonic mean of its canonical efficiency factors.

    With equal replication, it is the variance of a difference between treatments in complete blocks over
    the average variance of that difference within these blocks, for the same error variance.

    Parameters
    ----------
    layout
        A table with a row for each plot. Or an incidence matrix, as an array or nested lists: the count of
        plots, with a row for each treatment and a column for each block.
    treatment, block, replicate
        The table's columns. Name `replicate` where block labels start again in each replicate.

    Returns
    -------
    float
        1 for complete blocks, lambda t / (r k) for a BIBD, and 0 for a disconnected layout.
    """
    from scipy.sparse.csgraph import connected_components

    is_matrix = isinstance(layout, list | tuple | np.ndarray) or sparse.issparse(layout)
    n = _from_matrix(layout) if is_matrix else _from_table(layout, treatment, block, replicate)
    if connected_components(sparse.bmat([[None, n], [n.T, None]]), directed=False)[0] > 1:
        return 0.0
    if min(n.shape) > MOST_LEVELS:
        raise ShrinkageError(
            f"The efficiency factor needs at most {MOST_LEVELS:,} treatments or at most that many blocks. "
            "Take one trial at a time."
        )
    scaled = n.multiply(n.sum(axis=1)[:, None] ** -0.5).multiply(n.sum(axis=0) ** -0.5).tocsr()
    # The layout and its dual lose the same information, so take the smaller. The largest root is the mean's.
    gram = scaled @ scaled.T if n.shape[0] <= n.shape[1] else scaled.T @ scaled
    lost = np.linalg.eigvalsh(gram.toarray())[:-1]
    contrasts = n.shape[0] - 1
    return min(float(contrasts / (contrasts + np.sum(lost / (1 - lost)))), 1.0)


def _from_matrix(counts: Any) -> Any:
    try:
        n = sparse.csr_array(
            counts if sparse.issparse(counts) else np.asarray(counts, dtype=float), dtype=float
        )
    except (TypeError, ValueError):
        n = None
    if n is None or n.ndim != 2 or n.shape[0] < 2 or not (np.isfinite(n.data) & (n.data >= 0)).all():
        raise ShrinkageError(
            "An incidence matrix holds counts of plots, with a row for each of two or more treatments and a "
            "column for each block. Give that, or a table of plots."
        )
    if (n.data % 1).any():
        raise ShrinkageError("An incidence matrix holds counts of plots. Make each a whole number.")
    if (absent := n.sum(axis=1) == 0).any():
        raise ShrinkageError(f"Row {absent.argmax()} of the incidence matrix has no plots. Leave it out.")
    n = n[:, np.flatnonzero(n.sum(axis=0))]
    n.eliminate_zeros()
    return n


def _from_table(data: Any, treatment: Any, block: Any, replicate: Any) -> Any:
    from shrinkage.trials.plots import Plots, left_out, read_plots
    from shrinkage.trials.reused_labels import splitting_column

    table = read_plots(data, treatment, block, replicate)
    if table.left_out:
        raise ShrinkageError(f"The layout has {left_out(table)}. Fill in each plot, or leave it out.")
    layout = Plots.read(table, treatment, block, replicate)
    if replicate is None and (column := splitting_column(table, layout)) is not None:
        raise ShrinkageError(
            f"The labels in {block!r} seem to start again in each {column!r}. Pass replicate={column!r}, "
            "or drop that column if they do not."
        )
    return layout.incidence.astype(float)
