"""A column of years, periods or dates -> numbers. Dates are counted in days."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.tables.dates import YEAR_FIRST, YEARS, calendar_day, parse_day
from shrinkage.tables.labels import kind_of, recast, spell

EPOCH, DAY = pd.Timestamp(0, unit="s", tz="UTC"), pd.Timedelta(days=1)
PACKED = {8: "%Y%m%d", 6: "%Y%m"}  # whole numbers that are dates, by their digits
SEASON = re.compile(r"\s*(\d{4})[-/](\d\d|\d{4})\s*")  # 2023-24, which counts as 2023
QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])")
WEEK = re.compile(r"(\d{4})-?W(\d\d)")

HalfLife = float | timedelta | str | None


@dataclass(frozen=True)
class Clock:
    """The column of times, whether it holds dates, and whether any in text have the day first.

    If `weekly`, it holds years and weeks such as 202352, and times are counted in weeks.
    """

    name: Any
    dated: bool
    day_first: bool | None = None
    weekly: bool = False

    @classmethod
    def of(cls, name: Any, labels: pd.Index) -> "Clock":
        if kind_of(labels) == "truth":
            raise ShrinkageError(f"Column {name!r} is true or false. For time, give years, periods or dates.")
        numbers = _numbers(labels)
        if not np.isnan(numbers).all():
            dated = _packed(numbers) is not None
            return cls(name, dated, weekly=not dated and bool(np.isfinite(_weeks(numbers)).all()))
        # 2011-12 may be a month, but not beside 2010-11.
        if np.isfinite(_seasons(labels)).all() and (len(labels) > 1 or np.isnan(_days(labels, None)).any()):
            return cls(name, False)
        return cls(name, True, _day_first(labels) if kind_of(labels) in ("text", "mixed") else None)

    def read(self, labels: pd.Index) -> Floats:
        """From distinct labels, none missing."""
        times = _days(labels, self.day_first) if self.dated else _numbers(labels)
        if self.weekly:
            times = _weeks(times)
        elif not self.dated and np.isnan(times).any():
            times = np.where(np.isnan(times), _seasons(labels), times)
        if (unread := ~np.isfinite(times)).any():
            wanted = "years and weeks, as in 202452" if self.weekly else "numbers"
            if self.dated:
                wanted = "dates whose day and month are clear, as in 2024-08-17, or only numbers"
            raise ShrinkageError(
                f"The time {self.name!r} has {listing(labels[unread], 3)}. Give it only {wanted}."
            )
        return times

    def length(self, half_life: Any) -> float | None:
        """A half-life in the units of `read`."""
        if half_life is None:
            return None
        length = np.nan
        if isinstance(half_life, timedelta | np.timedelta64 | str):
            with suppress(ValueError):
                bare = str(half_life).strip().isdigit()  # pandas would take nanoseconds
                if (self.dated or self.weekly) and not bare:
                    length = pd.Timedelta(half_life) / DAY / (7 if self.weekly else 1)
        elif isinstance(half_life, Real) and not isinstance(half_life, bool):
            length = float(half_life)
        if not length > 0:
            wanted = "days, or a span such as '30 days'" if self.dated else f"the units of {self.name!r}"
            raise ShrinkageError(f"half_life must be a number above zero, in {wanted}, not {half_life!r}.")
        return length

    def spell(self, time: float) -> str:
        if self.weekly:
            return date.fromordinal(7 * int(time) + 1).strftime("%G%V")
        return spell((EPOCH + time * DAY).round("s").tz_localize(None) if self.dated else float(time))

    def spell_length(self, length: float) -> str:
        rounded = f"{float(f'{length:.3g}'):,g}"
        if self.weekly:
            return f"{rounded} weeks"
        return f"{rounded} days" if self.dated else f"{rounded}, in the units of {self.name}"


def _numbers(labels: pd.Index) -> Floats:
    if labels.dtype.kind == "m":
        return np.asarray(labels / DAY, np.float64)
    if kind_of(labels) in ("date", "time"):
        return np.full(len(labels), np.nan)
    return np.asarray(labels if labels.dtype.kind in "fiu" else recast(labels, "number"), np.float64)


def _packed(numbers: Floats) -> pd.DatetimeIndex | None:
    """20240817 and 202408, whose differences are not lengths of time."""
    for digits, layout in PACKED.items():
        years = numbers // 10 ** (digits - 4)
        if ((years >= YEARS.start) & (years < YEARS.stop) & (numbers == np.rint(numbers))).all():
            days = pd.to_datetime(
                numbers.astype(np.int64).astype(str), format=layout, errors="coerce", utc=True
            )
            return None if days.hasnans else days
    return None


def _weeks(numbers: Floats) -> Floats:
    """202352 and 202401 -> whole weeks since the year 1, which are one apart."""
    years, weeks = np.divmod(np.where(np.isfinite(numbers), numbers, 0), 100)
    valid = (years >= YEARS.start) & (years < YEARS.stop) & np.isin(weeks, range(54))
    starts = [date.fromisocalendar(int(year), 1, 1).toordinal() // 7 for year in years[valid]]
    counted = np.full(len(numbers), np.nan)
    counted[valid] = starts + weeks[valid] - 1
    return counted


def _seasons(labels: pd.Index) -> Floats:
    """The first year of each label that names two in a row."""
    years = np.full(len(labels), np.nan)
    if kind_of(labels) in ("text", "mixed"):
        for at, label in enumerate(labels):
            if (found := SEASON.fullmatch(str(label))) and str(int(found[1]) + 1).endswith(found[2]):
                years[at] = int(found[1])
    return years


def _day_first(labels: pd.Index) -> bool | None:
    """None unless just one order fits all the dates such as 17/08/2024."""
    texts = [text for text in map(str, labels) if not YEAR_FIRST.match(text)]
    fitting = [order for order in (True, False) if all(_day(text, order) for text in texts)]
    return fitting[0] if len(fitting) == 1 else None


def _day(text: str, day_first: bool | None) -> date | None:
    if quarter := QUARTER.fullmatch(text):
        return calendar_day(quarter[1], str(3 * int(quarter[2]) - 2), "1")
    if week := WEEK.fullmatch(text):
        with suppress(ValueError):
            return date.fromisocalendar(int(week[1]), int(week[2]), 1)
    if not isinstance(found := parse_day(text), tuple):
        return found
    if day_first is None:
        return None
    first, second, year = found
    return calendar_day(year, second, first) if day_first else calendar_day(year, first, second)


def _days(labels: pd.Index, day_first: bool | None) -> Floats:
    if isinstance(labels, pd.PeriodIndex):
        labels = labels.to_timestamp()
    if isinstance(labels, pd.DatetimeIndex):
        moments = pd.to_datetime(labels, utc=True)
    elif np.isfinite(numbers := _numbers(labels)).any():
        if (moments := _packed(numbers)) is None:
            return np.where(np.isfinite(numbers), np.nan, 0)
    else:
        texts = pd.Index([str(label).strip() for label in labels])
        moments = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
        if moments.hasnans:  # as in 17 Aug 2024
            days = [_day(text, day_first) for text in texts]
            moments = moments.where(moments.notna(), pd.to_datetime(days, utc=True))
    return np.asarray((moments - EPOCH) / DAY, np.float64)
