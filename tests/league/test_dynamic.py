import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from league.leagues import hidden, season, together
from scipy.stats import poisson, skellam

import shrinkage as sh
from shrinkage.league.markets import PRICES
from shrinkage.league.models.dynamic import constants, counts, readings
from shrinkage.league.models.dynamic.counts import GoalCounts, Prospects
from shrinkage.league.models.dynamic.kalman import BIAS, GOALS, LEVEL, ODDS, SHOTS, WAITING
from shrinkage.league.models.dynamic.roster import Departure, Entrants, arrivals
from shrinkage.league.models.dynamic.state import SIGNALS, Games, State, StateSpace
from shrinkage.league.reading.schema import CORE

FORECAST = ["goal_difference", "p_home", "p_draw", "p_away"]


def with_signals(games, spread=0.3, seed=0):
    """Shots, xG and odds that follow the simulated strengths. The later seasons' xG is left out."""
    rng, games = np.random.default_rng(seed), games.copy()
    home, away = (games[side].str[1:].astype(int) for side in ("home", "away"))
    edge = (away - home) * 2 * spread / home.max()
    rates = {"home": 1.5 * np.exp(edge), "away": 1.1 * np.exp(-edge)}
    for side, rate in rates.items():
        games[f"{side}_shots_on_target"] = games[f"{side}_goals"] + rng.poisson(3 * rate**0.5)
        games[f"{side}_shots"] = games[f"{side}_shots_on_target"] + rng.poisson(7 * rate**0.5)
        games[f"{side}_xg"] = np.where(games.index % 2, rng.gamma(3 * rate, 1 / 3), np.nan)
    margin = skellam(*rates.values())
    chances = {"home": margin.sf(0), "draw": margin.pmf(0), "away": margin.cdf(-1)}
    return games.assign(**{f"odds_{name}": 1 / (1.03 * p) for name, p in chances.items()})


THREE = with_signals(together(*(season(year, 10) for year in (2018, 2019, 2020))))


@pytest.mark.parametrize(
    ("day", "change"),
    [
        *(("2019-10-08", change) for change in ["goals", "shots", "xg", "odds", "removed"]),
        *((day, change) for day in ["2018-08-14", "2020-08-04"] for change in ["goals", "removed"]),
    ],
)
def test_no_forecast_depends_on_its_own_week_or_later(day, change):
    tuesday, games = pd.Timestamp(day), THREE.copy()
    later, columns = games.date >= tuesday, [name for name in games if change in name]
    games.loc[later, columns] = games.loc[later, columns[::-1]].to_numpy() + (change != "odds")
    earlier = THREE.date < tuesday + pd.Timedelta(weeks=1)
    one, other = (sh.league.backtest(g).games for g in (THREE, games if columns else games[earlier]))
    said = one.columns.drop([*CORE, *PRICES], errors="ignore")  # The rest repeats the games.
    assert {*FORECAST, "pick", "expected_home", "p_over", "p_both_score"} <= set(said)
    before, after = one[earlier][said], other[: earlier.sum()][said]
    pd.testing.assert_frame_equal(before[FORECAST], after[FORECAST], check_exact=True)
    # All weeks' scores are padded to the widest, which changes the order of a sum and so its last bit.
    pd.testing.assert_frame_equal(before, after, rtol=1e-14, atol=0)
    assert not columns or (one.p_home != other.p_home)[~earlier].all()


def test_a_fixtures_own_odds_are_not_used():
    games = hidden(THREE, THREE.index[-20:])
    unpriced = games.copy()
    unpriced.iloc[-20:, 6:] = np.nan
    pd.testing.assert_frame_equal(*(sh.league.fit(own).predict()[FORECAST] for own in (games, unpriced)))


def test_first_seven_restarts_each_season_from_the_whole_of_the_last():
    both, last = (sh.league.backtest(THREE, seasons=s, protocol="first-7").games for s in (None, 2020))
    assert both[both.season == 2020][FORECAST].to_numpy() == pytest.approx(last[FORECAST].to_numpy())


