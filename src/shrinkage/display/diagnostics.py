"""Plots that check a model, from plain arrays. Each draws a bounded number of marks."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr, ndtri

from shrinkage.core.arrays import Floats
from shrinkage.display.plots import INTERVAL, RAW, SHRUNK, open_axes
from shrinkage.display.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 5_000
MOST_BINS, LEAST_IN_BIN = 20, 15
TAIL_SHARE = 0.04  # of the points drawn, which are the most extreme at each end


def residual_plot(fitted: Floats, residuals: Floats, ax: "Axes | None", xlabel: str, ylabel: str) -> "Axes":
    """Residuals against fitted values, with their mean and spread in bins. Many rows make a density."""
    ax = _axes(ax, xlabel, ylabel)
    if len(fitted) <= MOST_POINTS:
        size, alpha = (4, 0.6) if len(fitted) <= 500 else (2.5, 0.3)
        ax.plot(fitted, residuals, "o", color=SHRUNK, markersize=size, alpha=alpha, mew=0)
    else:
        _density(ax, fitted, residuals)
    ax.axhline(0, color="0.4", linewidth=0.8)
    x, mean, spread = binned(fitted, residuals)
    if len(x) > 1:
        ax.plot(x, mean, color=RAW, label="Mean")
        ax.plot(x, mean + spread, "--", color=RAW, linewidth=0.9, label="± 1 standard deviation")
        ax.plot(x, mean - spread, "--", color=RAW, linewidth=0.9)
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, fontsize="small", frameon=False)
    return ax


def qq_plot(values: Floats, ax: "Axes | None", ylabel: str) -> "Axes":
    """Sorted values against normal quantiles, with a line through the quartiles. No outlier is skipped."""
    ax = _axes(ax, "Normal quantile", ylabel)
    normal, ordered, line = qq_points(values, MOST_POINTS)
    ax.plot(normal, ordered, "o", color=SHRUNK, markersize=4, alpha=0.7, mew=0)
    ax.plot(normal[[0, -1]], line, color=RAW, linewidth=1)
    return ax


def binned(fitted: Floats, residuals: Floats) -> tuple[Floats, Floats, Floats]:
    """For bins of about equal size: the mean fitted value, and the residuals' mean and spread."""
    edges = np.quantile(fitted, np.linspace(0, 1, min(MOST_BINS, len(fitted) // LEAST_IN_BIN) + 1)[1:-1])
    bins = np.searchsorted(edges, fitted)
    counts = np.bincount(bins)
    filled = counts > 1
    x, mean, square = (
        np.bincount(bins, v)[filled] / counts[filled] for v in (fitted, residuals, residuals**2)
    )
    return x, mean, np.sqrt(np.maximum(square - mean**2, 0))


def qq_points(values: Floats, most: int) -> tuple[Floats, Floats, Floats]:
    """Normal quantiles and sorted values, thinned in the middle, and the ends of the quartiles' line."""
    ordered, count = np.sort(values), len(values)
    ranks, tail = np.arange(count), int(TAIL_SHARE * most)
    if count > most:
        spread = (ndtr(np.linspace(-6, 6, most - 2 * tail)) * (count - 1)).astype(int)
        ranks = np.unique([*ranks[:tail], *spread, *ranks[-tail:]])
    normal = ndtri((ranks + 0.5) / count)
    low, high = np.quantile(ordered, [0.25, 0.75])
    return normal, ordered[ranks], (low + high + (high - low) * normal[[0, -1]] / ndtri(0.75)) / 2


def _density(ax: "Axes", x: Floats, y: Floats) -> None:
    from matplotlib.colors import LinearSegmentedColormap, LogNorm

    counts, x_edges, y_edges = np.histogram2d(x, y, (120, 80))
    colours = LinearSegmentedColormap.from_list("density", [INTERVAL, SHRUNK])
    mesh = ax.pcolormesh(
        x_edges, y_edges, np.ma.masked_equal(counts.T, 0), cmap=colours, norm=LogNorm(vmin=1)
    )
    ax.use_sticky_edges = False
    ax.figure.colorbar(mesh, ax=ax, label="Rows")


def _axes(ax: "Axes | None", xlabel: str, ylabel: str) -> "Axes":
    ax = open_axes(ax, (6.4, 4.4))
    ax.set_xlabel(printable(xlabel), parse_math=False)
    ax.set_ylabel(printable(ylabel), parse_math=False)
    return ax
