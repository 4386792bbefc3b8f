"""Nesting of the fixed effects, and of the formulas of a model's other parts."""

import numpy as np

from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.core.sparse import ModelColumns, cross_products, dense, dense_columns
from shrinkage.engine.model.conditioning import orthonormal_basis
from shrinkage.mixed.record import FitRecord


def check_fixed(small: FitRecord, large: FitRecord) -> None:
    design, structure = large.structure.design, small.structure
    inside = spanned(design.residual.whiten(structure.frame.design.x[structure.reported]), design.x)
    if not inside.all():
        raise not_nested(f"the smaller has {listing(np.array(structure.fixed_columns)[~inside].tolist(), 3)}")
    first, second = _offset(small), _offset(large)
    if (
        not np.allclose(first, second, 1e-12, 0)
        and not spanned(design.residual.whiten(first - second)[None], design.x)[0]
    ):
        raise not_nested("the smaller has an offset")


def added_parts(small: FitRecord, large: FitRecord) -> list[str]:
    """The larger model's parts that the smaller holds at zero. Refuses what is not nested."""
    for name, part in small.outcome.parts.items():
        if (home := large.outcome.parts.get(name)) is None:
            raise not_nested(f"the smaller has a {name} part")
        columns = orthonormal_basis(dense(home.design.x))[0] @ home.design.x
        if not (inside := spanned(part.design.x[part.kept], columns)).all():
            raise not_nested(
                f"the smaller's {name} has {listing(np.array(part.columns)[~inside].tolist(), 3)}"
            )
        gap = np.zeros(small.design.rows) + part.offset - home.offset
        if gap.any() and not spanned(gap[None], columns)[0]:
            raise not_nested(f"the smaller's {name} has another offset")
    return [name for name in large.outcome.parts if name not in small.outcome.parts]


def hypothesis(small: FitRecord, large: FitRecord) -> tuple[Floats, Floats]:
    """The combinations of the larger model's coefficients that the smaller holds at zero, and its offset."""
    from scipy.linalg import solve_triangular

    inner, outer = small.design, large.design
    beyond = np.linalg.svd(cross_products(inner.x, outer.x))[2][len(inner.x) :]
    rows = np.zeros((len(beyond), len(outer.x_kept)))
    rows[:, outer.x_kept] = solve_triangular(outer.x_basis[:, outer.x_kept], beyond.T, lower=True).T
    return rows, _offset(small) - _offset(large)


def _offset(record: FitRecord) -> Floats:
    offset = record.structure.frame.design.offset
    return np.zeros(record.design.rows) if offset is None else offset


def not_nested(what: str) -> ShrinkageError:
    return ShrinkageError(
        f"The models are not nested: {what}, which the larger lacks. Add it to the larger, or compare the "
        "aic of fits with reml=False."
    )


def spanned(columns: ModelColumns, orthonormal: ModelColumns) -> Mask:
    """The tolerance is against a column's spread, so that a large mean hides nothing."""
    inside = np.empty(len(columns), np.bool_)
    for some, part in dense_columns(columns):
        left = part
        for _ in range(2):
            left = left - cross_products(left, orthonormal) @ orthonormal
        inside[some] = left.std(1) + np.abs(left.mean(1)) <= 1e-6 * part.std(1) + 1e-10 * np.abs(part).max(1)
    return inside
