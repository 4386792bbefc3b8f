"""The page of a trial: that of its estimates, with its selection, its environments and maps of its fields."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from shrinkage.display import charts
from shrinkage.display.formatting import label_text
from shrinkage.display.page import Page, Section, table
from shrinkage.estimates.result import Best
from shrinkage.reports import estimates
from shrinkage.trials.maps import environment_grid, field_grids
from shrinkage.trials.result import Trial

MOST_FIELDS = 12
MOST_MAPPED = 5_000  # plots, which keeps a page under a megabyte
LEADERS = 25
HEADING_ROOM = 70  # characters, for the names of all the environments
HEADINGS = {
    "residual_variance": "Residual variance",
    "fitted_variance": "In the model",
    "interaction_sd": "Interaction sd",
}
CAPITALISED = ("rank", "reliability", "slope", "ecovalence", "environments", "treatments", "plots")
HEADINGS |= {name: name.capitalize() for name in CAPITALISED}


def page(
    result: Trial,
    best: Best | None = None,
    above: float | None = None,
    compare: tuple[Hashable, Hashable] | None = None,
    ranks: bool | None = None,
    top: int | None = None,
) -> Page:
    common = estimates.page(result, best, above, compare, ranks)
    sections = list(common.sections)
    if top is not None:
        sections.insert(0, _selection(result, top, best))
    if result.design.environments > 1:
        sections += _series(result, best)
    sections += _maps(result)
    if len(outliers := result.outliers()):
        why = (
            "These lie further from their fitted values than chance explains. They are kept in the analysis."
        )
        sections.append(Section("Outlying plots", why, table(outliers.reset_index(drop=True))))
    return replace(common, sections=sections)


def _selection(result: Trial, top: int, best: Best | None) -> Section:
    gain = f"They are expected to differ from the entries' mean by {result.expected_gain(top, best):+.4g}."
    headings = HEADINGS | {"p_top": f"Chance in top {top:,}"}
    html = table(result.selection(top, best).head(2 * top), headings, shaded=["p_top"])
    return Section(f"Selecting the top {top:,}", f"{gain} As many runners-up follow them.", html)


def _series(result: Trial, best: Best | None) -> list[Section]:
    tested = result.estimate[result.table["n"] > 0]
    leaders = tested.sort_values(ascending=best == "low", kind="stable").index[:LEADERS]
    places = environment_grid(result).rank(pct=True, ascending=best != "low").loc[leaders]
    # Where there is no room for all, those environments that had most of the leaders.
    chosen = places.count().reset_index(drop=True).nlargest(charts.MOST_NUMBERED).index.sort_values()
    places = places.iloc[:, chosen]
    labels = [":".join(map(label_text, at)) if isinstance(at, tuple) else label_text(at) for at in places]
    how = (
        "Each leader's percentile among the treatments in each environment, where high is good and a "
        "blank was not grown."
    )
    if len(labels) * max(map(len, labels)) > HEADING_ROOM:
        key = "; ".join(f"{k}: {label}" for k, label in enumerate(labels, 1))
        how, labels = f"{how} The environments are {key}.", [str(k + 1) for k in range(len(labels))]
    picture = charts.heat_map(places.fillna(0).set_axis(labels, axis=1), tint=np.square)
    slopes = "A slope above 1 gains more than the others from a good environment. These are not shrunk."
    return [
        Section("Across environments", how, picture),
        Section("The leaders' stability", slopes, table(result.stability().loc[leaders], HEADINGS)),
        Section("Environments", "", table(result.environments(), HEADINGS)),
    ]


def _maps(result: Trial) -> list[Section]:
    sections = []
    for quantity, heading in {"value": "The field", "residual": "The field's residuals"}.items():
        grids = field_grids(result, quantity, MOST_FIELDS)
        if grids and sum(grid.size for grid in grids.values()) <= MOST_MAPPED:
            how = "Blue plots are above their field's mean and orange ones below. A cross has no value."
            if quantity == "residual":
                how = "What the model leaves. Patches of one colour are a trend that it has missed."
            if len(grids) == MOST_FIELDS:
                how += f" At most {MOST_FIELDS} fields are shown."
            sections.append(Section(heading, how, charts.field_maps(grids)))
    return sections
