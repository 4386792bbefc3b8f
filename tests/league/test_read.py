"""One source: its columns, dates, scores, odds and seasons."""

import io
import sys
from contextlib import suppress
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from shrinkage import ShrinkageError
from shrinkage.league.reading import read
from shrinkage.tables.files import example


def games(**columns):
    size = max(map(len, columns.values()))
    plain = {"date": ["2024-08-17"] * size, "home": [f"H{at}" for at in range(size)], "away": ["Z"] * size}
    return plain | ({} if "home_goals" in columns else {"score": ["1-0"] * size}) | columns


def days(frame):
    return frame.sort_values("home").date.dt.strftime("%Y-%m-%d").tolist()


@pytest.mark.parametrize(
    "written",
    [
        *["17/08/2024", "8/17/24", "17.08.2024 20:00", "Sat Aug 17 2024(P)", "Saturday, 17th August 2024"],
        *["2024-08-17T23:30:00-05:00", "2024-08-17 00:30 +0200", "17-Aug-24", "Aug 17, 2024 7.30 pm BST"],
        *["2024/8/17", "Aug 17 2024 - 3:00pm", 45521, 45521.83, 20240817, 1723896000, date(2024, 8, 17)],
        *[datetime(2024, 8, 17, 23), pd.Timestamp("2024-08-17 23:30", tz="America/Lima")],
    ],
)
def test_spellings_of_a_date(written):
    assert days(read(games(date=[written]))) == ["2024-08-17"]


@pytest.mark.parametrize(
    ("written", "first"),
    [
        (["01/02/95", "13/02/95"], "1995-02-01"),
        (["01/02/2024", "02/13/2024"], "2024-01-02"),
        (["03/08/2024", "10/08/2024", "01/09/2024", "05/10/2024"], "2024-08-03"),
        (["08/03/2024", "08/10/2024", "09/01/2024", "10/05/2024"], "2024-08-03"),
        (["Sat 03/08/2024"], "2024-08-03"),
        (["24-08-17", "24-08-18", "24-08-24", "24-08-25"], "2024-08-17"),
    ],
)
def test_the_column_settles_day_and_month(written, first):
    assert days(read(games(date=written)))[0] == first


def test_day_and_month_are_not_guessed():
    doubtful = games(date=["01/08/2024", "02/08/2024", "03/08/2024", "04/08/2024"])
    with pytest.raises(ShrinkageError, match=r"01 August or 08 January.*dayfirst"):
        read(doubtful)
    assert days(read(doubtful, dayfirst=True))[0] == "2024-08-01"
    assert days(read(doubtful, dayfirst=False))[0] == "2024-01-08"
    with pytest.raises(ShrinkageError, match="month first"):
        read(games(date=["17/08/2024"]), dayfirst=False)


def test_spellings_of_a_score():
    played = ["2-1", "2\N{EN DASH}1", "2 : 1", "(4) 2-1 (3)", "2-1 (1-0)", "2:1 aet"]
    assert read(games(score=played))[["home_goals", "away_goals"]].to_numpy().tolist() == [[2, 1]] * 6
    unplayed = read(games(score=["P-P", "v", "", None, "-:-", "15:00", "Postponed", "Cancelled"]))
    assert unplayed.home_goals.isna().tolist() == [True] * 7
    assert "1 row of the frame marked as cancelled: row 7" in unplayed.attrs["notes"][0]


def test_a_status_tells_a_fixture_from_a_goalless_draw():
    found = read(games(home_goals=[0, 0], away_goals=[0, 0], status=["complete", "incomplete"]))
    assert found.home_goals.isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        *[
            ({"score": ["1-0", cell]}, "row 1.*spreadsheet")
            for cell in ["02-Jan", "2024-02-01", "45323", "02:01"]
        ],
        ({"score": ["1-0", "2--1"]}, "row 1.*negative"),
        ({"score": ["1-0", "won"]}, "row 1.*not a score"),
        ({"home_goals": [1, -1], "away_goals": [0, 0]}, "row 1.*negative"),
        ({"home_goals": [1, 1.5], "away_goals": [0, 0]}, "row 1.*whole"),
        ({"home_goals": [1, None], "away_goals": [0, 0]}, "one team's goals.*row 1"),
        ({"home_goals": [1]}, "away_goals"),
        ({"home": ["A", " z"]}, "itself in row 1"),
        ({"home": ["A", None]}, "missing in row 1"),
        ({"date": ["2024-08-17", None]}, "no date in row 1"),
        ({"date": ["2024-08-17", "31/02/2024"]}, "row 1.*not a date"),
        ({"date": ["13/01/2024", "01/14/2024"]}, "row 1.*one way"),
        ({"date": ["17/08/2024", *(f"2024-0{month}-09" for month in range(1, 5))]}, "swapped"),
        ({"home": ["A", "A"], "score": ["1-0", "2-0"]}, "1-0 in row 0.*2-0 in row 1"),
    ],
)
def test_refusals_name_the_row(columns, message):
    with pytest.raises(ShrinkageError, match=message):
        read(games(**columns))


def test_odds_fall_back_row_by_row():
    closing = {"PSCH": [2.0, None, 0, 150], "PSCD": [3.5, 3.5, 0, 240], "PSCA": [4.0, 4.0, 0, -120]}
    opening = {"B365H": [1.5, 1.5, 1.5, None], "B365D": [4, 4, 4, None], "B365A": [7, 7, 7, None]}
    found = read(games(**opening, **closing))
    np.testing.assert_array_equal(found.odds_draw, [3.5, 4, 4, np.nan])
    assert "row 3" in found.attrs["notes"][0]


