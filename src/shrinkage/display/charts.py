"""A report's charts, as inline SVG.

Marks are placed in percents and sized in pixels, so a chart fills any width while its text and dots keep
their size. Names are ordinary HTML, which wraps. Colours come from page.css.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from shrinkage.core.arrays import Floats
from shrinkage.display import scales
from shrinkage.display.diagnostics import binned, qq_points
from shrinkage.display.formatting import Column, TextTable, format_table, label_text, percent
from shrinkage.display.page import framed
from shrinkage.display.scales import PROBABILITY, AxisScale
from shrinkage.display.text import html_text

MOST_NAMED = 60
MOST_POINTS = 150
MOST_DOTS = 600
EXTREME_DOTS = 6  # always drawn; many more would look like a band of outliers
MOST_NUMBERED = 26  # columns of a heat map with room for digits
PHONE_CHARACTERS = 28  # across a phone, beside the names or the upright axis


def intervals(
    table: pd.DataFrame,
    level: float,
    reference: tuple[str, float] | None = None,
    form: Callable[[float], str] | None = None,
) -> str:
    """A named row for each estimate, with its interval (lower, upper) and any `raw` value.

    A long table shows its two ends. `reference` names a value to draw a line at, and `form` writes the
    estimates in place of the usual digits.
    """
    formatted = format_table(table.filter(["estimate", "se", "lower", "upper"]), MOST_NAMED)
    shown = formatted.shown(table)
    values = shown.reindex(columns=["estimate", "lower", "upper", "raw"]).to_numpy(float, na_value=np.nan)
    marked = [reference[1]] if reference else []
    core = scales.numbers([*values[:, :3].ravel(), *marked])
    # One wild raw value must not squeeze every interval into a corner.
    near = values[np.abs(values[:, 3] - (core.low + core.high) / 2) < 1.5 * (core.high - core.low), 3]
    scale = scales.numbers([*values[:, :3].ravel(), *marked, *near])
    rules = "".join(_upright("grid", at) for at in scale(list(scale.ticks)))
    rules += "".join(_upright("reference", at) for at in scale(marked))
    cells = list(map(form, values[:, 0])) if form else list(map(str.rstrip, formatted.values[0].cells))
    rows = [
        f'<span>{html_text(label_text(label))}</span><svg height="24" aria-hidden="true">{rules}'
        f'{_interval(scale, *row)}</svg><span class="value">{html_text(cell)}</span>'
        for label, row, cell in zip(shown.index, values, cells, strict=True)
    ]
    if formatted.hidden:
        rows.insert(formatted.gap, f'<span class="gap">{formatted.hidden:,} more in between</span>')
    key = {"Estimate": _dot("estimate", 50), f"{100 * level:g}% interval": _line("interval", 15, 50, 85, 50)}
    if np.isfinite(values[:, 3]).any():
        key["Raw value"] = _dot("raw", 50)
    if reference:
        key[reference[0]] = _upright("reference", 50)
    axis = _x_labels(scale, "0", max(PHONE_CHARACTERS - max(map(len, cells)), 1))
    rows.append(f'<span></span><svg height="24" aria-hidden="true">{axis}</svg>')
    return _key(key) + '<div class="intervals chart">' + "\n".join(rows) + "</div>"


def by_rank(table: pd.DataFrame) -> str:
    """Sorted estimates as one curve, within a band that joins the middle limits of neighbouring units."""
    edges = np.linspace(0, len(table), min(len(table), MOST_POINTS) + 1).astype(int)
    values = table[["estimate", "lower", "upper"]].to_numpy(float, na_value=np.nan)
    middles = np.array([np.median(part, axis=0) for part in np.split(values, edges[1:-1])])
    points = np.vstack([values[0], middles, values[-1]])
    ranks = np.r_[1, (edges[:-1] + edges[1:] + 1) / 2, len(table)]
    ticks = {tick: label for tick, label in scales.numbers(ranks).ticks.items() if 1 < tick <= len(table)}
    x, y = AxisScale(1, len(table), {1: "1", **ticks}), scales.numbers(points)
    return _plot(x, y, _curve(x, y, ranks, points), 220, "Estimates by rank")


def histories(tables: Mapping[str, pd.DataFrame]) -> str:
    """A small chart for each name, on shared scales, of estimate, lower and upper, indexed by date."""
    whole = pd.concat(tables.values())[["estimate", "lower", "upper"]]
    x, y = scales.calendar(whole.index), scales.numbers(whole, steps=4)
    panels = {}
    for name, table in tables.items():
        some = table.iloc[np.linspace(0, len(table) - 1, min(len(table), MOST_POINTS)).round().astype(int)]
        marks = _line("reference", 0, 100 - y(0), 100, 100 - y(0)) if y.holds(0) else ""
        marks += _curve(x, y, scales.days(some.index), some[whole.columns].to_numpy(float))
        panels[name] = _plot(x, y, marks, 76, f"{name} over time")
    return _panels(panels)


def residual_checks(fitted: Floats, residuals: Floats, fitted_name: str, name: str) -> str:
    """Residuals against fitted values, with their mean and spread in bins, and against normal quantiles."""
    drawn = np.arange(len(fitted))
    if len(drawn) > MOST_DOTS:
        extremes = np.argpartition(-np.abs(residuals), EXTREME_DOTS)[:EXTREME_DOTS]
        drawn = np.union1d(np.random.default_rng(0).choice(drawn, MOST_DOTS - len(extremes), False), extremes)
    x, y = scales.numbers(fitted), scales.numbers([*residuals[drawn], -2, 2])
    along, mean, spread = binned(fitted, residuals)
    marks = _curve(x, y, along, np.c_[mean, mean - spread, mean + spread]) if len(along) > 1 else ""
    marks += _line("reference", 0, 100 - y(0), 100, 100 - y(0)) + _dots(x(fitted[drawn]), y(residuals[drawn]))
    first = f"{name} against {fitted_name[0].lower()}{fitted_name[1:]}"
    second = f"{name} against normal quantile"
    return _panels({first: _plot(x, y, marks, 220, first), second: _qq(residuals, 220, second)}, "large")


def normal_quantiles(values: Mapping[str, Floats]) -> str:
    """A Q-Q plot for each name."""
    return _panels({name: _qq(own, 160, name) for name, own in values.items()}, "medium")


def _qq(values: Floats, height: int, description: str) -> str:
    normal, ordered, line = qq_points(values, MOST_DOTS)
    x, y = scales.numbers(normal), scales.numbers([*ordered, *line])
    (left, right), (low, high) = x(normal[[0, -1]]), 100 - y(line)
    return _plot(
        x, y, _line("pull", left, low, right, high) + _dots(x(normal), y(ordered)), height, description
    )


def _dots(across: Floats, up: Floats) -> str:
    dots = (f'<circle cx="{a:.1f}%" cy="{100 - b:.1f}%" r="2.5"/>' for a, b in zip(across, up, strict=True))
    return f'<g class="dots">{"".join(dots)}</g>'


def calibration(tables: Mapping[str, pd.DataFrame]) -> str:
    """A chart for each name of `observed` shares, with their `lower` and `upper`, against `forecast`."""
    panels = {}
    for name, table in tables.items():
        points = PROBABILITY(table[["forecast", "observed", "lower", "upper"]].dropna())
        marks = [_line("interval", x, 100 - low, x, 100 - high) for x, _, low, high in points]
        marks.append(_line("reference", 0, 100, 100, 0))
        marks += [_dot("estimate", x, 100 - y) for x, y, _, _ in points]
        panels[name] = _plot(PROBABILITY, PROBABILITY, "".join(marks), 220, f"{name}: observed by forecast")
    return _panels(panels, "large")


def heat_map(chances: pd.DataFrame, tint: Callable[[Any], Any] = np.sqrt) -> str:
    """Probabilities as tinted cells. Those of 1% or more are written, in percents, where there is room.

    The default `tint` lets chances of a few percent still show.
    """
    columns, has_room = [], chances.shape[1] <= MOST_NUMBERED
    for place, (name, column) in enumerate(chances.items(), 1):
        heading = label_text(name) if has_room or place == 1 or place % 5 == 0 else ""
        cells = [percent(p).rstrip("%") if has_room and p >= 0.01 else "" for p in column]
        shades = tuple(tint(column))
        columns.append(Column(heading, cells, shades=shades))
    names = Column("", [label_text(label) for label in chances.index])
    return framed(TextTable([names], columns, len(chances), 0, 0), "heat chart")


def field_maps(grids: Mapping[str, pd.DataFrame]) -> str:
    """A map for each name, of plots by row and column, tinted by their distance from that field's mean."""
    panels = {}
    for name, grid in grids.items():
        values = grid.to_numpy(float)
        gaps = values - np.nanmean(values)
        # One wild plot should not wash out the rest.
        shades = np.minimum(
            np.abs(gaps)
            / (np.nanquantile(np.abs(gaps), 0.99, method="lower") or np.nanmax(np.abs(gaps)) or 1),
            1,
        )
        plots = "".join(
            f'<rect class="{"above" if gaps[row, column] > 0 else "below"}" x="{column}" y="{row}" width="1" '
            f'height="1" fill-opacity="{shades[row, column]:.2f}"/>'
            for row, column in np.argwhere(np.isfinite(values))
        )
        crosses = "".join(
            f"M{column}.3 {row}.3l.4 .4m0 -.4l-.4 .4" for row, column in np.argwhere(np.isnan(values))
        )
        plots += f'<path class="absent" d="{crosses}"/>' if crosses else ""
        rows, columns = values.shape
        down, across = (
            f"{label_text(side.name)} {label_text(side[0])} to {label_text(side[-1])}" for side in grid.axes
        )
        panels[name] = (
            f'<svg class="field" height="{min(24 * rows, 320)}" viewBox="0 0 {columns} {rows}" role="img" '
            f'preserveAspectRatio="none" aria-label="{rows} rows by {columns} columns">{plots}</svg>'
            f'<p class="aside">From {np.nanmin(values):.4g} to {np.nanmax(values):.4g}. '
            f"Down: {html_text(down)}. Across: {html_text(across)}.</p>"
        )
    return _panels(panels, "large")


