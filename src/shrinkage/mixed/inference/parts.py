"""The coefficients of the dispersion and of the extra zeros, on glmmTMB's scales."""

import numpy as np
import pandas as pd

from shrinkage.core.arguments import one_of
from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, counted, listing, named_rows
from shrinkage.core.records import remembered
from shrinkage.engine.families.protocol import GeneralisedFamily
from shrinkage.engine.inference import submodels
from shrinkage.engine.inference.profile import family_limits
from shrinkage.engine.model.quantities import Quantity
from shrinkage.engine.objectives import Fit, GeneralisedFit
from shrinkage.engine.objectives.escape import Escape
from shrinkage.mixed.inference.components import sigmas
from shrinkage.mixed.model.outcomes import GeneralisedOutcome, Outcome
from shrinkage.mixed.model.parts import DISPERSION, SIGNS, ZERO, Part
from shrinkage.mixed.record import FitRecord

MEAN = "mean"
FAR_CHANGE = 8  # in the log of a typical row's value, past which a profile has levelled off
CAPTIONS = {DISPERSION: "Dispersion (log of the precision)", ZERO: "Extra zeros (logit of their chance)"}


@remembered
def part_runaway(fit: GeneralisedFit, position: int, part: Part) -> Escape | None:
    return submodels.runaway(fit, position, part.basis[:, part.kept])


class FittedPart:
    """One part of one fit."""

    def __init__(self, outcome: Outcome, fit: Fit, name: str) -> None:
        one_of(name, "part", (MEAN, DISPERSION, ZERO))
        if name not in outcome.parts:
            having = listing([MEAN, *outcome.parts])
            raise ShrinkageError(f"This model has no {name} part. Its parts are {having}.")
        assert isinstance(fit, GeneralisedFit)
        self.fit, self.part, self.position = fit, outcome.parts[name], list(outcome.parts).index(name)
        self.name, self.values = name, fit.family.submodels[self.position].values
        self.names = pd.Index(self.part.columns, name="term")
        self.basis = self.part.basis[:, self.part.kept]
        self.runaway: Escape | None = part_runaway(fit, self.position, self.part)

    @property
    def is_sigma(self) -> bool:
        """Whether it is one dispersion for all rows, which intervals and summaries give as sigma."""
        return self.name == DISPERSION and self.part.constant

    def coefficients(self) -> Floats:
        """Infinite where they have run off."""
        if self.part.constant:
            return self._of_constant(self.values)
        return self.values @ self.basis + (
            self.runaway.limits(np.eye(len(self.names))) if self.runaway else 0
        )

    def _of_constant(self, values: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return SIGNS[self.name] * np.log(values)

    def root(self) -> Floats:
        """R, such that R'R is their covariance."""
        root = submodels.log_root(self.fit, self.position) @ self.basis
        return np.where(np.isfinite(self.coefficients()), root, np.nan)

    def reported(self) -> dict[str, Floats]:
        """As `confint` names them."""
        if self.is_sigma:
            return {"sigma": np.array([self.fit.family.sigma])}
        names = [f"{self.name}: {column}" for column in self.names]
        return dict(zip(names, self.coefficients()[:, None], strict=True))

    def profile(self, rise: float) -> Floats:
        """The limits of those, which are missing for a coefficient that has run off."""
        family = self.fit.family
        sides = np.zeros((len(self.names), len(family.values)))
        sides[:, submodels.places(self.fit, self.position)] = self.basis.T
        if self.part.constant:
            own = np.abs(sides[0])
            ends = family_limits(self.fit, [Quantity("sd", "family", own, own)], rise)[0] ** 2
            if self.is_sigma:
                return np.sort([[_with_constant(family, own, end).sigma for end in ends]])
            return self._of_constant(ends)[None]
        limits, finite = np.full((len(sides), 2), np.nan), np.isfinite(self.coefficients())
        if finite.any():
            far = FAR_CHANGE * np.sqrt(len(family.response))
            quantities = [
                Quantity("value", "family", side, np.ones(len(side)), far=far * np.linalg.norm(side))
                for side in sides[finite]
            ]
            limits[finite] = family_limits(self.fit, quantities, rise)
        return limits


def _with_constant(family: GeneralisedFamily, place: Floats, value: float) -> GeneralisedFamily:
    return family.at(np.where(place > 0, value, family.values))


def fitted_parts(outcome: Outcome, fit: Fit) -> list[FittedPart]:
    return [FittedPart(outcome, fit, name) for name in outcome.parts]


def part_values(outcome: Outcome, fit: Fit) -> dict[str, Floats]:
    return {name: value for part in fitted_parts(outcome, fit) for name, value in part.reported().items()}


def tabled_parts(record: FitRecord) -> list[str]:
    """Those that a summary gives a table."""
    return [part.name for part in fitted_parts(record.outcome, record.fit) if not part.is_sigma]


def sigma_facts(record: FitRecord) -> list[str]:
    if not any(part.is_sigma for part in fitted_parts(record.outcome, record.fit)):
        return []
    assert isinstance(record.outcome, GeneralisedOutcome)
    return [f"Sigma {sigmas(record.fit)[0]:.4g}: {record.outcome.sigma}"]


def part_notes(record: FitRecord) -> list[str]:
    notes = []
    for part in fitted_parts(record.outcome, record.fit):
        if dropped := part.part.dropped:
            notes.append(
                f"Dropped {listing(dropped, 10)} from {part.name}, as its other columns determine it."
            )
        if part.part.constant and not part.values[0]:
            notes.append(f"At its boundary: {_limit(record, part.name, -1)}.")
        elif part.runaway:
            notes.append(_runaway_note(record, part, part.runaway))
    return notes


def _runaway_note(record: FitRecord, part: FittedPart, runaway: Escape) -> str:
    index, causes = record.structure.frame.index, []
    for side in (-1, 1):
        if (rows := runaway.sides == side).any():
            where = (
                "every row"
                if rows.all()
                else f"{counted(int(rows.sum()), 'row')} ({named_rows(index[rows])})"
            )
            causes.append(f"in {where} {_limit(record, part.name, side)}")
    lost = listing(part.names[~np.isfinite(part.coefficients())], 5)
    cause = "; ".join(causes) or f"some rows say nothing of {part.name}"
    return f"At its boundary: {cause}. In {part.name}, that leaves no finite estimate of {lost}."


def _limit(record: FitRecord, name: str, side: int) -> str:
    assert isinstance(record.outcome, GeneralisedOutcome)
    if name == ZERO and side < 0:
        return "the family accounts for all the zeros, so the chance of an extra zero is estimated as none"
    if name == ZERO:
        return "every response is estimated to be an extra zero"
    if side > 0:
        return "the responses are all at their limits, so the precision is estimated as zero"
    if not (narrower := record.outcome.narrower):
        return "the model fits the response exactly, so the precision is estimated as infinite"
    return (
        f"the counts vary no more than family={narrower!r} allows, so the precision is estimated as infinite"
    )
