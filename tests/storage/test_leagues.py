"""A loaded league fit gives the very same answers, from a file that holds no results."""

import subprocess
import sys

import pandas as pd
import pytest
from storage.league_cases import CASES, MIDWAY, football

import shrinkage as sh
from shrinkage.storage import archive


@pytest.fixture
def path(tmp_path):
    return tmp_path / "league.shrinkage"


def answers(fit):
    game = {"home": fit.teams[:2], "away": fit.teams[-2:], "neutral": [False, True]}
    found = [fit.predict(game), fit.ratings(0.9).table, fit.ratings().compare(*fit.teams[:2]).to_frame()]
    if fit.name == "dynamic":
        found += [fit.markets(game, totals=[1.75, 3]), fit.scorelines(*fit.teams[:2])]
    if not fit.unknown_schedule:
        rules = {"simulations": 100, "rng": 3, "points_per_win": 3, "deductions": {fit.teams[0].lower(): 2}}
        found += [fit.predict(), fit.standings(simulations=100), fit.positions(**rules)]
    return found


def assert_same(first, second):
    for one, other in zip(first, second, strict=True):
        pd.testing.assert_frame_equal(one, other, check_exact=True)
        assert one.attrs == other.attrs


@pytest.mark.parametrize("case", CASES)
def test_every_answer_comes_back_exactly(case, path):
    sh.save(fit := CASES[case](), path)
    loaded, content = sh.load(path), path.read_bytes()
    assert_same(answers(loaded), answers(fit))
    for name in [
        "name",
        "season",
        "as_of",
        "last_played",
        "n_played",
        "n_left",
        "sport",
        "divisions",
        "facts",
        "notes",
    ]:
        assert getattr(loaded, name) == getattr(fit, name), name
    sh.save(loaded, path)
    assert path.read_bytes() == content


def test_in_another_process(path, tmp_path):
    sh.save(fit := CASES["basketball"](), path)
    program = """
import sys, shrinkage as sh
from shrinkage.storage import archive
fit = sh.load(sys.argv[1])
archive.write(sys.argv[2], [fit.markets(), fit.ratings().table, fit.positions(simulations=100, rng=1)])
"""
    subprocess.run([sys.executable, "-c", program, path, tmp_path / "answers"], check=True)
    expected = [fit.markets(), fit.ratings().table, fit.positions(simulations=100, rng=1)]
    for found, own in zip(archive.read(tmp_path / "answers"), expected, strict=True):
        pd.testing.assert_frame_equal(found, own, check_exact=True)


def test_results_after_the_as_of_date_leave_no_trace(path):
    games, contents = football(), []
    for extra in (0, 3):
        changed = games.assign(home_goals=games.home_goals + extra * (games.date >= MIDWAY))
        sh.save(sh.league.fit(changed, as_of=MIDWAY), path)
        contents.append(path.read_bytes())
    assert contents[0] == contents[1]
    assert b"home_goals" not in contents[0]


def test_teams_are_named_as_before(path):
    games = sh.league.read(football(), aliases={"T00": "Rovers"})
    sh.save(fit := sh.league.fit(games, as_of=MIDWAY, new_teams=["Fresh"]), path)
    asked = {"home": ["t00", "Fresh"], "away": ["T01", "rovers "]}
    assert_same([sh.load(path).predict(asked)], [fit.predict(asked)])
    with pytest.raises(sh.ShrinkageError, match="Did you mean 'Rovers'"):
        sh.load(path).scorelines("Rover", "T01")


@pytest.mark.parametrize("case", ["football", "home-away-map"])
def test_what_needs_the_games_says_so(case, path, tmp_path):
    sh.save(fit := CASES[case](), path)
    loaded = sh.load(path)
    for refused in (loaded.history, lambda: loaded.standings(tie_break="head-to-head")):
        with pytest.raises(sh.ShrinkageError, match=r"needs the games.*rows=True"):
            refused()
    with pytest.raises(sh.ShrinkageError, match="none to save"):
        sh.save(loaded, path, rows=True)
    assert "Projected table" in sh.report(loaded, tmp_path / "page.html", simulations=50).read_text("utf-8")

    sh.save(fit, path, rows=True)
    both = [
        [own.history(), own.standings(tie_break="head-to-head", simulations=100)]
        for own in (sh.load(path), fit)
    ]
    assert_same(*both)
