import io
import json
from pathlib import Path

import pandas as pd
import pytest
from league.leagues import season, together


@pytest.mark.parametrize(
    "command",
    [
        *(f"league --show {view}" for view in ["standings", "fixtures", "ratings", "history", "markets"]),
        "league --game Chelsea Everton --neutral --show markets --total 2.25 --total 3 --handicap -0.75",
        "league --show positions --where season==2016 --as-of 2017-05-01",
        "league --game Chelsea Everton",
        *(f"league example --show {view}" for view in ["standings", "fixtures"]),
        *(
            f"backtest example --protocol first-7 --show {view}"
            for view in [
                "summary",
                "scores",
                "games",
                "calibration",
                "confusion",
                "thresholds",
                "pools",
                "markets",
                "bets",
                "goals",
                "margins",
            ]
        ),
    ],
)
def test_every_view_in_every_format(run, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    text, csv, record = (run(*command.split(), "--format", form) for form in ("table", "csv", "json"))
    assert (text.status, csv.status, record.status) == (0, 0, 0)
    assert max(map(len, text.out.splitlines())) <= 80
    assert len(pd.read_csv(io.StringIO(csv.out)).columns) > 2
    assert isinstance(json.loads(record.out), list | dict)


def test_lines_and_grounds_reach_the_forecast(run):
    def table(options):
        return pd.read_csv(io.StringIO(run("league", *options.split(), "--format", "csv").out))

    bets = table("--game Chelsea Everton --show markets --total 3.5 --handicap -1")
    assert bets.line.dropna().tolist() == [3.5, 3.5, -1, 1]
    assert (
        table("--game Chelsea Everton --show markets --neutral").probability[0] < bets.probability[0] - 0.04
    )
    assert (table("--show fixtures --total 3.5").p_over < table("--show fixtures").p_over).all()
    assert "go with --show markets" in run("league", "--handicap", "1").err


def test_with_no_file_the_example_is_forecast_in_one_block(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    result = run("league")
    assert "188 games played, 192 left" in result.out
    assert result.out.count("Chelsea") == 1
    assert (result.err, result.out) == ("", run("league").out)


@pytest.mark.parametrize("command", ["league", "backtest"])
def test_reading_options(run, command):
    games = season()
    games.to_csv("clean.csv", index=False)
    both = together(games.assign(tier=1), season(seed=1).replace("T", "U", regex=True).assign(tier=2))
    both = both.replace("T00", "Old").rename(columns={"home": "Hosts of the day"})
    both.assign(date=both.date.dt.strftime("%m/%d/%Y")).to_csv("own.csv", index=False)
    options = [
        "--alias",
        "Old=T00",
        "--column",
        "home=Hosts of the day",
        "--month-first",
        "--where",
        "tier == 1",
    ]
    own = run(command, "own.csv", *options, "--format", "csv")
    assert own.status == 0, own.err
    assert own.out == run(command, "clean.csv", "--format", "csv").out


def test_a_picked_draw_is_explained(run):
    near, never = (run("league", "--show", "fixtures", "--draw-threshold", goals) for goals in "10")
    assert "even if a win is likelier" in " ".join(near.out.split())
    assert "likelier" not in never.out


def test_where_picks_a_division_from_several_files(run):
    games = season().drop(columns="season")
    other = games.replace("T", "U", regex=True).assign(Div="E1")
    together(games[:40].assign(Div="E0"), other).to_csv("both.csv", index=False)
    other.to_csv("other.csv", index=False)
    games[40:].assign(home_goals=None, away_goals=None).to_csv("fixtures.csv", index=False)
    files = ["both.csv", "other.csv", "fixtures.csv"]
    result = run("league", *files, "--where", "Div == 'E0'", "--where", "season == 2020")
    assert "8 teams, 40 games played, 16 left" in result.out
    assert "Kept all of 'fixtures.csv'" in result.err
    assert "its own --where" in run("league", *files, "--where", "Div == 'E0' and season == 2020").err


def test_the_rules_reach_the_table(run):
    result = run("league", "example", "--points-per-win", "2", "--deduct", "Chelsea=10", "--format", "csv")
    table = pd.read_csv(io.StringIO(result.out), index_col="team")
    assert table.points[:2].to_dict() == {"Tottenham Hotspur": 60, "Manchester City": 55}
    assert table.points["Chelsea"] == 2 * 30 + 3 - 10
    assert "10 from Chelsea" in result.err


def test_where_tests_the_games_as_read(run):
    assert "Season 2015: 20 teams, 380 games" in run("league", "example", "--where", "season < 2016").out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("league --alias Spurs", "joined by ="),
        ("league --as-of soon", "a real day"),
        ("league --deduct Chelsea=-3", "the points lost"),
        ("league --deduct Chelsey=3", "Did you mean 'Chelsea'"),
        ("league --tie-break toss", "no tie-break 'toss'"),
        ("league --show scorelines", "--game Chelsea Everton"),
        ("league --model home-away --game Chelsea Everton", "use the model 'dynamic'"),
        ("backtest example --signals goals,odds", "have no odds"),
        ("league --top -1", "top must be"),
        ("league --where season==2014 --model home-away-map", "Add that season's results"),
        ("backtest example --seasons 2015-16", "starting years"),
    ],
)
def test_refusals(run, command, message):
    result = run(*command.split())
    assert (result.status, result.out) == (1, "")
    assert message in result.err


