"""Predictions for new rows, with or without group effects and intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arguments import one_of, true_or_false
from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, listing, named_rows, unknown
from shrinkage.core.progress import progress
from shrinkage.core.sparse import dense, dense_rows
from shrinkage.engine.inference.posterior import posterior
from shrinkage.engine.model.priors import Fixed
from shrinkage.estimates.uncertainty import normal_interval
from shrinkage.formula import Design
from shrinkage.mixed.inference.averaging import Averaged, averaged_tests
from shrinkage.mixed.inference.contrasts import t_tests
from shrinkage.mixed.inference.extra_zeros import ExtraZeros
from shrinkage.mixed.inference.grades import probabilities
from shrinkage.mixed.inference.shaped_rows import shaped_errors
from shrinkage.mixed.inference.small_sample import SmallSample
from shrinkage.mixed.model.parts import ZERO
from shrinkage.mixed.model.structure import Structure
from shrinkage.mixed.record import FitRecord
from shrinkage.tables.columns import Columns


def chosen_groups(structure: Structure, groups: Any) -> list[int]:
    """The places of the groupings that `groups` asks for: all, none, or those that it names."""
    if groups is None or isinstance(groups, bool | np.bool_):
        return list(range(len(structure.groupings))) if groups else []
    names = groups if isinstance(groups, list | tuple | set) else [str(groups)]
    return sorted({structure.find_group(name) for name in names})


@progress("Predicting")
def predict(
    record: FitRecord,
    new_data: Any,
    groups: bool | str | Sequence[str],
    interval: str | None,
    level: float,
    scale: str,
    average: bool,
) -> pd.Series | pd.DataFrame:
    one_of(interval, "interval", ("confidence", "prediction"), optional=True)
    one_of(scale, "scale", ("response", "link", "probability"))
    if scale == "probability" and interval:
        raise ShrinkageError("A grade's probability has no interval. The expected grade has one.")
    if true_or_false(average, "average") and groups is True:
        groups = False
    if interval == "prediction" and not record.linear:
        raise ShrinkageError(
            "A new response has no normal interval. Use interval='confidence', or simulate()."
        )
    structure = record.structure
    chosen = chosen_groups(structure, groups)
    # A new response varies also by the factors whose effects are left out, as it does in a new level.
    average = average and not record.linear
    if average and interval and chosen:
        raise ShrinkageError("An average over some factors, with others kept, has no interval. Keep none.")
    included = list(range(len(structure.groupings))) if average or interval == "prediction" else chosen
    unseen = [group for group in included if group not in chosen]
    if new_data is None:
        structure.require_rows("predict() with no data", "Give it a table, such as one part of the data.")
        columns, design, index = None, _own_rows(structure, included, unseen), structure.frame.index
        complete = np.ones(len(index), np.bool_)
    else:
        columns = Columns(new_data)
        _require_factors(structure, columns, chosen)
        (design, complete), index = structure.frame.coding.apply(columns, included, unseen), columns.index
        if not (estimable := structure.design.estimable(design.x)).all():
            rows, dropped = named_rows(index[complete][~estimable]), listing(structure.dropped_columns, 3)
            raise ShrinkageError(
                f"The fit saw nothing like {rows}, such as that combination of levels: it would need the "
                f"dropped {dropped}. Leave such rows out, or simplify the formula."
            )

    wanted = structure.combinations(design, included)
    offset = 0.0 if design.offset is None else design.offset
    estimate, se, lower, upper = np.full((4, len(index)), np.nan)
    estimate[complete] = record.value_of(wanted) + offset + record.fit.limits(design.x)
    # The effects that are not known are averaged over, or else are zero.
    unknown_effects = [(group, z * (codes < 0)) for group, codes, z in wanted.parts] if average else []
    if scale == "probability":
        variance = np.zeros(len(index))
        variance[complete] = Averaged(record, unknown_effects, len(wanted)).variance
        return probabilities(record, estimate, variance, index)
    if average:
        averaged = Averaged(record, unknown_effects, len(wanted))
        estimate[complete] = averaged.linearised(estimate[complete])[0]
    zeros = ExtraZeros(record, columns) if scale == "response" and ZERO in record.outcome.parts else None
    if interval is None:
        values = estimate if scale == "link" else record.response_scale.mean(estimate)
        return pd.Series(values * zeros.ordinary if zeros else values, index, name="prediction")
    noise = _noise(record, columns, len(index))[complete] if interval == "prediction" else 0.0
    if average:
        contrasts, offsets = averaged.contrasts(dense(design.x).T, offset)
        tests = averaged_tests(record, contrasts, index[complete], level, offsets, SmallSample(record))
        se[complete], lower[complete], upper[complete] = tests[["se", "lower", "upper"]].to_numpy().T
    elif included:
        se[complete] = np.sqrt(posterior(record.fit).mean_squared_error(wanted, noise))
        se[~np.isfinite(estimate)] = np.nan
        lower, upper = normal_interval(estimate, se, level)
        if not zeros and (errors := shaped_errors(record, wanted, se[complete], level, noise)):
            se[complete] = errors.se
            lower[complete], upper[complete] = estimate[complete] + errors.limits(level)
    else:
        places, offsets, noises = np.broadcast_arrays(np.flatnonzero(complete), offset, noise)
        for some, x in dense_rows(design.x):
            at = places[some]
            tests = t_tests(record, x.T, index[at], level, offsets[some], noises[some])
            se[at], lower[at], upper[at] = tests[["se", "lower", "upper"]].to_numpy().T
    if zeros:
        estimate, se = zeros.thinned(estimate, se, wanted, complete)
        lower, upper = normal_interval(estimate, se, level)
    if scale == "response":
        se *= record.response_scale.slope(estimate)
        estimate, lower, upper = map(record.response_scale.mean, (estimate, lower, upper))
    return pd.DataFrame({"estimate": estimate, "se": se, "lower": lower, "upper": upper}, index)


def _own_rows(structure: Structure, included: list[int], unseen: list[int]) -> Design:
    whole = structure.frame.design
    codes = [np.full_like(whole.codes[g], -1) if g in unseen else whole.codes[g] for g in included]
    z, shares = tuple(whole.z[g] for g in included), tuple(whole.shares[g] for g in included)
    return Design(whole.x, whole.offset, tuple(codes), z, shares)


def _require_factors(structure: Structure, columns: Columns, chosen: list[int]) -> None:
    factors = {name for g in chosen for name in structure.groupings[g].factors}
    for name in structure.formula.label_columns:
        if name in factors and name not in columns:
            raise ShrinkageError(
                f"{unknown('column', name, columns.names)} Or leave its effects out, with groups=."
            )


def _noise(record: FitRecord, columns: Columns | None, rows: int) -> Floats:
    """Each row's residual variance, over the one that the fit holds."""
    noise, frame = _by_weight(record, columns, rows), record.structure.frame
    if not ((fitted := record.residual_covariance) and fitted.structure.ratios):
        return noise
    if columns is None:
        return noise * fitted.row_variances
    assert frame.residual_coding
    visits = frame.residual_coding.visit_codes(columns)
    if (unseen := visits < 0).any():
        raise ShrinkageError(
            f"The fit has no residual variance for the {frame.residual_coding.formula.names[0]!r} in "
            f"{columns.rows(unseen)}. Use interval='confidence'."
        )
    return noise * fitted.variances[visits]


def _by_weight(record: FitRecord, columns: Columns | None, rows: int) -> Floats:
    """Each row's residual variance, over that of a row of weight one. With no columns, of the fit's rows."""
    name, own = record.structure.weights_column, record.structure.frame.weights
    if columns is None:
        return np.ones(rows) if own is None else 1 / own
    if name is None:
        return np.ones(rows)
    if name not in columns:
        # In a meta-analysis the weights are the whole precision, and a variance of one means nothing.
        meta_analysis = record.parameters.priors.residual == Fixed(1 / record.design.residual.scale)
        return np.zeros(rows) if meta_analysis else np.ones(rows)
    weights = columns.numbers(name)
    if (negative := weights < 0).any():
        raise ShrinkageError(
            f"The weights {name!r} are negative in {columns.rows(negative)}. Make them zero or more."
        )
    return 1 / np.where(weights > 0, weights, np.nan)
