"""All pairs among many means come from their covariance, and must match the pairs taken one by one."""

import numpy as np
import pandas as pd
import pytest

import shrinkage as sh
from shrinkage.mixed.inference import comparisons


def draw():
    """One cell has no rows, and in one every response is zero."""
    rng, rows = np.random.default_rng(0), 400
    a, b, g = rng.choice(list("pqrs"), rows), rng.choice(list("uv"), rows), rng.integers(9, size=rows)
    y = 1e4 + rng.normal(size=9)[g] + rng.normal(size=rows)
    count = np.where((a == "q") & (b == "u"), 0, rng.poisson(np.exp((y - 1e4) / 2)))
    data = pd.DataFrame({"a": a, "b": b, "g": g, "y": y, "count": count})
    return data[(a != "p") | (b != "u")]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a * b", {}),
        ("y ~ a * b", {"method": "kenward-roger"}),
        ("count ~ a * b", {"scale": "link"}),
        ("count ~ a + b", {"average": True}),
    ],
)
def test_pairs_from_the_covariance_match_those_taken_alone(formula, options, monkeypatch):
    formula += " + (1 | g)"
    fit = sh.glmer(formula, draw(), family="poisson") if "count" in formula else sh.lmer(formula, draw())
    asked = [(["a", "b"], None), ("a", "b")]
    alone = [fit.marginal_means(factors, by=by, **options).contrasts for factors, by in asked]
    monkeypatch.setattr(comparisons, "BLOCK_CELLS", 20)
    for (factors, by), expected in zip(asked, alone, strict=True):
        found = fit.marginal_means(factors, by=by, **options).contrasts
        pd.testing.assert_frame_equal(found, expected, rtol=1e-8, atol=1e-10)
