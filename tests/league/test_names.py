"""Team names in what users ask of a fitted model."""

import pytest

import shrinkage as sh


@pytest.fixture(scope="module")
def model():
    return sh.league.fit(sh.league.read(sh.example(), {"Tottenham Hotspur": "Spurs"}), as_of="2017-01-01")


def test_an_alias_names_the_same_team_in_fixtures_and_deductions(model):
    forecasts = model.predict({"home": ["Spurs", "Tottenham Hotspur"], "away": ["Everton", "Everton"]})
    assert forecasts.p_home.nunique() == 1
    assert model.standings(deductions={"Tottenham Hotspur": 6}, simulations=10).points["Spurs"] == 36 - 6


def test_a_name_close_to_a_known_one_is_pointed_out(model):
    with pytest.warns(UserWarning, match="Did you mean 'Arsenal'"):
        model.predict({"home": ["Arsenl"], "away": ["Everton"]})


def test_teams_with_nothing_between_them_share_a_rank():
    fixtures = sh.example().query("season == 2016").assign(home_goals=None, away_goals=None)
    assert set(sh.league.fit(fixtures).standings(simulations=10)["rank"]) == {1}
