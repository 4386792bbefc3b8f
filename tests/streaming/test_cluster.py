"""Work on a Dask cluster, or on any other executor, gives what it gives here."""

from concurrent.futures import ThreadPoolExecutor

import dask
import dask.dataframe as dd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from pandas.testing import assert_frame_equal
from streamed_fits import assert_same_fit, close

import shrinkage as sh
from shrinkage import ShrinkageError

OPTIONS = {"model": "home-away", "protocol": "first-7"}


@pytest.fixture(scope="module")
def client():
    """A real cluster. It is slow to start and busy while it idles, so all its tests are here."""
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_on_a_cluster(client, rows):
    formula, lazy = "y ~ bs(x, df = 4) + f + (1 | g)", dd.from_pandas(rows, 6)
    with dask.config.set(scheduler=client):
        with get_task_stream(client) as stream:
            fit = sh.lmer(formula, lazy)
        close(sh.means(lazy, "y", "g").table, sh.means(rows, "y", "g").table)
        close(sh.rates(lazy, "k", "n", "g").table, sh.rates(rows, "k", "n", "g").table)
        with pytest.raises(ShrinkageError, match=r"In partition \d: .* undefined in row"):
            sh.lmer("y ~ log(t) + (1 | g)", lazy)
    assert len({task["worker"] for task in stream.data}) == 2
    assert_same_fit(fit, sh.lmer(formula, rows), rows)


def test_a_seeded_bootstrap_is_the_same_on_any_executor(client, rows):
    fit = sh.lmer("y ~ x + (1 | g)", rows)
    alone = fit.confint("bootstrap", replicates=1100, rng=1)
    with ThreadPoolExecutor(3) as pool:
        for executor in (pool, client.get_executor()):
            found = fit.confint("bootstrap", replicates=1100, rng=1, executor=executor)
            assert_frame_equal(found, alone, check_exact=True)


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
