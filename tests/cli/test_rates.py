import io
import json
from pathlib import Path

import pandas as pd
import pytest

import shrinkage as sh

BATTING = "name,H,AB,age\nAl,4,10,21\nBo,300,1000,30\nCy,20,120,25\nDi,70,200,33\nEd,31,150,28\nAl,1,8,21\n"
COUNTS = ["rates", "batting.csv", "--successes", "H", "--unit", "name"]


@pytest.fixture(autouse=True)
def batting(run):
    Path("batting.csv").write_text(BATTING)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("--trials AB", {"trials": "AB"}),
        ("--trials AB --trend --covariates age", {"trials": "AB", "trend": True, "covariates": "age"}),
        ("--trials AB --prior Beta(79,225)", {"trials": "AB", "prior": sh.Beta(79, 225)}),
        ("--trials AB --prior npmle", {"trials": "AB", "prior": "npmle"}),
        ("--trials AB --min-trials 100 --level 0.8", {"trials": "AB", "min_trials": 100, "level": 0.8}),
        ("--trials AB --weights age", {"trials": "AB", "weights": "age"}),
        ("--trials AB --time age --half-life 2", {"trials": "AB", "time": "age", "half_life": 2}),
        ("--exposure AB --prior 2,10", {"exposure": "AB", "prior": sh.Gamma(2, 10)}),
    ],
)
def test_options_reach_the_library(run, arguments, options):
    table = pd.read_csv(io.StringIO(run(*COUNTS, *arguments.split(), "--format", "csv").out), index_col=0)
    expected = sh.rates(pd.read_csv("batting.csv"), "H", unit="name", **options).table
    assert table.sort_index().to_numpy() == pytest.approx(expected.to_numpy())


def test_true_and_false_rows(run):
    Path("shots.csv").write_text("Who;Made\na;TRUE\na;FALSE\nb;TRUE\nb;TRUE\n")
    arguments = "--successes made --unit who --prior beta(1,1) --format json"
    record = json.loads(run("rates", "shots.csv", *arguments.split()).out)
    assert [row["estimate"] for row in record["estimates"]] == [0.75, 0.5]
    assert record["prior"]["alpha"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--trials age", "'H' is above 'age' in rows 3, 5, 6"),
        ("", "neither 0 nor 1"),
        ("--trials AB --prior beta(79)", "Cannot read --prior"),
        ("--trials AB --prior beta(0,1)", "alpha of Beta"),
    ],
)
def test_refusals(run, arguments, message):
    result = run(*COUNTS, *arguments.split())
    assert (result.status, result.out) == (1, "")
    assert message in result.err


@pytest.mark.parametrize("option", ["--at 40", "--project coming.csv"])
def test_projection_to_a_later_period(run, option):
    coming = pd.DataFrame({"name": ["Al", "Bo", "Cy", "Di", "Ed"], "age": 40})
    coming.to_csv("coming.csv", index=False)
    out = run(*COUNTS, *f"--trials AB --time age {option} --format csv".split()).out
    expected = sh.rates(pd.read_csv("batting.csv"), "H", "AB", "name", time="age").project(coming).table
    table = pd.read_csv(io.StringIO(out), index_col=0)
    assert table.sort_index().to_numpy() == pytest.approx(expected.to_numpy())
