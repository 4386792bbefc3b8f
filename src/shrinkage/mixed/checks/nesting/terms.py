"""Nesting of the random terms."""

from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.engine.model.conditioning import orthonormal_basis
from shrinkage.engine.model.patterns import CovariancePattern
from shrinkage.engine.model.priors import Fixed
from shrinkage.engine.model.relationship import Relationship
from shrinkage.formula import Grouping
from shrinkage.mixed.checks.nesting.columns import not_nested, spanned
from shrinkage.mixed.checks.nesting.residuals import (
    check_residual,
    residuals_hold,
    same_fixed_residual,
    term_holds,
)
from shrinkage.mixed.model.covariances import covariance_patterns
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


def added_variances(small: FitRecord, large: FitRecord) -> int:
    """How many variances of the larger model are zero in the smaller. Refuses what is not nested."""
    homes = _blocks(large)
    guests: list[list[Floats]] = [[] for _ in homes]
    if (at := _holder_of_residuals(small, large, homes)) is None:
        check_residual(small, large)
    else:
        guests[at].append(homes[at].z)
    unmatched = {at for at, home in enumerate(homes) if home.held is not None}
    for block in _blocks(small):
        places = _place(block, homes)
        plain = block.shares is None and block.relationship is None
        if places is None and plain and residuals_hold(block.codes, block.z, small, large):
            continue
        if places is None:
            term = f"a random {listing(block.names, 3)} by {block.grouping.name!r}"
            if any(own.related for fit in (small, large) for own in fit.structure.groupings):
                term += " with its own relationship" if block.grouping.related else " with no relationship"
            raise not_nested(f"the smaller has {term}")
        for at, z in places:
            guests[at].append(z)
            unmatched.discard(at)
    if unmatched or not same_fixed_residual(small, large):
        raise ShrinkageError("The larger model has a Fixed variance that the smaller lacks. Give it to both.")
    ranks = [len(orthonormal_basis(np.concatenate(z))[0]) if z else 0 for z in guests]
    return sum(len(home.z) for home in homes) - sum(ranks)


def _holder_of_residuals(small: FitRecord, large: FitRecord, homes: list[Block]) -> int | None:
    """The larger model's block that can make the smaller's correlated residuals, if it has a spare one."""
    taken = {at for block in _blocks(small) for at, _ in _place(block, homes) or ()}
    for at, home in enumerate(homes):
        free = home.held is None and home.shares is None and home.relationship is None and at not in taken
        if free and term_holds(home.codes, home.z, home.pattern, small, large):
            return at
    return None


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
        alike = len(pieces) > 1 and (block.pattern is None or block.pattern.homogeneous)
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
    if block.shares is None or home.shares is None:
        same_shares = block.shares is home.shares
    else:
        same_shares = np.array_equal(block.shares, home.shares)
    if not same_shares:
        return False
    if block.relationship is None or home.relationship is None:
        return block.relationship is home.relationship
    if len(block.grouping.levels) != len(home.grouping.levels):
        return False
    probe = np.random.default_rng(0).standard_normal((1, len(home.grouping.levels)))
    one, other = (
        own.colour(own.colour(probe, transposed=True)) for own in (block.relationship, home.relationship)
    )
    return bool(np.allclose(one, other, 1e-6, 1e-6 * np.abs(one).max()))


def _holds(home: Block, z: Floats, guest: Block, alike: bool) -> bool:
    held = guest.held
    if home.pattern:
        return _within_pattern(home, z, guest, alike)
    if home.held is None:
        return bool(spanned(z, orthonormal_basis(home.z)[0] @ home.z).all())
    return held is not None and np.allclose(z * held**0.5, home.z * home.held**0.5, 1e-8, 0)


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
