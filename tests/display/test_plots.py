import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from shrinkage.display.plots import shrinkage_plot


def draw(estimate, index=None, **options):
    table = pd.DataFrame(
        {"estimate": estimate, "lower": estimate - 1, "upper": estimate + 1, "raw": 2 * estimate}, index=index
    )
    ax = shrinkage_plot(table, Figure().subplots(), **options)
    ax.figure.draw_without_rendering()
    return ax


def test_units_are_sorted_and_named_as_typed():
    ax = draw(np.array([1.0, 3.0, 2.0]), ["$^^$", "top", "a $5 b $6"], title="$^^$", xlabel="$^^$")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["top", "a $5 b $6", "$^^$"]
    assert [list(line.get_xdata()) for line in ax.lines] == [[3, 2, 1], [6, 4, 2]]
    assert ax.yaxis_inverted()


def test_many_units_are_thinned_but_keep_their_extremes():
    estimate = np.random.default_rng(0).normal(size=100_000)
    ax = draw(estimate)
    drawn = ax.lines[0].get_xdata()
    assert (len(drawn), drawn[0], drawn[-1]) == (400, estimate.max(), estimate.min())
    assert "100,000" in ax.get_ylabel()


def test_the_legend_covers_neither_wide_intervals_nor_the_title():
    table = pd.DataFrame({"estimate": [1.0, 0.0], "lower": -9.0, "upper": 9.0, "raw": [2.0, -1.0]})
    figure = Figure(layout="constrained")
    ax = shrinkage_plot(table, figure.subplots(), title="A title")
    figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    assert ax.get_window_extent().y1 - 0.5 <= legend.y0 < legend.y1 <= ax.title.get_window_extent().y0
