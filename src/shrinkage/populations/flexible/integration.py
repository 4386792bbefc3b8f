"""The compiled loops: units' likelihoods on a grid, and their posteriors under a tabulated prior.

A likelihood is a function of t, the distance from the unit's own centre on the scale of the link. Its
`kind` says what its two numbers `a` and `b` mean: see `likelihoods.py`.
"""

import math

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.jit import inlined, light_kernel
from shrinkage.estimates.uncertainty import Positions

NORMAL, BINOMIAL, POISSON = range(3)
REACH = 7.0  # standard errors, beyond which a likelihood is left out
MANY_TRIALS = 2_000
MOST_ADDED = 400  # nodes that a unit may need besides the grid's


@inlined
def _at(kind: int, t: float, a: float, b: float) -> tuple[float, float]:
    """The log likelihood, and the true value relative to that at the centre."""
    if kind == NORMAL:
        square = (t / a) ** 2
        return (-0.5 * square if b == 0 else -0.5 * (1 / b + 1) * math.log1p(b * square)), t
    ratio = math.exp(min(t, 300.0))
    if kind == POISSON:
        return a * t - b * (ratio - 1), ratio
    total = (b + 0.5 + (a + 0.5) * ratio) / (a + b + 1)
    if a + b < MANY_TRIALS:
        return a * t - (a + b) * math.log(total), ratio / total
    # The rarer outcome's form is slower, but keeps its digits.
    rare, step = (a, t) if a < b else (b, -t)
    grown = (rare + 0.5) / (a + b + 1) * math.expm1(min(step, 300.0))
    return rare * step - (a + b) * math.log1p(grown), ratio / total


@inlined
def _window(kind: int, noise: float, a: float, b: float) -> tuple[float, float]:
    fall = REACH**2 / 2
    if kind == NORMAL:
        half = noise * (REACH if b == 0 else min(math.sqrt(math.expm1(2 * fall * b) / b), 1e4))
        return -half, half
    return -REACH * noise - fall / (2 * a), REACH * noise + (fall / (2 * b) if kind == BINOMIAL else 0.0)


@inlined
def _between(grid: Floats, prior: Floats, cell: int, centre: float, t: float) -> float:
    """The log prior in a cell. It is level beyond the grid's ends."""
    share = (t - (grid[cell] - centre)) / (grid[cell + 1] - grid[cell])
    return prior[cell] + (prior[cell + 1] - prior[cell]) * min(max(share, 0.0), 1.0)


@light_kernel(lambda kind, grid, location, *_: 2 * len(grid) * len(location))
def on_grid(kind: int, grid: Floats, location: Floats, squeeze: Floats, a: Floats, b: Floats) -> Floats:
    """Likelihoods as (units, points), each made wider by 1 / `squeeze` with its area kept."""
    out = np.empty((len(location), len(grid)))
    for i in range(len(location)):
        for j in range(len(grid)):
            # The floor avoids slow subnormals.
            log = _at(kind, (grid[j] - location[i]) * squeeze[i], a[i], b[i])[0]
            out[i, j] = squeeze[i] * math.exp(max(log, -200.0))
    return out


