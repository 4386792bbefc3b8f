"""The lifts of many A/B tests, each shrunk by all of them."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from shrinkage.core.arguments import one_of, tail_area
from shrinkage.core.arrays import Mask
from shrinkage.core.errors import ShrinkageError, counted, listing, unknown
from shrinkage.core.progress import progress
from shrinkage.core.records import Record
from shrinkage.core.threads import one_thread
from shrinkage.display.summary import Summary
from shrinkage.empirical_bayes.nesting.fitting import NestedFit, Nesting, fit_nested, groups_of, label_parts
from shrinkage.empirical_bayes.nesting.lifts import MOST_ARMS, Lifts
from shrinkage.empirical_bayes.nesting.result import NestedEstimates, ScoredUnits, shape_fact, siblings
from shrinkage.empirical_bayes.predictors import ByUnit, PriorMean
from shrinkage.empirical_bayes.units.grouping import Matcher, Unit, unit_columns
from shrinkage.empirical_bayes.units.scoring import NOT_FITTED
from shrinkage.empirical_bayes.units.tallies import CountColumns
from shrinkage.empirical_bayes.units.totals import Totals, added, of_cells, total, unit_rows
from shrinkage.estimates.result import Best, Estimates
from shrinkage.tables.groups import find_groups, match_groups
from shrinkage.tables.labels import factorize

FEWEST_TESTS = 3
SHOWN = ["estimate", "lower", "upper", "raw", "p_positive", "p_best", "expected_loss"]


@one_thread()
@progress("Fitting")
def experiments(
    data: Any,
    test: Unit = "test",
    arm: Hashable = "arm",
    successes: Hashable = "k",
    trials: Hashable | None = "n",
    control: Hashable | None = None,
    *,
    best: Best = "high",
    level: float = 0.95,
) -> "ExperimentEstimates":
    """Shrink each arm's lift by what a whole portfolio of A/B tests shows of lifts.

    Parameters
    ----------
    data : table
        A row per arm. Rows of one arm, such as its days, add up.
    test : column or list of columns
        Which test each row is of.
    arm : column
        Its labels may repeat from test to test.
    successes, trials : columns
        With `trials=None`, each row is one trial, and `successes` is 0 or 1.
    control : label, optional
        The arm that lifts are measured from. By default it is the one called "control", if most tests have
        one. Otherwise lifts are over the mean of a test's arms.
    best : {"high", "low"}
        Which rate wins, for `p_best` and `expected_loss`.
    level : float
        The coverage of the intervals.

    Examples
    --------
    >>> tests = {"test": [1, 1, 2, 2, 3, 3], "arm": list("ABABAB"), "k": [50, 70, 90, 88, 20, 25], "n": 999}
    >>> bool(0 < experiments(tests, control="A").estimate[1, "B"] < 70 / 50 - 1)
    True
    """
    tail_area(level)
    one_of(best, "best", get_args(Best))
    tests = unit_columns(test, "test")
    if not tests or not isinstance(arm, Hashable) or arm is None or arm in tests:
        raise ShrinkageError("test and arm must name different columns: the experiment, and its variant.")
    if not isinstance(control, Hashable) or isinstance(control, tuple):
        raise ShrinkageError(f"control must be one label in the column {arm!r}, such as 'A'.")
    columns = CountColumns(successes, trials, by_row=trials is not None)
    totals = total(unit_rows(data, [*tests, arm], columns, None), columns, ())
    return ExperimentEstimates(
        fit_portfolio(Nesting(columns, len(tests), True, level), totals, control, best)
    )


@dataclass(frozen=True, eq=False)
class Portfolio(Record):
    """`totals` are of every arm, and those of the `fit` only of the tests that compare some.

    `asked` is the control as it was given, and `control` the label that was found.
    """

    fit: NestedFit
    totals: Totals
    asked: Hashable | None
    control: Hashable | None
    best: Best


def fit_portfolio(nesting: Nesting, totals: Totals, asked: Hashable | None, best: Best) -> Portfolio:
    control = _control(totals.labels, asked)
    kept, controls, _ = _comparable(totals.labels, totals.sums[1] > 0, control)
    used = of_cells(totals, kept)
    if (count := len(groups_of(used.labels, nesting.depth)[1])) < FEWEST_TESTS:
        having = "two arms" if control is None else f"{listing([control])} and another arm"
        raise ShrinkageError(
            f"The spread of true lifts needs at least {FEWEST_TESTS} tests with trials in {having}, "
            f"not {count}. Add earlier tests, or fit those and score this one."
        )
    return Portfolio(fit_nested(nesting, used, controls[kept]), totals, asked, control, best)


def _control(labels: pd.Index, asked: Hashable | None) -> Hashable | None:
    arms = label_parts(labels)[-1].trimmed()
    if asked is not None:
        if (found := match_groups([factorize(pd.Series([asked]), "control")], arms.levels)[0]) < 0:
            raise unknown("arm", asked, arms.levels)
        return arms.levels[found]
    tests = len(groups_of(labels, labels.nlevels - 1)[1])
    for found in np.flatnonzero(np.bincount(arms.codes) > tests / 2):
        if str(arms.levels[found]).casefold() == "control":
            return arms.levels[found]
    return None


def _comparable(labels: pd.Index, tried: Mask, control: Hashable | None) -> tuple[Mask, Mask, list[str]]:
    """The arms to estimate, the controls, and notes on what is left out."""
    codes, tests = groups_of(labels, labels.nlevels - 1)
    controls, sizes = np.zeros(len(labels), np.bool_), np.bincount(codes, tried)
    if sizes.max() > MOST_ARMS:
        raise ShrinkageError(
            f"Test {listing([tests[sizes.argmax()]])} has {sizes.max():,.0f} arms, and the limit is "
            f"{MOST_ARMS:,}. Check that arm names the variant, or use rates with within."
        )
    faults = {"fewer than two arms that have trials": sizes < 2}
    if control is not None:
        controls = match_groups(label_parts(labels)[-1:], pd.Index([control])) >= 0
        lacking = np.bincount(codes, controls & tried) == 0
        faults[f"no trials in the arm {listing([control])}"] = lacking & (sizes >= 2)
    notes = [
        f"Left out {counted(int(where.sum()), 'test')} with {fault}: {listing(tests[where], 3)}."
        for fault, where in faults.items()
        if where.any()
    ]
    kept = ~np.any(list(faults.values()), 0)[codes]
    if idle := int(np.sum(kept & ~tried)):
        notes.append(f"Left out {counted(idle, 'arm')} with no trials.")
    return kept & tried, controls, notes


def _with_other_arms(fit: NestedFit, scored: ScoredUnits) -> ScoredUnits:
    """Without them, the chance of being best would be among only some of a test's arms."""
    totals, (_, tests) = fit.totals, groups_of(scored.labels, fit.nesting.depth)
    others, theirs = siblings(fit, scored.labels, tests)
    if not len(others):
        return scored
    # The tests take the new table's spelling, which need not be the fit's.
    rows = tests[theirs].to_frame(index=False)
    rows[totals.by[-1]] = totals.labels.get_level_values(-1)[others]
    rows = pd.concat([scored.labels.to_frame(index=False), rows])
    places, labels = find_groups([factorize(rows[name], name) for name in rows], list(rows))
    pairs = zip(scored.sums, totals.sums, strict=True)
    sums = tuple(np.bincount(places, np.append(new, old[others])) for new, old in pairs)
    return ScoredUnits(labels, sums, scored.notes)


