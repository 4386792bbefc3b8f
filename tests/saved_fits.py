"""Synthetic data, a model of each sort that can be saved, and all that can be read from a fit."""

from functools import cache

import numpy as np
import pandas as pd

import shrinkage as sh


@cache
def table(groups=12, visits=6):
    rng, n = np.random.default_rng(7), groups * visits
    g, t, h = np.arange(n) // visits, np.arange(n) % visits, rng.integers(0, 5, n)
    x, f = rng.normal(size=n), rng.choice(["a", "b", "c"], n)
    eta = 0.5 * x + 0.4 * (f == "b") + 1.2 * rng.normal(size=groups)[g] + 0.8 * rng.normal(size=5)[h]
    chance = 1 / (1 + np.exp(-eta))
    columns = {
        "g": [f"g{i}" for i in g],
        "other": [f"g{i}" for i in rng.integers(0, groups, n)],
        "h": h,
        "t": t,
        "plot": g,
        "x": x,
        "twice": 2 * x,
        "f": f,
        "w": rng.uniform(0.5, 2, n),
        "y": eta + 0.9 * rng.normal(size=groups)[g] * x + rng.normal(size=n),
        "won": np.where(rng.random(n) < chance, "yes", "no"),
        "hits": rng.binomial(9, rng.beta(6 * chance, 6 - 6 * chance)),
        "count": rng.poisson(np.exp(1.5 + eta) * rng.gamma(4, 1 / 4, n)) * (rng.random(n) > 0.25),
        "amount": rng.gamma(4, np.exp(eta) / 4),
        "share": rng.beta(20 * chance + 1, 21 - 20 * chance),
        "grade": np.array(["low", "mid", "high"])[np.digitize(eta + rng.logistic(size=n), [-0.7, 0.9])],
    }
    return pd.DataFrame(columns, pd.RangeIndex(100, 100 + n))


def new_rows():
    """With a new level, and a missing covariate."""
    rows = table().iloc[::11].reset_index(drop=True)
    rows.loc[1, "g"], rows.loc[2, "x"] = "new", np.nan
    return rows.assign(x=rows["x"] + 0.25, twice=2 * rows["x"] + 0.5)


def _relatives():
    animals = [f"g{i}" for i in range(14)] + ["new"]
    parents = {"sire": [None] * 4 + animals[:2] * 5 + [None], "dam": [None] * 5 + animals[2:4] * 5}
    return {"g": sh.Pedigree(pd.DataFrame({"animal": animals, **parents}))}


def _kinship():
    names, markers = [f"g{i}" for i in range(12)] + ["new"], np.random.default_rng(1).normal(size=(13, 30))
    return {"g": pd.DataFrame(markers @ markers.T / 30, names, names)}


def _lmer(formula, **options):
    return lambda: sh.lmer(formula, table(), **options)


def _glmer(formula, family, **options):
    return lambda: sh.glmer(formula, table(), family, **options)


def _empty_cell():
    data = table().assign(count=lambda rows: rows["count"] * (rows["f"] != "c"))
    return sh.glmer("count ~ x + f + (1 | g)", data, "poisson")


