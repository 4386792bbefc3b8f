"""The named quantities that are reported from a point: standard deviations, correlations and plain values."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.engine.model.layout import PatternSpan

RESIDUAL = "Residual"


class Quantity(NamedTuple):
    """A function of first' M second, where M is the matrix of one owner's part of a point."""

    kind: Literal["sd", "correlation", "value", "rho"]
    owner: Literal["terms", "residual", "coefficients", "family"]
    first: Floats
    second: Floats
    group: str = ""
    columns: tuple[str, ...] = ()
    far: float = np.inf  # a distance from its estimate at which it is as good as on its bound
    ratio: int | None = None  # the place of a number that multiplies the entry
    floor: float = -1.0  # of a "rho", which is a correlation that has a place of its own
    power: float = 1.0  # to which such a one is reported
    heading: str = ""  # and its name among its group's

    @property
    def name(self) -> str:
        if self.owner == "residual" and self.columns == ("",):
            return "sigma"
        if self.kind == "rho" and not self.columns:
            return f"{self.heading}({self.group})"
        return f"{'sd' if self.kind == 'sd' else 'corr'}({', '.join(self.columns)} | {self.group})"

    @property
    def bounds(self) -> tuple[float, float]:
        if self.kind in ("correlation", "rho"):
            return self.floor, 1
        return (0 if self.kind == "sd" else -np.inf), np.inf

    def of(self, matrices: Floats) -> Floats:
        """Its value for each of `matrices` (B, n, n). A correlation with a constant is missing."""
        entry = matrices @ self.second @ self.first
        if self.kind == "sd":
            return np.sqrt(np.maximum(entry, 0))
        if self.kind == "correlation":
            product = (matrices @ self.first @ self.first) * (matrices @ self.second @ self.second)
            return np.clip(entry / np.sqrt(np.where(product > 0, product, np.nan)), -1, 1)
        return entry**self.power if self.kind == "rho" else entry


def of_terms(design: ConditionedDesign) -> Iterator[Quantity]:
    """Each standard deviation and correlation, in the caller's order and columns."""
    layout, size = design.layout, design.layout.variances.entries.size
    patterned = {own.columns.start: own for own in layout.patterned}
    for place in design.place:
        term, span = design.terms[place], layout.terms[place]
        names, sides = list(term.columns), np.zeros((len(term.columns), size))
        np.add.at(sides.T, layout.places[span.columns], term.basis[:, list(term.columns.values())])
        for start, stop in pairwise(accumulate([0, *term.blocks])):
            if own := patterned.get(span.columns.start + start):
                yield from _of_pattern(design, own, term.name, names[start:stop], sides[start:stop])
                continue
            for i in range(start, stop):
                yield Quantity("sd", "terms", sides[i], sides[i], term.name, (names[i],))
                for j in range(start, i):
                    yield Quantity(
                        "correlation", "terms", sides[i], sides[j], term.name, (names[j], names[i])
                    )


def _of_pattern(
    design: ConditionedDesign, own: PatternSpan, group: str, names: list[str], sides: Floats
) -> Iterator[Quantity]:
    if own.pattern.homogeneous:
        names, sides = [f"{names[0]} to {names[-1]}"], sides[:1]
    for name, side in zip(names, sides, strict=True):
        yield Quantity("sd", "terms", side, side, group, (name,))
    if own.pattern.lags is not None:
        starts = [other.columns.start for other in design.layout.with_correlation]
        place = sides.shape[1] + starts.index(own.columns.start)
        yield _rho(place, group, "rho", own.pattern.least_correlation)


def of_residual(design: ConditionedDesign, start: int) -> Iterator[Quantity]:
    """`start` is the first place of the residual structure's parameters."""
    root, structure = np.sqrt([design.residual.scale]), design.residual_structure
    if structure is None:
        yield Quantity("sd", "residual", root, root, RESIDUAL, ("",))
        return
    names, correlations = (
        structure.group_names,
        list(enumerate(structure.correlations, start + structure.ratios)),
    )
    for group, name in enumerate(names):
        ratio = None if group == structure.reference else start + group - (group > structure.reference)
        yield Quantity("sd", "residual", root, root, RESIDUAL, (name,), ratio=ratio)
        for place, own in correlations:
            if own.visits[1:] == (group,):
                earlier = names[own.visits[0]]
                yield _rho(place, RESIDUAL, f"corr_{earlier}", own.floor)._replace(columns=(earlier, name))
    shared = [(place, own) for place, own in correlations if not own.visits]
    for (place, own), heading in zip(shared, structure.correlation_names, strict=False):
        yield _rho(place, RESIDUAL, heading, own.floor)._replace(power=own.power)


def _rho(place: int, group: str, heading: str, floor: float) -> Quantity:
    side = np.eye(1, place + 1, place)[0]
    return Quantity("rho", "terms", side, side, group, floor=floor, heading=heading)
