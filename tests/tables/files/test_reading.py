import csv
import gzip
import io
import logging

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shrinkage as sh
from shrinkage.tables.files import read_cells, read_table
from shrinkage.tables.spelling import plain

CLEAN = "team,y,x\nMálaga,1234.5,1\nKöln,-2.25,2\nMálaga,,3\n"
EXPECTED = pd.DataFrame({"team": ["Málaga", "Köln", "Málaga"], "y": [1234.5, -2.25, np.nan], "x": [1, 2, 3]})
NAMES = {"labels": ["team"], "numbers": ["y"], "wanted": ["team", "y", "x"]}


def workbook(*sheets, merged=None):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    if merged:
        sheet.merge_cells(merged)
    book.save(content)
    return content.getvalue()


SHEET = [["Results"], [], ["team", "y", "x"], ["Málaga", 1234.5, 1], ["Köln", -2.25, 2], ["Málaga", None, 3]]
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "spaced thousands": CLEAN.replace("1234.5", "1\N{NO-BREAK SPACE}234.5").replace("-", "\N{MINUS SIGN}"),
    "currency": CLEAN.replace("1234.5", "$1234.5").replace("-", "-$"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "title": "Results, 2024\n\n" + CLEAN,
    "padded title": "Results,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "ragged": CLEAN.replace(",1\n", ",1,,,\n"),
    "padded": CLEAN.replace(",", " , ").replace("Köln", ' "Köln"'),
    "missing mark": CLEAN.replace(",,", ",#N/A,"),
    "repeated header": CLEAN.replace("Köln", "team,y,x\nKöln"),
    "totals": CLEAN + "Total,1232.25,6\n",
    "totals in French": CLEAN + "Total général,1232.25,6\n",
    "totals and means": CLEAN + "Summe,1232.25,6\nMittelwert,616.13,2\n",
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "parquet": EXPECTED.to_parquet(),
    "workbook": workbook(SHEET),
}


@pytest.mark.parametrize("names", [NAMES, {}], ids=["named", "unnamed"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(read, form, names):
    pd.testing.assert_frame_equal(read(FORMS[form], **names).reset_index(drop=True), EXPECTED)


def test_names_find_the_heading_the_sheet_and_the_separator(read):
    r_table = '"team" "y" "x"\n"1" "Málaga" 1234.5 1\n"2" "Köln" -2.25 2\n"3" "Málaga" NA 3\n'
    for content in (CLEAN.replace("team,y", " TEAM ,Y"), workbook([["Read me"]], SHEET), r_table):
        pd.testing.assert_frame_equal(read(content, **NAMES).reset_index(drop=True), EXPECTED)


def test_clean_decimals_at_the_top_do_not_excuse_the_rest(read):
    top = "y;g\n" + "0.25;a\n" * 200
    assert read(top + "n/a;a\n1,234.5;a\n", numbers=["y"])["y"].fillna(0).tolist()[-2:] == [0, 1234.5]
    with pytest.raises(sh.ShrinkageError, match="'2,5' in row 202"):
        read(top + "2,5;a\n", numbers=["y"])


def test_rows_are_numbered_as_in_a_spreadsheet(read):
    assert list(read('Title\n\ng,y\n"two\nlines",1\n\nb,2\n').index) == [4, 6]
    assert list(read(workbook([[], *SHEET])).index) == [5, 6, 7]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "7", "1e3"], ["007", "7", "1e3"]),
        (["NA", "ZA", ""], ["NA", "ZA", None]),
        (["10", "2", "NA"], [10, 2, None]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["None", "-", "Total"], ["None", "-", "Total"]),
    ],
)
def test_labels(read, cells, expected):
    labels = read("g,y\n" + "".join(f"{cell},1\n" for cell in cells), labels=["g"])["g"]
    assert [None if pd.isna(label) else label for label in labels] == expected


