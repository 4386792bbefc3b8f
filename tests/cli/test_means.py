import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from leaders_noise import split_games
from numpy.testing import assert_allclose

import shrinkage as sh

MEANS = ("means", "example", "--value", "home_goals", "--unit", "home")
SPLITS = ("splits", "example", "--value", "home_goals", "--unit", "home", "--split", "season == 2016")


@pytest.mark.parametrize("name", ["rows.csv", "rows"])
def test_splits_finds_the_games_in_a_file_or_a_folder(run, tmp_path, name):
    rows = pd.DataFrame(split_games(np.random.default_rng(0), 20)[0])
    rows.to_csv(tmp_path / "rows.csv")
    rows.to_parquet(tmp_path / "rows", partition_cols=["rare"])
    result = run("splits", str(tmp_path / name), "--unit", "unit", "--split", "rare", "--value", "y")
    assert "Clusters of 'game'" in result.out


@pytest.mark.parametrize(
    ("command", "call"),
    [
        (MEANS, lambda games: sh.means(games, "home_goals", "home")),
        (SPLITS, lambda games: sh.splits(games, "home", "season == 2016", "home_goals")),
        (
            (*SPLITS, "--cluster", "away"),
            lambda games: sh.splits(games, "home", "season == 2016", "home_goals", cluster="away"),
        ),
    ],
)
def test_csv_is_the_librarys_table(run, command, call):
    table = pd.read_csv(io.StringIO(run(*command, "--format", "csv").out), index_col="home")
    expected = call(sh.example()).table
    assert_allclose(table.loc[expected.index], expected)
    assert table["estimate"].is_monotonic_decreasing


def test_json_holds_the_prior_and_the_notes(run):
    record = json.loads(run(*SPLITS, "--adjust", "away_goals", "--above", "0", "--format", "json").out)
    assert record["prior"]["sd_lower"] <= record["prior"]["sd"] < record["prior"]["sd_upper"]
    assert any("one condition" in note for note in record["notes"])
    assert 0 < record["estimates"][0]["prob_above"] < 1


def test_ranks_from_the_low_end(run):
    ranks = json.loads(run(*MEANS, "--show", "ranks", "--best", "low", "--format", "json").out)["ranks"]
    assert ranks[0]["rank"] == 1
    assert ranks[0]["estimate"] == min(row["estimate"] for row in ranks)


def test_compare_takes_labels_as_typed(run):
    Path("trials.csv").write_text("ID;Effect;SE\n7;10;1\n8;4;1\n9;-3;2\n10;;2\n11;1;1\n")
    result = run(
        "means", "trials.csv", "--value", "effect", "--se", "se", "--unit", "id", "--compare", "7", "8"
    )
    assert "7 - 8" in result.out
    assert "Left out 1 row" in result.out
    both = run(*MEANS, "--unit", "season", "--compare", "chelsea:2016", "Chelsea:2015", "--format", "json")
    assert json.loads(both.out)["comparison"][0]["difference"] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--compare", "Chelsee", "Arsenal"), "Did you mean 'Chelsea'"),
        (("--compare", "Chelsea", "Arsenal", "--show", "ranks"), "Leave out"),
        (("--toward", "median"), "--toward"),
        (("--level", "95"), "--level"),
        (("--covariates", "season"), "varies within"),
    ],
)
def test_refusals(run, options, message):
    result = run(*MEANS, *options)
    assert (result.status, result.out) == (1, "")
    assert message in result.err


@pytest.mark.parametrize(
    "options",
    [{"count": "n", "sd": "s"}, {"weights": "n"}, {"time": "day"}, {"time": "day", "half_life": 9}],
)
def test_counts_weights_and_time_reach_the_library(run, options):
    rows = [f"{'abcd'[k % 4]},2024-03-{1 + k:02},{k * k % 7 + k % 4},{1 + k % 5},1.5" for k in range(20)]
    Path("films.csv").write_text("\n".join(["film,day,stars,n,s", *rows]))
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    result = run("means", "films.csv", "--value", "stars", "--unit", "film", *flags, "--format", "json")
    found = {row["film"]: row["estimate"] for row in json.loads(result.out)["estimates"]}
    expected = sh.means(pd.read_csv("films.csv"), "stars", "film", **options).estimate
    assert found == pytest.approx(expected.to_dict())
