"""The filter's loop over games. The state is laid out as the names below say, then an effect at a time."""

import math

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.jit import kernel

GOALS, SHOTS, XG, ODDS = range(4)
READINGS = 4
LEVEL, BELOW, ABOVE, PROMOTED, RELEGATED, BIAS = range(6)
EFFECTS = BIAS + READINGS
# Sums over the games' scores: the log likelihood at the mode less the prior's penalty, the log of how far
# the state's uncertainty widened the forecast, Pearson's statistic, and the number of games.
FIT, WIDENING, PEARSON, COUNT = range(4)
# Up to so many updates wait, and then change the covariance in one matrix product.
WAITING = 48
LEAST_KEPT = 1e-30  # of an entry that fades, far from where its square would overflow
# Odds have heavy tails, from line-ups and games with nothing at stake: Student's degrees of freedom.
ODDS_DF = 4.0


@kernel
def assimilate(
    mean: Floats,
    cov: Floats,
    sums: Floats,
    firsts: Integers,
    shares: Floats,
    advantage: Integers,
    sign: int,
    teams: Integers,
    hosted: Floats,
    fades: Floats,
    noise: Floats,
    years: Floats,
    owners: Integers,
    slopes: Floats,
    values: Floats,
    sizes: Floats,
    before: Floats,
) -> None:
    """Update `mean`, `cov` and `sums` in place, and write each game's predicted mean and variance `before`.

    Each effect has its first position and its share in the truth. `advantage` is the entry that each host
    adds to the level, and `sign` is the visitor's. `teams` is (games, 2), and `hosted` multiplies the level
    and the biases. `years` is the time since the game before. `owners` are the effects' readings.
    `values` and `sizes` are (games, READINGS): successes and trials, a count and its exposure or, for
    odds, a value and its precision. A size of zero is a missing reading.
    """
    n, binomial = len(mean), sign < 0
    loads, gain, fading = np.empty(3 + 2 * len(firsts)), np.empty(n), np.flatnonzero(fades)
    # The covariance is cov less the outer product of each row that is waiting. Fading waits too: until the
    # end, each entry of the state is held divided by the share of it that has been `kept`.
    waiting, rows, kept = np.empty((min(WAITING, n // 6), n)), 0, np.ones(n)
    # A reading loads on these few entries of the state.
    used = np.empty(3 + 2 * len(firsts), np.intp)
    for game in range(len(years)):
        if years[game] > 0:
            rate, share, least = 0.0, 1.0, 1.0
            for at in fading:
                if fades[at] != rate:
                    rate, share = fades[at], math.exp(-fades[at] * years[game])
                kept[at] *= share
                least = min(least, kept[at])
            if least < LEAST_KEPT:
                _fade(mean, cov, waiting[:rows], kept)
            for i in range(n):
                cov[i, i] += noise[i] * years[game] / kept[i] ** 2

        for reading in range(READINGS):
            value, size = values[game, reading], sizes[game, reading]
            if size == 0 and reading != GOALS:
                continue
            slope, count = slopes[reading], 3
            used[0], used[1], used[2] = LEVEL, advantage[teams[game, 0]], BIAS + reading
            loads[0], loads[1], loads[2] = slope * hosted[game], slope * hosted[game], hosted[game]
            for k in range(len(firsts)):
                load = slope * shares[k] + (1.0 if owners[k] == reading != GOALS else 0.0)
                if load != 0:
                    used[count], used[count + 1] = firsts[k] + teams[game, 0], firsts[k] + teams[game, 1]
                    loads[count], loads[count + 1] = load, sign * load
                    count += 2
            predicted, variance = 0.0, 0.0
            for j in range(n):
                gain[j] = 0.0
            for k in range(count):
                loads[k] *= kept[used[k]]
                at, load = used[k], loads[k]
                predicted += load * mean[at]
                for j in range(n):
                    gain[j] += load * cov[at, j]
            for row in range(rows):
                along = 0.0
                for k in range(count):
                    along += loads[k] * waiting[row, used[k]]
                for j in range(n):
                    gain[j] -= along * waiting[row, j]
            for k in range(count):
                variance += loads[k] * gain[used[k]]
            if reading == GOALS:
                before[game, 0], before[game, 1] = predicted, variance
            if size == 0:
                continue

            if reading == ODDS:
                surprise = (value - predicted) ** 2 / (variance + 1 / size)
                information = size * (ODDS_DF + 1) / (ODDS_DF + surprise)
                shift = variance * information * (value - predicted) / (1 + variance * information)
            else:  # Newton's steps to the mode, bounded so that a freak score cannot overshoot.
                shift, information = 0.0, 0.0
                for attempt in range(30):
                    rate = math.exp(predicted + shift)
                    expected = size * rate / (1 + rate) if binomial else size * rate
                    information = expected / (1 + rate) if binomial else expected
                    if attempt == 0 and reading == GOALS:
                        sums[PEARSON] += (value - expected) ** 2 / (
                            information * (1 + variance * information)
                        )
                    step = (variance * (value - expected) - shift) / (1 + variance * information)
                    shift += step / (1 + step * step) ** 0.5
                    if step * step < 1e-4:
                        break
            if reading == GOALS:
                rate = math.exp(predicted + shift)
                sums[FIT] += value * (predicted + shift) - size * (math.log1p(rate) if binomial else rate)
                sums[FIT] -= shift * shift / (2 * variance)
                sums[WIDENING] += math.log1p(variance * information)
                sums[COUNT] += 1

            if rows == len(waiting):
                _settle(cov, waiting)
                rows = 0
            root = math.sqrt(information / (1 + variance * information))
            pull = shift / variance
            for i in range(n):
                mean[i] += gain[i] * pull
                waiting[rows, i] = gain[i] * root
            rows += 1
    if rows:
        _settle(cov, waiting[:rows])
    if len(fading):
        _fade(mean, cov, waiting[:0], kept)


@kernel
def _fade(mean: Floats, cov: Floats, waiting: Floats, kept: Floats) -> None:
    for i in range(len(kept)):
        own = kept[i]
        mean[i] *= own
        for j in range(len(kept)):
            cov[i, j] *= own * kept[j]
    for row in range(len(waiting)):
        for j in range(len(kept)):
            waiting[row, j] *= kept[j]
    kept[:] = 1


@kernel
def _settle(cov: Floats, waiting: Floats) -> None:
    lost = np.dot(waiting.T, waiting)
    for i in range(len(cov)):
        for j in range(len(cov)):
            cov[i, j] -= lost[i, j]


@kernel
def foretell(
    mean: Floats,
    cov: Floats,
    firsts: Integers,
    shares: Floats,
    advantage: Integers,
    sign: int,
    teams: Integers,
    hosted: Floats,
) -> Floats:
    """The (games, 2) mean and variance of each game's truth. The arguments are those of `assimilate`."""
    found, size = np.zeros((len(teams), 2)), 2 + 2 * len(firsts)
    at, loads = np.empty(size, np.intp), np.empty(size)
    for game in range(len(teams)):
        at[0], at[1], loads[0], loads[1] = LEVEL, advantage[teams[game, 0]], hosted[game], hosted[game]
        for k in range(len(firsts)):
            at[2 * k + 2], at[2 * k + 3] = firsts[k] + teams[game, 0], firsts[k] + teams[game, 1]
            loads[2 * k + 2], loads[2 * k + 3] = shares[k], sign * shares[k]
        for i in range(size):
            found[game, 0] += loads[i] * mean[at[i]]
            for j in range(size):
                found[game, 1] += loads[i] * loads[j] * cov[at[i], at[j]]
    return found
