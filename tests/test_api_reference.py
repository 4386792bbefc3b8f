"""The overview names every export, and the API pages draw every public name from a docstring."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import shrinkage as sh

REFERENCE = Path(__file__).parents[1] / "docs" / "reference"
MODULES = [sh, sh.league, sh.designs]


@pytest.fixture(scope="module")
def results():
    """One of each main kind."""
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


@pytest.fixture(scope="module")
def drawn():
    """The objects that the API pages show."""
    text = "".join(page.read_text(encoding="utf-8") for page in (REFERENCE / "api").glob("*.md"))
    return [pkgutil.resolve_name(name) for name in re.findall(r"^::: (.+)", text, re.MULTILINE)]


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_the_overview_names_every_export(module):
    owner = re.escape(module.__name__.replace("shrinkage", "sh"))
    named = re.findall(rf"`{owner}\.(\w+)", (REFERENCE / "api.md").read_text(encoding="utf-8"))
    assert set(named) == set(module.__all__)


def test_every_export_and_result_is_on_a_page(results, drawn):
    exports = [getattr(module, name) for module in MODULES for name in module.__all__]
    kinds = [type(result) for result in results.values()]
    assert [each for each in exports + kinds if each not in drawn + MODULES] == []
    assert [each for each in drawn if not each.__doc__] == []


def is_described(kind, name):
    """Whether a member has a docstring, or its class's docstring names it."""
    if hasattr(kind, name) and inspect.getdoc(getattr(kind, name)):
        return True
    return any(re.search(rf"\b{name}\b", base.__doc__ or "") for base in kind.__mro__)


def test_every_member_of_a_result_is_described(results):
    for owner, result in results.items():
        members = [name for name in dir(result) if not name.startswith("_") and name != "summary"]
        assert [name for name in members if not is_described(type(result), name)] == [], owner
