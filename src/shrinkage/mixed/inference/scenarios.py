"""Responses for a study that is yet to be run: on new rows, or with parameters that the user gives."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arguments import Seed, generator, true_or_false, whole_number
from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.errors import ShrinkageError, listing, named_rows, unknown
from shrinkage.core.memory import require
from shrinkage.engine.families.gaussian import Gaussian
from shrinkage.engine.families.protocol import Family, GeneralisedFamily
from shrinkage.engine.model.quantities import RESIDUAL
from shrinkage.engine.model.residuals.covariance import ResidualCovariance
from shrinkage.formula import Design, Evaluator, ModelData, Role
from shrinkage.mixed.inference.components import covariance
from shrinkage.mixed.inference.parts import fitted_parts
from shrinkage.mixed.model.covariances import residual_structure
from shrinkage.mixed.record import FitRecord
from shrinkage.tables.columns import Columns


def simulate_scenario(
    record: FitRecord,
    n: int,
    rng: Seed,
    new_effects: bool,
    new_data: Any,
    coefficients: Any,
    covariances: Any,
    sigma: Any,
) -> pd.DataFrame:
    structure, n, rng = record.structure, whole_number(n, "n"), generator(rng)
    structure.require_data("simulate()")
    if record.fit.escape:
        raise ShrinkageError(
            "This fit has an infinite coefficient, so it can be simulated only as it stands. Merge the level "
            "that its notes name with another."
        )
    if not true_or_false(new_effects, "new_effects") and covariances is not None:
        raise ShrinkageError("new_effects=False keeps the estimated effects, so it takes no covariances.")
    values, roots = _coefficients(record, coefficients), _roots(record, covariances)
    if new_data is None:
        structure.require_rows("simulate()", "Give it the rows as new_data.")
        design, index, family = structure.frame.design, structure.frame.index, record.family
        groups = list(design.codes)
    else:
        columns = Columns(new_data)
        design, index = _coded(record, columns), columns.index
        family = _family_on(record, columns)
        groups = [
            codes if grouping.related else structure.frame.coding.own_groups(columns, group)
            for group, (grouping, codes) in enumerate(zip(structure.groupings, design.codes, strict=True))
        ]
    family = family if sigma is None else _with_sigma(record, family, sigma)
    require(32.0 * n * len(index), f"Simulating {n:,} responses", "Draw fewer at a time.")

    predictors = np.tile(values @ design.x + (0 if design.offset is None else design.offset), (n, 1))
    for group, root in enumerate(roots):
        z, shares = design.z[group], design.shares[group]
        codes, known = np.atleast_2d(groups[group], design.codes[group])
        shares = np.ones(codes.shape) if shares is None else shares
        if not new_effects:  # only a level that the fit never saw is drawn
            effects = record.design.effects(record.fitted.effects, group)[0]
            predictors += np.einsum("kmr,kr,mr->r", effects[:, known], z, shares * (known >= 0))
            shares = shares * (known < 0)
        relationship = structure.relationships.get(structure.groupings[group].name)
        for column in root.T @ z[list(structure.random_columns(group).values())]:
            drawn = rng.standard_normal((n, len(relationship.variances) if relationship else codes.max() + 1))
            drawn = relationship.colour(drawn) if relationship else drawn
            for own, share in zip(codes, shares, strict=True):
                predictors += drawn[:, own] * (column * share)
    return pd.DataFrame(record.outcome.draw(family, predictors, rng).T, index, copy=False)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))


def _by_name(given: Any, what: str, example: str) -> dict[Any, Any]:
    if not isinstance(given, Mapping | pd.Series | None):
        raise ShrinkageError(f"{what} must be a dict such as {example}, not a {type(given).__name__}.")
    return {} if given is None else dict(given)


def _coefficients(record: FitRecord, given: Any) -> Floats:
    """Over all fixed columns. Those that are not named keep their estimates."""
    values, names = record.fitted.coefficients[0].copy(), record.structure.fixed_columns
    for name, value in _by_name(given, "coefficients", "{'x': 0.5}").items():
        if name not in names:
            raise unknown("coefficient", name, names)
        if not _is_number(value):
            raise ShrinkageError(f"The coefficient {name!r} must be a finite number, not {value!r}.")
        values[np.flatnonzero(record.structure.reported)[names.index(name)]] = value
    return values


def _roots(record: FitRecord, given: Any) -> list[Floats]:
    """A square root of the covariance of each grouping factor's effects."""
    groups = [grouping.name for grouping in record.structure.groupings]
    frames = [covariance(record, name) for name in groups]
    matrices = [frame.to_numpy() for frame in frames]
    for name, value in _by_name(given, "covariances", "{'group': 0.25}").items():
        if name in (RESIDUAL, RESIDUAL.lower()) and name not in groups:
            raise ShrinkageError(
                "covariances is for grouping factors. sigma scales the residuals, whose correlations and "
                "ratios of variances stay the fit's."
            )
        group = record.structure.find_group(name)
        matrices[group] = _checked_covariance(name, value, list(frames[group].index))
    # Through the correlations, so that a slope in small units keeps its digits.
    roots = []
    for matrix in matrices:
        sd = np.sqrt(np.abs(matrix.diagonal()))
        values, axes = np.linalg.eigh(_correlation(matrix))
        roots.append(sd[:, None] * (axes * np.sqrt(np.maximum(values, 0))) @ axes.T)
    return roots


