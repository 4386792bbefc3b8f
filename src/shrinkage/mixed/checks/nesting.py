"""Whether one model is a special case of another, judged by their columns and not by their names."""

from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.core.sparse import ModelColumns, cross_products, dense, dense_columns
from shrinkage.engine.model.conditioning import orthonormal_basis
from shrinkage.engine.model.patterns import CovariancePattern
from shrinkage.engine.model.priors import Fixed
from shrinkage.engine.model.relationship import Relationship
from shrinkage.formula import Grouping
from shrinkage.mixed.model.covariances import covariance_patterns, has_variances
from shrinkage.mixed.record import FitRecord
from shrinkage.tables.labels import cross


class Block(NamedTuple):
    """Effects on one grouping factor that are correlated with each other, and with no others."""

    grouping: Grouping
    codes: Integers
    names: list[str]
    z: Floats
    held: float | None  # its Fixed variance
    pattern: CovariancePattern | None
    shares: Floats | None
    relationship: Relationship | None


def check_fixed(small: FitRecord, large: FitRecord) -> None:
    design, structure = large.structure.design, small.structure
    inside = _spanned(design.residual.whiten(structure.frame.design.x[structure.reported]), design.x)
    if not inside.all():
        raise _not_nested(
            f"the smaller has {listing(np.array(structure.fixed_columns)[~inside].tolist(), 3)}"
        )
    first, second = _offset(small), _offset(large)
    if (
        not np.allclose(first, second, 1e-12, 0)
        and not _spanned(design.residual.whiten(first - second)[None], design.x)[0]
    ):
        raise _not_nested("the smaller has an offset")


def added_parts(small: FitRecord, large: FitRecord) -> list[str]:
    """The larger model's parts that the smaller holds at zero. Refuses what is not nested."""
    for name, part in small.outcome.parts.items():
        if (home := large.outcome.parts.get(name)) is None:
            raise _not_nested(f"the smaller has a {name} part")
        columns = orthonormal_basis(dense(home.design.x))[0] @ home.design.x
        if not (inside := _spanned(part.design.x[part.kept], columns)).all():
            raise _not_nested(
                f"the smaller's {name} has {listing(np.array(part.columns)[~inside].tolist(), 3)}"
            )
        gap = np.zeros(small.design.rows) + part.offset - home.offset
        if gap.any() and not _spanned(gap[None], columns)[0]:
            raise _not_nested(f"the smaller's {name} has another offset")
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


def added_variances(small: FitRecord, large: FitRecord) -> int:
    """How many variances of the larger model are zero in the smaller. Refuses what is not nested."""
    _check_residual(small, large)
    homes = _blocks(large)
    guests: list[list[Floats]] = [[] for _ in homes]
    unmatched = {at for at, home in enumerate(homes) if home.held is not None}
    for block in _blocks(small):
        places = _place(block, homes)
        if places is None and _within_residual(block, large):
            continue
        if places is None:
            term = f"a random {listing(block.names, 3)} by {block.grouping.name!r}"
            if any(own.related for fit in (small, large) for own in fit.structure.groupings):
                term += " with its own relationship" if block.grouping.related else " with no relationship"
            raise _not_nested(f"the smaller has {term}")
        for at, z in places:
            guests[at].append(z)
            unmatched.discard(at)
    if unmatched or not _residual_nested(small, large):
        raise ShrinkageError("The larger model has a Fixed variance that the smaller lacks. Give it to both.")
    ranks = [len(orthonormal_basis(np.concatenate(z))[0]) if z else 0 for z in guests]
    return sum(len(home.z) for home in homes) - sum(ranks)


def _not_nested(what: str) -> ShrinkageError:
    return ShrinkageError(
        f"The models are not nested: {what}, which the larger lacks. Add it to the larger, or compare the "
        "aic of fits with reml=False."
    )


def _residual_nested(small: FitRecord, large: FitRecord) -> bool:
    own, other = small.parameters.priors.residual, large.parameters.priors.residual
    if not isinstance(other, Fixed):
        return True
    return isinstance(own, Fixed) and bool(np.isclose(own.variance, other.variance, 1e-9, 0))


def _blocks(record: FitRecord) -> list[Block]:
    """All but those held at zero."""
    structure, blocks = record.structure, []
    for group, grouping in enumerate(structure.groupings):
        codes, z = structure.frame.design.codes[group], structure.frame.design.z[group]
        kept = list(structure.random_columns(group).values())
        owner, patterns = (
            np.arange(len(grouping.blocks)).repeat(grouping.blocks),
            covariance_patterns(grouping),
        )
        for block in np.unique(owner[kept]):
            columns = [column for column in kept if owner[column] == block]
            variance, ratio = structure.design.variance_of(group, columns[0])
            prior = record.parameters.prior_at.get(variance)
            held = prior.variance / ratio if isinstance(prior, Fixed) else None
            if held != 0:
                names, pattern = [grouping.columns[c] for c in columns], patterns[block] if patterns else None
                more = structure.frame.design.shares[group], structure.relationships.get(grouping.name)
                blocks.append(Block(grouping, codes, names, z[columns], held, pattern, *more))
    return blocks


def _place(block: Block, homes: list[Block]) -> list[tuple[int, Floats]] | None:
    """The larger model's blocks that can make this one, each with the columns that it must make."""
    for grouping, codes in {home.grouping.name: (home.grouping, home.codes) for home in homes}.values():
        own = [at for at, home in enumerate(homes) if home.grouping is grouping]
        pieces = _pieces(block, grouping, codes) if _related_alike(block, homes[own[0]]) else []
        if block.pattern and block.pattern.lags is None:  # its columns are independent
            pieces = [column[None] for z in pieces for column in z]
        alike = len(pieces) > 1
        places = [(next((at for at in own if _holds(homes[at], z, block, alike)), -1), z) for z in pieces]
        if places and all(at >= 0 for at, _ in places):
            return places
    return None


