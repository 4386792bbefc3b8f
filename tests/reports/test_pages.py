import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shrinkage as sh
from shrinkage.display import charts, scales
from shrinkage.display.formatting import percent


@pytest.fixture
def page(tmp_path):
    return lambda result, **options: sh.report(result, tmp_path / "r.html", **options).read_text("utf-8")


def lead(html):
    return unescape(re.search('class="lead">(.*?)</p>', html)[1])


def rows(html, heading):
    section = html.split(f"<h2>{heading}</h2>")[1].split("</section>")[0]
    found = re.findall("<tr>(.*?)</tr>", section)
    return [[unescape(cell) for cell in re.findall("<t[hd][^>]*>(.*?)</t", row)] for row in found]


def batters():
    data = {"name": ["Ann", "Bo", "Cy"], "k": [10, 70, 1], "n": [98, 98, 2]}
    return sh.rates(data, "k", "n", "name", prior=sh.Beta(1, 1))


def test_percentages_never_round_to_certainty():
    shown = [percent(p) for p in (0, 0.0099, 0.01, 0.456, 0.99, 0.9901, 1, np.nan)]
    assert shown == ["<1%", "<1%", "1%", "46%", "99%", ">99%", ">99%", ""]


@given(st.lists(st.floats(-1e300, 1e300) | st.sampled_from([np.nan, np.inf]), max_size=4))
def test_a_scale_holds_its_values_and_its_ticks_say_where_they_are(values):
    scale = scales.numbers(values)
    assert all(scale.holds(value) for value in values if np.isfinite(value))
    assert 1 <= len(set(scale.ticks.values())) == len(scale.ticks) <= 7
    for tick, label in scale.ticks.items():
        assert abs(float(label.replace(",", "")) - tick) <= (scale.high - scale.low) / 100


def test_marks_stand_at_their_values_on_the_axis():
    table = pd.DataFrame({"estimate": [4.0], "lower": 0.0, "upper": 10.0, "raw": 8.0}, ["a"])
    html = charts.intervals(table, 0.95).split("intervals chart")[1]
    ticks = {label: at for at, label in re.findall(r'<text x="([\d.]+)%"[^>]*>(\d+)<', html)}
    assert f'"estimate" cx="{ticks["4"]}%"' in html
    assert f'"raw" cx="{ticks["8"]}%"' in html
    assert f'"interval" x1="{ticks["0"]}%" y1="50.0%" x2="{ticks["10"]}%"' in html


def test_missing_and_infinite_values_leave_valid_marks():
    table = pd.DataFrame({"estimate": [1, np.nan], "lower": [-np.inf, 0], "upper": np.nan, "raw": 1e30})
    assert not re.search("nan|inf", charts.intervals(table, 0.9))


def test_estimates_are_listed_best_first(page):
    html = page(batters(), above=0.5, compare=("Bo", "Ann"))
    table = rows(html, "The numbers")
    # A flat prior gives (k + 1) / (n + 2).
    assert [(row[0], float(row[1])) for row in table[1:]] == [("Bo", 0.71), ("Cy", 0.5), ("Ann", 0.11)]
    assert [row[-1] for row in table] == ["Chance above 0.5", ">99%", "50%", "<1%"]
    assert lead(html).startswith("Among 3, Bo has the highest estimate: 0.71")
    assert "The chance that Bo is truly above Ann is &gt;99%." in html
    assert lead(page(batters(), best="low")).startswith("Among 3, Ann has the lowest")


def test_no_winner_is_named_among_equals(page):
    alike = sh.rates({"k": [5, 5], "n": [10, 10]}, "k", "n", prior=sh.Beta(1, 1))
    assert lead(page(alike)).startswith("The data do not tell the 2 units apart")


def test_many_units_give_a_small_page(page):
    k = np.random.default_rng(0).binomial(100, 0.3, 100_000)
    k[777] = 99
    html = page(sh.rates({"k": k, "n": np.full(len(k), 100)}, "k", "n", prior=sh.Beta(3, 7)))
    assert len(html) < 60_000
    assert "row 777 has the highest" in lead(html)
    assert "Showing 20 of 100,000 rows" in html


