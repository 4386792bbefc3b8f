"""A coefficient's profile limits, against refits that hold it there as an offset."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import shrinkage as sh
from shrinkage.engine.inference import profile

RISE = stats.chi2.ppf(0.95, 1)


def draw(groups, spread):
    rng, rows = np.random.default_rng(groups), 12 * groups
    g, kind = rng.integers(groups, size=rows), rng.integers(12, size=rows)
    x, between = rng.normal(size=rows), rng.normal(size=groups)[g]
    signal = rng.normal(0, spread, groups)[g] + rng.normal(0, 0.3, 12)[kind] + 0.3 * x
    columns = {"y": signal + rng.normal(size=rows), "count": rng.poisson(np.exp(signal))}
    return pd.DataFrame({"g": g, "kind": kind.astype(str), "x": x, "between": between, **columns})


@pytest.mark.parametrize(("groups", "spread"), [(10, 0.5), (80, 0.5), (80, 0.0)])
@pytest.mark.parametrize("linear", [True, False])
def test_a_refit_at_a_limit_has_risen_by_the_quantile(groups, spread, linear):
    data = draw(groups, spread)

    def fit(terms, held=0.0):
        rows = data.assign(held=held * data["between"])
        if linear:
            return sh.lmer(f"y ~ {terms} + offset(held) + (1 | g)", rows, reml=False)
        return sh.glmer(f"count ~ {terms} + offset(held) + (1 | g)", rows, family="poisson", quadrature=1)

    full = fit("kind + x + between")
    for limit in full.confint().loc["between", ["lower", "upper"]]:
        assert fit("kind + x", limit).criterion - full.criterion == pytest.approx(RISE, abs=2e-4)


@pytest.mark.parametrize("residual", [None, "ar1(visit | g)"])
def test_a_large_models_shortcut_finds_the_same_limits(residual, monkeypatch):
    data = draw(70, 0.5).assign(visit=lambda rows: rows.groupby("g").cumcount())
    fit = sh.lmer("y ~ x + (1 | g)", data, residual=residual)
    monkeypatch.setattr(profile, "CHEAP", 0)
    monkeypatch.setattr(profile, "SLIGHT", 0.05)
    quick = fit.confint()
    monkeypatch.setattr(profile, "SLIGHT", 0)
    pd.testing.assert_frame_equal(quick, fit.confint(), atol=5e-5, rtol=0)