@light_kernel(lambda part, parts, kind, units, priors, *_: 6 * len(units[0]) * len(priors[0]))
def integrate(
    part: int,
    parts: int,
    kind: int,
    units: tuple[Floats, Floats, Floats, Floats],
    priors: tuple[Floats, Floats, Positions],
    asked: Floats,
    inverse: bool,
    moments: Floats,
    answers: Floats,
) -> None:
    """Fill in each unit's `moments` (the mean and sd of t, then of the relative value) and its `answers`.

    Those are the values of t with the `asked` areas below them if `inverse`, and otherwise the areas above
    the `asked` values. `priors` is the grid, rows of log densities and each unit's row. The nodes are the
    grid's, with more where the likelihood is sharp, and the log posterior is straight between them.
    """
    location, noise, a, b = units
    grid, table, rows = priors
    size = len(grid) + MOST_ADDED
    t, logs, value = np.empty(size), np.empty(size), np.empty(size)
    density, below = np.empty(size), np.empty(size)
    for i in range(part * len(location) // parts, (part + 1) * len(location) // parts):
        prior, centre, error = table[rows[i]], location[i], noise[i]
        low, high = _window(kind, error, a[i], b[i])
        if grid[0] < centre < grid[-1] or not math.isfinite(low + high):
            low, high = max(low, min(grid[0] - centre, -1.0)), min(high, max(grid[-1] - centre, 1.0))
        cell = 0
        while cell < len(grid) - 2 and grid[cell + 1] - centre <= low:
            cell += 1
        count, last = 1, len(grid) - 1
        t[0], logs[0] = low, _between(grid, prior, cell, centre, low)
        while t[count - 1] < high and cell < last:
            start, end = t[count - 1], high if cell == last - 1 else min(grid[cell + 1] - centre, high)
            if end - start > max(0.5 * error, 0.5 * (max(start, -end) - 4 * error)):
                # Even steps in asinh are half a standard error near the centre, and grow away from it.
                first, span = math.asinh(start / (4 * error)), math.asinh(end / (4 * error))
                pieces = min(math.ceil(8 * (span - first)), size - count - (last - cell))
                for piece in range(1, pieces):
                    t[count] = 4 * error * math.sinh(first + (span - first) * piece / pieces)
                    logs[count] = _between(grid, prior, cell, centre, t[count])
                    count += 1
            t[count], logs[count] = end, _between(grid, prior, cell, centre, end)
            count, cell = count + 1, cell + 1
        top = -np.inf
        for j in range(count):
            likelihood, value[j] = _at(kind, t[j], a[i], b[i])
            logs[j] += likelihood
            top = max(top, logs[j])

        total, mean_t, mean_value, unit = 0.0, 0.0, 0.0, min(error, grid[-1] - grid[0])
        for j in range(count):
            density[j] = math.exp(max(logs[j] - top, -600.0))
            below[j] = density[j] * (t[min(j + 1, count - 1)] - t[max(j - 1, 0)]) / unit
            total += below[j]
            mean_t += below[j] * t[j]
            mean_value += below[j] * value[j]
        mean_t, mean_value, square_t, square_value = mean_t / total, mean_value / total, 0.0, 0.0
        for j in range(count):
            square_t += below[j] * (t[j] - mean_t) ** 2
            square_value += below[j] * (value[j] - mean_value) ** 2
        moments[0, i], moments[1, i] = mean_t, math.sqrt(square_t / total)
        moments[2, i], moments[3, i] = mean_value, math.sqrt(square_value / total)

        below[0] = 0.0
        for j in range(1, count):
            rise = logs[j] - logs[j - 1]
            height = (density[j] - density[j - 1]) / rise if abs(rise) > 1e-6 else density[j]
            below[j] = below[j - 1] + height * (t[j] - t[j - 1])
        known = below if inverse else t
        for k in range(asked.shape[1]):
            sought = asked[i, k] * below[count - 1] if inverse else min(max(asked[i, k], low), t[count - 1])
            j, last = 0, count - 1
            while last - j > 1:
                middle = (j + last) // 2
                j, last = (middle, last) if known[middle] < sought else (j, middle)
            share = min((sought - known[j]) / max(known[last] - known[j], 1e-300), 1.0)
            rise = min(max(logs[last] - logs[j], -30.0), 30.0)
            rise = rise if abs(rise) > 1e-9 else 1e-9
            if inverse:
                answers[i, k] = t[j] + (t[last] - t[j]) * math.log1p(share * math.expm1(rise)) / rise
            else:
                within = (below[last] - below[j]) * math.expm1(share * rise) / math.expm1(rise)
                answers[i, k] = max(1 - (below[j] + within) / below[count - 1], 0.0)