def test_signals_choose_what_is_read():
    restricted, bare = sh.league.fit(THREE, signals=["goals"]), sh.league.fit(THREE.iloc[:, :6])
    pd.testing.assert_frame_equal(restricted.ratings().table, bare.ratings().table)
    assert sh.league.fit(THREE).forecaster.signals == ["goals", "shots", "xg", "odds"]
    assert sh.league.backtest(THREE, signals="Odds").signals == ["goals", "odds"]


@pytest.mark.parametrize("signal", ["shots", "xg", "odds"])
def test_each_signal_brings_the_ratings_nearer_the_truth(signal):
    truth, errors = np.linspace(0.3, -0.3, 10) * 2 * 2.6, {"goals": 0, signal: 0}
    for seed in range(12):
        games = with_signals(season(teams=10, seed=seed), seed=seed)
        for name in errors:
            errors[name] += np.sum((sh.league.fit(games, signals=[name]).ratings().estimate - truth) ** 2)
    assert errors[signal] < 0.9 * errors["goals"]


def loadings(space, reading, home, away):
    loads = np.zeros(space.size)
    loads[LEVEL], loads[BIAS + reading] = space.slopes[reading], 1
    for first, owner, share in zip(space.firsts, space.owners, space.shares, strict=True):
        loads[first + home] = 1 if owner == reading != GOALS else 0
        loads[first + home] += space.slopes[reading] * share
        loads[first + away] = -loads[first + home]
    return loads


def test_many_updates_match_the_textbook_filter():
    games = season(teams=12)
    roster, rng = Entrants.of(games, 2020), np.random.default_rng(0)
    space = StateSpace(constants.BALANCE._replace(early=0.0, priced_drift=1.0), SIGNALS, roster)
    given = readings.Readings(*np.zeros((2, len(games), 4)))
    given.values[:, ODDS], given.sizes[:, ODDS] = rng.normal(0.3, 0.2, len(games)), 1
    state, times = State.first(space), np.arange(len(games) + 1) / 200
    mean, cov, kept = state.mean, state.cov, np.exp(-space.fades / 200)
    for sides, value in zip(roster.sides, given.values[:, ODDS], strict=True):
        mean, cov = kept * mean, np.outer(kept, kept) * cov + np.diag(space.drift**2 / 200)
        loads, noise = loadings(space, ODDS, *sides), 1 / space.weights[ODDS]
        error, variance = value - loads @ mean, loads @ cov @ loads
        gain = cov @ loads / (variance + noise * (4 + error**2 / (variance + noise)) / 5)
        mean, cov = mean + gain * error, cov - np.outer(gain, loads @ cov)
    after, _ = state.after(Games(roster.sides, np.ones(len(games))), times, given)
    assert len(games) > 2 * WAITING
    assert after.mean == pytest.approx(mean)
    assert after.cov == pytest.approx(cov)


@pytest.mark.parametrize("reading", [GOALS, SHOTS, ODDS])
def test_an_update_matches_the_posterior_by_quadrature(reading):
    space = StateSpace(constants.BALANCE, SIGNALS, Entrants.of(season(teams=2), 2020))
    state, given = State.first(space), readings.Readings(np.zeros((1, 4)), np.zeros((1, 4)))
    value, size = given.values[0, reading], given.sizes[0, reading] = (0.6, 1) if reading == ODDS else (4, 5)
    loads = loadings(space, reading, 0, 1)
    x, weight = np.linspace(-5, 5, 20_001), space.weights[reading]
    counted = weight * (value * x - size * np.logaddexp(0, x))
    log_likelihood = -weight * (x - value) ** 2 / 2 if reading == ODDS else counted
    density = np.exp(log_likelihood - (x - loads @ state.mean) ** 2 / (2 * loads @ state.cov @ loads))
    mean = np.average(x, weights=density)
    after, _ = state.after(Games(np.array([[0, 1]]), np.ones(1)), np.zeros(2), given)
    assert loads @ after.mean == pytest.approx(mean, abs=0.02)
    # Student's t trusts an unsurprising price up to a quarter more than a normal would.
    variance = np.average((x - mean) ** 2, weights=density)
    assert loads @ after.cov @ loads == pytest.approx(variance, rel=0.2 if reading == ODDS else 0.02)
    assert after.cov == pytest.approx(after.cov.T, abs=1e-15)


