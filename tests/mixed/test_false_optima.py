"""The fit is the lowest point of a grid over the variance, however uneven the data or strong the prior."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dense import Dense, indicators, with_intercept
from scipy.special import gammaln

import shrinkage as sh

FAULTS = Path(__file__).parent / "faults"
SEEDS = [*range(18), 19, 27, 34, 35, 49, 60, 116, 210]
VARIANCES = np.append(0, np.logspace(-12, 8, 161))


def test_a_few_precise_studies_do_not_hide_the_others():
    data = pd.read_csv(FAULTS / "unequal_studies.csv")
    fit = sh.lmer("effect ~ (1 | study)", data, weights="precision", priors={"residual": sh.Fixed(1)})
    assert (fit.varcomp().sd[0], fit.criterion) == pytest.approx((1.11641, 30.761), rel=2e-5)


def test_a_few_long_exposures_do_not_hide_the_others():
    data = pd.read_csv(FAULTS / "unequal_exposures.csv")
    fit = sh.glmer("y ~ offset(log(e)) + (1 | g)", data, "poisson", quadrature=1)
    assert (fit.varcomp().sd[0], fit.criterion) == pytest.approx((0.48299, 142.125), rel=2e-5)


def test_a_strong_prior_has_a_minimum_of_its_own():
    data = pd.read_csv(FAULTS / "strong_prior.csv")
    fit = sh.lmer("y ~ x + (1 | g)", data, priors={"g": sh.InverseGamma(5, 1e-4)})
    assert fit.varcomp().variance[0] == pytest.approx(1.667e-5, rel=1e-3)
    assert fit.sigma == pytest.approx(1.59146, rel=1e-5)


def uneven_levels(rng, levels):
    """Precisions over up to eight orders of magnitude, and effects whose spread differs with them."""
    precise = np.arange(levels) < rng.integers(1, levels)
    precision = 10 ** (rng.uniform(0, 6) * precise + rng.uniform(-1, 1, levels))
    return precision, rng.normal(size=levels) * 10 ** rng.uniform(-3, 1, 2)[precise * 1]


def linear_criteria(data, variance, residual, reml):
    """Of y ~ x + (1 | g) with weights w, over arrays of both variances, from the levels' means."""
    columns, w, g = (
        np.column_stack([np.ones(len(data)), data.x, data.y]),
        data.w.to_numpy(),
        data.g.to_numpy(),
    )
    size = np.bincount(g, w)
    means = np.column_stack([np.bincount(g, w * column) for column in columns.T]) / size[:, None]
    within = (columns - means[g]).T * w @ (columns - means[g])
    variance, residual = np.broadcast_arrays(variance, residual)
    spread = variance[..., None] + residual[..., None] / size
    rows = np.concatenate(
        [
            means / np.sqrt(spread)[..., None],
            np.linalg.cholesky(within + 1e-30 * np.eye(3)).T / np.sqrt(residual)[..., None, None],
        ],
        axis=-2,
    )
    pivots = np.linalg.qr(rows, mode="r").diagonal(0, -2, -1) ** 2
    log_det = np.log(spread * size).sum(-1) + (len(g) - len(size)) * np.log(residual) - np.log(w).sum()
    if reml:
        log_det += np.log(pivots[..., :2]).sum(-1)
    return log_det + pivots[..., 2] + (len(g) - 2 * reml) * np.log(2 * np.pi)


def linear_data(rng, rows_each):
    levels = int(rng.choice([4, 7, 12, 30, 100]))
    precision, effects = uneven_levels(rng, levels)
    g = np.arange(levels).repeat(rows_each)
    x, w = rng.normal(size=len(g)), precision[g]
    return pd.DataFrame({"g": g, "x": x, "w": w, "y": x + effects[g] + rng.normal(size=len(g)) / np.sqrt(w)})


def inverse_gamma(prior, variance):
    with np.errstate(all="ignore"):
        return np.nan_to_num(2 * ((prior.shape + 1) * np.log(variance) + prior.scale / variance), nan=np.inf)


@pytest.mark.parametrize("seed", SEEDS)
def test_meta_analysis(seed):
    data, reml = linear_data(np.random.default_rng(seed), 1), seed % 2 == 0
    fit = sh.lmer("y ~ x + (1 | g)", data, reml, "w", {"residual": sh.Fixed(1)})
    assert fit.converged
    assert fit.criterion <= linear_criteria(data, VARIANCES, 1.0, reml).min() + 1e-5


@pytest.mark.parametrize("seed", SEEDS)
def test_weights(seed):
    data, reml = linear_data(np.random.default_rng(seed), 2 + seed % 3), seed % 2 == 0
    fit = sh.lmer("y ~ x + (1 | g)", data, reml, "w")
    assert fit.converged
    grid = linear_criteria(data, VARIANCES[::2, None], np.logspace(-2, 6, 65), reml)
    assert fit.criterion <= grid.min() + 1e-5


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["group", "both", "fixed"])
def test_priors(seed, kind):
    rng = np.random.default_rng(seed)
    data = linear_data(rng, 2 + seed % 4)
    data = data if seed % 3 == 0 else data.assign(w=1.0)
    group, residual = (
        sh.InverseGamma(10 ** rng.uniform(-1, 1.5), 10 ** rng.uniform(-7, 3)) for _ in range(2)
    )
    priors = {
        "group": {"g": group},
        "both": {"g": group, "residual": residual},
        "fixed": {"g": sh.Fixed(group.scale)},
    }[kind]

    def penalised(variance, noise):
        value = linear_criteria(data, variance, noise, True)
        if kind != "fixed":
            value = value + inverse_gamma(group, variance)
        return value + inverse_gamma(residual, noise) if kind == "both" else value

    fit = sh.lmer("y ~ x + (1 | g)", data, weights="w", priors=priors)
    variances = np.array([group.scale]) if kind == "fixed" else VARIANCES[::2]
    assert fit.converged
    grid = penalised(variances[:, None], np.logspace(-8, 7, 76))
    assert penalised(*map(np.array, fit.varcomp().variance)) <= grid.min() + 1e-5


