"""Field books of balanced designs, in complete or incomplete blocks."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arguments import Seed, generator
from shrinkage.core.errors import ShrinkageError, counted
from shrinkage.designs.bibds import choice
from shrinkage.designs.bibds.catalogue import MOST_TREATMENTS
from shrinkage.designs.bibds.parameters import Balance, Incidence, repeats
from shrinkage.designs.requests import incomplete_size, treatment_names, whole

MOST_COMPLETE_PLOTS = 1_000_000


def rcbd(treatments: int | Iterable[Hashable], blocks: int, rng: Seed = None) -> pd.DataFrame:
    """Plan a randomised complete block design: every treatment once in every block.

    Parameters
    ----------
    treatments
        Their names, or a count, which names them 1, 2, 3 and so on.
    blocks
        At least 2. The design may have up to 1,000,000 plots.
    rng
        A seed or a NumPy Generator. Without one, each call randomises afresh.

    Returns
    -------
    DataFrame
        The field book, as for `bibd`.
    """
    random = generator(rng)
    names, blocks = (
        treatment_names(treatments, 2, MOST_COMPLETE_PLOTS // 2),
        whole("The number of blocks", blocks, 2),
    )
    if len(names) * blocks > MOST_COMPLETE_PLOTS:
        raise ShrinkageError(
            f"{len(names):,} treatments in {blocks:,} blocks would pass the limit of "
            f"{MOST_COMPLETE_PLOTS:,} plots. Use fewer of either."
        )
    book = _field_book(np.ones((blocks, len(names)), dtype=bool), names, random)
    book.attrs = _attrs("RCBD", Balance(len(names), len(names), blocks), "complete blocks", [])
    return book


def bibd(
    treatments: int | Iterable[Hashable], block_size: int, concurrence: int | None = None, rng: Seed = None
) -> pd.DataFrame:
    """Plan a balanced incomplete block design: every pair of treatments shares a block equally often.

    Parameters
    ----------
    treatments
        Their names, or a count, which names them 1, 2, 3 and so on. At most 500.
    block_size
        Plots in a block: at least 2, and fewer than the treatments.
    concurrence
        The number of blocks that each pair shares (lambda). By default, that of the smallest design
        that can be constructed. The design may have up to 100,000 plots.
    rng
        A seed or a NumPy Generator. Without one, each call randomises afresh.

    Returns
    -------
    DataFrame
        The field book: `block`, `plot` (numbered through the trial) and `treatment`. Its `attrs` hold
        `design`, `treatments`, `blocks`, `block_size`, `replication`, `concurrence`, `efficiency`,
        `construction` and `notes`.

    Raises
    ------
    ShrinkageError
        If no such design exists, or the search gives up. The message says which, and offers other designs.

    Examples
    --------
    >>> bibd(7, 3, rng=1).attrs["blocks"]
    7
    """
    random = generator(rng)
    names = treatment_names(treatments, 3, MOST_TREATMENTS, "For more, use the resolvable design, alpha.")
    k = incomplete_size(block_size, len(names))
    lam = None if concurrence is None else whole("The concurrence", concurrence, 1)
    try:
        if lam is None:
            p, built, notes = choice.smallest(len(names), k)
        else:
            p = Balance(len(names), k, lam)
            built, notes = choice.requested(p), []
    except ShrinkageError as refusal:
        raise ShrinkageError(f"{refusal} {_resolvable_offer(len(names), k)}") from None
    if copies := repeats(built.design):
        notes.append(f"The design has {counted(copies, 'block')} with the same treatments as an earlier one.")
    book = _field_book(built.design, names, random)
    book.attrs = _attrs("BIBD", p, built.method, notes)
    return book


def _resolvable_offer(treatments: int, block_size: int) -> str:
    return (
        f"For nearly balanced blocks in 3 replicates, use alpha({treatments}, {block_size}, 3), or: "
        f"shrinkage design alpha --treatments {treatments} --block-size {block_size} --replicates 3"
    )


def _field_book(design: Incidence, names: pd.Index, random: np.random.Generator) -> pd.DataFrame:
    """Randomise the order of the blocks, the order within each, and which name each symbol stands for."""
    blocks = np.nonzero(design)[1].reshape(len(design), -1)
    plots = random.permutation(len(names))[random.permuted(random.permutation(blocks), axis=1)].ravel()
    block = np.repeat(np.arange(1, len(blocks) + 1), blocks.shape[1])
    return pd.DataFrame({"block": block, "plot": np.arange(1, len(plots) + 1), "treatment": names[plots]})


def _attrs(design: str, p: Balance, construction: str, notes: list[str]) -> dict[str, Any]:
    return {
        "design": design,
        "treatments": p.t,
        "blocks": p.b,
        "block_size": p.k,
        "replication": p.r,
        "concurrence": p.lam,
        "efficiency": p.lam * p.t / (p.r * p.k),
        "construction": construction,
        "notes": notes,
    }
