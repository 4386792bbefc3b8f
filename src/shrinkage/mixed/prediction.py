"""Predictions for new rows, with or without group effects and intervals."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from shrinkage.arguments import one_of
from shrinkage.columns import Columns
from shrinkage.errors import ShrinkageError, listing, named_rows, unknown
from shrinkage.formula import Design
from shrinkage.uncertainty import normal_interval

if TYPE_CHECKING:
    from shrinkage.mixed.fit import MixedFit


def predict(
    fit: "MixedFit",
    new_data: Any,
    groups: bool | str | Sequence[str],
    interval: str | None,
    level: float,
    scale: str,
) -> pd.Series | pd.DataFrame:
    one_of(interval, "interval", ("confidence", "prediction"), optional=True)
    one_of(scale, "scale", ("response", "link"))
    if interval == "prediction" and fit.family != "gaussian":
        raise ShrinkageError("A new count has no normal interval. Use interval='confidence', or simulate().")
    structure = fit._structure
    if groups is None or isinstance(groups, bool | np.bool_):
        groups = list(fit.groups) if groups else []
    elif not isinstance(groups, list | tuple | set):
        groups = [str(groups)]
    chosen = sorted({structure.find_group(name) for name in groups})
    if new_data is None:
        structure.require_rows("predict() with no data", "Give it a table, such as one part of the data.")
        whole, index = structure.frame.design, structure.frame.index
        design = Design(
            whole.x, whole.offset, tuple(whole.codes[g] for g in chosen), tuple(whole.z[g] for g in chosen)
        )
        complete = np.ones(len(index), np.bool_)
    else:
        columns = Columns(new_data)
        factors = {name for g in chosen for name in structure.groupings[g].factors}
        if absent := [
            name for name in structure.formula.label_columns if name in factors and name not in columns
        ]:
            raise ShrinkageError(
                f"{unknown('column', absent[0], columns.names)} Or leave its effects out, with groups=."
            )
        (design, complete), index = structure.frame.coding.apply(columns, chosen), columns.index
        if not (estimable := structure.design.estimable(design.x)).all():
            rows, dropped = named_rows(index[complete][~estimable]), listing(fit.dropped_columns, 3)
            raise ShrinkageError(
                f"The fit saw nothing like {rows}, such as that combination of levels: it would need the "
                f"dropped {dropped}. Leave such rows out, or simplify the formula."
            )

    wanted = structure.combinations(design, chosen)
    estimate, se = np.full((2, len(index)), np.nan)
    estimate[complete] = fit._value(wanted) + (0 if design.offset is None else design.offset)
    if interval is None:
        return pd.Series(estimate if scale == "link" else fit._mean(estimate), index, name="prediction")
    se[complete] = np.sqrt(fit._posterior.mean_squared_error(wanted, noise=float(interval == "prediction")))
    lower, upper = normal_interval(estimate, se, level)
    if scale == "response":
        se *= fit._slope(estimate)
        estimate, lower, upper = map(fit._mean, (estimate, lower, upper))
    return pd.DataFrame({"estimate": estimate, "se": se, "lower": lower, "upper": upper}, index)