MODELS = {
    "linear": _lmer(
        "y ~ f * scale(x) + twice + offset(t / 20) + (1 + x | g) + (1 | h)", weights="w", contrasts="sum"
    ),
    "bases": _lmer(
        "y ~ poly(x, 2) + bs(w, df = 4) + f + (1 | g/f) + (1 | h)", reml=False, contrasts={"f": "b"}
    ),
    "no groups": _lmer("y ~ x + f"),
    "priors": _lmer(
        "y ~ x + f + (1 | g) + (1 | h)",
        priors={"g": sh.InverseGamma(3, 1), "h": "weak", "residual": sh.Fixed(1)},
    ),
    "members": _lmer("y ~ x + f + (1 | mm(g, other, weights = c(1, w))) + (1 | h)"),
    "pedigree": lambda: sh.lmer("y ~ x + f + (1 + x | g)", table(), relationships=_relatives()),
    "kinship": lambda: sh.lmer("y ~ x + f + (1 | g)", table(), relationships=_kinship()),
    "patterned": _lmer("y ~ x + f + cs(0 + f | g)"),
    "iterative": _lmer("y ~ x + f + (1 | g) + (1 | h)", solver="iterative"),
    "structured": _lmer("y ~ x + f + (1 | g)", residual="ar1(t | g)"),
    "unstructured": _lmer("y ~ x + f", residual="us(t | g)"),
    "variances": _lmer("y ~ x + f + (1 | h)", residual="diag(f)", weights="w"),
    "field": lambda: sh.lmer(
        "y ~ x + f + (1 | h)", table().drop([108, 109, 140]), residual="ar1(plot):ar1(t)"
    ),
    "binomial": _glmer("won ~ x + f + (1 | g)", "binomial", link="probit", quadrature=5),
    "crossed binomial": _glmer("won ~ x + f + (1 | g) + (1 | h)", "binomial", quadrature=9),
    "generalised": _glmer(
        "count ~ x + f + offset(w / 10) + (1 | g)", "negative-binomial", zero="x", quadrature=1
    ),
    "gamma": _glmer("amount ~ x + f + (1 | g) + (1 | h)", "gamma", dispersion="f"),
    "beta": _glmer("share ~ x + f + (1 | g)", "beta", priors="weak", quadrature=1),
    "beta-binomial": _glmer(
        "cbind(hits, 9 - hits) ~ x + f + (1 | g)", "beta-binomial", zero="1", quadrature=1
    ),
    "ordinal": _glmer("grade ~ x + f + (1 | g)", "ordinal", grades=["low", "mid", "high"], quadrature=1),
    "empty cell": _empty_cell,
    "related counts": lambda: sh.glmer(
        "count ~ x + f + (1 | g)", table(), "poisson", relationships=_relatives()
    ),
}

# What every loaded fit gives, if the original does.
READINGS = {
    "summary": lambda fit: str(fit),
    "facts": lambda fit: [fit.criterion, fit.aic, fit.bic, fit.sigma, fit.n_obs],
    "fixef": lambda fit: pd.concat([fit.fixef(0.9, part=part) for part in fit.parts]),
    "vcov": lambda fit: fit.vcov(),
    "varcomp": lambda fit: fit.varcomp(se=True),
    "covariance": lambda fit: fit.covariance("Residual" if fit.residual else next(iter(fit.groups), None)),
    "ranef": lambda fit: [fit.ranef(*term).table for term in fit.random_terms],
    "predict": lambda fit: fit.predict(new_rows()),
    "confidence": lambda fit: fit.predict(new_rows(), interval="confidence", level=0.8),
    "prediction": lambda fit: fit.predict(new_rows(), list(fit.groups)[:1], "prediction"),
    "population": lambda fit: fit.predict(new_rows(), False, "confidence", scale="link"),
    "average": lambda fit: fit.predict(new_rows(), interval="confidence", average=True),
    "probability": lambda fit: fit.predict(new_rows(), scale="probability"),
    "estimates": lambda fit: fit.estimates(new_rows()).table,
    "marginal means": lambda fit: fit.marginal_means("f", at={"x": 0}, average=True).contrasts,
    "r2": lambda fit: fit.r2(),
}


def read(fit, reading):
    """A refusal is a result too."""
    try:
        return reading(fit)
    except sh.ShrinkageError as refusal:
        return f"Refused: {refusal}"


def assert_same(found, expected, tolerance=1e-8):
    if isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_same(one, other, tolerance)
    elif isinstance(expected, pd.DataFrame | pd.Series):
        assert type(found) is type(expected), found
        pd.testing.assert_frame_equal(
            pd.DataFrame(found), pd.DataFrame(expected), rtol=tolerance, atol=tolerance
        )
    elif isinstance(expected, str):
        assert found == expected
    else:
        np.testing.assert_allclose(found, expected, tolerance, tolerance)
