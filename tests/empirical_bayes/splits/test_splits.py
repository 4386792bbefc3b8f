import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import shrinkage as sh
from shrinkage.empirical_bayes.splits.conditions import Conditions
from shrinkage.empirical_bayes.splits.differences import Differences


def games(effects, seed=0, rows=60):
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(len(effects)), rows)
    late = rng.random(len(unit)) < 0.3
    y = rng.normal(0, 3, len(effects))[unit] + late * np.asarray(effects)[unit] + rng.normal(size=len(unit))
    return pd.DataFrame({"unit": unit, "late": late, "y": y})


def fit(data, split="late", **options):
    return sh.splits(data, "unit", split, "y", **options)


def test_finds_the_units_that_differ():
    data = games([3, 3] + [0.5] * 98)
    found = fit(data)
    cells = data.groupby(["unit", "late"])["y"].mean().unstack()
    assert_allclose(found.table["raw"], cells[True] - cells[False])
    assert list(found.table.query("q_value < 1e-6").index) == [0, 1]
    assert found.prior.mean_lower < 0.55 < found.prior.mean_upper
    assert 0 < found.prior.sd_lower < np.std([3, 3] + [0.5] * 98) < found.prior.sd_upper
    assert found.notes[0].startswith(f"{(found.table['q_value'] <= 0.05).sum()} units differ")


@pytest.mark.parametrize("paired", [3, 4])
def test_a_unit_in_one_condition_has_a_sensible_error_among_few(paired):
    data = games([0, 1, 2, 1, 1][: paired + 1])
    found = fit(data[(data["unit"] < paired) | data["late"]])
    lonely, spread = found.table.loc[paired], found.table["raw"].std()
    assert spread < lonely["se"] < 5 * spread
    draws = found.compare(paired, 0)
    assert draws["se"] == pytest.approx(lonely["se"], rel=0.1)


def test_a_shared_effect_is_no_discovery():
    found = pickle.loads(pickle.dumps(fit(games([2] * 50))))
    assert found.prior.mean == pytest.approx(2, abs=0.1)
    assert "no real differences" in repr(found)
    assert (found.table["se"] > 0).all()
    assert max(map(len, repr(found).splitlines())) <= 80


@pytest.mark.parametrize(
    "outcome",
    [
        lambda rng, level: rng.random(len(level)) < 0.5 * level,
        lambda rng, level: rng.normal(0, 1 + 4 * level),
        lambda rng, level: rng.poisson(3 * level),
    ],
)
def test_false_discoveries_with_few_rows_in_one_condition(outcome):
    rng, unit, found = np.random.default_rng(0), np.repeat(np.arange(100), 40), []
    for _ in range(60):
        data = {"unit": unit, "late": rng.random(4000) < 0.1, "y": outcome(rng, rng.random(100)[unit])}
        found.append(fit(data).table["q_value"].min() <= 0.1)
    assert np.mean(found) <= 0.1


def test_adjustment_equals_a_regression_with_an_effect_for_each_cell():
    data = games(np.linspace(-1, 1, 8))
    # Harder late, and harder for the better units: a pooled regression would get the slope's sign wrong.
    data["hard"] = data.groupby("unit")["y"].transform("mean") + data["late"] + np.sin(data.index)
    data["y"] -= 0.5 * data["hard"]
    cells = pd.get_dummies(2 * data["unit"] + data["late"]).to_numpy(float)
    b = np.linalg.lstsq(np.column_stack([cells, data["hard"]]), data["y"])[0]
    found = fit(data.assign(height=data["unit"] ** 2), adjust="hard + height")
    assert_allclose(found.table["raw"], b[1:-1:2] - b[:-1:2])


def test_intervals_carry_the_error_in_the_adjustment():
    covered = []
    for seed in range(60):
        data = games([0] * 20, seed)
        data["hard"] = 10 * data["late"] + np.random.default_rng(seed + 100).normal(size=len(data))
        prior = fit(data, adjust="hard").prior
        covered.append(prior.mean_lower < 0 < prior.mean_upper)
    assert np.mean(covered) > 0.88


def test_a_unit_in_one_condition_gets_the_population():
    data = games(np.linspace(-2, 3, 12)).query("unit != 0 or late")
    found = fit(data)
    assert found.estimate[0] == pytest.approx(found.prior.mean)
    assert found.table.loc[0, ["raw", "q_value"]].isna().all()
    assert found.table["se"][0] > found.prior.sd
    assert_allclose(found.predict({"unit": [3, 99]}), [found.estimate[3], found.prior.mean])


@pytest.mark.parametrize(
    ("true", "false"), [(1, 0), ("Yes", "no"), ("TRUE", "false"), ("late", "other"), (2024, 2023), ("B", "a")]
)
def test_ways_to_write_the_split(true, false):
    data = games([0, 1, 2, 3])
    spelled = data.assign(late=data["late"].map({True: true, False: false}))
    assert_allclose(fit(spelled).estimate, fit(data).estimate)
    assert_allclose(fit(spelled, f"late != {false!r}").estimate, fit(data).estimate)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.booleans())
