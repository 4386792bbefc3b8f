"""A fit's group effects as `Estimates`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from shrinkage.core.arguments import one_of
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.records import remembered
from shrinkage.display.summary import Summary
from shrinkage.engine.inference.information import level_information
from shrinkage.engine.inference.posterior import posterior
from shrinkage.engine.objectives import GeneralisedFit
from shrinkage.estimates.distributions import Normal
from shrinkage.estimates.result import Estimates
from shrinkage.estimates.uncertainty import Floats, Uncertainty
from shrinkage.formula import INTERCEPT, Coding
from shrinkage.mixed.inference.axes import Axis
from shrinkage.mixed.inference.components import covariance
from shrinkage.mixed.inference.linked_effects import LinkedEffects, shaped_column
from shrinkage.mixed.inference.normal_errors import CombinationUncertainty, LevelUncertainty
from shrinkage.mixed.inference.shapes import Blups, ShapedEffects, has_own_evidence
from shrinkage.mixed.record import FitRecord, linear_predictor
from shrinkage.mixed.wording import notes
from shrinkage.populations.flexible import shrinkage_of
from shrinkage.populations.notes import shape_found
from shrinkage.tables.columns import Columns

EffectPrior = Literal["auto", "normal"]


class GroupEffects(Estimates):
    def summary(self) -> Summary:
        summary = super().summary()
        return replace(summary, facts=[*summary.facts, *self.shape_facts])

    @property
    def shape_facts(self) -> list[str]:
        """A sentence on the population's shape, unless that is normal."""
        if self.prior_shape is None:
            return []
        if isinstance(self._uncertainty, Blups):
            return [f"{shape_found('normal', self.prior_shape, 'intervals')}, but the BLUPs do not"]
        return [shape_found("normal", self.prior_shape)]


def group_effects(
    record: FitRecord, name: str | None, term: str | None, level: float, prior: EffectPrior | None
) -> GroupEffects:
    if prior is not None:
        one_of(prior, "prior", get_args(EffectPrior))
    structure, group = record.structure, record.structure.find_group(name)
    grouping = structure.groupings[group]
    term, column = structure.find_column(group, term)
    normal = LevelUncertainty(record, Axis(group, column))
    uncertainty: Uncertainty = normal
    if prior is None:
        uncertainty = Blups(normal, partial(shaped_column, normal, only_clear=True))
    elif prior == "auto":
        if not has_own_evidence(record, group):
            raise ShrinkageError(
                "prior='auto' learns a shape from levels that each have independent rows of their own, which "
                "mm(), relationships and a residual structure rule out. Leave out prior."
            )
        uncertainty = shaped_column(normal, only_clear=False) or normal
    return GroupEffects(
        grouping.levels,
        uncertainty,
        prior=Normal(0.0, float(np.sqrt(covariance(record, grouping.name).loc[term, term]))),
        prior_shape=partial(_shape, uncertainty),
        title=f"Effects of {grouping.name}" if term == INTERCEPT else f"Effects of {term} by {grouping.name}",
        columns=partial(_columns, record, group, column, uncertainty),
        predictor=ByLevel(structure.frame.coding, group, uncertainty.estimate),
        level=level,
        notes=notes(record, grouping.name),
    )


def _shape(uncertainty: Uncertainty) -> str | None:
    shaped = uncertainty.shaped if isinstance(uncertainty, Blups) else uncertainty
    return shaped.shape if isinstance(shaped, ShapedEffects | LinkedEffects) else None


def _columns(record: FitRecord, group: int, column: int, shown: Uncertainty) -> dict[str, Any]:
    details = dict(level_details(record, group, column))
    if isinstance(shown, ShapedEffects) and "shrinkage" in details:
        details["shrinkage"] = shrinkage_of(shown.estimate, details["raw"], np.zeros(1))
    return details


@dataclass(frozen=True, eq=False)
class ByLevel:
    """Each new row's effect in one grouping, which is zero for a level that was never seen."""

    coding: Coding
    group: int
    estimate: Floats

    def __call__(self, new_data: Any) -> pd.Series:
        values = np.append(self.estimate, 0.0)[self.coding.group_codes(new_data, self.group)]
        if (shares := self.coding.group_shares(new_data, self.group)) is not None:
            values = (values * shares).sum(0)
        return pd.Series(values, Columns(new_data).index, name="estimate")


def _observations(record: FitRecord) -> Floats | None:
    """How many rows or trials each row stands for, if not always one."""
    if isinstance(record.fit, GeneralisedFit):
        return record.fit.family.observations
    return None if record.structure.compressed is None else record.structure.compressed.counts


@remembered
def level_details(record: FitRecord, group: int, column: int) -> dict[str, Any]:
    """The raw effect is the level's own least-squares one, with the other effects at their estimates.

    Effects nested within the level, such as those of g:f in g, are part of its noise instead.
    """
    around = posterior(record.fit).at_mode()
    uncertainty = CombinationUncertainty(record, record.structure.level_effects(group, column))
    levels, place = len(uncertainty.estimate), record.design.place[group]
    design, point = around.design, around.at_estimate.solution.point
    term, observations = design.terms[place], _observations(record)
    counts = np.zeros(levels)
    for codes, shares in term.members():
        present = np.ones(len(codes)) if shares is None else shares != 0
        counts += np.bincount(codes, present if observations is None else present * observations, levels)
    details = {"n": counts.astype(np.int64), "prior_mean": 0.0}
    condsd = {"condsd": around.conditional_deviation(uncertainty.wanted)}
    if not has_own_evidence(record, group):
        return details | condsd
    residuals = record.family.working_residuals(linear_predictor(record))
    own = level_information(around.plan, point, place).transpose(2, 0, 1)
    left = term.totals(design.residual.whiten(residuals[None])).T
    sizes = own.diagonal(0, 1, 2)
    solvable = np.linalg.det(own) > 1e-10 * sizes.prod(1)
    raw = np.full(levels, np.nan)
    raw[solvable] = np.linalg.solve(own[solvable], left[solvable])[..., 0] @ term.basis[:, column]
    details = {"raw": uncertainty.estimate + raw} | details
    if len(term.z) == 1:
        ratio = point.values[0, design.layout.terms[place].columns.start]
        details["shrinkage"] = 1 / (1 + ratio * sizes[:, 0])
    return details | condsd
