"""docs/reference/api.md names everything public, with the signatures that the code has."""

import ast
import inspect
import re
from functools import reduce
from pathlib import Path

import pytest

import shrinkage as sh

PAGE = (Path(__file__).parents[1] / "docs" / "reference" / "api.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def objects():
    """What the page calls each kind of result."""
    games = sh.example().query("season == 2016")
    games = games.assign(won=games["home_goals"] > games["away_goals"], late=games["date"] > "2017-01-01")
    fit = sh.glmer("won ~ (1 | home)", games)
    return {
        "est": sh.james_stein([1.0, 2.0, 4.0, 8.0], 1.0),
        "means": sh.means(games, "home_goals", "home"),
        "rates": sh.rates(games, "won", unit="home"),
        "nested": sh.rates(games, "won", unit="home", within="late"),
        "lifts": sh.experiments(games, "home", "late", "won", None),
        "timed": sh.means(games, "home_goals", "home", time="date"),
        "fit": fit,
        "refits": fit.refit(fit.simulate(1, rng=0)),
        "trial": sh.trial(games, "home_goals", "home", "away"),
        "model": sh.league.fit(games, "home-away", "2017-01-01"),
        "test": sh.league.backtest(games, "home-away", protocol="first-7"),
    }


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def named(owner):
    return set(re.findall(rf"`{re.escape(owner)}\.(\w+)", PAGE))


@pytest.mark.parametrize("module", [sh, sh.league, sh.designs], ids=lambda module: module.__name__)
def test_every_export_is_named(module):
    assert named(module.__name__.replace("shrinkage", "sh")) == set(module.__all__)


def test_every_member_of_a_result_is_named(objects):
    for owner, result in objects.items():
        inherited = (
            public(objects["est"])
            if owner in ("means", "rates", "nested", "lifts", "timed", "trial")
            else {"summary"}
        )
        assert named(owner) == public(result) - inherited, owner


def test_signatures_are_the_real_ones(objects):
    calls = re.findall(r"`(\w+)\.([\w.]+)(\([^`]*\))`", PAGE)
    assert len(calls) > 50
    for owner, path, written in calls:
        real = inspect.signature(reduce(getattr, path.split("."), {"sh": sh, **objects}[owner]))
        bare = [parameter.replace(annotation=parameter.empty) for parameter in real.parameters.values()]
        assert parsed(written) == parsed(inspect.Signature(bare)), path


def parsed(signature):
    return ast.unparse(ast.parse(f"def f{signature}: ..."))