def _correlation(matrix: Floats) -> Floats:
    sd = np.sqrt(np.abs(matrix.diagonal()))
    sd[sd == 0] = 1
    return matrix / np.outer(sd, sd)


def _checked_covariance(name: str, given: Any, terms: list[str]) -> Floats:
    if isinstance(given, pd.DataFrame) and not isinstance(given.columns, pd.RangeIndex):
        given = given.reindex(index=terms, columns=terms) if given.shape == (len(terms),) * 2 else np.nan
    try:
        matrix = np.atleast_1d(np.asarray(given, np.float64))
    except (TypeError, ValueError):
        matrix = np.array([np.nan])
    matrix = np.diag(matrix) if matrix.shape == (len(terms),) else matrix
    if matrix.shape != (len(terms),) * 2 or not np.isfinite(matrix).all():
        raise ShrinkageError(
            f"The covariances of {name!r} must be a variance for each of {listing(terms)}, or their matrix."
        )
    correlation = _correlation(matrix)
    if not np.allclose(correlation, correlation.T) or np.linalg.eigvalsh(correlation)[0] < -1e-8:
        raise ShrinkageError(
            f"The covariances of {name!r} are impossible: they must be symmetric and positive semidefinite."
        )
    return matrix


def _coded(record: FitRecord, columns: Columns) -> Design:
    if not len(columns):
        raise ShrinkageError("new_data has no rows.")
    design, complete = record.structure.frame.coding.apply(columns)
    _require_usable(columns, complete, record.design.estimable(design.x))
    return design


def _require_usable(columns: Columns, complete: Mask, estimable: Mask) -> None:
    if not complete.all():
        raise ShrinkageError(f"new_data has a missing value in {columns.rows(~complete)}. Fill it in.")
    if not estimable.all():
        raise ShrinkageError(
            f"The fit saw nothing like {named_rows(columns.index[~estimable])}, which would need a column "
            "that it dropped. Leave such rows out, or simplify the formula."
        )


def _family_on(record: FitRecord, columns: Columns) -> Family:
    """With the new rows' weights, trials, dispersions and chances of an extra zero."""
    family, structure, ones = record.family, record.structure, np.ones(len(columns))
    if not isinstance(family, GeneralisedFamily):
        assert isinstance(family, Gaussian)
        weights = ones if structure.weights_column is None else _weights(structure.weights_column, columns)
        if not (fitted := family.correlated):
            return Gaussian(family.link, ones, weights, family.sigma)
        correlated = _residuals_on(record, columns, fitted)
        return Gaussian(family.link, ones, weights / correlated.row_variances, family.sigma, correlated)
    trials = ones
    if len(outcomes := structure.formula.outcomes) > 1:
        evaluator = Evaluator(ModelData(columns))
        trials = ones * sum(evaluator.variable(outcome, Role.NUMBERS) for outcome in outcomes)
    elif (family.sizes != family.weights).any():
        assert structure.weights_column is not None
        trials = _weights(structure.weights_column, columns)
    if (wrong := ~((trials >= 1) & (trials < 2**53) & np.isclose(trials, np.round(trials)))).any():
        raise ShrinkageError(f"The trials in {columns.rows(wrong)} must be a whole number from 1 up.")
    submodels = list(family.submodels)
    for own in fitted_parts(record.outcome, record.fit):
        design, complete = own.part.coding.apply(columns)
        _require_usable(columns, complete, own.part.estimable(design.x))
        submodels[own.position] = own.part.submodel(design=design).at(own.values)
    return family.on_rows(np.round(trials), tuple(submodels))


def _residuals_on(record: FitRecord, columns: Columns, fitted: ResidualCovariance) -> ResidualCovariance:
    """The fitted structure on new rows, with variances relative to the first."""
    coding = record.structure.frame.residual_coding
    assert coding is not None
    rows = coding.apply(columns, own_subjects=True)
    if fitted.structure.ratios and (unseen := rows.visits < 0).any():
        raise ShrinkageError(
            f"The fit has no residual variance for the {rows.names[0]!r} in {columns.rows(unseen)}."
        )
    structure, correlations = residual_structure(rows), fitted.correlations
    if rows.kind == "car1":  # each is the correlation of its own closest two rows
        correlations = correlations ** (
            fitted.structure.correlations[0].power / structure.correlations[0].power
        )
    ratios = fitted.variances[1:] / fitted.variances[0]
    found = ResidualCovariance(structure, np.append(ratios, correlations))
    if np.isnan(found.log_determinant):
        raise ShrinkageError("The fitted correlation is too negative for subjects with so many rows.")
    return found


def _weights(name: str, columns: Columns) -> Floats:
    weights = columns.numbers(name)
    if (wrong := ~(weights > 0)).any():
        raise ShrinkageError(
            f"The weights {name!r} must be above zero, and are not in {columns.rows(wrong)}."
        )
    return weights


def _with_sigma(record: FitRecord, family: Family, sigma: Any) -> Family:
    if not (_is_number(sigma) and sigma > 0):
        raise ShrinkageError(f"sigma must be a number above zero, not {sigma!r}.")
    if not (record.linear or any(own.is_sigma for own in fitted_parts(record.outcome, record.fit))):
        raise ShrinkageError(f"This {family.name} model has no single dispersion for sigma to set.")
    return family.with_sigma(float(sigma))
