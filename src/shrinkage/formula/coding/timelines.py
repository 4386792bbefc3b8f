"""Numbers, dates and labels -> places in time, or along one side of a field."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats
from shrinkage.formula.expressions.data import ModelData
from shrinkage.formula.groupings import without_factor
from shrinkage.formula.syntax import Node
from shrinkage.tables.labels import kind_of, match, recast, spell

DAY = 86_400.0  # seconds
ORDER_ADVICE = "Store it as numbers or dates, or as an ordered categorical with the labels in their order."

_DIGITS = re.compile(r"([0-9]{1,15})")
_LETTERS = re.compile(r"[A-Z]{1,3}|[a-z]{1,3}")


@dataclass(frozen=True, eq=False)
class Timeline:
    """How a variable's values are placed: each is measured by `rule`, from `origin`, in units of `step`.

    `guide` is the levels in order for the rule "declared", and the text before and after the number for
    "numbered". The rule "clock" reads local time, in which a day has 24 hours even when the clocks change.
    """

    rule: Literal["numbers", "declared", "numbered", "letters", "seconds", "clock", "months"]
    guide: Any = None
    origin: float = 0.0
    step: float = 1.0

    def places(self, values: pd.Index) -> Floats:
        """NaN for a value that has no place."""
        return (self._measures(values) - self.origin) / self.step

    def _measures(self, values: pd.Index) -> Floats:
        if self.rule == "numbers":
            return np.asarray(recast(values, "number").to_numpy(np.float64))
        if self.rule == "declared":
            found = match(self.guide, values, self.guide.name)
            return np.where(found < 0, np.nan, found)
        if self.rule == "numbered":
            return np.array([_number_within(spell(value), *self.guide) for value in values], np.float64)
        if self.rule == "letters":
            return np.array([_letter_number(spell(value)) for value in values], np.float64)
        if kind_of(values) == "time" and not isinstance(values, pd.PeriodIndex):
            return _seconds(pd.to_timedelta(values.astype(str), errors="coerce"))
        dates = _dates(values)
        if self.rule == "months":
            return np.asarray(12.0 * dates.year + dates.month, np.float64)
        if dates.tz is not None:
            dates = dates.tz_localize(None) if self.rule == "clock" else dates.tz_convert(None)
        return _seconds(dates - pd.Timestamp(0, unit="s"))


def declared_levels(variable: Node, table: ModelData) -> pd.Index | None:
    """A categorical's levels, used or not, if their order can be trusted as that of time.

    One that is not marked as ordered may be in alphabetical order, or in order of appearance, by accident.
    """
    plain = without_factor(variable)
    dtype = table.columns[plain.value].dtype if plain.kind == "name" else None
    if not isinstance(dtype, pd.CategoricalDtype):
        return None
    levels = dtype.categories.rename(variable.label)
    if dtype.ordered:
        return levels
    if line := natural_timeline(levels, whole=False):
        places = pd.Index(line.places(levels))
        return levels if places.is_monotonic_increasing or places.is_monotonic_decreasing else None
    return None if levels.is_monotonic_increasing else levels


def natural_timeline(levels: pd.Index, whole: bool) -> Timeline | None:
    """The one way to place these distinct values, if there is one.

    With `whole`, dates and numbered labels count in the largest step that they share. Otherwise dates
    count in days.
    """
    kind = kind_of(levels)
    if kind not in ("date", "time") and not np.isnan(Timeline("numbers").places(levels)).any():
        return Timeline("numbers")
    if not np.isnan(Timeline("seconds").places(levels)).any():
        return _calendar(levels, whole)
    if kind != "text":
        return None
    if frame := _text_around_number(levels):
        line = Timeline("numbered", frame)
        return _in_common_steps(line, levels) if whole else line
    return Timeline("letters") if _is_alphabet(levels) else None


def _calendar(levels: pd.Index, whole: bool) -> Timeline:
    clock = Timeline("clock").places(levels)
    by_day = np.ptp(clock % DAY) == 0
    rule: Literal["clock", "seconds"] = "clock" if by_day else "seconds"
    if not whole:
        return Timeline(rule, origin=Timeline(rule).places(levels).min(), step=DAY)
    dates = _dates(levels)
    by_month = by_day and dates.notna().all() and (dates.day.nunique() == 1 or dates.is_month_end.all())
    return _in_common_steps(Timeline("months" if by_month else rule), levels)


def _in_common_steps(line: Timeline, levels: pd.Index) -> Timeline:
    measures = line.places(levels)
    thousandths = np.round(1000 * (measures - measures.min())).astype(np.int64)  # for parts of a second
    return Timeline(line.rule, line.guide, measures.min(), np.gcd.reduce(thousandths) / 1000 or 1.0)


def _dates(values: pd.Index) -> pd.DatetimeIndex:
    return values.to_timestamp() if isinstance(values, pd.PeriodIndex) else recast(values, "date")


def _seconds(spans: pd.TimedeltaIndex) -> Floats:
    return np.asarray(spans.total_seconds(), np.float64)


def _text_around_number(levels: pd.Index) -> tuple[str, str] | None:
    """What stands before and after the number, if the labels differ in one whole number and nothing else."""
    pieces = [_DIGITS.split(label) for label in levels]  # the numbers are at the odd places
    if len({len(own) for own in pieces}) > 1:
        return None
    varying = [k for k, column in enumerate(zip(*pieces, strict=True)) if len(set(column)) > 1]
    if len(varying) != 1 or varying[0] % 2 == 0:
        return None
    place = varying[0]
    before, after = "".join(pieces[0][:place]), "".join(pieces[0][place + 1 :])
    is_fraction = re.search(r"[0-9][.,]$", before)
    distinct = len({int(own[place]) for own in pieces}) == len(pieces)
    return (before, after) if distinct and not is_fraction else None


def _number_within(label: str, before: str, after: str) -> float:
    middle = label.removeprefix(before).removesuffix(after)
    return float(middle) if label == before + middle + after and _DIGITS.fullmatch(middle) else np.nan


def _letter_number(label: str) -> float:
    """As a spreadsheet numbers its columns: Z is 26 and AA is 27."""
    if not _LETTERS.fullmatch(label):
        return np.nan
    return float(sum(26**power * (int(letter, 36) - 9) for power, letter in enumerate(reversed(label))))


def _is_alphabet(levels: pd.Index) -> bool:
    """A run of letters, or most of the first few. L, M and H are initials, and have another order."""
    numbers = Timeline("letters").places(levels)
    if np.isnan(numbers).any() or len(set(numbers)) < len(numbers):
        return False
    return bool(np.ptp(numbers) == len(numbers) - 1 or numbers.max() < 2 * len(numbers))
