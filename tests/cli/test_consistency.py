import io
import json
from pathlib import Path

import pandas as pd
import pytest

import shrinkage as sh

GOALS = ["consistency", "example", "--unit", "home", "--value", "home_goals"]


def test_the_summary_fits_80_columns(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown = run(*GOALS, "--margin", "0.25")
    assert shown.status == 0
    assert max(map(len, shown.out.splitlines())) <= 80
    assert all(word in shown.out for word in ("Lower is steadier", "next_upper", "games_needed"))


def test_csv_is_the_librarys_table_from_the_steadiest(run):
    table = pd.read_csv(io.StringIO(run(*GOALS, "--format", "csv").out), index_col=0)
    expected = sh.consistency(sh.example(), "home", "home_goals").table.sort_values("estimate")
    assert list(table.index) == list(expected.index)
    assert table.to_numpy() == pytest.approx(expected.to_numpy())


def test_ranks_of_rates(run):
    Path("games.csv").write_text("player,made,shots\n" + "A,0,20\nB,10,20\nA,20,20\nB,10,20\n" * 10)
    options = ["consistency", "games.csv", "--unit", "player", "--successes", "made", "--trials", "shots"]
    ranks = json.loads(run(*options, "--show", "ranks", "--format", "json").out)["ranks"]
    assert [(row["player"], row["rank"]) for row in ranks] == [("B", 1), ("A", 2)]
    assert "next_lower" not in run(*options, "--compare", "A", "B").out


def test_a_refusal_names_the_remedy(run):
    refused = run(*GOALS[:4])
    assert refused.status == 1
    assert "successes and trials" in refused.err
