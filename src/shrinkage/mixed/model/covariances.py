"""Structures as a formula gives them -> the engine's, with the refusals that need the user's labels."""

from dataclasses import replace

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.core.memory import require
from shrinkage.engine.model.patterns import CovariancePattern
from shrinkage.engine.model.residuals import structure as structures
from shrinkage.engine.model.residuals.structure import ResidualStructure
from shrinkage.formula import Grouping, ResidualRows
from shrinkage.tables.labels import spell

MOST_VISITS = 30  # with a free covariance, which then has 465 parameters
MOST_VARIANCES = 500
MOST_EXCHANGEABLE = 500  # rows of one subject
EMPTIEST_FIELD = 10  # places on its grid for each plot


def covariance_patterns(grouping: Grouping) -> tuple[CovariancePattern | None, ...]:
    patterns: list[CovariancePattern | None] = []
    for width, own in zip(grouping.blocks, grouping.patterns, strict=False):
        if own is None:
            patterns.append(None)
        elif own.kind == "ar1":
            patterns.append(CovariancePattern.autoregressive(np.array(own.steps, float), own.homogeneous))
        elif own.kind == "cs":
            patterns.append(CovariancePattern.exchangeable(width, own.homogeneous))
        else:
            patterns.append(CovariancePattern(width, own.homogeneous, None))
    return tuple(patterns)


def fitted_structure(rows: ResidualRows, response: Floats) -> ResidualStructure:
    """For a fit, whose rows must say something of every parameter."""
    if has_variances(rows):
        most = MOST_VISITS if rows.kind == "us" else MOST_VARIANCES
        if len(rows.levels) > most:
            raise ShrinkageError(
                f"{rows.names[0]!r} has {len(rows.levels):,} values, and the limit for this residual is "
                f"{most}. Use ar1() or car1(), or group the values."
            )
        counts = np.bincount(rows.visits, minlength=len(rows.levels))
        if (lone := counts < 2).any():
            raise ShrinkageError(
                f"{rows.names[0]!r} has one row at {listing(rows.levels[lone], 3)}, which cannot show a "
                "variance. Leave it out, or merge it with another."
            )
    if rows.kind != "diag" and np.bincount(rows.subjects).max() < 2:
        raise ShrinkageError(
            f"No level of {rows.subject_name!r} has two rows, so there is no correlation to estimate. Put "
            "the subject after the bar, as in ar1(week | subject)."
        )
    if rows.kind == "us":
        _require_pairs(rows)
    if rows.kind == "field":
        for name, places in zip(rows.names, rows.times, strict=True):
            if len(np.unique([rows.subjects, places], axis=1).T) == len(rows.subject_levels):
                raise ShrinkageError(f"A field has only one {name!r}. Use one ar1(), along the other side.")
    structure = residual_structure(rows)
    if not has_variances(rows):
        return structure
    # Ratios to the most variable group stay finite, even where another's variance is zero.
    means = np.bincount(rows.visits, response) / counts
    squares = np.bincount(rows.visits, (response - means[rows.visits]) ** 2)
    spreads = squares / (counts + 2)
    spreads[spreads < 1e-24 * spreads.max()] = spreads.max() / 2  # a constant has no units of its own
    spreads += 1e-300
    return replace(structure, reference=int(spreads.argmax()), spreads=spreads / spreads.max())


def has_variances(rows: ResidualRows) -> bool:
    return len(rows.levels) > 1 and (rows.kind in ("diag", "us") or not rows.homogeneous)


def residual_structure(rows: ResidualRows) -> ResidualStructure:
    if rows.kind == "diag":
        structure = structures.independent(len(rows.subjects))
    elif rows.kind == "field":
        structure = _fields(rows)
    elif rows.kind in ("ar1", "car1"):
        structure = structures.chains(rows.subjects, rows.times[0], continuous=rows.kind == "car1")
    else:
        sizes = np.bincount(rows.subjects).astype(np.float64)
        if sizes.max() > MOST_EXCHANGEABLE:
            raise ShrinkageError(
                f"A level of {rows.subject_name!r} has {sizes.max():,.0f} rows, and the limit for cs() is "
                f"{MOST_EXCHANGEABLE}. A random intercept, (1 | {rows.subject_name}), gives the same model."
            )
        require(60 * float(sizes @ sizes), "This residual", "Use random terms, or ar1().")
        structure = structures.subjects_apart(rows.subjects, rows.visits if rows.kind == "us" else None)
    if has_variances(rows):
        structure = structure.with_variances(rows.visits, [spell(level) for level in rows.levels.tolist()], 0)
    columns = structure.ratios + len(structure.correlations)
    require(48.0 * columns * structure.size, "This residual", "Give it fewer variances.")
    return structure


def _fields(rows: ResidualRows) -> ResidualStructure:
    lines = [np.bincount(np.unique([rows.subjects, side], axis=1)[0].astype(np.intp)) for side in rows.times]
    places = float(lines[0] @ lines[1].astype(np.float64))
    if places > EMPTIEST_FIELD * len(rows.subjects) + 1000:
        raise ShrinkageError(
            f"{listing(rows.names)} make a grid of {places:,.0f} places for {len(rows.subjects):,} plots. "
            "Give each plot's row and column in the field, and put any site after a bar."
        )
    require(8.0 * places * np.minimum(*lines).max(), "This field", "Split it into sites, after a bar.")
    names = [f"rho_{name}" for name in rows.names]
    return replace(structures.fields(rows.subjects, rows.times), correlation_names=names)


def _require_pairs(rows: ResidualRows) -> None:
    seen = np.zeros((len(rows.subject_levels), len(rows.levels)))
    seen[rows.subjects, rows.visits] = 1
    if len(apart := np.argwhere(seen.T @ seen == 0)):
        raise ShrinkageError(
            f"No level of {rows.subject_name!r} has {rows.names[0]!r} at both "
            f"{listing(rows.levels[apart[0]])}, so their correlation cannot be estimated. Use ar1() or cs()."
        )
    if len(seen) < len(rows.levels):
        raise ShrinkageError(
            f"A free covariance among {len(rows.levels)} values of {rows.names[0]!r} needs more than the "
            f"{len(seen)} levels of {rows.subject_name!r}. Use ar1() or cs()."
        )
