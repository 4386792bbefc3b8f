import numpy as np
import pandas as pd
import pytest
from league.leagues import hidden, season, together

import shrinkage as sh
from shrinkage.league.models.dynamic.constants import BALANCE
from shrinkage.league.models.dynamic.simulation import root

TIE_BREAKS = ["goal-difference", "head-to-head"]
HALF = sh.league.fit(together(season(2019, 10), season(2020, 10)), as_of="2020-10-05")
# A and B both have nine points. A has the better goal difference, and B won both of their meetings.
SCORES = {"AB": (0, 1), "BA": (1, 0), "AC": (9, 0), "CA": (0, 1), "AD": (1, 0), "DA": (1, 0)}
SCORES |= {"BC": (1, 0), "CB": (1, 0), "BD": (0, 1), "DB": (1, 0), "CD": (1, 0), "DC": (0, 0)}
LEVEL = pd.DataFrame(
    [(pd.Timestamp(2020, 8, 1 + day), *game, *score) for day, (game, score) in enumerate(SCORES.items())],
    columns=["date", "home", "away", "home_goals", "away_goals"],
)


def test_positions_agree_with_the_standings():
    places, table = HALF.positions(), HALF.standings(top=3, relegated=2)
    assert places.index.equals(table.index)
    assert np.append(places.sum(), places.sum(axis=1)) == pytest.approx(1)
    for columns, name in [([1], "p_title"), ([1, 2, 3], "p_top"), ([9, 10], "p_relegation")]:
        assert places[columns].sum(axis=1).to_numpy() == pytest.approx(table[name].to_numpy())


def test_simulated_games_follow_the_forecast_and_drift_apart():
    home, away, rng = np.array([0, 0, 3, 0, 0]), np.array([7, 7, 2, 7, 7]), np.random.default_rng(0)
    drawn = np.concatenate(
        list(HALF.forecaster.simulate(home, away, np.array([0, 0, 0, 1, 1.0]), 200_000, rng))
    )
    forecast = HALF.forecaster.forecast(home, away)
    assert (drawn > 0).mean(0)[:3] == pytest.approx(forecast.p_home[:3], abs=0.004)
    assert (drawn == 0).mean(0)[:3] == pytest.approx(forecast.p_draw[:3], abs=0.004)
    # Two teams' drift over a year is shared by both late games, and a unit of it is half a game's goals.
    cov, drift = np.cov(drawn.T), BALANCE.form.drift * HALF.forecaster.goals_per_game / 2
    assert cov[0, 1] > 0.1
    assert cov[3, 4] - cov[0, 1] == pytest.approx(2 * drift**2, rel=0.3)


@pytest.mark.parametrize("unplayed", [[], [11]], ids=["finished", "simulated"])
def test_head_to_head_comes_before_goal_difference(unplayed):
    fit = sh.league.fit(hidden(LEVEL, unplayed))
    usual, direct = (fit.positions(tie_break=rule, deductions={"D": 5, "C": 5}) for rule in TIE_BREAKS)
    assert (usual.loc["A", 1], usual.loc["B", 2], direct.loc["B", 1], direct.loc["A", 2]) == (1, 1, 1, 1)


def test_a_last_game_gives_exact_odds():
    fit = sh.league.fit(hidden(LEVEL, [11]))
    game, table = fit.predict().iloc[0], fit.standings(points_per_win=2, deductions={"c": 1}, level=0.99)
    assert table.points.to_dict() == {"A": 6, "B": 6, "C": 3, "D": 6}
    assert table.expected_points["D"] == pytest.approx(6 + 2 * game.p_home + game.p_draw)
    assert table.loc["D", ["points_lower", "points_upper"]].tolist() == [6, 8]
    assert table.p_title["D"] == pytest.approx(game.p_home + game.p_draw, abs=0.015)


def test_ranges_cover_simulated_seasons():
    hits = []
    for seed in range(25):
        games = season(teams=16, seed=seed)
        final, table = (
            sh.league.fit(games, as_of=day).standings(simulations=1000) for day in (None, "2020-11-20")
        )
        hits += list(final.points[table.index].between(table.points_lower, table.points_upper))
    # Whole points widen a range, and these teams do not drift.
    assert 0.78 < np.mean(hits) < 0.92


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"points_per_win": 0}, "points_per_win must be"),
        ({"deductions": {"T00": -3}}, "deducted from 'T00' must be"),
        ({"deductions": {"Nobody": 3}}, "no team 'Nobody'"),
        ({"deductions": 3}, "must map teams"),
        ({"tie_break": "head to head"}, "Did you mean 'head-to-head'"),
        ({"level": 80}, "level"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        HALF.standings(**options)


def test_rounding_does_not_change_a_seeds_draws():
    cov, noise = np.eye(8) + 0.3, np.random.default_rng(0).normal(0, 1e-15, (8, 8))
    assert root(cov) @ root(cov).T == pytest.approx(cov)
    assert root(cov + noise + noise.T) == pytest.approx(root(cov))
