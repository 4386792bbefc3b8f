"""Which games a season has: none is invented, and play-offs stay out of the table."""

import numpy as np
import pandas as pd
import pytest
from league.leagues import conferences, games_of, hidden, season, together

import shrinkage as sh
from shrinkage.league.reading import schema
from shrinkage.league.season.current import CurrentSeason
from shrinkage.league.season.formats import SCHEDULES


def knockout(after, teams):
    """Two legs a round. The first team named wins."""
    pairs = []
    while len(teams) > 1:
        for pair in zip(teams[::2], teams[1::2], strict=True):
            pairs += [(*pair, 2, 0), (*pair[::-1], 0, 1)]
        teams = teams[::2]
    return games_of(pairs, after.date.max() + pd.Timedelta(days=4), days=3).assign(season=after.season.max())


def standings(games, **options):
    return sh.league.fit(games, **options).standings(simulations=50)


@pytest.mark.parametrize("regular", [season(), conferences()], ids=["round robin", "conferences"])
@pytest.mark.parametrize("marked", [False, True])
def test_playoffs_stay_out_of_the_table(regular, marked):
    extra = knockout(regular, ["T07", "T01", "T02", "T03"])
    games = (
        together(regular.assign(playoff=0), extra.assign(playoff=1)) if marked else together(regular, extra)
    )
    assert sh.league.read(games).playoff.sum() == len(extra)
    pd.testing.assert_frame_equal(standings(games), standings(regular))


def test_a_playoff_guest_does_not_join_the_league():
    past = season(2019)
    past = together(past, knockout(past, ["T07", "Guest"]))
    fit = sh.league.fit(past)
    assert (len(fit.teams), fit.n_played, fit.n_left) == (8, 56, 0)
    assert sh.league.fit(together(past, season().iloc[:20])).n_left == 36


def test_playoffs_are_not_foreseen():
    games = together(season(), knockout(season(), ["T07", "T01", "T02", "T03"]))
    assert len(sh.league.fit(games, as_of=games.date[48]).predict()) == 8
    late = sh.league.fit(games, as_of=games.date[56])
    assert (late.n_left, late.summary().title) == (6, "Final table")


@pytest.mark.parametrize("seed", range(3))
def test_a_season_under_way_has_no_playoffs(seed):
    rng = np.random.default_rng(seed)
    for games in (season(teams=12, cycles=4, seed=seed), conferences(seed=seed)):
        games["date"] += pd.to_timedelta(rng.integers(0, 3, len(games)), "D")
        for size in rng.integers(20, len(games), 5):
            assert "playoff" not in sh.league.read(games.sort_values("date")[:size])


def test_a_balanced_list_of_any_shape_is_complete():
    games = conferences()
    assert standings(games).played.eq(18).all()
    assert sh.league.fit(games, as_of=games.date[60]).n_left == len(games) - 60


@pytest.mark.parametrize("size", [6, 48, 102, 107])
def test_part_of_such_a_list_is_not_completed(size):
    fit = sh.league.fit(conferences()[:size].assign(home_goals=lambda games: games.home_goals + 20))
    assert fit.n_left == 0
    assert "--schedule complete" in fit.unknown_schedule


def test_the_user_may_settle_the_schedule():
    assert standings(season(cycles=3), schedule="complete").played.eq(21).all()
    assert sh.league.fit(season()[:20], schedule="complete").n_left == 0
    assert sh.league.fit(season()[:4]).unknown_schedule
    assert sh.league.fit(season()[:4], schedule="double-round-robin").n_left == 52
    with pytest.raises(sh.ShrinkageError, match="Did you mean 'complete'"):
        sh.league.fit(season(), schedule="compete")


@pytest.mark.parametrize("with_knockout", [False, True])
def test_a_tournament_has_no_table_and_no_games_left(with_knockout):
    games = together(*(season(teams=4, cycles=1).replace("T", group, regex=True) for group in "ABCDEFGH"))
    if with_knockout:
        games = together(games, knockout(games, [f"{group}0{n}" for n in "01" for group in "ABCDEFGH"])[::2])
    fit = sh.league.fit(games)
    assert fit.predict().empty
    with pytest.raises(sh.ShrinkageError, match="no single table"):
        fit.standings()