@pytest.mark.parametrize("dropped", [[], ["season"]])
@pytest.mark.parametrize("condition", ["season >= 2020", "date >= '2020-08-01'"])
@pytest.mark.parametrize(
    "fault", [{"home_goals": "abc"}, {"date": "31/02/2019"}, {"away": ""}, {"away": "T00"}]
)
def test_a_season_left_out_cannot_be_refused(run, fault, condition, dropped):
    games = together(season(2019), season()).drop(columns=dropped).astype(str)
    games[56:].to_csv("clean.csv", index=False)
    games.loc[0, list(fault)] = list(fault.values())
    games.to_csv("all.csv", index=False)
    assert run("league", "all.csv").status == 1
    kept = run("league", "all.csv", "--where", condition, "--format", "csv")
    assert kept.out == run("league", "clean.csv", "--format", "csv").out
    assert "Left out 56 rows of other seasons" in kept.err


def test_several_divisions(run):
    season().to_csv("upper.csv", index=False)
    season(teams=6).replace("T", "U", regex=True).to_csv("lower.csv", index=False)
    command = ["league", "upper.csv", "lower.csv", "--as-of", "2020-09-20", "--simulations", "100"]
    for view in ("standings", "positions"):
        assert {"upper", "lower"} <= set(run(*command, "--show", view).out.splitlines())
    for option in (["--division", "lower"], ["--where", "division == 'lower'"]):
        assert len(pd.read_csv(io.StringIO(run(*command, *option, "--format", "csv").out))) == 6


def test_with_no_table_the_ratings_are_shown(run):
    season(cycles=3).to_csv("games.csv", index=False)
    assert run("league", "games.csv").out.startswith("Team ratings")
    assert "--schedule complete" in run("league", "games.csv", "--show", "standings").err
    assert run("league", "games.csv", "--schedule", "complete").out.startswith("Final table")


def test_a_new_team_must_be_declared(run):
    assert "Did you mean 'Manchester City'" in run("league", "--game", "Arsenal", "Man City").err
    assert run("league", "--game", "Arsenal", "Wrexham", "--new-team", "Wrexham").status == 0


@pytest.mark.parametrize(
    "page",
    [
        "\n<!DOCTYPE html>\n<html><head><title>404</title></head></html>",
        '<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>',
        "404: Not Found",
        '{"message": "Forbidden"}',
    ],
)
def test_an_error_page_is_called_one(run, page):
    Path("E0.csv").write_text(page)
    assert "error page" in run("league", "E0.csv").err


@pytest.mark.parametrize("options", [[], ["--where", "Div == 'I2'"]])
def test_jottings_past_the_header_are_ignored(run, options):
    lines = season().assign(Div="I2").to_csv(index=False).splitlines()
    outputs = []
    for ending in ("", ",,,3,0,,2", ",3"):
        Path("games.csv").write_text("\n".join([*lines[:-1], lines[-1] + ending]))
        outputs.append(run("league", "games.csv", *options))
    assert outputs[1].out == outputs[0].out != ""
    assert "8 cells, but the header has 7" in outputs[2].err


@pytest.mark.parametrize(("model", "shown"), [("dynamic", False), ("home-away", True)])
def test_a_sport_without_draws_shows_them_only_if_the_model_forecasts_them(run, model, shown):
    games = season(teams=16)
    games["home_goals"] += games.home_goals == games.away_goals
    games[:200].to_csv("games.csv", index=False)
    result = run("league", "games.csv", "--model", model, "--show", "fixtures")
    assert (result.status, "p_draw" in result.out) == (0, shown)


def test_a_game_is_told_in_its_sports_terms(run):
    games = season(teams=16)
    games["home_goals"] += games.home_goals == games.away_goals
    games[["home_goals", "away_goals"]] = 90 + 7 * games[["home_goals", "away_goals"]]
    games[:200].to_csv("games.csv", index=False)
    asked = "league", "games.csv", "--game", "T01", "T09"
    bets = pd.read_csv(io.StringIO(run(*asked, "--show", "markets", "--format", "csv").out))
    assert f"T01 {bets.probability[0]:.0%}, T09 {bets.probability[2]:.0%}. Expected score" in run(*asked).out
    rows = run(*asked, "--show", "markets").out.split("\n\n")[1].splitlines()[3:]
    assert [row.split()[0] for row in rows] == ["result"] * 2 + ["total"] * 2 + ["handicap"] * 2
    assert "both score" in run("league", "--show", "markets").out
    fixtures = run("league", "games.csv", "--show", "fixtures", "--format", "csv")
    assert f"over {bets.line.max()} points" in fixtures.err
