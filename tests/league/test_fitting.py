import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from league.leagues import hidden, season, together

import shrinkage as sh
from shrinkage.league.models.choice import MODELS
from shrinkage.league.models.priors import season_prior

CHANCES = ["p_home", "p_draw", "p_away"]
TWO = together(season(2019), season(2020))


def test_effects_solve_the_mixed_model_equations():
    games = season(teams=10).iloc[:57]
    fit = sh.league.fit(games, "home-away")
    variances, y = fit.forecaster.variances, (games.home_goals - games.away_goals).to_numpy()
    home, away = (pd.get_dummies(games[side]).to_numpy(float) for side in ("home", "away"))
    inverse = np.linalg.inv(
        variances["home"] * home @ home.T
        + variances["away"] * away @ away.T
        + variances["residual"] * np.eye(57)
    )
    mean = inverse.sum(0) @ y / inverse.sum()
    h, a = (
        v * z.T @ inverse @ (y - mean) for v, z in [(variances["home"], home), (variances["away"], -away)]
    )
    assert fit.ratings().table.estimate.to_numpy() == pytest.approx(h + a)
    assert fit.predict(games).goal_difference.to_numpy() == pytest.approx(mean + home @ h - away @ a)


def test_prior_follows_the_one_way_analysis_of_variance():
    margin, home = np.array([5.0, 3, 4, 0, 1, -1, -3, -2, -4]), np.repeat([0, 1, 2], 3)
    prior = season_prior(2000, margin, {"home": home}).variances
    between, within = 37, 1
    df = (between - within) ** 2 / (between**2 / 2 + within**2 / 6)
    assert (prior["home"].shape, prior["home"].scale) == pytest.approx((df / 2, df * 12 / 2))
    assert (prior["residual"].shape, prior["residual"].scale) == pytest.approx((3, 3))


def test_a_season_of_equal_teams_does_not_silence_the_next():
    level = season(2019, 12)
    level["home_goals"], level["away_goals"] = level.groupby("home").cumcount() % 3, 1
    ratings = sh.league.fit(together(level, season(2020, 12, spread=0.5)), "home-only-map").ratings()
    assert ratings.estimate["T00"] - ratings.estimate["T11"] > 1


@settings(max_examples=20)
@given(st.integers(2, 9), st.floats(0, 1), st.sampled_from(list(MODELS)), st.integers(0, 99))
def test_any_league_at_any_stage_gives_coherent_odds(teams, share, model, seed):
    now = season(2020, teams, seed=seed)
    games = together(season(2019, 6), hidden(now, now.index >= share * len(now)))
    fit = sh.league.fit(games, model)
    chances = fit.predict(now)[CHANCES]
    assert (chances > 0).all(axis=None)
    assert chances.sum(axis=1).to_numpy() == pytest.approx(1)
    table = fit.standings(top=2, relegated=1, simulations=200)
    assert table[["p_title", "p_top", "p_relegation"]].sum().tolist() == pytest.approx([1, 2, 1])
    assert table.expected_goal_difference.sum() == pytest.approx(0, abs=1e-9)
    assert (fit.ratings().table.se > 0).all()


@pytest.mark.parametrize("played", [0, 1, 2, 4, 12, 30])
def test_a_run_of_identical_scores_is_not_refused(played):
    games = season().assign(home_goals=0.0, away_goals=0.0)
    fit = sh.league.fit(hidden(games, games.index >= played), "home-away")
    assert fit.predict().p_draw.between(0.15, 0.6).all()
    assert "typical football leagues" in fit.notes[-1]


def test_as_of_uses_only_earlier_days():
    day = TWO.date.iloc[-20]
    changed = TWO.assign(home_goals=TWO.home_goals.where(TWO.date < day, 9))
    one, other = (sh.league.fit(games, as_of=day) for games in (TWO, changed))
    assert len(one.predict()) == 20
    pd.testing.assert_frame_equal(one.standings(), other.standings())


def test_as_of_picks_the_season():
    assert sh.league.fit(TWO, as_of="2019-09-20").season == 2019
    opening = sh.league.fit(TWO, "home-away-map", as_of="2020-08-08")
    assert (opening.season, opening.n_played, opening.name) == (2020, 0, "home-away-map")
    assert opening.standings().p_title.to_numpy() == pytest.approx(1 / 8, abs=0.015)


