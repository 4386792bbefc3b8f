"""Real models against lmerTest, emmeans, car and performance, stored by reference/regenerate_inference.py."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference.inference_models import CASES

import shrinkage as sh

REFERENCES = json.loads((Path(__file__).parents[1] / "reference" / "inference.json").read_text())
TOLERANCE = 1e-3
DF_TOLERANCE = 1e-2


@cache
def fitted(name, formula=None):
    case = CASES[name]
    if case.family == "gaussian":
        return sh.lmer(formula or case.formula, case.frame(), case.reml, case.weights)
    return sh.glmer(formula or case.formula, case.frame(), case.family, case.weights, quadrature=1)


def numbers(rows):
    return np.array([[np.nan if cell == "NA" else float(cell) for cell in row] for row in rows])


def having(key):
    return [name for name, reference in REFERENCES.items() if reference.get(key)]


def check(table, expected, columns):
    """Estimates and limits are judged against their standard errors, and p-values on the log scale."""
    expected = dict(zip(columns, numbers(expected).T, strict=True))
    assert len(table) == len(expected["df"])
    for name, desired in expected.items():
        actual = table[name].to_numpy(float)
        if name in ("estimate", "lower", "upper"):
            assert_allclose(actual / expected["se"], desired / expected["se"], 0, 5 * TOLERANCE, err_msg=name)
        elif name == "p_value":  # R's studentized range has an absolute error of about 1e-7
            assert_allclose(
                np.log(actual + 1e-5), np.log(desired + 1e-5), TOLERANCE, 2 * TOLERANCE, err_msg=name
            )
        else:
            assert_allclose(actual, desired, DF_TOLERANCE if "df" in name else TOLERANCE, 1e-5, err_msg=name)


def test_references_are_of_the_listed_cases():
    stored = {name: reference["formula"] for name, reference in REFERENCES.items()}
    assert stored == {name: case.formula for name, case in CASES.items()}
    assert len(having("singular")) >= 3


@pytest.mark.parametrize("name", having("fixef"))
def test_coefficients(name):
    check(fitted(name).fixef(), REFERENCES[name]["fixef"], ["estimate", "se", "df", "statistic", "p_value"])


@pytest.mark.parametrize("kind", ["2", "3"])
@pytest.mark.parametrize("name", CASES)
def test_anova(name, kind):
    table, expected = fitted(name).anova(int(kind)), REFERENCES[name]["anova"][kind]
    assert list(table.index) == expected["terms"]
    if "p_chi_squared" in table:
        table = table.drop(columns="p_value").rename(columns={"p_chi_squared": "p_value"})
    if len(table):
        check(table, expected["table"], list(table.columns))


@pytest.mark.parametrize(("name", "at"), [(n, at) for n in CASES for at in range(len(CASES[n].means))])
def test_marginal_means(name, at):
    asked = ({} if CASES[name].family == "gaussian" else {"method": "asymptotic"}) | CASES[name].means[at]
    means, expected = fitted(name).marginal_means(**asked), REFERENCES[name]["means"][at]
    columns = ["estimate", "se", "df", "lower", "upper"]
    check(means.table, expected["table"], columns)
    check(means.contrasts, expected["contrasts"], [*columns, "statistic", "p_value"])


@pytest.mark.parametrize(("name", "at"), [(n, at) for n in CASES for at in range(len(CASES[n].smaller))])
def test_likelihood_ratio(name, at):
    small, large = fitted(name, CASES[name].smaller[at]), fitted(name)
    for test in (sh.lrt(small, large), sh.lrt(large, small)):
        assert [test.statistic, test.df, test.p_chi_squared] == pytest.approx(
            REFERENCES[name]["lrt"][at], TOLERANCE
        )


def our_name(name):
    """lme4's cor_x.(Intercept)|g is corr((Intercept), x | g)."""
    name = re.sub(r"^cor_(.*)\.(.*)\|(.*)", r"corr(\2, \1 | \3)", name)
    return re.sub(r"^sd_(.*)\|(.*)", r"sd(\1 | \2)", name)


@pytest.mark.parametrize("name", having("profile"))
def test_profile_intervals(name):
    expected = REFERENCES[name]["profile"]
    table, limits = fitted(name).confint(), numbers(expected["limits"])
    assert len(table) == len(limits)
    actual, widths = table.loc[map(our_name, expected["names"]), ["lower", "upper"]], np.diff(limits)
    assert_allclose(actual / widths, limits / widths, rtol=0, atol=TOLERANCE)


@pytest.mark.parametrize("name", having("r2"))
def test_r2_and_icc(name):
    assert_allclose(fitted(name).r2(), REFERENCES[name]["r2"], TOLERANCE, 1e-9)
    assert_allclose(fitted(name).icc().iloc[-1][["icc", "unadjusted"]], REFERENCES[name]["icc"], TOLERANCE)
