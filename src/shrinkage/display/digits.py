"""How many decimals each number gets: beside an error, those that the error warrants."""

import math
import re
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.core.arrays import Floats, Integers

MOST_DECIMALS = 8  # past which, as from LARGEST on, a number has an exponent
LARGEST = 1e12
SMALL_LEAD = 3.5  # an error whose digits start below this gets a third one

_CENTRES = ("estimate", "difference", "prediction", "variance")
_ALIKE = ("raw", "prior_mean", "condsd", "mean_raw", "gls", "james_stein")  # on the scale of an estimate
_PREFIXED = re.compile(r"(.+_)(se|lower)")


def by_size(values: Floats) -> int:
    """Enough decimals for four digits of the largest value and, within reason, three of the small ones."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if (sizes == np.rint(sizes)).all() and sizes.max(initial=0) < LARGEST:
        return 0
    quartile = np.partition(sizes, len(sizes) // 4)[len(sizes) // 4]
    largest, small = (math.floor(math.log10(size)) for size in (sizes.max(), quartile))
    return max(3 - largest, min(2 - small, 6 - largest))


def by_error(errors: Floats) -> Integers:
    """For each row, decimals that give its error two to four digits: the same in all rows, if that can be."""
    known = np.isfinite(errors) & (errors > 0)
    logs = np.log10(errors[known])
    least = 1 - np.floor(logs).astype(int)
    usual = int(np.quantile(1 - np.floor(logs - math.log10(SMALL_LEAD)), 0.5, method="higher"))
    if np.ptp(least) <= 2:
        return np.full(len(errors), max(min(usual, least.min() + 2), least.max()))
    decimals = np.full(len(errors), usual)
    decimals[known] = np.clip(usual, least, least + 1)
    return decimals


def beside_errors(columns: Mapping[str, Floats]) -> dict[str, pa.Array]:
    """As text, those of the columns that are an estimate, its error or its limits."""
    found: dict[str, pa.Array] = {}
    for names, errors in _measurements(columns):
        if (known := np.isfinite(errors) & (errors > 0)).any():
            decimals = by_error(errors)
            # Of a rate, a ratio or a variance, zero would say something else than "small".
            bounded = any(name.endswith(("lower", "variance")) for name in names)
            positive = bounded and not any((columns[name] < 0).any() for name in names)
            found |= {name: written(columns[name], decimals, known & (not positive)) for name in names}
    return found


def _measurements(columns: Mapping[str, Floats]) -> Iterator[tuple[list[str], Floats]]:
    """Sets of columns that share an error, and about its size in each row."""
    prefixes = dict.fromkeys(match[1] for name in columns if (match := _PREFIXED.fullmatch(name)))
    centres = {prefix: prefix[:-1] for prefix in prefixes}
    if centre := next((name for name in _CENTRES if name in columns), None):
        centres[""] = centre
    for prefix, centre in centres.items():
        names = [centre, *(prefix + name for name in ("se", "lower", "upper"))]
        middle, errors, lower, upper = map(columns.get, names)
        if (
            lower is not None
            and upper is not None
            and (not prefix or max(by_size(lower), by_size(upper)) > 0)
        ):
            with np.errstate(all="ignore"):
                errors = (upper - lower) / 4 if errors is None else errors
                if middle is not None:  # the nearer limit of a skewed interval must stand apart too
                    near = np.fmin(middle - lower, upper - middle)
                    errors = np.where(near > 0, np.clip(near, errors / 10, errors), errors)
        if errors is not None:
            yield [name for name in (*names, *(() if prefix else _ALIKE)) if name in columns], errors


def written(values: Floats, decimals: Integers | int, may_vanish: np.ndarray | bool = False) -> pa.Array:
    """Numbers as text, with trailing spaces that keep their points in line.

    A small number is not rounded to zero, which has a meaning of its own for a variance, unless it
    `may_vanish`.
    """
    decimals = np.broadcast_to(decimals, values.shape)
    places = np.clip(decimals, 0, MOST_DECIMALS)
    with np.errstate(all="ignore"):
        scaled = np.abs(values) * 10.0**places
        lost = (values != 0) & (scaled < 1) & ~np.asarray(may_vanish)
        fixed = (decimals <= MOST_DECIMALS) & (np.abs(values) < LARGEST) & ~lost
        # Arrow writes nearly all. Python writes those which the multiplication may have rounded wrongly.
        quick = fixed & (scaled < 1e12) & (np.abs(scaled % 1 - 0.5) > 1e-3)
    most = int(places[fixed].max(initial=0))
    units = np.rint(np.where(quick, scaled, 0)).astype(np.int64)
    whole, part = np.divmod(units, 10**places)
    text = with_commas(whole)
    text = pc.if_else((values < 0) & (units > 0), pc.binary_join_element_wise("-", text, ""), text)
    if most:
        # A leading 1 keeps the zeros that follow the point.
        tail = pc.binary_replace_slice(pa.array(part + 10**places).cast(pa.string()), 0, 1, ".")
        tail = pc.ascii_rpad(pc.if_else(places > 0, tail, ""), most + 1)
        text = pc.binary_join_element_wise(text, tail, "")
    missing = np.isnan(values)
    others = []
    for at in np.flatnonzero(slow := ~quick & ~missing):
        if fixed[at]:
            gap = most - places[at] + (most > 0 and places[at] == 0)
            others.append(f"{values[at]:z,.{places[at]}f}{' ' * gap}")
        else:
            others.append(_with_exponent(values[at], decimals[at]))
    return pc.replace_with_mask(pc.if_else(missing, "", text), slow, pa.array(others, pa.string()))


def with_commas(whole: np.ndarray) -> pa.Array:
    """Whole numbers as text, in groups of three digits."""
    text = pa.array(whole).cast(pa.string())
    if not (large := (whole >= 1000) | (whole <= -1000)).any():
        return text
    thousands = whole[large] // 1000
    rest = whole[large] - 1000 * thousands
    if (under := (thousands < 0) & (rest > 0)).any():  # division rounds down, and not towards zero
        thousands, rest = thousands + under, np.where(under, 1000 - rest, rest)
    last = pc.ascii_lpad(pa.array(rest).cast(pa.string()), 3, "0")
    return pc.replace_with_mask(text, large, pc.binary_join_element_wise(with_commas(thousands), last, ","))


def _with_exponent(value: float, decimals: int) -> str:
    if not math.isfinite(value) or not value:
        return str(value) if value else "0"
    digits = math.floor(math.log10(abs(value))) + decimals
    return f"{value:.{min(max(digits, 2), 15)}e}"
