"""A document as strict JSON. What JSON lacks is written `{"$tag": [parts]}`, from a closed list of tags."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.storage.frames import FRAMES, frame_parts
from shrinkage.storage.scalars import SCALARS, scalar_parts


def to_json(value: Any, add: Callable[[np.ndarray], str]) -> Any:
    """`add` stores an array, and returns its name. NumPy's scalars become Python's."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list):
        return [to_json(item, add) for item in value]
    parts: list
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: to_json(item, add) for key, item in value.items()}
        tag, parts = "mapping", [list(value), list(value.values())]
    elif isinstance(value, np.ndarray):
        tag, parts = "array", [add(value)]
    elif isinstance(value, pd.Index | pd.Series | pd.DataFrame):
        tag, parts = frame_parts(value)
    else:
        tag, parts = scalar_parts(value)
    return {f"${tag}": to_json(parts, add)}


def from_json(tree: Any, take: Callable[[str], np.ndarray]) -> Any:
    """`take` returns the array of a name."""
    makers: dict[str, Callable[..., Any]] = {
        "array": take,
        "mapping": lambda keys, items: dict(zip(keys, items, strict=True)),
        **SCALARS,
        **FRAMES,
    }

    def made(node: Any) -> Any:
        if isinstance(node, list):
            return [made(item) for item in node]
        if not isinstance(node, dict):
            return node
        if any(key.startswith("$") for key in node):
            [(tag, parts)] = node.items()
            return makers[tag[1:]](*made(parts))
        return {key: made(item) for key, item in node.items()}

    return made(tree)
