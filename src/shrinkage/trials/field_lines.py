"""Where a field's rows, or its columns, lie."""

import re

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats
from shrinkage.formula.coding.timelines import natural_timeline


def line_places(labels: pd.Index) -> Floats:
    """Lines counted in ones, as 1, R1 or A, keep their gaps. Any others, such as metres, are a step apart."""
    timeline = natural_timeline(labels, whole=True)
    if timeline is None:
        return _ranks([_padded(str(label)) for label in labels])
    places = timeline.places(labels)
    in_ones = not (places % 1).any() and np.diff(np.sort(places)).min(initial=np.inf) == 1
    return places if in_ones else _ranks(places)


def _ranks(values: Floats | list[str]) -> Floats:
    return np.argsort(np.argsort(values)).astype(float)


def _padded(label: str) -> str:
    """So that N2 sorts before N10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), label)
