"""Tilted distributions: the normal posterior with one site's likelihood put back, by quadrature."""

from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.jit import kernel
from shrinkage.engine.families.protocol import GeneralisedFamily
from shrinkage.engine.objectives.quadrature import CELLS, add_scores, hermite_rule
from shrinkage.engine.objectives.sites import Marginals, SiteModel, Sites

# One update may change a variance by this factor at most: beyond it, the nodes missed the distribution.
MOST_CHANGE = 4.0


class Tilted(NamedTuple):
    """Moments are in the x and y of `Marginals`, which are standard normal once the sites have settled."""

    predictor: Floats  # at the mean of the effects
    value: float  # the deviance there, less twice the log of each site's mean ratio of likelihood to itself
    x: Floats  # the mean in each level
    x_variance: Floats
    y: Floats  # in each cell, the regression on x: its intercept, slope and residual variance
    y_slope: Floats
    y_variance: Floats
    scores: Floats  # the mean for each row's predictor and any other parameters, (1 + n, rows)

    def mismatch(self) -> float:
        """About twice the Kullback-Leibler divergence from the normal posterior, over all sites."""
        means = self.x @ self.x + self.y @ self.y + self.y_slope @ self.y_slope
        return float(means + (np.sum((self.x_variance - 1) ** 2) + np.sum((self.y_variance - 1) ** 2)) / 2)


