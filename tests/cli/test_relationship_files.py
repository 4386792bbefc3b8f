"""A file is known for a pedigree, a matrix or markers by what it holds."""

import csv

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage as sh
from shrinkage.cli.shared.relationships import read_relationships
from shrinkage.relationships import related_levels

MARKERS = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (6, 20)), range(1, 7))
MATRIX = sh.kinship(MARKERS)


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (tmp_path / "file.csv").write_text(text)
        return read_relationships(str(tmp_path / "file.csv"))

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        "id,sire,dam\n3,1,2\n4,1,3\n1,,\n",
        "born;Mother;Father;Animal\n2001;2.0;1;3\n2003;3.0;1;4\n1999;NA;0;1\n",
        "a\tb\tc\nC\tA\tB\nD\tA\tC\nA\tNA\t.\n",
        ",sire,dam\n3,1,2\n4,1,3\n",
        ",id,sire,dam\n1,3,1,2\n2,4,1,3\n3,1,0,0\n4,2,0,0\n",
    ],
)
def test_a_pedigree(read, text):
    assert read(text).inbreeding.tolist() == [0, 0, 0, 0.25]


@pytest.mark.parametrize(
    "text",
    [
        MATRIX.to_csv(),
        MATRIX.to_csv(sep=";", decimal=",", index_label="line"),
        MATRIX.to_csv(index_label=False),
        MARKERS.to_csv(),
        MARKERS.add_prefix("m").to_csv(index_label="variety"),
        MARKERS.iloc[:, ::-1].to_csv(sep="\t"),
    ],
)
def test_a_matrix_or_its_markers(read, text):
    found = read(text)
    assert found.index.tolist() == MATRIX.index.tolist()
    assert_allclose(found, MATRIX)


@pytest.mark.parametrize("sep", " \t,")
@pytest.mark.parametrize("quoting", [csv.QUOTE_NONE, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize("label", ["L{}".format, str])
def test_a_matrix_from_write_table_has_no_heading_for_its_labels(read, sep, quoting, label):
    matrix = MATRIX.rename(index=label, columns=label)
    found = read(matrix.to_csv(sep=sep, quoting=quoting, index_label=False))
    pd.testing.assert_frame_equal(found, read(matrix.to_csv()))


PARENTS = pd.DataFrame({"sire": [None, None, "A", "A"], "dam": [None, None, "B", "C"]}, list("ABCD"))


@pytest.mark.parametrize(("sep", "missing"), [(" ", "NA"), (" ", ""), ("\t", "")])
def test_markers_and_pedigrees_from_write_table_have_row_names(read, sep, missing):
    def written(table):
        return read(table.to_csv(sep=sep, na_rep=missing, index_label=False))

    markers = MARKERS.add_prefix("m").rename("L{}".format)
    for table in (markers, markers.reset_index(names="id"), markers.reset_index(names="variety")):
        found = written(table)
        assert found.index.tolist() == markers.index.tolist()
        assert_allclose(found, MATRIX)
    numbered = PARENTS.reset_index(names="tag")
    for table in (PARENTS, PARENTS.assign(born=range(4)), numbered, numbered.set_axis(list("xyz"), axis=1)):
        assert written(table).inbreeding.to_dict() == {"A": 0, "B": 0, "C": 0, "D": 0.25}


@pytest.mark.parametrize("heading", [False, "id"])
def test_rows_may_be_longer_than_the_sample_that_shows_the_layout(read, monkeypatch, heading):
    monkeypatch.setattr("shrinkage.tables.files.delimited.SAMPLE_CHARACTERS", 30)
    assert_allclose(read(MARKERS.add_prefix("m").to_csv(sep=" ", index_label=heading)), MATRIX)


@pytest.mark.parametrize("missing", ["NA", "", "N/A"])
def test_calls_may_be_missing_or_centred(read, missing):
    markers = (MARKERS - 1).add_prefix("m").astype("Int64").mask(np.eye(6, 20, dtype=bool))
    assert_allclose(read(markers.to_csv(na_rep=missing)), sh.kinship(markers.astype(float)))


def test_dosages_beside_numbered_lines_are_no_labels(read):
    dosages = np.random.default_rng(0).uniform(0, 2, (6, 20))
    assert read(pd.DataFrame(dosages).add_prefix("m").to_csv()).index.tolist() == list(range(6))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3,1,2\n4,1,3\n5,4,3\n", "look like an animal's row"),
        ("1,0,0\n2,0,0\n3,1,2\n", "look like an animal's row"),
        (MATRIX.abs().add_prefix("X").to_csv(), "a column but no row for 'X1'"),
        (MATRIX.abs()[:3].to_csv(), "3 rows by 6 columns"),
        (MATRIX.abs().to_csv(index=False), "6 rows by 5 columns"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        related_levels(read(text), "line")
