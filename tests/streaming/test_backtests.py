"""Several leagues' backtests, side by side."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import shrinkage as sh

OPTIONS = {"model": "home-away", "protocol": "first-7"}


def test_any_executor_gives_each_league_its_own_backtest(client):
    leagues = dict(list(sh.example().groupby("season")))
    with ThreadPoolExecutor(2) as pool:
        runs = [
            sh.league.backtests(leagues, executor=on, **OPTIONS) for on in (None, pool, client.get_executor())
        ]
    for name, games in leagues.items():
        alone = sh.league.backtest(games, **OPTIONS)
        assert all(
            tests[name].games.equals(alone.games) and tests[name].scores.equals(alone.scores)
            for tests in runs
        )


def test_leagues_must_be_named():
    with pytest.raises(sh.ShrinkageError, match="each league's name"):
        sh.league.backtests([sh.example()])