def _pieces(block: Block, grouping: Grouping, codes: Integers) -> list[Floats]:
    """A block as independent effects on another grouping, if it can be: (1 | g:f) is one on g for each f."""
    mine, sizes = block.grouping, [len(block.grouping.levels), len(grouping.levels)]
    if block.shares is not None or block.relationship:
        return [block.z] if np.array_equal(block.codes, codes) else []
    if sizes[0] == sizes[1] == cross([block.codes, codes], sizes)[1]:
        return [block.z]
    if not set(grouping.factors) < set(mine.factors):
        return []
    extra = [k for k, factor in enumerate(mine.factors) if factor not in grouping.factors]
    cells, count = cross([mine.levels.codes[k] for k in extra], [len(mine.levels.levels[k]) for k in extra])
    if count > len(grouping.columns):
        return []
    return [block.z * (cells[block.codes] == cell) for cell in range(count)]


def _related_alike(block: Block, home: Block) -> bool:
    if (block.shares is None) != (home.shares is None) or (block.relationship is None) != (
        home.relationship is None
    ):
        return False
    if block.shares is not None and home.shares is not None and not np.array_equal(block.shares, home.shares):
        return False
    if block.relationship is None or home.relationship is None:
        return True
    if len(block.grouping.levels) != len(home.grouping.levels):
        return False
    probe = np.random.default_rng(0).standard_normal((1, len(home.grouping.levels)))
    one, other = (
        own.colour(own.colour(probe, transposed=True)) for own in (block.relationship, home.relationship)
    )
    return bool(np.allclose(one, other, 1e-6, 1e-6 * np.abs(one).max()))


def _within_pattern(home: Block, z: Floats, guest: Block, alike: bool) -> bool:
    """`alike` says that `z` is one of several independent columns that share a variance."""
    outer, inner = home.pattern, guest.pattern
    assert outer is not None
    if len(z) > 1:
        if inner is None or outer.lags is None or (outer.homogeneous and not inner.homogeneous):
            return False
        return np.array_equal(z, home.z) and inner.lags is not None and np.array_equal(inner.lags, outer.lags)
    if outer.lags is not None and np.array_equal(z[0], home.z.sum(0)):  # at a correlation of one
        return True
    return (alike or not outer.homogeneous) and any(np.array_equal(z[0], column) for column in home.z)


def _within_residual(block: Block, large: FitRecord) -> bool:
    """Whether effects of the subjects are a special case of the larger model's residuals."""
    rows = large.structure.frame.residual
    if rows is None or rows.kind not in ("cs", "us") or block.shares is not None or block.relationship:
        return False
    if not _same_groups(block.codes, rows.subjects):
        return False
    by_visit = np.zeros((len(block.z), max(len(rows.levels), 1)))
    by_visit[:, rows.visits] = block.z
    return not np.ptp(block.z) or (rows.kind == "us" and np.array_equal(by_visit[:, rows.visits], block.z))


def _same_groups(one: Integers, other: Integers) -> bool:
    return _within(one, other) and _within(other, one)


def _within(inner: Integers, outer: Integers) -> bool:
    home = np.zeros(inner.max() + 1, outer.dtype)
    home[inner] = outer
    return np.array_equal(home[inner], outer)


def _check_residual(small: FitRecord, large: FitRecord) -> None:
    inner, outer = small.structure.frame.residual, large.structure.frame.residual
    if inner is None:
        return
    if has_variances(inner) and not (outer and has_variances(outer) and _within(outer.visits, inner.visits)):
        raise _not_nested(f"the smaller has a residual variance for each {inner.names[0]!r}")
    if inner.kind == "diag":
        return
    if outer is not None and _same_groups(inner.subjects, outer.subjects):
        same_times = np.array_equal(inner.times, outer.times)
        if outer.kind == "us" and (inner.kind == "cs" or _within(outer.visits, inner.visits)):
            return
        if inner.kind == outer.kind and (same_times or inner.kind == "cs"):
            return
        if {inner.kind, outer.kind} == {"ar1", "car1"} and same_times:
            return
    if outer is not None and outer.kind == "field" and inner.kind == "ar1":  # with no correlation across
        for along, across in (outer.times, outer.times[::-1]):
            lines = np.unique([outer.subjects, across], axis=1, return_inverse=True)[1].ravel()
            if np.array_equal(inner.times[0], along) and _same_groups(inner.subjects, lines):
                return
    raise _not_nested(f"the smaller has {inner.kind} residuals")


def _holds(home: Block, z: Floats, guest: Block, alike: bool) -> bool:
    held = guest.held
    if home.pattern:
        return _within_pattern(home, z, guest, alike)
    if home.held is None:
        return bool(_spanned(z, orthonormal_basis(home.z)[0] @ home.z).all())
    return held is not None and np.allclose(z * held**0.5, home.z * home.held**0.5, 1e-8, 0)


def _spanned(columns: ModelColumns, orthonormal: ModelColumns) -> Mask:
    """The tolerance is against a column's spread, so that a large mean hides nothing."""
    inside = np.empty(len(columns), np.bool_)
    for some, part in dense_columns(columns):
        left = part
        for _ in range(2):
            left = left - cross_products(left, orthonormal) @ orthonormal
        inside[some] = left.std(1) + np.abs(left.mean(1)) <= 1e-6 * part.std(1) + 1e-10 * np.abs(part).max(1)
    return inside