def poisson_criteria(data, variances):
    """Laplace's criterion for one count a level, with the intercept and effects by Newton's method."""
    y, e, variance = data.y.to_numpy(), data.e.to_numpy(), variances[:, None]
    intercept, predictor = np.log(y.sum() / e.sum()), np.log((y + 0.5) / e)
    for _ in range(60):
        mean = e * np.exp(predictor)
        working, weight = predictor + np.minimum(y / mean - 1, 2), 1 / (variance + 1 / mean)
        intercept = (weight * working).sum(-1, keepdims=True) / weight.sum(-1, keepdims=True)
        predictor = intercept + variance * weight * (working - intercept)
    mean = e * np.exp(predictor)
    deviance = -2 * (y * np.log(mean) - mean - gammaln(y + 1))
    return (deviance + (predictor - intercept) ** 2 / variance + np.log1p(variance * mean)).sum(1)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("prior", [False, True])
def test_exposures(seed, prior):
    rng = np.random.default_rng(seed)
    exposure, effects = uneven_levels(rng, int(rng.choice([5, 10, 30, 100])))
    y = rng.poisson(5 * exposure * np.exp(np.clip(effects / 3, -3, 3)))
    data, variances = pd.DataFrame({"g": range(len(y)), "y": y, "e": exposure}), np.logspace(-12, 2, 113)
    law = sh.InverseGamma(10 ** rng.uniform(-1, 1.5), 10 ** rng.uniform(-7, 1))
    fit = sh.glmer(
        "y ~ offset(log(e)) + (1 | g)", data, "poisson", priors={"g": law} if prior else None, quadrature=1
    )
    found, grid = fit.criterion, poisson_criteria(data, variances)
    if prior:
        found, grid = (
            found + inverse_gamma(law, fit.varcomp().variance[0]),
            grid + inverse_gamma(law, variances),
        )
    assert fit.converged
    assert found <= grid.min() + 1e-4


@pytest.mark.parametrize("seed", SEEDS)
def test_trials(seed):
    rng = np.random.default_rng(seed)
    size, effects = uneven_levels(rng, int(rng.choice([5, 10, 30])))
    n = np.ceil(20 * size).astype(int)
    k = rng.binomial(n, 1 / (1 + np.exp(1 - np.clip(effects / 2, -3, 3))))
    data, formula = {"g": range(len(n)), "k": k, "m": n - k}, "cbind(k, m) ~ (1 | g)"
    held = [sh.glmer(formula, data, priors={"g": sh.Fixed(v)}).criterion for v in VARIANCES[:115:8]]
    assert sh.glmer(formula, data).criterion <= min(held) + 1e-4


@pytest.mark.parametrize("seed", SEEDS)
def test_two_factors(seed):
    rng = np.random.default_rng(seed)
    data = linear_data(rng, 3)[:36]
    data["h"] = rng.permutation(len(data)) % 4
    data["y"] += rng.normal(0, 10 ** rng.uniform(-2, 0), 4)[data.h]
    fit = sh.lmer("y ~ x + (1 | g) + (1 | h)", data, weights="w", priors={"residual": sh.Fixed(1)})
    x, zs = with_intercept(data, "x"), [indicators(data.g), indicators(data.h)]
    grid = [
        Dense(data.y, x, list(zip(zs, pair, strict=True)), 1 / data.w.to_numpy()).criterion()
        for pair in product(VARIANCES[33:115:8], repeat=2)
    ]
    assert fit.criterion <= min(grid) + 1e-3


def test_a_profile_is_not_caught_by_a_minimum_past_its_limit():
    data = pd.read_csv(FAULTS / "unequal_studies.csv")
    fit = sh.lmer("effect ~ (1 | study)", data, weights="precision", priors={"residual": sh.Fixed(1)})
    assert fit.confint().iloc[0, 1:].to_numpy() == pytest.approx([0.6687, 1.819], abs=1e-3)  # metafor's


@pytest.mark.parametrize("seed", SEEDS)
def test_profile_limits_are_where_the_criterion_has_risen(seed):
    data = linear_data(np.random.default_rng(seed), 1)
    fit = sh.lmer("y ~ x + (1 | g)", data, False, "w", {"residual": sh.Fixed(1)})
    variances = np.append(0, np.logspace(-14, 6, 2001))
    inside = np.sqrt(variances[linear_criteria(data, variances, 1.0, False) < fit.criterion + 3.8415])
    assert fit.confint().iloc[0, 1:].to_numpy() == pytest.approx(inside[[0, -1]], rel=0.015)


def test_extra_zeros_among_few_counts_reach_the_higher_maximum():
    data = pd.read_csv(FAULTS / "few_counts.csv")
    fit = sh.glmer("y ~ x + (1 | g)", data, "negative-binomial", zero="x")
    assert fit.criterion == pytest.approx(120.4603, abs=1e-3)  # glmmTMB's, from betazi = c(-2, -2)
