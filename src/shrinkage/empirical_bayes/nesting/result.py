"""The `Estimates` of units within groups."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.errors import ShrinkageError, counted, left_out_notes, listing
from shrinkage.core.progress import progress
from shrinkage.core.threads import one_thread
from shrinkage.empirical_bayes.nesting.fitting import (
    NestedFit,
    Nesting,
    fit_nested,
    groups_of,
    is_automatic,
    label_parts,
    nested_names,
)
from shrinkage.empirical_bayes.nesting.readings import AnyColumns, UnitEvidence, read
from shrinkage.empirical_bayes.predictors import ByUnit, PriorMean
from shrinkage.empirical_bayes.units.grouping import Matcher, Unit
from shrinkage.empirical_bayes.units.scoring import NOT_FITTED, places, units_like, with_history
from shrinkage.empirical_bayes.units.tallies import CountColumns
from shrinkage.empirical_bayes.units.totals import Sums, Totals, added, total, unit_rows
from shrinkage.estimates.result import Best, Estimates
from shrinkage.estimates.uncertainty import Positions, Repeated
from shrinkage.populations.flexible import shrinkage_of
from shrinkage.populations.nested import NestedUnits, UnitPosterior
from shrinkage.populations.notes import NEARLY_CLASSICAL
from shrinkage.tables.groups import match_groups


@dataclass(frozen=True)
class NestedPrior:
    """The `mean` of a new group, and the standard deviations of the groups and of the units about theirs.

    Those are on the `scale`: "identity", "logit" or "log".
    """

    mean: float
    between_sd: float
    within_sd: float
    scale: str

    def __str__(self) -> str:
        scale = "" if self.scale == "identity" else f", on the {self.scale} scale"
        return (
            f"mean {self.mean:.4g}, with standard deviations of {self.between_sd:.4g} between groups "
            f"and {self.within_sd:.4g} within them{scale}"
        )


@one_thread()
def nested(
    data: Any,
    unit: Unit,
    within: Unit,
    columns: AnyColumns,
    prior: Any,
    level: float,
    others: Mapping[str, Any],
) -> "NestedEstimates":
    """`others` are the options that `within` excludes, each None unless it was given."""
    tail_area(level)
    (names, depth), automatic = nested_names(within, unit, others), is_automatic(prior, columns)
    rows = unit_rows(data, names, columns, None)
    if isinstance(columns, CountColumns):
        columns = replace(columns, by_row=automatic and columns.size is not None)
    else:
        columns = columns.suited_to(rows.units)
    return NestedEstimates(fit_nested(Nesting(columns, depth, automatic, level), total(rows, columns, ())))


@dataclass(frozen=True, eq=False)
class ScoredUnits:
    """Units to estimate in place of those of the fit."""

    labels: pd.Index
    sums: Sums
    notes: Sequence[str]

    @classmethod
    def all_of(cls, totals: Totals) -> "ScoredUnits":
        left_out = {reason: rows for reason, rows in totals.left_out.items() if rows}
        return cls(totals.labels, totals.sums, left_out_notes(left_out))

    @classmethod
    def of(cls, fit: NestedFit, new_data: Any, history: bool | None) -> "ScoredUnits":
        totals, columns = fit.totals, fit.nesting.columns
        units = units_like(new_data, Matcher(totals.labels, totals.by), columns)[0]
        sums, notes = with_history(totals, units, columns, history)
        return cls(units.labels, sums, [*units.notes, *notes])


class NestedEstimates(Estimates):
    """`Estimates` of units within groups, labelled by the group and then the unit.

    Attributes
    ----------
    groups : Estimates
        Each group's own value, which is what a new unit of it is expected to have.
    """

    def __init__(
        self,
        fit: NestedFit,
        scored: ScoredUnits | None = None,
        controls: Mask | None = None,
        best: Best = "high",
    ) -> None:
        """With `controls`, units that are scored learn nothing from the others of their group in the fit."""
        self._fit, self._scored = fit, scored
        nesting, totals, population = fit.nesting, fit.totals, fit.population
        shown = scored or ScoredUnits.all_of(totals)
        labels, sums, (codes, groups) = shown.labels, shown.sums, groups_of(shown.labels, nesting.depth)
        if scored is not None and controls is None:
            sums, codes = _with_siblings(fit, scored, codes, groups)
        seen, own = read(nesting.columns, sums, fit.noise), np.arange(len(labels))
        controls = np.zeros(len(codes), np.bool_) if controls is None else controls
        self._posterior = posterior = UnitPosterior(
            NestedUnits(seen.likelihoods, codes, controls), population
        )
        uncertainty = seen.adjusted(posterior)
        if len(codes) > len(own):
            uncertainty = Repeated(uncertainty, own)

        self.groups = _group_estimates(fit, posterior, groups, seen, sums[1], shown.notes)
        raw, centre, notes = seen.raw[own], posterior.groups.estimate[codes[own]], list(shown.notes)
        details = {"raw": raw} if seen.n is None else {"raw": raw, "n": seen.n[own]}
        details |= {"prior_mean": centre, "shrinkage": shrinkage_of(uncertainty.estimate, raw, centre)}
        if empty := int(np.isnan(raw).sum()):
            notes.append(f"Gave its group's value to {counted(empty, 'unit')} with no data.")
        super().__init__(
            labels,
            uncertainty,
            prior=self.groups.prior,
            prior_shape=population.departure_shape,
            title=_title(nesting.columns),
            predictor=ByUnit(Matcher(labels, totals.by), uncertainty.estimate, _by_group(posterior, groups)),
            columns=details,
            level=nesting.level,
            best=best,
            facts=[
                f"Shrunk to {counted(len(groups), 'group')}, by {listing(groups.names)}",
                *fit.noise.facts,
                *shape_fact("groups", population.group_shape),
                *shape_fact("units of a group", population.departure_shape),
            ],
            notes=notes,
        )

    @one_thread()
    @progress("Fitting")
    def update(self, new_rows: Any) -> "NestedEstimates":
        """A new result, as if fitted to the earlier rows and these together. The priors are learned again."""
        if self._scored is not None:
            raise ShrinkageError(NOT_FITTED)
        nesting = self._fit.nesting
        return NestedEstimates(
            fit_nested(nesting, added(self._fit.totals, new_rows, nesting.columns, None)[1])
        )

    @one_thread()
    def score(self, new_data: Any, history: bool | None = None) -> "NestedEstimates":
        """Estimate the units of another table, which has the columns of the fit, under these priors.

        A known group is judged by its other units in the fit too. A known unit's earlier rows are added to
        its new ones, unless `history` is False. Nothing is refitted or kept: `update` does that.
        """
        return NestedEstimates(self._fit, ScoredUnits.of(self._fit, new_data, history))

    def _position(self, label: Hashable) -> int:
        """A unit's own label will do, if no other group has it."""
        index = self.estimate.index
        if not isinstance(label, tuple) and index.nlevels == self._fit.nesting.depth + 1:
            found = np.flatnonzero(index.get_level_values(-1).isin([label]))
            if len(found) > 1:
                raise ShrinkageError(
                    f"Several groups have a {listing([label])}. Name one, as in {index[found[0]]}."
                )
            if len(found):
                return int(found[0])
        return super()._position(label)


