"""Two treatments in four blocks, where every test is the paired t test."""

import json
from pathlib import Path

import pytest
from scipy import stats

OLD, NEW = [1, 5, 9, 14], [2, 8, 11, 18]
PAIRED = stats.ttest_rel(OLD, NEW)


@pytest.fixture
def fit(run):
    rows = [f"{g},{t},{y}" for t, values in (("a", OLD), ("b", NEW)) for g, y in enumerate(values)]
    Path("data.csv").write_text("\n".join(["g,t,y", *rows]))
    return lambda *options: run("fit", "data.csv", "y ~ t + (1|g)", *options)


def parsed(done):
    assert done.status == 0, done.err
    return json.loads(done.out)


@pytest.mark.parametrize("options", [["--show", "anova"], ["--type", "2"]])
def test_anova(fit, options):
    (row,) = parsed(fit(*options, "--format", "json"))
    expected = [3, PAIRED.statistic**2, PAIRED.pvalue]
    assert [row["den_df"], row["statistic"], row["p_value"]] == pytest.approx(expected, rel=2e-3)


def test_asymptotic_anova(fit):
    (row,) = parsed(fit("--show", "anova", "--method", "asymptotic", "--format", "json"))
    assert row["p_value"] == pytest.approx(stats.chi2.sf(PAIRED.statistic**2, 1), rel=2e-2)


def test_means_and_contrasts(fit):
    means = parsed(fit("--factor", "t", "--format", "json"))
    assert {row["t"]: row["estimate"] for row in means} == pytest.approx({"a": 7.25, "b": 9.75})
    (row,) = parsed(fit("--show", "contrasts", "--factor", "t", "--level", "0.9", "--format", "json"))
    assert [row["lower"], row["upper"]] == pytest.approx(PAIRED.confidence_interval(0.9), rel=2e-3)


def test_confint(fit):
    rows = parsed(fit("--method", "wald", "--format", "json"))
    assert [-rows[1]["upper"], -rows[1]["lower"]] == pytest.approx(PAIRED.confidence_interval(), rel=2e-3)
    assert "95% profile intervals" in fit("--show", "confint").out
    assert "bootstrap intervals" in (first := fit("--replicates", "50").out)
    assert fit("--replicates", "50").out == first


def test_r2(fit):
    noise = stats.tvar([new - old for old, new in zip(OLD, NEW, strict=True)]) / 2
    total = (stats.tvar(OLD) + stats.tvar(NEW)) / 2
    assert parsed(fit("--show", "r2", "--format", "json"))["icc"][0]["icc"] == pytest.approx(
        1 - noise / total, 1e-3
    )
    assert fit("--show", "r2", "--format", "csv").out.startswith("measure,of,value")


def test_a_new_response_is_less_certain_than_its_mean(fit):
    Path("new.csv").write_text("g,t\n1,a\n")
    mean, new = (
        parsed(fit("--predict", "new.csv", "--interval", kind, "--format", "json"))[0]
        for kind in ("confidence", "prediction")
    )
    assert new["lower"] < mean["lower"] < mean["prediction"] < mean["upper"] < new["upper"]


def test_a_binomial_response_may_be_two_labels(run):
    Path("data.csv").write_text("g,y\n" + "".join(f"{g},yes\n{g},yes\n{g},yes\n{g},no\n" for g in "abcd"))
    summary = parsed(run("fit", "data.csv", "y ~ (1|g)", "--family", "binomial", "--ml", "--format", "json"))
    assert summary["fixef"][0]["estimate"] == pytest.approx(stats.logistic.ppf(0.75), rel=1e-4)
    assert (summary["family"], summary["overdispersion"]) == ("binomial", None)


def test_a_poisson_summary_has_the_overdispersion(fit):
    assert (
        parsed(fit("--family", "poisson", "--solver", "exact", "--format", "json"))["overdispersion"]["df"]
        == 5
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--family poisson --reml", "no REML"),
        ("--show means", "--factor COLUMN"),
        ("--show anova --factor t", "--show means or contrasts"),
        ("--interval confidence", "--predict FILE"),
        ("--factor t --at t", "COLUMN=VALUE"),
        ("--method wald --replicates 9", "--method bootstrap"),
    ],
)
def test_refusals(fit, options, message):
    done = fit(*options.split())
    assert done.status != 0
    assert message in done.err


@pytest.mark.parametrize("view", [[], ["--type", "3"], ["--show", "contrasts", "--factor", "t"]])
def test_kenward_and_rogers_method(fit, view):
    rows = parsed(fit(*view, "--method", "kenward-roger", "--format", "json"))
    assert rows[-1]["p_value"] == pytest.approx(PAIRED.pvalue, rel=1e-4)
    assert "Kenward and Roger's" in fit(*view, "--method", "kenward-roger").out
    assert "needs REML" in fit(*view, "--method", "kenward-roger", "--ml").err