@dataclass(frozen=True)
class LiftPrior:
    """The mean and standard deviation of true lifts, as log odds ratios.

    With a control, lifts in one test have this `correlation`. With none, `sd` is of a test's arms.
    """

    mean: float
    sd: float
    correlation: float | None

    def __str__(self) -> str:
        moments = f"mean {self.mean:.3g} and standard deviation {self.sd:.3g}"
        return f"true lifts have {moments}, as log odds ratios"


class ExperimentEstimates(Estimates):
    """`Estimates` of each arm's relative lift, where 0.05 is a rate 5% above the baseline's.

    `table` also has the arm's shrunk `rate`, its `difference` from the baseline's, `p_positive`, `p_best`
    in its own test, and `expected_loss`: the rate given up by choosing it in place of the true best.

    Attributes
    ----------
    control
        The label of the baseline arm, or None if the baseline is the mean of a test's arms.
    rates : Estimates
        The arms' own rates.
    """

    def __init__(self, portfolio: Portfolio, scored: ScoredUnits | None = None) -> None:
        self._portfolio, self._scored, self.control = portfolio, scored, portfolio.control
        fit, totals = portfolio.fit, portfolio.totals
        given = scored or ScoredUnits.all_of(totals)
        kept, controls, notes = _comparable(given.labels, given.sums[1] > 0, self.control)
        if not kept.any():
            raise ShrinkageError(f"There is nothing to compare. {' '.join(notes)}")
        arms = ScoredUnits(
            given.labels[kept], tuple(each[kept] for each in given.sums), [*given.notes, *notes]
        )
        self.rates = NestedEstimates(fit, arms, controls[kept], portfolio.best)
        posterior, level = self.rates._posterior, fit.nesting.level
        lifts, members = Lifts(posterior, level, 1 if portfolio.best == "high" else -1), posterior.members
        raw, shares = arms.sums[0] / arms.sums[1], members.controls if controls.any() else np.ones(kept.sum())
        baseline = (members.sums(raw * shares) / members.sums(shares))[members.groups]
        others, own = fit.population.departures, fit.population.of_controls
        variance = others.variance + own.variance
        prior = LiftPrior(0.0, variance**0.5, None)
        if self.control is not None:
            prior = LiftPrior(others.mean - own.mean, variance**0.5, own.variance / variance)
        over = (
            "the mean of each test's arms" if self.control is None else f"the arm {listing([self.control])}"
        )
        super().__init__(
            arms.labels,
            lifts,
            prior=prior,
            prior_shape=fit.population.departure_shape,
            title=f"Lifts in {self.rates.title[0].lower()}{self.rates.title[1:]}",
            predictor=ByUnit(Matcher(arms.labels, totals.by), lifts.estimate, PriorMean(np.nan)),
            columns={
                "raw": np.divide(raw, baseline, out=np.full(len(raw), np.nan), where=baseline > 0) - 1,
                "n": np.rint(arms.sums[1]).astype(np.int64),
                "rate": posterior.estimate,
                "difference": lifts.figures.difference,
                "p_positive": np.where(members.controls, np.nan, lifts.figures.above),
                "p_best": lifts.figures.p_best,
                "expected_loss": lifts.figures.expected_loss,
            },
            level=level,
            best=portfolio.best,
            facts=[
                f"Relative lifts in {counted(members.count, 'test')}, over {over}",
                *fit.noise.facts,
                *shape_fact("lifts", fit.population.departure_shape),
            ],
            notes=arms.notes,
        )

    @one_thread()
    @progress("Fitting")
    def update(self, new_rows: Any) -> "ExperimentEstimates":
        """A new result, as if fitted to the earlier rows and these together. The prior is learned again."""
        if self._scored is not None:
            raise ShrinkageError(NOT_FITTED)
        old, nesting = self._portfolio, self._portfolio.fit.nesting
        totals = added(old.totals, new_rows, nesting.columns, None)[1]
        return ExperimentEstimates(fit_portfolio(nesting, totals, old.asked, old.best))

    @one_thread()
    def score(self, new_data: Any, history: bool | None = None) -> "ExperimentEstimates":
        """Judge the tests of another table, which has the columns of the fit, by this portfolio.

        A known test is judged whole: its earlier counts are added to the new ones, and its other arms are
        included, unless `history` is False. Nothing is refitted or kept: `update` does that.
        """
        whole = replace(self._portfolio.fit, totals=self._portfolio.totals)
        scored = ScoredUnits.of(whole, new_data, history)
        if history is None or history:
            scored = _with_other_arms(whole, scored)
        return ExperimentEstimates(self._portfolio, scored)

    def summary(self) -> Summary:
        """The prior, and the table test by test."""
        summary = super().summary()
        count = f"{counted(len(self), 'arm')}, with {100 * self.level:g}% intervals"
        return replace(summary, facts=[count, *summary.facts[1:]], tables={"": self.table[SHOWN]})