def test_postponed_and_missing_games_remain():
    games = season()
    fit = sh.league.fit(hidden(games, [3]).iloc[:40])
    left = games.iloc[[3, *range(40, 56)]]
    assert sorted(fit.predict()[["home", "away"]].values.tolist()) == sorted(
        left[["home", "away"]].values.tolist()
    )


def test_a_finished_season_shows_its_final_table():
    fit = sh.league.fit(sh.example())
    table = fit.standings()
    assert table.loc["Chelsea", ["rank", "points", "goal_difference", "p_title"]].tolist() == [1, 93, 52, 1]
    assert set(table.index[table.p_relegation == 1]) == {"Hull City", "Middlesbrough", "Sunderland"}
    assert fit.predict().empty
    assert repr(fit).startswith("Final table")


@pytest.mark.parametrize(
    "games",
    [
        season(cycles=4).iloc[:64],
        together(season(2019, cycles=4), season().iloc[:20]),
        together(season(2019, cycles=4), season()),
        together(season(2019, cycles=1), season().iloc[:20]),
        together(season(2019), season().iloc[:2]),
    ],
    ids=["repeats", "repeated before", "half of four cycles", "single before", "teams unseen"],
)
def test_an_unknown_schedule_asks_for_fixtures(games):
    fit = sh.league.fit(games)
    for view in (fit.standings, fit.predict):
        with pytest.raises(sh.ShrinkageError, match="Add a file with all the fixtures"):
            view()
    assert fit.ratings().table.se.gt(0).all()


def test_separate_groups_have_ratings_but_no_table():
    fit = sh.league.fit(together(season(teams=4), season(teams=4).replace("T", "U", regex=True)))
    with pytest.raises(sh.ShrinkageError, match="separate groups"):
        fit.standings()
    assert fit.n_left == 0
    assert fit.ratings().table.se.gt(0).all()


def test_other_formats_work_from_their_fixtures():
    games = together(season(2019, cycles=4), season(cycles=4))
    assert len(sh.league.fit(hidden(games, games.index[-30:])).predict()) == 30
    assert sh.league.fit(games).standings().played.eq(28).all()


def test_simulation_agrees_with_the_forecast_and_shares_each_draw():
    # Draws average over the variances, so they centre on the forecast only if a full season pins those down.
    fit = sh.league.fit(sh.example(), "home-away-map", as_of="2016-11-01")
    home, away = np.array([0, 0, 2]), np.array([7, 7, 3])
    drawn = np.concatenate(
        list(fit.forecaster.simulate(home, away, np.zeros(3), 40_000, np.random.default_rng(0)))
    )
    assert (drawn > 0).mean(0) == pytest.approx(fit.forecaster.forecast(home, away).p_home, abs=0.03)
    assert np.corrcoef(drawn.T)[0, 1] > 0.05
    assert not fit.standings(rng=1).equals(fit.standings(rng=2))


def test_a_new_team_gets_the_prior():
    fit = sh.league.fit(TWO, "home-away-map", new_teams=["New", "newer"])
    found = fit.predict({"home": ["New", "t00 ", "T00"], "away": ["Newer", "T01", "T01"]})
    assert found.goal_difference[0] == pytest.approx(fit.forecaster.home_advantage)
    assert found.goal_difference[1] == found.goal_difference[2]
    assert "'New', 'Newer'" in found.attrs["notes"][0]
    assert fit.ratings().predict({"team": ["New", "T00"]}).tolist() == [0, fit.ratings().estimate["T00"]]


def test_results_can_be_pickled():
    fit = sh.league.fit(TWO, as_of="2020-10-01")
    for result in (fit, fit.ratings(), sh.league.backtest(TWO, protocol="weekly")):
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "home-only-map"}, "or use the model 'home-only'"),
        ({"model": "homeaway"}, "Did you mean 'home-away'"),
        ({"as_of": "03/04/2020"}, "written as 2017-01-31"),
        ({"as_of": "2020-13-01"}, "a real day"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        sh.league.fit(season(), **options)


def test_aliases_survive_filtering_joining_and_saving(tmp_path):
    games = sh.league.read(sh.example(), {"The Blues": "Chelsea"})
    joined = pd.concat([games[games["season"] == year] for year in (2016, 2015)])
    joined.to_parquet(tmp_path / "games.parquet")
    for frame in (joined, pd.read_parquet(tmp_path / "games.parquet")):
        found = sh.league.fit(frame).predict({"home": ["The Blues", "Chelsea"], "away": ["Everton"] * 2})
        assert found["p_home"].nunique() == 1
        assert found.attrs["notes"] == []
