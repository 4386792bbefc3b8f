"""Small, awkward data sets, on most of which lme4's default optimiser misses the best optimum."""

import json
from pathlib import Path

import pandas as pd
import pytest

import shrinkage as sh

CASES = json.loads((Path(__file__).parents[1] / "reference" / "hard-cases.json").read_text())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reaches_the_best_optimum(case):
    fit = sh.lmer(case["formula"], pd.DataFrame(case["data"]), reml=case["reml"], weights=case.get("weights"))
    assert fit.criterion == pytest.approx(case["criterion"], abs=1e-3)
    assert fit.converged
    if "fixed_effects" not in case:
        return
    assert fit.n_obs == case["n_used"]
    assert fit.singular == case["singular"]
    assert fit.sigma == pytest.approx(case["sigma"], rel=1e-3)
    table = fit.fixef()
    assert list(table.index) == [name.replace("`", "") for name in case["fixed_effects"]]
    for name, value in case["fixed_effects"].items():
        estimate, se = table.loc[name.replace("`", ""), ["estimate", "se"]]
        # A thousandth of an intercept of 1e10 would hide any error, so the standard error caps it.
        tolerance = min(1e-3 * max(abs(value), se), 1e-2 * se)
        assert estimate == pytest.approx(value, abs=tolerance), name
