"""Nesting of the residual covariances."""

import numpy as np

from shrinkage.core.arrays import Floats, Integers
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
    frame, own = large.structure.frame, small.structure.frame.residual
    rows = frame.residual
    if rows is None or rows.kind not in ("cs", "us") or not _same_groups(codes, rows.subjects):
        return False
    if frame.weights is not None and np.ptp(frame.weights):  # which scale residuals, but not effects
        return False
    if rows.kind == "cs":  # one covariance is one correlation only among equal variances
        return not np.ptp(z) and not (own and has_variances(own))
    return all(_within(rows.visits, column) for column in z)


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