def test_a_linear_hypothesis(fit):
    shifted = stats.ttest_rel([old + 1 for old in OLD], NEW)
    test = parsed(fit("--test", "tb = 1", "--format", "json"))
    assert [test["p_value"], test["table"][0]["p_value"]] == pytest.approx([shifted.pvalue] * 2, rel=2e-3)
    assert (
        fit("--test", "tb", "--test", "(Intercept)", "--format", "csv")
        .out.splitlines()[3]
        .startswith("(joint)")
    )
    assert parsed(fit("--family", "poisson", "--test", "tb", "--format", "json"))["p_chi_squared"] < 1
    assert "F = " in fit("--test", "tb = 1").out
    assert "Say what to test" in fit("--show", "test").err
    assert "does not apply" in fit("--show", "confint", "--method", "kenward-roger").err


def test_the_shape_of_the_effects_is_learned_or_assumed(run):
    means = [9.0, *(0.5 * stats.norm.ppf((g + 0.5) / 60) for g in range(60))]
    rows = [f"{g},{mean + noise}" for g, mean in enumerate(means) for noise in (-1, 0, 1)]
    Path("star.csv").write_text("\n".join(["g,y", *rows]))
    model = ("fit", "star.csv", "y ~ (1|g)")
    options = (["--prior", "normal"], ["--show", "ranef"], ["--prior", "auto", "--prior", "weak"])
    normal, default, auto = (parsed(run(*model, *each, "--format", "json"))[0] for each in options)
    assert normal["estimate"] == default["estimate"] < 7.5 < auto["estimate"]
    assert normal["upper"] < 9 < default["upper"]
    assert "the population has" in run(*model, "--show", "ranks").out
    assert "does not apply to anova" in run(*model, "--prior", "auto", "--show", "anova").err


def test_contrasts_and_a_control(fit):
    gap = (sum(NEW) - sum(OLD)) / 4
    for choice, term, estimate in (("sum", "t1", -gap / 2), ("t=b", "ta", -gap)):
        row = parsed(fit("--contrasts", choice, "--show", "fixef", "--format", "json"))[1]
        assert [row["term"], row["estimate"]] == [term, pytest.approx(estimate)]
    (row,) = parsed(fit("--factor", "t", "--versus", "a", "--format", "json"))
    assert [row["estimate"], row["p_value"]] == pytest.approx([gap, PAIRED.pvalue], rel=2e-3)
    assert "once for each" in fit("--contrasts", "sum", "--contrasts", "t=b").err


def test_slopes(fit, run):
    def slopes(*options):
        return run("fit", "data.csv", "y ~ t * g", "--slope", "g", *options, "--format", "json")

    old, new = (stats.linregress(range(4), values).slope for values in (OLD, NEW))
    assert [row["estimate"] for row in parsed(slopes("--by", "t"))] == pytest.approx([old, new])
    assert parsed(slopes("--by", "t", "--versus", "a"))[0]["estimate"] == pytest.approx(new - old)
    assert parsed(slopes())[0]["estimate"] == pytest.approx((old + new) / 2)
    assert "--slope COLUMN" in fit("--show", "slopes").err


def test_a_sequence_of_models(fit):
    rows = parsed(fit("--against", "y ~ (1|g)", "--against", "y ~ 1", "--format", "json"))
    assert [row["formula"] for row in rows] == ["y ~ 1", "y ~ (1|g)", "y ~ t + (1|g)"]
    assert rows[2]["statistic"] == pytest.approx(rows[1]["criterion"] - rows[2]["criterion"])
    assert "against the one before" in fit("--against", "y ~ (1|g)", "--contrasts", "t=b").out
    assert "--against FORMULA" in fit("--show", "lrt").err


def test_errors_of_variances(fit):
    residual = parsed(fit("--se", "--format", "json"))[1]
    assert residual["se"] == pytest.approx(residual["variance"] * (2 / 3) ** 0.5, rel=1e-3)


def test_a_simulated_study(fit):
    Path("plan.csv").write_text("g,t\n8,a\n8,b\n9,a\n")
    assumed = [f"--assume={each}" for each in ("(Intercept)=1", "tb=2", "var(g)=0", "sigma=1e-9")]
    rows = parsed(fit("--simulate", "plan.csv", "--replicates", "2", *assumed, "--format", "json"))
    assert [row["sim_2"] for row in rows] == pytest.approx([1, 3, 1])
    assert "NAME=NUMBER" in fit("--simulate", "plan.csv", "--assume", "tb").err
    assert "--simulate FILE" in fit("--assume", "tb=1").err
