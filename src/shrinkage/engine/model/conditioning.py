"""Change the basis of a set of columns so that their scale and offset cost no precision."""

import numpy as np

from shrinkage.core.arrays import Floats, Integers, Mask, gram
from shrinkage.core.sparse import ModelColumns, SparseColumns, combined, cross_products, dense, dense_columns
from shrinkage.engine.model.cholesky import whiten

ALIASED = 1e-7  # lme4's tolerance, but against a column's spread, so that shifting it changes nothing
ROUNDING = 1e-13
# The most by which a sparse column's cross-products may magnify their rounding, and a full column's.
SPARSE_LOSS, FULL_LOSS = 1e5, 1e2
RIDGE = 1e-10
MOST_FILLED, MOST_ROUNDS = 0.1, 30  # the first as a share of the columns


def orthonormalised(columns: ModelColumns, constant: Floats) -> tuple[Floats, Mask, ModelColumns]:
    """`orthonormal_basis`, and the columns in it, which stay sparse if they can."""
    if isinstance(columns, SparseColumns) and (found := _sparse_basis(columns, constant)):
        return found
    columns = dense(columns)
    basis, kept = orthonormal_basis(columns, constant)
    return basis, kept, basis @ columns


def _sparse_basis(columns: SparseColumns, constant: Floats) -> tuple[Floats, Mask, SparseColumns] | None:
    """Cross-products square the condition number, so a column that earlier ones nearly explain, such as a
    year, is stored as what they leave of it. That fills it in, and with too many such the answer is None.
    """
    from scipy.sparse import eye_array

    squares = columns.entries.power(2).sum(0)
    spread = np.sqrt(np.maximum(squares - (columns @ constant) ** 2 / (constant @ constant), 0))
    if not (kept := squares > 0).any():
        return None
    stored, recipes = columns[kept], eye_array(len(kept), format="csr")[kept]
    for _ in range(MOST_ROUNDS):
        least = np.maximum(ALIASED * spread, ROUNDING * np.sqrt(squares))[kept]
        basis, doubtful = _whitened(stored, least)
        if not len(doubtful):
            return np.ascontiguousarray(basis @ recipes), kept, SparseColumns(stored.entries, basis)
        weights, sizes = _left_by_earlier(stored, basis, doubtful)
        if (aliased := doubtful[sizes <= least[doubtful]]).size:  # others may be made of these: start again
            kept[np.flatnonzero(kept)[aliased]] = False
            stored, recipes = columns[kept], eye_array(len(kept), format="csr")[kept]
            continue
        if len(doubtful) > MOST_FILLED * len(stored):
            return None
        change = eye_array(len(stored), format="lil")
        change[doubtful] = weights
        stored, recipes = SparseColumns(stored.entries @ change.T.tocsr()), change.tocsr() @ recipes
    return None


def _whitened(columns: SparseColumns, least: Floats) -> tuple[Floats, Integers]:
    """The whitener of the cross-products, and the columns for which it cannot be trusted."""
    products = columns.products(columns)
    squares, basis = products.diagonal().copy(), whiten(products[None])[0]
    loss = np.einsum("ij,ij,j->i", basis, basis, squares)
    if not (loss < 1 / RIDGE).all():  # a ridge keeps an aliased column from spoiling the later ones
        basis = whiten((products + np.diag(RIDGE * squares))[None])[0]
        loss = np.einsum("ij,ij,j->i", basis, basis, squares)
    full = np.bincount(columns.entries.indices, minlength=len(columns)) > columns.shape[1] / 2
    trusted = (loss < np.where(full, FULL_LOSS, SPARSE_LOSS)) & (basis.diagonal() * least < 1)
    return basis, np.flatnonzero(~trusted)


def _left_by_earlier(columns: SparseColumns, basis: Floats, which: Integers) -> tuple[Floats, Floats]:
    """Some columns less their least-squares fits by earlier ones: as combinations, and their lengths."""
    weights, sizes = basis[which] / basis.diagonal()[which, None], np.empty(len(which))
    earlier = np.arange(len(basis)) < which[:, None]
    for _ in range(3):
        for some, left in dense_columns(combined(weights, columns)):
            sizes[some] = np.linalg.norm(left, axis=1)
            weights[some] -= (cross_products(left, columns) @ basis.T * earlier[some]) @ basis
    return weights, sizes


def orthonormal_basis(columns: Floats, constant: Floats | None = None) -> tuple[Floats, Mask]:
    """A matrix W such that W @ `columns` (p, n) has orthonormal rows, and which columns it uses.

    A column that earlier ones explain is aliased: it gets no row of W, and a zero column.
    `constant` is what became of a column of ones, if the rows were weighted or compressed.
    """
    products = gram(columns)
    squares, basis = products.diagonal(), whiten(products[None])[0]
    # Cross-products square the condition number, so they serve only where it is modest.
    if squares.all() and (basis.diagonal() ** 2 * squares < 1e6).all():
        return basis, np.ones(len(columns), np.bool_)
    root = np.asarray(np.linalg.qr(columns.T, mode="r"))
    unit = np.ones(columns.shape[1]) if constant is None else constant
    spread = np.array([np.linalg.norm(column - unit * (column @ unit / (unit @ unit))) for column in columns])
    kept = _independent(root, np.maximum(ALIASED * spread, ROUNDING * np.sqrt(squares)))
    root = np.asarray(np.linalg.qr(root[:, kept], mode="r"))
    basis = np.zeros((len(root), len(columns)))
    basis[:, kept] = (np.linalg.inv(root) * np.sign(root.diagonal())).T
    return basis, kept


def _independent(root: Floats, tolerance: Floats) -> Mask:
    """Gram-Schmidt over the columns of `root` in order, passing over those with nothing left."""
    kept = np.zeros(root.shape[1], np.bool_)
    found, rank = np.zeros((len(root), len(root))), 0
    for j, column in enumerate(root.T):
        for _ in range(2):
            column = column - (found[:rank] @ column) @ found[:rank]
        if rank < len(root) and (length := np.linalg.norm(column)) > tolerance[j]:
            found[rank], kept[j] = column / length, True
            rank += 1
    return kept


def cross_product_root(columns: ModelColumns) -> Floats:
    """An R such that R'R is the columns' cross-products, without their loss of digits."""
    if isinstance(columns, SparseColumns):
        return cross_products(orthonormalised(columns, np.ones(columns.shape[1]))[2], columns)
    return np.asarray(np.linalg.qr(columns.T, mode="r"))


def independent_columns(x: Floats) -> tuple[Floats, Mask]:
    """`orthonormal_basis`, where a column may be all zero."""
    with np.errstate(all="ignore"):
        return orthonormal_basis(x)