def games(days: Mapping[str, pd.DataFrame]) -> str:
    """Under each heading, a bar for each row's p_home, any p_draw, and p_away, between its two teams."""
    rows = []
    for heading, table in days.items():
        if heading:
            rows.append(f"<h3>{html_text(heading)}</h3>")
        for home, away, *chances in table.filter(["home", "away", "p_home", "p_draw", "p_away"]).to_numpy():
            rows.append(
                f'<span class="host">{html_text(label_text(home))}</span>{_chances(chances)}'
                f"<span>{html_text(label_text(away))}</span>"
            )
    return '<div class="games chart">' + "\n".join(rows) + "</div>"


def _chances(chances: list[float]) -> str:
    bars = "".join(
        f'<rect class="{kind}" x="{sum(chances[:k]):.1%}" width="{chances[k]:.1%}" height="7"/>'
        for k, kind in enumerate(["home", "draw", "away"] if len(chances) == 3 else ["home", "away"])
    )
    figures = "".join(f"<span>{html_text(percent(p))}</span>" for p in chances)
    return f'<div class="chances"><div>{figures}</div><svg height="7" aria-hidden="true">{bars}</svg></div>'


def _interval(scale: AxisScale, *values: float) -> str:
    estimate, lower, upper, raw = scale(values)
    marks = _line("interval", lower, 50, upper, 50) + _line("pull", raw, 50, estimate, 50)
    if scale.holds(values[3]):
        marks += _dot("raw", raw)
    return marks + _dot("estimate", estimate)


