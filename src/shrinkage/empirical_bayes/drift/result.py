"""The `Estimates` of rates or means that drift."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.core.errors import ShrinkageError, counted, left_out_notes
from shrinkage.core.progress import progress
from shrinkage.core.threads import one_thread
from shrinkage.display.summary import Summary
from shrinkage.empirical_bayes.drift.busy import MOST_TESTED, foretells
from shrinkage.empirical_bayes.drift.clock import Clock
from shrinkage.empirical_bayes.drift.forecast import Calendar, DriftForecast
from shrinkage.empirical_bayes.drift.history import Periods, aged
from shrinkage.empirical_bayes.drift.kinds import Drifting, DriftingMeans, DriftingRates, LongRun, Measured
from shrinkage.empirical_bayes.drift.model import Asked, Movement, ProjectedValues, learn_movement
from shrinkage.empirical_bayes.drift.trend import varying
from shrinkage.empirical_bayes.rates.priors import RateOptions, with_coefficients
from shrinkage.empirical_bayes.units.grouping import Matcher, Unit, Units, unit_columns
from shrinkage.empirical_bayes.units.scoring import NOT_FITTED, adds_history, places, units_like
from shrinkage.empirical_bayes.units.tallies import whole_if_possible
from shrinkage.empirical_bayes.units.totals import Sums, Totals, added, covariate_columns, total, unit_rows
from shrinkage.estimates.result import Estimates
from shrinkage.estimates.uncertainty import Repeated, Uncertainty
from shrinkage.populations.flexible import Spliced
from shrinkage.populations.notes import NO_SPREAD, given_prior
from shrinkage.tables.columns import Columns


def drifting(data: Any, unit: Unit, time: Any, half_life: Any, kind: Drifting) -> "DriftingEstimates":
    """The fit that `means` and `rates` make when they are given a `time`."""
    tail_area(kind.options.level)
    names = unit_columns(unit)
    if time is None:
        raise ShrinkageError("half_life needs time, the column of years, periods or dates.")
    if not names or len(unit_columns([*names, time], "time")) == len(names):
        raise ShrinkageError("time needs unit, other columns that say whose results follow one another.")
    rows = unit_rows(data, [*names, time], kind.columns, kind.options.covariates)
    if isinstance(kind, DriftingMeans):
        kind = replace(kind, columns=kind.columns.suited_to(rows.units))
    totals = total(rows, kind.columns, covariate_columns(kind.options.covariates))
    return fitted_drift(rows.units, totals, kind, half_life)


class Histories(NamedTuple):
    """Units, and their cells in order of time. `order` gives each cell's place as it was read."""

    matcher: Matcher
    cells: Periods
    sums: Sums
    order: Integers


@dataclass(frozen=True, eq=False)
class DriftFit:
    """The settings and totals of a fit, and what was learned from them."""

    kind: Drifting
    half_life: Any  # as it was given
    totals: Totals
    clock: Clock
    cell_matcher: Matcher
    covariates: Mask  # the columns that are used
    names: list[str]  # of those
    histories: Histories
    movement: Movement
    population: Any

    def long_run(self, histories: Histories, cells: Periods, at: Integers) -> LongRun:
        return self.kind.long_run(_measured(self.kind, self.movement, histories, cells, at), self.population)


