"""Kinship matrices and markers against dense formulas and rrBLUP."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import shrinkage as sh
from shrinkage.relationships import related_levels


def calls(lines, markers, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        rng.binomial(2, rng.uniform(0.1, 0.9, markers), (lines, markers)), range(1, lines + 1)
    )


def implied(given):
    levels, related = related_levels(given, "line")
    rows = related.colour(np.eye(len(levels)))
    return pd.DataFrame(rows.T @ rows, levels, levels)


MATRICES = {
    "definite": sh.kinship(calls(70, 200)) + 0.1 * np.eye(70),
    "centred": sh.kinship(calls(150, 400)),
    "few markers": sh.kinship(calls(90, 12)),
    "clones": sh.kinship(calls(8, 50).iloc[np.arange(80) % 8].set_axis(range(1, 81))),
}
SMALL = sh.kinship(calls(12, 40))


@pytest.mark.parametrize("kind", MATRICES)
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_the_factor_and_the_inverse_are_the_matrix_s(kind, scale):
    matrix = MATRICES[kind] * scale
    given = matrix.sample(frac=1, random_state=1).sample(frac=1, random_state=2, axis=1)
    before = given.copy()
    levels, related = related_levels(given, "line")
    assert given.equals(before)
    assert levels.tolist() == matrix.index.tolist()
    unit = np.eye(len(levels))
    root = related.colour(unit).T
    assert_allclose(root @ root.T, matrix, atol=2e-7 * scale, rtol=0)
    assert_allclose(related.variances, (root**2).sum(axis=1), rtol=1e-12)
    assert_allclose(related.colour(unit, transposed=True), root)
    assert_allclose(related.whiten(root.T), unit, atol=1e-9)
    assert_allclose(related.whiten(root, transposed=True), unit, atol=1e-9)
    assert np.array_equal(related.precision, related.precision.T)
    assert_allclose(root.T @ related.precision @ root, unit, atol=1e-5)
    assert related.log_determinant == pytest.approx(2 * np.linalg.slogdet(root)[1])
    assert related.colour(unit[:0]).shape == (0, len(levels))

    through_inverse = np.linalg.slogdet(related.precision + unit / scale)[1] + related.log_determinant
    direct = np.linalg.slogdet(unit + root.T @ root / scale)[1]
    assert abs(through_inverse - direct) < 2 * related.rounding + 1e-11 < 1e-5


@pytest.mark.parametrize("kind", MATRICES)
@pytest.mark.parametrize("form", [".3f", ".4f", ".6f", ".4g", ".6g"])
def test_a_rounded_matrix_gives_way_to_the_nearest(kind, form):
    rounded = np.char.mod(f"%{form}", MATRICES[kind].to_numpy()).astype(float)
    values, vectors = np.linalg.eigh(rounded)
    assert_allclose(implied(pd.DataFrame(rounded)), vectors * values.clip(0) @ vectors.T, atol=4e-7, rtol=0)


AS_TEXT = SMALL.rename(columns=str)
WRITTEN = {
    "text columns": AS_TEXT.iloc[:, ::-1],
    "a column of labels": AS_TEXT.reset_index(names="Unnamed: 0"),
    "labels last": AS_TEXT.assign(line=AS_TEXT.columns),
    "polars": pl.from_pandas(AS_TEXT.reset_index(names="line")[::-1]),
    "polars without row labels": pl.from_pandas(AS_TEXT),
    "nullable": SMALL.astype("Float64"),
    "single precision": SMALL.astype("float32"),
    "halves that differ in the last digit": SMALL + 1e-7 * np.tri(12),
}


@pytest.mark.parametrize("way", WRITTEN)
def test_ways_of_writing_one_matrix(way):
    found = implied(WRITTEN[way]).rename(index=int, columns=int)
    assert_allclose(found.loc[SMALL.index, SMALL.index], SMALL, atol=1e-6)


def changed(frame, value, *places):
    frame = frame.astype(type(value) if isinstance(value, float) else object)
    for place in places:
        frame.loc[place] = value
    return frame


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (SMALL.rename(index={2: 1}), "'line', several rows are labelled 1"),
        (SMALL.rename(columns={2: 1}), "several columns are labelled 1"),
        (SMALL.rename(index={2: None}), "row 2 of 12 has no label"),
        (SMALL.rename(columns={2: 99}), "no column for 2, and a column but no row for 99"),
        (changed(SMALL, np.nan, (3, 5)), "row 3, column 5 is missing"),
        (changed(SMALL, "x", (3, 5)), "Column 5 must hold numbers, but has 'x' in row 3"),
        (changed(SMALL, 0.9, (5, 3)), "not symmetric: row 3, column 5 is .*row 5, column 3 is 0.9"),
        (changed(SMALL, 3.0, (3, 5), (5, 3)), "not positive semidefinite.*through [35], [35]\\."),
        (changed(pd.DataFrame(np.eye(200)), 1.05, (3, 5), (5, 3)), "eigenvalue of -0.05"),
        (MATRICES["centred"] - 1e-3 * np.eye(150), "not positive semidefinite"),
        (pd.DataFrame([[1, 0, 0], [0, 0, 1], [0, 1, 0]]), "not positive semidefinite"),
        (pd.DataFrame(1 - np.eye(3)), "not distances"),
        (SMALL * 0, "only zeros"),
        (SMALL.iloc[:, :3], "not 12 rows by 3 columns.*sh.Pedigree"),
        (SMALL.to_numpy(), "labelled on both axes, not a ndarray"),
    ],
)
def test_refusals_of_a_matrix(given, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        related_levels(given, "line")


MARKERS = pd.DataFrame(
    [[0, 2, 1, 2, 1, None], [1, 2, None, 0, 1, None], [2, 2, 0, 0, 1, None], [2, 2, 2, 1, 1, None]],
    [30, 10, 20, 40],
    list("abcdef"),
    dtype=float,
)


@pytest.mark.parametrize(
    "markers",
    [
        MARKERS,
        MARKERS - 1,
        MARKERS.astype("Int8"),
        MARKERS.reset_index(),
        pl.from_pandas(MARKERS.reset_index()),
    ],
)
def test_markers_give_rrblup_s_matrix(markers):
    found = sh.kinship(markers)
    assert found.index.tolist() == found.columns.tolist() == [30, 10, 20, 40]
    first_row = [1.6129032258, -0.3225806452, -0.9677419355, -0.3225806452]  # of A.mat(markers - 1)
    assert_allclose(found.iloc[0], first_row, atol=1e-9)


def test_inbred_lines_and_standardised_markers():
    inbred = calls(20, 30).clip(upper=1)
    assert sh.kinship(inbred).equals(sh.kinship(2 * inbred))
    filled = MARKERS.fillna(MARKERS.mean())[["a", "c", "d"]]
    scaled = (filled - filled.mean()) / filled.std()
    assert_allclose(sh.kinship(MARKERS, standardise=True), scaled @ scaled.T / 3)


@pytest.mark.parametrize(
    ("markers", "message"),
    [
        (MARKERS.fillna(-9), "row 30, column 'f' is -9"),
        (changed(MARKERS, -1.0, (10, "c")), "row 10, column 'c' is -1"),
        (changed(MARKERS, "AT", (10, "c")), "'AT' in row 10"),
        (MARKERS.rename(index={10: 20}), "several rows are labelled 20"),
        (MARKERS.reindex([10, 20, 50]), "no call in row 50"),
        (MARKERS[["b", "e"]], "No marker differs"),
        (MARKERS[:0], "empty"),
    ],
)
def test_refusals_of_markers(markers, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        sh.kinship(markers)