class Tilting:
    """The likelihood over its sites, as a function of x and y that is one where both are zero."""

    def __init__(
        self, model: SiteModel, family: GeneralisedFamily, fixed: Floats, sites: Sites, normal: Marginals
    ) -> None:
        self.model, self.family, cells = model, family, model.cells
        centre, spread = normal.centre.take(model.level), normal.spread.take(model.level)
        self.predictor = fixed + (normal.mean + model.z * centre).take(cells.codes)
        self.along_x = (normal.slope + model.z * spread).take(cells.codes)
        self.along_y = normal.deviation.take(cells.codes)
        self.peak = cells.sums(family.scores(self.predictor)[0])
        # The log of a site, less its value at the mean: in y, x y and y^2 by cell, and in x and x^2 by level.
        pull = sites.s - sites.a * normal.mean - sites.b * centre
        in_y = [pull, -(sites.a * normal.slope + sites.b * spread), -sites.a * normal.deviation / 2]
        self.in_y = np.array(in_y) * normal.deviation
        self.in_x = model.by_level(pull * normal.slope - sites.b * normal.mean * spread)
        self.in_x += (sites.t - sites.c * normal.centre) * normal.spread
        self.in_xx = -model.by_level(normal.slope * (sites.a * normal.slope / 2 + sites.b * spread))
        self.in_xx -= sites.c * normal.spread**2 / 2

    def moments(self, nodes: tuple[int, int], others: int = 0) -> Tilted:
        """With `nodes` for x and for y, and with the scores of a row's `others` parameters."""
        model, level, rows = self.model, self.model.level, len(self.predictor)
        by_level, by_cell = np.zeros((3, model.levels)), np.zeros((3, len(level)))
        scores, size = np.zeros((1 + others, rows)), max(1, CELLS // (rows * nodes[1]))
        points, log_weights = _standard_rule(nodes[0])
        for start in range(0, len(points), size):
            xs = points[start : start + size]
            (integrals, ys, squares), given_x = self._over_y(xs, nodes[1], others)
            weights = log_weights[start : start + size, None] - np.outer(xs, self.in_x)
            weights -= np.outer(xs**2, self.in_xx)
            _add_cells(level.view(np.uint32), np.log(integrals), weights)
            np.exp(weights, out=weights)
            by_level += np.vander(xs, 3, increasing=True).T @ weights
            shares = weights.take(level, 1) / integrals
            ys *= shares
            by_cell += [ys.sum(0), xs @ ys, (shares * squares).sum(0)]
            for part, out in zip(given_x, scores, strict=True):
                add_scores(model.cells.codes.view(np.uint32), shares, part, out)

        total = by_level[0]
        x, x_square = by_level[1:] / total
        y, product, y_square = by_cell / total.take(level)
        x_variance = x_square - x**2 if model.centred else np.ones(model.levels)
        x_variance = np.clip(x_variance, 1 / MOST_CHANGE, MOST_CHANGE)
        covariance = product - y * x.take(level)
        y_slope = covariance / x_variance.take(level)
        y_variance = np.clip(y_square - y**2 - y_slope * covariance, 1 / MOST_CHANGE, MOST_CHANGE)
        y -= y_slope * x.take(level)
        scores /= total.take(level).take(model.cells.codes)
        value = -2 * float(self.peak.sum() + np.log(total).sum())
        return Tilted(self.predictor, value, x, x_variance, y, y_slope, y_variance, scores)

    def _over_y(self, xs: Floats, nodes: int, others: int) -> tuple[Floats, Floats]:
        """At each x, integrals of 1, y and y^2, (3, x, cells), and of the scores, (1 + others, x, rows)."""
        codes, rows = self.model.cells.codes.view(np.uint32), len(self.predictor)
        sums, scores = np.zeros((3, len(xs), len(self.peak))), np.zeros((1 + others, len(xs), rows))
        points, log_weights = _standard_rule(nodes)
        centres, size = self.predictor + xs[:, None, None] * self.along_x, max(1, CELLS // rows)
        for start in range(0, nodes, size):
            ys = points[start : start + size]
            at = centres + ys[:, None] * self.along_y
            log_likelihood, score, own = (
                self.family.all_scores(at) if others else (*self.family.scores(at), ())
            )
            ratios = _log_ratios(codes, log_likelihood, xs, ys, self.peak, self.in_y)
            np.exp(ratios, out=ratios)
            _add_powers(ys, np.exp(log_weights[start : start + size]), ratios, sums)
            for part, out in zip([score, *own], scores, strict=True):
                for i in range(len(xs)):
                    add_scores(codes, ratios[i], np.ascontiguousarray(part[i]), out[i])
        np.maximum(sums[0], 1e-300, out=sums[0])
        return sums, scores


def site_step(model: SiteModel, normal: Marginals, tilted: Tilted) -> Sites:
    """What each site lacks for the normal posterior to have its tilted moments, if no other site changed."""
    # The log ratio of the two normal densities, by powers of x and y.
    precision = 1 / tilted.y_variance
    in_y, in_yy, in_xy = tilted.y * precision, precision - 1, -tilted.y_slope * precision
    a, s = in_yy / normal.deviation**2, in_y / normal.deviation
    if not model.centred:
        return Sites(s + a * normal.mean, a, np.zeros(len(a)), np.zeros(len(a)), np.zeros(len(a)))
    in_x = tilted.x / tilted.x_variance + model.by_level(in_xy * tilted.y)
    in_xx = 1 / tilted.x_variance - 1 + model.by_level(precision * tilted.y_slope**2)
    # Then by powers of x and o, and last of u and o.
    cross = in_xy / normal.deviation - a * normal.slope
    t = (in_x - model.by_level(s * normal.slope)) / normal.spread
    c = (in_xx - model.by_level(normal.slope * (a * normal.slope + 2 * cross))) / normal.spread**2
    b = cross / normal.spread.take(model.level)
    s += a * normal.mean + b * normal.centre.take(model.level)
    return Sites(s, a, b, t + c * normal.centre + model.by_level(b * normal.mean), c)


def _standard_rule(nodes: int) -> tuple[Floats, Floats]:
    """Points and log weights for a mean over the standard normal distribution."""
    points, log_weights = hermite_rule(nodes, 1)
    return points[:, 0], log_weights - points[:, 0] ** 2 / 2


@kernel
def _log_ratios(
    codes: Integers, log_likelihood: Floats, xs: Floats, ys: Floats, peak: Floats, site: Floats
) -> Floats:
    """Of each cell's likelihood to its site: (x, y, cells)."""
    out = np.empty((len(xs), len(ys), site.shape[1]))
    for i, x in enumerate(xs):
        for j, y in enumerate(ys):
            for cell in range(site.shape[1]):
                slope = site[0, cell] + x * site[1, cell] + y * site[2, cell]
                out[i, j, cell] = -peak[cell] - y * slope
            for row in range(len(codes)):
                out[i, j, codes[row]] += log_likelihood[i, j, row]
    return out


@kernel
def _add_powers(ys: Floats, weights: Floats, ratios: Floats, out: Floats) -> None:
    """Weigh `ratios` in place, and add them times 1, y and y^2."""
    for i in range(len(ratios)):
        for j, y in enumerate(ys):
            for cell in range(ratios.shape[2]):
                ratios[i, j, cell] *= weights[j]
            for power in range(3):
                factor = y**power
                for cell in range(ratios.shape[2]):
                    out[power, i, cell] += factor * ratios[i, j, cell]


@kernel
def _add_cells(levels: Integers, values: Floats, out: Floats) -> None:
    for node in range(len(out)):
        for cell in range(len(levels)):
            out[node, levels[cell]] += values[node, cell]
