"""Structured models against the fits of nlme, mmrm and lme4 that tests/reference/structures.py stored."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from reference import structures
from reference.structures import MODELS, RELATED

import shrinkage as sh

REFERENCES = json.loads(Path(structures.__file__).with_suffix(".json").read_text())
CRITERION_TOLERANCE = 1e-4
TOLERANCE = 1e-3


@cache
def fitted(name):
    model = MODELS[name]
    options = {"weights": model.weights}
    if model.related:
        options["relationships"] = {group: RELATED[key].given() for group, key in model.related.items()}
    if model.family:
        return sh.glmer(model.formula, model.frame(), model.family, quadrature=1, **options)
    return sh.lmer(model.formula, model.frame(), reml=model.reml, residual=model.residual, **options)


@pytest.fixture
def fit(name, request):
    if MODELS[name].needs_shared:
        request.getfixturevalue("shared")
    return fitted(name)


def assert_close(actual, desired, scale=0.0):
    """Within TOLERANCE of the larger of the value and `scale`."""
    actual, desired = np.asarray(actual, float), np.asarray(desired, float)
    assert actual.shape == desired.shape
    allowed = TOLERANCE * np.maximum(np.abs(desired), scale)
    assert (np.abs(actual - desired) <= allowed).all(), f"{actual} is not {desired}"


def with_column(column):
    return [name for name in MODELS if column in REFERENCES[name]["fixef"]]


def test_references_are_of_the_listed_models():
    stored = {name: (reference["formula"], reference["residual"]) for name, reference in REFERENCES.items()}
    assert stored == {name: (model.formula, model.residual) for name, model in MODELS.items()}


@pytest.mark.parametrize("name", MODELS)
def test_criterion(name, fit):
    assert fit.n_obs == REFERENCES[name]["n_obs"]
    assert fit.criterion == pytest.approx(REFERENCES[name]["criterion"], abs=CRITERION_TOLERANCE)
    assert fit.converged


@pytest.mark.parametrize("name", MODELS)
def test_fixed_effects(name, fit):
    expected = REFERENCES[name]["fixef"]
    assert list(fit.coefficients.index) == expected["names"]
    assert_close(fit.coefficients, expected["estimate"], expected["se"])
    assert_close(np.sqrt(np.diag(fit.vcov())), expected["se"])


@pytest.mark.parametrize("name", MODELS)
def test_variances_and_correlations(name, fit):
    table, rows = fit.varcomp(), REFERENCES[name]["varcomp"]
    assert len(table) == len(rows)
    largest = max(row["variance"] for row in rows)
    for row in rows:
        mine = table[table["group"] == row["group"]].copy()
        shared = [column for column in table if column.startswith("rho")]
        mine[shared] = mine[shared].bfill()  # a pattern's correlation stands in its last row
        if row["term"] is None:  # one variance for several columns, whatever it is called
            named = [other["term"] for other in rows if other["group"] == row["group"]]
            mine = mine[~mine["term"].isin(named)]
        else:
            mine = mine[mine["term"].astype(str) == row["term"]]
        assert len(mine) == 1, row
        found = mine.iloc[0].dropna()
        assert_close(found["variance"], row["variance"], TOLERANCE * largest)
        correlations = [key for key in row if key.startswith(("rho", "corr_"))]
        assert_close(found[correlations], [row[key] for key in correlations], 1.0)


@pytest.mark.parametrize("name", [name for name in MODELS if REFERENCES[name]["effects"]])
def test_group_effects(name, fit):
    for expected in REFERENCES[name]["effects"]:
        table = fit.ranef(expected["group"], expected["term"], prior="normal").table
        assert len(table) == expected["n_levels"]
        labels = [":".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in table.index]
        table = table.set_axis(labels).loc[expected["labels"]]
        scale = max(*expected["condsd"], 0.1 * fit.sigma)
        assert_close(table["estimate"], expected["estimate"], scale)
        assert_close(table["condsd"], expected["condsd"], scale)


@pytest.mark.parametrize("name", with_column("df"))
def test_satterthwaite(name, fit):
    assert_close(fit.fixef()["df"], REFERENCES[name]["fixef"]["df"])


@pytest.mark.parametrize("name", with_column("kenward_roger_se"))
def test_kenward_roger(name, fit):
    table, expected = fit.fixef(method="kenward-roger"), REFERENCES[name]["fixef"]
    assert_close(table["se"], expected["kenward_roger_se"])
    assert_close(table["df"], expected["kenward_roger_df"])