def _curve(x: AxisScale, y: AxisScale, along: ArrayLike, values: np.ndarray) -> str:
    """A line in a band. Paths take no percents, so they are drawn in a box that stretches."""
    across, (middle, lower, upper) = x(along), 100 - y(values).T

    def points(pairs: Iterable[tuple[float, float]]) -> str:
        return " ".join(f"{a:.1f},{b:.1f}" for a, b in pairs if not math.isnan(b))

    band = points(zip([*across, *across[::-1]], [*lower, *upper[::-1]], strict=True))
    line = points(zip(across, middle, strict=True))
    return (
        '<svg viewBox="0 0 100 100" preserveAspectRatio="none">'
        f'<polygon class="band" points="{band}"/><polyline class="curve" points="{line}"/></svg>'
    )


def _plot(x: AxisScale, y: AxisScale, marks: str, height: int, description: str) -> str:
    rules = "".join(
        _line("grid", 0, at, 100, at) + f'<text x="-6" y="{at:.1f}%" dy="4" text-anchor="end">{label}</text>'
        for at, label in zip(100 - y(list(y.ticks)), y.ticks.values(), strict=True)
    )
    return (
        f'<div class="plot chart" style="--digits:{max(map(len, y.ticks.values()), default=0)}">'
        f'<svg height="{height}" role="img" aria-label="{html_text(description)}">'
        f"{rules}{marks}{_x_labels(x, '100%')}</svg></div>"
    )


def _x_labels(scale: AxisScale, y: str, characters: int = PHONE_CHARACTERS) -> str:
    """Those that would collide on a phone are shown only on a roomy screen."""
    room = characters * np.diff(scale(list(scale.ticks))).min(initial=100) / 100
    stride = math.ceil((1 + max(map(len, scale.ticks.values()), default=0)) / room)
    labels = ""
    for k, (tick, label) in enumerate(scale.ticks.items()):
        roomy = ' class="roomy"' if k % stride else ""
        labels += f'<text x="{scale(tick):.1f}%" y="{y}" dy="18" text-anchor="middle"{roomy}>{label}</text>'
    return labels


def _panels(plots: Mapping[str, str], kind: str = "") -> str:
    figures = (
        f"<figure><figcaption>{html_text(name)}</figcaption>{plot}</figure>\n" for name, plot in plots.items()
    )
    return f'<div class="panels {kind}">{"".join(figures)}</div>'


def _key(marks: Mapping[str, str]) -> str:
    items = (f'<span><svg height="14">{mark}</svg>{html_text(name)}</span>' for name, mark in marks.items())
    return f'<p class="key">{"".join(items)}</p>'


def _line(kind: str, *ends: Any) -> str:
    if np.isnan(np.array(ends)).any():
        return ""
    return '<line class="{}" x1="{:.1f}%" y1="{:.1f}%" x2="{:.1f}%" y2="{:.1f}%"/>'.format(kind, *ends)


def _upright(kind: str, x: float) -> str:
    return _line(kind, x, 0, x, 100)


def _dot(kind: str, x: float, y: float = 50) -> str:
    radius = 3.25 if kind == "raw" else 4.25
    return "" if math.isnan(x) else f'<circle class="{kind}" cx="{x:.1f}%" cy="{y:.1f}%" r="{radius}"/>'