def fitted_drift(units: Units, totals: Totals, kind: Drifting, half_life: Any) -> "DriftingEstimates":
    clock, used = Clock.of(totals.by[-1], totals.labels.levels[-1]), varying(units.x)
    length = clock.length(half_life)
    histories = _histories(kind, *_split(units.matcher, clock), units.x[used], totals.sums)
    kind.check(histories.cells, histories.matcher)
    kind.rule(histories.cells, 0.5)  # refuses values that never vary
    skewed, learning = kind.skewed(histories.cells, histories.sums), kind
    movement = learn_movement(histories.cells, kind, skewed.model if skewed else None, length)
    if skewed and not skewed.strange.any() and isinstance(kind, DriftingMeans):
        # Such noise would pass for a skewed population. Only a star needs the shape to be learned.
        learning = replace(kind, options=replace(kind.options, prior="normal"))
    cells = movement.working(histories.cells)
    measured = _measured(kind, movement, histories, cells, cells.last)
    long_run = learning.long_run(measured, None)
    if isinstance(kind, DriftingRates) and _may_mix(kind.options, cells):
        populations = long_run.population, kind.with_busy_units(measured, long_run.population)
        if kind.options.trend or _forecasts_better(kind, movement, histories, cells, populations):
            long_run = kind.long_run(measured, populations[1])
    names = list(np.array(units.x_names, object)[used])
    fit = DriftFit(
        kind, half_life, totals, clock, units.matcher, used, names, histories, movement, long_run.population
    )
    notes = [note for note in long_run.population.notes if note != NO_SPREAD]
    if not cells.gap.any():
        notes.append("No unit has two periods yet, so no drift can be seen, and none is allowed for.")
    return DriftingEstimates(fit, histories, cells, long_run, [*units.notes, *notes])


def _split(by_cell: Matcher, clock: Clock) -> tuple[Matcher, Integers, Floats]:
    """From labels of a unit and a time, in order: the units, and each cell's unit and time."""
    labels = by_cell.labels
    first = np.any([np.diff(codes, prepend=-1) != 0 for codes in labels.codes[:-1]], axis=0)
    matcher = Matcher(labels[first].droplevel(-1), by_cell.names[:-1], by_cell.coded)
    return matcher, np.cumsum(first) - 1, clock.read(labels.levels[-1])[labels.codes[-1]]


def _histories(
    kind: Drifting, matcher: Matcher, unit: Integers, time: Floats, x: Floats, sums: Sums
) -> Histories:
    order = np.arange(len(unit))
    if np.any((np.diff(unit) < 0) | ((np.diff(unit) == 0) & (np.diff(time) < 0))):
        order = np.lexsort((time, unit))
        unit, time, x, sums = unit[order], time[order], x[:, order], tuple(each[..., order] for each in sums)
    return Histories(matcher, Periods(unit, time, x, *kind.cells(sums), np.ones(len(unit))), sums, order)


def _measured(
    kind: Drifting, movement: Movement, histories: Histories, cells: Periods, at: Integers
) -> Measured:
    """From the working `cells` up to those `at`, where -1 is none."""

    def so_far(values: Floats) -> Floats:
        return cells.by_unit(values) if at is cells.last else np.where(at >= 0, cells.so_far(values)[at], 0)

    by_cell = kind.amounts(histories.sums)
    amounts, periods = so_far(by_cell), so_far(np.sign(by_cell))
    evidence = cells.evidence(movement.drift, movement.given_half_life, at)
    return Measured(evidence, amounts, amounts / np.maximum(periods, 1), movement.trial, histories.matcher)


def _may_mix(options: RateOptions, cells: Periods) -> bool:
    """Busy units get a population of their own with `trend`, and by default if it forecasts better."""
    name = options.prior if isinstance(options.prior, str) else None
    if options.trend and name in (None, "npmle"):
        raise ShrinkageError("A chosen prior excludes trend. Leave out one of them.")
    return options.trend or (name == "auto" and not cells.first.all())


