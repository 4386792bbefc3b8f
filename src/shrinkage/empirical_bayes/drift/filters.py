"""Kalman filters along each unit's periods.

A unit's value in a period is a + d + noise, where a is its long-run value and d an Ornstein-Uhlenbeck drift.
Cells are sorted by unit and time, and `first` marks where a unit starts. At each cell d is multiplied by
`carried`, which is zero at a start, and gains the variance `fresh`. With no data, `noise` is infinite.
"""

from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.jit import kernel


class Filtered(NamedTuple):
    """What a unit's cells so far say, whatever the population of `a`.

    `value` measures a, with this `variance`. Given a, d has mean `form` - `gain` a, and variance `doubt`.
    """

    value: Floats
    variance: Floats
    form: Floats
    gain: Floats
    doubt: Floats
    drifting: Floats  # the variance of d, in the long run


@kernel
def whiten(
    first: Mask, carried: Floats, noise: Floats, fresh: Floats, lasting: float, columns: Floats
) -> Floats:
    """The standardised innovations of (cells, columns), if a has mean zero."""
    size, width = columns.shape
    out = np.empty((size, width))
    a, d = np.zeros(width), np.zeros(width)
    aa = ad = dd = 0.0
    for i in range(size):
        rho = carried[i]
        if first[i]:
            aa = lasting
            for j in range(width):
                a[j] = 0.0
        ad, dd = rho * ad, rho * rho * dd + fresh[i]
        total = aa + 2 * ad + dd + noise[i]
        on_a, on_d, scale = (aa + ad) / total, (ad + dd) / total, 1 / np.sqrt(total)
        for j in range(width):
            error = columns[i, j] - a[j] - rho * d[j]
            out[i, j] = error * scale
            a[j] += on_a * error
            d[j] = rho * d[j] + on_d * error
        aa, ad, dd = aa - on_a * (aa + ad), ad - on_a * (ad + dd), dd - on_d * (ad + dd)
    return out


@kernel
def weigh_best(first: Mask, carried: Floats, noise: Floats, fresh: Floats, values: Floats) -> Floats:
    """The `Filtered` at each cell, by generalised least squares: the filter also runs on a column of ones."""
    out = np.empty((5, len(values)))
    information = score = form = gain = doubt = 0.0
    for i in range(len(values)):
        rho = carried[i]
        if first[i]:
            information = score = 0.0
        form, gain, doubt = rho * form, rho * gain, rho * rho * doubt + fresh[i]
        precision = 1 / (doubt + noise[i])
        information += precision * (1 - gain) ** 2
        score += precision * (1 - gain) * (values[i] - form)
        step = doubt * precision
        form, gain, doubt = form + step * (values[i] - form), gain + step * (1 - gain), doubt * (1 - step)
        out[0, i], out[1, i] = score / information if information > 0 else 0.0, 1 / information
        out[2, i], out[3, i], out[4, i] = form, gain, doubt
    return out


@kernel
def weigh_faded(
    first: Mask, carried: Floats, noise: Floats, fresh: Floats, values: Floats, weights: Floats, kept: Floats
) -> Floats:
    """The `Filtered` of a running mean, in which earlier `weights` are multiplied by `kept` at each cell."""
    out = np.zeros((5, len(values)))
    total = mean = variance = covariance = drift = 0.0  # of the mean's error, of that with d, and of d
    for i in range(len(values)):
        if first[i]:
            total = mean = variance = covariance = 0.0
        total, covariance = total * kept[i] + weights[i], covariance * carried[i]
        drift = carried[i] ** 2 * drift + fresh[i]
        if weights[i] > 0:
            new = weights[i] / total
            mean += new * (values[i] - mean)
            variance = (1 - new) * ((1 - new) * variance + 2 * new * covariance) + new**2 * (drift + noise[i])
            covariance += new * (drift - covariance)
        gain = covariance / variance if variance > 0 else 0.0
        out[0, i], out[1, i] = mean, variance if variance > 0 else np.inf
        out[2, i], out[3, i], out[4, i] = gain * mean, gain, max(drift - gain * covariance, 0.0)
    return out


@kernel
def contrast(first: Mask, carried: Floats, noise: Floats, fresh: Floats, values: Floats) -> Floats:
    """By unit: the restricted deviance of its cells about its own mean, that mean, and its precision."""
    out = np.zeros((3, first.sum()))
    unit = -1
    information = mean = form = gain = doubt = deviance = 0.0
    product = 1.0  # of the factors whose log is still to be taken from the deviance
    for i in range(len(values)):
        rho = carried[i]
        if first[i]:
            unit += 1
            information = mean = deviance = 0.0
        form, gain, doubt = rho * form, rho * gain, rho * rho * doubt + fresh[i]
        precision = 1 / (doubt + noise[i])
        if precision > 0:
            error, before = values[i] - form - (1 - gain) * mean, information
            information += precision * (1 - gain) ** 2
            mean += precision * (1 - gain) * error / information
            if before > 0:
                share = precision * before / information
                deviance, product = deviance + share * error**2, product * share
            step = doubt * precision
            form, gain, doubt = form + step * (values[i] - form), gain + step * (1 - gain), doubt * (1 - step)
        if i + 1 == len(values) or first[i + 1] or not 1e-100 < product < 1e100:
            deviance, product = deviance - np.log(product), 1.0
            out[0, unit], out[1, unit], out[2, unit] = deviance, mean, information
    return out