@pytest.mark.parametrize("label", ["2019-20", "2019/2020", "19/20", 1920, 201920, 2019, 2019.0, 2020, 19])
def test_spellings_of_a_season(label):
    assert read(games(season=[label] * 2, date=["2019-08-10", "2020-07-26"])).season.tolist() == [2019] * 2


def test_season_codes_that_look_like_years():
    coded = games(season=[405, 2021, 9596], date=["2004-08-14", "2021-01-02", "1995-08-19"])
    assert read(coded).season.tolist() == [1995, 2004, 2020]


def test_a_file_as_saved_in_europe(tmp_path, monkeypatch):
    text = "Tabelle\n\nTag;Heim;Gast;Tore;xG;xG\n"
    text += "17.08.24; Köln ;Ulm;2:1;1,5;0,4\nRunde 2\n24.08.24;Ulm;KÖLN;;;\n"
    (tmp_path / "a.csv").write_bytes(text.encode("cp1252"))
    columns = {"date": "Tag", "home": "heim", "away": "Gast", "score": "Tore"}
    found = read(tmp_path / "a.csv", columns=columns)
    assert found.iloc[0].tolist() == [2024, pd.Timestamp("2024-08-17"), "Köln", "Ulm", 2, 1, 1.5, 0.4]
    assert found.away.tolist() == ["Ulm", "Köln"]
    assert "row 5" in found.attrs["notes"][0]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert_frame_equal(read("-", columns=columns), found)
    with pytest.raises(ShrinkageError, match="no column for 'home'"):
        read(tmp_path / "a.csv")
    with pytest.raises(ShrinkageError, match="Did you mean 'Gast'"):
        read(tmp_path / "a.csv", columns=columns | {"away": "Gaste"})


def test_every_kind_of_source(tmp_path):
    table = example()[:400]
    table.to_excel(tmp_path / "a.xlsx", index=False)
    table.to_parquet(tmp_path / "a.parquet")
    frames = [pl.from_pandas(table), pa.table(table), table.to_dict("list"), table.set_index("date")]
    for source in [tmp_path / "a.xlsx", tmp_path / "a.parquet", *frames, table.astype("category")]:
        assert_frame_equal(
            read(source), table.sort_values("date", kind="stable", ignore_index=True), check_dtype=False
        )


def test_its_own_rows_are_returned_unchanged():
    found = read(example())
    for rows in (found, found[:0], found[found.home == "Arsenal"], found[::97]):
        assert_frame_equal(read(rows), rows.reset_index(drop=True))
    assert read(found[::-1]).date.is_monotonic_increasing


@pytest.mark.parametrize(
    ("column", "value"),
    [("home_goals", -1), ("away_goals", np.nan), ("date", pd.NaT), ("home", None), ("home", "Arsenal FC")],
)
def test_its_own_rows_are_checked_after_an_edit(column, value):
    found = read(example())
    found.loc[5, column] = value
    with pytest.raises(ShrinkageError):
        read(found)


CELLS = [
    "",
    "A",
    "B",
    "a ",
    "1",
    "-1",
    "2-1",
    "P-P",
    "1/2/24",
    "13/2/24",
    "2024-08-17",
    "2024",
    "1920",
    "inf",
    "²",
]
HEADINGS = ["season", "score", "FTHG", "FTAG", "HS", "div", "status", "PSH", "PSD", "PSA", "xG"]


@st.composite
def tables(draw):
    size = draw(st.integers(0, 4))
    table = {
        name: draw(st.lists(st.sampled_from(cells), min_size=size, max_size=size))
        for name, cells in {
            "date": ["", "2024-03-02", "2024-08-17"],
            "home": "AB",
            "away": "CD",
            "score": ["", "2-1"],
        }.items()
    }
    for name in draw(st.lists(st.sampled_from([*table, *HEADINGS]), max_size=2)):
        cell = draw(
            st.sampled_from(
                [st.sampled_from(CELLS), st.text(max_size=8), st.floats(), st.integers(), st.dates()]
            )
        )
        table[name] = draw(st.lists(cell, min_size=size, max_size=size))
    return table


@settings(max_examples=80)
@given(st.lists(tables(), max_size=3))
def test_any_table_is_read_or_refused(sources):
    found = None
    with suppress(ShrinkageError):
        found = read(sources)
    if found is not None:
        assert_frame_equal(read(found), found)
        assert (found.home != found.away).all()


@pytest.mark.parametrize(
    ("name", "season", "size", "last_column"),
    [
        ("fd_epl_9596", 1995, 380, "away_goals"),
        ("fd_epl_0405", 2004, 380, "odds_handicap_away"),
        ("fd_epl_2526", 2025, 349, "odds_handicap_away"),
        ("fd_scotland_2425", 2024, 228, "odds_handicap_away"),
        ("fbref_wsl_2122", 2021, 132, "away_xg"),
        ("fixturedownload_epl_2025", 2025, 380, "away_goals"),
        ("openfootball_eng1_1920", 2019, 380, "away_goals"),
        ("openfootball_eng1_2021", 2020, 380, "away_goals"),
    ],
)
def test_published_files(shared, name, season, size, last_column):
    found = read(shared / "data/football/as-published" / f"{name}.csv")
    assert (set(found.season), len(found), found.columns[-1]) == ({season}, size, last_column)


@pytest.mark.parametrize(
    "name", ["premier-league", "championship", "scottish-premiership", "serie-a", "ligue-1"]
)
def test_inferred_seasons_are_the_published_ones(shared, name):
    table = pd.read_csv(shared / "data/football" / f"{name}.csv", parse_dates=["date"])
    assert_frame_equal(read(table.drop(columns="season")), table, check_dtype=False)
