"""Randomised field books."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkage.designs.bibds.parameters import Parameters, concurrence_step, verify
from shrinkage.designs.bibds.search import BUDGET, Search
from shrinkage.errors import ShrinkageError
from shrinkage.uncertainty import Seed, generator


def rcbd(treatments: Any, blocks: int, rng: Seed = None) -> pd.DataFrame:
    """A randomised complete block design."""
    names = _names(treatments)
    return _field_book(np.ones((blocks, len(names)), dtype=bool), names, rng)


def bibd(treatments: Any, block_size: int, concurrence: int | None = None, rng: Seed = None) -> pd.DataFrame:
    """A balanced incomplete block design."""
    names = _names(treatments)
    p = Parameters(len(names), block_size, concurrence or concurrence_step(len(names), block_size))
    if not (found := Search(10 * BUDGET).find(p)):
        raise ShrinkageError(f"The search for {p} gave up.")
    design = found[0].develop(found[1], p.t)
    verify(design, p)
    return _field_book(design, names, rng)


def _names(treatments: Any) -> pd.Index:
    return pd.Index(range(1, treatments + 1) if isinstance(treatments, int) else treatments)


def _field_book(design: np.ndarray, names: pd.Index, rng: Seed) -> pd.DataFrame:
    random = generator(rng)
    blocks = np.nonzero(design)[1].reshape(len(design), -1)
    plots = random.permutation(len(names))[random.permuted(random.permutation(blocks), axis=1)].ravel()
    block = np.repeat(np.arange(1, len(blocks) + 1), blocks.shape[1])
    return pd.DataFrame({"block": block, "plot": np.arange(1, len(plots) + 1), "treatment": names[plots]})
