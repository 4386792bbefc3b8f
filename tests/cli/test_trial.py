import io
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage as sh

NESTED = ("trial", "oats.csv", "--replicate", "rep")


@pytest.fixture
def plots(run):
    rng, plot = np.random.default_rng(0), np.arange(36)
    gen = np.concatenate([rng.permutation(12) for _ in range(3)])
    y = (rng.normal(20, 2, 12)[gen] + rng.normal(size=9)[plot // 4] + rng.normal(size=36)).round(2)
    names = [f"V{i:02}" for i in gen]
    plots = pd.DataFrame({"plot": plot, "rep": plot // 12, "block": plot % 12 // 4, "gen": names, "yield": y})
    plots.to_csv("oats.csv", index=False)
    return plots


def test_csv_and_json_hold_the_librarys_results(run, plots):
    expected = sh.trial(plots, replicate="rep")
    table = pd.read_csv(io.StringIO(run(*NESTED, "--format", "csv").out), index_col="gen")
    assert_allclose(table.sort_index(), expected.table)
    record = json.loads(run(*NESTED, "--show", "ranks", "--format", "json").out)
    assert record["heritability"] == pytest.approx(expected.heritability)
    assert record["average_sed"] == pytest.approx(expected.average_sed.to_dict())
    assert_allclose([row["variance"] for row in record["varcomp"]], expected.varcomp()["variance"])
    assert record["design"]["blocks"] == 9
    assert record["ranks"][0]["p_best"] == expected.ranks()["p_best"][expected.estimate.idxmax()]


def test_it_asks_about_a_column_that_it_was_not_given(run, plots):
    asked = run("trial", "oats.csv")
    assert (asked.status, asked.out) == (1, "")
    assert "'rep'" in asked.err
    assert "--no-replicate" in asked.err
    assert "36 plots in 3 blocks" in run("trial", "oats.csv", "--no-replicate").out
    assert "contradict" in run(*NESTED, "--no-replicate").err


def test_a_file_as_people_save_it(run, plots):
    expected = run(*NESTED).out
    text = plots.rename(columns=str.upper).assign(remark="").to_csv(index=False, sep=";", decimal=",")
    Path("oats.csv").write_text(f"Oats, spring\n\n{text}\n")
    assert run(*NESTED).out == expected
    assert "'REP'" in run("trial", "oats.csv").err


def test_where(run, plots):
    assert "24 plots in 6 blocks" in run(*NESTED, "--where", "plot < 24").out
    assert "No row meets" in run(*NESTED, "--where", "plot < 0").err


def test_a_missing_default_column_names_its_option(run, plots):
    plots.rename(columns={"block": "strip"}).to_csv("oats.csv", index=False)
    assert "Give --block one of" in run(*NESTED).err


@pytest.fixture
def sites(plots):
    rng = np.random.default_rng(1)
    parts = [plots.assign(**{"trial site": name}) for name in "abc"]
    sites = pd.concat(parts).assign(stand=rng.normal(size=108).round(2))
    sites["yield"] = (sites["yield"] + rng.normal(size=108)).round(2)
    sites.to_csv("oats.csv", index=False)
    return sites


def test_the_options_that_it_offers_can_be_pasted(run, sites):
    offer = re.search(r"sites or years: (.*?) \(", " ".join(run(*NESTED).err.split()))[1]
    assert "3 environments" in run(*NESTED, *shlex.split(offer)).out
    assert "environments" not in run(*NESTED, "--as-given").out
    assert "108 samples" in run(*NESTED, "--subsamples").out


def test_the_tables_of_a_series_are_the_librarys(run, sites):
    options = [
        "--environment",
        "trial site",
        "--checks",
        "V00, V01",
        "--covariates",
        "stand",
        "--format",
        "csv",
    ]
    result = sh.trial(
        sites, replicate="rep", environment="trial site", checks=["V00", "V01"], covariates="stand"
    )
    for view, expected in {
        "--top 3": result.selection(3),
        "--versus V00": result.versus("V00").sort_values("difference", ascending=False),
        "--table stability": result.stability(),
        "--table by-environment": result.by_environment(),
    }.items():
        found = pd.read_csv(io.StringIO(run(*NESTED, *options, *view.split()).out))
        assert_allclose(found[expected.columns], expected, rtol=1e-6)
    assert "Give one of them" in run(*NESTED, "--top", "3", "--versus", "V00").err


def test_a_field_without_blocks(run, plots):
    plots.assign(row=plots["plot"] // 6, col=plots["plot"] % 6).drop(columns=["rep", "block"]).to_csv(
        "oats.csv"
    )
    assert "--no-block" in run("trial", "oats.csv").err
    field = ["--no-block", "--row", "row", "--column", "col", "--table", "outliers", "--report", "field.html"]
    assert "No blocks: 36 plots" in run("trial", "oats.csv", *field).out
    assert Path("field.html").read_text(encoding="utf-8").count("<rect class=") == 72


def test_no_blocks_are_assumed_once_every_column_is_in_use(run, sites):
    sites.drop(columns=["plot", "block"]).to_csv("oats.csv", index=False)
    assert "Give --block one of" in run(*NESTED, "--environment", "trial site").err
    assert run(*NESTED, "--environment", "trial site", "--covariates", "stand").status == 0


def test_a_relationship_file_ranks_untested_lines(run, plots):
    names = [f"V{k:02}" for k in range(14)]
    pedigree = pd.DataFrame({"line": names, "sire": ["A", "B"] * 7, "dam": "C"})
    pedigree.to_csv("lines.csv", index=False)
    expected = sh.trial(plots, replicate="rep", relationship=sh.Pedigree(pedigree, "line"))
    shown = run(*NESTED, "--relationship", "lines.csv", "--format", "csv", "--report", "oats.html").out
    table = pd.read_csv(io.StringIO(shown), index_col="gen")
    assert_allclose(table["estimate"][expected.estimate.index], expected.estimate)
    assert table.loc["V13", "n"] == 0
    assert run(*NESTED, "--relationship", "lines.csv", "--output", "lines.csv").status == 1


def test_the_plainer_model_can_be_asked_for(run, plots):
    noisy = plots.assign(site=2, **{"yield": np.random.default_rng(0).normal(20, 15, 36)})
    pd.concat([plots.assign(site=1), noisy]).eval("row = plot // 4").eval("col = plot % 4").to_csv(
        "oats.csv", index=False
    )
    series = (*NESTED, "--environment", "site", "--row", "row", "--column", "col")
    for options, expected in {(): True, ("--one-variance", "--no-spatial"): False}.items():
        shown = run(*series, *options).out
        assert ("variance for each environment" in shown) == ("Spatial correlation" in shown) == expected
