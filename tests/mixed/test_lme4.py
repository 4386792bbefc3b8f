"""Real models against lme4's and blme's best fits, stored by tests/reference/regenerate.py."""

import json
from pathlib import Path

import numpy as np
import pytest
from reference.models import MODELS

import shrinkage as sh

REFERENCES = json.loads((Path(__file__).parents[1] / "reference" / "lme4.json").read_text())
CRITERION_TOLERANCE = 1e-4
TOLERANCE = 1e-3


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def frame(name):
    return MODELS[name].frame()


@pytest.fixture(scope="module")
def fit(name, frame):
    model = MODELS[name]
    priors = model.priors
    if isinstance(priors, dict):
        priors = {group: sh.InverseGamma(*prior) for group, prior in priors.items()}
    return sh.lmer(model.formula, frame, reml=model.reml, weights=model.weights, priors=priors)


@pytest.fixture(scope="module")
def expected(name):
    return REFERENCES[name]


def assert_close(actual, desired, scale=0.0, what=""):
    """Within TOLERANCE of the larger of the value and `scale`; where both are zero, exactly zero."""
    actual, desired = np.asarray(actual, dtype=float), np.asarray(desired, dtype=float)
    assert actual.shape == desired.shape, what
    allowed = TOLERANCE * np.maximum(np.abs(desired), scale)
    assert (np.abs(actual - desired) <= allowed).all(), f"{what}: {actual} is not {desired}"


def lme4_label(label):
    return ":".join(map(str, label)) if isinstance(label, tuple) else str(label)


def test_references_are_of_the_listed_models():
    stored = {name: reference["formula"] for name, reference in REFERENCES.items()}
    assert stored == {name: model.formula for name, model in MODELS.items()}


def test_criterion(fit, expected):
    assert fit.criterion == pytest.approx(expected["criterion"], abs=CRITERION_TOLERANCE)
    assert fit.converged
    assert fit.singular == expected["singular"]
    assert fit.n_obs == expected["n_obs"]
    if "aic" in expected:
        assert fit.aic == pytest.approx(expected["aic"], abs=CRITERION_TOLERANCE)
        assert fit.bic == pytest.approx(expected["bic"], abs=CRITERION_TOLERANCE)


def test_fixed_effects(fit, expected):
    table, fixed = fit.fixef(), expected["fixef"]
    assert list(table.index) == fixed["names"]
    assert_close(table["estimate"], fixed["estimate"], fixed["se"], "estimate")
    assert_close(table["se"], fixed["se"], what="se")


def test_variance_components(fit, expected):
    table = fit.varcomp()
    assert table["group"].iloc[-1] == "Residual"
    assert set(table["group"].iloc[:-1]) == set(expected["groups"])
    assert_close([fit.sigma, table["sd"].iloc[-1]], [expected["sigma"]] * 2, what="sigma")
    assert_close(table["variance"], table["sd"] ** 2, what="variance")
    for group, reference in expected["groups"].items():
        terms, covariance = reference["terms"], np.array(reference["covariance"])
        sd = np.sqrt(np.diag(covariance))
        rows = table[table["group"] == group]
        assert list(rows["term"]) == terms
        assert_close(rows["sd"], sd, what=f"sd of {group}")
        # Doubled, since a covariance carries the errors of two standard deviations.
        assert_close(fit.covariance(group).loc[terms, terms], covariance, 2 * np.outer(sd, sd), group)


def test_group_effects(fit, expected):
    for group, reference in expected["groups"].items():
        for term, blup, condsd in zip(
            reference["terms"], reference["blup"], reference["condsd"], strict=True
        ):
            table = fit.ranef(group, term=term).table
            assert len(table) == reference["n_levels"]
            table = table.set_axis([lme4_label(label) for label in table.index]).loc[reference["labels"]]
            assert_close(table["estimate"], blup, condsd, f"{term} of {group}")
            assert_close(table["condsd"], condsd, what=f"condsd for {term} of {group}")


def test_fitted_values_and_predictions(name, frame, fit, expected):
    rows = expected["rows"]
    new = frame.loc[rows].assign(**MODELS[name].at)
    actual = {
        "fitted": fit.fitted().loc[rows],
        "residuals": fit.residuals().loc[rows],
        "predicted": fit.predict(new),
        "predicted_without_groups": fit.predict(new, groups=False),
    }
    for what, values in actual.items():
        np.testing.assert_allclose(
            values, expected[what], rtol=0, atol=TOLERANCE * expected["sigma"], err_msg=what
        )
