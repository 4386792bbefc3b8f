"""Field books of the designs that are found by a search on the efficiency factor."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from math import ceil
from typing import Literal

import numpy as np
import pandas as pd

from shrinkage.core.arguments import Seed, generator
from shrinkage.core.arrays import Mask
from shrinkage.core.errors import ShrinkageError, listing, unknown
from shrinkage.designs.fields import end_to_end, randomised
from shrinkage.designs.interchange import starts
from shrinkage.designs.interchange.allocation import Allocation
from shrinkage.designs.requests import incomplete_size, spelled, treatment_names, whole

MOST_TREATMENTS = 5_000
MOST_REPLICATES = 20
MOST_PLOTS = MOST_TREATMENTS * MOST_REPLICATES
MOST_GROUPS = 2_000  # the order of the search's matrices

Names = Iterable[Hashable]


def alpha(
    treatments: int | Names, block_size: int, replicates: int, rng: Seed = None, *, blocks_per_row: int = 1
) -> pd.DataFrame:
    """Plan resolvable incomplete blocks: each replicate holds every treatment once, in small blocks.

    Parameters
    ----------
    treatments
        Their names, or a count, which names them 1, 2, 3 and so on. At most 5,000.
    block_size
        The most plots that a block may have. A replicate has as few blocks as that allows, and they
        differ by at most one plot. The design may have up to 2,000 blocks.
    replicates
        From 2 to 20.
    rng
        A seed or a NumPy Generator. Without one, each call randomises afresh.
    blocks_per_row
        How many blocks lie end to end in a row of the field. Each replicate starts a new row.

    Returns
    -------
    DataFrame
        The field book: `replicate`, `block`, `plot`, `treatment`, `row` and `column`. Blocks, plots and
        rows are numbered through the trial. Its `attrs` hold `design`, `treatments`, `replicates`,
        `blocks`, `block_size` (the largest), `efficiency` and `notes`.

    Examples
    --------
    >>> round(alpha(49, 7, 3, rng=1).attrs["efficiency"], 4)
    0.8421
    """
    random, names = generator(rng), treatment_names(treatments, 3, MOST_TREATMENTS)
    size = incomplete_size(block_size, len(names))
    blocks_per_row = min(whole("The number of blocks in a row", blocks_per_row, 1), len(names))
    found = _resolvable(len(names), ceil(len(names) / size), replicates, "ignored")
    book = _field_book("alpha", found, _shuffled(names, random), random, found.efficiency)
    if (largest := book.attrs["block_size"]) < size:
        book.attrs["notes"].append(
            f"The largest block has {largest:,} plots, not {size:,}, so that blocks differ by at most one."
        )
    return end_to_end(book, blocks_per_row)


def row_column(treatments: int | Names, rows: int, replicates: int, rng: Seed = None) -> pd.DataFrame:
    """Plan a resolvable row-column design: each replicate is a grid that holds every treatment once.

    Parameters
    ----------
    treatments, replicates, rng
        As in `alpha`.
    rows
        The rows of one replicate. It has as many columns as it needs, and the last may be partly empty.

    Returns
    -------
    DataFrame
        The field book, as for `alpha`, with each row a block. Its `efficiency` allows for each replicate's
        rows and columns.
    """
    random, names = generator(rng), treatment_names(treatments, 4, MOST_TREATMENTS)
    rows = whole("The number of rows", rows, 2)
    if rows >= len(names):
        raise ShrinkageError(
            f"{len(names):,} treatments in {rows:,} rows make one column. Give the rows of one replicate."
        )
    found = _resolvable(len(names), rows, replicates, "fixed")
    return _field_book("row-column", found, _shuffled(names, random), random, found.efficiency)


def augmented(treatments: int | Names, checks: int | Names, blocks: int, rng: Seed = None) -> pd.DataFrame:
    """Plan an augmented design: each new treatment has one plot, and each check has one in every block.

    Parameters
    ----------
    treatments, rng
        As in `alpha`.
    checks
        Two or more names, which may also be among the treatments. A count names them "check 1" and so on.
    blocks
        At least 2. They differ by at most one plot.

    Returns
    -------
    DataFrame
        The field book, as for `alpha`, in one replicate. Its `attrs` also list the `checks`.
    """
    return _partly_replicated("augmented", treatments, 0, blocks, checks, rng)


def partially_replicated(
    treatments: int | Names, repeated: int | Names, blocks: int, rng: Seed = None, *, checks: int | Names = 0
) -> pd.DataFrame:
    """Plan a partially replicated design: some treatments have two plots, and the others one.

    Parameters
    ----------
    treatments, blocks, rng, checks
        As in `augmented`, but checks are optional.
    repeated
        The treatments that have a plot in each of two blocks: their names, or how many to draw at random.
        Without checks, there must be at least as many as blocks.

    Returns
    -------
    DataFrame
        The field book, as for `alpha`, in one replicate. Its `attrs` also list `checks` and `repeated`.
    """
    return _partly_replicated("partially replicated", treatments, repeated, blocks, checks, rng)


def _resolvable(
    treatments: int, rows: int, replicates: int, columns: Literal["ignored", "fixed"]
) -> Allocation:
    replicates = whole("The number of replicates", replicates, 2)
    if replicates > MOST_REPLICATES:
        raise ShrinkageError(
            f"The limit is {MOST_REPLICATES} replicates. Use fewer, or plan each site apart."
        )
    if columns == "ignored":
        _check_size(replicates * rows, "blocks", "Use larger blocks or fewer replicates.")
        groups, remedy = "blocks", "Use larger blocks or more replicates."
    else:
        lines = replicates * (rows + ceil(treatments / rows))
        _check_size(lines, "rows and columns", "Use a squarer replicate, or fewer of them.")
        groups, remedy = "rows and columns", "Use a squarer replicate, or more of them."
    ordered = starts.replicated(treatments, rows, replicates, columns)
    if ordered.error_df < 1:
        raise ShrinkageError(f"The treatments and {groups} leave no degrees of freedom for error. {remedy}")
    start = starts.connected(ordered)
    if not start.efficiency:
        raise ShrinkageError(f"The search found no layout in which all treatments can be compared. {remedy}")
    return start if start.efficiency > start.bound - 1e-12 else _improved(start)  # as a lattice does


def _partly_replicated(
    design: str, treatments: int | Names, repeated: int | Names, blocks: int, checks: int | Names, rng: Seed
) -> pd.DataFrame:
    random, names = generator(rng), treatment_names(treatments, 2, MOST_TREATMENTS)
    blocks, standards = whole("The number of blocks", blocks, 2), _checks(checks)
    if not np.iterable(treatments) and len(both := standards[spelled(standards).isin(spelled(names))]):
        raise ShrinkageError(
            f"The treatments are numbered from 1 to {len(names):,}, which takes in the checks' names "
            f"{listing(both)}. Name the checks otherwise, or list the treatments."
        )
    entries = _shuffled(names[~spelled(names).isin(spelled(standards))], random)
    twice = _repeated(repeated, entries, standards)
    plots = len(standards) * blocks + len(entries) + int(twice.sum())
    if len(entries) + twice.sum() < blocks:
        raise ShrinkageError(
            f"Some of the {blocks:,} blocks would hold nothing but checks. Use fewer blocks."
        )
    if plots > MOST_PLOTS:
        raise ShrinkageError(
            f"{plots:,} plots would pass the limit of {MOST_PLOTS:,}. Use fewer checks or blocks."
        )
    _check_size(blocks + ceil(plots / blocks), "rows and columns", "Choose blocks that make a squarer field.")
    if plots < blocks + len(standards) + len(entries):
        remedy = "Use two or more checks."
        if design != "augmented":
            remedy = f"Repeat at least {blocks:,} treatments, use fewer blocks, or add checks."
        raise ShrinkageError(f"The treatments and blocks leave no degrees of freedom for error. {remedy}")
    found = _improved(starts.partly_replicated(len(standards), int(twice.sum()), int((~twice).sum()), blocks))
    ordered = pd.Index(
        [*_shuffled(standards, random), *entries[twice], *entries[~twice]], tupleize_cols=False
    )
    book = _field_book(design, found, ordered, random, replace(found, columns="ignored").efficiency)
    book.attrs |= {"checks": standards.tolist(), "repeated": names[names.isin(entries[twice])].tolist()}
    return book


def _checks(checks: int | Names) -> pd.Index:
    if np.iterable(checks):
        return treatment_names(checks, 0, MOST_TREATMENTS, noun="check")
    count = whole("The number of checks", checks, 0)
    return _checks(f"check {number}" for number in range(1, count + 1))


def _repeated(repeated: int | Names, entries: pd.Index, checks: pd.Index) -> Mask:
    """Which of the entries, whose order is random, have two plots."""
    if not np.iterable(repeated):
        count = whole("The number of repeated treatments", repeated, 0)
        if count > len(entries):
            raise ShrinkageError(
                f"There are only {len(entries):,} treatments, so {count:,} cannot be repeated."
            )
        return np.arange(len(entries)) < count
    named = spelled(treatment_names(repeated, 0, MOST_TREATMENTS, noun="repeated treatment"))
    if len(both := named[named.isin(spelled(checks))]):
        raise ShrinkageError(f"Give {listing(both)} as a check or as a repeated treatment, not as both.")
    if len(strangers := named[~named.isin(spelled(entries))]):
        raise unknown("treatment", strangers[0], sorted(spelled(entries)))
    return spelled(entries).isin(named)


def _check_size(count: int, groups: str, remedy: str) -> None:
    if count > MOST_GROUPS:
        raise ShrinkageError(f"{count:,} {groups} would pass the limit of {MOST_GROUPS:,}. {remedy}")


def _shuffled(names: pd.Index, random: np.random.Generator) -> pd.Index:
    return names[random.permutation(len(names))]


def _improved(start: Allocation) -> Allocation:
    # Imported here, so that refusals and balanced designs do not wait for Numba.
    from shrinkage.designs.interchange.search import improved

    return improved(start)


def _field_book(
    design: str, found: Allocation, names: pd.Index, random: np.random.Generator, efficiency: float
) -> pd.DataFrame:
    book = randomised(found, names, random)
    book.attrs = {
        "design": design,
        "treatments": len(names),
        "replicates": int(book["replicate"].max()),
        "blocks": int(book["block"].max()),
        "block_size": int(book["column"].max()),
        "efficiency": efficiency,
        "notes": [],
    }
    return book
