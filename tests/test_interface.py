"""One walk through the calls, keywords and columns that users' scripts rely on, on the bundled games."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage as sh
from shrinkage.cli import main

GAMES = sh.example()
SEASON = GAMES.query("season == 2016").assign(
    margin=lambda d: d["home_goals"] - d["away_goals"],
    goals=lambda d: d["home_goals"] + d["away_goals"],
    won=lambda d: (d["margin"] > 0).astype(int),
    late=lambda d: d["date"] >= "2017-01-01",
    letters=lambda d: d["home"].str.len(),
)
TEAMS = sorted(SEASON["home"].unique())
COUNTS = {"successes": "home_goals", "trials": "goals", "unit": "home"}
FORECAST = ["goal_difference", "p_home", "p_draw", "p_away", "pick"]

ESTIMATES = {
    "james_stein": lambda: sh.james_stein(
        SEASON.groupby("home")["margin"].mean(), se=0.4, toward="mean", df=None, positive_part=True
    ),
    "means": lambda: sh.means(SEASON, value="margin", unit="home", se=None),
    "rates": lambda: sh.rates(SEASON, **COUNTS, covariates=None, trend=False, prior=None),
    "rates with a trend": lambda: sh.rates(SEASON, **COUNTS, covariates="letters", trend=True),
    "consistency": lambda: sh.consistency(SEASON, unit="home", value="margin"),
    "consistency of rates": lambda: sh.consistency(SEASON, **COUNTS),
    "splits": lambda: sh.splits(SEASON, unit="home", split="late", value="won", adjust=None),
    "trial": lambda: sh.trial(SEASON, response="margin", treatment="home", block="away", replicate=None),
    "ranef": lambda: sh.lmer("margin ~ (1 | home) + (1 | away)", SEASON).ranef("home"),
    "ratings": lambda: sh.league.fit(GAMES, model="dynamic", as_of=None).ratings(),
}


@pytest.mark.parametrize("kind", ESTIMATES)
def test_every_kind_of_shrinkage_gives_the_same_result_type(kind):
    est = ESTIMATES[kind]()
    table = est.table
    assert isinstance(est, sh.Estimates)
    assert sorted(table.index) == TEAMS
    assert list(table.columns[:4]) == ["estimate", "se", "lower", "upper"]
    assert (table["lower"] < table["upper"]).all()
    assert est.prior is not None

    ranks = est.ranks(best="high")
    assert list(ranks.columns) == ["rank", "rank_lower", "rank_upper", "p_best", "p_top"]
    assert ranks.loc[table["estimate"].idxmax(), "rank"] == 1
    assert ranks["p_best"].sum() == pytest.approx(1)
    assert est.ranks().equals(est.ranks(best="low" if "consistency" in kind else "high"))
    assert est.prob_above(table["lower"].iloc[0]).iloc[0] == pytest.approx(0.975, abs=0.01)

    gap = est.compare("Chelsea", "Everton")
    assert gap["difference"] == table.loc["Chelsea", "estimate"] - table.loc["Everton", "estimate"]
    assert gap["lower"] < gap["upper"]
    assert 0 < gap["probability"] <= 1

    new = {table.index.name: ["Chelsea", "Unseen"], "letters": [7, 6], "goals": [50, 50]}
    seen, unseen = est.predict(new)
    assert np.isfinite(unseen)
    assert seen == pytest.approx(table.loc["Chelsea", "estimate"])

    assert isinstance(est.plot(), plt.Axes)
    plt.close("all")
    assert "Chelsea" in repr(est)
    assert "Chelsea" in est._repr_html_()


def test_options_of_empirical_bayes():
    totals = SEASON.groupby("home")[["home_goals", "goals"]].sum()
    given = sh.rates(totals, successes="home_goals", trials="goals", prior=sh.Beta(79, 225))
    pd.testing.assert_series_equal(
        given.table["estimate"], (totals["home_goals"] + 79) / (totals["goals"] + 304), check_names=False
    )
    prior = sh.rates(SEASON, **COUNTS).prior
    assert prior.alpha > prior.beta  # hosts score most of the goals
    for excluded in ({"trend": True}, {"covariates": "letters"}):
        with pytest.raises(sh.ShrinkageError):
            sh.rates(SEASON, **COUNTS, prior=sh.Beta(79, 225), **excluded)
    assert_allclose(sh.james_stein([1, 2, 2], 1, toward=0).table["estimate"], np.array([1, 2, 2]) * 8 / 9)
    assert sh.means(totals.assign(se=7.0), value="goals", se="se").table.index.equals(totals.index)
    assert sh.splits(SEASON, "home", "away_goals == 0", "won").table["q_value"].dropna().between(0, 1).all()


def test_mixed_models():
    formula = "margin ~ late + (1 + late | home) + (1 | away)"
    fit = sh.lmer(formula, SEASON, reml=True, weights=None, priors=None)
    assert (fit.n_obs, fit.converged, fit.approximate) == (380, True, False)
    assert isinstance(fit.singular, bool)
    assert list(fit.fixef().columns) == ["estimate", "se", "df", "statistic", "p_value", "lower", "upper"]
    assert fit.varcomp()["sd"].iloc[-1] == pytest.approx(fit.sigma)
    assert "condsd" in fit.ranef("home", term="lateTRUE").table
    assert fit.predict(SEASON).index.equals(SEASON.index)
    assert {"lower", "upper"} <= set(fit.predict(SEASON, interval="confidence").columns)
    assert fit.simulate(3).shape == (380, 3)
    assert_allclose(fit.refit(SEASON[["margin", "margin"]].to_numpy()).criterion, [fit.criterion] * 2)
    assert fit.anova().loc["late", "p_value"] == pytest.approx(fit.fixef()["p_value"].iloc[1])
    assert len(fit.marginal_means("late").table) == 2

    small = sh.lmer("margin ~ late + (1 | home)", SEASON)
    assert small.confint().eval("lower < estimate < upper").all()
    assert sh.lrt(small, fit).df == 3
    for priors in ("weak", {"home": sh.InverseGamma(3, 1), "residual": sh.InverseGamma(3, 1)}):
        assert sh.lmer(small.formula, SEASON, priors=priors).criterion > small.criterion
    held = sh.lmer(small.formula, SEASON, priors={"home": sh.Fixed(variance=0.25)})
    assert held.varcomp()["variance"].iloc[0] == pytest.approx(0.25)
    for response, family in [
        ("won", "binomial"),
        ("cbind(home_goals, away_goals)", "binomial"),
        ("goals", "poisson"),
    ]:
        assert sh.glmer(f"{response} ~ late + (1 | home)", SEASON, family=family).converged


def test_designs():
    complete = sh.designs.rcbd(treatments=TEAMS[:4], blocks=3, rng=1)
    fano = sh.designs.bibd(treatments=7, block_size=3, concurrence=None, rng=1)
    assert list(complete.columns) == list(fano.columns) == ["block", "plot", "treatment"]
    assert (len(complete), len(fano)) == (12, 21)


@pytest.mark.parametrize("name", ["dynamic", "home-away", "home-away-map", "home-only", "home-only-map"])
def test_leagues(name):
    games = sh.league.read(paths=[GAMES], aliases=None)
    assert list(games.columns) == ["season", "date", "home", "away", "home_goals", "away_goals"]
    model = sh.league.fit(games, model=name, as_of="2017-01-01")
    forecast = model.predict(fixtures=None)
    scores = ["expected_home", "expected_away", "p_over", "p_both_score"] if name == "dynamic" else []
    assert list(forecast.columns) == ["date", "home", "away", *FORECAST, *scores]
    assert len(forecast) == model.n_left == SEASON["late"].sum()
    assert model.last_played == SEASON["date"][~SEASON["late"]].max()
    assert_allclose(
        model.standings(top=4, relegated=3)[["p_title", "p_top", "p_relegation"]].sum(), [1, 4, 3]
    )
    for protocol in ("weekly", "first-7"):
        test = sh.league.backtest(games, model=name, seasons=range(2016, 2017), protocol=protocol)
        assert list(test.games.columns) == [*games.columns, *FORECAST, *scores]
        assert list(test.scores.index) == [2016, "overall"]


@pytest.mark.parametrize(
    "command",
    [
        "fit example home_goals~(1|home) --where season==2016",
        "league --as-of 2017-02-01 --alias Chelsea=Blues --show ratings",
        "rates example --successes home_goals --exposure season --unit home",
        "means example --value home_goals --unit home",
        "consistency example --unit home --value home_goals",
        "splits example --unit home --split away_goals==0 --value home_goals",
        "trial example --response home_goals --treatment home --block away --where season==2016",
        "backtest example --protocol first-7",
    ],
    ids=lambda command: command.split()[0],
)
def test_commands_share_their_output_options(command, tmp_path, capfd):
    output, report = tmp_path / "out.json", tmp_path / "report.html"
    with pytest.raises(SystemExit) as stopped:
        main([*command.split(), "--format", "json", "--output", str(output), "--report", str(report)])
    assert stopped.value.code == 0
    assert capfd.readouterr().out == ""
    assert json.loads(output.read_text(encoding="utf-8"))
    assert "<table" in report.read_text(encoding="utf-8")