@pytest.mark.parametrize(
    ("last", "rows"),
    [
        ("Yhteensä;2024;76,5", 8),
        (";;76,5", 8),
        ("Moyenne;;9,6", 8),
        ("Yhteensä;2024;77,5", 9),
        ("Total;2024;9,5", 9),
        ("Average;2024;10", 9),
        ("Mean Streets;2024;9,6", 9),
    ],
)
def test_a_closing_row_is_left_out_only_if_it_sums_up_the_others(read, last, rows):
    sales = ["10,5", "12", "9", "8", "11", "7", "10", "9"]
    lines = [f"shop {number};2024;{cell}" for number, cell in enumerate(sales)]
    assert len(read("\n".join(["shop;year;sales", *lines, last]))) == rows


@pytest.mark.parametrize(
    "content",
    [
        "team,goals\na,0\nb,1\nc,1\nd,0\ne,1\nf,3",
        "arm,share,sales\na,10%,51\nb,10%,48\nc,10%,55\nd,10%,40\ne,10%,57\ncontrol,50%,241",
        "operation,cases,deaths\ntotal hip,120,0\npartial knee,80,1\ntotal knee,60,1",
        "size,rate\nPetite,0.061\nGrande,0.071\nMoyenne,0.100",
        "health,weight\nAverage,60.1\nGood,60.3\nAverage,60.2",
        "health,weight,height\nPoor,60.1,1.5\nGood,60.3,1.6\nAverage,60.2,1.9",
        "health,visits\nPoor,10\nGood,20\nAverage,15",
        "g,y\na,1e308\nb,-1e308\nc,1e308",
    ],
)
def test_a_last_row_that_only_happens_to_agree_is_kept(read, content):
    assert len(read(content)) == content.count("\n")


def test_a_whole_mean_is_left_out_beside_a_total(read):
    assert list(read("t,x\na,1\nb,2\nc,3\nTotal,6\nAverage,2\n")["x"]) == [1, 2, 3]


def test_yes_and_no_are_numbers_only_where_those_are_asked_for(read):
    content = "g,used\na,Y\nb,no\nc,Yes\n"
    assert list(read(content, numbers=["used"])["used"]) == [1, 0, 1]
    assert list(read(content)["used"]) == ["Y", "no", "Yes"]


def test_a_merged_label_belongs_to_each_of_its_rows(read):
    content = workbook([["g", "y"], ["a", 1], [None, 2], ["b", 3]], merged="A2:A3")
    assert list(read(content)["g"]) == ["a", "a", "b"]


def test_r_quotes_the_label_na_but_not_a_missing_one(read):
    labels = read('"","g"\n"1","NA"\n"2",NA\n"3","a,NA,b"\n', labels=["g"])["g"]
    assert list(labels.fillna("missing")) == ["NA", "missing", "a,NA,b"]