def _group_estimates(
    fit: NestedFit,
    posterior: UnitPosterior,
    labels: pd.Index,
    seen: UnitEvidence,
    weights: Floats,
    notes: Sequence[str],
) -> Estimates:
    """`weights` pool the units' raw values."""
    members, groups, columns = posterior.members, posterior.groups, fit.nesting.columns
    with np.errstate(invalid="ignore"):
        details: dict[str, Any] = {
            "raw": members.sums(weights * np.nan_to_num(seen.raw)) / members.sums(weights)
        }
    if seen.n is not None:
        details["n"] = members.sums(seen.n).astype(seen.n.dtype)
    return Estimates(
        labels,
        groups,
        prior=NestedPrior(groups.prior_mean, *fit.population.spreads, _scale(columns)),
        prior_shape=fit.population.group_shape,
        title=f"{_title(columns)}, by {' and '.join(map(str, labels.names))}",
        predictor=_by_group(posterior, labels),
        columns=details | {"units": np.bincount(members.groups), "prior_mean": groups.prior_mean},
        level=fit.nesting.level,
        notes=notes,
    )


def _by_group(posterior: UnitPosterior, labels: pd.Index) -> ByUnit:
    groups = posterior.groups
    return ByUnit(Matcher(labels, labels.names), groups.estimate, PriorMean(groups.prior_mean))


def shape_fact(level: str, shape: str | None) -> list[str]:
    if shape in (None, NEARLY_CLASSICAL):
        return []
    return [f"The {level} show {shape}; the estimates allow for that"]


def siblings(fit: NestedFit, labels: pd.Index, groups: pd.Index) -> tuple[Positions, Positions]:
    """The fit's units that are in these `groups` but not among the `labels`, and the group of each."""
    theirs = match_groups(label_parts(fit.totals.labels)[: fit.nesting.depth], groups).astype(np.intp)
    again = places(fit.totals, labels)
    theirs[again[again >= 0]] = -1
    return np.flatnonzero(theirs >= 0), theirs[theirs >= 0]


def _with_siblings(fit: NestedFit, scored: ScoredUnits, codes: Any, groups: pd.Index) -> tuple[Sums, Any]:
    """The sums and groups of the scored units, followed by those of their `siblings`."""
    others, theirs = siblings(fit, scored.labels, groups)
    pairs = zip(scored.sums, fit.totals.sums, strict=True)
    sums = tuple(np.concatenate([new, old[..., others]], axis=-1) for new, old in pairs)
    return sums, np.concatenate([codes, theirs])


def _scale(columns: AnyColumns) -> str:
    if isinstance(columns, CountColumns):
        return "logit" if columns.exposure is None else "log"
    return "identity"


def _title(columns: AnyColumns) -> str:
    if isinstance(columns, CountColumns):
        return columns.title
    return f"Means of {columns.value}"
