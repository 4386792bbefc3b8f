"""`fit` gives the library's answers for members, related levels and residual structures in files."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage as sh

rng = np.random.default_rng(0)
PARENTS = pd.DataFrame({"id": range(1, 31), "sire": [0] * 6 + [1, 2, 3] * 8, "dam": [0] * 6 + [4, 5] * 12})
MARKERS = pd.DataFrame(rng.integers(0, 3, (30, 40)), pd.Index(range(1, 31), name="id")).add_prefix("m")
ROWS = pd.DataFrame({"id": np.arange(3, 31).repeat(4), "week": [1, 2, 3, 4] * 28, "x": rng.normal(size=112)})
ROWS["arm"], ROWS["w"] = np.where(ROWS.id % 2, "new", "old"), rng.uniform(0.5, 2, 112)
ROWS["a"], ROWS["b"] = rng.integers(1, 6, 112), np.where(ROWS.week < 4, rng.integers(4, 9, 112), np.nan)
ROWS["y"] = rng.normal(size=31)[ROWS.id] + ROWS.a - ROWS.b.fillna(0) / 2 + rng.normal(size=112) * ROWS.week
ROWS["k"] = rng.poisson(np.exp(ROWS.y / 5))
MEMBERS = "y ~ arm + x + (1 | mm(a, b, weights = c(1, -w)))"
RELATED = "y ~ arm + x + (1 | id)"
MODELS = {
    "members": (MEMBERS, [], {}),
    "pedigree": (
        RELATED,
        ["--relationship", "id=parents.csv"],
        {"relationships": {"id": sh.Pedigree(PARENTS)}},
    ),
    "residual": ("y ~ arm + x", ["--residual", "us(week | id)"], {"residual": "us(week | id)"}),
}


@pytest.fixture
def fit(run):
    for name, table in {"rows": ROWS, "parents": PARENTS}.items():
        table.to_csv(f"{name}.csv", index=False)

    def fit(*arguments, file="rows.csv"):
        done = run("fit", file, *arguments, "--format", "csv")
        assert done.status == 0, done.err
        return pd.read_csv(io.StringIO(done.out))

    return fit


@pytest.mark.parametrize("name", MODELS)
def test_views_are_the_librarys(fit, name):
    formula, options, keywords = MODELS[name]
    expected = sh.lmer(formula, ROWS, **keywords)
    assert_allclose(fit(formula, *options, "--se").se, expected.varcomp(se=True).se, rtol=1e-6)
    assert_allclose(fit(formula, *options, "--show", "fitted").fitted, expected.fitted(), atol=1e-8)
    assert_allclose(fit(formula, *options, "--factor", "arm").se, expected.marginal_means("arm").table.se)
    found = fit(formula, *options, "--predict", "rows.csv", "--interval", "prediction")
    assert_allclose(found.upper, expected.predict(ROWS, interval="prediction").upper, atol=1e-8)
    found = fit(formula, *options, "--simulate", "rows.csv")
    assert_allclose(found.sim_1, expected.simulate(1, 0, new_data=ROWS)[0], atol=1e-8)
    found = fit(formula, *options, "--against", "y ~ arm")
    smaller = sh.lmer("y ~ arm", ROWS, residual=keywords.get("residual"))
    assert found.statistic.iloc[-1] == pytest.approx(sh.lrt(smaller, expected).statistic)
    if expected.groups:
        effects = expected.ranef().estimate.sort_values(ascending=False)
        found = fit(formula, *options, "--show", "ranef")
        assert sorted(found.iloc[:, 0]) == sorted(effects.index)
        assert_allclose(found.estimate, effects, atol=1e-8)


def test_new_rows_keep_their_weights(fit):
    found = fit(RELATED, "--weights", "w", "--predict", "rows.csv", "--interval", "prediction")
    assert_allclose(found.se, sh.lmer(RELATED, ROWS, weights="w").predict(ROWS, interval="prediction").se)


def test_the_summary_and_the_report_name_the_residual(fit, run):
    done = run(
        "fit", "rows.csv", "y ~ x", "--residual", "diag(week)", "--format", "json", "--report", "a.html"
    )
    record, page = json.loads(done.out), Path("a.html").read_text(encoding="utf-8")
    deviations = [row["sd"] for row in record["varcomp"]]
    assert record["residual"] == "diag(week)"
    assert "with residuals diag(week)" in page
    assert f"standard deviation of {min(deviations):.4g} to {max(deviations):.4g}." in page


@pytest.mark.parametrize("table", [MARKERS, sh.kinship(MARKERS)], ids=["markers", "matrix"])
def test_a_sole_factor_needs_no_name(fit, table):
    table.to_csv("lines.csv")
    expected = sh.glmer("k ~ (1 | id)", ROWS, "poisson", relationships={"id": sh.kinship(MARKERS)})
    found = fit("k ~ (1 | id)", "--family", "poisson", "--relationship", "lines.csv", "--show", "varcomp")
    assert_allclose(found.variance, expected.varcomp().variance, rtol=1e-5)


@pytest.mark.parametrize("name", ["mm(a,b)", "mm(a, b, weights = c(1, -w))"])
def test_members_may_be_related(fit, name):
    assert len(fit(MEMBERS, "--relationship", f"{name}=parents.csv", "--group", name)) == len(PARENTS)


@pytest.mark.parametrize(
    ("spell", "options"),
    [
        (lambda number: number, {}),  # 4 in one column, and 4.0 in the one with empty places
        (lambda number: f"P{number:.0f}", {"na_rep": "NA"}),
        (lambda number: f"{number:03.0f}", {"na_rep": "NA"}),
        (lambda number: "ABCDEFGHI"[int(number)] * 3, {"na_rep": "NA"}),
        (lambda number: "guest" if number == 8 else f"{number:.0f}", {"na_rep": "N/A"}),
    ],
)
def test_members_are_one_population_with_empty_places(fit, spell, options):
    spelled = {name: ROWS[name].map(spell, na_action="ignore") for name in "ab"}
    ROWS.assign(**spelled).to_csv("spelled.csv", index=False, **options)
    expected = sh.lmer(MEMBERS, ROWS)
    assert len(fit(MEMBERS, "--show", "ranef", file="spelled.csv")) == 8
    found = fit(MEMBERS, "--predict", "spelled.csv", file="spelled.csv")
    assert_allclose(found.prediction, expected.fitted(), atol=1e-7)


def test_namibia_is_a_member_among_countries(fit, run):
    codes = dict(enumerate(["AO", "BW", "ZA", "NA", "ZM", "ZW", "MZ", "LS"], 1))
    games = ROWS.query("a != b").assign(a=ROWS.a.map(codes), b=ROWS.b.map(codes))
    games.to_csv("games.csv", index=False)
    done = run("fit", "games.csv", MEMBERS)
    assert "8 levels" in done.out
    assert "'NA' is read as one" in done.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([RELATED, "--relationship", "animal=parents.csv"], "no grouping factor 'animal'"),
        ([f"{RELATED} + (1 | a)", "--relationship", "parents.csv"], "GROUP=FILE"),
        ([RELATED, "--relationship", "parents.csv", "--relationship", "id=parents.csv"], "two relationships"),
        (["y ~ x", "--relationship", "parents.csv"], "Add one"),
        ([RELATED, "--relationship", "id=parent.csv"], "no file 'parent.csv'"),
        ([RELATED, "--relationship", "parents.csv", "-o", "parents.csv"], "parents.csv"),
        (["y ~ x", "--residual", "diag(arm)", "--show", "ranks"], "no random term"),
        (["y ~ x", "--residual", "ar1(weak | id)"], "Did you mean 'week'"),
        (["y ~ x", "--residual", "ar1(week | arm)"], "more than once, in rows 2, 10"),
        (["k ~ x", "--family", "poisson", "--residual", "diag(arm)"], "no residuals"),
    ],
)
def test_refusals(fit, run, arguments, cause):
    done = run("fit", "rows.csv", *arguments)
    assert (done.status, done.out) == (1, "")
    assert cause in " ".join(done.err.split())