def test_teams_that_come_and_go_have_calendar_years():
    rng = np.random.default_rng(0)
    weights = rng.gamma(1, size=80)
    pairs = [rng.choice(80, 2, replace=False, p=weights / weights.sum()) for _ in range(900)]
    games = sh.league.read(
        games_of([(f"N{a}", f"N{b}", *rng.poisson(1.3, 2)) for a, b in pairs], "2020-01-05")
    )
    assert games.season.eq(games.date.dt.year).all()
    assert "no single table" in sh.league.fit(games).unknown_schedule


def test_a_cancelled_game_does_not_return_and_a_postponed_one_is_listed_once():
    games = hidden(season(), [5]).assign(Notes="")
    games.loc[5, "Notes"] = "Match Cancelled"
    called_off = hidden(games.loc[[50]], [50]).assign(date=games.date[20], Notes="Match Postponed")
    found = sh.league.read(together(games, called_off))
    assert (len(found), found.home_goals.isna().sum()) == (55, 0)
    assert sh.league.fit(found).n_left == sh.league.fit(sh.league.read(found, {"T00": "T00"})).n_left == 0


def test_a_misspelt_result_does_not_become_a_team():
    games = sh.example().query("season == 2016").reset_index(drop=True)[:200]
    games.loc[games.index[games.home == "Chelsea"][3], "home"] = "Chelsae"
    with pytest.raises(sh.ShrinkageError, match="--alias Chelsae=Chelsea"):
        sh.league.read(games)
    assert sh.league.fit(sh.league.read(games, {"Chelsae": "Chelsae"})).n_left == 0


def test_the_nfl_playoffs_are_found_without_their_column(shared):
    table = pd.read_csv(shared / "data/sports/nfl.csv").query("season > 1982")
    assert sh.league.read(table.drop(columns="playoff")).playoff.tolist() == table.playoff.eq(1).tolist()


@pytest.mark.parametrize(
    ("name", "year", "leader", "expected"),
    [
        ("sports/nfl", 2019, "BAL", {"played": 16, "wins": 14, "losses": 2}),
        ("sports/nhl_2024", 2024, "Jets", {"wins": 56, "losses": 22, "overtime_losses": 4, "points": 116}),
        ("faults/fd_sweden_all", 2024, "Malmo FF", {"played": 30, "points": 65}),
        ("faults/fd_usa_all", 2024, "Inter Miami", {"played": 34, "points": 74}),
        ("faults/fd_brazil_all", 2024, "Botafogo RJ", {"played": 38, "points": 79}),
        ("faults/fd_serie_b_0304", 2003, "Palermo", {"played": 46, "points": 83}),
    ],
)
def test_published_final_tables(shared, name, year, leader, expected):
    fit = sh.league.fit(sh.league.read(shared / f"data/{name}.csv").query("season == @year"))
    table = fit.standings()
    assert (fit.n_left, table.played.nunique()) == (0, 1)
    assert table.loc[leader, list(expected)].to_dict() == expected
    assert table.points[leader] == table.points.max()


@pytest.mark.parametrize("seed", range(40))
def test_any_jumble_of_games_gives_sound_tables(seed):
    rng = np.random.default_rng(seed)
    size, teams = rng.integers(1, 150), rng.integers(2, 14)
    games = games_of(
        [(*rng.choice(teams, 2, replace=False), *rng.poisson(2, 2)) for _ in range(size)], "2020-01-05", 4
    )
    cells = {
        "Div": ["E0", "E0", "E0", "E0 Plus", "Cup", "Play-offs", None],
        "playoff": [0, 0, 0, 0, "w", None],
        "neutral": ["0", "TRUE", "n", None],
        "OT": ["", "2OT", "REG", "1"],
        "Notes": [None, "Match Cancelled", "Match Postponed", "aet"],
        **{name: ["1.9", "x", "-0.25", "inf", None] for name in ("AHh", "AvgAHH", "AvgAHA")},
    }
    games = games.assign(
        **{name: rng.choice(values, size) for name, values in cells.items() if rng.random() < 0.6}
    )
    games = sh.league.read(hidden(games, rng.random(size) < 0.1))
    assert schema.is_finished(games)
    current = CurrentSeason(games, games.home_goals.notna().to_numpy(), SCHEDULES[seed % 3])
    assert min(side.min(initial=0) for side in current.state().left) == 0
    members = [team for race in current.races for team in race.teams]
    assert len(members) == len(set(members))
    for race in current.races:
        assert race.teams[race.left[0]].tolist() == current.fixtures.home[race.games_left].tolist()