def test_swapping_the_conditions_flips_the_sign(seed, binary):
    data = games([0, 1, 2, -1, 0], seed)
    data["y"] = data["y"] > data["y"].median() if binary else data["y"]
    one, other = fit(data).table, fit(data.assign(late=~data["late"]).iloc[::-1]).table
    assert_allclose(one["estimate"], -other["estimate"], atol=1e-8)
    assert_allclose(one[["se", "q_value"]], other[["se", "q_value"]], atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: fit(d, "lat"), "Did you mean 'late'"),
        (lambda d: fit(d, "unit"), "must have two values"),
        (lambda d: fit(d, "unit > 1"), "both sides"),
        (lambda d: fit(d, adjust="late"), "changes only with the split"),
        (lambda d: fit(d, adjust="y"), "is the outcome"),
        (lambda d: fit(d.drop_duplicates(["unit", "late"])), "not totals"),
        (lambda d: fit(d.assign(y=1)), "never varies"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        call(games([0, 1, 2, 3]))


def test_no_nba_player_is_clutch(shared):
    shots = pd.read_csv(shared / "data/rates/nba_shots_2024.csv.gz")
    found = sh.splits(shots, "pid", "period >= 4 & secs_left <= 300", "made", adjust="dist + three")
    assert found.table["q_value"].min() > 0.1
    assert "no real differences" in found.notes[0]


def in_games(rng, units=30, whole=True, game_sd=1.0):
    """Twenty games a unit, each with an effect of its own, and late either wholly or in part."""
    game = np.repeat(np.arange(20 * units), rng.integers(2, 12, 20 * units))
    late = (rng.random(20 * units) < 0.3)[game] if whole else rng.random(len(game)) < 0.3
    y = rng.normal(0, game_sd, 20 * units)[game] + rng.normal(size=len(game))
    return pd.DataFrame({"unit": game // 20, "game": game % 20, "late": late, "y": y})


def test_the_errors_are_those_of_each_conditions_own_noise():
    data = games([0] * 100)
    data["y"] = np.random.default_rng(1).normal(0, np.where(data["late"], 3, 1))
    conditions = Conditions(data["unit"].to_numpy(), 100, data["late"].to_numpy())
    found = Differences(conditions, data["y"].to_numpy(), np.empty((0, len(data))), "y")
    false, true = conditions.counts
    assert_allclose(found.se, np.sqrt(1 / false + 9 / true), rtol=0.12)


@pytest.mark.parametrize("whole", [True, False])
def test_clusters_give_the_true_variance_of_a_difference(whole):
    data = in_games(np.random.default_rng(0), 200, whole, game_sd=2)
    weight = np.where(data["late"], 1, -1) / data.groupby(["unit", "late"])["y"].transform("size")
    by_game = weight.groupby([data["unit"], data["game"]]).sum()
    exact = (weight**2).groupby(data["unit"]).sum() + 4 * (by_game**2).groupby("unit").sum()
    conditions = Conditions(data["unit"].to_numpy(), 200, data["late"].to_numpy())
    found = Differences(
        conditions, data["y"].to_numpy(), np.empty((0, len(data))), "y", data["game"].to_numpy()
    )
    assert np.median(found.se**2 / exact) == pytest.approx(1, abs=0.1)


def test_games_are_not_mistaken_for_differences():
    data = in_games(np.random.default_rng(0))
    assert "no real differences" not in fit(data.drop(columns="game")).notes[0]
    found = fit(data, cluster="game")
    assert fit(data).table.equals(found.table)
    independent = data.assign(y=np.random.default_rng(0).normal(size=len(data)))
    assert "Clusters" not in repr(fit(independent))
    assert "no real differences" in found.notes[0]
    assert "Clusters of 'game' multiply the variance by" in repr(found)
    data["y"] += 5 * (data["late"] & (data["unit"] == 0))
    assert fit(data, cluster="game").table.query("q_value < 0.01").index.tolist() == [0]


def test_games_are_found_though_a_few_labels_are_missing():
    data = in_games(np.random.default_rng(0))
    gaps = data.assign(game=data["game"].where(data.index % 100 > 0))
    assert_allclose(fit(gaps).table.se, fit(data, cluster="game").table.se, rtol=0.1)


def test_the_outcome_is_never_taken_for_the_games():
    rng, data = np.random.default_rng(0), games(np.zeros(40), rows=100)
    data["y"] = rng.poisson(3, len(data))
    assert fit(data).table.equals(
        sh.splits(data.rename(columns={"y": "visit"}), "unit", "late", "visit").table
    )


def test_clusters_of_one_row_change_nothing_much():
    data = games(np.linspace(0, 1, 40))
    found = fit(data.assign(row=data.index), cluster="row").table
    assert_allclose(found[["estimate", "se"]], fit(data).table[["estimate", "se"]], atol=0.005)


def test_clusters_may_be_several_columns_or_missing():
    data = in_games(np.random.default_rng(0), 8)
    named = data.assign(season=data["game"] // 10, round=(data["game"] % 10).astype(str))
    assert_allclose(fit(named, cluster=["season", "round"]).table, fit(data, cluster="game").table)
    gaps = data.assign(game=data["game"].mask(data.index < 2))
    assert "Left out 2 rows" in fit(gaps, cluster="game").notes[1]
    with pytest.raises(sh.ShrinkageError, match="two clusters in each condition"):
        fit(data, cluster="unit")


def test_lone_rows_cannot_show_that_units_differ():
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(200), 20)
    late = np.arange(4000) % 20 == 0
    found = fit({"unit": unit, "late": late, "y": rng.normal(0, 1 + 0.5 * late)})
    assert "no real differences" in found.notes[0]


@settings(max_examples=60, deadline=None)
@given(
    st.integers(0, 10**6), st.integers(12, 60), st.sampled_from([2, 3, 50]), st.sampled_from([None, "game"])
)
def test_any_small_table_is_refused_or_gives_finite_results(seed, rows, values, cluster):
    rng = np.random.default_rng(seed)
    sizes = {"unit": 4, "late": 2, "game": 4, "y": values}
    data = {name: rng.integers(0, size, rows) for name, size in sizes.items()}
    try:
        table = fit(data, cluster=cluster).table
    except sh.ShrinkageError:
        return
    assert np.isfinite(table[["estimate", "se"]]).all(axis=None)
    assert table["q_value"].dropna().between(0, 1).sum() == table["raw"].count()