def known_rates(home, away, games=1):
    balance, pace = np.log(home / away), np.log(2 * np.sqrt(home * away))
    return Prospects(*np.tile([[balance], [0], [pace], [0], [1]], games))


def test_known_rates_give_skellams_probabilities():
    plain, game, margin = GoalCounts.first(is_unscaled=False), known_rates(2.1, 0.7), skellam(2.1, 0.7)
    expected = [1.4, margin.sf(0), margin.pmf(0), margin.cdf(-1)]
    assert np.ravel(plain.scores(game).forecast) == pytest.approx(expected)
    assert plain.scorelines(game)[0, 3, 1] == pytest.approx(poisson.pmf([3, 1], [2.1, 0.7]).prod())


def test_tilts_learn_how_often_each_kind_of_score_comes():
    rng = np.random.default_rng(0)
    goals = rng.poisson([1.2, 0.8], (20_000, 2)) + rng.poisson(0.3, (20_000, 1))  # Goals that both share
    games, model = known_rates(1.5, 1.1, len(goals)), GoalCounts.first(is_unscaled=False)
    for _ in range(3):
        model = model.learnt(games, goals, kept=0)
    found = model.scores(known_rates(1.5, 1.1))
    assert found.forecast.p_draw[0] == pytest.approx(np.mean(np.diff(goals) == 0), abs=0.003)
    assert found.p_both_score[0] == pytest.approx(goals.all(1).mean(), abs=0.003)
    assert found.p_total[0, :3].sum() == pytest.approx(np.mean(goals.sum(1) < 3), abs=0.01)


def test_odds_give_back_the_rates_behind_them():
    home, away = np.array([1.5, 2.6, 0.7]), np.array([1.1, 0.6, 1.4])
    chances = np.array([skellam.sf(0, home, away), skellam.pmf(0, home, away), skellam.cdf(-1, home, away)])
    chances[1] *= constants.DRAW_FACTOR
    odds = (chances / chances.sum(0)) ** -0.94
    assert counts.rates(*readings.implied(readings.fair(odds))) == pytest.approx(
        np.array([home, away]), abs=0.01
    )


def test_scorelines_add_up_to_the_forecast():
    fit = sh.league.fit(THREE)
    grid = fit.scorelines("T01", "T06").to_numpy()
    margin = np.subtract.outer(*map(np.arange, grid.shape))
    summed = [np.sum(grid * part) for part in (margin, margin > 0, margin == 0, margin < 0)]
    assert summed == pytest.approx(fit.predict({"home": ["T01"], "away": ["T06"]})[FORECAST].iloc[0].tolist())
    assert grid.min() >= 0


def test_a_new_team_is_rated_low_and_uncertain():
    games = together(season(2019, 10), season(2020, 10).replace("T09", "New"))
    fit = sh.league.fit(games, as_of="2020-08-01", new_teams=["Never seen"])
    table = fit.ratings().table
    assert table.estimate["New"] < -0.5 < 0.5 < table.estimate["T00"]
    unseen = fit.predict({"home": ["Never seen", "New"], "away": ["T00", "T00"]})
    assert unseen.p_home[0] == pytest.approx(unseen.p_home[1])
    assert fit.ratings().predict({"team": ["Never seen"]})[0] == pytest.approx(table.estimate["New"])


def test_the_newcomers_prior_is_learnt():
    def opening(replaced):
        years = [season(year, 10).replace(replaced, f"New {year}") for year in range(2008, 2020)]
        games = together(*years, season(2020, 10).replace(replaced, "Last"))
        return sh.league.fit(games, as_of="2020-08-01").ratings().estimate["Last"]

    assert opening("T09") < -1 < 0.5 < opening("T00")


