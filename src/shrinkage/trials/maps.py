"""A trial's plots and treatments as grids, for its report."""

import numpy as np
import pandas as pd

from shrinkage.trials.plots import Plots
from shrinkage.trials.result import Trial
from shrinkage.trials.terms import field_roles


def field_grids(result: Trial, quantity: str, most: int) -> dict[str, pd.DataFrame]:
    """The "value" or "residual" of the first fields' plots, by row and column. Empty without both."""
    layout, rows = result._layout, result._layout.first_rows
    if len(layout.given("row", "column")) < 2:
        return {}
    roles = field_roles(layout)
    field, count = layout.cells(roles)
    values, grids = layout.plot_means(result._residuals[quantity].to_numpy()), {}
    for k in range(min(count, most)):
        here = np.flatnonzero(field[rows] == k)
        name = ", ".join(f"{layout.names[role]} {layout.labels_of(role, rows[here])[0]}" for role in roles)
        index = pd.MultiIndex.from_arrays([layout.labels_of(role, rows[here]) for role in ("row", "column")])
        grid = pd.Series(values[here], index).unstack()
        grids[name] = grid.reindex(
            index=_lines(layout, "row", grid.index), columns=_lines(layout, "column", grid.columns)
        )
    return grids


def _lines(layout: Plots, role: str, labels: pd.Index) -> pd.Index:
    """In order, with a place for any numbered line that has no plots."""
    if role not in layout.places:
        return labels
    places = layout.places[role][layout.factors[role].levels.get_indexer(labels)]
    span = int(np.ptp(places)) + 1
    if np.array_equal(places, labels) and span <= 2 * len(labels):
        return pd.Index(int(places.min()) + np.arange(span), name=labels.name)
    return labels[np.argsort(places)]


def environment_grid(result: Trial) -> pd.DataFrame:
    """Each tested treatment's own mean in each environment where it was grown, free of block effects."""
    environments = result._environments
    return pd.DataFrame(environments.adjusted_means(), result._layout.labels, environments.labels)
