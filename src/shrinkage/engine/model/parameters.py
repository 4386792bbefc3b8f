"""What each place in a point holds."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Mask
from shrinkage.engine.model.chain_rule import through_patterns
from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.engine.model.point import Point, ShapedPoint, entries_of
from shrinkage.engine.model.priors import Fixed, Flat, InverseGamma, Prior, VariancePriors
from shrinkage.engine.model.quantities import Quantity, of_residual, of_terms

POSITIVE_REACH = 0.9  # the share that one step may take from a variance that cannot be zero


class Scalar(NamedTuple):
    """One of a family's own parameters."""

    name: str
    floor: float = -np.inf
    may_vanish: bool = True  # whether it may be its floor, which is then zero
    may_run_off: bool = False  # whether its optimum, with that of others of its name, may be infinite


class Shape(NamedTuple):
    """A parameter of V that does not scale with it."""

    floor: float
    reach: float  # the share of the way to its floor that one step may go
    headroom: float | None = None  # the same of the way to one, if it is a correlation
    scored: bool = False

    @property
    def is_correlation(self) -> bool:
        return self.headroom is not None


def _shapes(design: ConditionedDesign) -> list[Shape]:
    """A term's covariance may be singular, but the residuals' may not."""
    shapes = [Shape(own.pattern.least_correlation, 1, 1) for own in design.layout.with_correlation]
    if structure := design.residual_structure:
        shapes += [
            Shape(least, POSITIVE_REACH, scored=not structure.correlations)
            for least in structure.least_ratios.tolist()
        ]
        for own in structure.correlations:
            shapes.append(Shape(own.floor, POSITIVE_REACH if own.floor else 1, POSITIVE_REACH))
    return shapes