def test_newcomers_come_from_where_the_leavers_went():
    gone = {"Up": Departure(2019, True, 0.5), "Down": Departure(2019, False, -0.5)}
    old = Entrants.of(season(2019, 3).replace({"T00": "Up", "T01": "Stays", "T02": "Down"}), 2019)
    new = Entrants.of(season(2020, 3).replace({"T00": "A", "T01": "Stays", "T02": "B"}), 2020)
    assert arrivals(old, new, np.zeros(3), gone).above.tolist() == [0.5, 0.5, 0, 0]
    gone["A"] = Departure(2018, True, 0.4)
    assert arrivals(old, new, np.zeros(3), gone).above.tolist() == [1, 0, 0, 0]


def test_a_wide_league_is_learnt_within_half_a_season():
    games = season(teams=16, spread=0.9)[:120]
    truth = np.linspace(1, -1, 16)
    fit = sh.league.fit(games)
    slope = fit.ratings().estimate @ truth / (truth @ truth) / fit.forecaster.goals_per_game
    assert slope == pytest.approx(1.8, rel=0.2)


def test_a_changed_team_and_home_advantage_are_followed():
    before = [season(year, 16) for year in range(2010, 2016)]
    after = [season(year, 16).replace({"T00": "T15", "T15": "T00"}) for year in range(2016, 2020)]
    after = [
        g.set_axis(["season", "date", "away", "home", "away_goals", "home_goals"], axis=1) for g in after
    ]
    old, new = (sh.league.fit(together(*games)) for games in (before, before + after))
    assert old.ratings().estimate["T00"] > 1 > -1 > new.ratings().estimate["T00"]
    assert old.forecaster.home_advantage > 0.3 > 0 > new.forecaster.home_advantage


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([0, 0, 1, 2, 9, 149]), min_size=24, max_size=24), st.integers(1, 30))
def test_freak_scores_and_gaps_leave_proper_probabilities(goals, gap):
    games = with_signals(together(season(1990, 4), season(1990 + gap, 4)))
    games["home_goals"], games["away_goals"] = np.array(goals, float), np.array(goals[::-1], float)
    games.iloc[::3, 6:] = np.nan
    chances = sh.league.backtest(games, "dynamic").games[FORECAST[1:]]
    assert (chances >= 0).all(axis=None)
    assert chances.sum(axis=1).to_numpy() == pytest.approx(1)


@pytest.mark.parametrize("model", ["dynamic", "home-away"])
def test_history_is_what_each_weeks_fit_said(model):
    history = sh.league.fit(THREE, model, as_of="2020-09-20").history()
    assert history.groupby("date").size().tolist() == [10] * 8
    for day, rows in list(history.groupby("date"))[::3]:
        said = sh.league.fit(THREE, model, as_of=day + pd.Timedelta(days=1)).ratings().table
        assert rows.iloc[:, 2:].to_numpy() == pytest.approx(said[["estimate", "lower", "upper"]].to_numpy())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signals": ["corners"]}, "no signal 'corners'"),
        ({"signals": ["xg"]}, "The games have no xg"),
        ({"signals": ["odds"], "model": "home-away"}, "uses goals alone"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        sh.league.fit(THREE.drop(columns=["home_xg", "away_xg"]), **options)


def test_it_beats_the_papers_model_under_the_papers_protocol(shared):
    games = sh.league.read(shared / "data/football/premier-league.csv")
    test = sh.league.backtest(games, seasons=range(2001, 2018), protocol="first-7", signals=["goals"])
    assert test.scores.rps["overall"] <= 0.1950
    assert test.scores.rank_error["overall"] <= 2.10


def test_each_signal_beats_dixon_coles_by_more(shared):
    games = sh.league.read(shared / "data/football/serie-a.csv")
    tests = [
        sh.league.backtest(games, seasons=range(2018, 2025), signals=s) for s in ("goals", "shots", None)
    ]
    penaltyblog = 0.1957
    assert (np.diff([penaltyblog, *(test.scores.rps["overall"] for test in tests)]) < -0.001).all()
    usual = tests[-1].calibration().query("games > 200")
    se = np.sqrt(usual.forecast * (1 - usual.forecast) / usual.games)
    assert ((usual.forecast - usual.observed) / se).abs().max() < 3