def test_a_generalised_model_says_what_scale_it_is_on(page):
    html = page(sh.glmer("home_goals ~ 1 + (1 | home)", sh.example(), family="poisson"), title="<Goals>")
    assert "scale of the link" in html
    assert "<h1>&lt;Goals&gt;</h1>" in html


@pytest.mark.parametrize("model", ["dynamic", "home-away", "home-only-map"])
def test_the_league_page_agrees_with_the_standings(page, model):
    fit = sh.league.fit(sh.example(), model, "2016-09-20")
    options = {"top": 6, "deductions": {"Everton": 8}, "simulations": 500, "rng": 3}
    html, standings = page(fit, **options), fit.standings(**options)
    table, heat = rows(html, "Projected table"), rows(html, "Finishing positions")
    assert table[0][-2] == "Top 6"
    assert [row[1] for row in table[1:]] == [row[0] for row in heat[1:]] == list(standings.index)
    assert [row[-2] for row in table[1:]] == [percent(p) for p in standings.p_top]
    assert table[1][-3] == f"{heat[1][1]}%"
    assert "8 from Everton" in html


def test_a_finished_season_shows_the_real_final_table(page):
    html = page(sh.league.fit(sh.example()))
    assert lead(html) == "Chelsea finished top, on 93 points."
    assert rows(html, "Standings")[-1] == ["20", "Sunderland", "38", "-40", "24"]
    assert "Next games" not in html


@pytest.mark.parametrize("model", ["dynamic", "home-away-map"])
def test_a_season_yet_to_start_has_no_history(page, model):
    html = page(sh.league.fit(sh.example(), model, "2016-08-01"), simulations=200)
    assert "Projected table" in html
    assert "through the season" not in html


def test_inferred_fixtures_are_not_given_dates(page):
    games = sh.example().query("season == 2016").head(200)
    html = page(sh.league.fit(games, "home-away"), simulations=200)
    assert "Date not known" in html
    assert len(rows(html, "Projected table")) == 21


def test_a_league_with_no_known_schedule_shows_its_ratings(page):
    games = sh.example().query("season == 2016").head(30)
    again = games.assign(date=games.date + pd.Timedelta(days=60))
    html = page(sh.league.fit(pd.concat([games, again]), "home-away"))
    assert "<h1>Team ratings</h1>" in html
    assert "Projected table" not in html


def test_a_backtest_that_loses_to_the_market_says_so(page):
    games = sh.example()
    margin = np.sign(games.home_goals - games.away_goals)
    odds = {
        f"odds_{side}": np.where(margin == k, 1.6, 5.0)
        for side, k in [("home", 1), ("draw", 0), ("away", -1)]
    }
    test = sh.league.backtest(games.assign(**odds), "home-away", 2016, "first-7")
    assert re.search(r"worse than 0\.\d+ for the market", lead(page(test)))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("data.csv", {}, "end its name in .html"),
        ("absent/r.html", {}, "no folder"),
        ("r.html", {"top": 4}, "no report option 'top'"),
        ("r.html", {"best": "most"}, "'high' or 'low'"),
        ("r.html", {"compare": "Bo"}, "two units"),
    ],
)
def test_a_refusal_leaves_the_old_file(tmp_path, name, options, message):
    old = [tmp_path / "data.csv", tmp_path / "r.html"]
    for path in old:
        path.write_text("old")
    with pytest.raises(sh.ShrinkageError, match=message):
        sh.report(batters(), tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]


def test_a_plain_table_has_no_report(tmp_path):
    with pytest.raises(sh.ShrinkageError, match="no report for a DataFrame"):
        sh.report(batters().table, tmp_path / "r.html")


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 20_000), st.integers(0, 800) | st.integers(0, 40_000))
def test_a_calendar_has_a_few_named_ticks_within_its_span(start, span):
    scale = scales.calendar(pd.to_datetime([start, start + span], unit="D"))
    assert 1 <= len(scale.ticks) <= 3
    assert all(label and scale.holds(tick) for tick, label in scale.ticks.items())


def test_overdispersion_is_told_before_the_tests_that_it_undoes(page):
    rng, g = np.random.default_rng(0), np.arange(200) % 10
    html = page(sh.glmer("y ~ (1 | g)", {"y": rng.negative_binomial(1, 0.1, 200), "g": g}, "poisson"))
    assert "standard errors are too small" in lead(html)
    assert html.count("Overdispersion") == 1
