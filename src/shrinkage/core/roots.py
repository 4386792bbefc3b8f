"""Roots of functions of one number. Importing SciPy's would take longer than a small fit."""

from collections.abc import Callable

import numpy as np

from shrinkage.core.arrays import Floats, Mask

MOST_STEPS = 400
PATIENCE = 4  # steps in which the bracket must halve, or it is bisected


def root_between(function: Callable[[float], float], a: float, b: float, tolerance: float = 1e-13) -> float:
    """Where `function` changes sign between `a` and `b`, by the Illinois form of false position."""
    at_a, at_b = function(a), function(b)
    widths: list[float] = []
    for _ in range(MOST_STEPS):
        if at_b == 0 or abs(b - a) <= tolerance * (1 + abs(b)):
            break
        widths.append(abs(b - a))
        slow = len(widths) > PATIENCE and widths[-1] > widths[-1 - PATIENCE] / 2
        new = (a + b) / 2 if slow else b - (b - a) * at_b / (at_b - at_a)
        if not min(a, b) <= new <= max(a, b):  # by rounding, or from an infinite value
            new = (a + b) / 2
        at_new = function(new)
        if (at_new < 0) == (at_b < 0):
            at_a /= 2  # so that the end which stays put is soon replaced too
        else:
            a, at_a = b, at_b
        b, at_b = new, at_new
    return float(b)


def bisected(too_low: Callable[[Floats], Mask], shape: tuple[int, ...], reach: float, steps: int) -> Floats:
    """Many roots at once, each within `reach` of zero. `too_low` says which guesses lie below theirs."""
    guesses = np.zeros(shape)
    for step in reach / 2 ** np.arange(1, steps + 1):
        guesses += np.where(too_low(guesses), step, -step)
    return guesses
