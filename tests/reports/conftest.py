import pytest

import shrinkage as sh

AWKWARD = {
    "Chelsea": "<script>document.title='ran'</script>",
    "Arsenal": '"><img src=x.png> & co',
    "Liverpool": "$x^2$ costs $5, {0} O'Neill",
    "Everton": "</svg></table><!-- &amp;",
    "Watford": "Llanfairpwllgwyngyll" * 5,
}


@pytest.fixture(scope="session")
def awkward_names():
    return list(AWKWARD.values())


@pytest.fixture(scope="session")
def pages(tmp_path_factory):
    """A page of each kind, with awkward names for five teams and a column."""
    games = sh.example().replace(AWKWARD)
    rows = games.rename(columns={"home": "<i>host</i>"}).assign(won=games.home_goals > games.away_goals)
    host, folder = "<i>host</i>", tmp_path_factory.mktemp("pages")
    plots = rows.groupby([host, "season"], as_index=False).home_goals.mean()
    results = {
        "rates": sh.rates(rows, "won", unit=host),
        "means": sh.means(rows.assign(large=2e4 * rows.home_goals), "large", host),
        "many means": sh.means(rows, "home_goals", [host, "season", "won"]),
        "consistency": sh.consistency(rows, host, "home_goals"),
        "splits": sh.splits(rows, host, "season == 2016", "home_goals"),
        "trial": sh.trial(plots, "home_goals", host, "season"),
        "fit": sh.lmer("home_goals ~ factor(season) + (1 | `<i>host</i>`) + (1 | away)", rows),
        "league": sh.league.fit(games, as_of="2016-10-01"),
        "paper's league": sh.league.fit(games, "home-away-map", "2016-09-01"),
        "backtest": sh.league.backtest(games, seasons=2016),
    }
    return {name: sh.report(result, folder / f"{name}.html") for name, result in results.items()}
