"""The likeliest effects at given parameters, by Newton's method: penalised reweighted least squares."""

from copy import copy
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.engine.families.link import Expansion
from shrinkage.engine.families.protocol import GeneralisedFamily
from shrinkage.engine.model.point import Point
from shrinkage.engine.solve.plan import Plan
from shrinkage.engine.solve.weighted import WeightedElimination, WeightedProducts

MOST_STEPS, MOST_HALVINGS = 100, 40
SHORT_STEP = 0.5  # in any row's predictor, within which the weights say how far the mode is


class Working:
    """The quadratic that matches the log likelihood around a linear predictor."""

    def __init__(
        self, plan: Plan, family: GeneralisedFamily, predictor: Floats, expansion: Expansion | None = None
    ) -> None:
        self.plan, self.family, self.predictor = plan, family, predictor
        self.expansion = expansion or family.expand(predictor)
        self.products = WeightedProducts(plan, self.expansion.weight)
        self._elimination: WeightedElimination | None = None

    @property
    def exact(self) -> bool:
        """Whether its weights are the likelihood's own, and not stand-ins that only serve for a step."""
        return self.products.weights is self.expansion.weight

    def eliminate(self, relative: Point) -> WeightedElimination:
        """A change of coefficients alone leaves this as it was."""
        if self._elimination is None or not self._elimination.point.same_as(relative):
            self._elimination = None  # frees its memory first
            self._elimination = WeightedElimination(self.products, relative)
            if np.isnan(self._elimination.log_det_v[0]) and self.products.weights.min() < 0:
                # Away from the mode, negative weights can turn the step uphill.
                self.products = WeightedProducts(self.plan, np.abs(self.expansion.weight))
                self._elimination = WeightedElimination(self.products, relative)
        return self._elimination

    def under(self, family: GeneralisedFamily) -> "Working":
        """With the family's parameters changed. The old weights will do for a first step."""
        if family is self.family:
            return self
        working = copy(self)
        working.family, working.expansion = family, family.expand(self.predictor)
        return working


class Mode(NamedTuple):
    working: Working
    elimination: WeightedElimination
    spherical: Floats  # the effects v
    change: Floats  # the last Newton step in each row's predictor, too small to take
    value: float  # deviance + v'v, with that step's fall; NaN if no mode was found

    @property
    def effects(self) -> Floats:
        """(1, effects), with exact zeros along an axis of zero variance."""
        return self.elimination.effects_of(self.spherical / self.elimination.root.scale)[:, 0]


def find_mode(
    plan: Plan, family: GeneralisedFamily, fixed: Floats, relative: Point, start: Working | None
) -> Mode:
    """Step from `start`, or from no effects, until a step is negligible beside the first.

    `fixed` is the predictor without the effects. `start` may be the mode at other parameters.
    """
    working = start.under(family) if start else Working(plan, family, fixed)
    spherical, value, enough = np.zeros(plan.design.layout.size), np.inf, 0.0
    for steps in range(MOST_STEPS):
        elimination, here, weights = working.eliminate(relative), working.expansion, working.products.weights
        # After the first step the predictor is that of the effects, and each solve only refines them.
        gap = 0.0 if steps else fixed - working.predictor
        pull = here.score if steps else here.score - weights * gap
        step = elimination.solve(elimination.spherical_totals(pull[None]) - spherical)[0]
        change = gap + elimination.times_z(step)
        longest = np.abs(change).max()
        if steps:
            fall = weights @ change**2 + step @ step
            if not np.isfinite(fall):
                break
            if working.exact and longest < SHORT_STEP and fall <= enough + 1e-17 * np.abs(weights).sum():
                return Mode(working, elimination, spherical + step, change, value - fall)
        else:
            fall = np.abs(weights) @ change**2
            if working.exact and longest < SHORT_STEP and fall < 1e-18:  # already at this point's mode
                return Mode(
                    working, elimination, step, change, here.deviance + step @ step - 2 * here.score @ change
                )
            enough = min(1e-4 * fall, 1e-3)
        for share in 0.5 ** np.arange(MOST_HALVINGS):
            predictor, moved = working.predictor + share * change, spherical + share * step
            there = family.expand(predictor)
            reached = there.deviance + moved @ moved
            if not steps or reached <= value + 1e-9 * abs(value):
                break
        # The first step comes from other parameters' mode, so only no effects at all can check it.
        if not steps and not longest < 2 and not reached < (plain := family.expand(fixed)).deviance:
            predictor, moved, there, reached = fixed, spherical, plain, plain.deviance
        spherical, value, working = moved, reached, Working(plan, family, predictor, there)
    return Mode(working, elimination, spherical, change, np.nan)
