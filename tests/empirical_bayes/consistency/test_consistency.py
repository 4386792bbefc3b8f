import pickle
import runpy
import sys
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from leaders_noise import TAILS, counted_games, fit_consistency, games, simulate
from scipy import special, stats

import shrinkage as sh
from shrinkage.empirical_bayes.noise.variances import LOG_VARIANCE
from shrinkage.estimates.result import workings

RATES, VALUES = {"successes": "made", "trials": "shots"}, {"value": "share"}


def shooters(others=0, games=20):
    """The lecture's two, among ordinary shooters of every volume."""
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(others), games)
    shots = 1 + rng.poisson(rng.uniform(4, 20, others)[who])
    made = rng.binomial(shots, rng.uniform(0.35, 0.6, others)[who])
    crowd = {"player": who.astype(str), "made": made, "shots": shots}
    two = {"player": ["streaky", "steady"] * games, "made": [0, 10, 20, 10] * (games // 2), "shots": 20}
    return pd.concat(map(pd.DataFrame, [crowd, two]), ignore_index=True).eval("share = made / shots")


def scorers(units, seed=0, spread=0.4, games=10):
    rng = np.random.default_rng(seed)
    mean = rng.uniform(5, 30, units)
    sd = np.sqrt(mean * np.exp(rng.normal(0, spread, units)))
    who = np.repeat(np.arange(units), games)
    return pd.DataFrame({"player": who, "points": rng.normal(mean[who], sd[who])}), sd


@pytest.mark.parametrize("others", [0, 8, 300])
@pytest.mark.parametrize("options", [RATES, VALUES])
def test_the_lectures_shooters_are_at_opposite_ends(options, others):
    result = sh.consistency(shooters(others), "player", **options)
    assert result.ranks()["rank"][["steady", "streaky"]].tolist() == [1, others + 2]
    assert result.compare("streaky", "steady")["probability"] > 0.999
    steady, streaky = result.table.loc["steady"], result.table.loc["streaky"]
    assert steady["mean"] == streaky["mean"] == 0.5
    assert steady.lower < steady.upper < streaky.lower
    assert steady.mean_lower < 0.5 < steady.mean_upper
    assert (streaky.next_lower, streaky.next_upper) == (0, 1)


def test_raw_rho_runs_from_its_least_to_one():
    raw = sh.consistency(shooters(), "player", **RATES).table["raw"]
    assert raw.to_dict() == pytest.approx({"steady": -1 / 19, "streaky": 1})


def test_means_variances_and_games_needed_match_the_textbook():
    data, _ = scorers(12)
    table = sh.consistency(data, "player", "points", margin=1.5, level=0.9).table
    for player, points in data.groupby("player")["points"]:
        row, interval = table.loc[player], stats.ttest_1samp(points, 0).confidence_interval(0.9)
        assert [row.mean_lower, row.mean_upper, row.variance] == pytest.approx([*interval, points.var()])
        games = np.arange(2, 1000)
        enough = stats.t.ppf(0.95, games - 1) * np.sqrt(row.shrunk_variance / games) <= 1.5
        assert row.games_needed == games[enough][0]


def test_the_prior_and_the_posterior_match_limmas_model():
    rng = np.random.default_rng(0)
    variance = 4 * 12 / rng.chisquare(12, 3000)
    who = np.repeat(np.arange(3000), 9)
    result = sh.consistency({"gene": who, "y": rng.normal(0, np.sqrt(variance)[who])}, "gene", "y")
    posterior = stats.invgamma(10, scale=(48 + 8 * result.table["variance"]) / 2)
    likeliest = stats.f.fit(result.table["variance"], 8, 12, fdfn=8, floc=0, scale=4)[1]
    assert result.prior.df == pytest.approx(likeliest, rel=0.1)
    for column, p in ("lower", 0.025), ("estimate", 0.5), ("upper", 0.975):
        assert np.median(np.abs(result.table[column] / np.sqrt(posterior.ppf(p)) - 1)) < 0.03


def test_variances_follow_the_trend_and_beat_the_raw_ones():
    data, sd = scorers(500)
    table = sh.consistency(data, "player", "points").table
    assert np.polyfit(np.log(table["mean"]), np.log(table.prior_mean), 1)[0] == pytest.approx(0.5, abs=0.08)
    assert np.mean(np.log(table.estimate / sd) ** 2) < 0.5 * np.mean(np.log(table.raw / sd) ** 2)


@pytest.mark.parametrize(("units", "repeats"), [(10, 80), (50, 24), (1000, 4)])
def test_coverage(units, repeats):
    hits = []
    for seed in range(repeats):
        data, sd = scorers(units, seed, spread=0.1 * 2 ** (seed % 4))
        table = sh.consistency(data, "player", "points").table
        hits.append((table.lower < sd) & (sd < table.upper))
    assert 0.93 <= np.mean(hits) <= 0.98


@pytest.mark.parametrize(("units", "repeats"), [(10, 80), (1000, 4)])
def test_coverage_with_skewed_values(units, repeats):
    rng, who, hits = np.random.default_rng(0), np.repeat(np.arange(units), 20), []
    for repeat in range(repeats):
        mean = rng.uniform(5, 25, units)
        sd = np.sqrt(mean * np.exp(rng.normal(0, 0.1 * 2 ** (repeat % 4), units)))
        points = mean[who] + sd[who] * (rng.gamma(4, size=len(who)) - 4) / 2
        table = sh.consistency({"player": who, "points": points}, "player", "points").table
        hits.append((table.lower < sd) & (sd < table.upper))
    assert 0.93 <= np.mean(hits) <= 0.98


def heavy_tailed(rng, sd, games=20):
    who = np.repeat(np.arange(len(sd)), games)
    return pd.DataFrame({"player": who, "points": sd[who] * rng.standard_t(5, len(who)) * np.sqrt(3 / 5)})


def test_heavy_tails_leave_the_estimate_a_standard_deviation():
    rng = np.random.default_rng(0)
    sd = np.exp(rng.normal(0, 0.3, 500))
    table = sh.consistency(heavy_tailed(rng, sd), "player", "points").table
    assert np.mean(np.log(table.estimate / sd)) == pytest.approx(0, abs=0.03)
    assert 0.93 <= np.mean((table.lower < sd) & (sd < table.upper)) <= 0.98


def test_the_least_steady_of_skewed_units_are_covered():
    skewed = partial(games, noise=lambda rng, size: rng.lognormal(size=size) / np.sqrt(np.e * (np.e - 1)))
    everyone, highest, lowest = simulate(skewed, fit_consistency, 10)[:3]
    assert min(everyone, highest, lowest) >= 0.88


def test_the_very_least_steady_of_skewed_units_is_covered():
    skewed = partial(games, noise=TAILS["lognormal"], sizes=(4, 12))
    assert simulate(skewed, fit_consistency, 20)[3] >= 0.9


def test_a_game_or_two_of_counts_give_an_interval_within_the_populations():
    rng, played = np.random.default_rng(0), np.resize([1, 2, 30, 30], 600)
    who, mean = np.repeat(np.arange(600), played), rng.uniform(0.3, 15, 600)
    sd, points = np.sqrt(mean + mean**2 / 3), rng.poisson(rng.gamma(3, mean[who] / 3))
    result = sh.consistency({"player": who, "points": points}, "player", "points")
    few = result.table.assign(sd=sd).query("n <= 2")
    assert few.upper.max() < 1.1 * result.table.query("n == 30").upper.max()
    assert 0.93 <= few.sd.between(few.lower, few.upper).mean() <= 0.995
    vague = (few.upper / few.lower).idxmax()
    draws = np.concatenate(list(workings(result)[0].draws(4000, rng, np.array([vague]))))
    assert np.quantile(draws, [0.025, 0.975]) == pytest.approx(few.loc[vague, ["lower", "upper"]], rel=0.15)


def test_the_steadiest_of_small_counts_are_covered():
    assert simulate(partial(counted_games, sizes=(4, 12)), fit_consistency, 10)[2] >= 0.85


def test_one_wild_game_does_not_make_the_least_steady_unit():
    data = heavy_tailed(np.random.default_rng(0), np.array([1.0] * 99 + [3.0]))
    data.loc[0, "points"] = 15
    table = sh.consistency(data, "player", "points").table
    assert (table.raw.idxmax(), table.estimate.idxmax()) == (0, 99)


def test_a_unit_with_many_wild_games_keeps_its_variance():
    rng = np.random.default_rng(0)
    data = heavy_tailed(rng, np.ones(30), 2000)
    data.loc[:199, "points"] *= 10
    row = sh.consistency(data, "player", "points").table.loc[0]
    assert row.estimate == pytest.approx(row.raw, rel=0.25)


def test_a_typing_error_is_judged_on_its_own_games():
    data, _ = scorers(50)
    clean = sh.consistency(data, "player", "points").estimate
    data.loc[0, "points"] = 1e5
    table = sh.consistency(data, "player", "points").table
    assert table.raw[0] / 2 < table.lower[0] < table.upper[0] < 3 * table.raw[0]
    np.testing.assert_allclose(table.estimate[1:], clean[1:], rtol=0.1)


def test_log_moments_match_scipy_and_invert():
    shape = np.geomspace(0.05, 1e9, 200)
    moments = LOG_VARIANCE.moments(shape, np.zeros(200))
    np.testing.assert_allclose(moments[1], special.polygamma(1, shape), rtol=1e-8)
    np.testing.assert_allclose(LOG_VARIANCE.matching(*moments)[0][shape > 0.2], shape[shape > 0.2], rtol=1e-6)


def test_one_note_counts_every_row_left_out():
    data = shooters(5).astype({"made": float})
    data.loc[0, "made"], data.loc[1:2, ["made", "shots"]] = np.nan, 0
    notes = sh.consistency(data, "player", **RATES).notes
    assert notes == ["Left out 3 rows: 1 with missing 'made', 2 with no trials."]


def test_the_lecture_example_reads_a_named_file(tmp_path, monkeypatch, capsys):
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(300), 2)
    seasons = {"id": who, "hits": rng.binomial(5000, rng.beta(79, 225, 300)[who]), "AB": 5000}
    pd.DataFrame(seasons).to_csv(tmp_path / "batting.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["lecture.py", "batting.csv", "--hits", "hits", "--player", "id"])
    with plt.rc_context():
        runpy.run_path(str(Path(__file__).parents[3] / "examples/lecture.py"), run_name="__main__")
    plt.close("all")
    estimate = float(capsys.readouterr().out.split("300 of 1000: ")[1].split()[0])
    assert estimate == pytest.approx(0.2906, abs=0.003)
    assert len(list(tmp_path.glob("figures/*.png"))) == 3


@pytest.mark.parametrize("rho", [-0.02, 0, 0.1])
def test_rho_is_recovered_whatever_the_volume(rho):
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(200), 40)
    shots = rng.integers(3, 25, 200)[who]
    if rho < 0:  # Drawing from an urn of 51 without replacement has rho = -1 / 50.
        made = rng.hypergeometric(25, 26, shots)
    else:
        made = rng.binomial(shots, rng.beta(4.5, 4.5, len(who)) if rho else 0.5)
    result = sh.consistency({"player": who, "made": made, "shots": shots}, "player", **RATES)
    assert result.prior.mean == pytest.approx(rho, abs=0.005)
    assert result.estimate.std() < result.table["raw"].std() / 3


@pytest.mark.parametrize("options", [RATES, VALUES])
def test_one_game_gets_the_prior_and_so_does_a_stranger(options):
    rookie = pd.DataFrame({"player": ["rookie"], "made": 4, "shots": 8, "share": 0.5})
    result = sh.consistency(pd.concat([shooters(40), rookie]), "player", **options)
    result = pickle.loads(pickle.dumps(result))
    row = result.table.loc["rookie"]
    assert np.isnan(row.raw)
    assert row.shrinkage == pytest.approx(1)
    assert row.estimate == pytest.approx(row.prior_mean, rel=0.05)
    assert row.mean_lower < 0.5 < row.mean_upper
    assert "Gave the prior to 1 unit" in result.notes[-1]
    expected = [row.estimate, result.prior.mean if options is RATES else result.prior.sd]
    assert result.predict({"player": ["rookie", "stranger"]}).tolist() == expected


@pytest.mark.parametrize("options", [RATES, VALUES])
def test_tail_areas_agree_with_intervals(options):
    result = sh.consistency(shooters(20), "player", **options)
    assert result.prob_above(result.table.lower["3"])["3"] == pytest.approx(0.975, abs=1e-4)
    assert result.prob_above(-5).to_numpy() == pytest.approx(1)


def test_rounding_error_is_not_variation():
    exact = shooters(20)
    rounded = exact.assign(share=exact.share + 1e-16 * (np.arange(len(exact)) % 3))
    tables = [sh.consistency(data, "player", "share").table for data in (exact, rounded)]
    assert tables[0].variance["steady"] == tables[1].variance["steady"] == 0


def test_units_of_measurement_and_row_order_do_not_matter():
    data, _ = scorers(40)
    other = data.sample(frac=1, random_state=0).eval("points = points * 1e-9")
    expected = sh.consistency(data, "player", "points").estimate
    np.testing.assert_allclose(sh.consistency(other, "player", "points").estimate * 1e9, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {}, "either value, or both"),
        ({}, VALUES | RATES, "either value, or both"),
        ({}, VALUES | {"margin": 0}, "margin must be"),
        ({}, RATES | {"margin": 5}, "is a proportion"),
        ({"made": 21}, RATES, "above 'shots' in rows 0"),
        ({"made": 1, "shots": 1}, RATES, "a row for each game"),
        ({"share": 0.1}, VALUES, "never varies"),
        ({"player": range(40)}, VALUES, "one row"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        sh.consistency(shooters().assign(**change), "player", **options)


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 30), st.floats(0, 1)), max_size=60))
def test_any_games_give_finite_estimates_inside_intervals_with_width(rows):
    data = pd.DataFrame([(0, 9, 0.3), (0, 7, 0.6), *rows], columns=["player", "shots", "share"])
    for options in RATES, VALUES:
        table = sh.consistency(data.assign(made=(data.shots * data.share).round()), "player", **options).table
        assert np.isfinite(table[["estimate", "se", "lower", "upper"]]).all(axis=None)
        assert table.eval("lower <= estimate <= upper and lower < upper and se > 0").all()
        assert table.query("n > 0").eval("mean_lower < mean_upper and next_lower < next_upper").all()


def test_nba_shooting_varies_a_little_less_than_chance(shared):
    games = pd.read_csv(shared / "data/rates/nba_player_games_2023_2024.csv")
    result = sh.consistency(games, "pid", successes="fgm", trials="fga")
    assert result.prior.mean == pytest.approx(-0.005, abs=0.0015)
    regulars, volume = result.table.query("n >= 60"), games.groupby("pid")["fga"].mean()
    assert regulars["variance"].corr(volume, method="spearman") < -0.9
    assert abs(regulars["estimate"].corr(volume, method="spearman")) < 0.2
