"""Where a value lies along a chart's axis, in percents of its length, and where the ticks go."""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from shrinkage.display.formatting import percent

MARGIN = 0.03  # of the data's span, at each end


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: dict[float, str] = field(default_factory=dict)

    def __call__(self, values: ArrayLike) -> NDArray[np.float64]:
        """A value beyond an end, such as an infinite limit, stops there."""
        return np.clip(100 * (np.asarray(values, float) - self.low) / (self.high - self.low), 0, 100)

    def holds(self, value: float) -> bool:
        return bool(self.low <= value <= self.high)


PROBABILITY = Scale(0, 1, {0: "0%", **{p: percent(p) for p in (0.25, 0.5, 0.75)}, 1: "100%"})


def numbers(values: ArrayLike, steps: int = 6, least_step: float = 0) -> Scale:
    """Cover the finite values, with round ticks at most `steps` steps apart."""
    finite = np.asarray(values, float).ravel()
    finite = finite[np.isfinite(finite)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    size = max(abs(low), abs(high))
    margin = MARGIN * (high - low) if high - low > max(1e-12 * size, 1e-290) else 0.1 * size + (size < 1e-280)
    low, high = low - margin, high + margin
    rough = max((high - low) / steps, least_step)
    power = math.floor(math.log10(rough))
    multiple = next(m for m in (1, 2, 5, 10) if m * 10.0**power >= rough * (1 - 1e-9))
    step, power = multiple * 10.0**power, power + (multiple == 10)
    digits = math.floor(math.log10(max(abs(low), abs(high)))) - power
    form = f"z,.{max(-power, 0)}f" if -7 < power < 6 else f"z.{max(digits, 0)}e"
    ticks = [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Scale(low, high, {tick: format(tick, form) if tick else "0" for tick in ticks})


def days(dates: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(dates, "datetime64[D]").astype(float)


def calendar(dates: ArrayLike) -> Scale:
    """A scale of `days`, with up to three ticks: at new years, new months or days, as the span allows."""
    low, high = days(dates).min(), days(dates).max()
    high, every = max(high, low + 1), pd.to_datetime(np.arange(low, high + 1), unit="D")
    choices = [(every[every.is_year_start], "%Y"), (every[every.is_month_start], "%b"), (every, "%d %b")]
    marks, form = next((choice for choice in choices if len(choice[0]) > 1), choices[-1])
    marks = marks[:: math.ceil(len(marks) / (2 if "d" in form else 3))]
    return Scale(low, high, dict(zip(days(marks).tolist(), marks.strftime(form), strict=True)))