def test_doubtful_labels_get_a_note(read, caplog):
    with caplog.at_level(logging.INFO, "shrinkage"):
        read("g,y\nLeeds,1\nleeds,2\nN/A,3\n", labels=["g"])
    assert "'N/A' in row 4" in caplog.text
    assert "'Leeds', 'leeds'" in caplog.text


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("y,x\n1.234,1\n", [1.234]),
        ('y,x\n"1,234",1\n', [1234]),
        ("y;x\n1.234;0,5\n", [1234]),
        ("y;x\n1,234;0,5\n", [1.234]),
        ("y;x\n1.234;0.5\n", [1.234]),
        ("y;x\n1.234;1\n0.123;1\n", [1.234, 0.123]),
        ("y,x\n12%,1\n", [0.12]),
        ("y,x\nTRUE,1\nfalse,1\n", [1, 0]),
        (workbook([["y", "x"], [1.234, "0,5"]]), [1.234]),
        (workbook([["y", "x"], ["1.234,5", 1]]), [1234.5]),
    ],
    ids=range(10),
)
def test_numbers(read, content, expected):
    assert list(read(content, numbers=["y"])["y"]) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("y,g\n1,a\n\nsick,b\n3,c\n", "'sick' in row 4"),
        ("y;g\n1.234;a\n", "'1.234' in row 2, which could be 1.234 or 1234"),
        ("y\tg\n1,234\ta\n", "could be 1.234 or 1234"),
        ("y;g\n1.5;a\n2,5;b\n3,5;c\n", "mixes decimal points and decimal commas: see '1.5' in row 2"),
        ("y,g\n12%,a\n15,b\n", "mixes units"),
        ("y,g\n1,a\n2,5,b\n", "Row 3 .* has 3 cells"),
        ('y,g\n1,a\n2,"b\n3,c\n', "Row 3 .* quotation mark"),
        ('y,g\n1,"a\n2,"b\n3,c\n', "Row 2 .* quotation mark"),
        ("y,y\n1,2\n", "Several columns"),
        ("yy,g\n1,2\n", "Did you mean 'yy'"),
        ("y,g\n", "no rows"),
        (" \n", "nothing in"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "as text"),
        (b"PK\x03\x04 not a workbook", "as a workbook"),
        (FORMS["gzip"][:-9], "damaged"),
        (FORMS["parquet"][:-9], "damaged"),
        (EXPECTED.to_parquet(compression=None).replace("ö".encode(), b"\xd6\xd6"), "damaged"),
    ],
    ids=range(17),
)
def test_refusals(read, content, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        read(content, wanted=["y"])


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(sh.ShrinkageError, match="no file"):
        read_table(tmp_path / "absent.csv")


def test_a_second_file_takes_the_first_ones_types(read):
    first = read("g,h,x\n1,1,0.5\n2,b,1\n", labels=["g", "h"], numbers=["x"])
    second = read("G,h,other\n1,1,?\nnew,2,?\n", labels=["g", "h"], like=first)
    assert second.to_dict("list") == {"g": [1, "new"], "h": ["1", "2"]}


LABELS = st.text(st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from(" \n"), max_size=8)


@given(
    st.lists(st.tuples(LABELS.map("a{}z".format), st.floats(-1e300, 1e300)), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_reads_back(read, rows, separator):
    rows, text = [("first", 0.5), *rows], io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("g", "y"), *rows])
    table = read(text.getvalue(), numbers=["y"], labels=["g"])
    assert list(zip(table["g"], table["y"], strict=True)) == [(plain(g), y) for g, y in rows]


@given(st.binary(max_size=30) | st.text('y1,;." \n-%eNA', max_size=40), st.sampled_from([[], ["y"]]))
def test_any_content_is_read_or_refused(read, content, wanted):
    try:
        table = read(content, wanted=wanted)
    except sh.ShrinkageError:
        return
    assert len(table) > 0


def test_published_results_load(shared):
    games = {"fbref_wsl_2122": 132, "fd_epl_2526": 349, "fd_scotland_2425": 228}
    paths = sorted((shared / "data/football/as-published").glob("*.csv"))
    assert paths
    for path in paths:
        cells = read_cells(path)
        assert (
            len(cells.columns[cells.position("date")].drop_null())
            == len(read_table(path))
            == games.get(path.stem, 380)
        )


def test_the_example_has_three_whole_seasons():
    games = sh.example()
    assert list(games) == ["season", "date", "home", "away", "home_goals", "away_goals"]
    assert games.groupby("season").size().to_dict() == {2014: 380, 2015: 380, 2016: 380}
    # Leicester won 2015-16 with 68 goals.
    season = games[games["season"] == 2015]
    assert (
        sum(season[f"{side}_goals"][season[side] == "Leicester City"].sum() for side in ("home", "away"))
        == 68
    )


def test_unquoted_row_names_before_an_empty_column_are_refused(read):
    rows = "1\t8\t0.5\t\n2\t3\t0.7\t\n3\t8\t0.1\t\n"
    with pytest.raises(sh.ShrinkageError, match="row names"):
        read("y\tx\tnote\n" + rows)
    assert list(read("id\ty\tx\n" + rows)["y"]) == [8, 3, 8]
