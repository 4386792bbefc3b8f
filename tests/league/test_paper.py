"""Bao and Booth's numbers, and lme4's and blme's fits of the same seasons."""

import json
import runpy
import sys
from pathlib import Path

import pytest
from league.leagues import hidden

import shrinkage as sh

FITS = {
    "home-away": "home_away_reml",
    "home-away-map": "home_away_map",
    "home-only": "home_only_reml",
    "home-only-map": "home_only_map",
}


@pytest.fixture(scope="module")
def games(shared):
    return sh.league.read(shared / "data/football/premier-league.csv")


@pytest.fixture(scope="module")
def paper(games):
    return sh.league.backtest(games, "home-away", range(2001, 2018), "first-7")


def early(games, year):
    two = games[games.season.between(year - 1, year)]
    return hidden(two, (two.season == year) & (two.groupby(["season", "home"]).cumcount() >= 7))


@pytest.mark.parametrize("model", FITS)
def test_fits_match_lme4_and_blme(games, shared, model):
    reference = json.loads((shared / "reference/premier-league-fits.json").read_text())
    assert len(reference) == 17
    for year, fits in reference.items():
        expected, fit = fits[FITS[model]], sh.league.fit(early(games, int(year)), model)
        found = fit.forecaster
        assert found.home_advantage == pytest.approx(expected["intercept"], abs=1e-3)
        for name, variance in found.variances.items():
            assert variance == pytest.approx(expected[f"var_{name[:5]}"], abs=1e-3)
        for side in {"home", "away"} & set(expected):
            assert getattr(found, side) == pytest.approx([expected[side][t] for t in fit.teams], abs=1e-3)


def test_season_2017(games, paper):
    table = sh.league.fit(early(games, 2017), "home-away").ratings().table
    assert round(table.loc["Man United", "home"], 3) == 1.632
    assert round(table.loc["West Ham", "away"], 3) == -1.216
    assert paper.scores.loc[2017, ["rank_error", "rank_correlation"]].round(3).tolist() == [3, 0.788]


def test_table_1(paper):
    order = ["draw", "away", "home"]
    printed = [[329, 162, 531], [380, 311, 439], [426, 187, 1315]]
    assert paper.confusion.loc[order, order].to_numpy().tolist() == printed
    assert round(paper.thresholds().loc[0.25, "draw_accuracy"], 3) == 0.290
    assert paper.best_threshold() == 0.23
    assert round(paper.scores.loc["overall", "rps"], 4) == 0.2098


def test_pools(paper):
    pools = paper.pools()
    assert pools.expected.round(3).tolist() == [0.652, 0.520, 0.672]
    printed_sum = (1928 / 3 + 1.5 * 1130 / 3 + 2 * 1022 / 9 + 3 * 1022 * 2 / 9) / 4080
    assert paper.pools(goalless=1 / 3).expected["random"] == pytest.approx(printed_sum)
    assert pools.crossings.loc["random"].tolist() == ["random", 20.5]


def test_manchester_united_goals(games):
    assert (
        round(sh.league.poisson_check(games[games.season.between(2000, 2017)], "Man United").mean, 2) == 2.14
    )


def test_results_with_another_sites_fixtures(shared):
    folder = shared / "data/football/as-published"
    files = [folder / "fd_epl_2526.csv", folder / "fixturedownload_epl_2025.csv"]
    fit = sh.league.fit(sh.league.read(files, {"Spurs": "Tottenham", "Man Utd": "Man United"}))
    assert (len(fit.teams), fit.n_played, len(fit.predict())) == (20, 349, 31)


def test_scotland_needs_fixtures_from_its_first_weeks(shared):
    games = sh.league.read(shared / "data/football/scottish-premiership.csv")
    fit = sh.league.fit(games[games.date < "2024-10-01"])
    assert len(fit.ratings().table) == 12
    with pytest.raises(sh.ShrinkageError, match="fixtures"):
        fit.standings()
    assert sh.league.fit(games).standings().played.tolist() == [38] * 12


def test_example_script(tmp_path, monkeypatch, capsys):
    import matplotlib

    monkeypatch.setattr(sys, "argv", ["premier_league.py", "--output", str(tmp_path)])
    with matplotlib.rc_context():
        runpy.run_path(str(Path(__file__).parents[2] / "examples/premier_league.py"), run_name="__main__")
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"figure-{n}.png" for n in range(2, 7)]
    assert "Table 1" in capsys.readouterr().out
