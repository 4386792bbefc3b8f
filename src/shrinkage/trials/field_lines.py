"""Where a field's rows, or its columns, lie."""

import re

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers
from shrinkage.formula.coding.timelines import natural_timeline
from shrinkage.tables.labels import Labels

ROMAN = re.compile(r"c{0,3}(xc|xl|l?x{0,3})(ix|iv|v?i{0,3})")
MEASURED = re.compile(r"([-+]?\d+(?:\.\d+)?)\s*([^\W\d]+)")  # a number and its unit
NUMERALS = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100}


def line_places(lines: Labels) -> Floats | None:
    """Of each level, or None if nothing shows their order.

    Lines counted in ones, as 1, R1, A or IV, keep their gaps. Any others, such as metres, are a step apart.
    """
    counted = _counts(lines.levels)
    if lines.ordered and not (counted is not None and _monotonic(counted)):
        return np.arange(len(lines.levels), dtype=float)
    if counted is not None:
        in_ones = not (counted % 1).any() and np.diff(np.sort(counted)).min(initial=np.inf) == 1
        return counted if in_ones else _ranks(counted)
    labels = [str(label) for label in lines.levels]
    measured = [found for label in labels if (found := MEASURED.fullmatch(label))]
    if len(measured) == len(labels) and len({found[2] for found in measured}) == 1:
        return _ranks(np.array([float(found[1]) for found in measured]))
    if len(labels) < 3 or all(re.search(r"\d", label) for label in labels):
        return _ranks([_padded(label) for label in labels])
    return _as_walked(lines.codes, labels)


def _counts(levels: pd.Index) -> Floats | None:
    """Numbers, letters or Roman numerals, after any word that all the labels share."""
    words = [re.split(r"[\s_.-]+", str(label).strip()) for label in levels]
    last = pd.Index([own[-1] for own in words])
    shared = len({tuple(own[:-1]) for own in words}) == 1 and last.is_unique
    roman = shared and all(word and ROMAN.fullmatch(word.lower()) for word in last)
    if roman and last.str.len().max() > 1 and last.str.lower().is_unique:  # C alone is a letter
        return np.array([_roman(word.lower()) for word in last], float)
    for labels in (levels, last) if shared else (levels,):
        if timeline := natural_timeline(labels, whole=True):
            return timeline.places(labels)
    return None


def _roman(numeral: str) -> int:
    values = [NUMERALS[letter] for letter in numeral]
    return sum(-own if own < after else own for own, after in zip(values, [*values[1:], 0], strict=True))


def _as_walked(codes: Integers, labels: list[str]) -> Floats | None:
    """The order in which names first appear, if the table goes from neighbour to neighbour in that order.

    One that was sorted by those names does so too, and shows nothing.
    """
    places = _ranks(np.unique(codes, return_index=True)[1])
    steps = np.abs(np.diff(places[codes]))
    walked = np.isin(steps[steps > 0], (1, len(labels) - 1)).mean() > 0.8
    return places if walked and not _monotonic(places[np.argsort([s.casefold() for s in labels])]) else None


def _monotonic(values: Floats) -> bool:
    return len(set(np.sign(np.diff(values)))) < 2


def _ranks(values: Floats | Integers | list[str]) -> Floats:
    return np.argsort(np.argsort(values)).astype(float)


def _padded(label: str) -> str:
    """So that N2 sorts before N10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), label)
