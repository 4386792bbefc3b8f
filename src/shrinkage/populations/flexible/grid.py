"""The points on which a prior is tabulated, and the units gathered into bins on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from shrinkage.core.arrays import Floats
from shrinkage.estimates.uncertainty import Positions
from shrinkage.populations.flexible.integration import BINOMIAL, NORMAL, on_grid
from shrinkage.populations.flexible.likelihoods import Likelihoods

NARROWEST = 0.6  # of a cell: a sum over the points still integrates a normal curve this wide
ANCHORS = ndtr(np.linspace(-2.6, 2.6, 27))
FEW_UNITS = 150  # which are not worth binning


class Bins(NamedTuple):
    typical: Likelihoods
    counts: Floats
    codes: Positions  # each unit's bin
    scatter: Floats | float = 0.0  # the variance of the centres in a bin, over the typical curve's


@dataclass(frozen=True, eq=False)
class Grid:
    """`centre` and `scale` say roughly where the bulk of the units' own values lies."""

    points: Floats
    centre: float
    scale: float

    @classmethod
    def around(cls, units: Likelihoods, sd: float, symmetric: bool) -> "Grid":
        """Close where the units are, and ever wider away from them. `sd` is the classical prior's."""
        places, noise = units.places(), units.expected_noise()
        precise = noise <= np.median(noise) * 1.001
        chosen, error = np.sort(places[precise]), float(np.median(units.noise[precise]))
        anchors = np.interp(ANCHORS * (len(chosen) - 1), np.arange(len(chosen)), chosen)
        low, centre, high = np.interp([0.25, 0.5, 0.75], ANCHORS, anchors)
        scale = max((high - low) / 1.35, error)
        gaps = np.pad(np.diff(anchors), 1, mode="edge")
        gaps = np.maximum(np.minimum(gaps[1:], gaps[:-1]), max(error / 7, scale / 200))
        # Together, many weak units can place a prior far narrower than any of their likelihoods.
        resolved = np.sum((noise.min() / noise) ** 4) ** -0.25 * noise.min()
        anchors, gaps = np.append(anchors, 0), np.append(gaps, max(sd, resolved, 1e-4 * scale) / 4)

        margin = 3 * np.minimum(units.noise, scale)
        first, last = float((places - margin).min()), float((places + margin).max())
        ends = first - 2 * scale, last + 2 * scale
        if units.kind != NORMAL:
            # No count limits how close to zero a rate may be, while a long tail would swell its mean.
            certain = units.kind == BINOMIAL and (units.b == 0).any()
            tail = min(2 * scale, 0.7)
            far = units.reach
            ends = first - (far if (units.a == 0).any() else tail), last + (far if certain else tail)
        if symmetric:
            centre, ends = 0.0, (min(ends[0], -scale), max(ends[1], scale))
        if symmetric and units.kind == NORMAL:
            ends = min(ends[0], -ends[1]), max(-ends[0], ends[1])
            anchors, gaps = np.append(anchors, -anchors), np.tile(gaps, 2)
            first, last = min(first, -last), max(-first, last)

        def outwards(sign: int, end: float) -> list[float]:
            points = [float(centre)]
            while sign * (end - (at := points[-1])) > 0:
                step = min(np.hypot(scale / 7, (at - centre) / 9), (gaps + np.abs(anchors - at) / 6).min())
                beyond = max(first - at, at - last, 0)
                points.append(at + sign * max(step + beyond / 3, 1e-12 * abs(at)))
            return points

        return cls(np.array(outwards(-1, ends[0])[:0:-1] + outwards(1, ends[1])), float(centre), float(scale))

    @cached_property
    def widths(self) -> Floats:
        return np.gradient(self.points)

    def narrowest(self, at: Floats) -> Floats:
        """The least standard deviation that the grid can show at these places."""
        return NARROWEST * np.interp(at, self.points, self.widths)

    def quantiles(self, weights: Floats, areas: list[float]) -> Floats:
        return np.interp(areas, np.cumsum(weights) - weights / 2, self.points)

    def likelihoods(self, units: Likelihoods, scatter: Floats | float = 0.0) -> Floats:
        """(units, points). A unit more precise than the grid is blurred to its resolution.

        A bin's curve is sharpened by the `scatter` that averaging took from the data.
        """
        squeeze = np.minimum(units.noise / self.narrowest(units.centre), 1 + np.minimum(scatter, 0.1) / 2)
        return on_grid(units.kind, self.points, units.centre, squeeze, units.a, units.b)

    def bins(self, units: Likelihoods) -> Bins:
        """Gather units whose likelihoods nearly agree, more finely the more there are to show an error."""
        if len(units) <= FEW_UNITS:
            return Bins(units, np.ones(len(units)), np.arange(len(units)))
        fineness = max(len(units) / 10_000, 1) ** 0.25
        blurred = np.maximum(units.noise, self.narrowest(units.centre))
        size = np.rint(4.5 * fineness * np.log(blurred / self.scale))
        width = self.scale * np.exp(size / (4.5 * fineness)) / (2.9 * fineness)
        place = np.rint(np.clip((units.centre - self.centre) / width, -1e13, 1e13)).astype(np.int64)
        kind = np.clip(size + 1024, 0, 2047).astype(np.int64) * 16 + np.rint(units.form()).astype(np.int64)
        codes = pd.factorize(place * 32_768 + kind, sort=True, size_hint=4_096)[0]
        counts = np.bincount(codes).astype(float)
        typical = units.averaged(lambda values: np.bincount(codes, values) / counts)
        gaps = (units.centre - typical.centre[codes]) / blurred
        return Bins(typical, counts, codes, np.bincount(codes, gaps**2) / counts)
