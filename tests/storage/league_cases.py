"""A small fit of each model and sport. Run this file to add any that samples/ lacks."""

import numpy as np
from league.leagues import season, together
from storage.sampling import add_sample

import shrinkage as sh

MIDWAY = "2020-09-23"


def football():
    games = together(season(2019, 6), season(2020, 6))
    return games.assign(odds_home=2.2, odds_draw=3.4, odds_away=3.3, neutral=games.index % 11 == 0)


def settled(games, scale=1, base=0):
    level, hosts = games.home_goals == games.away_goals, games.index % 2 == 0
    home, away = games.home_goals + (level & hosts), games.away_goals + (level & ~hosts)
    return games.assign(home_goals=base + scale * home, away_goals=base + scale * away), level


def hockey():
    games, level = settled(together(season(2019, 6), season(2020, 6)))
    return games.assign(overtime=level)


def divisions():
    lower = season(teams=4, seed=1).replace("T", "U", regex=True)
    return together(season(teams=6).assign(division="Upper"), lower.assign(division="Lower"))


def internationals():
    """Teams that come and go, some of whom have no game this year."""
    rng, years = np.random.default_rng(0), [season(year, 12)[:40] for year in (2019, 2020)]
    for games, teams in zip(years, (30, 24), strict=True):
        home = rng.integers(teams, size=len(games))
        games["home"] = [f"N{team:02}" for team in home]
        games["away"] = [f"N{team:02}" for team in (home + rng.integers(1, teams, len(games))) % teams]
    return together(*years)


CASES = {
    "football": lambda: sh.league.fit(football(), as_of=MIDWAY, new_teams=["Fresh"]),
    "hockey": lambda: sh.league.fit(hockey(), as_of=MIDWAY),
    "basketball": lambda: sh.league.fit(
        settled(season(teams=6), 7, 90)[0], as_of=MIDWAY, schedule="complete"
    ),
    "divisions": lambda: sh.league.fit(divisions(), as_of="2020-09-01"),
    "internationals": lambda: sh.league.fit(internationals(), as_of="2020-09-10"),
    "home-away": lambda: sh.league.fit(football(), "home-away", MIDWAY),
    "home-away-map": lambda: sh.league.fit(football(), "home-away-map", MIDWAY),
    "home-only": lambda: sh.league.fit(football(), "home-only", "2020-08-24"),
    "home-only-map": lambda: sh.league.fit(football(), "home-only-map", "2020-08-01"),
}


def questions(fit):
    """Nothing simulated, since NumPy does not promise a seed's draws from release to release."""
    game = {"home": fit.teams[:2].tolist(), "away": fit.teams[-2:].tolist(), "neutral": [False, True]}
    asked = [{"ask": "predict", "with": {"fixtures": game}}, {"ask": "ratings.table"}]
    if fit.name == "dynamic":
        asked.append({"ask": "markets", "with": {"fixtures": game}, "columns": ["selection", "probability"]})
    if not fit.unknown_schedule:
        asked.append({"ask": "predict", "columns": ["home", "away", "p_home"]})
        if not fit.sport.overtime:
            columns = ["played", "points", "goal_difference", "expected_points"]
            asked.append({"ask": "standings", "with": {"simulations": 10}, "columns": columns})
    return asked


if __name__ == "__main__":
    for name, make in CASES.items():
        add_sample(f"league-{name}", fit := make(), questions(fit))
    add_sample("league-with-rows", fit := CASES["football"](), [{"ask": "history"}], rows=True)
