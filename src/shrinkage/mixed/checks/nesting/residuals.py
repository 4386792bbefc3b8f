"""Nesting of the residual covariances."""

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.engine.model.patterns import CovariancePattern
from shrinkage.engine.model.priors import Fixed
from shrinkage.formula import ResidualRows
from shrinkage.mixed.checks.nesting.columns import not_nested
from shrinkage.mixed.model.covariances import has_variances
from shrinkage.mixed.record import FitRecord


def check_residual(small: FitRecord, large: FitRecord) -> None:
    inner, outer = small.structure.frame.residual, large.structure.frame.residual
    if inner is None:
        return
    if has_variances(inner) and not (outer and has_variances(outer) and _within(outer.visits, inner.visits)):
        raise not_nested(f"the smaller has a residual variance for each {inner.names[0]!r}")
    if inner.kind == "diag":
        return
    if outer is None or not _correlations_nested(inner, outer):
        raise not_nested(f"the smaller has {inner.kind} residuals")
    fitted = small.residual_covariance
    if outer.kind == "car1" and fitted and fitted.correlations[0] < 0:
        raise not_nested("the smaller has a negative correlation")


def _correlations_nested(inner: ResidualRows, outer: ResidualRows) -> bool:
    if (inner.kind, outer.kind) == ("ar1", "field"):
        return _along_field(inner, outer)
    if not _same_groups(inner.subjects, outer.subjects):
        return False
    if inner.kind == "cs":
        return outer.kind in ("cs", "us")
    if outer.kind == "us":
        return all(_within(outer.visits, places) for places in inner.times)
    alike = inner.kind == outer.kind or {inner.kind, outer.kind} == {"ar1", "car1"}
    return alike and np.array_equal(inner.times, outer.times)


def _along_field(series: ResidualRows, field: ResidualRows) -> bool:
    """Whether the series are a field's lines, with no correlation across them."""
    for along, across in (field.times, field.times[::-1]):
        lines = np.unique([field.subjects, across], axis=1, return_inverse=True)[1].ravel()
        if np.array_equal(series.times[0], along) and _same_groups(series.subjects, lines):
            return True
    return False


def residuals_hold(codes: Integers, z: Floats, small: FitRecord, large: FitRecord) -> bool:
    """Whether some of the smaller model's effects are a special case of the larger's residuals."""
    rows, own = large.structure.frame.residual, small.structure.frame.residual
    if rows is None or rows.kind not in ("cs", "us") or _weighted(large):
        return False
    nugget = np.bincount(codes).max() == 1
    if not (_same_groups(codes, rows.subjects) or (nugget and rows.kind == "us")):
        return False
    if rows.kind == "cs":  # one covariance is one correlation only among equal variances
        return not np.ptp(z) and not (own and has_variances(own))
    return all(_within(rows.visits, column) for column in z)


def term_holds(
    codes: Integers, z: Floats, pattern: CovariancePattern | None, small: FitRecord, large: FitRecord
) -> bool:
    """Whether the smaller model's correlated residuals are a special case of a block of the larger's."""
    rows, fitted = small.structure.frame.residual, small.residual_covariance
    if rows is None or fitted is None or rows.kind not in ("cs", "ar1") or has_variances(rows):
        return False
    if _weighted(large) or not _same_groups(codes, rows.subjects):
        return False
    if rows.kind == "cs":  # a random intercept, unless the correlation is negative
        return pattern is None and bool((np.ptp(z, axis=1) == 0).any() and fitted.correlations[0] >= 0)
    if pattern is None or pattern.lags is None or not np.array_equal(z, np.eye(len(z))[:, z.argmax(0)]):
        return False
    times = np.zeros(len(z))
    times[z.argmax(0)] = rows.times[0]
    return _within(z.argmax(0), rows.times[0]) and np.array_equal(
        pattern.lags, np.abs(times[:, None] - times)
    )


def _weighted(record: FitRecord) -> bool:
    """Weights scale the residuals, but not the effects."""
    weights = record.structure.frame.weights
    return weights is not None and bool(np.ptp(weights))


def same_fixed_residual(small: FitRecord, large: FitRecord) -> bool:
    """Whether the smaller has any Fixed residual variance that the larger has."""
    own, other = small.parameters.priors.residual, large.parameters.priors.residual
    if not isinstance(other, Fixed):
        return True
    return isinstance(own, Fixed) and bool(np.isclose(own.variance, other.variance, 1e-9, 0))


def _same_groups(one: Integers, other: Integers) -> bool:
    return _within(one, other) and _within(other, one)


def _within(inner: Integers, outer: Integers | Floats) -> bool:
    """Whether `outer` has one value in each of `inner`'s groups."""
    home = np.zeros(inner.max() + 1, outer.dtype)
    home[inner] = outer
    return np.array_equal(home[inner], outer)