def _forecasts_better(
    kind: DriftingRates,
    movement: Movement,
    histories: Histories,
    cells: Periods,
    populations: tuple[Any, Any],
) -> bool:
    """Whether the second population does, for each period from those before it."""
    later = np.flatnonzero(~cells.first)
    largest = np.argsort(-histories.cells.weight[later], kind="stable")
    later = later[largest[:: 1 + len(later) // MOST_TESTED]]
    before = _measured(kind, movement, histories, cells, later - 1)
    then = aged(before.evidence, movement.drift, cells.gap[later])
    first, second = (
        (1 - then.gain) * kind.long_run(before, each).posterior.estimate + then.form for each in populations
    )
    return foretells(second - first, cells.value[later] - first, cells.weight[later])


class DriftingEstimates(Estimates):
    """`Estimates` of each unit's value in the latest period, which can be projected to others.

    Attributes
    ----------
    half_life : float
        The one given, or else the one that best stands in for the learned weights. For dates, in days.
    coefficients : Series
        Of the covariates: on the scale of the values, or for rates of their logit or log.
    """

    def __init__(
        self, fit: DriftFit, histories: Histories, cells: Periods, long_run: LongRun, notes: list[str]
    ) -> None:
        self._fit, self._histories, self._cells, self._long_run = fit, histories, cells, long_run
        movement, given = fit.movement, histories.cells
        self._latest = max(float(movement.trend.knots[-1]), float(cells.time.max()))
        self._calendar = Calendar(histories.matcher, fit.clock, self._latest, cells, fit.covariates)
        self.half_life = movement.half_life
        slopes = movement.trend.coefficients[: len(fit.names)]
        self.coefficients = pd.Series(slopes, pd.Index(fit.names, name="term"), name="estimate", copy=True)
        asked = Asked(cells.last, np.full(len(cells.last), self._latest), cells.x[:, cells.last])
        now = self._projection(asked, long_run.posterior)
        weight, n = given.by_unit(given.weight), given.by_unit(fit.kind.amounts(histories.sums))
        columns = {
            "raw": given.by_unit(given.weight * given.value) / np.where(weight > 0, weight, np.nan),
            "n": whole_if_possible(n),
            "prior_mean": fit.kind.shift.moved(long_run.prior_mean, now.offset),
        }
        super().__init__(
            histories.matcher.labels,
            now,
            prior=long_run.prior,
            prior_shape=long_run.shape,
            title=f"{fit.kind.title} at {fit.clock.name} {fit.clock.spell(self._latest)}",
            predictor=self.predict,
            columns=columns,
            level=fit.kind.options.level,
            facts=[_fading(fit), *fit.population.facts, "The prior is of the units' long-run values"],
            notes=[*notes, *given_prior((weight == 0).sum(), "no data")],
        )

    @one_thread()
    def predict(self, new_data: Any) -> pd.Series:
        """Each row's unit's value in that row's period, from its results up to then.

        With no column of times, that is the latest period. A unit that was never seen gets the prior's mean.
        """
        complete, projection = self._projected(new_data)
        values = np.full(len(complete), np.nan)
        if projection is not None:
            values[complete] = projection.estimate
        return pd.Series(values, Columns(new_data).index, name="estimate")

    @one_thread()
    def project(self, new_data: Any) -> Estimates:
        """As `predict`, with intervals and ranks. Rows are labelled by unit and, if times differ, by time."""
        table, name = Columns(new_data), self._fit.clock.name
        complete, projection = self._projected(new_data)
        if projection is None:
            raise ShrinkageError(
                "No row has both its time and its covariates, so there is nothing to project."
            )
        names = list(self._histories.matcher.names)
        if name in table and table[name].nunique() > 1:
            names.append(name)
        when = "" if name in names else f" to {name} {self._fit.clock.spell(projection.times[0])}"
        labels = pd.DataFrame({each: table[each].array for each in names})[complete].set_index(names).index
        missing = {"a missing time or covariate": int((~complete).sum())}
        return Estimates(
            labels,
            projection,
            prior=self.prior,
            prior_shape=self.prior_shape,
            title=f"{self._fit.kind.title}, projected{when}",
            predictor=self.predict,
            level=self.level,
            facts=self._facts,
            notes=[] if complete.all() else left_out_notes(missing),
        )

    @one_thread()
    @progress("Fitting")
    def update(self, new_rows: Any) -> "DriftingEstimates":
        """A new result, as if fitted to the earlier rows and these together. All is learned again."""
        fit = self._fit
        if self._histories is not fit.histories:
            raise ShrinkageError(NOT_FITTED)
        units, totals = added(fit.totals, new_rows, fit.kind.columns, fit.kind.options.covariates)
        return fitted_drift(units, totals, fit.kind, fit.half_life)

    @one_thread()
    def score(self, new_data: Any, history: bool | None = None) -> "DriftingEstimates":
        """Estimate the units of another table, which has the columns of the fit, with nothing refitted.

        A known unit's earlier rows are added to its new ones, unless `history` is False.
        """
        fit, old = self._fit, self._fit.histories
        units, by_cell, x = units_like(new_data, fit.cell_matcher, fit.kind.columns)
        sums, x = fit.kind.columns.sums(units), (units.x if x is None else x)[fit.covariates]
        matcher, unit, time = _split(by_cell, fit.clock)
        again = places(fit.totals, units.labels)
        adds, notes = adds_history(history, fit.kind.columns, sums, fit.totals.sums, again, "period")
        owner = np.full(len(old.matcher.labels) + 1, -1)
        owner[old.matcher.codes(matcher.labels.to_frame(index=False))] = np.arange(len(matcher.labels))
        kept = (owner[old.cells.unit] >= 0) & (history is None or history)
        if not adds:
            kept &= ~np.isin(old.order, again)

        def joined(earlier: Any, new: Any) -> Any:
            return np.append(earlier[..., kept], new, axis=-1)

        unit, time = joined(owner[old.cells.unit], unit), joined(old.cells.time, time)
        x, sums = joined(old.cells.x, x), tuple(map(joined, old.sums, sums))
        histories = _histories(fit.kind, matcher, unit, time, x, sums)
        cells = fit.movement.working(histories.cells)
        long_run = fit.long_run(histories, cells, cells.last)
        return DriftingEstimates(fit, histories, cells, long_run, [*units.notes, *notes])

    def summary(self) -> Summary:
        return with_coefficients(super().summary(), self.coefficients)

    def _projection(self, asked: Asked, long_run: Uncertainty) -> ProjectedValues:
        movement = self._fit.movement
        evidence = self._cells.evidence(movement.drift, movement.given_half_life, asked.cell)
        return ProjectedValues(self._fit.kind, movement, self._cells, asked, evidence, long_run)

    def _projected(self, new_data: Any) -> tuple[Mask, ProjectedValues | None]:
        """Which rows have a time and covariates, and their values."""
        fit, cells = self._fit, self._cells
        complete, unit, asked = self._calendar.asked(new_data)
        if not complete.any():
            return complete, None
        long_run: Uncertainty = Repeated(self._long_run.posterior, np.maximum(unit, 0).astype(np.intp))
        if len(others := np.flatnonzero(asked.cell != cells.last[unit])):
            at, rows = np.unique(asked.cell[others], return_inverse=True)
            theirs = fit.long_run(self._histories, cells, at).posterior
            long_run = Spliced(long_run, Repeated(theirs, rows), others)
        return complete, self._projection(asked, long_run)


def forecast_of(result: DriftingEstimates) -> DriftForecast:
    fit, cells, movement = result._fit, result._cells, result._fit.movement
    every = np.append(np.arange(len(cells.unit)), -1)
    earlier, long_run = np.delete(every, cells.last), np.empty(len(every))
    long_run[cells.last] = result._long_run.posterior.estimate
    found = fit.long_run(result._histories, cells, earlier)
    long_run[earlier] = found.posterior.estimate
    evidence = cells.evidence(movement.drift, movement.given_half_life, every)
    return DriftForecast(
        result._calendar, movement.trend, movement.drift.rate, long_run, evidence.gain, evidence.form
    )


def _fading(fit: DriftFit) -> str:
    movement = fit.movement
    periods = counted(len(fit.totals.labels.levels[-1]), "period")
    if np.isinf(movement.half_life):
        return f"{periods}, over which old results hardly fade"
    how = "of" if fit.half_life is not None else "learned as about"
    return f"{periods}; results fade with a half-life {how} {fit.clock.spell_length(movement.half_life)}"
