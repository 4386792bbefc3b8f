"""Pedigrees against the tabular method, and as people write them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import shrinkage as sh
from shrinkage.core import memory
from shrinkage.relationships import related_levels

# Mrode (2005), example 2.1.
MRODE = pd.DataFrame({"animal": [3, 4, 5, 6], "sire": [1, 1, 4, 5], "dam": [2, None, 3, 2]})
MRODE_MATRIX = [
    [1, 0, 0.5, 0.5, 0.5, 0.25],
    [0, 1, 0.5, 0, 0.25, 0.625],
    [0.5, 0.5, 1, 0.25, 0.625, 0.5625],
    [0.5, 0, 0.25, 1, 0.625, 0.3125],
    [0.5, 0.25, 0.625, 0.625, 1.125, 0.6875],
    [0.25, 0.625, 0.5625, 0.3125, 0.6875, 1.125],
]


def tabular(parents):
    """Parents come first. The last row and column stay zero, for the unknown parent -1."""
    matrix = np.zeros((len(parents) + 1,) * 2)
    for at, (sire, dam) in enumerate(parents):
        matrix[at, :at] = matrix[:at, at] = (matrix[sire, :at] + matrix[dam, :at]) / 2
        matrix[at, at] = 1 + matrix[sire, dam] / 2
    return matrix[:-1, :-1]


@pytest.mark.parametrize("seed", range(12))
def test_any_pedigree_in_any_order_gives_the_tabular_matrix(seed):
    rng = np.random.default_rng(seed)
    size = 300 if seed == 0 else rng.integers(1, 60)
    parents = np.array([rng.integers(max(at - 12, -1), at, 2) for at in range(size)])
    parents[rng.random((size, 2)) < 0.15] = -1
    selfed = rng.random(size) < 0.1
    parents[selfed, 1] = parents[selfed, 0]
    labels = rng.permutation(size)
    table = pd.DataFrame(np.column_stack([labels, np.append(labels, np.nan)[parents]]))
    pedigree = sh.Pedigree(pd.concat([table, table[:3]]).sample(frac=1, random_state=seed))
    expected = tabular(parents)[np.ix_(np.argsort(labels), np.argsort(labels))]
    assert_allclose(pedigree.matrix(), expected, atol=1e-12)
    assert_allclose(pedigree.inbreeding, expected.diagonal() - 1, atol=1e-12)

    levels, related = related_levels(pickle.loads(pickle.dumps(pedigree)), "id")
    assert levels.tolist() == list(range(size))
    unit = np.eye(size)
    root = related.colour(unit).T
    assert_allclose(root @ root.T, expected, atol=1e-12)
    assert_allclose(related.colour(unit, transposed=True), root, atol=1e-12)
    assert_allclose(related.whiten(root.T), unit, atol=1e-10)
    assert_allclose(related.whiten(root, transposed=True), unit, atol=1e-10)
    assert_allclose(related.precision @ expected, unit, atol=1e-10)
    assert_allclose(related.variances, expected.diagonal())
    assert related.log_determinant == pytest.approx(np.linalg.slogdet(expected)[1])
    assert related.rounding < 1e-11


def with_unknown(mark, spell=lambda number: number):
    return MRODE.map(lambda number: mark if np.isnan(number) else spell(int(number)))


WRITTEN = {
    **{f"unknown as {mark!r}": with_unknown(mark) for mark in (0, -9, "", " ", "NA", ".", "0")},
    "text": with_unknown("0", str),
    "padded": with_unknown(" NA", lambda number: f" {number} "),
    "saved floats": MRODE.astype(str),
    "text beside numbers": MRODE.astype({"animal": str}),
    "nullable": MRODE.astype("Int64").assign(y=1.0)[["y", "dam", "animal", "sire"]],
    "categories": MRODE.astype("category"),
    "polars": pl.from_pandas(MRODE),
    "other words": MRODE.set_axis(["ID", "Father", "MOTHER_ID"], axis=1).iloc[:, ::-1],
    "no words": MRODE.set_axis(["a", "b", "c"], axis=1),
    "an empty row": MRODE.reindex(range(5)),
}


@pytest.mark.parametrize("way", WRITTEN)
def test_ways_of_writing_one_pedigree(way):
    matrix = sh.Pedigree(WRITTEN[way]).matrix()
    assert list(map(str, matrix.index)) == list("123456")
    assert_allclose(matrix, MRODE_MATRIX)


def test_named_columns_and_the_summary():
    pedigree = sh.Pedigree(MRODE.set_axis(["k", "b", "c"], axis=1).assign(id=0), "k", sire="b", dam="c")
    assert pedigree.inbreeding.to_dict() == {1: 0, 2: 0, 3: 0, 4: 0, 5: 0.125, 6: 0.125}
    assert "2 founders, 2 inbred" in repr(pedigree)


def test_a_mark_for_unknown_is_an_animal_if_it_has_a_row():
    matrix = sh.Pedigree({"id": ["Nan", "Bo"], "sire": ["-", 7], "dam": ["-", "Nan"]}).matrix()
    assert matrix["Bo"].to_dict() == {"7": 0.5, "Bo": 1, "Nan": 0.5}


def test_long_selfing_keeps_an_inverse():
    pedigree = sh.Pedigree({"id": range(1, 81), "sire": range(80), "dam": range(80)})
    assert_allclose(pedigree.inbreeding, 1 - 0.5 ** np.arange(80))
    assert np.isfinite(related_levels(pedigree, "id")[1].precision.data).all()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (MRODE.assign(sire=[6, 1, 4, 5]), "3 is its own ancestor, through 6, 5"),
        (MRODE.assign(dam=[2, 4, 3, 2]), "4 is its own parent"),
        (MRODE.assign(animal=[3, 4, 6, 6]), "gives 6 different parents in rows 2, 3"),
        (MRODE.assign(animal=[3, None, 5, 6]), "no 'animal' in row 1"),
        (MRODE.assign(dam=1e17), "lost digits"),
        (MRODE.rename(columns={"dam": "herd"}), "holds the dam"),
        (MRODE.set_axis(["a", "b", "c"], axis=1).assign(d=1), "holds the animal"),
        (MRODE.set_axis(["7", "5", "6"], axis=1), "look like an animal's row"),
        (MRODE[:0], "no animals"),
    ],
)
def test_refusals(table, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        sh.Pedigree(table)


def test_a_matrix_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 1e8)
    with pytest.raises(sh.ShrinkageError, match="6,000 animals needs"):
        sh.Pedigree({"id": range(6000), "sire": None, "dam": None}).matrix()
