"""Refuse on loading what would otherwise fail, or mislead, at the first prediction.

Compiled loops check no positions, so those that reach one are checked here.
"""

from typing import Any

import numpy as np

from shrinkage.core.arrays import Floats, Integers


def numbers(stored: Any, *shape: int) -> Any:
    if not (isinstance(stored, np.ndarray) and stored.shape == shape and np.isfinite(stored).all()):
        raise ValueError(f"not finite numbers of shape {shape}")
    return stored


def number(stored: Any) -> float:
    return float(numbers(np.array(stored)))


def covariance(stored: Any, size: int) -> Floats:
    if (numbers(stored, size, size).diagonal() < 0).any():
        raise ValueError("a negative variance")
    return stored


def positions(stored: Any, end: int, start: int = 0) -> Integers:
    if stored.ndim != 1 or stored.dtype.kind != "i" or ((stored < start) | (stored >= end)).any():
        raise ValueError("a position out of range")
    return stored


def texts(stored: Any) -> list[str]:
    if not (isinstance(stored, list) and all(isinstance(text, str) for text in stored)):
        raise ValueError("not a list of texts")
    return stored
