"""--save, `shrinkage predict` and `shrinkage update`."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest
from league.leagues import season

import shrinkage as sh

MEANS = ("means", "rows.csv", "--value", "y", "--unit", "shop", "--prior", "normal")


@pytest.fixture(autouse=True)
def rows(run):
    rng, shop = np.random.default_rng(0), np.arange(60) % 6
    rows = pd.DataFrame(
        {"shop": np.array(["007", "7", "a", "b", "c", "d"])[shop], "year": np.arange(60) // 12}
    )
    rows = rows.assign(
        size=rng.choice(["1", "2", "big", "huge", "vast", "wide"], 60), y=shop + rng.normal(size=60)
    )
    rows.to_csv("rows.csv", index=False)
    Path("new.csv").write_text("Shop,size,year\n7,2,5\n007,1,5\n8,1,6\n")
    return rows


NEW = pd.DataFrame({"shop": ["7", "007", "8"], "size": ["2", "1", "1"], "year": [5, 5, 6]})


def table(ran):
    assert ran.status == 0, ran.err
    return pyarrow.csv.read_csv(io.BytesIO(ran.out.encode())).to_pandas()


def test_estimates(run, rows):
    shown = run(*MEANS, "--save", "saved")
    assert run("predict", "saved").out == shown.out
    ran, result = run("predict", "saved", "new.csv", "--format", "csv"), sh.load("saved")
    assert table(ran).prediction.tolist() == result.predict(NEW).tolist()
    assert table(ran).lower[:2].tolist() == result.table.lower[["7", "007"]].tolist()
    assert np.isnan(table(ran).lower[2])
    assert "The unit is new in 1 row" in ran.err


def test_estimates_that_drift(run, rows):
    run(*MEANS, "--time", "year", "--half-life", "2", "--save", "saved")
    expected = sh.means(rows, "y", "shop", prior="normal", time="year", half_life=2).project(NEW).table
    found = table(run("predict", "saved", "new.csv", "--format", "csv"))
    assert found[["prediction", "lower"]].to_numpy() == pytest.approx(expected[["estimate", "lower"]])


@pytest.mark.parametrize("options", [(), ("--time", "year"), ("--within", "size")], ids=str)
def test_an_update_is_a_fit_to_all_the_rows(run, rows, options):
    rows[:48].to_csv("old.csv", index=False)
    rows[48:].to_csv("late.csv", index=False)
    run("means", "old.csv", *MEANS[2:], *options, "--save", "saved")
    found = table(run("update", "saved", "late.csv", "--save", "saved", "--format", "csv"))
    pd.testing.assert_frame_equal(found, table(run(*MEANS, *options, "--format", "csv")), rtol=1e-4)
    assert sh.load("saved").table.n.sum() == 60


def test_scoring_by_a_saved_result(run):
    run(*MEANS, "--save", "saved")
    Path("late.csv").write_text("shop,y\n007,3\n")
    for options, rows in {(): 11, ("--no-history",): 1}.items():
        assert table(run("update", "saved", "late.csv", "--score", *options, "--format", "csv")).n[0] == rows
    assert "nothing to keep" in run("update", "saved", "late.csv", "--score", "--save", "saved").err
    assert "saved is unchanged" in run("update", "saved", "late.csv").err


def test_an_update_takes_only_the_rows_asked_for(run, rows):
    run(*MEANS, "--save", "saved")
    found = table(run("update", "saved", "rows.csv", "--where", "size == 'big'", "--format", "csv"))
    assert found.n.sum() == len(rows) + (rows["size"] == "big").sum()


def test_another_files_rows_are_new_units(run):
    Path("old.csv").write_text("k,n\n5,100\n20,100\n40,100\n60,100\n")
    Path("late.csv").write_text("k,n\n70,100\n10,100\n")
    run("rates", "old.csv", "--successes", "k", "--trials", "n", "--save", "saved")
    saved, csv = sh.load("saved"), ("--format", "csv")
    assert table(run("predict", "saved", "old.csv", *csv)).prediction.tolist() == pytest.approx(
        saved.estimate
    )
    assert table(run("predict", "saved", "late.csv", *csv)).prediction.tolist() == pytest.approx(
        [saved.prior.mean] * 2
    )
    assert table(run("update", "saved", "late.csv", "--score", *csv)).raw.tolist() == [0.7, 0.1]
    found = table(run("update", "saved", "late.csv", *csv)).sort_values("row")
    assert found.raw.tolist() == [0.05, 0.2, 0.4, 0.6, 0.7, 0.1]


def test_a_mixed_model(run):
    fit = "fit", "rows.csv", "y ~ size + year + (1 | shop)"
    assert run(*fit, "--save", "saved").out == run("predict", "saved").out
    for kind, options in {"confidence": (), "prediction": ("--interval", "prediction")}.items():
        expected = table(run(*fit, "--predict", "new.csv", "--interval", kind, "--format", "csv"))
        found = table(run("predict", "saved", "new.csv", *options, "--format", "csv"))
        pd.testing.assert_frame_equal(found, expected, check_like=True)


@pytest.mark.parametrize("fit", [MEANS, ("fit", "rows.csv", "y ~ year + (1 | shop)")])
def test_an_id_is_kept_as_it_stands(run, fit):
    run(*fit, "--save", "saved")
    Path("new.csv").write_text("ID,shop,year\n0012,7,5\n123456789012345678901,8,5\n")
    lines = run(
        "predict", "saved", "new.csv", "--keep", "ID", "--keep", "Shop", "--format", "csv"
    ).out.split()
    assert [line.split(",")[1] for line in lines] == ["ID", "0012", "123456789012345678901"]
    assert lines[0].lower().count("shop") == 1
    assert "'order'" in run("predict", "saved", "new.csv", "--keep", "order").err


def test_a_fit_whose_sums_are_withheld_still_predicts(run, rows):
    fit = sh.lmer(
        "y ~ (1 | shop)", rows.drop_duplicates(["shop", "year"]).query("year < 3"), residual="diag(year)"
    )
    sh.save(fit, "saved")
    ran = run("predict", "saved", "new.csv", "--format", "csv")
    assert table(ran).prediction.tolist() == fit.predict(NEW).tolist()
    assert "needs --save-rows" in ran.err
    assert run("predict", "saved", "new.csv", "--interval", "confidence").status == 1


def test_a_league(run):
    season(teams=6).to_csv("games.csv", index=False)
    Path("next.csv").write_text(
        "Date,HomeTeam,AwayTeam,Neutral,id\n25/12/2020,t03,T01,yes,b\n24/12/2020,T00,T01,,a\n"
    )
    shown = run("league", "games.csv", "--as-of", "2020-09-20", "--save", "saved", "--save-rows")
    assert run("predict", "saved").out == shown.out
    fit, asked = sh.load("saved"), {"home": ["T03", "T00"], "away": ["T01", "T01"], "neutral": [True, False]}
    ran = run("predict", "saved", "next.csv", "--keep", "id", "--format", "csv")
    assert table(ran).id.tolist() == ["b", "a"]
    assert table(ran).p_home.tolist() == fit.predict(asked).p_home.tolist()
    assert ran.err == ""
    assert len(fit.history())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*MEANS, "--save", "rows.csv"), "is an input"),
        ((*MEANS, "--save", "out.csv", "--output", "OUT.csv"), "--save and --output both name"),
        ((*MEANS, "--save", "-"), "Name a file"),
        (("league", "--save-rows"), "Add --save FILE"),
        (("predict", "rows.csv", "new.csv"), "not a result saved by shrinkage"),
        (("predict", "rows.csv", "--output", "rows.csv"), "is an input"),
    ],
)
def test_refusals(run, arguments, message):
    ran = run(*arguments)
    assert (ran.status, ran.out) == (1, "")
    assert message in ran.err
