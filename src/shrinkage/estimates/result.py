"""The result that every kind of shrinkage returns."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import pandas as pd

from shrinkage.core.arguments import Seed, generator, one_of, tail_area, whole_number
from shrinkage.core.errors import ShrinkageError, counted, listing, unknown
from shrinkage.core.progress import progress
from shrinkage.display.summary import Summarised, Summary
from shrinkage.estimates.ranking import rank_units
from shrinkage.estimates.rivals import Within, group_codes
from shrinkage.estimates.uncertainty import Uncertainty
from shrinkage.tables.groups import match_groups
from shrinkage.tables.labels import factorize

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Best = Literal["high", "low"]


class Estimates(Summarised):
    """Shrunk estimates of many units, with their uncertainty.

    Errors and intervals carry the uncertainty in the prior, and are computed on first use.

    Attributes
    ----------
    estimate : Series
        The estimates alone, which cost nothing more.
    prior
        The population that the units were shrunk towards, or the closest classical one.
    prior_shape : str or None
        With `prior="auto"`, the shape that the data show, where the classical prior does not fit.
    level : float
        The coverage of the intervals.
    title : str
        What was estimated.
    best : {"high", "low"}
        Which end ranks first by default.
    notes : list of str
        What a reader should know, such as rows left out.
    """

    def __init__(
        self,
        labels: pd.Index,
        uncertainty: Uncertainty,
        *,
        prior: Any,
        prior_shape: Callable[[], str | None] | str | None = None,
        title: str,
        predictor: Callable[[Any], pd.Series],
        columns: Callable[[], Mapping[str, Any]] | Mapping[str, Any] | None = None,
        level: float = 0.95,
        best: Best = "high",
        facts: Sequence[str] = (),
        notes: Sequence[str] = (),
    ) -> None:
        tail_area(level)
        self.estimate = pd.Series(uncertainty.estimate, labels, name="estimate", copy=True)
        self.prior, self.level, self.notes = prior, level, list(notes)
        self._uncertainty, self._predictor, self._columns = uncertainty, predictor, columns or {}
        self.title, self.best, self._facts, self._prior_shape = title, best, list(facts), prior_shape

    def __len__(self) -> int:
        return len(self.estimate)

    @property
    def prior_shape(self) -> str | None:
        return self._prior_shape() if callable(self._prior_shape) else self._prior_shape

    @property
    def table(self) -> pd.DataFrame:
        """A row per unit: estimate, se, lower, upper, and whatever else has a meaning here.

        `raw` is the unit's unshrunk value and `n` its amount of data. `shrinkage` is 0 where the raw
        value is kept and 1 where the estimate is the `prior_mean`.
        """
        return self._table.copy()

    @cached_property
    @progress("Intervals")
    def _table(self) -> pd.DataFrame:
        lower, upper = self._uncertainty.limits(self.level)
        core = {
            "estimate": self._uncertainty.estimate,
            "se": self._uncertainty.se,
            "lower": lower,
            "upper": upper,
        }
        more = self._columns() if callable(self._columns) else self._columns
        return pd.DataFrame({**core, **more}, index=self.estimate.index)

    def ranks(
        self,
        best: Best | None = None,
        level: float | None = None,
        rng: Seed = 0,
        *,
        top: int = 10,
        within: Within = None,
    ) -> pd.DataFrame:
        """Each unit's rank, an interval for its true rank, and its probabilities of being at the top.

        Parameters
        ----------
        best : {"high", "low"}, optional
            Which end is rank 1; by default the high one, or the steadiest for `consistency`.
        level : float, optional
            The coverage of `rank_lower` to `rank_upper`.
        rng : int or Generator
            Seeds the joint draws.
        top : int
            `p_top` is the probability of being truly among this many best units.
        within : name, list of names, Series or dict, optional
            Rank each unit among those of its group: a part of the units' labels, or each unit's group.

        Returns
        -------
        DataFrame
            rank, rank_lower, rank_upper, p_best and p_top, from the best unit to the worst, group by group.
            Equal estimates share the mean of their places, rounded down.
        """
        best, level = self.best if best is None else best, self.level if level is None else level
        one_of(best, "best", get_args(Best))
        return self._ranked(best, level, rng, whole_number(top, "top"), within)

    def _ranked(self, best: Best, level: float, rng: Seed, top: int, within: Within) -> pd.DataFrame:
        sign = 1 if best == "high" else -1
        groups = np.zeros(len(self), np.intp) if within is None else group_codes(self._table, within)
        ranks = rank_units(self._uncertainty, sign, level, generator(rng), top, groups)
        order = np.lexsort((-sign * self._uncertainty.estimate, groups))
        return pd.DataFrame(ranks._asdict(), index=self.estimate.index).iloc[order]

    @progress("Probabilities")
    def prob_above(self, x: float) -> pd.Series:
        """The probability that each unit's true value exceeds `x`."""
        if not isinstance(x, Real) or np.isnan(x):
            raise ShrinkageError(f"prob_above needs one number, not {x!r}.")
        return pd.Series(self._uncertainty.above(float(x)), self.estimate.index, name="prob_above")

    @progress("Comparing")
    def compare(self, a: Hashable, b: Hashable, level: float | None = None, rng: Seed = 0) -> pd.Series:
        """Unit `a` minus unit `b`: difference, se, lower, upper, and the probability that `a` exceeds `b`."""
        first, second = self._position(a), self._position(b)
        if first == second:
            raise ShrinkageError(f"compare needs two different units, and was given {listing([a])} twice.")
        found = self._uncertainty.difference(
            first, second, self.level if level is None else level, generator(rng)
        )
        gap = self._uncertainty.estimate[first] - self._uncertainty.estimate[second]
        return pd.Series({"difference": gap, **found._asdict()}, name=f"{a} - {b}", dtype=float)

    def _position(self, label: Hashable) -> int:
        index = self.estimate.index
        given = label if isinstance(label, tuple) and index.nlevels > 1 else (label,)
        if not isinstance(label, Hashable) or len(given) != index.nlevels:
            raise unknown("unit", label, index)
        if label not in index:  # as in predict, "308" finds 308 and a date its timestamp
            known = index.unique()
            parts = [factorize(pd.Series([part]), "unit") for part in given]
            if (found := match_groups(parts, known)[0]) < 0:
                raise unknown("unit", label, index)
            label = known[found]
        positions = np.atleast_1d(np.arange(len(index))[index.get_loc(label)])
        if len(positions) > 1:
            raise ShrinkageError(f"Several units are labelled {listing([label])}. Give each its own label.")
        return int(positions[0])

    def predict(self, new_data: Any) -> pd.Series:
        """The estimate for each row's unit. A unit that was never seen gets the prior's mean."""
        return self._predictor(new_data)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Raw and shrunk values with their intervals, the best at the top."""
        from shrinkage.display.plots import shrinkage_plot

        label = f"Estimate and {100 * self.level:g}% interval"
        return shrinkage_plot(self.table, ax, self.title, label, lowest_first=self.best == "low")

    def summary(self) -> Summary:
        """The prior, and the table from the best unit to the worst."""
        table = self.table.sort_values("estimate", ascending=self.best == "low", kind="stable")
        table = table.drop(columns=["prior_mean", "condsd"], errors="ignore")  # to fit 80 columns
        facts = [f"{counted(len(self), 'unit')}, with {100 * self.level:g}% intervals", *self._facts]
        prior = f"{'Prior' if self.prior_shape is None else 'Closest classical prior'}: {self.prior}"
        return Summary(self.title, [*facts, prior], {"": table}, self.notes)


def workings(result: Estimates) -> tuple[Uncertainty, Callable[[Any], pd.Series]]:
    """The uncertainty and the predictor that a result was made with."""
    return result._uncertainty, result._predictor