class Parameters:
    """A point holds the terms' covariances, then any shapes, residual variance, coefficients and family's.

    The shapes are the patterns' correlations, then the residual structure's ratios and correlations.

    Attributes
    ----------
    terms, shapes, residual, coefficients, family : slice
        Each owner's places. A linear model solves for its coefficients, so its points hold none.
    formulas : list of slices
        Where in a gradient lies each set of the family's scalars that may run off together.
    profiled : bool
        Whether the residual variance is solved for too. The terms' variances are then ratios to it.
    prior_at : dict
        The prior of each place that has one.
    frozen, reach : arrays
        The places that are not searched, and the share of each value that one step may take away.
    unscored : list
        The places in which V need not grow, so that Fisher's information does not follow from the average.
    nuggets : list
        The places of the terms that give each row noise of its own, beside correlated residuals.
    """

    def __init__(
        self,
        design: ConditionedDesign,
        priors: VariancePriors,
        linear: bool,
        may_profile: bool = True,
        family: Sequence[Scalar] = (),
    ) -> None:
        self.design, self.priors, self.linear = design, priors, linear
        self.profiled = linear and may_profile and not priors.set_scale
        residual = (0.0,) if linear and not self.profiled else ()
        coefficients = () if linear else (-np.inf,) * len(design.x)
        self.layout, self.shaped = design.layout.variances, design.shaped
        shapes, start = _shapes(design), self.layout.entries.size
        floors = (
            *(shape.floor for shape in shapes),
            *residual,
            *coefficients,
            *(own.floor for own in family),
        )
        capped = tuple(place for place, shape in enumerate(shapes, start) if shape.is_correlation)
        self.entries = entries_of(self.layout.blocks, floors, capped)
        edges = accumulate([0, start, len(shapes), len(residual), len(coefficients), len(family)])
        self.terms, self.shapes, self.residual, self.coefficients, self.family = (
            slice(*ends) for ends in pairwise(edges)
        )
        self.residual_shapes = slice(start + len(design.layout.with_correlation), self.shapes.stop)
        self.unscored = [place for place, shape in enumerate(shapes, start) if not shape.scored]
        self.unscored += [0] if design.idle else []
        for _, _, places in (own for own in design.layout.patterned if not own.pattern.homogeneous):
            self.unscored += range(places.start, places.stop)
        self.formulas: list[slice] = []
        start = self.entries_in(self.family).start
        for (_, runs_off), scalars in groupby(family, lambda scalar: (scalar.name, scalar.may_run_off)):
            own = slice(start, start := start + len(list(scalars)))
            if runs_off:
                self.formulas.append(own)

        self.prior_at: dict[int, Prior] = dict(priors.terms)
        if design.idle:
            self.prior_at[0] = Fixed(0.0)
        if priors.residual:
            self.prior_at[self.residual.start] = priors.residual
        self.frozen, self.reach = np.zeros(self.entries.size, np.bool_), np.ones(self.entries.size)
        self.reach[self.residual] = POSITIVE_REACH
        self.reach[self.shapes] = [shape.reach for shape in shapes]
        self.headroom = np.array([shape.headroom for shape in shapes if shape.is_correlation])
        self.reach[self.family] = [1 if scalar.may_vanish else POSITIVE_REACH for scalar in family]
        for place, prior in self.prior_at.items():
            if isinstance(prior, Fixed | Flat):
                self.frozen[place] = True
            else:
                self.reach[place] = POSITIVE_REACH
        self.inverse_gamma = {
            at: prior for at, prior in self.prior_at.items() if isinstance(prior, InverseGamma)
        }
        self.flat = [at for at, prior in self.prior_at.items() if isinstance(prior, Flat)]
        self.unscored += self.flat
        self.weak = [at for at, prior in self.prior_at.items() if prior == "weak"]
        self.residual_correlations = [at for at in capped if at >= self.residual_shapes.start]
        self.nuggets = [
            int(design.layout.places[span.columns.start])
            for term, span in (design.random_terms() if self.residual_correlations else ())
            if term.levels == design.observations
        ]

    @property
    def searches_residual(self) -> bool:
        return self.residual.stop > self.residual.start

    @property
    def count(self) -> int:
        """How many the model estimates, those that are solved for included."""
        solved = self.profiled + (len(self.design.x) if self.linear else 0)
        return self.entries.count - int(self.frozen.sum()) + solved

    def entries_in(self, scalars: slice) -> slice:
        """Where some of the places after the terms' lie in a gradient."""
        shift = self.entries.count - self.entries.size
        return slice(scalars.start + shift, scalars.stop + shift)

    @property
    def in_v(self) -> slice:
        """Where the parameters of V lie in a gradient."""
        return slice(self.entries_in(self.shapes).stop)

    def ratios(self, point: Point) -> Floats:
        """The terms' variances, over the residual's."""
        own = point.values[:, self.terms]
        return own / point.values[:, self.residual] if self.searches_residual else own

    def units(self, point: Point) -> Floats:
        """For each entry of a gradient, the residual variance if it scales with that, and otherwise one."""
        units = point.values[:, self.residual].repeat(self.entries.count, 1)
        units[:, self.entries_in(self.shapes)] = 1
        return units

    def relative(self, point: Point) -> Point:
        """The terms' S."""
        relative = point.leading(self.terms.stop)
        if self.searches_residual:
            relative.values /= point.values[:, self.residual]
        if not self.shaped:
            return relative
        shapes, slopes = point.values[:, self.shapes].copy(), None
        if self.design.layout.patterned:
            relative, slopes = through_patterns(self.design.layout, relative, shapes)
        residual = shapes[:, len(self.design.layout.with_correlation) :]
        return ShapedPoint(relative.values, relative.axes, shapes, residual, slopes)

    def components(self, point: Point, unit: Floats) -> Floats:
        """The matrices of the terms' places, times each one's `unit`, and of the shapes."""
        own = point.leading(self.shapes.stop)
        own.values[:, self.terms] = self.ratios(point) * unit[:, None]
        return own.matrices()

    def variance_components(self) -> Iterator[Quantity]:
        """The terms' and then the residual's."""
        yield from of_terms(self.design)
        if self.linear:
            yield from of_residual(self.design, self.residual_shapes.start)

    def fixed_effects(self, wanted: Mask) -> Iterator[Quantity]:
        """Some of the caller's coefficients."""
        for column in self.design.x_basis[:, wanted].T:
            yield Quantity("value", "coefficients", column, np.ones(len(column)))

    def on_point(self, quantity: Quantity) -> Quantity:
        """The same quantity, of a whole point's matrix."""
        sides = np.zeros((2, self.entries.size))
        start = getattr(self, quantity.owner).start
        sides[:, start : start + len(quantity.first)] = quantity.first, quantity.second
        return quantity._replace(first=sides[0], second=sides[1])
