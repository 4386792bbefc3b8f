"""From the parameters of patterned blocks to S, and to its slopes in them."""

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.engine.model.layout import Layout
from shrinkage.engine.model.point import Point


def through_patterns(layout: Layout, variances: Point, correlations: Floats) -> tuple[Point, Floats]:
    """S over the design's columns, and along its axes its slopes in the variances, then correlations."""
    entries, places = layout.variances.entries, layout.places
    point = Point(variances.values[:, places], variances.axes[:, places[:, None], places])
    slopes = np.zeros((len(point), entries.count + len(layout.with_correlation), len(places), len(places)))
    columns = np.searchsorted(places, np.arange(entries.size))
    entry, i, j = np.arange(entries.count), columns[entries.rows], columns[entries.columns]
    slopes[:, entry, i, j] = slopes[:, entry, j, i] = 1
    count = 0
    for pattern, block, own in layout.patterned:
        rho = np.zeros(len(point)) if pattern.lags is None else correlations[:, count]
        matrices, by_variance, by_rho = pattern.evaluate(variances.values[:, own], rho)
        values, axes = np.linalg.eigh(np.where(np.isfinite(matrices), matrices, 0))
        point.values[:, block] = values * (values > 1e-14 * values[:, -1:])
        point.axes[:, block, block] = axes
        slopes[:, entries.diagonal[own], block, block] = axes.mT[:, None] @ by_variance @ axes[:, None]
        if pattern.lags is not None:
            slopes[:, entries.count + count, block, block] = axes.mT @ by_rho @ axes
            count += 1
    return point, slopes
